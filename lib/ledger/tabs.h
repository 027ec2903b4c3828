/* The inside of the accounts, for the files that keep them. */
#ifndef CL_LEDGER_TABS_H
#define CL_LEDGER_TABS_H

#include "base/map.h"
#include "ledger/limits.h"
#include "ledger/quotas.h"
#include "ledger/usage.h"

/* For sums whose parts may overflow, though the differences taken of them do not. */
__extension__ typedef unsigned __int128 cl_wrapping;

/* How long a hold counts against max_hours: up to an instant, or if admitted, for a length. */
struct cl_term {
	cl_time until;
	bool admission;
};

/* A job's dealings with one bucket, or with its tenant's pools. */
struct cl_line {
	cl_id bucket;                 /* or CL_NONE for the pools */
	int32_t charged[CL_OUTLOOKS]; /* how many of its holds are */
	struct cl_stake stake[2];     /* by whether they are planned */
	struct cl_term term;          /* of the hold that brought what is charged once */
	cl_id admission;              /* that hold + 1, if it has one that counts here */
	int32_t begun;                /* its planned holds whose starts have been played */
};

/* Open while a job has holds. */
struct cl_tab {
	cl_id tenant;
	cl_sym flavor;
	int32_t holds;
	CL_VEC(struct cl_line) lines;
};

struct cl_diary_entry {
	cl_time time;
	cl_id hold;
	int sign;
};

struct cl_diary_edit {
	struct cl_diary_entry entry;
	int sign; /* to add it or to remove it */
};

/* When the holds of one bucket or one tenant tree start and end, in order. */
struct cl_diary {
	cl_id bucket; /* or CL_NONE */
	size_t starts;
	CL_VEC(struct cl_diary_entry) entries;
	CL_VEC(struct cl_diary_edit) edits; /* not yet made: a trial's are mostly undone unread */
};

struct cl_tenant_account {
	cl_id root;
	cl_id_vec pools;
	struct cl_amount *history; /* see cl_edit_history; in the model's arena */
	size_t history_room;
	struct cl_diary diary; /* of its whole tree, if it is a root */
};

struct cl_bucket_account {
	struct cl_bucket bucket;
	struct cl_diary diary;
};

struct cl_matches {
	bool known;
	cl_ids buckets;
};

struct cl_limit_accounts {
	CL_VEC(struct cl_bucket_account *) buckets;
	struct cl_map by_values; /* to a bucket + 1 */
	struct cl_map node_uses; /* from a bucket and a node, to the holds there */
	struct cl_map confines;  /* from terms and a node set, to the answer + 1 */
	/* A limit that needs some label to have one of a few values is found by that label. */
	struct cl_map by_label; /* to an index of lists + 1 */
	CL_VEC(cl_id_vec) lists;
	cl_sym_vec keys;
	cl_id_vec unindexed;
	bool personal;                     /* a limit tells apart the jobs of one owner */
	CL_VEC(struct cl_matches) matches; /* by owner, or if personal by job */
};

struct cl_submissions {
	bool limited, listed, current;
	cl_time now;
	cl_id_vec jobs; /* those that may count */
	struct cl_map refused;
	CL_VEC(struct cl_turned_away) refusals;
};

/* Everything here is thrown away when the records that it was built from change. */
struct cl_accounts {
	bool built, flavored;
	uint64_t epoch;
	size_t resources;
	struct cl_arena arena;
	CL_VEC(struct cl_tenant_account) tenants;
	cl_id_vec downward; /* the tenants, each after its parent */
	CL_VEC(struct cl_pool) pools;
	struct cl_limit_accounts limits;
	struct cl_submissions submissions;
	cl_id_vec tab_of; /* by job: a tab + 1 */
	CL_VEC(struct cl_tab) tabs;
	cl_id_vec spare_tabs;
	/* Each of these is kept only once it has been asked for. */
	struct cl_usage usage;
	cl_wrapping *starts; /* laid out like usage: the sum of each amount times its start */
	bool has_diaries, has_settled;
	CL_VEC(bool) settled_plans; /* by hold */
	cl_id_vec unsettled_plans;  /* planned holds taken since the pools were last settled */
};

void cl_accounts_rebuild(cl_ledger *);

static inline struct cl_accounts *
cl_current_accounts(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;

	if (!accounts->built || accounts->epoch != ledger->epoch)
		cl_accounts_rebuild(ledger);
	return accounts;
}

/* NULL unless the job has holds, and a pool or a bucket. */
struct cl_tab *cl_tab_of(const cl_ledger *, cl_id job);
struct cl_line *cl_line_of(const cl_ledger *, cl_id job, cl_id bucket);
/* Whether the hold is one that the line counts, at some time. */
bool cl_line_covers(cl_ledger *, const struct cl_line *, const struct cl_hold *);
void cl_line_charge(cl_ledger *, struct cl_line *, const struct cl_hold *, enum cl_outlook,
                    int sign);
/* once says whether the hold carries what the job is charged only once. */
cl_sum cl_hold_charge(const cl_ledger *, const struct cl_hold *, size_t resource, bool once);

void cl_pools_build(cl_ledger *);
void cl_pool_charge(cl_ledger *, cl_id pool, enum cl_outlook, cl_sum amount);
void cl_settle_hold(cl_ledger *, struct cl_line *, const struct cl_hold *, int sign);

void cl_buckets_build(cl_ledger *);
void cl_buckets_free(struct cl_limit_accounts *);
void cl_bucket_charge(cl_ledger *, struct cl_line *, const struct cl_hold *, bool once, int sign);

void cl_diary_note(cl_ledger *, const struct cl_line *, const struct cl_hold *, int sign);
void cl_diary_free(struct cl_diary *);
void cl_usage_charge(cl_ledger *, const struct cl_hold *, int sign);

#endif
