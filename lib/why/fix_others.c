/* Changes to other jobs: the fewest that have to end, or to move. */
#include "base/clock.h"
#include "ledger/devices.h"
#include "ledger/life.h"
#include "place/evict.h"
#include "rules/quota_or_limit.h"
#include "why/forecast.h"
#include "why/remedy_builder.h"

enum {
	MOST_JOBS = 64, /* a remedy that ends more is none */
	MOST_MOVES = 8,
	NODES_TO_COMPARE = 12,
	NODES_TO_SORT = 256,
	SYSTEM_PRIORITY = 2000000000, /* of the pods that a cluster cannot do without */
};

struct occupant {
	cl_id job;
	double use; /* how much of what is lacking it holds */
	cl_time end;
	int64_t priority;
};

typedef CL_VEC(struct occupant) occupants;

/* What the jobs' going has to bring about: more room on a node, or with none, a start. */
struct goal {
	struct cl_remedy_builder *builder;
	cl_rule_set waived;
	cl_id node;
	int32_t max_tasks; /* that the node has already */
	cl_id_vec *jobs;   /* the candidates */
};

static int32_t
max_tasks_on(const struct goal *goal)
{
	struct cl_remedy_builder *builder = goal->builder;
	struct cl_query query;

	cl_query_open(&query, builder->ledger, builder->lead,
	              cl_window_now(builder->ledger, builder->lead), goal->waived);
	return cl_node_max_tasks(&query, goal->node, 1, NULL);
}

static bool
is_met(void *context)
{
	const struct goal *goal = context;

	return goal->node == CL_NONE ? cl_could_start(goal->builder, goal->waived)
	                             : max_tasks_on(goal) > goal->max_tasks;
}

static bool
release(void *context, size_t index)
{
	const struct goal *goal = context;

	cl_release_job(goal->builder->ledger, goal->jobs->at[index], false);
	return true;
}

/* Cuts the goal's jobs down to some that meet it, none needless. False if all are too few. */
static bool
keep_needed(struct goal *goal)
{
	cl_id_vec *jobs = goal->jobs;
	struct cl_evict evict = { .ledger = goal->builder->ledger,
		                  .count = jobs->count,
		                  .chosen = cl_calloc(jobs->count + 1, sizeof(bool)),
		                  .context = goal,
		                  .release = release,
		                  .fits = is_met };
	bool met = false;

	/* Amounts do not show which job has the port or the slot, so each is first tried alone. */
	for (size_t i = 0; !met && goal->node != CL_NONE && i < CL_MIN(evict.count, MOST_JOBS);
	     i++) {
		evict.chosen[i] = true;
		evict.chosen[i] = met = cl_fits_without_chosen(&evict);
	}
	if (!met && (met = cl_choose_until_fit(&evict)))
		cl_reprieve_chosen(&evict);
	jobs->count = 0;
	for (size_t i = 0; i < evict.count; i++)
		if (evict.chosen[i])
			jobs->at[jobs->count++] = jobs->at[i];
	free(evict.chosen);
	return met && jobs->count;
}

static int
most_useful_first(const void *first, const void *second)
{
	const struct occupant *a = first, *b = second;

	CL_ORDER_BY(b->use, a->use);
	CL_ORDER_BY(a->end, b->end);
	CL_ORDER_BY(a->priority, b->priority);
	return CL_COMPARE(a->job, b->job);
}

/* Sets the goal's jobs to the fewest of the occupants, which it frees. */
static bool
choose_fewest(struct goal *goal, occupants *candidates)
{
	goal->jobs->count = 0;
	CL_SORT(*candidates, most_useful_first);
	for (size_t i = 0; i < CL_MIN(candidates->count, 4 * MOST_JOBS); i++)
		CL_PUSH(*goal->jobs, candidates->at[i].job);
	CL_VEC_FREE(*candidates);
	return keep_needed(goal);
}

static bool
ends_by_itself(const struct cl_job *job)
{
	return job->constraints->kube && cl_is_kind(cl_workload_of(job), " Job ");
}

/*
 * A controller replaces its pod unless it is scaled down, which an autoscaler undoes, which takes
 * a StatefulSet's last pod, and which would take the waiting replicas first.
 */
static bool
can_end(const struct cl_remedy_builder *builder, cl_id id)
{
	const struct cl_job *job = cl_job_at(builder->ledger, id);
	const struct cl_family *family = cl_family_at(builder->search->site, id);

	if (!job->constraints->kube || job->state == CL_EVICTING)
		return true;
	const struct cl_controller *controller = cl_controller_of(builder->ledger->model, job);

	return job->priority < SYSTEM_PRIORITY &&
	       !(controller && controller->max_replicas != CL_UNSET) &&
	       (!cl_starts_with(cl_name(job->lifecycle->kube_owner), "StatefulSet/") ||
	        job->extra->ordinal >= family->last_ordinal) &&
	       (!family->name || family != cl_family_at(builder->search->site, builder->job) ||
	        ends_by_itself(job));
}

/* False unless the job holds room now, and could be waited for. */
static bool
read_occupant(const struct cl_remedy_builder *builder, cl_id id, struct occupant *occupant)
{
	const struct cl_job *job = cl_job_at(builder->ledger, id);
	cl_id gang = cl_job_at(builder->ledger, builder->job)->gang;

	*occupant = (struct occupant){ .job = id, .end = CL_UNSET, .priority = job->priority };
	if (id == builder->job || job->constraints->daemon ||
	    (gang != CL_NONE && job->gang == gang) || !can_end(builder, id))
		return false;
	CL_EACH_JOB_ALLOC (alloc, builder->ledger, id)
		if (!alloc->planned)
			occupant->end = CL_MAX(occupant->end, alloc->when.end);
	return occupant->end != CL_UNSET;
}

static bool
can_move(const struct cl_remedy_builder *builder, cl_id id)
{
	const struct cl_job *job = cl_job_at(builder->ledger, id);

	return job->state == CL_RUNNING && job->tasks == 1 &&
	       job->lifecycle->interrupt != CL_NEVER && job->lifecycle->interrupt != CL_CANCEL &&
	       cl_budget_refusing(builder->search->budgets, builder->ledger, id, 1) == CL_NONE &&
	       cl_may_fit(builder->search->placer, id);
}

static double
use_of(const struct goal *goal, cl_id job)
{
	cl_ledger *ledger = goal->builder->ledger;
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, goal->builder->lead)->request);
	cl_needs theirs = cl_needs_of(ledger, cl_job_at(ledger, job)->request);
	double use = 0, tasks = 0;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		tasks += alloc->node == goal->node && !alloc->planned ? alloc->tasks : 0;
	CL_EACH (need, needs) {
		const cl_qty *free = ledger->columns.at[need->resource].free;
		double lack = (double)need->per_task * ((double)goal->max_tasks + 1) -
		              (free ? (double)free[goal->node] : 0);
		const struct cl_need *its = CL_FIND(each, theirs, each->resource == need->resource);
		double held = its && need->resource != CL_PODS ? tasks * (double)its->per_task : 0;

		use += lack > 0 ? CL_MIN(held / lack, 1) : 0;
	}
	return use;
}

static bool
clear_node(struct cl_remedy_builder *builder, cl_id node, cl_rule_set waived, bool by_moves,
           cl_id_vec *jobs)
{
	struct goal goal = { builder, waived, node, 0, jobs };
	occupants candidates = { 0 };
	struct occupant occupant;

	goal.max_tasks = max_tasks_on(&goal);
	cl_jobs_on_node(builder->ledger, node, jobs);
	CL_EACH (job, *jobs) {
		if (!read_occupant(builder, *job, &occupant) ||
		    (by_moves && !can_move(builder, *job)))
			continue;
		occupant.use = use_of(&goal, *job);
		CL_PUSH(candidates, occupant);
	}
	return choose_fewest(&goal, &candidates);
}

static cl_time
last_end(const struct cl_remedy_builder *builder, const cl_id_vec *jobs)
{
	struct occupant occupant;
	cl_time last = CL_UNSET;

	CL_EACH (job, *jobs)
		last = read_occupant(builder, *job, &occupant) ? CL_MAX(last, occupant.end)
		                                               : CL_FOREVER;
	return last;
}

/* A disruption budget that cannot spare one of the jobs, or CL_NONE. */
static cl_id
protector_of(const struct cl_remedy_builder *builder, const cl_id_vec *jobs)
{
	cl_id budget = CL_NONE;

	for (size_t i = 0; budget == CL_NONE && i < jobs->count; i++)
		if (cl_job_at(builder->ledger, jobs->at[i])->state == CL_RUNNING)
			budget = cl_budget_refusing(builder->search->budgets, builder->ledger,
			                            jobs->at[i], 1);
	return budget;
}

static bool
try_finishing(struct cl_remedy_builder *builder, cl_id_vec *jobs, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	cl_time last = last_end(builder, jobs);
	bool waits = last != CL_FOREVER ||
	             CL_ALL(job, *jobs, ends_by_itself(cl_job_at(builder->ledger, *job)));
	cl_id budget = waits ? CL_NONE : protector_of(builder, jobs);

	cl_sort_ids(jobs);
	cl_text_puts(&builder->text, waits ? "wait for " : "end ");
	cl_say_names(&builder->text, builder->ledger, CL_KIND_JOB, CL_IDS(*jobs), CL_NAMED);
	if (last != CL_FOREVER && jobs->count) {
		cl_text_puts(&builder->text, " to end, within ");
		cl_text_rough_duration(&builder->text, CL_MAX(0, last - builder->ledger->now));
	}
	cl_text_puts(&builder->text, waits && last == CL_FOREVER ? " to finish" : "");
	if (budget != CL_NONE)
		cl_text_printf(&builder->text, ", against the disruption budget %s",
		               cl_name(builder->ledger->model->budgets.at[budget].name));
	cl_apply_to(builder, "--finish", CL_KIND_JOB, CL_IDS(*jobs));
	return cl_keep_if_it_works(builder, trial, rest);
}

/* Where the job could start again, off the barred nodes; or CL_NONE. */
static cl_id
find_new_node(struct cl_remedy_builder *builder, cl_id job, const uint64_t *open)
{
	cl_mark mark = cl_trial(builder->ledger);
	cl_id node = CL_NONE;

	/* A job on a part of a device may need only another part. */
	if (cl_device_use(cl_job_at(builder->ledger, job)->request) > CL_WHOLE_DEVICES)
		node = cl_alloc_at(builder->ledger, builder->ledger->first_alloc.at[job])->node;
	cl_requeue(builder->ledger, job);
	if (cl_place(builder->search->placer, job,
	             &(struct cl_how){ .alone = true, .nodes = open }) == CL_YES)
		node = cl_alloc_at(builder->ledger, builder->ledger->first_alloc.at[job])->node;
	cl_rollback(builder->ledger, mark);
	return node;
}

static bool
try_moving(struct cl_remedy_builder *builder, cl_id_vec *jobs, cl_rule_set rest)
{
	cl_ledger *ledger = builder->ledger;
	uint64_t *open = cl_calloc(ledger->words + 1, sizeof(*open));
	struct cl_trial trial = cl_begin_trial(builder);
	size_t moved = 0;

	for (cl_id node = 0; node < ledger->node_count; node++)
		cl_bit_set(open, node);
	CL_EACH (job, *jobs)
		CL_EACH_JOB_ALLOC (alloc, ledger, *job)
			cl_bit_clear(open, alloc->node);
	for (; moved < jobs->count && jobs->count <= MOST_MOVES; moved++) {
		const cl_id *job = &jobs->at[moved];
		cl_id from = cl_alloc_at(ledger, ledger->first_alloc.at[*job])->node;
		cl_id to = find_new_node(builder, *job, open);

		if (to == CL_NONE ||
		    cl_budget_refusing(builder->search->budgets, builder->ledger, *job, 1) !=
		            CL_NONE ||
		    !cl_apply_to(builder, "--jobs", CL_KIND_JOB, (cl_ids){ job, 1 }) ||
		    !cl_apply(builder, "--move", "%s", cl_node_name(ledger, to)))
			break;
		cl_budgets_spend(builder->search->budgets, *job, 1);
		cl_text_puts(&builder->text, moved ? ", " : "move ");
		cl_say_job(&builder->text, ledger, *job);
		cl_text_printf(&builder->text, " to %s%s",
		               to == from ? "another device or slot of " : "",
		               cl_node_name(ledger, to));
	}
	for (size_t i = 0; i < moved; i++)
		cl_budgets_spend(builder->search->budgets, jobs->at[i], -1);
	free(open);
	if (moved == jobs->count)
		return cl_keep_if_it_works(builder, trial, rest);
	cl_discard_trial(builder, trial);
	return false;
}

typedef bool way_out(struct cl_remedy_builder *, cl_id_vec *jobs, cl_rule_set rest);

struct clearance {
	cl_id_vec jobs;
	cl_time end; /* of the last of them, or 0 if they are to move */
	bool protected;
};

static int
soonest_first(const void *first, const void *second, void *context)
{
	const struct clearance *a = first, *b = second;

	CL_ORDER_BY(a->end, b->end);
	CL_ORDER_BY(a->protected, b->protected);
	return CL_COMPARE(a->jobs.count, b->jobs.count);
}

/* Of the first few nodes that can be cleared, the one that is clear soonest, then within budgets,
 * then by the fewest jobs. */
static bool
clear_one_node(struct cl_remedy_builder *builder, way_out *way, cl_rule_set rest)
{
	struct clearance ways[NODES_TO_COMPARE] = { 0 };
	size_t count = 0;
	bool done = false;

	for (size_t i = 0; i < builder->near.count && count < NODES_TO_COMPARE; i++) {
		const struct cl_near_node *near = &builder->near.at[i];

		if (!near->has_more ||
		    !clear_node(builder, near->node, rest, way == try_moving, &ways[count].jobs))
			continue;
		ways[count].end = way == try_moving ? 0 : last_end(builder, &ways[count].jobs);
		ways[count].protected = protector_of(builder, &ways[count].jobs) != CL_NONE;
		count++;
	}
	cl_sort(ways, count, sizeof(*ways), soonest_first, NULL);
	for (size_t i = 0; !done && i < count; i++)
		done = ways[i].jobs.count <= MOST_JOBS && way(builder, &ways[i].jobs, rest);
	for (size_t i = 0; i < NODES_TO_COMPARE; i++)
		CL_VEC_FREE(ways[i].jobs);
	return done;
}

static int
soonest_idle_first(const void *first, const void *second, void *unused)
{
	const struct cl_near_node *a = first, *b = second;

	CL_ORDER_BY(a->shortage, b->shortage);
	return CL_COMPARE(a->idle, b->idle);
}

/* Of nodes that lack as much, one whose jobs end sooner is the one to wait for. */
static void
prefer_soonest_idle(struct cl_remedy_builder *builder)
{
	size_t count = CL_MIN(builder->near.count, NODES_TO_SORT);

	for (size_t i = 0; i < count; i++)
		builder->near.at[i].idle = cl_idle_from(builder->ledger, builder->near.at[i].node);
	if (count)
		cl_sort(builder->near.at, count, sizeof(*builder->near.at), soonest_idle_first,
		        NULL);
}

/* Room for one more task on each node in turn, round after round. */
static bool
clear_many_nodes(struct cl_remedy_builder *builder, way_out *way, cl_rule_set rest)
{
	cl_id_vec jobs = { 0 }, more = { 0 };
	struct goal start = { builder, rest, CL_NONE, 0, &jobs };
	cl_mark mark = cl_trial(builder->ledger);
	size_t most = way == try_moving ? MOST_MOVES : MOST_JOBS, failures = 0;
	bool met = false;

	if (way == try_finishing)
		prefer_soonest_idle(builder);
	for (size_t before = SIZE_MAX; !met && before != jobs.count;) {
		before = jobs.count;
		for (size_t i = 0;
		     !met && i < builder->near.count && jobs.count < most && failures < MOST_JOBS;
		     i++) {
			if (!builder->near.at[i].has_more)
				continue;
			if (!clear_node(builder, builder->near.at[i].node, rest, way == try_moving,
			                &more)) {
				failures++;
				continue;
			}
			CL_EACH (job, more) {
				CL_PUSH(jobs, *job);
				cl_release_job(builder->ledger, *job, false);
			}
			met = is_met(&start);
		}
	}
	cl_rollback(builder->ledger, mark);
	met = met && keep_needed(&start) && way(builder, &jobs, rest);
	CL_VEC_FREE(jobs);
	CL_VEC_FREE(more);
	return met;
}

static bool
clear_nodes(struct cl_remedy_builder *builder, way_out *way, cl_rule_set own, cl_rule_set rest)
{
	cl_find_near_nodes(builder, own | rest | CL_RULE_BIT(CL_RULE_EXCLUSIVE));
	if (builder->members.count == 1 && cl_tasks_like_lead(builder, NULL) == 1)
		return clear_one_node(builder, way, rest);
	return clear_many_nodes(builder, way, rest);
}

bool
cl_fix_move(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	/* No real scheduler moves a job. */
	return !cl_scheduler_of(builder->search->placer)->emulated &&
	       clear_nodes(builder, try_moving, own, rest);
}

bool
cl_fix_finish(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	return clear_nodes(builder, try_finishing, own, rest);
}

bool
cl_fix_dependencies(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_id_vec jobs = { 0 };

	CL_EACH (member, builder->members)
		CL_EACH (dependency, cl_job_at(builder->ledger, *member)->extra->after)
			if (dependency->job != CL_NONE &&
			    !cl_is_finished(cl_job_at(builder->ledger, dependency->job)))
				CL_PUSH(jobs, dependency->job);
	cl_sort_ids(&jobs);
	struct cl_trial trial = cl_begin_trial(builder);

	cl_text_puts(&builder->text, "let ");
	cl_say_names(&builder->text, builder->ledger, CL_KIND_JOB, CL_IDS(jobs), CL_NAMED);
	cl_text_puts(&builder->text, " finish first");
	cl_apply_to(builder, "--finish", CL_KIND_JOB, CL_IDS(jobs));
	CL_VEC_FREE(jobs);
	return cl_keep_if_it_works(builder, trial, rest);
}

static bool
is_counted_with(cl_ledger *ledger, cl_id lead, cl_id other, struct cl_shortfall about)
{
	if (about.limit == CL_NONE) {
		cl_id tenant = cl_tenant_of(ledger, other);

		while (tenant != CL_NONE && tenant != about.tenant)
			tenant = cl_tenant_at(ledger, tenant)->parent;
		return tenant != CL_NONE;
	}
	cl_ids ours = cl_limit_usages_of(ledger, lead);
	cl_id limit_usage = CL_NONE;

	CL_EACH (each, ours)
		if (cl_limit_usage_at(ledger, *each)->limit == about.limit)
			limit_usage = *each;
	cl_ids theirs = cl_limit_usages_of(ledger, other);

	return CL_ANY(each, theirs, *each == limit_usage);
}

static double
use_as_peer(struct cl_remedy_builder *builder, cl_id other, const cl_causes *causes)
{
	cl_ledger *ledger = builder->ledger;
	const struct cl_job *job = cl_job_at(ledger, other);
	double use = 0;

	CL_EACH (cause, *causes) {
		struct cl_shortfall about = cl_shortfall_of(ledger, cause);

		if (!is_counted_with(ledger, builder->lead, other, about))
			continue;
		double held = about.resource == CL_NONE
		                      ? 1
		                      : (double)cl_least_charge(job, about.resource, job->tasks);

		use += CL_MIN(held / (double)CL_MAX(cause->need - cause->have, 1), 1);
	}
	return use;
}

bool
cl_fix_finish_peers(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_ledger *ledger = builder->ledger;
	bool by_neighbours = own & CL_CROWDING_RULES;
	occupants candidates = { 0 };
	struct occupant occupant;
	cl_causes causes = { 0 };
	cl_id_vec jobs = { 0 };

	if (!by_neighbours)
		cl_find_shortfalls(builder, own, rest, &causes);
	for (cl_id id = 0; id < ledger->model->jobs.count; id++) {
		if (!read_occupant(builder, id, &occupant))
			continue;
		occupant.use = by_neighbours ? cl_bears_on(ledger, builder->lead, id)
		                             : use_as_peer(builder, id, &causes);
		if (occupant.use > 0)
			CL_PUSH(candidates, occupant);
	}
	bool done =
		choose_fewest(&(struct goal){ builder, rest, CL_NONE, 0, &jobs }, &candidates) &&
		jobs.count <= MOST_JOBS && try_finishing(builder, &jobs, rest);

	CL_VEC_FREE(causes);
	CL_VEC_FREE(jobs);
	return done;
}
