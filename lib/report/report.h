/* clreport's tables, of one stream or of several runs. */
#pragma once

#include "report/table.h"
#include "stream/stream.h"

/* by is a list of keys, or NULL. tables is a list of names, or NULL for the usual ones. */
struct cl_report_request {
	const char *by, *tables;
	bool for_people;
	bool all;                 /* people want every row and table */
	struct cl_stream *stream; /* of a single run */
};

int cl_report(const struct cl_view *, const struct cl_report_request *, cl_tables *,
              struct cl_error *);

struct cl_compared {
	struct cl_view view;
	struct cl_stream *stream;
	const char *file;
	const char *label; /* runs with the same one are seeds of one policy; or NULL */
};

/* The cycle that it was replayed with, or else its file. */
cl_sym cl_run_name(const struct cl_compared *);
/* The few figures that matter, as rows of a "value" and words "about" it. */
struct cl_table *cl_main_figures(const struct cl_view *, struct cl_stream *, cl_tables *);

/* Two snapshots are before and after.
 * Otherwise the first run's policy is the baseline. The notes' answer is no if a policy starves a
 * group. */
int cl_compare(const struct cl_compared *, size_t count, const struct cl_report_request *,
               cl_tables *, struct cl_notes *, struct cl_error *);

/* Whether a list of names, separated by commas, has this one. */
bool cl_lists(const char *list, const char *name);
/* Fails unless every name in the option's list is one of these, which end with NULL. */
int cl_know_names(const char *option, const char *list, const char *const *names,
                  struct cl_error *);
