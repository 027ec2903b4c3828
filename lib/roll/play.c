/* The turns of a play: controllers, evictions, the scheduler and the kubelets. No time passes. */
#include "roll/play.h"

#include "ledger/accounts.h"
#include "ledger/copy.h"
#include "ledger/holdings.h"
#include "ledger/life.h"

/* A longer order is of no use to a reader. */
enum { MOST_MOVES = 1000 };

void
cl_note_move(struct cl_play *play, const char *verb, cl_sym name)
{
	if (play->order.count < MOST_MOVES)
		CL_PUSH(play->order, cl_name(cl_internf("%s %s", verb, cl_name(name))));
}

void
cl_shuffle_in_play(const struct cl_play *play, cl_id_vec *ids)
{
	if (play->chance)
		cl_shuffle_ids(ids, play->chance);
}

/* In a play by chance, each actor may be slow. */
static bool
is_late(const struct cl_play *play)
{
	return play->chance && cl_random_below(play->chance, 3) == 0;
}

void
cl_set_phase(struct cl_play *play, cl_id job, enum cl_phase_of_pod phase)
{
	CL_EXTEND(play->pods, (size_t)job + 1);
	struct cl_pod *pod = &play->pods.at[job];
	int change = (phase == CL_POD_READY) - (pod->phase == CL_POD_READY);

	pod->phase = (uint8_t)phase;
	pod->disturbed = true;
	play->work++;
	if (pod->set == CL_NONE)
		return;
	struct cl_replica_set *set = &play->sets.at[pod->set];

	set->ready += change;
	set->fewest = CL_MIN(set->fewest, set->ready);
	set->is_disturbed = true;
	/* Other controllers just make a lost pod again. These wait for others, or give up. */
	if (phase <= CL_POD_EVICTED && !set->is_active && set->controller &&
	    (set->controller->type == CL_STATEFUL_SET || set->controller->counts_evictions)) {
		set->is_active = true;
		CL_PUSH(play->active, pod->set);
	}
}

static void
await_scheduler(struct cl_play *play, cl_id job)
{
	cl_set_phase(play, job, CL_POD_PENDING);
	play->pods.at[job].must_run = play->should_schedule = true;
}

void
cl_create_pod(struct cl_play *play, cl_id job)
{
	cl_revive(play->ledger, job);
	await_scheduler(play, job);
	cl_note_move(play, "create", cl_job_at(play->ledger, job)->name);
}

void
cl_create_pod_like(struct cl_play *play, cl_id like)
{
	cl_id job = cl_add_job_like(play->ledger, like, &play->copies),
	      set = play->pods.at[like].set;

	while (play->pods.count <= job)
		CL_PUSH(play->pods, (struct cl_pod){ .set = CL_NONE });
	play->pods.at[job].set = set;
	CL_PUSH(play->sets.at[set].pods, job);
	await_scheduler(play, job);
	cl_note_move(play, "create", cl_job_at(play->ledger, job)->name);
}

void
cl_delete_pod(struct cl_play *play, cl_id id)
{
	cl_ledger *ledger = play->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->state == CL_RUNNING) {
		cl_evict(ledger, id, cl_intern("rollout"),
		         cl_after(ledger->now, job->lifecycle->grace));
		CL_PUSH(play->leaving, id);
	} else if (job->state != CL_EVICTING) {
		cl_finish(ledger, id, CL_CANCELLED, false);
		play->should_schedule = true;
	}
	cl_set_phase(play, id, job->state == CL_EVICTING ? CL_POD_DELETED : CL_POD_ABSENT);
	play->pods.at[id].must_run = false;
	cl_note_move(play, "delete", job->name);
}

static void
follow_eviction(struct cl_play *play, cl_id id, const char *verb)
{
	const struct cl_job *job = cl_job_at(play->ledger, id);

	play->pods.at[id].must_run = true;
	cl_note_move(play, verb, job->name);
	if (cl_is_waiting(job))
		await_scheduler(play, id);
	else if (job->state != CL_RUNNING)
		cl_set_phase(play, id, cl_is_placed(job) ? CL_POD_EVICTED : CL_POD_ABSENT);
	if (cl_is_placed(job))
		CL_PUSH(play->leaving, id);
}

bool
cl_follow_outage(struct cl_play *play)
{
	struct cl_outage *outage = &play->outage;
	bool any = outage->stopped.count || outage->shrunk.count;

	CL_EACH (job, outage->stopped)
		follow_eviction(play, *job, "evict");
	CL_EACH (job, outage->shrunk)
		follow_eviction(play, *job, "shrink");
	CL_EACH (job, outage->daemons)
		if (*job < play->pods.count)
			play->pods.at[*job] = (struct cl_pod){ .set = CL_NONE };
	outage->stopped.count = outage->shrunk.count = outage->daemons.count = 0;
	return any;
}

static void
bind_pod(struct cl_play *play, cl_id id)
{
	cl_ledger *ledger = play->ledger;
	struct cl_job *job = cl_edit_job(ledger, id);
	cl_id node = CL_NONE;

	job->state = CL_RUNNING;
	cl_bind_volumes(ledger, id);
	job->start = ledger->now;
	job->rank = 0;
	cl_queue_changed(ledger, id);
	CL_EACH_JOB_ALLOC (alloc, ledger, id) {
		node = CL_MIN(node, alloc->node);
		if (cl_node_at(ledger, alloc->node)->draining && !job->constraints->daemon)
			play->returned = id;
	}
	cl_set_phase(play, id, job->extra->unready ? CL_POD_UNREADY : CL_POD_STARTING);
	CL_PUSH(play->starting, id);
	if (play->order.count < MOST_MOVES)
		cl_note_move(play, cl_name(cl_internf("bind %s to", cl_name(job->name))),
		             cl_node_at(ledger, node)->name);
}

static int
higher_priority_first(const void *first, const void *second, void *ledger)
{
	return CL_COMPARE(cl_job_at(ledger, *(const cl_id *)second)->priority,
	                  cl_job_at(ledger, *(const cl_id *)first)->priority);
}

/* Pods of one priority reach the scheduler in any order, by backoff and by their controllers. */
static void
rank_by_chance(struct cl_play *play, cl_id_vec *queue)
{
	cl_shuffle_in_play(play, queue);
	cl_sort(queue->at, queue->count, sizeof(cl_id), higher_priority_first, play->ledger);
	for (size_t i = 0; i < queue->count; i++) {
		cl_edit_job(play->ledger, queue->at[i])->rank = (uint32_t)i + 1;
		cl_queue_changed(play->ledger, queue->at[i]);
	}
}

static void
follow_preemption(struct cl_play *play, const struct cl_plan *plan)
{
	CL_EACH (victim, plan->victims) {
		if (cl_phase_of(play, *victim) <= CL_POD_PENDING)
			continue;
		if (play->budgets && cl_phase_of(play, *victim) == CL_POD_READY)
			cl_budgets_lose(play->budgets, *victim,
			                cl_job_at(play->ledger, *victim)->tasks);
		follow_eviction(play, *victim, "preempt");
	}
}

static void
schedule(struct cl_play *play)
{
	const struct cl_run run = { .ledger = play->ledger, .placer = play->placer };
	cl_ids listed = cl_queue(play->ledger);
	cl_id_vec queue = { 0 };
	struct cl_error ignored; /* only options make a stage fail, and these are its defaults */

	CL_EACH (job, listed)
		CL_PUSH(queue, *job);
	if (play->chance && queue.count > 1)
		rank_by_chance(play, &queue);
	if (queue.count)
		play->stage->run(&run, play->stage->defaults, &ignored);
	play->should_schedule = false;
	play->work += (int64_t)(queue.count * (1 + play->ledger->words));
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(play->ledger, *id);

		if (job->state == CL_ASSIGNED)
			bind_pod(play, *id);
		else if (job->extra->plan)
			follow_preemption(play, job->extra->plan);
	}
	free(queue.at);
}

static void
terminate(struct cl_play *play, cl_id id)
{
	cl_ledger *ledger = play->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_id set = play->pods.at[id].set;

	play->should_schedule = true;
	if (job->state != CL_EVICTING) {
		cl_release_leaving(ledger, id);
		return;
	}
	if (cl_phase_of(play, id) == CL_POD_EVICTED &&
	    (set == CL_NONE || !play->sets.at[set].slots.count))
		cl_requeue(ledger, id);
	else
		cl_finish(ledger, id, CL_CANCELLED, true);
	if (cl_is_waiting(job))
		await_scheduler(play, id);
	else
		cl_set_phase(play, id, CL_POD_ABSENT);
}

/* A daemon tolerates such a node, but no kubelet there will start it. */
static bool
is_on_silent_node(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		CL_EACH (taint, cl_node_at(ledger, alloc->node)->taints)
			if (cl_is_listed(cl_name(taint->key),
			                 " " CL_CONDITION "not-ready " CL_CONDITION "unreachable "))
				return true;
	return false;
}

static void
become_ready(struct cl_play *play, cl_id job)
{
	if (cl_phase_of(play, job) != CL_POD_STARTING)
		return;
	if (is_on_silent_node(play->ledger, job)) {
		cl_edit_extra(play->ledger, job)->unready =
			cl_intern(CL_STILL_PENDING "its node is not ready");
		cl_set_phase(play, job, CL_POD_UNREADY);
		return;
	}
	cl_set_phase(play, job, CL_POD_READY);
	if (play->budgets)
		cl_budgets_regain(play->budgets, job, cl_held_tasks(play->ledger, job, false));
}

/* Each job that is on time is taken off the list. */
static void
run_kubelets(struct cl_play *play, cl_id_vec *jobs, void (*act)(struct cl_play *, cl_id job))
{
	size_t late = 0;

	CL_EACH (job, *jobs) {
		if (is_late(play))
			jobs->at[late++] = *job;
		else
			act(play, *job);
	}
	jobs->count = late;
}

void
cl_settle(struct cl_play *play)
{
	while (play->returned == CL_NONE) {
		for (size_t i = 0; i < play->active.count; i++)
			cl_reconcile(play, &play->sets.at[play->active.at[i]]);
		cl_evict_once(play);
		if (!play->should_schedule && !play->starting.count && !play->leaving.count)
			return;
		if (++play->steps > play->most_steps) {
			play->gave_up = true;
			return;
		}
		if (play->should_schedule && !is_late(play))
			schedule(play);
		run_kubelets(play, &play->leaving, terminate);
		run_kubelets(play, &play->starting, become_ready);
	}
}
