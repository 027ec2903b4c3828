/* The records of kind "event": failures, repairs, cordons, drains and cancellations. */
#include "cycle/view.h"
#include "edit/edit.h"
#include "ledger/life.h"
#include "replay/simulation.h"

static void
fail_nodes(struct cl_simulation *sim, cl_ids nodes, struct cl_outage *outage)
{
	cl_fail_nodes(sim->ledger, nodes, outage);
	CL_EACH (job, outage->stopped) {
		const struct cl_eviction *last = cl_last_eviction(cl_job_at(sim->ledger, *job));

		/* A job that was on its way out already has not failed. */
		cl_attempt_interrupted(sim, *job,
		                       last && last->by == outage->by &&
		                               last->time == sim->ledger->now);
	}
	CL_EACH (job, outage->daemons)
		cl_attempt_finished(sim, *job, cl_name(outage->by));
}

static void
restore_nodes(struct cl_simulation *sim, cl_ids nodes, struct cl_outage *outage)
{
	cl_restore_nodes(sim->ledger, nodes, outage);
	CL_EACH (job, outage->daemons)
		cl_attempt_begin(sim, *job);
}

/* Jobs with no grace are back in the queue before the next cycle, as after a failure. */
static void
drain_nodes(struct cl_simulation *sim, cl_id event, cl_ids nodes, bool cordon,
            struct cl_outage *outage)
{
	outage->graceful = true;
	outage->budgets = sim->model->budgets.count ? cl_budgets_open(sim->ledger) : NULL;
	(cordon ? cl_drain_nodes : cl_vacate_nodes)(sim->ledger, nodes, outage);
	if (outage->budgets)
		cl_budgets_close(outage->budgets);
	CL_EACH (job, outage->stopped)
		if (cl_job_at(sim->ledger, *job)->end <= sim->ledger->now) {
			cl_requeue(sim->ledger, *job);
			cl_attempt_interrupted(sim, *job, false);
		}
	sim->again |= outage->shrunk.count > 0;
	if (outage->kept.count)
		CL_PUSH(sim->draining, event);
}

static void
cancel_jobs(struct cl_simulation *sim, const struct cl_event *event)
{
	const cl_syms *names = cl_names_selected(event->jobs);
	cl_id_vec jobs = { 0 };

	if (names) {
		CL_EACH (name, *names)
			CL_PUSH(jobs, cl_model_find(sim->model, CL_KIND_JOB, *name));
	} else {
		cl_live_jobs(sim->ledger, &jobs);
		CL_EACH (deferred, sim->arrivals.late)
			CL_PUSH(jobs, deferred->id);
	}
	CL_EACH (id, jobs) {
		const struct cl_job *job = *id == CL_NONE ? NULL : cl_job_at(sim->ledger, *id);

		if (!job || cl_is_finished(job) ||
		    (!cl_is_entered(sim->ledger, *id) && job->submit >= sim->ledger->now))
			continue;
		struct cl_subject subject = cl_job_subject(job);
		if (!cl_selects(event->jobs, &subject))
			continue;
		cl_finish(sim->ledger, *id, CL_CANCELLED, !sim->config->lean);
		cl_attempt_finished(sim, *id, cl_name(event->name));
	}
	CL_VEC_FREE(jobs);
}

/* A drain that is resumed goes on as its budgets recover, on the nodes that are still cordoned. */
static void
apply_to_nodes(struct cl_simulation *sim, cl_id id, bool resumed)
{
	const struct cl_event *event = &sim->model->events.at[id];
	const struct cl_node_set *set = cl_nodes_matching(sim->ledger, event->nodes);
	struct cl_outage outage = { .by = event->name,
		                    .spares_running = event->action == CL_CORDON_NODES };
	cl_id_vec nodes = { 0 };

	CL_EACH_BIT (node, set->bits, sim->ledger->words)
		if (resumed ? cl_node_at(sim->ledger, node)->unschedulable
		            : event->action != CL_FAIL_NODES ||
		                      !cl_node_at(sim->ledger, node)->down)
			CL_PUSH(nodes, node);
	if (!set->count && !resumed)
		cl_warn(sim->notes, "event %s: nodes: the selector matches no node",
		        cl_name(event->name));
	if (event->action == CL_FAIL_NODES)
		fail_nodes(sim, CL_IDS(nodes), &outage);
	else if (event->action == CL_RESTORE_NODES)
		restore_nodes(sim, CL_IDS(nodes), &outage);
	else
		drain_nodes(sim, id, CL_IDS(nodes), !resumed, &outage);
	cl_outage_free(&outage);
	CL_VEC_FREE(nodes);
}

void
cl_events_open(struct cl_simulation *sim)
{
	size_t past = 0;

	for (cl_id id = 0; id < sim->model->events.count; id++) {
		cl_time time = sim->model->events.at[id].time;

		if (time < sim->start)
			past++;
		else
			cl_heap_push(&sim->events, (struct cl_heap_item){ .key = time, .id = id });
	}
	if (past)
		cl_tell(sim->notes, "%zu event%s from before the start, taken as already applied",
		        past, cl_plural((int64_t)past));
}

void
cl_apply_events(struct cl_simulation *sim)
{
	while (cl_heap_next(&sim->events) <= sim->ledger->now) {
		cl_id id = cl_heap_pop(&sim->events).id;
		const struct cl_event *event = &sim->model->events.at[id];

		cl_log_event(sim, event);
		if (event->action == CL_CANCEL_JOBS)
			cancel_jobs(sim, event);
		else
			apply_to_nodes(sim, id, false);
	}
}

void
cl_continue_drains(struct cl_simulation *sim)
{
	cl_id_vec events = sim->draining;

	sim->draining = (cl_id_vec){ 0 };
	CL_EACH (id, events)
		apply_to_nodes(sim, *id, true);
	CL_VEC_FREE(events);
}
