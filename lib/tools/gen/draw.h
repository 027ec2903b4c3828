/* Random draws in integer arithmetic alone, so that no maths library can change a workload. */
#ifndef CL_TOOLS_GEN_DRAW_H
#define CL_TOOLS_GEN_DRAW_H

#include "base/random.h"

/* From least to most, both included. */
int64_t cl_draw_between(struct cl_random *, int64_t least, int64_t most);
/* True this many times in a thousand. */
bool cl_draw_chance(struct cl_random *, int64_t per_thousand);
/* Exponential with this mean. */
int64_t cl_draw_exponential(struct cl_random *, int64_t mean);
/* From least, which is positive, to most, with every doubling equally likely. */
int64_t cl_draw_wide(struct cl_random *, int64_t least, int64_t most);
/* Below count; the low numbers are the common ones, roughly by Zipf's law. */
int64_t cl_draw_skewed(struct cl_random *, int64_t count);

#endif
