/* What the API server's admission plugins would fill in on a pod that it has not seen. */
#pragma once

#include "import/kube/read/pod.h"

/* A PriorityClass, or Kueue's WorkloadPriorityClass. */
struct kube_class {
	struct kube_meta meta;
	int64_t value;
	bool is_implied, is_default, never_preempts;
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

enum kube_on_refusal { KUBE_WAIT, KUBE_REJECT, KUBE_REJECT_SUCCESSOR };

/*
 * Keeps a waiting job from starting, by a limit that lets none run. The reason is the limit's name,
 * so every answer about the job gives it. Only a job's first refusal counts. The last kind is for a
 * running job, which it stops only from starting again.
 */
void kube_refuse(struct kube *, struct kube_job *, enum kube_on_refusal, cl_sym reason);
int kube_emit_refusals(struct kube *, struct cl_error *);

/* Whether a PriorityClass that only pods show has been deleted. */
enum cl_answer kube_is_class_gone(const struct kube *, cl_sym name);
/* For a pod that is yet to be created. */
void kube_check_class(struct kube *, struct kube_job *);

/* Adds to a live pod's job what would hold for the pod that takes its place. */
void kube_foresee_successor(struct kube *, struct kube_job *);
/* The same for a recalled pod, of which the record gives these requests. */
void kube_foresee_again(struct kube *, struct kube_job *, cl_amounts requests);
