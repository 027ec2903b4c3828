/*
 * Writes ClusterQueues and Cohorts as tenants. Kueue picks a flavor in each resource group, and a
 * job here has one in all. So the group with the most flavors becomes the tenant's flavors, and the
 * others become plain quotas, in every queue that has them, so that a cohort still pools them.
 */
#include "import/kube/kueue/queue.h"

struct quota_split {
	kube_resource_group choice;     /* empty if every group is plain */
	struct kube_flavor_quota plain; /* under the name of its first flavor */
	const struct cl_selector *plain_nodes;
	cl_amounts exempt; /* what its flavors do not count, each without a limit */
};

static const struct kube_flavor *
find_flavor(const struct kube *kube, size_t name)
{
	return kube_find(kube, KUBE_FLAVORS, "ResourceFlavor", (cl_sym)name);
}

static const struct cl_selector *
nodes_of(const struct kube *kube, size_t name)
{
	const struct kube_flavor *flavor = find_flavor(kube, name);

	return flavor ? flavor->nodes : kube_select_all();
}

/* Among equals, one that picks nodes matters more than one that does not. */
static const kube_resource_group *
widest_group(const struct kube *kube, const struct kube_queue *queue)
{
	const kube_resource_group *widest = NULL;
	size_t most = 0;

	CL_EACH (group, queue->groups) {
		size_t width =
			2 * group->count + (nodes_of(kube, group->at[0].flavor)->all.count > 0);

		if (width >= most) {
			most = width;
			widest = group;
		}
	}
	return widest;
}

static void
find_plain_flavors(const struct kube *kube, struct cl_map *plain)
{
	KUBE_EACH (const struct kube_queue, queue, kube, KUBE_QUEUES) {
		const kube_resource_group *widest = widest_group(kube, queue);

		CL_EACH (group, queue->groups)
			if (group != widest)
				CL_EACH (share, *group)
					cl_map_put(plain, share->flavor);
	}
}

static void
add_plain(const struct kube *kube, struct quota_split *split, kube_resource_group group,
          struct kube_queue *queue)
{
	struct kube_flavor_quota *plain = &split->plain;

	if (!plain->flavor)
		plain->flavor = group.at[0].flavor;
	CL_EACH (share, group) {
		plain->quota = kube_amounts_sum(plain->quota, share->quota);
		plain->borrow = kube_amounts_sum(plain->borrow, share->borrow);
		plain->lend = kube_amounts_sum(plain->lend, share->lend);
	}
	if (group.count == 1)
		split->plain_nodes =
			kube_select_both(split->plain_nodes, nodes_of(kube, group.at[0].flavor));
	else
		queue->unmodelled = cl_syms_with(
			queue->unmodelled, cl_intern("a second resource group with a choice of "
		                                     "flavors, whose quotas are added up"));
}

/* The resources that this importer makes up, for ResourceQuotas and attach limits. */
static cl_amounts
uncounted(const struct kube *kube)
{
	static const char *const names[] = { "limits.cpu", "limits.memory",
		                             "limits.ephemeral-storage" };
	cl_amounts exempt = kube_amounts_each_at(kube->storage.drivers, CL_UNLIMITED);

	for (size_t i = 0; i < CL_COUNT(names); i++)
		if (cl_resource_find(names[i]) != CL_NONE)
			exempt = cl_amounts_with(exempt, cl_resource_find(names[i]), CL_UNLIMITED);
	return exempt;
}

static struct quota_split
split_quotas(const struct kube *kube, struct kube_queue *queue, const struct cl_map *plain)
{
	const kube_resource_group *widest = widest_group(kube, queue);
	struct quota_split split = { .exempt = uncounted(kube) };

	CL_EACH (group, queue->groups) {
		if (group == widest &&
		    (group->count > 1 || !cl_map_get(plain, group->at[0].flavor)))
			split.choice = *group;
		else
			add_plain(kube, &split, *group, queue);
	}
	split.exempt = kube_amounts_or(split.exempt,
	                               kube_amounts_each_at(split.plain.quota, CL_UNLIMITED));
	return split;
}

static void
write_closed(struct cl_text *out, const char *key, cl_amounts amounts)
{
	cl_json_object(out, key);
	kube_write_members(out, amounts);
	cl_json_integer(out, "*", 0);
	cl_json_object_end(out);
}

/* A ClusterQueue neither has nor borrows a resource that it does not list. */
static void
write_flavor(struct kube *kube, struct kube_queue *queue, const struct quota_split *split,
             struct kube_flavor_quota share)
{
	const struct cl_selector *nodes =
		kube_select_both(split->plain_nodes, nodes_of(kube, share.flavor));
	cl_amounts quota = kube_amounts_or(share.quota, split->exempt);
	struct cl_text *out = &kube->out;

	queue->flavors = cl_syms_with(queue->flavors, (cl_sym)share.flavor);
	cl_json_object(out, NULL);
	cl_write_sym(out, "name", (cl_sym)share.flavor);
	if (nodes->all.count)
		kube_write_selector(out, "nodes", nodes);
	if (kube_sym_is(queue->meta.self.kind, "Cohort")) {
		kube_write_amounts(out, "quota", share.quota);
		kube_write_amounts(out, "borrow", share.borrow);
	} else {
		write_closed(out, "quota", quota);
		if (queue->cohort)
			write_closed(out, "borrow",
			             kube_amounts_or(share.borrow,
			                             kube_amounts_each_at(quota, CL_UNLIMITED)));
	}
	kube_write_amounts(out, "lend", share.lend);
	cl_json_object_end(out);
}

static void
write_quotas(struct kube *kube, struct kube_queue *queue, const struct quota_split *split)
{
	bool is_cohort = kube_sym_is(queue->meta.self.kind, "Cohort");
	struct cl_text *out = &kube->out;

	if (!queue->groups.count && !is_cohort) {
		write_closed(out, "quota", split->exempt);
		write_closed(out, "borrow", (cl_amounts){ 0 });
	}
	kube_write_amounts(out, "quota", split->plain.quota);
	kube_write_amounts(out, "borrow", split->plain.borrow);
	kube_write_amounts(out, "lend", split->plain.lend);
	if (!split->choice.count && (is_cohort || !split->plain.flavor))
		return;
	cl_json_array(out, "flavors");
	/* First, for the jobs that need nothing from the group with a choice, nor its nodes. */
	if (split->plain.flavor && !is_cohort)
		write_flavor(kube, queue, split,
		             (struct kube_flavor_quota){ .flavor = split->plain.flavor });
	CL_EACH (share, split->choice)
		write_flavor(kube, queue, split, *share);
	cl_json_array_end(out);
}

/* Then the nodes turn away the pods that the flavor would. */
static bool
nodes_carry_taints(const struct kube *kube, const struct kube_flavor *flavor)
{
	const struct cl_model *model = cl_import_model(kube->import);

	CL_EACH (taint, flavor->taints)
		CL_EACH (node, model->nodes) {
			struct cl_subject subject = cl_node_subject(node);

			if (taint->effect != CL_PREFER_NO_SCHEDULE &&
			    cl_selects(flavor->nodes, &subject) &&
			    !cl_tolerates(node->taints, taint))
				return false;
		}
	return true;
}

static void
check_flavors(struct kube *kube)
{
	KUBE_EACH (struct kube_flavor, flavor, kube, KUBE_FLAVORS)
		if (!nodes_carry_taints(kube, flavor))
			flavor->unmodelled = cl_syms_with(
				flavor->unmodelled,
				cl_internf("nodeTaints of flavor %s that its nodes lack",
			                   cl_name(flavor->meta.name)));
}

static void
inherit_from_flavor(const struct kube *kube, struct kube_queue *queue, size_t name)
{
	const struct kube_flavor *flavor = find_flavor(kube, name);

	if (!flavor) {
		queue->unmodelled = cl_syms_with(queue->unmodelled,
		                                 kube_missing("ResourceFlavor", (cl_sym)name));
		return;
	}
	queue->tolerations = kube_tolerations_with(queue->tolerations, flavor->tolerations);
	CL_EACH (rule, flavor->unmodelled)
		queue->unmodelled = cl_syms_with(queue->unmodelled, *rule);
}

static void
write_policy(struct cl_text *out, const struct kube_queue *queue)
{
	static const char *const policies[] = { "never", "lower", "any" };

	if (queue->fifo)
		cl_json_bool(out, "fifo", true);
	cl_json_object(out, "preempt");
	cl_json_string(out, "within", policies[queue->within]);
	cl_json_string(out, "reclaim", policies[queue->reclaim]);
	if (queue->fair)
		cl_json_bool(out, "fair", true);
	cl_json_object_end(out);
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
emit_queue(struct kube *kube, struct kube_queue *queue, const struct cl_map *plain,
           struct cl_error *err)
{
	bool is_cohort = kube_sym_is(queue->meta.self.kind, "Cohort");
	struct quota_split split = split_quotas(kube, queue, plain);
	struct cl_text *out = &kube->out;

	cl_map_put(&kube->queue_names, queue->meta.name);
	CL_EACH (group, queue->groups)
		CL_EACH (share, *group)
			inherit_from_flavor(kube, queue, share->flavor);
	cl_write_start(out, "tenant",
	               is_cohort ? cohort_tenant(kube, queue->meta.name) : queue->meta.name);
	cl_write_sym(out, "parent", cohort_tenant(kube, queue->cohort));
	if (queue->weight != CL_UNSET)
		cl_json_thousandths(out, "weight", queue->weight);
	write_quotas(kube, queue, &split);
	if (!is_cohort)
		write_policy(out, queue);
	cl_write_syms(out, "unmodelled", queue->unmodelled);
	return kube_emit(kube, &queue->meta, err);
}

int
kube_emit_queues(struct kube *kube, struct cl_error *err)
{
	struct cl_map plain = { 0 };
	int status = 0;

	check_flavors(kube);
	find_plain_flavors(kube, &plain);
	KUBE_EACH (struct kube_queue, queue, kube, KUBE_QUEUES)
		if (status == 0)
			status = emit_queue(kube, queue, &plain, err);
	cl_map_free(&plain);
	return status;
}
