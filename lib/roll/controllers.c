/* What the Deployment, StatefulSet and DaemonSet controllers of Kubernetes do in one turn. */
#include "roll/play.h"

static bool
is_active(const struct cl_play *play, cl_id job)
{
	return cl_phase_of(play, job) >= CL_POD_EVICTED;
}

static bool
is_current(const struct cl_play *play, const struct cl_controller *controller, cl_id job)
{
	return controller->type == CL_REPLICA_SET || controller->type == CL_BATCH_JOB ||
	       cl_job_at(play->ledger, job)->lifecycle->revision == controller->revision;
}

bool
cl_is_awaited(const struct cl_play *play, cl_id job)
{
	return cl_phase_of(play, job) == CL_POD_ABSENT && !play->pods.at[job].disturbed &&
	       cl_job_at(play->ledger, job)->extra->release == CL_ADDED;
}

static int64_t
portion_or(struct cl_portion given, struct cl_portion usual, int64_t whole, bool round_up)
{
	return cl_portion_of(given.value == CL_UNSET ? usual : given, whole, round_up);
}

static cl_id
node_of(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (!alloc->planned)
			return alloc->node;
	return CL_NONE;
}

/* Deployments and ReplicaSets. Each count is by whether the pods are current. */

struct counts {
	int64_t active[2], ready[2], terminating[2];
};

static struct counts
count_pods(const struct cl_play *play, const struct cl_replica_set *set)
{
	struct counts counts = { 0 };

	CL_EACH (job, set->pods) {
		bool current = is_current(play, set->controller, *job);

		counts.active[current] += is_active(play, *job);
		counts.ready[current] += cl_phase_of(play, *job) == CL_POD_READY;
		counts.terminating[current] += cl_phase_of(play, *job) == CL_POD_DELETED;
	}
	return counts;
}

static void
scale_up(struct cl_play *play, struct cl_replica_set *set, bool current, int64_t count)
{
	cl_id like = CL_NONE;

	for (size_t i = 0; i < set->pods.count && count > 0; i++) {
		cl_id job = set->pods.at[i];

		if (is_current(play, set->controller, job) != current)
			continue;
		like = like == CL_NONE ? job : like;
		if (cl_is_awaited(play, job)) {
			cl_create_pod(play, job);
			count--;
		}
	}
	set->lacks_template |= count > 0 && like == CL_NONE;
	for (; count > 0 && like != CL_NONE; count--)
		cl_create_pod_like(play, like);
}

struct deletion {
	const struct cl_play *play;
	struct cl_map neighbours; /* the set's active pods on each node */
};

/*
 * The ReplicaSet controller's order: pending, then unready, the lowest deletion cost, the most
 * pods on its node, and the newest. It rounds ages to a power of two, so they often tie.
 */
static int
first_to_delete(const void *first, const void *second, void *context)
{
	struct deletion *deletion = context;
	const struct cl_play *play = deletion->play;
	cl_id a = *(const cl_id *)first, b = *(const cl_id *)second;
	const struct cl_job *x = cl_job_at(play->ledger, a), *y = cl_job_at(play->ledger, b);
	uint64_t beside_a = *cl_map_get(&deletion->neighbours, node_of(play->ledger, a));
	uint64_t beside_b = *cl_map_get(&deletion->neighbours, node_of(play->ledger, b));

	if (cl_phase_of(play, a) != cl_phase_of(play, b))
		return CL_COMPARE(cl_phase_of(play, a), cl_phase_of(play, b));
	if (x->extra->deletion_cost != y->extra->deletion_cost)
		return CL_COMPARE(x->extra->deletion_cost, y->extra->deletion_cost);
	if (beside_a != beside_b)
		return CL_COMPARE(beside_b, beside_a);
	return play->chance ? 0 : CL_COMPARE(y->start, x->start);
}

static void
scale_down(struct cl_play *play, struct cl_replica_set *set, bool current, int64_t count)
{
	struct deletion deletion = { .play = play };
	cl_id_vec jobs = { 0 };

	if (count <= 0)
		return;
	CL_EACH (job, set->pods) {
		if (!is_active(play, *job))
			continue;
		++*cl_map_put(&deletion.neighbours, node_of(play->ledger, *job));
		if (is_current(play, set->controller, *job) == current)
			CL_PUSH(jobs, *job);
	}
	cl_shuffle_in_play(play, &jobs);
	cl_sort(jobs.at, jobs.count, sizeof(cl_id), first_to_delete, &deletion);
	for (size_t i = 0; i < CL_MIN(jobs.count, (size_t)count); i++)
		cl_delete_pod(play, jobs.at[i]);
	cl_map_free(&deletion.neighbours);
	free(jobs.at);
}

static void
scale(struct cl_play *play, struct cl_replica_set *set, bool current, int64_t more)
{
	scale_up(play, set, current, more);
	scale_down(play, set, current, -more);
}

/* One sync of a rolling update. Returns whether it changed either count. */
static bool
roll_deployment(struct cl_play *play, struct cl_replica_set *set)
{
	const struct cl_portion quarter = { 25, true };
	const struct cl_controller *controller = set->controller;
	struct counts counts = count_pods(play, set);
	int64_t wanted = controller->replicas, old = counts.active[false],
		new = counts.active[true];
	int64_t surge = portion_or(controller->max_surge, quarter, wanted, true);
	int64_t unavailable = portion_or(controller->max_unavailable, quarter, wanted, false);
	int64_t least = wanted - CL_MIN(surge || unavailable ? unavailable : 1, wanted);
	int64_t more = new > wanted ? wanted - new
	                            : CL_MAX(0, CL_MIN(wanted - new, wanted + surge - old - new));
	size_t before = set->pods.count;

	if (more) {
		scale(play, set, true, more);
		return !set->lacks_template || set->pods.count > before;
	}
	/* Old pods that are not ready cost no availability, but may not outrun the new ones. */
	int64_t most = old + counts.ready[true] - least;
	int64_t spare = CL_MAX(0, counts.ready[false] + counts.ready[true] - least);
	int64_t fewer = most > 0 ? CL_MIN(old, CL_MIN(most, old - counts.ready[false]) + spare) : 0;

	scale_down(play, set, false, fewer);
	return fewer > 0;
}

static bool
has_failed(const struct cl_play *play, const struct cl_replica_set *set)
{
	int64_t shared = set->controller->retries, failures = 0;

	if (!set->controller->counts_evictions)
		return false;
	CL_EACH (id, set->pods) {
		const struct cl_job *job = cl_job_at(play->ledger, *id);

		failures = (shared ? failures : 0) + (int64_t)job->extra->evictions.count;
		if (failures > (shared ? shared : job->lifecycle->retries))
			return true;
	}
	return false;
}

/* A Job that fails takes all its pods with it. */
static void
reconcile_job(struct cl_play *play, struct cl_replica_set *set)
{
	bool failed = has_failed(play, set);

	CL_EACH (job, set->pods) {
		if (cl_is_awaited(play, *job)) {
			cl_create_pod(play, *job);
		} else if (failed && is_active(play, *job)) {
			cl_delete_pod(play, *job);
			play->pods.at[*job].must_run = true;
		}
	}
}

static void
reconcile_deployment(struct cl_play *play, struct cl_replica_set *set)
{
	const struct cl_controller *controller = set->controller;
	struct counts counts = count_pods(play, set);
	int64_t missing = controller->replicas - counts.active[true];

	if (!counts.active[false] &&
	    (controller->strategy != CL_RECREATE || !counts.terminating[false])) {
		scale(play, set, true, controller->paused && !counts.active[true] ? 0 : missing);
	} else if (!controller->paused && controller->strategy == CL_RECREATE) {
		scale_down(play, set, false, counts.active[false]);
	} else if (!controller->paused) {
		while (roll_deployment(play, set))
			continue;
	}
}

void
cl_scale_before_rollout(struct cl_play *play, struct cl_replica_set *set)
{
	if (set->controller->type != CL_DEPLOYMENT)
		return;
	struct counts counts = count_pods(play, set);

	if (counts.active[false] && !counts.active[true])
		scale(play, set, false, set->controller->replicas - counts.active[false]);
}

/* StatefulSets and DaemonSets, which keep one pod in each slot. */

static cl_id
pod_in(const struct cl_play *play, const struct cl_slot *slot)
{
	return cl_phase_of(play, slot->old) != CL_POD_ABSENT || slot->new == CL_NONE ? slot->old
	                                                                             : slot->new;
}

static void
fill_slot(struct cl_play *play, const struct cl_slot *slot)
{
	if (slot->old != CL_NONE && slot->new != CL_NONE)
		play->pods.at[slot->old].must_run = false;
	cl_create_pod(play, pod_in(play, slot));
}

static bool
is_wanted(const struct cl_controller *controller, const struct cl_slot *slot)
{
	return slot->key >= controller->first_ordinal &&
	       slot->key < controller->first_ordinal + controller->replicas;
}

/* Kueue admits the first pod only with quota for all, so in a play they ask for it together. */
static bool
awaits_admission(const struct cl_play *play, cl_id id)
{
	const struct cl_job *job = cl_job_at(play->ledger, id);

	return job->state == CL_QUEUED && job->gang != CL_NONE && job->extra->workload;
}

/* Returns whether the update may go on. In order, it waits for each pod before the next. */
static bool
fill_and_trim(struct cl_play *play, struct cl_replica_set *set)
{
	const struct cl_controller *controller = set->controller;
	bool waits = false;

	CL_EACH (slot, set->slots) {
		if (!is_wanted(controller, slot))
			continue;
		if (cl_phase_of(play, pod_in(play, slot)) == CL_POD_ABSENT)
			fill_slot(play, slot);
		waits |= !controller->parallel &&
		         cl_phase_of(play, pod_in(play, slot)) != CL_POD_READY;
		if (waits && !awaits_admission(play, pod_in(play, slot)))
			break;
	}
	if (waits)
		return false;
	for (size_t i = set->slots.count; i-- > 0;) {
		const struct cl_slot *slot = &set->slots.at[i];
		cl_id pod = pod_in(play, slot);

		if (is_wanted(controller, slot))
			continue;
		if (is_active(play, pod))
			cl_delete_pod(play, pod);
		if (!controller->parallel && cl_phase_of(play, pod) != CL_POD_ABSENT)
			return false;
	}
	return true;
}

/* From the highest ordinal down. Only with max_unavailable does it count the pods below. */
static void
reconcile_stateful_set(struct cl_play *play, struct cl_replica_set *set)
{
	const struct cl_controller *controller = set->controller;
	int64_t left =
		CL_MAX(1, portion_or(controller->max_unavailable, (struct cl_portion){ 1, false },
	                             controller->replicas, false));
	bool counts_all = left > 1;

	if (!fill_and_trim(play, set) || controller->strategy == CL_ON_DELETE)
		return;
	CL_EACH (slot, set->slots)
		left -= counts_all && is_wanted(controller, slot) &&
		        cl_phase_of(play, pod_in(play, slot)) != CL_POD_READY;
	for (size_t i = set->slots.count; left > 0 && i-- > 0;) {
		const struct cl_slot *slot = &set->slots.at[i];

		if (!is_wanted(controller, slot) ||
		    slot->key - controller->first_ordinal < controller->partition)
			continue;
		if (slot->new != CL_NONE && is_active(play, slot->old)) {
			cl_delete_pod(play, slot->old);
			left--;
		} else if (!counts_all && cl_phase_of(play, pod_in(play, slot)) != CL_POD_READY) {
			return;
		}
	}
}

/* What needs no allowance. Returns whether the node then counts against it. */
static bool
tend_daemon(struct cl_play *play, const struct cl_slot *slot, bool surges)
{
	enum cl_phase_of_pod old = cl_phase_of(play, slot->old), new = cl_phase_of(play, slot->new);

	if (slot->new == CL_NONE) {
		if (is_active(play, slot->old) &&
		    cl_job_at(play->ledger, slot->old)->extra->release == CL_REPLACED)
			cl_delete_pod(play, slot->old);
		else if (old == CL_POD_ABSENT && play->pods.at[slot->old].must_run)
			fill_slot(play, slot);
		return false;
	}
	if (is_active(play, slot->old) && (new == CL_POD_READY || (!surges && old != CL_POD_READY)))
		cl_delete_pod(play, slot->old);
	else if (new == CL_POD_ABSENT && old == CL_POD_ABSENT)
		fill_slot(play, slot);
	else if (new == CL_POD_ABSENT && surges &&old != CL_POD_READY)
		cl_create_pod(play, slot->new);
	if (surges)
		return is_active(play, slot->old) && is_active(play, slot->new);
	return cl_phase_of(play, pod_in(play, slot)) != CL_POD_READY;
}

static void
reconcile_daemon_set(struct cl_play *play, struct cl_replica_set *set)
{
	const struct cl_controller *controller = set->controller;
	int64_t nodes = 0;
	cl_id_vec next = { 0 };

	CL_EACH (slot, set->slots)
		nodes += slot->new != CL_NONE;
	int64_t surge = portion_or(controller->max_surge, (struct cl_portion){ 0 }, nodes, true);
	int64_t left = surge ? surge
	                     : CL_MAX(1, portion_or(controller->max_unavailable,
	                                            (struct cl_portion){ 1, false }, nodes, true));

	CL_EACH (slot, set->slots) {
		left -= tend_daemon(play, slot, surge > 0);
		if (slot->new != CL_NONE && cl_phase_of(play, slot->old) == CL_POD_READY &&
		    !is_active(play, slot->new))
			CL_PUSH(next, surge ? slot->new : slot->old);
	}
	cl_shuffle_in_play(play, &next);
	for (size_t i = 0; i < next.count && left-- > 0; i++)
		(surge ? cl_create_pod : cl_delete_pod)(play, next.at[i]);
	free(next.at);
}

void
cl_reconcile(struct cl_play *play, struct cl_replica_set *set)
{
	play->work += (int64_t)set->pods.count / 8;
	if (set->controller->type == CL_STATEFUL_SET)
		reconcile_stateful_set(play, set);
	else if (set->controller->type == CL_DAEMON_SET)
		reconcile_daemon_set(play, set);
	else if (set->controller->type == CL_BATCH_JOB)
		reconcile_job(play, set);
	else
		reconcile_deployment(play, set);
}

/* CL_UNSET if the records do not say. */
static int64_t
key_of(const struct cl_play *play, const struct cl_controller *controller, cl_id id)
{
	const struct cl_job *job = cl_job_at(play->ledger, id);
	const struct cl_kube_pod *pod = job->constraints->kube;
	cl_id node = node_of(play->ledger, id);

	if (controller->type == CL_STATEFUL_SET)
		return job->extra->ordinal;
	if (node == CL_NONE && pod && pod->named_nodes.count)
		node = cl_model_find(play->ledger->model, CL_KIND_NODE, pod->named_nodes.at[0]);
	return node == CL_NONE ? CL_UNSET : (int64_t)node;
}

static int
by_key(const void *a, const void *b)
{
	return CL_COMPARE(((const struct cl_slot *)a)->key, ((const struct cl_slot *)b)->key);
}

static void
list_slots(const struct cl_play *play, struct cl_replica_set *set)
{
	struct cl_map places = { 0 };

	CL_EACH (job, set->pods) {
		int64_t key = key_of(play, set->controller, *job);

		/* A terminating daemon has a successor already, which waits for no slot. */
		if (key == CL_UNSET || cl_phase_of(play, *job) == CL_POD_DELETED)
			continue;
		uint64_t *place = cl_map_put(&places, (uint64_t)key);

		if (!*place) {
			CL_PUSH(set->slots, (struct cl_slot){ key, CL_NONE, CL_NONE });
			*place = set->slots.count;
		}
		struct cl_slot *slot = &set->slots.at[*place - 1];
		bool is_replaced = cl_job_at(play->ledger, *job)->extra->release == CL_REPLACED;

		*(!is_replaced && is_current(play, set->controller, *job) ? &slot->new
		                                                          : &slot->old) = *job;
	}
	CL_SORT(set->slots, by_key);
	cl_map_free(&places);
}

void
cl_open_set(struct cl_play *play, struct cl_replica_set *set)
{
	const struct cl_controller *controller = set->controller;

	if (controller->type == CL_STATEFUL_SET || controller->type == CL_DAEMON_SET)
		list_slots(play, set);
	/* A dump may have caught a rollout under way. */
	set->is_rolling =
		!play->change->alone &&
		(controller->released || count_pods(play, set).active[false] ||
	         has_failed(play, set) ||
	         (controller->type == CL_STATEFUL_SET &&
	          CL_ANY(job, set->pods, play->pods.at[*job].must_run && !is_active(play, *job))));
}

const char *
cl_stall_of(const struct cl_play *play, const struct cl_replica_set *set)
{
	const struct cl_controller *controller = set->controller;
	int64_t wanted = 0, ready = 0, old = 0;

	CL_EACH (slot, set->slots) {
		bool counts = slot->new != CL_NONE &&
		              (controller->type == CL_DAEMON_SET || is_wanted(controller, slot));

		wanted += counts;
		ready += counts && cl_phase_of(play, slot->new) == CL_POD_READY;
		old += is_active(play, slot->old) &&
		       (counts ||
		        cl_job_at(play->ledger, slot->old)->extra->release == CL_REPLACED);
	}
	if (controller->type <= CL_REPLICA_SET) {
		struct counts counts = count_pods(play, set);

		wanted = controller->replicas;
		ready = counts.ready[true];
		old = counts.active[false];
	}
	if (ready >= wanted && !old)
		return NULL;
	return cl_name(cl_internf("%s %s with %lld of %lld new pods ready, and %lld old",
	                          cl_name(set->name), controller->paused ? "is paused" : "sticks",
	                          (long long)ready, (long long)wanted, (long long)old));
}
