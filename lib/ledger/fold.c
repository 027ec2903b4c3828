#include "ledger/fold.h"

#include "ledger/accounts.h"
#include "ledger/private.h"

bool
cl_has_followers(const cl_ledger *ledger, cl_id job)
{
	return ledger->priv->queue.flags.at[job] & CL_LEADS;
}

/* Makes the job the last of its leader's, and returns the leader of those behind it. */
static cl_id
cut_behind(struct cl_queue_state *queue, cl_id leader, cl_id job)
{
	struct cl_alike_link *links = queue->links.at;
	uint8_t *flags = queue->flags.at;
	cl_id next = links[job].next, last = links[leader].last;

	links[next].last = last;
	flags[next] = (uint8_t)((flags[next] & ~CL_FOLLOWS) | (next == last ? 0 : CL_LEADS));
	links[leader].last = job;
	flags[leader] |= CL_STIRRED;
	if (job == leader)
		flags[leader] &= (uint8_t)~CL_LEADS;
	return next;
}

cl_id
cl_cut_followers(cl_ledger *ledger, cl_id leader, cl_id arrival)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	const struct cl_alike_link *links = queue->links.at;

	/* From both ends at once, since the place is mostly near one of them. */
	for (cl_id early = leader, late = links[leader].last;;) {
		if (cl_queue_compare(ledger->model, links[early].next, arrival) >= 0)
			return cut_behind(queue, leader, early);
		late = links[late].previous;
		if (cl_queue_compare(ledger->model, late, arrival) < 0)
			return cut_behind(queue, leader, late);
		early = links[early].next;
	}
}

cl_id
cl_next_alike(cl_ledger *ledger, cl_id job)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	if (!cl_has_followers(ledger, job))
		return CL_NONE;
	cl_id next = cut_behind(queue, job, job);

	queue->flags.at[job] |= CL_SPLIT | CL_WAS_SPLIT;
	CL_PUSH(queue->split, job);
	queue->least_since_joined = 0;
	ledger->model->jobs.at[next].rank = cl_job_at(ledger, job)->rank;
	return next;
}

cl_id
cl_former_follower(const cl_ledger *ledger, cl_id job)
{
	const struct cl_queue_state *queue = &ledger->priv->queue;

	return queue->is_folded && queue->flags.at[job] & CL_WAS_SPLIT ? queue->links.at[job].next
	                                                               : CL_NONE;
}

static void
split_from(cl_ledger *ledger, cl_id job)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	for (; queue->flags.at[job] & (CL_SPLIT | CL_LEADS); job = queue->links.at[job].next)
		cl_next_alike(ledger, job);
}

void
cl_split_all(cl_ledger *ledger)
{
	CL_EACH (job, ledger->priv->queue.jobs)
		split_from(ledger, *job);
}

static void
join(struct cl_queue_state *queue, cl_id leader, cl_id job)
{
	uint8_t *flags = queue->flags.at;

	CL_EXTEND(queue->links, (size_t)CL_MAX(leader, job) + 1);
	struct cl_alike_link *links = queue->links.at;

	links[job].previous = flags[leader] & CL_LEADS ? links[leader].last : leader;
	links[links[job].previous].next = job;
	links[leader].last = flags[job] & CL_LEADS ? links[job].last : job;
	flags[leader] |= CL_LEADS;
	flags[job] = (uint8_t)((flags[job] & ~CL_LEADS) | CL_FOLLOWS);
}

/* Only a job that has changed, or has a new neighbour, is compared. */
static void
join_alike(struct cl_queue_state *queue, const struct cl_folding *folding)
{
	cl_id *jobs = queue->jobs.at;
	uint8_t *flags = queue->flags.at, before = 0;
	size_t kept = 0;

	for (size_t i = 0, count = queue->jobs.count; i < count; i++) {
		cl_id job = jobs[i];
		uint8_t own = flags[job];

		if (own & CL_STIRRED)
			flags[job] = own & (uint8_t) ~(CL_STIRRED | CL_WAS_SPLIT);
		if ((own | before) & CL_STIRRED && kept &&
		    folding->are_alike(folding, jobs[kept - 1], job))
			join(queue, jobs[kept - 1], job);
		else
			jobs[kept++] = job;
		before = own;
	}
	queue->jobs.count = kept;
}

static int64_t *
sleepers_like(cl_ledger *ledger, cl_id job)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	size_t row = (cl_id)(cl_tenant_of(ledger, job) + 1);

	CL_EXTEND(queue->sleepers, row + 1);
	return &queue->sleepers.at[row];
}

bool
cl_has_sleepers(const cl_ledger *ledger, cl_id tenant)
{
	const struct cl_queue_state *queue = &ledger->priv->queue;
	size_t row = (cl_id)(tenant + 1);

	return row < queue->sleepers.count && queue->sleepers.at[row];
}

void
cl_put_to_sleep(cl_ledger *ledger, cl_id job, struct cl_alarm alarm)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	cl_next_alike(ledger, job);
	queue->flags.at[job] &= (uint8_t) ~(CL_AWAKE | CL_WAS_LISTED);
	queue->flags.at[job] |= CL_ASLEEP;
	queue->has_leavers = true;
	++*sleepers_like(ledger, job);
	if (alarm.epoch)
		CL_PUSH(queue->until_epoch, job);
	if (alarm.time != CL_FOREVER)
		cl_heap_push(&queue->alarms, (struct cl_heap_item){ .key = alarm.time, .id = job });
	if (alarm.job == CL_NONE)
		return;
	CL_EXTEND(queue->first_dependant, (size_t)alarm.job + 1);
	CL_PUSH(queue->dependants,
	        (struct cl_dependant){ job, queue->first_dependant.at[alarm.job] });
	queue->first_dependant.at[alarm.job] = (cl_id)queue->dependants.count;
}

void
cl_end_sleep(cl_ledger *ledger, cl_id job)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	queue->flags.at[job] &= (uint8_t)~CL_ASLEEP;
	queue->length--;
	--*sleepers_like(ledger, job);
}

/* An alarm may be stale, and then the job only sleeps again. */
static void
wake(cl_ledger *ledger, cl_id job)
{
	if (ledger->priv->queue.flags.at[job] & CL_ASLEEP)
		cl_queue_changed(ledger, job);
}

static void
wake_all(cl_ledger *ledger, cl_id_vec *jobs)
{
	CL_EACH (job, *jobs)
		wake(ledger, *job);
	jobs->count = 0;
}

void
cl_stir_dependants(cl_ledger *ledger, cl_id job)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	for (cl_id at = queue->first_dependant.at[job]; at; at = queue->dependants.at[at - 1].next)
		CL_PUSH(queue->stirred_sleepers, queue->dependants.at[at - 1].job);
	queue->first_dependant.at[job] = 0;
}

static void
wake_due(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	wake_all(ledger, &queue->stirred_sleepers);
	if (queue->epoch != ledger->epoch)
		wake_all(ledger, &queue->until_epoch);
	queue->epoch = ledger->epoch;
	while (queue->alarms.count && queue->alarms.at[0].key <= ledger->now)
		wake(ledger, cl_heap_pop(&queue->alarms).id);
}

void
cl_fold_queue(cl_ledger *ledger, const struct cl_folding *folding)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	if (!queue->is_folded) {
		cl_ids all = cl_queue(ledger);

		CL_APPEND(queue->newcomers, all);
		queue->is_folded = true;
	}
	wake_due(ledger);
	CL_EACH (job, queue->tried) {
		struct cl_alarm alarm = { CL_NONE, CL_FOREVER, false };

		if ((queue->flags.at[*job] & (CL_AWAKE | CL_FOLLOWS)) == CL_AWAKE &&
		    folding->may_sleep(folding, *job, &alarm))
			cl_put_to_sleep(ledger, *job, alarm);
	}
	cl_id_vec spare = queue->tried;

	queue->tried = queue->newcomers;
	queue->newcomers = spare;
	queue->newcomers.count = 0;
	cl_queue(ledger);
	if (folding->most_served)
		cl_fold_surplus(ledger, folding);
	/* Until the list has doubled, the pass over it would cost more than it could save. */
	queue->least_since_joined = CL_MIN(queue->least_since_joined, queue->jobs.count);
	if (queue->jobs.count < 2 * queue->least_since_joined)
		return;
	join_alike(queue, folding);
	queue->least_since_joined = queue->jobs.count;
}

void
cl_unfold_queue(cl_ledger *ledger)
{
	struct cl_queue_state *queue = &ledger->priv->queue;

	queue->is_folded = false;
	queue->has_unlike_followers = true;
	queue->tried.count = queue->newcomers.count = 0;
	cl_surplus_free(&queue->surplus);
	for (cl_id job = 0; queue->sleepers.count && job < queue->flags.count; job++)
		wake(ledger, job);
}
