/* Pods, whether read or made from a template, and the steps that turn one into a job. */
#ifndef CL_IMPORT_KUBE_POD_H
#define CL_IMPORT_KUBE_POD_H

#include "import/kube/disruption.h"
#include "import/kube/spec.h"

#define KUBE_SLICED_TOPOLOGY "a topology for slices or groups of pod sets"

/* What the annotations of a pod or template mean for scheduling. */
struct kube_hints {
	cl_sym group;    /* a PodGroup's name */
	cl_sym role;     /* its task in that group */
	cl_sym queue;    /* a Volcano Queue */
	cl_sym workload; /* a Kueue Workload's name */
	cl_sym peers;    /* the name of the pods that Kueue admits with it */
	cl_sym within, prefer_within;
	cl_qty gpu_share;  /* thousandths of one device, or 0 */
	cl_qty gpu_memory; /* or 0 */
	cl_syms unmodelled;
	bool pinned;    /* Volcano never takes it for a victim */
	bool stays;     /* autoscalers are asked not to evict it */
	bool evictable; /* they may, though it has no controller */
};

struct kube_pod {
	struct kube_meta meta;
	const struct kube_spec *spec;
	const struct kube_hints *hints; /* shared, and never NULL */
	enum cl_state state;
	cl_sym node, nominated;
	cl_sym qos_class;   /* from its status, or 0 */
	cl_time start, end; /* or CL_UNSET */
	struct kube_disruption disruption;

	/* Controllers and queues fill in these. */
	cl_sym tenant, flavor, gang;
	int32_t tasks, min; /* 0 for the default */
	int64_t priority;   /* in place of its spec's, or CL_UNSET */
	cl_time time_limit; /* besides its spec's, or CL_UNSET */
	cl_time not_before; /* or CL_UNSET */
	cl_sym refusal;     /* why its queue will not take it, or 0 */
	bool hold;
	bool grouped;        /* its PodGroup is in the input */
	bool queued_by_gate; /* its scheduling gates are a queue's, which the model acts out */
};

/* A pod on its way to becoming a job. */
struct kube_job {
	const struct kube_pod *pod;
	struct kube_spec spec;
	cl_labels labels;
	cl_amounts attached; /* volumes by driver */
	cl_amounts charges;
	cl_sym_vec unmodelled, volume_labels;
	bool hold, default_spread;
};

static inline bool
kube_is_active(const struct kube_pod *pod)
{
	return pod->state < CL_EVICTING;
}

const struct kube_hints *kube_read_hints(struct kube_reader *, const json_t *pod_or_template);
void kube_read_pod(struct kube_reader *, void *pod);
/* A waiting pod with every other field at its default. */
struct kube_pod kube_pod_default(struct kube_meta, const struct kube_spec *,
                                 const struct kube_hints *);
/* By a pod, or by a job from another format. */
bool kube_is_name_taken(const struct kube *, cl_sym id);
/* Adds a copy of the pod under this name, or with a suffix if the name is taken. */
struct kube_pod *kube_add_pod(struct kube *, const struct kube_pod *, cl_sym name);
void kube_cannot_model(struct kube_job *, cl_sym rule);
int kube_emit_pods(struct kube *, struct cl_error *);
void kube_write_job(struct kube *, const struct kube_job *);

#endif
