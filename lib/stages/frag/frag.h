/* clfrag. */
#ifndef CL_STAGES_FRAG_FRAG_H
#define CL_STAGES_FRAG_FRAG_H

#include "stages/stage.h"

extern const struct cl_stage cl_frag_stage;

#endif
