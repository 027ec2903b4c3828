/* Jobs: a queue if the controller listed any, and otherwise the accounting log as a trace. */
#ifndef CL_IMPORT_SLURM_JOBS_H
#define CL_IMPORT_SLURM_JOBS_H

#include "import/slurm/dependency.h"
#include "import/slurm/machine.h"

struct slurm_jobs {
	struct slurm_dump *dump;
	struct slurm_machine *machine;
	bool is_trace;
	cl_time now;             /* the latest instant that the queue shows, or CL_UNSET */
	struct cl_map throttles; /* by the id of an array */
	struct slurm_ids ids;
	struct slurm_shaper shaper;
	struct slurm_job job, run; /* scratch */
};

/* Drops the rows that cannot be used, and tells the machine of the others. */
void slurm_survey_jobs(struct slurm_jobs *);
/* After the cluster, nodes and tenants. */
int slurm_emit_jobs(struct slurm_jobs *, struct cl_error *);
void slurm_jobs_free(struct slurm_jobs *);

#endif
