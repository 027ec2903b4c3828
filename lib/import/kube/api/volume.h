/* Claims, volumes, storage classes and attach limits, as node rules and counted resources. */
#pragma once

#include "import/kube/read/pod.h"

struct kube_claim {
	struct kube_meta meta;
	struct kube_mount wants;
	cl_sym uid;            /* or 0 */
	cl_sym volume;         /* the one that it names, or 0 */
	cl_sym selected_node;  /* where its volume is being made, or 0 */
	cl_sym ephemeral_name; /* the pod's own name for it, if it goes with the pod; else 0 */
	bool is_bound;
	bool unusable; /* lost, or being deleted */
};

struct kube_volume {
	struct kube_meta meta;
	cl_selectors affinity, zones; /* by its spec, and by its labels */
	cl_selectors nodes;           /* where both hold */
	cl_sym class, attributes_class, driver;
	cl_sym claim, claim_uid; /* the claim that it is kept for; each may be 0 */
	cl_qty bytes;
	int32_t access;
	bool is_block;
	bool is_spent; /* released, failed or being deleted */
};

struct kube_storage_class {
	struct kube_meta meta;
	cl_selectors nodes;
	cl_sym provisioner;
	bool waits_for_pod, is_default;
};

struct kube_csi_node {
	struct kube_meta meta;
	cl_amounts limits;
};

void kube_read_claim(struct kube_reader *, void *claim);
void kube_read_volume(struct kube_reader *, void *volume);
void kube_read_storage_class(struct kube_reader *, void *class);
void kube_read_csi_node(struct kube_reader *, void *node);

/* The resource that counts a driver's volumes on a node. */
cl_sym kube_attach_resource(cl_sym driver);
void kube_prepare_volumes(struct kube *);
/* How many volumes of each driver the node can attach. */
cl_amounts kube_attach_limits(const struct kube *, cl_sym node);
/* Once all pods are made, and before any is mounted. */
void kube_find_attachments(struct kube *);
void kube_mount_volumes(struct kube *, struct kube_job *);
/* A limit for each ReadWriteOncePod claim that several pods want. */
int kube_emit_claim_limits(struct kube *, struct cl_error *);

/* free_volumes.c: those that wait for their first consumer, and a claim that selects among them. */
int kube_emit_volumes(struct kube *, struct cl_error *);
struct cl_volume_claim kube_volume_claim(const struct kube_claim *,
                                         const struct kube_storage_class *, bool provisions);
