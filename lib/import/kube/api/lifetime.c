/* When the control plane ends a pod, and whether another takes its place: taints, and Jobs. */
#include "import/kube/api/admission.h"
#include "import/kube/read/controller.h"

static void
note_unmodelled(struct kube_pod *pod, cl_sym rule)
{
	pod->spec = kube_spec_with_unmodelled(pod->spec, rule);
}

/* A toleration's time runs from when both the taint and the pod were there. */
static void
expose(struct kube *kube, struct kube_pod *pod, const struct kube_node *node)
{
	cl_time now = CL_MAX(kube->now, 0), due = CL_FOREVER;
	const struct cl_taint *cause = NULL;
	struct kube_spec spec = *pod->spec;

	kube_apply_defaults(kube, &pod->meta, &spec);
	CL_EACH (each, node->evicting) {
		cl_time time =
			cl_toleration_time(spec.tolerations, spec.tolerate_for, &each->taint);
		cl_time since = each->added == CL_UNSET ? now : CL_MAX(each->added, pod->start);

		/* It would have been deleted at once, so this cluster may not evict for taints. */
		if (each->added == CL_UNSET && !cl_tolerates(spec.tolerations, &each->taint)) {
			note_unmodelled(pod, cl_internf("its eviction for the taint %s",
			                                cl_name(each->taint.key)));
		} else if (cl_after(since, time) < due) {
			due = cl_after(since, time);
			cause = &each->taint;
		}
	}
	if (!cause)
		return;
	pod->state = CL_EVICTING;
	pod->end = cl_after(CL_MAX(due, now), spec.grace);
	pod->disruption.by = cl_internf("taint %s", cl_name(cause->key));
	pod->disruption.time = now;
	pod->returns = pod->meta.owner.kind && !kube_sym_is(pod->meta.owner.kind, "DaemonSet");
}

void
kube_evict_for_taints(struct kube *kube)
{
	KUBE_EACH (struct kube_pod, pod, kube, KUBE_PODS) {
		const struct kube_node *node = kube_find(kube, KUBE_NODES, "Node", pod->node);

		/* Deleting the mirror of a static pod does not stop it. */
		if (node && node->evicting.count && pod->state == CL_RUNNING &&
		    !kube_sym_is(pod->meta.owner.kind, "Node"))
			expose(kube, pod, node);
	}
}

bool
kube_is_last_attempt(const struct kube_pod *pod)
{
	const struct kube_controller *job = pod->controller;

	if (!job || job->kind < KUBE_JOB || job->queue)
		return false;
	if (job->on_eviction != KUBE_COUNT_FAILURE)
		return job->on_eviction == KUBE_FAIL_AT_ONCE;
	return job->counts_by_index ? job->index_retries <= pod->index_failures : !job->retries;
}

void
kube_review_jobs(struct kube *kube)
{
	KUBE_EACH (struct kube_controller, job, kube, KUBE_CONTROLLERS) {
		/* Kueue suspends a Job too, but only until it admits it. */
		if (job->kind < KUBE_JOB || job->queue)
			continue;
		if (job->suspended)
			job->replicas = 0;
		KUBE_EACH_POD_OF (pod, kube, job)
			if (pod->state == CL_EVICTING)
				pod->returns =
					job->replicas && (pod->returns || job->waits_for_exit);
			else if (job->suspended && !job->meta.live && kube_is_active(pod))
				pod->state = CL_CANCELLED;
	}
}
