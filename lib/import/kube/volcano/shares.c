/*
 * What Volcano works out at the start of each cycle: the most that guarantees leave each queue,
 * which groups are enqueued, and what each queue deserves.
 */
#include "import/kube/api/admission.h"
#include "import/kube/volcano/volcano.h"

/* Volcano takes amounts this close for equal. */
#define TOLERANCE 0.1

static struct kube_tally *
tallies_of(const struct kube_volcano *volcano, struct kube_volcano_queue *queue)
{
	if (!queue->tallies)
		queue->tallies = cl_calloc(volcano->resources, sizeof(*queue->tallies));
	return queue->tallies;
}

/* Reading the pod has numbered its resources, but a default may still bring a new one. */
static void
count(const struct kube_volcano *volcano, struct kube_tally *tallies, cl_amounts requests,
      int64_t tasks, bool runs)
{
	CL_EACH (request, requests) {
		if (request->resource >= volcano->resources)
			continue;
		tallies[request->resource].demand += (cl_sum)request->value * tasks;
		tallies[request->resource].held += (cl_sum)request->value * tasks * runs;
	}
}

static void
count_for_tenant(const struct kube_volcano *volcano, cl_sym tenant, cl_amounts requests,
                 int64_t tasks, bool runs)
{
	const uint64_t *place = cl_map_get(&volcano->by_tenant, tenant);

	if (place)
		count(volcano,
		      tallies_of(volcano,
		                 volcano->kube->tables[KUBE_VOLCANO_QUEUES].at[*place - 1]),
		      requests, tasks, runs);
	count(volcano, volcano->cluster, requests, tasks, runs);
}

static cl_amounts
requests_of(const struct kube *kube, const struct kube_pod *pod)
{
	struct kube_spec spec = *pod->spec;

	kube_apply_defaults(kube, &pod->meta, &spec);
	return kube_requests(&spec);
}

static void
count_pods(const struct kube_volcano *volcano)
{
	const struct cl_model *model = cl_import_model(volcano->kube->import);

	CL_EACH (node, model->nodes)
		CL_EACH (amount, node->capacity)
			volcano->cluster[amount->resource].share += (double)amount->value;
	CL_EACH (job, model->jobs)
		if (job->state < CL_EVICTING)
			count_for_tenant(volcano, job->owner->tenant, job->request->requests,
			                 job->tasks, cl_is_placed(job));
	KUBE_EACH (const struct kube_pod, pod, volcano->kube, KUBE_PODS)
		if (!pod->meta.recalled && kube_is_active(pod) && pod->release != CL_REPLACED)
			count_for_tenant(volcano, pod->tenant, requests_of(volcano->kube, pod),
			                 CL_MAX(pod->tasks, 1), pod->state >= CL_ASSIGNED);
}

/* NULL at the top, where the whole cluster takes its place. Only capacity knows of parents. */
static struct kube_volcano_queue *
parent_in_force(const struct kube_volcano *volcano, const struct kube_volcano_queue *queue)
{
	return volcano->config.by_deserved ? kube_volcano_queue(volcano->kube, queue->parent)
	                                   : NULL;
}

static struct kube_tally *
tallies_above(const struct kube_volcano *volcano, const struct kube_volcano_queue *queue)
{
	struct kube_volcano_queue *parent = parent_in_force(volcano, queue);

	return parent && parent->parent ? tallies_of(volcano, parent) : volcano->cluster;
}

/* Its capability, or less if its parent has no more after the guarantees of the other children. */
static double
ceiling_of(const struct kube_volcano *volcano, const struct kube_volcano_queue *queue,
           size_t resource)
{
	const struct kube_volcano_queue *parent = parent_in_force(volcano, queue);
	double most =
		parent ? ceiling_of(volcano, parent, resource) : volcano->cluster[resource].share;

	if (!kube_sym_is(queue->meta.name, "root"))
		most = CL_MAX(0,
		              most - (double)tallies_above(volcano, queue)[resource].guaranteed) +
		       (double)cl_amount_or(queue->guarantee, resource, 0);
	return CL_MIN(most, (double)cl_amount_or(queue->capability, resource, CL_UNLIMITED));
}

/* Where the nodes or a stated capability say as much, a further bound would only hide them. */
static void
bound(const struct kube_volcano *volcano, struct kube_volcano_queue *queue, size_t resource,
      double most)
{
	cl_qty amount = (cl_qty)CL_MIN(most + TOLERANCE, (double)(CL_UNLIMITED / 2));

	if (most + TOLERANCE >= volcano->cluster[resource].share ||
	    amount >= cl_amount_or(queue->capability, resource, CL_UNLIMITED))
		return;
	queue->capability = cl_amounts_with(queue->capability, resource, amount);
	queue->is_derived = true;
}

static void
honour_guarantees(const struct kube_volcano *volcano)
{
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		if (!kube_sym_is(queue->meta.name, "root"))
			CL_EACH (amount, queue->guarantee)
				tallies_above(volcano, queue)[amount->resource].guaranteed +=
					amount->value;
	for (size_t resource = 0; resource < volcano->resources; resource++)
		if (volcano->cluster[resource].share)
			KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube,
			           KUBE_VOLCANO_QUEUES)
				if (tallies_above(volcano, queue)[resource].guaranteed)
					bound(volcano, queue, resource,
					      ceiling_of(volcano, queue, resource));
}

/* Whether the group's minResources fit, with or without those of the groups enqueued already. */
static bool
may_enqueue(const struct kube_volcano *volcano, const struct kube_pod_group *group,
            struct kube_volcano_queue *queue, bool after_others)
{
	const struct kube_volcano_config *config = &volcano->config;

	CL_EACH (least, group->min_resources) {
		const struct kube_tally *own = &tallies_of(volcano, queue)[least->resource],
					*all = &volcano->cluster[least->resource];

		if (!least->value || !all->share)
			continue;
		if ((config->by_weight || config->by_deserved) &&
		    (double)(least->value + own->held - own->elastic +
		             own->enqueued * after_others) >
		            ceiling_of(volcano, queue, least->resource))
			return false;
		if (config->overcommit &&
		    (double)(least->value + all->held + all->enqueued * after_others) >
		            all->share * config->overcommit + TOLERANCE)
			return false;
	}
	return true;
}

static void
enqueue(const struct kube_volcano *volcano, const struct kube_pod_group *group,
        struct kube_volcano_queue *queue)
{
	CL_EACH (least, group->min_resources) {
		tallies_of(volcano, queue)[least->resource].enqueued += least->value;
		volcano->cluster[least->resource].enqueued += least->value;
	}
}

/* Such a group evicts nobody, and pods that are not made yet ask nothing of the queue. */
static void
leave_pending(const struct kube_volcano *volcano, const struct kube_pod_group *group,
              struct kube_volcano_queue *queue)
{
	bool is_crowded_out = may_enqueue(volcano, group, queue, false);

	KUBE_EACH_UNDER (struct kube_pod, pod, &volcano->members, group->meta.self.id) {
		struct kube_spec spec = *pod->spec;

		spec.never_preempts = true;
		if (is_crowded_out)
			cl_unmodelled_add(
				&spec.unmodelled,
				cl_intern("the room kept for PodGroups that are enqueued"));
		pod->spec = cl_share(&spec, sizeof(spec));
		if (group->lacks_pods)
			count(volcano, tallies_of(volcano, queue), requests_of(volcano->kube, pod),
			      -CL_MAX(pod->tasks, 1), false);
	}
}

/* Returns whether any of its pods runs. */
static bool
count_elastic(const struct kube_volcano *volcano, const struct kube_pod_group *group,
              struct kube_volcano_queue *queue)
{
	cl_amounts held = { 0 };
	bool runs = false;

	KUBE_EACH_UNDER (const struct kube_pod, pod, &volcano->members, group->meta.self.id)
		if (pod->state == CL_RUNNING) {
			held = kube_amounts_sum(held, kube_requests(pod->spec));
			runs = true;
		}
	CL_EACH (amount, held)
		tallies_of(volcano, queue)[amount->resource].elastic += CL_MAX(
			0, amount->value - cl_amount_or(group->min_resources, amount->resource, 0));
	return runs;
}

struct pending {
	const struct kube_pod_group *group;
	int64_t priority;
};

static int
by_turn(const void *first, const void *second, void *unused)
{
	const struct pending *a = first, *b = second;

	CL_ORDER_BY(b->priority, a->priority);
	CL_ORDER_BY(b->group->meta.live, a->group->meta.live);
	return CL_COMPARE(a->group->meta.created, b->group->meta.created);
}

static void
enqueue_groups(const struct kube_volcano *volcano)
{
	const struct kube *kube = volcano->kube;
	CL_VEC(struct pending) all = { 0 };

	KUBE_EACH (const struct kube_pod_group, group, kube, KUBE_POD_GROUPS) {
		struct kube_volcano_queue *queue = kube_volcano_queue(kube, group->queue);
		const struct kube_class *class = kube_find(kube, KUBE_PRIORITY_CLASSES,
		                                           "PriorityClass", group->priority_class);

		if (!queue || count_elastic(volcano, group, queue))
			continue;
		if (group->phase == KUBE_GROUP_INQUEUE)
			enqueue(volcano, group, queue);
		else if (group->phase == KUBE_GROUP_PENDING && !queue->closed)
			CL_PUSH(all, (struct pending){ group, class ? class->value : 0 });
	}
	cl_sort(all.at, all.count, sizeof(*all.at), by_turn, NULL);
	CL_EACH (each, all) {
		struct kube_volcano_queue *queue = kube_volcano_queue(kube, each->group->queue);

		(may_enqueue(volcano, each->group, queue, true) ? enqueue : leave_pending)(
			volcano, each->group, queue);
	}
	free(all.at);
}

/* One round deals what is left by weight among the queues that want more. Returns how much. */
static double
deal(const struct kube_volcano *volcano, size_t resource, double left)
{
	double weights = 0, dealt = 0;

	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		weights += queue->is_satisfied ? 0 : (double)CL_MAX(queue->weight, 1);
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES) {
		if (queue->is_satisfied)
			continue;
		struct kube_tally *tally = &queue->tallies[resource];
		double most = CL_MIN((double)tally->demand, ceiling_of(volcano, queue, resource));
		double share = tally->share + left * (double)CL_MAX(queue->weight, 1) / weights;

		share = CL_MAX(CL_MIN(share, most),
		               (double)cl_amount_or(queue->guarantee, resource, 0));
		queue->is_satisfied = share >= most;
		dealt += share - tally->share;
		tally->share = share;
	}
	return dealt;
}

static bool
is_short(const struct kube_volcano_queue *queue, size_t resource)
{
	const struct kube_tally *tally = queue->tallies ? &queue->tallies[resource] : NULL;

	return tally &&
	       (double)tally->held + TOLERANCE < CL_MIN(tally->share, (double)tally->demand);
}

/* The plugin proportion. A queue may not pass its share, which shows only if another is short. */
static void
share_by_weight(const struct kube_volcano *volcano, size_t resource)
{
	double left = volcano->cluster[resource].share, dealt;
	size_t short_queues = 0;
	bool is_contended = false;

	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		queue->is_satisfied = !queue->tallies;
	while (left >= TOLERANCE && (dealt = deal(volcano, resource, left)) > 0)
		left -= dealt;
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		short_queues += is_short(queue, resource);
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES) {
		const struct kube_tally *tally = queue->tallies ? &queue->tallies[resource] : NULL;

		if (!tally || (double)tally->demand <= tally->share + TOLERANCE ||
		    short_queues == is_short(queue, resource))
			continue;
		bound(volcano, queue, resource, tally->share);
		is_contended = true;
	}
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		if (is_contended && queue->tallies) {
			queue->deserved = cl_amounts_with(
				queue->deserved, resource,
				(cl_qty)CL_MIN(queue->tallies[resource].share + TOLERANCE,
			                       (double)(CL_UNLIMITED / 2)));
			queue->is_derived = true;
		}
}

/*
 * The plugin capacity. Of what others state, a queue deserves none that it leaves out; but one that
 * states only GPUs, say, is not reclaimed from for the CPU and memory of their pods.
 */
static void
share_as_stated(const struct kube_volcano *volcano)
{
	cl_amounts stated = { 0 };

	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES) {
		queue->deserved = kube_amounts_max(queue->deserved, queue->guarantee);
		if (!queue->has_children)
			stated = kube_amounts_or(stated, kube_amounts_each_at(queue->deserved, 0));
	}
	cl_amounts extended =
		cl_amounts_with(cl_amounts_with(stated, CL_CPU, CL_UNSET), CL_MEMORY, CL_UNSET);

	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		if (!queue->has_children)
			queue->deserved = kube_amounts_or(
				queue->deserved, queue->deserved.count ? extended : stated);
}

void
kube_share_out(struct kube_volcano *volcano)
{
	const struct kube_volcano_config *config = &volcano->config;
	const struct cl_model *model = cl_import_model(volcano->kube->import);

	if (!volcano->kube->tables[KUBE_VOLCANO_QUEUES].count)
		return;
	volcano->nodes = CL_SUM(int64_t, node, model->nodes, !node->removed);
	volcano->resources = cl_resource_count();
	volcano->cluster = cl_calloc(volcano->resources, sizeof(*volcano->cluster));
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES) {
		if (!config->by_deserved)
			queue->deserved = (cl_amounts){ 0 };
		if (!config->by_deserved && !config->by_weight)
			queue->capability = queue->guarantee = (cl_amounts){ 0 };
		if (queue->guarantee.count && !volcano->nodes)
			cl_import_lose(volcano->kube->import, queue->meta.origin,
			               "a Queue's guarantee, as no nodes came with it");
	}
	count_pods(volcano);
	honour_guarantees(volcano);
	if (config->enqueues)
		enqueue_groups(volcano);
	if (config->by_deserved)
		share_as_stated(volcano);
	else if (config->by_weight)
		for (size_t resource = 0; resource < volcano->resources; resource++)
			share_by_weight(volcano, resource);
	KUBE_EACH (struct kube_volcano_queue, queue, volcano->kube, KUBE_VOLCANO_QUEUES)
		free(queue->tallies);
	free(volcano->cluster);
}
