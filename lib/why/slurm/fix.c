/* Changes that only a Slurm job can make: another partition or QoS, and sharing its nodes. */
#include <strings.h>

#include "base/quantity.h"
#include "import/slurm/keys.h"
#include "import/slurm/owner.h"
#include "import/slurm/values.h"
#include "why/remedy_builder.h"

static int
by_name(const void *first, const void *second)
{
	return strcmp(cl_name(*(const cl_sym *)first), cl_name(*(const cl_sym *)second));
}

static const struct cl_tenant *
association_of(const struct cl_model *model, const struct cl_owner *owner)
{
	cl_id id = cl_model_find(model, CL_KIND_TENANT, owner->tenant);

	return id != CL_NONE && cl_slurm_text(model->tenants.at[id].slurm, "user")
	               ? &model->tenants.at[id]
	               : NULL;
}

void
cl_list_choices(const struct cl_remedy_builder *builder, const char *scope, cl_sym_vec *names)
{
	const struct cl_job *job = cl_job_at(builder->ledger, builder->job);
	cl_sym own = cl_slurm_job_label(job, scope);
	size_t size = strlen(scope);

	/* Slurm tries a list of them by itself. */
	if (!own || builder->members.count > 1 || cl_slurm_text(job->extra->slurm, "partitions") ||
	    cl_slurm_text(job->extra->slurm, "qos_list") || cl_slurm_job_label(job, "reservation"))
		return;
	CL_EACH (setting, builder->ledger->model->cluster.slurm) {
		const char *key = cl_name(setting->key), *last = strrchr(key, '/');

		if (!cl_starts_with(key, scope) || key[size] != '/' ||
		    !cl_is_listed(last + 1, " Priority PriorityTier ") || last == key + size)
			continue;
		cl_sym name = cl_intern_bytes(key + size + 1, (size_t)(last - key) - size - 1);

		if (name != own)
			CL_PUSH(*names, name);
	}
	CL_SORT(*names, by_name);
}

/* Gives the job the labels and the association that it would have there, if its user has one. */
static bool
charge_to(struct cl_remedy_builder *builder, cl_sym partition, cl_sym qos)
{
	const struct cl_model *model = builder->ledger->model;
	const struct cl_owner *old = cl_job_at(builder->ledger, builder->job)->owner;
	const struct cl_owner *new = cl_slurm_owner_in(model, *old, partition, qos);
	const struct cl_tenant *association = association_of(model, new);
	bool keeps_qos = cl_label_value(old->labels, cl_intern("qos")) == qos;

	if (association ? !keeps_qos && !cl_slurm_item(cl_slurm_text(association->slurm, "qos"),
	                                               cl_name(qos))
	                : !keeps_qos || association_of(model, old))
		return false;
	cl_choose_members(builder, CL_IDS(builder->members));
	CL_EACH (label, old->labels)
		if (!cl_label_value(new->labels, label->key))
			cl_apply(builder, "--label", "%s-", cl_name(label->key));
	CL_EACH (label, new->labels)
		if (cl_label_value(old->labels, label->key) != label->value)
			cl_apply(builder, "--label", "%s=%s", cl_name(label->key),
			         cl_name(label->value));
	return new->tenant == old->tenant ||
	       cl_apply(builder, "--set", "tenant=%s", cl_name(new->tenant));
}

static bool
repartition(struct cl_remedy_builder *builder, struct cl_requirement *requirement, cl_sym partition)
{
	if (!cl_starts_with(cl_name(requirement->key), "partition/"))
		return false;
	requirement->key = cl_slurm_label("partition", cl_name(partition));
	return true;
}

static const char *
partition_setting(const struct cl_model *model, cl_sym partition, const char *key)
{
	const char *value = cl_slurm_setting(model, "partition", partition, key);

	return value ? value : "";
}

/* The model does not know the user's groups, nor what these settings would make of the request. */
static bool
is_open_to(const struct cl_model *model, cl_sym own, cl_sym other)
{
	static const char *const shaping[] = { "OverSubscribe", "ExclusiveUser", "ExclusiveTopo",
		                               "MaxMemPerCPU", "Topology" };
	static const char *const gates[] = { "AllowGroups", "AllocNodes" };

	for (size_t i = 0; i < CL_COUNT(shaping); i++)
		if (strcmp(partition_setting(model, own, shaping[i]),
		           partition_setting(model, other, shaping[i])) != 0)
			return false;
	for (size_t i = 0; i < CL_COUNT(gates); i++) {
		const char *gate = partition_setting(model, other, gates[i]);

		if (*gate && strcasecmp(gate, "ALL") != 0 &&
		    strcmp(gate, partition_setting(model, own, gates[i])) != 0)
			return false;
	}
	return !slurm_is_yes(partition_setting(model, other, "RootOnly")) &&
	       !cl_slurm_item(partition_setting(model, other, "State"), "DRAIN");
}

bool
cl_change_partition(struct cl_remedy_builder *builder, cl_sym partition)
{
	const struct cl_model *model = builder->ledger->model;
	const struct cl_job *job = cl_job_at(builder->ledger, builder->job);
	cl_sym own = cl_slurm_job_label(job, "partition");
	bool yields = cl_slurm_item(cl_slurm_text(model->cluster.slurm, "PreemptType"),
	                            "preempt/partition_prio") &&
	              cl_slurm_number(partition_setting(model, partition, "PriorityTier"), 0) <
	                      cl_slurm_number(partition_setting(model, own, "PriorityTier"), 0);

	cl_text_printf(&builder->text, "move it to partition %s%s", cl_name(partition),
	               yields ? ", where it may be preempted" : "");
	builder->drastic = yields;
	return is_open_to(model, own, partition) &&
	       charge_to(builder, partition, cl_slurm_job_label(job, "qos")) &&
	       cl_rewrite_require(builder, repartition, partition);
}

bool
cl_change_qos(struct cl_remedy_builder *builder, cl_sym qos)
{
	const struct cl_job *job = cl_job_at(builder->ledger, builder->job);
	bool yields = CL_ANY(setting, builder->ledger->model->cluster.slurm,
	                     cl_starts_with(cl_name(setting->key), "qos/") &&
	                             !strcmp(strrchr(cl_name(setting->key), '/'), "/Preempt") &&
	                             cl_slurm_item(cl_name(setting->value), cl_name(qos)));

	cl_text_printf(&builder->text, "use the QoS %s%s", cl_name(qos),
	               yields ? ", under which it may be preempted" : "");
	builder->drastic = yields;
	return charge_to(builder, cl_slurm_job_label(job, "partition"), qos);
}

/* Without --exclusive, a Slurm job gets only what it asked for. That takes a new submission. */
bool
cl_fix_whole_nodes(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	const struct cl_job *lead = cl_job_at(builder->ledger, builder->lead);
	const char *asked = cl_slurm_text(lead->extra->slurm, "asked");
	struct cl_text settings = { 0 };
	cl_amounts total = { 0 };

	if (!lead->constraints->exclusive || builder->members.count > 1 ||
	    cl_slurm_item(cl_slurm_setting(builder->ledger->model, "partition",
	                                   cl_slurm_job_label(lead, "partition"), "OverSubscribe"),
	                  "EXCLUSIVE") ||
	    cl_slurm_item(cl_slurm_text(builder->ledger->model->cluster.slurm, "SelectType"),
	                  "select/linear") ||
	    (asked && !slurm_tres(asked, &total)))
		return false;
	CL_EACH (given, lead->request->requests) {
		cl_qty each = cl_amount_or(total, given->resource, 0) / cl_slurm_job_nodes(lead);

		if (!asked || each == given->value || (!each && given->resource == CL_MEMORY))
			continue;
		cl_text_printf(&settings, "%s%s=", settings.count ? "," : "",
		               cl_resource_name(given->resource));
		cl_text_thousandths(&settings, each);
	}
	struct cl_trial trial = cl_begin_trial(builder);

	if (cl_choose_members(builder, CL_IDS(builder->members)) &&
	    cl_apply(builder, "--relax", "exclusive") && settings.count)
		cl_apply(builder, "--request", "%s", settings.at);
	cl_text_puts(&builder->text, "submit it again without --exclusive");
	cl_text_free(&settings);
	return cl_keep_if_it_works(builder, trial, rest);
}
