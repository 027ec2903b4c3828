/* The reader's own words: those of the system that the records came from. */
#pragma once

#include "model/model.h"

enum cl_system { CL_NO_SYSTEM, CL_KUBERNETES, CL_SLURM };

/* Each is singular, and takes an "s". */
struct cl_terms {
	enum cl_system system;
	const char *job;    /* job, pod */
	const char *tenant; /* tenant, namespace, queue, account */
	const char *family; /* workload, array */
};

/* It looks at every job, so ask once. */
struct cl_terms cl_terms_of(const struct cl_model *);
/*
 * What the job is one of, or 0: a pod's workload, "shop/Deployment/web", or a Slurm array's id.
 * Only pods that are known to have the same owner share one.
 */
cl_sym cl_family_of(const struct cl_job *);
