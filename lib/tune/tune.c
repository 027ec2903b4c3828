/* The search sees the earlier jobs alone. Its best few policies then meet the whole trace. */
#include "tune/tuning.h"

enum { FEWEST_JOBS = 20, STRETCHES = 12, MOST_FINALISTS = 16 };
/* Where the budget would not pay for this many trials, they get a shorter stretch of the trace. */
enum { WANTED_TRIALS = 60, SHORTEST_STRETCH = 500 };
#define SEEN 0.75
#define MARGIN 0.03
/* Utilisation moves far less than waits do. */
#define UTILISATION_MARGIN 0.002

struct judging {
	struct cl_tuning *tuning;
	cl_ids jobs;
	struct cl_merits present[STRETCHES];
};

static int
write_policy(const struct cl_tuning *tuning, const struct cl_variant *site, struct cl_model *model,
             cl_sym_vec *settings, struct cl_error *err)
{
	model->cluster.cycle = cl_tuned_cycle(tuning, site);
	return cl_has_settings(tuning->scheduler) ? cl_apply_settings(site, model, settings, err)
	                                          : 0;
}

static int
apply(void *judging, const struct cl_variant *site, struct cl_model *model, struct cl_error *err)
{
	return write_policy(((struct judging *)judging)->tuning, site, model, NULL, err);
}

/* A few unlucky jobs can decide a mean, so a policy has to do well in each stretch too. */
static double
judge(void *client, const struct cl_variant *site, const struct cl_replayed *replayed)
{
	struct judging *judging = client;
	struct cl_tuning *tuning = judging->tuning;
	enum cl_merit goal = tuning->aim->goal;
	struct cl_contender tried = { *site,
		                      { cl_merits_of(&tuning->view, replayed, judging->jobs) },
		                      0 };
	const struct cl_merits *present =
		tuning->tried.count ? tuning->tried.at[0].merits : tried.merits;
	double excess = cl_excess(tuning->aim, tried.merits, present);
	size_t count = judging->jobs.count / STRETCHES;

	for (size_t i = 0; i < STRETCHES; i++) {
		struct cl_merits part = cl_merits_of(
			&tuning->view, replayed, (cl_ids){ judging->jobs.at + i * count, count });

		if (!tuning->tried.count)
			judging->present[i] = part;
		tried.loss += log(cl_times_worse(goal, &part, &judging->present[i])) / STRETCHES;
	}
	tried.loss = sqrt(exp(tried.loss) * cl_times_worse(goal, tried.merits, present));
	CL_PUSH(tuning->tried, tried);
	return tried.loss + (excess > 0 ? 1 + excess : 0);
}

static double
take_down(void *client, const struct cl_variant *site, const struct cl_replayed *replayed)
{
	struct cl_tuning *tuning = ((struct judging *)client)->tuning;

	CL_EACH (tried, tuning->tried)
		if (memcmp(tried->site.knobs, site->knobs, sizeof(site->knobs)) == 0)
			for (enum cl_trace_part part = 0; part < CL_TRACE_PARTS; part++)
				tried->merits[part] =
					cl_merits_of(&tuning->view, replayed, tuning->parts[part]);
	return 0;
}

static int
divide_trace(struct cl_tuning *tuning, struct cl_error *err)
{
	const struct cl_model *model = tuning->view.model;

	for (cl_id id = 0; id < model->jobs.count; id++)
		if (tuning->search.replayed->jobs[id].start != CL_UNSET)
			CL_PUSH(tuning->jobs, id);
	if (tuning->jobs.count < FEWEST_JOBS)
		return cl_error_set(
			err, "%zu job%s of the input start in a replay, and tuning needs %d",
			tuning->jobs.count, cl_plural((int64_t)tuning->jobs.count), FEWEST_JOBS);
	cl_sort_by_submit(model, &tuning->jobs);
	size_t seen = (size_t)(SEEN * (double)tuning->jobs.count);

	tuning->parts[CL_SEARCHED] = (cl_ids){ tuning->jobs.at, seen };
	tuning->parts[CL_HELD_OUT] = (cl_ids){ tuning->jobs.at + seen, tuning->jobs.count - seen };
	tuning->parts[CL_WHOLE_TRACE] = CL_IDS(tuning->jobs);
	return 0;
}

static double
felt_wait(const struct cl_tuning *tuning, cl_id job)
{
	const struct cl_replayed_job *run = &tuning->search.replayed->jobs[job];

	return sqrt(fabs(cl_seconds((struct cl_span){ run->submit, run->start })));
}

/* All that the search may see, or as much as it can afford of where jobs wait the most. */
static cl_ids
choose_stretch(const struct cl_tuning *tuning)
{
	cl_ids seen = tuning->parts[CL_SEARCHED];
	double share = (double)tuning->search.budget / WANTED_TRIALS /
	               (double)tuning->search.replayed->cost;
	size_t count = (size_t)fmin(fmax(share * (double)tuning->jobs.count, SHORTEST_STRETCH),
	                            (double)seen.count);
	double sum = 0, most = -1;
	cl_ids best = seen;

	for (size_t i = 0; i < seen.count; i++) {
		sum += felt_wait(tuning, seen.at[i]) -
		       (i < count ? 0 : felt_wait(tuning, seen.at[i - count]));
		if (i + 1 >= count && sum > most) {
			most = sum;
			best = (cl_ids){ seen.at + i + 1 - count, count };
		}
	}
	return best;
}

static void
explore(struct judging *judging)
{
	struct cl_tuning *tuning = judging->tuning;
	struct cl_site_search *search = &tuning->search;
	const struct cl_job *jobs = search->model->jobs.at;
	cl_ids stretch = judging->jobs = choose_stretch(tuning);
	cl_variants sites = { 0 };

	search->submitted = (struct cl_span){ jobs[stretch.at[0]].submit,
		                              jobs[stretch.at[stretch.count - 1]].submit + 1 };
	search->topic = "policies";
	cl_search_begin(search, 0);
	cl_search_rejudge(search);
	tuning->longest_wait = tuning->tried.at[0].merits[CL_SEARCHED].at[CL_BY_LONGEST_WAIT];
	cl_first_policies(tuning, &sites);
	cl_offer_sites(search, &sites, INFINITY);
	cl_climb(search, 0.7, true);
	search->topic = "the trade-off";
	cl_other_bargains(tuning, &sites);
	cl_offer_sites(search, &sites, cl_bar_of(search));
	CL_VEC_FREE(sites);
}

static bool
keeps_bounds(const struct cl_tuning *tuning, const struct cl_contender *contender,
             enum cl_trace_part part)
{
	return cl_excess(tuning->aim, &contender->merits[part],
	                 &tuning->tried.at[0].merits[part]) <= 0;
}

CL_ASCENDING(by_loss, struct cl_contender, loss)

static double
longest_in(const struct cl_contender *contender, enum cl_trace_part part)
{
	return contender->merits[part].at[CL_BY_LONGEST_WAIT];
}

/*
 * Leaves the present policy, and after it the finalists, best first: one that is better only for
 * passing the bounds, then the best within them, then those that are safer than any before.
 */
static void
keep_finalists(struct cl_tuning *tuning, size_t most)
{
	cl_contenders *tried = &tuning->tried;
	double shortest = INFINITY;
	size_t kept = 1, sound = 0;
	bool restarts = true; /* all the sound ones so far do */

	cl_sort(tried->at + 1, tried->count - 1, sizeof(*tried->at), by_loss, NULL);
	for (size_t i = 1; i < tried->count && kept <= most; i++) {
		struct cl_contender each = tried->at[i];
		bool is_sound = keeps_bounds(tuning, &each, CL_SEARCHED);
		bool is_gentler = restarts && !cl_restarts_jobs(tuning, &each.site);

		if (each.loss >= 1 && keeps_bounds(tuning, tried->at, CL_SEARCHED))
			break;
		if (is_sound ? sound > most / 2 && !is_gentler &&
		                       longest_in(&each, CL_SEARCHED) >= shortest
		             : i > 1 || most < 3)
			continue;
		tried->at[kept++] = each;
		sound += is_sound;
		restarts &= !is_sound || !is_gentler;
		shortest = fmin(shortest, longest_in(&each, CL_SEARCHED));
	}
	tried->count = kept;
}

static void
check_finalists(struct cl_tuning *tuning, struct cl_replayed *present)
{
	struct cl_site_search *search = &tuning->search;
	cl_variants sites = { 0 };

	keep_finalists(
		tuning,
		(size_t)CL_MAX(CL_MIN(search->budget / 8 / present->cost, MOST_FINALISTS), 1));
	CL_EACH (finalist, tuning->tried) {
		CL_PUSH(sites, finalist->site);
		finalist->merits[CL_WHOLE_TRACE].at[CL_BY_WAIT] = NAN;
	}
	free(search->replayed);
	search->replayed = present;
	search->best = (struct cl_variant){ 0 };
	search->submitted = (struct cl_span){ 0 };
	search->judge = take_down;
	search->topic = "the whole trace";
	cl_search_rejudge(search);
	cl_offer_sites(search, &sites, 0);
	CL_KEEP_IF(each, tuning->tried, !isnan(each->merits[CL_WHOLE_TRACE].at[CL_BY_WAIT]));
	CL_VEC_FREE(sites);
}

/*
 * The first that keeps the bounds over the whole trace, and gains on the searched jobs without
 * losing on the others. If the present policy breaks a bound, to keep them is gain enough.
 */
static const struct cl_contender *
choose_winner(const struct cl_tuning *tuning)
{
	const struct cl_contender *present = tuning->tried.at;
	enum cl_merit goal = tuning->aim->goal;
	const struct cl_contender *winner =
		CL_FIND(each, tuning->tried,
	                each != present && keeps_bounds(tuning, each, CL_WHOLE_TRACE) &&
	                        (!keeps_bounds(tuning, present, CL_WHOLE_TRACE) ||
	                         (cl_times_worse(goal, &each->merits[CL_SEARCHED],
	                                         &present->merits[CL_SEARCHED]) <
	                                  1 - tuning->search.margin &&
	                          cl_times_worse(goal, &each->merits[CL_HELD_OUT],
	                                         &present->merits[CL_HELD_OUT]) <= 1)));

	return winner ? winner : present;
}

/* Leaves what shows the trade-off: each has a shorter longest wait than those before, or no
 * restarts. */
static const struct cl_contender *
drop_dominated(struct cl_tuning *tuning, const struct cl_contender *winner)
{
	cl_contenders *tried = &tuning->tried;
	size_t kept = 1, place = 0;
	double shortest = INFINITY;
	bool restarts = true;

	for (const struct cl_contender *each = tried->at + 1; each < tried->at + tried->count;
	     each++) {
		bool is_gentler = restarts && place && !cl_restarts_jobs(tuning, &each->site) &&
		                  keeps_bounds(tuning, each, CL_WHOLE_TRACE);

		if (each != winner && !is_gentler &&
		    longest_in(each, CL_WHOLE_TRACE) > 0.95 * shortest)
			continue;
		place = each == winner ? kept : place;
		restarts &= !place || cl_restarts_jobs(tuning, &each->site);
		shortest = fmin(shortest, longest_in(each, CL_WHOLE_TRACE));
		tried->at[kept++] = *each;
	}
	tried->count = kept;
	return &tried->at[place];
}

static int
conclude(struct cl_tuning *tuning, struct cl_notes *notes, struct cl_error *err)
{
	const struct cl_contender *winner = drop_dominated(tuning, choose_winner(tuning));
	struct cl_model *model = tuning->search.model, before = *model;
	cl_sym_vec settings = { 0 };
	int status = write_policy(tuning, &winner->site, model, &settings, err);

	tuning->view.model = &before;
	if (status == 0)
		cl_tell_tradeoff(tuning, winner, CL_SYMS(settings), notes);
	tuning->view.model = model;
	if (!keeps_bounds(tuning, winner, CL_WHOLE_TRACE))
		cl_warn(notes,
		        "no policy was found that keeps the bounds, so the present one stays");
	CL_VEC_FREE(settings);
	return status;
}

int
cl_tune(struct cl_model *model, const struct cl_scheduler *scheduler, const struct cl_aim *aim,
        const struct cl_lab *lab, struct cl_notes *notes, struct cl_error *err)
{
	struct cl_tuning tuning = {
		scheduler, aim,
		.search = { model, lab, .apply = apply, .judge = judge,
		            .margin = aim->goal == CL_BY_UTILISATION ? UTILISATION_MARGIN : MARGIN,
		            .topic = "the present policy" }
	};
	struct judging judging = { .tuning = &tuning };
	struct cl_site_search *search = &tuning.search;
	int status = 0;

	if (scheduler->emulated && !cl_has_settings(scheduler))
		return cl_error_set(err, "%s has no settings that can be tuned here",
		                    scheduler->title);
	search->client = &judging;
	cl_view_open(&tuning.view, model, NULL, false);
	cl_tune_knobs(&tuning);
	cl_search_begin(search, 0);
	if (!search->broken && (status = divide_trace(&tuning, err)) == 0) {
		struct cl_replayed *present = cl_copy_replayed(search);

		explore(&judging);
		check_finalists(&tuning, present);
		status = search->broken ? -1 : conclude(&tuning, notes, err);
	}
	status |= cl_search_end(search, err);
	cl_view_close(&tuning.view);
	CL_FREE_ALL(tuning.jobs.at, tuning.tried.at);
	return status;
}
