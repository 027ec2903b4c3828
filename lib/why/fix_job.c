/* Changes to the waiting job itself. */
#include "base/clock.h"
#include "base/quantity.h"
#include "rules/resources.h"
#include "why/remedy_builder.h"
#include "why/slurm/words.h"

#define MEBIBYTE (CL_UNIT << 20)
#define LEEWAY (300 * CL_SECOND)

/* How many of the nearest nodes, or of a job's selectors, are tried. */
enum { TRIES = 4 };

static const struct cl_job *
lead_of(const struct cl_remedy_builder *builder)
{
	return cl_job_at(builder->ledger, builder->lead);
}

static const char *
task_noun(const struct cl_remedy_builder *builder)
{
	return cl_task_noun(builder->search->site, lead_of(builder));
}

static bool
is_by_node(const struct cl_remedy_builder *builder)
{
	return !strcmp(task_noun(builder), "node");
}

bool
cl_fix_hold(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);

	cl_apply_to(builder, "--release", CL_KIND_JOB, CL_IDS(builder->members));
	cl_text_puts(&builder->text, "release its hold");
	return cl_keep_if_it_works(builder, trial, rest);
}

bool
cl_fix_submit(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	const struct cl_job *lead = lead_of(builder);
	struct cl_text now = { 0 };

	cl_text_thousandths(&now, builder->ledger->now);
	cl_choose_members(builder, CL_IDS(builder->members));
	if (lead->submit > builder->ledger->now)
		cl_apply(builder, "--set", "submit=%s", now.at);
	if (lead->extra->not_before > builder->ledger->now)
		cl_apply(builder, "--set", "not_before=%s", now.at);
	cl_text_puts(&builder->text,
	             cl_system_of(builder) == CL_SLURM ? "let it begin now" : "submit it for now");
	cl_text_free(&now);
	return cl_keep_if_it_works(builder, trial, rest);
}

typedef CL_VEC(cl_time) times;

/* A round limit is easier to type. On a real cluster, the gap closes while it is typed. */
static void
add_gap(const struct cl_remedy_builder *builder, cl_time start, times *gaps)
{
	cl_time now = builder->ledger->now, gap = start > now ? start - now : 0;

	if (cl_system_of(builder) == CL_SLURM)
		gap = gap / LEEWAY > 1 ? (gap / LEEWAY - 1) * LEEWAY : 0;
	if (gap && gap < lead_of(builder)->time_limit)
		CL_PUSH(*gaps, gap - gap % cl_rough_unit(gap));
}

/* The times from now until each reservation and plan, where those are under the limit. */
static void
list_gaps(const struct cl_remedy_builder *builder, times *gaps)
{
	const cl_ledger *ledger = builder->ledger;

	CL_EACH (reservation, ledger->model->reservations)
		add_gap(builder, reservation->when.start, gaps);
	for (cl_id node = 0; ledger->planned && node < ledger->node_count; node++)
		if (ledger->nodes.at[node].planned)
			CL_EACH_NODE_ALLOC (alloc, ledger, node)
				if (alloc->planned)
					add_gap(builder, alloc->when.start, gaps);
}

static bool
try_time_limit(struct cl_remedy_builder *builder, cl_time limit, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	struct cl_text length = { 0 };

	cl_text_duration(&length, limit);
	if (cl_choose_members(builder, CL_IDS(builder->members)))
		cl_apply(builder, "--set", "time_limit=%s", length.at);
	cl_text_printf(&builder->text, "set its time limit to %s", length.at);
	cl_text_free(&length);
	return cl_keep_if_it_works(builder, trial, rest);
}

static bool
would_do(struct cl_remedy_builder *builder, cl_time limit, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	bool works = try_time_limit(builder, limit, rest);

	cl_discard_trial(builder, trial);
	return works;
}

static int
earliest_first(const void *first, const void *second)
{
	return CL_COMPARE(*(const cl_time *)first, *(const cl_time *)second);
}

/* The longest limit that works ends where some reservation or plan starts. */
bool
cl_fix_time_limit(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	const cl_ledger *ledger = builder->ledger;
	times gaps = { 0 };

	if ((!ledger->planned && !ledger->model->reservations.count) ||
	    !would_do(builder, CL_SECOND, rest))
		return false;
	list_gaps(builder, &gaps);
	CL_SORT(gaps, earliest_first);
	size_t working = 0, failing = gaps.count;

	while (working < failing) {
		size_t middle = working + (failing - working) / 2;

		if (would_do(builder, gaps.at[middle], rest))
			working = middle + 1;
		else
			failing = middle;
	}
	bool done = working && try_time_limit(builder, gaps.at[working - 1], rest);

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
cl_propose_request(struct cl_remedy_builder *builder, size_t resource, cl_qty most,
                   struct cl_text *settings)
{
	cl_qty asked = cl_amount_or(lead_of(builder)->request->requests, resource, 0);
	bool on_slurm = cl_system_of(builder) == CL_SLURM;
	cl_qty amount = round_down(resource, asked, on_slurm ? most - most % CL_UNIT : most);

	/* Slurm gives an exclusive job whole nodes, whatever it asks for. */
	if (amount <= 0 || amount >= asked ||
	    (on_slurm && lead_of(builder)->constraints->exclusive))
		return false;
	cl_text_puts(&builder->text, settings->count ? ", and " : "ask for ");
	cl_text_printf(settings, "%s%s=", settings->count ? "," : "", cl_resource_name(resource));
	if (amount % (1024 * MEBIBYTE) == 0)
		cl_text_printf(settings, "%lldGi", (long long)(amount / (1024 * MEBIBYTE)));
	else if (amount % MEBIBYTE == 0)
		cl_text_printf(settings, "%lldMi", (long long)(amount / MEBIBYTE));
	else
		cl_text_thousandths(settings, amount);
	cl_text_amount(&builder->text, resource, amount);
	cl_text_printf(&builder->text, " %s instead of ", cl_resource_name(resource));
	cl_text_amount(&builder->text, resource, asked);
	builder->drastic |= amount < asked / 4;
	return true;
}

bool
cl_apply_request(struct cl_remedy_builder *builder, const struct cl_text *settings)
{
	cl_id_vec alike = { 0 };

	if (cl_tasks_like_lead(builder, &alike) > 1)
		cl_text_printf(&builder->text, ", %s each %s", is_by_node(builder) ? "on" : "in",
		               task_noun(builder));
	bool applied = settings->count && cl_choose_members(builder, CL_IDS(alike)) &&
	               cl_apply(builder, "--request", "%s", settings->at);

	CL_VEC_FREE(alike);
	return applied;
}

static cl_qty
free_on(const cl_ledger *ledger, cl_id node, size_t resource)
{
	return ledger->columns.at[resource].free ? ledger->columns.at[resource].free[node] : 0;
}

static bool
shrink_to_node(struct cl_remedy_builder *builder, cl_id node, cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	cl_needs needs = cl_needs_of(builder->ledger, lead_of(builder)->request);
	cl_amounts requests = lead_of(builder)->request->requests;
	struct cl_text settings = { 0 };
	bool possible = true;

	builder->drastic = false;
	CL_EACH (need, needs) {
		cl_qty most = free_on(builder->ledger, node, need->resource) - need->per_node;

		if (need->per_task > CL_MAX(most, 0) &&
		    !cl_is_said_by_subtype(requests, need->resource))
			possible &= cl_propose_request(builder, need->resource, most, &settings);
	}
	if (possible)
		cl_apply_request(builder, &settings);
	cl_text_free(&settings);
	return cl_keep_if_it_works(builder, trial, rest);
}

/* The tasks that the near nodes could take if each needed only that much of one resource. */
static int64_t
room_with(const struct cl_remedy_builder *builder, cl_needs needs, size_t resource, cl_qty amount)
{
	int32_t most = lead_of(builder)->constraints->max_per_node;
	int64_t max_tasks = 0;

	CL_EACH (near, builder->near) {
		int32_t tasks = most ? most : CL_ANY_TASKS;

		CL_EACH (each, needs) {
			struct cl_need need = *each;

			if (need.resource == resource ||
			    need.resource == cl_resource_supertype(resource))
				need.per_task = amount;
			tasks = CL_MIN(tasks, cl_tasks_in(free_on(builder->ledger, near->node,
			                                          need.resource),
			                                  &need));
		}
		max_tasks += tasks;
	}
	return max_tasks;
}

static bool
shrink_one_resource(struct cl_remedy_builder *builder, struct cl_amount request, int64_t tasks,
                    cl_rule_set rest)
{
	cl_needs needs = cl_needs_of(builder->ledger, lead_of(builder)->request);
	cl_qty step = request.value >= 16 * MEBIBYTE ? MEBIBYTE : 1, low = 1,
	       high = request.value / step;
	struct cl_text settings = { 0 };

	if (room_with(builder, needs, request.resource, step) < tasks)
		return false;
	while (low < high) {
		cl_qty middle = high - (high - low) / 2;

		if (room_with(builder, needs, request.resource, middle * step) >= tasks)
			low = middle;
		else
			high = middle - 1;
	}
	struct cl_trial trial = cl_begin_trial(builder);

	builder->drastic = false;
	if (cl_propose_request(builder, request.resource, low * step, &settings))
		cl_apply_request(builder, &settings);
	cl_text_free(&settings);
	return cl_keep_if_it_works(builder, trial, rest);
}

bool
cl_fix_request(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_amounts requests = lead_of(builder)->request->requests;
	int64_t tasks = cl_tasks_like_lead(builder, NULL);

	cl_find_near_nodes(builder, own | rest);
	for (size_t i = 0; tasks == 1 && i < CL_MIN(builder->near.count, TRIES); i++)
		if (shrink_to_node(builder, builder->near.at[i].node, rest))
			return true;
	for (size_t i = 0; tasks > 1 && i < requests.count; i++)
		if (shrink_one_resource(builder, requests.at[i], tasks, rest))
			return true;
	return false;
}

static bool
try_tasks(struct cl_remedy_builder *builder, int32_t tasks, cl_rule_set rest)
{
	const struct cl_job *lead = lead_of(builder);
	int32_t least = cl_job_least(builder->ledger->model, lead);
	struct cl_trial trial = cl_begin_trial(builder);

	if (lead->gang == CL_NONE && cl_tasks_are_gpus(lead))
		cl_text_printf(&builder->text, "ask for %d gpu instead of %d", tasks, least);
	else
		cl_text_printf(&builder->text, "run %s %s %d %s%s instead of %d",
		               lead->gang == CL_NONE ? "it" : cl_name(lead->name),
		               is_by_node(builder) ? "on" : "with", tasks, task_noun(builder),
		               cl_plural(tasks), least);
	if (cl_choose_members(builder, (cl_ids){ &builder->lead, 1 }))
		cl_apply(builder, "--set", "%s=%d", lead->min >= 0 ? "min" : "tasks", tasks);
	builder->drastic = tasks < least / 4;
	return cl_keep_if_it_works(builder, trial, rest);
}

bool
cl_fix_tasks(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	int32_t low = 0, high = cl_job_least(builder->ledger->model, lead_of(builder)) - 1;

	while (low < high) {
		int32_t middle = low ? high - (high - low) / 2 : 1;
		struct cl_trial trial = cl_begin_trial(builder);

		if (try_tasks(builder, middle, rest))
			low = middle;
		else
			high = middle - 1;
		cl_discard_trial(builder, trial);
	}
	return low > 0 && try_tasks(builder, low, rest);
}

bool
cl_fix_tolerate(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	struct cl_text taint = { 0 };
	cl_id_vec nodes = { 0 };
	const char *before = "tolerate ";

	cl_find_nodes_waiving(builder, own | rest, &nodes);
	struct cl_trial trial = cl_begin_trial(builder);

	cl_choose_members(builder, CL_IDS(builder->members));
	CL_EACH (node, nodes) {
		CL_EACH (each, cl_node_at(builder->ledger, *node)->taints) {
			/* No job should put up with a node that is ill. */
			if (!cl_is_kept_off_by(builder, each) || cl_is_condition(each))
				continue;
			cl_text_clear(&taint);
			cl_text_taint(&taint, each);
			cl_apply(builder, "--tolerate", "%s", taint.at);
			cl_text_printf(&builder->text, "%s%s", before, taint.at);
			before = " and ";
		}
	}
	cl_text_free(&taint);
	CL_VEC_FREE(nodes);
	return cl_keep_if_it_works(builder, trial, rest);
}

static bool
try_relaxing(struct cl_remedy_builder *builder, const char *rule, cl_sym key, const char *words,
             cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);

	if (cl_choose_members(builder, CL_IDS(builder->members)))
		cl_apply(builder, "--relax", "%s%s%s", rule, key ? ":" : "", cl_name(key));
	if (cl_system_of(builder) == CL_SLURM && cl_starts_with(cl_name(key), "feature/"))
		cl_text_printf(&builder->text, "drop its constraint %s",
		               strchr(cl_name(key), '/') + 1);
	else if (key && cl_is_pseudo_label(key))
		cl_text_puts(&builder->text, "drop its list of nodes");
	else
		cl_text_printf(&builder->text, "%s%s", words, cl_name(key));
	return cl_keep_if_it_works(builder, trial, rest);
}

/* Replicas keep each other away, so a change to their template has to reach those that run too. */
bool
cl_fix_replicas(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	const struct cl_job *lead = lead_of(builder);
	struct cl_trial trial = cl_begin_trial(builder);
	const struct cl_family *family = cl_family_at(builder->search->site, builder->lead);
	cl_id_vec replicas = { 0 };

	for (cl_id id = 0; id < builder->ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(builder->ledger, id);

		if (cl_is_placed(job) && job->constraints->apart.count &&
		    (job->request == lead->request ||
		     (family->name && cl_family_at(builder->search->site, id) == family)) &&
		    cl_bears_on(builder->ledger, builder->lead, id))
			CL_PUSH(replicas, id);
	}
	if (cl_apply_to(builder, "--jobs", CL_KIND_JOB, CL_IDS(replicas)))
		cl_apply(builder, "--relax", "apart");
	/* The edit requeues those that were only assigned, and they go first again. */
	CL_EACH (replica, replicas)
		if (cl_is_waiting(cl_job_at(builder->ledger, *replica)))
			cl_place(builder->search->placer, *replica, &(struct cl_how){ 0 });
	cl_text_puts(&builder->text, strstr(cl_text_string(&builder->text), "anti-affinity")
	                                     ? "that of "
	                                     : "make a preference of the anti-affinity of ");
	cl_say_names(&builder->text, builder->ledger, CL_KIND_JOB, CL_IDS(replicas), CL_NAMED);
	CL_VEC_FREE(replicas);
	return cl_keep_if_it_works(builder, trial, rest);
}

/*
 * A volume does not follow its pod. A Slurm job outside its partition or reservation would be on
 * nodes whose rules of access nothing has checked.
 */
bool
cl_is_fixed_label(const struct cl_constraints *constraints, cl_sym key)
{
	return cl_starts_with(cl_name(key), "partition/") ||
	       cl_starts_with(cl_name(key), "reservation/") ||
	       cl_starts_with(cl_name(key), "no_consume/") ||
	       (constraints->kube && cl_syms_have(constraints->kube->volume_labels, key));
}

/* A daemon is of no use on another node. */
static bool
relax_selector(struct cl_remedy_builder *builder, cl_rule_set rest)
{
	const struct cl_constraints *constraints = lead_of(builder)->constraints;
	bool any_fixed = constraints->kube && constraints->kube->volume_labels.count;

	if (constraints->daemon)
		return false;
	for (size_t i = 0; i < CL_MIN(constraints->require.count, TRIES); i++) {
		if (!constraints->require.at[i])
			continue;
		CL_EACH (each, constraints->require.at[i]->all)
			if (cl_is_fixed_label(constraints, each->key))
				any_fixed = true;
			else if (try_relaxing(builder, "require", each->key,
			                      "drop its node selector on ", rest))
				return true;
	}
	return !any_fixed && try_relaxing(builder, "require", 0, "drop its node selector", rest);
}

bool
cl_fix_relax(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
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
		return relax_selector(builder, rest);
	return try_relaxing(builder, way[0], 0, way[1], rest);
}
