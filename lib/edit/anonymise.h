/* A stream for a bug report: the same decisions, and none of the names. */
#pragma once

#include "stream/stream.h"

/*
 * Appends the records to out, and to names what each pseudonym stands for. The model's devices are
 * changed, so it is of no further use.
 */
int cl_anonymise(struct cl_stream *, struct cl_text *out, struct cl_text *names, struct cl_error *);
