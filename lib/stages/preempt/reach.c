/*
 * Whether shares let enough go at all, by sums and with no trial. A search finds that out only set
 * by set, and in a deep queue most jobs fail so in every cycle.
 *
 * Each tenant is a knapsack: a victim weighs a part of its tenant's excess, and the parts add up to
 * at most the tenant's capacity. Whatever is not counted is taken to favour the preemptor.
 */
#include "stages/preempt/search.h"

struct lender {
	double capacity;
	double sum, rate; /* scratch: what it has to give, and the most of that for one part */
};

/* Tasks that a node has room for only with a tenant's victims gone. */
struct offer {
	double part; /* for each task, at least */
	int64_t tasks;
	cl_id tenant;
};

struct reach {
	struct cl_preemptor *preemptor;
	cl_ledger *ledger;
	cl_time instant;
	const uint64_t *jobs;   /* unless NULL, no others may go but members of gangs */
	double *parts;          /* by allocation; negative if it must stay */
	struct lender *lenders; /* by tenant */
	CL_VEC(struct offer) offers;
};

/* When the members are judged: once the earlier preemptors have started, if they last till then. */
static cl_time
instant_of(const struct cl_preemptor *preemptor)
{
	return CL_ALL(job, preemptor->members,
	              cl_window_now(preemptor->ledger, *job).span.end > preemptor->last_plan)
	               ? preemptor->last_plan
	               : preemptor->ledger->now;
}

static bool
is_in_the_way(const struct reach *reach, const struct cl_alloc *alloc)
{
	return !alloc->leaving && alloc->when.end > reach->instant &&
	       (!alloc->planned || alloc->when.start <= reach->instant);
}

/* Whether to lose it lowers the share of its tenant. */
static bool
weighs(const struct reach *reach, const struct cl_alloc *alloc)
{
	const struct cl_job *job = cl_job_at(reach->ledger, alloc->job);

	return is_in_the_way(reach, alloc) &&
	       (!alloc->planned ||
	        (job->state == CL_QUEUED && job->extra->plan && job->extra->plan->victims.count));
}

/* What one task of the job weighs, or a negative number if it must stay. */
static double
weigh_job(struct reach *reach, cl_id id)
{
	const struct cl_job *job = cl_job_at(reach->ledger, id);
	cl_id tenant = cl_tenant_of(reach->ledger, id);

	if (job->state == CL_RUNNING && cl_is_immune(&reach->preemptor->index, id))
		return -1;
	double part = cl_part_of_excess(reach->preemptor, id), whole = 0;

	if (part <= 0)
		return part;
	CL_EACH_JOB_ALLOC (alloc, reach->ledger, id)
		whole += weighs(reach, alloc) ? part * alloc->tasks : 0;
	if (cl_permission_over(reach->preemptor, tenant)->due > 0) {
		reach->lenders[tenant].capacity = 1;
		return whole > 1 && job->min < 0 ? -1 : part;
	}
	reach->lenders[tenant].capacity = CL_MAX(reach->lenders[tenant].capacity, 1 + whole);
	return part;
}

static bool
is_candidate(const struct reach *reach, cl_id id)
{
	const struct cl_job *job = cl_job_at(reach->ledger, id);

	if (reach->jobs && job->gang == CL_NONE)
		return cl_bit(reach->jobs, id);
	return cl_outranks(reach->preemptor, cl_tenant_of(reach->ledger, id), job->priority);
}

static void
weigh_allocs(struct reach *reach)
{
	const cl_ledger *ledger = reach->ledger;

	CL_EACH (first, ledger->allocs) {
		if (first->job == CL_NONE ||
		    ledger->first_alloc.at[first->job] != cl_alloc_id(ledger, first))
			continue;
		bool may_take = is_candidate(reach, first->job);
		double part = may_take ? weigh_job(reach, first->job) : -1;

		CL_EACH_JOB_ALLOC (alloc, ledger, first->job)
			if (may_take ? weighs(reach, alloc) : is_in_the_way(reach, alloc))
				reach->parts[cl_alloc_id(ledger, alloc)] = part * alloc->tasks;
	}
}

/* No less than what all the victims that can go together are charged of the resource. */
static double
most_refund(struct reach *reach, size_t resource)
{
	const cl_ledger *ledger = reach->ledger;
	double refund = 0;

	CL_EACH (alloc, ledger->allocs) {
		double part = reach->parts[cl_alloc_id(ledger, alloc)];

		if (alloc->job == CL_NONE || part < 0 || alloc->leaving)
			continue;
		struct cl_demand demand =
			cl_quota_demand_of(cl_job_at(ledger, alloc->job)->request, resource);
		double charge =
			(double)((demand.per_task + demand.per_node) * alloc->tasks + demand.once);

		if (part == 0) {
			refund += charge;
			continue;
		}
		struct lender *lender = &reach->lenders[cl_tenant_of(ledger, alloc->job)];

		lender->sum += charge;
		lender->rate = CL_MAX(lender->rate, charge / part);
	}
	for (size_t i = 0; i < ledger->model->tenants.count; i++) {
		struct lender *lender = &reach->lenders[i];

		refund += CL_MIN(lender->sum, lender->rate * lender->capacity);
		lender->sum = lender->rate = 0;
	}
	return refund * (1 + 1e-9);
}

/* An admitted job has its quota, and one with a choice of flavors is sure to need none of them. */
static bool
lacks_quota(struct reach *reach, cl_id id, int32_t tasks)
{
	cl_ledger *ledger = reach->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, cl_tenant_of(ledger, id));
	cl_flavors flavors = cl_flavors_of(ledger, id);
	cl_id binding;

	if (job->state != CL_QUEUED)
		return false;
	CL_EACH (each, quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *each);
		cl_sum lack = cl_least_quota_charge(job, quota_node->resource, tasks) -
		              cl_quota_node_available(ledger, *each, CL_AS_SETTLED, &binding);

		if (lack > 0 &&
		    cl_quota_node_counts(quota_node, flavors.count == 1 ? flavors.at[0].name : 0) &&
		    most_refund(reach, quota_node->resource) < (double)lack)
			return true;
	}
	return false;
}

/* The tenant whose victims on the node weigh most, or CL_NONE. */
static cl_id
main_lender(struct reach *reach, cl_id node)
{
	cl_id heaviest = CL_NONE;

	CL_EACH_NODE_ALLOC (alloc, reach->ledger, node) {
		double part = reach->parts[cl_alloc_id(reach->ledger, alloc)];

		if (part <= 0)
			continue;
		cl_id tenant = cl_tenant_of(reach->ledger, alloc->job);

		reach->lenders[tenant].sum += part;
		if (heaviest == CL_NONE ||
		    reach->lenders[tenant].sum > reach->lenders[heaviest].sum)
			heaviest = tenant;
	}
	CL_EACH_NODE_ALLOC (alloc, reach->ledger, node)
		if (reach->parts[cl_alloc_id(reach->ledger, alloc)] > 0)
			reach->lenders[cl_tenant_of(reach->ledger, alloc->job)].sum = 0;
	return heaviest;
}

static int64_t
tasks_in(const cl_qty *room, const cl_qty *needs, int64_t most)
{
	for (size_t r = 0; r < CL_TRACKED && most; r++)
		if (needs[r])
			most = room[r] < needs[r] ? 0 : CL_MIN(most, room[r] / needs[r]);
	return most;
}

/* The node's room with every victim gone but one tenant's, and the most that a part of those frees.
 */
static void
sum_room(const struct reach *reach, cl_id node, cl_id tenant, cl_qty *room, double *rates)
{
	const struct cl_victim_index *index = &reach->preemptor->index;
	cl_qty takes[CL_TRACKED];

	for (size_t r = 0; r < index->width; r++)
		room[r] = CL_MIN(reach->ledger->columns.at[index->resources[r]].free[node],
		                 CL_MOST_SUM);
	CL_EACH_NODE_ALLOC (alloc, reach->ledger, node) {
		double part = reach->parts[cl_alloc_id(reach->ledger, alloc)];
		bool is_kept = part > 0 && tenant != CL_NONE &&
		               cl_tenant_of(reach->ledger, alloc->job) == tenant;
		/* A plan has yet to take its room, and the others have it to give. */
		int sign = (part >= 0 && !is_kept) - alloc->planned;

		if (!sign && !is_kept)
			continue;
		cl_tracked_needs(index, alloc->job, alloc->tasks, !alloc->planned, takes);
		for (size_t r = 0; r < index->width; r++) {
			room[r] = CL_MAX(-CL_MOST_SUM,
			                 CL_MIN(room[r] + sign * takes[r], CL_MOST_SUM));
			if (is_kept)
				rates[r] = CL_MAX(rates[r], (double)takes[r] / part);
		}
	}
}

/* Returns the tasks that the node could take without its main lender, and offers any others. */
static int64_t
weigh_node(struct reach *reach, cl_id node, const cl_qty *needs, int64_t most)
{
	cl_qty room[CL_TRACKED] = { 0 };
	double rates[CL_TRACKED] = { 0 };

	sum_room(reach, node, CL_NONE, room, rates);
	most = tasks_in(room, needs, most);
	struct offer offer = { .tenant = most ? main_lender(reach, node) : CL_NONE };

	if (offer.tenant == CL_NONE)
		return most;
	sum_room(reach, node, offer.tenant, room, rates);
	int64_t sure = tasks_in(room, needs, most);

	offer.tasks = most - sure;
	if (!offer.tasks)
		return sure;
	for (size_t r = 0; r < CL_TRACKED; r++) {
		double lack = (double)(needs[r] * (sure + 1) - room[r]);

		if (needs[r] && lack > 0)
			offer.part = CL_MAX(offer.part, lack / rates[r] / (double)offer.tasks);
	}
	offer.part *= 1 - 1e-9;
	CL_PUSH(reach->offers, offer);
	return sure;
}

CL_ASCENDING(by_part, struct offer, part)

/* The placer may yet give a queued job another flavor. */
static const struct cl_node_set *
nodes_for(struct cl_preemptor *preemptor, cl_id job)
{
	struct cl_query query;

	cl_query_as_preemptor(&query, preemptor, job, ~CL_STATIC_RULES);
	return query.job->state == CL_QUEUED && cl_flavors_of(preemptor->ledger, job).count > 1
	               ? preemptor->ledger->node_summary.present
	               : query.allowed;
}

static bool
lacks_room(struct reach *reach, cl_id job, int64_t tasks)
{
	int32_t most = cl_job_at(reach->ledger, job)->constraints->max_per_node;
	cl_qty needs[CL_TRACKED];
	const uint64_t *nodes = nodes_for(reach->preemptor, job)->bits;

	cl_tracked_needs(&reach->preemptor->index, job, 1, false, needs);
	reach->offers.count = 0;
	CL_EACH_BIT (node, nodes, reach->ledger->words)
		if (tasks > 0)
			tasks -= weigh_node(reach, node, needs, most ? most : tasks);
	if (tasks <= 0 || CL_SUM(int64_t, offer, reach->offers, offer->tasks) < tasks)
		return tasks > 0;
	cl_sort(reach->offers.at, reach->offers.count, sizeof(struct offer), by_part, NULL);
	CL_EACH (offer, reach->offers) {
		struct lender *lender = &reach->lenders[offer->tenant];
		int64_t taken = (int64_t)CL_MIN((lender->capacity - lender->sum) / offer->part,
		                                (double)offer->tasks);

		lender->sum += offer->part * (double)taken;
		tasks -= taken;
	}
	CL_EACH (offer, reach->offers)
		reach->lenders[offer->tenant].sum = 0;
	return tasks > 0;
}

static bool
falls_short(struct cl_preemptor *preemptor, const uint64_t *jobs)
{
	cl_ledger *ledger = preemptor->ledger;
	struct reach reach = {
		.preemptor = preemptor,
		.ledger = ledger,
		.jobs = jobs,
		.instant = instant_of(preemptor),
		.parts = cl_calloc(ledger->allocs.count + 1, sizeof(*reach.parts)),
		.lenders = cl_calloc(ledger->model->tenants.count, sizeof(*reach.lenders)),
	};
	bool lacks = false;

	cl_settle_quota_nodes(ledger);
	weigh_allocs(&reach);
	CL_EACH (id, preemptor->members) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		int32_t tasks = cl_job_least(ledger->model, job);

		/* Spread may be judged at a later start, by when more has ended. */
		lacks = lacks ||
		        (tasks && !cl_has_hard_spread(job->constraints) &&
		         (lacks_quota(&reach, *id, tasks) || lacks_room(&reach, *id, tasks)));
	}
	CL_FREE_ALL(reach.parts, reach.lenders, reach.offers.at);
	return lacks;
}

bool
cl_are_too_few(struct cl_preemptor *preemptor, cl_ids candidates)
{
	uint64_t *jobs = preemptor->index.job_bits.at;

	CL_EACH (job, candidates)
		cl_bit_set(jobs, *job);
	bool too_few = falls_short(preemptor, jobs);

	CL_EACH (job, candidates)
		cl_bit_clear(jobs, *job);
	return too_few;
}

/* The same for any two jobs of which falls_short reads the same, but for priority and tasks. */
static uint64_t
kind_of(struct cl_preemptor *preemptor)
{
	const struct cl_job *job = cl_job_at(preemptor->ledger, preemptor->job);
	const uint64_t parts[] = {
		(uintptr_t)nodes_for(preemptor, preemptor->job),
		(uintptr_t)job->lifecycle,
		instant_of(preemptor) == preemptor->last_plan,
		cl_pair(job->request->id, job->constraints->id),
		cl_pair(preemptor->tenant, preemptor->flavor),
		cl_pair(job->state,
		        preemptor->had_turn &&
		                cl_tenant_at(preemptor->ledger, preemptor->tenant)->within ==
		                        CL_PREEMPT_ANY),
	};

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

/* A gang has more members, and a job's own plan is no longer in the ledger when it is judged. */
static bool
has_kind(const struct cl_preemptor *preemptor)
{
	const struct cl_job *job = cl_job_at(preemptor->ledger, preemptor->job);

	return CL_CACHING && job->gang == CL_NONE && !job->extra->plan;
}

/* More tasks need more, and raise the share that a victim must be left with. */
static bool
asks_no_less(const cl_ledger *ledger, cl_id id, cl_id other)
{
	const struct cl_job *a = cl_job_at(ledger, id), *b = cl_job_at(ledger, other);

	return a->priority <= b->priority && cl_admitted_tasks(a) >= cl_admitted_tasks(b) &&
	       cl_job_least(ledger->model, a) >= cl_job_least(ledger->model, b);
}

bool
cl_was_out_of_reach(struct cl_preemptor *preemptor)
{
	if (preemptor->refused_at != preemptor->ledger->settled_takes)
		cl_map_clear(&preemptor->refused);
	preemptor->refused_at = preemptor->ledger->settled_takes;
	if (!preemptor->refused.count || !preemptor->has_policy || !has_kind(preemptor))
		return false;
	const uint64_t *known = cl_map_get(&preemptor->refused, kind_of(preemptor));

	return known && asks_no_less(preemptor->ledger, preemptor->job, (cl_id)*known);
}

bool
cl_is_out_of_reach(struct cl_preemptor *preemptor)
{
	if (!falls_short(preemptor, NULL))
		return false;
	if (has_kind(preemptor))
		*cl_map_put(&preemptor->refused, kind_of(preemptor)) = preemptor->job;
	return true;
}
