#include "import/kube/admission.h"

#include "import/kube/quota.h"

void
kube_read_class(struct kube_reader *reader, void *object)
{
	struct kube_class *class = object;

	class->value = kube_integer(reader, reader->root, "value", 0);
	class->is_default = kube_flag(reader, reader->root, "globalDefault", false);
	class->never_preempts = kube_text_is(reader, reader->root, "preemptionPolicy", "Never");
}

void
kube_read_runtime(struct kube_reader *reader, void *object)
{
	struct kube_runtime *runtime = object;

	runtime->overhead = kube_amounts(reader, reader->root, "overhead.podFixed", 0);
	runtime->nodes = kube_read_node_labels(reader, reader->root, "scheduling.nodeSelector");
	runtime->tolerations = kube_read_tolerations(reader, reader->root, "scheduling.tolerations",
	                                             &runtime->unmodelled);
}

static void
imply_class(struct kube *kube, cl_sym name, int64_t value, bool never_preempts)
{
	struct kube_class class = { .meta.self = { cl_intern("PriorityClass"), name },
		                    .value = value,
		                    .never_preempts = never_preempts };

	if (!kube_find_ref(kube, KUBE_PRIORITY_CLASSES, class.meta.self))
		kube_store(kube, KUBE_PRIORITY_CLASSES,
		           cl_arena_copy(&kube->arena, &class, sizeof(class)), false);
}

void
kube_prepare_admission(struct kube *kube)
{
	KUBE_EACH (struct kube_meta, quota, kube, KUBE_QUOTAS)
		kube_index_add(&kube->quotas, quota->namespace, quota);
	KUBE_EACH (struct kube_meta, range, kube, KUBE_LIMIT_RANGES)
		kube_index_add(&kube->limit_ranges, range->namespace, range);
	/* Of several defaults, the lowest applies. */
	KUBE_EACH (const struct kube_class, class, kube, KUBE_PRIORITY_CLASSES)
		if (class->is_default &&
		    (!kube->default_class || class->value < kube->default_class->value))
			kube->default_class = class;
	imply_class(kube, cl_intern("system-cluster-critical"), 2000000000, false);
	imply_class(kube, cl_intern("system-node-critical"), 2000001000, false);
	/* A pod that was admitted shows its class's value. */
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		if (pod->spec->priority_class && pod->spec->priority != CL_UNSET)
			imply_class(kube, pod->spec->priority_class, pod->spec->priority,
			            pod->spec->never_preempts);
}

static void
note_missing(struct kube_spec *spec, const char *kind, cl_sym name)
{
	spec->unmodelled = kube_syms_with(spec->unmodelled, kube_missing(kind, name));
}

static void
apply_priority(const struct kube *kube, const struct kube_meta *pod, struct kube_spec *spec)
{
	const struct kube_class *class = pod->live ? NULL : kube->default_class;

	if (spec->priority_class) {
		class = kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass",
		                  spec->priority_class);
		if (!class)
			note_missing(spec, "PriorityClass", spec->priority_class);
	}
	spec->priority = class ? class->value : 0;
	spec->priority_class = class ? class->meta.self.id : spec->priority_class;
	spec->never_preempts |= class && class->never_preempts;
}

static void
apply_runtime(const struct kube *kube, struct kube_spec *spec)
{
	const struct kube_runtime *runtime =
		kube_find(kube, KUBE_RUNTIME_CLASSES, "RuntimeClass", spec->runtime_class);

	if (!runtime) {
		note_missing(spec, "RuntimeClass", spec->runtime_class);
		return;
	}
	spec->overhead = kube_amounts_or(spec->overhead, runtime->overhead);
	spec->require = kube_select_product(spec->require, kube_select_only(runtime->nodes));
	spec->tolerations = kube_tolerations_with(spec->tolerations, runtime->tolerations);
	CL_EACH (rule, runtime->unmodelled)
		spec->unmodelled = kube_syms_with(spec->unmodelled, *rule);
}

void
kube_tolerate_conditions(struct kube_spec *spec, const char *const *keys, enum cl_effect effect)
{
	for (; *keys; keys++) {
		struct cl_taint toleration = { kube_format("node.kubernetes.io/%s", *keys), 0,
			                       effect };

		spec->tolerations =
			kube_tolerations_with(spec->tolerations, (cl_taints){ &toleration, 1 });
	}
}

void
kube_apply_defaults(const struct kube *kube, const struct kube_meta *pod, struct kube_spec *spec)
{
	static const char *const outages[] = { "not-ready", "unreachable", NULL };

	if (spec->priority == CL_UNSET)
		apply_priority(kube, pod, spec);
	if (pod->live)
		return;
	kube_default_pod_requests(spec);
	kube_apply_limit_ranges(kube, pod->namespace, spec);
	kube_tolerate_conditions(spec, outages, CL_NO_EXECUTE);
	if (spec->runtime_class)
		apply_runtime(kube, spec);
}

#define REFUSED "clsched/refused"

struct refusal {
	struct kube_meta meta;
	enum kube_verdict verdict;
};

void
kube_refuse(struct kube *kube, struct kube_job *job, enum kube_verdict verdict, cl_sym reason)
{
	struct refusal refusal = {
		{ .self = { cl_intern(REFUSED), reason }, .origin = job->pod->meta.origin }, verdict
	};

	if (job->pod->state >= CL_ASSIGNED || kube_label(job->labels, REFUSED))
		return;
	job->labels = cl_labels_with(job->labels, cl_intern(REFUSED), reason);
	if (!kube_find_ref(kube, KUBE_REFUSALS, refusal.meta.self))
		kube_store(kube, KUBE_REFUSALS,
		           cl_arena_copy(&kube->arena, &refusal, sizeof(refusal)), false);
}

int
kube_emit_refusals(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct refusal, refusal, kube, KUBE_REFUSALS) {
		kube_write_start(&kube->out, "limit", refusal->meta.self.id);
		kube_write_selector(&kube->out, "match",
		                    kube_select_one(REFUSED, refusal->meta.self.id));
		cl_json_integer(&kube->out, "max_running", 0);
		if (refusal->verdict == KUBE_REJECT)
			cl_json_string(&kube->out, "on_exceed", "reject");
		if (kube_emit(kube, &refusal->meta, err) < 0)
			return -1;
	}
	return 0;
}
