#include "search/search.h"

#include <math.h>

#include "replay/replay.h"

/* In the units of a trial's cost. It comes to about half a minute of one core. */
enum { BUDGET = 15000000 };
/* A trial is given up when its queue has been this many times deeper than was to be expected. */
enum { RUNAWAY = 6, SHALLOW = 25 };
/* How many instants a replay takes, roughly, between reports of its progress. */
enum { INSTANTS_A_LOOK = 1024 };

struct work {
	const struct cl_site_search *search;
	const struct cl_variant *sites;
	int64_t most_depth;
};

struct watch {
	struct cl_replay_config config;
	int64_t looks, waiting, most_waiting;
};

static void
watch_queue(void *context, const struct cl_replay_progress *progress)
{
	struct watch *watch = context;

	watch->looks++;
	watch->waiting += (int64_t)progress->waiting;
	if (watch->waiting > watch->most_waiting)
		watch->config.until = progress->now;
}

/*
 * What a job costs to replay, beside one under EASY backfill on one idle node. It is a rule of
 * thumb, since a clock would make the result depend on the machine.
 */
static double
cost_of_job(const struct cl_model *model, const struct cl_cycle *cycle, double depth)
{
	const char *text = cl_name(model->cluster.cycle), *planned = strstr(text, "--depth ");
	double plans = planned ? strtod(planned + strlen("--depth "), NULL) : 0;
	double breadth = 1 + (double)model->nodes.count / 200;
	double parts = CL_SUM(double, each, model->reservations, each->parts.count > 0);
	double each_plan =
		fmin(depth, 50) * (0.015 + 0.002 * fmin((double)model->limits.count, 30)) +
		depth * fmin(parts, 60) / 1200;
	double order = strstr(text, "--formula") ? 2 + depth / 8
	               : strstr(text, "clprio")  ? depth / 25
	                                         : 0;

	if (CL_ANY(step, cycle->steps, cl_schedulers[step->like]->schedule))
		return 10 + fmin(depth, 500) * breadth;
	if (strstr(text, "clbackfill") && (!planned || cl_starts_with(planned, "--depth all")))
		plans = fmin(depth, 50);
	if (strstr(text, "--test-run"))
		order *= 2;
	if (strstr(text, "fair"))
		order += (double)model->tenants.count / 10;
	/* On several nodes a plan is a search, and rules make that longer. */
	double each_search = sqrt(fmin((double)model->nodes.count - 1, 100)) *
	                     (model->limits.count || model->reservations.count ? 0.9 : 0.2);

	return (1 + each_plan * (1 + plans)) * breadth + each_search * plans + order;
}

/* Returns how many stay. */
static int64_t
leave_out_jobs(struct cl_model *model, struct cl_span submitted)
{
	CL_EACH (job, model->jobs)
		job->removed |= submitted.start < submitted.end && job->state == CL_QUEUED &&
		                job->submit != CL_UNSET &&
		                (job->submit < submitted.start || job->submit >= submitted.end);
	return CL_SUM(int64_t, job, model->jobs, !job->removed);
}

static int
replay_site(const struct work *work, const struct cl_variant *site, struct cl_replayed *result)
{
	const struct cl_site_search *search = work->search;
	int64_t jobs = leave_out_jobs(search->model, search->submitted);
	int64_t looks = 2 * jobs / INSTANTS_A_LOOK + 2;
	struct cl_cycle cycle = { 0 };
	struct watch watch = { { .cycle = &cycle, .until = CL_UNSET, .lean = true },
		               .most_waiting = work->most_depth * looks };
	struct cl_notes notes;
	int status;

	watch.config.progress = watch_queue;
	watch.config.context = &watch;
	cl_notes_open(&notes, "trial");
	if ((status = search->apply(search->client, site, search->model, &result->error)) == 0 &&
	    (status = cl_cycle_of_site(&cycle, search->model, 0, &result->error)) == 0) {
		cl_cycle_resolve(&cycle, search->model, &notes);
		status = cl_replay(search->model, &watch.config, &notes, &result->error);
	}
	result->depth = watch.waiting / CL_MAX(looks, watch.looks);
	result->cost =
		llround((double)jobs * cost_of_job(search->model, &cycle, (double)result->depth));
	cl_cycle_free(&cycle);
	cl_notes_close(&notes);
	return watch.config.until == CL_UNSET ? status : -1;
}

static void
run_trial(const void *context, size_t index, void *untyped)
{
	const struct work *work = context;
	const struct cl_model *model = work->search->model;
	struct cl_replayed *result = untyped;
	size_t count = model->jobs.count;

	for (size_t i = 0; i < count; i++)
		result->jobs[i].start = cl_is_waiting(&model->jobs.at[i]) ? 0 : CL_UNSET;
	result->failed = replay_site(work, &work->sites[index], result) < 0;
	for (size_t i = 0; i < count; i++) {
		const struct cl_job *job = &model->jobs.at[i];
		bool started = result->jobs[i].start != CL_UNSET && job->state >= CL_RUNNING &&
		               job->start != CL_UNSET;

		result->jobs[i] = (struct cl_replayed_job){
			job->submit, started ? job->start : CL_UNSET,
			started && cl_is_finished(job) ? job->end : CL_UNSET,
			CL_SUM(cl_time, each, job->extra->evictions, CL_MAX(each->lost, 0))
		};
	}
}

static uint64_t
key_of(const struct cl_variant *site)
{
	uint64_t parts[] = { cl_hash(site->knobs, sizeof(site->knobs)),
		             site->findings.count ? cl_hash(site->findings.at,
		                                            site->findings.count * sizeof(cl_id))
		                                  : 0 };

	return cl_hash(parts, sizeof(parts)) >> 1;
}

static size_t
result_size(const struct cl_site_search *search)
{
	return sizeof(struct cl_replayed) +
	       search->model->jobs.count * sizeof(struct cl_replayed_job);
}

/* The caller frees the results, which are worthless if the search is now broken. */
static char *
run_batch(struct cl_site_search *search, const struct cl_variant *sites, size_t count)
{
	int64_t jobs = (int64_t)search->model->jobs.count;
	struct work work = { search, sites, jobs };
	uint64_t *keys = cl_calloc(count, sizeof(*keys));
	struct cl_batch batch = { search->topic,
		                  search->trials,
		                  (double)search->spent / (double)CL_MAX(search->budget, 1),
		                  count,
		                  result_size(search),
		                  keys,
		                  run_trial,
		                  &work };
	char *results = cl_calloc(count, batch.size);

	if (search->replayed)
		work.most_depth =
			RUNAWAY * (CL_MAX(search->depth, search->replayed->depth) + SHALLOW);
	for (size_t i = 0; i < count; i++)
		keys[i] = cl_hash((uint64_t[]){ key_of(&sites[i]), (uint64_t)work.most_depth,
		                                (uint64_t)search->submitted.start,
		                                (uint64_t)search->submitted.end },
		                  4 * sizeof(uint64_t));
	search->broken =
		search->lab->run(search->lab->context, &batch, results, &search->error) < 0;
	for (size_t i = 0; i < count; i++) {
		const struct cl_replayed *result = (void *)(results + i * batch.size);

		search->spent += result->cost;
	}
	search->trials += (int64_t)count;
	free(keys);
	return results;
}

static void
remember(struct cl_site_search *search, const struct cl_variant *site, double loss)
{
	memcpy(cl_map_put(&search->losses, key_of(site)), &loss, sizeof(loss));
}

double
cl_loss_of_site(const struct cl_site_search *search, const struct cl_variant *site)
{
	const uint64_t *bits = cl_map_get(&search->losses, key_of(site));
	double loss = INFINITY;

	if (bits)
		memcpy(&loss, bits, sizeof(loss));
	return loss;
}

/* A replay starts at the cluster's now, and would find all the log's earlier jobs waiting. */
static int
check_clock(const struct cl_model *model, struct cl_error *err)
{
	const struct cl_job *job =
		CL_FIND(each, model->jobs,
	                cl_is_waiting(each) && !each->removed && each->extra->observed &&
	                        each->extra->observed->start != CL_UNSET &&
	                        each->extra->observed->start < model->cluster.now);

	return job ? cl_error_set(err,
	                          "job %s started before the cluster's now, where a replay begins; "
	                          "take that out with jq -c 'del(.now)'",
	                          cl_name(job->name))
	           : 0;
}

void
cl_search_begin(struct cl_site_search *search, int64_t fewest_trials)
{
	search->broken = search->broken || check_clock(search->model, &search->error) < 0;
	if (search->broken)
		return;
	free(search->replayed);
	search->replayed = NULL;
	search->replayed = (void *)run_batch(search, &search->best, 1);
	search->spent = 0;
	search->budget = CL_MAX(BUDGET, fewest_trials * search->replayed->cost) / CL_UNIT *
	                 search->lab->effort;
	if (!search->broken && search->replayed->failed) {
		search->broken = true;
		search->error = search->replayed->error;
	}
}

void
cl_search_rejudge(struct cl_site_search *search)
{
	cl_map_clear(&search->losses);
	search->loss = search->judge(search->client, &search->best, search->replayed);
	remember(search, &search->best, search->loss);
}

struct cl_replayed *
cl_copy_replayed(const struct cl_site_search *search)
{
	return memcpy(cl_resize(NULL, 1, result_size(search)), search->replayed,
	              result_size(search));
}

int
cl_search_end(struct cl_site_search *search, struct cl_error *err)
{
	free(search->replayed);
	cl_map_free(&search->losses);
	if (search->broken)
		*err = search->error;
	return search->broken ? -1 : 0;
}

bool
cl_search_may_go_on(const struct cl_site_search *search, double share)
{
	return !search->broken && search->loss > 0 &&
	       (double)search->spent < share * (double)search->budget;
}

static bool
starts_as_many(const struct cl_site_search *search, const struct cl_replayed *result)
{
	for (size_t i = 0; i < search->model->jobs.count; i++)
		if (result->jobs[i].start == CL_UNSET &&
		    search->replayed->jobs[i].start != CL_UNSET)
			return false;
	return !result->failed;
}

static bool
is_new(struct cl_site_search *search, struct cl_variant *site)
{
	for (size_t i = 0; i < CL_MOST_KNOBS; i++)
		if (search->knobs[i].needs && !site->knobs[search->knobs[i].needs - 1])
			site->knobs[i] = 0;
	if (cl_map_get(&search->losses, key_of(site)))
		return false;
	remember(search, site, INFINITY);
	return true;
}

bool
cl_offer_sites(struct cl_site_search *search, cl_variants *sites, double bar)
{
	size_t size = result_size(search), winner = SIZE_MAX;

	CL_KEEP_IF(site, *sites, !search->broken && is_new(search, site));
	if (!sites->count)
		return false;
	char *results = run_batch(search, sites->at, sites->count);

	for (size_t i = 0; i < sites->count && !search->broken; i++) {
		const struct cl_replayed *result = (void *)(results + i * size);
		double loss = starts_as_many(search, result)
		                      ? search->judge(search->client, &sites->at[i], result)
		                      : INFINITY;

		remember(search, &sites->at[i], loss);
		if (loss < bar) {
			bar = loss;
			winner = i;
		}
	}
	if (winner != SIZE_MAX) {
		search->best = sites->at[winner];
		search->loss = bar;
		memcpy(search->replayed, results + winner * size, size);
	}
	free(results);
	sites->count = 0;
	return winner != SIZE_MAX;
}
