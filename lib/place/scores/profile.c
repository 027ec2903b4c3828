/* NodeResourcesFit plus NodeResourcesBalancedAllocation, rounded as kube-scheduler rounds them. */
#include <math.h>

#include "place/score.h"

/* Far more than single precision can lose from a percentage. */
#define SLACK 1e-3F

/* A pod, in thousandths of CPU and of memory. */
struct pod {
	cl_qty requested[2], scored[2];
};

/* A resource that the profile scores, and that the pod does not leave out of account. */
struct term {
	size_t resource;
	cl_qty amount;
	int32_t weight;
};

typedef CL_VEC(struct term) term_vec;

struct kube {
	const struct cl_request *request; /* of the pod below */
	const struct cl_kube_pod *kube;
	struct pod pod;
	const struct cl_scheduler_profile *profile;
	bool is_plain; /* it scores CPU and memory with weights of 1, which is the quick case */
	term_vec fit, balance;
	uint64_t seen, version; /* of the ledger, when the columns below were last current */
	cl_qty *unstated[2];    /* by node: how much more its pods count as than they request */
	/* For bounds, by node: the percent that one thousandth is, and those left, plus the slack.
	 */
	float *inverse[2], *requested[2], *scored[2];
	bool has_unstated;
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
	CL_FREE_ALL(kube->fit.at, kube->balance.at, kube);
}

static void
list_terms(const struct cl_query *query, cl_scored_resources listed, term_vec *terms)
{
	const struct cl_scored_resource usual[] = { { cl_intern("cpu"), 1 },
		                                    { cl_intern("memory"), 1 } };

	const struct cl_request *request = query->job->request;

	terms->count = 0;
	if (!listed.count)
		listed = (cl_scored_resources){ usual, CL_COUNT(usual) };
	CL_EACH (each, listed) {
		const char *name = cl_name(each->name);
		cl_id resource = cl_resource_find(name);
		/* What the filter ignores is only charged, and yet is scored. */
		cl_qty amount = cl_amount_or(request->requests, resource,
		                             cl_amount_or(request->charges, resource, 0));

		if (resource < query->ledger->columns.count && resource != CL_PODS &&
		    (amount || resource <= CL_MEMORY || strcmp(name, "ephemeral-storage") == 0))
			CL_PUSH(*terms, (struct term){ resource, amount, each->weight });
	}
}

static void
describe_pod(struct kube *kube, const struct cl_query *query)
{
	const struct cl_job *job = query->job;
	const struct cl_scheduler_profile *profile = cl_query_profile(query);

	kube->request = job->request;
	kube->kube = job->constraints->kube;
	kube->profile = profile;
	for (size_t i = CL_CPU; i <= CL_MEMORY; i++) {
		kube->pod.requested[i] = cl_amount_or(job->request->requests, i, 0);
		kube->pod.scored[i] = scored_request(job, i, false);
	}
	kube->is_plain = profile->strategy != CL_BY_SHAPE && !profile->resources.count &&
	                 !profile->balanced.count && profile->weights[CL_SCORE_RESOURCES] == 1 &&
	                 profile->weights[CL_SCORE_BALANCE] == 1;
	if (kube->is_plain)
		return;
	list_terms(query, profile->resources, &kube->fit);
	list_terms(query, profile->balanced, &kube->balance);
}

static inline const struct pod *
pod_of(struct kube *kube, const struct cl_query *query)
{
	if (kube->request != query->job->request || kube->kube != query->job->constraints->kube)
		describe_pod(kube, query);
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
		kube->has_unstated |= more[i] != 0;
		if (!column->free)
			continue;
		double inverse = column->capacity[node] ? 100 / (double)column->capacity[node] : 0;

		kube->irregular |= cl_node_is_up(cl_node_at(ledger, node)) &&
		                   column->capacity[node] < (i == CL_CPU ? 1 : CL_UNIT << 24);
		kube->inverse[i][node] = (float)inverse;
		kube->requested[i][node] =
			(float)(inverse * (double)CL_MAX(column->free[node], 0)) + SLACK;
		kube->scored[i][node] =
			(float)(inverse * CL_MAX((double)column->free[node] - (double)more[i], 0)) +
			SLACK;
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

/* What the node would have of a resource, in the scheduler's units. */
struct use {
	uint64_t used, capacity; /* used is at most capacity, which is 0 if the node has none */
};

static struct use
use_of(const cl_ledger *ledger, size_t resource, cl_id node, cl_qty more)
{
	const struct cl_column *column = &ledger->columns.at[resource];

	if (!column->free)
		return (struct use){ 0 };
	uint64_t capacity = whole_units(resource, column->capacity[node]);
	uint64_t used = whole_units(resource, column->capacity[node] - column->free[node] + more);

	return (struct use){ CL_MIN(used, capacity), capacity };
}

static int64_t
along_shape(const struct cl_scheduler_profile *profile, int64_t percent)
{
	const struct cl_shape_point *last = profile->shape.at;

	CL_EACH (point, profile->shape) {
		if (percent <= point->utilization && point != last)
			return 10 * (int64_t)last->score +
			       10 * (int64_t)(point->score - last->score) *
			               (percent - last->utilization) /
			               (point->utilization - last->utilization);
		if (percent <= point->utilization)
			break;
		last = point;
	}
	return 10 * (int64_t)last->score;
}

static int32_t
fit_score(const struct kube *kube, const cl_ledger *ledger, cl_id node,
          enum cl_scoring_strategy strategy)
{
	int64_t sum = 0, weights = 0;

	CL_EACH (term, kube->fit) {
		size_t i = term->resource;
		struct use use =
			use_of(ledger, i, node,
		               i <= CL_MEMORY ? kube->unstated[i][node] + kube->pod.scored[i]
		                              : term->amount);

		if (!use.capacity)
			continue;
		uint64_t part = strategy == CL_LEAST_ALLOCATED ? use.capacity - use.used : use.used;
		int64_t points = (int64_t)(100 * part / use.capacity);

		/* A resource that gets nothing from the shape does not lower the mean. */
		if (strategy == CL_BY_SHAPE && !(points = along_shape(kube->profile, points)))
			continue;
		sum += points * term->weight;
		weights += term->weight;
	}
	if (!weights)
		return 0;
	return (int32_t)((2 * sum + (strategy == CL_BY_SHAPE ? weights : 0)) / (2 * weights));
}

/* Negative if the node has none of it. */
static double
share_of(const cl_ledger *ledger, const struct term *term, cl_id node)
{
	struct use use = use_of(ledger, term->resource, node, term->amount);

	return use.capacity ? (double)use.used / (double)use.capacity : -1;
}

/* One less the standard deviation of the shares, which for two is worked out another way. */
static int32_t
balance_score(const struct kube *kube, const cl_ledger *ledger, cl_id node)
{
	double sum = 0, squares = 0, gap = 0;
	int count = 0;

	if (!CL_ANY(term, kube->balance, term->amount))
		return 0;
	CL_EACH (term, kube->balance) {
		double share = share_of(ledger, term, node);

		if (share < 0)
			continue;
		sum += share;
		gap = share - gap;
		count++;
	}
	if (count <= 2)
		return count == 2 ? (int32_t)((1 - fabs(gap / 2)) * 100) : 100;
	CL_EACH (term, kube->balance) {
		double share = share_of(ledger, term, node), off = share - sum / count;

		squares += share < 0 ? 0 : off * off;
	}
	return (int32_t)((1 - sqrt(squares / count)) * 100);
}

enum { OWN_STRATEGY = -1 };

static inline int32_t
score(struct kube *kube, const struct cl_query *query, cl_id node, int asked)
{
	if (kube->version != query->ledger->version + 1)
		follow_changes(kube, query->ledger);
	const struct pod *pod = pod_of(kube, query);
	const int32_t *weights = kube->profile->weights;
	enum cl_scoring_strategy strategy =
		asked == OWN_STRATEGY ? kube->profile->strategy : (enum cl_scoring_strategy)asked;
	bool most = strategy == CL_MOST_ALLOCATED;

	if (!kube->is_plain)
		return weights[CL_SCORE_RESOURCES] *
		               fit_score(kube, query->ledger, node, strategy) +
		       weights[CL_SCORE_BALANCE] * balance_score(kube, query->ledger, node);
	struct load cpu = load_of(kube, &query->ledger->columns.at[CL_CPU], CL_CPU, node, most);
	struct load memory =
		load_of(kube, &query->ledger->columns.at[CL_MEMORY], CL_MEMORY, node, most);
	bool both = cpu.present && memory.present;
	int32_t fit = (cpu.percent + memory.percent) / (both ? 2 : 1);

	if (!pod->requested[CL_CPU] && !pod->requested[CL_MEMORY])
		return fit;
	return fit + (both ? (int32_t)((1 - fabs((cpu.share - memory.share) / 2)) * 100) : 100);
}

static CL_INLINE int32_t
bits_of(float number)
{
	int32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits;
}

/* Requests that are only assumed can overfill a node. */
static CL_INLINE int32_t
percent_bound(float left, bool most, bool is_assumed)
{
	int32_t percent = (int32_t)(most ? 100 + 2 * SLACK - left : left);

	return is_assumed ? CL_MAX(percent, 0) : percent;
}

/*
 * The score in single precision, with every rounding given the benefit of the doubt. To compare
 * floats, in place of their signs, would keep the loop from being vectorised without AVX-512.
 */
static CL_INLINE void
estimate_from(const struct kube *given, bool is_assumed, bool most, size_t count,
              int32_t *restrict scores)
{
	const struct kube kube = *given;
	const float cpu = (float)kube.pod.requested[0], memory = (float)kube.pod.requested[1];
	const float scored_cpu = (float)kube.pod.scored[0],
		    scored_memory = (float)kube.pod.scored[1];

	for (size_t node = 0; node < count; node++) {
		float cpus = kube.requested[0][node] - cpu * kube.inverse[0][node],
		      memories = kube.requested[1][node] - memory * kube.inverse[1][node];
		int32_t balance = (int32_t)(100 + SLACK - fabsf(cpus - memories) / 2);
		int32_t is_short = (bits_of(cpus) | bits_of(memories)) >> 31;

		if (is_assumed) {
			cpus = kube.scored[0][node] - scored_cpu * kube.inverse[0][node];
			memories = kube.scored[1][node] - scored_memory * kube.inverse[1][node];
		}
		int32_t fit = percent_bound(cpus, most, is_assumed) +
		              percent_bound(memories, most, is_assumed);

		scores[node] = ((fit >> 1) + balance) | is_short;
	}
}

/* Where every pod states its requests, half of the work is the same twice, and folds away. */
CL_VECTORISED static void
estimate(const struct kube *kube, bool most, size_t count, int32_t *restrict scores)
{
	if (kube->has_unstated ||
	    memcmp(kube->pod.requested, kube->pod.scored, sizeof(kube->pod.scored)) != 0)
		estimate_from(kube, true, most, count, scores);
	else
		estimate_from(kube, false, most, count, scores);
}

/* As a percentage of the smallest node that is regular, it would not fit in 32 bits. */
static bool
is_huge(const struct pod *pod)
{
	return CL_MAX(pod->requested[CL_CPU], pod->scored[CL_CPU]) > 1 << 22 ||
	       CL_MAX(pod->requested[CL_MEMORY], pod->scored[CL_MEMORY]) > CL_UNIT << 46;
}

static bool
bound(struct kube *kube, const struct cl_query *query, int32_t *scores, int asked)
{
	follow_changes(kube, query->ledger);
	pod_of(kube, query);
	if (kube->irregular || !kube->is_plain || is_huge(&kube->pod))
		return false;
	estimate(kube,
	         (asked == OWN_STRATEGY ? (int)kube->profile->strategy : asked) ==
	                 CL_MOST_ALLOCATED,
	         query->ledger->node_count, scores);
	return true;
}

/* Pods of one request and profile score alike, unless they leave different requests unstated. */
static uint64_t
variant(const struct cl_job *job)
{
	if (!job->constraints->kube)
		return 0;
	const cl_qty scored[] = { scored_request(job, CL_CPU, false),
		                  scored_request(job, CL_MEMORY, false),
		                  job->constraints->kube->scheduler };

	return (uintptr_t)cl_share(scored, sizeof(scored));
}

#define SCORER(id, title, strategy)                                                                \
	static int32_t score_##id(void *state, const struct cl_query *query, cl_id node)           \
	{                                                                                          \
		return score(state, query, node, strategy);                                        \
	}                                                                                          \
	static bool bound_##id(void *state, const struct cl_query *query, int32_t *scores)         \
	{                                                                                          \
		return bound(state, query, scores, strategy);                                      \
	}                                                                                          \
	const struct cl_scorer cl_##id##_scorer = { .name = (title),                               \
		                                    .point = 1,                                    \
		                                    .variant = variant,                            \
		                                    .bound = bound_##id,                           \
		                                    .open = open_kube,                             \
		                                    .close = close_kube,                           \
		                                    .score = score_##id }

SCORER(profile, "profile", OWN_STRATEGY);
SCORER(profile_least, "least-allocated", CL_LEAST_ALLOCATED);
SCORER(profile_most, "most-allocated", CL_MOST_ALLOCATED);
