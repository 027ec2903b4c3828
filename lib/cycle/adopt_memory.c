/* What a current answer carries besides decisions: its order and its reasons. */
#include "cycle/adoption.h"
#include "ledger/life.h"
#include "ledger/queue.h"

static void
adopt_reason(cl_ledger *ledger, cl_id id, const struct cl_job *twin)
{
	size_t count = twin->rare->blockers.count;
	struct cl_blocker *blockers =
		count ? cl_arena_alloc(&ledger->model->arena, count * sizeof(*blockers)) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct cl_blocker *theirs = &twin->rare->blockers.at[i];

		blockers[i] = (struct cl_blocker){
			theirs->code, cl_name(theirs->rule ? cl_intern(theirs->rule) : 0),
			cl_name(theirs->message ? cl_intern(theirs->message) : 0)
		};
	}
	cl_set_reason(ledger, id, twin->reason, (cl_blockers){ blockers, count });
}

static void
adopt_ranks(const struct cl_adoption *adoption)
{
	const struct cl_model *answer = adoption->answer;
	cl_id_vec order = { 0 };

	for (cl_id twin = 0; twin < answer->jobs.count; twin++)
		if (answer->jobs.at[twin].rank && answer->jobs.at[twin].state <= CL_ASSIGNED)
			CL_PUSH(order, twin);
	cl_sort_in_queue_order(answer, &order);
	CL_EACH (twin, order)
		*twin = cl_adopted_job(adoption, *twin);
	if (order.count)
		cl_rank(adoption->ledger, CL_IDS(order));
	CL_VEC_FREE(order);
}

int
cl_adopt_all(cl_ledger *ledger, const struct cl_model *answer, struct cl_error *err)
{
	const struct cl_adoption adoption = { .ledger = ledger, .answer = answer };
	cl_id id;

	if (cl_adopt_decisions(ledger, answer, NULL, err) < 0)
		return -1;
	for (cl_id twin = 0; twin < answer->jobs.count; twin++)
		if ((id = cl_adopted_job(&adoption, twin)) != CL_NONE &&
		    answer->jobs.at[twin].reason)
			adopt_reason(ledger, id, &answer->jobs.at[twin]);
	adopt_ranks(&adoption);
	return 0;
}
