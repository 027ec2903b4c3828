/* Slurm's dependency lists, as a job's "after". */
#ifndef CL_IMPORT_SLURM_DEPENDENCY_H
#define CL_IMPORT_SLURM_DEPENDENCY_H

#include "import/slurm/request.h"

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

#endif
