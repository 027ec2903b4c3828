/* Reads Kueue's queue objects, in versions v1beta1 and v1beta2. tenant.c writes them. */
#include "import/kube/kueue/queue.h"

#include "base/quantity.h"

static const char *const stop_policies[] = { "None", "Hold", "HoldAndDrain", NULL };

void
kube_read_flavor(struct kube_reader *reader, void *object)
{
	struct kube_flavor *flavor = object;

	flavor->nodes = kube_read_node_labels(reader, reader->root, "spec.nodeLabels");
	flavor->topology = kube_sym(reader, reader->root, "spec.topologyName");
	flavor->taints = kube_read_taints(reader, reader->root, "spec.nodeTaints");
	flavor->tolerations = kube_read_tolerations(reader, reader->root, "spec.tolerations",
	                                            &flavor->unmodelled);
}

static struct kube_flavor_quota
read_share(struct kube_reader *reader, const json_t *flavor)
{
	struct kube_flavor_quota share = { .flavor = kube_required_sym(reader, flavor, "name") };

	KUBE_EACH_ITEM (item, kube_objects(reader, flavor, "resources")) {
		size_t resource = kube_resource(reader, item, "name",
		                                kube_required_sym(reader, item, "name"));
		cl_qty quota = kube_quantity(reader, item, "nominalQuota", CL_SATURATE);

		if (quota == CL_UNSET)
			kube_fail(reader, item, "nominalQuota", "missing");
		share.quota = cl_amounts_with(share.quota, resource, quota);
		share.borrow =
			cl_amounts_with(share.borrow, resource,
		                        kube_quantity(reader, item, "borrowingLimit", CL_SATURATE));
		share.lend =
			cl_amounts_with(share.lend, resource,
		                        kube_quantity(reader, item, "lendingLimit", CL_SATURATE));
	}
	return share;
}

static void
read_groups(struct kube_reader *reader, const json_t *spec, struct kube_queue *queue)
{
	CL_VEC(kube_resource_group) groups = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, spec, "resourceGroups")) {
		CL_VEC(struct kube_flavor_quota) shares = { 0 };
		kube_resource_group group;

		KUBE_EACH_ITEM (flavor, kube_objects(reader, item, "flavors"))
			CL_PUSH(shares, read_share(reader, flavor));
		KUBE_TAKE(group, shares);
		if (!group.count)
			kube_fail(reader, item, "flavors", "missing");
		CL_PUSH(groups, group);
	}
	KUBE_TAKE(queue->groups, groups);
}

static void
read_preemption(struct kube_reader *reader, const json_t *preemption, struct cl_tenant *tenant)
{
	/* In the order of enum cl_preempt_policy. */
	static const char *const policies[] = { "Never", "LowerPriority", "Any",
		                                "LowerOrNewerEqualPriority", NULL };
	static const char *const borrowing[] = { "Never", "LowerPriority", NULL };

	tenant->within = (enum cl_preempt_policy)kube_choice(reader, preemption,
	                                                     "withinClusterQueue", policies);
	tenant->reclaim = (enum cl_preempt_policy)kube_choice(reader, preemption,
	                                                      "reclaimWithinCohort", policies);
	if (kube_choice(reader, preemption, "borrowWithinCohort.policy", borrowing))
		tenant->borrow_over = kube_integer(
			reader, preemption, "borrowWithinCohort.maxPriorityThreshold", INT32_MAX);
}

/* The last word of each list is v1beta1's for MayStopSearch. */
static void
read_fungibility(struct kube_reader *reader, const json_t *fungibility, struct cl_tenant *tenant)
{
	static const char *const borrow[] = { "MayStopSearch", "TryNextFlavor", "Borrow", NULL };
	static const char *const preempt[] = { "TryNextFlavor", "MayStopSearch", "Preempt", NULL };
	static const char *const preferences[] = { "BorrowingOverPreemption",
		                                   "PreemptionOverBorrowing", NULL };

	tenant->borrow_last = kube_choice(reader, fungibility, "whenCanBorrow", borrow) == 1;
	tenant->preempt_first = kube_choice(reader, fungibility, "whenCanPreempt", preempt);
	tenant->prefers_own = kube_choice(reader, fungibility, "preference", preferences);
}

static void
read_checks(struct kube_reader *reader, const json_t *spec, struct kube_queue *queue)
{
	cl_syms names = kube_syms(reader, spec, "admissionChecks");
	CL_VEC(struct kube_check_rule) rules = { 0 };

	CL_EACH (name, names)
		CL_PUSH(rules, (struct kube_check_rule){ .name = *name });
	KUBE_EACH_ITEM (item, kube_objects(reader, spec, "admissionChecksStrategy.admissionChecks"))
		CL_PUSH(rules, (struct kube_check_rule){ kube_required_sym(reader, item, "name"),
		                                         kube_syms(reader, item, "onFlavors") });
	KUBE_TAKE(queue->checks, rules);
}

static bool
is_inactive(struct kube_reader *reader)
{
	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, "status.conditions"))
		if (kube_text_is(reader, item, "type", "Active"))
			return kube_text_is(reader, item, "status", "False");
	return false;
}

static void
read_policies(struct kube_reader *reader, const json_t *spec, struct kube_queue *queue)
{
	static const char *const strategies[] = { "BestEffortFIFO", "StrictFIFO", NULL };

	queue->namespaces = kube_read_selector(reader, spec, "namespaceSelector");
	queue->tenant.fifo = kube_choice(reader, spec, "queueingStrategy", strategies);
	queue->stopped = kube_choice(reader, spec, "stopPolicy", stop_policies);
	queue->inactive = is_inactive(reader);
	read_preemption(reader, kube_object(reader, spec, "preemption"), &queue->tenant);
	read_fungibility(reader, kube_object(reader, spec, "flavorFungibility"), &queue->tenant);
	read_checks(reader, spec, queue);
	if (kube_text_is(reader, spec, "admissionScope.admissionMode",
	                 "UsageBasedAdmissionFairSharing"))
		queue->unmodelled = cl_syms_with(queue->unmodelled,
		                                 cl_intern("UsageBasedAdmissionFairSharing"));
	if (kube_is_set(reader, spec, "concurrentAdmissionPolicy"))
		queue->unmodelled =
			cl_syms_with(queue->unmodelled, cl_intern("concurrentAdmissionPolicy"));
}

void
kube_read_queue(struct kube_reader *reader, void *object)
{
	static const char *const parents[] = { "cohortName", "cohort", "parentName", "parent" };
	const json_t *spec = kube_object(reader, reader->root, "spec");
	struct kube_queue *queue = object;

	for (size_t i = 0; i < CL_COUNT(parents) && !queue->cohort; i++)
		queue->cohort = kube_sym(reader, spec, parents[i]);
	cl_qty weight = kube_quantity(reader, spec, "fairSharing.weight", 0);

	queue->tenant = cl_blank_tenant;
	queue->tenant.weight = weight == CL_UNSET ? CL_UNIT : weight;
	queue->shows_share = kube_object(reader, reader->root, "status.fairSharing");
	read_groups(reader, spec, queue);
	if (kube_sym_is(queue->meta.self.kind, "ClusterQueue"))
		read_policies(reader, spec, queue);
}

void
kube_read_admission_check(struct kube_reader *reader, void *object)
{
	struct kube_admission_check *check = object;

	check->inactive = is_inactive(reader);
	check->finds_nodes =
		cl_is_listed(kube_text(reader, reader->root, "spec.controllerName"),
	                     " kueue.x-k8s.io/provisioning-request kueue.x-k8s.io/multikueue ");
}

void
kube_read_local_queue(struct kube_reader *reader, void *object)
{
	struct kube_local_queue *queue = object;

	queue->cluster_queue = kube_required_sym(reader, reader->root, "spec.clusterQueue");
	queue->stopped = kube_choice(reader, reader->root, "spec.stopPolicy", stop_policies);
}

void
kube_read_topology(struct kube_reader *reader, void *object)
{
	struct kube_topology *topology = object;
	struct kube *kube = reader->kube;
	cl_sym_vec levels = { 0 };

	KUBE_EACH_ITEM (level, kube_objects(reader, reader->root, "spec.levels")) {
		CL_PUSH(levels, kube_required_sym(reader, level, "nodeLabel"));
		cl_map_put(&kube->node_keys, levels.at[levels.count - 1]);
	}
	topology->levels = kube_syms_take(&levels);
	if (!kube->topology.count)
		kube->topology = topology->levels;
}
