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
	const char *role;
	json_t *pods;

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

static void
join_queue(struct kube *kube, struct kube_pod *pod, cl_sym name)
{
	const struct kube_volcano_queue *queue =
		kube_find(kube, KUBE_VOLCANO_QUEUES, "Queue", name);

	/* Kueue's quota comes first where both are installed. */
	if (!name || pod->tenant)
		return;
	pod->tenant = name;
	pod->hold |= queue && queue->closed;
	if (!queue && pod->state < CL_ASSIGNED)
		pod->spec = kube_spec_with_unmodelled(pod->spec, kube_missing("Queue", name));
}

static void
index_members(struct kube *kube, struct kube_index *members)
{
	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS) {
		cl_sym name = pod->annotations->group;
		cl_sym id = name ? kube_qualify(pod->meta.namespace, name) : 0;

		if (kube_find(kube, KUBE_POD_GROUPS, "PodGroup", id)) {
			kube_index_add(members, id, pod);
			continue;
		}
		if (id && pod->state < CL_ASSIGNED)
			pod->spec =
				kube_spec_with_unmodelled(pod->spec, kube_missing("PodGroup", id));
		join_queue(kube, pod, pod->annotations->queue);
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

static int
emit_group(struct kube *kube, const struct kube_pod_group *group, const struct kube_index *members,
           struct cl_error *err)
{
	const struct kube_class *class =
		kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", group->priority_class);
	bool is_gang = group->min > 1 || group->roles.count || group->within;
	int64_t min = group->min, active = 0;
	cl_syms unmodelled = reserves_more(group, members)
	                             ? cl_syms_with(group->unmodelled, cl_intern("minResources"))
	                             : group->unmodelled;

	KUBE_EACH_UNDER (struct kube_pod, pod, members, group->meta.self.id) {
		pod->grouped = true;
		join_queue(kube, pod, group->queue);
		if (class)
			pod->priority = class->value;
		CL_EACH (rule, unmodelled)
			pod->spec = kube_spec_with_unmodelled(pod->spec, *rule);
		min -= pod->state == CL_COMPLETED;
		active += kube_is_active(pod);
		if (is_gang && kube_is_active(pod))
			pod->gang = group->meta.self.id;
	}
	if (!is_gang || !active)
		return 0;
	oblige_roles(group, members);
	cl_write_start(&kube->out, "gang", group->meta.self.id);
	cl_json_integer(&kube->out, "min", CL_MAX(min, 1));
	cl_write_sym(&kube->out, "within", group->within);
	return kube_emit(kube, &(struct kube_meta){ .origin = group->meta.origin }, err);
}

int
kube_group_pods(struct kube *kube, struct cl_error *err)
{
	struct kube_index members = { 0 };
	int status = 0;

	index_members(kube, &members);
	KUBE_EACH (const struct kube_pod_group, group, kube, KUBE_POD_GROUPS)
		if (status == 0)
			status = emit_group(kube, group, &members, err);
	kube_index_free(&members);
	return status;
}
