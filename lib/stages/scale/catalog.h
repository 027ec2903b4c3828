/* The node types that can be added, as they are once their daemons have taken their part. */
#ifndef CL_STAGES_SCALE_CATALOG_H
#define CL_STAGES_SCALE_CATALOG_H

#include "place/repack/repack.h"
#include "stages/stage.h"

struct cl_node_type {
	struct cl_node node; /* its name is the offer's */
	cl_time boot;
	int64_t left;        /* how many more its own cap and its pool allow */
	cl_id pool;          /* or CL_NONE */
	cl_id_vec stand_ins; /* nodes of this type that exist only inside a trial */
	int64_t added, next_number;
};

struct cl_catalog {
	cl_ledger *ledger;
	CL_VEC(struct cl_node_type) types;
	CL_VEC(int64_t) pools; /* how many more nodes each allows */
	cl_sym_vec own_keys;   /* labels whose value is the node's own name */
	size_t stand_ins;
	cl_qty dearest; /* price of any offer, or CL_UNSET */
};

/* From the offers, and with derive also from each sort of node that the cluster has. */
void cl_catalog_open(struct cl_catalog *, cl_ledger *, bool derive, cl_time boot);
void cl_catalog_close(struct cl_catalog *);
/* Inside a trial: brings the type's stand-ins up to this many. They are ready at once. */
void cl_stand_in(struct cl_catalog *, struct cl_node_type *, size_t count);
/* After the trial has been rolled back. */
void cl_forget_stand_ins(struct cl_catalog *);
/*
 * After the rollback: adds a real node for each stand-in that the layout uses, and moves the layout
 * onto them. Returns, to be freed, the real node for each id up to the last stand-in's.
 */
cl_id *cl_buy_stand_ins(struct cl_catalog *, struct cl_layout *);
/* Fills in the stand-ins' entries, where one with no price costs unpriced. */
void cl_price_stand_ins(const struct cl_catalog *, struct cl_bin *nodes, int64_t unpriced);
/* The total "added". Returns what those nodes cost an hour. */
cl_sum cl_note_added(struct cl_text *totals, const struct cl_catalog *);

/* derive.c: an offer for each sort of node, appended to offers with the node that it copies. */
struct cl_derived {
	struct cl_offer offer;
	cl_id node;
};

typedef CL_VEC(struct cl_derived) cl_derived_vec;
void cl_derive_offers(const struct cl_catalog *, cl_derived_vec *);

/* daemons.c: one job for each daemon that runs, or waits to run, on any number of nodes. */
cl_id_vec cl_distinct_daemons(cl_ledger *);
/* What those of them that would land on the node take. It copies like, unless that is CL_NONE. */
cl_amounts cl_daemon_overhead(const cl_ledger *, const cl_id_vec *daemons, const struct cl_node *,
                              cl_id like);

/* up.c and down.c */
void cl_scale_up(const struct cl_run *, struct cl_catalog *, struct cl_effort *);
void cl_scale_down(const struct cl_run *, struct cl_catalog *, struct cl_effort *,
                   const struct cl_selector *nodes, bool only_empty);

#endif
