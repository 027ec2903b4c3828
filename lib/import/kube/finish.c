/* Once every object has been read: relates them, and writes the records. */
#include "import/kube/api/admission.h"
#include "import/kube/api/devices.h"
#include "import/kube/api/quota.h"
#include "import/kube/api/volume.h"
#include "import/kube/karpenter/node_pool.h"
#include "import/kube/kueue/queue.h"
#include "import/kube/read/controller.h"
#include "import/kube/scheduler/profile.h"
#include "import/kube/volcano/volcano.h"

/* Manifests are submitted at this time, so it must be the one that the stages will take as now. */
static void
choose_now(struct kube *kube)
{
	const struct cl_model *model = cl_import_model(kube->import);
	cl_time others = cl_model_now(model);

	kube->now = kube->import->options.now;
	if (kube->now == CL_UNSET)
		kube->now = model->cluster.now;
	if (kube->now != CL_UNSET)
		return;
	kube->now = others ? CL_MAX(kube->latest, others) : kube->latest;
	/* A quota spares the pods that were submitted before now. */
	if (kube->tables[KUBE_QUOTAS].count && kube->now != CL_UNSET) {
		kube->now += CL_SECOND;
		kube->states_now = true;
	}
}

int
kube_finish(struct cl_import *import, void *state, struct cl_error *err)
{
	struct kube *kube = state;

	kube->import = import;
	if (kube_recall_objects(kube, err) < 0)
		return -1;
	choose_now(kube);
	kube_match_usage(kube);
	if (kube_recall_pods(kube, err) < 0 || kube_place_release(kube, err) < 0)
		return -1;
	kube_prepare_admission(kube);
	kube_prepare_volumes(kube);
	kube_admit_objects(kube);
	kube_evict_for_taints(kube);
	kube_apply_controllers(kube);
	kube_claim_jobs(kube);
	kube_review_jobs(kube);
	if (kube_emit_profiles(kube, err) < 0)
		return -1;
	kube_gather_pools(kube);
	if (kube_emit_cluster(kube, err) < 0 || kube_emit_nodes(kube, err) < 0 ||
	    kube_emit_pools(kube, err) < 0 || kube_emit_volumes(kube, err) < 0 ||
	    kube_emit_node_pools(kube, err) < 0 || kube_emit_queues(kube, err) < 0 ||
	    kube_make_pods(kube, err) < 0 || kube_make_volcano_pods(kube, err) < 0)
		return -1;
	kube_prepare_pod_affinity(kube);
	kube_amend_pods(kube);
	kube_enqueue(kube);
	kube_find_attachments(kube);
	kube_count_claim_users(kube);
	if (kube_group_pods(kube, err) < 0 || kube_emit_pods(kube, err) < 0 ||
	    kube_emit_controllers(kube, err) < 0 || kube_emit_budgets(kube, err) < 0 ||
	    kube_emit_quotas(kube, err) < 0 || kube_emit_claim_limits(kube, err) < 0 ||
	    kube_emit_refused_objects(kube, err) < 0 || kube_emit_refused_claims(kube, err) < 0 ||
	    kube_emit_refusals(kube, err) < 0)
		return -1;
	import->reader.amends = false;
	return kube_emit_excerpts(kube, err);
}
