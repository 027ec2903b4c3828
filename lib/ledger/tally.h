/*
 * Tasks of a group of jobs, counted by domain, for affinity and spread. A tally is made when it is
 * first asked for, and follows the holds from then until the epoch ends.
 */
#ifndef CL_LEDGER_TALLY_H
#define CL_LEDGER_TALLY_H

#include "base/map.h"
#include "ledger/nodes.h"

struct cl_tally_entry {
	cl_id domain;
	int64_t tasks;
};

/* What is counted: tasks in the domains of by, on the given nodes or on all. */
struct cl_tally_key {
	const struct cl_node_set *on;
	cl_sym by;
	bool skip_leaving;
};

struct cl_tally {
	struct cl_tally_key key;
	const struct cl_domains *domains;
	size_t eligible;                       /* domains with a node that counts */
	size_t occupied;                       /* domains with a task */
	CL_VEC(struct cl_tally_entry) entries; /* in no order; some may be 0 */
	/* The rest is private. */
	struct cl_map index;
	size_t planned;
	int64_t least; /* or -1 */
	struct cl_tally *timed;
	struct cl_window window;
	uint64_t version;
};

/* A near or apart term that some job with a hold carries. */
struct cl_carried {
	struct cl_affinity term;
	bool apart;
	struct cl_tally_group *carriers;
};

typedef CL_LIST(struct cl_carried) cl_carried_terms;

/* Each tally is true until the next change to the ledger. */
const struct cl_tally *cl_tally_matching(cl_ledger *, const struct cl_selector *,
                                         struct cl_tally_key, struct cl_window);
const struct cl_tally *cl_tally_carriers(cl_ledger *, const struct cl_carried *, struct cl_window);
/* The terms of other jobs that match this one. The list lasts until the next call. */
cl_carried_terms cl_terms_aimed_at(cl_ledger *, cl_id job);
/* The tasks in the node's domain; 0 if it has none. */
int64_t cl_tally_at(const struct cl_tally *, cl_id node);
/* The fewest tasks in any eligible domain. */
int64_t cl_tally_least(const struct cl_tally *);
/* Clears the nodes of every domain that has a task. */
void cl_tally_remove_occupied(const cl_ledger *, const struct cl_tally *, uint64_t *nodes);
/* Whether a selector matches the job as it will be once it runs. */
bool cl_selects_running(const struct cl_selector *, const struct cl_job *);

/* The rest is for the ledger. */
struct cl_tallies {
	bool active;     /* someone has asked, so holds are indexed */
	size_t carrying; /* holds of jobs with near or apart terms */
	struct cl_groups *groups;
	CL_VEC(struct cl_tally_group *) counted; /* the groups that have tallies */
	CL_VEC(struct cl_carried) aimed;
};

void cl_tallies_open(cl_ledger *);
void cl_tallies_close(cl_ledger *);
void cl_tallies_apply(cl_ledger *, const struct cl_hold *, int sign);
void cl_tallies_forget(cl_ledger *);

#endif
