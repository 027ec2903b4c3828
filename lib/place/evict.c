#include "place/evict.h"

#include "base/clock.h"
#include "ledger/life.h"

/* A reason names this many victims. */
enum { NAMED = 3 };

void
cl_choose_candidate(struct cl_evict *evict, size_t candidate, bool chosen)
{
	if (evict->count_in && evict->chosen[candidate] != chosen)
		evict->count_in(evict->context, candidate, chosen ? 1 : -1);
	evict->chosen[candidate] = chosen;
}

static bool
may_fit(const struct cl_evict *evict)
{
	return !evict->may_fit || evict->may_fit(evict->context);
}

static bool
fits_now(const struct cl_evict *evict)
{
	return may_fit(evict) && (!evict->fits || evict->fits(evict->context));
}

static void
roll_back(const struct cl_evict *evict, cl_mark mark)
{
	cl_rollback(evict->ledger, mark);
	if (evict->undo)
		evict->undo(evict->context);
}

bool
cl_fits_without_chosen(struct cl_evict *evict)
{
	bool fits = may_fit(evict);

	if (!fits || !evict->fits)
		return fits;
	cl_mark mark = cl_trial(evict->ledger);

	for (size_t i = 0; fits && i < evict->count; i++)
		fits = !evict->chosen[i] || evict->release(evict->context, i);
	fits = fits && evict->fits(evict->context);
	roll_back(evict, mark);
	return fits;
}

bool
cl_choose_until_fit(struct cl_evict *evict)
{
	for (size_t i = 0; i < evict->count; i++)
		cl_choose_candidate(evict, i, false);
	cl_mark mark = cl_trial(evict->ledger);
	bool fits = fits_now(evict);

	for (size_t i = 0; !fits && i < evict->count; i++) {
		if (evict->fits && !evict->release(evict->context, i))
			continue;
		cl_choose_candidate(evict, i, true);
		fits = fits_now(evict);
	}
	roll_back(evict, mark);
	return fits;
}

/* Spares a run of the chosen at once if it can, and otherwise each half, the dearer first. */
static void
spare(struct cl_evict *evict, const size_t *run, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cl_choose_candidate(evict, run[i], false);
	if (cl_fits_without_chosen(evict))
		return;
	for (size_t i = 0; i < count; i++)
		cl_choose_candidate(evict, run[i], true);
	if (count > 1) {
		spare(evict, run + count / 2, count - count / 2);
		spare(evict, run, count / 2);
	}
}

void
cl_reprieve_chosen(struct cl_evict *evict)
{
	CL_VEC(size_t) run = { 0 };

	for (size_t i = 0; i < evict->count; i++)
		if (evict->chosen[i])
			CL_PUSH(run, i);
	if (run.count)
		spare(evict, run.at, run.count);
	free(run.at);
}

void
cl_block_on_victims(cl_ledger *ledger, cl_id job)
{
	const struct cl_plan *plan = cl_job_at(ledger, job)->extra->plan;
	struct cl_text text = { 0 };

	for (size_t i = 0; i < CL_MIN(plan->victims.count, NAMED); i++)
		cl_text_printf(&text, "%s%s", i ? ", " : "",
		               cl_job_name(ledger, plan->victims.at[i]));
	if (plan->victims.count > NAMED)
		cl_text_printf(&text, " and %zu more", plan->victims.count - NAMED);
	cl_text_puts(&text, " to leave at ");
	cl_text_time(&text, plan->when.start);
	cl_block(ledger, job, CL_PREEMPTING, "preemption", "waits for %s", text.at);
	cl_text_free(&text);
}
