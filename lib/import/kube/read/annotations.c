/* What other schedulers and queues read from the labels and annotations of a pod. */
#include <strings.h>

#include "base/quantity.h"
#include "import/kube/kueue/pod_set.h"
#include "import/kube/read/pod.h"

static cl_sym
annotation_sym(struct kube_reader *reader, const json_t *object, const char *key)
{
	const char *text = kube_annotation(reader, object, key);

	return *text ? cl_intern(text) : 0;
}

static cl_sym
label_sym(struct kube_reader *reader, const json_t *object, const char *key)
{
	const char *text = json_string_value(
		json_object_get(kube_object(reader, object, "metadata.labels"), key));

	return text && *text ? cl_intern(text) : 0;
}

/* Its annotation, or else its label. */
static cl_sym
tag_sym(struct kube_reader *reader, const json_t *object, const char *key)
{
	cl_sym word = annotation_sym(reader, object, key);

	return word ? word : label_sym(reader, object, key);
}

static cl_qty
annotation_amount(struct kube_reader *reader, const json_t *object, const char *key, cl_qty most)
{
	const char *text = kube_annotation(reader, object, key);
	struct cl_error err;
	cl_qty amount = 0;

	if (*text && (cl_quantity_parse(text, 0, &amount, &err) < 0 || amount > most)) {
		kube_fail(reader, kube_object(reader, object, "metadata.annotations"), key,
		          "expected a number up to %lld", (long long)(most / CL_UNIT));
		return 0;
	}
	return amount;
}

static bool
is_pinned(struct kube_reader *reader, const json_t *object)
{
	cl_sym word = tag_sym(reader, object, "volcano.sh/preemptable");

	/* Whatever Go does not read as true is false. */
	return word && strcasecmp(cl_name(word), "true") != 0 &&
	       strcasecmp(cl_name(word), "t") != 0 && !kube_sym_is(word, "1");
}

static cl_sym
read_group(struct kube_reader *reader, const json_t *object)
{
	cl_sym group = annotation_sym(reader, object, "scheduling.k8s.io/group-name");

	if (!group)
		group = annotation_sym(reader, object, "scheduling.volcano.sh/group-name");
	if (!group)
		group = label_sym(reader, object, "scheduling.x-k8s.io/pod-group");
	return group ? group : kube_sym(reader, object, "spec.schedulingGroup.podGroupName");
}

/* NVIDIA's KAI scheduler shares a device by a fraction, or by MiB. */
static void
read_share(struct kube_reader *reader, const json_t *object, struct kube_annotations *annotations)
{
	static const char devices[] = "gpu-fraction-num-devices";

	annotations->gpu_share = annotation_amount(reader, object, "gpu-fraction", CL_UNIT);
	annotations->gpu_memory = annotation_amount(reader, object, "gpu-memory", CL_UNIT << 30)
	                          << 20;
	if (annotations->gpu_share)
		annotations->gpu_memory = 0;
	if ((annotations->gpu_share || annotations->gpu_memory) &&
	    annotation_amount(reader, object, devices, CL_UNIT << 30) > CL_UNIT)
		annotations->unmodelled = cl_syms_with(annotations->unmodelled, cl_intern(devices));
}

/* It only chooses a pod's node, so it no longer matters once the pod has one. */
static void
read_unmodelled(struct kube_reader *reader, const json_t *object,
                struct kube_annotations *annotations)
{
	cl_sym policy = annotation_sym(reader, object, "volcano.sh/numa-topology-policy");

	if (policy && !kube_sym_is(policy, "none") && !*kube_text(reader, object, "spec.nodeName"))
		annotations->unmodelled =
			cl_syms_with(annotations->unmodelled, cl_intern("a NUMA policy"));
}

const struct kube_annotations *
kube_read_annotations(struct kube_reader *reader, const json_t *object)
{
	struct kube_annotations annotations = { 0 };

	annotations.group = read_group(reader, object);
	annotations.role = tag_sym(reader, object, "volcano.sh/task-spec");
	annotations.queue = annotation_sym(reader, object, "scheduling.volcano.sh/queue-name");
	annotations.pinned = is_pinned(reader, object);
	annotations.stays = !strcmp(kube_annotation(reader, object, CL_SAFE_TO_EVICT), "false") ||
	                    !strcmp(kube_annotation(reader, object, CL_DO_NOT_DISRUPT), "true");
	annotations.evictable = !strcmp(kube_annotation(reader, object, CL_SAFE_TO_EVICT), "true");
	annotations.workload = annotation_sym(reader, object, "kueue.x-k8s.io/workload");
	annotations.peers = tag_sym(reader, object, "kueue.x-k8s.io/pod-group-name");
	annotations.within =
		annotation_sym(reader, object, "kueue.x-k8s.io/podset-required-topology");
	annotations.prefer_within =
		annotation_sym(reader, object, "kueue.x-k8s.io/podset-preferred-topology");
	if (annotations.peers &&
	    !annotation_sym(reader, object, "kueue.x-k8s.io/pod-group-fast-admission"))
		annotations.peer_count =
			annotation_amount(reader, object, "kueue.x-k8s.io/pod-group-total-count",
		                          CL_UNIT << 30) /
			CL_UNIT;
	kube_read_pod_set_annotations(reader, object, &annotations.pod_set);
	read_share(reader, object, &annotations);
	read_unmodelled(reader, object, &annotations);
	return cl_share(&annotations, sizeof(annotations));
}
