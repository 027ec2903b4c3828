/* The node types that can be added. */
#pragma once

#include "place/offers.h"
#include "repack/repack.h"
#include "stages/stage.h"

struct cl_node_type {
	struct cl_node node; /* its name is the offer's */
	cl_id like;          /* the node that it is derived from, or CL_NONE */
	cl_amounts room;     /* a stand-in's capacity: less the daemons that it goes without */
	cl_id_vec daemons;   /* those that a stand-in has, since a rule may look at them */
	cl_time boot;
	int64_t weight;   /* its pool's */
	int64_t left;     /* how many more its own cap and its pools allow */
	cl_amounts draws; /* as for a bin */
	bool in_failed_zone;
	cl_id_vec stand_ins; /* nodes of this type that exist only inside a trial */
	cl_id_vec bought;
};

struct cl_catalog {
	cl_ledger *ledger;
	CL_VEC(struct cl_node_type) types;
	CL_VEC(int64_t) pools; /* what is left of each cap */
	struct cl_outfit outfit;
	struct cl_map watched; /* the daemons that some job's affinity selects */
	struct cl_map numbers; /* by offer: for its next node's name */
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
 * After the rollback: adds a real node for each stand-in that the packing uses, and moves the
 * packing onto them. Returns, to be freed, the real node for each id up to the last stand-in's.
 */
cl_id *cl_buy_stand_ins(struct cl_catalog *, struct cl_packing *);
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

/* caps.c: fills in the pools and each type's draws, and counts the nodes that there are. */
void cl_apply_caps(struct cl_catalog *);
void cl_spend_caps(struct cl_catalog *, cl_amounts draws, int64_t nodes);
/* The type's left, or less if the pools have run lower since. */
int64_t cl_nodes_left(const struct cl_catalog *, const struct cl_node_type *);

/* reserve.c: marks as unmodelled each new node that may be too full for what Karpenter reserves. */
void cl_doubt_full_nodes(const struct cl_run *);

/* up.c and down.c */
void cl_scale_up(const struct cl_run *, struct cl_catalog *, struct cl_search_budget *);
void cl_scale_down(const struct cl_run *, struct cl_catalog *, struct cl_search_budget *,
                   const struct cl_selector *nodes, bool only_empty);
