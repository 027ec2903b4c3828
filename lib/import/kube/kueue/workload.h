/* Kueue's Workloads, the objects that it makes them of, and the pods that belong to them. */
#pragma once

#include "import/kube/read/pod.h"

#define KUBE_JOB_SET_NAME "jobset.sigs.k8s.io/jobset-name"

struct kube_pod_set {
	cl_sym name;
	const struct kube_spec *spec;
	const struct kube_annotations *annotations;
	cl_labels labels;
	int32_t count, min;

	/* From a Workload's status. */
	cl_syms flavors;
	cl_amounts usage; /* of each pod, as Kueue counts it; or empty */
	CL_LIST(struct cl_grant) domains;

	int32_t pods;  /* those of the input that it is not still to make */
	int64_t *left; /* by domain: the tasks that no pod has taken */
};

enum kube_workload_kind {
	KUBE_WORKLOAD,
	KUBE_BATCH,  /* a JobSet or the like, which stands in for its Workload if that is missing */
	KUBE_GROUPS, /* a LeaderWorkerSet, each of whose replicas has one */
	KUBE_RUNTIME, /* the pod sets for TrainJobs */
	KUBE_IMPLIED, /* by the labels of pods or of their controller */
};

struct kube_workload {
	struct kube_meta meta;
	enum kube_workload_kind kind;
	struct kube_pod_set *sets;
	size_t set_count;
	cl_sym uid, local_queue, admitted_to;
	cl_sym priority_class, pod_priority_class;
	int64_t priority;   /* or CL_UNSET */
	cl_time time_limit; /* or CL_UNSET */
	cl_time requeue;    /* when its backoff ends, or CL_UNSET */
	cl_time queued;     /* from when it has its place in the queue, or CL_UNSET */
	cl_time reserved;   /* or CL_UNSET */
	cl_syms checks;     /* those that are not ready */
	cl_syms unmodelled;
	bool admitted, evicted, inactive, finished, suspended;
	bool is_miscounted; /* its operator makes more or fewer pods than Kueue counts */
	int64_t replicas;   /* of KUBE_GROUPS */

	/* A TrainJob's runtime, and what it changes in that. */
	cl_sym runtime;
	cl_sym trainer; /* of a runtime: the set that a TrainJob sizes */
	bool runtime_is_local;
	int64_t nodes; /* or CL_UNSET */
	struct kube_container node;

	int64_t pods, waiting; /* its unfinished pods, and those of them that are queued */
};

/* workload.c */
void kube_read_workload(struct kube_reader *, void *workload);
/* Everything but its meta at the default, with room for so many sets. */
void kube_blank_workload(struct kube *, struct kube_workload *, enum kube_workload_kind,
                         size_t sets);
/* From the member "template" of parent, or from one of that name. */
struct kube_pod_set kube_read_pod_set(struct kube_reader *, const json_t *parent,
                                      const char *template, cl_sym name, int64_t count);

/* batch.c */
void kube_read_job_set(struct kube_reader *, void *workload);
void kube_read_leader_worker_set(struct kube_reader *, void *workload);
void kube_read_kubeflow_job(struct kube_reader *, void *workload);
void kube_read_train_job(struct kube_reader *, void *workload);
void kube_read_training_runtime(struct kube_reader *, void *workload);
void kube_read_ray(struct kube_reader *, void *workload);
/* Gives a TrainJob the pod sets of its runtime. */
void kube_apply_runtime(struct kube *, struct kube_workload *);

/* member.c */

/* What its queue orders it by. One that is not known adds to its unmodelled. */
void kube_settle_priority(const struct kube *, struct kube_workload *);
/* Puts the pod in the workload's queue, on the terms of any admission. */
void kube_join_workload(struct kube *, struct kube_pod *, const struct kube_workload *,
                        struct kube_pod_set *);
