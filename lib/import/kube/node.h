/* Nodes, and the cluster record that follows from them. */
#ifndef CL_IMPORT_KUBE_NODE_H
#define CL_IMPORT_KUBE_NODE_H

#include "import/kube/kube.h"

struct kube_node {
	struct kube_meta meta;
	cl_amounts allocatable;
	cl_taints taints;
	CL_LIST(struct cl_image) images;
	bool unschedulable;
};

void kube_read_node(struct kube_reader *, void *node);
int kube_emit_cluster(struct kube *, struct cl_error *);
int kube_emit_nodes(struct kube *, struct cl_error *);

#endif
