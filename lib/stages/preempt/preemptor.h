/* One job's search for victims: whom it may take from, and the victims that it is trying out. */
#pragma once

#include "ledger/quotas.h"
#include "stages/preempt/victims.h"
#include "stages/stage.h"

enum cl_preempt_reason { CL_BY_PRIORITY, CL_BY_RECLAIM, CL_BY_FAIRNESS, CL_BY_BORROWING };

extern const char *const cl_preempt_grounds[];

/* What the preemptor may do to the jobs of one tenant. */
struct cl_permission {
	uint64_t round; /* in which it was worked out */
	int64_t up_to;  /* the highest priority that it may take */
	bool granted;
	double due; /* the part of what can be lent that even its last victim must leave it, or 0 */
	int64_t tenant_rank;
	enum cl_preempt_reason reason;
	cl_id side;   /* the child of the two tenants' common ancestor that is above theirs */
	size_t level; /* and the one above ours, as an index into lineage */
};

/* One of the preemptor's tenant and its ancestors, as it will be once the preemptor starts. */
struct cl_ancestor {
	cl_id tenant;
	bool within_quota; /* it is, or a descendant on the way down is */
	struct cl_share_value share;
};

/* Tasks of a job that a victim has cost. */
struct cl_evicted_tasks {
	cl_id job;
	int64_t tasks;
	size_t victim; /* an index into removed */
	int64_t broken;
};

struct cl_preemptor {
	const struct cl_run *run;
	cl_ledger *ledger;
	struct cl_victim_index index;
	uint64_t round;         /* grows with each preemptor, and each flavor that it tries */
	bool has_schedule;      /* there are plans for later, so time limits matter */
	cl_id_vec planners;     /* the jobs that have been given plans */
	cl_time last_plan;      /* the latest start of those plans, or now */
	struct cl_map evictors; /* at the start; see cl_note_evictors */
	size_t allocs;          /* how many there were at the start */

	cl_id job;
	cl_id_vec members; /* the job, or the waiting members of its gang */
	int64_t priority;  /* the lowest of theirs */
	cl_id tenant;
	cl_sym flavor;
	bool had_turn;   /* it may no longer take equal or higher priorities under "within: any" */
	bool has_policy; /* see cl_has_policy */
	bool by_shares;  /* its permissions change as quotas and shares do */
	CL_VEC(struct cl_ancestor) lineage;
	CL_VEC(struct cl_permission) permissions; /* by tenant, plus 1 */
	CL_VEC(cl_sum) held; /* by tenant and resource, for shares without quotas */

	cl_victims removed;
	CL_VEC(struct cl_evicted_tasks) evictions;
	int64_t steps, all_steps; /* that are left, and that a preemptor starts with */
	bool gave_up;             /* something was left untried */

	struct cl_map refused;         /* reach.c: by kind of job, the last that was out of reach */
	uint64_t refused_at;           /* the ledger's settled takes then */
	struct cl_cost_caches *caches; /* candidates.c */
	struct cl_jobs_by_cost *by_cost; /* remote_victims.c */
};

/* permissions.c */

/* The tenant whose policy says whom the job may evict. The pods of a workload have none. */
cl_id cl_ruling_tenant(const cl_ledger *, cl_id job);
/* Whether the job's tenant may take more than lower priorities. */
bool cl_has_policy(const cl_ledger *, cl_id job);
/*
 * If the job runs, adds the jobs of its tenant that have evicted it with no higher priority. For
 * the pods of a workload, whose own priorities do not count, it adds them all.
 */
void cl_note_evictors(const cl_ledger *, cl_id job, struct cl_map *evictors);
/* Whether the jobs have used up what "within: any" allows beyond "lower". */
bool cl_had_turn(const cl_ledger *, cl_ids jobs, const struct cl_map *evictors);
/* Starts a round for the members, who hold nothing, in the preemptor's flavor. */
void cl_permissions_open(struct cl_preemptor *);
const struct cl_permission *cl_find_permission(struct cl_preemptor *, cl_id tenant);
/* Whether the job's tenant has still more than its due, so that it may lose the job. */
bool cl_has_excess(struct cl_preemptor *, cl_id job);
/* Whether the tenant of a job just removed is left with no less than the preemptor. */
bool cl_is_left_enough(struct cl_preemptor *, cl_id job);
/* No more than the part of its tenant's excess that each task of the job takes with it. */
double cl_part_of_excess(struct cl_preemptor *, cl_id job);

static inline const struct cl_permission *
cl_permission_over(struct cl_preemptor *preemptor, cl_id tenant)
{
	const struct cl_permission *permission = &preemptor->permissions.at[(cl_id)(tenant + 1)];

	return permission->round == preemptor->round ? permission
	                                             : cl_find_permission(preemptor, tenant);
}

static inline bool
cl_outranks(struct cl_preemptor *preemptor, cl_id tenant, int64_t priority)
{
	const struct cl_permission *permission = cl_permission_over(preemptor, tenant);

	return permission->granted && priority <= permission->up_to;
}

/* removal.c: to remove a victim is to release what it holds, on trial. */

enum { CL_REMOVAL_STEPS = 8 }; /* what a removal costs in steps of the search */

/* A trial that also undoes removals. */
struct cl_victim_trial {
	cl_mark mark;
	size_t removed, evictions;
};

/* What victims must bring about. */
struct cl_goal {
	cl_id job, node; /* room for a task of that job there; with no node, for all members */
	const uint64_t *nodes; /* on these, unless NULL */
	cl_rule_set waived;
	cl_qty deficit[CL_TRACKED]; /* at least this much has to be freed */
};

/* The cheapest victims found so far. */
struct cl_victim_choice {
	bool found;
	cl_victims victims;
	struct cl_cost cost;
	cl_rule_set overlooked; /* rules that kube-scheduler wrongly takes the victims to satisfy */
};

struct cl_victim_trial cl_try_victims(struct cl_preemptor *);
void cl_give_up(struct cl_preemptor *, struct cl_victim_trial);
/* The part of cl_give_up that is outside the ledger. */
void cl_forget_removals(struct cl_preemptor *, struct cl_victim_trial);
/* Whether the preemptor may take it, as far as can be said without trying. */
bool cl_may_remove(struct cl_preemptor *, const struct cl_victim *);
/* Releases what the victim holds, or returns false with nothing changed. Inside a victim trial. */
bool cl_remove_victim(struct cl_preemptor *, const struct cl_victim *);
/* Evicts or revokes it in earnest. Its permissions have been checked. */
void cl_evict_victim(struct cl_preemptor *, const struct cl_victim *);
/* Its cost, with a broken budget counted only if that is certain. */
struct cl_cost cl_cost_of(struct cl_preemptor *, const struct cl_victim *);
/* Fills the choice with what was removed in the attempt, if that is cheaper than what it has. */
bool cl_prefer_removed(struct cl_preemptor *, struct cl_victim_trial, struct cl_victim_choice *);
/* How long the removed take to go. */
cl_time cl_longest_wait(const struct cl_preemptor *);
/* A question for a job that would start once they are gone. */
void cl_query_as_preemptor(struct cl_query *, struct cl_preemptor *, cl_id job, cl_rule_set waived);
/* The tasks that the node has room for then. */
int32_t cl_max_tasks_for_preemptor(struct cl_preemptor *, cl_id job, cl_id node,
                                   cl_rule_set waived);
/* False if the members could not start even with all these victims gone. */
bool cl_could_make_room(struct cl_preemptor *, const cl_victims *);
bool cl_goal_is_met(struct cl_preemptor *, const struct cl_goal *);
