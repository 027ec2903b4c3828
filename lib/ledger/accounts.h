/* What tenants and limits have been charged. The ledger reports each hold, and undoes the same way.
 */
#ifndef CL_LEDGER_ACCOUNTS_H
#define CL_LEDGER_ACCOUNTS_H

#include "ledger/ledger.h"

void cl_accounts_open(cl_ledger *);
void cl_accounts_close(cl_ledger *);
/*
 * sign is 1 just after the hold is linked to its job, and -1 just before it is unlinked. When the
 * epoch has changed, the accounts recount from the ledger's holds before they next answer.
 */
void cl_accounts_apply(cl_ledger *, const struct cl_hold *, int sign);

#endif
