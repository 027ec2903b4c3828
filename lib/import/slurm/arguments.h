/* sbatch's options, from its command line and from a script's #SBATCH lines. */
#ifndef CL_IMPORT_SLURM_ARGUMENTS_H
#define CL_IMPORT_SLURM_ARGUMENTS_H

#include "import/slurm/values.h"

enum slurm_option {
	SBATCH_ACCOUNT,
	SBATCH_ARRAY,
	SBATCH_BEGIN,
	SBATCH_CONSTRAINT,
	SBATCH_CPUS_PER_GPU,
	SBATCH_CPUS_PER_TASK,
	SBATCH_DEADLINE,
	SBATCH_DEPENDENCY,
	SBATCH_EXCLUDE,
	SBATCH_EXCLUSIVE,
	SBATCH_GPUS,
	SBATCH_GPUS_PER_NODE,
	SBATCH_GPUS_PER_TASK,
	SBATCH_GRES,
	SBATCH_HOLD,
	SBATCH_JOB_NAME,
	SBATCH_LICENSES,
	SBATCH_MEM,
	SBATCH_MEM_PER_CPU,
	SBATCH_MEM_PER_GPU,
	SBATCH_MINCPUS,
	SBATCH_NICE,
	SBATCH_NO_REQUEUE,
	SBATCH_NODELIST,
	SBATCH_NODES,
	SBATCH_NTASKS,
	SBATCH_NTASKS_PER_GPU,
	SBATCH_NTASKS_PER_NODE,
	SBATCH_PARTITION,
	SBATCH_PREFER,
	SBATCH_PRIORITY,
	SBATCH_QOS,
	SBATCH_RESERVATION,
	SBATCH_SEGMENT,
	SBATCH_TIME,
	SBATCH_UID,
	SBATCH_OPTIONS,
};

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

#endif
