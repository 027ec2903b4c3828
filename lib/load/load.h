/* The one loader: any number of files, in any formats, become one stream. */
#pragma once

#include "import/options.h"
#include "stream/stream.h"

#define CL_DEFAULT_MAX_RECORDS INT64_C(20000000)
#define CL_DEFAULT_MAX_BYTES (INT64_C(16) << 30)

struct cl_load;

/*
 * Starts to fill an empty stream. Warnings go to notes. NULL, with an error, for a bad time zone
 * or format. The options are copied.
 */
struct cl_load *cl_load_open(struct cl_stream *, const struct cl_import_options *,
                             struct cl_notes *, struct cl_error *);
/* Each reads one file to its end. The name is for messages. */
int cl_load_fd(struct cl_load *, int fd, const char *name, struct cl_error *);
int cl_load_memory(struct cl_load *, const char *bytes, size_t size, const char *name,
                   struct cl_error *);
/* Resolves names and checks the whole. Only then is the model ready. */
int cl_load_finish(struct cl_load *, struct cl_error *);
struct cl_load_totals cl_load_totals(const struct cl_load *);
/* So far, with copies counted. */
int64_t cl_load_records(const struct cl_load *);
/* The stream lives on. NULL is allowed. */
void cl_load_close(struct cl_load *);

/* The names that options.format takes; NULL past the last. */
const char *cl_load_format(size_t index);
