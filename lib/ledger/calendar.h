/* The reservations that still matter, in order of time. */
#pragma once

#include "ledger/ledger.h"

/*
 * Those that are not over and start before that instant, with all that recur, float or bind a job.
 * The list lasts until the clock moves or a reservation is added.
 */
cl_ids cl_reservations_before(cl_ledger *, cl_time);

static inline const struct cl_reservation *
cl_reservation_at(const cl_ledger *ledger, cl_id reservation)
{
	return &ledger->model->reservations.at[reservation];
}
