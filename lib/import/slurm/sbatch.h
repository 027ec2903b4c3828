/* The jobs that an sbatch command would submit. */
#ifndef CL_IMPORT_SLURM_SBATCH_H
#define CL_IMPORT_SLURM_SBATCH_H

#include "base/notes.h"
#include "model/model.h"

/* The caller adds these to the model, and frees the vector. */
struct cl_submission {
	CL_VEC(struct cl_job) jobs; /* several for an array or a heterogeneous job */
	struct cl_limit throttle;   /* of an array with "%N"; else its name is 0 */
};

/* Appends the name of the script that the arguments give, or nothing if they give none. */
int cl_sbatch_script(const char *arguments, struct cl_text *name, struct cl_error *);
/*
 * arguments are split as a shell would split them, and override the #SBATCH lines of script, which
 * may be NULL. Defaults come from the model. A job that sbatch would refuse whatever else is queued
 * has the state "rejected", and notes is told why.
 */
int cl_sbatch(struct cl_model *, const char *arguments, const char *script, cl_time now,
              struct cl_submission *, struct cl_notes *, struct cl_error *);

#endif
