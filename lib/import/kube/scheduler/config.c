/* Reads a KubeSchedulerConfiguration: its profiles, their plugins' arguments, and its extenders. */
#include "import/kube/scheduler/profile.h"

#define GROUP "kubescheduler.config.k8s.io/"

static int32_t
read_up_to(struct kube_reader *reader, const json_t *parent, const char *key, int32_t most,
           int32_t fallback)
{
	int64_t value = kube_integer(reader, parent, key, fallback);

	if (value < 0 || value > most)
		kube_fail(reader, parent, key, "must be from 0 to %d", most);
	return (int32_t)value;
}

static cl_scored_resources
read_resources(struct kube_reader *reader, const json_t *parent, int32_t most_weight)
{
	CL_VEC(struct cl_scored_resource) all = { 0 };
	cl_scored_resources shared;

	KUBE_EACH_ITEM (item, kube_objects(reader, parent, "resources")) {
		int32_t weight = read_up_to(reader, item, "weight", most_weight, 1);

		kube_check_fields(reader, item, " name weight ");
		CL_PUSH(all, (struct cl_scored_resource){ kube_required_sym(reader, item, "name"),
		                                          CL_MAX(weight, 1) });
	}
	if (all.count == 2 && kube_sym_is(all.at[0].name, "cpu") &&
	    kube_sym_is(all.at[1].name, "memory") && all.at[0].weight == all.at[1].weight)
		all.count = 0;
	KUBE_TAKE(shared, all);
	return shared;
}

static void
read_shape(struct kube_reader *reader, const json_t *strategy, struct cl_scheduler_profile *record)
{
	static const char path[] = "requestedToCapacityRatio.shape";
	CL_VEC(struct cl_shape_point) shape = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, strategy, path)) {
		struct cl_shape_point point = { read_up_to(reader, item, "utilization", 100, 0),
			                        read_up_to(reader, item, "score", 10, 0) };

		kube_check_fields(reader, item, " utilization score ");
		if (shape.count && point.utilization <= shape.at[shape.count - 1].utilization)
			kube_fail(reader, item, "utilization", "must be more than the one before");
		CL_PUSH(shape, point);
	}
	if (!shape.count)
		kube_fail(reader, strategy, path, "needs at least one point");
	KUBE_TAKE(record->shape, shape);
}

static void
read_fit(struct kube_reader *reader, const json_t *args, struct kube_profile *profile)
{
	const json_t *strategy = kube_object(reader, args, "scoringStrategy");

	profile->ignored = kube_syms(reader, args, "ignoredResources");
	profile->ignored_groups = kube_syms(reader, args, "ignoredResourceGroups");
	kube_check_fields(reader, strategy, " type resources requestedToCapacityRatio ");
	profile->record.strategy = (enum cl_scoring_strategy)kube_choice(reader, strategy, "type",
	                                                                 cl_scoring_strategies);
	profile->record.resources = read_resources(reader, strategy, 100);
	if (profile->record.strategy == CL_BY_SHAPE)
		read_shape(reader, strategy, &profile->record);
}

static void
read_balance(struct kube_reader *reader, const json_t *args, struct kube_profile *profile)
{
	profile->record.balanced = read_resources(reader, args, 1);
}

static void
read_node_affinity(struct kube_reader *reader, const json_t *args, struct kube_profile *profile)
{
	struct kube_spec spec = { 0 };

	kube_read_node_affinity(reader, kube_object(reader, args, "addedAffinity"), &spec);
	profile->record.require = spec.require;
	profile->record.prefer = spec.prefer;
}

static void
read_pod_affinity(struct kube_reader *reader, const json_t *args, struct kube_profile *profile)
{
	profile->record.hard_affinity_weight =
		read_up_to(reader, args, "hardPodAffinityWeight", 100, 1);
	profile->record.needs_own_affinity =
		kube_flag(reader, args, "ignorePreferredTermsOfExistingPods", false);
}

static void
read_spread(struct kube_reader *reader, const json_t *args, struct kube_profile *profile)
{
	static const char *const types[] = { "System", "List", NULL };
	CL_VEC(struct kube_spread) all = { 0 };

	profile->lists_spread = kube_choice(reader, args, "defaultingType", types);
	KUBE_EACH_ITEM (item, kube_objects(reader, args, "defaultConstraints")) {
		if (!profile->lists_spread)
			kube_fail(reader, args, "defaultingType",
			          "must be List when there are defaultConstraints");
		if (kube_object(reader, item, "labelSelector"))
			kube_fail(reader, item, "labelSelector", "a default constraint has none");
		CL_PUSH(all, (struct kube_spread){ .rule = kube_read_spread(reader, item).rule });
	}
	KUBE_TAKE(profile->spread, all);
}

#define FIELDS(names) " apiVersion kind " names " "

/* The arguments of other plugins only set timeouts and the size of a random sample. */
static const struct {
	const char *plugin, *fields;
	void (*read)(struct kube_reader *, const json_t *args, struct kube_profile *);
} arguments[] = {
	{ "NodeResourcesFit", FIELDS("ignoredResources ignoredResourceGroups scoringStrategy"),
	  read_fit },
	{ "NodeResourcesBalancedAllocation", FIELDS("resources"), read_balance },
	{ "NodeAffinity", FIELDS("addedAffinity"), read_node_affinity },
	{ "InterPodAffinity", FIELDS("hardPodAffinityWeight ignorePreferredTermsOfExistingPods"),
	  read_pod_affinity },
	{ "PodTopologySpread", FIELDS("defaultConstraints defaultingType"), read_spread },
};

static void
read_arguments(struct kube_reader *reader, const json_t *item, struct kube_profile *profile)
{
	cl_sym name = kube_required_sym(reader, item, "name");

	kube_check_fields(reader, item, " name args ");
	for (size_t i = 0; i < CL_COUNT(arguments); i++) {
		if (!kube_sym_is(name, arguments[i].plugin))
			continue;
		const json_t *args = kube_object(reader, item, "args");

		kube_check_fields(reader, args, arguments[i].fields);
		arguments[i].read(reader, args, profile);
	}
}

static void
read_profile(struct kube_reader *reader, const json_t *json, bool is_alone,
             struct kube_profile *profile)
{
	cl_sym name = (is_alone ? kube_sym : kube_required_sym)(reader, json, "schedulerName");

	kube_check_fields(reader, json,
	                  " schedulerName percentageOfNodesToScore plugins pluginConfig ");
	read_up_to(reader, json, "percentageOfNodesToScore", 100, 0);
	profile->record.name = name ? name : cl_intern(CL_DEFAULT_SCHEDULER);
	kube_read_plugins(reader, json, profile);
	KUBE_EACH_ITEM (item, kube_objects(reader, json, "pluginConfig"))
		read_arguments(reader, item, profile);
}

/* The resources that extenders have the scheduler ignore take the place of a profile's own. */
static cl_syms
read_extenders(struct kube_reader *reader, struct kube_profile *common)
{
	static const char *const verbs[] = { "filterVerb", "prioritizeVerb", "preemptVerb",
		                             "bindVerb" };
	CL_VEC(cl_syms) all = { 0 };
	cl_sym_vec ignored = { 0 };

	KUBE_EACH_ITEM (item, kube_objects(reader, reader->root, "extenders")) {
		cl_sym_vec names = { 0 };
		bool acts = false;

		KUBE_EACH_ITEM (managed, kube_objects(reader, item, "managedResources")) {
			CL_PUSH(names, kube_required_sym(reader, managed, "name"));
			if (kube_flag(reader, managed, "ignoredByScheduler", false))
				CL_PUSH(ignored, names.at[names.count - 1]);
		}
		for (size_t i = 0; i < CL_COUNT(verbs); i++)
			acts |= kube_sym(reader, item, verbs[i]) != 0;
		cl_syms resources = kube_syms_take(&names);

		if (acts)
			CL_PUSH(all, resources);
	}
	KUBE_TAKE(common->extenders, all);
	return kube_syms_take(&ignored);
}

void
kube_read_scheduler(struct kube_reader *reader, void *object)
{
	const json_t *root = reader->root, *items = kube_objects(reader, root, "profiles");
	const char *version = kube_text(reader, root, "apiVersion");
	struct kube_scheduler *scheduler = object;
	struct kube_profile common = { .record = cl_blank_profile,
		                       .is_live = kube_sym(reader, root, "metadata.uid"),
		                       .is_mounted = kube_sym(reader, root, "metadata.name"),
		                       .source = &scheduler->meta };
	cl_syms ignored = read_extenders(reader, &common);

	kube_check_fields(reader, root,
	                  " apiVersion kind metadata parallelism leaderElection clientConnection"
	                  " enableProfiling enableContentionProfiling percentageOfNodesToScore"
	                  " podInitialBackoffSeconds podMaxBackoffSeconds profiles extenders"
	                  " delayCacheUntilActive healthzBindAddress metricsBindAddress ");
	read_up_to(reader, root, "percentageOfNodesToScore", 100, 0);
	/* Earlier versions had other plugins and weights. */
	if (*version && !cl_is_listed(version, " " GROUP "v1 " GROUP "v1beta3 "))
		cl_unmodelled_add(&common.record.unmodelled, cl_intern(version));
	scheduler->count = CL_MAX(json_array_size(items), 1);
	scheduler->profiles =
		cl_arena_alloc(&reader->kube->arena, scheduler->count * sizeof(common));
	for (size_t i = 0; i < scheduler->count; i++) {
		struct kube_profile *profile = &scheduler->profiles[i];

		*profile = common;
		read_profile(reader, json_array_get(items, i), scheduler->count == 1, profile);
		if (ignored.count)
			profile->ignored = ignored;
		for (size_t other = 0; other < i; other++)
			if (scheduler->profiles[other].record.name == profile->record.name)
				kube_fail(reader, json_array_get(items, i), "schedulerName",
				          "another profile has the same");
	}
}
