/* Writes ClusterQueues and Cohorts as tenants. */
#include "import/kube/kueue/queue.h"
#include "stream/kinds.h"

typedef CL_VEC(struct cl_flavor) flavor_vec;

static bool
is_cohort(const struct kube_queue *queue)
{
	return kube_sym_is(queue->meta.self.kind, "Cohort");
}

static void
doubt(struct kube_queue *queue, cl_sym rule)
{
	queue->unmodelled = cl_syms_with(queue->unmodelled, rule);
}

static void
add_nodes(const struct kube *kube, struct kube_queue *queue, struct cl_flavor *flavor)
{
	const struct kube_flavor *object =
		kube_find(kube, KUBE_FLAVORS, "ResourceFlavor", flavor->name);

	if (!object) {
		doubt(queue, kube_missing("ResourceFlavor", flavor->name));
		return;
	}
	const struct kube_topology *topology =
		kube_find(kube, KUBE_TOPOLOGIES, "Topology", object->topology);

	flavor->nodes = object->nodes && object->nodes->all.count ? object->nodes : NULL;
	flavor->taints = object->taints;
	flavor->tolerate = object->tolerations;
	flavor->topology = object->topology;
	if (topology)
		flavor->levels = topology->levels;
	else if (object->topology)
		doubt(queue, kube_missing("Topology", object->topology));
	CL_EACH (rule, object->unmodelled)
		doubt(queue, *rule);
}

static void
add_checks(const struct kube *kube, struct kube_queue *queue, struct cl_flavor *flavor)
{
	CL_EACH (rule, queue->checks) {
		const struct kube_admission_check *check = kube_find(
			kube, KUBE_ADMISSION_CHECKS, "AdmissionCheck", (cl_sym)rule->name);

		queue->inactive |= check && check->inactive;
		if (rule->flavors.count && !cl_syms_have(rule->flavors, flavor->name))
			continue;
		flavor->checks = cl_syms_with(flavor->checks, (cl_sym)rule->name);
		flavor->provisioned |= flavor->levels.count && check && check->finds_nodes;
	}
}

/* A cohort only holds quota, and no job chooses among its flavors. */
static void
list_flavors(struct kube *kube, struct kube_queue *queue)
{
	flavor_vec flavors = { 0 };

	CL_EACH (group, queue->groups)
		CL_EACH (share, *group) {
			struct cl_flavor flavor = { .name = (cl_sym)share->flavor,
				                    .quota = CL_BLANK_QUOTA };

			flavor.quota.quota.listed = share->quota;
			flavor.quota.borrow.listed = share->borrow;
			flavor.quota.lend.listed = share->lend;
			if (!is_cohort(queue)) {
				flavor.group = (int32_t)(group - queue->groups.at) + 1;
				add_nodes(kube, queue, &flavor);
				add_checks(kube, queue, &flavor);
			}
			CL_PUSH(flavors, flavor);
		}
	queue->tenant.flavors.count = flavors.count;
	if (flavors.count)
		queue->tenant.flavors.at = cl_arena_copy(&kube->arena, flavors.at,
		                                         flavors.count * sizeof(*flavors.at));
	free(flavors.at);
}

/* A cohort may have the name of a queue. */
static cl_sym
cohort_tenant(struct kube *kube, cl_sym name)
{
	if (!name)
		return 0;
	if (kube_find(kube, KUBE_QUEUES, "ClusterQueue", name))
		return cl_internf("cohort/%s", cl_name(name));
	cl_map_put(&kube->queue_names, name);
	return name;
}

static int
emit_queue(struct kube *kube, struct kube_queue *queue, const struct kube_kueue_config *config,
           struct cl_error *err)
{
	struct cl_encoder encoder = { .out = &kube->out };
	struct cl_tenant *tenant = &queue->tenant;

	cl_map_put(&kube->queue_names, queue->meta.name);
	list_flavors(kube, queue);
	tenant->name = is_cohort(queue) ? cohort_tenant(kube, queue->meta.name) : queue->meta.name;
	if (!is_cohort(queue)) {
		tenant->listed_only = !config->ignores_unlisted;
		tenant->unreclaimable = queue->inactive || queue->stopped;
		tenant->fair = config->fair;
		tenant->fair_rule = config->fair_rule;
		CL_EACH (rule, config->unmodelled)
			doubt(queue, *rule);
	}
	tenant->unmodelled = queue->unmodelled;
	cl_encode_record_start(&encoder, CL_KIND_TENANT, tenant);
	cl_text_free(&encoder.scratch);
	cl_write_sym(&kube->out, "parent", cohort_tenant(kube, queue->cohort));
	return kube_emit(kube, &queue->meta, err);
}

int
kube_emit_queues(struct kube *kube, struct cl_error *err)
{
	const struct kube_kueue_config *config = kube_kueue_config(kube);
	struct kube_kueue_config shown = { 0 };

	KUBE_EACH (const struct kube_queue, queue, kube, KUBE_QUEUES)
		shown.fair |= queue->shows_share ||
		              (queue->meta.before &&
		               ((const struct kube_queue *)queue->meta.before)->shows_share);
	KUBE_EACH (struct kube_queue, queue, kube, KUBE_QUEUES)
		if (emit_queue(kube, queue, config ? config : &shown, err) < 0)
			return -1;
	return 0;
}
