/* One job or gang: its admission, all or nothing, or why it waits or is rejected. */
#ifndef CL_STAGES_QUOTA_ADMIT_H
#define CL_STAGES_QUOTA_ADMIT_H

#include "stages/quota/judge.h"

/* What is to be said of a job once the trial that it was judged in is over. */
struct cl_ruling {
	cl_id job;
	enum cl_reason reason;
	cl_blockers blockers;
	const char *slurm_reason;
	bool borrows;
};

/* Zeroed but for the first two. */
struct cl_admitter {
	const struct cl_run *run;
	bool borrow_last;
	struct cl_judgement judgement;
	CL_VEC(struct cl_ruling) rulings;
	cl_id_vec members;
	cl_id_vec doomed; /* see cl_reject_doomed */
	int64_t admitted, rejected;
};

enum cl_admission_outcome { CL_LET_IN, CL_MUST_BORROW, CL_KEPT_WAITING, CL_TURNED_OUT };

/* Whether it is clquota's to decide: queued, asked about, and not bound to a plan. */
bool cl_awaits_admission(const struct cl_run *, cl_id job);
/* Dooms the job if there is that ground to. */
void cl_screen(struct cl_admitter *, cl_id job, enum cl_rejection_ground);
/* Admits the job with its gang. On CL_MUST_BORROW nothing has changed. */
enum cl_admission_outcome cl_try_admission(struct cl_admitter *, cl_id job, bool may_borrow);
/* Says why a job or gang of a fifo tenant waits behind another. */
void cl_hold_behind(struct cl_admitter *, cl_id job, cl_id first);
/* Rejections are made together, since each one makes the accounts count the queue again. */
void cl_reject_doomed(struct cl_admitter *);
void cl_admitter_close(struct cl_admitter *);

#endif
