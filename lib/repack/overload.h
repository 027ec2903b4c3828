/*
 * A packing whose bins may be overloaded, and the search that relieves them: the best move or swap
 * out of an overloaded bin, and where none helps, more weight on what stays overloaded.
 */
#pragma once

#include "base/map.h"
#include "repack/bins.h"

struct cl_bin_state {
	cl_id_vec items;
	cl_id gap;   /* the column of the nothing that a plain move swaps with; CL_NONE if closed */
	cl_id place; /* in overloaded, or CL_NONE */
	bool weighted;
};

struct cl_moved {
	cl_id item, from;
};

struct cl_overload {
	const struct cl_bins *problem;
	struct cl_search_budget *search_budget;
	struct cl_bin_state *bins;
	cl_id *bin_of;          /* by column: first the items, then a gap for each open bin */
	size_t columns, stride; /* in use, and in all */
	int64_t *excess;        /* by bin and dimension: load less capacity */
	float *weights;         /* by bin and dimension */
	float *units;           /* by dimension: the weight at the start */
	/* By dimension and column, so that all swaps are judged in one vectorised pass. */
	float *size, *rest, *weight; /* rest is its bin's excess without it */
	float *gain;                 /* by column */
	cl_id_vec overloaded, weighted;
	CL_VEC(struct cl_moved) journal; /* each item's bin at the last cl_overload_settle */
	bool *journalled;
	bool any_may_clash;
};

/* With the items in their own bins, and just those bins open. */
void cl_overload_open(struct cl_overload *, const struct cl_bins *, struct cl_search_budget *);
void cl_overload_close(struct cl_overload *);
void cl_open_bin(struct cl_overload *, cl_id bin);
/* Its items stay in it until they are moved. */
void cl_close_bin(struct cl_overload *, cl_id bin);
/* Moves the item to the open bin where it does the least harm, if any allows it. */
bool cl_reassign_item(struct cl_overload *, cl_id item);
/* Returns whether no bin is overloaded, before the search budget has reached until. */
bool cl_relieve(struct cl_overload *, int64_t until);
/* Keeps the moves since the last call, or undoes them. */
void cl_overload_settle(struct cl_overload *, bool keep);

static inline bool
cl_bin_is_open(const struct cl_overload *overload, cl_id bin)
{
	return overload->bins[bin].gap != CL_NONE;
}
