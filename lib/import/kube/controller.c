#include "import/kube/controller.h"

#include <string.h>

#define TEMPLATE_HASH "pod-template-hash"

static enum kube_maker
maker_of(cl_sym kind)
{
	static const char *const kinds[] = { "Deployment", "ReplicaSet", "StatefulSet",
		                             "DaemonSet",  "Job",        "CronJob" };

	for (size_t i = 0; i < CL_COUNT(kinds); i++)
		if (kube_sym_is(kind, kinds[i]))
			return (enum kube_maker)i;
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

/* The pods that a Job runs at once. */
static int64_t
job_replicas(struct kube_reader *reader, const json_t *spec)
{
	int64_t parallelism = kube_count(reader, spec, "parallelism", 1);
	int64_t completions = kube_count(reader, spec, "completions", CL_UNSET);
	int64_t succeeded = kube_count(reader, reader->root, "status.succeeded", 0);

	if (has_job_ended(reader))
		return 0;
	if (completions == CL_UNSET)
		return succeeded ? 0 : parallelism;
	return CL_MAX(CL_MIN(parallelism, completions - succeeded), 0);
}

static void
read_job(struct kube_reader *reader, const json_t *spec, struct kube_controller *controller)
{
	const char *least =
		kube_annotation(reader, reader->root, "kueue.x-k8s.io/job-min-parallelism");
	const char *manager = kube_text(reader, spec, "managedBy");
	int64_t seconds = kube_count(reader, spec, "activeDeadlineSeconds", CL_UNSET);

	controller->replicas = job_replicas(reader, spec);
	if (controller->replicas && *manager &&
	    strcmp(manager, "kubernetes.io/job-controller") != 0) {
		kube_warn(reader->kube, reader->meta, "it makes no pods here, as %s manages it",
		          manager);
		controller->replicas = 0;
	}
	controller->min = CL_MAX(strtoll(least, NULL, 10), 0);
	controller->suspended = kube_flag(reader, spec, "suspend", false);
	if (seconds != CL_UNSET)
		controller->deadline = seconds * CL_SECOND;
}

/* Returns the spec that holds the pod template. */
static const json_t *
read_replicas(struct kube_reader *reader, const json_t *spec, struct kube_controller *controller)
{
	const json_t *job = kube_object(reader, spec, "jobTemplate.spec");

	switch (controller->maker) {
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
	if (!spec && !controller->meta.live && controller->maker != KUBE_REPLICA_SET)
		kube_fail(reader, parent, "template.spec", "missing");
	if (!spec || !controller->replicas)
		return;
	controller->spec = kube_read_spec(reader, spec, NULL);
	controller->hints = kube_read_hints(reader, template);
	controller->node = kube_sym(reader, spec, "nodeName");
}

void
kube_read_controller(struct kube_reader *reader, void *object)
{
	static const char *const keys[] = { "replicas", "parallelism",          "completions",
		                            "selector", "volumeClaimTemplates", NULL };
	const json_t *spec = kube_object(reader, reader->root, "spec"), *holder;
	struct kube_controller *controller = object;

	controller->maker = maker_of(controller->meta.self.kind);
	controller->deadline = CL_UNSET;
	controller->gated = *kube_annotation(reader, reader->root, KUBE_ADMISSION_GATE);
	if (!spec)
		kube_fail(reader, reader->root, "spec", "missing");
	kube_check_outline(reader, reader->root);
	kube_check_spelling(reader, spec, keys);
	holder = read_replicas(reader, spec, controller);
	if (controller->replicas > KUBE_MAX_REPLICAS)
		kube_fail(reader, holder,
		          controller->maker >= KUBE_JOB ? "parallelism" : "replicas",
		          "more than the limit of %d", KUBE_MAX_REPLICAS);
	if (kube_time(reader, reader->root, "metadata.deletionTimestamp") != CL_UNSET)
		controller->replicas = 0;
	read_template(reader, holder, controller);
	read_claim_templates(reader, spec, controller);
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
kube_controller_of(const struct kube *kube, const struct kube_meta *pod)
{
	struct kube_controller *owner = kube_find_ref(kube, KUBE_CONTROLLERS, pod->owner), *above;
	const char *id = cl_name(pod->owner.id), *dash = strrchr(id, '-');

	if (owner) {
		above = kube_find_ref(kube, KUBE_CONTROLLERS, owner->meta.owner);
		return above && above->maker == KUBE_DEPLOYMENT ? above : owner;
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
	cl_sym hash = cl_intern(TEMPLATE_HASH);

	if (!owner)
		owner = kube_controller_of(kube, pod);
	if (!owner || owner->maker > KUBE_STATEFUL_SET)
		return NULL;
	if (owner->maker != KUBE_DEPLOYMENT)
		return owner->selector;
	return kube_select_like(owner->selector, pod->labels, (cl_syms){ &hash, 1 }, CL_IN);
}
