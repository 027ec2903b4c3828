/* What retiring nodes would save, and what an edit of requests freed to make that possible. */
#include "report/sections.h"

static struct cl_detail
totals_of(const struct cl_model *model, struct cl_stream *stream, const char *program,
          struct cl_arena *arena)
{
	const struct cl_summary *found =
		CL_FIND(each, model->summaries, each->name == cl_intern(program));

	return cl_read_detail(stream, CL_KIND_SUMMARY,
	                      found ? (cl_id)(found - model->summaries.at) : CL_NONE, "totals",
	                      arena);
}

static bool
was_just_stopped(const struct cl_view *view, const struct cl_job *job)
{
	return !cl_is_placed(job) &&
	       CL_ANY(eviction, job->extra->evictions, eviction->time == view->now);
}

struct cl_retiring
cl_retiring_of(const struct cl_view *view, struct cl_stream *stream)
{
	const struct cl_model *model = view->model;
	struct cl_arena arena = { 0 };
	struct cl_detail totals = totals_of(model, stream, "clscale", &arena),
			 added = cl_detail_at(totals, "added");
	struct cl_retiring retiring = { .nodes = cl_detail_at(totals, "removed").number,
		                        .added =
		                                CL_SUM(double, offer, added.members, offer->number),
		                        .saving = cl_detail_at(totals, "saving").number };

	retiring.found =
		!isnan(retiring.nodes) &&
		model->summaries.at[model->summaries.count - 1].name == cl_intern("clscale");
	retiring.stopped = CL_SUM(double, job, model->jobs, was_just_stopped(view, job));
	retiring.remaining =
		isnan(retiring.saving) ? NAN : cl_detail_at(totals, "remaining").number;
	cl_arena_free(&arena);
	return retiring;
}

void
cl_fill_savings(const struct cl_report *report, struct cl_table *table)
{
	struct cl_stream *stream = report->request->stream;
	struct cl_retiring retiring = cl_retiring_of(report->view, stream);
	struct cl_detail freed = cl_detail_at(
		totals_of(report->view->model, stream, "cledit", &table->arena), "freed");
	double before = retiring.saving + retiring.remaining;

	if (report->view->over_time) {
		table->unfit =
			"For a log, compare a replay of the edited jobs with one of the original.";
		return;
	}
	CL_EACH (amount, freed.members)
		if (cl_resource_find(cl_name(amount->key)) != CL_NONE && fabs(amount->number) > 0)
			cl_put_amount(table,
			              amount->number > 0 ? "no_longer_requested"
			                                 : "newly_requested",
			              CL_FOR_ALL, cl_resource_find(cl_name(amount->key)),
			              cl_thousandths(fabs(amount->number)));
	if (!retiring.found) {
		table->note = "clscale --down says which nodes could then go.";
		return;
	}
	cl_put_real(table, "nodes_to_retire", CL_FOR_ALL, CL_AS_COUNT, retiring.nodes);
	cl_put_real(table, "cheaper_nodes_to_add", cl_shown_if(retiring.added > 0), CL_AS_COUNT,
	            retiring.added);
	cl_put_real(table, "jobs_left_without_a_node", cl_shown_if(retiring.stopped > 0),
	            CL_AS_COUNT, retiring.stopped);
	cl_put_real(table, "cost_per_month_before", CL_FOR_ALL, CL_AS_NUMBER,
	            before * CL_MONTH_HOURS);
	cl_put_real(table, "cost_per_month_after", CL_FOR_ALL, CL_AS_NUMBER,
	            retiring.remaining * CL_MONTH_HOURS);
	cl_put_real(table, "saving_per_hour", CL_FOR_PROGRAMS, CL_AS_NUMBER, retiring.saving);
	cl_put_real(table, "saving_per_month", CL_FOR_ALL, CL_AS_NUMBER,
	            retiring.saving * CL_MONTH_HOURS);
	cl_put_real(table, "share_saved", CL_FOR_ALL, CL_AS_SHARE, retiring.saving / before);
	if (retiring.stopped > 0)
		table->note =
			"The saving leaves out the work that has lost its node; clwhy says why.";
	else if (isnan(retiring.saving))
		table->note = "For the saving in money, add a table of instance types and prices, "
			      "or give nodes a price with cledit.";
}
