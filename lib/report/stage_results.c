/* What clfrag, clscale or clpack --fewest found, if that was the last program to see the stream. */
#include "base/bits.h"
#include "report/sections.h"

struct figure {
	const char *key;
	enum cl_cell_unit unit;
};

static struct cl_detail
totals_of(const struct cl_report *report, struct cl_table *table)
{
	size_t count = report->view->model->summaries.count;

	return cl_read_detail(report->request->stream, CL_KIND_SUMMARY,
	                      count ? (cl_id)count - 1 : CL_NONE, "totals", &table->arena);
}

static struct cl_detail
detail_of(const struct cl_report *report, struct cl_table *table, enum cl_kind kind, cl_id id)
{
	const struct cl_model *model = report->view->model;
	size_t count = model->summaries.count;
	const char *last = count ? cl_name(model->summaries.at[count - 1].name) : "";

	if (strcmp(last, "clfrag") != 0 && strcmp(last, "clscale") != 0)
		return (struct cl_detail){ .number = NAN };
	return cl_read_detail(report->request->stream, kind, id, last, &table->arena);
}

static const char *
text_at(struct cl_detail detail, const char *key)
{
	return cl_name(cl_detail_at(detail, key).text);
}

static void
put_figure(struct cl_table *table, struct cl_detail object, struct figure figure)
{
	struct cl_detail value = cl_detail_at(object, figure.key);

	if (figure.unit == CL_AS_TEXT)
		cl_put_text(table, figure.key, CL_FOR_ALL, cl_name(value.text));
	else if (isnan(value.number))
		return;
	else if (figure.unit == CL_AS_COUNT)
		cl_put_count(table, figure.key, CL_FOR_ALL,
		             (int64_t)fmax(fmin(value.number, 1e15), 0));
	else if (figure.unit == CL_AS_AMOUNT)
		cl_put_amount(table, figure.key, CL_FOR_ALL, CL_MEMORY,
		              cl_thousandths(value.number));
	else
		cl_put_real(table, figure.key, CL_FOR_ALL, figure.unit, value.number);
}

static void
put_amount(struct cl_table *table, struct cl_detail object, const char *figure, cl_id resource)
{
	double amount =
		cl_detail_at(cl_detail_at(object, figure), cl_resource_name(resource)).number;

	if (!isnan(amount))
		cl_put_amount(table, figure, CL_FOR_ALL, resource, cl_thousandths(amount));
}

static void
put_culprits(struct cl_table *table, struct cl_detail culprits, cl_id resource)
{
	struct cl_text text = { 0 };

	CL_EACH (culprit, culprits.members) {
		cl_text_printf(&text, "%s%s (", text.count ? ", " : "", cl_name(culprit->key));
		cl_text_rough_amount(&text, resource, cl_thousandths(culprit->number));
		cl_text_putc(&text, ')');
	}
	cl_put_text(table, "stranded_by", CL_FOR_ALL, text.at);
	cl_text_free(&text);
}

static void
put_largest(struct cl_table *table, struct cl_detail largest)
{
	struct cl_detail requests = cl_detail_at(largest, "requests");
	struct cl_text text = { 0 };

	CL_EACH (request, requests.members)
		if (cl_resource_find(cl_name(request->key)) != CL_NONE)
			cl_text_list_amount(&text, cl_resource_find(cl_name(request->key)),
			                    cl_thousandths(request->number));
	cl_put_text(table, "largest_task", CL_FOR_ALL, text.at);
	cl_put_text(table, "on", CL_FOR_ALL, text_at(largest, "node"));
	cl_text_free(&text);
}

void
cl_fill_stranded(const struct cl_report *report, struct cl_table *table)
{
	struct cl_detail totals = totals_of(report, table), all = cl_detail_at(totals, "stranded");

	table->of_resources = true;
	CL_EACH (each, all.members) {
		const char *name = cl_name(each->key);
		cl_id resource = cl_resource_find(name);

		if (resource == CL_NONE || resource == CL_PODS)
			continue;
		cl_row_add(table, CL_KEYS(name));
		put_amount(table, totals, "free", resource);
		put_amount(table, totals, "useful", resource);
		put_amount(table, totals, "stranded", resource);
		put_culprits(table, cl_detail_at(cl_detail_at(totals, "stranded_by"), name),
		             resource);
		put_largest(table, cl_detail_at(cl_detail_at(totals, "largest"), name));
	}
	table->note = strcmp(text_at(totals, "workload"), "waiting") == 0
	                      ? "Measured against the waiting jobs."
	                      : "Measured against more jobs like the placed ones.";
}

void
cl_fill_stranded_nodes(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;

	table->of_resources = true;
	for (cl_id id = 0; id < view->model->nodes.count; id++) {
		struct cl_detail node = detail_of(report, table, CL_KIND_NODE, id);
		struct cl_detail all = cl_detail_at(node, "stranded");

		CL_EACH (each, all.members) {
			const char *name = cl_name(each->key);
			cl_id resource = cl_resource_find(name);

			if (resource >= view->resources)
				continue;
			cl_row_add(table, CL_KEYS(cl_name(view->model->nodes.at[id].name), name))
				->weight = fmax(
				cl_ratio(cl_thousandths(each->number), view->capacity[resource]),
				0);
			put_amount(table, node, "free", resource);
			put_amount(table, node, "stranded", resource);
			cl_put_text(table, "stranded_by", CL_FOR_ALL,
			            text_at(cl_detail_at(node, "stranded_by"), name));
		}
	}
}

void
cl_fill_free_devices(const struct cl_report *report, struct cl_table *table)
{
	static const struct figure figures[] = {
		{ "count", CL_AS_COUNT },           { "idle", CL_AS_COUNT },
		{ "free_compute", CL_AS_NUMBER },   { "free_memory", CL_AS_AMOUNT },
		{ "largest_memory", CL_AS_AMOUNT }, { "free_slices", CL_AS_COUNT },
		{ "useful_slices", CL_AS_COUNT },   { "largest_profile", CL_AS_TEXT },
	};
	struct cl_detail devices = cl_detail_at(totals_of(report, table), "devices");

	table->of_resources = true;
	for (size_t i = 0; i < CL_COUNT(figures); i++)
		put_figure(table, devices, figures[i]);
}

/* A row for the member, with its value in the column. */
static void
add_count(struct cl_table *table, const struct cl_detail *member, const char *column)
{
	cl_row_add(table, CL_KEYS(cl_name(member->key)))->weight = member->number;
	cl_put_count(table, column, CL_FOR_ALL, (int64_t)fmin(member->number, 1e15));
}

void
cl_fill_profiles(const struct cl_report *report, struct cl_table *table)
{
	struct cl_detail devices = cl_detail_at(totals_of(report, table), "devices");
	struct cl_detail profiles = cl_detail_at(devices, "profiles");

	CL_EACH (each, profiles.members)
		if (each->number >= 0)
			add_count(table, each, "still_fit");
}

static struct cl_node
less_daemons(const struct cl_model *model, const struct cl_node *node)
{
	struct cl_node left = *node;

	CL_EACH (job, model->jobs) {
		if (!job->constraints->daemon || job->state != CL_RUNNING || !job->placement ||
		    &model->nodes.at[job->placement->at[0].node] != node)
			continue;
		cl_amounts before = left.capacity;

		CL_EACH (amount, before) {
			cl_qty taken = cl_amount_or(job->request->requests, amount->resource,
			                            amount->resource == CL_PODS ? CL_UNIT : 0);

			left.capacity = cl_amounts_with(left.capacity, amount->resource,
			                                CL_MAX(amount->value - taken, 0));
		}
	}
	return left;
}

static void
put_new_capacity(const struct cl_view *view, struct cl_table *table, cl_sym offer)
{
	const struct cl_node *newest = NULL;
	struct cl_text text = { 0 };

	CL_EACH (node, view->model->nodes)
		newest = node->offer == offer ? node : newest;
	if (!newest)
		return;
	struct cl_node left = less_daemons(view->model, newest);

	cl_text_node_type(&text, view, &left);
	cl_put_text(table, "each_after_daemons", CL_FOR_ALL, text.at);
	if (newest->price != CL_UNSET)
		cl_put_real(table, "price_each", CL_FOR_ALL, CL_AS_NUMBER,
		            (double)newest->price / CL_UNIT);
	cl_text_free(&text);
}

void
cl_fill_offers(const struct cl_report *report, struct cl_table *table)
{
	struct cl_detail added = cl_detail_at(totals_of(report, table), "added");

	CL_EACH (each, added.members)
		if (each->number > 0) {
			add_count(table, each, "added");
			put_new_capacity(report->view, table, each->key);
		}
}

void
cl_fill_search(const struct cl_report *report, struct cl_table *table)
{
	static const struct figure figures[] = {
		{ "goal", CL_AS_TEXT },         { "objective", CL_AS_TEXT },
		{ "started", CL_AS_COUNT },     { "undecided", CL_AS_COUNT },
		{ "emptied", CL_AS_COUNT },     { "removed", CL_AS_COUNT },
		{ "moves", CL_AS_COUNT },       { "lost", CL_AS_SECONDS },
		{ "nodes_added", CL_AS_COUNT }, { "nodes_used", CL_AS_COUNT },
		{ "price", CL_AS_NUMBER },      { "saving", CL_AS_NUMBER },
		{ "remaining", CL_AS_NUMBER },  { "lower_bound", CL_AS_NUMBER },
		{ "gap", CL_AS_SHARE },         { "optimal", CL_AS_TEXT },
	};
	struct cl_detail totals = totals_of(report, table);

	if (!isnan(cl_detail_at(totals, "lower_bound").number))
		for (size_t i = 0; i < CL_COUNT(figures); i++)
			put_figure(table, totals, figures[i]);
	/* The savings say the rest. */
	table->dull = !isnan(cl_detail_at(totals, "removed").number) &&
	              !strcmp(text_at(totals, "optimal"), "true");
}

void
cl_fill_retiring(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_model *model = report->view->model;
	struct cl_detail named = cl_detail_at(totals_of(report, table), "retire");

	/* A node that was empty is no longer in the stream. */
	CL_EACH (each, named.members)
		if (each->text && cl_model_find(model, CL_KIND_NODE, each->text) == CL_NONE) {
			cl_row_add(table, CL_KEYS(cl_name(each->text)))->weight = 1;
			cl_put_text(table, "decision", CL_FOR_ALL, "removed");
		}
	for (cl_id id = 0; id < model->nodes.count; id++) {
		struct cl_detail node = detail_of(report, table, CL_KIND_NODE, id);
		bool retires = strcmp(text_at(node, "retire"), "true") == 0;
		bool goes = retires || *text_at(node, "emptied");
		bool unasked = strcmp(text_at(node, "code"), "not_selected") == 0 &&
		               !*text_at(node, "job");

		if ((!goes && !*text_at(node, "code")) || (unasked && report->request->for_people))
			continue;
		cl_row_add(table, CL_KEYS(cl_name(model->nodes.at[id].name)))->weight = goes;
		cl_put_text(table, "decision", CL_FOR_ALL,
		            retires ? "retire"
		            : goes  ? "empty"
		                    : "stay");
		cl_put_text(table, "replaced_by", CL_FOR_ALL, text_at(node, "replaced_by"));
		cl_put_text(table, "code", CL_FOR_PROGRAMS, text_at(node, "code"));
		cl_put_text(table, "why", CL_FOR_ALL, text_at(node, "message"));
	}
}

static bool
say_the_same(struct cl_detail offers)
{
	return CL_ALL(offer, offers.members, offer->text == offers.members.at[0].text) &&
	       offers.members.count > 1;
}

void
cl_fill_unhelped(const struct cl_report *report, struct cl_table *table)
{
	CL_EACH (id, report->jobs) {
		const struct cl_job *job = &report->view->model->jobs.at[*id];

		if (!cl_is_waiting(job))
			continue;
		struct cl_detail offers =
			cl_detail_at(detail_of(report, table, CL_KIND_JOB, *id), "offers");

		if (report->request->for_people && say_the_same(offers)) {
			cl_row_add(table, CL_KEYS(cl_name(job->name), "any"));
			cl_put_text(table, "why", CL_FOR_ALL, cl_name(offers.members.at[0].text));
			continue;
		}
		CL_EACH (offer, offers.members) {
			cl_row_add(table, CL_KEYS(cl_name(job->name), cl_name(offer->key)));
			cl_put_text(table, "why", CL_FOR_ALL, cl_name(offer->text));
		}
	}
}

/* Where a job stays on its node, only the devices tell what changes. */
static void
put_devices(struct cl_table *table, const struct cl_placement *placement)
{
	struct cl_text text = { 0 };

	if (!placement || placement->count != 1)
		return;
	CL_EACH_BIT (index, &placement->at[0].devices, 1)
		cl_text_printf(&text, "%s%u", text.count ? "," : "", (unsigned)index);
	if (placement->at[0].slot >= 0)
		cl_text_printf(&text, " at slot %d", (int)placement->at[0].slot);
	cl_put_text(table, "to_devices", CL_FOR_ALL, text.at);
	cl_text_free(&text);
}

void
cl_put_move(const struct cl_report *report, struct cl_table *table, cl_id job)
{
	struct cl_detail move = detail_of(report, table, CL_KIND_JOB, job);

	put_devices(table, report->view->model->jobs.at[job].extra->plan->placement);
	put_figure(table, move, (struct figure){ "move", CL_AS_COUNT });
	put_figure(table, move, (struct figure){ "for", CL_AS_TEXT });
	cl_put_real(table, "lost_work", CL_FOR_ALL, CL_AS_SECONDS,
	            cl_detail_at(move, "lost").number);
}

const char *
cl_forecast_after_moves(const struct cl_report *report, struct cl_table *table, cl_id job)
{
	static const char *const forecasts[][2] = {
		{ "now", "it fits now" },
		{ "after_moves", "it fits after the moves" },
		{ "no", "no moves were found that make room for it" },
		{ "undecided", "the search for moves ran out of steps" },
	};
	const char *starts = text_at(detail_of(report, table, CL_KIND_JOB, job), "starts");

	for (size_t i = 0; i < CL_COUNT(forecasts); i++)
		if (strcmp(starts, forecasts[i][0]) == 0)
			return forecasts[i][1];
	return NULL;
}
