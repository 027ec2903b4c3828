/* Reservations, and what they mean for the jobs that name them. */
#pragma once

#include "import/slurm/machine.h"

/* Now is no earlier than this, which may be CL_UNSET. */
cl_time slurm_last_active_start(const struct slurm_dump *);
/* After the tenants. now is CL_UNSET if it is unknown, as in a log. */
int slurm_emit_reservations(struct slurm_dump *, const struct slurm_machine *, bool is_log,
                            cl_time now, struct cl_error *);

/* Each takes the name of one that may not be in the model. */

/* Whether its jobs must keep to its nodes. */
bool slurm_reservation_confines(const struct cl_model *, cl_sym name);
/* Before when they cannot start, or CL_UNSET. */
cl_time slurm_reservation_opens(const struct cl_model *, cl_sym name);
/* Slurm's words if it would refuse the new job there, else NULL. */
const char *slurm_reservation_refusal(const struct cl_model *, struct slurm_request *);
/* Whether it is on now, confines its jobs, and has fewer nodes than that. */
bool slurm_reservation_is_short(const struct cl_model *, cl_sym name, int64_t nodes, cl_time now);
