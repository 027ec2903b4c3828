#include "fit/fitting.h"

/* Neighbours wait alike, so the standard error comes from stretches of the log and not from jobs.
 */
enum { STRETCHES = 8 };

struct moments {
	double x, y, xx, yy, xy, apart;
};

static void
add_pair(struct moments *sums, double x, double y)
{
	sums->x += x;
	sums->y += y;
	sums->xx += x * x;
	sums->yy += y * y;
	sums->xy += x * y;
	sums->apart += (x - y) * (x - y);
}

static void
correlate(struct cl_agreement *result, struct moments sums)
{
	double n = (double)result->jobs, shift = (sums.x - sums.y) * (sums.x - sums.y) / n;
	double xx = sums.xx - sums.x * sums.x / n, yy = sums.yy - sums.y * sums.y / n;

	if (!(sums.apart > 0)) {
		result->correlation = 1;
		return;
	}
	result->correlation =
		xx > 0 && yy > 0 ? (sums.xy - sums.x * sums.y / n) / sqrt(xx * yy) : 0;
	result->discord = sums.apart / (xx + yy + shift);
}

struct cl_agreement
cl_agreement_of(const struct cl_job_log *log, const struct cl_replayed *replayed, size_t first,
                size_t end)
{
	struct cl_agreement result = { 0 };
	struct moments sums = { 0 };
	double errors[STRETCHES] = { 0 }, scatter = 0, least = cl_felt(0, CL_FELT_OFFSET);

	for (size_t i = first; i < end; i++) {
		const struct cl_logged *run = &log->runs.at[i];

		if (!run->scored)
			continue;
		cl_time real = run->start - run->submit,
			wait = replayed->jobs[run->id].start - run->submit;

		result.jobs++;
		result.recorded += (double)real / CL_SECOND;
		result.replayed += (double)wait / CL_SECOND;
		errors[(i - first) * STRETCHES / (end - first)] +=
			(double)(wait - real) / CL_SECOND;
		add_pair(&sums, cl_felt(real, CL_FELT_OFFSET) - least,
		         cl_felt(wait, CL_FELT_OFFSET) - least);
	}
	if (!result.jobs)
		return result;
	correlate(&result, sums);
	result.recorded /= (double)result.jobs;
	result.replayed /= (double)result.jobs;
	for (size_t i = 0; i < STRETCHES; i++) {
		double off = errors[i] * STRETCHES / (double)result.jobs -
		             (result.replayed - result.recorded);

		scatter += off * off / (STRETCHES - 1);
	}
	result.doubt = fabs(result.replayed - result.recorded) + sqrt(scatter / STRETCHES);
	return result;
}
