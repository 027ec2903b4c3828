/* The inside of the accounts, for the files that keep them. */
#pragma once

#include "ledger/label_index.h"
#include "ledger/limits.h"
#include "ledger/quotas.h"
#include "ledger/usage.h"

/* For sums whose parts may overflow, though the differences taken of them do not. */
__extension__ typedef unsigned __int128 cl_wrapping;

/* How long an allocation counts against max_hours: up to an instant, or a length if admitted. */
struct cl_charged_time {
	cl_time until;
	bool admission;
};

/* What a job is charged to one limit usage, or to its tenant's quota nodes. */
struct cl_job_usage {
	cl_id limit_usage;                /* or CL_NONE for the quota nodes */
	int32_t charged[CL_USAGE_VIEWS];  /* how many of its allocations are */
	struct cl_footprint footprint[2]; /* by whether they are planned */
	struct cl_charged_time
		charged_time; /* of the allocation that brought what is charged once */
	cl_id admission;      /* that allocation + 1, if it has one that counts here */
	int32_t begun;        /* its planned allocations whose starts have been played */
};

/* Open while a job has allocations. */
struct cl_charges {
	cl_id tenant;
	cl_sym flavor;
	int32_t allocs;
	CL_VEC(struct cl_job_usage) job_usages;
};

struct cl_usage_timeline_entry {
	cl_time time;
	cl_id alloc;
	int sign;
	cl_time plan_end; /* CL_FOREVER unless the allocation is planned */
};

struct cl_usage_timeline_edit {
	struct cl_usage_timeline_entry entry;
	int sign; /* to add it or to remove it */
};

/* When the allocations of one limit usage or one tenant tree start and end, in order. */
struct cl_usage_timeline {
	cl_id limit_usage; /* or CL_NONE */
	size_t starts;
	CL_VEC(struct cl_usage_timeline_entry) entries;
	CL_VEC(struct cl_usage_timeline_edit)
	edits; /* not yet made: a trial's are mostly undone unread */
};

struct cl_tenant_account {
	cl_id root;
	bool is_selective; /* its jobs do not all have the same flavors to choose from */
	cl_id_vec quota_nodes;
	struct cl_amount *history; /* see cl_edit_history; in the model's arena */
	size_t history_capacity;
	struct cl_usage_timeline usage_timeline; /* of its whole tree, if it is a root */
};

/* What a tenant's flavors come to for one sort of job. */
struct cl_suitable {
	cl_flavors flavors;
	cl_taints tolerate;
	bool lacks;
};

struct cl_limit_usage_account {
	struct cl_limit_usage limit_usage;
	struct cl_usage_timeline usage_timeline;
};

struct cl_matches {
	bool known;
	cl_ids limit_usages;
};

struct cl_limit_accounts {
	CL_VEC(struct cl_limit_usage_account *) limit_usages;
	struct cl_map by_values; /* to a limit usage + 1 */
	struct cl_map node_uses; /* from a limit usage and a node, to the allocations there */
	struct cl_map confines;  /* from constraints and a node set, to the answer + 1 */
	struct cl_label_index index;
	bool by_node;                      /* a limit counts only some nodes */
	bool personal;                     /* a limit tells apart the jobs of one owner */
	CL_VEC(struct cl_matches) matches; /* by owner, or if personal by job */
};

struct cl_submissions {
	bool limited, listed, current;
	cl_time now;
	cl_id_vec jobs; /* those that may count */
	struct cl_map refused;
	CL_VEC(struct cl_submit_refusal) refusals;
};

/* Everything here is thrown away when the records that it was built from change. */
struct cl_accounts {
	bool built, flavored;
	uint64_t epoch;
	size_t resources;
	struct cl_arena arena;
	CL_VEC(struct cl_tenant_account) tenants;
	cl_id_vec downward; /* the tenants, each after its parent */
	CL_VEC(struct cl_quota_node) quota_nodes;
	CL_VEC(struct cl_suitable) suitable;
	struct cl_map suitable_index; /* a place there, plus 1 */
	struct cl_limit_accounts limits;
	struct cl_submissions submissions;
	cl_id_vec charges_of; /* by job: an index of job_charges, plus 1 */
	CL_VEC(struct cl_charges) job_charges;
	cl_id_vec spare_job_charges;
	int64_t admissions; /* among the allocations that have charges */
	/* Each of these is kept only once it has been asked for. */
	struct cl_usage usage;
	cl_wrapping *starts; /* laid out like usage: the sum of each amount times its start */
	bool has_usage_timelines, has_settled;
	CL_VEC(bool) settled_plans; /* by allocation */
	cl_id_vec unsettled_plans;  /* planned allocations taken since the quota nodes were last
	                               settled */
};

void cl_accounts_rebuild(cl_ledger *);
/*
 * Around the start of an epoch in which just this node has changed. The first takes its allocations
 * off the accounts, or returns false if these must be rebuilt; else the second puts them back.
 */
bool cl_accounts_lift_node(cl_ledger *, cl_id node);
void cl_accounts_return_node(cl_ledger *, cl_id node);

static inline struct cl_accounts *
cl_current_accounts(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;

	if (!accounts->built || accounts->epoch != ledger->epoch)
		cl_accounts_rebuild(ledger);
	return accounts;
}

/* NULL unless the job has allocations, and a quota node or a limit usage. */
struct cl_charges *cl_charges_of(const cl_ledger *, cl_id job);
struct cl_job_usage *cl_job_usage_of(const cl_ledger *, cl_id job, cl_id limit_usage);
/* Whether the allocation is one that the job usage counts, at some time. */
bool cl_usage_covers(cl_ledger *, const struct cl_job_usage *, const struct cl_alloc *);
void cl_charge_usage(cl_ledger *, struct cl_job_usage *, const struct cl_alloc *,
                     enum cl_usage_view, int sign);
/* once says whether the allocation carries what the job is charged only once. */
cl_sum cl_alloc_charge(const cl_ledger *, const struct cl_alloc *, size_t resource, bool once);

void cl_quota_nodes_build(cl_ledger *);
void cl_quota_node_charge(cl_ledger *, cl_id quota_node, enum cl_usage_view, cl_sum amount);
void cl_settle_alloc(cl_ledger *, struct cl_job_usage *, const struct cl_alloc *, int sign);

void cl_limit_usages_build(cl_ledger *);
/* For a new epoch's node sets. */
void cl_limit_usages_match_nodes(cl_ledger *);
void cl_limit_usages_free(struct cl_limit_accounts *);
void cl_limit_usage_charge(cl_ledger *, struct cl_job_usage *, const struct cl_alloc *, bool once,
                           int sign);

void cl_usage_timeline_note(cl_ledger *, const struct cl_job_usage *, const struct cl_alloc *,
                            int sign);
void cl_usage_timeline_free(struct cl_usage_timeline *);
void cl_usage_charge(cl_ledger *, const struct cl_alloc *, int sign);
