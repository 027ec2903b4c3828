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
		constraints->exclusive != 0, constraints->daemon != 0, constraints->within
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

/* Where one task is all that is asked, a node counts for one and needs no entry. */
static inline int32_t
count_on(const struct cl_fit_counts *counts, cl_id node)
{
	return counts->by_nodes ? cl_bit(counts->some, node) : counts->on[node];
}

static inline void
recount(const cl_ledger *ledger, struct cl_fit_counts *counts, cl_needs needs, cl_id node)
{
	int32_t tasks = cl_column_max_tasks(ledger, needs, node, false);

	tasks = tasks && !is_shut(ledger, counts->eligible_nodes, node)
	                ? CL_MIN(tasks,
	                         counts->by_nodes ? 1 : counts->eligible_nodes->most_on_a_node)
	                : 0;
	counts->total.level += tasks - count_on(counts, node);
	if (!counts->by_nodes)
		counts->on[node] = tasks;
	cl_bit_put(counts->some, node, tasks);
}

static void
count_afresh(const cl_ledger *ledger, struct cl_fit_counts *counts, cl_needs needs)
{
	const struct cl_eligible_nodes *eligible = counts->eligible_nodes;

	if (!counts->by_nodes)
		memset(counts->on, 0, ledger->node_count * sizeof(*counts->on));
	memcpy(counts->some, eligible->nodes->bits, ledger->words * sizeof(uint64_t));
	cl_keep_roomy(ledger, needs, counts->some);
	counts->total.level = counts->by_nodes ? (int64_t)cl_bits_common(counts->some, counts->some,
	                                                                 ledger->words)
	                                       : 0;
	if (!counts->by_nodes || eligible->exclusive || ledger->exclusive)
		CL_EACH_BIT (node, counts->some, ledger->words)
			recount(ledger, counts, needs, node);
}

static struct cl_fit_counts *
add_fit_counts(cl_placer *placer, const struct cl_request *request,
               const struct cl_eligible_nodes *eligible_nodes, bool by_nodes)
{
	size_t bytes = sizeof(struct cl_fit_counts) +
	               (by_nodes ? 0 : placer->ledger->node_count * sizeof(int32_t));
	struct cl_fit_counts *counts = cl_calloc(1, bytes);

	cl_placer_trim(placer);
	counts->eligible_nodes = eligible_nodes;
	counts->by_nodes = by_nodes;
	counts->some = cl_no_nodes(placer->ledger);
	counts->next = cl_caches_of(placer, request)->fit_counts;
	placer->cached_bytes += bytes + placer->ledger->words * sizeof(uint64_t);
	return cl_caches_of(placer, request)->fit_counts = counts;
}

static void
count_fits(cl_ledger *ledger, struct cl_fit_counts *counts, const struct cl_request *request)
{
	/* A word of nodes is compared in the time that it takes to look at this many. */
	enum { NODES_A_WORD = 4 };
	cl_needs needs = cl_needs_of(ledger, request);
	cl_ids changed;

	if (cl_changed_nodes(ledger, &counts->seen, &changed) &&
	    changed.count <= NODES_A_WORD * ledger->words + (counts->by_nodes && !ledger->exclusive
	                                                             ? 0
	                                                             : (size_t)counts->total.level))
		CL_EACH (node, changed)
			recount(ledger, counts, needs, *node);
	else
		count_afresh(ledger, counts, needs);
	counts->total.version = ledger->version;
}

/* The fewest of its own tasks without which it is sure not to be placed. */
static inline int32_t
tasks_needed(const cl_ledger *ledger, const struct cl_job *job)
{
	int32_t least = cl_job_least(ledger->model, job);

	return job->gang == CL_NONE ? CL_MAX(least, 1) : least;
}

static inline struct cl_fit_counts *
fit_counts_of(cl_placer *placer, const struct cl_job *job)
{
	cl_placer_refresh(placer);
	const struct cl_eligible_nodes *eligible_nodes = eligible_nodes_of(placer, job);
	struct cl_fit_counts *counts = cl_caches_of(placer, job->request)->fit_counts;
	bool by_nodes = tasks_needed(placer->ledger, job) <= 1 ||
	                eligible_nodes->most_on_a_node == 1 ||
	                cl_fills_a_node(placer->ledger, cl_needs_of(placer->ledger, job->request));

	while (counts && (counts->eligible_nodes != eligible_nodes || counts->by_nodes != by_nodes))
		counts = counts->next;
	if (!counts)
		counts = add_fit_counts(placer, job->request, eligible_nodes, by_nodes);
	if (!cl_is_current(placer->ledger, counts->total.version))
		count_fits(placer->ledger, counts, job->request);
	return counts;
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

/* skip_hint may be set to say why the job does not fit, or on one node what it needs. */
static bool
may_fit(cl_placer *placer, const struct cl_job *job, struct cl_skip_hint *skip_hint)
{
	cl_ledger *ledger = placer->ledger;
	int32_t tasks = tasks_needed(ledger, job);
	cl_needs needs = cl_needs_of(ledger, job->request);

	for (size_t i = 0; i < needs.count; i++) {
		int64_t amount = total_need(&needs.at[i], tasks);
		bool fits = amount <= ledger->columns.at[needs.at[i].resource].total_free;

		if (ledger->node_count == 1 && (!fits || i == 0))
			*skip_hint = (struct cl_skip_hint){
				&one_node_free(placer, needs.at[i].resource)->free, amount
			};
		if (fits)
			continue;
		/* On many nodes, the tasks are worth counting only if a count is kept already. */
		if (ledger->node_count == 1 || !cl_caches_of(placer, job->request)->fit_counts)
			return false;
	}
	if (ledger->node_count == 1)
		return true;
	*skip_hint = (struct cl_skip_hint){ &fit_counts_of(placer, job)->total, tasks };
	return skip_hint->cached_free->level >= tasks;
}

static void
leave_hint(cl_ledger *ledger, cl_id id, struct cl_skip_hint skip_hint)
{
	CL_EXTEND(ledger->skip_hints, (size_t)id + 1);
	ledger->skip_hints.at[id] = skip_hint;
}

bool
cl_may_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_skip_hint skip_hint = { 0 };

	if (id < ledger->skip_hints.count && is_closed(ledger, ledger->skip_hints.at[id]) &&
	    !ledger->skip_hints.at[id].cached_free->is_cap)
		return false;
	bool fits = may_fit(placer, cl_job_at(ledger, id), &skip_hint);

	if (!fits || ledger->node_count == 1)
		leave_hint(ledger, id, skip_hint);
	return fits;
}

/*
 * How many of the job's tasks fit beside the plans from now until then, in one domain if they must.
 * It stops counting at enough.
 */
static int64_t
tasks_until(cl_placer *placer, const struct cl_job *job, cl_time end, int64_t enough)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_fit_counts *counts = fit_counts_of(placer, job);
	const struct cl_domains *domains =
		counts->eligible_nodes->within && tasks_needed(ledger, job) > 1
			? cl_domains_of(ledger, job->constraints->within)
			: NULL;
	struct cl_window window = { { ledger->now, end }, false };
	int64_t most = 0;

	placer->by_domain.count = 0;
	CL_EXTEND(placer->by_domain, domains ? domains->count + 1 : 1);
	CL_EACH_BIT (node, counts->some, ledger->words) {
		cl_id domain = domains ? domains->of[node] : 0;
		int32_t left =
			ledger->nodes.at[node].planned && end > ledger->now
				? cl_window_max_tasks(ledger, cl_needs_of(ledger, job->request),
		                                      node, window)
				: CL_ANY_TASKS;

		if (domain == CL_NONE)
			continue;
		placer->by_domain.at[domain] += CL_MIN(left, count_on(counts, node));
		if ((most = CL_MAX(most, placer->by_domain.at[domain])) >= enough)
			break;
	}
	return most;
}

static bool
lacks_a_domain(cl_placer *placer, const struct cl_job *job, struct cl_skip_hint *skip_hint)
{
	const cl_ledger *ledger = placer->ledger;

	if (!job->constraints->within || tasks_needed(ledger, job) < 2 || ledger->node_count == 1)
		return false;
	struct cl_cached_free *most = &fit_counts_of(placer, job)->in_one_domain;

	if (!cl_is_current(ledger, most->version))
		*most = (struct cl_cached_free){ ledger->version,
			                         tasks_until(placer, job, ledger->now, INT64_MAX),
			                         true };
	*skip_hint = (struct cl_skip_hint){ most, tasks_needed(ledger, job) };
	return most->level < skip_hint->need;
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
	bool is_refused = lacks_a_domain(placer, cl_job_at(ledger, id), &skip_hint) ||
	                  ((ledger->model->limits.count || ledger->model->tenants.count) &&
	                   cl_is_capped(ledger, id, &skip_hint)) ||
	                  (ledger->model->reservations.count && ledger->node_count == 1 &&
	                   is_shut_for_maintenance(placer, cl_job_at(ledger, id), &skip_hint));

	if (is_refused)
		leave_hint(ledger, id, skip_hint);
	return !is_refused;
}

static inline bool
outlasts_starts(const cl_ledger *ledger, const struct cl_job *job)
{
	return cl_after(ledger->now, cl_expected_run(job)) > ledger->last_plan;
}

/* A job's own plan is no obstacle to it. */
static inline bool
yields_to_plans(const struct cl_job *job)
{
	return job->gang == CL_NONE && !job->extra->plan;
}

/* What one_node_lasts would say of the job, if the hint and the last answer are enough to tell. */
static inline bool
delays_the_plan(const cl_ledger *ledger, cl_id id, struct cl_skip_hint skip_hint)
{
	const struct cl_one_node_free *one = (const struct cl_one_node_free *)skip_hint.cached_free;

	return one && !skip_hint.cached_free->is_cap && one->lasting.level < skip_hint.need &&
	       cl_is_current(ledger, one->lasting.version) &&
	       outlasts_starts(ledger, cl_job_at(ledger, id)) &&
	       yields_to_plans(cl_job_at(ledger, id));
}

static inline size_t
count_closed(const cl_ledger *ledger, const cl_id *jobs, size_t most, bool has_one_plan)
{
	const struct cl_skip_hint *skip_hints = ledger->skip_hints.at;
	size_t count = 0, known = ledger->skip_hints.count;

	while (count < most && jobs[count] < known &&
	       (is_closed(ledger, skip_hints[jobs[count]]) ||
	        (has_one_plan && delays_the_plan(ledger, jobs[count], skip_hints[jobs[count]]))))
		count++;
	return count;
}

size_t
cl_count_unfit(cl_placer *placer, cl_ids jobs, bool beside_plans)
{
	const cl_ledger *ledger = placer->ledger;
	bool has_one_plan = beside_plans && ledger->node_count == 1 && ledger->planned == 1;

	for (size_t count = 0;; count++) {
		count += count < jobs.count ? count_closed(ledger, jobs.at + count,
		                                           jobs.count - count, has_one_plan)
		                            : 0;
		if (count == jobs.count ||
		    (cl_is_waiting(cl_job_at(ledger, jobs.at[count])) &&
		     (beside_plans ? cl_may_start : cl_may_be_placed)(placer, jobs.at[count])))
			return count;
	}
}

static bool
nodes_last(cl_placer *placer, const struct cl_job *job, cl_time end)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_fit_counts *counts = fit_counts_of(placer, job);
	int32_t enough = tasks_needed(ledger, job);

	/* What was too little until some instant is so for every job that runs as long. */
	if (cl_is_current(ledger, counts->lasting.version) && counts->lasting.level < enough &&
	    counts->lasting_until <= end && (enough > 1 || !job->constraints->within))
		return false;
	int64_t tasks = tasks_until(placer, job, end, enough);

	if (tasks < enough) {
		counts->lasting = (struct cl_cached_free){ ledger->version, tasks, false };
		counts->lasting_until = CL_MIN(end, ledger->last_plan + 1);
	}
	return tasks >= enough;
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
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!ledger->planned || !yields_to_plans(job))
		return true;
	if (ledger->node_count > 1)
		return nodes_last(placer, job, cl_window_now(ledger, id).span.end);
	if (ledger->planned == 1)
		return !outlasts_starts(ledger, job) || one_node_lasts(placer, job);
	return cl_first_fit_time(ledger, 0, cl_needs_of(ledger, job->request),
	                         tasks_needed(ledger, job), CL_MAX(cl_expected_run(job), 1),
	                         ledger->now, ledger->now + 1) != CL_FOREVER;
}

bool
cl_may_start(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!cl_may_be_placed(placer, id) || !may_pass_plans(placer, id))
		return false;
	if (!ledger->model->reservations.count || job->extra->plan)
		return true;
	cl_placer_refresh(placer);
	return cl_unreserved_start(ledger, job, eligible_nodes_of(placer, job)->nodes,
	                           ledger->now) == ledger->now;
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
