#include "import/kube/read/controller.h"

const char *const kube_controller_kinds[] = { "Deployment", "ReplicaSet", "StatefulSet",
	                                      "DaemonSet",  "Job",        "CronJob" };
const char *const kube_strategies[] = { "RollingUpdate", "Recreate", "OnDelete", NULL };

static enum kube_controller_kind
kind_of(cl_sym kind)
{
	for (size_t i = 0; i < CL_COUNT(kube_controller_kinds); i++)
		if (kube_sym_is(kind, kube_controller_kinds[i]))
			return (enum kube_controller_kind)i;
	return KUBE_REPLICA_SET;
}

static void
read_claim_templates(struct kube_reader *reader, const json_t *spec,
                     struct kube_controller *controller)
{
	CL_VEC(struct kube_mount) mounts = { 0 };

	KUBE_EACH_ITEM (claim, kube_objects(reader, spec, "volumeClaimTemplates"))
		CL_PUSH(mounts,
		        kube_read_claim_template(
				reader, claim, kube_required_sym(reader, claim, "metadata.name")));
	KUBE_TAKE(controller->claim_templates, mounts);
}

static bool
has_job_ended(struct kube_reader *reader)
{
	static const char *const ends[] = { "Complete", "Failed", "SuccessCriteriaMet",
		                            "FailureTarget" };

	for (size_t i = 0; i < CL_COUNT(ends); i++)
		if (kube_condition(reader, ends[i]))
			return true;
	return false;
}

/* From a list such as "1,3-5". */
static int64_t
count_failed_indexes(struct kube_reader *reader)
{
	const json_t *status = kube_object(reader, reader->root, "status");
	const char *at = kube_text(reader, status, "failedIndexes");
	int64_t count = 0;

	while (*at) {
		char *end;
		int64_t first = strtoll(at, &end, 10), last = first;

		if (*end == '-')
			last = strtoll(end + 1, &end, 10);
		if (end == at || first < 0 || last < first || last > INT32_MAX ||
		    (*end && *end != ',')) {
			kube_fail(reader, status, "failedIndexes", "expected a list such as 1,3-5");
			return 0;
		}
		count += last - first + 1;
		at = *end ? end + 1 : end;
	}
	return count;
}

/* By the first rule of a Job's podFailurePolicy that is about evictions. */
static enum kube_eviction_policy
eviction_policy(struct kube_reader *reader, const json_t *spec)
{
	KUBE_EACH_ITEM (rule, kube_objects(reader, spec, "podFailurePolicy.rules"))
		KUBE_EACH_ITEM (condition, kube_objects(reader, rule, "onPodConditions"))
			if (kube_text_is(reader, condition, "type", "DisruptionTarget"))
				return kube_text_is(reader, rule, "action", "Count")
				               ? KUBE_COUNT_FAILURE
				       : kube_text_is(reader, rule, "action", "Ignore")
				               ? KUBE_IGNORE_FAILURE
				               : KUBE_FAIL_AT_ONCE;
	return KUBE_COUNT_FAILURE;
}

/* Returns whether the Job has had more failures than it allows. */
static bool
read_retries(struct kube_reader *reader, const json_t *spec, struct kube_controller *job)
{
	int64_t per_index = kube_count(reader, spec, "backoffLimitPerIndex", CL_UNSET);
	int64_t left = kube_count(reader, spec, "backoffLimit",
	                          per_index == CL_UNSET ? CL_BACKOFF_LIMIT : INT32_MAX) -
	               kube_count(reader, reader->root, "status.failed", 0);

	job->counts_by_index = per_index != CL_UNSET;
	if (job->counts_by_index)
		job->index_retries = per_index;
	else
		job->retries = CL_MAX(left, 0);
	job->on_eviction = eviction_policy(reader, spec);
	job->waits_for_exit = kube_text_is(reader, spec, "podReplacementPolicy", "Failed") ||
	                      kube_object(reader, spec, "podFailurePolicy");
	return left < 0;
}

/* The pods that a Job runs at once. */
static int64_t
job_replicas(struct kube_reader *reader, const json_t *spec, struct kube_controller *job)
{
	int64_t parallelism = kube_count(reader, spec, "parallelism", 1);
	int64_t completions = kube_count(reader, spec, "completions", CL_UNSET);
	int64_t succeeded = kube_count(reader, reader->root, "status.succeeded", 0);
	int64_t lost = count_failed_indexes(reader);

	/* The API server fills this in, and a manifest must compare equal. */
	job->completions = completions == CL_UNSET && !kube_member(reader, spec, "parallelism")
	                           ? 1
	                           : completions;
	if (read_retries(reader, spec, job) || has_job_ended(reader) ||
	    lost > kube_count(reader, spec, "maxFailedIndexes", INT32_MAX))
		job->unfinished = 0;
	else if (completions == CL_UNSET)
		job->unfinished = succeeded ? 0 : INT32_MAX;
	else
		job->unfinished = CL_MAX(completions - succeeded - lost, 0);
	return CL_MIN(parallelism, job->unfinished);
}

static bool
is_hook(struct kube_reader *reader)
{
	const json_t *root = reader->root;

	return *kube_annotation(reader, root, "helm.sh/hook") ||
	       *kube_annotation(reader, root, "argocd.argoproj.io/hook") ||
	       strstr(kube_annotation(reader, root, "argocd.argoproj.io/sync-options"),
	              "Force=true");
}

static void
read_job(struct kube_reader *reader, const json_t *spec, struct kube_controller *controller)
{
	const char *least =
		kube_annotation(reader, reader->root, "kueue.x-k8s.io/job-min-parallelism");
	const char *manager = kube_text(reader, spec, "managedBy");
	int64_t seconds = kube_count(reader, spec, "activeDeadlineSeconds", CL_UNSET);

	controller->replicas = job_replicas(reader, spec, controller);
	if (controller->replicas && *manager &&
	    strcmp(manager, "kubernetes.io/job-controller") != 0) {
		kube_warn(reader->kube, reader->meta, "it makes no pods here, as %s manages it",
		          manager);
		controller->replicas = 0;
	}
	controller->min = CL_MAX(strtoll(least, NULL, 10), 0);
	controller->suspended = kube_flag(reader, spec, "suspend", false);
	controller->is_indexed = kube_text_is(reader, spec, "completionMode", "Indexed");
	controller->is_hook = is_hook(reader);
	controller->expires =
		kube_count(reader, spec, "ttlSecondsAfterFinished", CL_UNSET) != CL_UNSET;
	if (seconds != CL_UNSET)
		controller->deadline = seconds * CL_SECOND;
}

/* Returns the spec that holds the pod template. */
static const json_t *
read_replicas(struct kube_reader *reader, const json_t *spec, struct kube_controller *controller)
{
	const json_t *job = kube_object(reader, spec, "jobTemplate.spec");

	switch (controller->kind) {
	case KUBE_JOB:
		read_job(reader, spec, controller);
		return spec;
	case KUBE_CRON_JOB:
		if (!job)
			kube_fail(reader, spec, "jobTemplate.spec", "missing");
		read_job(reader, job, controller);
		controller->meta.labels =
			cl_labels_over(kube_labels(reader, spec, "jobTemplate.metadata.labels"),
		                       controller->meta.labels);
		/* A manifest stands for one run. The runs of a live one are Jobs of their own. */
		if (controller->meta.live || kube_flag(reader, spec, "suspend", false))
			controller->replicas = 0;
		return job;
	default:
		controller->replicas = kube_count(reader, spec, "replicas", 1);
		controller->omits_replicas =
			kube_count(reader, spec, "replicas", CL_UNSET) == CL_UNSET &&
			!controller->meta.live && controller->kind != KUBE_DAEMON_SET;
		controller->first_ordinal = kube_count(reader, spec, "ordinals.start", 0);
		return spec;
	}
}

static void
read_template(struct kube_reader *reader, const json_t *parent, struct kube_controller *controller)
{
	const json_t *template = kube_object(reader, parent, "template");
	const json_t *spec = kube_object(reader, template, "spec");

	kube_check_outline(reader, template);
	controller->pod_labels = kube_labels(reader, template, "metadata.labels");
	/* A dump may be cut down to the selectors. */
	if (!spec && !controller->meta.live && controller->kind != KUBE_REPLICA_SET)
		kube_fail(reader, parent, "template.spec", "missing");
	if (spec)
		controller->revision = kube_revision(template);
	if (!spec || !controller->replicas)
		return;
	controller->lets_pods_end = kube_text_is(reader, spec, "restartPolicy", "Never") ||
	                            kube_text_is(reader, spec, "restartPolicy", "OnFailure");
	controller->parts = kube_parts(template);
	controller->spec = kube_read_spec(reader, spec, NULL);
	controller->annotations = kube_read_annotations(reader, template);
	controller->node = kube_sym(reader, spec, "nodeName");
}

static void
read_strategy(struct kube_reader *reader, const json_t *spec, struct kube_controller *controller)
{
	bool is_deployment = controller->kind == KUBE_DEPLOYMENT;
	const json_t *strategy =
		kube_object(reader, spec, is_deployment ? "strategy" : "updateStrategy");
	const json_t *rolling = kube_object(reader, strategy, "rollingUpdate");
	/* The API server fills these in, and a manifest must compare equal. */
	struct cl_portion surge = { is_deployment ? 25 : 0, is_deployment };
	struct cl_portion unavailable = { is_deployment ? 25 : 1, is_deployment };

	kube_check_spelling(reader, strategy, " type rollingUpdate ");
	kube_check_spelling(reader, rolling, " maxSurge maxUnavailable partition ");
	controller->strategy =
		(enum cl_strategy)kube_choice(reader, strategy, "type", kube_strategies);
	if (controller->strategy == (is_deployment ? CL_ON_DELETE : CL_RECREATE))
		kube_fail(reader, strategy, "type", "a %s has no such strategy",
		          cl_name(controller->meta.self.kind));
	controller->max_surge = kube_portion(reader, rolling, "maxSurge", INT32_MAX);
	controller->max_unavailable = kube_portion(reader, rolling, "maxUnavailable", INT32_MAX);
	if (kube_same_portion(controller->max_surge, surge))
		controller->max_surge = cl_blank_controller.max_surge;
	if (kube_same_portion(controller->max_unavailable, unavailable))
		controller->max_unavailable = cl_blank_controller.max_unavailable;
	controller->partition = kube_count(reader, rolling, "partition", 0);
	controller->parallel = kube_text_is(reader, spec, "podManagementPolicy", "Parallel");
	controller->paused = is_deployment && kube_flag(reader, spec, "paused", false);
	controller->omits_paused = !kube_member(reader, spec, "paused");
	controller->has_rolling_update = rolling != NULL;
}

/* What a live controller tells of its pods' templates. */
static void
read_progress(struct kube_reader *reader, struct kube_controller *controller)
{
	const json_t *root = reader->root, *status = kube_object(reader, root, "status");
	const char *generation =
		kube_annotation(reader, root, "deprecated.daemonset.template.generation");
	const char *desired =
		kube_annotation(reader, root, "deployment.kubernetes.io/desired-replicas");
	bool is_daemon = controller->kind == KUBE_DAEMON_SET;

	controller->generation = *generation ? cl_intern(generation) : 0;
	controller->owner_replicas = CL_MIN(CL_MAX(strtoll(desired, NULL, 10), 0), INT32_MAX);
	if (!controller->replicas)
		controller->owner_replicas = 0;
	if (controller->kind == KUBE_REPLICA_SET)
		controller->hash = kube_hash_label(controller->pod_labels);
	/* A status that lags behind the spec is about an earlier template. */
	if (kube_integer(reader, status, "observedGeneration", INT64_MAX) <
	    kube_integer(reader, root, "metadata.generation", 0))
		return;
	if (controller->kind == KUBE_STATEFUL_SET)
		controller->hash = kube_sym(reader, status, "updateRevision");
	controller->is_updated =
		kube_count(reader, status, is_daemon ? "updatedNumberScheduled" : "updatedReplicas",
	                   0) == kube_count(reader, status,
	                                    is_daemon ? "currentNumberScheduled" : "replicas",
	                                    CL_UNSET);
}

void
kube_read_autoscaler(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	struct kube_autoscaler *autoscaler = object;

	kube_check_spelling(reader, spec, " minReplicas maxReplicas scaleTargetRef ");
	autoscaler->target_kind =
		kube_required_sym(reader, reader->root, "spec.scaleTargetRef.kind");
	autoscaler->target = kube_required_sym(reader, spec, "scaleTargetRef.name");
	autoscaler->min = kube_count(reader, spec, "minReplicas", 1);
	autoscaler->max = kube_count(reader, spec, "maxReplicas", CL_UNSET);
	if (autoscaler->max < autoscaler->min)
		kube_fail(reader, spec, "maxReplicas",
		          autoscaler->max == CL_UNSET ? "missing" : "below minReplicas");
}

void
kube_read_controller(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec"), *holder;
	struct kube_controller *controller = object;

	controller->kind = kind_of(controller->meta.self.kind);
	controller->deadline = CL_UNSET;
	controller->gated = *kube_annotation(reader, reader->root, KUBE_ADMISSION_GATE);
	if (!spec)
		kube_fail(reader, reader->root, "spec", "missing");
	kube_check_outline(reader, reader->root);
	kube_check_spelling(reader, spec,
	                    " replicas parallelism completions selector strategy updateStrategy"
	                    " volumeClaimTemplates ");
	holder = read_replicas(reader, spec, controller);
	if (controller->replicas > KUBE_MAX_REPLICAS)
		kube_fail(reader, holder, controller->kind >= KUBE_JOB ? "parallelism" : "replicas",
		          "more than the limit of %d", KUBE_MAX_REPLICAS);
	if (kube_time(reader, reader->root, "metadata.deletionTimestamp") != CL_UNSET)
		controller->replicas = 0;
	read_template(reader, holder, controller);
	read_claim_templates(reader, spec, controller);
	if (*kube_text(reader, spec, "serviceName"))
		controller->service = kube_sym(reader, spec, "serviceName");
	read_strategy(reader, spec, controller);
	read_progress(reader, controller);
	if (kube_sym_is(controller->meta.self.kind, "ReplicationController")) {
		cl_labels labels = kube_labels(reader, spec, "selector");

		controller->selector =
			kube_select_labels(labels.count ? labels : controller->pod_labels);
	} else {
		controller->selector = kube_read_selector(reader, spec, "selector");
	}
}

static struct kube_controller *
selecting_deployment(const struct kube *kube, const struct kube_meta *pod, cl_sym id)
{
	struct kube_controller *found = kube_find(kube, KUBE_CONTROLLERS, "Deployment", id);

	return found && cl_selects(found->selector, &(struct cl_subject){ .labels = pod->labels })
	               ? found
	               : NULL;
}

struct kube_controller *
kube_deployment_of(const struct kube *kube, const struct kube_controller *set)
{
	struct kube_controller *owner = kube_find_ref(kube, KUBE_CONTROLLERS, set->meta.owner);

	return owner && owner->kind == KUBE_DEPLOYMENT && set->kind == KUBE_REPLICA_SET ? owner
	                                                                                : NULL;
}

cl_sym
kube_hash_label(cl_labels labels)
{
	cl_sym hash = kube_label(labels, KUBE_TEMPLATE_HASH);

	return hash ? hash : kube_label(labels, KUBE_REVISION_HASH);
}

struct kube_controller *
kube_controller_of(const struct kube *kube, const struct kube_meta *pod)
{
	struct kube_controller *owner = kube_find_ref(kube, KUBE_CONTROLLERS, pod->owner), *above;
	const char *id = cl_name(pod->owner.id), *dash = strrchr(id, '-');

	if (owner) {
		above = kube_deployment_of(kube, owner);
		return above ? above : owner;
	}
	if (!kube_sym_is(pod->owner.kind, "ReplicaSet") || !kube->tables[KUBE_CONTROLLERS].count)
		return NULL;
	/* The ReplicaSet is not in the input, but a Deployment names its own NAME-HASH. */
	above = dash ? selecting_deployment(kube, pod, cl_intern_bytes(id, (size_t)(dash - id)))
	             : NULL;
	return above ? above : selecting_deployment(kube, pod, pod->owner.id);
}

const struct cl_selector *
kube_spreading_selector(const struct kube *kube, const struct kube_meta *pod)
{
	const struct kube_controller *owner = kube_find_ref(kube, KUBE_CONTROLLERS, pod->owner);
	cl_sym hash = cl_intern(KUBE_TEMPLATE_HASH);

	if (!owner)
		owner = kube_controller_of(kube, pod);
	if (!owner || owner->kind > KUBE_STATEFUL_SET)
		return NULL;
	if (owner->kind != KUBE_DEPLOYMENT)
		return owner->selector;
	return kube_select_like(owner->selector, pod->labels, (cl_syms){ &hash, 1 }, CL_IN);
}
