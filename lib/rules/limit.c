/* Limit records, as far as they can be judged without knowing the node. */
#include "base/map.h"
#include "ledger/peaks.h"
#include "rules/allowance.h"

static void
claim_per_job(struct cl_claim *claim, cl_id id, const struct cl_limit *limit)
{
	const struct cl_job *job = claim->ask->job;

	if (job->time_limit > limit->max_time)
		cl_claim_cap(claim, 0,
		             (struct cl_cause){ .kind = CL_OVER_MAX_TIME,
		                                .subject = cl_pair(id, CL_NONE),
		                                .need = job->time_limit,
		                                .have = limit->max_time });
	CL_EACH (most, limit->max_per_job) {
		struct cl_demand demand = cl_demand_of(job->size, most->resource);
		cl_sum held = demand.per_task * claim->held.tasks +
		              demand.per_node * claim->held.nodes +
		              (claim->held.tasks ? demand.once : 0);

		if (most->value != CL_UNLIMITED)
			cl_claim_cap(
				claim, cl_claim_fit(claim, demand, most->value - held),
				(struct cl_cause){
					.kind = CL_OVER_MAX_PER_JOB,
					.subject = cl_pair(id, (cl_id)most->resource),
					.need = held + cl_claim_cost(claim, demand, claim->want),
					.have = most->value });
	}
}

/* Without a node, only a job whose single task is too large is refused. */
static void
claim_per_node(struct cl_claim *claim, cl_id id, const struct cl_limit *limit)
{
	int64_t tasks = claim->node == CL_NONE ? 1 : claim->on_node + claim->want;

	CL_EACH (most, limit->max_per_node) {
		struct cl_demand demand = cl_demand_of(claim->ask->job->size, most->resource);
		cl_sum left = most->value - demand.per_node - demand.per_task * claim->on_node;
		cl_sum room = left < demand.per_task                       ? 0
		              : claim->node == CL_NONE || !demand.per_task ? CL_ANY_ROOM
		                                                           : left / demand.per_task;

		if (most->value != CL_UNLIMITED)
			cl_claim_cap(claim, (int32_t)CL_MIN(room, CL_ANY_ROOM),
			             (struct cl_cause){
					     .kind = CL_OVER_MAX_PER_NODE,
					     .subject = cl_pair(id, (cl_id)most->resource),
					     .need = demand.per_node + demand.per_task * tasks,
					     .have = most->value });
	}
}

/* It judges what the job asks for, so that the answer does not depend on where that goes. */
static void
claim_minimum(struct cl_claim *claim, cl_id id, const struct cl_limit *limit)
{
	const struct cl_job *job = claim->ask->job;

	CL_EACH (least, limit->min_per_job) {
		cl_sum asked = least->resource == CL_NODES
		                       ? (cl_sum)job->tasks * CL_UNIT
		                       : cl_least_charge(job, least->resource, job->tasks);

		if (asked < least->value)
			cl_claim_cap(
				claim, 0,
				(struct cl_cause){ .kind = CL_UNDER_MIN_PER_JOB,
			                           .subject = cl_pair(id, (cl_id)least->resource),
			                           .need = least->value,
			                           .have = asked });
	}
}

/* The nodes that a job may still add: those that the bucket already uses cost nothing. */
static cl_sum
nodes_left(const struct cl_claim *claim, cl_id bucket, cl_sum most, cl_sum used)
{
	if (claim->node != CL_NONE)
		return cl_bucket_uses_node(claim->ask->ledger, bucket, claim->node) ? CL_PLENTY
		                                                                    : most - used;
	if (claim->ask->job->terms->exclusive)
		return most - used;
	return CL_MAX(most, used) - claim->held.nodes * CL_UNIT;
}

static void
claim_totals(struct cl_claim *claim, cl_id id, const struct cl_limit *limit)
{
	const struct cl_bucket *bucket = cl_bucket_at(claim->ask->ledger, id);

	if (!claim->held.tasks && bucket->running >= limit->max_running)
		cl_claim_cap(claim, 0,
		             (struct cl_cause){ .kind = CL_OVER_MAX_RUNNING,
		                                .subject = cl_pair(bucket->limit, CL_NONE),
		                                .need = 1,
		                                .have = limit->max_running - bucket->running });
	for (size_t i = 0; i < limit->max.count; i++) {
		struct cl_amount most = limit->max.at[i];
		cl_sum left = most.resource == CL_NODES
		                      ? nodes_left(claim, id, most.value, bucket->used[i])
		                      : most.value - bucket->used[i];

		if (most.value != CL_UNLIMITED)
			cl_claim_spend(claim, cl_demand_of(claim->ask->job->size, most.resource),
			               left, CL_OVER_MAX,
			               cl_pair(bucket->limit, (cl_id)most.resource));
	}
}

/* Rounded up, and CL_PLENTY for a job that never ends. */
static cl_sum
in_hours(cl_sum amount, cl_time length)
{
	cl_sum product;

	if (length == CL_FOREVER || __builtin_mul_overflow(amount, length, &product))
		return CL_PLENTY;
	return product / CL_HOUR + (product % CL_HOUR > 0);
}

static void
claim_hours(struct cl_claim *claim, const struct cl_bucket *bucket, cl_time instant)
{
	const struct cl_limit *limit = cl_limit_at(claim->ask->ledger, bucket->limit);
	cl_time end = cl_after(claim->ask->window.span.start, claim->ask->job->time_limit);
	cl_time length = end == CL_FOREVER ? end : end - instant;

	for (size_t i = 0; i < limit->max_hours.count && length > 0; i++) {
		struct cl_amount most = limit->max_hours.at[i];
		struct cl_demand demand = cl_demand_of(claim->ask->job->size, most.resource);
		cl_sum left = CL_MAX(0, (cl_sum)most.value * CL_HOUR -
		                                cl_hours_left(&bucket->hours[i], instant));

		if (most.value != CL_UNLIMITED)
			cl_claim_cap(
				claim,
				cl_claim_fit(claim, demand, end == CL_FOREVER ? 0 : left / length),
				(struct cl_cause){
					.kind = CL_OVER_MAX_HOURS,
					.subject = cl_pair(bucket->limit, (cl_id)most.resource),
					.need = in_hours(cl_claim_cost(claim, demand, claim->want),
			                                 length),
					.have = left / CL_HOUR });
	}
}

int32_t
cl_bucket_room(const struct cl_ask *ask, cl_id id, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_bucket *bucket = cl_bucket_at(ask->ledger, id);
	const struct cl_limit *limit = cl_limit_at(ask->ledger, bucket->limit);
	struct cl_claim claim = cl_claim_open(ask, id, node, want, why);

	claim_per_job(&claim, bucket->limit, limit);
	claim_per_node(&claim, bucket->limit, limit);
	claim_minimum(&claim, bucket->limit, limit);
	if (limit->max_running == CL_UNLIMITED && !limit->max.count && !limit->max_hours.count)
		return claim.room;
	for (struct cl_peaks peaks = cl_bucket_peaks(ask->ledger, id, ask->window);
	     cl_next_peak(&peaks);) {
		claim_totals(&claim, id, limit);
		claim_hours(&claim, bucket, peaks.instant);
	}
	return claim.room;
}

static bool
applies(const struct cl_ask *ask)
{
	return ask->ledger->model->limits.count && cl_buckets_of(ask->ledger, ask->id).count;
}

/* Whether the bucket binds the job on every node that it may use. */
static bool
is_inescapable(const struct cl_ask *ask, cl_id id)
{
	const struct cl_bucket *bucket = cl_bucket_at(ask->ledger, id);

	return cl_bucket_binds(ask->ledger, id, ask->id) &&
	       (cl_bucket_confines(ask->ledger, bucket, ask->id) ||
	        cl_bucket_covers(ask->ledger, bucket, ask->allowed));
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_turned_away *refusal = cl_turned_away(ask->ledger, ask->id);
	cl_ids buckets = cl_buckets_of(ask->ledger, ask->id);
	int32_t least = refusal ? 0 : CL_ANY_ROOM;

	if (refusal)
		cl_refuse(why,
		          refusal->resource == CL_NONE ? CL_OVER_MAX_SUBMITTED
		                                       : CL_OVER_MAX_REQUESTED,
		          cl_pair(refusal->limit, refusal->resource), refusal->need, refusal->have);
	CL_EACH (bucket, buckets)
		if ((least || why) && is_inescapable(ask, *bucket)) {
			int32_t here = cl_bucket_room(ask, *bucket, node, want, why);

			least = CL_MIN(least, here);
		}
	return least;
}

const struct cl_rule cl_limit_rule = {
	.name = "limit",
	.code = CL_LIMIT,
	.in_play = cl_any_allowance,
	.applies = applies,
	.room = room,
	.describe = cl_describe_allowance,
};
