/* Karpenter's NodePools, v1 and v1beta1, and what their EC2NodeClasses add to them. */
#pragma once

#include "import/kube/kube.h"

struct kube_node_pool {
	struct kube_meta meta;
	struct cl_node_pool record;
	cl_sym class; /* the name in its nodeClassRef, or 0 */
};

struct kube_node_class {
	struct kube_meta meta;
	cl_syms zones; /* of its subnets; empty if it does not say */
	cl_syms unmodelled;
};

void kube_read_node_pool(struct kube_reader *, void *pool);
void kube_read_node_class(struct kube_reader *, void *class);
int kube_emit_node_pools(struct kube *, struct cl_error *);
