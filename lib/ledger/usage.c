#include "ledger/charges.h"

/* A resource that is too new to have a place is counted by the next recount. */
static inline void
add_amounts(struct cl_accounts *accounts, size_t row, cl_amounts amounts, int64_t times,
            cl_time start)
{
	CL_EACH (amount, amounts) {
		size_t place = row * accounts->usage.resources + amount->resource;
		cl_sum change = (cl_sum)amount->value * times;

		if (amount->resource >= accounts->usage.resources)
			continue;
		accounts->usage.at[place] += change;
		if (accounts->starts)
			accounts->starts[place] += (cl_wrapping)change * (cl_wrapping)start;
	}
}

static inline void
add_tasks(struct cl_accounts *accounts, size_t row, const struct cl_request *request,
          const struct cl_alloc *alloc, int sign)
{
	add_amounts(accounts, row, request->requests, (int64_t)sign * alloc->tasks,
	            alloc->when.start);
	if (request->claims.count)
		add_amounts(accounts, row, cl_least_claimed(request->claims),
		            (int64_t)sign * alloc->tasks, alloc->when.start);
}

void
cl_usage_charge(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	size_t row = (cl_id)(cl_tenant_of(ledger, alloc->job) + 1);

	if (alloc->planned || alloc->node == CL_NONE || row >= ledger->accounts->usage.rows)
		return;
	add_tasks(ledger->accounts, row, request, alloc, sign);
	if (alloc->leaving)
		add_tasks(ledger->accounts, row + ledger->accounts->usage.rows, request, alloc,
		          sign);
	if (alloc->pays_node)
		add_amounts(ledger->accounts, row, request->node_requests, sign, alloc->when.start);
}

static void
recount(cl_ledger *ledger, bool with_starts)
{
	struct cl_accounts *accounts = ledger->accounts;
	size_t rows = ledger->model->tenants.count + 1, resources = cl_resource_count();

	CL_FREE_ALL(accounts->usage.at, accounts->starts);
	accounts->usage = (struct cl_usage){ rows, resources,
		                             cl_calloc(2 * rows * resources, sizeof(cl_sum)) };
	accounts->starts =
		with_starts ? cl_calloc(2 * rows * resources, sizeof(cl_wrapping)) : NULL;
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE)
			cl_usage_charge(ledger, alloc, 1);
}

const struct cl_usage *
cl_tenant_usage(cl_ledger *ledger)
{
	struct cl_accounts *accounts = cl_current_accounts(ledger);

	if (accounts->usage.rows != ledger->model->tenants.count + 1 ||
	    accounts->usage.resources != cl_resource_count())
		recount(ledger, accounts->starts != NULL);
	return &accounts->usage;
}

cl_sum
cl_tenant_accrued(cl_ledger *ledger, cl_id tenant, size_t resource)
{
	const struct cl_usage *usage = cl_tenant_usage(ledger);
	size_t place = (cl_id)(tenant + 1) * usage->resources + resource;

	if (!ledger->accounts->starts)
		recount(ledger, true);
	cl_sum accrued = (cl_sum)((cl_wrapping)usage->at[place] * (cl_wrapping)ledger->now -
	                          ledger->accounts->starts[place]);
	return CL_MAX(0, accrued);
}

struct cl_amount *
cl_edit_history(cl_ledger *ledger, cl_id tenant)
{
	struct cl_accounts *accounts = cl_current_accounts(ledger);
	cl_amounts *history = &ledger->model->tenants.at[tenant].history;

	if (tenant >= accounts->tenants.count)
		cl_accounts_rebuild(ledger);
	struct cl_tenant_account *account = &accounts->tenants.at[tenant];
	if (history->count > account->history_capacity) {
		account->history = cl_arena_alloc(&ledger->model->arena,
		                                  history->count * sizeof(*history->at));
		account->history_capacity = history->count;
	}
	for (size_t i = 0; i < history->count; i++)
		account->history[i] = history->at[i];
	history->at = account->history;
	return account->history;
}
