/* What belonging to a workload makes of a pod: its queue, its pod set, and its admission's terms.
 */
#include "import/kube/api/admission.h"
#include "import/kube/kueue/queue.h"
#include "import/kube/kueue/workload.h"

static void
doubt(struct kube_pod *pod, cl_sym rule)
{
	pod->spec = kube_spec_with_unmodelled(pod->spec, rule);
}

void
kube_settle_priority(const struct kube *kube, struct kube_workload *workload)
{
	cl_sym name = workload->priority_class;
	const struct kube_class *class =
		kube_find(kube, KUBE_WORKLOAD_CLASSES, "WorkloadPriorityClass", name);

	if (workload->priority != CL_UNSET)
		return;
	if (!name)
		name = workload->pod_priority_class;
	for (size_t i = 0; !name && i < workload->set_count; i++)
		name = workload->sets[i].spec->priority_class;
	if (!class)
		class = name ? kube_find(kube, KUBE_PRIORITY_CLASSES, "PriorityClass", name)
		             : kube->default_class;
	workload->priority = class ? class->value : 0;
	if (name && !class)
		workload->unmodelled =
			cl_syms_with(workload->unmodelled,
		                     kube_missing(workload->priority_class ? "WorkloadPriorityClass"
		                                                           : "PriorityClass",
		                                  name));
}

static void
check_entry(struct kube *kube, struct kube_pod *pod, const struct kube_queue *queue)
{
	cl_sym namespace = pod->meta.namespace;
	enum cl_answer selected = kube_selects_namespace(kube, queue->namespaces, namespace);

	pod->hold |= queue->stopped;
	if (queue->inactive && !queue->stopped)
		pod->refusal = cl_internf("ClusterQueue %s is inactive", cl_name(queue->meta.name));
	else if (selected == CL_MAYBE)
		doubt(pod, kube_missing("Namespace", namespace));
	else if (selected == CL_NO)
		pod->refusal = cl_internf("the namespaceSelector of ClusterQueue %s leaves out %s",
		                          cl_name(queue->meta.name), cl_name(namespace));
	CL_EACH (check, queue->checks)
		doubt(pod, cl_internf("admission check %s", cl_name((cl_sym)check->name)));
}

/* Returns the ClusterQueue if the input has it. */
static const struct kube_queue *
join_queue(struct kube *kube, struct kube_pod *pod, const struct kube_workload *workload)
{
	cl_sym id = kube_qualify(pod->meta.namespace, workload->local_queue);
	const struct kube_local_queue *local = kube_find(kube, KUBE_LOCAL_QUEUES, "LocalQueue", id);
	bool has_quota = workload->admitted_to && (pod->state != CL_QUEUED || !local);
	cl_sym name = has_quota || !local ? workload->admitted_to : local->cluster_queue;
	const struct kube_queue *queue = kube_find(kube, KUBE_QUEUES, "ClusterQueue", name);

	pod->tenant = name;
	if (pod->state != CL_QUEUED)
		return queue;
	pod->hold |= local && local->stopped;
	pod->not_before = workload->requeue;
	if (queue)
		check_entry(kube, pod, queue);
	else
		doubt(pod,
		      name ? kube_missing("ClusterQueue", name) : kube_missing("LocalQueue", id));
	return queue;
}

static bool
has_key(const struct cl_selector *selector, cl_sym key)
{
	return selector && CL_ANY(each, selector->all, each->key == key);
}

/* Kueue adds its flavor's labels, and those of a domain, to the pods that it admits. */
static void
drop_added_labels(struct kube_pod *pod, const struct cl_flavor *flavor,
                  const struct kube_spec *template)
{
	struct kube_spec spec = *pod->spec;
	CL_VEC(const struct cl_selector *) require = { 0 };
	CL_VEC(struct cl_requirement) kept = { 0 };

	CL_EACH (selector, spec.require) {
		kept.count = 0;
		CL_EACH (each, (*selector)->all)
			if (!(has_key(flavor->nodes, each->key) ||
			      cl_syms_have(flavor->levels, each->key)) ||
			    CL_ANY(own, template->require, has_key(*own, each->key)))
				CL_PUSH(kept, *each);
		CL_PUSH(require, cl_selector_share(kept.at, kept.count));
	}
	if (require.count == 1 && !kept.count)
		require.count = 0;
	KUBE_TAKE(spec.require, require);
	free(kept.at);
	pod->spec = cl_share(&spec, sizeof(spec));
}

static void
give_flavors(struct kube_pod *pod, const struct kube_queue *queue, const struct kube_pod_set *set)
{
	CL_EACH (flavor, queue->tenant.flavors) {
		if (!cl_syms_have(set->flavors, flavor->name))
			continue;
		pod->flavor = cl_flavors_joined(pod->flavor, flavor->name);
		if (pod->state == CL_RUNNING)
			drop_added_labels(pod, flavor, set->spec);
	}
}

/* Whether the pod is in the domain, or may be. */
static bool
is_in_domain(struct kube *kube, const struct kube_pod *pod, const struct cl_selector *domain)
{
	const struct cl_model *model = cl_import_model(kube->import);

	if (pod->node && kube_has_node(kube, pod->node)) {
		struct cl_subject node = cl_node_subject(
			&model->nodes.at[cl_model_find(model, CL_KIND_NODE, pod->node)]);

		return cl_selects(domain, &node);
	}
	CL_EACH (level, domain->all) {
		struct cl_label label = { level->key, level->values.at[0] };
		struct cl_subject nodes = { .labels = { &label, 1 } };

		if (pod->spec->require.count &&
		    CL_ANY(each, pod->spec->require.at[0]->all,
		           each->key == level->key && !cl_requirement_holds(each, &nodes)))
			return false;
	}
	return true;
}

/* Takes the pod's tasks off what its set has left in each domain. */
static void
take_domains(struct kube *kube, const struct kube_pod *pod, struct kube_pod_set *set,
             struct cl_workload *terms)
{
	CL_VEC(struct cl_grant) taken = { 0 };
	int64_t tasks = CL_MAX(pod->tasks, 1);

	if (!set->left) {
		set->left =
			cl_arena_alloc(&kube->arena, (set->domains.count + 1) * sizeof(*set->left));
		for (size_t i = 0; i < set->domains.count; i++)
			set->left[i] = set->domains.at[i].tasks;
	}
	for (size_t i = 0; i < set->domains.count && tasks; i++) {
		struct cl_grant grant = { set->domains.at[i].nodes, CL_MIN(tasks, set->left[i]) };

		if (!grant.tasks || !is_in_domain(kube, pod, grant.nodes))
			continue;
		set->left[i] -= grant.tasks;
		tasks -= grant.tasks;
		if (pod->state == CL_ADMITTED)
			CL_PUSH(taken, grant);
	}
	KUBE_TAKE(terms->domains, taken);
}

static cl_amounts
requests_of(const struct kube *kube, const struct kube_meta *meta, struct kube_spec spec)
{
	kube_apply_defaults(kube, meta, &spec);
	return kube_requests(&spec);
}

/* A quota counts the template, and not what a webhook adds to the pod. */
static void
count_requests(const struct kube *kube, struct kube_pod *pod, const struct kube_pod_set *set)
{
	struct kube_meta unborn = { .namespace = pod->meta.namespace };
	cl_amounts own = requests_of(kube, &pod->meta, *pod->spec), counted = set->usage;

	if (!counted.count)
		counted = kube_quota_requests(kube, requests_of(kube, &unborn, *set->spec));
	if (!set->usage.count &&
	    !kube_quota_claims(kube, pod->meta.namespace, set->spec, &counted) &&
	    pod->state == CL_QUEUED)
		doubt(pod, cl_intern("the quota that Kueue charges for device claims"));
	counted = kube_amounts_or(counted, kube_amounts_each_at(own, 0));
	CL_EACH (each, counted)
		if (each->value != cl_amount_or(own, each->resource, 0))
			pod->counted = cl_amounts_with(pod->counted, each->resource, each->value);
}

/* The rules know one level for one job. Only the emulation knows more. */
static void
ask_topology(struct kube_pod *pod, const struct kube_workload *workload,
             const struct kube_pod_set *set)
{
	struct kube_annotations annotations = *pod->annotations;

	annotations.within = set->annotations->within;
	annotations.prefer_within = set->annotations->prefer_within;
	pod->annotations = cl_share(&annotations, sizeof(annotations));
	pod->pod_set = set->annotations->pod_set;
	if (!annotations.within && !annotations.prefer_within)
		pod->pod_set.group = 0;
	if (pod->state >= CL_ASSIGNED || set->domains.count)
		return;
	if (pod->pod_set.slices.count || pod->pod_set.group)
		doubt(pod, cl_intern("a topology for slices or groups of pod sets"));
	else if (annotations.within && set->pods && workload->waiting > 1 &&
	         set->count > pod->tasks)
		doubt(pod, cl_intern("the topology of a group of gated pods"));
}

/* With no Workload to tell, Kueue holds a pod back by its gates, or by not letting it be made. */
static bool
is_admitted(const struct kube_pod *pod, const struct kube_workload *workload)
{
	return workload->admitted ||
	       (workload->kind == KUBE_IMPLIED && pod->meta.live && !pod->spec->gated);
}

void
kube_join_workload(struct kube *kube, struct kube_pod *pod, const struct kube_workload *workload,
                   struct kube_pod_set *set)
{
	struct cl_workload terms = { .name = workload->meta.self.id,
		                     .uid = workload->uid,
		                     .submit = workload->queued,
		                     .reserved = CL_UNSET };

	if (pod->state == CL_QUEUED && is_admitted(pod, workload))
		pod->state = CL_ADMITTED;
	const struct kube_queue *queue = join_queue(kube, pod, workload);

	if (pod->state != CL_QUEUED) {
		terms.reserved = workload->reserved;
		terms.checks = workload->checks;
		take_domains(kube, pod, set, &terms);
		if (queue)
			give_flavors(pod, queue, set);
	} else if (workload->waiting > 1) {
		pod->gang = workload->meta.self.id;
	}
	pod->workload = cl_arena_copy(&kube->arena, &terms, sizeof(terms));
	ask_topology(pod, workload, set);
	pod->pod_set.name = set->name;
	pod->pod_set.index = (int32_t)(set - workload->sets);
	pod->pod_set.priority = workload->priority;
	count_requests(kube, pod, set);
	pod->hold |= workload->inactive;
	if (workload->time_limit != CL_UNSET &&
	    (pod->time_limit == CL_UNSET || workload->time_limit < pod->time_limit))
		pod->time_limit = workload->time_limit;
}
