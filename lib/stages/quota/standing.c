#include "stages/quota/standing.h"

#include "base/json.h"
#include "ledger/quotas.h"

enum figure { QUOTA, USED, OWN, BORROWED, LENT, REVOCABLE, AVAILABLE, FIGURES };

static const char *const figure_names[FIGURES] = {
	"quota", "used", "own", "borrowed", "lent", "revocable", "available",
};

/* Of one pool, over the tenant's whole subtree. */
struct standing {
	cl_sum figures[FIGURES];
	cl_sum passed_up;    /* the part of the pool's use that is its children's */
	cl_sum idle;         /* what its children could lend, of those not yet given their part */
	cl_sum wanted;       /* what they do lend, likewise */
	cl_sum recalled;     /* of that, what its lenders may take back */
	bool reclaims, fair; /* it, or a tenant below it */
};

static cl_sum
idle_in(const struct cl_pool *pool)
{
	return CL_MIN(CL_MAX(0, pool->total - CL_MAX(pool->used[CL_AS_HELD], pool->kept)),
	              CL_UNLIMITED);
}

/* Its children have been added to it. */
static void
add_upward(const cl_ledger *ledger, struct standing *all, cl_id id)
{
	const struct cl_pool *pool = cl_pool_at(ledger, id);
	struct standing *own = &all[id],
			*parent = pool->parent == CL_NONE ? NULL : &all[pool->parent];
	cl_sum used = pool->used[CL_AS_HELD], *figures = own->figures;
	cl_id binding;

	figures[QUOTA] = CL_MIN(figures[QUOTA] + pool->own, CL_PLENTY);
	figures[USED] += used - own->passed_up;
	figures[BORROWED] = parent ? CL_MAX(0, used - pool->total) : 0;
	figures[OWN] = figures[USED] - figures[BORROWED];
	figures[AVAILABLE] = cl_pool_available(ledger, id, CL_AS_HELD, &binding);
	own->wanted += used - own->passed_up - figures[BORROWED] - pool->own;
	own->reclaims |= cl_tenant_at(ledger, pool->tenant)->reclaim != CL_PREEMPT_NEVER;
	own->fair |= cl_tenant_at(ledger, pool->tenant)->fair;
	if (!parent)
		return;
	parent->figures[QUOTA] += figures[QUOTA];
	parent->figures[USED] += figures[USED];
	parent->passed_up += CL_MAX(0, used - pool->kept);
	parent->wanted += figures[BORROWED];
	parent->idle += idle_in(pool);
	parent->reclaims |= own->reclaims;
	parent->fair |= own->fair;
}

/* Borrowers use up the parent's own quota first, and then each sibling's in proportion. */
static void
share_out_loans(const cl_ledger *ledger, struct standing *all, cl_id id)
{
	const struct cl_pool *pool = cl_pool_at(ledger, id);
	struct standing *own = &all[id], *parent = &all[pool->parent];
	cl_sum wanted = CL_MIN(CL_MAX(0, parent->wanted), CL_UNLIMITED), idle = idle_in(pool);
	cl_sum lent = idle ? CL_MIN(idle, wanted * idle / parent->idle) : 0;

	own->figures[LENT] = lent;
	own->wanted += lent;
	parent->wanted -= lent;
	parent->idle -= idle;
	parent->recalled += own->reclaims ? lent : 0;
}

static struct standing *
find_standings(cl_ledger *ledger)
{
	cl_id count = (cl_id)cl_pool_count(ledger);
	struct standing *all = cl_alloc(count, sizeof(*all));

	for (cl_id id = count; id-- > 0;)
		add_upward(ledger, all, id);
	for (cl_id id = 0; id < count; id++)
		if (cl_pool_at(ledger, id)->parent != CL_NONE)
			share_out_loans(ledger, all, id);
	for (cl_id id = 0; id < count; id++) {
		cl_id parent = cl_pool_at(ledger, id)->parent;
		cl_sum *figures = all[id].figures;

		if (parent != CL_NONE)
			figures[REVOCABLE] =
				all[parent].fair ? figures[BORROWED]
						 : CL_MIN(figures[BORROWED],
			                                  all[parent].recalled +
			                                          all[parent].figures[REVOCABLE]);
	}
	return all;
}

/* What is unlimited is left out, as in a quota. */
static void
write_figures(struct cl_text *text, const cl_ledger *ledger, const struct standing *all,
              cl_ids pools, cl_sym flavor)
{
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		cl_json_object(text, figure_names[figure]);
		CL_EACH (id, pools) {
			const struct cl_pool *pool = cl_pool_at(ledger, *id);

			if (pool->flavor == flavor && all[*id].figures[figure] < CL_PLENTY)
				cl_json_thousandths(text, cl_resource_name(pool->resource),
				                    all[*id].figures[figure]);
		}
		cl_json_object_end(text);
	}
}

static bool
is_first_of_flavor(const cl_ledger *ledger, cl_ids pools, const cl_id *id)
{
	for (const cl_id *other = id; other-- != pools.at;)
		if (cl_pool_at(ledger, *other)->flavor == cl_pool_at(ledger, *id)->flavor)
			return false;
	return true;
}

static void
write_tenant(struct cl_text *text, cl_ledger *ledger, const struct standing *all, cl_id tenant)
{
	cl_ids pools = cl_pools_of(ledger, tenant);
	bool plain = false, flavored = false;

	CL_EACH (id, pools)
		*(cl_pool_at(ledger, *id)->flavor ? &flavored : &plain) = true;
	if (plain)
		write_figures(text, ledger, all, pools, 0);
	if (flavored) {
		cl_json_object(text, "flavors");
		CL_EACH (id, pools) {
			cl_sym flavor = cl_pool_at(ledger, *id)->flavor;

			if (!flavor || !is_first_of_flavor(ledger, pools, id))
				continue;
			cl_json_object(text, cl_name(flavor));
			write_figures(text, ledger, all, pools, flavor);
			cl_json_object_end(text);
		}
		cl_json_object_end(text);
	}
	cl_json_integer(text, "share",
	                cl_share_value_shown(cl_share_value(ledger, tenant, CL_AS_HELD)));
}

static bool
has_pool(cl_ledger *ledger, cl_id tenant, cl_sym flavor, size_t resource)
{
	cl_ids pools = cl_pools_of(ledger, tenant);

	CL_EACH (id, pools)
		if (cl_pool_at(ledger, *id)->resource == resource &&
		    (!flavor || cl_pool_at(ledger, *id)->flavor == flavor))
			return true;
	return false;
}

static void
warn_of_unlimited(cl_ledger *ledger, struct cl_notes *notes, cl_id tenant, cl_sym flavor,
                  cl_amounts amounts, const char *key)
{
	CL_EACH (amount, amounts)
		if (!has_pool(ledger, tenant, flavor, amount->resource))
			cl_warn(notes,
			        "tenant %s lists no quota of %s, so %s does not bound it; write a "
			        "quota of 0",
			        cl_name(cl_tenant_at(ledger, tenant)->name),
			        cl_resource_name(amount->resource), key);
}

static void
warn_of_idle_keys(cl_ledger *ledger, struct cl_notes *notes, cl_id id)
{
	const struct cl_tenant *tenant = cl_tenant_at(ledger, id);

	if (tenant->parent != CL_NONE)
		warn_of_unlimited(ledger, notes, id, 0,
		                  cl_tenant_at(ledger, tenant->parent)->quota.quota.listed,
		                  "its parent's quota");
	warn_of_unlimited(ledger, notes, id, 0, tenant->quota.borrow.listed, "its borrow");
	CL_EACH (flavor, tenant->flavors)
		warn_of_unlimited(ledger, notes, id, flavor->name, flavor->quota.borrow.listed,
		                  "its borrow");
}

void
cl_note_standings(cl_ledger *ledger, struct cl_notes *notes)
{
	struct standing *all = find_standings(ledger);

	cl_json_object(&notes->totals, "tenants");
	for (cl_id id = 0; id < ledger->model->tenants.count; id++) {
		const struct cl_tenant *tenant = cl_tenant_at(ledger, id);

		warn_of_idle_keys(ledger, notes, id);
		if (!cl_pools_of(ledger, id).count)
			continue;
		cl_json_object(&notes->totals, cl_name(tenant->name));
		write_tenant(&notes->totals, ledger, all, id);
		cl_json_object_end(&notes->totals);
		if (!tenant->implied)
			write_tenant(cl_note(notes, CL_NOTED_TENANT, id), ledger, all, id);
	}
	cl_json_object_end(&notes->totals);
	free(all);
}
