/* What the nodes have to say about one job, apart from the rules on the job itself. */
#ifndef CL_PLACE_SURVEY_H
#define CL_PLACE_SURVEY_H

#include "place/explain.h"

struct cl_survey {
	enum cl_reason verdict; /* CL_NO_REASON if they could take it */
	CL_VEC(struct cl_finding) findings;
	cl_id_vec nodes;
	cl_blockers blockers;
	uint64_t takes, releases; /* the ledger's settled counts when it was made */
};

/* The job's admission and plan must be released. The survey's vectors are reused. */
void cl_survey(cl_placer *, const struct cl_ask *, struct cl_survey *);
/* A finding's cause in words, which last as long as the model. */
struct cl_blocker cl_blocker_of(const struct cl_ask *, const struct cl_finding *, enum cl_reason);

#endif
