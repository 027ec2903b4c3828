/*
 * The one rule check. Every stage that places, admits or verifies a job asks here.
 * A rule is one file in this folder and one row of table.h.
 */
#pragma once

#include "ledger/domain_counts.h"
#include "rules/table.h"

#define CL_ANY_TASKS INT32_MAX

#define CL_RULE_ID(ID, name) CL_RULE_##ID,
enum cl_rule_id { CL_RULE_TABLE(CL_RULE_ID) CL_RULE_COUNT };

/* A bit for each rule. */
typedef uint32_t cl_rule_set;
_Static_assert(CL_RULE_COUNT < 32, "a bit for each rule");
#define CL_RULE_BIT(rule) (UINT32_C(1) << (rule))

#define CL_RULES_BEFORE(rule) (CL_RULE_BIT(rule) - 1)
#define CL_ELIGIBILITY_RULES CL_RULES_BEFORE(CL_RULE_LIMIT)
#define CL_JOB_RULES CL_RULES_BEFORE(CL_RULE_DOWN)
#define CL_STATIC_RULES (CL_RULES_BEFORE(CL_RULE_PORTS) & ~CL_JOB_RULES)
#define CL_NODE_RULES (CL_RULES_BEFORE(CL_RULE_COUNT) & ~CL_RULES_BEFORE(CL_RULE_PORTS))
#define CL_EACH_RULE(id, set)                                                                      \
	for (cl_rule_set id##_left = (set), id;                                                    \
	     id##_left && (id = (cl_rule_set)__builtin_ctz(id##_left), 1);                         \
	     id##_left &= id##_left - 1)

/* A question about one job. Its answers follow the ledger as allocations come and go, within an
 * epoch. */
struct cl_query {
	cl_ledger *ledger;
	cl_id id;
	const struct cl_job *job;
	struct cl_window window;
	cl_needs needs;
	cl_rule_set rules;                 /* those that apply and are not waived */
	const struct cl_node_set *allowed; /* the nodes that its static rules allow */
};

/* One way in which a rule says no. Causes with the same rule, kind and subject are the same one. */
struct cl_cause {
	enum cl_rule_id rule;
	int kind;         /* the rule's own */
	uint64_t subject; /* the rule's own: a resource, the index of a term, a limit */
	cl_sum need, have;
};

typedef CL_VEC(struct cl_cause) cl_causes;

/* Is told of a cause that holds on all these nodes. have, unless NULL, is each one's own. */
struct cl_refusals {
	void (*refuse)(struct cl_refusals *, struct cl_cause, const uint64_t *nodes,
	               const cl_qty *have);
};

struct cl_rule {
	const char *name;
	enum cl_reason code;
	bool across_nodes;  /* a task on one node can change its answer on another */
	bool has_one_cause; /* for one task, it says the same of every node that it refuses */
	/*
	 * Whether it could ever refuse this job, in two optional parts. in_play is asked once an
	 * epoch for each set of constraints, and may look only at those and at the records other
	 * than jobs. applies is asked every time, so it must be cheap.
	 */
	bool (*in_play)(const struct cl_query *);
	bool (*applies)(const struct cl_query *);
	/*
	 * How many more tasks it allows; node is CL_NONE for a job rule. If why is not NULL and
	 * that is fewer than want, it appends each cause, and the caller fills in their rule.
	 */
	int32_t (*max_tasks)(const struct cl_query *, cl_id node, int32_t want, cl_causes *why);
	/* Optional: clears the nodes that take no task, faster than asking each. */
	void (*narrow)(const struct cl_query *, uint64_t *nodes);
	/* Optional: gives the causes for one task on many nodes at once, and clears those it
	 * judged. */
	void (*refuse_sets)(const struct cl_query *, uint64_t *nodes, struct cl_refusals *);
	/* The cause in words, without a subject: "needs 4 cpu, and at most 2 is free". */
	void (*describe)(const struct cl_query *, const struct cl_cause *, struct cl_text *);
	const char *words; /* in place of describe, if they never vary */
};

void cl_describe_cause(const struct cl_query *, const struct cl_cause *, struct cl_text *);

extern const struct cl_rule *const cl_rules[CL_RULE_COUNT];

#define CL_DECLARE_RULE(ID, name) extern const struct cl_rule cl_##name##_rule;
CL_RULE_TABLE(CL_DECLARE_RULE)

/* The window of a job that starts now, or is planned to start then. */
static inline struct cl_window
cl_window_now(const cl_ledger *ledger, cl_id job)
{
	return (struct cl_window){ cl_span_of(ledger->now, cl_expected_run(cl_job_at(ledger, job))),
		                   false };
}

static inline struct cl_window
cl_window_at(const cl_ledger *ledger, cl_id job, cl_time start)
{
	return (struct cl_window){ cl_span_of(start, cl_expected_run(cl_job_at(ledger, job))),
		                   true };
}

/* Rules count the job's own allocations like any others: release its admission and plan first. */
void cl_query_open(struct cl_query *, cl_ledger *, cl_id job, struct cl_window, cl_rule_set waived);
/* How many more tasks the job rules allow. why, unless NULL, gets the causes if under want. */
int32_t cl_job_max_tasks(const struct cl_query *, int32_t want, cl_causes *why);
/* Likewise the static and node rules on one node. */
int32_t cl_node_max_tasks(const struct cl_query *, cl_id node, int32_t want, cl_causes *why);
/* Whether tasks must be placed one at a time, because each changes where the next may go. */
bool cl_query_is_stepwise(const struct cl_query *);

static inline void
cl_refuse(cl_causes *why, int kind, uint64_t subject, cl_sum need, cl_sum have)
{
	if (why)
		CL_PUSH(*why,
		        (struct cl_cause){
				.kind = kind, .subject = subject, .need = need, .have = have });
}

/* Refuses with no amounts, and returns 0 tasks. */
static inline int32_t
cl_refused(cl_causes *why, int kind, uint64_t subject)
{
	cl_refuse(why, kind, subject, 0, 0);
	return 0;
}

/* Clears the nodes on which any of these rules allows no task. */
void cl_narrow(const struct cl_query *, cl_rule_set, uint64_t *nodes);
/* A narrow for a static rule whose answer depends only on the shared list at key. */
void cl_keep_passing(const struct cl_query *, const struct cl_rule *, enum cl_set_topic,
                     const void *key, uint64_t *nodes);
bool cl_dependency_is_met(const cl_ledger *, const struct cl_dependency *);
/* Whether there is any limit, quota or flavor: an in_play for their rules. */
bool cl_any_quota_or_limit(const struct cl_query *);
/* Whether it is submitted, not held, and waits for no other job. */
bool cl_is_eligible(cl_ledger *, cl_id job);

/* The first instant at which the job may start, or CL_UNSET. */
static inline cl_time
cl_first_start(const struct cl_job *job)
{
	return CL_MAX(job->submit, job->extra->not_before);
}

static inline bool
cl_any_required(cl_affinities terms)
{
	return CL_ANY(term, terms, !term->weight);
}

/* Whether a job with these constraints keeps another, which may be exclusive, off its node. */
static inline bool
cl_shuts_out(const struct cl_constraints *constraints, bool exclusive)
{
	return !constraints->daemon && (exclusive || constraints->exclusive);
}

/* Whether an anti-affinity of either job, or the first one's spread, counts the other. */
bool cl_bears_on(const cl_ledger *, cl_id job, cl_id other);
/* Whether the change may alter what the node rules say on a node other than its own. */
bool cl_bears_across_nodes(const struct cl_query *, const struct cl_alloc_change *);
/* Whether the node rules may tell the job from the others of its owner and shape. */
bool cl_is_singled_out(const struct cl_query *);

/* The rules that each of a profile's filters stands for. */
extern const cl_rule_set cl_rules_of_filter[CL_FILTER_PLUGINS];
cl_rule_set cl_rules_turned_off(const struct cl_scheduler_profile *);

static inline const struct cl_scheduler_profile *
cl_query_profile(const struct cl_query *query)
{
	return cl_profile_of(query->ledger->model, query->job);
}

/* The kinds of the volume rule's causes. Those of claims are in ledger/holdings.h. */
enum { CL_NO_FREE_VOLUME, CL_VOLUME_ELSEWHERE };

/* What hard spread shares with the score for soft spread. */

/* The kinds of its causes. */
enum { CL_SPREAD_SKEWED, CL_SPREAD_NO_LABEL };

/* The tasks that one of the job's spread terms counts, on the nodes that it counts. */
const struct cl_domain_counts *cl_spread_domain_counts(const struct cl_query *,
                                                       const struct cl_spread *);
/* Clears the nodes that lack the label of any soft term, or of any hard one. */
void cl_spread_keep_labelled(const struct cl_query *, bool soft, uint64_t *nodes);
/* Adds " by zone" or " by node". */
void cl_text_by(struct cl_text *, cl_sym key);
