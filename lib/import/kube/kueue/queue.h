/* Kueue's queues and cohorts as tenants, and its workloads as jobs. */
#pragma once

#include "import/kube/read/pod.h"

struct kube_flavor {
	struct kube_meta meta;
	const struct cl_selector *nodes;
	cl_taints taints, tolerations;
	cl_syms unmodelled;
};

/* One flavor's quotas in one queue. */
struct kube_flavor_quota {
	cl_amounts quota, borrow, lend;
	size_t flavor; /* a cl_sym */
};

typedef CL_LIST(struct kube_flavor_quota) kube_resource_group;

/* A ClusterQueue or a Cohort. */
struct kube_queue {
	struct kube_meta meta;
	cl_sym cohort;
	CL_LIST(kube_resource_group) groups;
	const struct cl_selector *namespaces; /* NULL admits none */
	cl_qty weight;                        /* or CL_UNSET */
	enum cl_preempt_policy within, reclaim;
	bool fifo, fair, stopped;
	cl_syms unmodelled;

	/* Set when its tenant is written. */
	cl_syms flavors;
	cl_taints tolerations;
};

struct kube_local_queue {
	struct kube_meta meta;
	cl_sym cluster_queue;
	bool stopped;
};

struct kube_topology {
	struct kube_meta meta;
	cl_syms levels;
};

struct kube_pod_set {
	cl_sym name;
	const struct kube_spec *spec;
	const struct kube_annotations *annotations;
	cl_labels labels;
	cl_syms flavors; /* those that it was assigned */
	int32_t count, min;
};

struct kube_workload {
	struct kube_meta meta;
	struct kube_pod_set *sets;
	size_t set_count;
	cl_sym local_queue, admitted_to, priority_class;
	int64_t priority;   /* or CL_UNSET */
	cl_time time_limit; /* or CL_UNSET */
	cl_time requeue;    /* when its backoff ends, or CL_UNSET */
	bool inactive, finished;
	int64_t pods; /* its unfinished pods in the input */
};

void kube_read_flavor(struct kube_reader *, void *flavor);
void kube_read_queue(struct kube_reader *, void *queue);
void kube_read_local_queue(struct kube_reader *, void *queue);
void kube_read_topology(struct kube_reader *, void *topology);
void kube_read_workload(struct kube_reader *, void *workload);

/* The nodes must be in the model. */
int kube_emit_queues(struct kube *, struct cl_error *);
/* Marks the Jobs that Kueue decides for. Call before their pods are made. */
void kube_claim_jobs(struct kube *);
/* Puts pods in their queues, and makes jobs of the workloads that have no pods. */
void kube_enqueue(struct kube *);
