/* Nodes, their devices, and the node types that can be added. */
#pragma once

#include "model/claim.h"

/* How a GPU model can be cut into MIG instances. */
struct cl_mig_profile {
	cl_sym name;     /* "3g.40gb" */
	int32_t compute; /* slices */
	int32_t size;    /* memory slots */
	int32_t max;     /* instances on one device */
	uint64_t starts; /* a bit for each slot where it may start */
	cl_qty memory;
};

/* Built in, or a record of kind "mig_model". */
struct cl_mig_model {
	cl_sym name; /* "A100-80GB" */
	int32_t compute, slots;
	CL_LIST(struct cl_mig_profile) profiles;
};

typedef CL_LIST(struct cl_mig_model) cl_mig_models;

cl_mig_models cl_mig_built_in(void);
/* NULL if the model has no such profile. */
const struct cl_mig_profile *cl_mig_profile(const struct cl_mig_model *, cl_sym name);

/* A node numbers at most this many devices. Any others are counted, and only given out whole. */
enum { CL_MAX_DEVICES = 64 };

/* One device. An entry of the record's "devices" with a count stands for that many of these. */
struct cl_device {
	size_t resource;
	cl_qty memory;                  /* or CL_UNSET */
	const struct cl_mig_model *mig; /* or NULL */
	cl_labels labels;
};

/* kube.images: [{names, size}], one entry here for each name. */
struct cl_image {
	int64_t bytes;
	size_t name; /* a cl_sym */
};

struct cl_node {
	cl_sym name;
	bool unschedulable;
	bool draining; /* a drain has begun, and is not known to have finished */
	bool down;     /* failed: it is in the stream, holds nothing and offers nothing */
	bool removed;  /* no part of the cluster, and not written; or only named by a placement */
	cl_amounts capacity; /* with what devices imply */
	cl_amounts usage;    /* observed, if the input gave it */
	cl_labels labels;
	cl_taints taints;
	CL_LIST(struct cl_device) devices; /* by index; empty if they are only counted */
	cl_device_pools pools;             /* the devices that claims take */
	cl_qty price;                      /* an hour, or CL_UNSET */
	cl_qty interruptions;              /* expected an hour, on an entry node; else 0 */
	cl_time ready;                     /* it takes no job before this, or CL_UNSET */
	cl_time retired;                   /* when it was removed, or CL_UNSET */
	cl_sym offer;                      /* the offer that it came from, or 0 */
	cl_syms unmodelled;
	CL_LIST(struct cl_image) images;
	cl_labels slurm; /* the members of "slurm", each as text */
};

struct cl_offer {
	struct cl_node node; /* its name is the offer's */
	cl_amounts overhead;
	int64_t max_nodes;      /* or CL_UNLIMITED */
	cl_sym pool;            /* offers of one pool share the least max_pool_nodes among them */
	int64_t max_pool_nodes; /* or CL_UNLIMITED */
	cl_time boot;
};

/* It makes offers of the instance types that it admits, as a NodePool of Karpenter does. */
struct cl_node_pool {
	cl_sym name;
	const struct cl_selector *require;
	cl_labels labels;
	cl_taints taints;
	cl_amounts limits; /* on the capacity of all its nodes together; "nodes" counts them */
	int64_t weight;
	cl_syms unmodelled;
};

/* Each cl_blank_ record has no name, and every key at its default. */
extern const struct cl_node cl_blank_node;
extern const struct cl_offer cl_blank_offer;

/* A node with every key at its default. */
struct cl_node cl_node_default(cl_sym name);

static inline bool
cl_node_is_up(const struct cl_node *node)
{
	return !node->down && !node->removed;
}

static inline struct cl_subject
cl_node_subject(const struct cl_node *node)
{
	return (struct cl_subject){ .labels = node->labels, .name = node->name };
}

/* The annotations by which Kubernetes' autoscalers are told what to leave alone. */
#define CL_SAFE_TO_EVICT "cluster-autoscaler.kubernetes.io/safe-to-evict"
#define CL_SCALE_DOWN_DISABLED "cluster-autoscaler.kubernetes.io/scale-down-disabled"
#define CL_DO_NOT_DISRUPT "karpenter.sh/do-not-disrupt"

/* The label by which a node belongs to a pool. */
#define CL_NODE_POOL "karpenter.sh/nodepool"
