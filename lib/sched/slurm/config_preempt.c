/* The settings of preemption, typed. */
#include "import/slurm/preempt_mode.h"
#include "import/slurm/values.h"
#include "sched/slurm/config.h"

/* Before 23.02 these were in SchedulerParameters, with a prefix. */
static const char *
parameter(cl_labels keys, const char *word)
{
	const char *value = cl_slurm_item(cl_slurm_text(keys, "PreemptParameters"), word);

	return value ? value
	             : cl_slurm_item(cl_slurm_text(keys, "SchedulerParameters"),
	                             cl_name(cl_internf("preempt_%s", word)));
}

/* The cluster's mode. Without the configuration, the partitions show it. */
static bool
has_mode(cl_labels keys, bool (*test)(const char *mode))
{
	const char *mode = cl_slurm_text(keys, "PreemptMode");

	if (mode)
		return test(mode);
	return CL_ANY(setting, keys,
	              cl_starts_with(cl_name(setting->key), "partition/") &&
	                      strstr(cl_name(setting->key), "/PreemptMode") &&
	                      test(cl_name(setting->value)));
}

static bool
is_off(const char *mode)
{
	return cl_slurm_item(mode, "OFF");
}

static bool
is_on(const char *mode)
{
	return !is_off(mode);
}

static bool
is_gang(const char *mode)
{
	return cl_slurm_item(mode, "GANG");
}

struct cl_slurm_preemption
cl_slurm_read_preemption(const struct cl_model *model)
{
	cl_labels keys = model->cluster.slurm;
	const char *type = cl_slurm_text(keys, "PreemptType");
	bool by_qos = cl_slurm_preempts_by_qos(model),
	     is_none = cl_slurm_item(type, "preempt/none");

	return (struct cl_slurm_preemption){
		.is_on = has_mode(keys, is_on) && (!is_none || has_mode(keys, is_gang)),
		.is_guess = has_mode(keys, is_on)
		                    ? !type
		                    : !has_mode(keys, is_off) && !is_none && (type || by_qos),
		.by_qos = by_qos,
		.gang = has_mode(keys, is_gang),
		.has_exempt_time = cl_slurm_number(cl_slurm_text(keys, "PreemptExemptTime"), 0) > 0,
		.youngest_first = parameter(keys, "youngest_first"),
		.strict_order = parameter(keys, "strict_order"),
		.reclaims_licenses = parameter(keys, "reclaim_licenses"),
		.reorder_count = cl_slurm_number(parameter(keys, "reorder_count"), 1),
		.exempt_priority = cl_slurm_number(parameter(keys, "min_exempt_priority"), 1e18),
	};
}

static cl_time
seconds(const char *text, cl_time absent)
{
	double value = cl_slurm_number(text, -1);

	return value < 0 ? absent : (cl_time)CL_MIN(value, INT32_MAX) * CL_SECOND;
}

/* As with limits, the partition's QoS comes before the job's unless that has OverPartQOS. */
static cl_time
exempt_time(const struct cl_slurm_config *config, cl_sym partition, cl_sym qos)
{
	const struct cl_model *model = config->model;
	const char *name = cl_slurm_setting(model, "partition", partition, "QoS");
	cl_sym order[] = { name ? cl_intern(name) : 0, qos };
	bool swaps = cl_slurm_scope(&config->qos, qos)->over_partition;
	cl_time time = seconds(cl_slurm_text(model->cluster.slurm, "PreemptExemptTime"), 0);

	for (size_t i = CL_COUNT(order); i-- > 0;)
		time = seconds(
			cl_slurm_setting(model, "qos", order[i != swaps], "PreemptExemptTime"),
			time);
	return time;
}

struct cl_slurm_class
cl_slurm_read_class(const struct cl_slurm_config *config, cl_sym partition, cl_sym qos)
{
	const struct cl_model *model = config->model;
	bool by_qos = config->preemption.by_qos;
	const char *mode = cl_slurm_preempt_mode(model, partition, qos),
		   *cluster = cl_slurm_text(model->cluster.slurm, "PreemptMode"),
		   *sharing = cl_slurm_setting(model, "partition", partition, "OverSubscribe");
	int64_t tier = cl_slurm_scope(&config->partitions, partition)->tier;
	struct cl_slurm_class class = {
		.partition = partition,
		.qos = qos,
		.mode = cl_slurm_eviction_mode(mode),
		.within = cl_slurm_item(mode, "WITHIN") || cl_slurm_item(cluster, "WITHIN"),
		.by_priority =
			cl_slurm_item(mode, "PRIORITY") || cl_slurm_item(cluster, "PRIORITY"),
		.oversubscribes = sharing && (*sharing == 'F' || *sharing == 'f'),
		.tier = tier,
		.rank = by_qos ? (int64_t)CL_MIN(cl_slurm_scope(&config->qos, qos)->priority,
		                                 0xffff)
		               : tier,
		.grace = seconds(cl_slurm_setting(model, by_qos ? "qos" : "partition",
		                                  by_qos ? qos : partition, "GraceTime"),
		                 0),
		.exempt_time = exempt_time(config, partition, qos),
	};

	SLURM_EACH_ITEM (name, cl_slurm_setting(model, "qos", qos, "Preempt"))
		class.preempts = cl_syms_with(class.preempts, cl_intern(name));
	class.has_preemptees = (by_qos && (class.preempts.count || class.within)) ||
	                       ((!by_qos || config->preemption.gang) &&
	                        CL_ANY(other, config->partitions.all, other->tier < tier));
	return class;
}
