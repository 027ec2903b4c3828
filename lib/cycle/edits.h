/* What an outside command changed besides its decisions. Each such edit lasts, or is an error. */
#ifndef CL_CYCLE_EDITS_H
#define CL_CYCLE_EDITS_H

#include "base/map.h"
#include "ledger/ledger.h"

/*
 * Makes the answer's edits in the ledger. A policy may add rules, but never lift those of the
 * input, so authored remembers from cycle to cycle which keys it has set.
 *
 * In a trial the answer is one that a later step may change again: an edit that is not allowed is
 * then left out, and nothing is remembered.
 */
int cl_adopt_edits(cl_ledger *, const struct cl_model *answer, struct cl_map *authored,
                   struct cl_error *);

#endif
