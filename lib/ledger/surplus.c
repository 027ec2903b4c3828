/*
 * Alike jobs that are scattered through a long queue, as the steps of workflows are. A cycle can
 * serve only the first few of each kind, so the others sleep, and wake in queue order.
 */
#include "ledger/private.h"

struct cl_job_kind {
	cl_heap sleepers; /* by submit and id, which is their queue order; some have left */
	cl_id_vec awake;  /* jobs that are ahead of them all */
};

void
cl_surplus_free(struct cl_surplus *surplus)
{
	CL_EACH (kind, surplus->kinds)
		CL_FREE_ALL(kind->sleepers.at, kind->awake.at);
	CL_VEC_FREE(surplus->kinds);
}

static struct cl_job_kind *
kind_of(struct cl_surplus *surplus, struct cl_map *index, const struct cl_folding *folding,
        cl_id job)
{
	uint64_t *place = cl_map_put(index, folding->hash(folding, job) / 2);

	if (!*place) {
		CL_PUSH(surplus->kinds, (struct cl_job_kind){ 0 });
		*place = surplus->kinds.count;
	}
	struct cl_job_kind *kind = &surplus->kinds.at[*place - 1];

	return folding->are_alike(folding, kind->sleepers.count ? kind->sleepers.at[0].id : job,
	                          job)
	               ? kind
	               : NULL;
}

static void
sort_into_kinds(cl_ledger *ledger, const struct cl_folding *folding)
{
	struct cl_queue_state *queue = &ledger->priv->queue;
	struct cl_map index = { 0 };

	CL_EACH (kind, queue->surplus.kinds) {
		kind->awake.count = 0;
		*cl_map_put(&index, folding->hash(folding, kind->sleepers.at[0].id) / 2) =
			(uint64_t)(kind - queue->surplus.kinds.at) + 1;
	}
	CL_EACH (job, queue->jobs) {
		if (cl_has_followers(ledger, *job) ||
		    folding->most_served(folding, *job) == SIZE_MAX)
			continue;
		struct cl_job_kind *kind = kind_of(&queue->surplus, &index, folding, *job);

		if (!kind)
			continue;
		cl_put_to_sleep(ledger, *job, (struct cl_alarm){ CL_NONE, CL_FOREVER, false });
		cl_heap_push(&kind->sleepers,
		             (struct cl_heap_item){ cl_job_at(ledger, *job)->submit, *job, 0 });
	}
	cl_map_free(&index);
}

/* Returns whether any of the kind still sleeps. */
static bool
wake_enough(cl_ledger *ledger, const struct cl_folding *folding, struct cl_job_kind *kind)
{
	const struct cl_queue_state *queue = &ledger->priv->queue;
	const uint8_t *flags = queue->flags.at;

	while (kind->sleepers.count && !(flags[kind->sleepers.at[0].id] & CL_ASLEEP))
		cl_heap_pop(&kind->sleepers);
	if (kind->sleepers.count) {
		cl_id first = kind->sleepers.at[0].id;
		size_t enough = folding->most_served(folding, first);

		CL_KEEP_IF(job, kind->awake,
		           flags[*job] & CL_AWAKE && folding->are_alike(folding, *job, first));
		while (kind->sleepers.count && (kind->awake.count <= enough ||
		                                !(flags[kind->sleepers.at[0].id] & CL_ASLEEP))) {
			cl_id job = cl_heap_pop(&kind->sleepers).id;

			if (!(flags[job] & CL_ASLEEP))
				continue;
			cl_queue_changed(ledger, job);
			if (folding->are_alike(folding, job, first))
				CL_PUSH(kind->awake, job);
		}
	}
	if (!kind->sleepers.count)
		CL_FREE_ALL(kind->sleepers.at, kind->awake.at);
	return kind->sleepers.count;
}

void
cl_fold_surplus(cl_ledger *ledger, const struct cl_folding *folding)
{
	enum { SHORT_QUEUE = 128 };
	struct cl_queue_state *queue = &ledger->priv->queue;
	struct cl_surplus *surplus = &queue->surplus;
	bool has_doubled = queue->jobs.count >= 2 * CL_MAX(surplus->least_listed, SHORT_QUEUE / 2);

	if (has_doubled) {
		sort_into_kinds(ledger, folding);
		cl_queue(ledger);
	}
	CL_KEEP_IF(kind, surplus->kinds, wake_enough(ledger, folding, kind));
	size_t listed = cl_queue(ledger).count;

	surplus->least_listed = has_doubled ? listed : CL_MIN(surplus->least_listed, listed);
}
