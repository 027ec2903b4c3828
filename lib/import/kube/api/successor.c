/*
 * An evicted job returns as it was, but Kubernetes makes a new pod, from a template and under
 * policies that may have changed. A live pod's record says where that makes a difference.
 */
#include "import/kube/api/admission.h"
#include "import/kube/api/quota.h"
#include "import/kube/read/controller.h"

/* The controller whose template will make the next pod, or NULL if the input lacks it. */
static const struct kube_controller *
template_of(const struct kube *kube, const struct kube_pod *pod)
{
	const struct kube_controller *owner =
		kube_find_ref(kube, KUBE_CONTROLLERS, pod->meta.owner);

	if (owner && owner->kind == KUBE_REPLICA_SET && owner->spec)
		return owner;
	if (!owner || owner->revision != pod->revision)
		owner = pod->controller;
	return owner && owner->spec && owner->revision == pod->revision ? owner : NULL;
}

/* Admits a new pod with this spec in the place of that one. Returns why it is refused, or 0. */
static cl_sym
admit_successor(struct kube *kube, const struct kube_job *old, struct kube_spec *spec)
{
	const struct kube_pod *pod = old->pod;
	struct kube_pod next = { .meta = pod->meta };
	struct kube_job job = { .pod = &next, .labels = old->labels, .is_trial = true };

	next.meta.live = false;
	kube_apply_limit_ranges(kube, pod->meta.namespace, spec);
	job.spec = *spec;
	kube_check_limit_ranges(kube, &job);
	kube_charge_pod(kube, &job);
	return kube_label(job.labels, CL_REFUSED);
}

static void
refuse_successor(struct kube *kube, struct kube_job *job, const char *reason)
{
	kube_refuse(kube, job, KUBE_REJECT_SUCCESSOR, cl_internf("%s (for new pods)", reason));
}

static bool
asks_more(const struct kube_spec *spec, cl_amounts before)
{
	cl_amounts after = kube_requests(spec);

	return CL_ANY(each, after, each->value > cl_amount_or(before, each->resource, 0));
}

/* The pod has what webhooks add, and its template lacks old defaults, so both must be refused. */
static void
apply_policies(struct kube *kube, struct kube_job *job, const struct kube_controller *template,
               cl_amounts requests)
{
	struct kube_spec own = job->spec, written = template ? *template->spec : own;
	cl_sym refusal = admit_successor(kube, job, &own);

	if (refusal && admit_successor(kube, job, &written))
		refuse_successor(kube, job, cl_name(refusal));
	else if (asks_more(&own, requests) && !asks_more(&job->spec, requests))
		kube_cannot_model(job,
		                  cl_intern("the requests that a LimitRange gives the pod that "
		                            "would replace it"));
}

/* Without the template, the pod's class may be a default that the next pod will not ask for. */
static void
apply_class(struct kube *kube, struct kube_job *job, const struct kube_controller *template)
{
	cl_sym name = (template ? template->spec : &job->spec)->priority_class;
	const struct kube_class *class =
		kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", name);
	enum cl_answer gone = kube_is_class_gone(kube, name);

	if (gone == CL_YES && template)
		refuse_successor(
			kube, job,
			cl_name(cl_internf("PriorityClass %s does not exist", cl_name(name))));
	else if (gone != CL_NO)
		kube_cannot_model(job, kube_missing("PriorityClass", name));
	else if (class && job->pod->spec->priority != CL_UNSET &&
	         class->value < job->pod->spec->priority)
		kube_cannot_model(job,
		                  cl_intern("the lower priority of the pod that would replace it"));
}

/* A resize or a webhook may have shrunk the pod, and some controllers keep outdated pods. */
static void
compare_with_template(const struct kube *kube, struct kube_job *job,
                      const struct kube_controller *template, cl_amounts requests)
{
	const struct kube_pod *pod = job->pod;
	const struct kube_controller *set = pod->controller;

	if (set && set->spec && pod->revision != set->revision &&
	    (set->kind == KUBE_REPLICA_SET || set->strategy == CL_ON_DELETE) &&
	    !kube_is_placed_like(kube, pod, set))
		kube_cannot_model(
			job,
			cl_internf("the pod that would replace it, from its %s's newer template",
		                   cl_name(set->meta.self.kind)));
	else if (template ? asks_more(template->spec, requests)
	                  : set && set->kind == KUBE_DEPLOYMENT && set->meta.live && set->spec &&
	                            asks_more(set->spec, requests))
		kube_cannot_model(
			job,
			cl_intern("the pod that would replace it, whose template asks for more"));
}

static bool
has_successor(const struct kube_pod *pod)
{
	return pod->meta.live && pod->state == CL_RUNNING && pod->release != CL_REPLACED &&
	       pod->meta.owner.kind &&
	       !cl_is_listed(cl_name(pod->meta.owner.kind), " DaemonSet Node ");
}

void
kube_foresee_successor(struct kube *kube, struct kube_job *job)
{
	const struct kube_pod *pod = job->pod;
	cl_sym namespace = pod->meta.namespace;

	if (!has_successor(pod))
		return;
	const struct kube_controller *template = template_of(kube, pod);
	cl_amounts requests = kube_requests(&job->spec);

	compare_with_template(kube, job, template, requests);
	apply_class(kube, job, template);
	if (template && template->node)
		job->spec.require = kube_select_product(
			job->spec.require,
			kube_select_only(kube_select_one("@name", template->node)));
	if (kube_index_first(&kube->limit_ranges, namespace) ||
	    kube_index_first(&kube->quotas, namespace))
		apply_policies(kube, job, template, requests);
}

static bool
has_news(const struct kube_index *policies, cl_sym namespace)
{
	KUBE_EACH_UNDER (const struct kube_meta, policy, policies, namespace)
		if (!policy->recalled)
			return true;
	return false;
}

void
kube_foresee_again(struct kube *kube, struct kube_job *job, cl_amounts requests)
{
	const struct kube_pod *pod = job->pod;
	cl_sym namespace = pod->meta.namespace;

	if (!has_successor(pod))
		return;
	const struct kube_controller *template = template_of(kube, pod);

	if (pod->controller && !pod->controller->meta.recalled)
		compare_with_template(kube, job, template, requests);
	/* A record has no containers. A sample does, or else the template that made the pod. */
	job->spec = template && !pod->spec->containers.count ? *template->spec : *pod->spec;
	const struct kube_class *class =
		kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", job->spec.priority_class);

	if (!has_news(&kube->limit_ranges, namespace) && !has_news(&kube->quotas, namespace) &&
	    !(class && class->meta.before))
		return;
	if (!job->spec.containers.count) {
		kube_cannot_model(
			job, cl_intern("whether new policies admit the pod that would replace it"));
		return;
	}
	job->labels = cl_labels_with(job->labels, cl_intern(CL_REFUSED), 0);
	apply_class(kube, job, template);
	apply_policies(kube, job, template, requests);
}
