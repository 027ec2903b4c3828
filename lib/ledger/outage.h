/*
 * Taking work off nodes: drains, failures and removals. A trial undoes each.
 *
 * An elastic job loses only the tasks concerned while it keeps its minimum. Any other job stops
 * whole, and takes its gang with it if that falls short. Assignments and plans are taken back.
 */
#pragma once

#include "base/random.h"
#include "ledger/budgets.h"

struct cl_kept {
	cl_id job, budget;
};

/* How to stop jobs, and what became of them. Each call appends to the lists. */
struct cl_outage {
	cl_sym by;                /* the cause, for their evictions */
	bool graceful;            /* leave them evicting for their grace, for a commit to requeue */
	bool spares_running;      /* take back only assignments and plans, as a cordon does */
	cl_budgets *budgets;      /* stop nothing that these forbid, unless NULL */
	struct cl_random *chance; /* for the order in which jobs are taken; NULL is input order */
	cl_id_vec stopped; /* were running; now queued, cancelled or, if graceful, evicting */
	cl_id_vec shrunk;  /* lost some tasks, and run on */
	cl_id_vec revoked; /* were assigned, or had a plan there */
	cl_id_vec daemons; /* died with their node, or came back with it */
	CL_VEC(struct cl_kept) kept; /* left running for a budget's sake */
};

/* Frees the lists, and leaves them empty. */
void cl_outage_free(struct cl_outage *);

/* Whether nothing but daemons is on the node. */
bool cl_is_emptied(const cl_ledger *, cl_id node);
/* Fills the list with the jobs that have any allocation on the node, in input order. */
void cl_jobs_on_node(const cl_ledger *, cl_id node, cl_id_vec *);

/* Stops what is on the nodes, apart from daemons, and leaves the nodes' records alone. */
void cl_vacate_nodes(cl_ledger *, cl_ids nodes, struct cl_outage *);
/* Cordons the nodes, and vacates them. */
void cl_drain_nodes(cl_ledger *, cl_ids nodes, struct cl_outage *);
/* Marks the nodes down. Everything on them stops at once, whatever graceful and budgets say. */
void cl_fail_nodes(cl_ledger *, cl_ids nodes, struct cl_outage *);
/* As a failure, but the nodes and their daemons leave the cluster. */
void cl_remove_nodes(cl_ledger *, cl_ids nodes, struct cl_outage *);
/* Brings nodes up, uncordoned, and starts again the daemons that failed with them. */
void cl_restore_nodes(cl_ledger *, cl_ids nodes, struct cl_outage *);
/* Stops one placed job whole. */
void cl_stop_job(cl_ledger *, cl_id job, struct cl_outage *);

/* The tasks that a gang runs beyond its own minimum, or CL_UNLIMITED if it writes none. */
int64_t cl_gang_surplus(const cl_ledger *, cl_id gang);
/*
 * How many tasks a running job can lose without harm to its gang, given that surplus, or to its own
 * minimum. All that it has, if its gang can do without it.
 */
int64_t cl_spare_tasks(const cl_ledger *, cl_id job, int64_t gang_surplus);
