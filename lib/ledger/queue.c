/* The queue stays sorted between cycles, so that one cycle pays only for what changed. */
#include "ledger/private.h"

static bool
belongs(const struct cl_job *job)
{
	return job->state <= CL_ASSIGNED && !job->removed;
}

static void
sort_jobs(struct cl_model *model, cl_id_vec *jobs)
{
	for (size_t i = 1; i < jobs->count; i++)
		if (cl_queue_compare(model, jobs->at[i - 1], jobs->at[i]) > 0) {
			cl_sort_in_queue_order(model, jobs);
			return;
		}
}

/* The flag, not the record, says who has left: the flags are dense. */
static void
drop_leavers(const struct cl_ledger_private *priv, cl_id_vec *jobs)
{
	size_t kept = 0;

	CL_EACH (job, *jobs) {
		jobs->at[kept] = *job;
		kept += !!(priv->flags.at[*job] & CL_IN_QUEUE);
	}
	jobs->count = kept;
}

static void
merge_arrivals(struct cl_model *model, struct cl_queue_state *queue)
{
	size_t old = queue->jobs.count, new = queue->arrivals.count;

	sort_jobs(model, &queue->arrivals);
	CL_RESERVE(queue->jobs, old + new);
	queue->jobs.count += new;
	for (cl_id *jobs = queue->jobs.at; new > 0;) {
		if (old &&
		    cl_queue_compare(model, jobs[old - 1], queue->arrivals.at[new - 1]) > 0) {
			old--;
			jobs[old + new] = jobs[old];
		} else {
			new --;
			jobs[old + new] = queue->arrivals.at[new];
		}
	}
	queue->arrivals.count = 0;
}

static void
tidy(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	if (queue->has_leavers) {
		drop_leavers(ledger->priv, &queue->jobs);
		drop_leavers(ledger->priv, &queue->arrivals);
		drop_leavers(ledger->priv, &queue->ranked);
	}
	if (queue->unsorted)
		sort_jobs(ledger->model, &queue->jobs);
	if (queue->arrivals.count)
		merge_arrivals(ledger->model, queue);
	if (queue->unsorted)
		cl_drop_repeats(&queue->jobs);
	queue->has_leavers = queue->unsorted = false;
}

cl_ids
cl_queue(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	const cl_id_vec *jobs = queue->ranked.count ? &queue->ranked : &queue->jobs;

	tidy(ledger);
	return (cl_ids){ jobs->at, jobs->count };
}

void
cl_queue_changed(cl_ledger *ledger, cl_id id)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	uint8_t *flags = &ledger->priv->flags.at[id];
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!belongs(job) || !(*flags & CL_ENTERED)) {
		queue->has_leavers |= *flags & CL_IN_QUEUE;
		*flags &= (uint8_t)~CL_IN_QUEUE;
		return;
	}
	queue->unsorted |= *flags & CL_WAS_IN_QUEUE || queue->ranked.count;
	queue->sorted_by_rank |= job->rank || queue->ranked.count;
	queue->ranked.count = 0;
	if (!(*flags & CL_IN_QUEUE))
		CL_PUSH(queue->arrivals, id);
	*flags |= CL_IN_QUEUE | CL_WAS_IN_QUEUE;
}

static void
clear_ranks(struct cl_model *model, const cl_id_vec *jobs)
{
	CL_EACH (job, *jobs)
		model->jobs.at[*job].rank = 0;
}

void
cl_unrank(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	clear_ranks(ledger->model, &queue->ranked);
	queue->ranked.count = 0;
	if (!queue->sorted_by_rank)
		return;
	clear_ranks(ledger->model, &queue->jobs);
	clear_ranks(ledger->model, &queue->arrivals);
	queue->sorted_by_rank = false;
	queue->unsorted = true;
}

void
cl_rank(cl_ledger *ledger, cl_ids order)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	struct cl_job *jobs = ledger->model->jobs.at;
	cl_id_vec fresh = queue->spare;

	/* order may be the queue itself, so it is copied before anything moves. */
	fresh.count = 0;
	CL_RESERVE(fresh, order.count + queue->jobs.count + queue->arrivals.count);
	CL_EACH (job, order)
		fresh.at[fresh.count++] = *job;
	cl_unrank(ledger);
	tidy(ledger);
	for (size_t i = 0; i < fresh.count; i++)
		jobs[fresh.at[i]].rank = (uint32_t)i + 1;
	if (fresh.count < queue->jobs.count)
		CL_EACH (job, queue->jobs)
			if (!jobs[*job].rank)
				fresh.at[fresh.count++] = *job;
	queue->spare = queue->ranked;
	queue->ranked = fresh;
}

void
cl_queue_free(struct cl_queue_state *queue)
{
	CL_FREE_ALL(queue->jobs.at, queue->arrivals.at, queue->ranked.at, queue->spare.at);
}
