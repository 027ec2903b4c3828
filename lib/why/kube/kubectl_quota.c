/* A remedy as kubectl's commands: quotas and queues. */
#include "why/kube/kubectl.h"

/* A ResourceQuota or a queue, and the operations that raise it. */
struct raise {
	struct cl_recipe *recipe;
	cl_sym object;
	struct cl_text operations;
};

/* field is NULL for a ResourceQuota. False if the object lacks an amount that has to change. */
static bool
raise_amounts(struct raise *raise, cl_sym flavor, const char *field, cl_amounts before,
              cl_amounts after)
{
	const struct cl_kube_objects *objects = &raise->recipe->site->objects;
	bool found = true;

	CL_EACH (amount, after) {
		cl_qty more = amount->value - cl_amount_or(before, amount->resource, 0);

		if (more > 0)
			found &= field ? cl_kube_raise_queue(objects, raise->object, flavor, field,
			                                     amount->resource, more,
			                                     &raise->operations)
			               : cl_kube_raise_quota(objects, raise->object,
			                                     amount->resource, more,
			                                     &raise->operations);
	}
	return found;
}

static bool
finish_raise(struct raise *raise, const char *kind, bool found)
{
	const char *path = strchr(cl_name(raise->object), '/');

	found = found && raise->operations.count;
	if (found) {
		cl_begin_command(raise->recipe, CL_ADMINISTRATOR, "kubectl patch");
		cl_add_word(raise->recipe, "%s/%s", kind, short_name(raise->object));
		if (strchr(path + 1, '/')) {
			cl_add_word(raise->recipe, "-n");
			cl_add_word(raise->recipe, "%.*s", (int)strcspn(path + 1, "/"), path + 1);
		}
		add_patch(raise->recipe, "json", "[", raise->operations.at, "]");
	}
	cl_text_free(&raise->operations);
	return found;
}

#define VOLCANO_QUEUE "queue.scheduling.volcano.sh"

bool
cl_kubectl_limit(struct cl_recipe *recipe, const struct cl_limit *before,
                 const struct cl_limit *after)
{
	struct raise raise = { .recipe = recipe, .object = cl_kube_limit_of(before) };
	bool of_queue = cl_starts_with(cl_name(raise.object), "Queue/");

	return finish_raise(
		&raise, of_queue ? VOLCANO_QUEUE : "resourcequota",
		raise_amounts(&raise, 0, of_queue ? "capability" : NULL, before->max, after->max) &&
			raise_amounts(&raise, 0, NULL, before->max_requested,
	                              after->max_requested));
}

/* A Volcano queue may use its quota and what it borrows, which together are its capability. */
static bool
change_volcano_queue(struct cl_recipe *recipe, const struct cl_tenant *before,
                     const struct cl_tenant *after)
{
	struct raise raise = { .recipe = recipe,
		               .object = cl_internf("Queue/%s", short_name(before->name)) };
	cl_amounts quota = before->quota.quota.listed, raised = after->quota.quota.listed;
	bool found = !before->sized_for && raise_amounts(&raise, 0, "deserved", quota, raised);

	raise_amounts(&raise, 0, "capability", quota, raised);
	return finish_raise(&raise, VOLCANO_QUEUE,
	                    found && raise_amounts(&raise, 0, "capability",
	                                           before->quota.borrow.listed,
	                                           after->quota.borrow.listed));
}

bool
cl_kubectl_queue(struct cl_recipe *recipe, const struct cl_tenant *before,
                 const struct cl_tenant *after)
{
	cl_sym queue = cl_internf("ClusterQueue/%s", cl_name(before->name));
	bool is_cohort = !cl_kube_field(&recipe->site->objects, queue, "kind"), found = true;
	struct raise raise = { .recipe = recipe,
		               .object = is_cohort
		                                 ? cl_internf("Cohort/%s", short_name(before->name))
		                                 : queue };

	if (!before->flavors.count)
		return change_volcano_queue(recipe, before, after);
	for (size_t i = 0; i < before->flavors.count; i++) {
		const struct cl_flavor *old = &before->flavors.at[i], *new = &after->flavors.at[i];

		found &= raise_amounts(&raise, old->name, "nominalQuota", old->quota.quota.listed,
		                       new->quota.quota.listed) &&
		         raise_amounts(&raise, old->name, "borrowingLimit",
		                       old->quota.borrow.listed, new->quota.borrow.listed);
	}
	return finish_raise(&raise, is_cohort ? "cohort" : "clusterqueue", found);
}
