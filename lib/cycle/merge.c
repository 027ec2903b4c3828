/*
 * Decisions are taken in the proposal's queue order, so that a plan binds the jobs ranked below it.
 * Each batch is all or nothing: a job or a gang, with the victims that its plans wait for.
 */
#include "cycle/merge_private.h"
#include "ledger/life.h"

struct batch {
	size_t first, count; /* in the members */
};

typedef CL_VEC(struct batch) batch_vec;

enum { MOST_ORDERS = 8 };

struct work {
	struct cl_merge merge;
	cl_id_vec members; /* remote jobs */
	batch_vec batches;
	bool *claimed; /* by remote job: a victim of some batch's plan */
};

static int
lose(struct work *work, cl_ids remote_jobs, struct cl_error *err)
{
	struct cl_merge *merge = &work->merge;
	const char *name = cl_name(cl_remote_job_at(&work->merge, merge->refused)->name);
	struct cl_error other;

	if (!merge->race)
		return cl_error_set(err, "job %s: %s", name, cl_text_string(&merge->why));
	cl_error_set(&other, "it goes with %s: %s", name, cl_text_string(&merge->why));
	CL_EACH (remote_job, remote_jobs) {
		const char *why =
			*remote_job == merge->refused ? cl_text_string(&merge->why) : other.text;

		CL_PUSH(merge->race->conflicts,
		        (struct cl_conflict){ *remote_job, cl_name(cl_intern(why)) });
	}
	return 0;
}

static bool
is_same_plan(struct work *work, cl_id remote_job, cl_id id)
{
	const struct cl_plan *theirs = cl_remote_job_plan(&work->merge, remote_job), *ours;

	cl_export_job(work->merge.ledger, id);
	ours = cl_job_at(work->merge.ledger, id)->extra->plan;
	return theirs && ours && theirs->when.start == ours->when.start &&
	       cl_same_nodes(ours->placement,
	                     cl_merged_placement(&work->merge, remote_job, theirs->placement));
}

/* Two schedulers may each have evicted the job, for preemptors of their own. */
static bool
is_same_eviction(const struct cl_job *remote_job, const struct cl_job *job)
{
	size_t count = job->extra->evictions.count;

	return count == remote_job->extra->evictions.count &&
	       (!count || remote_job->extra->evictions.at[count - 1].by ==
	                          job->extra->evictions.at[count - 1].by);
}

/* Whether a stale proposal that lacks the job's plan dropped it, as opposed to never seeing it. */
static bool
saw_plan(const struct work *work, const struct cl_plan *plan)
{
	CL_EACH (victim, plan->victims) {
		cl_id remote_job =
			*victim == CL_NONE
				? CL_NONE
				: cl_model_find(work->merge.proposal, CL_KIND_JOB,
		                                cl_job_at(work->merge.ledger, *victim)->name);

		if (remote_job == CL_NONE ||
		    !cl_remote_job_is_victim(cl_remote_job_at(&work->merge, remote_job)) ||
		    !is_same_eviction(cl_remote_job_at(&work->merge, remote_job),
		                      cl_job_at(work->merge.ledger, *victim)))
			return false;
	}
	return plan->victims.count > 0;
}

/* Likewise for its admission, which cl_bind_shared dates. */
static bool
saw_admission(const struct cl_job *remote_job, const struct cl_job *job)
{
	return job->state == CL_ADMITTED && remote_job->state == CL_QUEUED &&
	       job->extra->admitted != CL_UNSET &&
	       remote_job->extra->admitted == job->extra->admitted;
}

/* Whether a current proposal leaves a job that is no longer waiting where it was. */
static bool
keeps_place(struct work *work, cl_id remote_job, cl_id id)
{
	struct cl_merge *merge = &work->merge;
	const struct cl_job *theirs = cl_remote_job_at(&work->merge, remote_job),
			    *job = cl_job_at(merge->ledger, id);

	if (theirs->state != job->state &&
	    !(job->state == CL_RUNNING && theirs->state == CL_EVICTING))
		return cl_merge_refuse(merge, remote_job,
		                       "state: a job that is %s cannot be made %s",
		                       cl_state_names[job->state], cl_state_names[theirs->state]);
	cl_export_job(merge->ledger, id);
	if (cl_is_placed(job) &&
	    !cl_same_nodes(job->placement,
	                   cl_merged_placement(merge, remote_job, theirs->placement)))
		return cl_merge_refuse(merge, remote_job, "placement: a running job cannot move");
	return true;
}

/* Takes back what the proposal no longer has, and applies the decisions that need no room. */
static bool
prepare_job(struct work *work, cl_id remote_job)
{
	cl_ledger *ledger = work->merge.ledger;
	const struct cl_job *theirs = cl_remote_job_at(&work->merge, remote_job);
	cl_id id = cl_merged_job(&work->merge, remote_job);
	const struct cl_job *job = id == CL_NONE ? NULL : cl_job_at(ledger, id);
	bool stale = work->merge.race;

	if (!job || job->attempt != theirs->attempt)
		return true;
	if (job->state > CL_ASSIGNED)
		return stale || keeps_place(work, remote_job, id);
	work->merge.inherited[remote_job] = is_same_plan(work, remote_job, id);
	if (job->extra->plan &&
	    (!stale || (!theirs->extra->plan && saw_plan(work, job->extra->plan))))
		cl_drop_plan(ledger, id);
	if ((!stale || saw_admission(theirs, job)) && job->state != CL_QUEUED &&
	    (theirs->state != CL_ADMITTED || theirs->flavor != job->flavor)) {
		cl_unassign(ledger, id);
		work->merge.changes++;
	}
	if (theirs->state == CL_REJECTED || theirs->state == CL_CANCELLED) {
		cl_finish(ledger, id, theirs->state, false);
		if (theirs->state == CL_REJECTED)
			cl_block(ledger, id, theirs->reason ? theirs->reason : CL_LIMIT, "limit",
			         "%s",
			         theirs->extra->blockers.count ? theirs->extra->blockers.at->message
			                                       : "rejected");
		work->merge.changes++;
	} else if (cl_is_finished(theirs) && !stale) {
		return cl_merge_refuse(&work->merge, remote_job,
		                       "state: it has not run, so it cannot be %s",
		                       cl_state_names[theirs->state]);
	}
	return true;
}

static cl_ids
members_of(const struct work *work, struct batch batch)
{
	return (cl_ids){ work->members.at + batch.first, batch.count };
}

static bool
merge_batch(struct work *work, struct batch batch, bool last_chance)
{
	cl_ledger *ledger = work->merge.ledger;
	size_t changes = work->merge.changes;
	cl_mark mark = cl_trial(ledger);

	if (cl_merge_together(&work->merge, members_of(work, batch), last_chance)) {
		cl_keep(ledger, mark);
		return true;
	}
	cl_rollback(ledger, mark);
	work->merge.changes = changes;
	/* The member that was refused goes first next time. */
	for (cl_id *members = work->members.at + batch.first, i = 1; i < batch.count; i++)
		if (members[i] == work->merge.refused) {
			members[i] = members[0];
			members[0] = work->merge.refused;
		}
	return false;
}

/* Leaves in the list the batches that never succeed. One job can let an earlier one in. */
static void
take_in_rounds(struct work *work, batch_vec *batches)
{
	size_t before;

	do {
		size_t left = 0;

		before = batches->count;
		CL_EACH (batch, *batches)
			if (!merge_batch(work, *batch, false))
				batches->at[left++] = *batch;
		batches->count = left;
	} while (batches->count < before);
}

/*
 * Affinity and spread hold for a job at the moment that it is placed, and a stage need not place in
 * queue order. So the batches that fail are moved to the front, until an order serves for them all.
 */
static bool
take_in_some_order(struct work *work)
{
	cl_ledger *ledger = work->merge.ledger;
	size_t changes = work->merge.changes;
	struct cl_map moved = { 0 };
	batch_vec order = { 0 }, left = { 0 };
	bool found = false;

	CL_APPEND(order, work->batches);
	for (uint64_t try = 1; try <= MOST_ORDERS && !found; try++) {
		cl_mark mark = cl_trial(ledger);
		size_t end = order.count;

		left.count = 0;
		CL_APPEND(left, order);
		work->merge.changes = changes;
		take_in_rounds(work, &left);
		((found = !left.count) ? cl_keep : cl_rollback)(ledger, mark);
		CL_EACH (batch, left)
			*cl_map_put(&moved, batch->first) = try;
		for (size_t i = order.count; i--;)
			if (*cl_map_put(&moved, order.at[i].first) != try)
				order.at[--end] = order.at[i];
		while (end--)
			order.at[end] = left.at[end];
	}
	work->merge.changes = found ? work->merge.changes : changes;
	cl_map_free(&moved);
	CL_VEC_FREE(order);
	CL_VEC_FREE(left);
	return found;
}

/*
 * The job that first let these in may have lost its assignment since, and then no order serves.
 * They are legal all the same if each one fits with the others in place.
 */
static bool
take_at_once(struct work *work)
{
	struct cl_merge *merge = &work->merge;
	size_t changes = merge->changes;
	cl_mark mark = cl_trial(merge->ledger);
	bool legal = true;

	CL_EACH (batch, work->batches)
		cl_presume_started(merge, members_of(work, *batch), true);
	for (size_t i = 0; legal && i < work->batches.count; i++) {
		cl_presume_started(merge, members_of(work, work->batches.at[i]), false);
		legal = merge_batch(work, work->batches.at[i], false);
	}
	(legal ? cl_keep : cl_rollback)(merge->ledger, mark);
	merge->changes = legal ? merge->changes : changes;
	return legal;
}

static int
merge_batches(struct work *work, struct cl_error *err)
{
	if (take_in_some_order(work))
		return 0;
	take_in_rounds(work, &work->batches);
	if (take_at_once(work))
		return 0;
	CL_EACH (batch, work->batches)
		if (!merge_batch(work, *batch, true) &&
		    lose(work, members_of(work, *batch), err) < 0)
			return -1;
	return 0;
}

/* The ledger's gang, which a proposal cannot talk a job out of. */
static cl_id
gang_of(const struct work *work, cl_id remote_job)
{
	cl_id id = cl_merged_job(&work->merge, remote_job);

	return id == CL_NONE ? CL_NONE : cl_job_at(work->merge.ledger, id)->gang;
}

/* A gang's batch stands at its first member. */
static void
list_batches(struct work *work)
{
	const struct cl_model *proposal = work->merge.proposal;
	struct cl_map batch_of_gang = { 0 };
	cl_id_vec order = { 0 }, batch_of = { 0 };
	size_t first = 0;

	for (cl_id remote_job = 0; remote_job < proposal->jobs.count; remote_job++)
		if (cl_remote_job_is_started(&work->merge, remote_job) ||
		    cl_remote_job_at(&work->merge, remote_job)->state == CL_ADMITTED ||
		    cl_remote_job_plan(&work->merge, remote_job))
			CL_PUSH(order, remote_job);
	cl_sort_in_queue_order(proposal, &order);
	CL_EACH (remote_job, order) {
		uint64_t alone = 0,
			 *batch = gang_of(work, *remote_job) == CL_NONE
		                          ? &alone
		                          : cl_map_put(&batch_of_gang, gang_of(work, *remote_job));

		if (!*batch) {
			CL_PUSH(work->batches, (struct batch){ 0 });
			*batch = work->batches.count;
		}
		work->batches.at[*batch - 1].count++;
		CL_PUSH(batch_of, (cl_id)(*batch - 1));
	}
	CL_EACH (batch, work->batches) {
		batch->first = first;
		first += batch->count;
		batch->count = 0;
	}
	CL_EXTEND(work->members, order.count);
	for (size_t i = 0; i < batch_of.count; i++) {
		struct batch *batch = &work->batches.at[batch_of.at[i]];

		work->members.at[batch->first + batch->count++] = order.at[i];
	}
	cl_map_free(&batch_of_gang);
	CL_VEC_FREE(order);
	CL_VEC_FREE(batch_of);
}

/* In a race a victim goes only if its preemptor's plan holds, so it waits for that batch. */
static int
evict_unclaimed(struct work *work, struct cl_error *err)
{
	cl_ledger *ledger = work->merge.ledger;
	cl_id_vec victims = { 0 };
	size_t evicted = 0;
	int status = 0;

	if (work->merge.race)
		cl_list_victims(&work->merge, CL_IDS(work->members), &victims);
	CL_EACH (victim, victims)
		work->claimed[*victim] = true;
	victims.count = 0;
	for (cl_id remote_job = 0; remote_job < work->merge.proposal->jobs.count; remote_job++)
		if (cl_remote_job_is_victim(cl_remote_job_at(&work->merge, remote_job)) &&
		    !work->claimed[remote_job])
			CL_PUSH(victims, remote_job);
	cl_mark mark = cl_trial(ledger);
	if (cl_merge_evictions(&work->merge, CL_IDS(victims), &evicted)) {
		cl_keep(ledger, mark);
		work->merge.changes += evicted;
	} else {
		cl_rollback(ledger, mark);
		status = lose(work, CL_IDS(victims), err);
	}
	CL_VEC_FREE(victims);
	return status;
}

int
cl_merge_decisions(cl_ledger *ledger, const struct cl_model *proposal, struct cl_race *race,
                   struct cl_error *err)
{
	struct work work = { .merge = { .ledger = ledger,
		                        .proposal = proposal,
		                        .race = race,
		                        .inherited =
		                                cl_calloc(proposal->jobs.count + 1, sizeof(bool)) },
		             .claimed = cl_calloc(proposal->jobs.count + 1, sizeof(bool)) };
	int status = cl_merge_nodes(&work.merge, err);

	for (cl_id remote_job = 0; status == 0 && remote_job < proposal->jobs.count; remote_job++)
		if (!prepare_job(&work, remote_job))
			status = lose(&work, (cl_ids){ &remote_job, 1 }, err);
	if (status == 0) {
		list_batches(&work);
		status = evict_unclaimed(&work, err);
	}
	if (status == 0)
		status = merge_batches(&work, err);
	if (race)
		race->changes += work.merge.changes;
	CL_FREE_ALL(work.claimed, work.merge.inherited);
	CL_VEC_FREE(work.members);
	CL_VEC_FREE(work.batches);
	cl_text_free(&work.merge.why);
	cl_arena_free(&work.merge.arena);
	return status;
}
