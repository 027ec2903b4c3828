/* Whether the jobs on some nodes would find other places if those nodes went. */
#pragma once

#include "ledger/outage.h"
#include "ledger/verdict.h"
#include "place/place.h"
#include "roll/roll.h"

enum cl_loss_kind {
	CL_LOSS_QUICK, /* a failure that leaves the nodes' records alone, and gives no reasons */
	CL_LOSS_FAILURE,
	CL_LOSS_DRAIN, /* waiting on budgets */
	CL_LOSS_REMOVAL,
};

struct cl_drain_simulation {
	enum cl_answer answer;
	CL_VEC(struct cl_job_outcome) outcomes; /* of jobs stopped, or kept by a budget */
	size_t stranded;
	bool by_chance; /* they are of one order in which it goes wrong, and others go right */
	cl_unmodelled_vec unmodelled; /* of those jobs, and the nodes that they leave and take */
};

/* Changes nothing. Jobs that were waiting already are left out of it. */
void cl_simulate_loss(cl_placer *, cl_ids nodes, enum cl_loss_kind, struct cl_drain_simulation *);

void cl_drain_simulation_free(struct cl_drain_simulation *);

struct cl_survival_options {
	const char *label; /* "node", or a node label */
	cl_ids only;       /* the domains of these nodes, unless it is empty */
	bool json, all;
};

/* Appends a report on the loss of each domain in turn, and concludes whether all are survived. */
int cl_report_survival(cl_placer *, const struct cl_survival_options *, struct cl_notes *,
                       struct cl_text *, struct cl_error *);
