/*
 * When each job enters the ledger. That is at its submit time, but never before the jobs that it
 * depends on, or the members that its gang cannot do without. A stage would otherwise take a
 * parent that it cannot see for finished, and half a gang for all of it.
 */
#include "tools/replay/world.h"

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

	CL_EACH (parent, job->rare->after)
		if (parent->job != CL_NONE)
			add_edge(graph, parent->job, id);
	if (job->gang == CL_NONE)
		return;
	add_edge(graph, gang, id);
	if (cl_job_least(model, job) > 0)
		add_edge(graph, id, gang);
}

/* Everything that the job holds back, and that a later job does not, is shown at this time. */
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

/* left_out are waiting jobs that will never be submitted, and so hold others back for ever. */
static void
withhold(struct cl_world *world, const cl_id_vec *left_out)
{
	const struct cl_model *model = world->model;
	cl_id_vec *order = &world->arrivals.order, stack = { 0 };
	size_t vertices = model->jobs.count + model->gangs.count, kept = 0;
	struct graph graph = { .first_edge = cl_alloc(vertices, sizeof(cl_id)),
		               .shown = cl_alloc(vertices, sizeof(cl_time)) };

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
			cl_heap_push(&world->arrivals.late,
			             (struct cl_heap_item){ .key = graph.shown[*job], .id = *job });
	}
	order->count = kept;
	free(graph.first_edge);
	free(graph.shown);
	CL_VEC_FREE(graph.edges);
	CL_VEC_FREE(stack);
}

/* Whether the jobs can simply be taken as they come, as those of most logs can. */
static bool
is_plain_log(const struct cl_world *world)
{
	cl_time latest = world->start;

	CL_EACH (job, world->model->jobs) {
		if (job->submit < latest || job->state != CL_QUEUED || job->removed ||
		    job->duration == CL_UNSET || job->rare->after.count || job->traits->every)
			return false;
		latest = job->submit;
	}
	return !world->model->gangs.count && !world->config->jobs;
}

/* Jobs that hold something are there from the start, those that name their devices first. */
static void
enter_holders(struct cl_world *world)
{
	for (int named = 1; named >= 0; named--)
		for (cl_id id = 0; id < world->model->jobs.count; id++) {
			struct cl_job *job = &world->model->jobs.at[id];
			const struct cl_placement *placement = job->placement;

			if (job->state == CL_QUEUED || cl_is_finished(job) || job->removed ||
			    named != (placement && placement->count && placement->at[0].devices))
				continue;
			if (job->state >= CL_RUNNING && job->start == CL_UNSET)
				job->start = world->start;
			cl_enter(world->ledger, id);
			if (job->state >= CL_RUNNING)
				CL_PUSH(world->started, id);
		}
	CL_EACH (job, world->started)
		cl_attempt_begin(world, *job);
	world->started.count = 0;
}

static void
warn_of_endless_jobs(const struct cl_world *world)
{
	const struct cl_job *example = NULL;
	int64_t count = 0;

	CL_EACH (job, world->model->jobs)
		if (job->duration == CL_UNSET && !cl_is_finished(job) && !job->terms->daemon &&
		    !count++)
			example = job;
	if (count)
		cl_tell(world->notes,
		        "%lld job%s with no duration, such as %s, will run until a time "
		        "limit kills %s, or for ever",
		        (long long)count, cl_plural(count), cl_name(example->name),
		        count > 1 ? "them" : "it");
}

bool
cl_is_left_out(const struct cl_world *world, const struct cl_job *job)
{
	struct cl_subject subject;

	if (!world->config->jobs || job->state != CL_QUEUED)
		return false;
	subject = cl_job_subject(job);
	return !cl_selects(world->config->jobs, &subject);
}

void
cl_arrivals_open(struct cl_world *world)
{
	struct cl_arrivals *arrivals = &world->arrivals;
	struct cl_model *model = world->model;
	bool linked = model->gangs.count > 0;
	cl_id_vec left_out = { 0 };

	arrivals->count = model->jobs.count;
	if (is_plain_log(world))
		return;
	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_job *job = &model->jobs.at[id];

		if (job->removed)
			continue;
		if (cl_is_finished(job)) {
			if (job->traits->every && job->submit != CL_UNSET)
				cl_recur_add(world, id);
			continue;
		}
		if (cl_is_left_out(world, job)) {
			CL_PUSH(left_out, id);
			continue;
		}
		if (job->submit == CL_UNSET && job->state <= CL_ASSIGNED)
			job->submit = world->start;
		if (job->state == CL_QUEUED)
			CL_PUSH(arrivals->order, id);
		if (job->traits->every)
			cl_recur_add(world, id);
		if (job->rare->evictions.count)
			cl_recall_attempts(world, id);
		linked |= job->rare->after.count > 0;
	}
	cl_sort_by_submit(model, &arrivals->order);
	if (linked)
		withhold(world, &left_out);
	arrivals->count = arrivals->order.count;
	CL_VEC_FREE(left_out);
	warn_of_endless_jobs(world);
	enter_holders(world);
}

void
cl_submitted(struct cl_world *world, cl_id job)
{
	cl_set_alarm(world, cl_job_at(world->ledger, job)->rare->not_before);
	world->fruitless = 0;
	if (world->config->log)
		cl_log_job(world, "submit", job, NULL);
}

/* An event may have cancelled a job that was withheld. */
static void
submit(struct cl_world *world, cl_id job)
{
	if (cl_job_at(world->ledger, job)->state != CL_QUEUED)
		return;
	cl_enter(world->ledger, job);
	cl_submitted(world, job);
}

void
cl_submit_due(struct cl_world *world)
{
	struct cl_arrivals *arrivals = &world->arrivals;
	cl_time now = world->ledger->now;

	while (cl_heap_next(&arrivals->late) <= now)
		submit(world, cl_heap_pop(&arrivals->late).id);
	for (cl_id job; (job = cl_next_arrival(arrivals)) != CL_NONE &&
	                cl_job_at(world->ledger, job)->submit <= now;) {
		submit(world, job);
		if (++arrivals->next == arrivals->count && cl_backlog_count(world->config->backlog))
			cl_next_batch(world);
	}
}
