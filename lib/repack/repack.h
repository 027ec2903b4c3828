/* The repacker: waiting and assigned jobs on the cheapest nodes, with a bound on that cost. */
#pragma once

#include "repack/bins.h"
#include "repack/packing.h"

struct cl_repack {
	cl_placer *placer;
	const struct cl_selector *jobs; /* decide only these */
	struct cl_search_budget *search_budget;
	const struct cl_bin *nodes; /* what each costs, once anything but daemons is on it */
	CL_LIST(int64_t) pools;
	const uint64_t *late;   /* nodes that the prompt jobs must keep off, or NULL */
	const uint64_t *prompt; /* a bitset of jobs, if there are late nodes */
	/* Results. */
	int64_t cost;
	int64_t bound; /* the jobs that it placed cannot be placed for less */
};

/* Assigns the waiting jobs that fit, in queue order, and rearranges all the assigned ones. */
void cl_repack(struct cl_repack *);
/* A bound on the cost, wherever the packing's jobs go. They must hold nothing. */
int64_t cl_repack_bound(const struct cl_repack *, const struct cl_packing *);
/* What the nodes in use cost. */
int64_t cl_repack_cost(const struct cl_repack *);
/*
 * Each node at its price, where one without counts as the dearest; or each at 1, and then it
 * returns false, if no two prices differ.
 */
bool cl_price_nodes(const cl_ledger *, struct cl_bin *nodes);
/* Places the waiting jobs that fit, as clpack would. */
void cl_place_waiting(cl_placer *, const struct cl_selector *jobs, bool explain);
/* The members "lower_bound", "gap" and "optimal". */
void cl_note_bound(struct cl_text *, int64_t cost, int64_t bound, bool is_price);

/* Which node to open. */
enum cl_node_order { CL_BEST_VALUE, CL_LARGEST, CL_CHEAPEST, CL_NODE_ORDERS };

/* The waiting jobs, in queue order. */
void cl_open_for_queue(const struct cl_repack *, enum cl_node_order);
/* The packing's jobs, which must be waiting, with the largest first. Returns whether all fit. */
bool cl_open_for_packing(const struct cl_repack *, const struct cl_packing *, enum cl_node_order);
/* Empties each node whose jobs, all the packing's and assigned, fit on the others in use. */
void cl_close_light_nodes(const struct cl_repack *, const struct cl_packing *);
