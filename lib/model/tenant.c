#include "model/tenant.h"

const struct cl_tenant cl_blank_tenant = {
	.parent = CL_NONE,
	.weight = CL_UNIT,
	.quota = CL_BLANK_QUOTA,
	.within = CL_PREEMPT_LOWER,
	.reclaim = CL_PREEMPT_NEVER,
	.borrow_over = CL_UNSET,
	.history_at = CL_UNSET,
};

const struct cl_limit cl_blank_limit = {
	.max_running = CL_UNLIMITED,
	.max_submitted = CL_UNLIMITED,
	.max_time = CL_UNLIMITED,
};

struct cl_tenant
cl_tenant_default(cl_sym name)
{
	struct cl_tenant tenant = cl_blank_tenant;

	tenant.name = name;
	return tenant;
}

bool
cl_tenant_lists(const struct cl_tenant *tenant, size_t resource)
{
	return cl_amount_or(tenant->quota.quota.listed, resource, CL_UNSET) != CL_UNSET ||
	       CL_ANY(flavor, tenant->flavors,
	              cl_amount_or(flavor->quota.quota.listed, resource, CL_UNSET) != CL_UNSET);
}

cl_sym
cl_flavors_joined(cl_sym first, cl_sym second)
{
	return first ? cl_internf("%s+%s", cl_name(first), cl_name(second)) : second;
}

bool
cl_is_among_flavors(cl_sym flavor, cl_sym joined)
{
	if (flavor == joined || !flavor)
		return flavor == joined;
	const char *name = cl_name(flavor), *at = cl_name(joined);
	size_t size = strlen(name);

	while (strncmp(at, name, size) != 0 || (at[size] && at[size] != '+')) {
		if (!(at = strchr(at, '+')))
			return false;
		at++;
	}
	return true;
}

cl_taints
cl_tolerations_joined(cl_taints own, cl_taints more)
{
	CL_VEC(struct cl_taint) all = { 0 };

	if (!more.count)
		return own;
	CL_APPEND(all, own);
	CL_EACH (each, more)
		if (!CL_ANY(known, all, !memcmp(known, each, sizeof(*each))))
			CL_PUSH(all, *each);
	own = (cl_taints)CL_SHARED(all);
	free(all.at);
	return own;
}
