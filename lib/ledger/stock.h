/* The devices that claims on one node could have, and what is left of them in a window. */
#pragma once

#include "ledger/holdings.h"

struct cl_stocked {
	const struct cl_device_pool *pool;
	const struct cl_pool_device *device;
	cl_sym holder; /* 0 if it is free, the shared claim that has it, or else CL_NONE */
};

struct cl_stock {
	CL_VEC(struct cl_stocked) devices; /* the node's own first; those of a pool are together */
	struct cl_map counters;            /* what is left, by pool and name */
};

/* Under every allocation that meets the window, or with nothing held if that is NULL. */
void cl_stock_open(struct cl_stock *, cl_ledger *, cl_id node, const struct cl_window *);
void cl_stock_close(struct cl_stock *);
/* NULL if the node does not reach it. */
struct cl_stocked *cl_stock_find(const struct cl_stock *, const struct cl_claim_grant *);
/* Takes what the device consumes off the counters, or with sign -1 puts it back. */
void cl_stock_consume(struct cl_stock *, const struct cl_stocked *, int sign);
/* Whether the counters have that many times what the device consumes left: 0 or 1. */
bool cl_stock_covers(const struct cl_stock *, const struct cl_stocked *, int times);

/* A node's own devices that count as one resource. */
struct cl_claimable {
	int64_t count, idle; /* idle ones could be claimed now, but for their taints */
	cl_sum memory;       /* of the idle ones, by their capacity of that name */
	cl_qty largest_memory;
	bool has_memory;
};

struct cl_claimable cl_count_claimable(cl_ledger *, cl_id node, size_t resource);
/* What is free of a resource now: its column has only the least that claims take. */
cl_qty cl_truly_free(cl_ledger *, cl_id node, size_t resource);
