/* sbatch's options, from its command line and from a script's #SBATCH lines. */
#pragma once

#include "import/slurm/request.h"

/* Each is "name", "name=" if it needs a value or "name?" if it may have one; then its letter. */
/* clang-format off */
#define SBATCH_MODELLED(ROW) \
	ROW(SBATCH_ACCOUNT, "account=A") \
	ROW(SBATCH_ARRAY, "array=a") \
	ROW(SBATCH_BEGIN, "begin=b") \
	ROW(SBATCH_CONSTRAINT, "constraint=C") \
	ROW(SBATCH_CPUS_PER_GPU, "cpus-per-gpu=") \
	ROW(SBATCH_CPUS_PER_TASK, "cpus-per-task=c") \
	ROW(SBATCH_DEADLINE, "deadline=") \
	ROW(SBATCH_DEPENDENCY, "dependency=d") \
	ROW(SBATCH_EXCLUDE, "exclude=x") \
	ROW(SBATCH_EXCLUSIVE, "exclusive?") \
	ROW(SBATCH_GPUS, "gpus=G") \
	ROW(SBATCH_GPUS_PER_NODE, "gpus-per-node=") \
	ROW(SBATCH_GPUS_PER_TASK, "gpus-per-task=") \
	ROW(SBATCH_GRES, "gres=") \
	ROW(SBATCH_HOLD, "hold H") \
	ROW(SBATCH_JOB_NAME, "job-name=J") \
	ROW(SBATCH_LICENSES, "licenses=L") \
	ROW(SBATCH_MEM, "mem=") \
	ROW(SBATCH_MEM_PER_CPU, "mem-per-cpu=") \
	ROW(SBATCH_MEM_PER_GPU, "mem-per-gpu=") \
	ROW(SBATCH_MINCPUS, "mincpus=") \
	ROW(SBATCH_NICE, "nice?") \
	ROW(SBATCH_NO_REQUEUE, "no-requeue") \
	ROW(SBATCH_NODELIST, "nodelist=w") \
	ROW(SBATCH_NODES, "nodes=N") \
	ROW(SBATCH_NTASKS, "ntasks=n") \
	ROW(SBATCH_NTASKS_PER_GPU, "ntasks-per-gpu=") \
	ROW(SBATCH_NTASKS_PER_NODE, "ntasks-per-node=") \
	ROW(SBATCH_PARTITION, "partition=p") \
	ROW(SBATCH_PREFER, "prefer=") \
	ROW(SBATCH_PRIORITY, "priority=") \
	ROW(SBATCH_QOS, "qos=q") \
	ROW(SBATCH_RESERVATION, "reservation=") \
	ROW(SBATCH_SEGMENT, "segment=") \
	ROW(SBATCH_SPREAD_SEGMENTS, "spread-segments") \
	ROW(SBATCH_CONSOLIDATE_SEGMENTS, "consolidate-segments") \
	ROW(SBATCH_CONTIGUOUS, "contiguous") \
	ROW(SBATCH_SWITCHES, "switches=") \
	ROW(SBATCH_TIME, "time=t") \
	ROW(SBATCH_UID, "uid=")

#define SBATCH_OPTION(option, spelling) option,
enum slurm_option { SBATCH_MODELLED(SBATCH_OPTION) SBATCH_OPTIONS };
/* clang-format on */

/* A job, or one component of a heterogeneous job. The texts last. */
struct slurm_component {
	const char *value[SBATCH_OPTIONS]; /* NULL if not given; "" for a bare flag */
	cl_syms unmodelled;                /* options that would change where or when it runs */
};

struct slurm_arguments {
	CL_VEC(struct slurm_component) components; /* at least one, after either function */
	const char *script;                        /* its name, or NULL */
};

/* Each overrides what is there already. The caller frees the components. */
int slurm_read_directives(const char *script, struct slurm_arguments *, struct cl_error *);
int slurm_read_arguments(const char *line, struct slurm_arguments *, struct cl_error *);
/* Without its dashes. */
const char *slurm_option_name(enum slurm_option);

/* What sbatch's options and the cluster's defaults come to. */

/* Sets the request's nodes, tasks and amounts. Its partitions must be set. */
int slurm_resolve_job_desc(const struct cl_model *, const struct slurm_component *,
                           struct slurm_request *, struct cl_error *);
/* Returns -1, with an error that names the option. */
int slurm_bad_option(const struct slurm_component *, enum slurm_option, struct cl_error *);
