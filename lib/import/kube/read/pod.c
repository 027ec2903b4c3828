#include "import/kube/read/pod.h"

#include "import/kube/api/admission.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/quota.h"
#include "import/kube/api/volume.h"
#include "import/kube/read/controller.h"
#include "import/kube/scheduler/profile.h"

struct kube_pod
kube_pod_default(struct kube_meta meta, const struct kube_spec *spec,
                 const struct kube_annotations *annotations)
{
	return (struct kube_pod){ .meta = meta,
		                  .spec = spec,
		                  .annotations = annotations,
		                  .start = CL_UNSET,
		                  .end = CL_UNSET,
		                  .not_before = CL_UNSET,
		                  .ordinal = CL_UNSET,
		                  .priority = CL_UNSET,
		                  .time_limit = CL_UNSET };
}

bool
kube_is_name_taken(const struct kube *kube, cl_sym id)
{
	return kube_find(kube, KUBE_PODS, "Pod", id) ||
	       cl_model_find(cl_import_model(kube->import), CL_KIND_JOB, id) != CL_NONE;
}

struct kube_pod *
kube_add_pod(struct kube *kube, const struct kube_pod *pattern, cl_sym name)
{
	struct kube_pod *pod = cl_arena_copy(&kube->arena, pattern, sizeof(*pod));
	cl_sym id = kube_qualify(pod->meta.namespace, name);

	pod->meta.name = name;
	pod->meta.self.id = id;
	for (int copy = 2; kube_is_name_taken(kube, pod->meta.self.id); copy++)
		pod->meta.self.id = cl_internf("%s.%d", cl_name(id), copy);
	kube_store(kube, KUBE_PODS, pod, false);
	return pod;
}

void
kube_job_free(struct kube_job *job)
{
	CL_VEC_FREE(job->unmodelled);
	CL_VEC_FREE(job->volume_labels);
	CL_VEC_FREE(job->require_parts);
	CL_VEC_FREE(job->device_claims);
	CL_VEC_FREE(job->volume_claims);
	CL_VEC_FREE(job->grants);
}

void
kube_cannot_model(struct kube_job *job, cl_sym rule)
{
	if (!job->unmodelled.count || job->unmodelled.at[job->unmodelled.count - 1] != rule)
		CL_PUSH(job->unmodelled, rule);
}

void
kube_confine(struct kube_job *job, enum cl_require_source by, cl_selectors nodes)
{
	enum { MAX_ALTERNATIVES = 256 };

	if (!nodes.count)
		return;
	CL_EACH (selector, nodes)
		for (size_t i = 0; *selector && i < (*selector)->all.count; i++)
			if (!cl_syms_have(CL_SYMS(job->volume_labels), (*selector)->all.at[i].key))
				CL_PUSH(job->volume_labels, (*selector)->all.at[i].key);
	if (job->spec.require.count * nodes.count > MAX_ALTERNATIVES &&
	    job->spec.require.count > 1) {
		kube_cannot_model(
			job, cl_intern("the node affinity of a volume, which has too many terms"));
		return;
	}
	if (!job->require_parts.count && job->spec.require.count)
		CL_PUSH(job->require_parts,
		        (struct cl_require_part){ CL_BY_POD, .nodes = job->spec.require });
	CL_PUSH(job->require_parts, (struct cl_require_part){ by, .nodes = nodes });
	job->spec.require = kube_select_product(job->spec.require, nodes);
}

static cl_time
finish_time(struct kube_reader *reader, const json_t *status)
{
	cl_time last = CL_UNSET;

	KUBE_EACH_ITEM (container, kube_objects(reader, status, "containerStatuses")) {
		cl_time end = kube_time(reader, container, "state.terminated.finishedAt");

		last = CL_MAX(last, end);
	}
	return last;
}

static void
read_state(struct kube_reader *reader, const json_t *status, struct kube_pod *pod)
{
	enum { SUCCEEDED = 2, FAILED };
	static const char *const phases[] = { "Pending", "Running", "Succeeded",
		                              "Failed",  "Unknown", NULL };
	int phase = kube_choice(reader, status, "phase", phases);
	cl_time deleted = kube_time(reader, reader->root, "metadata.deletionTimestamp");

	if (phase == SUCCEEDED || phase == FAILED) {
		cl_time end = finish_time(reader, status);

		pod->state = phase == SUCCEEDED ? CL_COMPLETED : CL_FAILED;
		pod->end = end >= pod->start ? end : CL_UNSET;
	} else if (deleted != CL_UNSET) {
		pod->state = pod->node ? CL_EVICTING : CL_CANCELLED;
		pod->end = CL_MAX(deleted, pod->start);
	} else if (pod->node) {
		pod->state = CL_RUNNING;
	}
}

static bool
has_only_queue_gates(struct kube_reader *reader, const json_t *spec)
{
	static const char prefix[] = "kueue.x-k8s.io/";

	KUBE_EACH_ITEM (gate, kube_objects(reader, spec, "schedulingGates"))
		if (!cl_starts_with(kube_text(reader, gate, "name"), prefix))
			return false;
	return true;
}

/* Kubernetes takes an annotation that is no 32-bit number for 0. */
static int64_t
read_number(struct kube_reader *reader, const char *key)
{
	const char *text = kube_annotation(reader, reader->root, key);
	int64_t value;

	return *text && cl_label_integer(cl_intern(text), &value) && value == (int32_t)value ? value
	                                                                                     : 0;
}

static uint64_t
sample_key(const struct kube_meta *pod)
{
	return cl_pair(pod->owner.id, kube_hash_label(pod->labels));
}

struct kube_pod *
kube_sample_of(const struct kube *kube, const struct kube_meta *pod)
{
	const struct kube_link *link = kube_index_first(&kube->samples, sample_key(pod));

	return link ? link->object : NULL;
}

void
kube_add_sample(struct kube *kube, struct kube_pod *pod)
{
	kube_index_add(&kube->samples, sample_key(&pod->meta), pod);
}

static void
read_parts(struct kube_reader *reader, struct kube_pod *pod)
{
	const struct kube_pod *sample = kube_sample_of(reader->kube, &pod->meta);

	pod->parts = sample && kube_hash_label(pod->meta.labels) ? sample->parts
	                                                         : kube_parts(reader->root);
	if (!sample && pod->meta.live)
		kube_add_sample(reader->kube, pod);
}

void
kube_read_pod(struct kube_reader *reader, void *object)
{
	const json_t *spec = kube_object(reader, reader->root, "spec");
	const json_t *status = kube_object(reader, reader->root, "status");
	const struct kube_annotations *annotations = kube_read_annotations(reader, reader->root);
	struct kube *kube = reader->kube;
	struct kube_pod *pod = object;

	if (!spec)
		kube_fail(reader, reader->root, "spec", "missing");
	kube_check_outline(reader, reader->root);
	*pod = kube_pod_default(pod->meta, kube_read_spec(reader, spec, status), annotations);
	pod->node = kube_sym(reader, spec, "nodeName");
	pod->nominated = kube_sym(reader, status, "nominatedNodeName");
	pod->qos_class = kube_sym(reader, status, "qosClass");
	pod->start = kube_time(reader, status, "startTime");
	KUBE_EACH_ITEM (item, kube_objects(reader, status, "resourceClaimStatuses"))
		pod->made_claims =
			cl_labels_with(pod->made_claims, kube_required_sym(reader, item, "name"),
		                       kube_sym(reader, item, "resourceClaimName"));
	pod->queued_by_gate = has_only_queue_gates(reader, spec);
	read_state(reader, status, pod);
	if (pod->node && pod->state < CL_COMPLETED)
		pod->unready = kube_read_unready(reader, status);
	if (!pod->meta.live && pod->state == CL_QUEUED)
		pod->release = CL_ADDED;
	pod->deletion_cost = read_number(reader, "controller.kubernetes.io/pod-deletion-cost");
	pod->index_failures = read_number(reader, "batch.kubernetes.io/job-index-failure-count");
	if (pod->meta.owner.kind)
		read_parts(reader, pod);
	pod->disruption = kube_read_disruption(reader, status, !kube_is_active(pod));
	kube->latest = CL_MAX(kube->latest, CL_MAX(pod->start, pod->disruption.time));
	if (pod->state == CL_EVICTING)
		kube_index_add(&kube->leaving, pod->node, pod);
}

static int
emit_pod(struct kube *kube, const struct kube_pod *pod, struct cl_error *err)
{
	struct kube_job job = { .pod = pod, .spec = *pod->spec, .labels = pod->meta.labels };

	job.hold = pod->hold || (job.spec.gated && !(pod->queued_by_gate && pod->tenant));
	kube_apply_defaults(kube, &pod->meta, &job.spec);
	CL_APPEND(job.unmodelled, job.spec.unmodelled);
	CL_EACH (rule, pod->annotations->unmodelled)
		if (!cl_syms_have(job.spec.unmodelled, *rule))
			CL_PUSH(job.unmodelled, *rule);
	if (pod->annotations->evictable)
		job.labels =
			cl_labels_with(job.labels, cl_intern(CL_SAFE_TO_EVICT), cl_intern("true"));
	if (pod->priority != CL_UNSET)
		job.spec.priority = pod->priority;
	if (!pod->meta.live)
		kube_check_class(kube, &job);
	kube_check_limit_ranges(kube, &job);
	if (!pod->meta.live && kube_pod_level_fault(&job.spec))
		kube_refuse(kube, &job, KUBE_REJECT, cl_intern(kube_pod_level_fault(&job.spec)));
	kube_charge_quotas(kube, &job);
	if (pod->refusal)
		kube_refuse(kube, &job, KUBE_WAIT, pod->refusal);
	kube_foresee_successor(kube, &job);
	kube_follow_profile(kube, &job);
	kube_mount_volumes(kube, &job);
	kube_claim_devices(kube, &job);
	kube_resolve_pod_affinity(kube, &job);
	kube_doubt_unread(kube, &job);
	kube_write_job(kube, &job);
	kube_job_free(&job);
	return kube_emit(kube, &pod->meta, err);
}

int
kube_emit_pods(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		if (!pod->meta.recalled && emit_pod(kube, pod, err) < 0)
			return -1;
	return 0;
}
