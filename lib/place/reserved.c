/* What reservations rule out, as cheap bounds that spare the searches. The rules still judge. */
#include "place/placer.h"
#include "rules/reservation.h"

static bool
covers(cl_ledger *ledger, const struct cl_reservation *reservation, const struct cl_node_set *nodes)
{
	const uint64_t *reserved = cl_nodes_matching(ledger, reservation->nodes)->bits;

	for (size_t word = 0; word < ledger->words; word++)
		if (nodes->bits[word] & ~reserved[word])
			return false;
	return true;
}

cl_sum
cl_under_maintenance(cl_ledger *ledger, size_t resource, cl_time instant)
{
	cl_ids begun = cl_reservations_before(ledger, instant + 1);
	cl_sum amount = 0;

	CL_EACH (id, begun) {
		const struct cl_reservation *reservation = cl_reservation_at(ledger, *id);

		if (!cl_is_maintenance(reservation) || reservation->ahead != CL_UNSET ||
		    !cl_is_during(reservation, instant) ||
		    !cl_bit(cl_nodes_matching(ledger, reservation->nodes)->bits, 0))
			continue;
		const struct cl_reserved_part *part =
			reservation->parts.count ? cl_part_of(reservation, cl_node_at(ledger, 0))
						 : NULL;

		amount += part ? cl_amount_or(part->resources, resource, 0) : CL_UNLIMITED;
	}
	return amount;
}

/* For a cluster of one node, and a run that is in these hours of maintenance for that long. */
static cl_time
start_beside_parts(cl_ledger *ledger, const struct cl_job *job, struct cl_span when, cl_time length)
{
	cl_needs needs = cl_needs_of(ledger, job->request);
	cl_time start = when.start;

	CL_EACH (need, needs) {
		cl_sum aside = cl_under_maintenance(ledger, need->resource, when.start);
		cl_time first = aside ? cl_first_fit_beside(
						ledger, 0, need,
						CL_MAX(cl_job_least(ledger->model, job), 1),
						(cl_qty)CL_MIN(aside, CL_UNLIMITED), when, length)
		                      : start;

		start = CL_MAX(start, first);
	}
	return start;
}

/* The first end of a reservation that has begun by then: until that, none gives anything back. */
static cl_time
first_end(cl_ledger *ledger, cl_time instant)
{
	cl_ids begun = cl_reservations_before(ledger, instant + 1);
	cl_time end = CL_FOREVER;

	CL_EACH (id, begun)
		if (cl_is_during(cl_reservation_at(ledger, *id), instant))
			end = CL_MIN(end,
			             cl_occurrence(cl_reservation_at(ledger, *id), instant).end);
	return end;
}

static cl_time
start_despite(cl_ledger *ledger, const struct cl_reservation *reservation, const struct cl_job *job,
              const struct cl_node_set *nodes, struct cl_span run)
{
	struct cl_span when = cl_occurrence(reservation, run.start);

	if (!cl_overlap(when, run) || reservation->open_to || reservation->ahead != CL_UNSET ||
	    cl_reservation_admits(reservation, job, run.start) ||
	    !covers(ledger, reservation, nodes))
		return run.start;
	if (!reservation->parts.count)
		return when.end;
	if (ledger->node_count > 1 || !cl_is_maintenance(reservation))
		return run.start;
	when.start = CL_MAX(when.start, run.start);
	when.end = first_end(ledger, when.start);
	cl_time start =
		start_beside_parts(ledger, job, when, CL_MIN(run.end, when.end) - when.start);

	return start > when.start ? start : run.start;
}

cl_time
cl_unreserved_start(cl_ledger *ledger, const struct cl_job *job, const struct cl_node_set *nodes,
                    cl_time from)
{
	struct cl_span run = cl_span_of(from, job->time_limit);
	cl_ids near = cl_reservations_before(ledger, run.end);

	if (job->gang != CL_NONE)
		return from;
	CL_EACH (id, near) {
		cl_time start =
			start_despite(ledger, cl_reservation_at(ledger, *id), job, nodes, run);

		if (start > from)
			return start;
	}
	return from;
}
