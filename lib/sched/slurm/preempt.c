#include "sched/slurm/preempt.h"

#include "ledger/suspend.h"
#include "sched/slurm/foresee.h"
#include "sched/slurm/licenses.h"
#include "sched/slurm/victims.h"

/* One job's search. Whatever it takes from other jobs, it takes in a trial. */
struct test {
	struct cl_slurm *slurm;
	const struct cl_slurm_search *search;
	cl_slurm_candidates lower; /* see cl_slurm_find_lower_tiers */
	cl_id_vec lacking;         /* licenses */
	int64_t ceiling; /* at the last fit, it needed the cores of the tiers below this */
};

static struct test
open_test(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	return (struct test){ slurm, search,
		              .lower = cl_slurm_find_lower_tiers(slurm, search->job,
		                                                 search->usable) };
}

static void
close_test(struct test *test)
{
	CL_FREE_ALL(test->lower.at, test->lacking.at);
}

static void
doubt(const struct cl_slurm *slurm, const char *what)
{
	if (slurm->run->notes)
		cl_not_emulated(slurm->run->notes, cl_intern(what));
}

static cl_time
end_of(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (!alloc->planned)
			return alloc->when.end;
	return ledger->now;
}

/* What the job takes of the node's CPUs when it is not suspended. */
static cl_sum
cpus_on(const cl_ledger *ledger, cl_id id, cl_id node)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_qty each = cl_is_suspended(job) ? job->extra->suspension->cpu
	                                   : cl_amount_or(job->request->requests, CL_CPU, 0);
	cl_sum cpus = 0;

	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		cpus += alloc->job == id && !alloc->planned ? (cl_sum)each * alloc->tasks : 0;
	return cpus;
}

/* The CPUs there of the jobs that started as this one was suspended, and so share its cores. */
static cl_sum
cpus_over(struct cl_slurm *slurm, cl_id id, cl_id node)
{
	const cl_ledger *ledger = slurm->ledger;
	cl_time since = cl_job_at(ledger, id)->extra->suspension->since;
	cl_sum cpus = 0;

	CL_EACH_NODE_ALLOC (alloc, ledger, node) {
		const struct cl_job *other = cl_job_at(ledger, alloc->job);
		cl_time start = other->state == CL_ASSIGNED ? ledger->now : other->start;

		if (!alloc->planned && !cl_is_suspended(other) && start >= since - CL_SECOND &&
		    start <= since + CL_SECOND &&
		    cl_slurm_class_of(slurm, alloc->job)->rank > cl_slurm_class_of(slurm, id)->rank)
			cpus += (cl_sum)alloc->tasks *
			        cl_amount_or(other->request->requests, CL_CPU, 0);
	}
	return cpus;
}

/* Slurm counts the cores of a job that it has suspended as in use. Now, some are so anyway. */
static void
hold_suspended_cores(struct cl_slurm *slurm, bool only_now)
{
	cl_ledger *ledger = slurm->ledger;

	CL_EACH (id, slurm->suspended) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (job->hold || !cl_is_suspended(job) || job->extra->suspension->cpu == 0)
			continue;

		cl_qty cpu = job->extra->suspension->cpu, shared = only_now ? cpu : 0;

		CL_EACH_JOB_ALLOC (alloc, ledger, *id)
			if (shared > 0 && !alloc->planned)
				shared = (cl_qty)CL_MIN(shared, cpus_over(slurm, *id, alloc->node) /
				                                        alloc->tasks);
		cl_hold_cpu(ledger, *id, cpu - shared, false, end_of(ledger, *id));
	}
}

/* It keeps the rest until end. */
static void
take_cores(cl_ledger *ledger, cl_id job, cl_time end)
{
	static const struct cl_suspension no_cores = { .resumed = CL_UNSET };

	cl_edit_extra(ledger, job)->suspension = &no_cores;
	cl_hold_cpu(ledger, job, 0, false, end);
}

static void
take_lower_cores(const struct test *test, int64_t ceiling)
{
	CL_EACH (lower, test->lower)
		if (lower->class->tier < ceiling)
			take_cores(test->slurm->ledger, lower->job,
			           end_of(test->slurm->ledger, lower->job));
}

static bool
kills(const struct cl_slurm_candidate *candidate)
{
	return candidate->class->mode == CL_MODE_REQUEUE ||
	       candidate->class->mode == CL_MODE_CANCEL;
}

/* What a candidate keeps, Slurm never expects it to give up. */
static void
take_out(cl_ledger *ledger, const struct cl_slurm_candidate *candidate)
{
	cl_ids group = cl_group_of(ledger, &candidate->job);

	CL_EACH (id, group) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (kills(candidate))
			cl_release_job(ledger, *id, false);
		else if (candidate->class->mode == CL_MODE_SUSPEND && group.count == 1)
			take_cores(ledger, *id, CL_FOREVER);
		else
			cl_hold_cpu(ledger, *id, cl_amount_or(job->request->requests, CL_CPU, 0),
			            job->constraints->exclusive, CL_FOREVER);
	}
}

static bool
fits_under(const struct test *test, int64_t ceiling, cl_time when)
{
	cl_ledger *ledger = test->slurm->ledger;
	cl_mark trial = cl_trial(ledger);

	take_lower_cores(test, ceiling);
	hold_suspended_cores(test->slurm, when == ledger->now);

	bool fits = cl_slurm_choose(test->slurm, test->search, when);

	cl_rollback(ledger, trial);
	return fits;
}

/* On idle cores if it can; under GANG, else on those of the lowest tiers that are enough. */
static bool
fits_at(struct test *test, cl_time when)
{
	if (test->lacking.count > 0 &&
	    cl_slurm_judge(test->slurm, test->search->job).check == CL_SLURM_LICENSES)
		return false;
	for (test->ceiling = INT64_MIN; !fits_under(test, test->ceiling, when);) {
		int64_t next = INT64_MAX;

		CL_EACH (lower, test->lower)
			if (lower->class->tier >= test->ceiling)
				next = CL_MIN(next, lower->class->tier);
		if (next == INT64_MAX)
			return false;
		test->ceiling = next + 1;
	}
	return true;
}

static bool
fits_without(struct test *test, const cl_slurm_candidates *candidates, size_t count)
{
	cl_ledger *ledger = test->slurm->ledger;
	cl_mark trial = cl_trial(ledger);

	for (size_t i = 0; i < count; i++)
		take_out(ledger, &candidates->at[i]);

	bool fits = fits_at(test, ledger->now);

	cl_rollback(ledger, trial);
	return fits;
}

/* How many candidates, from the first, must go. All together are enough, and none is not. */
static size_t
count_needed(struct test *test, const cl_slurm_candidates *candidates)
{
	size_t few = 0, enough = candidates->count;

	while (few + 1 < enough) {
		size_t middle = CL_MIN(2 * few + 1, few + (enough - few) / 2);

		*(fits_without(test, candidates, middle) ? &enough : &few) = middle;
	}
	fits_without(test, candidates, enough);
	return enough;
}

static int64_t
count_chosen_nodes(const struct test *test, cl_id job)
{
	const cl_ledger *ledger = test->slurm->ledger;
	cl_ids group = cl_group_of(ledger, &job);
	int64_t count = 0;

	CL_EACH (member, group)
		CL_EACH_JOB_ALLOC (alloc, ledger, *member)
			count += alloc->pays_node && !alloc->planned &&
			         cl_bit(test->search->chosen, alloc->node);
	return count;
}

CL_DESCENDING(most_useful_first, struct cl_slurm_candidate, order)

/* The last that was needed goes first, and then those with the most of the nodes that were chosen.
 */
static void
reorder(const struct test *test, cl_slurm_candidates *candidates, size_t needed)
{
	bool is_strict = test->slurm->config->preemption.strict_order;

	for (size_t i = 0; i < needed; i++)
		candidates->at[i].order = i + 1 == needed ? INT64_MAX
		                          : is_strict
		                                  ? 0
		                                  : count_chosen_nodes(test, candidates->at[i].job);
	cl_sort(candidates->at, needed, sizeof(*candidates->at), most_useful_first, NULL);
}

static bool
has_lacking_license(const struct test *test, cl_id job)
{
	cl_amounts charges = cl_job_at(test->slurm->ledger, job)->request->charges;

	return CL_ANY(license, test->lacking, cl_amount_or(charges, *license, 0) > 0);
}

/*
 * Slurm takes out candidates until the job fits, and repeats that in a better order. Every one that
 * it took out last and that has one of the chosen nodes is a victim, needed or not.
 */
static bool
choose_victims(struct test *test, cl_slurm_candidates *candidates, bool suspends)
{
	size_t all = candidates->count, needed;

	CL_KEEP_IF(candidate, *candidates,
	           suspends ? candidate->class->mode == CL_MODE_SUSPEND : kills(candidate));
	if (candidates->count == 0 || !fits_without(test, candidates, candidates->count))
		return false;
	for (size_t passes = 0;; passes++) {
		needed = count_needed(test, candidates);
		if (suspends || needed == 1 || passes + 1 >= all ||
		    (double)passes > test->slurm->config->preemption.reorder_count)
			break;
		reorder(test, candidates, needed);
	}
	candidates->count = needed;
	CL_KEEP_IF(candidate, *candidates,
	           cl_slurm_is_on(test->slurm, candidate->job, test->search->chosen) ||
	                   has_lacking_license(test, candidate->job));
	return true;
}

/* Under preempt/qos, the mode of the first candidate says which are tried. */
static bool
suspends_by_qos(const struct cl_slurm *slurm, const cl_slurm_candidates *candidates)
{
	return slurm->config->preemption.by_qos && candidates->count > 0 &&
	       candidates->at[0].class->mode == CL_MODE_SUSPEND;
}

/* Whether the rules let the job have the chosen nodes. Then *placement says how. */
static bool
may_have_chosen(const struct test *test, const cl_slurm_candidates *victims,
                const struct cl_placement **placement)
{
	cl_ledger *ledger = test->slurm->ledger;
	cl_id job = test->search->job;
	cl_mark trial = cl_trial(ledger);

	CL_EACH (victim, *victims)
		take_out(ledger, victim);
	take_lower_cores(test, test->ceiling);

	bool may = cl_slurm_assign(test->slurm, test->search);

	if (may && placement)
		*placement = cl_held_placement(ledger, job, false, NULL);
	cl_rollback(ledger, trial);
	return may;
}

/*
 * The gang scheduler stops the jobs whose cores the new one is given. Those are taken to be the
 * lowest, and so the oldest jobs'.
 */
static void
overshadow(struct test *test, cl_slurm_candidates *jobs, const struct cl_placement *placement)
{
	struct cl_slurm *slurm = test->slurm;
	const cl_ledger *ledger = slurm->ledger;
	cl_id id = test->search->job;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_id_vec victims = { 0 };

	CL_EACH (entry, *placement) {
		cl_sum wanted =
			(cl_sum)entry->tasks * cl_amount_or(job->request->requests, CL_CPU, 0);
		cl_sum idle =
			cl_least_free(slurm->ledger, entry->node, CL_CPU,
		                      (struct cl_window){ { ledger->now, ledger->now }, false });
		cl_sum all = CL_SUM(cl_sum, other, *jobs, cpus_on(ledger, other->job, entry->node));
		size_t count =
			CL_SUM(size_t, other, *jobs, cpus_on(ledger, other->job, entry->node) > 0);
		cl_sum lacking = wanted - idle;

		if (count > 0 && wanted < all + idle && (count > 1 || wanted <= idle))
			doubt(slurm,
			      "which cores a job gets, and so which jobs on its nodes it suspends");
		CL_EACH (other, *jobs) {
			cl_sum cpus = cpus_on(ledger, other->job, entry->node);

			if (cpus == 0 ||
			    (wanted <= 0 && lacking <= 0 && !job->constraints->exclusive))
				continue;
			wanted -= cpus;
			if (cl_is_suspended(cl_job_at(ledger, other->job)))
				continue;
			lacking -= cpus;
			CL_PUSH(victims, other->job);
		}
	}
	cl_sort_ids(&victims);
	CL_EACH (victim, victims)
		cl_slurm_preempt(slurm, *victim, id, 0);
	CL_VEC_FREE(victims);
}

/* The job fits, perhaps on the cores of lower tiers. */
static void
take_chosen(struct test *test)
{
	const struct cl_placement *placement;

	if (test->ceiling == INT64_MIN ||
	    !may_have_chosen(test, &(cl_slurm_candidates){ 0 }, &placement))
		return;
	CL_KEEP_IF(lower, test->lower, lower->class->tier < test->ceiling);
	overshadow(test, &test->lower, placement);
}

/* If a limit on nodes stops the job, Slurm preempts nobody. */
static bool
preempt(struct test *test, cl_slurm_candidates *victims, bool suspends)
{
	struct cl_slurm *slurm = test->slurm;
	cl_id job = test->search->job;
	const struct cl_placement *placement;
	cl_id_vec ids = { 0 };
	bool are_gone = true;

	if (!may_have_chosen(test, victims, &placement))
		return true;
	if (suspends) {
		doubt(slurm,
		      "under GANG, a job takes turns with those that it suspends in its own tier");
		overshadow(test, victims, placement);
		return true;
	}
	CL_EACH (victim, *victims) {
		are_gone &= cl_slurm_preempt(slurm, victim->job, job, victim->class->grace);
		CL_PUSH(ids, victim->job);
	}
	if (!are_gone)
		cl_slurm_await(slurm, job, CL_IDS(ids), test->search->chosen);
	CL_VEC_FREE(ids);
	if (!are_gone || !fits_at(test, slurm->ledger->now))
		return false;
	take_chosen(test);
	return true;
}

/* Under GANG, Slurm may also put a job on the cores of another partition that it cannot preempt. */
static void
doubt_time_slices(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	const struct cl_slurm_class *own = cl_slurm_class_of(slurm, search->job);

	if (!slurm->config->preemption.gang || !slurm->run->notes)
		return;
	CL_EACH_BIT (node, search->usable, slurm->ledger->words)
		CL_EACH_NODE_ALLOC (alloc, slurm->ledger, node) {
			const struct cl_slurm_class *other = cl_slurm_class_of(slurm, alloc->job);

			if (!alloc->planned && other->partition != own->partition &&
			    (slurm->config->preemption.by_qos ? other->tier >= own->tier
			                                      : other->tier == own->tier)) {
				doubt(slurm,
				      "under GANG, jobs of different partitions may share cores");
				return;
			}
		}
}

static bool
takes_whole_nodes(const struct cl_job *job)
{
	return cl_is_suspended(job) ? job->extra->suspension->exclusive
	                            : job->constraints->exclusive;
}

bool
cl_slurm_make_room(struct cl_slurm *slurm, const struct cl_slurm_search *given)
{
	if (!cl_may_fit(slurm->run->placer, given->job) &&
	    !cl_slurm_might_preempt(slurm, given->job, given->usable)) {
		doubt_time_slices(slurm, given);
		return false;
	}
	/* Backfill goes on with the nodes that it expected, unless the job starts. */
	struct cl_slurm_search search = *given;
	struct test test = open_test(slurm, &search);
	cl_slurm_candidates candidates = { 0 };

	search.chosen = cl_slurm_nodes(slurm, NULL);
	if (slurm->config->preemption.reclaims_licenses)
		test.lacking = cl_slurm_lacking_licenses(slurm, search.job);
	/* A node that a job has to itself is offered only if that job is a candidate. */
	CL_KEEP_IF(lower, test.lower,
	           !takes_whole_nodes(cl_job_at(slurm->ledger, lower->job)) ||
	                   cl_slurm_shield_of(slurm, lower->job, search.job) == CL_SLURM_EXPOSED);

	bool fits = fits_at(&test, slurm->ledger->now);

	if (fits)
		take_chosen(&test);
	else if (!cl_slurm_is_awaiting(slurm, search.job))
		candidates = cl_slurm_find_preemptable(slurm, search.job, search.partition,
		                                       CL_SLURM_EXPOSED);

	bool suspends = suspends_by_qos(slurm, &candidates);

	if (!fits && (!suspends || cl_slurm_class_of(slurm, search.job)->oversubscribes))
		fits = choose_victims(&test, &candidates, suspends) &&
		       preempt(&test, &candidates, suspends);
	if (fits)
		memcpy(given->chosen, search.chosen, slurm->ledger->words * sizeof(uint64_t));
	else
		doubt_time_slices(slurm, given);
	CL_FREE_ALL(candidates.at, search.chosen);
	close_test(&test);
	return fits;
}

bool
cl_slurm_would_preempt(struct cl_slurm *slurm, const struct cl_slurm_search *search,
                       cl_slurm_candidates *candidates, cl_id_vec *victims)
{
	struct test test = open_test(slurm, search);
	bool fits = !fits_at(&test, slurm->ledger->now) &&
	            choose_victims(&test, candidates,
	                           candidates->count > 0 && !kills(&candidates->at[0]));

	for (size_t i = 0; fits && i < candidates->count; i++)
		CL_PUSH(*victims, candidates->at[i].job);
	close_test(&test);
	return fits;
}

bool
cl_slurm_may_reclaim_licenses(struct cl_slurm *slurm, cl_id job,
                              const struct cl_slurm_partition *partition)
{
	if (!slurm->config->preemption.reclaims_licenses)
		return false;

	cl_slurm_candidates candidates =
		cl_slurm_find_preemptable(slurm, job, partition, CL_SLURM_EXPOSED);
	cl_mark trial = cl_trial(slurm->ledger);

	CL_EACH (candidate, candidates)
		take_out(slurm->ledger, candidate);

	bool may = cl_slurm_judge(slurm, job).check == CL_SLURM_PASSES;

	cl_rollback(slurm->ledger, trial);
	CL_VEC_FREE(candidates);
	return may;
}

/* From 24.11 on, a candidate that ends before the start being tried keeps nothing. */
static void
open_outlook(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time from,
             struct cl_slurm_outlook *outlook)
{
	struct cl_slurm_search whole = *search;

	whole.usable = search->partition->nodes;

	struct test test = open_test(slurm, &whole);
	cl_slurm_candidates candidates =
		cl_slurm_find_preemptable(slurm, search->job, search->partition, CL_SLURM_EXPOSED);

	outlook->is_open = true;
	outlook->without_candidates = cl_trial(slurm->ledger);
	outlook->until = CL_FOREVER;
	CL_EACH (candidate, candidates) {
		cl_time end = kills(candidate) || slurm->config->tuning.version < 2411
		                      ? CL_FOREVER
		                      : end_of(slurm->ledger, candidate->job);

		if (end < from)
			continue;
		outlook->until = CL_MIN(outlook->until, end);
		take_out(slurm->ledger, candidate);
	}
	outlook->with_cores = cl_trial(slurm->ledger);
	take_lower_cores(&test, INT64_MAX);
	hold_suspended_cores(slurm, false);
	slurm->starts++;
	CL_VEC_FREE(candidates);
	close_test(&test);
}

void
cl_slurm_close_outlook(struct cl_slurm *slurm, struct cl_slurm_outlook *outlook)
{
	if (!outlook->is_open)
		return;
	cl_rollback(slurm->ledger, outlook->with_cores);
	cl_rollback(slurm->ledger, outlook->without_candidates);
	outlook->is_open = false;
	slurm->starts++;
}

/* Chooses nodes for that instant, with the cores of as few lower tiers as it can. */
static bool
fits_then(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	struct test test = open_test(slurm, search);
	bool fits = fits_at(&test, when);

	close_test(&test);
	return fits;
}

cl_time
cl_slurm_will_run_preempting(struct cl_slurm *slurm, const struct cl_slurm_search *search,
                             cl_time from, cl_time later, struct cl_slurm_outlook *outlook)
{
	cl_ledger *ledger = slurm->ledger;
	bool may_preempt = cl_slurm_may_preempt(slurm, search->job);

	if (slurm->suspended.count == 0 && !may_preempt)
		return cl_slurm_will_run(slurm, search, from, later);
	if (from == ledger->now || slurm->config->tuning.version < 2411) {
		cl_slurm_close_outlook(slurm, outlook);
		if ((cl_may_fit(slurm->run->placer, search->job) ||
		     (slurm->config->preemption.gang &&
		      cl_slurm_might_preempt(slurm, search->job, search->usable))) &&
		    fits_then(slurm, search, ledger->now))
			return from;
	}
	if (from > outlook->until)
		cl_slurm_close_outlook(slurm, outlook);
	if (!outlook->is_open)
		open_outlook(slurm, search, from, outlook);

	cl_time start = cl_slurm_will_run(slurm, search, from, later);

	if (start != CL_FOREVER && may_preempt && slurm->config->preemption.gang) {
		cl_rollback(ledger, outlook->with_cores);
		outlook->with_cores = cl_trial(ledger);
		fits_then(slurm, search, start);
	}
	if (start != CL_FOREVER)
		cl_slurm_close_outlook(slurm, outlook);
	if (start == ledger->now && cl_job_at(ledger, search->job)->gang != CL_NONE)
		doubt(slurm, "a heterogeneous job may preempt");
	return start;
}
