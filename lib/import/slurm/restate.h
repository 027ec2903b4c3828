/* From records back to Slurm's words, so that a changed setting goes through the importer again. */
#pragma once

#include "import/slurm/fields.h"
#include "model/model.h"

/* A setting of the cluster, a partition or a QoS. */
struct slurm_setting {
	enum slurm_kind kind;
	cl_sym name; /* 0 for the cluster */
	int field;
	const char *value; /* as Slurm prints it; "" if it is not set */
};

/* Its value in the records. */
const char *slurm_setting_value(const struct cl_model *, const struct slurm_setting *);
/* Prints the configuration, partitions, QoS and associations, with the change unless it is NULL. */
void slurm_restate(const struct cl_model *, const struct slurm_setting *change, struct cl_text *);

struct slurm_request_builder;

/* Whether it is to be replayed from an accounting log, which has what it got and not what it asked.
 */
bool slurm_is_logged(const struct cl_job *);
/* Makes the job what the present settings and nodes would have made of its request. */
void slurm_restate_job(struct slurm_request_builder *, struct cl_job *);
