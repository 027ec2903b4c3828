/* A replay's waits against those that the trace recorded. */
#include <math.h>

#include "tools/report/sections.h"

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
	struct ranked *order = cl_alloc(sample->count, sizeof(*order));
	double *ranks = cl_alloc(sample->count, sizeof(*ranks));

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
	free(a);
	free(b);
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

		if (view->observed || !view->over_time || !job->rare->observed ||
		    job->rare->observed->start == CL_UNSET || job->submit == CL_UNSET)
			continue;
		result.never_started += isnan(wait) ? 1 : 0;
		if (isnan(wait))
			continue;
		real = fmax(cl_seconds((struct cl_span){ job->submit, job->rare->observed->start }),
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
	CL_VEC_FREE(replayed);
	CL_VEC_FREE(observed);
	CL_VEC_FREE(errors);
	return result;
}

/* Good within a tenth of the observed mean wait, or a minute; fair within a third. */
static const char *
grade(const struct cl_calibration *result)
{
	if (result->doubt <= fmax(CLOSE_SECONDS, CLOSE_SHARE * result->observed.mean))
		return "good";
	return result->doubt <= result->observed.mean / 3 ? "fair" : "poor";
}

static const char *
say_trust(struct cl_table *table, const struct cl_calibration *result)
{
	struct cl_text text = { 0 };
	const char *kept;

	if (result->error.mean == 0)
		return "This run reproduces every observed wait.";
	cl_text_puts(&text, "If this run used the site's own policy, then under another one trust "
	                    "only a change of over ");
	cl_text_rough_seconds(&text, result->doubt);
	cl_text_puts(&text, "\n  in the mean wait, and expect one job's wait to be out by about ");
	cl_text_rough_seconds(&text, result->error.mean);
	cl_text_puts(&text, ".");
	kept = cl_table_keep(table, text.at);
	cl_text_free(&text);
	return kept;
}

void
cl_fill_calibration(const struct cl_report *report, struct cl_table *table)
{
	struct cl_calibration result = cl_calibrate(report->view);
	const struct {
		const char *name;
		double seconds;
	} times[] = {
		{ "mean_observed_wait", result.observed.mean },
		{ "mean_replayed_wait", result.replayed.mean },
		{ "bias", result.replayed.mean - result.observed.mean },
		{ "doubt", result.doubt },
		{ "p95_observed_wait", result.observed.p95 },
		{ "p95_replayed_wait", result.replayed.p95 },
		{ "mean_absolute_error", result.error.mean },
		{ "median_absolute_error", result.error.p50 },
		{ "p95_absolute_error", result.error.p95 },
	};

	if (!result.error.count)
		return;
	cl_put_count(table, "jobs", CL_FOR_ALL, (int64_t)result.error.count);
	cl_put_count(table, "never_started", cl_shown_if(result.never_started),
	             result.never_started);
	for (size_t i = 0; i < CL_COUNT(times); i++)
		cl_put_real(table, times[i].name, CL_FOR_ALL, CL_AS_SECONDS, times[i].seconds);
	cl_put_real(table, "close", CL_FOR_ALL, CL_AS_SHARE,
	            (double)result.close / (double)result.error.count);
	cl_put_real(table, "rank_correlation", CL_FOR_ALL, CL_AS_NUMBER, result.correlation);
	cl_put_text(table, "grade", CL_FOR_ALL, grade(&result));
	table->note = say_trust(table, &result);
}
