/* Recognises Kubernetes objects, and hands each to its reader. */
#include "import/kube/kube.h"

#include "import/kube/api/admission.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/quota.h"
#include "import/kube/api/volume.h"
#include "import/kube/karpenter/node_pool.h"
#include "import/kube/kueue/queue.h"
#include "import/kube/read/controller.h"
#include "import/kube/scheduler/profile.h"
#include "import/kube/volcano/volcano.h"

enum scope { GLOBAL, NAMESPACED };

struct kind {
	const char *name, *group;
	enum scope scope;
	enum kube_table table;
	size_t size;
	void (*read)(struct kube_reader *, void *object); /* NULL if its metadata is enough */
};

#define KUEUE "kueue.x-k8s.io"
#define KUBEFLOW "kubeflow.org"
#define TRAINER "trainer.kubeflow.org"
#define VOLCANO "scheduling.volcano.sh"
#define STORAGE "storage.k8s.io"
#define RESOURCE "resource.k8s.io"
#define AS(type) sizeof(struct kube_##type), kube_read_##type
#define AS_WORKLOAD(reader) KUBE_WORKLOADS, sizeof(struct kube_workload), kube_read_##reader

static const struct kind kinds[] = {
	{ "Pod", "", NAMESPACED, KUBE_PODS, AS(pod) },
	{ "Node", "", GLOBAL, KUBE_NODES, AS(node) },
	{ "Namespace", "", GLOBAL, KUBE_NAMESPACES, sizeof(struct kube_meta), NULL },
	{ "Service", "", NAMESPACED, KUBE_SERVICES, AS(service) },
	{ "ReplicationController", "", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "ReplicaSet", "apps", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "Deployment", "apps", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "StatefulSet", "apps", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "DaemonSet", "apps", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "Job", "batch", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "CronJob", "batch", NAMESPACED, KUBE_CONTROLLERS, AS(controller) },
	{ "HorizontalPodAutoscaler", "autoscaling", NAMESPACED, KUBE_AUTOSCALERS, AS(autoscaler) },
	{ "PodDisruptionBudget", "policy", NAMESPACED, KUBE_BUDGETS, AS(budget) },
	{ "PriorityClass", "scheduling.k8s.io", GLOBAL, KUBE_PRIORITY_CLASSES, AS(class) },
	{ "RuntimeClass", "node.k8s.io", GLOBAL, KUBE_RUNTIME_CLASSES, AS(runtime) },
	{ "PersistentVolumeClaim", "", NAMESPACED, KUBE_CLAIMS, AS(claim) },
	{ "PersistentVolume", "", GLOBAL, KUBE_VOLUMES, AS(volume) },
	{ "StorageClass", STORAGE, GLOBAL, KUBE_STORAGE_CLASSES, AS(storage_class) },
	{ "CSINode", STORAGE, GLOBAL, KUBE_CSI_NODES, AS(csi_node) },
	{ "ResourceSlice", RESOURCE, GLOBAL, KUBE_SLICES, AS(slice) },
	{ "DeviceClass", RESOURCE, GLOBAL, KUBE_DEVICE_CLASSES, AS(device_class) },
	{ "DeviceTaintRule", RESOURCE, GLOBAL, KUBE_TAINT_RULES, AS(taint_rule) },
	{ "ResourceClaim", RESOURCE, NAMESPACED, KUBE_DEVICE_CLAIMS, AS(device_claim) },
	{ "ResourceClaimTemplate", RESOURCE, NAMESPACED, KUBE_DEVICE_CLAIMS, AS(device_claim) },
	{ "NodeMetrics", "metrics.k8s.io", GLOBAL, KUBE_USAGE, AS(usage) },
	{ "PodMetrics", "metrics.k8s.io", NAMESPACED, KUBE_USAGE, AS(usage) },
	{ "ResourceQuota", "", NAMESPACED, KUBE_QUOTAS, AS(quota) },
	{ "LimitRange", "", NAMESPACED, KUBE_LIMIT_RANGES, AS(limit_range) },
	{ "ClusterQueue", KUEUE, GLOBAL, KUBE_QUEUES, AS(queue) },
	{ "Cohort", KUEUE, GLOBAL, KUBE_QUEUES, AS(queue) },
	{ "LocalQueue", KUEUE, NAMESPACED, KUBE_LOCAL_QUEUES, AS(local_queue) },
	{ "ResourceFlavor", KUEUE, GLOBAL, KUBE_FLAVORS, AS(flavor) },
	{ "Topology", KUEUE, GLOBAL, KUBE_TOPOLOGIES, AS(topology) },
	{ "WorkloadPriorityClass", KUEUE, GLOBAL, KUBE_WORKLOAD_CLASSES, AS(class) },
	{ "Workload", KUEUE, NAMESPACED, KUBE_WORKLOADS, AS(workload) },
	{ "AdmissionCheck", KUEUE, GLOBAL, KUBE_ADMISSION_CHECKS, AS(admission_check) },
	{ "Configuration", "config." KUEUE, GLOBAL, KUBE_KUEUE_CONFIGS, AS(kueue_config) },
	{ "JobSet", "jobset.x-k8s.io", NAMESPACED, AS_WORKLOAD(job_set) },
	{ "LeaderWorkerSet", "leaderworkerset.x-k8s.io", NAMESPACED,
	  AS_WORKLOAD(leader_worker_set) },
	{ "PyTorchJob", KUBEFLOW, NAMESPACED, AS_WORKLOAD(kubeflow_job) },
	{ "TFJob", KUBEFLOW, NAMESPACED, AS_WORKLOAD(kubeflow_job) },
	{ "MPIJob", KUBEFLOW, NAMESPACED, AS_WORKLOAD(kubeflow_job) },
	{ "XGBoostJob", KUBEFLOW, NAMESPACED, AS_WORKLOAD(kubeflow_job) },
	{ "PaddleJob", KUBEFLOW, NAMESPACED, AS_WORKLOAD(kubeflow_job) },
	{ "JAXJob", KUBEFLOW, NAMESPACED, AS_WORKLOAD(kubeflow_job) },
	{ "TrainJob", TRAINER, NAMESPACED, AS_WORKLOAD(train_job) },
	{ "TrainingRuntime", TRAINER, NAMESPACED, AS_WORKLOAD(training_runtime) },
	{ "ClusterTrainingRuntime", TRAINER, GLOBAL, AS_WORKLOAD(training_runtime) },
	{ "RayJob", "ray.io", NAMESPACED, AS_WORKLOAD(ray) },
	{ "RayCluster", "ray.io", NAMESPACED, AS_WORKLOAD(ray) },
	{ "RayService", "ray.io", NAMESPACED, AS_WORKLOAD(ray) },
	{ "NodePool", "karpenter.sh", GLOBAL, KUBE_NODE_POOLS, AS(node_pool) },
	{ "EC2NodeClass", "karpenter.k8s.aws", GLOBAL, KUBE_NODE_CLASSES, AS(node_class) },
	{ "KubeSchedulerConfiguration", "kubescheduler.config.k8s.io", GLOBAL, KUBE_SCHEDULERS,
	  AS(scheduler) },
	{ "Configuration", VOLCANO, GLOBAL, KUBE_VOLCANO_CONFIGS, AS(volcano_config) },
	{ "Job", "batch.volcano.sh", NAMESPACED, KUBE_VOLCANO_JOBS, AS(volcano_job) },
	{ "Queue", VOLCANO, GLOBAL, KUBE_VOLCANO_QUEUES, AS(volcano_queue) },
	{ "PodGroup", VOLCANO, NAMESPACED, KUBE_POD_GROUPS, AS(pod_group) },
	{ "PodGroup", "scheduling.k8s.io", NAMESPACED, KUBE_POD_GROUPS,
	  sizeof(struct kube_pod_group), kube_read_builtin_group },
	{ "PodGroup", "scheduling.x-k8s.io", NAMESPACED, KUBE_POD_GROUPS, AS(pod_group) },
	{ "Dump", "clsched", GLOBAL, KUBE_DUMPS, AS(dump) },
};

struct type {
	const char *version, *kind; /* version is "" if unknown */
};

static const char *
member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static bool
is_in_group(const char *version, const char *group)
{
	const char *slash = strchr(version, '/');
	size_t length = slash ? (size_t)(slash - version) : 0;

	if (!*version || (strcmp(version, "extensions/v1beta1") == 0 && strcmp(group, "apps") == 0))
		return true;
	return strlen(group) == length && strncmp(version, group, length) == 0;
}

static const struct kind *
find_kind(struct type type)
{
	for (size_t i = 0; i < CL_COUNT(kinds); i++)
		if (strcmp(type.kind, kinds[i].name) == 0 &&
		    is_in_group(type.version, kinds[i].group))
			return &kinds[i];
	return NULL;
}

/* The length of X in "XList", or -1. */
static int
list_stem(const char *kind)
{
	int stem = (int)strlen(kind) - (int)strlen("List");

	return stem >= 0 && strcmp(kind + stem, "List") == 0 ? stem : -1;
}

/* With sorted keys, a typed list names its kind only after its items. */
static const char *
guess_kind(const json_t *item)
{
	const json_t *status = json_object_get(item, "status");

	if (json_object_get(json_object_get(item, "spec"), "containers"))
		return "Pod";
	if (json_object_get(status, "allocatable") || json_object_get(status, "nodeInfo"))
		return "Node";
	if (json_object_get(item, "window"))
		return json_object_get(item, "containers") ? "PodMetrics" : "NodeMetrics";
	return "";
}

static struct type
type_of(const json_t *object, const json_t *envelope)
{
	struct type type = { member_text(object, "apiVersion"), member_text(object, "kind") };
	const char *list = member_text(envelope, "kind");

	if (*type.kind || !envelope)
		return type;
	if (list_stem(list) <= 0)
		return (struct type){ type.version, guess_kind(object) };
	return (struct type){ member_text(envelope, "apiVersion"),
		              cl_name(cl_intern_bytes(list, (size_t)list_stem(list))) };
}

static struct kube_ref
read_owner(struct kube_reader *reader, const json_t *metadata, cl_sym namespace)
{
	const json_t *owners = kube_objects(reader, metadata, "ownerReferences");
	const json_t *owner = json_array_get(owners, 0);

	KUBE_EACH_ITEM (each, owners)
		if (kube_flag(reader, each, "controller", false))
			owner = each;
	if (!owner)
		return (struct kube_ref){ 0 };
	return (struct kube_ref){ kube_required_sym(reader, owner, "kind"),
		                  kube_qualify(namespace,
		                               kube_required_sym(reader, owner, "name")) };
}

static void
read_meta(struct kube_reader *reader, const struct kind *kind, struct kube_meta *meta)
{
	const json_t *metadata = kube_object(reader, reader->root, "metadata");
	const char *stem = kind->table == KUBE_SCHEDULERS || kind->table == KUBE_KUEUE_CONFIGS
	                           ? "file-"
	                           : kube_text(reader, metadata, "generateName");
	const char *option = reader->kube->import->options.namespace;

	meta->table = kind->table;
	meta->self.kind = cl_intern(kind->name);
	if (*stem && !*kube_text(reader, metadata, "name"))
		meta->name = cl_internf("%s%zu", stem, reader->kube->tables[kind->table].count);
	else
		meta->name = kube_required_sym(reader, reader->root, "metadata.name");
	meta->self.id = meta->name;
	meta->created = kube_time(reader, metadata, "creationTimestamp");
	meta->live = meta->created != CL_UNSET || *kube_text(reader, metadata, "uid") ||
	             kube_member(reader, metadata, "resourceVersion") ||
	             *kube_text(reader, reader->root, "status.phase");
	if (kind->scope == NAMESPACED && meta->name) {
		meta->namespace = kube_sym(reader, metadata, "namespace");
		meta->unplaced = !meta->namespace && !meta->live && !option;
		if (!meta->namespace)
			meta->namespace = cl_intern(option && !meta->live ? option : "default");
		meta->self.id = kube_qualify(meta->namespace, meta->name);
		meta->owner = read_owner(reader, metadata, meta->namespace);
	}
	meta->labels = kube_labels(reader, metadata, "labels");
}

static struct kube_meta *
new_object(struct kube *kube, const struct kind *kind, struct cl_origin origin)
{
	/* Rounded up, since the arena aligns by size. */
	struct kube_meta *meta = cl_arena_alloc(&kube->arena, (kind->size + 15) / 16 * 16);

	meta->origin = origin;
	return meta;
}

/*
 * Records say enough of nodes, their devices, most pods and the claims made for pods. A pod that
 * waits and has no owner is what a remedy would have to change.
 */
static bool
needs_excerpt(struct kube *kube, const struct kube_meta *meta, const json_t *object)
{
	if (kube->import->options.lean || meta->table == KUBE_NODES || meta->table == KUBE_USAGE ||
	    meta->table == KUBE_SLICES ||
	    (meta->table == KUBE_DEVICE_CLAIMS && kube_sym_is(meta->owner.kind, "Pod")))
		return false;
	return meta->table != KUBE_PODS ||
	       (meta->live &&
	        (meta->owner.kind ? !kube_sample_of(kube, meta)
	                          : !*member_text(json_object_get(object, "spec"), "nodeName")));
}

static int
read_object(struct kube *kube, struct type type, const struct kind *kind, const json_t *object,
            struct cl_origin origin, struct cl_error *err)
{
	struct kube_meta *meta = new_object(kube, kind, origin);
	struct kube_reader reader = { .kube = kube, .root = object, .meta = meta, .err = err };
	struct cl_map read = { 0 };

	read_meta(&reader, kind, meta);
	if (needs_excerpt(kube, meta, object)) {
		reader.read = &read;
		read_meta(&reader, kind, meta);
	}
	kube->latest = CL_MAX(kube->latest, meta->created);
	if (kind->read && !reader.failed)
		kind->read(&reader, meta);
	kube_count_object(&reader, kind->group);
	if (reader.read && !reader.failed)
		meta->excerpt = kube_excerpt(&reader, type.version);
	cl_map_free(&read);
	CL_EACH (field, reader.unknown)
		CL_PUSH(kube->unmodelled,
		        cl_internf("a %s has the %s", kind->name, cl_name(*field)));
	if (reader.failed)
		return kube_locate_error(meta, err);
	/* Usage is counted once it has found its pod or node. */
	if (kind->table != KUBE_USAGE)
		cl_import_used(kube->import);
	return kube_keep(kube, meta, err) < 0 ? -1 : 1;
}

struct kube_meta *
kube_read_excerpt(struct kube *kube, const json_t *object, const char *name, struct cl_error *err)
{
	const struct kind *kind = find_kind(type_of(object, NULL));
	const char *first = strchr(name, '/'), *second = first ? strchr(first + 1, '/') : NULL;
	struct kube_reader reader = { .kube = kube, .root = object, .err = err };
	struct kube_meta *meta;

	if (!kind || !(kind->scope == NAMESPACED ? second : first)) {
		cl_error_set(err, "expected an object of a kind that is read, named KIND/NAME or "
		                  "KIND/NAMESPACE/NAME");
		return NULL;
	}
	reader.meta = meta = new_object(kube, kind, kube->first);
	read_meta(&reader, kind, meta);
	meta->recalled = true;
	meta->unplaced = false;
	/* A manifest counts as applied by now, though a claim is no more bound for that. */
	meta->live |= kind->table != KUBE_CLAIMS;
	meta->self.id = meta->name = cl_intern((kind->scope == NAMESPACED ? second : first) + 1);
	if (kind->scope == NAMESPACED)
		kube_place(meta, cl_intern_bytes(first + 1, (size_t)(second - first - 1)));
	kube->latest = CL_MAX(kube->latest, meta->created);
	if (kind->read && !reader.failed)
		kind->read(&reader, meta);
	kube_count_object(&reader, kind->group);
	return reader.failed ? NULL : meta;
}

/* A typo in a built-in kind or its group must not let the object pass unseen. */
static int
check_type(struct type type, struct cl_origin origin, struct cl_error *err)
{
	if (strchr(type.version, '.'))
		return 0;
	for (size_t i = 0; i < CL_COUNT(kinds); i++)
		if (!strchr(kinds[i].group, '.') && kinds[i].table != KUBE_DUMPS &&
		    cl_distance(type.kind, kinds[i].name) <= 1)
			return cl_error_set(
				err,
				"%s:%zu: there is no kind %s in %s; did you mean %s in %s%sv1?",
				origin.file, origin.line, type.kind, type.version, kinds[i].name,
				kinds[i].group, *kinds[i].group ? "/" : "");
	return 0;
}

static bool
has_containers(const json_t *value)
{
	const char *key;
	json_t *inner;

	json_object_foreach ((json_t *)value, key, inner)
		if ((strcmp(key, "containers") == 0 && json_is_array(inner)) ||
		    has_containers(inner))
			return true;
	KUBE_EACH_ITEM (item, value)
		if (has_containers(item))
			return true;
	return false;
}

static bool
is_inert(struct type type)
{
	static const char names[] =
		" APIService CertificateSigningRequest ClusterRole ClusterRoleBinding"
		" ComponentStatus ConfigMap ControllerRevision CSIDriver"
		" CustomResourceDefinition Endpoints EndpointSlice Event Ingress IngressClass"
		" Lease MutatingWebhookConfiguration NetworkPolicy NodeClaim PodMonitor"
		" PodSecurityPolicy PodTemplate PrometheusRule Role RoleBinding Route"
		" ScaledObject SealedSecret Secret ServiceAccount ServiceMonitor"
		" ValidatingWebhookConfiguration VolumeAttachment ";
	static const char *const groups[] = { "cert-manager.io/",
		                              "cilium.io/",
		                              "external-secrets.io/",
		                              "flowcontrol.apiserver.k8s.io/",
		                              "istio.io/",
		                              "networking.k8s.io/",
		                              "projectcalico.org/",
		                              "snapshot.storage.k8s.io/",
		                              "traefik.io/" };

	for (size_t i = 0; i < CL_COUNT(groups); i++)
		if (strstr(type.version, groups[i]))
			return true;
	return cl_is_listed(type.kind, names);
}

/* A quota can count objects of any kind. Nothing else reads these, so their faults are no errors.
 */
static void
count_unread(struct kube *kube, struct type type, const json_t *object, struct cl_origin origin)
{
	const char *slash = strchr(type.version, '/');
	cl_sym group = cl_intern_bytes(type.version, slash ? (size_t)(slash - type.version) : 0);
	struct kube_meta meta = { .origin = origin };
	struct cl_error err;
	struct kube_reader reader = { .kube = kube, .root = object, .meta = &meta, .err = &err };

	read_meta(&reader,
	          &(struct kind){ .name = type.kind, .scope = NAMESPACED, .table = KUBE_COUNTED },
	          &meta);
	kube_count_object(&reader, cl_name(group));
}

static void
report_kind(struct kube *kube, struct type type, const json_t *object, struct cl_origin origin)
{
	const char *reason =
		cl_name(cl_internf("kind %s of %s is not read", type.kind, type.version));
	bool makes_pods = has_containers(json_object_get(object, "spec"));

	if (is_inert(type))
		cl_import_skip(kube->import, origin, "an object that has no bearing on scheduling");
	else
		(makes_pods ? cl_import_skip : cl_import_drop)(kube->import, origin, reason);
	/* The pods of a live object are in the dump, but those of a manifest would be missed. */
	if (makes_pods && !json_object_get(json_object_get(object, "metadata"), "uid"))
		CL_PUSH(kube->unmodelled, cl_internf("the pods of a %s", type.kind));
}

static void
check_paging(struct cl_import *import, const json_t *list, struct cl_origin origin)
{
	const json_t *metadata = json_object_get(list, "metadata");

	if (*member_text(metadata, "continue") ||
	    json_number_value(json_object_get(metadata, "remainingItemCount")) > 0)
		cl_import_lose(
			import, origin,
			"the list is one page of several; kubectl get -o json fetches them all");
}

static int
read_list(struct kube *kube, const json_t *list, struct cl_origin origin, struct cl_error *err)
{
	KUBE_EACH_ITEM (item, json_object_get(list, "items")) {
		int status = kube_offer(kube->import, kube, item, "items", list, origin, err);

		if (status < 0)
			return -1;
		if (!status)
			return cl_error_set(err, "%s:%zu: an item of the list has no kind",
			                    origin.file, origin.line);
	}
	return 1;
}

/* Our own records have kinds in lower case, and no apiVersion. */
static bool
is_kubernetes(struct type type, const json_t *object, const json_t *envelope)
{
	if (*type.kind < 'A' || *type.kind > 'Z')
		return false;
	return *type.version || json_object_get(object, "metadata") || envelope ||
	       list_stem(type.kind) >= 0;
}

int
kube_offer(struct cl_import *import, void *state, const json_t *object, const char *list,
           const json_t *envelope, struct cl_origin origin, struct cl_error *err)
{
	struct type type = type_of(object, envelope);
	const struct kind *kind = find_kind(type);
	struct kube *kube = state;

	if (*type.version && !*type.kind && !list)
		return cl_error_set(err, "%s:%zu: kind: missing%s", origin.file, origin.line,
		                    json_object_get(object, "items") ? "; the list may be cut short"
		                                                     : "");
	if (json_object_get(object, "items"))
		check_paging(import, object, origin);
	if ((list && strcmp(list, "items") != 0) || !is_kubernetes(type, object, envelope))
		return 0;
	kube_open(kube, import, origin);
	if (kube_recall_objects(kube, err) < 0)
		return -1;

	if (kind)
		return read_object(kube, type, kind, object, origin, err);
	if (list_stem(type.kind) >= 0)
		return read_list(kube, object, origin, err);
	if (strcmp(type.kind, "Status") == 0)
		return cl_error_set(err, "%s:%zu: this is an error from the API server: %s",
		                    origin.file, origin.line, member_text(object, "message"));
	if (check_type(type, origin, err) < 0)
		return -1;
	count_unread(kube, type, object, origin);
	int configurations = strcmp(type.kind, "ConfigMap") == 0
	                             ? kube_read_config_map(kube, object, origin, err)
	                             : 0;

	if (!configurations)
		report_kind(kube, type, object, origin);
	return configurations < 0 ? -1 : 1;
}

static const struct cl_opener openers[] = {
	{ "NAME", " CPU(cores) " },
	{ 0 },
};

const struct cl_importer cl_kube_importer = {
	.name = "kube",
	.state_size = sizeof(struct kube),
	.openers = openers,
	.recognises = kube_recognises_text,
	.read = kube_read_text,
	.object = kube_offer,
	.finish = kube_finish,
	.close = kube_close,
};
