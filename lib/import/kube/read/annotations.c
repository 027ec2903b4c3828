/* What other schedulers and queues read from the labels and annotations of a pod. */
#include <strings.h>

#include "base/quantity.h"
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

/* These only choose a pod's node, so they no longer matter once it has one. */
static void
read_unmodelled(struct kube_reader *reader, const json_t *object,
                struct kube_annotations *annotations)
{
	static const char *const rules[][2] = {
		{ "kueue.x-k8s.io/podset-group-name", KUBE_SLICED_TOPOLOGY },
		{ "kueue.x-k8s.io/podset-slice-required-topology", KUBE_SLICED_TOPOLOGY },
		{ "kueue.x-k8s.io/podset-slice-required-topology-constraints",
		  KUBE_SLICED_TOPOLOGY },
		{ "volcano.sh/numa-topology-policy", "a NUMA policy" },
	};

	if (*kube_text(reader, object, "spec.nodeName"))
		return;
	for (size_t i = 0; i < CL_COUNT(rules); i++) {
		cl_sym value = annotation_sym(reader, object, rules[i][0]);

		if (value && !kube_sym_is(value, "none"))
			annotations->unmodelled =
				cl_syms_with(annotations->unmodelled, cl_intern(rules[i][1]));
	}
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
	read_share(reader, object, &annotations);
	read_unmodelled(reader, object, &annotations);
	return cl_share(&annotations, sizeof(annotations));
}
