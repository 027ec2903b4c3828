/* Tables of what jobs were given and did not use. */
#include "report/sections.h"

/* People see this many of each kind of owner, unless they name the table. */
enum { WORST_SHOWN = 5 };

static bool
is_measured(const struct cl_idleness *idleness)
{
	return idleness->requested > 0 || idleness->used > 0;
}

size_t
cl_main_measured(const struct cl_view *view, const struct cl_waste *waste)
{
	size_t found = view->used.count;

	for (size_t i = 0; i < view->used.count; i++)
		if (waste->of[i].requested > 0 &&
		    (found == view->used.count || view->used.at[i] == view->main))
			found = i;
	return found;
}

void
cl_put_waste(const struct cl_view *view, struct cl_table *table, const struct cl_waste *waste,
             enum cl_audience audience)
{
	bool past = view->over_time, in_full = strcmp(table->name, "waste") == 0;

	if (waste->measured)
		cl_put_count(table, "measured", CL_FOR_PROGRAMS, waste->measured);
	for (size_t i = 0; i < view->used.count; i++) {
		const struct cl_idleness *its = &waste->of[i];

		if (!is_measured(its))
			continue;
		cl_put_by_resource(table, "used", audience, CL_AS_SHARE, view->used.at[i],
		                   its->used / its->requested);
		if (past)
			cl_put_amount(table, "idle_hours",
			              cl_shown_if(in_full && i == cl_main_measured(view, waste)),
			              view->used.at[i], cl_thousandths(its->idle));
	}
	if (waste->measured && view->priced) {
		cl_put_real(table, past ? "idle_cost" : "idle_per_hour",
		            past ? audience : CL_FOR_PROGRAMS, CL_AS_NUMBER, waste->cost);
		cl_put_real(table, "idle_per_month", past ? CL_FOR_PROGRAMS : audience,
		            CL_AS_NUMBER, cl_per_month(view, waste->cost));
	}
	if (!waste->limited)
		return;
	cl_put_real(table, "time_limit_used", audience, CL_AS_SHARE,
	            1 - waste->unused_hours / waste->limit_hours);
	cl_put_amount(table, "unused_limit_hours", cl_shown_if(in_full && !view->priced),
	              view->main, cl_thousandths(waste->unused_hours));
	if (view->priced)
		cl_put_real(table, "unused_limit_cost", cl_shown_if(in_full), CL_AS_NUMBER,
		            waste->unused_cost);
}

static void
put_hours(struct cl_table *table, size_t resource, struct cl_idleness hours)
{
	cl_put_amount(table, "requested_hours", CL_FOR_ALL, resource,
	              cl_thousandths(hours.requested));
	cl_put_amount(table, "used_hours", CL_FOR_ALL, resource, cl_thousandths(hours.used));
	cl_put_amount(table, "idle_hours", CL_FOR_ALL, resource, cl_thousandths(hours.idle));
	cl_put_real(table, "used", CL_FOR_ALL, CL_AS_SHARE, hours.used / hours.requested);
}

void
cl_fill_efficiency(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	const struct cl_waste *waste = &report->waste;

	table->of_resources = true;
	for (size_t i = 0; view->over_time && i < view->used.count; i++)
		if (is_measured(&waste->of[i])) {
			cl_row_add(table, CL_KEYS(cl_resource_name(view->used.at[i])));
			put_hours(table, view->used.at[i], waste->of[i]);
		}
	if (waste->limited) {
		cl_row_add(table, CL_KEYS("time_limit"))->label = cl_name(cl_internf(
			"time limits (%s)", cl_short_name(cl_resource_name(view->main))));
		put_hours(table, view->main,
		          (struct cl_idleness){ waste->limit_hours,
		                                waste->limit_hours - waste->unused_hours,
		                                waste->unused_hours });
	}
	if (waste->measured && waste->measured < waste->jobs)
		table->note =
			cl_name(cl_internf("Usage is known of %lld of the %lld jobs that ran.",
		                           (long long)waste->measured, (long long)waste->jobs));
}

struct owner {
	const char *name;
	struct cl_waste waste;
	double weights[3]; /* what is idle, in money and as a share of the cluster; unused limits */
};

static int
compare_owners(const void *first, const void *second)
{
	const struct owner *a = first, *b = second;

	for (size_t i = 0; i < CL_COUNT(a->weights); i++)
		CL_ORDER_BY(b->weights[i], a->weights[i]);
	return strcmp(a->name, b->name);
}

static struct owner
owner_of(const struct cl_view *view, const struct cl_group *group)
{
	struct cl_view part = *view;
	struct owner owner = { .name = cl_group_name(group, "") };

	part.window = (struct cl_span){ CL_MAX(view->window.start, group->when.start),
		                        CL_MIN(view->window.end, group->when.end) };
	cl_waste_open(&owner.waste, &part, CL_IDS(group->members));
	owner.weights[0] = owner.waste.cost;
	for (size_t i = 0; i < view->used.count; i++)
		owner.weights[1] =
			fmax(owner.weights[1],
		             owner.waste.of[i].idle /
		                     (double)CL_MAX(view->capacity[view->used.at[i]], CL_UNIT));
	owner.weights[2] = owner.waste.unused_hours;
	return owner;
}

static void
put_owner(const struct cl_view *view, struct cl_table *table, const char *by,
          const struct owner *owner)
{
	cl_row_add(table, CL_KEYS(by, owner->name));
	cl_put_count(table, "jobs", CL_FOR_ALL, owner->waste.jobs);
	for (size_t i = 0; !view->over_time && i < view->used.count; i++)
		if (is_measured(&owner->waste.of[i]))
			cl_put_amount(table, "idle", CL_FOR_ALL, view->used.at[i],
			              cl_thousandths(owner->waste.of[i].idle));
	cl_put_waste(view, table, &owner->waste, CL_FOR_ALL);
}

/* Returns how many rows people are not shown. */
static size_t
put_owners(const struct cl_report *report, struct cl_table *table, const char *by,
           struct cl_grouping grouping)
{
	const struct cl_report_request *request = report->request;
	size_t most = !request->for_people || request->all ? SIZE_MAX
	              : request->tables                    ? CL_ROWS_SHOWN
	                                                   : WORST_SHOWN;
	cl_groups groups = cl_group_jobs(report->view, &grouping, report->jobs);
	CL_VEC(struct owner) owners = { 0 };
	size_t rows = 0;

	CL_EACH (group, groups)
		CL_PUSH(owners, owner_of(report->view, group));
	CL_SORT(owners, compare_owners);
	CL_EACH (owner, owners) {
		bool tells = request->for_people ? owner->weights[1] + owner->weights[2] > 0
		                                 : owner->waste.measured || owner->waste.limited;

		if (tells && (*owner->name || owners.count > 1) && rows++ < most)
			put_owner(report->view, table, by, owner);
		cl_waste_close(&owner->waste);
	}
	CL_VEC_FREE(owners);
	cl_groups_free(&groups);
	return rows - CL_MIN(rows, most);
}

void
cl_fill_waste(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	struct cl_grouping asked;
	size_t hidden;

	if (!report->waste.measured && !report->waste.limited)
		return;
	table->whole = true;
	if (!report->waste.measured)
		table->title = "Unused time limits";
	if (report->request->by &&
	    cl_grouping_parse(view, report->request->by, &asked, &(struct cl_error){ 0 }) == 0) {
		hidden = put_owners(report, table, report->request->by, asked);
	} else {
		hidden = put_owners(report, table, "user", cl_grouping_by("user"));
		hidden += put_owners(report, table, view->terms.tenant, cl_grouping_by_owner(view));
		hidden += put_owners(report, table, "workload", cl_grouping_by("workload"));
	}
	if (report->waste.limited && view->priced)
		cl_table_note(table,
		              "An unused limit is not paid for, but backfill must plan around it.");
	if (hidden)
		cl_table_note(table,
		              cl_name(cl_internf("and %zu more: --table waste --all", hidden)));
}
