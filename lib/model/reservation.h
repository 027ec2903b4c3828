/* Reservations: when they hold, what they keep, and for whom. */
#pragma once

#include "model/job.h"

/* What a reservation has of each of some of its nodes. */
struct cl_reserved_part {
	const struct cl_selector *nodes;
	cl_amounts resources;
};

struct cl_reservation {
	cl_sym name;
	const struct cl_selector *nodes;
	const struct cl_selector *users;   /* "for"; NULL is maintenance */
	const struct cl_selector *open_to; /* these too, if they start during it; NULL is none */
	const struct cl_selector *binds;   /* these must keep inside it; NULL is none */
	cl_time max_time;                  /* with max_per_job: see cl_is_within_bounds */
	cl_amounts max_per_job;
	struct cl_span when;   /* from CL_UNSET to CL_FOREVER by default */
	cl_time every;         /* the period with which it recurs, or 0 */
	CL_LIST(uint8_t) days; /* on which it does, from 0 for Monday; none is all */
	cl_time ahead;         /* it always starts this long from now, or CL_UNSET */
	CL_LIST(struct cl_reserved_part) parts;
	cl_amounts charges; /* its share of the limits on the whole cluster */
	cl_labels slurm;    /* the members of "slurm", each as text */
};

typedef CL_VEC(struct cl_reservation) cl_reservations;

extern const struct cl_reservation cl_blank_reservation;
/* Ends with NULL. */
extern const char *const cl_day_names[];

/* Its first occurrence that ends after the instant, or else its only one. */
struct cl_span cl_occurrence(const struct cl_reservation *, cl_time);
/* NULL if it has the whole of the node, which is one of its own. */
const struct cl_reserved_part *cl_part_of(const struct cl_reservation *, const struct cl_node *);
/*
 * The next start or end of a recurring reservation. CL_FOREVER once nothing else has changed, since
 * that instant, for so long that they only repeat themselves.
 */
cl_time cl_next_recurrence(const cl_reservations *, cl_time after, cl_time since);

/* Whether the reservation has a max_time or a max_per_job, and the job keeps to both. */
bool cl_is_within_bounds(const struct cl_reservation *, const struct cl_job *);

static inline bool
cl_has_bounds(const struct cl_reservation *reservation)
{
	return reservation->max_time != CL_FOREVER || reservation->max_per_job.count;
}

static inline bool
cl_is_during(const struct cl_reservation *reservation, cl_time time)
{
	return cl_overlap(cl_occurrence(reservation, time), (struct cl_span){ time, time + 1 });
}
