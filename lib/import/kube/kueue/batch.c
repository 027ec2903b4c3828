/* JobSets, LeaderWorkerSets, and Kubeflow's and Ray's jobs, as the pod sets that Kueue makes of
 * them. */
#include "import/kube/kueue/workload.h"
#include "import/kube/read/controller.h"

#define MEBIBYTE (CL_UNIT << 20)

/* Returns its spec. */
static const json_t *
open_batch(struct kube_reader *reader, struct kube_workload *workload, enum kube_workload_kind kind)
{
	const json_t *root = reader->root, *spec = kube_object(reader, root, "spec");

	if (!spec)
		kube_fail(reader, root, "spec", "missing");
	kube_blank_workload(reader->kube, workload, kind, CL_MAX_POD_SETS);
	workload->suspended = kube_flag(reader, spec, "suspend", false) ||
	                      kube_flag(reader, spec, "runPolicy.suspend", false);
	workload->admitted = workload->meta.live && !workload->suspended;
	workload->inactive = *kube_annotation(reader, root, KUBE_ADMISSION_GATE);
	workload->finished =
		kube_condition(reader, "Completed") || kube_condition(reader, "Complete") ||
		kube_condition(reader, "Succeeded") || kube_condition(reader, "Failed") ||
		cl_is_listed(kube_text(reader, root, "status.jobDeploymentStatus"),
	                     " Complete Failed ");
	return spec;
}

static void
add_set(struct kube_reader *reader, struct kube_workload *workload, struct kube_pod_set set)
{
	if (workload->set_count == CL_MAX_POD_SETS)
		kube_fail(reader, reader->root, "spec", "more than the limit of %d pod sets",
		          CL_MAX_POD_SETS);
	else
		workload->sets[workload->set_count++] = set;
}

/* Operators label the pods that they make, and affinity and spread may select by that. */
static void
label_last_set(struct kube_workload *workload, const char *key, cl_sym value)
{
	if (!workload->set_count || !value)
		return;
	struct kube_pod_set *set = &workload->sets[workload->set_count - 1];

	set->labels = cl_labels_with(set->labels, cl_intern(key), value);
}

static void
read_replicated_jobs(struct kube_reader *reader, const json_t *spec, struct kube_workload *workload)
{
	KUBE_EACH_ITEM (item, kube_objects(reader, spec, "replicatedJobs")) {
		const json_t *job = kube_object(reader, item, "template.spec");
		int64_t pods = kube_count(reader, job, "parallelism", 1);

		if (!job)
			kube_fail(reader, item, "template.spec", "missing");
		pods = CL_MIN(pods, kube_count(reader, job, "completions", pods));
		add_set(reader, workload,
		        kube_read_pod_set(reader, job, "template",
		                          kube_required_sym(reader, item, "name"),
		                          pods * kube_count(reader, item, "replicas", 1)));
		label_last_set(workload, KUBE_JOB_SET_NAME, workload->meta.name);
		label_last_set(workload, "jobset.sigs.k8s.io/replicatedjob-name",
		               kube_sym(reader, item, "name"));
		if (*kube_annotation(reader, kube_object(reader, item, "template"),
		                     "alpha.jobset.sigs.k8s.io/exclusive-topology"))
			workload->unmodelled = cl_syms_with(workload->unmodelled,
			                                    cl_intern("an exclusive topology"));
	}
}

static void
doubt_exclusive(struct kube_reader *reader, struct kube_workload *workload, const char *annotation)
{
	if (*kube_annotation(reader, reader->root, annotation))
		workload->unmodelled =
			cl_syms_with(workload->unmodelled, cl_intern("an exclusive topology"));
}

void
kube_read_job_set(struct kube_reader *reader, void *workload)
{
	read_replicated_jobs(reader, open_batch(reader, workload, KUBE_BATCH), workload);
	doubt_exclusive(reader, workload, "alpha.jobset.sigs.k8s.io/exclusive-topology");
}

void
kube_read_leader_worker_set(struct kube_reader *reader, void *object)
{
	struct kube_workload *workload = object;
	const json_t *spec = open_batch(reader, workload, KUBE_GROUPS);
	const json_t *group = kube_object(reader, spec, "leaderWorkerTemplate");
	bool has_leader = kube_object(reader, group, "leaderTemplate");
	int64_t size = CL_MAX(kube_count(reader, group, "size", 1), 1);

	workload->replicas = kube_count(reader, spec, "replicas", 1);
	if (!group)
		kube_fail(reader, spec, "leaderWorkerTemplate", "missing");
	if (workload->replicas * size > KUBE_MAX_REPLICAS)
		kube_fail(reader, spec, "replicas", "more pods than the limit of %d",
		          KUBE_MAX_REPLICAS);
	if (has_leader)
		add_set(reader, workload,
		        kube_read_pod_set(reader, group, "leaderTemplate", cl_intern("leader"), 1));
	label_last_set(workload, "leaderworkerset.sigs.k8s.io/name", workload->meta.name);
	label_last_set(workload, "leaderworkerset.sigs.k8s.io/worker-index", cl_intern("0"));
	add_set(reader, workload,
	        kube_read_pod_set(reader, group, "workerTemplate",
	                          cl_intern(has_leader ? "worker" : "main"), size - has_leader));
	label_last_set(workload, "leaderworkerset.sigs.k8s.io/name", workload->meta.name);
	doubt_exclusive(reader, workload, "leaderworkerset.sigs.k8s.io/exclusive-topology");
}

void
kube_read_kubeflow_job(struct kube_reader *reader, void *object)
{
	static const char *const keys[] = { "pytorchReplicaSpecs", "tfReplicaSpecs",
		                            "mpiReplicaSpecs",     "xgbReplicaSpecs",
		                            "paddleReplicaSpecs",  "jaxReplicaSpecs" };
	static const char *const roles[][2] = {
		{ "Launcher", "launcher" }, { "Chief", "chief" },
		{ "Master", "master" },     { "PS", "ps" },
		{ "Worker", "worker" },     { "Evaluator", "evaluator" },
	};
	struct kube_workload *workload = object;
	const json_t *spec = open_batch(reader, workload, KUBE_BATCH), *all = NULL;

	for (size_t i = 0; i < CL_COUNT(keys) && !all; i++)
		all = kube_object(reader, spec, keys[i]);
	for (size_t i = 0; i < CL_COUNT(roles); i++) {
		const json_t *role = kube_object(reader, all, roles[i][0]);
		cl_sym name = cl_intern(roles[i][1]);

		if (!role)
			continue;
		add_set(reader, workload,
		        kube_read_pod_set(reader, role, "template", name,
		                          kube_count(reader, role, "replicas", 1)));
		label_last_set(workload, "training.kubeflow.org/job-name", workload->meta.name);
		label_last_set(workload, "training.kubeflow.org/replica-type", name);
		if (kube_sym_is(workload->meta.self.kind, "MPIJob"))
			label_last_set(workload, "training.kubeflow.org/job-role", name);
	}
	if (!workload->set_count || workload->set_count != json_object_size(all))
		kube_fail(reader, reader->root, "spec",
		          "expected replica specs for roles such as Master, Launcher and Worker");
	workload->pod_priority_class =
		kube_sym(reader, spec, "runPolicy.schedulingPolicy.priorityClass");
}

static struct kube_container
read_container(struct kube_reader *reader, const json_t *resources, const char *name)
{
	cl_amounts limits = kube_amounts(reader, resources, "limits", 0);

	return (struct kube_container){
		.name = resources ? cl_intern(name) : 0,
		.requests = kube_amounts_or(kube_amounts(reader, resources, "requests", 0), limits),
		.limits = limits,
	};
}

/* In place of the container of that name, if there is one. */
static const struct kube_spec *
with_container(const struct kube_spec *given, struct kube_container container)
{
	struct kube_spec spec = *given;
	CL_VEC(struct kube_container) all = { 0 };

	CL_EACH (each, spec.containers)
		if (each->name != container.name)
			CL_PUSH(all, *each);
	CL_PUSH(all, container);
	KUBE_TAKE(spec.containers, all);
	return cl_share(&spec, sizeof(spec));
}

/* The job named node, or else the one that is labelled as the trainer. */
static cl_sym
trainer_of(struct kube_reader *reader, const json_t *spec)
{
	static const char step[] = "trainer.kubeflow.org/trainjob-ancestor-step";
	cl_sym found = 0;

	KUBE_EACH_ITEM (item, kube_objects(reader, spec, "replicatedJobs")) {
		cl_labels labels = kube_labels(reader, item, "template.metadata.labels");

		if (kube_text_is(reader, item, "name", "node") ||
		    (!found && kube_sym_is(kube_label(labels, step), "trainer")))
			found = kube_sym(reader, item, "name");
	}
	return found;
}

void
kube_read_training_runtime(struct kube_reader *reader, void *object)
{
	struct kube_workload *runtime = object;
	const json_t *spec = open_batch(reader, runtime, KUBE_RUNTIME);

	read_replicated_jobs(reader, kube_object(reader, spec, "template.spec"), runtime);
	runtime->nodes = kube_count(reader, spec, "mlPolicy.numNodes", 1);
	runtime->trainer = trainer_of(reader, kube_object(reader, spec, "template.spec"));
	if (kube_flag(reader, spec, "mlPolicy.mpi.runLauncherAsNode", false))
		runtime->unmodelled =
			cl_syms_with(runtime->unmodelled, cl_intern("runLauncherAsNode"));
}

void
kube_read_train_job(struct kube_reader *reader, void *object)
{
	static const char *const overrides[] = { "podSpecOverrides", "podTemplateOverrides",
		                                 "runtimePatches" };
	struct kube_workload *workload = object;
	const json_t *spec = open_batch(reader, workload, KUBE_BATCH);

	workload->runtime = kube_required_sym(reader, reader->root, "spec.runtimeRef.name");
	workload->runtime_is_local =
		kube_text_is(reader, spec, "runtimeRef.kind", "TrainingRuntime");
	workload->nodes = kube_count(reader, spec, "trainer.numNodes", CL_UNSET);
	workload->node = read_container(
		reader, kube_object(reader, spec, "trainer.resourcesPerNode"), "node");
	for (size_t i = 0; i < CL_COUNT(overrides); i++)
		if (kube_is_set(reader, spec, overrides[i]))
			workload->unmodelled =
				cl_syms_with(workload->unmodelled, cl_intern(overrides[i]));
}

void
kube_apply_runtime(struct kube *kube, struct kube_workload *job)
{
	const char *kind = job->runtime_is_local ? "TrainingRuntime" : "ClusterTrainingRuntime";
	cl_sym id = job->runtime_is_local ? kube_qualify(job->meta.namespace, job->runtime)
	                                  : job->runtime;
	const struct kube_workload *runtime = kube_find(kube, KUBE_WORKLOADS, kind, id);

	if (!runtime) {
		if (!job->meta.live)
			CL_PUSH(kube->unmodelled, kube_missing(kind, id));
		return;
	}
	CL_EACH (rule, runtime->unmodelled)
		job->unmodelled = cl_syms_with(job->unmodelled, *rule);
	for (job->set_count = 0; job->set_count < runtime->set_count; job->set_count++) {
		struct kube_pod_set *set = &job->sets[job->set_count];

		*set = runtime->sets[job->set_count];
		set->labels =
			cl_labels_with(set->labels, cl_intern(KUBE_JOB_SET_NAME), job->meta.name);
		if (set->name != runtime->trainer)
			continue;
		set->count = (int32_t)CL_MIN(job->nodes == CL_UNSET ? runtime->nodes : job->nodes,
		                             KUBE_MAX_REPLICAS);
		if (job->node.name)
			set->spec = with_container(set->spec, job->node);
	}
}

static struct kube_container
ray_container(const char *name, cl_qty memory, cl_qty most_cpu, cl_qty most_memory)
{
	struct cl_amount requests[] = { { CL_UNIT / 2, CL_CPU }, { memory, CL_MEMORY } };
	struct cl_amount limits[] = { { most_cpu, CL_CPU }, { most_memory, CL_MEMORY } };

	return (struct kube_container){ .name = cl_intern(name),
		                        .requests = cl_amounts_share(requests, CL_COUNT(requests)),
		                        .limits = cl_amounts_share(limits, CL_COUNT(limits)) };
}

/* A RayJob submits its work from a pod of its own, or from beside the head. */
static void
add_submitter(struct kube_reader *reader, const json_t *spec, struct kube_workload *workload)
{
	static const struct kube_annotations none;
	struct kube_container submitter =
		ray_container("ray-job-submitter", 200 * MEBIBYTE, CL_UNIT, 1024 * MEBIBYTE);
	struct kube_spec bare = { .priority = CL_UNSET,
		                  .grace = 30 * CL_SECOND,
		                  .deadline = CL_UNSET };
	const char *mode = kube_text(reader, spec, "submissionMode");
	cl_sym name = cl_intern("submitter");

	if (!strcmp(mode, "SidecarMode"))
		workload->sets[0].spec = with_container(workload->sets[0].spec, submitter);
	if (*mode && strcmp(mode, "K8sJobMode") != 0)
		return;
	add_set(reader, workload,
	        kube_object(reader, spec, "submitterPodTemplate")
	                ? kube_read_pod_set(reader, spec, "submitterPodTemplate", name, 1)
	                : (struct kube_pod_set){ name, with_container(&bare, submitter), &none,
	                                         .count = 1 });
}

static void
label_ray_set(struct kube_workload *workload, const char *type, cl_sym group)
{
	label_last_set(workload, "ray.io/is-ray-node", cl_intern("yes"));
	label_last_set(workload, "ray.io/node-type", cl_intern(type));
	label_last_set(workload, "ray.io/group", group);
	/* The cluster of a job or a service gets a name at random. */
	if (kube_sym_is(workload->meta.self.kind, "RayCluster"))
		label_last_set(workload, "ray.io/cluster", workload->meta.name);
}

/* Ray keeps a group within its bounds, while Kueue counts the replicas that it states. */
static void
add_ray_workers(struct kube_reader *reader, const json_t *group, struct kube_workload *workload)
{
	cl_sym name = kube_required_sym(reader, group, "groupName");
	int64_t stated = kube_count(reader, group, "replicas", 0);
	int64_t least = kube_count(reader, group, "minReplicas", 0);
	int64_t most = kube_count(reader, group, "maxReplicas", stated);
	int64_t made = stated < least ? least : CL_MIN(stated, most);
	int64_t hosts = CL_MAX(kube_count(reader, group, "numOfHosts", 1), 1);

	add_set(reader, workload, kube_read_pod_set(reader, group, "template", name, made * hosts));
	label_ray_set(workload, "worker", name);
	workload->is_miscounted |= made != stated;
}

void
kube_read_ray(struct kube_reader *reader, void *object)
{
	struct kube_workload *workload = object;
	const json_t *spec = open_batch(reader, workload, KUBE_BATCH), *cluster = spec;
	bool is_job = kube_sym_is(workload->meta.self.kind, "RayJob");

	if (!kube_sym_is(workload->meta.self.kind, "RayCluster"))
		cluster = kube_object(reader, spec, is_job ? "rayClusterSpec" : "rayClusterConfig");
	/* A RayJob may run on a cluster that is there already. */
	if (is_job && kube_is_set(reader, spec, "clusterSelector"))
		return;
	if (!kube_object(reader, cluster, "headGroupSpec"))
		kube_fail(reader, cluster ? cluster : spec, "headGroupSpec", "missing");
	add_set(reader, workload,
	        kube_read_pod_set(reader, kube_object(reader, cluster, "headGroupSpec"), "template",
	                          cl_intern("head"), 1));
	label_ray_set(workload, "head", cl_intern("headgroup"));
	KUBE_EACH_ITEM (group, kube_objects(reader, cluster, "workerGroupSpecs"))
		add_ray_workers(reader, group, workload);
	if (reader->failed)
		return;
	if (kube_flag(reader, cluster, "enableInTreeAutoscaling", false)) {
		struct kube_container own = read_container(
			reader, kube_object(reader, cluster, "autoscalerOptions.resources"),
			"autoscaler");

		workload->sets[0].spec =
			with_container(workload->sets[0].spec,
		                       own.name ? own
		                                : ray_container("autoscaler", 512 * MEBIBYTE,
		                                                CL_UNIT / 2, 512 * MEBIBYTE));
	}
	if (is_job)
		add_submitter(reader, spec, workload);
}
