/* What clquota shows of each tenant: what is its own, borrowed, lent and revocable. */
#ifndef CL_STAGES_QUOTA_STANDING_H
#define CL_STAGES_QUOTA_STANDING_H

#include "ledger/ledger.h"

/* On each tenant with a quota and in the totals, with warnings of keys that have no effect. */
void cl_note_standings(cl_ledger *, struct cl_notes *);

#endif
