/* What the rules about reservations share. */
#pragma once

#include "ledger/calendar.h"
#include "rules/rules.h"

/* Whether it is for the job, if that starts then. */
bool cl_reservation_admits(const struct cl_reservation *, const struct cl_job *, cl_time start);
/* Whether the job must start during it, and keep to its parts. */
bool cl_reservation_binds(const struct cl_reservation *, const struct cl_job *);
/* Clears the nodes that it has whole, or of which it has a part that the job would not leave. */
void cl_remove_reserved(cl_ledger *, const struct cl_reservation *, const struct cl_job *,
                        uint64_t *nodes);

/* Those that may bear on the job in its window. */
cl_ids cl_reservations_near(const struct cl_query *);

/* Whether it admits no job at all. */
static inline bool
cl_is_maintenance(const struct cl_reservation *reservation)
{
	return !reservation->users && !reservation->open_to && !reservation->binds &&
	       !cl_has_bounds(reservation);
}

/* reserved_part.c */

struct cl_unreserved {
	cl_sum amount;     /* CL_PLENTY if no reservation has any */
	cl_id reservation; /* one that has some, or CL_NONE */
};

/*
 * What stays open to the job throughout its window, of a node's resource or, for CL_NONE, of one
 * that the cluster counts. capacity is all that there is.
 */
struct cl_unreserved cl_unreserved(const struct cl_query *, cl_id node, size_t resource,
                                   cl_sum capacity);
