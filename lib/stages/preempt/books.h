/*
 * The quota that each workload holds, and with a topology the room. The books start as the ledger
 * is, and can then suppose what no allocation could express, so they hold only while it stays so.
 */
#pragma once

#include "base/map.h"
#include "ledger/quotas.h"

struct cl_use {
	cl_id quota_node; /* one of the workload's own tenant */
	cl_sum amount;
};

/* Tasks in a domain of a topology, for which one of its nodes stands. */
struct cl_seat {
	const struct cl_request *request;
	cl_id node, pod_set;
	int32_t tasks;
};

typedef CL_VEC(struct cl_use) cl_uses;
typedef CL_VEC(struct cl_seat) cl_seats;

struct cl_holding {
	cl_uses uses;
	cl_seats seats;
};

/* A workload, as far as its jobs hold quota, or as far as they wait for it. */
struct cl_booking {
	cl_id tenant;
	cl_ids jobs;
	cl_sym name, uid;
	int64_t priority;
	cl_time submit, reserved;
	bool evicted;
	struct cl_holding holding;
};

typedef CL_VEC(struct cl_booking *) cl_bookings;

/* Kueue compares shares in floating point, and its ties are those. */
struct cl_weighed_share {
	double value; /* over the weight, unless that is 0 */
	bool borrows;
	bool is_boundless; /* it borrows with a weight of 0 */
};

struct cl_book {
	cl_id_vec children;
	cl_bookings bookings;
	int height;     /* of its subtree: 0 with no children */
	bool has_share; /* its use has not changed since share was worked out */
	struct cl_weighed_share share;
};

struct cl_books {
	cl_ledger *ledger;
	cl_sum *used;              /* by quota node */
	CL_VEC(struct cl_book) of; /* by tenant */

	/* These wait for cl_books_list. */
	bool is_listed;
	CL_VEC(struct cl_booking) listed;
	cl_id_vec jobs; /* theirs, as are the uses */
	struct cl_use *uses;
	struct cl_map by_name; /* of those with a name of their own: a place there, plus 1 */
	size_t resources;
	cl_qty *room, *seated; /* by node and resource: what seats could have, and what they do */
};

void cl_books_open(struct cl_books *, cl_ledger *);
/* Finds the workloads that hold anything, unless that is done. */
void cl_books_list(struct cl_books *);
void cl_books_close(struct cl_books *);

/* Whether the job has a quota and is no plain pod, so that the books have a place for it. */
bool cl_is_bookable(cl_ledger *, cl_id job);
cl_sym cl_workload_name(const cl_ledger *, cl_id job);
/* The same for all the jobs of a workload, and for no other. */
uint64_t cl_workload_key(const cl_ledger *, cl_id job);
/* Brings the jobs of each workload together, in input order. */
void cl_group_workloads(const cl_ledger *, cl_id_vec *jobs);
/* The workload that such a list begins with, holding nothing. Its jobs are part of the list. */
struct cl_booking cl_first_booking(const cl_ledger *, cl_ids jobs);
/* The listed one that a queued job belongs to, or NULL. */
struct cl_booking *cl_find_booking(struct cl_books *, cl_id job);
/* Orders workloads that are otherwise equal. One that has no uid is newer than any that has. */
int cl_booking_compare(const struct cl_booking *, const struct cl_booking *);

void cl_add_use(cl_uses *, cl_id quota_node, cl_sum amount);
/* Adds what so many of the job's tasks use in that flavor. */
void cl_add_uses(cl_uses *, cl_ledger *, cl_id job, cl_sym flavor, int64_t tasks);
/* sign is 1 to add it, and -1 to take it out. */
void cl_books_count(struct cl_books *, const struct cl_holding *, int sign);
cl_sum cl_books_available(const struct cl_books *, cl_id quota_node);
/* What the node's tenant has left of the quota that it does not lend. */
cl_sum cl_books_kept(const struct cl_books *, cl_id quota_node);
bool cl_books_borrows(const struct cl_books *, cl_id quota_node, cl_sum more);
/* What a node has left for seats, or would have with none taken. */
cl_qty cl_books_room(const struct cl_books *, cl_id node, size_t resource, bool empty);
/* Adds what a seat takes to the room itself, or with sign -1 takes it even from an empty node. */
void cl_books_add_room(struct cl_books *, const struct cl_seat *, int sign);

void cl_books_weigh(struct cl_books *, cl_id tenant);

static inline struct cl_weighed_share
cl_books_share(struct cl_books *books, cl_id tenant)
{
	if (!CL_CACHING || !books->of.at[tenant].has_share)
		cl_books_weigh(books, tenant);
	return books->of.at[tenant].share;
}

static inline int
cl_weighed_share_compare(struct cl_weighed_share a, struct cl_weighed_share b)
{
	CL_ORDER_BY(a.is_boundless, b.is_boundless);
	return CL_COMPARE(a.value, b.value);
}
