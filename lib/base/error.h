/* Errors: the innermost layer says what went wrong, and each caller adds where. */
#ifndef CL_BASE_ERROR_H
#define CL_BASE_ERROR_H

#include "base/base.h"

struct cl_error {
	char text[1024];
};

/* Both return -1. A prefix is joined to the text with ": ". */
int cl_error_set(struct cl_error *, const char *format, ...) CL_PRINTF(2, 3);
int cl_error_prefix(struct cl_error *, const char *format, ...) CL_PRINTF(2, 3);

#endif
