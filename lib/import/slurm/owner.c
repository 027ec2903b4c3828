#include "import/slurm/owner.h"

#include "import/slurm/keys.h"

static cl_sym
tenant_of(const struct cl_model *model, const struct cl_owner *owner, cl_sym partition)
{
	cl_sym account = cl_label_value(owner->labels, cl_intern("account"));

	if (!account || !owner->user)
		return account ? account : owner->tenant;

	cl_sym user = cl_slurm_label(cl_name(account), cl_name(owner->user));
	cl_sym there = cl_slurm_label(cl_name(user), cl_name(partition));

	if (cl_model_find(model, CL_KIND_TENANT, there) != CL_NONE)
		return there;
	return cl_model_find(model, CL_KIND_TENANT, user) != CL_NONE ? user : account;
}

/* A job counts in its own QoS and in its partition's. A value of 0 takes it out of them. */
static cl_labels
charge(const struct cl_model *model, cl_labels labels, cl_sym value)
{
	const char *other = cl_slurm_setting(model, "partition",
	                                     cl_label_value(labels, cl_intern("partition")), "QoS");
	const cl_sym both[] = { cl_label_value(labels, cl_intern("qos")),
		                other ? cl_intern(other) : 0 };

	for (size_t i = 0; i < CL_COUNT(both); i++)
		if (both[i] && cl_slurm_setting(model, "qos", both[i], "Priority"))
			labels = cl_labels_with(labels, cl_slurm_label("qos", cl_name(both[i])),
			                        value);
	return labels;
}

const struct cl_owner *
cl_slurm_owner_in(const struct cl_model *model, struct cl_owner owner, cl_sym partition, cl_sym qos)
{
	owner.tenant = tenant_of(model, &owner, partition);
	owner.labels = charge(model, owner.labels, 0);
	owner.labels = cl_labels_with(owner.labels, cl_intern("partition"), partition);
	owner.labels = cl_labels_with(owner.labels, cl_intern("qos"), qos);
	owner.labels = charge(model, owner.labels, cl_intern("true"));
	return cl_owner_share(owner);
}
