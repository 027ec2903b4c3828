/* The records of kind "event": failures, repairs, drains and cancellations. */
#include "cycle/view.h"
#include "ledger/life.h"
#include "ledger/nodes.h"
#include "ledger/outage.h"
#include "tools/replay/world.h"

/* The names that a selector confines itself to, if any, so that nothing else need be looked at. */
static const cl_syms *
named_by(const struct cl_selector *selector)
{
	for (size_t i = 0; selector && i < selector->all.count; i++)
		if (selector->all.at[i].op == CL_IN &&
		    selector->all.at[i].key == cl_sym_find("@name"))
			return &selector->all.at[i].values;
	return NULL;
}

static void
list_nodes(struct cl_world *world, const struct cl_event *event, cl_id_vec *nodes)
{
	const struct cl_node_set *set = cl_nodes_matching(world->ledger, event->nodes);

	CL_EACH_BIT (node, set->bits, world->ledger->words)
		if (event->action != CL_FAIL_NODES || !cl_node_at(world->ledger, node)->down)
			CL_PUSH(*nodes, node);
	if (!set->count)
		cl_warn(world->notes, "event %s: nodes: the selector matches no node",
		        cl_name(event->name));
}

static void
fail_nodes(struct cl_world *world, cl_ids nodes, struct cl_outage *outage)
{
	cl_fail_nodes(world->ledger, nodes, outage);
	CL_EACH (job, outage->stopped) {
		const struct cl_rare *rare = cl_job_at(world->ledger, *job)->rare;
		const struct cl_eviction *last =
			rare->evictions.count ? &rare->evictions.at[rare->evictions.count - 1]
					      : NULL;

		/* A job that was on its way out already has not failed. */
		cl_attempt_cut(world, *job,
		               last && last->by == outage->by && last->time == world->ledger->now);
	}
	CL_EACH (job, outage->daemons)
		cl_attempt_over(world, *job, cl_name(outage->by));
}

static void
restore_nodes(struct cl_world *world, cl_ids nodes, struct cl_outage *outage)
{
	cl_restore_nodes(world->ledger, nodes, outage);
	CL_EACH (job, outage->daemons)
		cl_attempt_begin(world, *job);
}

/* Jobs with no grace are back in the queue before the next cycle, as after a failure. */
static void
drain_nodes(struct cl_world *world, cl_id event, cl_ids nodes, bool cordon,
            struct cl_outage *outage)
{
	outage->graceful = true;
	outage->budgets = world->model->budgets.count ? cl_budgets_open(world->ledger) : NULL;
	(cordon ? cl_drain_nodes : cl_vacate_nodes)(world->ledger, nodes, outage);
	if (outage->budgets)
		cl_budgets_close(outage->budgets);
	CL_EACH (job, outage->stopped)
		if (cl_job_at(world->ledger, *job)->end <= world->ledger->now) {
			cl_requeue(world->ledger, *job);
			cl_attempt_cut(world, *job, false);
		}
	world->again |= outage->shrunk.count > 0;
	if (outage->kept.count)
		CL_PUSH(world->draining, event);
}

static void
cancel_jobs(struct cl_world *world, const struct cl_event *event)
{
	const cl_syms *names = named_by(event->jobs);
	cl_id_vec jobs = { 0 };

	if (names) {
		CL_EACH (name, *names)
			CL_PUSH(jobs, cl_model_find(world->model, CL_KIND_JOB, *name));
	} else {
		cl_live_jobs(world->ledger, &jobs);
		CL_EACH (withheld, world->arrivals.late)
			CL_PUSH(jobs, withheld->id);
	}
	CL_EACH (id, jobs) {
		const struct cl_job *job = *id == CL_NONE ? NULL : cl_job_at(world->ledger, *id);
		struct cl_subject subject;

		if (!job || cl_is_finished(job) ||
		    (!cl_is_entered(world->ledger, *id) && job->submit >= world->ledger->now))
			continue;
		subject = cl_job_subject(job);
		if (!cl_selects(event->jobs, &subject))
			continue;
		cl_finish(world->ledger, *id, CL_CANCELLED, !world->config->lean);
		cl_attempt_over(world, *id, cl_name(event->name));
	}
	CL_VEC_FREE(jobs);
}

static void
apply(struct cl_world *world, cl_id id)
{
	const struct cl_event *event = &world->model->events.at[id];
	struct cl_outage outage = { .by = event->name };
	cl_id_vec nodes = { 0 };

	if (world->config->log)
		cl_log_event(world, event);
	if (event->action == CL_CANCEL_JOBS) {
		cancel_jobs(world, event);
		return;
	}
	list_nodes(world, event, &nodes);
	if (event->action == CL_FAIL_NODES)
		fail_nodes(world, CL_IDS(nodes), &outage);
	else if (event->action == CL_RESTORE_NODES)
		restore_nodes(world, CL_IDS(nodes), &outage);
	else
		drain_nodes(world, id, CL_IDS(nodes), true, &outage);
	cl_outage_free(&outage);
	CL_VEC_FREE(nodes);
}

void
cl_events_open(struct cl_world *world)
{
	size_t past = 0;

	for (cl_id id = 0; id < world->model->events.count; id++) {
		cl_time time = world->model->events.at[id].time;

		if (time < world->start)
			past++;
		else
			cl_heap_push(&world->events,
			             (struct cl_heap_item){ .key = time, .id = id });
	}
	if (past)
		cl_tell(world->notes, "%zu event%s from before the start, taken as already applied",
		        past, cl_plural((int64_t)past));
}

void
cl_apply_events(struct cl_world *world)
{
	while (cl_heap_next(&world->events) <= world->ledger->now)
		apply(world, cl_heap_pop(&world->events).id);
}

/* A drain goes on as its budgets recover, on those of its nodes that are still cordoned. */
void
cl_continue_drains(struct cl_world *world)
{
	cl_id_vec events = world->draining;

	world->draining = (cl_id_vec){ 0 };
	CL_EACH (id, events) {
		const struct cl_event *event = &world->model->events.at[*id];
		const struct cl_node_set *set = cl_nodes_matching(world->ledger, event->nodes);
		struct cl_outage outage = { .by = event->name };
		cl_id_vec nodes = { 0 };

		CL_EACH_BIT (node, set->bits, world->ledger->words)
			if (cl_node_at(world->ledger, node)->unschedulable)
				CL_PUSH(nodes, node);
		drain_nodes(world, *id, CL_IDS(nodes), false, &outage);
		cl_outage_free(&outage);
		CL_VEC_FREE(nodes);
	}
	CL_VEC_FREE(events);
}
