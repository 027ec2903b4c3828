/* Slurm's Reason words for what the rules refuse. */
#ifndef CL_PLACE_SLURM_REASON_H
#define CL_PLACE_SLURM_REASON_H

#include "rules/rules.h"

/* When Slurm looks at a cause, in the order in which it does. */
enum cl_slurm_check {
	CL_SLURM_ELIGIBLE,  /* holds, begin times, dependencies and array throttles */
	CL_SLURM_PARTITION, /* the partition's own limits */
	CL_SLURM_JOB_COUNT, /* job counts and wall time, before it looks for nodes */
	CL_SLURM_LICENSES,
	CL_SLURM_TRES, /* amounts, once it has chosen nodes */
	CL_SLURM_PASSES,
};

struct cl_slurm_verdict {
	enum cl_slurm_check check;
	const char *reason; /* such as "QOSGrpGRES"; NULL if there is no cause */
};

/* Of the causes that cl_job_room gave, the one that Slurm would name. */
struct cl_slurm_verdict cl_slurm_verdict(const struct cl_ask *, const cl_causes *);

#endif
