/* Which jobs could be the reason that a rule about neighbours refuses another. */
#ifndef CL_RULES_BEARING_H
#define CL_RULES_BEARING_H

#include "ledger/ledger.h"

/* Whether an anti-affinity of either job, or the first one's spread, counts the other. */
bool cl_bears_on(const cl_ledger *, cl_id job, cl_id other);

#endif
