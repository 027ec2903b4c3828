/* A job whose totals Slurm may split unevenly, on nodes that are not alike. */
#ifndef CL_IMPORT_SLURM_UNEVEN_H
#define CL_IMPORT_SLURM_UNEVEN_H

#include "import/slurm/request.h"

/* How the empty nodes could hold some tasks. */
struct slurm_spread {
	int64_t usable; /* the nodes that could hold one */
	int64_t needed; /* the fewest that hold all, or 0 if they cannot */
};

struct slurm_spread slurm_spread(const struct cl_model *, cl_selectors require,
                                 const struct cl_size *, int64_t tasks);
/* The size of a task that is one of the job's GPUs. */
struct cl_size slurm_size_by_gpu(const struct slurm_request *, int64_t gpus);

#endif
