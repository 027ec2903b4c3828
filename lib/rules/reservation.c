/* A job may not run into a reservation that is not for it, nor start outside one that binds it. */
#include "rules/reservation.h"

#include "base/clock.h"

enum { RUNS_INTO, STARTS_OUTSIDE };

bool
cl_reservation_admits(const struct cl_reservation *reservation, const struct cl_job *job,
                      cl_time start)
{
	return cl_is_within_bounds(reservation, job) ||
	       (reservation->users && cl_selects_running(reservation->users, job)) ||
	       (reservation->open_to && cl_is_during(reservation, start) &&
	        cl_selects_running(reservation->open_to, job));
}

bool
cl_reservation_binds(const struct cl_reservation *reservation, const struct cl_job *job)
{
	return reservation->binds && cl_selects_running(reservation->binds, job);
}

static bool
leaves_room(const cl_ledger *ledger, const struct cl_reservation *reservation,
            const struct cl_job *job, cl_id node)
{
	return reservation->parts.count && !job->constraints->exclusive &&
	       cl_part_of(reservation, cl_node_at(ledger, node));
}

void
cl_remove_reserved(cl_ledger *ledger, const struct cl_reservation *reservation,
                   const struct cl_job *job, uint64_t *nodes)
{
	const uint64_t *reserved = cl_nodes_matching(ledger, reservation->nodes)->bits;

	if (!reservation->parts.count) {
		cl_bits_remove(nodes, reserved, ledger->words);
		return;
	}
	CL_EACH_BIT (node, reserved, ledger->words)
		if (!leaves_room(ledger, reservation, job, node))
			cl_bit_clear(nodes, node);
}

cl_ids
cl_reservations_near(const struct cl_query *query)
{
	return cl_reservations_before(query->ledger,
	                              cl_span_to_limit(query->job, query->window.span).end);
}

static bool
excludes(const struct cl_query *query, const struct cl_reservation *reservation)
{
	struct cl_span span = cl_span_to_limit(query->job, query->window.span);

	return cl_overlap(cl_occurrence(reservation, span.start), span) &&
	       !cl_reservation_admits(reservation, query->job, span.start);
}

static bool
is_closed(const struct cl_query *query, const struct cl_reservation *reservation)
{
	return cl_reservation_binds(reservation, query->job) &&
	       !cl_is_during(reservation, query->window.span.start);
}

static bool
in_play(const struct cl_query *query)
{
	return query->ledger->model->reservations.count;
}

/* Wherever the rule for parts applies, so does this one, which tells the searches to mind time. */
static bool
applies(const struct cl_query *query)
{
	cl_ids near = cl_reservations_near(query);

	CL_EACH (id, near) {
		const struct cl_reservation *reservation = cl_reservation_at(query->ledger, *id);

		if (reservation->parts.count || excludes(query, reservation) ||
		    is_closed(query, reservation))
			return true;
	}
	return false;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_ids near = cl_reservations_near(query);
	int32_t tasks = CL_ANY_TASKS;

	CL_EACH (id, near) {
		const struct cl_reservation *reservation = cl_reservation_at(query->ledger, *id);

		if (is_closed(query, reservation))
			tasks = cl_refused(why, STARTS_OUTSIDE, *id);
		else if (excludes(query, reservation) &&
		         cl_bit(cl_nodes_matching(query->ledger, reservation->nodes)->bits, node) &&
		         !leaves_room(query->ledger, reservation, query->job, node))
			tasks = cl_refused(why, RUNS_INTO, *id);
	}
	return tasks;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_ids near = cl_reservations_near(query);

	CL_EACH (id, near) {
		const struct cl_reservation *reservation = cl_reservation_at(query->ledger, *id);

		if (is_closed(query, reservation))
			memset(nodes, 0, query->ledger->words * sizeof(*nodes));
		else if (excludes(query, reservation))
			cl_remove_reserved(query->ledger, reservation, query->job, nodes);
	}
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_reservation *reservation =
		&query->ledger->model->reservations.at[cause->subject];
	struct cl_span when = cl_occurrence(reservation, query->window.span.start);

	cl_text_printf(text, "it %s the reservation %s",
	               cause->kind == RUNS_INTO ? "would run into" : "must start during",
	               cl_name(reservation->name));
	if (reservation->ahead != CL_UNSET) {
		cl_text_puts(text, ", which is always ");
		cl_text_duration(text, reservation->ahead);
		cl_text_puts(text, " ahead");
		return;
	}
	if (when.start > query->window.span.start) {
		cl_text_puts(text, " from ");
		cl_text_time(text, when.start);
	}
	if (when.end != CL_FOREVER) {
		cl_text_puts(text, " until ");
		cl_text_time(text, when.end);
	}
}

const struct cl_rule cl_reservation_rule = {
	.name = "reservation",
	.code = CL_RESERVED,
	.in_play = in_play,
	.applies = applies,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
