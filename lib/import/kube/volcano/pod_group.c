/* PodGroups as gangs. */
#include "base/quantity.h"
#include "import/kube/api/admission.h"
#include "import/kube/volcano/volcano.h"

void
kube_read_pod_group(struct kube_reader *reader, void *object)
{
	static const char *const features[] = { "networkTopology", "subGroupPolicy" };
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const json_t *roles = kube_object(reader, spec, "minTaskMember");
	CL_VEC(struct kube_role_minimum) minimums = { 0 };
	struct kube_pod_group *group = object;
	const char *role, *phase = kube_text(reader, reader->root, "status.phase");
	json_t *pods;

	if (*phase && strcmp(phase, "Pending") != 0)
		group->phase = strcmp(phase, "Inqueue") == 0 ? KUBE_GROUP_INQUEUE : KUBE_GROUP_PAST;
	group->min = kube_count(reader, spec, "minMember", 0);
	group->min_resources = kube_amounts(reader, spec, "minResources", CL_SATURATE);
	group->priority_class = kube_sym(reader, spec, "priorityClassName");
	group->queue = kube_sym(reader, spec, "queue");
	if (!group->queue &&
	    !kube_text_is(reader, reader->root, "apiVersion", "scheduling.x-k8s.io/v1alpha1"))
		group->queue = cl_intern("default");
	json_object_foreach ((json_t *)roles, role, pods) {
		int64_t count;

		if (!cl_json_whole(kube_member(reader, roles, role), &count) || count < 0 ||
		    count > INT32_MAX)
			kube_fail(reader, roles, role, "expected a count");
		CL_PUSH(minimums, (struct kube_role_minimum){ cl_intern(role), (int32_t)count });
	}
	KUBE_TAKE(group->roles, minimums);
	for (size_t i = 0; i < CL_COUNT(features); i++)
		if (kube_is_set(reader, spec, features[i]))
			group->unmodelled = cl_syms_with(group->unmodelled, cl_intern(features[i]));
}

void
kube_read_builtin_group(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const json_t *levels = kube_objects(reader, spec, "schedulingConstraints.topology");
	struct kube_pod_group *group = object;

	group->min = kube_count(reader, spec, "schedulingPolicy.gang.minCount", 0);
	group->priority_class = kube_sym(reader, spec, "priorityClassName");
	group->within = kube_sym(reader, json_array_get(levels, 0), "key");
	if (json_array_size(levels) > 1)
		group->unmodelled =
			cl_syms_with(group->unmodelled, cl_intern("a second topology key"));
	if (kube_text_is(reader, spec, "disruptionMode", "PodGroup"))
		group->unmodelled =
			cl_syms_with(group->unmodelled, cl_intern("disruptionMode PodGroup"));
}

static bool
is_volcanos(const struct kube_pod *pod)
{
	return kube_sym_is(pod->spec->scheduler, KUBE_VOLCANO);
}

/* The plugin conformance spares these. */
static void
pin_if_critical(struct kube *kube, struct kube_pod *pod)
{
	struct kube_annotations pinned = *pod->annotations;

	pinned.pinned = true;
	if (kube_sym_is(pod->meta.namespace, "kube-system") ||
	    cl_is_listed(cl_name(pod->spec->priority_class),
	                 " system-cluster-critical system-node-critical "))
		pod->annotations = cl_arena_copy(&kube->arena, &pinned, sizeof(pinned));
}

static void
join_queue(const struct kube_volcano *volcano, struct kube_pod *pod, cl_sym name)
{
	const struct kube_volcano_queue *queue = kube_volcano_queue(volcano->kube, name);

	/* Kueue's quota comes first where both are installed. */
	if (!name || pod->tenant)
		return;
	pod->tenant = queue ? queue->tenant : name;
	pod->hold |= queue && queue->closed;
	if (volcano->config.has_conformance)
		pin_if_critical(volcano->kube, pod);
	if ((!queue || queue->has_children) && pod->state < CL_ASSIGNED)
		pod->spec = kube_spec_with_unmodelled(
			pod->spec, queue ? cl_intern("a Queue that has others below it")
					 : kube_missing("Queue", name));
}

/* Volcano's controller gives a pod of its own that names no group one with a minimum of 1. */
static void
join_alone(const struct kube_volcano *volcano, struct kube_pod *pod)
{
	cl_sym queue = pod->annotations->queue;

	if (is_volcanos(pod) && !pod->annotations->group && !pod->meta.recalled &&
	    volcano->kube->tables[KUBE_VOLCANO_QUEUES].count) {
		pod->grouped = true;
		queue = queue ? queue : cl_intern("default");
	}
	join_queue(volcano, pod, queue);
}

static void
index_members(struct kube_volcano *volcano)
{
	KUBE_EACH (struct kube_pod, pod, volcano->kube, KUBE_PODS) {
		cl_sym name = pod->annotations->group;
		cl_sym id = name ? kube_qualify(pod->meta.namespace, name) : 0;

		if (kube_find(volcano->kube, KUBE_POD_GROUPS, "PodGroup", id)) {
			kube_index_add(&volcano->members, id, pod);
			continue;
		}
		if (id && pod->state < CL_ASSIGNED)
			pod->spec =
				kube_spec_with_unmodelled(pod->spec, kube_missing("PodGroup", id));
		join_alone(volcano, pod);
	}
}

/* Volcano counts a pod that has succeeded towards each minimum. */
static bool
has_counted(const struct kube_pod *pod)
{
	return pod->state == CL_RUNNING || pod->state == CL_COMPLETED;
}

/* The pods of a role are alike, so its minimum is met by obliging that many of them. */
static void
oblige_roles(const struct kube_pod_group *group, const struct kube_index *members)
{
	struct cl_map wanted = { 0 };
	int64_t total = 0;

	CL_EACH (role, group->roles) {
		*cl_map_put(&wanted, role->role) = (uint64_t)role->pods;
		total += role->pods;
	}
	/* Volcano ignores the roles if they add up to more than minMember. */
	for (int waiting = 0; waiting <= 1 && total <= group->min; waiting++)
		KUBE_EACH_UNDER (struct kube_pod, pod, members, group->meta.self.id) {
			uint64_t *left = cl_map_get(&wanted, pod->annotations->role);

			if (left && *left &&
			    (waiting ? pod->state < CL_ASSIGNED : has_counted(pod))) {
				pod->min = kube_is_active(pod);
				--*left;
			}
		}
	cl_map_free(&wanted);
}

/*
 * A group waits until there is room for its minResources. That is usually what its pods ask, but
 * Spark's, for one, covers pods that do not exist yet.
 */
static bool
reserves_more(const struct kube_pod_group *group, const struct kube_index *members)
{
	cl_sum asked[] = { [CL_CPU] = 0, [CL_MEMORY] = 0 };

	if (!group->min_resources.count)
		return false;
	KUBE_EACH_UNDER (const struct kube_pod, pod, members, group->meta.self.id) {
		cl_amounts requests = kube_requests(pod->spec);

		if (pod->state >= CL_ASSIGNED)
			return false;
		for (size_t i = 0; i < CL_COUNT(asked); i++)
			asked[i] += (cl_sum)cl_amount_or(requests, i, 0) * CL_MAX(pod->tasks, 1);
	}
	return cl_amount_or(group->min_resources, CL_CPU, 0) > asked[CL_CPU] ||
	       cl_amount_or(group->min_resources, CL_MEMORY, 0) > asked[CL_MEMORY];
}

static void
join_group(const struct kube_volcano *volcano, const struct kube_pod_group *group)
{
	const struct kube *kube = volcano->kube;
	const struct kube_class *class =
		kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", group->priority_class);
	cl_syms unmodelled = group->unmodelled;

	if (reserves_more(group, &volcano->members) && !group->lacks_pods)
		unmodelled = cl_syms_with(unmodelled, cl_intern("minResources"));
	KUBE_EACH_UNDER (struct kube_pod, pod, &volcano->members, group->meta.self.id) {
		pod->grouped = true;
		join_queue(volcano, pod, group->queue);
		/* Volcano ranks a job by its group's class, whatever those of its pods. */
		if (class)
			pod->priority = class->value;
		else if (is_volcanos(pod) && !group->priority_class && pod->spec->priority_class)
			pod->priority = kube->default_class ? kube->default_class->value : 0;
		CL_EACH (rule, unmodelled)
			pod->spec = kube_spec_with_unmodelled(pod->spec, *rule);
	}
}

static int
emit_gang(const struct kube_volcano *volcano, const struct kube_pod_group *group,
          struct cl_error *err)
{
	const struct kube_index *members = &volcano->members;
	struct kube *kube = volcano->kube;
	int64_t min = group->min, active = 0, waiting = 0;

	KUBE_EACH_UNDER (const struct kube_pod, pod, members, group->meta.self.id) {
		min -= pod->state == CL_COMPLETED;
		active += kube_is_active(pod);
		waiting += pod->state < CL_ASSIGNED;
	}
	min = CL_MAX(min, waiting || !group->queue);
	/* A minimum of 1 or 0 matters only in saying how many of the pods can be spared. */
	if (!active || !(group->min > 1 || group->roles.count || group->within ||
	                 (group->queue && active > min && volcano->config.keep_min)))
		return 0;
	KUBE_EACH_UNDER (struct kube_pod, pod, members, group->meta.self.id)
		if (kube_is_active(pod))
			pod->gang = group->meta.self.id;
	oblige_roles(group, members);
	cl_write_start(&kube->out, "gang", group->meta.self.id);
	cl_json_integer(&kube->out, "min", min);
	cl_write_sym(&kube->out, "within", group->within);
	return kube_emit(kube, &(struct kube_meta){ .origin = group->meta.origin }, err);
}

int
kube_group_pods(struct kube *kube, struct cl_error *err)
{
	struct kube_volcano volcano = { .kube = kube, .config = kube_volcano_config(kube) };
	int status = kube_relate_volcano_queues(&volcano, err);

	if (status == 0) {
		index_members(&volcano);
		KUBE_EACH (const struct kube_pod_group, group, kube, KUBE_POD_GROUPS)
			join_group(&volcano, group);
		kube_share_out(&volcano);
		status = kube_emit_volcano_queues(&volcano, err);
	}
	KUBE_EACH (const struct kube_pod_group, group, kube, KUBE_POD_GROUPS)
		if (status == 0)
			status = emit_gang(&volcano, group, err);
	kube_index_free(&volcano.members);
	cl_map_free(&volcano.by_tenant);
	return status;
}
