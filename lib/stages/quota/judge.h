/* What the rules that need no node say of one queued job. */
#ifndef CL_STAGES_QUOTA_JUDGE_H
#define CL_STAGES_QUOTA_JUDGE_H

#include "stages/stage.h"

struct cl_judgement {
	struct cl_ask ask;
	cl_causes causes; /* none if it can be admitted; the vector is used again by the next */
	cl_sym flavor;
	bool borrows;
};

/*
 * Finds the first flavor that can take the job, or with borrow_last, the first that can without
 * borrowing if there is one. It changes nothing.
 */
void cl_judge(struct cl_judgement *, cl_ledger *, cl_id job, bool borrow_last);

/* The grounds for rejection, in the order in which they are looked for. */
enum cl_rejection_ground {
	CL_FOR_ITSELF,   /* no amount of waiting would help */
	CL_FOR_QUEUEING, /* max_submitted or max_requested */
	CL_FOR_EXCESS,   /* a running total is full */
};

bool cl_is_rejected(const struct cl_judgement *, enum cl_rejection_ground);
/* The main reason, and a blocker for each cause in the model's arena. */
enum cl_reason cl_judged_reason(const struct cl_judgement *, cl_blockers *);

#endif
