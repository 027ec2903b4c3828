/* What records keep under "slurm", typed. Only the files config*.c know the keys. */
#pragma once

#include "base/map.h"
#include "import/slurm/keys.h"
#include "sched/slurm/topology.h"

/* Those whose jobs bf_max_job_* count together. */
enum {
	CL_SLURM_BF_USER,
	CL_SLURM_BF_PARTITION,
	CL_SLURM_BF_ASSOCIATION,
	CL_SLURM_BF_USER_PARTITION,
	CL_SLURM_BF_GROUPS
};

/* SchedulerParameters and the like. A count of 0 means no limit. */
struct cl_slurm_tuning {
	cl_time window, resolution, window_step, least_age;
	cl_time boot; /* when slurmctld started, or CL_UNSET */
	int64_t most_tests, most_starts, most_in_group[CL_SLURM_BF_GROUPS], most_for_array;
	int64_t most_plans, depth; /* in a partition: backfill's plans, and the main pass's tries */
	int64_t most_slots;
	int64_t least_priority;
	int version;   /* 2411 for 24.11 */
	bool is_known; /* the input has the configuration */
	bool plans_once, keeps_running, starts_hetjobs_at_once;
	bool plans_licenses, plans_magnets; /* bf_licenses and bf_allow_magnetic_slot */
	bool backfills, stops_at_limits, least_loaded;
	/* The settings that are not emulated. Those of the second list only move later starts. */
	cl_sym_vec ignored, ignored_in_plans;
};

/* The Preempt settings of the cluster. */
struct cl_slurm_preemption {
	bool is_on, by_qos, gang, has_exempt_time;
	bool is_guess; /* the input lacks PreemptType or PreemptMode */
	bool youngest_first, strict_order, reclaims_licenses;
	double reorder_count, exempt_priority;
};

/* The jobs of one partition and QoS. */
struct cl_slurm_class {
	cl_sym partition, qos;
	cl_syms preempts; /* the QoS's Preempt list */
	enum cl_eviction_mode mode;
	bool within, by_priority; /* the flags WITHIN and PRIORITY */
	bool oversubscribes;      /* its partition has OverSubscribe=FORCE */
	bool has_preemptees;      /* false if no job can be one */
	int64_t tier;
	int64_t rank; /* the lowest is preempted first */
	cl_time grace, exempt_time;
};

enum cl_slurm_factor {
	CL_SLURM_AGE,
	CL_SLURM_ASSOCIATION,
	CL_SLURM_FAIR_SHARE,
	CL_SLURM_JOB_SIZE,
	CL_SLURM_PARTITION_FACTOR,
	CL_SLURM_QOS,
	CL_SLURM_TRES_FACTOR,
	CL_SLURM_FACTORS,
};

typedef CL_VEC(struct cl_slurm_weight) cl_slurm_weights;

/* The Priority settings. */
struct cl_slurm_multifactor {
	bool enabled; /* it is the plugin, and some factor has a weight */
	double weight[CL_SLURM_FACTORS];
	bool normalised[CL_SLURM_FACTORS];
	cl_slurm_weights tres_weights;
	double max_age, dampening;
	cl_time half_life;
	bool adds_running; /* the history is a replay's, and not sshare's, which has their use too
	                    */
	bool favours_small, relative_to_time, accrues_always, fair_tree, depth_oblivious;
	cl_sym default_partition;
};

/* A partition or a QoS. */
struct cl_slurm_scope {
	double priority;                 /* PriorityJobFactor, or the QoS's Priority */
	int64_t tier;                    /* of a partition */
	bool least_loaded;               /* of a partition */
	bool no_reserve, over_partition; /* flags of a QoS */
};

struct cl_slurm_scopes {
	struct cl_map by_name; /* index + 1 */
	CL_VEC(struct cl_slurm_scope) all;
	double highest_priority;
};

/* What a job was submitted with. Each name is 0 if absent. */
struct cl_slurm_job_desc {
	const void *keys, *labels; /* the job's lists that it was read from */
	bool is_read;
	cl_sym partition, qos, account, reservation;
	cl_sym partitions; /* all that it may run in, with commas */
	cl_sym qos_list;   /* likewise, if it names several */
	cl_sym held;       /* the Reason for its hold */
	bool deny_on_limit, awaits_reservation, has_tasks_per_node;
	bool is_uneven; /* its tasks may go on its nodes in any numbers */
	double nice;
	double accrue; /* since when it has gained age, in seconds; NAN for since its submit */
	double memory_per_cpu; /* in MiB, or 0 */
	int64_t cpus_per_task;
	const char *licenses; /* its alternatives, as in "a:2|b", or NULL */
	const char *asked;    /* its TRES before rounding, for cl_slurm_next_weight */
};

/* A running job's allocation on a node. */
struct cl_slurm_end {
	cl_time time;
	cl_id job, node, alloc;
};

typedef CL_VEC(struct cl_slurm_end) cl_slurm_ends;

struct cl_slurm_config {
	const struct cl_model *model;
	struct cl_slurm_tuning tuning;
	struct cl_slurm_multifactor multifactor;
	struct cl_slurm_preemption preemption;
	struct cl_slurm_scopes partitions, qos;
	struct cl_slurm_topologies topologies;
	CL_VEC(struct cl_slurm_job_desc) jobs; /* by job */
	cl_slurm_ends ends;                    /* by time, as foresee.c last listed them */
};

/* Where a limit comes from. */
struct cl_slurm_limit {
	const char *name; /* such as "GrpTRES", or NULL */
	const char *list; /* what a partition's Allow or Deny setting names, or NULL */
	cl_sym qos;
	bool of_association, is_license, is_throttle;
	int64_t height; /* of that association above its users */
};

struct cl_slurm_association {
	double shares, priority;
	bool from_parent; /* its shares are "parent" */
	bool has_no_users;
};

void *cl_slurm_config_open(const struct cl_model *);
void cl_slurm_config_close(void *config);

/* One with Slurm's defaults if the input does not describe it. */
const struct cl_slurm_scope *cl_slurm_scope(const struct cl_slurm_scopes *, cl_sym name);
/* It lasts until a job is added. */
const struct cl_slurm_job_desc *cl_slurm_job_desc(struct cl_slurm_config *, cl_id job);
struct cl_slurm_limit cl_slurm_limit_of(const struct cl_limit *);
struct cl_slurm_association cl_slurm_association_of(const struct cl_tenant *);
/* Not merely drained. */
bool cl_slurm_is_down(const struct cl_node *);
int64_t cl_slurm_node_weight(const struct cl_node *);
/* Whether it stops all other work on its nodes, so that jobs say they wait for maintenance. */
bool cl_slurm_is_maintenance(const struct cl_reservation *);

/* config_preempt.c */
struct cl_slurm_preemption cl_slurm_read_preemption(const struct cl_model *);
struct cl_slurm_class cl_slurm_read_class(const struct cl_slurm_config *, cl_sym partition,
                                          cl_sym qos);
