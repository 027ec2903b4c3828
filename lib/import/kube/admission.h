/* What the API server's admission plugins would fill in on a pod that it has not seen. */
#ifndef CL_IMPORT_KUBE_ADMISSION_H
#define CL_IMPORT_KUBE_ADMISSION_H

#include "import/kube/pod.h"

/* A PriorityClass, or Kueue's WorkloadPriorityClass. */
struct kube_class {
	struct kube_meta meta;
	int64_t value;
	bool is_default, never_preempts;
};

struct kube_runtime {
	struct kube_meta meta;
	cl_amounts overhead;
	const struct cl_selector *nodes;
	cl_taints tolerations;
	cl_syms unmodelled;
};

void kube_read_class(struct kube_reader *, void *class);
void kube_read_runtime(struct kube_reader *, void *runtime);
void kube_prepare_admission(struct kube *);
/* Afterwards the spec has a priority. A live pod gets nothing else. */
void kube_apply_defaults(const struct kube *, const struct kube_meta *pod, struct kube_spec *);
/* Tolerates each of keys, which end with NULL, under node.kubernetes.io/. */
void kube_tolerate_conditions(struct kube_spec *, const char *const *keys, enum cl_effect);

enum kube_verdict { KUBE_WAIT, KUBE_REJECT };

/*
 * Keeps a waiting job from starting, by a limit that lets none run. The reason is the limit's name,
 * so every answer about the job gives it. Only a job's first refusal counts.
 */
void kube_refuse(struct kube *, struct kube_job *, enum kube_verdict, cl_sym reason);
int kube_emit_refusals(struct kube *, struct cl_error *);

#endif
