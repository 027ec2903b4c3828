/* A remedy as kubectl's commands. */
#include <ctype.h>

#include "edit/edit.h"
#include "ledger/accounts.h"
#include "why/kube/kubectl.h"

/* "deployment/web -n shop". */
static void
add_object(struct cl_recipe *recipe, struct cl_kube_name name)
{
	struct cl_text kind = { 0 };

	for (const char *at = cl_name(name.kind); *at; at++)
		cl_text_putc(&kind, (char)tolower((unsigned char)*at));
	cl_add_word(recipe, "%s/%s", cl_text_string(&kind), cl_name(name.name));
	cl_add_word(recipe, "-n");
	cl_add_word(recipe, "%s", cl_name(name.namespace));
	cl_text_free(&kind);
}

/* One workload's share of a remedy. */
struct share {
	struct cl_recipe *recipe;
	const struct cl_remedy *remedy;
	struct cl_kube_name workload;
	const struct cl_family *family;
	const struct cl_controller *controller; /* or NULL */
	const struct cl_job *before, *after;    /* one of its pods, and a waiting one if any is */
	enum cl_who who;
};

static bool
is_in_share(const struct share *share, const struct cl_changed *changed)
{
	return changed->kind == CL_KIND_JOB &&
	       cl_is_finished(&changed->job) == cl_is_finished(share->after) &&
	       cl_workload_of(cl_job_before(share->recipe, changed)).object ==
	               share->workload.object;
}

static void
on_workload(const struct share *share, const char *verb)
{
	cl_begin_command(share->recipe, share->who, verb);
	add_object(share->recipe, share->workload);
}

/* Returns how many of them run. */
static int64_t
on_pods(const struct share *share, const char *verb)
{
	int64_t running = 0;

	cl_begin_command(share->recipe, share->who, verb);
	CL_EACH (changed, share->remedy->changed) {
		if (!is_in_share(share, changed))
			continue;
		const struct cl_job *pod = cl_job_before(share->recipe, changed);

		cl_add_word(share->recipe, "pod/%s", short_name(pod->name));
		running += pod->state == CL_RUNNING;
	}
	cl_add_word(share->recipe, "-n");
	cl_add_word(share->recipe, "%s", cl_name(share->workload.namespace));
	return running;
}

static bool
patch_kueue_workload(const struct share *share, enum cl_who who, const char *member)
{
	const struct cl_workload *workload = share->before->extra->workload;

	if (!workload || !workload->name)
		return false;
	cl_begin_command(share->recipe, who, "kubectl patch");
	add_object(share->recipe,
	           (struct cl_kube_name){ share->workload.namespace,
	                                  cl_intern("workload.kueue.x-k8s.io"),
	                                  cl_intern(short_name(workload->name)), 0 });
	add_patch(share->recipe, "merge", "{\"spec\":{", member, "}}");
	return true;
}

/* A controller would replace a pod that is only deleted. It removes its waiting pods first. */
static bool
end_pods(const struct share *share)
{
	int64_t replicas;

	if (!cl_is_kind(share->workload, " Job ") &&
	    patch_kueue_workload(share, CL_ADMINISTRATOR, "\"active\":false")) {
		cl_add_effect(share->recipe, "This deactivates its Workload.");
		return true;
	}
	if (cl_is_kind(share->workload, " Pod ") && share->before->time_limit == CL_FOREVER) {
		on_pods(share, "kubectl delete");
		return true;
	}
	if (cl_is_kind(share->workload, " StatefulSet ")) {
		replicas = share->before->extra->ordinal -
		           (share->controller ? share->controller->first_ordinal : 0);
	} else if (cl_is_kind(share->workload, " Deployment ReplicaSet ReplicationController ")) {
		replicas = share->family->placed - on_pods(share, "kubectl annotate --overwrite");
		cl_add_word(share->recipe, "controller.kubernetes.io/pod-deletion-cost=-1000");
	} else {
		return false;
	}
	on_workload(share, "kubectl scale");
	cl_add_word(share->recipe, "--replicas=%lld", (long long)replicas);
	cl_add_effect(share->recipe, "This scales %s %s down to %lld.",
	              cl_name(share->workload.kind), cl_name(share->workload.name),
	              (long long)replicas);
	return replicas >= 0;
}

/* A pod that exists has been charged to its quotas, and the one that replaces it is charged anew.
 */
static void
make_room_in(const struct share *share, const struct cl_limit *quota, bool surges)
{
	const cl_ledger *ledger = share->recipe->ledger;
	struct cl_limit raised = *quota;

	CL_EACH (most, quota->max_requested) {
		cl_sum more = cl_least_charge(share->after, most->resource, 1) -
		              (surges ? 0 : cl_least_charge(share->before, most->resource, 1));

		if (cl_requested_under(ledger->model, quota, most->resource, ledger->now) + more >
		    most->value)
			raised.max_requested = cl_amounts_with(
				raised.max_requested, most->resource,
				(cl_qty)CL_MIN(cl_requested_under(ledger->model, quota,
			                                          most->resource, CL_FOREVER) +
			                               CL_MAX(more, 0),
			                       CL_UNLIMITED));
	}
	if (raised.max_requested.at == quota->max_requested.at)
		return;
	cl_add_effect(share->recipe, "This raises the ResourceQuota %s for the new pod.",
	              cl_name(quota->name));
	share->recipe->fails |= !cl_kubectl_limit(share->recipe, quota, &raised);
	share->recipe->is_costly = true;
}

static void
make_room(const struct share *share, bool surges)
{
	const cl_ledger *ledger = share->recipe->ledger;
	const struct cl_job *pod = share->before;

	CL_EACH (limit, ledger->model->limits)
		if (limit->max_requested.count && pod->submit != CL_UNSET &&
		    pod->submit < ledger->now && cl_selects_running(limit->match, pod))
			make_room_in(share, limit, surges);
}

static bool
has_begun(const struct share *share)
{
	return share->family->placed || share->family->has_finished;
}

/* The spec of a pod or a Job cannot be changed. A Job's selector and labels are made from its uid.
 */
static bool
remake(const struct share *share, const struct cl_kube_patch *patch)
{
	cl_sym owner = cl_kube_field(&share->recipe->site->objects, share->workload.object,
	                             "metadata.ownerReferences.0.kind");
	bool is_job = cl_is_kind(share->workload, " Job ");

	make_room(share, false);
	on_workload(share, "kubectl patch");
	add_patch(share->recipe, NULL,
	          is_job ? "{\"spec\":{\"selector\":null,\"template\":{\"metadata\":{\"labels\":{"
	                   "\"controller-uid\":null,\"batch.kubernetes.io/controller-uid\":null}},"
	                   "\"spec\":"
	                 : "{\"spec\":",
	          patch->json.at, is_job ? "}}}" : "}");
	cl_text_puts(&share->recipe->line,
	             " --dry-run=client -o json | kubectl replace --force -f -");
	cl_add_effect(share->recipe, "This deletes the %s and makes it anew%s.",
	              is_job ? "Job" : "pod", has_begun(share) ? ", so its work starts over" : "");
	share->recipe->is_costly |= has_begun(share);
	return !owner || owner == cl_intern("CronJob");
}

/*
 * A pod takes new tolerations, and a resize that keeps its QoS class. A Job that has done nothing
 * yet is better made anew, so that all its pods change. A quota may have kept a pod from existing.
 */
static bool
change_in_place(const struct share *share, const struct cl_kube_patch *patch)
{
	const struct cl_job *pod = share->before;
	const cl_ledger *ledger = share->recipe->ledger;
	bool resizes = patch->is_resize && pod->lifecycle->qos_class == cl_intern("Burstable");

	if ((!resizes && !patch->additions.count) || cl_awaits_queue(pod) ||
	    (ledger->model->limits.count && pod->submit >= ledger->now) ||
	    (cl_is_kind(share->workload, " Job ") && !has_begun(share)))
		return false;
	on_pods(share, "kubectl patch");
	if (resizes) {
		cl_add_word(share->recipe, "--subresource=resize");
		add_patch(share->recipe, NULL, "{\"spec\":", patch->json.at, "}");
	} else {
		add_patch(share->recipe, "json", "", patch->additions.at, "");
	}
	if (share->family->name)
		cl_add_effect(share->recipe, "This changes the pod, and not its %s.",
		              cl_name(share->workload.kind));
	return true;
}

static void
set_resources(const struct share *share, const struct cl_kube_patch *patch)
{
	on_workload(share, "kubectl set resources");
	cl_add_word(share->recipe, "-c");
	cl_add_word(share->recipe, "%s", cl_name(patch->container));
	cl_add_word(share->recipe, "--requests=%s", cl_text_string(&patch->requests));
	if (patch->limits.count)
		cl_add_word(share->recipe, "--limits=%s", patch->limits.at);
}

/* Old replicas that keep the new ones out must go first, which the default strategy forbids. */
static void
patch_template(const struct share *share, const struct cl_kube_patch *patch, bool rolls)
{
	bool must_yield =
		rolls && cl_is_kind(share->workload, " Deployment ") && share->family->placed &&
		share->before->constraints->apart.at != share->after->constraints->apart.at &&
		(!share->controller || share->controller->strategy == CL_ROLLING_UPDATE);
	long long unavailable = (long long)share->family->waiting + 1;
	cl_sym strategy = cl_internf(
		"},\"strategy\":{\"rollingUpdate\":{\"maxUnavailable\":%lld}}}}", unavailable);

	on_workload(share, "kubectl patch");
	add_patch(share->recipe, NULL, "{\"spec\":{\"template\":{\"spec\":", patch->json.at,
	          must_yield ? cl_name(strategy) : "}}}");
	if (must_yield)
		cl_add_effect(share->recipe,
		              "This sets maxUnavailable to %lld, as an old pod must go first.",
		              unavailable);
}

static bool
change_template(const struct share *share, const struct cl_kube_patch *patch)
{
	const struct cl_controller *controller = share->controller;
	bool updates = cl_is_kind(share->workload, " Deployment DaemonSet StatefulSet ") &&
	               !(controller && controller->strategy == CL_ON_DELETE);
	/* A StatefulSet updates nothing while a pod waits, and a DaemonSet no pod that runs. */
	bool rolls =
		updates &&
		(cl_is_kind(share->workload, " Deployment ") ||
	         (cl_is_kind(share->workload, " DaemonSet ") &&
	          share->before->constraints->apart.at == share->after->constraints->apart.at));

	if (controller &&
	    (controller->paused ||
	     (controller->partition &&
	      share->before->extra->ordinal < controller->first_ordinal + controller->partition)))
		return false;
	make_room(share, cl_is_kind(share->workload, " Deployment ") &&
	                         !(controller && controller->strategy == CL_RECREATE));
	if (patch->container)
		set_resources(share, patch);
	else
		patch_template(share, patch, rolls);
	if (!rolls && on_pods(share, "kubectl delete --ignore-not-found"))
		cl_add_effect(share->recipe,
		              "This restarts the running pods that it names at once.");
	else if (updates && share->family->placed)
		cl_add_effect(share->recipe, "This also replaces its %lld running pod%s.",
		              (long long)share->family->placed, cl_plural(share->family->placed));
	return true;
}

static bool
change_spec(const struct share *share)
{
	struct cl_kube_patch patch;
	bool done = cl_kube_patch_pod(&share->recipe->site->objects, share->workload.object,
	                              share->before, share->after, &patch);

	if (done && !patch.has_rules && !patch.has_resources) {
		on_pods(share, "kubectl patch");
		add_patch(share->recipe, NULL, "{\"spec\":", patch.json.at, "}");
	} else if (done && cl_is_kind(share->workload, " DaemonSet Deployment ReplicaSet "
	                                               "ReplicationController StatefulSet ")) {
		done = change_template(share, &patch);
	} else if (done && !change_in_place(share, &patch)) {
		done = cl_is_kind(share->workload, " Pod Job ") && remake(share, &patch);
	}
	cl_kube_patch_free(&patch);
	return done;
}

/* Lifts the holds that are Kueue's, and returns whether there was one. */
static bool
resume_in_kueue(const struct share *share)
{
	const struct cl_kube_objects *objects = &share->recipe->site->objects;
	const struct cl_workload *workload = share->before->extra->workload;
	const char *queue = cl_name(share->before->owner->tenant);
	bool is_stopped =
		cl_starts_with(cl_name(cl_kube_field(objects, cl_internf("ClusterQueue/%s", queue),
	                                             "spec.stopPolicy")),
	                       "Hold");
	bool is_inactive =
		workload &&
		cl_kube_field(objects, cl_internf("Workload/%s", cl_name(workload->name)),
	                      "spec.active") == cl_intern("false");

	if (is_stopped) {
		cl_begin_command(share->recipe, CL_ADMINISTRATOR, "kubectl patch");
		cl_add_word(share->recipe, "clusterqueue/%s", queue);
		add_patch(share->recipe, "merge", "{\"spec\":{\"stopPolicy\":\"None\"}}", "", "");
	}
	return (is_inactive && patch_kueue_workload(share, CL_ADMINISTRATOR, "\"active\":true")) ||
	       is_stopped;
}

/* What only a manifest has yet is changed there. */
static bool
change_workload(struct share share)
{
	const struct cl_job *before = share.before;
	struct cl_job after = *share.after;

	share.after = &after;
	if (before->extra->release || (share.controller && share.controller->released) ||
	    after.priority != before->priority || after.min != before->min)
		return false;
	if (cl_queue_priority(&after) != cl_queue_priority(before) && cl_awaits_queue(&after) &&
	    !patch_kueue_workload(
		    &share, CL_ADMINISTRATOR,
		    cl_name(cl_internf("\"priority\":%lld", (long long)cl_queue_priority(&after)))))
		return false;
	if (after.tasks != before->tasks) {
		if (!cl_is_kind(share.workload, " Job "))
			return false;
		on_workload(&share, "kubectl patch");
		cl_add_word(share.recipe, "-p");
		cl_add_word(share.recipe, "{\"spec\":{\"parallelism\":%d}}", after.tasks);
	}
	if (before->hold && !after.hold)
		after.hold = resume_in_kueue(&share);
	return after.time_limit == before->time_limit && after.submit == before->submit &&
	       ((after.request == before->request && after.constraints == before->constraints &&
	         after.hold == before->hold) ||
	        change_spec(&share));
}

/* The first of a workload's pods stands for all. */
static bool
change_pods(struct cl_recipe *recipe, const struct cl_remedy *remedy,
            const struct cl_changed *changed)
{
	const struct cl_job *pod = cl_job_before(recipe, changed);
	struct share share = {
		.recipe = recipe,
		.remedy = remedy,
		.workload = cl_workload_of(pod),
		.family = cl_family_at(recipe->site, (cl_id)(pod - recipe->ledger->model->jobs.at)),
		.controller = cl_controller_of(recipe->ledger->model, pod),
		.before = pod,
		.after = &changed->job,
		.who = pod->owner->namespace == recipe->job->owner->namespace ? CL_OWNER
		                                                              : CL_OTHER_OWNER,
	};

	if (CL_FIND(other, remedy->changed, is_in_share(&share, other)) != changed)
		return true;
	CL_EACH (other, remedy->changed)
		if (is_in_share(&share, other) && !cl_is_waiting(share.before) &&
		    cl_is_waiting(cl_job_before(recipe, other))) {
			share.before = cl_job_before(recipe, other);
			share.after = &other->job;
		}
	if (!pod->constraints->kube)
		return false;
	return cl_is_finished(share.after) ? end_pods(&share) : change_workload(share);
}

/* Kubernetes itself sets the taints of a condition, and would put them back. */
static bool
change_node(struct cl_recipe *recipe, const struct cl_node *before, const struct cl_node *after)
{
	struct cl_text text = { 0 };

	if (before->unschedulable && !after->unschedulable) {
		cl_begin_command(recipe, CL_ADMINISTRATOR, "kubectl uncordon");
		cl_add_word(recipe, "%s", cl_name(before->name));
	}
	CL_EACH (taint, before->taints) {
		if (CL_ANY(kept, after->taints, !memcmp(kept, taint, sizeof(*kept))) ||
		    taint->key == cl_intern("node.kubernetes.io/unschedulable"))
			continue;
		recipe->fails |= cl_is_condition(taint);
		cl_text_clear(&text);
		cl_text_taint(&text, taint);
		cl_begin_command(recipe, CL_ADMINISTRATOR, "kubectl taint node");
		cl_add_word(recipe, "%s", cl_name(before->name));
		cl_add_word(recipe, "%s-", text.at);
	}
	cl_text_free(&text);
	return before->down == after->down;
}

bool
cl_kubectl_for(struct cl_recipe *recipe, const struct cl_remedy *remedy,
               const struct cl_changed *changed)
{
	const struct cl_model *model = recipe->ledger->model;

	switch (changed->kind) {
	case CL_KIND_JOB:
		return change_pods(recipe, remedy, changed);
	case CL_KIND_NODE:
		return change_node(recipe, &model->nodes.at[changed->id], &changed->node);
	case CL_KIND_LIMIT:
		return cl_kubectl_limit(recipe, &model->limits.at[changed->id], &changed->limit);
	case CL_KIND_TENANT:
		return cl_kubectl_queue(recipe, &model->tenants.at[changed->id], &changed->tenant);
	default:
		return false;
	}
}
