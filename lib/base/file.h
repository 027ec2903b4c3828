/* Small files that are no part of a stream. */
#ifndef CL_BASE_FILE_H
#define CL_BASE_FILE_H

#include "base/text.h"

/* Appends the whole file. Returns 0 or an errno value, which is EFBIG past limit bytes. */
int cl_file_read(const char *path, size_t limit, struct cl_text *);

#endif
