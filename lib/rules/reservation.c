/* A job may not run into a reservation that is not for it. */
#include "base/clock.h"
#include "ledger/tally.h"
#include "rules/rules.h"

static bool
excludes(const struct cl_ask *ask, const struct cl_reservation *reservation)
{
	return cl_overlap(reservation->when, ask->window.span) &&
	       !(reservation->users && cl_selects_running(reservation->users, ask->job));
}

static bool
in_play(const struct cl_ask *ask)
{
	return ask->ledger->model->reservations.count;
}

static bool
applies(const struct cl_ask *ask)
{
	CL_EACH (reservation, ask->ledger->model->reservations)
		if (excludes(ask, reservation))
			return true;
	return false;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_model *model = ask->ledger->model;
	int32_t tasks = CL_ANY_ROOM;

	CL_EACH (reservation, model->reservations)
		if (excludes(ask, reservation) &&
		    cl_bit(cl_nodes_matching(ask->ledger, reservation->nodes)->bits, node))
			tasks = cl_refused(why, 0,
			                   (uint64_t)(reservation - model->reservations.at));
	return tasks;
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	CL_EACH (reservation, ask->ledger->model->reservations)
		if (excludes(ask, reservation))
			cl_bits_remove(nodes,
			               cl_nodes_matching(ask->ledger, reservation->nodes)->bits,
			               ask->ledger->words);
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_reservation *reservation =
		&ask->ledger->model->reservations.at[cause->subject];

	cl_text_printf(text, "it would run into the reservation %s", cl_name(reservation->name));
	if (reservation->when.start > ask->window.span.start) {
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
	.room = room,
	.narrow = narrow,
	.describe = describe,
};
