#include "model/reservation.h"

#define DAY (24 * CL_HOUR)

const struct cl_reservation cl_blank_reservation = { .when = { CL_UNSET, CL_FOREVER },
	                                             .max_time = CL_FOREVER,
	                                             .ahead = CL_UNSET };
const char *const cl_day_names[] = { "mon", "tue", "wed", "thu", "fri", "sat", "sun", NULL };

static bool
recurs_on(const struct cl_reservation *reservation, cl_time start)
{
	/* The clock starts on a Thursday. */
	int64_t weekday = ((start / DAY - (start % DAY < 0)) % 7 + 10) % 7;

	return !reservation->days.count || CL_ANY(day, reservation->days, *day == weekday);
}

struct cl_span
cl_occurrence(const struct cl_reservation *reservation, cl_time time)
{
	struct cl_span first = reservation->when;
	cl_time every = reservation->every;

	if (reservation->ahead != CL_UNSET) {
		cl_time start = cl_after(time, reservation->ahead);

		return (struct cl_span){ start,
			                 first.end == CL_FOREVER
			                         ? CL_FOREVER
			                         : cl_after(start, first.end - first.start) };
	}
	if (!every || time < first.end || time == CL_FOREVER)
		return first;

	cl_time shift = ((time - first.end) / every + 1) * every;

	while (!recurs_on(reservation, first.start + shift))
		shift += every;
	return (struct cl_span){ first.start + shift, first.end + shift };
}

const struct cl_reserved_part *
cl_part_of(const struct cl_reservation *reservation, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	return CL_FIND(part, reservation->parts, cl_selects(part->nodes, &subject));
}

bool
cl_is_within_bounds(const struct cl_reservation *reservation, const struct cl_job *job)
{
	return cl_has_bounds(reservation) && job->time_limit <= reservation->max_time &&
	       CL_ALL(most, reservation->max_per_job,
	              (cl_sum)cl_task_amount(job->request, most->resource) * job->tasks <=
	                      most->value);
}

cl_time
cl_next_recurrence(const cl_reservations *all, cl_time after, cl_time since)
{
	cl_time next = CL_FOREVER, longest = 0;

	CL_EACH (reservation, *all) {
		struct cl_span when = cl_occurrence(reservation, after);

		if (!reservation->every)
			continue;
		next = CL_MIN(next, when.start > after ? when.start : when.end);
		longest = CL_MAX(longest, reservation->every * (reservation->days.count ? 7 : 1));
	}
	return after - since > 2 * longest ? CL_FOREVER : next;
}
