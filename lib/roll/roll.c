/* Many plays of one change, and what they come to. */
#include "roll/play.h"

#include "cycle/registry.h"
#include "ledger/life.h"
#include "place/explain.h"

/* By default, plays share this much work: a second or so. */
enum { MOST_WORK = 2000000, MOST_PLAYS = 64 };

const struct cl_scheduler *
cl_scheduler_for_changes(const struct cl_model *model)
{
	const struct cl_scheduler *recognised = cl_recognise_scheduler(model);

	for (const struct cl_scheduler *const *each = cl_schedulers; *each && !recognised->emulated;
	     each++)
		if ((*each)->runs_controllers && !(*each)->below)
			return *each;
	return recognised;
}

static void
begin_play(struct cl_play *play, struct cl_random *chance)
{
	cl_ledger *ledger = play->ledger;

	play->pods.count = play->first_pods.count;
	if (play->pods.count)
		memcpy(play->pods.at, play->first_pods.at,
		       play->pods.count * sizeof(*play->pods.at));
	play->active.count = play->starting.count = play->leaving.count = 0;
	play->draining.count = play->evicting.count = play->order.count = 0;
	play->steps = play->copies = 0;
	play->work = 1 + (int64_t)play->pods.count / 8;
	play->chance = chance;
	play->returned = CL_NONE;
	play->gave_up = false;
	play->should_schedule = true;
	play->outage = (struct cl_outage){ .graceful = true, .chance = chance };
	cl_placer_break_ties(play->placer, chance);
	for (cl_id id = 0; id < play->pods.count; id++) {
		if (cl_phase_of(play, id) == CL_POD_STARTING)
			CL_PUSH(play->starting, id);
		else if (cl_job_at(ledger, id)->state == CL_EVICTING)
			CL_PUSH(play->leaving, id);
	}
	CL_EACH (set, play->sets) {
		set->pods.count = set->first_pods;
		set->ready = set->fewest = set->first_ready;
		set->is_disturbed = set->lacks_template = false;
		set->is_active = set->is_rolling;
	}
}

static bool
has_controller(const struct cl_play *play, cl_id job)
{
	cl_id set = play->pods.at[job].set;

	return set != CL_NONE && play->sets.at[set].is_active;
}

static void
apply_release(struct cl_play *play)
{
	CL_EACH (set, play->sets) {
		if (!set->is_active)
			continue;
		CL_PUSH(play->active, (cl_id)(set - play->sets.at));
		if (set->controller->released)
			cl_scale_before_rollout(play, set);
	}
	for (cl_id id = 0; id < play->first_pods.count && !play->change->alone; id++)
		if (cl_is_awaited(play, id) && !has_controller(play, id))
			cl_create_pod(play, id);
	cl_settle(play);
}

/* What could start before the change does so. Then comes the release, with the nodes cordoned. */
static void
play_once(struct cl_play *play)
{
	cl_settle(play);
	play->steps = 0;
	play->active.count = 0;
	for (cl_id node = 0; !play->change->alone && node < play->ledger->node_count; node++)
		if (cl_node_at(play->ledger, node)->draining &&
		    !cl_node_at(play->ledger, node)->removed)
			CL_PUSH(play->draining, node);
	cl_begin_drain(play, play->change->drain);
	apply_release(play);
	cl_play_node_changes(play);
	cl_settle(play);
}

static void
end_play(struct cl_play *play)
{
	cl_placer_break_ties(play->placer, NULL);
	cl_budgets_close(play->budgets);
	play->budgets = NULL;
	cl_outage_free(&play->outage);
}

static const char *
why_not_running(struct cl_play *play, cl_id id)
{
	const struct cl_job *job = cl_job_at(play->ledger, id);
	cl_id index = play->pods.at[id].set;
	const struct cl_replica_set *set = index == CL_NONE ? NULL : &play->sets.at[index];

	if (cl_is_waiting(job))
		return cl_main_cause(play->placer, id);
	if ((set && set->slots.count) || job->extra->ordinal != CL_UNSET)
		return "its StatefulSet makes it again only once the pods before it are ready";
	if (set && set->controller && set->controller->type == CL_BATCH_JOB)
		return "its Job fails, having had more evictions than it forgives";
	return "nothing starts it again once it is stopped";
}

/* It was pending before the change, so the change is not to blame if it ends so. */
static bool
is_backlog(const struct cl_play *play, cl_id id)
{
	return id < play->first_pods.count && play->first_pods.at[id].phase == CL_POD_PENDING &&
	       !play->first_pods.at[id].must_run && !cl_job_at(play->ledger, id)->extra->release;
}

static void
list_outcomes(struct cl_play *play, struct cl_ending *ending)
{
	cl_ledger *ledger = play->ledger;

	for (cl_id id = 0; id < play->pods.count; id++) {
		struct cl_job_outcome outcome = { id, CL_NONE, NULL };

		if (!play->pods.at[id].must_run || is_backlog(play, id) ||
		    !cl_was_asked(play->change->jobs, cl_job_at(ledger, id)))
			continue;
		CL_EACH_JOB_ALLOC (alloc, ledger, id)
			outcome.node = alloc->planned || alloc->leaving
			                       ? outcome.node
			                       : CL_MIN(outcome.node, alloc->node);
		if (id == play->returned)
			outcome.why = "it tolerates the cordon, and comes back to a node that is "
				      "being drained";
		else if (outcome.node == CL_NONE && play->returned == CL_NONE)
			outcome.why = why_not_running(play, id);
		if (outcome.why || outcome.node != CL_NONE)
			CL_PUSH(ending->outcomes, outcome);
	}
	if (play->returned == CL_NONE && !play->change->jobs)
		CL_EACH (kept, play->outage.kept)
			CL_PUSH(ending->outcomes,
			        (struct cl_job_outcome){ kept->job, CL_NONE,
			                                 cl_eviction_refusal(play->budgets, ledger,
			                                                     kept->job,
			                                                     kept->budget) });
}

static bool
is_judged(const struct cl_play *play, const struct cl_replica_set *set)
{
	bool asked = !play->change->jobs;

	CL_EACH (job, set->pods)
		asked = asked || cl_was_asked(play->change->jobs, cl_job_at(play->ledger, *job));
	/* To apply a manifest again does not free a rollout that has stuck. */
	return asked && !play->change->alone &&
	       (set->controller->released || (set->controller->reapplied && set->is_rolling));
}

/* Fills in how this play ended, and returns whether it finished. */
static enum cl_answer
judge(struct cl_play *play, struct cl_ending *ending)
{
	enum cl_answer answer = CL_YES;

	ending->outcomes.count = ending->stalls.count = 0;
	list_outcomes(play, ending);
	CL_EACH (outcome, ending->outcomes)
		answer = outcome->why ? CL_NO : answer;
	CL_EACH (index, play->active) {
		const struct cl_replica_set *set = &play->sets.at[*index];
		const char *stall = is_judged(play, set) ? cl_stall_of(play, set) : NULL;

		if (stall)
			CL_PUSH(ending->stalls, stall);
		play->gave_up |= stall && set->lacks_template;
	}
	CL_EACH (node, play->draining)
		if (!play->change->jobs)
			CL_PUSH(ending->stalls,
			        cl_name(cl_internf(
					"%s is not emptied",
					cl_name(cl_node_at(play->ledger, *node)->name))));
	ending->steps = play->steps;
	ending->order.count = 0;
	CL_EACH (move, play->order)
		CL_PUSH(ending->order, *move);
	return play->gave_up                                       ? CL_MAYBE
	       : ending->stalls.count || play->returned != CL_NONE ? CL_NO
	                                                           : answer;
}

/* What every play adds to. */
static void
add_up(const struct cl_play *play, struct cl_ending *ending, int64_t *fewest)
{
	const struct cl_model *model = play->ledger->model;

	for (size_t i = 0; i < play->sets.count; i++)
		if (play->sets.at[i].is_disturbed)
			fewest[i] = CL_MIN(fewest[i], play->sets.at[i].fewest);
	for (cl_id id = 0; id < play->pods.count; id++) {
		if (!play->pods.at[id].must_run)
			continue;
		cl_export_job(play->ledger, id);
		cl_list_unmodelled(model, NULL, id, (cl_ids){ 0 }, &ending->unmodelled);
	}
}

static void
list_availability(const struct cl_play *play, const int64_t *fewest, struct cl_ending *ending)
{
	CL_EACH (set, play->sets) {
		bool has_count = set->controller && set->controller->type < CL_DAEMON_SET;
		int64_t wanted = has_count          ? set->controller->replicas
		                 : set->slots.count ? (int64_t)set->slots.count
		                                    : (int64_t)set->first_pods;

		/* One that is new had nothing to lose. */
		if (fewest[set - play->sets.at] != INT64_MAX && set->first_ready)
			CL_PUSH(ending->availability,
			        (struct cl_availability){ set->name, wanted,
			                                  fewest[set - play->sets.at] });
	}
}

/* Play 0 is the one in order. Each other has its own seed, so that it can be played again. */
static enum cl_answer
play_numbered(struct cl_play *play, int64_t number, bool keep, struct cl_ending *ending,
              int64_t *fewest)
{
	struct cl_random chance = { cl_pair((uint32_t)play->change->seed, (uint32_t)number) };
	cl_mark mark = keep ? 0 : cl_dry_run(play->ledger);

	begin_play(play, number ? &chance : NULL);

	play_once(play);
	enum cl_answer answer = judge(play, ending);

	add_up(play, ending, fewest);
	if (keep)
		cl_close_change(play, answer == CL_YES);
	else
		cl_end_dry_run(play->ledger, mark);

	end_play(play);
	return answer;
}

/* The play in order comes last, since it is mostly the one to keep. */
static void
play_all(struct cl_play *play, bool keep, struct cl_ending *ending, int64_t *fewest)
{
	int64_t plays = !cl_scheduler_of(play->placer)->runs_controllers ? 1
	                : play->change->plays                            ? play->change->plays
	                                                                 : MOST_PLAYS;
	int64_t bad = 0, work = 0;
	bool gave_up = false;

	for (ending->plays = 1; ending->plays < plays && (play->change->plays || work < MOST_WORK);
	     ending->plays++) {
		enum cl_answer answer = play_numbered(play, ending->plays, false, ending, fewest);

		work += play->work;
		gave_up |= answer == CL_MAYBE;
		ending->stuck += answer != CL_YES;
		bad = bad || answer == CL_YES ? bad : ending->plays;
	}
	enum cl_answer in_order = play_numbered(play, 0, keep && !bad, ending, fewest);

	ending->stuck += in_order != CL_YES;
	if (bad && (keep || in_order == CL_YES))
		play_numbered(play, in_order == CL_YES ? bad : 0, keep, ending, fewest);
	gave_up |= in_order == CL_MAYBE;
	ending->answer = !ending->stuck                             ? CL_YES
	                 : ending->stuck < ending->plays || gave_up ? CL_MAYBE
	                                                            : CL_NO;
	if (!ending->stuck || ending->stuck == ending->plays)
		ending->order.count = 0;
}

static void
close_play(struct cl_play *play)
{
	CL_EACH (set, play->sets) {
		free(set->pods.at);
		free(set->slots.at);
	}
	CL_FREE_ALL(play->first_pods.at, play->pods.at, play->sets.at, play->active.at,
	            play->starting.at, play->leaving.at, play->draining.at, play->evicting.at,
	            play->order.at);
}

void
cl_roll(cl_placer *placer, const struct cl_change *change, bool keep, struct cl_ending *ending)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(placer);
	cl_ledger *ledger = cl_placer_ledger(placer);
	struct cl_play play = {
		.placer = placer,
		.ledger = ledger,
		.change = change,
		.stage = cl_stage_find(scheduler->runs_controllers ? scheduler->stage : "clpack")
		                 ->stage,
		/* Only jobs that evict each other for ever come near this. */
		.most_steps = 1000 + 40 * (int64_t)(ledger->model->jobs.count + ledger->node_count),
	};
	const cl_ids nodes[] = { change->drain, change->fail, change->upgrade };
	cl_mark mark = keep ? 0 : cl_dry_run(ledger);

	ending->stuck = 0;
	ending->availability.count = ending->unmodelled.count = 0;
	for (size_t i = 0; i < CL_COUNT(nodes); i++)
		cl_list_unmodelled(ledger->model, NULL, CL_NONE, nodes[i], &ending->unmodelled);
	cl_rewind(&play);
	int64_t *fewest = cl_calloc(play.sets.count + 1, sizeof(*fewest));

	for (size_t i = 0; i < play.sets.count; i++)
		fewest[i] = INT64_MAX;
	play_all(&play, keep, ending, fewest);
	list_availability(&play, fewest, ending);
	if (!keep)
		cl_end_dry_run(ledger, mark);
	free(fewest);
	close_play(&play);
}

void
cl_ending_free(struct cl_ending *ending)
{
	CL_VEC_FREE(ending->outcomes);
	CL_VEC_FREE(ending->stalls);
	CL_VEC_FREE(ending->order);
	CL_VEC_FREE(ending->availability);
	CL_VEC_FREE(ending->unmodelled);
}

void
cl_conclude_ending(struct cl_notes *notes, const cl_ledger *ledger, const struct cl_ending *ending)
{
	enum cl_answer answer = ending->answer;

	if (ending->order.count)
		cl_conclude_because(
			notes, answer,
			"it depends on chance: %lld of %lld plays stuck, and in one of those:",
			(long long)ending->stuck, (long long)ending->plays);
	else if (answer == CL_MAYBE)
		cl_conclude_because(notes, answer, "the change could not be played to its end");
	CL_EACH (stall, ending->stalls)
		cl_conclude_because(notes, answer, "%s", *stall);
	CL_EACH (outcome, ending->outcomes)
		if (outcome->why)
			cl_conclude_because(notes, answer, "%s: %s",
			                    cl_name(cl_job_at(ledger, outcome->job)->name),
			                    outcome->why);
	cl_conclude(notes, answer);
	cl_rest_on_all(notes, &ending->unmodelled);
}
