/* PodDisruptionBudgets. */
#ifndef CL_IMPORT_KUBE_BUDGET_H
#define CL_IMPORT_KUBE_BUDGET_H

#include "import/kube/kube.h"

struct kube_budget {
	struct kube_meta meta;
	struct cl_budget rule;
};

void kube_read_budget(struct kube_reader *, void *budget);
int kube_emit_budgets(struct kube *, struct cl_error *);

#endif
