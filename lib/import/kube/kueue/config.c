/* Kueue's own Configuration, and what it makes a quota count of a pod. */
#include "import/kube/api/devices.h"
#include "import/kube/kueue/queue.h"

#include <strings.h>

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

/* A mapping with sources charges by a device's counters or capacity, and is left out. */
static void
read_mappings(struct kube_reader *reader, const json_t *resources, struct kube_kueue_config *config)
{
	KUBE_EACH_ITEM (item, kube_objects(reader, resources, "deviceClassMappings")) {
		cl_syms classes = kube_syms(reader, item, "deviceClassNames");
		cl_sym name = kube_required_sym(reader, item, "name");

		if (kube_is_set(reader, item, "sources"))
			continue;
		kube_resource(reader, item, "name", name);
		CL_EACH (class, classes)
			config->device_classes =
				cl_labels_with(config->device_classes, *class, name);
	}
}

void
kube_read_kueue_config(struct kube_reader *reader, void *object)
{
	static const char *const unmodelled[] = { "waitForPodsReady.blockAdmission",
		                                  "manageJobsWithoutQueueName", "featureGates" };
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
	config->namespaces = kube_read_selector(reader, root, "managedJobsNamespaceSelector");
	config->frameworks = kube_syms(reader, root, "integrations.frameworks");
	config->excluded = kube_syms(reader, resources, "excludeResourcePrefixes");
	read_transformations(reader, resources, config);
	read_mappings(reader, resources, config);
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

static bool
has_framework(const struct kube_kueue_config *config, const char *kind)
{
	CL_EACH (framework, config->frameworks) {
		const char *name = cl_name(*framework), *slash = strrchr(name, '/');

		if (!strcasecmp(slash ? slash + 1 : name, kind))
			return true;
	}
	return false;
}

static bool
manages_kind(const struct kube_kueue_config *config, const char *kind)
{
	/* These bring the framework for pods with them. */
	if (cl_is_listed(kind, " Pod ReplicaSet ReplicationController DaemonSet "))
		return has_framework(config, "pod") || has_framework(config, "deployment") ||
		       has_framework(config, "statefulset") ||
		       has_framework(config, "leaderworkerset");
	return has_framework(config, strcmp(kind, "CronJob") != 0 ? kind : "job");
}

enum cl_answer
kube_kueue_manages(const struct kube *kube, const struct kube_meta *meta)
{
	const struct kube_kueue_config *config = kube_kueue_config(kube);

	if (config && config->frameworks.count && !manages_kind(config, cl_name(meta->self.kind)))
		return CL_NO;
	if (config && config->namespaces)
		return kube_selects_namespace(kube, config->namespaces, meta->namespace);
	return cl_is_listed(cl_name(meta->namespace), " kube-system kueue-system ") ? CL_NO
	                                                                            : CL_YES;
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

/* Kueue takes only templates, and in them only plain counts of a class that it has mapped. */
bool
kube_quota_claims(const struct kube *kube, cl_sym namespace, const struct kube_spec *spec,
                  cl_amounts *counted)
{
	const struct kube_kueue_config *config = kube_kueue_config(kube);

	CL_EACH (source, spec->device_claims) {
		if (!config || !source->template)
			return false;
		const struct kube_device_claim *template =
			kube_find(kube, KUBE_DEVICE_CLAIMS, "ResourceClaimTemplate",
		                  kube_qualify(namespace, source->template));

		if (!template)
			return false;
		CL_EACH (request, template->claim.requests) {
			cl_sym name = cl_label_value(config->device_classes, request->class);

			if (!name || request->all || request->admin ||
			    request->name != request->group)
				return false;
			*counted = kube_amounts_sum(*counted,
			                            cl_amounts_with((cl_amounts){ 0 },
			                                            cl_resource_find(cl_name(name)),
			                                            request->count * CL_UNIT));
		}
	}
	return true;
}
