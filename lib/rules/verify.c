#include "rules/verify.h"

#include "ledger/devices.h"
#include "ledger/life.h"

static bool
refuse(const struct cl_query *query, cl_id node, cl_causes *causes, struct cl_text *why)
{
	if (why && causes->count) {
		const struct cl_rule *rule = cl_rules[causes->at[0].rule];

		cl_text_printf(why, "%s: ", rule->name);
		if (node != CL_NONE)
			cl_text_printf(why, "on %s, ", cl_node_name(query->ledger, node));
		cl_describe_cause(query, &causes->at[0], why);
	}
	CL_VEC_FREE(*causes);
	return false;
}

static bool
job_rules_allow(const struct cl_query *query, int64_t tasks, struct cl_text *why)
{
	int32_t least = CL_MAX(cl_job_least(query->ledger->model, query->job), 1);
	cl_causes causes = { 0 };

	if (tasks < least || tasks > query->job->tasks) {
		if (why)
			cl_text_printf(why, "tasks: it takes %d to %d, and is given %lld", least,
			               query->job->tasks, (long long)tasks);
		return false;
	}
	if (cl_job_max_tasks(query, (int32_t)tasks, why ? &causes : NULL) < tasks)
		return refuse(query, CL_NONE, &causes, why);
	return true;
}

/* Takes what the rules allow of the allocation's tasks, and returns whether there was any. */
static bool
take_some(const struct cl_query *query, struct cl_alloc *rest)
{
	struct cl_alloc part = *rest;

	if (rest->tasks == 0)
		return false;
	int32_t max_tasks = cl_node_max_tasks(query, part.node, part.tasks, NULL);

	part.tasks = CL_MIN(part.tasks, max_tasks);
	if (part.tasks == 0)
		return false;
	part.devices = cl_devices_kept(query->job->request, part.devices, part.tasks);
	if (!cl_devices_are_free(query->ledger, &part))
		return false;
	if (cl_device_use(query->job->request) == CL_WHOLE_DEVICES)
		rest->devices &= ~part.devices;
	cl_take_with_devices(query->ledger, &part);
	rest->tasks -= part.tasks;
	return true;
}

static bool
refuse_alloc(const struct cl_query *query, const struct cl_alloc *alloc, struct cl_text *why)
{
	cl_causes causes = { 0 };

	if (why && cl_node_max_tasks(query, alloc->node, alloc->tasks, &causes) >= alloc->tasks)
		cl_text_printf(why, "devices: on %s, the devices that it names cannot take it",
		               cl_node_name(query->ledger, alloc->node));
	return refuse(query, alloc->node, &causes, why);
}

/* A spread placement is legal if some order of its tasks is, so the nodes take turns. */
static bool
take_entries(const struct cl_query *query, const struct cl_placement *placement,
             struct cl_text *why)
{
	struct cl_alloc common = { .job = query->id,
		                   .planned = query->window.planned,
		                   .when = query->window.span };
	struct cl_alloc *rest = cl_calloc(placement->count, sizeof(*rest));
	bool whole = true;

	for (size_t i = 0; i < placement->count; i++)
		rest[i] = cl_alloc_of_entry(common, &placement->at[i]);
	for (bool progress = true; progress;) {
		progress = false;
		for (size_t i = 0; i < placement->count; i++)
			progress |= take_some(query, &rest[i]);
	}
	for (size_t i = 0; i < placement->count && whole; i++)
		whole = rest[i].tasks == 0 || refuse_alloc(query, &rest[i], why);
	free(rest);
	return whole;
}

bool
cl_take_checked(cl_ledger *ledger, cl_id job, const struct cl_placement *placement,
                struct cl_window window, struct cl_text *why)
{
	cl_mark mark = cl_trial(ledger);
	struct cl_query query;

	cl_release_job(ledger, job, true);
	cl_release_admission(ledger, job);
	cl_query_open(&query, ledger, job, window, 0);
	if (!job_rules_allow(&query, cl_placement_tasks(placement), why) ||
	    !take_entries(&query, placement, why)) {
		cl_rollback(ledger, mark);
		return false;
	}
	if (window.planned)
		cl_restore_admission(ledger, job);
	cl_keep(ledger, mark);
	return true;
}

bool
cl_is_valid_if_last(cl_ledger *ledger, cl_id id, cl_rule_set rules)
{
	bool planned = cl_job_at(ledger, id)->state != CL_ASSIGNED;

	if (!cl_held_tasks(ledger, id, planned))
		return true;
	const struct cl_placement *placement = cl_held_placement(ledger, id, planned, NULL);
	struct cl_window window =
		planned ? cl_window_at(ledger, id, cl_planned_span(ledger, id).start)
			: cl_window_now(ledger, id);
	cl_mark mark = cl_trial(ledger);
	struct cl_query query;

	cl_release_job(ledger, id, planned);
	cl_query_open(&query, ledger, id, window, ~rules);
	bool valid = !query.rules ||
	             (placement->count == 1 && placement->at[0].tasks == 1
	                      ? cl_node_max_tasks(&query, placement->at[0].node, 1, NULL) > 0
	                      : cl_take_checked(ledger, id, placement, window, NULL));

	cl_rollback(ledger, mark);
	return valid;
}

bool
cl_is_orphan(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_rule_set rules = job->constraints->near.count ? CL_RULE_BIT(CL_RULE_NEAR) : 0;

	if (job->constraints->spread.count && job->state == CL_ASSIGNED)
		rules |= CL_RULE_BIT(CL_RULE_SPREAD);
	return rules && !cl_is_valid_if_last(ledger, id, rules);
}

int64_t
cl_tasks_for_gang(const cl_ledger *ledger, cl_id id, bool planned)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->state == CL_COMPLETED)
		return job->tasks;
	return cl_held_tasks(ledger, id, planned && cl_is_waiting(job));
}

bool
cl_gang_is_whole(const cl_ledger *ledger, cl_id id, bool planned)
{
	const struct cl_gang *gang = &ledger->model->gangs.at[id];
	int64_t total = 0;

	CL_EACH (member, gang->members) {
		const struct cl_job *job = cl_job_at(ledger, *member);
		int64_t tasks = cl_tasks_for_gang(ledger, *member, planned);

		if (!job->removed && !cl_is_finished(job) &&
		    tasks < cl_job_least(ledger->model, job))
			return false;
		total += tasks;
	}
	return gang->min == CL_UNSET || total >= gang->min;
}

static bool
start_one(cl_ledger *ledger, cl_id job)
{
	if (!cl_is_waiting(cl_job_at(ledger, job)) || !cl_held_tasks(ledger, job, true))
		return false;
	if (!cl_take_checked(ledger, job, cl_held_placement(ledger, job, true, NULL),
	                     cl_window_now(ledger, job), NULL))
		return false;
	cl_assign(ledger, job);
	return true;
}

bool
cl_start_plan(cl_ledger *ledger, cl_id job)
{
	cl_id gang = cl_job_at(ledger, job)->gang;

	if (gang == CL_NONE)
		return start_one(ledger, job);
	cl_mark mark = cl_trial(ledger);

	/* A member that must be near another can start only after it. */
	for (bool progress = true; progress;) {
		progress = false;
		CL_EACH (member, ledger->model->gangs.at[gang].members)
			progress |= start_one(ledger, *member);
	}
	bool started = cl_job_at(ledger, job)->state == CL_ASSIGNED &&
	               cl_gang_is_whole(ledger, gang, false);

	(started ? cl_keep : cl_rollback)(ledger, mark);
	return started;
}
