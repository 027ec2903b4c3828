#include "import/kube/api/admission.h"

#include "import/kube/api/quota.h"

enum { DEFAULT_TOLERATION_SECONDS = 300 };

void
kube_read_class(struct kube_reader *reader, void *object)
{
	struct kube_class *class = object;

	class->value = kube_integer(reader, reader->root, "value", 0);
	class->is_implied = kube_text_is(reader, reader->root, "metadata.generateName", "implied");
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

/* Returns it if it is new. */
static struct kube_class *
imply_class(struct kube *kube, cl_sym name, int64_t value, bool never_preempts)
{
	struct kube_class class = { .meta.self = { cl_intern("PriorityClass"), name },
		                    .value = value,
		                    .never_preempts = never_preempts };
	struct kube_class *copy;

	if (kube_find_ref(kube, KUBE_PRIORITY_CLASSES, class.meta.self))
		return NULL;
	copy = cl_arena_copy(&kube->arena, &class, sizeof(class));
	kube_store(kube, KUBE_PRIORITY_CLASSES, copy, false);
	return copy;
}

/* A pod that was admitted shows its class's value, which its record does not tie to the name. */
static void
learn_class(struct kube *kube, const struct kube_pod *pod)
{
	const struct kube_spec *spec = pod->spec;
	struct kube_class *class =
		imply_class(kube, spec->priority_class, spec->priority, spec->never_preempts);

	if (!class)
		return;
	class->is_implied = true;
	class->meta.origin = pod->meta.origin;
	class->meta.excerpt =
		cl_name(cl_internf("{\"kind\":\"PriorityClass\",\"metadata\":{\"generateName\":"
	                           "\"implied\"},\"value\":%lld%s}",
	                           (long long)class->value,
	                           class->never_preempts ? ",\"preemptionPolicy\":\"Never\"" : ""));
}

/* Every cluster has the system's classes, so a list without them has been cut down. */
static enum cl_answer
lists_classes(const struct kube *kube)
{
	enum cl_answer answer = CL_NO;

	KUBE_EACH (const struct kube_class, class, kube, KUBE_PRIORITY_CLASSES) {
		/* A manifest is recalled as live, but has no time of creation. */
		if (class->is_implied || !class->meta.live ||
		    (class->meta.recalled && class->meta.created == CL_UNSET))
			continue;
		if (cl_starts_with(cl_name(class->meta.name), "system-"))
			return CL_YES;
		answer = CL_MAYBE;
	}
	return answer;
}

enum cl_answer
kube_is_class_gone(const struct kube *kube, cl_sym name)
{
	const struct kube_class *class =
		kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", name);

	return class && class->is_implied ? kube->lists_classes : CL_NO;
}

void
kube_check_class(struct kube *kube, struct kube_job *job)
{
	cl_sym name = job->spec.priority_class;
	enum cl_answer gone = kube_is_class_gone(kube, name);

	if (gone == CL_YES)
		kube_refuse(kube, job, KUBE_REJECT,
		            cl_internf("PriorityClass %s does not exist", cl_name(name)));
	else if (gone == CL_MAYBE)
		kube_cannot_model(job, kube_missing("PriorityClass", name));
}

void
kube_prepare_admission(struct kube *kube)
{
	kube->lists_classes = lists_classes(kube);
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
	KUBE_EACH (const struct kube_pod, pod, kube, KUBE_PODS)
		if (pod->spec->priority_class && pod->spec->priority != CL_UNSET)
			learn_class(kube, pod);
}

static void
note_missing(struct kube_spec *spec, const char *kind, cl_sym name)
{
	spec->unmodelled = cl_syms_with(spec->unmodelled, kube_missing(kind, name));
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
		spec->unmodelled = cl_syms_with(spec->unmodelled, *rule);
}

static void
tolerate_conditions(struct kube_spec *spec, const char *const *keys, enum cl_effect effect,
                    cl_time time)
{
	for (; *keys; keys++) {
		struct cl_taint toleration = { cl_internf("node.kubernetes.io/%s", *keys), 0,
			                       effect };

		kube_tolerate_for(spec, toleration, time);
	}
}

void
kube_tolerate_conditions(struct kube_spec *spec, const char *const *keys, enum cl_effect effect)
{
	tolerate_conditions(spec, keys, effect, CL_FOREVER);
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
	tolerate_conditions(spec, outages, CL_NO_EXECUTE, DEFAULT_TOLERATION_SECONDS * CL_SECOND);
	if (spec->runtime_class)
		apply_runtime(kube, spec);
}

struct refusal {
	struct kube_meta meta;
	enum kube_on_refusal on_refusal;
};

void
kube_refuse(struct kube *kube, struct kube_job *job, enum kube_on_refusal on_refusal, cl_sym reason)
{
	struct refusal refusal = { { .self = { cl_intern(CL_REFUSED), reason },
		                     .origin = job->pod->meta.origin },
		                   on_refusal };

	if ((job->pod->state >= CL_ASSIGNED && on_refusal != KUBE_REJECT_SUCCESSOR) ||
	    kube_label(job->labels, CL_REFUSED))
		return;
	job->labels = cl_labels_with(job->labels, cl_intern(CL_REFUSED), reason);
	if (!job->is_trial && !kube_find_ref(kube, KUBE_REFUSALS, refusal.meta.self))
		kube_store(kube, KUBE_REFUSALS,
		           cl_arena_copy(&kube->arena, &refusal, sizeof(refusal)), false);
}

int
kube_emit_refusals(struct kube *kube, struct cl_error *err)
{
	KUBE_EACH (const struct refusal, refusal, kube, KUBE_REFUSALS) {
		cl_write_start(&kube->out, "limit", refusal->meta.self.id);
		kube_write_selector(&kube->out, "match",
		                    kube_select_one(CL_REFUSED, refusal->meta.self.id));
		if (refusal->on_refusal == KUBE_REJECT_SUCCESSOR)
			cl_write_amount(&kube->out, "max_requested", "pods", 0);
		else
			cl_json_integer(&kube->out, "max_running", 0);
		if (refusal->on_refusal != KUBE_WAIT)
			cl_json_string(&kube->out, "on_exceed", "reject");
		if (kube_emit(kube, &refusal->meta, err) < 0)
			return -1;
	}
	return 0;
}
