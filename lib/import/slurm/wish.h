/* What sbatch's options and the cluster's defaults come to. */
#ifndef CL_IMPORT_SLURM_WISH_H
#define CL_IMPORT_SLURM_WISH_H

#include "import/slurm/arguments.h"
#include "import/slurm/request.h"

/* Sets the request's nodes, tasks and amounts. Its partitions must be set. */
int slurm_size_wish(const struct cl_model *, const struct slurm_component *, struct slurm_request *,
                    struct cl_error *);
/* Returns -1, with an error that names the option. */
int slurm_bad_option(const struct slurm_component *, enum slurm_option, struct cl_error *);

#endif
