/* Nodes, their taints and devices, and the node types that can be added. */
#ifndef CL_MODEL_NODE_H
#define CL_MODEL_NODE_H

#include "base/selector.h"
#include "model/mig.h"
#include "model/resource.h"

/* A node numbers at most this many devices. Any others are counted, and only given out whole. */
enum { CL_MAX_DEVICES = 64 };

enum cl_effect { CL_ANY_EFFECT, CL_NO_SCHEDULE, CL_PREFER_NO_SCHEDULE, CL_NO_EXECUTE };

/* A taint, or a toleration. In a toleration a key or value of 0 matches any. */
struct cl_taint {
	cl_sym key, value; /* a taint with no value has the empty name */
	enum cl_effect effect;
};

typedef CL_LIST(struct cl_taint) cl_taints;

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
	bool down;    /* failed: it is in the stream, holds nothing and offers nothing */
	bool removed; /* no part of the cluster, and not written; or only named by a placement */
	cl_amounts capacity; /* with what devices imply */
	cl_amounts usage;    /* observed, if the input gave it */
	cl_labels labels;
	cl_taints taints;
	CL_LIST(struct cl_device) devices; /* by index; empty if they are only counted */
	cl_qty price;                      /* an hour, or CL_UNSET */
	cl_qty interruptions;              /* expected an hour, on a spot node; else 0 */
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

/* Each cl_blank_ record has no name, and every key at its default. */
extern const struct cl_node cl_blank_node;
extern const struct cl_offer cl_blank_offer;

/* A node with every key at its default. */
struct cl_node cl_node_default(cl_sym name);
bool cl_tolerates(cl_taints tolerations, const struct cl_taint *);
/* "key=value:Effect"; a toleration may also be "key", lack the effect, or be "*" or "*:Effect". */
int cl_taint_parse(const char *text, bool toleration, struct cl_taint *, struct cl_error *);
void cl_text_taint(struct cl_text *, const struct cl_taint *);
/* Keeps "key=", which tolerates only an empty value, apart from "key". */
void cl_text_toleration(struct cl_text *, const struct cl_taint *);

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

#endif
