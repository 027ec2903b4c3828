/* The offers as they can be bought: through node pools, and with the labels that a node gets. */
#pragma once

#include "place/new_node.h"

typedef CL_VEC(struct cl_offer) cl_offer_vec;

/*
 * The weightiest pool's first. An instance type gives one offer for each way in which a pool can
 * launch it, and these all have its name. To be freed.
 */
cl_offer_vec cl_list_offers(const struct cl_model *);
/* Those that every node has alike, but for any that describe a type of machine or a group. */
cl_labels cl_common_labels(const struct cl_model *);
/* The record of the pool that a node or an offer is labelled with, or NULL. */
const struct cl_node_pool *cl_pool_of(const struct cl_model *, const struct cl_node *);
/* Its instance type, or 0. */
cl_sym cl_instance_type(const struct cl_node *);
/* The zones in which every node is down. To be freed. */
cl_sym_vec cl_failed_zones(const struct cl_model *);
/* Or 0. */
cl_sym cl_zone_of(const struct cl_node *);

/* launch.c: appends the offers that each pool makes of these instance types. */
void cl_launch_in_pools(const struct cl_model *, const cl_offer_vec *types, cl_offer_vec *);

#define CL_ZONE_LABEL "topology.kubernetes.io/zone"
#define CL_REGION_LABEL "topology.kubernetes.io/region"
#define CL_TYPE_LABEL "node.kubernetes.io/instance-type"
#define CL_ARCH_LABEL "kubernetes.io/arch"
#define CL_OS_LABEL "kubernetes.io/os"
#define CL_CAPACITY_LABEL "karpenter.sh/capacity-type"
