/* Changes to other jobs: the fewest that have to end, or to move. */
#include "base/clock.h"
#include "ledger/devices.h"
#include "ledger/life.h"
#include "ledger/outage.h"
#include "rules/allowance.h"
#include "rules/bearing.h"
#include "tools/why/forecast.h"
#include "tools/why/repair.h"

enum {
	MOST_JOBS = 64, /* a remedy that ends more is none */
	MOST_MOVES = 8,
	NODES_TO_COMPARE = 12,
	NODES_TO_SORT = 256,
};

struct occupant {
	cl_id job;
	double use; /* how much of what is lacking it holds */
	cl_time end;
	int64_t priority;
};

typedef CL_VEC(struct occupant) occupants;

/* What the jobs' going has to bring about: more room on a node, or with none, a start. */
struct aim {
	struct cl_repair *repair;
	cl_rule_set waived;
	cl_id node;
	int32_t room; /* that the node has already */
};

static int32_t
room_on(const struct aim *aim)
{
	struct cl_repair *repair = aim->repair;
	struct cl_ask ask;

	cl_ask_open(&ask, repair->ledger, repair->lead, cl_window_now(repair->ledger, repair->lead),
	            aim->waived);
	return cl_node_room(&ask, aim->node, 1, NULL);
}

static bool
is_met(const struct aim *aim)
{
	return aim->node == CL_NONE ? cl_could_start(aim->repair, aim->waived)
	                            : room_on(aim) > aim->room;
}

static bool
is_met_without(const struct aim *aim, const cl_id_vec *jobs, size_t spared)
{
	cl_ledger *ledger = aim->repair->ledger;
	cl_mark mark = cl_trial(ledger);

	for (size_t i = 0; i < jobs->count; i++)
		if (i != spared)
			cl_release_job(ledger, jobs->at[i], false);
	bool met = is_met(aim);

	cl_rollback(ledger, mark);
	return met;
}

static void
spare_needless(const struct aim *aim, cl_id_vec *jobs)
{
	for (size_t i = jobs->count; i-- && jobs->count > 1;) {
		if (!is_met_without(aim, jobs, i))
			continue;
		for (size_t j = i + 1; j < jobs->count; j++)
			jobs->at[j - 1] = jobs->at[j];
		jobs->count--;
	}
}

static int
most_useful_first(const void *first, const void *second)
{
	const struct occupant *a = first, *b = second;

	if (a->use != b->use)
		return CL_COMPARE(b->use, a->use);
	if (a->end != b->end)
		return CL_COMPARE(a->end, b->end);
	return a->priority != b->priority ? CL_COMPARE(a->priority, b->priority)
	                                  : CL_COMPARE(a->job, b->job);
}

/* Fills jobs with occupants whose going meets the aim, none of them needless. Frees the occupants.
 */
static bool
choose_fewest(const struct aim *aim, occupants *candidates, cl_id_vec *jobs)
{
	cl_ledger *ledger = aim->repair->ledger;
	cl_mark mark = cl_trial(ledger);
	bool met = false;

	jobs->count = 0;
	CL_SORT(*candidates, most_useful_first);
	/* Amounts do not show which job has the port or the slot, so each is first tried alone. */
	for (size_t i = 0; !met && aim->node != CL_NONE && i < CL_MIN(candidates->count, MOST_JOBS);
	     i++) {
		jobs->count = 0;
		CL_PUSH(*jobs, candidates->at[i].job);
		met = is_met_without(aim, jobs, SIZE_MAX);
	}
	jobs->count = met;
	for (size_t i = 0; !met && i < CL_MIN(candidates->count, 4 * MOST_JOBS); i++) {
		CL_PUSH(*jobs, candidates->at[i].job);
		cl_release_job(ledger, candidates->at[i].job, false);
		met = is_met(aim);
	}
	cl_rollback(ledger, mark);
	CL_VEC_FREE(*candidates);
	if (met)
		spare_needless(aim, jobs);
	return met;
}

/* False unless the job holds room now, and could be waited for. */
static bool
read_occupant(const struct cl_repair *repair, cl_id id, struct occupant *occupant)
{
	const struct cl_job *job = cl_job_at(repair->ledger, id);
	cl_id gang = cl_job_at(repair->ledger, repair->job)->gang;

	*occupant = (struct occupant){ .job = id, .end = CL_UNSET, .priority = job->priority };
	if (id == repair->job || job->terms->daemon || (gang != CL_NONE && job->gang == gang))
		return false;
	CL_EACH_JOB_HOLD (hold, repair->ledger, id)
		if (!hold->planned)
			occupant->end = CL_MAX(occupant->end, hold->when.end);
	return occupant->end != CL_UNSET;
}

static bool
can_move(const struct cl_repair *repair, cl_id id)
{
	const struct cl_job *job = cl_job_at(repair->ledger, id);

	return job->state == CL_RUNNING && job->tasks == 1 && job->traits->interrupt != CL_NEVER &&
	       job->traits->interrupt != CL_CANCEL &&
	       cl_budget_in_the_way(repair->doctor->budgets, id, 1) == CL_NONE &&
	       cl_may_fit(repair->doctor->placer, id);
}

static double
use_of(const struct aim *aim, cl_id job)
{
	cl_ledger *ledger = aim->repair->ledger;
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, aim->repair->lead)->size);
	double use = 0, tasks = 0;

	CL_EACH_JOB_HOLD (hold, ledger, job)
		tasks += hold->node == aim->node && !hold->planned ? hold->tasks : 0;
	CL_EACH (need, needs) {
		const cl_qty *free = ledger->columns.at[need->resource].free;
		double lack = (double)need->per_task * ((double)aim->room + 1) -
		              (free ? (double)free[aim->node] : 0);
		double held = tasks * (double)cl_amount_or(cl_job_at(ledger, job)->size->requests,
		                                           need->resource, 0);

		use += lack > 0 ? CL_MIN(held / lack, 1) : 0;
	}
	return use;
}

static bool
clear_node(struct cl_repair *repair, cl_id node, cl_rule_set waived, bool by_moves, cl_id_vec *jobs)
{
	struct aim aim = { repair, waived, node, 0 };
	occupants candidates = { 0 };
	struct occupant occupant;

	aim.room = room_on(&aim);
	cl_jobs_on_node(repair->ledger, node, jobs);
	CL_EACH (job, *jobs) {
		if (!read_occupant(repair, *job, &occupant) ||
		    (by_moves && !can_move(repair, *job)))
			continue;
		occupant.use = use_of(&aim, *job);
		CL_PUSH(candidates, occupant);
	}
	return choose_fewest(&aim, &candidates, jobs);
}

static cl_time
last_end(const struct cl_repair *repair, const cl_id_vec *jobs)
{
	struct occupant occupant;
	cl_time last = CL_UNSET;

	CL_EACH (job, *jobs)
		last = read_occupant(repair, *job, &occupant) ? CL_MAX(last, occupant.end)
		                                              : CL_FOREVER;
	return last;
}

/* A disruption budget that cannot spare one of the jobs, or CL_NONE. */
static cl_id
protector_of(const struct cl_repair *repair, const cl_id_vec *jobs)
{
	cl_id budget = CL_NONE;

	for (size_t i = 0; budget == CL_NONE && i < jobs->count; i++)
		if (cl_job_at(repair->ledger, jobs->at[i])->state == CL_RUNNING)
			budget = cl_budget_in_the_way(repair->doctor->budgets, jobs->at[i], 1);
	return budget;
}

static bool
try_finishing(struct cl_repair *repair, cl_id_vec *jobs, cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);
	cl_time last = last_end(repair, jobs);
	cl_id budget = last == CL_FOREVER ? protector_of(repair, jobs) : CL_NONE;

	cl_sort_ids(jobs);
	cl_text_puts(&repair->text, last == CL_FOREVER ? "end " : "wait for ");
	cl_say_names(&repair->text, repair->ledger, CL_KIND_JOB, CL_IDS(*jobs), CL_NAMED);
	if (last != CL_FOREVER && jobs->count) {
		cl_text_puts(&repair->text, " to end, within ");
		cl_text_rough_duration(&repair->text, CL_MAX(0, last - repair->ledger->now));
	}
	if (budget != CL_NONE)
		cl_text_printf(&repair->text, ", against the disruption budget %s",
		               cl_name(repair->ledger->model->budgets.at[budget].name));
	cl_apply_to(repair, "--finish", CL_KIND_JOB, CL_IDS(*jobs));
	return cl_keep_if_it_works(repair, draft, rest);
}

/* Where the job could start again, off the barred nodes; or CL_NONE. */
static cl_id
find_refuge(struct cl_repair *repair, cl_id job, const uint64_t *open)
{
	cl_mark mark = cl_trial(repair->ledger);
	cl_id node = CL_NONE;

	/* A job on a part of a device may need only another part. */
	if (cl_device_use(cl_job_at(repair->ledger, job)->size) > CL_WHOLE_DEVICES)
		node = cl_hold_at(repair->ledger, repair->ledger->first_hold.at[job])->node;
	cl_requeue(repair->ledger, job);
	if (cl_place(repair->doctor->placer, job,
	             &(struct cl_how){ .alone = true, .nodes = open }) == CL_YES)
		node = cl_hold_at(repair->ledger, repair->ledger->first_hold.at[job])->node;
	cl_rollback(repair->ledger, mark);
	return node;
}

static bool
try_moving(struct cl_repair *repair, cl_id_vec *jobs, cl_rule_set rest)
{
	cl_ledger *ledger = repair->ledger;
	uint64_t *open = cl_alloc(ledger->words + 1, sizeof(*open));
	struct cl_draft draft = cl_begin_draft(repair);
	size_t moved = 0;

	for (cl_id node = 0; node < ledger->node_count; node++)
		cl_bit_set(open, node);
	CL_EACH (job, *jobs)
		CL_EACH_JOB_HOLD (hold, ledger, *job)
			cl_bit_clear(open, hold->node);
	for (; moved < jobs->count && jobs->count <= MOST_MOVES; moved++) {
		const cl_id *job = &jobs->at[moved];
		cl_id from = cl_hold_at(ledger, ledger->first_hold.at[*job])->node;
		cl_id to = find_refuge(repair, *job, open);

		if (to == CL_NONE ||
		    cl_budget_in_the_way(repair->doctor->budgets, *job, 1) != CL_NONE ||
		    !cl_apply_to(repair, "--jobs", CL_KIND_JOB, (cl_ids){ job, 1 }) ||
		    !cl_apply(repair, "--move", "%s", cl_node_name(ledger, to)))
			break;
		cl_budgets_spend(repair->doctor->budgets, *job, 1);
		cl_text_puts(&repair->text, moved ? ", " : "move ");
		cl_say_job(&repair->text, ledger, *job);
		cl_text_printf(&repair->text, " to %s%s",
		               to == from ? "another device or slot of " : "",
		               cl_node_name(ledger, to));
	}
	for (size_t i = 0; i < moved; i++)
		cl_budgets_spend(repair->doctor->budgets, jobs->at[i], -1);
	free(open);
	if (moved == jobs->count)
		return cl_keep_if_it_works(repair, draft, rest);
	cl_discard_draft(repair, draft);
	return false;
}

typedef bool way_out(struct cl_repair *, cl_id_vec *jobs, cl_rule_set rest);

struct clearance {
	cl_id_vec jobs;
	cl_time end; /* of the last of them, or 0 if they are to move */
	bool protected;
};

static int
soonest_first(const void *first, const void *second, void *context)
{
	const struct clearance *a = first, *b = second;

	if (a->end != b->end)
		return CL_COMPARE(a->end, b->end);
	return a->protected != b->protected ? CL_COMPARE(a->protected, b->protected)
	                                    : CL_COMPARE(a->jobs.count, b->jobs.count);
}

/* Of the first few nodes that can be cleared, the one that is clear soonest, then within budgets,
 * then by the fewest jobs. */
static bool
clear_one_node(struct cl_repair *repair, way_out *way, cl_rule_set rest)
{
	struct clearance ways[NODES_TO_COMPARE] = { 0 };
	size_t count = 0;
	bool done = false;

	for (size_t i = 0; i < repair->near.count && count < NODES_TO_COMPARE; i++) {
		const struct cl_near_node *near = &repair->near.at[i];

		if (!near->has_more ||
		    !clear_node(repair, near->node, rest, way == try_moving, &ways[count].jobs))
			continue;
		ways[count].end = way == try_moving ? 0 : last_end(repair, &ways[count].jobs);
		ways[count].protected = protector_of(repair, &ways[count].jobs) != CL_NONE;
		count++;
	}
	cl_sort(ways, count, sizeof(*ways), soonest_first, NULL);
	for (size_t i = 0; !done && i < count; i++)
		done = ways[i].jobs.count <= MOST_JOBS && way(repair, &ways[i].jobs, rest);
	for (size_t i = 0; i < NODES_TO_COMPARE; i++)
		CL_VEC_FREE(ways[i].jobs);
	return done;
}

static int
soonest_idle_first(const void *first, const void *second, void *unused)
{
	const struct cl_near_node *a = first, *b = second;

	return a->shortage != b->shortage ? CL_COMPARE(a->shortage, b->shortage)
	                                  : CL_COMPARE(a->idle, b->idle);
}

/* Of nodes that lack as much, one whose jobs end sooner is the one to wait for. */
static void
prefer_soonest_idle(struct cl_repair *repair)
{
	size_t count = CL_MIN(repair->near.count, NODES_TO_SORT);

	for (size_t i = 0; i < count; i++)
		repair->near.at[i].idle = cl_idle_from(repair->ledger, repair->near.at[i].node);
	if (count)
		cl_sort(repair->near.at, count, sizeof(*repair->near.at), soonest_idle_first, NULL);
}

/* Room for one more task on each node in turn, round after round. */
static bool
clear_many_nodes(struct cl_repair *repair, way_out *way, cl_rule_set rest)
{
	struct aim start = { repair, rest, CL_NONE, 0 };
	cl_id_vec jobs = { 0 }, more = { 0 };
	cl_mark mark = cl_trial(repair->ledger);
	size_t most = way == try_moving ? MOST_MOVES : MOST_JOBS, failures = 0;
	bool met = false;

	if (way == try_finishing)
		prefer_soonest_idle(repair);
	for (size_t before = SIZE_MAX; !met && before != jobs.count;) {
		before = jobs.count;
		for (size_t i = 0;
		     !met && i < repair->near.count && jobs.count < most && failures < MOST_JOBS;
		     i++) {
			if (!repair->near.at[i].has_more)
				continue;
			if (!clear_node(repair, repair->near.at[i].node, rest, way == try_moving,
			                &more)) {
				failures++;
				continue;
			}
			CL_EACH (job, more) {
				CL_PUSH(jobs, *job);
				cl_release_job(repair->ledger, *job, false);
			}
			met = is_met(&start);
		}
	}
	cl_rollback(repair->ledger, mark);
	if (met)
		spare_needless(&start, &jobs);
	met = met && way(repair, &jobs, rest);
	CL_VEC_FREE(jobs);
	CL_VEC_FREE(more);
	return met;
}

static bool
clear_nodes(struct cl_repair *repair, way_out *way, cl_rule_set own, cl_rule_set rest)
{
	cl_find_near_nodes(repair, own | rest);
	if (repair->members.count == 1 && cl_tasks_like_lead(repair, NULL) == 1)
		return clear_one_node(repair, way, rest);
	return clear_many_nodes(repair, way, rest);
}

bool
cl_fix_move(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	return clear_nodes(repair, try_moving, own, rest);
}

bool
cl_fix_finish(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	return clear_nodes(repair, try_finishing, own, rest);
}

bool
cl_fix_dependencies(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	cl_id_vec jobs = { 0 };

	(void)own;
	CL_EACH (member, repair->members)
		CL_EACH (dependency, cl_job_at(repair->ledger, *member)->rare->after)
			if (dependency->job != CL_NONE &&
			    !cl_is_finished(cl_job_at(repair->ledger, dependency->job)))
				CL_PUSH(jobs, dependency->job);
	cl_sort_ids(&jobs);
	struct cl_draft draft = cl_begin_draft(repair);

	cl_text_puts(&repair->text, "let ");
	cl_say_names(&repair->text, repair->ledger, CL_KIND_JOB, CL_IDS(jobs), CL_NAMED);
	cl_text_puts(&repair->text, " finish first");
	cl_apply_to(repair, "--finish", CL_KIND_JOB, CL_IDS(jobs));
	CL_VEC_FREE(jobs);
	return cl_keep_if_it_works(repair, draft, rest);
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
	cl_ids ours = cl_buckets_of(ledger, lead);
	cl_id bucket = CL_NONE;

	CL_EACH (each, ours)
		if (cl_bucket_at(ledger, *each)->limit == about.limit)
			bucket = *each;
	cl_ids theirs = cl_buckets_of(ledger, other);

	CL_EACH (each, theirs)
		if (*each == bucket)
			return true;
	return false;
}

static double
use_as_peer(struct cl_repair *repair, cl_id other, const cl_causes *causes)
{
	cl_ledger *ledger = repair->ledger;
	const struct cl_job *job = cl_job_at(ledger, other);
	double use = 0;

	CL_EACH (cause, *causes) {
		struct cl_shortfall about = cl_shortfall_of(ledger, cause);

		if (!is_counted_with(ledger, repair->lead, other, about))
			continue;
		double held = about.resource == CL_NONE
		                      ? 1
		                      : (double)cl_least_charge(job, about.resource, job->tasks);

		use += CL_MIN(held / (double)CL_MAX(cause->need - cause->have, 1), 1);
	}
	return use;
}

bool
cl_fix_finish_peers(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	cl_ledger *ledger = repair->ledger;
	bool by_neighbours = own & CL_CROWDING_RULES;
	occupants candidates = { 0 };
	struct occupant occupant;
	cl_causes causes = { 0 };
	cl_id_vec jobs = { 0 };

	if (!by_neighbours)
		cl_find_shortfalls(repair, own, rest, &causes);
	for (cl_id id = 0; id < ledger->model->jobs.count; id++) {
		if (!read_occupant(repair, id, &occupant))
			continue;
		occupant.use = by_neighbours ? cl_bears_on(ledger, repair->lead, id)
		                             : use_as_peer(repair, id, &causes);
		if (occupant.use > 0)
			CL_PUSH(candidates, occupant);
	}
	bool done = choose_fewest(&(struct aim){ repair, rest, CL_NONE, 0 }, &candidates, &jobs) &&
	            jobs.count <= MOST_JOBS && try_finishing(repair, &jobs, rest);

	CL_VEC_FREE(causes);
	CL_VEC_FREE(jobs);
	return done;
}
