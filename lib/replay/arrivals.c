/*
 * When each job enters the ledger. That is at its submit time, but never before the jobs that it
 * depends on, or the members that its gang cannot do without. A stage would otherwise take a
 * parent that it cannot see for finished, and half a gang for all of it.
 */
#include "replay/simulation.h"

/* About three years: a clock that starts earlier than this counts from 0, and not from 1970. */
#define RELATIVE_CLOCK (100000000 * CL_SECOND)

cl_time
cl_replay_start(const struct cl_model *model)
{
	cl_time past = CL_UNSET, first = CL_FOREVER;
	bool undated = false;

	if (model->cluster.now != CL_UNSET)
		return model->cluster.now;
	CL_EACH (job, model->jobs) {
		if (job->state >= CL_RUNNING)
			past = CL_MAX(past, CL_MAX(job->submit, job->start));
		if (cl_is_finished(job))
			past = CL_MAX(past, job->end);
		else if (job->submit != CL_UNSET)
			first = CL_MIN(first, job->submit);
		else
			undated = true;
	}
	CL_EACH (event, model->events)
		first = CL_MIN(first, event->time);
	if (past != CL_UNSET)
		return past;
	return first == CL_FOREVER || (undated && first < RELATIVE_CLOCK) ? CL_MIN(first, 0)
	                                                                  : first;
}

struct edge {
	cl_id to, next;
};

/* Who must not be shown before whom. Vertices are the jobs, then the gangs. */
struct graph {
	cl_id *first_edge; /* by vertex; edges count from 1 */
	CL_VEC(struct edge) edges;
	cl_time *shown; /* by vertex */
};

static void
add_edge(struct graph *graph, cl_id from, cl_id to)
{
	CL_PUSH(graph->edges, (struct edge){ to, graph->first_edge[from] });
	graph->first_edge[from] = (cl_id)graph->edges.count;
}

static void
link_job(struct graph *graph, const struct cl_model *model, cl_id id)
{
	const struct cl_job *job = &model->jobs.at[id];
	cl_id gang = (cl_id)model->jobs.count + job->gang;

	CL_EACH (parent, job->extra->after)
		if (parent->job != CL_NONE)
			add_edge(graph, parent->job, id);
	if (job->gang == CL_NONE)
		return;
	add_edge(graph, gang, id);
	if (cl_job_least(model, job) > 0)
		add_edge(graph, id, gang);
}

/* Everything that waits for this job, and for no later one, is shown at this time. */
static void
spread_time(struct graph *graph, cl_id job, cl_time time, cl_id_vec *stack)
{
	if (graph->shown[job] != CL_UNSET)
		return;
	graph->shown[job] = time;
	if (!graph->edges.at)
		return;
	for (CL_PUSH(*stack, job); stack->count;)
		for (cl_id edge = graph->first_edge[stack->at[--stack->count]]; edge;
		     edge = graph->edges.at[edge - 1].next) {
			cl_id to = graph->edges.at[edge - 1].to;

			if (graph->shown[to] == CL_UNSET) {
				graph->shown[to] = time;
				CL_PUSH(*stack, to);
			}
		}
}

/* left_out are waiting jobs that will never be submitted, and so defer others for ever. */
static void
defer(struct cl_simulation *sim, const cl_id_vec *left_out)
{
	const struct cl_model *model = sim->model;
	cl_id_vec *order = &sim->arrivals.order, stack = { 0 };
	size_t vertices = model->jobs.count + model->gangs.count, kept = 0;
	struct graph graph = { .first_edge = cl_calloc(vertices, sizeof(cl_id)),
		               .shown = cl_calloc(vertices, sizeof(cl_time)) };

	for (size_t i = 0; i < vertices; i++)
		graph.shown[i] = CL_UNSET;
	CL_EACH (job, *order)
		link_job(&graph, model, *job);
	CL_EACH (job, *left_out)
		link_job(&graph, model, *job);
	CL_EACH (job, *left_out)
		spread_time(&graph, *job, CL_FOREVER, &stack);
	for (size_t i = order->count; i--;)
		spread_time(&graph, order->at[i], model->jobs.at[order->at[i]].submit, &stack);
	CL_EACH (job, *order) {
		if (graph.shown[*job] == model->jobs.at[*job].submit)
			order->at[kept++] = *job;
		else
			cl_heap_push(&sim->arrivals.late,
			             (struct cl_heap_item){ .key = graph.shown[*job], .id = *job });
	}
	order->count = kept;
	CL_FREE_ALL(graph.first_edge, graph.shown, graph.edges.at, stack.at);
}

/* Whether the jobs can simply be taken as they come, as those of most logs can. */
static bool
is_plain_log(const struct cl_simulation *sim)
{
	cl_time latest = sim->start;

	CL_EACH (job, sim->model->jobs) {
		if (job->submit < latest || job->state != CL_QUEUED || job->removed ||
		    job->duration == CL_UNSET || job->extra->after.count || job->lifecycle->every)
			return false;
		latest = job->submit;
	}
	return !sim->model->gangs.count && !sim->config->jobs;
}

/* Jobs that are past the queue are there from the start, those that name their devices first. */
static void
enter_placed_jobs(struct cl_simulation *sim)
{
	for (int named = 1; named >= 0; named--)
		for (cl_id id = 0; id < sim->model->jobs.count; id++) {
			struct cl_job *job = &sim->model->jobs.at[id];
			const struct cl_placement *placement = job->placement;

			if (job->state == CL_QUEUED || cl_is_finished(job) || job->removed ||
			    named != cl_names_devices(placement))
				continue;
			if (job->state >= CL_RUNNING && job->start == CL_UNSET)
				job->start = sim->start;
			cl_enter(sim->ledger, id);
			if (job->state >= CL_RUNNING)
				CL_PUSH(sim->started, id);
		}
	CL_EACH (job, sim->started)
		cl_attempt_begin(sim, *job);
	sim->started.count = 0;
}

static void
warn_of_endless_jobs(const struct cl_simulation *sim)
{
	const struct cl_job *example = NULL;
	int64_t count = 0;

	CL_EACH (job, sim->model->jobs)
		if (job->duration == CL_UNSET && !cl_is_finished(job) &&
		    !job->constraints->daemon && !count++)
			example = job;
	if (count)
		cl_tell(sim->notes,
		        "%lld job%s with no duration, such as %s, will run until a time "
		        "limit kills %s, or for ever",
		        (long long)count, cl_plural(count), cl_name(example->name),
		        count > 1 ? "them" : "it");
}

bool
cl_is_left_out(const struct cl_simulation *sim, const struct cl_job *job)
{
	if (!sim->config->jobs || job->state != CL_QUEUED)
		return false;
	struct cl_subject subject = cl_job_subject(job);
	return !cl_selects(sim->config->jobs, &subject);
}

void
cl_arrivals_open(struct cl_simulation *sim)
{
	struct cl_arrivals *arrivals = &sim->arrivals;
	struct cl_model *model = sim->model;
	bool linked = model->gangs.count > 0;
	cl_id_vec left_out = { 0 };

	arrivals->count = model->jobs.count;
	if (is_plain_log(sim))
		return;
	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_job *job = &model->jobs.at[id];

		if (job->removed)
			continue;
		if (cl_is_finished(job)) {
			if (job->lifecycle->every && job->submit != CL_UNSET)
				cl_recur_add(sim, id);
			continue;
		}
		if (cl_is_left_out(sim, job)) {
			CL_PUSH(left_out, id);
			continue;
		}
		if (job->submit == CL_UNSET && job->state <= CL_ASSIGNED)
			job->submit = sim->start;
		if (job->state == CL_QUEUED)
			CL_PUSH(arrivals->order, id);
		if (job->lifecycle->every)
			cl_recur_add(sim, id);
		if (job->extra->evictions.count)
			cl_recall_attempts(sim, id);
		linked |= job->extra->after.count > 0;
	}
	cl_sort_by_submit(model, &arrivals->order);
	if (linked)
		defer(sim, &left_out);
	arrivals->count = arrivals->order.count;
	CL_VEC_FREE(left_out);
	warn_of_endless_jobs(sim);
	enter_placed_jobs(sim);
}

void
cl_submitted(struct cl_simulation *sim, cl_id job)
{
	const struct cl_job *record = cl_job_at(sim->ledger, job);
	cl_time seen = cl_after(record->submit, sim->model->cluster.start_delay);

	if (seen > CL_MAX(record->extra->not_before, sim->ledger->now))
		cl_edit_extra(sim->ledger, job)->not_before = seen;
	cl_wake_at(sim, record->extra->not_before);
	sim->stalled = 0;
	cl_log_job(sim, "submit", job, NULL);
}

/* An event may have cancelled a job that was deferred. */
static void
submit(struct cl_simulation *sim, cl_id job)
{
	if (cl_job_at(sim->ledger, job)->state != CL_QUEUED)
		return;
	cl_enter(sim->ledger, job);
	cl_submitted(sim, job);
}

void
cl_submit_due(struct cl_simulation *sim)
{
	struct cl_arrivals *arrivals = &sim->arrivals;
	cl_time now = sim->ledger->now;

	while (cl_heap_next(&arrivals->late) <= now)
		submit(sim, cl_heap_pop(&arrivals->late).id);
	for (cl_id job; (job = cl_next_arrival(arrivals)) != CL_NONE &&
	                cl_job_at(sim->ledger, job)->submit <= now;) {
		submit(sim, job);
		arrivals->next++;
	}
}
