/* Lines of words for a terminal. Whatever a name holds, it stays text. */
#pragma once

#include "ledger/ledger.h"
#include "why/site.h"

/* How many names a list has before "and 4 more". */
enum { CL_NAMED = 3 };

struct cl_page {
	const cl_ledger *ledger;
	struct cl_stream *stream; /* for what earlier programs noted */
	const struct cl_site *site;
	struct cl_notes *notes;
	struct cl_text *out;
	struct cl_text line; /* the one being written */
	bool colour, all;
};

/* Adds to the line. In the format, {job} and {tenant} stand for the reader's own words. */
void cl_say(struct cl_page *, const char *format, ...) CL_PRINTF(2, 3);
void cl_say_terms(struct cl_page *, const char *words);
/* Its name, or "job 7 (sweep)" where that is a number. */
void cl_say_job(struct cl_text *, const cl_ledger *, cl_id job);
/* Its Slurm name, or 0. */
cl_sym cl_nickname(const struct cl_job *);
/* "a, b, c and 4 more". An array is one item, and so is a workload unless most is SIZE_MAX. */
void cl_say_names(struct cl_text *, const cl_ledger *, enum cl_kind, cl_ids, size_t most);
/* The nodes, after the words in before; nothing if there are none. */
void cl_say_placement(struct cl_page *, const char *before, const struct cl_placement *);
/* "4 cpu, 8Gi memory". */
void cl_say_amounts(struct cl_text *, cl_amounts, int64_t times);
/* "in 5m, at 10:00", "now" or "5m ago, at 10:00". */
void cl_say_instant(struct cl_page *, cl_time);
/* A line with what clwhen forecast for the job, if it did. */
void cl_say_likely_start(struct cl_page *, cl_id job, bool several);
/* What a pod's containers ask for, and why its request differs. False if it does not. */
bool cl_say_request_parts(struct cl_page *, const struct cl_job *, const char *before);
void cl_end_line(struct cl_page *, int indent);
/* Ends the line as a heading, after a blank line unless it is the first. */
void cl_end_heading(struct cl_page *);
/* A line for each unmodelled rule of the job and nodes; or for CL_NONE, of the whole input. */
void cl_say_unmodelled(struct cl_page *, cl_id job, cl_ids nodes);

static inline size_t
cl_most_names(const struct cl_page *page)
{
	return page->all ? SIZE_MAX : CL_NAMED;
}
