/* Kueue's Workloads. One whose pods are in the input only says where those are charged. */
#include "import/kube/api/admission.h"
#include "import/kube/kueue/queue.h"
#include "import/kube/read/controller.h"

#define QUEUE_LABEL "kueue.x-k8s.io/queue-name"

static cl_sym
read_set_name(struct kube_reader *reader, const json_t *item)
{
	cl_sym name = kube_sym(reader, item, "name");

	return name ? name : cl_intern("main");
}

static void
read_topology_request(struct kube_reader *reader, const json_t *item, struct kube_pod_set *set)
{
	const json_t *request = kube_object(reader, item, "topologyRequest");
	struct kube_annotations annotations = *set->annotations;

	if (!request)
		return;
	annotations.within = kube_sym(reader, request, "required");
	annotations.prefer_within = kube_sym(reader, request, "preferred");
	set->annotations = cl_share(&annotations, sizeof(annotations));
	if (kube_is_set(reader, request, "podSetSliceRequiredTopology") ||
	    kube_is_set(reader, request, "podsetSliceRequiredTopologyConstraints") ||
	    kube_is_set(reader, request, "podSetGroupName"))
		set->spec = kube_spec_with_unmodelled(
			set->spec, cl_intern("a topology for slices or groups of pod sets"));
}

static void
read_progress(struct kube_reader *reader, struct kube_pod_set *set)
{
	KUBE_EACH_ITEM (item,
	                kube_objects(reader, reader->root, "status.admission.podSetAssignments")) {
		cl_labels flavors = kube_labels(reader, item, "flavors");

		if (read_set_name(reader, item) != set->name)
			continue;
		set->count = (int32_t)kube_count(reader, item, "count", set->count);
		set->min = 0;
		CL_EACH (flavor, flavors)
			set->flavors = cl_syms_with(set->flavors, flavor->value);
	}
	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, "status.reclaimablePods")) {
		int32_t done = (int32_t)kube_count(reader, item, "count", 0);

		if (read_set_name(reader, item) == set->name)
			set->count -= CL_MIN(done, set->count);
	}
}

static void
read_set(struct kube_reader *reader, const json_t *item, struct kube_pod_set *set)
{
	const json_t *template = kube_object(reader, item, "template");
	const json_t *spec = kube_object(reader, template, "spec");

	if (!spec)
		kube_fail(reader, item, "template.spec", "missing");
	set->name = read_set_name(reader, item);
	set->spec = kube_read_spec(reader, spec, NULL);
	set->annotations = kube_read_annotations(reader, template);
	set->labels = kube_labels(reader, template, "metadata.labels");
	set->count = (int32_t)kube_count(reader, item, "count", 1);
	set->min = (int32_t)kube_count(reader, item, "minCount", 0);
	read_topology_request(reader, item, set);
	read_progress(reader, set);
}

void
kube_read_workload(struct kube_reader *reader, void *object)
{
	enum { MAX_SETS = 64 }; /* Kueue allows fewer. */
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const json_t *sets = kube_objects(reader, spec, "podSets");
	int64_t seconds = kube_count(reader, spec, "maximumExecutionTimeSeconds", CL_UNSET);
	int64_t spent =
		kube_count(reader, reader->root, "status.accumulatedPastExecutionTimeSeconds", 0);
	struct kube_workload *workload = object;

	/* Version v1beta1 spells it so. */
	spent = kube_count(reader, reader->root, "status.accumulatedPastExexcutionTimeSeconds",
	                   spent);
	workload->finished = kube_condition(reader, "Finished") != NULL;
	workload->inactive = !kube_flag(reader, spec, "active", true) ||
	                     *kube_annotation(reader, reader->root, KUBE_ADMISSION_GATE);
	workload->requeue = kube_time(reader, reader->root, "status.requeueState.requeueAt");
	workload->local_queue = kube_sym(reader, spec, "queueName");
	workload->admitted_to = kube_sym(reader, reader->root, "status.admission.clusterQueue");
	workload->priority = kube_integer(reader, spec, "priority", CL_UNSET);
	workload->priority_class = kube_sym(reader, spec, "priorityClassRef.name");
	if (!workload->priority_class)
		workload->priority_class = kube_sym(reader, spec, "priorityClassName");
	workload->time_limit =
		seconds == CL_UNSET ? CL_UNSET : CL_MAX(seconds - spent, 1) * CL_SECOND;
	if (!json_array_size(sets) || json_array_size(sets) > MAX_SETS) {
		kube_fail(reader, reader->root, "spec.podSets", "expected from 1 to %d sets",
		          MAX_SETS);
		return;
	}
	workload->sets = cl_arena_alloc(&reader->kube->arena,
	                                json_array_size(sets) * sizeof(*workload->sets));
	KUBE_EACH_ITEM (item, sets)
		read_set(reader, item, &workload->sets[workload->set_count++]);
}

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
	cl_sym name = kube_label(meta->labels, QUEUE_LABEL);

	if (name || meta->live || !kube->tables[KUBE_LOCAL_QUEUES].count)
		return name;
	name = cl_intern("default");
	return kube_find(kube, KUBE_LOCAL_QUEUES, "LocalQueue", kube_qualify(meta->namespace, name))
	               ? name
	               : 0;
}

void
kube_claim_jobs(struct kube *kube)
{
	KUBE_EACH (struct kube_workload, workload, kube, KUBE_WORKLOADS)
		if (!workload->finished)
			kube_index_add(&kube->workloads, kube_ref_key(workload->meta.owner),
			               workload);
	KUBE_EACH (struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		controller->has_workload = owned_by(kube, controller->meta.self) ||
		                           owned_by(kube, controller->meta.owner);
		controller->queue = queue_of(kube, &controller->meta);
	}
}

static struct kube_workload *
workload_of(const struct kube *kube, const struct kube_pod *pod)
{
	const struct kube_meta *meta = &pod->meta;
	const struct kube_controller *controller =
		kube_find_ref(kube, KUBE_CONTROLLERS, meta->owner);
	cl_sym name =
		pod->annotations->workload ? pod->annotations->workload : pod->annotations->peers;
	cl_sym set = kube_label(meta->labels, "jobset.sigs.k8s.io/jobset-name");
	struct kube_ref owners[] = {
		meta->self,
		meta->owner,
		controller ? controller->meta.owner : meta->owner,
		{ cl_intern("JobSet"), set ? kube_qualify(meta->namespace, set) : 0 },
	};
	struct kube_workload *workload = name ? kube_find(kube, KUBE_WORKLOADS, "Workload",
	                                                  kube_qualify(meta->namespace, name))
	                                      : NULL;

	for (size_t i = 0; i < CL_COUNT(owners) && !workload; i++)
		workload = owned_by(kube, owners[i]);
	return workload && !workload->finished ? workload : NULL;
}

static void
check_namespace(struct kube *kube, struct kube_pod *pod, const struct kube_queue *queue)
{
	cl_sym namespace = pod->meta.namespace;
	enum cl_answer selected = kube_selects_namespace(kube, queue->namespaces, namespace);

	if (selected == CL_MAYBE)
		pod->spec =
			kube_spec_with_unmodelled(pod->spec, kube_missing("Namespace", namespace));
	else if (selected == CL_NO)
		pod->refusal = cl_internf("the namespaceSelector of ClusterQueue %s leaves out %s",
		                          cl_name(queue->meta.name), cl_name(namespace));
}

/* Returns the ClusterQueue if the input has it. admitted_to is 0 until quota is reserved. */
static const struct kube_queue *
join_queue(struct kube *kube, struct kube_pod *pod, cl_sym local_name, cl_sym admitted_to)
{
	cl_sym id = kube_qualify(pod->meta.namespace, local_name);
	const struct kube_local_queue *local = kube_find(kube, KUBE_LOCAL_QUEUES, "LocalQueue", id);
	cl_sym name = admitted_to || !local ? admitted_to : local->cluster_queue;
	const struct kube_queue *queue = kube_find(kube, KUBE_QUEUES, "ClusterQueue", name);
	struct kube_spec spec = *pod->spec;

	pod->tenant = name;
	if (pod->state != CL_QUEUED)
		return queue;
	if (admitted_to) {
		pod->state = CL_ADMITTED;
	} else if (!queue) {
		pod->spec = kube_spec_with_unmodelled(pod->spec,
		                                      name ? kube_missing("ClusterQueue", name)
		                                           : kube_missing("LocalQueue", id));
		return NULL;
	}
	if (queue) {
		spec.tolerations = kube_tolerations_with(spec.tolerations, queue->tolerations);
		pod->spec = cl_share(&spec, sizeof(spec));
	}
	if (!admitted_to) {
		pod->hold |= (local && local->stopped) || queue->stopped;
		check_namespace(kube, pod, queue);
	}
	return queue;
}

/* The tenant's flavor for a set: the last, as the first may stand for no choice. */
static cl_sym
assigned_flavor(const struct kube_queue *queue, const struct kube_pod_set *set)
{
	cl_sym chosen = 0;

	if (queue)
		CL_EACH (flavor, queue->flavors)
			if (cl_syms_have(set->flavors, *flavor))
				chosen = *flavor;
	return chosen;
}

static void
set_priority(const struct kube *kube, struct kube_pod *pod, cl_sym name)
{
	const struct kube_class *class =
		kube_find(kube, KUBE_WORKLOAD_CLASSES, "WorkloadPriorityClass", name);

	if (!class)
		class = kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", name);
	if (class)
		pod->priority = class->value;
	else if (name)
		pod->spec = kube_spec_with_unmodelled(pod->spec,
		                                      kube_missing("WorkloadPriorityClass", name));
}

static void
join_workload(struct kube *kube, struct kube_pod *pod, const struct kube_workload *workload,
              const struct kube_pod_set *set)
{
	pod->flavor = assigned_flavor(
		join_queue(kube, pod, workload->local_queue, workload->admitted_to), set);
	pod->hold |= workload->inactive;
	pod->time_limit = workload->time_limit;
	if (pod->state == CL_QUEUED)
		pod->not_before = workload->requeue;
	pod->priority = workload->priority;
	if (pod->priority == CL_UNSET)
		set_priority(kube, pod, workload->priority_class);
}

static const struct kube_pod_set *
set_of(const struct kube_workload *workload, const struct kube_pod *pod)
{
	cl_sym name = kube_label(pod->meta.labels, "kueue.x-k8s.io/podset");

	for (size_t i = 0; i < workload->set_count; i++)
		if (workload->sets[i].name == name)
			return &workload->sets[i];
	for (size_t i = 0; i < workload->set_count; i++)
		if (kube_requests(workload->sets[i].spec).at == kube_requests(pod->spec).at)
			return &workload->sets[i];
	return workload->sets;
}

/* Gated pods are admitted together or not at all. */
static void
join_gang(struct kube_pod *pod, cl_sym gang, cl_sym within)
{
	pod->gang = gang;
	if (within)
		pod->spec = kube_spec_with_unmodelled(
			pod->spec, cl_intern("the topology of a group of gated pods"));
}

/* With no Workload, the labels of the pod or its controller say what one would. */
static void
join_by_labels(struct kube *kube, struct kube_pod *pod)
{
	const struct kube_controller *controller = kube_controller_of(kube, &pod->meta);
	bool is_own = !controller || !controller->queue ||
	              (!kube_label(controller->meta.labels, QUEUE_LABEL) &&
	               kube_label(pod->meta.labels, QUEUE_LABEL));
	const struct kube_meta *meta = is_own ? &pod->meta : &controller->meta;
	cl_sym queue = queue_of(kube, meta), limit;
	int64_t seconds;

	if (!queue)
		return;
	join_queue(kube, pod, queue, 0);
	/* Kueue holds a pod back by its gates, or by not letting it be made. */
	if (pod->meta.live && pod->state == CL_QUEUED && pod->tenant && !pod->spec->gated)
		pod->state = CL_ADMITTED;
	if (pod->annotations->peers && pod->state == CL_QUEUED)
		join_gang(pod, kube_qualify(pod->meta.namespace, pod->annotations->peers),
		          pod->annotations->within);
	set_priority(kube, pod, kube_label(meta->labels, "kueue.x-k8s.io/priority-class"));
	limit = kube_label(meta->labels, "kueue.x-k8s.io/max-exec-time-seconds");
	if (limit && cl_label_integer(limit, &seconds) && seconds > 0 && seconds <= INT32_MAX &&
	    (pod->time_limit == CL_UNSET || seconds * CL_SECOND < pod->time_limit))
		pod->time_limit = seconds * CL_SECOND;
}

static void
enqueue_pod(struct kube *kube, struct kube_pod *pod)
{
	struct kube_workload *workload =
		kube->tables[KUBE_WORKLOADS].count ? workload_of(kube, pod) : NULL;

	if (!workload || pod->state >= CL_COMPLETED) {
		join_by_labels(kube, pod);
		return;
	}
	workload->pods++;
	if (!workload->admitted_to && pod->state == CL_QUEUED &&
	    (workload->set_count > 1 || workload->sets->count > 1))
		join_gang(pod, workload->meta.self.id, set_of(workload, pod)->annotations->within);
	join_workload(kube, pod, workload, set_of(workload, pod));
}

static void
add_set(struct kube *kube, const struct kube_workload *workload, const struct kube_pod_set *set)
{
	struct kube_pod pod = kube_pod_default(workload->meta, set->spec, set->annotations);

	pod.meta.self.kind = cl_intern("Pod");
	pod.meta.labels = set->labels;
	pod.meta.live = false;
	pod.meta.excerpt = NULL;
	pod.meta.table = KUBE_PODS;
	pod.release = workload->meta.live ? CL_NOT_RELEASED : CL_ADDED;
	pod.tasks = set->count;
	pod.min = set->min < set->count ? set->min : 0;
	if (workload->set_count > 1) {
		pod.gang = workload->meta.self.id;
		pod.meta.name = cl_internf("%s/%s", cl_name(pod.meta.name), cl_name(set->name));
	}
	join_workload(kube, &pod, workload, set);
	kube_add_pod(kube, &pod, pod.meta.name);
}

void
kube_enqueue(struct kube *kube)
{
	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS)
		enqueue_pod(kube, pod);
	KUBE_EACH (const struct kube_workload, workload, kube, KUBE_WORKLOADS)
		for (size_t i = 0; i < workload->set_count; i++)
			if (!workload->finished && !workload->pods && !workload->meta.recalled &&
			    workload->sets[i].count)
				add_set(kube, workload, &workload->sets[i]);
}
