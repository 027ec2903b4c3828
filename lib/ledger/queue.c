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

static void
append(cl_id_vec *jobs, const cl_id *more, size_t count)
{
	CL_RESERVE(*jobs, jobs->count + count);
	if (count)
		memcpy(jobs->at + jobs->count, more, count * sizeof(*more));
	jobs->count += count;
}

static void
swap_with_spare(struct cl_queue_state *queue, cl_id_vec *jobs)
{
	cl_id_vec old = *jobs;

	*jobs = queue->spare;
	queue->spare = old;
	queue->spare.count = 0;
}

static void
show_followers(struct cl_queue_state *queue, cl_id_vec *jobs)
{
	const uint8_t *flags = queue->flags.at;

	CL_EACH (first, *jobs) {
		cl_id job = *first;

		CL_PUSH(queue->spare, job);
		for (; flags[job] & CL_SPLIT; job = queue->links.at[job].next)
			CL_PUSH(queue->spare, queue->links.at[job].next);
	}
	swap_with_spare(queue, jobs);
}

/* The flags, not the records, say who has left: the flags are dense. */
static void
drop_leavers(uint8_t *flags, cl_id_vec *jobs)
{
	size_t kept = 0;

	for (size_t i = 0, count = jobs->count; i < count; i++) {
		cl_id job = jobs->at[i];

		if (flags[job] & CL_AWAKE)
			jobs->at[kept++] = job;
		else if (kept)
			flags[jobs->at[kept - 1]] |= CL_STIRRED;
	}
	jobs->count = kept;
}

/* Whether the job belongs ahead of the last of those that the first stands for. */
static bool
is_ahead_of_last(const cl_ledger *ledger, cl_id job, cl_id first)
{
	return cl_has_followers(ledger, first) && !cl_job_at(ledger, first)->rank &&
	       cl_queue_compare(ledger->model, job, ledger->priv->queue.links.at[first].last) < 0;
}

/* A job that sorts into the midst of alike ones has to arrive there afresh. */
static void
sort_again(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	size_t kept = 0;

	sort_jobs(ledger->model, &queue->jobs);
	if (!queue->links.count)
		return;
	CL_EACH (job, queue->jobs)
		if (kept && is_ahead_of_last(ledger, *job, queue->jobs.at[kept - 1]))
			CL_PUSH(queue->arrivals, *job);
		else
			queue->jobs.at[kept++] = *job;
	queue->jobs.count = kept;
}

static size_t
first_behind(const struct cl_model *model, const cl_id_vec *jobs, size_t low, cl_id job)
{
	size_t high = jobs->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (cl_queue_compare(model, jobs->at[middle], job) > 0)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void
merge_arrivals(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	cl_id_vec *old = &queue->jobs;
	size_t from = 0;

	sort_jobs(ledger->model, &queue->arrivals);
	if (!old->count ||
	    (cl_queue_compare(ledger->model, old->at[old->count - 1], queue->arrivals.at[0]) < 0 &&
	     !is_ahead_of_last(ledger, queue->arrivals.at[0], old->at[old->count - 1]))) {
		CL_APPEND(*old, queue->arrivals);
		return;
	}
	CL_EACH (job, queue->arrivals) {
		size_t to = first_behind(ledger->model, old, from, *job);

		append(&queue->spare, old->at + from, to - from);
		if (to > from && is_ahead_of_last(ledger, *job, old->at[to - 1])) {
			to--;
			old->at[to] = cl_cut_followers(ledger, old->at[to], *job);
		}
		from = to;
		CL_PUSH(queue->spare, *job);
	}
	append(&queue->spare, old->at + from, old->count - from);
	swap_with_spare(queue, old);
}

static void
tidy(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	uint8_t *flags = queue->flags.at;

	if (queue->has_unlike_followers)
		cl_split_all(ledger);
	if (queue->split.count) {
		show_followers(queue, &queue->jobs);
		show_followers(queue, &queue->ranked);
		CL_EACH (job, queue->split)
			flags[*job] &= (uint8_t)~CL_SPLIT;
		queue->split.count = 0;
	}
	if (queue->has_leavers) {
		drop_leavers(flags, &queue->jobs);
		drop_leavers(flags, &queue->arrivals);
		drop_leavers(flags, &queue->ranked);
	}
	if (queue->unsorted)
		sort_again(ledger);
	if (queue->arrivals.count)
		merge_arrivals(ledger);
	if (queue->unsorted)
		cl_drop_repeats(&queue->jobs);
	queue->arrivals.count = 0;
	queue->has_leavers = queue->unsorted = queue->has_unlike_followers = false;
}

cl_ids
cl_queue(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	tidy(ledger);
	return CL_IDS(*(queue->ranked.count ? &queue->ranked : &queue->jobs));
}

size_t
cl_queue_length(const cl_ledger *ledger)
{
	return ledger->priv->queue.length;
}

void
cl_queue_changed(cl_ledger *ledger, cl_id id)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	uint8_t *flags = &queue->flags.at[id];
	const struct cl_job *job = cl_job_at(ledger, id);

	if (*flags & CL_ASLEEP)
		cl_end_sleep(ledger, id);
	if (*flags & CL_LEADS)
		cl_next_alike(ledger, id);
	queue->has_unlike_followers |= *flags & CL_FOLLOWS;
	if (!belongs(job) || !(ledger->priv->flags.at[id] & CL_ENTERED)) {
		queue->has_leavers |= *flags & CL_AWAKE;
		queue->length -= !!(*flags & CL_AWAKE);
		*flags &= (uint8_t)~CL_AWAKE;
		return;
	}
	queue->unsorted |= *flags & CL_WAS_LISTED || queue->ranked.count;
	queue->sorted_by_rank |= job->rank || queue->ranked.count;
	queue->ranked.count = 0;
	if (!(*flags & CL_AWAKE)) {
		CL_PUSH(queue->arrivals, id);
		queue->length++;
		if (queue->is_folded)
			CL_PUSH(queue->newcomers, id);
	}
	*flags |= CL_AWAKE | CL_WAS_LISTED | CL_STIRRED;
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

	if (queue->split.count && (queue->ranked.count || queue->sorted_by_rank))
		tidy(ledger);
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
	cl_id_vec fresh = queue->spare_ranks;

	/* order may be the queue itself, so it is copied before anything moves. */
	fresh.count = 0;
	append(&fresh, order.at, order.count);
	cl_unrank(ledger);
	tidy(ledger);
	for (size_t i = 0; i < fresh.count; i++)
		jobs[fresh.at[i]].rank = (uint32_t)i + 1;
	if (fresh.count < queue->jobs.count)
		CL_EACH (job, queue->jobs)
			if (!jobs[*job].rank)
				CL_PUSH(fresh, *job);
	queue->spare_ranks = queue->ranked;
	queue->ranked = fresh;
}

void
cl_queue_free(struct cl_queue_state *queue)
{
	cl_surplus_free(&queue->surplus);
	CL_FREE_ALL(queue->jobs.at, queue->arrivals.at, queue->ranked.at, queue->spare.at,
	            queue->spare_ranks.at, queue->flags.at, queue->links.at, queue->split.at,
	            queue->newcomers.at, queue->tried.at, queue->stirred_sleepers.at,
	            queue->until_epoch.at, queue->alarms.at, queue->dependants.at,
	            queue->first_dependant.at, queue->sleepers.at);
}
