#include "rules/verify.h"

#include "ledger/devices.h"
#include "ledger/life.h"

static bool
refuse(const struct cl_ask *ask, cl_id node, cl_causes *causes, struct cl_text *why)
{
	if (why && causes->count) {
		const struct cl_rule *rule = cl_rules[causes->at[0].rule];

		cl_text_printf(why, "%s: ", rule->name);
		if (node != CL_NONE)
			cl_text_printf(why, "on %s, ",
			               cl_name(cl_node_at(ask->ledger, node)->name));
		rule->describe(ask, &causes->at[0], why);
	}
	CL_VEC_FREE(*causes);
	return false;
}

static bool
job_rules_allow(const struct cl_ask *ask, int64_t tasks, struct cl_text *why)
{
	int32_t least = CL_MAX(cl_job_least(ask->ledger->model, ask->job), 1);
	cl_causes causes = { 0 };

	if (tasks < least || tasks > ask->job->tasks) {
		if (why)
			cl_text_printf(why, "tasks: it takes %d to %d, and is given %lld", least,
			               ask->job->tasks, (long long)tasks);
		return false;
	}
	if (cl_job_room(ask, (int32_t)tasks, why ? &causes : NULL) < tasks)
		return refuse(ask, CL_NONE, &causes, why);
	return true;
}

/* Takes what the rules allow of the hold's tasks, and returns whether there was any. */
static bool
take_some(const struct cl_ask *ask, struct cl_hold *rest)
{
	struct cl_hold part = *rest;

	if (rest->tasks == 0)
		return false;
	int32_t room = cl_node_room(ask, part.node, part.tasks, NULL);

	part.tasks = CL_MIN(part.tasks, room);
	if (part.tasks == 0)
		return false;
	part.devices = cl_devices_kept(ask->job->size, part.devices, part.tasks);
	if (!cl_devices_are_free(ask->ledger, &part))
		return false;
	if (cl_device_use(ask->job->size) == CL_WHOLE_DEVICES)
		rest->devices &= ~part.devices;
	cl_take_with_devices(ask->ledger, &part);
	rest->tasks -= part.tasks;
	return true;
}

static bool
refuse_hold(const struct cl_ask *ask, const struct cl_hold *hold, struct cl_text *why)
{
	cl_causes causes = { 0 };

	if (why && cl_node_room(ask, hold->node, hold->tasks, &causes) >= hold->tasks)
		cl_text_printf(why, "devices: on %s, the devices that it names cannot take it",
		               cl_name(cl_node_at(ask->ledger, hold->node)->name));
	return refuse(ask, hold->node, &causes, why);
}

/* A spread placement is legal if some order of its tasks is, so the nodes take turns. */
static bool
take_spots(const struct cl_ask *ask, const struct cl_placement *placement, struct cl_text *why)
{
	struct cl_hold common = { .job = ask->id,
		                  .planned = ask->window.planned,
		                  .when = ask->window.span };
	struct cl_hold *rest = cl_alloc(placement->count, sizeof(*rest));
	bool whole = true;

	for (size_t i = 0; i < placement->count; i++)
		rest[i] = cl_hold_of_spot(common, &placement->at[i]);
	for (bool progress = true; progress;) {
		progress = false;
		for (size_t i = 0; i < placement->count; i++)
			progress |= take_some(ask, &rest[i]);
	}
	for (size_t i = 0; i < placement->count && whole; i++)
		whole = rest[i].tasks == 0 || refuse_hold(ask, &rest[i], why);
	free(rest);
	return whole;
}

bool
cl_take_checked(cl_ledger *ledger, cl_id job, const struct cl_placement *placement,
                struct cl_window window, struct cl_text *why)
{
	cl_mark mark = cl_trial(ledger);
	struct cl_ask ask;

	cl_release_job(ledger, job, true);
	cl_release_admission(ledger, job);
	cl_ask_open(&ask, ledger, job, window, 0);
	if (!job_rules_allow(&ask, cl_placement_tasks(placement), why) ||
	    !take_spots(&ask, placement, why)) {
		cl_rollback(ledger, mark);
		return false;
	}
	if (window.planned)
		cl_restore_admission(ledger, job);
	cl_keep(ledger, mark);
	return true;
}

bool
cl_holds_if_last(cl_ledger *ledger, cl_id id, cl_rule_set rules)
{
	bool planned = cl_job_at(ledger, id)->state != CL_ASSIGNED;

	if (!cl_held_tasks(ledger, id, planned))
		return true;
	const struct cl_placement *placement = cl_held_placement(ledger, id, planned, NULL);
	struct cl_window window =
		planned ? cl_window_at(ledger, id, cl_planned_span(ledger, id).start)
			: cl_window_now(ledger, id);
	cl_mark mark = cl_trial(ledger);
	struct cl_ask ask;

	cl_release_job(ledger, id, planned);
	cl_ask_open(&ask, ledger, id, window, ~rules);
	bool holds = !ask.rules || (placement->count == 1 && placement->at[0].tasks == 1
	                                    ? cl_node_room(&ask, placement->at[0].node, 1, NULL) > 0
	                                    : cl_take_checked(ledger, id, placement, window, NULL));

	cl_rollback(ledger, mark);
	return holds;
}

bool
cl_is_orphan(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_rule_set rules = job->terms->near.count ? CL_RULE_BIT(CL_RULE_NEAR) : 0;

	if (job->terms->spread.count && job->state == CL_ASSIGNED)
		rules |= CL_RULE_BIT(CL_RULE_SPREAD);
	return rules && !cl_holds_if_last(ledger, id, rules);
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
