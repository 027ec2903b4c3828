/* What hard spread shares with the score for soft spread. */
#ifndef CL_RULES_SPREAD_H
#define CL_RULES_SPREAD_H

#include "ledger/tally.h"
#include "rules/rules.h"

/* The tasks that one of the job's spread terms counts, on the nodes that it counts. */
const struct cl_tally *cl_spread_tally(const struct cl_ask *, const struct cl_spread *);
/* Clears the nodes that lack the label of any soft term, or of any hard one. */
void cl_spread_keep_labelled(const struct cl_ask *, bool soft, uint64_t *nodes);
/* Adds " by zone" or " by node". */
void cl_text_by(struct cl_text *, cl_sym key);

#endif
