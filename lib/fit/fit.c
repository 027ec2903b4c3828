/*
 * The course of a fit. What the log shows plainly comes first, then the policy, and last what is
 * only true of its dates: taken sooner, that would paper over the rest.
 */
#include "fit/fitting.h"

enum {
	FEWEST_TRIALS = 80,
	FEWEST_RUNS = 20,
	MOST_ALONE = 4,
	MOST_ROUNDS = 8,
	DEEP_QUEUE = 50,
	JOBS_A_FINDING = 100
};
/* The share of the log that is seen before the rest has been foretold. */
#define SEEN 0.8
/* A replay is chaotic enough to get this much better by luck. */
#define MARGIN 0.015
/* How much worse a replay may get for what the log shows plainly, but for its capacity. */
#define TOLERANCE 1.1
/* The weights of the mean wait's error. */
#define SLIGHT 0.03
#define HEAVY 0.5
#define CLOSE_ENOUGH 0.04
/* The budget grows by this many times the share by which the mean wait is still out. */
#define OVERTIME 4
/* Under this loss the policy may well be one that the knobs can express. */
#define CLOSE_FIT 0.2
#define NEAR_THE_BEST 0.1

CL_DESCENDING(by_gain, struct cl_site_finding, gain)

static int
apply(void *fit, const struct cl_variant *site, struct cl_model *model, struct cl_error *err)
{
	return cl_write_site(fit, site, model, NULL, NULL, err);
}

static double
bias_of(const struct cl_agreement *found)
{
	return log((found->replayed + 10) / (found->recorded + 10));
}

static bool
is_native(const struct cl_fitting *fit)
{
	return !fit->log.model->cluster.cycle && !fit->scheduler->emulated;
}

/*
 * Until the end, what counts is who waits and when, more than how long: outages may yet add to the
 * waits. Fair share slows every later trial, and so has to gain more.
 */
static double
judge(void *client, const struct cl_variant *site, const struct cl_replayed *replayed)
{
	const struct cl_fitting *fit = client;
	struct cl_agreement found = cl_agreement_of(&fit->log, replayed, 0, fit->seen);

	double bias = bias_of(&found), excess = fmax(fabs(bias) - CLOSE_ENOUGH, 0);
	double shape = fit->is_closing ? found.discord
	                               : 0.75 * (1 - found.correlation) + 0.25 * found.discord;

	return (shape + (fit->is_closing ? HEAVY
	                 : bias > 0      ? HEAVY / 4
	                                 : SLIGHT) *
	                        excess) *
	       (is_native(fit) && site->knobs[CL_FIT_FAIR] ? 1 + 2 * MARGIN : 1);
}

/* The best site with the findings from first to end too. */
static struct cl_variant
site_with(const struct cl_fitting *fit, size_t first, size_t end)
{
	struct cl_variant site = fit->search.best;
	cl_id_vec ids = { 0 };

	CL_APPEND(ids, site.findings);
	for (size_t i = first; i < end; i++) {
		cl_sym slot = fit->findings.at[i].slot;
		cl_id *replaced = CL_FIND(id, ids, slot && fit->findings.at[*id].slot == slot);

		if (replaced)
			*replaced = (cl_id)i;
		else
			CL_PUSH(ids, (cl_id)i);
	}
	site.findings = (cl_ids)CL_SHARED(ids);
	CL_VEC_FREE(ids);
	return site;
}

static bool
is_found(const struct cl_fitting *fit, const struct cl_site_finding *proposal)
{
	return CL_ANY(id, fit->search.best.findings,
	              fit->findings.at[*id].words == proposal->words);
}

/* Files the proposals that are plain, or the others, and returns where they begin. */
static size_t
file_proposals(struct cl_fitting *fit, const cl_site_findings *proposals, bool plain)
{
	size_t first = fit->findings.count, most = 10 + fit->log.runs.count / JOBS_A_FINDING;

	CL_EACH (proposal, *proposals)
		if (proposal->is_plain == plain && !is_found(fit, proposal) &&
		    fit->search.best.findings.count + fit->findings.count - first < most)
			CL_PUSH(fit->findings, *proposal);
	return first;
}

enum proposals { ALTERNATIVES, CUMULATIVE };

/* Offers what a reader proposes: each of the first few alone, or ever more of them together. */
static bool
consult(struct cl_fitting *fit, cl_fit_reader *read, enum proposals kind, const char *topic,
        double share)
{
	struct cl_site_search *search = &fit->search;
	cl_site_findings proposals = { 0 };
	cl_variants sites = { 0 };

	if (!cl_search_may_go_on(search, INFINITY))
		return false;
	search->topic = topic;
	read(fit, &proposals);
	cl_sort(proposals.at, proposals.count, sizeof(*proposals.at), by_gain, NULL);
	size_t first = file_proposals(fit, &proposals, true);

	CL_PUSH(sites, site_with(fit, first,
	                         kind == CUMULATIVE ? fit->findings.count
	                                            : CL_MIN(first + 1, fit->findings.count)));
	bool gained = cl_offer_sites(
		search, &sites, read == cl_read_capacity ? INFINITY : search->loss * TOLERANCE);

	first = file_proposals(fit, &proposals, false);
	size_t count = cl_search_may_go_on(search, share) ? fit->findings.count - first : 0;

	for (size_t i = 0; kind == ALTERNATIVES && i < CL_MIN(count, (size_t)MOST_ALONE); i++)
		CL_PUSH(sites, site_with(fit, first + i, first + i + 1));
	for (size_t some = 1; kind == CUMULATIVE && some < 3 * count; some *= 3)
		CL_PUSH(sites, site_with(fit, first, first + CL_MIN(some, count)));
	gained |= cl_offer_sites(search, &sites, cl_bar_of(search));
	CL_FREE_ALL(proposals.at, sites.at);
	return gained;
}

static void
find_rules(struct cl_fitting *fit, double share)
{
	consult(fit, cl_read_capacity, ALTERNATIVES, "the size of the machine", share);
	/* A guess at a few seconds' delay can only show in a close fit. */
	consult(fit, cl_read_delay, ALTERNATIVES, "start delays",
	        fit->search.loss < CLOSE_FIT ? share : 0);
	for (int i = 0; i < MOST_ROUNDS && consult(fit, cl_read_caps, ALTERNATIVES, "caps", share);
	     i++)
		continue;
	while (consult(fit, cl_read_hours, ALTERNATIVES, "day and night rules", share))
		continue;
	consult(fit, cl_read_outages, CUMULATIVE, "outages", share);
}

static void
add_depths(cl_variants *sites, struct cl_variant site, int64_t first, int64_t last)
{
	for (site.knobs[CL_FIT_DEPTH] = first; site.knobs[CL_FIT_DEPTH] <= last;
	     site.knobs[CL_FIT_DEPTH]++)
		CL_PUSH(*sites, site);
}

/* A weight that is read from the log may be a little short of the true one. */
static void
polish_weights(struct cl_fitting *fit, double share)
{
	struct cl_site_search *search = &fit->search;
	cl_variants sites = { 0 };

	for (bool gained = is_native(fit);
	     gained && search->loss < CLOSE_FIT / 2.5 && cl_search_may_go_on(search, share);) {
		for (size_t knob = 0; knob <= CL_FIT_FAIR; knob++)
			for (int64_t step = -3; step <= 3 && llabs(search->best.knobs[knob]) > 3;
			     step++) {
				CL_PUSH(sites, search->best);
				sites.at[sites.count - 1].knobs[knob] += step;
			}
		gained = cl_offer_sites(search, &sites, cl_bar_of(search));
	}
	CL_VEC_FREE(sites);
}

/*
 * The orders that the log points to, and the depths. The right order may gain nothing at the wrong
 * depth, so each that comes near the best is tried at the others too.
 */
static void
follow_orders(struct cl_fitting *fit, double share)
{
	struct cl_site_search *search = &fit->search;
	cl_variants orders = { 0 }, sites = { 0 };

	cl_read_orders(fit, &orders);
	CL_APPEND(sites, orders);
	cl_offer_sites(search, &sites, cl_bar_of(search));
	add_depths(&sites, search->best, search->knobs[CL_FIT_DEPTH].rungs.at[0], CL_FIT_DEEP);
	CL_EACH (order, orders)
		if (cl_loss_of_site(search, order) < search->loss + NEAR_THE_BEST)
			add_depths(&sites, *order, 0, CL_FIT_DEEP);
	if (cl_search_may_go_on(search, share))
		cl_offer_sites(search, &sites, cl_bar_of(search));
	CL_FREE_ALL(orders.at, sites.at);
}

/*
 * Backfill beyond the rungs is slow to replay, above all with a deep queue, and in a loose fit it
 * only stands in for other waste. So each step is taken only if the last one gained.
 */
static void
deepen(struct cl_fitting *fit, double share)
{
	struct cl_site_search *search = &fit->search;
	int64_t deepest = CL_FIT_DEEPEST - (search->replayed->depth > DEEP_QUEUE);
	bool gained = search->best.knobs[CL_FIT_DEPTH] > 0 && search->loss < CLOSE_FIT;
	cl_variants sites = { 0 };

	for (int64_t first = CL_FIT_DEEP + 1, last = first + 1;
	     gained && last <= deepest && cl_search_may_go_on(search, share); first = ++last) {
		add_depths(&sites, search->best, first, last);
		gained = cl_offer_sites(search, &sites, cl_bar_of(search)) &&
		         search->best.knobs[CL_FIT_DEPTH] == last;
	}
	CL_VEC_FREE(sites);
}

static void
find_policy(struct cl_fitting *fit, double share)
{
	fit->search.topic = "the order of the queue and the depth of backfill";
	if (is_native(fit) && cl_search_may_go_on(&fit->search, share)) {
		follow_orders(fit, share);
		polish_weights(fit, share);
		deepen(fit, share);
		polish_weights(fit, share);
	}
	if (fit->search.loss >= CLOSE_FIT)
		consult(fit, cl_read_habits, CUMULATIVE, "users' habits", share);
	fit->search.topic = "the policy";
	cl_climb(&fit->search, share, true);
	while (is_native(fit) &&
	       consult(fit, cl_read_points, ALTERNATIVES, "the queues' priorities", share))
		continue;
	fit->search.topic = "the weights";
	cl_refine(&fit->search, share, fit->search.loss < CLOSE_FIT ? 0.005 : 0.4);
}

/* Offers the best site without the last of its findings on the topic, ever more of them. */
static bool
take_back(struct cl_fitting *fit, enum cl_fit_topic topic)
{
	cl_ids all = fit->search.best.findings;
	size_t count = CL_SUM(size_t, id, all, fit->findings.at[*id].topic == topic);
	cl_variants sites = { 0 };
	cl_id_vec ids = { 0 };

	for (size_t some = 1; some < 3 * count; some *= 3) {
		size_t seen = 0;

		ids.count = 0;
		CL_APPEND(ids, all);
		CL_KEEP_IF(id, ids, fit->findings.at[*id].topic != topic || ++seen + some <= count);
		CL_PUSH(sites, fit->search.best);
		sites.at[sites.count - 1].findings = (cl_ids)CL_SHARED(ids);
	}
	bool gained = cl_offer_sites(&fit->search, &sites, cl_bar_of(&fit->search));

	CL_FREE_ALL(sites.at, ids.at);
	return gained;
}

/* One step towards the recorded mean wait, from either side. */
static bool
close_gap(struct cl_fitting *fit)
{
	struct cl_agreement now = cl_agreement_of(&fit->log, fit->search.replayed, 0, fit->seen);
	double bias = bias_of(&now), share = fmin(1 + OVERTIME * fabs(bias), 1.8);

	if (!cl_search_may_go_on(&fit->search, share) || fit->search.loss < CLOSE_FIT / 10)
		return false;
	fit->offset = CL_FELT_OFFSET + now.recorded * CL_SECOND;
	if (bias < CLOSE_ENOUGH) {
		bool gained = consult(fit, cl_read_partial, CUMULATIVE, "partial outages", share);

		if (gained || consult(fit, cl_read_habits, CUMULATIVE, "users' habits", share) ||
		    (now.recorded * CL_SECOND < CL_HOUR &&
		     consult(fit, cl_read_delay, ALTERNATIVES, "start delays", share)))
			return true;
	} else if (take_back(fit, CL_FIT_PARTIAL) ||
	           consult(fit, cl_read_looser_habits, ALTERNATIVES, "users' habits", share) ||
	           take_back(fit, CL_FIT_HABIT) ||
	           consult(fit, cl_read_capacity, ALTERNATIVES, "the size of the machine", share)) {
		return true;
	}
	double before = fit->search.loss;

	fit->search.topic = "the policy again";
	cl_climb(&fit->search, fabs(bias) > 2 * CLOSE_ENOUGH ? share : 0.6, false);
	return fit->search.loss < before;
}

/* With the whole log in sight, and the mean wait to be met. */
static void
find_the_rest(struct cl_fitting *fit)
{
	fit->seen = fit->log.runs.count;
	cl_search_rejudge(&fit->search);
	find_rules(fit, 0.7);
	polish_weights(fit, 0.7);
	fit->is_closing = true;
	cl_search_rejudge(&fit->search);
	while (close_gap(fit))
		continue;
	polish_weights(fit, 1);
}

static int
begin(struct cl_fitting *fit, struct cl_notes *notes, struct cl_error *err)
{
	size_t scored = 0, stuck = 0;

	fit->search.depth = fit->log.depth;
	cl_fit_knobs(fit);
	cl_search_begin(&fit->search, FEWEST_TRIALS);
	if (fit->search.broken)
		return 0;
	CL_EACH (run, fit->log.runs) {
		bool starts = fit->search.replayed->jobs[run->id].start != CL_UNSET;

		stuck += !starts;
		scored += run->scored &= starts;
	}
	if (scored < FEWEST_RUNS)
		return cl_error_set(err, "only %zu jobs of the log start in a replay; see clreplay",
		                    scored);
	if (stuck)
		cl_warn(notes, "%zu job%s of the log never start in a replay, and are left out",
		        stuck, cl_plural((int64_t)stuck));
	cl_search_rejudge(&fit->search);
	return 0;
}

static void
search_site(struct cl_fitting *fit, struct cl_notes *notes)
{
	size_t count = fit->log.runs.count;
	struct cl_fit_figures figures = { .plain = cl_agreement_of(&fit->log, fit->search.replayed,
		                                                   0, count) };

	find_rules(fit, 0.3);
	find_policy(fit, 0.4);
	find_rules(fit, 0.5);
	consult(fit, cl_read_habits, CUMULATIVE, "users' habits", 0.55);
	figures.held_out = cl_agreement_of(&fit->log, fit->search.replayed, fit->seen, count);
	find_the_rest(fit);
	figures.fitted = cl_agreement_of(&fit->log, fit->search.replayed, 0, count);
	cl_account_for_fit(fit, &figures, notes);
}

int
cl_fit(struct cl_model *model, const struct cl_scheduler *scheduler, const struct cl_lab *lab,
       struct cl_notes *notes, struct cl_error *err)
{
	struct cl_fitting fit = {
		.scheduler = scheduler,
		.search = { model, lab, .apply = apply, .judge = judge, .margin = MARGIN,
		            .topic = "the site as it is" },

		.offset = CL_FELT_OFFSET,
	};
	int status;

	fit.search.client = &fit;
	cl_job_log_open(&fit.log, model);
	fit.seen = (size_t)(SEEN * (double)fit.log.runs.count);
	if (fit.log.runs.count < FEWEST_RUNS)
		status = cl_error_set(err,
		                      "the input has %zu job%s to replay with a submit and an "
		                      "observed.start, and a fit needs %d",
		                      fit.log.runs.count, cl_plural((int64_t)fit.log.runs.count),
		                      FEWEST_RUNS);
	else if ((status = begin(&fit, notes, err)) == 0 && !fit.search.broken)
		search_site(&fit, notes);
	status |= cl_search_end(&fit.search, err);
	cl_job_log_close(&fit.log);
	CL_VEC_FREE(fit.findings);
	return status;
}
