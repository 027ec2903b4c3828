/* What a current answer carries besides decisions: its order, its reasons and a policy's memory. */
#include "cycle/adoption.h"
#include "ledger/life.h"
#include "ledger/queue.h"

/* These come before the decisions, whose holds depend on them. */
static void
adopt_settings(cl_ledger *ledger, cl_id id, const struct cl_job *twin)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->priority != twin->priority) {
		cl_edit_job(ledger, id)->priority = twin->priority;
		cl_queue_changed(ledger, id);
	}
	if (job->state == CL_QUEUED && job->time_limit != twin->time_limit) {
		cl_drop_plan(ledger, id);
		cl_edit_job(ledger, id)->time_limit = twin->time_limit;
	}
	if (job->rare->bypassed != twin->rare->bypassed)
		cl_edit_rare(ledger, id)->bypassed = twin->rare->bypassed;
}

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
adopt_history(struct cl_model *model, const struct cl_model *answer)
{
	CL_EACH (twin, answer->tenants) {
		cl_id id = cl_model_find(model, CL_KIND_TENANT, twin->name);

		if (id == CL_NONE || twin->implied)
			continue;
		model->tenants.at[id].history = twin->history;
		model->tenants.at[id].history_at = twin->history_at;
	}
}

static int
compare_twins(const void *a, const void *b, void *answer)
{
	return cl_queue_compare(answer, *(const cl_id *)a, *(const cl_id *)b);
}

static void
adopt_ranks(const struct cl_adoption *adoption)
{
	const struct cl_model *answer = adoption->answer;
	cl_id_vec order = { 0 };

	for (cl_id twin = 0; twin < answer->jobs.count; twin++)
		if (answer->jobs.at[twin].rank && answer->jobs.at[twin].state <= CL_ASSIGNED)
			CL_PUSH(order, twin);
	cl_sort(order.at, order.count, sizeof(cl_id), compare_twins, (void *)answer);
	CL_EACH (twin, order)
		*twin = cl_adopted_job(adoption, *twin);
	if (order.count)
		cl_rank(adoption->ledger, (cl_ids){ order.at, order.count });
	CL_VEC_FREE(order);
}

int
cl_adopt_all(cl_ledger *ledger, const struct cl_model *answer, struct cl_error *err)
{
	const struct cl_adoption adoption = { .ledger = ledger, .answer = answer };
	cl_id id;

	for (cl_id twin = 0; twin < answer->jobs.count; twin++)
		if ((id = cl_adopted_job(&adoption, twin)) != CL_NONE)
			adopt_settings(ledger, id, &answer->jobs.at[twin]);
	if (cl_adopt_decisions(ledger, answer, NULL, err) < 0)
		return -1;
	for (cl_id twin = 0; twin < answer->jobs.count; twin++)
		if ((id = cl_adopted_job(&adoption, twin)) != CL_NONE &&
		    answer->jobs.at[twin].reason)
			adopt_reason(ledger, id, &answer->jobs.at[twin]);
	adopt_history(ledger->model, answer);
	adopt_ranks(&adoption);
	return 0;
}
