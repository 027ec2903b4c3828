/* A reservation may keep only some of a node, or of what the cluster counts, such as licences. */
#include "ledger/accounts.h"
#include "rules/reservation.h"
#include "rules/resources.h"

struct holder {
	const struct cl_job *job;
	struct cl_span when;
	cl_sum amount;
};

struct share {
	const struct cl_reservation *reservation;
	cl_qty amount;
};

/* One resource, with the reservations that have some of it and the jobs that hold some. */
struct pool {
	const struct cl_query *query;
	bool confines; /* the jobs that a reservation binds may have only its share */
	cl_sum capacity;
	CL_VEC(struct share) shares;
	CL_VEC(struct holder) holders;
	struct cl_unreserved least;
};

static cl_qty
share_of(cl_ledger *ledger, const struct cl_reservation *reservation, cl_id node, size_t resource)
{
	if (node == CL_NONE)
		return cl_amount_or(reservation->charges, resource, 0);
	if (!reservation->parts.count ||
	    !cl_bit(cl_nodes_matching(ledger, reservation->nodes)->bits, node))
		return 0;

	const struct cl_reserved_part *part = cl_part_of(reservation, cl_node_at(ledger, node));

	return part ? cl_amount_or(part->resources, resource, 0) : 0;
}

static void
add_holder(struct pool *pool, const struct cl_alloc *alloc, cl_sum amount)
{
	const struct cl_query *query = pool->query;
	struct holder holder = { cl_job_at(query->ledger, alloc->job), alloc->when, amount };

	if (!amount || !cl_alloc_meets(alloc, query->window))
		return;
	if (!alloc->leaving)
		holder.when = cl_span_to_limit(holder.job, holder.when);
	if (!alloc->planned && !query->window.planned)
		holder.when.end = CL_MAX(holder.when.end, query->ledger->now + 1);
	if (holder.job->state == CL_RUNNING && !alloc->planned && holder.job->start != CL_UNSET)
		holder.when.start = holder.job->start;
	CL_PUSH(pool->holders, holder);
}

static void
list_node_holders(struct pool *pool, cl_id node, size_t resource)
{
	cl_ledger *ledger = pool->query->ledger;

	CL_EACH_NODE_ALLOC (alloc, ledger, node) {
		cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);
		const struct cl_need *need = CL_FIND(each, needs, each->resource == resource);

		add_holder(pool, alloc, need ? cl_alloc_takes(alloc, need) : 0);
	}
}

/* A job is charged once for its run, and once for its plan. */
static void
list_charged(struct pool *pool, size_t resource)
{
	const cl_ledger *ledger = pool->query->ledger;
	struct cl_map seen = { 0 };

	CL_EACH (alloc, ledger->allocs) {
		if (alloc->job == CL_NONE || alloc->node == CL_NONE ||
		    alloc->job == pool->query->id)
			continue;

		cl_qty amount =
			cl_amount_or(cl_job_at(ledger, alloc->job)->request->charges, resource, 0);

		if (amount && !(*cl_map_put(&seen, cl_pair(alloc->job, alloc->planned)))++)
			add_holder(pool, alloc, amount);
	}
	cl_map_free(&seen);
}

/* By the jobs that the reservation admits, or for NULL by all. */
static cl_sum
held_at(const struct pool *pool, const struct cl_reservation *reservation, cl_time instant)
{
	return CL_SUM(
		cl_sum, holder, pool->holders,
		holder->when.start <= instant && instant < holder->when.end &&
				(!reservation || cl_reservation_admits(reservation, holder->job,
	                                                               holder->when.start))
			? holder->amount
			: 0);
}

static void
lower(struct pool *pool, cl_sum amount, const struct cl_reservation *reservation)
{
	if (amount < pool->least.amount)
		pool->least = (struct cl_unreserved){
			amount, (cl_id)(reservation - pool->query->ledger->model->reservations.at)
		};
}

/* One that is always ahead stays where it is at the job's start. */
static struct cl_span
occurrence_at(const struct pool *pool, const struct cl_reservation *reservation, cl_time instant)
{
	return cl_occurrence(reservation, reservation->ahead == CL_UNSET
	                                          ? instant
	                                          : pool->query->window.span.start);
}

static void
look_at(struct pool *pool, cl_time instant)
{
	const struct cl_query *query = pool->query;
	const struct cl_reservation *keeper = NULL;
	cl_sum left = pool->capacity - held_at(pool, NULL, instant);

	CL_EACH (share, pool->shares) {
		const struct cl_reservation *reservation = share->reservation;
		struct cl_span when = occurrence_at(pool, reservation, instant);

		if (instant < when.start || instant >= when.end)
			continue;

		cl_sum unused =
			cl_is_maintenance(reservation)
				? share->amount
				: CL_MAX(share->amount - held_at(pool, reservation, instant), 0);

		if (pool->confines && cl_reservation_binds(reservation, query->job)) {
			lower(pool, unused, reservation);
		} else if (!cl_reservation_admits(reservation, query->job,
		                                  query->window.span.start)) {
			left -= unused;
			keeper = reservation;
		}
	}
	if (keeper)
		lower(pool, left, keeper);
}

/* Less is open only from the start of a job, or of the reservation that next follows one. */
static void
look_from(struct pool *pool, cl_time from)
{
	struct cl_span span = cl_span_to_limit(pool->query->job, pool->query->window.span);
	cl_time last = CL_UNSET;

	CL_EACH (share, pool->shares) {
		cl_time instant = CL_MAX(from, occurrence_at(pool, share->reservation, from).start);

		if (instant < span.end && instant != last)
			look_at(pool, last = instant);
	}
}

struct cl_unreserved
cl_unreserved(const struct cl_query *query, cl_id node, size_t resource, cl_sum capacity)
{
	struct pool pool = { .query = query,
		             .confines = node != CL_NONE,
		             .capacity = capacity,
		             .least = { CL_PLENTY, CL_NONE } };
	struct cl_span span = cl_span_to_limit(query->job, query->window.span);
	cl_ids near = cl_reservations_near(query);

	CL_EACH (id, near) {
		const struct cl_reservation *reservation = cl_reservation_at(query->ledger, *id);
		cl_qty amount = share_of(query->ledger, reservation, node, resource);

		if (amount > 0 && cl_overlap(cl_occurrence(reservation, span.start), span))
			CL_PUSH(pool.shares, (struct share){ reservation, amount });
	}
	if (!pool.shares.count)
		return pool.least;
	if (node == CL_NONE)
		list_charged(&pool, resource);
	else
		list_node_holders(&pool, node, resource);
	look_from(&pool, span.start);
	CL_EACH (holder, pool.holders)
		if (holder->when.start > span.start)
			look_from(&pool, holder->when.start);
	CL_FREE_ALL(pool.shares.at, pool.holders.at);
	pool.least.amount = CL_MAX(pool.least.amount, 0);
	return pool.least;
}

static bool
in_play(const struct cl_query *query)
{
	return CL_ANY(reservation, query->ledger->model->reservations, reservation->parts.count);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t least = CL_ANY_TASKS;

	CL_EACH (each, query->needs) {
		const cl_qty *capacity = query->ledger->columns.at[each->resource].capacity;
		struct cl_unreserved open =
			cl_unreserved(query, node, each->resource, capacity ? capacity[node] : 0);
		struct cl_need need = *each;

		if (open.reservation == CL_NONE)
			continue;
		if (cl_alloc_on(query->ledger, query->id, node, query->window.planned))
			need.per_node = 0;

		int32_t tasks = cl_tasks_in((cl_qty)open.amount, &need);

		if (tasks < want)
			cl_refuse(why, 0, cl_pair(open.reservation, (cl_id)need.resource),
			          (cl_sum)need.per_task * want + need.per_node, open.amount);
		least = CL_MIN(least, tasks);
	}
	return least;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_reservation *reservation =
		&query->ledger->model->reservations.at[cause->subject >> 32];
	cl_id resource = (cl_id)cause->subject;

	cl_text_puts(text, "it needs ");
	cl_text_amount(text, resource, cause->need);
	cl_text_printf(text, " %s, and ", cl_resource_name(resource));
	cl_text_amount(text, resource, cause->have);
	cl_text_printf(text, " is free %s the reservation %s",
	               cl_reservation_binds(reservation, query->job) ? "in" : "beside",
	               cl_name(reservation->name));
}

const struct cl_rule cl_reserved_part_rule = {
	.name = "reserved_part",
	.code = CL_RESERVED,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.describe = describe,
};
