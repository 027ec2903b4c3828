/* Why a job that waits for room preempts nobody, in words. */
#include "base/clock.h"
#include "sched/slurm/preempt.h"
#include "sched/slurm/reservation.h"
#include "sched/slurm/victims.h"

/* A message names this many jobs. */
enum { NAMED = 3 };

struct question {
	struct cl_slurm *slurm;
	struct cl_slurm_search search;
	cl_id_vec victims; /* of the last try that made room */
	struct cl_text words;
};

/* With the jobs that have no more shield than that at that time. If forced, each can be killed. */
static bool
has_room(struct question *question, enum cl_slurm_shield most, cl_time when, bool forced)
{
	static const struct cl_slurm_class killed = { .mode = CL_MODE_CANCEL };
	struct cl_slurm *slurm = question->slurm;
	cl_slurm_candidates candidates = cl_slurm_find_preemptable(
		slurm, question->search.job, question->search.partition, most);

	CL_KEEP_IF(candidate, candidates, cl_slurm_exempt_until(slurm, candidate->job) <= when);
	for (size_t i = 0; forced && i < candidates.count; i++)
		candidates.at[i].class = &killed;
	question->victims.count = 0;

	bool fits =
		cl_slurm_would_preempt(slurm, &question->search, &candidates, &question->victims);

	CL_VEC_FREE(candidates);
	cl_sort_ids(&question->victims);
	return fits;
}

static void
say_victims(struct question *question, const char *before, const char *after)
{
	cl_id_vec victims = question->victims;

	cl_text_puts(&question->words, before);
	for (size_t i = 0; i < CL_MIN(victims.count, NAMED); i++)
		cl_text_printf(&question->words, "%s%s", i ? ", " : "",
		               cl_job_name(question->slurm->ledger, victims.at[i]));
	if (victims.count > NAMED)
		cl_text_printf(&question->words, " and %zu more", victims.count - NAMED);
	cl_text_puts(&question->words, after);
}

static cl_time
last_exempt_until(const struct question *question)
{
	cl_time last = CL_UNSET;

	CL_EACH (victim, question->victims)
		last = CL_MAX(last, cl_slurm_exempt_until(question->slurm, *victim));
	return last;
}

/* Each try leaves out the victim whose exemption lasts longest. */
static void
say_exempt_time(struct question *question)
{
	struct cl_slurm *slurm = question->slurm;
	cl_time when = last_exempt_until(question);

	while (when > slurm->ledger->now &&
	       has_room(question, CL_SLURM_EXEMPT_TIME, when - 1, false) &&
	       question->victims.count > 0)
		when = last_exempt_until(question);
	if (when >= cl_slurm_job(slurm, question->search.job)->start)
		return;
	has_room(question, CL_SLURM_EXEMPT_TIME, when, false);
	say_victims(question, "it cannot preempt ", " until PreemptExemptTime has passed, at ");
	cl_text_time(&question->words, when);
}

static bool
is_off(struct cl_slurm *slurm, cl_id job)
{
	return cl_slurm_class_of(slurm, job)->mode == CL_NO_MODE;
}

/* The victims are those whom it would need. */
static void
say_modes(struct question *question)
{
	struct cl_slurm *slurm = question->slurm;

	if (!CL_ANY(victim, question->victims, is_off(slurm, *victim))) {
		say_victims(question, "it would need the memory, GRES or cores of ",
		            ", which suspension does not give it");
		return;
	}
	CL_KEEP_IF(victim, question->victims, is_off(slurm, *victim));
	say_victims(question, "it cannot preempt ", ": PreemptMode is OFF for ");

	const struct cl_slurm_class *class = cl_slurm_class_of(slurm, question->victims.at[0]);
	bool by_qos = slurm->config->preemption.by_qos;

	cl_text_printf(&question->words, "%s %s", by_qos ? "QoS" : "partition",
	               cl_name(by_qos ? class->qos : class->partition));
}

static void
find_words(struct question *question)
{
	struct cl_slurm *slurm = question->slurm;
	cl_id job = question->search.job;

	if (has_room(question, CL_SLURM_EXPOSED, CL_FOREVER, false)) {
		say_victims(question, "it could preempt ", ", but the jobs ahead of it come first");
	} else if (has_room(question, CL_SLURM_EXEMPT_TIME, CL_FOREVER, false)) {
		say_exempt_time(question);
	} else if (has_room(question, CL_SLURM_EXEMPT_PRIORITY, CL_FOREVER, false)) {
		CL_KEEP_IF(victim, question->victims,
		           cl_slurm_shield_of(slurm, *victim, job) == CL_SLURM_EXEMPT_PRIORITY);
		say_victims(question, "it cannot preempt ", ", being above min_exempt_priority");
	} else if (has_room(question, CL_SLURM_MODE_OFF, CL_FOREVER, true)) {
		say_modes(question);
	} else if (!cl_slurm_choose(slurm, &question->search, slurm->ledger->now)) {
		cl_text_puts(&question->words, "the jobs that it may preempt would not make room");
	}
}

static const char *
words_for(struct cl_slurm *slurm, cl_id job)
{
	const struct cl_slurm_partition *partition = cl_slurm_partitions_of(slurm, job).at;
	uint64_t *usable = cl_slurm_nodes(slurm, slurm->open);
	struct question question = { slurm, .search = { job, partition, usable,
		                                        cl_slurm_nodes(slurm, NULL) } };
	cl_time now = slurm->ledger->now;

	cl_bits_and(usable, partition->nodes, slurm->ledger->words);
	if (cl_slurm_avoid_reservations(slurm, job, partition, false, &now, usable) <
	    CL_SLURM_MAINTENANCE)
		find_words(&question);

	const char *words = question.words.count ? cl_name(cl_intern(question.words.at)) : NULL;

	cl_text_free(&question.words);
	CL_FREE_ALL(usable, question.search.chosen, question.victims.at);
	return words;
}

/* Each answer takes several searches, so only as many jobs get one as backfill tests. */
void
cl_slurm_explain_shields(struct cl_slurm *slurm, cl_ids jobs)
{
	const struct cl_slurm_preemption *preemption = &slurm->config->preemption;
	int64_t left = slurm->config->tuning.most_tests;

	CL_EACH (id, jobs) {
		const struct cl_job *job = cl_job_at(slurm->ledger, *id);
		const char *words = NULL;

		if (!cl_is_waiting(job) || job->gang != CL_NONE)
			continue;
		if (!preemption->is_on && !preemption->is_guess &&
		    cl_slurm_class_of(slurm, *id)->preempts.count)
			words = "its QoS may preempt, but the cluster has PreemptMode=OFF";
		else if (cl_slurm_may_preempt(slurm, *id) && !cl_slurm_is_awaiting(slurm, *id) &&
		         cl_is_eligible(slurm->ledger, *id) && left-- > 0)
			words = words_for(slurm, *id);
		if (words)
			cl_slurm_job(slurm, *id)->unpreempted = words;
	}
}
