/* Slurm's records in Slurm's words. */
#pragma once

#include "why/page.h"

/* A line with its user, partition, account and QoS, and its age unless that is 0. False if none. */
bool cl_say_submission(struct cl_page *, const struct cl_job *, cl_time age);
/* A Slurm job's features, as --constraint has them: "a&b|c". */
cl_sym cl_features_of(const struct cl_job *);

/* Whose a Slurm limit is. Names that it lacks are 0. */
struct cl_setting {
	cl_sym scope; /* partition, qos, account or array; 0 for a licence */
	cl_sym name, user, partition;
	const char *key; /* "MaxTRESPU" */
	bool is_derived; /* its amount is not the one that is set */
};

struct cl_setting cl_setting_of(const struct cl_limit *);
/* A job that asks only for a total of GPUs has a task for each. */
bool cl_tasks_are_gpus(const struct cl_job *);
