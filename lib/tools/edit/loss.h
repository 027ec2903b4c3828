/* Whether the jobs on some nodes would find other places if those nodes went. */
#ifndef CL_TOOLS_EDIT_LOSS_H
#define CL_TOOLS_EDIT_LOSS_H

#include "ledger/outage.h"
#include "place/place.h"

enum cl_loss_kind {
	CL_LOSS_QUICK, /* a failure that leaves the nodes' records alone, and gives no reasons */
	CL_LOSS_FAILURE,
	CL_LOSS_DRAIN, /* within budgets */
	CL_LOSS_REMOVAL,
};

struct cl_fate {
	cl_id job;
	cl_id node;      /* where it starts again, or CL_NONE */
	const char *why; /* why it does not, or NULL */
};

struct cl_rehearsal {
	enum cl_answer answer;
	CL_VEC(struct cl_fate) fates; /* of each job that is stopped, or that a budget keeps */
	size_t stranded, kept;        /* kept, by budgets, is a part of stranded */
};

/* Changes nothing. Jobs that were waiting already are left out of it. */
void cl_rehearse_loss(cl_placer *, cl_ids nodes, enum cl_loss_kind, struct cl_rehearsal *);

struct cl_loss_survey {
	const char *label; /* "node", or a node label */
	cl_ids only;       /* the domains of these nodes, unless it is empty */
	bool json, all;
};

/* Appends a report on the loss of each domain in turn, and concludes whether all are survived. */
int cl_report_survival(cl_placer *, const struct cl_loss_survey *, struct cl_notes *,
                       struct cl_text *, struct cl_error *);

#endif
