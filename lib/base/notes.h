/*
 * What a program has to say besides its decisions: detail on records, totals and warnings.
 * Stages get NULL inside a replay and then skip that work; cl_warn and cl_conclude accept NULL.
 */
#pragma once

#include "base/intern.h"
#include "base/text.h"

enum cl_noted { CL_NOTED_JOB, CL_NOTED_NODE, CL_NOTED_TENANT, CL_NOTED_KINDS };

struct cl_notes {
	const char *program;
	struct cl_text totals;         /* members of the summary's totals, without braces */
	CL_VEC(const char *) warnings; /* in order, without repeats */
	CL_VEC(const char *) messages; /* for standard error, and not warnings: see cl_tell */
	enum cl_answer answer; /* what the program found; ledger/verdict.h has the last word */
	CL_VEC(const char *) reasons[CL_NO + 1]; /* the first few reasons for each answer */
	bool is_about_starts;                    /* the answer is whether waiting jobs start */
	cl_sym_vec unmodelled;                   /* see cl_not_emulated */
	struct cl_details *details;
};

void cl_notes_open(struct cl_notes *, const char *program);
void cl_notes_close(struct cl_notes *);

/*
 * Where to write, with base/json.h, the members of the record's object under the program's name.
 * It is valid until the next call. Asking again for the same record adds to its members.
 */
struct cl_text *cl_note(struct cl_notes *, enum cl_noted, cl_id record);
/* Those members, without braces, or NULL if there are none. */
const char *cl_note_find(struct cl_notes *, enum cl_noted, cl_id record, size_t *size);

void cl_warn(struct cl_notes *, const char *format, ...) CL_PRINTF(2, 3);
/* A line for standard error that is no fault of the input, such as why --check says no. */
void cl_tell(struct cl_notes *, const char *format, ...) CL_PRINTF(2, 3);
/* Keeps the worse of this answer and the earlier ones. */
void cl_conclude(struct cl_notes *, enum cl_answer);
/* The same, with the reason that --check gives if that is the verdict. */
void cl_conclude_because(struct cl_notes *, enum cl_answer, const char *format, ...)
	CL_PRINTF(3, 4);
/* Warns that the whole run differs from the real system. No verdict here or downstream is yes. */
void cl_not_emulated(struct cl_notes *, cl_sym what);
