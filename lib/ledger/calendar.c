#include "ledger/calendar.h"

#include "ledger/private.h"

static struct cl_span
when_it_matters(const struct cl_reservation *reservation)
{
	if (reservation->every || reservation->ahead != CL_UNSET || reservation->binds)
		return (struct cl_span){ CL_UNSET, CL_FOREVER };
	return reservation->when;
}

static int
by_start(const void *a, const void *b, void *ledger)
{
	return CL_COMPARE(when_it_matters(cl_reservation_at(ledger, *(const cl_id *)a)).start,
	                  when_it_matters(cl_reservation_at(ledger, *(const cl_id *)b)).start);
}

static void
list_reservations(cl_ledger *ledger, struct cl_calendar *calendar)
{
	calendar->known = ledger->model->reservations.count;
	calendar->first_end = CL_FOREVER;
	calendar->live.count = 0;
	for (cl_id id = 0; id < calendar->known; id++) {
		cl_time end = when_it_matters(cl_reservation_at(ledger, id)).end;

		if (end <= ledger->now)
			continue;
		CL_PUSH(calendar->live, id);
		calendar->first_end = CL_MIN(calendar->first_end, end);
	}
	cl_sort(calendar->live.at, calendar->live.count, sizeof(cl_id), by_start, ledger);
}

cl_ids
cl_reservations_before(cl_ledger *ledger, cl_time time)
{
	struct cl_calendar *calendar = &ledger->priv->calendar;
	size_t count = 0;

	if (!CL_CACHING || calendar->known != ledger->model->reservations.count ||
	    calendar->first_end <= ledger->now)
		list_reservations(ledger, calendar);
	while (count < calendar->live.count &&
	       when_it_matters(cl_reservation_at(ledger, calendar->live.at[count])).start < time)
		count++;
	return (cl_ids){ calendar->live.at, count };
}
