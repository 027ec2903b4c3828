/* Once every object has been read: relates them, and writes the records. */
#include "import/kube/admission.h"
#include "import/kube/budget.h"
#include "import/kube/controller.h"
#include "import/kube/neighbours.h"
#include "import/kube/node.h"
#include "import/kube/queue.h"
#include "import/kube/quota.h"
#include "import/kube/usage.h"
#include "import/kube/volcano.h"
#include "import/kube/volume.h"

/* Manifests are submitted at this time, so it must be the one that the stages will take as now. */
static void
choose_now(struct kube *kube)
{
	const struct cl_model *model = cl_import_model(kube->import);
	cl_time others = cl_model_now(model);

	kube->now = cl_import_options(kube->import)->now;
	if (kube->now == CL_UNSET)
		kube->now = model->cluster.now;
	if (kube->now != CL_UNSET)
		return;
	kube->now = others ? CL_MAX(kube->latest, others) : kube->latest;
	/* A quota spares the pods that were submitted before now. */
	if (kube->tables[KUBE_QUOTAS].count && kube->latest != CL_UNSET) {
		kube->now += CL_SECOND;
		kube->states_now = true;
	}
}

int
kube_finish(struct cl_import *import, void *state, struct cl_error *err)
{
	struct kube *kube = state;

	kube->import = import;
	choose_now(kube);
	kube_prepare_admission(kube);
	kube_prepare_volumes(kube);
	kube_match_usage(kube);
	kube_claim_jobs(kube);
	if (kube_emit_cluster(kube, err) < 0 || kube_emit_nodes(kube, err) < 0 ||
	    kube_emit_queues(kube, err) < 0 || kube_emit_volcano_queues(kube, err) < 0 ||
	    kube_make_pods(kube, err) < 0)
		return -1;
	kube_prepare_neighbours(kube);
	kube_enqueue(kube);
	if (kube_group_pods(kube, err) < 0 || kube_emit_pods(kube, err) < 0 ||
	    kube_emit_budgets(kube, err) < 0 || kube_emit_quotas(kube, err) < 0 ||
	    kube_emit_claim_limits(kube, err) < 0)
		return -1;
	return kube_emit_refusals(kube, err);
}
