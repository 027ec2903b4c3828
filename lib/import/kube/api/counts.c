/* The quotas on other objects than pods: how many there are, and the storage that they claim. */
#include <ctype.h>
#include <string.h>

#include "base/quantity.h"
#include "import/kube/api/admission.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/quota.h"
#include "import/kube/api/volume.h"
#include "import/kube/read/controller.h"

#define CLAIM "PersistentVolumeClaim"
#define DEVICES ".deviceclass.resource.k8s.io/devices"

/* The kind in its meta is its key in a quota, such as count/jobs.batch. */
struct counted {
	struct kube_meta meta;
	cl_sym kind;
	cl_sym class;                        /* of a claim, as in struct kube_mount */
	cl_qty bytes, node_ports, balancers; /* what it takes besides its count */
	const struct cl_claim *devices;      /* of a ResourceClaim, or NULL */
	cl_sym refusal;                      /* why a quota has no room for it, or 0 */
	bool may_exist;                      /* the refusal is then in doubt */
	bool stops_pods;                     /* some pod carries its refusal */
};

static bool
ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Only the API server knows a kind's plural, but nearly all are regular. */
static cl_sym
count_key(const char *kind, const char *group)
{
	int stem = (int)strlen(kind);
	const char *ending = "s";
	struct cl_text key = { 0 };
	cl_sym name;

	if (ends_with(kind, "s")) {
		ending = strcmp(kind, "Endpoints") == 0 ? "" : "es";
	} else if (stem > 1 && ends_with(kind, "y") && !strchr("aeou", kind[stem - 2])) {
		ending = "ies";
		stem--;
	}
	cl_text_printf(&key, "count/%.*s%s%s%s", stem, kind, ending, *group ? "." : "", group);
	for (size_t i = 0; i < key.count; i++)
		key.at[i] = (char)tolower((unsigned char)key.at[i]);
	name = cl_intern(key.at);
	cl_text_free(&key);
	return name;
}

static struct counted
counted_of(struct kube_meta meta, const char *kind, const char *group)
{
	meta.self.kind = count_key(kind, group);
	meta.before = NULL;
	meta.live |= meta.recalled;
	return (struct counted){ .meta = meta, .kind = cl_intern(kind) };
}

static void
read_service(struct kube_reader *reader, struct counted *service)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	bool balances = kube_text_is(reader, spec, "type", "LoadBalancer");

	if (!balances && !kube_text_is(reader, spec, "type", "NodePort"))
		return;
	service->balancers = balances * CL_UNIT;
	KUBE_EACH_ITEM (port, kube_objects(reader, spec, "ports"))
		if (!balances || kube_flag(reader, spec, "allocateLoadBalancerNodePorts", true) ||
		    kube_is_set(reader, port, "nodePort"))
			service->node_ports += CL_UNIT;
}

void
kube_count_object(struct kube_reader *reader, const char *group)
{
	struct kube *kube = reader->kube;
	const char *kind = cl_name(reader->meta->self.kind);
	struct counted read;

	if (!reader->meta->namespace || reader->meta->table == KUBE_PODS ||
	    reader->meta->table == KUBE_USAGE)
		return;
	read = counted_of(*reader->meta, kind, group);
	if (!*group && strcmp(kind, "Service") == 0)
		read_service(reader, &read);
	if (!*group && strcmp(kind, CLAIM) == 0) {
		struct kube_mount wants = kube_read_claim_template(reader, reader->root, 0);

		read.class = wants.class;
		read.bytes = CL_MAX(wants.bytes, 0);
	}
	if (reader->meta->table == KUBE_DEVICE_CLAIMS && strcmp(kind, "ResourceClaim") == 0)
		read.devices = &((const struct kube_device_claim *)reader->meta)->claim;
	CL_PUSH(kube->tables[KUBE_COUNTED], cl_arena_copy(&kube->arena, &read, sizeof(read)));
}

/* Only now is the namespace of every manifest known, and so what it is applied over. */
static void
store_objects(struct kube *kube)
{
	size_t count = kube->tables[KUBE_COUNTED].count;

	kube->tables[KUBE_COUNTED].count = 0;
	for (size_t i = 0; i < count; i++) {
		struct kube_meta *object = kube->tables[KUBE_COUNTED].at[i], *earlier;

		if (object->unplaced && kube->release_namespace)
			kube_place(object, kube->release_namespace);
		earlier = kube_store(kube, KUBE_COUNTED, object, !object->live);
		if (earlier && earlier->live != object->live)
			(object->live ? earlier : object)->before = object->live ? object : earlier;
	}
}

/* A request counts as the most that any of its alternatives could take of the class. */
static cl_qty
devices_of(const struct cl_claim *claim, const char *key)
{
	int64_t total = 0, most = 0;

	CL_EACH (request, claim->requests) {
		int64_t count = request->all ? CL_MAX_CLAIMED : request->count;

		if (request != claim->requests.at && request[-1].group != request->group)
			most = 0;
		if (count > most &&
		    kube_sym_is(cl_internf("%s" DEVICES, cl_name(request->class)), key)) {
			total += count - most;
			most = count;
		}
	}
	return total * CL_UNIT;
}

/* What the object, which may be NULL, takes of one entry of a quota. */
static cl_qty
use_of(const struct counted *object, const char *key)
{
	static const char older[] = " configmaps persistentvolumeclaims replicationcontrollers"
				    " resourcequotas secrets services ";
	const char *own, *prefix;

	if (!object)
		return 0;
	if (object->devices && ends_with(key, DEVICES))
		return devices_of(object->devices, key);
	own = cl_name(object->meta.self.kind);
	prefix = cl_name(cl_internf("%s.storageclass.storage.k8s.io/", cl_name(object->class)));
	if (cl_starts_with(key, prefix))
		key += strlen(prefix);
	if (strcmp(key, "requests.storage") == 0)
		return object->bytes;
	if (strcmp(key, "services.nodeports") == 0)
		return object->node_ports;
	if (strcmp(key, "services.loadbalancers") == 0)
		return object->balancers;
	if (cl_is_listed(key, older))
		own += strlen("count/");
	return strcmp(key, own) == 0 ? CL_UNIT : 0;
}

static const struct counted *
live_form(const struct counted *object)
{
	return object->meta.live ? object : (const struct counted *)object->meta.before;
}

static cl_qty
growth(const struct counted *object, const struct kube_count *count)
{
	const char *key = cl_name(count->key);

	return use_of(object, key) - use_of(live_form(object), key);
}

/* A quota with scopes counts only pods. */
#define EACH_COUNT(quota, count, kube, namespace)                                                  \
	KUBE_EACH_UNDER (const struct kube_quota, quota, &(kube)->quotas, namespace)               \
		for (struct kube_count *count = quota->counts;                                     \
		     !quota->scope && count && count->key; count++)

/* Charges the quotas as the API server would when it is applied, unless one has no room. */
static void
admit(struct kube *kube, struct counted *object)
{
	const struct counted *live = live_form(object);

	if (!object->class && live)
		object->class = live->class;
	else if (!object->class && kube_sym_is(object->kind, CLAIM) && kube->storage.default_class)
		object->class = kube->storage.default_class->meta.name;
	EACH_COUNT (quota, count, kube, object->meta.namespace) {
		cl_qty more = growth(object, count);

		if (more <= 0 || more <= count->hard - count->used)
			continue;
		object->refusal = cl_internf("ResourceQuota %s has too little %s left for %s %s",
		                             cl_name(quota->meta.self.id), cl_name(count->key),
		                             cl_name(object->kind), cl_name(object->meta.self.id));
		/* The quota counts objects that the input lacks, and this may be one of them. */
		object->may_exist |= !live && count->has_unlisted;
		return;
	}
	EACH_COUNT (quota, count, kube, object->meta.namespace)
		count->used += CL_MAX(growth(object, count), 0);
}

static cl_sym
doubt_about(const struct counted *object)
{
	return cl_internf("%s, if that is new", cl_name(object->refusal));
}

void
kube_admit_objects(struct kube *kube)
{
	store_objects(kube);
	KUBE_EACH (const struct counted, object, kube, KUBE_COUNTED)
		EACH_COUNT (quota, count, kube, object->meta.namespace)
			count->used += CL_MIN(use_of(live_form(object), cl_name(count->key)),
			                      CL_UNLIMITED - count->used);
	KUBE_EACH (const struct kube_quota, quota, kube, KUBE_QUOTAS) {
		const struct kube_quota *live = (const struct kube_quota *)quota->meta.before;

		for (struct kube_count *count = quota->counts; count->key; count++) {
			cl_qty reported = count->reported;

			for (size_t i = 0; live && live->counts[i].key; i++)
				if (live->counts[i].key == count->key)
					reported = live->counts[i].reported;
			count->has_unlisted = reported > count->used;
			count->used = CL_MAX(count->used, reported);
		}
	}
	KUBE_EACH (struct counted, object, kube, KUBE_COUNTED) {
		if (!object->meta.live)
			admit(kube, object);
		if (object->refusal && object->may_exist)
			CL_PUSH(kube->unmodelled, doubt_about(object));
	}
}

void
kube_refuse_object(struct kube *kube, const struct kube_meta *meta, const char *group,
                   cl_sym reason)
{
	struct kube_ref ref = { count_key(cl_name(meta->self.kind), group), meta->self.id };
	struct counted *object = kube_find_ref(kube, KUBE_COUNTED, ref);

	if (!object)
		return;
	object->refusal = reason;
	object->may_exist = false;
}

/* The pod cannot do without the object, which is created now unless it is known. */
static void
need(struct kube *kube, struct kube_job *job, struct counted wanted)
{
	struct counted *object = kube_find_ref(kube, KUBE_COUNTED, wanted.meta.self);

	if (!object) {
		object = cl_arena_copy(&kube->arena, &wanted, sizeof(wanted));
		kube_store(kube, KUBE_COUNTED, object, false);
		admit(kube, object);
	}
	if (!object->refusal || live_form(object))
		return;
	object->stops_pods = true;
	if (object->may_exist)
		kube_cannot_model(job, doubt_about(object));
	else
		kube_refuse(kube, job, KUBE_REJECT, object->refusal);
}

static struct counted
made_for(const struct kube_pod *pod, const char *kind, const char *group, cl_sym id)
{
	struct kube_meta meta = { .self.id = id,
		                  .namespace = pod->meta.namespace,
		                  .origin = pod->meta.origin };

	return counted_of(meta, kind, group);
}

static bool
is_new_revision(const struct kube *kube, const struct kube_pod *pod)
{
	const struct kube_controller *live = kube_live_controller(pod->controller);

	return (!live || live->revision != pod->revision) &&
	       !cl_map_get(&kube->hashes,
	                   cl_pair(kube_controller_name(pod->controller), pod->revision));
}

void
kube_count_controller(struct kube *kube, struct kube_job *job)
{
	const struct kube_pod *pod = job->pod;
	const struct kube_controller *controller = pod->controller;

	if (pod->meta.live || !controller || controller->meta.live ||
	    !kube_index_first(&kube->quotas, pod->meta.namespace))
		return;
	const char *kind = cl_name(controller->meta.self.kind);
	cl_sym id = controller->meta.self.id;
	cl_sym revision = cl_internf("%s-%s", cl_name(id), cl_name(pod->revision));

	need(kube, job,
	     made_for(pod, kind,
	              controller->kind >= KUBE_JOB                 ? "batch"
	              : strcmp(kind, "ReplicationController") == 0 ? ""
	                                                           : "apps",
	              id));
	if (controller->kind == KUBE_CRON_JOB)
		need(kube, job, made_for(pod, "Job", "batch", id));
	else if (controller->kind == KUBE_DEPLOYMENT && is_new_revision(kube, pod))
		need(kube, job, made_for(pod, "ReplicaSet", "apps", revision));
	else if ((controller->kind == KUBE_STATEFUL_SET || controller->kind == KUBE_DAEMON_SET) &&
	         is_new_revision(kube, pod))
		need(kube, job, made_for(pod, "ControllerRevision", "apps", revision));
}

void
kube_count_claim(struct kube *kube, struct kube_job *job, cl_sym id, const struct kube_mount *wants)
{
	const struct kube_pod *pod = job->pod;
	struct counted claim;

	if (!kube_index_first(&kube->quotas, pod->meta.namespace))
		return;
	claim = made_for(pod, CLAIM, "", id);
	claim.class = wants->class;
	claim.bytes = CL_MAX(wants->bytes, 0);
	/* It may take the place of one that goes with an old pod. */
	claim.may_exist =
		wants->ephemeral && pod->controller && kube_live_controller(pod->controller);
	need(kube, job, claim);
}

void
kube_count_device_claim(struct kube *kube, struct kube_job *job, cl_sym id,
                        const struct cl_claim *devices, bool is_own)
{
	const struct kube_pod *pod = job->pod;
	struct counted claim;

	if (!kube_index_first(&kube->quotas, pod->meta.namespace))
		return;
	claim = made_for(pod, "ResourceClaim", "resource.k8s.io", id);
	claim.devices = devices;
	claim.may_exist = is_own && pod->controller && kube_live_controller(pod->controller);
	need(kube, job, claim);
}

int
kube_emit_refused_object(struct kube *kube, const struct kube_meta *meta, cl_sym kind,
                         cl_sym refusal, struct cl_error *err)
{
	struct kube_job job = { .pod = &(struct kube_pod){ .meta = *meta } };

	kube_refuse(kube, &job, KUBE_REJECT, refusal);
	cl_write_start(&kube->out, "job",
	               cl_internf("%s/%s/%s", cl_name(meta->namespace), cl_name(kind),
	                          cl_name(meta->name)));
	cl_json_labels(&kube->out, "labels", job.labels);
	cl_json_string(&kube->out, "release", "added");
	return kube_emit(kube, meta, err);
}

/* A release fails if any of its objects is refused, so one that stops no pod stands as a job. */
int
kube_emit_refused_objects(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct counted, object, kube, KUBE_COUNTED)
		if (object->refusal && !object->may_exist && !object->stops_pods &&
		    kube_emit_refused_object(kube, &object->meta, object->kind, object->refusal,
		                             err) < 0)
			return -1;
	return 0;
}
