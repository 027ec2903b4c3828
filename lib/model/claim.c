#include "model/claim.h"

#include "model/cel/cel.h"

const cl_grants *
cl_grants_share(const struct cl_claim_grant *grants, size_t count)
{
	cl_grants list = { cl_share(grants, count * sizeof(*grants)), count };

	return count ? cl_share(&list, sizeof(list)) : NULL;
}

static int
compare_grants(const struct cl_claim_grant *a, const struct cl_claim_grant *b)
{
	const cl_sym pairs[][2] = { { a->claim, b->claim },
		                    { a->request, b->request },
		                    { a->pool, b->pool },
		                    { a->device, b->device },
		                    { a->volume, b->volume } };

	for (size_t i = 0; i < CL_COUNT(pairs); i++)
		if (pairs[i][0] != pairs[i][1])
			return strcmp(cl_name(pairs[i][0]), cl_name(pairs[i][1]));
	return 0;
}

int
cl_grants_compare(const cl_grants *a, const cl_grants *b)
{
	int order = CL_COMPARE(a ? a->count : 0, b ? b->count : 0);

	for (size_t i = 0; a && b && a != b && !order && i < a->count; i++)
		order = compare_grants(&a->at[i], &b->at[i]);
	return order;
}

const struct cl_claim *
cl_claim_named(cl_claims claims, cl_sym name)
{
	return CL_FIND(claim, claims, claim->name == name);
}

const struct cl_claim_request *
cl_request_granted(cl_claims claims, const struct cl_claim_grant *grant)
{
	const struct cl_claim *claim = cl_claim_named(claims, grant->claim);

	return claim ? CL_FIND(request, claim->requests, request->name == grant->request) : NULL;
}

const struct cl_pool_device *
cl_device_granted(cl_device_pools pools, const struct cl_claim_grant *grant)
{
	const struct cl_device_pool *pool = CL_FIND(each, pools, each->name == grant->pool);

	return pool ? CL_FIND(device, pool->devices, device->name == grant->device) : NULL;
}

const struct cl_pool_device *
cl_device_taken(cl_device_pools pools, cl_claims claims, const struct cl_claim_grant *grant)
{
	const struct cl_claim_request *request = cl_request_granted(claims, grant);

	return request && request->admin ? NULL : cl_device_granted(pools, grant);
}

const struct cl_attribute *
cl_attribute_of(cl_attributes attributes, cl_sym driver, const char *name)
{
	const char *domain = cl_name(driver);
	bool is_own = cl_starts_with(name, domain) && name[strlen(domain)] == '/';
	cl_sym full = cl_sym_find(name), id = is_own ? cl_sym_find(name + strlen(domain) + 1) : 0;
	const struct cl_attribute *found = CL_FIND(each, attributes, each->name == full);

	return found ? found : CL_FIND(each, attributes, each->name == id);
}

cl_sym
cl_product_of(const struct cl_pool_device *device)
{
	const struct cl_attribute *name =
		CL_FIND(each, device->attributes,
	                each->type == CL_IS_STRING &&
	                        cl_is_listed(cl_name(each->name), " productName model "));

	return name ? (cl_sym)name->value : 0;
}

bool
cl_reaches(cl_selectors nodes, const struct cl_subject *node)
{
	return !nodes.count || CL_ANY(selector, nodes, cl_selects(*selector, node));
}

static bool
all_hold(cl_syms expressions, cl_sym driver, const struct cl_pool_device *device)
{
	return CL_ALL(each, expressions,
	              cl_cel_fault(*each) || cl_cel_holds(*each, driver, device) == CL_YES);
}

bool
cl_request_selects(const struct cl_claim_request *request, cl_sym driver,
                   const struct cl_pool_device *device)
{
	return (request->resource == CL_NONE || request->resource == device->resource) &&
	       all_hold(request->class_select, driver, device) &&
	       all_hold(request->select, driver, device);
}

bool
cl_is_understood(const struct cl_claim_request *request)
{
	return !CL_ANY(each, request->class_select, cl_cel_fault(*each)) &&
	       !CL_ANY(each, request->select, cl_cel_fault(*each));
}

bool
cl_match_binds(const struct cl_claim_match *match, const struct cl_claim_request *request)
{
	return !match->requests.count || cl_syms_have(match->requests, request->name) ||
	       cl_syms_have(match->requests, request->group);
}

/* Whichever of the request's alternatives is met. */
static int32_t
least_of_group(const struct cl_claim *claim, const struct cl_claim_request *first)
{
	int32_t least = CL_MAX_CLAIMED;

	CL_EACH (each, claim->requests) {
		int32_t count = each->all || each->falls_back ? 1 : each->count;

		if (each->group != first->group)
			continue;
		if (each < first || each->admin || each->resource != first->resource)
			return 0;
		least = CL_MIN(least, count);
	}
	return least;
}

cl_amounts
cl_least_claimed(cl_claims claims)
{
	cl_amounts least = { 0 };

	CL_EACH (claim, claims)
		CL_EACH (request, claim->requests) {
			cl_qty more = least_of_group(claim, request) * CL_UNIT;

			if (more && !claim->shared && request->resource != CL_NONE)
				least = cl_amounts_with(least, request->resource,
				                        cl_amount_or(least, request->resource, 0) +
				                                more);
		}
	return least;
}

static cl_syms
with_unread(cl_syms unmodelled, cl_syms expressions)
{
	CL_EACH (each, expressions)
		if (cl_cel_fault(*each))
			unmodelled =
				cl_syms_with(unmodelled, cl_internf("a device selector with %s",
			                                            cl_cel_fault(*each)));
	return unmodelled;
}

cl_syms
cl_with_unread_expressions(cl_syms unmodelled, cl_claims claims)
{
	CL_EACH (claim, claims)
		CL_EACH (request, claim->requests)
			unmodelled = with_unread(with_unread(unmodelled, request->class_select),
			                         request->select);
	return unmodelled;
}

void
cl_text_claimed(struct cl_text *text, const struct cl_claim_request *request, int64_t count)
{
	bool is_counted = !request->all && !request->falls_back;

	if (is_counted)
		cl_text_integer(text, count);
	else
		cl_text_puts(text, request->falls_back ? "the first" : "every");
	if (request->class || request->resource != CL_NONE)
		cl_text_printf(text, " %s",
		               request->class ? cl_name(request->class)
		                              : cl_resource_name(request->resource));
	cl_text_printf(text, " device%s", cl_plural(is_counted ? count : 1));
}

/* Whether two requests can be said as one. */
static bool
add_up(const struct cl_claim_request *a, const struct cl_claim_request *b)
{
	return a->name == a->group && b->name == b->group && !a->all && !b->all &&
	       a->class == b->class && a->resource == b->resource;
}

void
cl_text_claims(struct cl_text *text, const char *before, cl_claims claims)
{
	CL_EACH (claim, claims) {
		CL_EACH (request, claim->requests) {
			bool is_other = request != claim->requests.at &&
			                request[-1].group == request->group;
			int64_t count = request->count;

			for (; request + 1 < claim->requests.at + claim->requests.count &&
			       add_up(request, request + 1);
			     request++)
				count += request[1].count;
			cl_text_puts(text, is_other ? " or " : before);
			cl_text_claimed(text, request, count);
			before = " and ";
		}
		if (claim->shared)
			cl_text_printf(text, " as %s", cl_name(claim->name));
	}
}

static struct cl_device_pool
fresh_pool(struct cl_device_pool pool)
{
	CL_VEC(struct cl_pool_device) devices = { 0 };

	CL_APPEND(devices, pool.devices);
	CL_EACH (device, devices) {
		device->held_by = 0;
		device->taints = (cl_taints){ 0 };
	}
	pool.devices = (__typeof__(pool.devices))CL_SHARED(devices);
	free(devices.at);
	return pool;
}

cl_device_pools
cl_fresh_pools(cl_device_pools pools)
{
	CL_VEC(struct cl_device_pool) fresh = { 0 };

	CL_EACH (pool, pools)
		CL_PUSH(fresh, fresh_pool(*pool));
	pools = (cl_device_pools)CL_SHARED(fresh);
	free(fresh.at);
	return pools;
}
