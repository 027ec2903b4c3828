/* A replay's waits against those that the trace recorded. */
#include "metrics/metrics.h"

#define CLOSE_SECONDS 60.0
#define CLOSE_SHARE 0.1

struct ranked {
	double value;
	size_t index;
};

static int
compare_ranked(const void *a, const void *b)
{
	return CL_COMPARE(((const struct ranked *)a)->value, ((const struct ranked *)b)->value);
}

/* Each value's rank, less the mean rank. Ties share the mean of theirs. */
static double *
centred_ranks(const cl_sample *sample)
{
	struct ranked *order = cl_calloc(sample->count, sizeof(*order));
	double *ranks = cl_calloc(sample->count, sizeof(*ranks));

	for (size_t i = 0; i < sample->count; i++)
		order[i] = (struct ranked){ sample->at[i], i };
	qsort(order, sample->count, sizeof(*order), compare_ranked);
	for (size_t first = 0, end = 0; first < sample->count; first = end) {
		while (end < sample->count && order[end].value == order[first].value)
			end++;
		for (size_t i = first; i < end; i++)
			ranks[order[i].index] = ((double)(first + end) - (double)sample->count) / 2;
	}
	free(order);
	return ranks;
}

/* Spearman's. */
static double
rank_correlation(const cl_sample *first, const cl_sample *second)
{
	double *a = centred_ranks(first), *b = centred_ranks(second), ab = 0, aa = 0, bb = 0;

	for (size_t i = 0; i < first->count; i++) {
		ab += a[i] * b[i];
		aa += a[i] * a[i];
		bb += b[i] * b[i];
	}
	CL_FREE_ALL(a, b);
	return aa > 0 && bb > 0 ? ab / sqrt(aa * bb) : NAN;
}

/* Errors that cancel by luck leave no bias, so their scatter counts too. */
static double
doubt_of(const cl_sample *replayed, const cl_sample *observed)
{
	double count = (double)replayed->count, bias = 0, squares = 0;

	for (size_t i = 0; i < replayed->count; i++)
		bias += (replayed->at[i] - observed->at[i]) / count;
	for (size_t i = 0; i < replayed->count; i++) {
		double scatter = replayed->at[i] - observed->at[i] - bias;

		squares += scatter * scatter;
	}
	return fabs(bias) + sqrt(squares / fmax(count - 1, 1) / count);
}

struct cl_calibration
cl_calibrate(const struct cl_view *view)
{
	cl_sample replayed = { 0 }, observed = { 0 }, errors = { 0 };
	struct cl_calibration result = { .correlation = NAN, .doubt = NAN };

	CL_EACH (id, view->jobs) {
		const struct cl_job *job = &view->model->jobs.at[*id];
		double wait = cl_measure_job(view, job, CL_WAIT), real;

		if (view->observed || !view->over_time || !job->extra->observed ||
		    job->extra->observed->start == CL_UNSET || job->submit == CL_UNSET)
			continue;
		result.never_started += isnan(wait) ? 1 : 0;
		if (isnan(wait))
			continue;
		real = fmax(
			cl_seconds((struct cl_span){ job->submit, job->extra->observed->start }),
			0);
		result.close += fabs(wait - real) <= fmax(CLOSE_SECONDS, CLOSE_SHARE * real);
		CL_PUSH(replayed, wait);
		CL_PUSH(observed, real);
		CL_PUSH(errors, fabs(wait - real));
	}
	if (errors.count) {
		result.correlation = rank_correlation(&replayed, &observed);
		result.doubt = doubt_of(&replayed, &observed);
	}
	result.replayed = cl_summarise(&replayed);
	result.observed = cl_summarise(&observed);
	result.error = cl_summarise(&errors);
	CL_FREE_ALL(replayed.at, observed.at, errors.at);
	return result;
}

const char *
cl_calibration_grade(const struct cl_calibration *result)
{
	if (result->doubt <= fmax(CLOSE_SECONDS, CLOSE_SHARE * result->observed.mean))
		return "good";
	return result->doubt <= result->observed.mean / 3 ? "fair" : "poor";
}
