/* Dynamic resource allocation: slices become pools of devices, and a pod's claims those of its job.
 */
#pragma once

#include "import/kube/read/pod.h"

/* A device that several claims may have at once gets this attribute. */
#define KUBE_MULTIPLE "clsched/allowMultipleAllocations"

struct kube_slice {
	struct kube_meta meta;
	cl_sym driver, pool;
	cl_sym node; /* whose own it is, or 0 */
	int64_t generation, slices;
	cl_selectors nodes;
	cl_attributes counters; /* named SET/COUNTER */
	CL_LIST(struct cl_pool_device) devices;
};

struct kube_device_class {
	struct kube_meta meta;
	cl_syms select, unmodelled;
	cl_sym extended_resource; /* or 0 */
};

struct kube_result {
	cl_sym request, driver, pool, device;
	int32_t admin;
};

/* A ResourceClaim, or a template of one. */
struct kube_device_claim {
	struct kube_meta meta;
	struct cl_claim claim; /* without its name, and without what its classes add */
	cl_syms unmodelled;
	CL_LIST(struct kube_result) results;
	cl_selectors nodes; /* those that reach its devices */
	bool is_allocated, is_going;
	bool is_in_use; /* by a pod that has a node */
	int64_t users;
	bool is_private; /* it is written as its one pod's own, so that alike pods have one shape */
};

/* Each of its first three fields that is not 0 must match. */
struct kube_taint_rule {
	struct kube_meta meta;
	cl_sym driver, pool, device, class;
	cl_syms select;
	cl_taints taints; /* none if it selects nothing */
};

void kube_read_slice(struct kube_reader *, void *slice);
void kube_read_device_class(struct kube_reader *, void *class);
void kube_read_device_claim(struct kube_reader *, void *claim_or_template);
void kube_read_taint_rule(struct kube_reader *, void *rule);

/* pools.c */
void kube_gather_pools(struct kube *);
/* A member of the node's record. What is in doubt about its pools is added to unmodelled. */
void kube_write_own_pools(struct kube *, cl_sym node, cl_syms *unmodelled);
int kube_emit_pools(struct kube *, struct cl_error *);
/* The name in records of a pool that is the node's own, or with node 0, that is no node's. */
cl_sym kube_pool_name(cl_sym driver, cl_sym pool, cl_sym node);

/* claims.c */
void kube_find_claims_in_use(struct kube *);
/* Once all pods are made. */
void kube_count_claim_users(struct kube *);
/* Once the nodes and pools are written. */
void kube_claim_devices(struct kube *, struct kube_job *);
/* The manifests of claims and templates that the API server would refuse. */
int kube_emit_refused_claims(struct kube *, struct cl_error *);
