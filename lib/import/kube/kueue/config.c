/* Kueue's own Configuration, and what it makes a quota count of a pod. */
#include "import/kube/kueue/queue.h"

static void
read_transformations(struct kube_reader *reader, const json_t *resources,
                     struct kube_kueue_config *config)
{
	CL_VEC(struct kube_transformation) all = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, resources, "transformations"))
		CL_PUSH(all,
		        (struct kube_transformation){
				.outputs = kube_amounts(reader, item, "outputs", 0),
				.input = kube_required_sym(reader, item, "input"),
				.multiplier = kube_sym(reader, item, "multiplyBy"),
				.replaces = kube_text_is(reader, item, "strategy", "Replace") });
	KUBE_TAKE(config->transformations, all);
}

void
kube_read_kueue_config(struct kube_reader *reader, void *object)
{
	static const char *const unmodelled[] = { "waitForPodsReady.blockAdmission",
		                                  "manageJobsWithoutQueueName", "featureGates",
		                                  "resources.deviceClassMappings" };
	const json_t *root = reader->root, *fair = kube_object(reader, root, "fairSharing");
	const json_t *resources = kube_object(reader, root, "resources");
	cl_syms strategies = kube_syms(reader, fair, "preemptionStrategies");
	struct kube_kueue_config *config = object;

	/* Version v1beta1 has a switch besides. */
	config->fair = fair && kube_flag(reader, fair, "enable",
	                                 !kube_text_is(reader, root, "apiVersion",
	                                               "config.kueue.x-k8s.io/v1beta1"));
	if (strategies.count == 1)
		config->fair_rule = kube_sym_is(strategies.at[0], "LessThanInitialShare")
		                            ? CL_INITIAL_SHARE
		                            : CL_FINAL_SHARE;
	config->ignores_unlisted =
		kube_text_is(reader, resources, "quotaCheckStrategy", "IgnoreUndeclared");
	config->excluded = kube_syms(reader, resources, "excludeResourcePrefixes");
	read_transformations(reader, resources, config);
	for (size_t i = 0; i < CL_COUNT(unmodelled); i++)
		if (kube_is_set(reader, root, unmodelled[i]))
			config->unmodelled = cl_syms_with(config->unmodelled,
			                                  cl_internf("Kueue's %s", unmodelled[i]));
}

const struct kube_kueue_config *
kube_kueue_config(const struct kube *kube)
{
	size_t count = kube->tables[KUBE_KUEUE_CONFIGS].count;

	return count ? kube->tables[KUBE_KUEUE_CONFIGS].at[count - 1] : NULL;
}

static cl_qty
times(cl_qty a, cl_qty b)
{
	return (cl_qty)CL_MIN(((cl_sum)a * b + CL_UNIT - 1) / CL_UNIT, CL_UNLIMITED - 1);
}

cl_amounts
kube_quota_requests(const struct kube *kube, cl_amounts requests)
{
	const struct kube_kueue_config *config = kube_kueue_config(kube);
	cl_amounts kept = requests, made = { 0 };

	if (!config)
		return requests;
	CL_EACH (each, requests)
		if (CL_ANY(prefix, config->excluded,
		           cl_starts_with(cl_resource_name(each->resource), cl_name(*prefix))))
			kept = cl_amounts_with(kept, each->resource, CL_UNSET);
	requests = kept;
	CL_EACH (rule, config->transformations) {
		cl_id resource = cl_resource_find(cl_name(rule->input));
		cl_qty input = cl_amount_or(requests, resource, CL_UNSET);
		cl_qty by = cl_amount_or(requests, cl_resource_find(cl_name(rule->multiplier)),
		                         CL_UNIT);

		if (input == CL_UNSET)
			continue;
		CL_EACH (output, rule->outputs)
			made = kube_amounts_sum(
				made, cl_amounts_with((cl_amounts){ 0 }, output->resource,
			                              times(times(input, by), output->value)));
		if (rule->replaces)
			kept = cl_amounts_with(kept, resource, CL_UNSET);
	}
	return kube_amounts_whole(kube_amounts_sum(kept, made));
}
