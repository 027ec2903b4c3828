/* The jobs that an sbatch command would submit. */
#pragma once

#include "base/clock.h"
#include "base/notes.h"
#include "model/model.h"

/* The caller adds these to the model, and frees the vector. */
struct cl_submission {
	CL_VEC(struct cl_job) jobs; /* several for an array or a heterogeneous job */
	struct cl_limit throttle;   /* of an array with "%N"; else its name is 0 */
};

/* Appends the name of the script on sbatch's command line, or nothing if it has none. */
int cl_sbatch_script(const char *line, struct cl_text *name, struct cl_error *);
/*
 * line is split as a shell would split it, and overrides the #SBATCH lines of script, which
 * may be NULL. Defaults come from the model. A job that sbatch would refuse whatever else is queued
 * has the state "rejected", and notes is told why.
 */
int cl_sbatch(struct cl_model *, const char *line, const char *script, cl_time now,
              const struct cl_zone *, struct cl_submission *, struct cl_notes *, struct cl_error *);
