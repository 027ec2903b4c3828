/* What clwhen forecast, and how its past forecasts fared. */
#include "report/sections.h"

/* clwhen's place among the summaries, or CL_NONE. */
static cl_id
summary_of(const struct cl_model *model)
{
	const struct cl_summary *found =
		CL_FIND(each, model->summaries, each->name == cl_intern("clwhen"));

	return found ? (cl_id)(found - model->summaries.at) : CL_NONE;
}

void
cl_fill_forecasts(const struct cl_report *report, struct cl_table *table)
{
	static const char *const times[][2] = { { "start", "likely_in" },
		                                { "earliest", "earliest_in" },
		                                { "latest", "latest_in" },
		                                { "planned", "planned_in" },
		                                { "finish", "done_in" } };

	cl_time now = cl_model_now(report->view->model);
	CL_VEC(struct cl_detail) details = { 0 };
	CL_VEC(uint64_t) kinds = { 0 };
	cl_id_vec jobs = { 0 };

	if (summary_of(report->view->model) == CL_NONE)
		return;
	CL_EACH (id, report->jobs) {
		const struct cl_job *job = cl_view_job(report->view, *id);
		struct cl_detail detail = cl_read_detail(report->request->stream, CL_KIND_JOB, *id,
		                                         "clwhen", &table->arena);
		cl_sym family = cl_family_of(job);

		if (!detail.members.count)
			continue;
		CL_PUSH(jobs, *id);
		CL_PUSH(details, detail);
		CL_PUSH(kinds, cl_pair(family, family ? cl_detail_at(detail, "reason").text : *id));
	}
	if (!jobs.count)
		return;
	cl_folds folds =
		cl_fold_jobs(report->view, CL_IDS(jobs), kinds.at, cl_wants_each(report->request));

	CL_EACH (fold, folds) {
		struct cl_detail detail = details.at[fold->first];

		cl_add_fold(table, cl_view_job(report->view, jobs.at[fold->first]), fold);
		for (size_t i = 0; i < CL_COUNT(times); i++)
			cl_put_real(table, times[i][1], CL_FOR_ALL, CL_AS_SECONDS,
			            cl_detail_at(detail, times[i][0]).number -
			                    (double)now / CL_SECOND);
		cl_put_text(table, "basis", CL_FOR_ALL,
		            cl_name(cl_detail_at(detail, "basis").text));
		cl_put_text(table, "reason", CL_FOR_ALL,
		            cl_name(cl_detail_at(detail, "reason").text));
	}
	CL_FREE_ALL(jobs.at, details.at, kinds.at, folds.at);
}

void
cl_fill_backtest(const struct cl_report *report, struct cl_table *table)
{
	struct cl_detail totals =
		cl_read_detail(report->request->stream, CL_KIND_SUMMARY,
	                       summary_of(report->view->model), "totals", &table->arena);
	struct cl_detail test = cl_detail_at(totals, "backtest");
	double forecasts = cl_detail_at(test, "forecasts").number;

	if (!(forecasts > 0))
		return;
	cl_row_add(table, CL_KEYS(NULL));
	cl_put_count(table, "forecasts", CL_FOR_ALL, (int64_t)fmin(forecasts, 1e15));
	cl_put_real(table, "off_by", CL_FOR_ALL, CL_AS_NUMBER, cl_detail_at(test, "off_by").number);
	cl_put_real(table, "plan_off_by", CL_FOR_ALL, CL_AS_NUMBER,
	            cl_detail_at(test, "plan_off_by").number);
	cl_put_real(table, "in_range", CL_FOR_ALL, CL_AS_SHARE,
	            cl_detail_at(test, "in_range").number);
}
