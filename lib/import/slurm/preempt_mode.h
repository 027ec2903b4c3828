/* What the cluster's settings make of a job that is preempted. */
#pragma once

#include "model/model.h"

/* By PreemptType. Without it, whether any QoS has a Preempt list. */
bool cl_slurm_preempts_by_qos(const struct cl_model *);
/* The PreemptMode for jobs of that partition and QoS, with its flags; or NULL. */
const char *cl_slurm_preempt_mode(const struct cl_model *, cl_sym partition, cl_sym qos);
/* CL_NO_MODE for OFF. */
enum cl_eviction_mode cl_slurm_eviction_mode(const char *preempt_mode);
/* Sets the eviction's mode, as far as the job allows it, and the delay after a requeue. */
void cl_slurm_set_mode(const struct cl_model *, const struct cl_job *, enum cl_eviction_mode,
                       struct cl_eviction *);
