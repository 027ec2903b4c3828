#include "ledger/budgets.h"

#include "ledger/label_index.h"

struct cl_budgets {
	int64_t *left;
	int64_t *lacking; /* the tasks that must become ready before any is left */
	bool *has_minimum;
	size_t jobs;
	cl_id *first; /* job j draws on ids.at[first[j]] up to ids.at[first[j + 1]] */
	cl_id_vec ids;
};

/* Tasks that a budget covers. */
struct coverage {
	int64_t expected, running;
	int64_t disrupted; /* evicted here and not running again, which "allowed" has not seen */
	bool is_stale;     /* pods have been evicted since Kubernetes worked out "allowed" */
};

bool
cl_is_ready(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return job->state == CL_RUNNING && job->extra->ready <= ledger->now && !job->extra->unready;
}

static void
count_job(struct coverage *covered, const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	/* A terminating pod's replacement is counted in its place. */
	if (job->state != CL_EVICTING || job->lifecycle->interrupt != CL_CANCEL ||
	    !job->constraints->kube)
		covered->expected += job->tasks;
	covered->is_stale |= job->constraints->kube && job->extra->evictions.count;
	if (!cl_is_ready(ledger, id)) {
		covered->disrupted += job->extra->evictions.count ? job->tasks : 0;
		return;
	}
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (!alloc->planned)
			*(alloc->leaving ? &covered->disrupted : &covered->running) += alloc->tasks;
}

/* Lists each job's budgets, and counts its tasks in theirs. */
static void
match_jobs(cl_budgets *budgets, struct coverage *covered, const cl_ledger *ledger)
{
	const struct cl_budget *records = ledger->model->budgets.at;
	struct cl_label_index index = { 0 };
	cl_id_vec found = { 0 };

	for (cl_id id = 0; id < ledger->model->budgets.count; id++)
		cl_index_selector(&index, records[id].match, id, NULL);
	for (cl_id id = 0; id < budgets->jobs; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);
		struct cl_subject subject = cl_job_subject(job);

		found.count = 0;
		if (!job->removed && !cl_is_finished(job) && cl_is_entered(ledger, id))
			cl_index_subject(&index, &subject, CL_NONE, &found);
		CL_EACH (budget, found) {
			if (!cl_selects(records[*budget].match, &subject) ||
			    cl_syms_have(records[*budget].disrupted, subject.name))
				continue;
			count_job(&covered[*budget], ledger, id);
			CL_PUSH(budgets->ids, *budget);
		}
		budgets->first[id + 1] = (cl_id)budgets->ids.count;
	}
	cl_label_index_free(&index);
	free(found.at);
}

/* The tasks that must stay ready, or CL_UNSET. Kubernetes rounds both percentages up. */
static int64_t
minimum_of(const struct cl_budget *budget, const struct coverage *covered)
{
	int64_t expected = budget->expected == CL_UNSET ? covered->expected : budget->expected;
	int64_t least = CL_UNSET;

	if (budget->min_available.value != CL_UNSET)
		least = cl_portion_of(budget->min_available, expected, true);
	if (budget->max_unavailable.value != CL_UNSET)
		least = CL_MAX(least, CL_MAX(0, expected - cl_portion_of(budget->max_unavailable,
		                                                         expected, true)));
	return least;
}

static void
open_budget(cl_budgets *budgets, cl_id id, const struct cl_budget *budget,
            const struct coverage *covered)
{
	int64_t least = minimum_of(budget, covered);
	int64_t spare = least == CL_UNSET ? INT32_MAX : covered->running - least;

	budgets->lacking[id] = CL_MAX(0, -spare);
	budgets->has_minimum[id] = least > 0;
	if (budget->allowed != CL_UNSET && (least == CL_UNSET || !covered->is_stale)) {
		spare = budget->allowed - covered->disrupted;
		budgets->lacking[id] *= spare <= 0;
	}
	budgets->left[id] = CL_MAX(0, spare);
}

cl_budgets *
cl_budgets_open(const cl_ledger *ledger)
{
	const struct cl_model *model = ledger->model;
	cl_budgets *budgets = cl_calloc(1, sizeof(*budgets));

	if (!model->budgets.count)
		return budgets;
	struct coverage *covered = cl_calloc(model->budgets.count, sizeof(*covered));

	budgets->jobs = model->jobs.count;
	budgets->first = cl_calloc(budgets->jobs + 1, sizeof(*budgets->first));
	budgets->left = cl_calloc(model->budgets.count, sizeof(*budgets->left));
	budgets->lacking = cl_calloc(model->budgets.count, sizeof(*budgets->lacking));
	budgets->has_minimum = cl_calloc(model->budgets.count, sizeof(*budgets->has_minimum));
	match_jobs(budgets, covered, ledger);
	for (cl_id id = 0; id < model->budgets.count; id++)
		open_budget(budgets, id, &model->budgets.at[id], &covered[id]);
	free(covered);
	return budgets;
}

void
cl_budgets_close(cl_budgets *budgets)
{
	if (!budgets)
		return;
	CL_FREE_ALL(budgets->left, budgets->lacking, budgets->has_minimum, budgets->first,
	            budgets->ids.at, budgets);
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

static void
change_ready(cl_budgets *budgets, cl_id job, int64_t tasks)
{
	cl_ids ids = cl_budgets_of(budgets, job);

	CL_EACH (id, ids) {
		int64_t spare = budgets->left[*id] - budgets->lacking[*id] + tasks;

		budgets->left[*id] = CL_MAX(0, spare);
		budgets->lacking[*id] = CL_MAX(0, -spare);
	}
}

void
cl_budgets_lose(cl_budgets *budgets, cl_id job, int64_t tasks)
{
	change_ready(budgets, job, -tasks);
}

void
cl_budgets_regain(cl_budgets *budgets, cl_id job, int64_t tasks)
{
	change_ready(budgets, job, tasks);
}

static bool
has_two_budgets(const cl_budgets *budgets, const cl_ledger *ledger, cl_id job)
{
	return cl_job_at(ledger, job)->constraints->kube && cl_budgets_of(budgets, job).count > 1;
}

cl_id
cl_budget_refusing(const cl_budgets *budgets, const cl_ledger *ledger, cl_id id, int64_t tasks)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_ids ids = cl_budgets_of(budgets, id);

	if (cl_starts_with(cl_name(job->extra->unready), CL_STILL_PENDING))
		return CL_NONE;
	if (has_two_budgets(budgets, ledger, id))
		return ids.at[1];
	CL_EACH (budget, ids) {
		/* One that is not ready takes nothing from a budget that has enough without it. */
		bool is_spare = job->extra->unready &&
		                (ledger->model->budgets.at[*budget].evicts_unready ||
		                 (budgets->has_minimum[*budget] && !budgets->lacking[*budget]));

		if (!is_spare && budgets->left[*budget] < tasks)
			return *budget;
	}
	return CL_NONE;
}

const char *
cl_eviction_refusal(const cl_budgets *budgets, const cl_ledger *ledger, cl_id job, cl_id budget)
{
	const struct cl_budget *all = ledger->model->budgets.at;

	if (has_two_budgets(budgets, ledger, job))
		return cl_name(cl_internf(
			"it is under both %s and %s, and no pod with two budgets can be evicted",
			cl_name(all[cl_budgets_of(budgets, job).at[0]].name),
			cl_name(all[budget].name)));
	return cl_name(
		cl_internf("the disruption budget %s cannot spare it", cl_name(all[budget].name)));
}
