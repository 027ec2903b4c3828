#include "import/kube/admission.h"

#include "import/kube/pod.h"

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
	spec->unmodelled = kube_syms_with(
		spec->unmodelled, kube_format("%s %s is not in the input", kind, cl_name(name)));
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
	kube_tolerate(spec, runtime->tolerations);
	CL_EACH (rule, runtime->unmodelled)
		spec->unmodelled = kube_syms_with(spec->unmodelled, *rule);
}

void
kube_tolerate_conditions(struct kube_spec *spec, const char *const *keys, enum cl_effect effect)
{
	for (; *keys; keys++) {
		struct cl_taint toleration = { kube_format("node.kubernetes.io/%s", *keys), 0,
			                       effect };

		kube_tolerate(spec, (cl_taints){ &toleration, 1 });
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
	kube_tolerate_conditions(spec, outages, CL_NO_EXECUTE);
	if (spec->runtime_class)
		apply_runtime(kube, spec);
}
