/* How the forecasts of earlier instants would have fared, and the plans of the same instants. */
#include "base/json.h"
#include "when/outlook.h"

enum { INSTANTS = 30, AT_ONCE = 10 };

struct score {
	int64_t forecasts, inside;
	int64_t miss, plan_miss; /* sums of logarithms */
};

static int64_t
miss(cl_time forecast, cl_time start, cl_time now)
{
	return llabs(cl_log_wait(forecast - now) - cl_log_wait(start - now));
}

static struct cl_stay
outcome_of(const struct cl_plan_request *today, const struct cl_prospect *prospect)
{
	return cl_stay_of(today->model, &today->model->jobs.at[prospect->plan.job], today->now);
}

static int
score_instant(const struct cl_plan_request *today, cl_time then, uint64_t seed, struct score *score,
              struct cl_error *err)
{
	struct cl_notes unheard;
	struct cl_plan_request request = *today;
	cl_prospects prospects = { 0 };

	cl_notes_open(&unheard, today->notes->program);
	request.now = then;
	request.is_past = true;
	request.notes = &unheard;
	struct cl_lesson lesson = cl_learn(&request, seed);
	int status = lesson.forest ? cl_foresee(&lesson, &request, &prospects, err) : 0;

	CL_KEEP_IF(each, prospects,
	           each->basis == CL_BY_HISTORY && each->plan.start != CL_FOREVER &&
	                   outcome_of(today, each).started);
	for (size_t i = 0, taken = CL_MIN(prospects.count, AT_ONCE); i < taken; i++) {
		const struct cl_prospect *each =
			&prospects.at[(2 * i + 1) * prospects.count / (2 * taken)];
		cl_time start = outcome_of(today, each).left;

		score->forecasts++;
		score->inside += each->start.earliest <= start && start <= each->start.latest;
		score->miss += miss(each->start.likely, start, then);
		score->plan_miss += miss(each->plan.start, start, then);
	}
	CL_VEC_FREE(prospects);
	cl_lesson_free(&lesson);
	cl_notes_close(&unheard);
	return status;
}

/* The geometric mean of the factors, in tenths. */
static long long
mean_factor(int64_t logarithms, int64_t count)
{
	return (cl_exp2(cl_log2(1000) + logarithms / count) + 50) / 100;
}

static void
report(struct cl_notes *notes, const struct score *score)
{
	long long ours = mean_factor(score->miss, score->forecasts),
		  plan = mean_factor(score->plan_miss, score->forecasts),
		  percent = (100 * score->inside + score->forecasts / 2) / score->forecasts;

	cl_json_thousandths(&notes->totals, "off_by", (cl_sum)ours * 100);
	cl_json_thousandths(&notes->totals, "plan_off_by", (cl_sum)plan * 100);
	cl_json_thousandths(&notes->totals, "in_range", (cl_sum)percent * 10);
	cl_tell(notes, "%lld past forecasts were off by %lld.%lld times, and the plan by %lld.%lld",
	        (long long)score->forecasts, ours / 10, ours % 10, plan / 10, plan % 10);
	cl_tell(notes, "%lld%% of those starts were in their range", percent);
}

int
cl_backtest(const struct cl_plan_request *today, struct cl_span span, uint64_t seed,
            struct cl_error *err)
{
	struct score score = { 0 };
	cl_time step = (span.end - span.start) * 3 / 4 / INSTANTS;

	for (int i = INSTANTS; i > 0; i--)
		if (score_instant(today, span.end - i * step, seed, &score, err) < 0)
			return -1;
	cl_json_object(&today->notes->totals, "backtest");
	cl_json_integer(&today->notes->totals, "forecasts", score.forecasts);
	if (score.forecasts)
		report(today->notes, &score);
	else
		cl_tell(today->notes, "the history has too few waits for a backtest");
	cl_json_object_end(&today->notes->totals);
	return 0;
}
