/* One job or gang: its admission, all or nothing, or why it waits or is rejected. */
#pragma once

#include "stages/stage.h"

/* What the rules that need no node say of one queued job. */
struct cl_judgement {
	struct cl_query query;
	cl_causes causes; /* none if it can be admitted; the vector is used again by the next */
	cl_sym flavor;
	bool borrows;
};

/*
 * Finds the first flavor that can take the job, or with borrow_last, the first that can without
 * borrowing if there is one. It changes nothing.
 */
void cl_judge(struct cl_judgement *, cl_ledger *, cl_id job, bool borrow_last);

/* The reasons for rejection, in the order in which they are looked for. */
enum cl_rejection {
	CL_FOR_ITSELF,   /* no amount of waiting would help */
	CL_FOR_QUEUEING, /* max_submitted or max_requested */
	CL_FOR_EXCESS,   /* a running total is full */
};

bool cl_is_rejected(cl_placer *, const struct cl_judgement *, enum cl_rejection);
/* The main reason, and a blocker for each cause in the model's arena. */
enum cl_reason cl_judged_reason(const struct cl_judgement *, cl_blockers *);

/* What is to be said of a job once the trial that it was judged in is over. */
struct cl_decision {
	cl_id job;
	enum cl_reason reason;
	cl_blockers blockers;
	const char *words; /* the emulated scheduler's, or NULL */
	bool borrows;
};

/* Zeroed but for the first two. */
struct cl_admitter {
	const struct cl_run *run;
	bool borrow_last;
	struct cl_judgement judgement;
	CL_VEC(struct cl_decision) decisions;
	cl_id_vec members;
	cl_id_vec to_reject; /* see cl_reject_marked */
	int64_t admitted, rejected;
};

enum cl_admission_outcome { CL_WAS_ADMITTED, CL_MUST_BORROW, CL_KEPT_WAITING, CL_WAS_REJECTED };

/* Whether it is clquota's to decide: queued, asked about, and not bound to a plan. */
bool cl_awaits_admission(const struct cl_run *, cl_id job);
/* Marks the job for rejection if that reason applies. */
bool cl_screen(struct cl_admitter *, cl_id job, enum cl_rejection);
/* Admits the job with its gang. On CL_MUST_BORROW nothing has changed. */
enum cl_admission_outcome cl_try_admission(struct cl_admitter *, cl_id job, bool may_borrow);
/* Says why a job or gang of a fifo tenant waits behind another. */
void cl_hold_behind(struct cl_admitter *, cl_id job, cl_id first);
/* Rejections are made together, since each one makes the accounts count the queue again. */
void cl_reject_marked(struct cl_admitter *);
void cl_admitter_close(struct cl_admitter *);

/* On each tenant with a quota and in the totals, with warnings of keys that have no effect. */
void cl_note_standings(cl_ledger *, struct cl_notes *);
