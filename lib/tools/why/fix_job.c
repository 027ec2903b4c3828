/* Changes to the waiting job itself. */
#include "base/clock.h"
#include "base/quantity.h"
#include "rules/bearing.h"
#include "rules/resources.h"
#include "tools/why/repair.h"

#define MEBIBYTE (CL_UNIT << 20)

/* How many of the nearest nodes, or of a job's selectors, are tried. */
enum { TRIES = 4 };

static const struct cl_job *
lead_of(const struct cl_repair *repair)
{
	return cl_job_at(repair->ledger, repair->lead);
}

bool
cl_fix_hold(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);

	(void)own;
	cl_apply_to(repair, "--release", CL_KIND_JOB, CL_IDS(repair->members));
	cl_text_puts(&repair->text, "release its hold");
	return cl_keep_if_it_works(repair, draft, rest);
}

bool
cl_fix_submit(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);
	struct cl_text now = { 0 };

	(void)own;
	cl_text_thousandths(&now, repair->ledger->now);
	if (cl_choose_members(repair, CL_IDS(repair->members)))
		cl_apply(repair, "--set", "submit=%s", now.at);
	cl_text_puts(&repair->text, "submit it for now");
	cl_text_free(&now);
	return cl_keep_if_it_works(repair, draft, rest);
}

typedef CL_VEC(cl_time) times;

/* A round limit is easier to type, and leaves the time to type it. */
static void
add_gap(const cl_ledger *ledger, cl_time start, cl_time limit, times *gaps)
{
	cl_time gap = start > ledger->now ? start - ledger->now : 0;

	if (gap && gap < limit)
		CL_PUSH(*gaps, gap - gap % cl_rough_unit(gap));
}

/* The times from now until each reservation and plan, where those are under the limit. */
static void
list_gaps(const cl_ledger *ledger, cl_time limit, times *gaps)
{
	CL_EACH (reservation, ledger->model->reservations)
		add_gap(ledger, reservation->when.start, limit, gaps);
	for (cl_id node = 0; ledger->planned && node < ledger->node_count; node++)
		if (ledger->nodes.at[node].planned)
			CL_EACH_NODE_HOLD (hold, ledger, node)
				if (hold->planned)
					add_gap(ledger, hold->when.start, limit, gaps);
}

static bool
try_time_limit(struct cl_repair *repair, cl_time limit, cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);
	struct cl_text length = { 0 };

	cl_text_duration(&length, limit);
	if (cl_choose_members(repair, CL_IDS(repair->members)))
		cl_apply(repair, "--set", "time_limit=%s", length.at);
	cl_text_printf(&repair->text, "set its time limit to %s", length.at);
	cl_text_free(&length);
	return cl_keep_if_it_works(repair, draft, rest);
}

static bool
would_do(struct cl_repair *repair, cl_time limit, cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);
	bool works = try_time_limit(repair, limit, rest);

	cl_discard_draft(repair, draft);
	return works;
}

static int
earliest_first(const void *first, const void *second)
{
	return CL_COMPARE(*(const cl_time *)first, *(const cl_time *)second);
}

/* The longest limit that works ends where some reservation or plan starts. */
bool
cl_fix_time_limit(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	const cl_ledger *ledger = repair->ledger;
	times gaps = { 0 };

	(void)own;
	if ((!ledger->planned && !ledger->model->reservations.count) ||
	    !would_do(repair, CL_SECOND, rest))
		return false;
	list_gaps(ledger, lead_of(repair)->time_limit, &gaps);
	CL_SORT(gaps, earliest_first);
	size_t working = 0, failing = gaps.count;

	while (working < failing) {
		size_t middle = working + (failing - working) / 2;

		if (would_do(repair, gaps.at[middle], rest))
			working = middle + 1;
		else
			failing = middle;
	}
	bool done = working && try_time_limit(repair, gaps.at[working - 1], rest);

	CL_VEC_FREE(gaps);
	return done;
}

/* An amount that a person would type, and no larger. */
static cl_qty
round_down(size_t resource, cl_qty asked, cl_qty most)
{
	if (cl_resource_is_device(resource) ? asked >= CL_UNIT
	                                    : resource != CL_CPU && asked % CL_UNIT == 0)
		most -= most % CL_UNIT;
	if (most >= 16 * MEBIBYTE)
		most -= most % MEBIBYTE;
	return most >= 4096 * MEBIBYTE ? most - most % (256 * MEBIBYTE) : most;
}

bool
cl_propose_request(struct cl_repair *repair, size_t resource, cl_qty most, struct cl_text *settings)
{
	cl_qty asked = cl_amount_or(lead_of(repair)->size->requests, resource, 0);
	cl_qty amount = round_down(resource, asked, most);

	if (amount <= 0 || amount >= asked)
		return false;
	cl_text_puts(&repair->text, settings->count ? ", and " : "ask for ");
	cl_text_printf(settings, "%s%s=", settings->count ? "," : "", cl_resource_name(resource));
	if (amount % (1024 * MEBIBYTE) == 0)
		cl_text_printf(settings, "%lldGi", (long long)(amount / (1024 * MEBIBYTE)));
	else if (amount % MEBIBYTE == 0)
		cl_text_printf(settings, "%lldMi", (long long)(amount / MEBIBYTE));
	else
		cl_text_thousandths(settings, amount);
	cl_text_amount(&repair->text, resource, amount);
	cl_text_printf(&repair->text, " %s instead of ", cl_resource_name(resource));
	cl_text_amount(&repair->text, resource, asked);
	repair->drastic |= amount < asked / 4;
	return true;
}

bool
cl_apply_request(struct cl_repair *repair, const struct cl_text *settings)
{
	cl_id_vec alike = { 0 };

	if (cl_tasks_like_lead(repair, &alike) > 1)
		cl_text_puts(&repair->text, ", in each task");
	bool applied = settings->count && cl_choose_members(repair, CL_IDS(alike)) &&
	               cl_apply(repair, "--request", "%s", settings->at);

	CL_VEC_FREE(alike);
	return applied;
}

static cl_qty
free_on(const cl_ledger *ledger, cl_id node, size_t resource)
{
	return ledger->columns.at[resource].free ? ledger->columns.at[resource].free[node] : 0;
}

static bool
shrink_to_node(struct cl_repair *repair, cl_id node, cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);
	cl_needs needs = cl_needs_of(repair->ledger, lead_of(repair)->size);
	cl_amounts requests = lead_of(repair)->size->requests;
	struct cl_text settings = { 0 };
	bool possible = true;

	repair->drastic = false;
	CL_EACH (need, needs) {
		cl_qty most = free_on(repair->ledger, node, need->resource) - need->per_node;

		if (need->per_task > CL_MAX(most, 0) &&
		    !cl_is_said_by_subtype(requests, need->resource))
			possible &= cl_propose_request(repair, need->resource, most, &settings);
	}
	if (possible)
		cl_apply_request(repair, &settings);
	cl_text_free(&settings);
	return cl_keep_if_it_works(repair, draft, rest);
}

/* The tasks that the near nodes could take if each needed only that much of one resource. */
static int64_t
room_with(const struct cl_repair *repair, cl_needs needs, size_t resource, cl_qty amount)
{
	int32_t most = lead_of(repair)->terms->max_per_node;
	int64_t room = 0;

	CL_EACH (near, repair->near) {
		int32_t tasks = most ? most : CL_ANY_ROOM;

		CL_EACH (each, needs) {
			struct cl_need need = *each;

			if (need.resource == resource ||
			    need.resource == cl_resource_supertype(resource))
				need.per_task = amount;
			tasks = CL_MIN(tasks, cl_tasks_in(free_on(repair->ledger, near->node,
			                                          need.resource),
			                                  &need));
		}
		room += tasks;
	}
	return room;
}

static bool
shrink_one_resource(struct cl_repair *repair, struct cl_amount request, int64_t tasks,
                    cl_rule_set rest)
{
	cl_needs needs = cl_needs_of(repair->ledger, lead_of(repair)->size);
	cl_qty step = request.value >= 16 * MEBIBYTE ? MEBIBYTE : 1, low = 1,
	       high = request.value / step;
	struct cl_text settings = { 0 };

	if (room_with(repair, needs, request.resource, step) < tasks)
		return false;
	while (low < high) {
		cl_qty middle = high - (high - low) / 2;

		if (room_with(repair, needs, request.resource, middle * step) >= tasks)
			low = middle;
		else
			high = middle - 1;
	}
	struct cl_draft draft = cl_begin_draft(repair);

	repair->drastic = false;
	if (cl_propose_request(repair, request.resource, low * step, &settings))
		cl_apply_request(repair, &settings);
	cl_text_free(&settings);
	return cl_keep_if_it_works(repair, draft, rest);
}

bool
cl_fix_request(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	cl_amounts requests = lead_of(repair)->size->requests;
	int64_t tasks = cl_tasks_like_lead(repair, NULL);

	cl_find_near_nodes(repair, own | rest);
	for (size_t i = 0; tasks == 1 && i < CL_MIN(repair->near.count, TRIES); i++)
		if (shrink_to_node(repair, repair->near.at[i].node, rest))
			return true;
	for (size_t i = 0; tasks > 1 && i < requests.count; i++)
		if (shrink_one_resource(repair, requests.at[i], tasks, rest))
			return true;
	return false;
}

static bool
try_tasks(struct cl_repair *repair, int32_t tasks, cl_rule_set rest)
{
	const struct cl_job *lead = lead_of(repair);
	int32_t least = cl_job_least(repair->ledger->model, lead);
	struct cl_draft draft = cl_begin_draft(repair);

	cl_text_printf(&repair->text, "run %s with %d task%s instead of %d",
	               lead->gang == CL_NONE ? "it" : cl_name(lead->name), tasks, cl_plural(tasks),
	               least);
	if (cl_choose_members(repair, (cl_ids){ &repair->lead, 1 }))
		cl_apply(repair, "--set", "%s=%d", lead->min >= 0 ? "min" : "tasks", tasks);
	repair->drastic = tasks < least / 4;
	return cl_keep_if_it_works(repair, draft, rest);
}

bool
cl_fix_tasks(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	int32_t low = 0, high = cl_job_least(repair->ledger->model, lead_of(repair)) - 1;

	(void)own;
	while (low < high) {
		int32_t middle = low ? high - (high - low) / 2 : 1;
		struct cl_draft draft = cl_begin_draft(repair);

		if (try_tasks(repair, middle, rest))
			low = middle;
		else
			high = middle - 1;
		cl_discard_draft(repair, draft);
	}
	return low > 0 && try_tasks(repair, low, rest);
}

bool
cl_fix_tolerate(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	struct cl_text taint = { 0 };
	cl_id_vec nodes = { 0 };
	const char *before = "tolerate ";

	cl_find_witness(repair, own | rest, &nodes);
	struct cl_draft draft = cl_begin_draft(repair);

	cl_choose_members(repair, CL_IDS(repair->members));
	CL_EACH (node, nodes) {
		CL_EACH (each, cl_node_at(repair->ledger, *node)->taints) {
			/* No job should put up with a node that is ill. */
			if (!cl_is_kept_off_by(repair, each) || cl_is_condition(each))
				continue;
			cl_text_clear(&taint);
			cl_text_taint(&taint, each);
			cl_apply(repair, "--tolerate", "%s", taint.at);
			cl_text_printf(&repair->text, "%s%s", before, taint.at);
			before = " and ";
		}
	}
	cl_text_free(&taint);
	CL_VEC_FREE(nodes);
	return cl_keep_if_it_works(repair, draft, rest);
}

static bool
try_relaxing(struct cl_repair *repair, const char *rule, cl_sym key, const char *words,
             cl_rule_set rest)
{
	struct cl_draft draft = cl_begin_draft(repair);

	if (cl_choose_members(repair, CL_IDS(repair->members)))
		cl_apply(repair, "--relax", "%s%s%s", rule, key ? ":" : "", cl_name(key));
	cl_text_printf(&repair->text, "%s%s", words, cl_name(key));
	return cl_keep_if_it_works(repair, draft, rest);
}

/* Replicas keep each other away, so a change to their template has to reach those that run too. */
bool
cl_fix_replicas(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	const struct cl_job *lead = lead_of(repair);
	struct cl_draft draft = cl_begin_draft(repair);
	cl_id_vec replicas = { 0 };

	(void)own;
	for (cl_id id = 0; id < repair->ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(repair->ledger, id);

		if (cl_is_placed(job) && job->terms->apart.count && job->size == lead->size &&
		    cl_bears_on(repair->ledger, repair->lead, id))
			CL_PUSH(replicas, id);
	}
	if (cl_apply_to(repair, "--jobs", CL_KIND_JOB, CL_IDS(replicas)))
		cl_apply(repair, "--relax", "apart");
	/* The edit sends back to the queue those that were only assigned, and they go first again.
	 */
	CL_EACH (replica, replicas)
		if (cl_is_waiting(cl_job_at(repair->ledger, *replica)))
			cl_place(repair->doctor->placer, *replica, &(struct cl_how){ 0 });
	cl_text_puts(&repair->text, "make a preference of the anti-affinity of ");
	cl_say_names(&repair->text, repair->ledger, CL_KIND_JOB, CL_IDS(replicas), CL_NAMED);
	CL_VEC_FREE(replicas);
	return cl_keep_if_it_works(repair, draft, rest);
}

/* A daemon is of no use on another node, and a volume does not follow its pod. */
static bool
relax_selector(struct cl_repair *repair, cl_rule_set rest)
{
	const struct cl_terms *terms = lead_of(repair)->terms;
	cl_syms fixed = terms->kube ? terms->kube->volume_labels : (cl_syms){ 0 };

	if (terms->daemon)
		return false;
	for (size_t i = 0; i < CL_MIN(terms->require.count, TRIES); i++) {
		if (!terms->require.at[i])
			continue;
		CL_EACH (each, terms->require.at[i]->all)
			if (!cl_syms_have(fixed, each->key) &&
			    try_relaxing(repair, "require", each->key, "drop its node selector on ",
			                 rest))
				return true;
	}
	return !fixed.count && try_relaxing(repair, "require", 0, "drop its node selector", rest);
}

bool
cl_fix_relax(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	static const char *const ways[CL_RULE_COUNT][2] = {
		[CL_RULE_AFTER] = { "after", "drop its dependencies" },
		[CL_RULE_PORTS] = { "ports", "give up its host ports" },
		[CL_RULE_EXCLUSIVE] = { "exclusive", "let it share nodes" },
		[CL_RULE_MAX_PER_NODE] = { "max_per_node", "allow more of its tasks on a node" },
		[CL_RULE_WITHIN] = { "within", "let its tasks span domains" },
		[CL_RULE_SPREAD] = { "spread", "make its spread a preference" },
		[CL_RULE_NEAR] = { "near", "make its affinity a preference" },
		[CL_RULE_APART] = { "apart", "make its anti-affinity a preference" },
	};
	const char *const *way = ways[__builtin_ctz(own)];

	if (own == CL_RULE_BIT(CL_RULE_REQUIRE))
		return relax_selector(repair, rest);
	return try_relaxing(repair, way[0], 0, way[1], rest);
}
