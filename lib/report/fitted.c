/* How far a what-if on a site that clfit made can be trusted. */
#include "report/sections.h"

static void
put_agreement(struct cl_table *table, const char *name, struct cl_detail figures)
{
	double jobs = cl_detail_at(figures, "jobs").number;

	if (!(jobs > 0))
		return;
	cl_row_add(table, CL_KEYS(name));
	cl_put_count(table, "jobs", CL_FOR_ALL, (int64_t)fmin(jobs, 1e15));
	cl_put_real(table, "observed_wait", CL_FOR_ALL, CL_AS_SECONDS,
	            cl_detail_at(figures, "recorded_wait").number);
	cl_put_real(table, "replayed_wait", CL_FOR_ALL, CL_AS_SECONDS,
	            cl_detail_at(figures, "mean_wait").number);
	cl_put_real(table, "doubt", CL_FOR_ALL, CL_AS_SECONDS,
	            cl_detail_at(figures, "doubt").number);
	cl_put_real(table, "correlation", CL_FOR_ALL, CL_AS_NUMBER,
	            cl_detail_at(figures, "correlation").number);
}

/* A what-if is a case that the fit has not seen, so the jobs that it had not seen are the guide. */
static void
say_trust(struct cl_table *table, struct cl_detail totals)
{
	struct cl_detail later = cl_detail_at(totals, "held_out");
	double share = cl_detail_at(later, "doubt").number /
	               fmax(cl_detail_at(later, "recorded_wait").number, 60);
	const char *grade = cl_name(cl_detail_at(totals, "grade").text);

	if (!isfinite(share))
		return;
	cl_put_text(table, "grade", CL_FOR_ALL, grade);
	if (share < 0.005)
		cl_table_note(table, "The fit foretold the mean wait of jobs that it had not seen, "
		                     "so a what-if can be trusted.");
	else
		cl_table_note(table,
		              cl_name(cl_internf("In a what-if on this site, trust only a change "
		                                 "of over %.0f%% in the mean wait: the fit may be "
		                                 "that far out on jobs that it has not seen.",
		                                 100 * share)));
}

void
cl_fill_fit(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_model *model = report->view->model;
	const struct cl_summary *summary =
		CL_FIND(each, model->summaries, each->name == cl_intern("clfit"));

	if (!summary)
		return;
	struct cl_detail totals =
		cl_read_detail(report->request->stream, CL_KIND_SUMMARY,
	                       (cl_id)(summary - model->summaries.at), "totals", &table->arena);

	put_agreement(table, "as given", cl_detail_at(totals, "given"));
	put_agreement(table, "fitted", cl_detail_at(totals, "fitted"));
	put_agreement(table, "held out", cl_detail_at(totals, "held_out"));
	if (table->rows.count)
		say_trust(table, totals);
}
