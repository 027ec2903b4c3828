/* clfeas: where each waiting job fits now, and why not elsewhere. */
#pragma once

#include "stages/stage.h"

enum { CL_MOST_COUNTED = 1000000 };

/*
 * Adds and places copies of the job until one is refused, inside a trial that the caller rolls
 * back. A waiting job gives up what it holds first, and so is one of those counted.
 */
int64_t cl_count_copies(const struct cl_run *, cl_id job, cl_id *refused);
