/* A job may not run into a reservation that is not for it. */
#include "base/clock.h"
#include "rules/rules.h"

static bool
excludes(const struct cl_query *query, const struct cl_reservation *reservation)
{
	return cl_overlap(reservation->when, query->window.span) &&
	       !(reservation->users && cl_selects_running(reservation->users, query->job));
}

static bool
in_play(const struct cl_query *query)
{
	return query->ledger->model->reservations.count;
}

static bool
applies(const struct cl_query *query)
{
	return CL_ANY(reservation, query->ledger->model->reservations,
	              excludes(query, reservation));
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_model *model = query->ledger->model;
	int32_t tasks = CL_ANY_TASKS;

	CL_EACH (reservation, model->reservations)
		if (excludes(query, reservation) &&
		    cl_bit(cl_nodes_matching(query->ledger, reservation->nodes)->bits, node))
			tasks = cl_refused(why, 0,
			                   (uint64_t)(reservation - model->reservations.at));
	return tasks;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	CL_EACH (reservation, query->ledger->model->reservations)
		if (excludes(query, reservation))
			cl_bits_remove(nodes,
			               cl_nodes_matching(query->ledger, reservation->nodes)->bits,
			               query->ledger->words);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_reservation *reservation =
		&query->ledger->model->reservations.at[cause->subject];

	cl_text_printf(text, "it would run into the reservation %s", cl_name(reservation->name));
	if (reservation->when.start > query->window.span.start) {
		cl_text_puts(text, " from ");
		cl_text_time(text, reservation->when.start);
	}
	if (reservation->when.end != CL_FOREVER) {
		cl_text_puts(text, " until ");
		cl_text_time(text, reservation->when.end);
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
