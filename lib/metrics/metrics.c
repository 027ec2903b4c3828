#include "metrics/metrics.h"

#define SHORTEST_RUN (10 * CL_SECOND)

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
	double sum = CL_SUM(double, value, *sample, *value);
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

static cl_time
elapsed(cl_time from, cl_time to)
{
	if (from == CL_UNSET || to == CL_UNSET)
		return CL_UNSET;
	return (cl_time)CL_MIN(CL_MAX((cl_sum)to - from, 0), CL_FOREVER);
}

static double
in_seconds(cl_time length)
{
	return length == CL_UNSET ? NAN : (double)length / CL_SECOND;
}

cl_time
cl_wait(const struct cl_job_times *times)
{
	return elapsed(times->submit, times->start);
}

static cl_time
run_time(const struct cl_job_times *times)
{
	return elapsed(times->start, times->end - times->suspended);
}

static cl_time
turnaround(const struct cl_job_times *times)
{
	return times->start == CL_UNSET ? CL_UNSET : elapsed(times->submit, times->end);
}

double
cl_bounded_slowdown(const struct cl_job_times *times)
{
	cl_time whole = turnaround(times), run = CL_MAX(run_time(times), SHORTEST_RUN);

	return whole == CL_UNSET ? NAN : (double)CL_MAX(whole, run) / (double)run;
}

/* A replay records a step's time only where it differs from the start, and a trace never does. */
static double
latency(const struct cl_view *view, const struct cl_job_times *times, cl_time step)
{
	return view->observed
	               ? NAN
	               : in_seconds(elapsed(times->submit, step == CL_UNSET ? times->start : step));
}

static double
measure_of(const struct cl_view *view, const struct cl_job *job, const struct cl_job_times *times,
           enum cl_measure measure)
{
	switch (measure) {
	case CL_TO_ADMISSION:
		return latency(view, times, job->extra->admitted);
	case CL_WAIT:
		return in_seconds(cl_wait(times));
	case CL_TO_READINESS:
		return latency(view, times, job->extra->ready);
	case CL_ELIGIBLE_WAIT:
		return cl_eligible_wait(view, times);
	case CL_RUN_TIME:
		return in_seconds(run_time(times));
	case CL_TURNAROUND:
		return in_seconds(turnaround(times));
	default:
		return cl_bounded_slowdown(times);
	}
}

double
cl_measure_job(const struct cl_view *view, const struct cl_job *job, enum cl_measure measure)
{
	struct cl_job_times times = cl_job_times_of(view, job);

	return measure_of(view, job, &times, measure);
}

static void
add_allocations(struct cl_metrics *metrics, const struct cl_view *view, const struct cl_job *job)
{
	cl_sum tasks = job->placement ? cl_placement_tasks(job->placement) : job->tasks;

	metrics->cost_per_hour += cl_job_price(view, job, job->placement, false);
	for (size_t i = 0; i < view->used.count; i++) {
		struct cl_resource_use *use = &metrics->use[i];
		cl_qty limit = cl_amount_or(job->lifecycle->limits, view->used.at[i], CL_UNSET);
		cl_qty usage = cl_amount_or(job->lifecycle->usage, view->used.at[i], CL_UNSET);
		cl_sum allocated = cl_job_use(view, job, job->placement, view->used.at[i]);

		use->allocated += allocated;
		if (limit != CL_UNSET) {
			use->has_limits = true;
			use->limits += tasks * limit;
		}
		if (usage != CL_UNSET) {
			use->has_usage = true;
			use->usage += tasks * usage;
			use->idle += CL_MAX(allocated - tasks * usage, 0);
		}
	}
}

static void
add_history(struct cl_metrics *metrics, const struct cl_view *view, const struct cl_job *job,
            cl_job_runs *runs)
{
	cl_job_runs_of(view, job, runs);
	CL_EACH (run, *runs) {
		metrics->cost +=
			cl_job_price(view, job, run->placement, false) * cl_hours(run->when);
		for (size_t i = 0; i < view->used.count; i++)
			metrics->use[i].hours +=
				(double)cl_job_use(view, job, run->placement, view->used.at[i]) /
				CL_UNIT * cl_hours(run->when);
	}
	if (view->observed)
		return;
	CL_EACH (eviction, job->extra->evictions) {
		struct cl_span lost = { 0, CL_MAX(eviction->lost, 0) };

		if (eviction->time < view->window.start || eviction->time >= view->window.end)
			continue;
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
misses_deadline(const struct cl_view *view, const struct cl_job_times *times, cl_time deadline)
{
	if (times->state == CL_COMPLETED)
		return times->end > deadline;
	return times->state > CL_COMPLETED || view->now > deadline ||
	       (view->over_time && times->start == CL_UNSET && times->submit <= view->now);
}

static void
add_job(struct cl_metrics *metrics, const struct cl_view *view, const struct cl_job *job,
        cl_sample *samples)
{
	struct cl_job_times times = cl_job_times_of(view, job);

	for (enum cl_measure measure = 0; measure < CL_MEASURES; measure++) {
		double value = measure_of(view, job, &times, measure);

		if (!isnan(value))
			CL_PUSH(samples[measure], value);
	}
	metrics->jobs++;
	metrics->in_state[times.state]++;
	if (times.state <= CL_ADMITTED)
		metrics->oldest_waiting =
			fmax(metrics->oldest_waiting, cl_eligible_wait(view, &times));
	if (job->extra->deadline != CL_UNSET) {
		metrics->deadlines++;
		metrics->missed_deadlines += misses_deadline(view, &times, job->extra->deadline);
	}
	if (cl_is_placed(job) && !view->observed)
		add_allocations(metrics, view, job);
	for (size_t i = 0; times.state <= CL_ADMITTED && i < view->used.count; i++)
		metrics->use[i].waiting += cl_job_use(view, job, NULL, view->used.at[i]);
}

double
cl_busy_share(double hours, double capacity_hours)
{
	return capacity_hours > 0 ? CL_MIN(hours / capacity_hours, 1) : NAN;
}

double
cl_utilisation(const struct cl_view *view, const struct cl_metrics *metrics, size_t position)
{
	cl_id resource = view->used.at[position];

	if (view->over_time)
		return cl_busy_share(metrics->use[position].hours, view->capacity_hours[resource]);
	return view->capacity[resource] > 0
	               ? (double)metrics->use[position].allocated / (double)view->capacity[resource]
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
	cl_job_runs runs = { 0 };
	cl_sample samples[CL_MEASURES] = { 0 };

	*metrics = (struct cl_metrics){ .oldest_waiting = NAN };
	metrics->use = cl_calloc(view->used.count + 1, sizeof(*metrics->use));
	CL_EACH (id, jobs) {
		if (cl_arrived_in(view, cl_view_job(view, *id), view->window))
			add_job(metrics, view, cl_view_job(view, *id), samples);
		add_history(metrics, view, cl_view_job(view, *id), &runs);
	}
	for (enum cl_measure measure = 0; measure < CL_MEASURES; measure++) {
		metrics->times[measure] = cl_summarise(&samples[measure]);
		CL_VEC_FREE(samples[measure]);
	}
	find_dominant(metrics, view);
	CL_VEC_FREE(runs);
}

double
cl_dominant_share(const struct cl_view *view, cl_ids jobs)
{
	struct cl_metrics metrics = { .use = cl_calloc(view->used.count + 1,
		                                       sizeof(*metrics.use)) };
	cl_job_runs runs = { 0 };

	CL_EACH (id, jobs)
		if (view->over_time)
			add_history(&metrics, view, cl_view_job(view, *id), &runs);
		else if (cl_is_placed(cl_view_job(view, *id)))
			add_allocations(&metrics, view, cl_view_job(view, *id));
	find_dominant(&metrics, view);
	CL_FREE_ALL(runs.at, metrics.use);
	return metrics.dominant_share;
}

void
cl_metrics_close(struct cl_metrics *metrics)
{
	free(metrics->use);
}
