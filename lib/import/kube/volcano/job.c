/* The pods of a Volcano Job, and of a PodGroup, that do not exist until the group is enqueued. */
#include "import/kube/read/controller.h"
#include "import/kube/volcano/volcano.h"

/* Objects are told apart by kind and name, and Kubernetes has Jobs too. */
#define SUFFIX ".batch.volcano.sh"

static cl_sym
plain_name(cl_sym name)
{
	const char *suffix = strstr(cl_name(name), SUFFIX);

	return suffix ? cl_intern_bytes(cl_name(name), (size_t)(suffix - cl_name(name))) : name;
}

static void
doubt_features(struct kube_reader *reader, const json_t *json, struct kube_pod_group *group)
{
	static const char *const features[] = { "dependsOn", "networkTopology", "partitionPolicy",
		                                "volumes" };

	for (size_t i = 0; i < CL_COUNT(features); i++)
		if (kube_is_set(reader, json, features[i]))
			cl_unmodelled_add(&group->unmodelled, cl_intern(features[i]));
}

static struct kube_volcano_task
read_task(struct kube_reader *reader, const json_t *json, size_t index,
          const struct kube_pod_group *group)
{
	const json_t *template = kube_object(reader, json, "template");
	struct kube_spec spec =
		*kube_read_spec(reader, kube_object(reader, template, "spec"), NULL);
	cl_sym name = kube_sym(reader, json, "name");

	if (!spec.scheduler)
		spec.scheduler = kube_sym(reader, reader->root, "spec.schedulerName");
	if (!spec.scheduler)
		spec.scheduler = cl_intern(KUBE_VOLCANO);
	if (!spec.priority_class)
		spec.priority_class = group->priority_class;
	return (struct kube_volcano_task){ name ? name : cl_internf("default%zu", index),
		                           kube_count(reader, json, "replicas", 0),
		                           kube_labels(reader, template, "metadata.labels"),
		                           cl_share(&spec, sizeof(spec)),
		                           kube_read_annotations(reader, template) };
}

void
kube_read_volcano_job(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const json_t *tasks = kube_objects(reader, spec, "tasks");
	const char *phase = kube_text(reader, reader->root, "status.state.phase");
	CL_VEC(struct kube_role_minimum) roles = { 0 };
	struct kube_volcano_job *job = object;
	struct kube_pod_group *group = &job->group;

	if (reader->failed)
		return;
	group->meta.name = cl_internf("%s" SUFFIX, cl_name(plain_name(group->meta.name)));
	kube_place(&group->meta, group->meta.namespace);
	group->queue = kube_sym(reader, spec, "queue");
	group->queue = group->queue ? group->queue : cl_intern("default");
	group->priority_class = kube_sym(reader, spec, "priorityClassName");
	group->min = kube_count(reader, spec, "minAvailable", 0);
	if (*phase && !cl_is_listed(phase, " Pending Restarting "))
		group->phase = KUBE_GROUP_PAST;
	doubt_features(reader, spec, group);
	job->tasks = cl_arena_alloc(&reader->kube->arena,
	                            (json_array_size(tasks) + 1) * sizeof(*job->tasks));
	KUBE_EACH_ITEM (item, tasks) {
		struct kube_volcano_task task = read_task(reader, item, job->task_count, group);
		int64_t least = kube_count(reader, item, "minAvailable", task.replicas);

		if (task.replicas > KUBE_MAX_REPLICAS)
			kube_fail(reader, item, "replicas", "more than the limit of %d",
			          KUBE_MAX_REPLICAS);
		doubt_features(reader, item, group);
		CL_PUSH(roles, (struct kube_role_minimum){ task.name, (int32_t)least });
		job->tasks[job->task_count++] = task;
	}
	if (!group->min)
		group->min = CL_SUM(int64_t, role, roles, role->pods);
	KUBE_TAKE(group->roles, roles);
}

/* A pod that is yet to be created for an object, which may itself be live. */
static struct kube_pod
pod_for(struct kube *kube, const struct kube_pod_group *group, const struct kube_spec *spec,
        struct kube_annotations annotations)
{
	struct kube_meta meta = { .self.kind = cl_intern("Pod"),
		                  .table = KUBE_PODS,
		                  .namespace = group->meta.namespace,
		                  .created = group->meta.created,
		                  .origin = group->meta.origin };
	struct kube_pod pod;

	annotations.group = group->meta.name;
	pod = kube_pod_default(meta, spec,
	                       cl_arena_copy(&kube->arena, &annotations, sizeof(annotations)));
	pod.release = group->meta.live ? CL_NOT_RELEASED : CL_ADDED;
	return pod;
}

static void
make_task(struct kube *kube, struct kube_pod_group *group, const struct kube_volcano_task *task,
          struct kube_ref owner, cl_sym job)
{
	struct kube_annotations annotations = *task->annotations;
	const struct cl_label labels[] = {
		{ cl_intern("volcano.sh/job-name"), job },
		{ cl_intern("volcano.sh/job-namespace"), group->meta.namespace },
		{ cl_intern("volcano.sh/queue-name"), group->queue },
		{ cl_intern("volcano.sh/task-spec"), task->name },
	};
	struct kube_pod pod;

	annotations.role = task->name;
	pod = pod_for(kube, group, task->spec, annotations);
	pod.meta.owner = owner;
	pod.meta.labels = task->labels;
	for (size_t i = 0; i < CL_COUNT(labels); i++)
		pod.meta.labels = cl_labels_with(pod.meta.labels, labels[i].key, labels[i].value);
	for (int64_t i = 0; i < task->replicas; i++)
		kube_add_pod(
			kube, &pod,
			cl_internf("%s-%s-%lld", cl_name(job), cl_name(task->name), (long long)i));
}

/* Its minResources are those of its first pods, each task's minimum before any others. */
static struct kube_pod_group *
imply_group(struct kube *kube, const struct kube_volcano_job *job, cl_sym name)
{
	struct kube_pod_group *group = cl_arena_copy(&kube->arena, &job->group, sizeof(*group));
	int64_t left = group->min;

	group->meta.table = KUBE_POD_GROUPS;
	group->meta.self.kind = cl_intern("PodGroup");
	group->meta.excerpt = NULL;
	group->meta.name = name;
	kube_place(&group->meta, group->meta.namespace);
	if (kube_find_ref(kube, KUBE_POD_GROUPS, group->meta.self))
		return kube_find_ref(kube, KUBE_POD_GROUPS, group->meta.self);
	for (size_t i = 0; i < 2 * job->task_count; i++) {
		const struct kube_volcano_task *task = &job->tasks[i % job->task_count];
		int64_t least = CL_MIN(group->roles.at[i % job->task_count].pods, task->replicas);
		int64_t pods = CL_MIN(left, i < job->task_count ? least : task->replicas - least);
		cl_amounts requests = kube_requests(task->spec);

		left -= pods;
		CL_EACH (request, requests) {
			cl_sum sum = (cl_sum)request->value * pods +
			             cl_amount_or(group->min_resources, request->resource, 0);

			group->min_resources =
				cl_amounts_with(group->min_resources, request->resource,
			                        (cl_qty)CL_MIN(sum, CL_UNLIMITED));
		}
	}
	kube_store(kube, KUBE_POD_GROUPS, group, false);
	return group;
}

/* owned has pods under their owners, and groups under theirs. */
static int
make_job(struct kube *kube, const struct kube_volcano_job *job, const struct kube_index *owned,
         struct cl_error *err)
{
	const struct kube_meta *meta = &job->group.meta;
	cl_sym name = plain_name(meta->name);
	struct kube_ref self = { meta->self.kind, kube_qualify(meta->namespace, name) };
	struct kube_pod_group *group = NULL;
	bool has_pods = false;
	int64_t pods = 0;

	KUBE_EACH_UNDER (struct kube_meta, each, owned, kube_ref_key(self)) {
		if (each->table == KUBE_POD_GROUPS)
			group = (struct kube_pod_group *)each;
		else
			has_pods |= !((struct kube_pod *)each)->controller;
	}
	if (!meta->live && (has_pods || meta->before))
		cl_import_lose(kube->import, meta->origin, "a change to a Volcano Job that exists");
	if (has_pods || meta->recalled || job->group.phase == KUBE_GROUP_PAST)
		return 0;
	for (size_t i = 0; i < job->task_count; i++)
		pods += job->tasks[i].replicas;
	if (cl_import_has_room(kube->import, pods + (int64_t)kube->tables[KUBE_PODS].count, err) <
	    0)
		return kube_locate_error(meta, err);
	if (!group)
		group = imply_group(kube, job, name);
	CL_EACH (rule, job->group.unmodelled)
		cl_unmodelled_add(&group->unmodelled, *rule);
	group->lacks_pods = group->phase == KUBE_GROUP_PENDING;
	for (size_t i = 0; i < job->task_count; i++)
		make_task(kube, group, &job->tasks[i], self, name);
	return 0;
}

/* With no template to go by, its minResources are dealt evenly to its fewest members. */
static void
make_stand_in(struct kube *kube, struct kube_pod_group *group)
{
	int32_t tasks = (int32_t)CL_MAX(1, CL_MIN(group->min, KUBE_MAX_REPLICAS));
	struct kube_spec spec = { .priority = CL_UNSET,
		                  .deadline = CL_UNSET,
		                  .scheduler = cl_intern(KUBE_VOLCANO) };
	struct kube_container container = { .name = group->meta.name };
	struct kube_pod pod;

	CL_EACH (total, group->min_resources) {
		const char *name = cl_resource_name(total->resource);
		cl_qty unit = total->resource == CL_CPU ? 1 : CL_UNIT;

		/* The controller adds the names by which a ResourceQuota counts. */
		if (total->resource != CL_PODS && !cl_starts_with(name, "count/") &&
		    !cl_starts_with(name, "requests.") && !cl_starts_with(name, "limits."))
			container.requests = cl_amounts_with(container.requests, total->resource,
			                                     total->value / tasks / unit * unit);
	}
	spec.containers.at = cl_share(&container, sizeof(container));
	spec.containers.count = 1;
	spec.unmodelled = cl_syms_with(spec.unmodelled, cl_intern("pods that are yet to be made"));
	pod = pod_for(kube, group, cl_share(&spec, sizeof(spec)), (struct kube_annotations){ 0 });
	pod.tasks = tasks;
	pod.meta.live = true; /* no admission plugin can judge it */
	group->lacks_pods = true;
	kube_add_pod(kube, &pod, group->meta.name);
}

int
kube_make_volcano_pods(struct kube *kube, struct cl_error *err)
{
	struct kube_index owned = { 0 };
	struct cl_map peopled = { 0 };
	int status = 0;

	if (kube->tables[KUBE_VOLCANO_JOBS].count) {
		KUBE_EACH (struct kube_meta, pod, kube, KUBE_PODS)
			kube_index_add(&owned, kube_ref_key(pod->owner), pod);
		KUBE_EACH (struct kube_meta, group, kube, KUBE_POD_GROUPS)
			kube_index_add(&owned, kube_ref_key(group->owner), group);
	}
	KUBE_EACH (const struct kube_volcano_job, job, kube, KUBE_VOLCANO_JOBS)
		if (status == 0)
			status = make_job(kube, job, &owned, err);
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		if (pod->annotations->group)
			cl_map_put(&peopled,
			           kube_qualify(pod->meta.namespace, pod->annotations->group));
	KUBE_EACH (struct kube_pod_group, group, kube, KUBE_POD_GROUPS)
		if (group->queue && group->phase != KUBE_GROUP_PAST && !group->meta.recalled &&
		    !group->meta.before && (group->min || group->min_resources.count) &&
		    !cl_map_get(&peopled, group->meta.self.id))
			make_stand_in(kube, group);
	kube_index_free(&owned);
	cl_map_free(&peopled);
	return status;
}
