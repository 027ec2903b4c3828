/* Scorers: which of the nodes that fit is best. A scorer is one file and one row of cl_scorers. */
#ifndef CL_PLACE_SCORE_H
#define CL_PLACE_SCORE_H

#include "rules/rules.h"

struct cl_scorer {
	const char *name;
	bool reads_terms; /* its score depends on the job's terms or traits, and not only its size
	                   */
	/* Optional: state that lasts while the placer and the epoch do. */
	void *(*open)(cl_ledger *);
	void (*close)(void *state);
	/*
	 * From 0 to CL_TOP_SCORE, for one more task on a node that has the resources for it. Higher
	 * wins, and ties go to the earlier node. Scores are cached, so one may depend only on the
	 * job's shape and on that node's record and present holds.
	 */
	int32_t (*score)(void *state, const struct cl_ask *, cl_id node);
	/* Optional: the device for a task that shares one, or -1 to leave it to the ledger. */
	int (*device)(void *state, const struct cl_ask *, cl_id node);
};

enum { CL_TOP_SCORE = 1000000000 };

/* Ends with NULL. The first is the default. */
extern const struct cl_scorer *const cl_scorers[];

/* For option tables. */
const char *cl_scorer_name(size_t index);

#endif
