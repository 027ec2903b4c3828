#include "stages/prio/history.h"

#include <math.h>

#include "base/json.h"
#include "base/quantity.h"
#include "ledger/usage.h"
#include "stages/prio/share_tree.h"

/* Decay comes in whole steps, so that how often it is asked for hardly matters. */
enum { STEPS_A_HALF_LIFE = 256 };
/* Above this a fraction would not survive being written and read again. */
#define MOST_WITH_FRACTION INT64_C(999999999999999)
/* Where a replay stops adding to a history. */
#define FULL_HISTORY INT64_C(8900000000000000000)

static void
scale(struct cl_amount *amounts, size_t count, double factor)
{
	for (size_t i = 0; i < count; i++) {
		double value = round((double)amounts[i].value * factor);

		if (value < (double)amounts[i].value)
			amounts[i].value = (cl_qty)value;
		if (amounts[i].value > MOST_WITH_FRACTION)
			amounts[i].value -= amounts[i].value % CL_UNIT;
	}
}

void
cl_decay_history(cl_ledger *ledger, cl_time half_life)
{
	cl_time step = CL_MAX(half_life / STEPS_A_HALF_LIFE, 1);

	for (cl_id id = 0; half_life && id < ledger->model->tenants.count; id++) {
		struct cl_tenant *tenant = &ledger->model->tenants.at[id];
		cl_time passed;

		if (!tenant->history.count)
			continue;
		if (tenant->history_at == CL_UNSET)
			tenant->history_at = ledger->now;
		if (__builtin_sub_overflow(ledger->now, tenant->history_at, &passed) ||
		    passed < step)
			continue;
		passed -= passed % step;
		scale(cl_edit_history(ledger, id), tenant->history.count,
		      exp2(-(double)passed / (double)half_life));
		tenant->history_at += passed;
	}
}

struct price {
	size_t resource;
	double each; /* for one unit, for a second */
};

typedef CL_VEC(struct price) prices;

/* "cpu=1", or for a price by the gibibyte, "memory=0.25/1Gi". */
static int
parse_price(const struct cl_model *model, char *text, prices *list, struct cl_error *err)
{
	char *weight = strchr(text, '='), *per = weight ? strchr(weight, '/') : NULL;
	cl_qty amount, unit = CL_UNIT;

	if (!weight)
		return cl_error_set(err, "expected RESOURCE=WEIGHT, not \"%s\"", text);
	*weight++ = '\0';
	if (per)
		*per++ = '\0';
	if (cl_quantity_parse(weight, 0, &amount, err) < 0 ||
	    (per && cl_quantity_parse(per, 0, &unit, err) < 0))
		return cl_error_prefix(err, "%s", text);
	if (!unit)
		return cl_error_set(err, "%s: the amount after \"/\" must be above 0", text);
	cl_id resource = cl_resource_find(cl_name(cl_model_alias(model, cl_intern(text))));
	if (resource == CL_NONE)
		return cl_error_set(err, "no record has the resource \"%s\"", text);
	CL_PUSH(*list, (struct price){ resource, (double)amount / (double)unit });
	return 0;
}

static int
parse_prices(const struct cl_model *model, const char *text, prices *list, struct cl_error *err)
{
	struct cl_text item = { 0 };
	int status = 0;

	while (text && status == 0) {
		size_t size = strcspn(text, ",");

		cl_text_clear(&item);
		cl_text_printf(&item, "%.*s", (int)size, text);
		status = size ? parse_price(model, item.at, list, err)
		              : cl_error_set(err, "expected RESOURCE=WEIGHT");
		text = text[size] ? text + size + 1 : NULL;
	}
	cl_text_free(&item);
	return status < 0 ? cl_error_prefix(err, "--billing") : 0;
}

static bool
has_history_of(const struct cl_model *model, cl_id resource)
{
	return CL_ANY(tenant, model->tenants, cl_amount_or(tenant->history, resource, 0));
}

/* What a scheduler has billed already; else all the CPUs count as much as all the GPUs. */
static void
default_prices(const cl_ledger *ledger, prices *list)
{
	cl_id billing = cl_resource_find("billing");

	if (billing != CL_NONE && has_history_of(ledger->model, billing)) {
		CL_PUSH(*list, (struct price){ billing, 1 });
		return;
	}
	for (int any = 0; any < 2 && !list->count; any++)
		for (size_t id = 0; id < ledger->columns.count; id++) {
			cl_sum total = ledger->columns.at[id].total;

			if (total && id != CL_PODS &&
			    (any || id == CL_CPU || cl_resource_is_device(id)))
				CL_PUSH(*list, (struct price){ id, CL_UNIT / (double)total });
		}
	if (!list->count)
		CL_PUSH(*list, (struct price){ CL_CPU, 1 });
}

static double
billed_use(const struct cl_run *run, const prices *list, cl_id id)
{
	const struct cl_usage *usage = cl_tenant_usage(run->ledger);
	const struct cl_tenant *tenant = id == CL_NONE ? NULL : cl_tenant_at(run->ledger, id);
	double use = 0;

	CL_EACH (price, *list) {
		cl_qty past = tenant ? cl_amount_or(tenant->history, price->resource, 0) : 0;
		double present =
			cl_usage_row(usage, id)[price->resource]
				? (double)cl_tenant_accrued(run->ledger, id, price->resource) /
					  CL_SECOND
				: 0;

		if (past >= FULL_HISTORY)
			cl_warn(run->notes,
			        "tenant %s: history.%s is too large to hold, and is cut",
			        cl_name(tenant->name), cl_resource_name(price->resource));
		use += price->each * ((double)past + present) / CL_UNIT;
	}
	return use;
}

/* A tenant with children is an account, and its own jobs, if it has any, are one user in it. */
struct share_tree {
	CL_VEC(struct cl_share_node) nodes;
	cl_id *account, *user; /* by tenant + 1: a node, or 0, which is the root */
	bool *is_parent, *is_asked;
};

static cl_id
add_account(struct share_tree *tree, cl_id parent, cl_qty weight, double usage)
{
	CL_PUSH(tree->nodes, (struct cl_share_node){ parent, (double)weight, .usage = usage });
	return (cl_id)(tree->nodes.count - 1);
}

/* Only the notes show the factor of a tenant that has no job to rank. */
static void
add_user(const struct cl_run *run, struct share_tree *tree, cl_id tenant, cl_id parent,
         cl_qty weight, double usage)
{
	size_t row = (cl_id)(tenant + 1);

	tree->user[row] = (cl_id)tree->nodes.count;
	CL_PUSH(tree->nodes, (struct cl_share_node){ parent, (double)weight, usage, .is_user = true,
	                                             .is_idle = CL_CACHING && !run->notes &&
	                                                        !tree->is_asked[row] });
}

static bool
has_jobs(const struct cl_run *run, const struct share_tree *tree, cl_id tenant)
{
	return tree->is_asked[(cl_id)(tenant + 1)] || cl_has_sleepers(run->ledger, tenant);
}

static void
add_tenant(const struct cl_run *run, const prices *list, struct share_tree *tree, cl_id id)
{
	const struct cl_tenant *tenant = cl_tenant_at(run->ledger, id);
	cl_id above = tree->account[(cl_id)(tenant->parent + 1)];
	double use = billed_use(run, list, id);
	size_t row = (size_t)id + 1;

	if (!tree->is_parent[row]) {
		add_user(run, tree, id, above, tenant->weight, use);
		return;
	}
	tree->account[row] =
		add_account(tree, above, tenant->weight, has_jobs(run, tree, id) ? 0 : use);
	if (has_jobs(run, tree, id))
		add_user(run, tree, id, tree->account[row], CL_UNIT, use);
}

static void
grow_tree(const struct cl_run *run, const prices *list, cl_ids jobs, struct share_tree *tree)
{
	size_t rows = run->ledger->model->tenants.count + 1;
	cl_ids tenants = cl_tenants_downward(run->ledger);
	double unowned = billed_use(run, list, CL_NONE);

	tree->account = cl_calloc(2 * rows, sizeof(cl_id));
	tree->user = tree->account + rows;
	tree->is_parent = cl_calloc(2 * rows, sizeof(bool));
	tree->is_asked = tree->is_parent + rows;
	CL_EACH (job, jobs)
		tree->is_asked[(cl_id)(cl_tenant_of(run->ledger, *job) + 1)] = true;
	CL_EACH (tenant, run->ledger->model->tenants)
		tree->is_parent[(cl_id)(tenant->parent + 1)] = true;
	CL_RESERVE(tree->nodes, rows + 1);
	add_account(tree, CL_NONE, CL_UNIT, 0);
	if (has_jobs(run, tree, CL_NONE) || unowned > 0)
		add_user(run, tree, CL_NONE, 0, CL_UNIT, unowned);
	CL_EACH (tenant, tenants)
		add_tenant(run, list, tree, *tenant);
}

static void
note_tenants(const struct cl_run *run, const struct share_tree *tree, const double *factors)
{
	struct cl_text *totals = &run->notes->totals;

	double all = CL_SUM(double, node, tree->nodes, node->usage);
	cl_json_object(totals, "tenants");
	for (cl_id id = 0; id < run->ledger->model->tenants.count; id++) {
		cl_id user = tree->user[id + 1];

		if (!user)
			continue;
		cl_json_object(totals, cl_name(cl_tenant_at(run->ledger, id)->name));
		cl_json_real(totals, "usage", all > 0 ? tree->nodes.at[user].usage / all : 0);
		cl_json_real(totals, "fair_share", factors[id + 1]);
		cl_json_object_end(totals);
	}
	cl_json_object_end(totals);
}

static double *
factors_at(const struct cl_run *run, const prices *list, cl_ids jobs, int method)
{
	size_t rows = run->ledger->model->tenants.count + 1;
	double *by_node, *factors = cl_calloc(rows, sizeof(*factors));
	struct share_tree tree = { 0 };

	grow_tree(run, list, jobs, &tree);
	by_node = cl_calloc(tree.nodes.count, sizeof(*by_node));
	(method == CL_FAIR_TREE ? cl_fair_tree : cl_classic_share)(tree.nodes.at, tree.nodes.count,
	                                                           by_node);
	for (size_t row = 0; row < rows; row++)
		factors[row] = by_node[tree.user[row]];
	if (run->notes)
		note_tenants(run, &tree, factors);
	CL_FREE_ALL(by_node, tree.nodes.at, tree.account, tree.is_parent);
	return factors;
}

int
cl_fair_factors(const struct cl_run *run, const struct cl_fairness *fairness, cl_ids jobs,
                double **factors, struct cl_error *err)
{
	prices list = { 0 };
	int status = parse_prices(run->ledger->model, fairness->billing, &list, err);

	if (!fairness->billing)
		default_prices(run->ledger, &list);
	if (status == 0)
		*factors = jobs.count || run->notes ? factors_at(run, &list, jobs, fairness->method)
		                                    : NULL;
	free(list.at);
	return status;
}
