/* The manifests of controllers that the API server refuses, so that applying them fails. */
#include "import/kube/api/quota.h"
#include "import/kube/read/controller.h"

/* A Deployment that shows only in a ReplicaSet has that one's hash in its selector. */
static bool
requires_all_of(const struct cl_selector *selector, const struct cl_selector *other)
{
	CL_EACH (wanted, other->all)
		if (!kube_sym_is(wanted->key, KUBE_TEMPLATE_HASH) &&
		    !CL_ANY(each, selector->all,
		            each->key == wanted->key && each->op == wanted->op &&
		                    each->values.at == wanted->values.at))
			return false;
	return true;
}

static const char *
changed_field(const struct kube_controller *manifest, const struct kube_controller *live)
{
	if (manifest->selector && live->selector &&
	    !(requires_all_of(manifest->selector, live->selector) &&
	      requires_all_of(live->selector, manifest->selector)))
		return "selector";
	/* A dump may be cut down to the selectors. */
	if (manifest->kind != KUBE_STATEFUL_SET || !live->revision)
		return NULL;
	if (manifest->claim_templates.at != live->claim_templates.at)
		return "volumeClaimTemplates";
	if (manifest->service != live->service)
		return "serviceName";
	return manifest->parallel != live->parallel ? "podManagementPolicy" : NULL;
}

static const char *
strategy_fault(const struct kube_controller *manifest)
{
	bool is_daemon = manifest->kind == KUBE_DAEMON_SET;
	bool surges =
		manifest->max_surge.value == CL_UNSET ? !is_daemon : manifest->max_surge.value > 0;
	bool stops = manifest->max_unavailable.value != 0;

	if (manifest->strategy != CL_ROLLING_UPDATE)
		return manifest->has_rolling_update && !is_daemon
		               ? "only the strategy RollingUpdate may have rollingUpdate"
		               : NULL;
	if (manifest->kind != KUBE_DEPLOYMENT && !is_daemon)
		return NULL;
	if (!surges && !stops)
		return "maxSurge and maxUnavailable cannot both be 0";
	return is_daemon && surges && stops ? "maxSurge needs maxUnavailable to be 0" : NULL;
}

static const char *
fault_of(const struct kube_controller *manifest)
{
	const struct kube_controller *live = kube_live_controller(manifest);
	const char *field = live ? changed_field(manifest, live) : NULL;

	if (field)
		return cl_name(cl_internf("its %s cannot be changed", field));
	if (manifest->revision &&
	    !cl_selects(manifest->selector, &(struct cl_subject){ .labels = manifest->pod_labels }))
		return "its selector does not match its template's labels";
	return manifest->lets_pods_end ? "its restartPolicy must be Always"
	                               : strategy_fault(manifest);
}

static void
doubt(struct kube *kube, const struct kube_controller *job)
{
	CL_PUSH(kube->unmodelled, cl_internf("whether the API server lets Job %s be changed",
	                                     cl_name(job->meta.self.id)));
}

/* Where a suspended Job's pods go may be changed, which Kueue does. A revision cannot tell. */
static bool
may_only_be_steered(const struct kube_controller *manifest, const struct kube_controller *live)
{
	if (!live->suspended && !kube_label(live->meta.labels, "kueue.x-k8s.io/queue-name"))
		return false;
	return !manifest->spec || !live->spec ||
	       (manifest->spec->containers.at == live->spec->containers.at &&
	        manifest->spec->images.at == live->spec->images.at);
}

static const char *
job_fault(struct kube *kube, const struct kube_controller *manifest)
{
	const struct kube_controller *live = kube_live_controller(manifest);
	const char *fault = NULL;

	if (!live || !live->revision || manifest->is_hook)
		return NULL;
	if (manifest->is_indexed != live->is_indexed)
		fault = "its completionMode cannot be changed";
	else if (!live->is_indexed && manifest->completions != live->completions)
		fault = "its completions cannot be changed";
	else if (manifest->revision != live->revision && may_only_be_steered(manifest, live))
		doubt(kube, manifest);
	else if (manifest->revision != live->revision)
		fault = "its template cannot be changed";
	if (!fault || live->unfinished || !live->expires)
		return fault;
	doubt(kube, manifest); /* it may be gone by then */
	return NULL;
}

void
kube_doubt_unseen_jobs(struct kube *kube)
{
	KUBE_EACH (const struct kube_controller, job, kube, KUBE_CONTROLLERS) {
		bool differs = false;

		if (job->kind != KUBE_JOB || job->is_hook || kube_live_controller(job))
			continue;
		KUBE_EACH_POD_OF (pod, kube, job)
			differs |= pod->meta.live && pod->revision != job->revision;
		if (differs)
			doubt(kube, job);
	}
}

void
kube_validate_controllers(struct kube *kube)
{
	KUBE_EACH (struct kube_controller, controller, kube, KUBE_CONTROLLERS) {
		const struct kube_meta *meta = &controller->meta;
		struct kube_controller *live = kube_live_controller(controller);
		bool is_job = controller->kind == KUBE_JOB;

		if (meta->live || controller->kind == KUBE_CRON_JOB ||
		    kube_sym_is(meta->self.kind, "ReplicationController"))
			continue;
		const char *fault = is_job ? job_fault(kube, controller) : fault_of(controller);

		if (!fault)
			continue;
		kube_refuse_object(kube, meta, is_job ? "batch" : "apps",
		                   cl_internf("the API server refuses %s %s: %s",
		                              cl_name(meta->self.kind), cl_name(meta->self.id),
		                              fault));
		if (live)
			kube_store(kube, KUBE_CONTROLLERS, live, true);
		else
			controller->replicas = 0;
	}
}
