/* Jobs: a queue if the controller listed any, and otherwise the accounting log as a trace. */
#pragma once

#include "import/slurm/machine.h"

/* The jobs that an id can mean. Zeroed, it knows none. */
struct slurm_ids {
	struct cl_map lists; /* index + 1 in names, by id */
	CL_VEC(slurm_names) names;
	struct cl_map latest; /* the last job so far, by user and title, for "singleton" */
};

/* The job answers to its name, to its number, and to that of its array or heterogeneous job. */
void slurm_ids_add(struct slurm_ids *, cl_sym name, const char *number);
void slurm_ids_free(struct slurm_ids *);

enum slurm_wait { SLURM_LINKED, SLURM_WAITS_FOR_UNKNOWN, SLURM_BAD_DEPENDENCY };

/* Reads "afterok:1(unfulfilled),afterany:5_*" or the like into the job, whose name is set. */
enum slurm_wait slurm_depend(struct cl_model *, struct slurm_ids *, const char *list, cl_sym title,
                             struct slurm_request *, struct cl_job *);
/* Notes an unfinished job, which later singletons of its user and title wait for. */
void slurm_ids_note(struct slurm_ids *, cl_sym user, cl_sym title, cl_sym name);

struct slurm_jobs {
	struct slurm_dump *dump;
	struct slurm_machine *machine;
	bool is_trace;
	bool has_clock;          /* a running job shows the very instant */
	cl_time now;             /* the latest instant that the queue shows, or CL_UNSET */
	struct cl_map throttles; /* by the id of an array */
	struct slurm_ids ids;
	struct slurm_request_builder builder;
	struct slurm_job job, run; /* scratch */
};

/* Drops the rows that cannot be used, and tells the machine of the others. */
void slurm_scan_jobs(struct slurm_jobs *);
/* After the cluster, nodes and tenants. */
int slurm_emit_jobs(struct slurm_jobs *, struct cl_error *);
void slurm_jobs_free(struct slurm_jobs *);
