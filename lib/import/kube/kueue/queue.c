/* Reads Kueue's queue objects, in versions v1beta1 and v1beta2. tenant.c writes them. */
#include "import/kube/kueue/queue.h"

#include "base/quantity.h"

static const char *const stop_policies[] = { "None", "Hold", "HoldAndDrain", NULL };

void
kube_read_flavor(struct kube_reader *reader, void *object)
{
	struct kube_flavor *flavor = object;

	flavor->nodes = kube_read_node_labels(reader, reader->root, "spec.nodeLabels");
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
read_preemption(struct kube_reader *reader, const json_t *spec, struct kube_queue *queue)
{
	/* The first three are in the order of enum cl_preempt_policy. */
	static const char *const policies[] = { "Never", "LowerPriority", "Any",
		                                "LowerOrNewerEqualPriority", NULL };
	int within = kube_choice(reader, spec, "preemption.withinClusterQueue", policies);
	int reclaim = kube_choice(reader, spec, "preemption.reclaimWithinCohort", policies);

	queue->within = within > CL_PREEMPT_ANY ? CL_PREEMPT_LOWER : (enum cl_preempt_policy)within;
	queue->reclaim =
		reclaim > CL_PREEMPT_ANY ? CL_PREEMPT_LOWER : (enum cl_preempt_policy)reclaim;
	/* Fair sharing is turned on in Kueue's configuration, and shows only in the status. */
	queue->fair = kube_object(reader, reader->root, "status.fairSharing") &&
	              queue->reclaim != CL_PREEMPT_NEVER;
}

static void
read_unmodelled(struct kube_reader *reader, const json_t *spec, struct kube_queue *queue)
{
	static const char *const settings[][2] = {
		{ "preemption.withinClusterQueue", "LowerOrNewerEqualPriority" },
		{ "preemption.borrowWithinCohort.policy", "LowerPriority" },
		{ "flavorFungibility.whenCanBorrow", "TryNextFlavor" },
		{ "flavorFungibility.whenCanPreempt", "Preempt" },
		{ "flavorFungibility.whenCanPreempt", "MayStopSearch" },
		{ "admissionScope.admissionMode", "UsageBasedAdmissionFairSharing" },
	};
	static const char *const features[] = { "admissionChecks", "admissionChecksStrategy",
		                                "concurrentAdmissionPolicy" };

	for (size_t i = 0; i < CL_COUNT(settings); i++)
		if (kube_text_is(reader, spec, settings[i][0], settings[i][1]))
			queue->unmodelled =
				cl_syms_with(queue->unmodelled,
			                     cl_internf("%s %s", settings[i][0], settings[i][1]));
	for (size_t i = 0; i < CL_COUNT(features); i++)
		if (kube_is_set(reader, spec, features[i]))
			queue->unmodelled = cl_syms_with(queue->unmodelled, cl_intern(features[i]));
}

void
kube_read_queue(struct kube_reader *reader, void *object)
{
	static const char *const strategies[] = { "BestEffortFIFO", "StrictFIFO", NULL };
	static const char *const parents[] = { "cohortName", "cohort", "parentName", "parent" };
	const json_t *spec = kube_object(reader, reader->root, "spec");
	struct kube_queue *queue = object;

	for (size_t i = 0; i < CL_COUNT(parents) && !queue->cohort; i++)
		queue->cohort = kube_sym(reader, spec, parents[i]);
	queue->namespaces = kube_read_selector(reader, spec, "namespaceSelector");
	queue->weight = kube_quantity(reader, spec, "fairSharing.weight", 0);
	queue->fifo = kube_choice(reader, spec, "queueingStrategy", strategies);
	queue->stopped = kube_choice(reader, spec, "stopPolicy", stop_policies);
	read_groups(reader, spec, queue);
	read_preemption(reader, spec, queue);
	read_unmodelled(reader, spec, queue);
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
	else if (kube->topology.at != topology->levels.at)
		kube_warn(kube, &topology->meta,
		          "a cluster has one topology here, and it is the first");
}
