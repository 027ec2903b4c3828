#include "sched/slurm/config.h"

#include <math.h>

static const struct cl_slurm_scope default_scope = { .tier = 1 };

static double
number(cl_labels keys, const char *key, double absent)
{
	return cl_slurm_number(cl_slurm_text(keys, key), absent);
}

static cl_sym
name(cl_labels keys, const char *key)
{
	const char *text = cl_slurm_text(keys, key);

	return text ? cl_intern(text) : 0;
}

static bool
has_item(cl_labels keys, const char *key, const char *word)
{
	return cl_slurm_item(cl_slurm_text(keys, key), word);
}

static int64_t
parameter(const char *list, const char *word, double usual)
{
	double value = cl_slurm_number(cl_slurm_item(list, word), usual);

	return (int64_t)(value >= 0 ? value : usual);
}

static cl_sym_vec
ignored_parameters(const char *list)
{
	static const char *const words[] = {
		"bf_busy_nodes",
		"bf_hetjob_prio",
		"bf_topopt_enable",
		"time_min_as_soft_limit",
	};
	cl_sym_vec ignored = { 0 };

	for (size_t i = 0; i < CL_COUNT(words); i++)
		if (cl_slurm_item(list, words[i]))
			CL_PUSH(ignored, cl_internf("SchedulerParameters=%s", words[i]));
	return ignored;
}

/* A dump that does not say is taken to be of the newest that has been compared. */
static int
read_version(cl_labels keys)
{
	const char *text = cl_slurm_text(keys, "SLURM_VERSION");

	return text ? (int)lround(100 * strtod(text, NULL)) : 2605;
}

static struct cl_slurm_tuning
read_tuning(const struct cl_model *model)
{
	cl_labels keys = model->cluster.slurm;
	const char *list = cl_slurm_text(keys, "SchedulerParameters");
	int64_t tests = parameter(list, "bf_max_job_test", 500);

	return (struct cl_slurm_tuning){
		.window = CL_MAX(parameter(list, "bf_window", 1440), 1) * 60 * CL_SECOND,
		.resolution = CL_MAX(parameter(list, "bf_resolution", 60), 1) * CL_SECOND,
		.window_step = parameter(list, "bf_window_linear", 0) * CL_SECOND,
		.least_age = parameter(list, "bf_min_age_reserve", 0) * CL_SECOND,
		.boot = name(keys, "BOOT_TIME") ? (cl_time)number(keys, "BOOT_TIME", 0) * CL_SECOND : CL_UNSET,
		.most_tests = tests,
		.most_starts = parameter(list, "bf_max_job_start", 0),
		.most_in_group = {
			[CL_SLURM_BF_USER] = parameter(list, "bf_max_job_user", 0),
			[CL_SLURM_BF_PARTITION] = parameter(list, "bf_max_job_part", 0),
			[CL_SLURM_BF_ASSOCIATION] = parameter(list, "bf_max_job_assoc", 0),
			[CL_SLURM_BF_USER_PARTITION] = parameter(list, "bf_max_job_user_part", 0),
		},
		.most_plans = parameter(list, "bf_job_part_count_reserve", 0),
		.depth = parameter(list, "partition_job_depth", 0),
		.most_slots = parameter(list, "bf_node_space_size", (double)CL_MAX(tests, 2)),
		.plans_once = cl_slurm_item(list, "bf_one_resv_per_job"),
		.keeps_running = cl_slurm_item(list, "bf_running_job_reserve"),
		.starts_hetjobs_at_once = cl_slurm_item(list, "bf_hetjob_immediate"),
		.most_for_array = parameter(list, "bf_max_job_array_resv", 20),
		.least_priority = parameter(list, "bf_min_prio_reserve", 0),
		.version = read_version(keys),
		.is_known = list || name(keys, "SchedulerType"),
		.backfills = !has_item(keys, "SchedulerType", "sched/builtin") &&
		             cl_slurm_number(cl_slurm_item(list, "bf_interval"), 0) >= 0,
		.plans_licenses = cl_slurm_item(list, "bf_licenses"),
		.plans_magnets = cl_slurm_item(list, "bf_allow_magnetic_slot"),
		.stops_at_limits = cl_slurm_item(list, "assoc_limit_stop"),
		.least_loaded = has_item(keys, "SelectTypeParameters", "CR_LLN"),
		.ignored = ignored_parameters(list),
	};
}

static struct cl_slurm_multifactor
read_multifactor(cl_labels keys)
{
	static const struct {
		const char *weight, *unscaled;
	} factors[CL_SLURM_FACTORS] = {
		[CL_SLURM_AGE] = { "PriorityWeightAge", "NO_NORMAL_ALL" },
		[CL_SLURM_ASSOCIATION] = { "PriorityWeightAssoc", "NO_NORMAL_ASSOC" },
		[CL_SLURM_FAIR_SHARE] = { "PriorityWeightFairShare", "NO_NORMAL_ALL" },
		[CL_SLURM_JOB_SIZE] = { "PriorityWeightJobSize", "NO_NORMAL_ALL" },
		[CL_SLURM_PARTITION_FACTOR] = { "PriorityWeightPartition", "NO_NORMAL_PART" },
		[CL_SLURM_QOS] = { "PriorityWeightQOS", "NO_NORMAL_QOS" },
		[CL_SLURM_TRES_FACTOR] = { "PriorityWeightTRES", "NO_NORMAL_TRES" },
	};
	const char *flags = cl_slurm_text(keys, "PriorityFlags");
	const char *tres = cl_slurm_text(keys, factors[CL_SLURM_TRES_FACTOR].weight);
	struct cl_slurm_multifactor plugin = {
		.max_age = number(keys, "PriorityMaxAge", 7 * 86400),
		.half_life = (cl_time)number(keys, "PriorityDecayHalfLife", 7 * 86400) * CL_SECOND,
		.adds_running = name(keys, "past"),
		.dampening = CL_MAX(number(keys, "FairShareDampeningFactor", 1), 1),
		.favours_small = has_item(keys, "PriorityFavorSmall", "yes"),
		.relative_to_time = cl_slurm_item(flags, "SMALL_RELATIVE_TO_TIME"),
		.accrues_always = cl_slurm_item(flags, "ACCRUE_ALWAYS"),
		.depth_oblivious = cl_slurm_item(flags, "DEPTH_OBLIVIOUS"),
		.default_partition = name(keys, "DefaultPartition"),
	};

	plugin.fair_tree = !plugin.depth_oblivious && !cl_slurm_item(flags, "NO_FAIR_TREE");
	for (size_t i = 0; i < CL_SLURM_FACTORS; i++) {
		plugin.weight[i] = number(keys, factors[i].weight, 0);
		plugin.enabled |= name(keys, factors[i].weight) != 0;
		plugin.normalised[i] = !cl_slurm_item(flags, "NO_NORMAL_ALL") &&
		                       !cl_slurm_item(flags, factors[i].unscaled);
	}
	plugin.enabled &= !has_item(keys, "PriorityType", "priority/basic");
	plugin.weight[CL_SLURM_TRES_FACTOR] = 1;
	for (struct cl_slurm_weight one; cl_slurm_next_weight(&tres, &one);)
		CL_PUSH(plugin.tres_weights, one);
	return plugin;
}

/* path is "NAME/Setting", and a name may have slashes of its own. */
static void
read_scope_setting(struct cl_slurm_scopes *scopes, const char *path, const char *value)
{
	const char *key = strrchr(path, '/');

	if (!key++)
		return;
	uint64_t *index =
		cl_map_put(&scopes->by_name, cl_intern_bytes(path, (size_t)(key - 1 - path)));

	if (!*index) {
		CL_PUSH(scopes->all, default_scope);
		*index = scopes->all.count;
	}
	struct cl_slurm_scope *scope = &scopes->all.at[*index - 1];

	if (!strcmp(key, "PriorityJobFactor") || !strcmp(key, "Priority")) {
		scope->priority = cl_slurm_number(value, 0);
		scopes->highest_priority = CL_MAX(scopes->highest_priority, scope->priority);
	} else if (!strcmp(key, "PriorityTier")) {
		scope->tier = (int64_t)cl_slurm_number(value, 1);
	} else if (!strcmp(key, "LLN")) {
		scope->least_loaded = cl_slurm_item(value, "YES");
	} else if (!strcmp(key, "Flags")) {
		scope->no_reserve = cl_slurm_item(value, "NoReserve");
		scope->over_partition = cl_slurm_item(value, "OverPartQOS");
	}
}

/* path is a setting of the cluster, a partition or a QoS. */
static void
note_ignored(struct cl_slurm_config *config, const char *path, const char *value)
{
	const char *key = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	bool is_off = strstr(value, "/none") || cl_slurm_item("0,0 min,none,default", value);

	if (is_off)
		return;
	if (cl_slurm_item("MCSPlugin,NodeFeaturesPlugins,PrioritySiteFactorPlugin", key))
		CL_PUSH(config->tuning.ignored, cl_internf("%s=%s", path, value));
	else if (!strcmp(key, "OverTimeLimit"))
		CL_PUSH(config->tuning.ignored_in_plans, cl_internf("%s=%s", path, value));
}

void *
cl_slurm_config_open(const struct cl_model *model)
{
	struct cl_slurm_config *config = cl_calloc(1, sizeof(*config));
	cl_labels keys = model->cluster.slurm;

	config->model = model;
	config->tuning = read_tuning(model);
	config->multifactor = read_multifactor(keys);
	config->preemption = cl_slurm_read_preemption(model);
	CL_EACH (setting, keys) {
		const char *path = cl_name(setting->key), *value = cl_name(setting->value);

		if (cl_starts_with(path, "partition/"))
			read_scope_setting(&config->partitions, strchr(path, '/') + 1, value);
		else if (cl_starts_with(path, "qos/"))
			read_scope_setting(&config->qos, strchr(path, '/') + 1, value);
		note_ignored(config, path, value);
	}
	cl_slurm_topologies_read(&config->topologies, model, &config->tuning.ignored);
	return config;
}

void
cl_slurm_config_close(void *opened)
{
	struct cl_slurm_config *config = opened;

	cl_slurm_topologies_free(&config->topologies);
	cl_map_free(&config->partitions.by_name);
	cl_map_free(&config->qos.by_name);
	CL_FREE_ALL(config->partitions.all.at, config->qos.all.at, config->tuning.ignored.at,
	            config->tuning.ignored_in_plans.at, config->multifactor.tres_weights.at,
	            config->jobs.at, config->ends.at, config);
}

const struct cl_slurm_scope *
cl_slurm_scope(const struct cl_slurm_scopes *scopes, cl_sym scope)
{
	const uint64_t *index = scope ? cl_map_get(&scopes->by_name, scope) : NULL;

	return index ? &scopes->all.at[*index - 1] : &default_scope;
}

static struct cl_slurm_job_desc
read_job(const struct cl_job *job)
{
	cl_labels keys = job->extra->slurm, labels = job->owner->labels;
	cl_sym several = name(keys, "partitions"), partition = name(labels, "partition");

	return (struct cl_slurm_job_desc){
		.keys = keys.at,
		.labels = labels.at,
		.is_read = true,
		.partition = partition,
		.partitions = several ? several : partition,
		.qos = name(labels, "qos"),
		.qos_list = name(keys, "qos_list"),
		.account = name(labels, "account"),
		.reservation = name(labels, "reservation"),
		.deny_on_limit = name(labels, "deny_on_limit"),
		.held = name(keys, "held"),
		.awaits_reservation = name(keys, "awaits_reservation"),
		.has_tasks_per_node = name(keys, "tasks_per_node"),
		.is_uneven = name(keys, "uneven"),
		.nice = number(keys, "nice", 0),
		.accrue = name(keys, "accrue") ? number(keys, "accrue", INFINITY) : NAN,
		.memory_per_cpu = number(keys, "memory_per_cpu", 0),
		.cpus_per_task = (int64_t)CL_MAX(number(keys, "cpus_per_task", 1), 1),
		.licenses = cl_slurm_text(keys, "licenses"),
		.asked = cl_slurm_text(keys, "asked"),
	};
}

const struct cl_slurm_job_desc *
cl_slurm_job_desc(struct cl_slurm_config *config, cl_id id)
{
	const struct cl_job *job = &config->model->jobs.at[id];

	CL_EXTEND(config->jobs, config->model->jobs.count);
	struct cl_slurm_job_desc *desc = &config->jobs.at[id];

	/* An edit replaces a list, and never changes one. */
	if (!desc->is_read || desc->keys != job->extra->slurm.at ||
	    desc->labels != job->owner->labels.at)
		*desc = read_job(job);
	return desc;
}

struct cl_slurm_limit
cl_slurm_limit_of(const struct cl_limit *limit)
{
	return (struct cl_slurm_limit){ .name = cl_slurm_text(limit->slurm, "limit"),
		                        .list = cl_slurm_text(limit->slurm, "list"),
		                        .qos = name(limit->slurm, "qos"),
		                        .is_license = has_item(limit->slurm, "limit", "Licenses"),
		                        .is_throttle = has_item(limit->slurm, "limit",
		                                                "ArrayTaskThrottle"),
		                        .of_association = name(limit->slurm, "height"),
		                        .height = (int64_t)number(limit->slurm, "height", 0) };
}

struct cl_slurm_association
cl_slurm_association_of(const struct cl_tenant *tenant)
{
	return (struct cl_slurm_association){
		.shares = number(tenant->slurm, "shares", (double)tenant->weight / CL_UNIT),
		.priority = number(tenant->slurm, "priority", 0),
		.from_parent = has_item(tenant->slurm, "shares", "parent"),
		.has_no_users = name(tenant->slurm, "no_users"),
	};
}

bool
cl_slurm_is_down(const struct cl_node *node)
{
	return !cl_node_is_up(node) || (node->unschedulable && name(node->slurm, "down"));
}

int64_t
cl_slurm_node_weight(const struct cl_node *node)
{
	return (int64_t)number(node->slurm, "weight", 1);
}

bool
cl_slurm_is_maintenance(const struct cl_reservation *reservation)
{
	cl_labels keys = reservation->slurm;

	return !reservation->users || has_item(keys, "Flags", "MAINT") ||
	       has_item(keys, "Flags", "ALL_NODES") || has_item(keys, "Flags", "PART_NODES");
}
