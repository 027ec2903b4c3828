/* Recognises Kubernetes objects, and hands each to its reader. */
#include <string.h>

#include "import/kube/admission.h"
#include "import/kube/budget.h"
#include "import/kube/controller.h"
#include "import/kube/neighbours.h"
#include "import/kube/node.h"
#include "import/kube/queue.h"
#include "import/kube/quota.h"
#include "import/kube/usage.h"
#include "import/kube/volcano.h"
#include "import/kube/volume.h"

enum scope { GLOBAL, NAMESPACED };

struct kind {
	const char *name, *group;
	enum scope scope;
	enum kube_table table;
	size_t size;
	void (*read)(struct kube_reader *, void *object); /* NULL if its metadata is enough */
};

#define KUEUE "kueue.x-k8s.io"
#define VOLCANO "scheduling.volcano.sh"
#define STORAGE "storage.k8s.io"
#define AS(type) sizeof(struct kube_##type), kube_read_##type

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
	{ "PodDisruptionBudget", "policy", NAMESPACED, KUBE_BUDGETS, AS(budget) },
	{ "PriorityClass", "scheduling.k8s.io", GLOBAL, KUBE_PRIORITY_CLASSES, AS(class) },
	{ "RuntimeClass", "node.k8s.io", GLOBAL, KUBE_RUNTIME_CLASSES, AS(runtime) },
	{ "PersistentVolumeClaim", "", NAMESPACED, KUBE_CLAIMS, AS(claim) },
	{ "PersistentVolume", "", GLOBAL, KUBE_VOLUMES, AS(volume) },
	{ "StorageClass", STORAGE, GLOBAL, KUBE_STORAGE_CLASSES, AS(storage_class) },
	{ "CSINode", STORAGE, GLOBAL, KUBE_CSI_NODES, AS(csi_node) },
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
	{ "Queue", VOLCANO, GLOBAL, KUBE_VOLCANO_QUEUES, AS(volcano_queue) },
	{ "PodGroup", VOLCANO, NAMESPACED, KUBE_POD_GROUPS, AS(pod_group) },
	{ "PodGroup", "scheduling.k8s.io", NAMESPACED, KUBE_POD_GROUPS,
	  sizeof(struct kube_pod_group), kube_read_builtin_group },
	{ "PodGroup", "scheduling.x-k8s.io", NAMESPACED, KUBE_POD_GROUPS, AS(pod_group) },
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
	const char *stem = kube_text(reader, metadata, "generateName");

	meta->self.kind = cl_intern(kind->name);
	if (*stem && !*kube_text(reader, metadata, "name"))
		meta->name = kube_format("%s%zu", stem, reader->kube->tables[kind->table].count);
	else
		meta->name = kube_required_sym(reader, reader->root, "metadata.name");
	meta->self.id = meta->name;
	if (kind->scope == NAMESPACED && meta->name) {
		meta->namespace = kube_sym(reader, metadata, "namespace");
		if (!meta->namespace)
			meta->namespace = cl_intern("default");
		meta->self.id = kube_qualify(meta->namespace, meta->name);
		meta->owner = read_owner(reader, metadata, meta->namespace);
	}
	meta->labels = kube_labels(reader, metadata, "labels");
	meta->created = kube_time(reader, metadata, "creationTimestamp");
	meta->live = meta->created != CL_UNSET || *kube_text(reader, metadata, "uid") ||
	             json_object_get(metadata, "resourceVersion") ||
	             *kube_text(reader, reader->root, "status.phase");
}

/* A manifest takes the place of the live object of its name, as if it were applied. */
static int
keep(struct kube *kube, const struct kind *kind, struct kube_meta *meta, struct cl_error *err)
{
	const struct kube_meta *earlier = kube_find_ref(kube, kind->table, meta->self);

	if (earlier && (earlier->live == meta->live || kind->table <= KUBE_PODS ||
	                kind->table == KUBE_USAGE)) {
		cl_error_set(err, "duplicate name; the first is at %s:%zu", earlier->origin.file,
		             earlier->origin.line);
		return kube_blame(meta, err);
	}
	if (earlier && kind->table == KUBE_CLAIMS)
		kube_store(kube, kind->table, meta, meta->live); /* Applying one leaves it bound. */
	else
		kube_store(kube, kind->table, meta, !meta->live);
	/* Usage is counted once it has found its pod or node. */
	if (kind->table != KUBE_USAGE)
		cl_import_used(kube->import);
	return 1;
}

static int
read_object(struct kube *kube, const struct kind *kind, const json_t *object,
            struct cl_origin origin, struct cl_error *err)
{
	/* Rounded up, since the arena aligns by size. */
	struct kube_meta *meta = cl_arena_alloc(&kube->arena, (kind->size + 15) / 16 * 16);
	struct kube_reader reader = { kube, object, meta, err, false };

	meta->origin = origin;
	read_meta(&reader, kind, meta);
	kube->latest = CL_MAX(kube->latest, meta->created);
	if (kind->read && !reader.failed)
		kind->read(&reader, meta);
	return reader.failed ? kube_blame(meta, err) : keep(kube, kind, meta, err);
}

/* A slip in a built-in kind or its group must not let the object pass unseen. */
static int
check_type(struct type type, struct cl_origin origin, struct cl_error *err)
{
	if (strchr(type.version, '.'))
		return 0;
	for (size_t i = 0; i < CL_COUNT(kinds); i++)
		if (!strchr(kinds[i].group, '.') && cl_distance(type.kind, kinds[i].name) <= 1)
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

static void
report_kind(struct kube *kube, struct type type, const json_t *object, struct cl_origin origin)
{
	static const char inert[] =
		" ClusterRole ClusterRoleBinding ConfigMap ControllerRevision CSIDriver"
		" CustomResourceDefinition Endpoints EndpointSlice Event Ingress IngressClass Lease"
		" MutatingWebhookConfiguration NetworkPolicy PodMonitor PrometheusRule Role"
		" RoleBinding Secret ServiceAccount ServiceMonitor ValidatingWebhookConfiguration ";
	cl_sym reason = cl_intern("an object that has no bearing on scheduling");

	if (!strstr(inert, cl_name(kube_format(" %s ", type.kind))))
		reason = kube_format("kind %s of %s is not read", type.kind, type.version);
	cl_import_report(kube->import, origin, cl_name(reason));
	/* The pods of a live object are in the dump, but those of a manifest would be missed. */
	if (!json_object_get(json_object_get(object, "metadata"), "uid") &&
	    has_containers(json_object_get(object, "spec")))
		CL_PUSH(kube->unmodelled, kube_format("the pods of a %s", type.kind));
}

static int offer(struct cl_import *, void *state, const json_t *object, const char *list,
                 const json_t *envelope, struct cl_origin, struct cl_error *);

static void
check_paging(struct kube *kube, const json_t *list, struct cl_origin origin)
{
	if (*member_text(json_object_get(list, "metadata"), "continue"))
		cl_import_warn(
			kube->import, origin,
			"the list is one page of several; kubectl get -o json fetches them all");
}

static int
read_list(struct kube *kube, const json_t *list, struct cl_origin origin, struct cl_error *err)
{
	check_paging(kube, list, origin);
	KUBE_EACH_ITEM (item, json_object_get(list, "items")) {
		int status = offer(kube->import, kube, item, "items", list, origin, err);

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

static int
offer(struct cl_import *import, void *state, const json_t *object, const char *list,
      const json_t *envelope, struct cl_origin origin, struct cl_error *err)
{
	struct type type = type_of(object, envelope);
	const struct kind *kind = find_kind(type);
	struct kube *kube = state;

	if (*type.version && !*type.kind && !list)
		return cl_error_set(err, "%s:%zu: kind: missing%s", origin.file, origin.line,
		                    json_object_get(object, "items") ? "; the list may be cut short"
		                                                     : "");
	if ((list && strcmp(list, "items") != 0) || !is_kubernetes(type, object, envelope))
		return 0;
	kube_open(kube, import, origin);

	if (kind)
		return read_object(kube, kind, object, origin, err);
	if (list_stem(type.kind) >= 0)
		return read_list(kube, object, origin, err);
	if (strcmp(type.kind, "Status") == 0)
		return cl_error_set(err, "%s:%zu: this is an error from the API server: %s",
		                    origin.file, origin.line, member_text(object, "message"));
	if (check_type(type, origin, err) < 0)
		return -1;
	report_kind(kube, type, object, origin);
	return 1;
}

const struct cl_importer cl_kube_importer = {
	.name = "kube",
	.state_size = sizeof(struct kube),
	.recognises = kube_recognises_text,
	.read = kube_read_text,
	.object = offer,
	.finish = kube_finish,
	.close = kube_close,
};
