/* clpack --fewest. */
#ifndef CL_STAGES_PACK_FEWEST_H
#define CL_STAGES_PACK_FEWEST_H

#include "place/repack/effort.h"
#include "stages/stage.h"

void cl_pack_fewest(const struct cl_run *, const struct cl_search_limits *);

#endif
