/* The --json forms of Slurm's commands, from schema v0.0.38 to v0.0.43. */
#ifndef CL_IMPORT_SLURM_JSON_H
#define CL_IMPORT_SLURM_JSON_H

#include "import/slurm/dump.h"

/* False if the object is not Slurm's. list is as for an importer's object function. */
bool slurm_read_json(struct slurm_dump *, const json_t *object, const char *list, struct cl_origin);

#endif
