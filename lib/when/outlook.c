#include "when/outlook.h"

/* A job that fits between none of so many windows of maintenance is left to the plan. */
enum { MOST_WORKS = 64 };

struct cl_lesson
cl_learn(const struct cl_plan_request *request, uint64_t seed)
{
	struct cl_lesson lesson = { .past = cl_past_open(request->model, request->now,
		                                         request->without) };
	cl_wait_samples samples = { 0 };

	if (cl_past_starts(lesson.past) >= CL_LEAST_HISTORY)
		cl_past_sample(lesson.past, seed, &samples);
	if (samples.count)
		lesson.forest = cl_forest_grow(&samples, seed);
	CL_VEC_FREE(samples);
	return lesson;
}

void
cl_lesson_free(struct cl_lesson *lesson)
{
	cl_past_close(lesson->past);
	cl_forest_free(lesson->forest);
}

CL_ASCENDING(by_job, struct cl_planned_start, job)

static int
find_job(const void *job, const void *prospect)
{
	return CL_COMPARE(*(const cl_id *)job, ((const struct cl_prospect *)prospect)->plan.job);
}

/* When another job ends: at any time, but by its limit. False if there is no telling. */
static bool
foresee_end(const struct cl_plan_request *request, const cl_prospects *earlier, cl_id id,
            struct cl_range *end)
{
	const struct cl_job *job = &request->model->jobs.at[id];
	struct cl_stay stay = cl_stay_of(request->model, job, request->now);
	const struct cl_prospect *prospect =
		earlier->count
			? bsearch(&id, earlier->at, earlier->count, sizeof(*prospect), find_job)
			: NULL;

	*end = prospect ? prospect->start : (struct cl_range){ stay.left, stay.left, stay.left };
	if (stay.end != CL_FOREVER) {
		*end = (struct cl_range){ stay.end, stay.end, stay.end };
		return true;
	}
	end->likely = cl_after(end->likely, job->time_limit);
	end->latest = cl_after(end->latest, job->time_limit);
	return end->latest != CL_FOREVER;
}

/* When it may join the queue. */
static bool
foresee_eligibility(const struct cl_plan_request *request, const cl_prospects *earlier,
                    const struct cl_job *job, struct cl_range *from)
{
	cl_time least = CL_MAX(request->now, CL_MAX(job->submit, job->extra->not_before));
	struct cl_range end;

	*from = (struct cl_range){ least, least, least };
	CL_EACH (other, job->extra->after) {
		if (other->job == CL_NONE)
			continue;
		if (!foresee_end(request, earlier, other->job, &end))
			return false;
		*from = (struct cl_range){ CL_MAX(from->earliest, end.earliest),
			                   CL_MAX(from->likely, end.likely),
			                   CL_MAX(from->latest, end.latest) };
	}
	return true;
}

static bool
selects_node(const struct cl_selector *selector, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	return cl_selects(selector, &subject);
}

/* Whether it is maintenance on every node that the job may use. */
static bool
shuts_out(const struct cl_model *model, const struct cl_reservation *works,
          const struct cl_job *job)
{
	cl_selectors require = job->constraints->require;

	return !works->users && !works->open_to && !works->parts.count &&
	       !cl_is_within_bounds(works, job) && works->ahead == CL_UNSET &&
	       CL_ALL(node, model->nodes,
	              selects_node(works->nodes, node) ||
	                      (require.count && !CL_ANY(each, require, selects_node(*each, node))));
}

/* History knows nothing of the maintenance to come. */
static cl_time
after_maintenance(const struct cl_model *model, const struct cl_job *job, cl_time start)
{
	for (int i = 0; i < MOST_WORKS && start != CL_FOREVER; i++) {
		const struct cl_reservation *works =
			CL_FIND(each, model->reservations,
		                cl_overlap(cl_occurrence(each, start),
		                           cl_span_of(start, job->time_limit)) &&
		                        shuts_out(model, each, job));

		if (!works)
			return start;
		start = cl_occurrence(works, start).end;
	}
	return CL_FOREVER;
}

static struct cl_prospect
foresee_job(const struct cl_lesson *lesson, const struct cl_plan_request *request,
            const cl_prospects *earlier, struct cl_planned_start plan)
{
	const struct cl_model *model = request->model;
	const struct cl_job *job = &model->jobs.at[plan.job];
	struct cl_range from, start = { CL_FOREVER, CL_FOREVER, CL_FOREVER };
	bool is_foreseeable = foresee_eligibility(request, earlier, job, &from);

	if (lesson->forest && is_foreseeable && !plan.never) {
		struct cl_features features = cl_past_features(lesson->past, plan.job);
		struct cl_range wait = cl_forest_ask(lesson->forest, &features);

		/* The real scheduler has not had its turn yet, and would start it. */
		if (request->scheduler->emulated && !plan.reason && job->submit >= request->now)
			wait.earliest = wait.likely = 0;
		start.earliest =
			after_maintenance(model, job, cl_after(from.earliest, wait.earliest));
		start.likely = after_maintenance(model, job, cl_after(from.likely, wait.likely));
		start.latest = after_maintenance(model, job, cl_after(from.latest, wait.latest));
	}
	if (start.latest != CL_FOREVER)
		return (struct cl_prospect){ plan, CL_BY_HISTORY, start };
	if (plan.start == CL_FOREVER)
		return (struct cl_prospect){ plan, CL_BY_NOTHING, start };
	start.earliest = CL_MIN(after_maintenance(model, job, from.earliest), plan.start);
	start.likely = start.latest = plan.start;
	return (struct cl_prospect){ plan, CL_BY_PLAN, start };
}

int
cl_foresee(const struct cl_lesson *lesson, const struct cl_plan_request *request,
           cl_prospects *prospects, struct cl_error *err)
{
	cl_planned_starts plans = { 0 };
	int status = cl_plan_as_of(request, &plans, err);

	cl_sort(plans.at, plans.count, sizeof(*plans.at), by_job, NULL);
	CL_EACH (plan, plans) {
		struct cl_prospect prospect = foresee_job(lesson, request, prospects, *plan);

		CL_PUSH(*prospects, prospect);
	}
	CL_VEC_FREE(plans);
	return status;
}
