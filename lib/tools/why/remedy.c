/*
 * The search for remedies. It finds the smallest sets of rules whose waiver would let the job
 * start, and then for each rule in a set a real change that takes the place of the waiver.
 */
#include "tools/why/remedy.h"

#include <string.h>

#include "ledger/life.h"
#include "place/explain.h"
#include "tools/why/repair.h"

#define RULE(name) CL_RULE_BIT(CL_RULE_##name)
#define ALLOWANCES (RULE(LIMIT) | RULE(QUOTA) | RULE(NODE_LIMIT))
#define OWN_TERMS                                                                                  \
	(RULE(REQUIRE) | RULE(PORTS) | RULE(EXCLUSIVE) | RULE(MAX_PER_NODE) | RULE(WITHIN) |       \
	 RULE(SPREAD) | RULE(NEAR) | RULE(APART))

enum {
	MOST_RULES = 5, /* in a set, besides those that judge the job as a whole */
	MOST_REMEDIES = 8,
	/* A slow change costs a recount of every hold and node. This many are spent in all. */
	RECOUNTS = 3000000,
};

/* Kinds of change, from the least disruptive. */
enum disruption {
	OWN_CLOCK,
	SMALLER,
	TOLERATION,
	RELAXED,
	REOPENED,
	ALLOWANCE,
	MOVE,
	END,
	DRASTIC,
	NEW_NODE
};

/* The first rule that is left in a set goes first, so those that choose nodes come before the rest.
 */
static const cl_rule_set turns[] = {
	RULE(HOLD),      RULE(SUBMIT), RULE(AFTER),        CL_ROOM_RULES,      RULE(PORTS),
	RULE(EXCLUSIVE), RULE(APART),  RULE(OTHERS_APART), RULE(MAX_PER_NODE), RULE(WITHIN),
	RULE(SPREAD),    RULE(NEAR),   RULE(REQUIRE),      RULE(RESERVATION),  RULE(DOWN),
	RULE(CORDON),    RULE(TAINTS), RULE(LIMIT),        RULE(QUOTA),        RULE(NODE_LIMIT),
};

static const struct change {
	cl_fix *fix;
	cl_rule_set rules; /* that it can satisfy */
	enum disruption disruption;
	bool slow;
} changes[] = {
	{ cl_fix_hold, RULE(HOLD), OWN_CLOCK, false },
	{ cl_fix_submit, RULE(SUBMIT), OWN_CLOCK, false },
	{ cl_fix_time_limit, CL_ROOM_RULES | RULE(RESERVATION), SMALLER, false },
	{ cl_fix_request, CL_ROOM_RULES, SMALLER, false },
	{ cl_fix_demand, ALLOWANCES, SMALLER, false },
	{ cl_fix_tasks, CL_ROOM_RULES | ALLOWANCES | OWN_TERMS, SMALLER, false },
	{ cl_fix_tolerate, RULE(TAINTS), TOLERATION, false },
	{ cl_fix_relax, OWN_TERMS | RULE(AFTER), RELAXED, false },
	{ cl_fix_replicas, RULE(OTHERS_APART), RELAXED, true },
	{ cl_fix_uncordon, RULE(CORDON), REOPENED, true },
	{ cl_fix_restore, RULE(DOWN), REOPENED, true },
	{ cl_fix_untaint, RULE(TAINTS), REOPENED, true },
	{ cl_fix_allowance, ALLOWANCES, ALLOWANCE, true },
	{ cl_fix_dependencies, RULE(AFTER), OWN_CLOCK, false },
	{ cl_fix_move, CL_CROWDING_RULES, MOVE, false },
	{ cl_fix_finish, CL_CROWDING_RULES, END, false },
	{ cl_fix_finish_peers, ALLOWANCES | RULE(APART) | RULE(OTHERS_APART), END, true },
}, new_nodes = { cl_fix_add_nodes, 0, NEW_NODE, true };

struct search {
	struct cl_repair repair;
	struct cl_remedy sum; /* the changes so far, and their disruption */
	CL_VEC(struct cl_remedy) found;
	bool partial;
};

void
cl_doctor_open(struct cl_doctor *doctor, cl_placer *placer)
{
	const cl_ledger *ledger = cl_placer_ledger(placer);

	*doctor = (struct cl_doctor){
		.placer = placer,
		.budgets = cl_budgets_open(ledger),
		.slow_trials =
			16 + RECOUNTS / (int64_t)(ledger->holds.count + 4 * ledger->node_count + 1),
	};
}

void
cl_doctor_close(struct cl_doctor *doctor)
{
	cl_budgets_close(doctor->budgets);
	cl_arena_free(&doctor->arena);
}

/* Drops each --jobs that chooses what is chosen already. Returns how many words are left. */
static size_t
tidy_edit(const char **words, size_t count)
{
	size_t kept = 0, chosen = SIZE_MAX;

	for (size_t i = 0; i < count; i += 2) {
		bool chooses = !strcmp(words[i], "--jobs");

		if (chooses && chosen != SIZE_MAX && words[chosen] == words[i + 1])
			continue;
		if (chooses || !strcmp(words[i], "--nodes") || !strcmp(words[i], "--tenant") ||
		    !strcmp(words[i], "--limit"))
			chosen = chooses ? kept + 1 : SIZE_MAX;
		words[kept++] = words[i];
		words[kept++] = words[i + 1];
	}
	return kept;
}

static void
record(struct search *search)
{
	struct cl_repair *repair = &search->repair;
	struct cl_arena *arena = &repair->doctor->arena;
	char *text = cl_arena_text(arena, repair->text.at, repair->text.count);
	const char **words = cl_arena_copy(arena, (const void *)repair->edit.at,
	                                   repair->edit.count * sizeof(*words));

	text[0] = (char)(text[0] - 'a' + 'A');
	CL_EACH (other, search->found)
		if (!strcmp(other->text, text))
			return;
	search->sum.text = text;
	search->sum.edit.at = words;
	search->sum.edit.count = tidy_edit(words, repair->edit.count);
	CL_PUSH(search->found, search->sum);
}

/* Makes one change, and counts it. The caller discards it. */
static bool
make_change(struct search *search, const struct change *change, cl_rule_set own, cl_rule_set rest)
{
	struct cl_repair *repair = &search->repair;

	if (change->slow && repair->doctor->slow_trials-- <= 0) {
		search->partial = true;
		return false;
	}
	cl_text_puts(&repair->text, search->sum.changes ? "; and " : "");
	repair->drastic = false;
	if (!change->fix(repair, own, rest))
		return false;
	search->sum.changes++;
	search->sum.disruption = CL_MAX(search->sum.disruption,
	                                (int)(repair->drastic ? DRASTIC : change->disruption));
	return true;
}

/*
 * Replaces each waiver in pending by a change, with those in later kept. The first rule gets every
 * change that works, and the others the mildest. Returns whether any remedy came of it.
 */
static bool
mend(struct search *search, cl_rule_set pending, cl_rule_set later, bool every)
{
	struct cl_repair *repair = &search->repair;
	struct cl_remedy before = search->sum;
	cl_rule_set own = 0;
	bool any = false;

	for (size_t i = 0; !own && i < CL_COUNT(turns); i++) {
		own = pending & turns[i];
		pending &= ~own;
		if (own && before.changes && cl_could_start(repair, pending | later))
			own = 0;
	}
	if (!own && !later && before.changes)
		record(search);
	if (!own && !later)
		return before.changes;
	for (size_t i = 0; i < (own ? CL_COUNT(changes) : 1) && (every || !any); i++) {
		const struct change *change = own ? &changes[i] : &new_nodes;
		cl_rule_set rules = own && change->rules == CL_CROWDING_RULES
		                            ? (own | pending) & change->rules
		                            : own;

		if (own && !(change->rules & own))
			continue;
		struct cl_draft draft = cl_begin_draft(repair);

		if (make_change(search, change, rules, own ? (pending | later) & ~rules : 0))
			any |= mend(search, pending & ~rules, own ? later : 0,
			            every && own & (RULE(HOLD) | RULE(SUBMIT)));
		cl_discard_draft(repair, draft);
		search->sum = before;
	}
	return any;
}

/* The rules that refuse a member somewhere, and those that could refuse its further tasks. */
static cl_rule_set
find_suspects(struct cl_repair *repair)
{
	const struct cl_job *first = cl_job_at(repair->ledger, repair->job), *last = NULL;
	bool several = first->tasks > 1 || repair->members.count > 1, troubled = false;
	cl_rule_set rules = 0;

	CL_EACH (id, repair->members) {
		const struct cl_job *job = cl_job_at(repair->ledger, *id);

		if (last && job->size == last->size && job->terms == last->terms && !job->hold &&
		    !job->rare->after.count)
			continue;
		last = job;
		const struct cl_diagnosis *diagnosis = cl_diagnose(repair->doctor->placer, *id);

		CL_EACH (finding, diagnosis->findings)
			rules |= CL_RULE_BIT(finding->cause.rule);
		if (several)
			rules |= diagnosis->ask.rules &
			         (CL_ROOM_RULES | ALLOWANCES | (OWN_TERMS & ~RULE(REQUIRE)));
		if (diagnosis->reason && !troubled)
			repair->lead = *id;
		troubled |= diagnosis->reason != CL_NO_REASON;
	}
	return rules & CL_ROOM_RULES ? rules | CL_ROOM_RULES : rules;
}

/* The rules that refuse the job even when all others are waived. Every remedy must deal with them.
 */
static cl_rule_set
find_essentials(struct cl_repair *repair, cl_rule_set suspects)
{
	cl_rule_set essentials = 0;

	CL_EACH_RULE (rule, suspects & (CL_JOB_RULES | ALLOWANCES))
		if (!cl_could_start(repair, (suspects | CL_ROOM_RULES) & ~CL_RULE_BIT(rule)))
			essentials |= CL_RULE_BIT(rule);
	return essentials;
}

static void
mend_smallest_sets(struct search *search, cl_rule_set essentials, cl_rule_set others)
{
	cl_rule_set units[CL_COUNT(turns)];
	CL_VEC(uint32_t) mended = { 0 };
	uint32_t count = 0;

	for (size_t i = 0; i < CL_COUNT(turns) && count < 2 * MOST_RULES; i++)
		if (turns[i] & others)
			units[count++] = turns[i];
	for (int size = 0; size <= MOST_RULES && search->found.count < MOST_REMEDIES; size++) {
		for (uint32_t set = 0; set < UINT32_C(1) << count; set++) {
			cl_rule_set rules = essentials;
			bool needed = __builtin_popcount(set) == size;

			CL_EACH (smaller, mended)
				needed &= (set & *smaller) != *smaller;
			for (uint32_t i = 0; needed && i < count; i++)
				rules |= set >> i & 1 ? units[i] : 0;
			if (needed && cl_could_start(&search->repair, rules) &&
			    (mend(search, rules, 0, true) || !rules))
				CL_PUSH(mended, set);
		}
	}
	CL_VEC_FREE(mended);
}

static void
search_changes(struct search *search, cl_rule_set suspects)
{
	struct cl_repair *repair = &search->repair;

	if (cl_could_start(repair, 0)) {
		mend(search, 0, 0, true);
		return;
	}
	cl_rule_set essentials = find_essentials(repair, suspects);
	cl_rule_set on_nodes = suspects & ~essentials;

	mend_smallest_sets(search, essentials, on_nodes);
	if (!essentials || !cl_could_start(repair, essentials))
		mend(search, essentials, on_nodes | CL_ROOM_RULES, false);
}

/* In a strict queue nothing helps until the job is at its head. */
static bool
jump_queue(struct search *search, cl_id behind)
{
	struct cl_repair *repair = &search->repair;
	int64_t priority = cl_job_at(repair->ledger, behind)->priority;

	if (priority == INT64_MAX || !cl_choose_members(repair, CL_IDS(repair->members)) ||
	    !cl_apply(repair, "--set", "priority=%lld", (long long)priority + 1))
		return false;
	cl_text_printf(&repair->text, "raise its priority to %lld, ahead of %s",
	               (long long)priority + 1, cl_job_name(repair->ledger, behind));
	search->sum = (struct cl_remedy){ .changes = 1, .disruption = RELAXED };
	return true;
}

static int
least_disruptive_first(const void *first, const void *second, void *context)
{
	const struct cl_remedy *a = first, *b = second;

	(void)context;
	return a->disruption != b->disruption ? CL_COMPARE(a->disruption, b->disruption)
	                                      : CL_COMPARE(a->changes, b->changes);
}

static bool
has_step(const struct cl_remedy *remedy, const char *const *step)
{
	for (size_t i = 0; i < remedy->edit.count; i += 2)
		if (!strcmp(remedy->edit.at[i], step[0]) && remedy->edit.at[i + 1] == step[1])
			return true;
	return false;
}

/* A later change can make an earlier one needless, and then the rest is a remedy by itself. */
static bool
contains_another(const struct search *search, const struct cl_remedy *remedy)
{
	CL_EACH (other, search->found) {
		bool contained = other->changes < remedy->changes;

		for (size_t i = 0; contained && i < other->edit.count; i += 2)
			contained = has_step(remedy, &other->edit.at[i]);
		if (contained)
			return true;
	}
	return false;
}

static void
drop_padded(struct search *search)
{
	for (size_t i = search->found.count; i--;)
		if (contains_another(search, &search->found.at[i]))
			memmove(&search->found.at[i], &search->found.at[i + 1],
			        (--search->found.count - i) * sizeof(*search->found.at));
}

static void
enlist(struct cl_repair *repair)
{
	const cl_ledger *ledger = repair->ledger;
	cl_ids unit = cl_unit_of(ledger, &repair->job);

	CL_EACH (member, unit)
		if (cl_is_waiting(cl_job_at(ledger, *member)) &&
		    !cl_job_at(ledger, *member)->removed)
			CL_PUSH(repair->members, *member);
}

struct cl_remedies
cl_find_remedies(struct cl_doctor *doctor, cl_id job, cl_id behind)
{
	cl_ledger *ledger = cl_placer_ledger(doctor->placer);
	struct search search = {
		.repair = { .doctor = doctor, .ledger = ledger, .job = job, .lead = job }
	};
	struct cl_repair *repair = &search.repair;
	struct cl_remedies remedies = { 0 };

	repair->editor.ledger = ledger;
	enlist(repair);
	cl_rule_set suspects = find_suspects(repair);
	struct cl_draft draft = cl_begin_draft(repair);

	CL_EACH (member, repair->members)
		cl_drop_plan(ledger, *member);
	if (behind == CL_NONE || jump_queue(&search, behind))
		search_changes(&search, suspects);
	cl_discard_draft(repair, draft);
	drop_padded(&search);
	cl_sort(search.found.at, search.found.count, sizeof(*search.found.at),
	        least_disruptive_first, NULL);
	remedies.partial = search.partial;
	remedies.all.count = search.found.count;
	if (search.found.count)
		remedies.all.at = cl_arena_copy(&doctor->arena, search.found.at,
		                                search.found.count * sizeof(*search.found.at));
	CL_VEC_FREE(search.found);
	CL_VEC_FREE(repair->members);
	CL_VEC_FREE(repair->edit);
	CL_VEC_FREE(repair->near);
	cl_text_free(&repair->text);
	cl_editor_close(&repair->editor);
	return remedies;
}
