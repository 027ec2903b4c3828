#include "ledger/budgets.h"

#include "base/map.h"

struct cl_budgets {
	int64_t *left;
	size_t jobs;
	cl_id *first; /* job j draws on ids.at[first[j]] up to ids.at[first[j + 1]] */
	cl_id_vec ids;
};

/* Tasks that a budget covers. */
struct census {
	int64_t expected, running;
	int64_t disrupted; /* evicted here and not running again, which "allowed" has not seen */
};

/* Budgets filed under one label that they require, so that a job meets only likely ones. */
struct filing {
	struct cl_map by_label; /* key and value to a shelf, from 1 */
	CL_VEC(cl_id_vec) shelves;
	cl_id_vec unfiled;
	cl_sym namespace_key;
};

static const struct cl_requirement *
filing_requirement(const struct cl_selector *match, cl_sym namespace_key)
{
	const struct cl_requirement *found = NULL;

	if (!match)
		return NULL;
	CL_EACH (each, match->all) {
		if (each->op == CL_IN && cl_name(each->key)[0] != '@')
			return each;
		if (each->op == CL_IN && each->key == namespace_key)
			found = each;
	}
	return found;
}

static void
file_budget(struct filing *filing, const struct cl_budget *budget, cl_id id)
{
	const struct cl_requirement *by = filing_requirement(budget->match, filing->namespace_key);

	if (!by) {
		CL_PUSH(filing->unfiled, id);
		return;
	}
	CL_EACH (value, by->values) {
		uint64_t *place = cl_map_put(&filing->by_label, cl_pair(by->key, *value));

		if (!*place) {
			CL_PUSH(filing->shelves, (cl_id_vec){ 0 });
			*place = filing->shelves.count;
		}
		cl_id_vec *shelf = &filing->shelves.at[*place - 1];

		if (!shelf->count || shelf->at[shelf->count - 1] != id)
			CL_PUSH(*shelf, id);
	}
}

static const cl_id_vec *
shelf_of(const struct filing *filing, cl_sym key, cl_sym value)
{
	static const cl_id_vec empty;
	const uint64_t *place = cl_map_get(&filing->by_label, cl_pair(key, value));

	return place ? &filing->shelves.at[*place - 1] : &empty;
}

static void
count_job(struct census *census, const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	census->expected += job->tasks;
	/* A replacement is of no use until it is ready. */
	if (job->state != CL_RUNNING || job->rare->ready > ledger->now) {
		census->disrupted += job->rare->evictions.count ? job->tasks : 0;
		return;
	}
	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (!hold->planned)
			*(hold->leaving ? &census->disrupted : &census->running) += hold->tasks;
}

static void
meet_shelf(cl_budgets *budgets, struct census *censuses, const cl_ledger *ledger, cl_id job,
           const cl_id_vec *shelf)
{
	if (!shelf->count)
		return;
	struct cl_subject subject = cl_job_subject(cl_job_at(ledger, job));

	CL_EACH (id, *shelf) {
		const struct cl_budget *budget = &ledger->model->budgets.at[*id];

		if (!cl_selects(budget->match, &subject) ||
		    cl_syms_have(budget->disrupted, subject.name))
			continue;
		count_job(&censuses[*id], ledger, job);
		CL_PUSH(budgets->ids, *id);
		cl_id *at = budgets->ids.at;

		for (size_t i = budgets->ids.count - 1; i > budgets->first[job] && at[i - 1] > *id;
		     i--) {
			at[i] = at[i - 1];
			at[i - 1] = *id;
		}
	}
}

static void
meet_jobs(cl_budgets *budgets, struct census *censuses, const cl_ledger *ledger,
          const struct filing *filing)
{
	for (cl_id id = 0; id < budgets->jobs; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);

		if (!job->removed && !cl_is_finished(job) && cl_is_entered(ledger, id)) {
			meet_shelf(budgets, censuses, ledger, id, &filing->unfiled);
			meet_shelf(budgets, censuses, ledger, id,
			           shelf_of(filing, filing->namespace_key, job->owner->namespace));
			CL_EACH (label, job->owner->labels)
				meet_shelf(budgets, censuses, ledger, id,
				           shelf_of(filing, label->key, label->value));
		}
		budgets->first[id + 1] = (cl_id)budgets->ids.count;
	}
}

/* Kubernetes rounds both kinds of percentage up. */
static int64_t
portion_of(struct cl_portion portion, int64_t expected)
{
	return portion.percent ? (int64_t)(((cl_sum)portion.value * expected + 99) / 100)
	                       : portion.value;
}

static int64_t
allowance(const struct cl_budget *budget, const struct census *census)
{
	int64_t left = INT32_MAX;

	if (budget->allowed != CL_UNSET)
		return CL_MAX(0, budget->allowed - census->disrupted);
	if (budget->min_available.value != CL_UNSET)
		left = census->running - portion_of(budget->min_available, census->expected);
	if (budget->max_unavailable.value != CL_UNSET)
		left = CL_MIN(left, portion_of(budget->max_unavailable, census->expected) -
		                            (census->expected - census->running));
	return CL_MAX(0, left);
}

cl_budgets *
cl_budgets_open(const cl_ledger *ledger)
{
	const struct cl_model *model = ledger->model;
	cl_budgets *budgets = cl_alloc(1, sizeof(*budgets));

	if (!model->budgets.count)
		return budgets;
	struct census *censuses = cl_alloc(model->budgets.count, sizeof(*censuses));
	struct filing filing = { .namespace_key = cl_intern("@namespace") };

	budgets->jobs = model->jobs.count;
	budgets->first = cl_alloc(budgets->jobs + 1, sizeof(*budgets->first));
	budgets->left = cl_alloc(model->budgets.count, sizeof(*budgets->left));
	for (cl_id id = 0; id < model->budgets.count; id++)
		file_budget(&filing, &model->budgets.at[id], id);
	meet_jobs(budgets, censuses, ledger, &filing);
	for (cl_id id = 0; id < model->budgets.count; id++)
		budgets->left[id] = allowance(&model->budgets.at[id], &censuses[id]);
	CL_EACH (shelf, filing.shelves)
		CL_VEC_FREE(*shelf);
	CL_VEC_FREE(filing.shelves);
	CL_VEC_FREE(filing.unfiled);
	cl_map_free(&filing.by_label);
	free(censuses);
	return budgets;
}

void
cl_budgets_close(cl_budgets *budgets)
{
	if (!budgets)
		return;
	free(budgets->left);
	free(budgets->first);
	CL_VEC_FREE(budgets->ids);
	free(budgets);
}

cl_ids
cl_budgets_of(const cl_budgets *budgets, cl_id job)
{
	if (job >= budgets->jobs || !budgets->ids.count)
		return (cl_ids){ 0 };
	return (cl_ids){ budgets->ids.at + budgets->first[job],
		         budgets->first[job + 1] - budgets->first[job] };
}

int64_t
cl_budget_left(const cl_budgets *budgets, cl_id budget)
{
	return budgets->left[budget];
}

cl_id
cl_budget_in_the_way(const cl_budgets *budgets, cl_id job, int64_t tasks)
{
	cl_ids ids = cl_budgets_of(budgets, job);

	CL_EACH (id, ids)
		if (budgets->left[*id] < tasks)
			return *id;
	return CL_NONE;
}

int64_t
cl_budgets_spend(cl_budgets *budgets, cl_id job, int64_t tasks)
{
	cl_ids ids = cl_budgets_of(budgets, job);
	int64_t overdrawn = 0;

	CL_EACH (id, ids) {
		overdrawn -= CL_MAX(0, -budgets->left[*id]);
		budgets->left[*id] -= tasks;
		overdrawn += CL_MAX(0, -budgets->left[*id]);
	}
	return overdrawn;
}
