#include "tools/report/metrics.h"

#include <math.h>

#define SHORTEST_RUN 10.0

static int
compare_reals(const void *a, const void *b)
{
	return CL_COMPARE(*(const double *)a, *(const double *)b);
}

static double
percentile(const cl_sample *sorted, size_t percent)
{
	return sorted->at[(sorted->count * percent + 99) / 100 - 1];
}

static double
mean_of(const cl_sample *sample)
{
	double sum = 0;

	CL_EACH (value, *sample)
		sum += *value;
	return sum / (double)sample->count;
}

struct cl_distribution
cl_summarise(cl_sample *sample)
{
	if (!sample->count)
		return (struct cl_distribution){ 0, NAN, NAN, NAN, NAN, NAN, NAN };
	CL_SORT(*sample, compare_reals);
	return (struct cl_distribution){
		sample->count,           mean_of(sample),        percentile(sample, 50),
		percentile(sample, 90),  percentile(sample, 95), percentile(sample, 99),
		percentile(sample, 100),
	};
}

/* The 97.5th percentile of Student's t. Past the table, its expansion in 1/n is within 0.001. */
static double
student(size_t freedom)
{
	static const double table[] = { 12.706, 4.303, 3.182, 2.776, 2.571,
		                        2.447,  2.365, 2.306, 2.262, 2.228 };
	double n = (double)freedom;

	if (freedom <= CL_COUNT(table))
		return table[freedom - 1];
	return 1.95996 + 2.37227 / n + 2.8225 / (n * n) + 2.556 / (n * n * n);
}

double
cl_margin(const cl_sample *sample)
{
	double mean, squares = 0, count = (double)sample->count;

	if (sample->count < 2)
		return NAN;
	mean = mean_of(sample);
	CL_EACH (value, *sample)
		squares += (*value - mean) * (*value - mean);
	return student(sample->count - 1) * sqrt(squares / (count - 1) / count);
}

static double
between(cl_time from, cl_time to)
{
	if (from == CL_UNSET || to == CL_UNSET)
		return NAN;
	return fmax(cl_seconds((struct cl_span){ from, to }), 0);
}

/* A replay records a step's time only where it differs from the start. */
static cl_time
or_else(cl_time step, cl_time start)
{
	return step == CL_UNSET ? start : step;
}

double
cl_measure_job(const struct cl_view *view, const struct cl_job *job, enum cl_measure measure)
{
	struct cl_course course = cl_course_of(view, job);
	double run = between(course.start, course.end - course.suspended);
	double turnaround = isnan(run) ? NAN : between(course.submit, course.end);

	switch (measure) {
	case CL_TO_ADMISSION:
		return view->observed
		               ? NAN
		               : between(course.submit, or_else(job->rare->admitted, course.start));
	case CL_WAIT:
		return between(course.submit, course.start);
	case CL_TO_READINESS:
		return view->observed
		               ? NAN
		               : between(course.submit, or_else(job->rare->ready, course.start));
	case CL_ELIGIBLE_WAIT:
		return cl_eligible_wait(view, &course);
	case CL_RUN_TIME:
		return run;
	case CL_TURNAROUND:
		return turnaround;
	default:
		return isnan(turnaround) ? NAN : fmax(turnaround / fmax(run, SHORTEST_RUN), 1);
	}
}

static double
price_of(const struct cl_view *view, const struct cl_job *job, const struct cl_placement *placement)
{
	double price = 0;

	for (size_t i = 0; view->priced && placement && i < placement->count; i++)
		price += cl_spot_price(view, job, placement, i);
	return price;
}

static void
add_holdings(struct cl_metrics *metrics, const struct cl_view *view, const struct cl_job *job)
{
	cl_sum tasks = job->placement ? cl_placement_tasks(job->placement) : job->tasks;

	metrics->cost_per_hour += price_of(view, job, job->placement);
	for (size_t i = 0; i < view->used.count; i++) {
		struct cl_resource_use *use = &metrics->use[i];
		cl_qty limit = cl_amount_or(job->traits->limits, view->used.at[i], CL_UNSET);
		cl_qty usage = cl_amount_or(job->traits->usage, view->used.at[i], CL_UNSET);
		cl_sum held = cl_job_use(view, job, job->placement, view->used.at[i]);

		use->held += held;
		if (limit != CL_UNSET) {
			use->has_limits = true;
			use->limits += tasks * limit;
		}
		if (usage != CL_UNSET) {
			use->has_usage = true;
			use->usage += tasks * usage;
			use->idle += CL_MAX(held - tasks * usage, 0);
		}
	}
}

static void
add_history(struct cl_metrics *metrics, const struct cl_view *view, const struct cl_job *job,
            cl_stints *stints)
{
	cl_stints_of(view, job, stints);
	CL_EACH (stint, *stints) {
		metrics->cost += price_of(view, job, stint->placement) * cl_hours(stint->when);
		for (size_t i = 0; i < view->used.count; i++)
			metrics->use[i].hours +=
				(double)cl_job_use(view, job, stint->placement, view->used.at[i]) /
				CL_UNIT * cl_hours(stint->when);
	}
	if (view->observed)
		return;
	CL_EACH (eviction, job->rare->evictions) {
		struct cl_span lost = { 0, CL_MAX(eviction->lost, 0) };

		metrics->evictions++;
		metrics->lost += cl_seconds(lost);
		for (size_t i = 0; i < view->used.count; i++)
			metrics->use[i].lost_hours +=
				(double)cl_job_use(view, job, eviction->placement,
			                           view->used.at[i]) /
				CL_UNIT * cl_hours(lost);
	}
}

static bool
misses_deadline(const struct cl_view *view, const struct cl_course *course, cl_time deadline)
{
	if (course->state == CL_COMPLETED)
		return course->end > deadline;
	return course->state > CL_COMPLETED || view->now > deadline ||
	       (view->over_time && course->start == CL_UNSET && course->submit <= view->now);
}

static void
add_job(struct cl_metrics *metrics, const struct cl_view *view, const struct cl_job *job)
{
	struct cl_course course = cl_course_of(view, job);

	metrics->in_state[course.state]++;
	if (course.state <= CL_ADMITTED)
		metrics->oldest_waiting =
			fmax(metrics->oldest_waiting, cl_eligible_wait(view, &course));
	if (job->rare->deadline != CL_UNSET) {
		metrics->deadlines++;
		metrics->missed_deadlines += misses_deadline(view, &course, job->rare->deadline);
	}
	if (cl_is_placed(job) && !view->observed)
		add_holdings(metrics, view, job);
	for (size_t i = 0; course.state <= CL_ADMITTED && i < view->used.count; i++)
		metrics->use[i].waiting += cl_job_use(view, job, NULL, view->used.at[i]);
}

double
cl_utilisation(const struct cl_view *view, const struct cl_metrics *metrics, size_t position)
{
	cl_id resource = view->used.at[position];

	if (view->over_time)
		return view->capacity_hours[resource] > 0
		               ? metrics->use[position].hours / view->capacity_hours[resource]
		               : NAN;
	return view->capacity[resource] > 0
	               ? (double)metrics->use[position].held / (double)view->capacity[resource]
	               : NAN;
}

static void
find_dominant(struct cl_metrics *metrics, const struct cl_view *view)
{
	metrics->dominant_share = NAN;
	metrics->dominant = CL_NONE;
	for (size_t i = 0; i < view->used.count; i++) {
		double share = cl_utilisation(view, metrics, i);

		if (isnan(share) || share <= metrics->dominant_share)
			continue;
		metrics->dominant_share = share;
		metrics->dominant = share > 0 ? view->used.at[i] : CL_NONE;
	}
}

void
cl_metrics_open(struct cl_metrics *metrics, const struct cl_view *view, cl_ids jobs)
{
	cl_stints stints = { 0 };
	cl_sample sample = { 0 };

	*metrics = (struct cl_metrics){ .jobs = (int64_t)jobs.count, .oldest_waiting = NAN };
	metrics->use = cl_alloc(view->used.count + 1, sizeof(*metrics->use));
	CL_EACH (id, jobs) {
		add_job(metrics, view, &view->model->jobs.at[*id]);
		add_history(metrics, view, &view->model->jobs.at[*id], &stints);
	}
	for (enum cl_measure measure = 0; measure < CL_MEASURES; measure++) {
		sample.count = 0;
		CL_EACH (id, jobs) {
			double value = cl_measure_job(view, &view->model->jobs.at[*id], measure);

			if (!isnan(value))
				CL_PUSH(sample, value);
		}
		metrics->times[measure] = cl_summarise(&sample);
	}
	find_dominant(metrics, view);
	CL_VEC_FREE(stints);
	CL_VEC_FREE(sample);
}

void
cl_metrics_close(struct cl_metrics *metrics)
{
	free(metrics->use);
}
