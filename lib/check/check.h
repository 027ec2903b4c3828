/*
 * A plain verifier of every rule. It reads only the model and shares no code with placement, so a
 * fault there cannot hide itself. It is sound: what some legal order of decisions could have
 * produced is never a violation.
 */
#pragma once

#include "base/notes.h"
#include "model/model.h"

/* What a finding is about: runs that are over, what runs now, this cycle's decisions, or plans. */
enum cl_phase { CL_PAST, CL_PRESENT, CL_DECIDED, CL_PLANNED };

extern const char *const cl_phase_names[];

struct cl_check_finding {
	enum cl_answer answer; /* CL_NO is a violation; CL_MAYBE could not be verified */
	enum cl_phase phase;
	const char *kind; /* of the record: "node" */
	cl_sym name;
	const char *rule;
	cl_time time;        /* the first instant when it holds */
	const char *message; /* whole, with the record and the rule */
};

struct cl_check_options {
	bool history;    /* check finished jobs too, from their start and end */
	bool every_rule; /* hold jobs that have started to the rules that bind only at the start */
	bool loaded;     /* leave out malformed placements, of which the loader has warned */
	const struct cl_selector *jobs; /* judge only these, though all count; or NULL */
	size_t keep; /* how many findings of each answer to keep; the rest are only counted */
};

struct cl_check_verdict {
	size_t violations, doubts;
	size_t jobs; /* that hold, held or plan to hold something */
	CL_VEC(struct cl_check_finding) findings;
	struct cl_arena arena;
};

void cl_check(const struct cl_model *, const struct cl_check_options *, struct cl_check_verdict *);
void cl_verdict_free(struct cl_check_verdict *);

/* Warns of the first few violations in what runs, is assigned or is planned. */
void cl_check_warnings(const struct cl_model *, struct cl_notes *);
