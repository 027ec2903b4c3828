/*
 * The search for remedies. It finds the smallest sets of rules whose waiver would let the job
 * start, and then for each rule in a set a real change that takes the place of the waiver.
 */
#include "why/remedy.h"

#include "import/slurm/keys.h"
#include "ledger/life.h"
#include "place/explain.h"
#include "why/remedy_builder.h"

#define RULE(name) CL_RULE_BIT(CL_RULE_##name)
#define QUOTAS_AND_LIMITS (RULE(LIMIT) | RULE(QUOTA) | RULE(NODE_LIMIT))
#define OWN_TERMS                                                                                  \
	(RULE(REQUIRE) | RULE(PORTS) | RULE(EXCLUSIVE) | RULE(MAX_PER_NODE) | RULE(WITHIN) |       \
	 RULE(SPREAD) | RULE(NEAR) | RULE(APART))
#define ON(system) (1 << CL_##system)
#define ANYWHERE (ON(NO_SYSTEM) | ON(KUBERNETES) | ON(SLURM))

enum {
	MOST_RULES = 5, /* in a set, besides those that judge the job as a whole */
	MOST_REMEDIES = 8,
	MOST_CHOICES = 2, /* of other partitions, and of other QoS */
};

/* Kinds of change, from the least disruptive. */
enum disruption {
	OWN_CLOCK,
	ELSEWHERE,
	SMALLER,
	TOLERATION,
	RELAXED,
	REOPENED,
	QUOTA_OR_LIMIT,
	MOVE,
	END,
	DRASTIC,
	NEW_NODE
};

/* The order in which rules are fixed: those that choose nodes come before the rest. */
static const cl_rule_set fix_order[] = {
	RULE(HOLD),      RULE(SUBMIT), RULE(AFTER),        CL_ROOM_RULES,      RULE(PORTS),
	RULE(EXCLUSIVE), RULE(APART),  RULE(OTHERS_APART), RULE(MAX_PER_NODE), RULE(WITHIN),
	RULE(SPREAD),    RULE(NEAR),   RULE(REQUIRE),      RULE(RESERVATION),  RULE(DOWN),
	RULE(CORDON),    RULE(TAINTS), RULE(LIMIT),        RULE(QUOTA),        RULE(NODE_LIMIT),
	RULE(VOLUMES),
};

static const struct change {
	cl_fix *fix;
	cl_rule_set rules; /* that it can satisfy */
	enum disruption disruption;
	int systems; /* those that can make it */
} changes[] = {
	{ cl_fix_hold, RULE(HOLD), OWN_CLOCK, ANYWHERE },
	{ cl_fix_submit, RULE(SUBMIT), OWN_CLOCK, ANYWHERE },
	{ cl_fix_time_limit, CL_ROOM_RULES | RULE(RESERVATION), SMALLER, ANYWHERE & ~ON(KUBERNETES) },
	{ cl_fix_request, CL_ROOM_RULES, SMALLER, ANYWHERE },
	{ cl_fix_claim_count, CL_ROOM_RULES, SMALLER, ANYWHERE },
	{ cl_fix_volume_size, RULE(VOLUMES), SMALLER, ANYWHERE },
	{ cl_fix_demand, QUOTAS_AND_LIMITS, SMALLER, ANYWHERE },
	{ cl_fix_tasks, CL_ROOM_RULES | QUOTAS_AND_LIMITS | OWN_TERMS, SMALLER, ANYWHERE },
	{ cl_fix_tolerate, RULE(TAINTS), TOLERATION, ANYWHERE },
	{ cl_fix_relax, RULE(REQUIRE) | RULE(AFTER), RELAXED, ANYWHERE },
	{ cl_fix_relax, OWN_TERMS & ~RULE(REQUIRE), RELAXED, ANYWHERE & ~ON(SLURM) },
	{ cl_fix_claim_terms, CL_ROOM_RULES, RELAXED, ANYWHERE },
	{ cl_fix_replicas, RULE(OTHERS_APART), RELAXED, ANYWHERE },
	{ cl_fix_uncordon, RULE(CORDON), REOPENED, ANYWHERE },
	{ cl_fix_restore, RULE(DOWN), REOPENED, ANYWHERE },
	{ cl_fix_untaint, RULE(TAINTS), REOPENED, ANYWHERE },
	{ cl_fix_quota_or_limit, QUOTAS_AND_LIMITS, QUOTA_OR_LIMIT, ANYWHERE },
	{ cl_fix_dependencies, RULE(AFTER), OWN_CLOCK, ANYWHERE },
	{ cl_fix_move, CL_CROWDING_RULES, MOVE, ON(NO_SYSTEM) },
	{ cl_fix_whole_nodes, CL_CROWDING_RULES, MOVE, ON(SLURM) },
	{ cl_fix_finish, CL_CROWDING_RULES, END, ANYWHERE },
	{ cl_fix_finish_peers, QUOTAS_AND_LIMITS | RULE(APART) | RULE(OTHERS_APART), END, ANYWHERE },
}, new_nodes = { cl_fix_add_nodes, 0, NEW_NODE, ANYWHERE };

typedef CL_VEC(struct cl_remedy) remedy_vec;

struct job_search {
	struct cl_remedy_builder builder;
	struct cl_remedy sum; /* the changes so far, and their disruption */
	remedy_vec found;
	enum disruption worst; /* of the changes that may be tried */
};

void
cl_remedy_search_open(struct cl_remedy_search *search, cl_placer *placer,
                      const struct cl_site *site)
{
	const cl_ledger *ledger = cl_placer_ledger(placer);

	*search = (struct cl_remedy_search){ .placer = placer,
		                             .site = site,
		                             .budgets = cl_budgets_open(ledger) };
	search->daemon_waits =
		CL_ANY(job, ledger->model->jobs, cl_is_waiting(job) && job->constraints->daemon);
	CL_EXTEND(search->daemons, ledger->node_count);
	CL_EACH (alloc, ledger->allocs) {
		if (alloc->job == CL_NONE || alloc->node == CL_NONE ||
		    !cl_job_at(ledger, alloc->job)->constraints->daemon)
			continue;
		cl_amounts *sum = &search->daemons.at[alloc->node];

		CL_EACH (amount, cl_job_at(ledger, alloc->job)->request->requests)
			*sum = cl_amounts_with(
				*sum, amount->resource,
				(cl_qty)CL_MIN((cl_sum)cl_amount_or(*sum, amount->resource, 0) +
			                               amount->value,
			                       CL_UNLIMITED));
	}
}

void
cl_remedy_search_close(struct cl_remedy_search *search)
{
	cl_budgets_close(search->budgets);
	CL_VEC_FREE(search->daemons);
	cl_outfit_close(&search->outfit);
	cl_arena_free(&search->arena);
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
record(struct job_search *job_search)
{
	struct cl_remedy_builder *builder = &job_search->builder;
	struct cl_arena *arena = &builder->search->arena;
	char *text = cl_arena_text(arena, builder->text.at, builder->text.count);
	const char **words = cl_arena_copy(arena, (const void *)builder->edit.at,
	                                   builder->edit.count * sizeof(*words));

	text[0] = (char)(text[0] - 'a' + 'A');
	if (CL_ANY(other, job_search->found, !strcmp(other->text, text)))
		return;
	job_search->sum.text = text;
	job_search->sum.edit.at = words;
	job_search->sum.edit.count = tidy_edit(words, builder->edit.count);
	CL_PUSH(job_search->found, job_search->sum);
	if (builder->search->site->terms.system)
		cl_note_changed(builder, &job_search->found.at[job_search->found.count - 1]);
}

/* Makes one change, and counts it. The caller discards it. */
static bool
make_change(struct job_search *job_search, const struct change *change, cl_rule_set own,
            cl_rule_set rest)
{
	struct cl_remedy_builder *builder = &job_search->builder;

	if (!(change->systems & 1 << builder->search->site->terms.system) ||
	    change->disruption > job_search->worst ||
	    (job_search->sum.corrects && own == RULE(REQUIRE)))
		return false;
	cl_text_puts(&builder->text, job_search->sum.changes ? "; and " : "");
	builder->drastic = false;
	if (!change->fix(builder, own, rest))
		return false;
	job_search->sum.changes++;
	job_search->sum.disruption = CL_MAX(job_search->sum.disruption,
	                                    (int)(builder->drastic ? DRASTIC : change->disruption));
	return true;
}

/*
 * Replaces each waiver in pending by a change, with those in later kept. The first rule gets every
 * change that works, and the others the mildest. Returns whether any remedy came of it.
 */
static bool
fix_rules(struct job_search *job_search, cl_rule_set pending, cl_rule_set later, bool every)
{
	struct cl_remedy_builder *builder = &job_search->builder;
	struct cl_remedy before = job_search->sum;
	cl_rule_set own = 0;
	bool any = false;

	for (size_t i = 0; !own && i < CL_COUNT(fix_order); i++) {
		own = pending & fix_order[i];
		pending &= ~own;
		if (own && before.changes && cl_could_start(builder, pending | later))
			own = 0;
	}
	if (!own && !later && before.changes)
		record(job_search);
	if (!own && !later)
		return before.changes;
	for (size_t i = 0; i < (own ? CL_COUNT(changes) : 1) && (every || !any); i++) {
		const struct change *change = own ? &changes[i] : &new_nodes;
		cl_rule_set rules = own && change->rules == CL_CROWDING_RULES
		                            ? (own | pending) & change->rules
		                            : own;

		if (own && !(change->rules & own))
			continue;
		struct cl_trial trial = cl_begin_trial(builder);

		if (make_change(job_search, change, rules, own ? (pending | later) & ~rules : 0))
			any |= fix_rules(job_search, pending & ~rules, own ? later : 0,
			                 every && own & (RULE(HOLD) | RULE(SUBMIT)));
		cl_discard_trial(builder, trial);
		job_search->sum = before;
	}
	return any;
}

/* The rules that refuse a member somewhere, and those that could refuse its further tasks. */
static cl_rule_set
find_suspects(struct cl_remedy_builder *builder)
{
	const struct cl_job *first = cl_job_at(builder->ledger, builder->job), *last = NULL;
	bool several = first->tasks > 1 || builder->members.count > 1, blocked = false;
	cl_rule_set rules = 0;

	CL_EACH (id, builder->members) {
		const struct cl_job *job = cl_job_at(builder->ledger, *id);

		if (last && job->request == last->request &&
		    job->constraints == last->constraints && !job->hold && !job->extra->after.count)
			continue;
		last = job;
		const struct cl_diagnosis *diagnosis = cl_diagnose(builder->search->placer, *id);

		CL_EACH (finding, diagnosis->findings)
			rules |= CL_RULE_BIT(finding->cause.rule);
		if (several)
			rules |= diagnosis->query.rules &
			         (CL_ROOM_RULES | QUOTAS_AND_LIMITS | (OWN_TERMS & ~RULE(REQUIRE)));
		if (diagnosis->reason && !blocked)
			builder->lead = *id;
		blocked |= diagnosis->reason != CL_NO_REASON;
	}
	return rules & CL_ROOM_RULES ? rules | CL_ROOM_RULES : rules;
}

/* The rules that refuse the job even when all others are waived. Every remedy must fix them. */
static cl_rule_set
find_essentials(struct cl_remedy_builder *builder, cl_rule_set suspects)
{
	cl_rule_set essentials = 0;

	CL_EACH_RULE (rule, suspects & (CL_JOB_RULES | QUOTAS_AND_LIMITS))
		if (!cl_could_start(builder, (suspects | CL_ROOM_RULES) & ~CL_RULE_BIT(rule)))
			essentials |= CL_RULE_BIT(rule);
	return essentials;
}

static void
fix_smallest_sets(struct job_search *job_search, cl_rule_set essentials, cl_rule_set others)
{
	cl_rule_set groups[CL_COUNT(fix_order)];
	CL_VEC(uint32_t) sufficient = { 0 };
	uint32_t count = 0;

	for (size_t i = 0; i < CL_COUNT(fix_order) && count < 2 * MOST_RULES; i++)
		if (fix_order[i] & others)
			groups[count++] = fix_order[i];
	for (int size = 0; size <= MOST_RULES && job_search->found.count < MOST_REMEDIES; size++) {
		for (uint32_t set = 0; set < UINT32_C(1) << count; set++) {
			cl_rule_set rules = essentials;
			bool needed = __builtin_popcount(set) == size;

			CL_EACH (smaller, sufficient)
				needed &= (set & *smaller) != *smaller;
			for (uint32_t i = 0; needed && i < count; i++)
				rules |= set >> i & 1 ? groups[i] : 0;
			if (needed && cl_could_start(&job_search->builder, rules) &&
			    (fix_rules(job_search, rules, 0, true) || !rules))
				CL_PUSH(sufficient, set);
		}
	}
	CL_VEC_FREE(sufficient);
}

static void
search_changes(struct job_search *job_search, cl_rule_set suspects)
{
	struct cl_remedy_builder *builder = &job_search->builder;

	if (cl_could_start(builder, 0)) {
		fix_rules(job_search, 0, 0, true);
		return;
	}
	cl_rule_set essentials = find_essentials(builder, suspects);
	cl_rule_set on_nodes = suspects & ~essentials;

	fix_smallest_sets(job_search, essentials, on_nodes);
	if (!essentials || !cl_could_start(builder, essentials))
		fix_rules(job_search, essentials, on_nodes | CL_ROOM_RULES, false);
}

/* In a strict queue nothing helps until the job is at its head. */
static bool
jump_queue(struct job_search *job_search, cl_id behind)
{
	struct cl_remedy_builder *builder = &job_search->builder;
	int64_t priority = cl_queue_priority(cl_job_at(builder->ledger, behind));
	bool is_workload = cl_awaits_queue(cl_job_at(builder->ledger, builder->job));

	if (priority == INT64_MAX || !cl_choose_members(builder, CL_IDS(builder->members)) ||
	    !cl_apply(builder, "--set", "%spriority=%lld", is_workload ? "workload_" : "",
	              (long long)priority + 1))
		return false;
	cl_text_printf(&builder->text, "raise its priority to %lld, ahead of %s",
	               (long long)priority + 1, cl_job_name(builder->ledger, behind));
	job_search->sum = (struct cl_remedy){ .changes = 1, .disruption = RELAXED };
	return true;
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
contains_another(const struct job_search *job_search, const struct cl_remedy *remedy)
{
	CL_EACH (other, job_search->found) {
		bool contained = other->changes < remedy->changes;

		for (size_t i = 0; contained && i < other->edit.count; i += 2)
			contained = has_step(remedy, &other->edit.at[i]);
		if (contained)
			return true;
	}
	return false;
}

static int
least_disruptive_first(const void *first, const void *second, void *context)
{
	const struct cl_remedy *a = first, *b = second;

	CL_ORDER_BY(b->corrects, a->corrects);
	CL_ORDER_BY(a->contested, b->contested);
	CL_ORDER_BY(CL_MAX(a->disruption, a->is_costly * DRASTIC),
	            CL_MAX(b->disruption, b->is_costly * DRASTIC));
	return CL_COMPARE(a->changes, b->changes);
}

void
cl_sort_remedies(cl_remedies remedies)
{
	cl_sort(remedies.at, remedies.count, sizeof(*remedies.at), least_disruptive_first, NULL);
}

/*
 * An opening puts the job under other rules, so that the search starts afresh after it. This adds
 * the mildest remedy that begins with it, if any, to best.
 */
static void
search_after(struct job_search *job_search, cl_choice *open, cl_sym choice, remedy_vec *best)
{
	struct cl_remedy_builder *builder = &job_search->builder;
	struct cl_trial trial = cl_begin_trial(builder);
	struct job_search before = *job_search;

	job_search->found = (remedy_vec){ 0 };
	cl_text_puts(&builder->text, job_search->sum.changes++ ? "; and " : "");
	job_search->sum.disruption = CL_MAX(job_search->sum.disruption, ELSEWHERE);
	job_search->sum.corrects = open == cl_correct_selector;
	job_search->worst = job_search->sum.corrects ? NEW_NODE : SMALLER;
	builder->drastic = false;
	bool opens = open(builder, choice), yields = builder->drastic;

	if (opens)
		search_changes(job_search, find_suspects(builder));
	cl_sort_remedies((cl_remedies){ job_search->found.at, job_search->found.count });
	if (job_search->found.count && job_search->found.at->disruption <= (int)job_search->worst) {
		job_search->found.at->disruption =
			yields ? RELAXED : job_search->found.at->disruption;
		CL_PUSH(*best, job_search->found.at[0]);
	}
	CL_VEC_FREE(job_search->found);
	cl_discard_trial(builder, trial);
	builder->lead = before.builder.lead;
	job_search->sum = before.sum;
	job_search->found = before.found;
	job_search->worst = before.worst;
}

/* A choice that needs the same changes as staying does is no help. */
static void
search_choices(struct job_search *job_search, const char *scope, cl_choice *open)
{
	cl_sym_vec names = { 0 };
	remedy_vec best = { 0 };

	cl_list_choices(&job_search->builder, scope, &names);
	CL_EACH (name, names)
		search_after(job_search, open, *name, &best);
	CL_KEEP_IF(remedy, best, !contains_another(job_search, remedy));
	cl_sort_remedies((cl_remedies){ best.at, best.count });
	best.count = CL_MIN(best.count, MOST_CHOICES);
	CL_APPEND(job_search->found, best);
	CL_FREE_ALL(names.at, best.at);
}

static void
search_all(struct job_search *job_search, cl_rule_set suspects)
{
	remedy_vec corrected = { 0 };

	search_changes(job_search, suspects);
	if (suspects & RULE(REQUIRE))
		search_after(job_search, cl_correct_selector, 0, &corrected);
	CL_APPEND(job_search->found, corrected);
	CL_VEC_FREE(corrected);
	if (job_search->builder.search->site->terms.system != CL_SLURM)
		return;
	search_choices(job_search, "partition", cl_change_partition);
	search_choices(job_search, "qos", cl_change_qos);
}

static void
drop_padded(struct job_search *job_search)
{
	for (size_t i = job_search->found.count; i--;)
		if (!job_search->found.at[i].corrects &&
		    contains_another(job_search, &job_search->found.at[i]))
			memmove(&job_search->found.at[i], &job_search->found.at[i + 1],
			        (--job_search->found.count - i) * sizeof(*job_search->found.at));
}

static void
enlist(struct cl_remedy_builder *builder)
{
	const cl_ledger *ledger = builder->ledger;
	cl_ids group = cl_group_of(ledger, &builder->job);

	CL_EACH (member, group)
		if (cl_is_waiting(cl_job_at(ledger, *member)) &&
		    !cl_job_at(ledger, *member)->removed)
			CL_PUSH(builder->members, *member);
}

/* Of several partitions, only the one in the job's labels has its limits and its access checked. */
static void
keep_to_partition(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_constraints constraints = *job->constraints;
	cl_sym own = cl_slurm_partition_label(job);
	CL_VEC(const struct cl_selector *) kept = { 0 };

	CL_EACH (selector, constraints.require)
		if (*selector && CL_ANY(term, (*selector)->all, term->key == own))
			CL_PUSH(kept, *selector);
	if (kept.count && kept.count < constraints.require.count && job->state == CL_QUEUED) {
		constraints.require = (cl_selectors)CL_SHARED(kept);
		cl_edit_job(ledger, id)->constraints = cl_constraints_share(constraints);
	}
	free((void *)kept.at);
}

cl_remedies
cl_find_remedies(struct cl_remedy_search *search, cl_id job, cl_id behind)
{
	cl_ledger *ledger = cl_placer_ledger(search->placer);
	struct job_search job_search = {
		.builder = { .search = search, .ledger = ledger, .job = job, .lead = job },
		.worst = NEW_NODE,
	};
	struct cl_remedy_builder *builder = &job_search.builder;
	cl_remedies remedies = { 0 };

	builder->editor.ledger = ledger;
	enlist(builder);
	cl_rule_set suspects = find_suspects(builder);
	struct cl_trial trial = cl_begin_trial(builder);

	CL_EACH (member, builder->members) {
		cl_drop_plan(ledger, *member);
		keep_to_partition(ledger, *member);
	}
	if (behind == CL_NONE || jump_queue(&job_search, behind))
		search_all(&job_search, suspects);
	cl_discard_trial(builder, trial);
	drop_padded(&job_search);
	remedies.count = job_search.found.count;
	if (remedies.count)
		remedies.at = cl_arena_copy(&search->arena, job_search.found.at,
		                            remedies.count * sizeof(*remedies.at));
	cl_sort_remedies(remedies);
	CL_VEC_FREE(job_search.found);
	CL_VEC_FREE(builder->members);
	CL_VEC_FREE(builder->edit);
	CL_VEC_FREE(builder->near);
	cl_text_free(&builder->text);
	cl_editor_close(&builder->editor);
	return remedies;
}
