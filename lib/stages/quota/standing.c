/* What clquota shows of each tenant: what is its own, borrowed, lent and revocable. */
#include "base/json.h"
#include "ledger/quotas.h"
#include "stages/quota/admit.h"

enum figure { QUOTA, USED, OWN, BORROWED, LENT, REVOCABLE, AVAILABLE, FIGURES };

static const char *const figure_names[FIGURES] = {
	"quota", "used", "own", "borrowed", "lent", "revocable", "available",
};

/* Of one quota node, over the tenant's whole subtree. */
struct standing {
	cl_sum figures[FIGURES];
	cl_sum passed_up;    /* the part of the quota node's use that is its children's */
	cl_sum idle;         /* what its children could lend, of those not yet given their part */
	cl_sum wanted;       /* what they do lend, likewise */
	cl_sum recalled;     /* of that, what its lenders may take back */
	bool reclaims, fair; /* it, or a tenant below it */
};

static cl_sum
idle_in(const struct cl_quota_node *quota_node)
{
	return CL_MIN(CL_MAX(0, quota_node->total -
	                                CL_MAX(quota_node->used[CL_AS_HELD], quota_node->kept)),
	              CL_UNLIMITED);
}

/* Its children have been added to it. */
static void
add_upward(const cl_ledger *ledger, struct standing *all, cl_id id)
{
	const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, id);
	struct standing *own = &all[id],
			*parent = quota_node->parent == CL_NONE ? NULL : &all[quota_node->parent];
	cl_sum used = quota_node->used[CL_AS_HELD], *figures = own->figures;
	cl_id binding;

	figures[QUOTA] = CL_MIN(figures[QUOTA] + quota_node->own, CL_PLENTY);
	figures[USED] += used - own->passed_up;
	figures[BORROWED] = parent ? CL_MAX(0, used - quota_node->total) : 0;
	figures[OWN] = figures[USED] - figures[BORROWED];
	figures[AVAILABLE] = cl_quota_node_available(ledger, id, CL_AS_HELD, &binding);
	own->wanted += used - own->passed_up - figures[BORROWED] - quota_node->own;
	own->reclaims |= cl_tenant_at(ledger, quota_node->tenant)->reclaim != CL_PREEMPT_NEVER;
	own->fair |= cl_tenant_at(ledger, quota_node->tenant)->fair;
	if (!parent)
		return;
	parent->figures[QUOTA] += figures[QUOTA];
	parent->figures[USED] += figures[USED];
	parent->passed_up += CL_MAX(0, used - quota_node->kept);
	parent->wanted += figures[BORROWED];
	parent->idle += idle_in(quota_node);
	parent->reclaims |= own->reclaims;
	parent->fair |= own->fair;
}

/* Borrowers use up the parent's own quota first, and then each sibling's in proportion. */
static void
share_out_loans(const cl_ledger *ledger, struct standing *all, cl_id id)
{
	const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, id);
	struct standing *own = &all[id], *parent = &all[quota_node->parent];
	cl_sum wanted = CL_MIN(CL_MAX(0, parent->wanted), CL_UNLIMITED), idle = idle_in(quota_node);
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
	cl_id count = (cl_id)cl_quota_node_count(ledger);
	struct standing *all = cl_calloc(count, sizeof(*all));

	for (cl_id id = count; id-- > 0;)
		add_upward(ledger, all, id);
	for (cl_id id = 0; id < count; id++)
		if (cl_quota_node_at(ledger, id)->parent != CL_NONE)
			share_out_loans(ledger, all, id);
	for (cl_id id = 0; id < count; id++) {
		cl_id parent = cl_quota_node_at(ledger, id)->parent;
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
              cl_ids quota_nodes, cl_sym flavor)
{
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		cl_json_object(text, figure_names[figure]);
		CL_EACH (id, quota_nodes) {
			const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *id);

			if (quota_node->flavor == flavor && all[*id].figures[figure] < CL_PLENTY)
				cl_json_thousandths(text, cl_resource_name(quota_node->resource),
				                    all[*id].figures[figure]);
		}
		cl_json_object_end(text);
	}
}

static bool
is_first_of_flavor(const cl_ledger *ledger, cl_ids quota_nodes, const cl_id *id)
{
	for (const cl_id *other = id; other-- != quota_nodes.at;)
		if (cl_quota_node_at(ledger, *other)->flavor ==
		    cl_quota_node_at(ledger, *id)->flavor)
			return false;
	return true;
}

static void
write_tenant(struct cl_text *text, cl_ledger *ledger, const struct standing *all, cl_id tenant)
{
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, tenant);
	bool plain = false, flavored = false;

	CL_EACH (id, quota_nodes)
		*(cl_quota_node_at(ledger, *id)->flavor ? &flavored : &plain) = true;
	if (plain)
		write_figures(text, ledger, all, quota_nodes, 0);
	if (flavored) {
		cl_json_object(text, "flavors");
		CL_EACH (id, quota_nodes) {
			cl_sym flavor = cl_quota_node_at(ledger, *id)->flavor;

			if (!flavor || !is_first_of_flavor(ledger, quota_nodes, id))
				continue;
			cl_json_object(text, cl_name(flavor));
			write_figures(text, ledger, all, quota_nodes, flavor);
			cl_json_object_end(text);
		}
		cl_json_object_end(text);
	}
	cl_json_integer(text, "share",
	                cl_share_value_shown(cl_share_value(ledger, tenant, CL_AS_HELD)));
}

static bool
has_quota_node(cl_ledger *ledger, cl_id tenant, cl_sym flavor, size_t resource)
{
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, tenant);

	return CL_ANY(id, quota_nodes,
	              cl_quota_node_at(ledger, *id)->resource == resource &&
	                      (!flavor || cl_quota_node_at(ledger, *id)->flavor == flavor));
}

static void
warn_of_unlimited(cl_ledger *ledger, struct cl_notes *notes, cl_id tenant, cl_sym flavor,
                  cl_amounts amounts, const char *key)
{
	CL_EACH (amount, amounts)
		if (!has_quota_node(ledger, tenant, flavor, amount->resource))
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
		if (!cl_quota_nodes_of(ledger, id).count)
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
