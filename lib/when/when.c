#include "when/when.h"

#include "base/clock.h"
#include "base/json.h"
#include "ledger/verdict.h"
#include "when/outlook.h"

enum { MOST_COMPARED = 32 };

const struct cl_option cl_when_options[] = {
	CL_OPT_FLAG("compare", cl_when_config, compare,
	            "take the --jobs as alternatives, and say which would finish soonest"),
	CL_OPT_FLAG("backtest", cl_when_config, backtest,
	            "report how past forecasts would have fared, beside the plan"),
	CL_OPT(INTEGER, "seed", cl_when_config, seed, "N", "the random seed (default: 1)"),
	{ 0 },
};

static const char *const basis_names[CL_BASES] = { "history", "plan", "none" };

static cl_time
finish_of(const struct cl_model *model, const struct cl_prospect *prospect)
{
	return cl_after(prospect->start.likely, model->jobs.at[prospect->plan.job].time_limit);
}

static void
note_prospect(const struct cl_plan_request *request, const struct cl_prospect *prospect)
{
	struct cl_text *detail = cl_note(request->notes, CL_NOTED_JOB, prospect->plan.job);
	cl_unmodelled_vec unmodelled = { 0 };

	cl_json_string(detail, "basis", basis_names[prospect->basis]);
	if (prospect->basis == CL_BY_NOTHING) {
		cl_json_string(detail, "reason", cl_reason_names[prospect->plan.reason]);
	} else {
		cl_json_thousandths(detail, "earliest", prospect->start.earliest);
		cl_json_thousandths(detail, "start", prospect->start.likely);
		cl_json_thousandths(detail, "latest", prospect->start.latest);
	}
	if (finish_of(request->model, prospect) != CL_FOREVER)
		cl_json_thousandths(detail, "finish", finish_of(request->model, prospect));
	if (prospect->plan.start != CL_FOREVER)
		cl_json_thousandths(detail, "planned", prospect->plan.start);
	cl_list_unmodelled(request->model, request->notes, prospect->plan.job, (cl_ids){ 0 },
	                   &unmodelled);
	if (unmodelled.count)
		CL_JSON_STRINGS(detail, "unmodelled", each, unmodelled, cl_name(each->rule));
	CL_VEC_FREE(unmodelled);
}

static void
note_prospects(const struct cl_plan_request *request, const struct cl_lesson *lesson,
               const cl_prospects *prospects)
{
	struct cl_notes *notes = request->notes;
	size_t starts = cl_past_starts(lesson->past);

	CL_EACH (prospect, *prospects)
		note_prospect(request, prospect);
	cl_json_integer(&notes->totals, "learned_from", (int64_t)starts);
	cl_json_integer(&notes->totals, "waiting", (int64_t)prospects->count);
	cl_json_object(&notes->totals, "basis");
	for (enum cl_basis basis = 0; basis < CL_BASES; basis++)
		cl_json_integer(&notes->totals, basis_names[basis],
		                CL_SUM(int64_t, each, *prospects, each->basis == basis));
	cl_json_object_end(&notes->totals);
	if (!lesson->forest && prospects->count)
		cl_tell(notes, "too little history (%zu of %d starts), so this is the plan", starts,
		        CL_LEAST_HISTORY);
}

static int
list_alternatives(const struct cl_plan_request *request, const struct cl_selector *jobs,
                  cl_id_vec *ids, struct cl_error *err)
{
	const struct cl_model *model = request->model;

	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_stay stay = cl_stay_of(model, &model->jobs.at[id], request->now);

		if (stay.known && stay.left == CL_FOREVER &&
		    cl_was_asked(jobs, &model->jobs.at[id]))
			CL_PUSH(*ids, id);
	}
	if (ids->count < 2 || ids->count > MOST_COMPARED)
		return cl_error_set(err,
		                    "--compare needs 2 to %d waiting jobs, and --jobs gives %zu",
		                    MOST_COMPARED, ids->count);
	return 0;
}

/* Only one of them will be submitted, so none waits for another. */
static int
foresee_each_alone(const struct cl_lesson *lesson, struct cl_plan_request request,
                   cl_prospects *prospects, struct cl_error *err)
{
	cl_ids alternatives = request.without;
	cl_id_vec others = { 0 };
	cl_prospects all = { 0 };
	int status = 0;

	for (size_t i = 0; i < alternatives.count && status == 0; i++) {
		others.count = all.count = 0;
		CL_APPEND(others, alternatives);
		CL_KEEP_IF(id, others, *id != alternatives.at[i]);
		request.without = CL_IDS(others);
		status = cl_foresee(lesson, &request, &all, err);
		CL_KEEP_IF(each, all, each->plan.job == alternatives.at[i]);
		CL_APPEND(*prospects, all);
	}
	CL_FREE_ALL(others.at, all.at);
	return status;
}

static int
by_finish(const void *a, const void *b, void *model)
{
	return CL_COMPARE(finish_of(model, a), finish_of(model, b));
}

static void
tell_alternative(const struct cl_plan_request *request, const struct cl_prospect *prospect,
                 bool is_soonest)
{
	struct cl_text text = { 0 };
	cl_time finish = finish_of(request->model, prospect);

	if (prospect->basis == CL_BY_NOTHING) {
		cl_text_printf(&text, "no start in sight (%s)",
		               cl_reason_names[prospect->plan.reason]);
	} else {
		cl_text_puts(&text, "starts in ");
		cl_text_rough_duration(&text, prospect->start.likely - request->now);
		cl_text_puts(&text, finish == CL_FOREVER ? ", and has no time limit"
		                                         : ", and is done in ");
	}
	if (finish != CL_FOREVER)
		cl_text_rough_duration(&text, finish - request->now);
	cl_tell(request->notes, "%s: %s%s",
	        cl_name(request->model->jobs.at[prospect->plan.job].name), text.at,
	        is_soonest ? ": the soonest" : "");
	cl_text_free(&text);
}

static void
rank_alternatives(const struct cl_plan_request *request, cl_prospects *prospects)
{
	cl_sort(prospects->at, prospects->count, sizeof(*prospects->at), by_finish, request->model);
	CL_EACH (each, *prospects) {
		bool is_soonest =
			each == prospects->at && finish_of(request->model, each) != CL_FOREVER;

		if (is_soonest)
			cl_json_string(&request->notes->totals, "soonest",
			               cl_name(request->model->jobs.at[each->plan.job].name));
		tell_alternative(request, each, is_soonest);
	}
}

static int
answer(const struct cl_plan_request *request, const struct cl_selector *jobs,
       const struct cl_when_config *config, struct cl_error *err)
{
	struct cl_lesson lesson = cl_learn(request, (uint64_t)config->seed);
	cl_prospects prospects = { 0 };
	int status = config->compare ? foresee_each_alone(&lesson, *request, &prospects, err)
	                             : cl_foresee(&lesson, request, &prospects, err);

	CL_KEEP_IF(each, prospects, cl_was_asked(jobs, &request->model->jobs.at[each->plan.job]));
	if (status == 0) {
		note_prospects(request, &lesson, &prospects);
		if (config->compare)
			rank_alternatives(request, &prospects);
		if (config->backtest)
			status = cl_backtest(request, cl_past_span(lesson.past),
			                     (uint64_t)config->seed, err);
	}
	CL_VEC_FREE(prospects);
	cl_lesson_free(&lesson);
	return status;
}

int
cl_when(struct cl_model *model, const struct cl_scheduler *scheduler,
        const struct cl_selector *jobs, const struct cl_when_config *config, struct cl_notes *notes,
        struct cl_error *err)
{
	struct cl_plan_request request = { model, scheduler, cl_model_now(model), .notes = notes };
	cl_id_vec alternatives = { 0 };
	int status = config->compare ? list_alternatives(&request, jobs, &alternatives, err) : 0;

	request.without = CL_IDS(alternatives);
	if (status == 0)
		status = answer(&request, jobs, config, err);
	CL_VEC_FREE(alternatives);
	return status;
}
