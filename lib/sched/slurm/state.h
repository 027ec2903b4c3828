/* What Slurm's two schedulers share.  */
#pragma once

#include "sched/slurm/config.h"
#include "stages/stage.h"

/* When Slurm looks at a cause, in the order in which it does. */
enum cl_slurm_check {
	CL_SLURM_ELIGIBLE,  /* holds, begin times, dependencies and array throttles */
	CL_SLURM_PARTITION, /* the partition's own limits */
	CL_SLURM_JOB_COUNT, /* job counts and wall time, before it looks for nodes */
	CL_SLURM_LICENSES,
	CL_SLURM_TRES, /* amounts, once it has chosen nodes */
	CL_SLURM_PASSES,
};

struct cl_slurm_refusal {
	enum cl_slurm_check check;
	const char *reason; /* such as "QOSGrpGRES"; NULL if there is no cause */
};

/* Of the causes that cl_job_max_tasks gave, the one that Slurm would name. */
struct cl_slurm_refusal cl_slurm_first_refusal(struct cl_slurm_config *, const struct cl_query *,
                                               const cl_causes *);

/* What Slurm's own record of a waiting job would say. */
struct cl_slurm_job {
	const char *reason;      /* or NULL */
	bool is_firm;            /* "Priority" does not take the reason's place */
	const char *unpreempted; /* why it preempts nobody, or NULL */
	bool was_limited,
		is_cleared; /* backfill found a limit in one entry; and none in the last */
	cl_time start;      /* expected, or CL_FOREVER */
	cl_ids nodes;       /* kept for it from then; none if the estimate binds nothing */
	int64_t priority;   /* of the entry being tried, if the queue was weighed */
};

struct cl_slurm_partition {
	cl_sym name;
	const uint64_t *nodes;
	int64_t tier;
	bool least_loaded;
};

typedef CL_LIST(struct cl_slurm_partition) cl_slurm_partitions;

/* A job in one of its partitions and QoS. */
struct cl_slurm_entry {
	cl_id job, leader; /* leader is the first task of its array, or the job */
	const struct cl_slurm_partition *partition;
	const struct cl_owner *owner;
	const struct cl_reservation *magnet; /* that it is tried in without naming it, or NULL */
	int64_t priority;
	cl_sym qos; /* that it is weighed with, or 0 for the job's */
	int choice; /* its number among the job's entries */
};

struct cl_slurm {
	const struct cl_run *run;
	cl_ledger *ledger;
	struct cl_slurm_config *config;
	const uint64_t *open;                     /* the nodes that are neither down nor drained */
	int64_t *weights;                         /* by node */
	struct cl_map job_index, partition_index; /* index + 1, in the next two */
	CL_VEC(struct cl_slurm_job) jobs;
	CL_VEC(cl_slurm_partitions) partition_lists;
	cl_id_vec waited;                       /* the jobs to explain, if the run does */
	CL_VEC(struct cl_slurm_entry) entries;  /* in order: see queue.h */
	const struct cl_slurm_entry *attracted; /* the one being tried, if it has a magnet */
	uint64_t starts;                        /* how many there have been */
	uint64_t ends_starts;      /* that plus 1, when the config's ends were last listed */
	uint64_t *ready;           /* scratch: a set of nodes */
	struct cl_map class_index; /* index + 1, by partition and QoS */
	CL_VEC(const struct cl_slurm_class *) classes;
	cl_id_vec suspended;              /* or were, earlier in the run */
	struct cl_slurm_victims *victims; /* during the passes, if the cluster preempts */
	cl_causes causes;
	struct cl_arena arena; /* for the whole run */
};

void cl_slurm_open(struct cl_slurm *, struct cl_slurm_config *, const struct cl_run *);
void cl_slurm_close(struct cl_slurm *);
/* The pointer lasts until the next call for a new job. */
struct cl_slurm_job *cl_slurm_job(struct cl_slurm *, cl_id job);
void cl_slurm_say(struct cl_slurm *, cl_id job, const char *reason, bool is_firm);
/* The job's partitions, highest tier first. A job that names none has one with every node. */
cl_slurm_partitions cl_slurm_partitions_of(struct cl_slurm *, cl_id job);
/* The nodes of a job that names all of them with --nodelist, or NULL. */
const struct cl_node_set *cl_slurm_named_nodes(const struct cl_slurm *, cl_id job);
/* What the job rules say of starting it now. */
struct cl_slurm_refusal cl_slurm_judge(struct cl_slurm *, cl_id job);
/* Whether the job is tested but given no nodes, for its low priority or short wait. */
bool cl_slurm_may_not_reserve(struct cl_slurm *, cl_id job);
/* A set of nodes to be freed: a copy, or empty for NULL. */
uint64_t *cl_slurm_nodes(const struct cl_slurm *, const uint64_t *from);
bool cl_slurm_within(const struct cl_slurm *, const uint64_t *some, const uint64_t *all);

/* One pass of each scheduler. Both return how many jobs they started. */
size_t cl_slurm_main_pass(struct cl_slurm *);
size_t cl_slurm_backfill_pass(struct cl_slurm *);
/* Gives the jobs beyond the window the estimates of Slurm's longest one. They bind nothing. */
void cl_slurm_look_further(struct cl_slurm *);

/* The hooks of the emulation of Slurm. Each config is a struct cl_slurm_config. */

/* priority.c: the multifactor plugin. Without weights, each job keeps its own priority. */
void cl_slurm_prioritize(void *config, const struct cl_run *, cl_ids jobs, int64_t *priorities);
/* The same for entries, whose priorities it replaces. */
void cl_slurm_weigh(struct cl_slurm_config *, cl_ledger *, struct cl_slurm_entry *, size_t count);

/* queue.c */
void cl_slurm_order(void *config, const struct cl_run *);

/* schedule.c */
/* Starts what Slurm would. The other jobs get a Reason, and a plan at Slurm's expected start. */
void cl_slurm_schedule(void *config, const struct cl_run *);

/* explain.c: sets a reason on each of these jobs, in queue order, that has not started. */
void cl_slurm_explain(struct cl_slurm *, cl_ids waited);
