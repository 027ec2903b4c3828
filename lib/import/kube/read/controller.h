/* Deployments, Jobs and the other objects that make pods from a template. */
#pragma once

#include "import/kube/read/digest.h"
#include "import/kube/read/pod.h"

#define KUBE_GENERATION "pod-template-generation"
#define KUBE_ADMISSION_GATE "kueue.x-k8s.io/admission-gated-by"

enum { KUBE_MAX_REPLICAS = 1000000 };

enum kube_controller_kind {
	KUBE_DEPLOYMENT,
	KUBE_REPLICA_SET, /* or a ReplicationController */
	KUBE_STATEFUL_SET,
	KUBE_DAEMON_SET,
	KUBE_JOB,
	KUBE_CRON_JOB,
};

/* In the order of those kinds, and of enum cl_strategy. */
extern const char *const kube_controller_kinds[], *const kube_strategies[];

/* What a Job makes of a pod that is evicted. */
enum kube_eviction_policy { KUBE_COUNT_FAILURE, KUBE_IGNORE_FAILURE, KUBE_FAIL_AT_ONCE };

/* A HorizontalPodAutoscaler. */
struct kube_autoscaler {
	struct kube_meta meta;
	cl_sym target_kind, target; /* in its namespace */
	int64_t min, max;
};

struct kube_controller {
	struct kube_meta meta;
	enum kube_controller_kind kind;
	const struct cl_selector *selector; /* or NULL */
	const struct kube_spec *spec;       /* NULL if it wants no pods */
	const struct kube_annotations *annotations;
	cl_labels pod_labels;
	cl_sym node;
	int64_t replicas, first_ordinal;
	int64_t min;        /* the fewest pods that Kueue may admit a Job with, or 0 */
	cl_sym queue;       /* its Kueue LocalQueue, or 0 */
	cl_time deadline;   /* or CL_UNSET */
	int64_t unfinished; /* the completions that a Job can still make */
	enum kube_eviction_policy on_eviction;
	bool counts_by_index; /* a Job has backoffLimitPerIndex */
	bool waits_for_exit;  /* a Job replaces a pod only once it has gone */
	bool suspended;
	bool gated;        /* Kueue may not admit it yet */
	bool has_workload; /* a Kueue Workload stands for its pods */
	CL_LIST(struct kube_mount) claim_templates;

	cl_sym revision;         /* 0 if it has no template */
	cl_syms parts;           /* of its template: see kube_parts */
	cl_sym hash, generation; /* the labels of its up-to-date pods, or 0 where unknown */
	bool is_updated;         /* its status says that all its pods are up to date */
	bool omits_replicas;
	int64_t owner_replicas; /* what a ReplicaSet's Deployment wants, or 0 if unknown */
	enum cl_strategy strategy;
	struct cl_portion max_surge, max_unavailable;
	int64_t partition;
	bool parallel, paused;
	bool has_rolling_update, omits_paused;
	bool lets_pods_end;  /* its restartPolicy is not Always */
	cl_sym service;      /* a StatefulSet's serviceName */
	int64_t completions; /* a Job's, or CL_UNSET */
	bool is_indexed;
	bool is_hook; /* Helm or Argo CD deletes the Job before it applies this */
	bool expires; /* the Job is deleted some time after it ends */
	int64_t retries,
		index_retries; /* the failures that a Job still forgives: in all, or each pod */

	/* kube_apply_controllers fills in these. */
	const struct kube_autoscaler *autoscaler; /* or NULL */
	int64_t live_replicas;                    /* what it wanted before the manifests */
	bool released;
};

#define KUBE_EACH_POD_OF(pod, kube, controller)                                                    \
	KUBE_EACH_UNDER (struct kube_pod, pod, &(kube)->owned,                                     \
	                 kube_ref_key((controller)->meta.self))

/* Itself, or what its manifest is applied over, or NULL. */
static inline struct kube_controller *
kube_live_controller(const struct kube_controller *controller)
{
	return (struct kube_controller *)(controller->meta.live ? &controller->meta
	                                                        : controller->meta.before);
}

void kube_read_autoscaler(struct kube_reader *, void *autoscaler);
void kube_read_controller(struct kube_reader *, void *controller);
/* The object that decides how many such pods there are, or NULL if the input lacks it. */
struct kube_controller *kube_controller_of(const struct kube *, const struct kube_meta *pod);
/* The selector of the pod's controller, if default spreading uses it and it is known. */
const struct cl_selector *kube_spreading_selector(const struct kube *, const struct kube_meta *pod);
/* The Deployment that speaks for a ReplicaSet, or NULL. */
struct kube_controller *kube_deployment_of(const struct kube *, const struct kube_controller *);
/* The label by which a controller tells its pods' templates apart, or 0. */
cl_sym kube_hash_label(cl_labels);
/* That of its record. */
cl_sym kube_controller_name(const struct kube_controller *);

/* A manifest that the API server refuses fails the release, and changes nothing. */
void kube_validate_controllers(struct kube *);
/* A Job that shows only in its pods may refuse its manifest too. They must have revisions. */
void kube_doubt_unseen_jobs(struct kube *);
/* Gives each pod its controller and revision, and each controller the count that it will have. */
void kube_apply_controllers(struct kube *);
/* Acts out suspension and the policy of replacement. Kueue must have claimed its Jobs. */
void kube_review_jobs(struct kube *);
void kube_find_revisions(struct kube *);
/* Whether the pod asks of a node what the template does. */
bool kube_is_placed_like(const struct kube *, const struct kube_pod *,
                         const struct kube_controller *);
/* With those that the controller adds to all its pods. */
cl_labels kube_labels_of_template(const struct kube *, const struct kube_controller *);
int kube_emit_controllers(struct kube *, struct cl_error *);
/* Adds the pods that the controllers want and the input lacks. The nodes must be in the model. */
int kube_make_pods(struct kube *, struct cl_error *);
