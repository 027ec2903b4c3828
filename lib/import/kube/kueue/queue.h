/* Kueue's queues and cohorts as tenants, and its settings. */
#pragma once

#include "import/kube/kueue/workload.h"

struct kube_flavor {
	struct kube_meta meta;
	const struct cl_selector *nodes;
	cl_taints taints, tolerations;
	cl_sym topology;
	cl_syms unmodelled;
};

/* One flavor's quotas in one queue. */
struct kube_flavor_quota {
	cl_amounts quota, borrow, lend;
	size_t flavor; /* a cl_sym */
};

typedef CL_LIST(struct kube_flavor_quota) kube_resource_group;

struct kube_check_rule {
	size_t name;     /* a cl_sym */
	cl_syms flavors; /* or empty for all */
};

/* A ClusterQueue or a Cohort. */
struct kube_queue {
	struct kube_meta meta;
	cl_sym cohort;
	CL_LIST(kube_resource_group) groups;
	const struct cl_selector *namespaces; /* NULL admits none */
	CL_LIST(struct kube_check_rule) checks;
	struct cl_tenant tenant; /* its policies, and its flavors once it is written */
	bool stopped, inactive;
	bool shows_share; /* its status has one, as only fair sharing gives it */
	cl_syms unmodelled;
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

struct kube_admission_check {
	struct kube_meta meta;
	bool inactive;
	bool finds_nodes; /* by provisioning them, or on another cluster */
};

struct kube_transformation {
	cl_amounts outputs;
	cl_sym input, multiplier;
	int64_t replaces;
};

struct kube_kueue_config {
	struct kube_meta meta;
	bool fair, ignores_unlisted;
	enum cl_fair_rule fair_rule;
	const struct cl_selector *namespaces; /* that it manages, or NULL for the default */
	cl_syms frameworks; /* the kinds that it manages, as "ray.io/rayjob"; or empty */
	cl_syms excluded;   /* prefixes of resources */
	CL_LIST(struct kube_transformation) transformations;
	cl_labels
		device_classes; /* those counted by the device, each with its resource in quotas */
	cl_syms unmodelled;
};

void kube_read_flavor(struct kube_reader *, void *flavor);
void kube_read_queue(struct kube_reader *, void *queue);
void kube_read_local_queue(struct kube_reader *, void *queue);
void kube_read_topology(struct kube_reader *, void *topology);
void kube_read_admission_check(struct kube_reader *, void *check);
void kube_read_kueue_config(struct kube_reader *, void *config);

/* The last in the input, or NULL. */
const struct kube_kueue_config *kube_kueue_config(const struct kube *);
/* Whether it is set to look at objects of that kind and namespace. */
enum cl_answer kube_kueue_manages(const struct kube *, const struct kube_meta *);
/* What a quota counts of a pod with these requests. */
cl_amounts kube_quota_requests(const struct kube *, cl_amounts requests);
/* Adds the devices that a pod claims. Returns false if what Kueue makes of them is not known. */
bool kube_quota_claims(const struct kube *, cl_sym namespace, const struct kube_spec *,
                       cl_amounts *);

int kube_emit_queues(struct kube *, struct cl_error *);
/* Marks the Jobs that Kueue decides for. Call before their pods are made. */
void kube_claim_jobs(struct kube *);
/* Puts pods in their queues, and makes jobs of the pods that workloads lack. */
void kube_enqueue(struct kube *);
