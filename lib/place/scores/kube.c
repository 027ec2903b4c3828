/* NodeResourcesFit plus NodeResourcesBalancedAllocation, rounded as kube-scheduler rounds them. */
#include <math.h>

#include "ledger/unstated.h"
#include "place/score.h"

/* In the scheduler's units: millicores, or bytes. */
static int64_t
whole_units(size_t resource, cl_qty amount)
{
	return resource == CL_CPU ? amount : amount / CL_UNIT + (amount % CL_UNIT > 0);
}

/* One resource of a node, with the pod on it. */
struct load {
	int64_t capacity, requested, scored;
	bool asked;
};

static struct load
load_of(const struct cl_ask *ask, size_t resource, cl_id node)
{
	const struct cl_column *column = &ask->ledger->columns.at[resource];

	if (!column->free)
		return (struct load){ 0 };
	cl_qty used = column->capacity[node] - column->free[node];
	cl_qty asked = cl_amount_or(ask->job->size->requests, resource, 0);
	cl_qty assumed = cl_unstated(ask->ledger, resource)[node] +
	                 cl_scored_request(ask->job, resource, false);

	return (struct load){ whole_units(resource, column->capacity[node]),
		              whole_units(resource, used + asked),
		              whole_units(resource, used + assumed), asked > 0 };
}

static int32_t
balance(const struct load loads[2])
{
	double shares[2];

	if (!loads[CL_CPU].asked && !loads[CL_MEMORY].asked)
		return 0;
	if (!loads[CL_CPU].capacity || !loads[CL_MEMORY].capacity)
		return 100;
	for (size_t i = 0; i < 2; i++)
		shares[i] = CL_MIN((double)loads[i].requested / (double)loads[i].capacity, 1.0);
	return (int32_t)((1 - fabs((shares[CL_CPU] - shares[CL_MEMORY]) / 2)) * 100);
}

static int32_t
score(const struct cl_ask *ask, cl_id node, bool most)
{
	const struct load loads[2] = { load_of(ask, CL_CPU, node), load_of(ask, CL_MEMORY, node) };
	int64_t sum = 0, count = 0;

	for (size_t i = 0; i < 2; i++) {
		int64_t capacity = loads[i].capacity,
			used = CL_MAX(CL_MIN(loads[i].scored, capacity), 0);

		if (!capacity)
			continue;
		/* Unsigned, for a node of more than 92 quadrillion millicores. */
		sum += (int64_t)CL_MIN(
			100 * (uint64_t)(most ? used : capacity - used) / (uint64_t)capacity, 100);
		count++;
	}
	return (int32_t)(count == 2 ? sum / 2 : sum) + balance(loads);
}

static int32_t
least(void *state, const struct cl_ask *ask, cl_id node)
{
	return score(ask, node, false);
}

static int32_t
most(void *state, const struct cl_ask *ask, cl_id node)
{
	return score(ask, node, true);
}

/* Pods of one size are scored alike unless their containers leave different requests unstated. */
static uint64_t
variant(const struct cl_job *job)
{
	if (!job->terms->kube)
		return 0;
	const cl_qty scored[] = { cl_scored_request(job, CL_CPU, false),
		                  cl_scored_request(job, CL_MEMORY, false) };

	return (uintptr_t)cl_share(scored, sizeof(scored));
}

const struct cl_scorer cl_kube_least_scorer = {
	.name = "least-allocated", .point = 1, .variant = variant, .score = least
};
const struct cl_scorer cl_kube_most_scorer = {
	.name = "most-allocated", .point = 1, .variant = variant, .score = most
};
