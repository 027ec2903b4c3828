/* New nodes and jobs that are like ones in the cluster. A trial undoes each. */
#pragma once

#include "ledger/ledger.h"

/* Kubernetes mirrors a node's condition in taints with this prefix. */
#define CL_CONDITION "node.kubernetes.io/"

/* The stem, or with numbered set or if that is taken, the first free "STEM-N" from *number on. */
cl_sym cl_free_name(const cl_ledger *, enum cl_kind, cl_sym stem, bool numbered, int64_t *number);
/* The taints whose keys do not start so. */
cl_taints cl_taints_without(cl_taints, const char *prefix);
/* The node as it was when new: up, uncordoned and idle. */
struct cl_node cl_fresh_node(const struct cl_node *);
/* Whether new nodes get Kubernetes' well-known labels. */
bool cl_is_of_kubernetes(const struct cl_model *);
/* Adds a waiting job that asks for what this one does, submitted now. */
cl_id cl_add_job_like(cl_ledger *, cl_id like, int64_t *number);
