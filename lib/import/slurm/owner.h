/* Whose a Slurm job is: the tenant and labels by which limits find it. */
#pragma once

#include "model/model.h"

/* The owner, with its user and the label "account", in that partition and QoS. Either may be 0. */
const struct cl_owner *cl_slurm_owner_in(const struct cl_model *, struct cl_owner, cl_sym partition,
                                         cl_sym qos);
