/* A job's row, read into numbers. */
#ifndef CL_IMPORT_SLURM_JOB_ROW_H
#define CL_IMPORT_SLURM_JOB_ROW_H

#include "import/slurm/dump.h"
#include "import/slurm/request.h"

enum slurm_phase { SLURM_PENDING, SLURM_RUNNING, SLURM_SUSPENDED, SLURM_COMPLETING, SLURM_ENDED };

/* Times that the row does not give are CL_UNSET. */
struct slurm_job {
	const struct slurm_row *row;
	const char *state;  /* Slurm's word, in full */
	const char *reason; /* or NULL */
	enum slurm_phase phase;
	enum cl_state outcome; /* once it has ended */
	cl_time submit, eligible, accrue, start, end, deadline, evaluated, elapsed, suspended;
	int64_t priority;          /* or CL_UNSET */
	bool has_partitions_limit; /* its time limit is that of a partition not in the input */
	bool gpus_unknown;
	slurm_names hosts; /* kept from one read to the next: free it after the last */
	struct slurm_request request;
};

/* NULL, or why the row cannot be used. */
const char *slurm_job_read(const struct slurm_dump *, const struct slurm_row *, struct slurm_job *);

static inline bool
slurm_holds_nodes(const struct slurm_job *job)
{
	return job->row->kind == SLURM_JOB && job->phase != SLURM_PENDING &&
	       job->phase != SLURM_ENDED;
}

#endif
