/* NodeResourcesFit plus NodeResourcesBalancedAllocation, rounded as kube-scheduler rounds them. */
#include <math.h>

#include "sched/kube/kube.h"

/* Far more than single precision can lose from a percentage. */
#define SLACK 1e-3F

/* A pod, in thousandths of CPU and of memory. */
struct pod {
	cl_qty requested[2], scored[2];
};

struct kube {
	const struct cl_request *request; /* of the pod below */
	const struct cl_kube_pod *kube;
	struct pod pod;
	uint64_t seen, version; /* of the ledger, when the columns below were last current */
	cl_qty *unstated[2];    /* by node: how much more its pods count as than they request */
	/* For bounds: by node, one over its capacity, and the shares of that in use. */
	float *inverse[2], *requested[2], *scored[2];
	bool irregular; /* some node lacks CPU or memory, or has too little for the slack to hold */
};

/*
 * What a pod counts as, once it is bound or while it is being scored. A container that states no
 * CPU or memory request counts as having a small one.
 */
static inline cl_qty
scored_request(const struct cl_job *job, size_t resource, bool bound)
{
	static const cl_qty assumed[] = { [CL_CPU] = 100, [CL_MEMORY] = (200 << 20) * CL_UNIT };
	const struct cl_kube_pod *pod = job->constraints->kube;

	if (!pod)
		return cl_amount_or(job->request->requests, resource, assumed[resource]);
	cl_qty amount = cl_amount_or(pod->bound_requests, resource,
	                             cl_amount_or(job->request->requests, resource, 0));

	return bound ? amount : cl_amount_or(pod->score_requests, resource, amount);
}

static void *
open_kube(cl_ledger *ledger)
{
	struct kube *kube = cl_calloc(1, sizeof(*kube));

	for (size_t i = CL_CPU; i <= CL_MEMORY; i++) {
		kube->unstated[i] = cl_calloc(ledger->node_count + 1, sizeof(cl_qty));
		kube->inverse[i] = cl_calloc(3 * ledger->node_count + 1, sizeof(float));
		kube->requested[i] = kube->inverse[i] + ledger->node_count;
		kube->scored[i] = kube->requested[i] + ledger->node_count;
		kube->irregular |= !ledger->columns.at[i].free;
	}
	return kube;
}

static void
close_kube(void *state)
{
	struct kube *kube = state;

	for (size_t i = CL_CPU; i <= CL_MEMORY; i++)
		CL_FREE_ALL(kube->unstated[i], kube->inverse[i]);
	free(kube);
}

static inline const struct pod *
pod_of(struct kube *kube, const struct cl_job *job)
{
	if (kube->request == job->request && kube->kube == job->constraints->kube)
		return &kube->pod;
	kube->request = job->request;
	kube->kube = job->constraints->kube;
	for (size_t i = CL_CPU; i <= CL_MEMORY; i++) {
		kube->pod.requested[i] = cl_amount_or(job->request->requests, i, 0);
		kube->pod.scored[i] = scored_request(job, i, false);
	}
	return &kube->pod;
}

/* In the scheduler's units: millicores, or bytes. */
static inline uint64_t
whole_units(size_t resource, cl_qty amount)
{
	uint64_t thousandths = (uint64_t)CL_MAX(amount, 0);

	return resource == CL_CPU ? thousandths : (thousandths + CL_UNIT - 1) / CL_UNIT;
}

/* One resource of a node, with the pod on it. */
struct load {
	bool present;
	int32_t percent; /* of the capacity that is in use, or that is not */
	double share;
};

static inline struct load
load_of(const struct kube *kube, const struct cl_column *column, size_t resource, cl_id node,
        bool most)
{
	if (!column->free || !column->capacity[node])
		return (struct load){ 0 };
	cl_qty used = column->capacity[node] - column->free[node];
	uint64_t capacity = whole_units(resource, column->capacity[node]);

	capacity += !capacity;
	uint64_t requested = whole_units(resource, used + kube->pod.requested[resource]);
	uint64_t scored = CL_MIN(whole_units(resource, used + kube->unstated[resource][node] +
	                                                       kube->pod.scored[resource]),
	                         capacity);

	return (struct load){ true, (int32_t)(100 * (most ? scored : capacity - scored) / capacity),
		              (double)(int64_t)CL_MIN(requested, capacity) /
		                      (double)(int64_t)capacity };
}

static cl_qty
unstated_cpu(const struct cl_job *job)
{
	return scored_request(job, CL_CPU, true) - cl_amount_or(job->request->requests, CL_CPU, 0);
}

static cl_qty
unstated_memory(const struct cl_job *job)
{
	return scored_request(job, CL_MEMORY, true) -
	       cl_amount_or(job->request->requests, CL_MEMORY, 0);
}

static void
measure_node(struct kube *kube, cl_ledger *ledger, cl_id node)
{
	const cl_qty more[] = { [CL_CPU] = cl_weight_on(ledger, node, unstated_cpu),
		                [CL_MEMORY] = cl_weight_on(ledger, node, unstated_memory) };

	for (size_t i = CL_CPU; i <= CL_MEMORY; i++) {
		const struct cl_column *column = &ledger->columns.at[i];

		kube->unstated[i][node] = more[i];
		if (!column->free)
			continue;
		double capacity = (double)CL_MAX(column->capacity[node], 1),
		       used = (double)(column->capacity[node] - column->free[node]);

		kube->irregular |= cl_node_is_up(cl_node_at(ledger, node)) &&
		                   column->capacity[node] < (i == CL_CPU ? 1 : CL_UNIT << 24);
		kube->inverse[i][node] = (float)(1 / capacity);
		kube->requested[i][node] = (float)(used / capacity);
		kube->scored[i][node] = (float)((used + (double)more[i]) / capacity);
	}
}

static void
follow_changes(struct kube *kube, cl_ledger *ledger)
{
	cl_ids changed;

	if (cl_changed_nodes(ledger, &kube->seen, &changed))
		CL_EACH (node, changed)
			measure_node(kube, ledger, *node);
	else
		for (cl_id node = 0; node < ledger->node_count; node++)
			measure_node(kube, ledger, node);
	kube->version = ledger->version + 1;
}

static inline int32_t
score(struct kube *kube, const struct cl_query *query, cl_id node, bool most)
{
	if (kube->version != query->ledger->version + 1)
		follow_changes(kube, query->ledger);
	const struct pod *pod = pod_of(kube, query->job);
	struct load cpu = load_of(kube, &query->ledger->columns.at[CL_CPU], CL_CPU, node, most);
	struct load memory =
		load_of(kube, &query->ledger->columns.at[CL_MEMORY], CL_MEMORY, node, most);
	bool both = cpu.present && memory.present;
	int32_t fit = (cpu.percent + memory.percent) / (both ? 2 : 1);

	if (!pod->requested[CL_CPU] && !pod->requested[CL_MEMORY])
		return fit;
	return fit + (both ? (int32_t)((1 - fabs((cpu.share - memory.share) / 2)) * 100) : 100);
}

static CL_INLINE float
share_with(const float *used, const float *inverse, float amount, size_t node)
{
	float share = used[node] + amount * inverse[node];

	return share < 1 ? share : 1;
}

/* The score in single precision, with every rounding given the benefit of the doubt. */
CL_VECTORISED static void
estimate(const struct kube *given, bool most, size_t count, int32_t *restrict scores)
{
	const struct kube kube = *given;
	const float cpu = (float)kube.pod.requested[0], memory = (float)kube.pod.requested[1];
	const float scored_cpu = (float)kube.pod.scored[0],
		    scored_memory = (float)kube.pod.scored[1];
	const float base = (most ? 0 : 100) + SLACK, slope = most ? 100 : -100;

	for (size_t node = 0; node < count; node++) {
		int32_t fit = (int32_t)(base + slope * share_with(kube.scored[0], kube.inverse[0],
		                                                  scored_cpu, node)) +
		              (int32_t)(base + slope * share_with(kube.scored[1], kube.inverse[1],
		                                                  scored_memory, node));
		float gap = share_with(kube.requested[0], kube.inverse[0], cpu, node) -
		            share_with(kube.requested[1], kube.inverse[1], memory, node);

		scores[node] = (fit >> 1) + (int32_t)(100 + SLACK - 50 * fabsf(gap));
	}
}

static bool
bound(struct kube *kube, const struct cl_query *query, int32_t *scores, bool most)
{
	follow_changes(kube, query->ledger);
	if (kube->irregular)
		return false;
	pod_of(kube, query->job);
	estimate(kube, most, query->ledger->node_count, scores);
	return true;
}

static int32_t
score_least(void *state, const struct cl_query *query, cl_id node)
{
	return score(state, query, node, false);
}

static int32_t
score_most(void *state, const struct cl_query *query, cl_id node)
{
	return score(state, query, node, true);
}

static bool
bound_least(void *state, const struct cl_query *query, int32_t *scores)
{
	return bound(state, query, scores, false);
}

static bool
bound_most(void *state, const struct cl_query *query, int32_t *scores)
{
	return bound(state, query, scores, true);
}

/* Pods of one request score alike unless their containers leave different requests unstated. */
static uint64_t
variant(const struct cl_job *job)
{
	if (!job->constraints->kube)
		return 0;
	const cl_qty scored[] = { scored_request(job, CL_CPU, false),
		                  scored_request(job, CL_MEMORY, false) };

	return (uintptr_t)cl_share(scored, sizeof(scored));
}

static const struct cl_scorer least_allocated = { .name = "least-allocated",
	                                          .point = 1,
	                                          .variant = variant,
	                                          .bound = bound_least,
	                                          .open = open_kube,
	                                          .close = close_kube,
	                                          .score = score_least };
static const struct cl_scorer most_allocated = { .name = "most-allocated",
	                                         .point = 1,
	                                         .variant = variant,
	                                         .bound = bound_most,
	                                         .open = open_kube,
	                                         .close = close_kube,
	                                         .score = score_most };

const struct cl_scorer *
cl_kube_scorer(const struct cl_scorer *asked)
{
	if (!asked || asked == &cl_least_allocated_scorer)
		return &least_allocated;
	return asked == &cl_most_allocated_scorer ? &most_allocated : asked;
}
