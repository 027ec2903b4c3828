/* What a workload would get: its flavors, then its seats, its victims, or else fewer pods. */
#include "sched/kueue/kueue.h"

struct nomination {
	struct kueue *kueue;
	const struct kueue_workload *workload;
	struct kueue_assignment *assignment;
};

void
kueue_assignment_free(struct kueue_assignment *assignment)
{
	CL_FREE_ALL(assignment->counts.at, assignment->picks.at, assignment->lines.at,
	            assignment->reasons.at, assignment->holding.uses.at,
	            assignment->holding.seats.at, assignment->targets.at);
	*assignment = (struct kueue_assignment){ 0 };
}

/* NULL unless the set is to be given seats now. */
static const struct cl_flavor *
seating_of(const struct kueue_assignment *assignment, cl_id set)
{
	const struct cl_flavor *flavor = kueue_seating_of(assignment, set);

	return flavor && !flavor->provisioned ? flavor : NULL;
}

/* Why a set cannot be put in one topology, or NULL. */
static const char *
seating_error(const struct nomination *nomination, cl_id set)
{
	const struct kueue_assignment *assignment = nomination->assignment;
	const struct cl_job *job = kueue_job_of(nomination->kueue, nomination->workload, set);
	const struct cl_flavor *first = kueue_seating_of(assignment, set);
	const struct kueue_pick *other =
		CL_FIND(pick, assignment->picks,
	                pick->set == set && pick->flavor->levels.count && pick->flavor != first);
	const char *words = !first && cl_asks_topology(job) ? "no TAS flavor assigned" : NULL;

	if (other) {
		const char *a = cl_name(first->name), *b = cl_name(other->flavor->name);

		words = cl_name(cl_internf("more than one TAS flavor assigned: %s, %s",
		                           strcmp(a, b) < 0 ? a : b, strcmp(a, b) < 0 ? b : a));
	}
	return words ? cl_name(cl_internf("failed to assign flavors to pod set %s: %s",
	                                  cl_name(job->lifecycle->pod_set.name), words))
	             : NULL;
}

/* Of two sets in a group, the smaller leads. */
static struct kueue_ask
ask_of(const struct nomination *nomination, const cl_id_vec *group, bool empty)
{
	const int32_t *counts = nomination->assignment->counts.at;
	cl_id workers = group->at[0], leader = group->count > 1 ? group->at[1] : CL_NONE;

	if (leader != CL_NONE && counts[leader] > counts[workers]) {
		workers = leader;
		leader = group->at[0];
	}
	return (struct kueue_ask){
		.flavor = seating_of(nomination->assignment, workers),
		.workers = kueue_job_of(nomination->kueue, nomination->workload, workers),
		.leader = leader == CL_NONE
		                  ? NULL
		                  : kueue_job_of(nomination->kueue, nomination->workload, leader),
		.worker_set = workers,
		.leader_set = leader,
		.count = counts[workers],
		.empty = empty,
	};
}

/* Each set sees the seats of those before it. Returns the one that finds none, or CL_NONE. */
static cl_id
find_seats(const struct nomination *nomination, bool empty, cl_seats *seats, struct cl_text *why)
{
	struct cl_books *books = &nomination->kueue->books;
	cl_id_vec group = { 0 };
	cl_id failed = CL_NONE;
	size_t taken = 0;

	seats->count = 0;
	for (cl_id set = 0; set < nomination->workload->sets.count && failed == CL_NONE; set++) {
		kueue_group_of(nomination->kueue, nomination->workload, set, &group);
		if (!group.count)
			continue;
		struct kueue_ask ask = ask_of(nomination, &group, empty);

		if (ask.flavor && !kueue_find_seats(nomination->kueue, &ask, seats, why))
			failed = set;
		for (; taken < seats->count; taken++)
			cl_books_add_room(books, &seats->at[taken], -1);
	}
	CL_EACH (seat, *seats)
		cl_books_add_room(books, seat, 1);
	if (failed != CL_NONE)
		seats->count = 0;
	free(group.at);
	return failed;
}

static bool
has_room(const struct nomination *nomination, bool empty)
{
	cl_seats seats = { 0 };
	bool fits = find_seats(nomination, empty, &seats, NULL) == CL_NONE;

	free(seats.at);
	return fits;
}

static bool
has_room_now(void *nomination)
{
	return has_room(nomination, false);
}

/* One that may have to preempt for room takes it that all its quota is at stake. */
static void
fit_in_topology(const struct nomination *nomination)
{
	struct kueue_assignment *assignment = nomination->assignment;
	struct cl_text why = { 0 };
	cl_id failed = CL_NONE;

	for (cl_id set = 0; set < assignment->counts.count && !assignment->error; set++)
		assignment->error = seating_error(nomination, set);
	if (assignment->error)
		assignment->mode = KUEUE_NO_FIT;
	if (assignment->mode == KUEUE_FIT)
		failed = find_seats(nomination, false, &assignment->holding.seats,
		                    nomination->kueue->run->explain ? &why : NULL);
	if (failed != CL_NONE) {
		assignment->mode = KUEUE_PREEMPT;
		assignment->lacks_room = true;
		CL_PUSH(assignment->reasons,
		        (struct kueue_reason){ failed, cl_name(cl_intern(cl_text_string(&why))) });
	}
	if (assignment->mode == KUEUE_PREEMPT && !has_room(nomination, true))
		assignment->mode = KUEUE_NO_FIT;
	if (assignment->mode == KUEUE_PREEMPT)
		CL_EACH (line, assignment->lines)
			line->preempts |= seating_of(assignment, line->set) != NULL;
	cl_text_free(&why);
}

/* Kueue leaves the count of pods out of what victims must make room for. */
static void
find_targets(struct nomination *nomination)
{
	struct kueue *kueue = nomination->kueue;
	struct kueue_assignment *assignment = nomination->assignment;
	struct cl_bid bid = { .books = &kueue->books,
		              .bidder = &nomination->workload->booking,
		              .has_room = has_room_now,
		              .context = nomination };

	CL_EACH (line, assignment->lines) {
		if (line->use.amount &&
		    cl_quota_node_at(kueue->ledger, line->use.quota_node)->resource != CL_PODS)
			cl_add_use(&bid.wanted.uses, line->use.quota_node, line->use.amount);
		if (line->preempts)
			CL_PUSH(bid.short_of, line->use.quota_node);
	}
	/* A bid for one line was made already, as its flavor was tried. */
	if (!CL_CACHING || !assignment->lacks_victims || assignment->lines.count > 1 ||
	    !bid.wanted.uses.count)
		cl_choose_targets(&bid, &assignment->targets);
	CL_FREE_ALL(bid.wanted.uses.at, bid.short_of.at);
}

/* With cut of the workload's spare pods taken off. Returns whether it fits or has victims. */
static bool
assign(struct nomination nomination, int64_t cut, int64_t spare)
{
	struct kueue_assignment *assignment = nomination.assignment;

	CL_EACH (set, nomination.workload->sets)
		CL_PUSH(assignment->counts,
		        (int32_t)(set->count - (cut ? (set->count - set->min) * cut / spare : 0)));
	kueue_assign_flavors(nomination.kueue, nomination.workload, assignment);
	if (assignment->mode)
		fit_in_topology(&nomination);
	if (assignment->mode == KUEUE_PREEMPT)
		find_targets(&nomination);
	return assignment->mode == KUEUE_FIT || assignment->targets.count;
}

/* A binary search, as Kueue's is, though a smaller cut may serve where a larger does not. */
static void
admit_partly(const struct nomination *whole)
{
	int64_t spare = CL_SUM(int64_t, set, whole->workload->sets, set->count - set->min);

	for (int64_t low = 0, high = spare + (spare > 0); low < high;) {
		struct kueue_assignment part = { 0 }, unused = *whole->assignment;
		int64_t cut = (low + high) / 2;

		if (assign((struct nomination){ whole->kueue, whole->workload, &part }, cut,
		           spare)) {
			*whole->assignment = part;
			high = cut;
		} else {
			unused = part;
			low = cut + 1;
		}
		kueue_assignment_free(&unused);
	}
}

void
kueue_nominate(struct kueue *kueue, struct kueue_workload *workload)
{
	struct kueue_assignment *assignment = &workload->assignment;
	struct nomination nomination = { kueue, workload, assignment };

	kueue_assignment_free(assignment);
	if (!assign(nomination, 0, 0))
		admit_partly(&nomination);
	if (assignment->mode != KUEUE_PREEMPT)
		return;
	cl_count_targets(&kueue->books, &assignment->targets, -1);
	find_seats(&nomination, !assignment->targets.count, &assignment->holding.seats, NULL);
	cl_count_targets(&kueue->books, &assignment->targets, 1);
}
