/* Cheap reasons not to search: the tasks that fit are counted once, then where nodes change. */
#include "place/placer.h"
#include "rules/resources.h"

static const struct cl_eligible_nodes *
find_eligible_nodes(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_constraints *constraints = job->constraints;
	cl_id id = (cl_id)(job - ledger->model->jobs.at);
	struct cl_query query;

	cl_query_open(&query, ledger, id, cl_window_now(ledger, id), CL_RULE_BIT(CL_RULE_FLAVOR));
	struct cl_eligible_nodes eligible_nodes = {
		query.allowed, constraints->max_per_node ? constraints->max_per_node : CL_ANY_TASKS,
		constraints->exclusive != 0, constraints->daemon != 0
	};

	CL_EXTEND(placer->eligible, (size_t)constraints->id + 1);
	return placer->eligible.at[constraints->id] =
	               cl_share(&eligible_nodes, sizeof(eligible_nodes));
}

static inline const struct cl_eligible_nodes *
eligible_nodes_of(cl_placer *placer, const struct cl_job *job)
{
	cl_id constraints_id = job->constraints->id;

	return CL_CACHING && constraints_id < placer->eligible.count &&
	                       placer->eligible.at[constraints_id]
	               ? placer->eligible.at[constraints_id]
	               : find_eligible_nodes(placer, job);
}

static bool
is_shut(const cl_ledger *ledger, const struct cl_eligible_nodes *eligible_nodes, cl_id node)
{
	if (!cl_bit(eligible_nodes->nodes->bits, node))
		return true;
	if (!eligible_nodes->daemon && (eligible_nodes->exclusive || ledger->exclusive))
		CL_EACH_NODE_ALLOC (alloc, ledger, node)
			if (!alloc->planned && !cl_is_suspended(cl_job_at(ledger, alloc->job)) &&
			    cl_shuts_out(cl_job_at(ledger, alloc->job)->constraints,
			                 eligible_nodes->exclusive))
				return true;
	return false;
}

static inline void
recount(const cl_ledger *ledger, struct cl_fit_counts *counts, cl_needs needs, cl_id node)
{
	int32_t tasks = cl_column_max_tasks(ledger, needs, node, false);

	tasks = tasks && !is_shut(ledger, counts->eligible_nodes, node)
	                ? CL_MIN(tasks, counts->eligible_nodes->most_on_a_node)
	                : 0;
	counts->total.level += tasks - counts->on[node];
	counts->on[node] = tasks;
}

static struct cl_fit_counts *
add_fit_counts(cl_placer *placer, const struct cl_request *request,
               const struct cl_eligible_nodes *eligible_nodes)
{
	size_t bytes = sizeof(struct cl_fit_counts) + placer->ledger->node_count * sizeof(int32_t);
	struct cl_fit_counts *counts = cl_calloc(1, bytes);

	cl_placer_trim(placer);
	counts->eligible_nodes = eligible_nodes;
	counts->next = cl_caches_of(placer, request)->fit_counts;
	placer->cached_bytes += bytes;
	return cl_caches_of(placer, request)->fit_counts = counts;
}

static void
count_fits(cl_ledger *ledger, struct cl_fit_counts *counts, const struct cl_request *request)
{
	cl_needs needs = cl_needs_of(ledger, request);
	cl_ids changed;

	if (cl_changed_nodes(ledger, &counts->seen, &changed))
		CL_EACH (node, changed)
			recount(ledger, counts, needs, *node);
	else
		CL_EACH_BIT (node, counts->eligible_nodes->nodes->bits, ledger->words)
			recount(ledger, counts, needs, node);
	counts->total.version = ledger->version;
}

static inline struct cl_fit_counts *
fit_counts_of(cl_placer *placer, const struct cl_job *job)
{
	cl_placer_refresh(placer);
	const struct cl_eligible_nodes *eligible_nodes = eligible_nodes_of(placer, job);
	struct cl_fit_counts *counts = cl_caches_of(placer, job->request)->fit_counts;

	while (counts && counts->eligible_nodes != eligible_nodes)
		counts = counts->next;
	if (!counts)
		counts = add_fit_counts(placer, job->request, eligible_nodes);
	if (!cl_is_current(placer->ledger, counts->total.version))
		count_fits(placer->ledger, counts, job->request);
	return counts;
}

/* The fewest of its own tasks without which it is sure not to be placed. */
static inline int32_t
tasks_needed(const cl_ledger *ledger, const struct cl_job *job)
{
	int32_t least = cl_job_least(ledger->model, job);

	return job->gang == CL_NONE ? CL_MAX(least, 1) : least;
}

static inline bool
is_closed(const cl_ledger *ledger, struct cl_skip_hint skip_hint)
{
	return skip_hint.cached_free && cl_is_current(ledger, skip_hint.cached_free->version) &&
	       skip_hint.cached_free->level < skip_hint.need;
}

static inline struct cl_one_node_free *
one_node_free(cl_placer *placer, size_t resource)
{
	const cl_ledger *ledger = placer->ledger;

	if (!placer->one_node)
		placer->one_node = cl_calloc(CL_MAX_RESOURCES, sizeof(*placer->one_node));
	placer->one_node[resource].free =
		(struct cl_cached_free){ ledger->version,
		                         (int64_t)ledger->columns.at[resource].total_free, false };
	return &placer->one_node[resource];
}

static int64_t
total_need(const struct cl_need *need, int32_t tasks)
{
	int64_t amount;

	return __builtin_mul_overflow(need->per_task, (int64_t)tasks, &amount) ? INT64_MAX : amount;
}

/* If the job does not fit, skip_hint may be set to say why. */
static bool
may_fit(cl_placer *placer, const struct cl_job *job, struct cl_skip_hint *skip_hint)
{
	cl_ledger *ledger = placer->ledger;
	int32_t tasks = tasks_needed(ledger, job);
	cl_needs needs = cl_needs_of(ledger, job->request);

	for (size_t i = 0; i < needs.count; i++) {
		int64_t amount = total_need(&needs.at[i], tasks);

		if (amount <= ledger->columns.at[needs.at[i].resource].total_free)
			continue;
		if (ledger->node_count == 1)
			*skip_hint = (struct cl_skip_hint){
				&one_node_free(placer, needs.at[i].resource)->free, amount
			};
		/* On many nodes, the tasks are worth counting only if a count is kept already. */
		if (ledger->node_count == 1 || !cl_caches_of(placer, job->request)->fit_counts)
			return false;
	}
	if (ledger->node_count == 1)
		return true;
	*skip_hint = (struct cl_skip_hint){ &fit_counts_of(placer, job)->total, tasks };
	return skip_hint->cached_free->level >= tasks;
}

static bool
refuse(cl_ledger *ledger, cl_id id, struct cl_skip_hint skip_hint)
{
	CL_EXTEND(ledger->skip_hints, (size_t)id + 1);
	ledger->skip_hints.at[id] = skip_hint;
	return false;
}

bool
cl_may_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_skip_hint skip_hint = { 0 };

	if (id < ledger->skip_hints.count && is_closed(ledger, ledger->skip_hints.at[id]) &&
	    !ledger->skip_hints.at[id].cached_free->is_cap)
		return false;
	return may_fit(placer, cl_job_at(ledger, id), &skip_hint) || refuse(ledger, id, skip_hint);
}

static bool
is_shut_for_maintenance(cl_placer *placer, const struct cl_job *job, struct cl_skip_hint *skip_hint)
{
	cl_ledger *ledger = placer->ledger;
	cl_needs needs = cl_needs_of(ledger, job->request);

	CL_EACH (need, needs) {
		struct cl_one_node_free *one = one_node_free(placer, need->resource);

		if (!cl_is_current(ledger, one->unreserved.version)) {
			cl_sum left = one->free.level -
			              cl_under_maintenance(ledger, need->resource, ledger->now);

			one->unreserved = (struct cl_cached_free){ ledger->version,
				                                   (int64_t)CL_MAX(left, 0), true };
		}
		*skip_hint = (struct cl_skip_hint){ &one->unreserved,
			                            total_need(need, tasks_needed(ledger, job)) };
		if (skip_hint->need > one->unreserved.level)
			return true;
	}
	return false;
}

bool
cl_may_be_placed(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_skip_hint skip_hint;

	if (id < ledger->skip_hints.count && is_closed(ledger, ledger->skip_hints.at[id]))
		return false;
	if (!cl_may_fit(placer, id))
		return false;
	if (cl_is_capped(ledger, id, &skip_hint) ||
	    (ledger->model->reservations.count && ledger->node_count == 1 &&
	     is_shut_for_maintenance(placer, cl_job_at(ledger, id), &skip_hint)))
		return refuse(ledger, id, skip_hint);
	return true;
}

static size_t
count_closed(const cl_ledger *ledger, const cl_id *jobs, size_t most)
{
	const struct cl_skip_hint *skip_hints = ledger->skip_hints.at;
	size_t count = 0, known = ledger->skip_hints.count;

	while (count < most && jobs[count] < known && is_closed(ledger, skip_hints[jobs[count]]))
		count++;
	return count;
}

size_t
cl_count_unfit(cl_placer *placer, cl_ids jobs)
{
	const cl_ledger *ledger = placer->ledger;

	for (size_t count = 0;; count++) {
		count += count < jobs.count
		                 ? count_closed(ledger, jobs.at + count, jobs.count - count)
		                 : 0;
		if (count == jobs.count || (cl_is_waiting(cl_job_at(ledger, jobs.at[count])) &&
		                            cl_may_be_placed(placer, jobs.at[count])))
			return count;
	}
}

static struct cl_window
from_now_on(const cl_ledger *ledger)
{
	return (struct cl_window){ { ledger->now, CL_FOREVER }, false };
}

/* How many tasks fit that would still be running when every plan has started. */
static int64_t
lasting_max_tasks(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_fit_counts *counts = fit_counts_of(placer, job);

	if (cl_is_current(ledger, counts->lasting.version))
		return counts->lasting.level;
	counts->lasting = counts->total;
	CL_EACH_BIT (node, ledger->planned_nodes.at, ledger->words) {
		int32_t left =
			counts->on[node]
				? cl_window_max_tasks(ledger, cl_needs_of(ledger, job->request),
		                                      node, from_now_on(ledger))
				: 0;

		counts->lasting.level -= CL_MAX(counts->on[node] - left, 0);
	}
	return counts->lasting.level;
}

static bool
one_node_lasts(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	cl_needs needs = cl_needs_of(ledger, job->request);

	for (size_t i = 0; i < needs.count; i++) {
		struct cl_cached_free *lasting =
			&one_node_free(placer, needs.at[i].resource)->lasting;
		struct cl_window until_all_start = {
			{ ledger->now, CL_MAX(ledger->last_plan, ledger->now) + 1 }, false
		};

		if (!cl_is_current(ledger, lasting->version))
			*lasting = (struct cl_cached_free){
				ledger->version,
				cl_least_free(ledger, 0, needs.at[i].resource, until_all_start),
				false
			};
		if (total_need(&needs.at[i], tasks_needed(ledger, job)) > lasting->level)
			return false;
	}
	return true;
}

static bool
may_pass_plans(cl_placer *placer, cl_id id)
{
	/* Past this many planned allocations, counting what they leave costs more than it saves. */
	enum { FEW_PLANS = 64 };
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	bool outlasts_starts = cl_after(ledger->now, cl_expected_run(job)) > ledger->last_plan;

	/* A job's own plan is no obstacle to it. */
	if (!ledger->planned || job->gang != CL_NONE || job->extra->plan)
		return true;
	if (ledger->node_count > 1)
		return ledger->planned > FEW_PLANS || !outlasts_starts ||
		       lasting_max_tasks(placer, job) >= tasks_needed(ledger, job);
	if (ledger->planned == 1)
		return !outlasts_starts || one_node_lasts(placer, job);
	return cl_first_fit_time(ledger, 0, cl_needs_of(ledger, job->request),
	                         tasks_needed(ledger, job), CL_MAX(cl_expected_run(job), 1),
	                         ledger->now, ledger->now + 1) != CL_FOREVER;
}

bool
cl_may_pass_plans(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!may_pass_plans(placer, id))
		return false;
	if (!ledger->model->reservations.count || job->extra->plan)
		return true;
	cl_placer_refresh(placer);
	return cl_unreserved_start(ledger, job, eligible_nodes_of(placer, job)->nodes,
	                           ledger->now) == ledger->now;
}

bool
cl_may_start(cl_placer *placer, cl_id job)
{
	return cl_may_be_placed(placer, job) && cl_may_pass_plans(placer, job);
}

bool
cl_may_ever_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	cl_placer_refresh(placer);
	const struct cl_eligible_nodes *eligible_nodes = eligible_nodes_of(placer, job);
	const uint64_t key[] = { job->request->id, (uintptr_t)eligible_nodes };
	uint64_t *counts = cl_map_put(&placer->empty_fit, (uintptr_t)cl_share(key, sizeof(key)));

	if (!CL_CACHING || !*counts) {
		*counts = 1;
		CL_EACH_BIT (node, eligible_nodes->nodes->bits, ledger->words) {
			int32_t tasks = cl_column_max_tasks(
				ledger, cl_needs_of(ledger, job->request), node, true);

			*counts += (uint64_t)CL_MIN(tasks, eligible_nodes->most_on_a_node);
		}
	}
	return *counts > (uint64_t)tasks_needed(ledger, job);
}
