/* Finds each pod's workload, and makes a job of the pods that a workload has yet to get. */
#include "import/kube/kueue/queue.h"
#include "import/kube/kueue/workload.h"
#include "import/kube/read/controller.h"

#define LABEL(name) "kueue.x-k8s.io/" name

/* A pod, its Job, that one's JobSet and its TrainJob. A pod group has at most so many shapes. */
enum { MOST_OWNERS = 4, MOST_ROLES = 18 };

struct member {
	struct kube_pod *pod;
	struct kube_workload *workload;
	struct kube_pod_set *set;
};

struct roster {
	struct kube *kube;
	CL_VEC(struct member) members;
	struct kube_index implied; /* workloads, by what implies them */
};

static struct kube_workload *
owned_by(const struct kube *kube, struct kube_ref owner)
{
	const struct kube_link *link =
		owner.kind ? kube_index_first(&kube->workloads, kube_ref_key(owner)) : NULL;

	return link ? link->object : NULL;
}

/* Kueue gives a new object with no label to the LocalQueue "default", if there is one. */
static cl_sym
queue_of(const struct kube *kube, const struct kube_meta *meta)
{
	cl_sym name = kube_label(meta->labels, LABEL("queue-name"));

	if (name || meta->live || !kube->tables[KUBE_LOCAL_QUEUES].count)
		return name;
	name = cl_intern("default");
	return kube_find(kube, KUBE_LOCAL_QUEUES, "LocalQueue",
	                 kube_qualify(meta->namespace, name)) &&
	                       kube_kueue_manages(kube, meta) != CL_NO
	               ? name
	               : 0;
}

/* What Kueue passes over runs with no quota, or is never resumed. */
static void
doubt_unmanaged(struct kube *kube, const struct kube_meta *meta)
{
	if (meta->live || !queue_of(kube, meta) || kube_kueue_manages(kube, meta) == CL_YES)
		return;
	cl_sym rule = cl_internf("a %s in namespace %s, which Kueue may not be set to manage",
	                         cl_name(meta->self.kind), cl_name(meta->namespace));

	if (!CL_ANY(each, kube->unmodelled, *each == rule))
		CL_PUSH(kube->unmodelled, rule);
}

/* With no Workload, labels say what one would. */
static void
read_labels(const struct kube *kube, struct kube_workload *workload, const struct kube_meta *meta)
{
	cl_sym limit = kube_label(meta->labels, LABEL("max-exec-time-seconds"));
	int64_t seconds;

	workload->local_queue = queue_of(kube, meta);
	if (workload->local_queue && workload->is_miscounted)
		cl_unmodelled_add(&workload->unmodelled,
		                  cl_intern("a Ray group whose replicas are out of its bounds"));
	workload->priority_class = kube_label(meta->labels, LABEL("priority-class"));
	if (limit && cl_label_integer(limit, &seconds) && seconds > 0 && seconds <= INT32_MAX)
		workload->time_limit = seconds * CL_SECOND;
}

static void
doubt_change(struct kube *kube, const struct kube_meta *meta)
{
	if (!meta->recalled)
		CL_PUSH(kube->unmodelled, cl_internf("a change to %s %s", cl_name(meta->self.kind),
		                                     cl_name(meta->self.id)));
}

static void
review_batch(struct kube *kube, struct kube_workload *workload)
{
	const struct kube_meta *meta = &workload->meta;

	read_labels(kube, workload, meta);
	doubt_unmanaged(kube, meta);
	if (meta->before)
		doubt_change(kube, meta);
}

/* Kueue refuses most changes to what has a Workload, and queues it anew for the others. */
static void
review_controller(struct kube *kube, const struct kube_controller *controller)
{
	const struct kube_controller *live = (const void *)controller->meta.before;

	doubt_unmanaged(kube, &controller->meta);
	if (controller->has_workload && live &&
	    (live->revision != controller->revision || live->replicas != controller->replicas))
		doubt_change(kube, &controller->meta);
}

void
kube_claim_jobs(struct kube *kube)
{
	KUBE_EACH (struct kube_workload, workload, kube, KUBE_WORKLOADS) {
		if (workload->kind == KUBE_WORKLOAD && !workload->finished)
			kube_index_add(&kube->workloads, kube_ref_key(workload->meta.owner),
			               workload);
		if (workload->runtime)
			kube_apply_runtime(kube, workload);
		if (workload->kind == KUBE_BATCH || workload->kind == KUBE_GROUPS)
			review_batch(kube, workload);
		kube_settle_priority(kube, workload);
	}
	KUBE_EACH (struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		controller->has_workload = owned_by(kube, controller->meta.self) ||
		                           owned_by(kube, controller->meta.owner);
		controller->queue = queue_of(kube, &controller->meta);
		review_controller(kube, controller);
	}
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		doubt_unmanaged(kube, &pod->meta);
}

/* A Workload of one of the pod's owners, or else the highest that stands in for one. */
static struct kube_workload *
workload_above(const struct kube *kube, const struct kube_meta *pod)
{
	cl_sym set = kube_label(pod->labels, KUBE_JOB_SET_NAME);
	struct kube_workload *found = owned_by(kube, pod->self), *batch = NULL;
	struct kube_ref owner = pod->owner;

	if (set)
		owner = (struct kube_ref){ cl_intern("JobSet"), kube_qualify(pod->namespace, set) };
	for (int i = 1; i < MOST_OWNERS && !found && owner.kind; i++) {
		struct kube_workload *object = kube_find_ref(kube, KUBE_WORKLOADS, owner);
		const struct kube_meta *meta =
			object ? &object->meta : kube_find_ref(kube, KUBE_CONTROLLERS, owner);

		found = owned_by(kube, owner);
		if (object && object->kind == KUBE_BATCH && object->local_queue &&
		    object->set_count)
			batch = object;
		owner = meta ? meta->owner : (struct kube_ref){ 0 };
	}
	return found ? found : batch;
}

static struct kube_workload *
workload_of(const struct kube *kube, const struct kube_pod *pod)
{
	cl_sym name =
		pod->annotations->workload ? pod->annotations->workload : pod->annotations->peers;
	struct kube_workload *workload = NULL;

	if (!kube->tables[KUBE_WORKLOADS].count)
		return NULL;
	if (name)
		workload = kube_find(kube, KUBE_WORKLOADS, "Workload",
		                     kube_qualify(pod->meta.namespace, name));
	if (!workload)
		workload = workload_above(kube, &pod->meta);
	return workload && !workload->finished ? workload : NULL;
}

/* A pod group, a Job and a StatefulSet are admitted whole, and any other pod by itself. */
static struct kube_workload *
implied_by(struct roster *roster, const struct kube_pod *pod)
{
	struct kube *kube = roster->kube;
	const struct kube_controller *controller = kube_controller_of(kube, &pod->meta);
	bool is_own = !controller || !controller->queue ||
	              (!kube_label(controller->meta.labels, LABEL("queue-name")) &&
	               kube_label(pod->meta.labels, LABEL("queue-name")));
	const struct kube_meta *labelled = is_own ? &pod->meta : &controller->meta;
	struct kube_meta meta = pod->meta;

	if (!queue_of(kube, labelled))
		return NULL;
	if (pod->annotations->peers)
		meta.self =
			(struct kube_ref){ cl_intern("Workload"),
			                   kube_qualify(meta.namespace, pod->annotations->peers) };
	else if (!is_own && (controller->kind == KUBE_STATEFUL_SET || controller->kind >= KUBE_JOB))
		meta = controller->meta;
	KUBE_EACH_UNDER (struct kube_workload, known, &roster->implied, kube_ref_key(meta.self))
		return known;
	struct kube_workload *workload = cl_arena_copy(
		&kube->arena, &(struct kube_workload){ .meta = meta }, sizeof(*workload));

	kube_blank_workload(kube, workload, KUBE_IMPLIED, pod->annotations->peers ? MOST_ROLES : 0);
	read_labels(kube, workload, labelled);
	workload->pod_priority_class = pod->spec->priority_class;
	kube_settle_priority(kube, workload);
	kube_index_add(&roster->implied, kube_ref_key(meta.self), workload);
	return workload;
}

static struct kube_pod_set *
set_of(struct kube_workload *workload, const struct kube_pod *pod)
{
	cl_sym name = kube_label(pod->meta.labels, LABEL("podset"));
	cl_amounts requests = kube_requests(pod->spec);
	size_t count = workload->set_count;

	for (size_t i = 0; i < count; i++)
		if (workload->sets[i].name == name)
			return &workload->sets[i];
	for (size_t i = 0; i < count; i++)
		if (kube_requests(workload->sets[i].spec).at == requests.at &&
		    (workload->kind == KUBE_IMPLIED
		             ? workload->sets[i].spec->require.at == pod->spec->require.at
		             : workload->sets[i].pods < workload->sets[i].count))
			return &workload->sets[i];
	if (workload->kind != KUBE_IMPLIED ||
	    (count && (!pod->annotations->peers || count == MOST_ROLES)))
		return workload->sets;
	workload->sets[count] = (struct kube_pod_set){
		.name = count ? cl_internf("role-%zu", count) : cl_intern("main"),
		.spec = pod->spec,
		.annotations = pod->annotations,
	};
	return &workload->sets[workload->set_count++];
}

static void
enlist(struct roster *roster, struct kube_pod *pod, struct kube_workload *workload,
       struct kube_pod_set *set)
{
	workload->waiting += pod->state == CL_QUEUED;
	CL_PUSH(roster->members, (struct member){ pod, workload, set });
}

/* Kueue takes away the pods of a Workload that it has evicted, and later makes them all again. */
static void
evict(struct kube_pod *pod)
{
	if (pod->state == CL_RUNNING)
		pod->state = CL_EVICTING;
	else if (pod->state == CL_QUEUED && !pod->spec->gated)
		pod->state = CL_CANCELLED;
	pod->returns = false;
}

/* A Workload holds quota for the pod that follows one that is going, and not for both. */
static void
find_place(struct roster *roster, struct kube_pod *pod)
{
	struct kube_workload *workload = workload_of(roster->kube, pod);

	if (!workload && !(workload = implied_by(roster, pod)))
		return;
	struct kube_pod_set *set = set_of(workload, pod);

	if (workload->evicted)
		evict(pod);
	bool stays = kube_is_active(pod) || pod->returns;

	workload->pods += stays || (pod->state == CL_COMPLETED && workload->kind == KUBE_IMPLIED);
	/* Only a Job makes another pod for one that has succeeded. */
	set->pods += stays || (pod->state == CL_COMPLETED && workload->admitted &&
	                       !kube_sym_is(pod->meta.owner.kind, "Job"));
	set->count += stays && workload->kind == KUBE_IMPLIED ? CL_MAX(pod->tasks, 1) : 0;
	if (stays || workload->kind != KUBE_WORKLOAD ||
	    (pod->state == CL_EVICTING && workload->evicted && workload->admitted_to))
		enlist(roster, pod, workload, set);
}

static void
add_set(struct roster *roster, struct kube_workload *workload, struct kube_pod_set *set)
{
	struct kube_pod pod = kube_pod_default(workload->meta, set->spec, set->annotations);

	if (workload->kind != KUBE_WORKLOAD || !pod.meta.owner.kind)
		pod.meta.owner = pod.meta.self;
	pod.meta.self.kind = cl_intern("Pod");
	pod.meta.labels = set->labels;
	pod.meta.live = false;
	pod.meta.before = NULL;
	pod.meta.excerpt = NULL;
	pod.meta.table = KUBE_PODS;
	pod.release = workload->meta.live ? CL_NOT_RELEASED : CL_ADDED;
	pod.tasks = set->count - set->pods;
	pod.min = set->min < pod.tasks && !set->pods ? set->min : 0;
	if (workload->set_count > 1)
		pod.meta.name = cl_internf("%s/%s", cl_name(pod.meta.name), cl_name(set->name));
	enlist(roster, kube_add_pod(roster->kube, &pod, pod.meta.name), workload, set);
}

static void
add_sets(struct roster *roster, struct kube_workload *workload)
{
	for (size_t i = 0; i < workload->set_count; i++)
		if (workload->sets[i].count > workload->sets[i].pods)
			add_set(roster, workload, &workload->sets[i]);
}

static void
add_groups(struct roster *roster, const struct kube_workload *all)
{
	for (int64_t i = 0; i < all->replicas; i++) {
		struct kube_workload *group =
			cl_arena_copy(&roster->kube->arena, all, sizeof(*all));

		group->meta.name = cl_internf("%s-%lld", cl_name(all->meta.name), (long long)i);
		group->sets = cl_arena_copy(&roster->kube->arena, all->sets,
		                            all->set_count * sizeof(*all->sets));
		for (size_t j = 0; j < all->set_count; j++)
			group->sets[j].labels =
				cl_labels_with(all->sets[j].labels,
			                       cl_intern("leaderworkerset.sigs.k8s.io/group-index"),
			                       cl_internf("%lld", (long long)i));
		group->meta.self.id = kube_qualify(all->meta.namespace, group->meta.name);
		add_sets(roster, group);
	}
}

/* The pods or the Workload of a live object speak for it, if the input has them. */
static void
add_missing_pods(struct roster *roster, struct kube_workload *workload)
{
	struct kube *kube = roster->kube;
	const struct kube_meta *meta = &workload->meta;
	bool has_queue = workload->local_queue != 0;

	if (workload->finished || meta->recalled || workload->kind == KUBE_RUNTIME)
		return;
	if (workload->kind == KUBE_WORKLOAD) {
		add_sets(roster, workload);
		return;
	}
	if (meta->before || workload->pods || owned_by(kube, meta->self) ||
	    owned_by(kube, meta->owner) || kube_find_ref(kube, KUBE_WORKLOADS, meta->owner))
		return;
	if (workload->kind == KUBE_GROUPS && !meta->live)
		add_groups(roster, workload);
	else if (workload->kind == KUBE_BATCH &&
	         (has_queue || (!meta->live && !workload->suspended)))
		add_sets(roster, workload);
}

static void
join(struct kube *kube, const struct member *member)
{
	const struct kube_workload *workload = member->workload;
	struct kube_pod *pod = member->pod;
	int64_t wanted = pod->annotations->peer_count;

	CL_EACH (rule, workload->unmodelled)
		pod->spec = kube_spec_with_unmodelled(pod->spec, *rule);
	if (!workload->local_queue && workload->kind != KUBE_WORKLOAD)
		return;
	kube_join_workload(kube, pod, workload, member->set);
	if (workload->kind == KUBE_IMPLIED && pod->state == CL_QUEUED && workload->pods < wanted)
		pod->refusal = cl_internf("pod group %s has only %lld of its %lld pods",
		                          cl_name(workload->meta.self.id),
		                          (long long)workload->pods, (long long)wanted);
}

void
kube_enqueue(struct kube *kube)
{
	struct roster roster = { .kube = kube };

	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS)
		find_place(&roster, pod);
	KUBE_EACH (struct kube_workload, workload, kube, KUBE_WORKLOADS)
		add_missing_pods(&roster, workload);
	/* Those that have nodes take their domains first. */
	for (int placed = 1; placed >= 0; placed--)
		CL_EACH (member, roster.members)
			if ((member->pod->node != 0) == placed)
				join(kube, member);
	free(roster.members.at);
	kube_index_free(&roster.implied);
}
