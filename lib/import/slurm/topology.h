/* The levels of a topology that a job must stay within. */
#ifndef CL_IMPORT_SLURM_TOPOLOGY_H
#define CL_IMPORT_SLURM_TOPOLOGY_H

#include "import/slurm/request.h"

/* A level's label: the stem for the lowest, then "switch1" and so on up. */
cl_sym slurm_level_label(const char *stem, int level);
/* The top level of a tree, if it has several switches that nothing joins; else 0. */
cl_sym slurm_island_level(const struct cl_model *);
/* The label of the smallest blocks that can hold the job, or of the islands; else 0. */
cl_sym slurm_confining_level(const struct slurm_shaper *, const struct slurm_request *);

#endif
