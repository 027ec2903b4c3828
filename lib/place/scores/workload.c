#include "place/scores/workload.h"

#include <math.h>

#include "ledger/quotas.h"

/* Both maps give the index of a kind, plus 1. */
struct mix {
	cl_task_kinds kinds;
	struct cl_map by_kind;
	struct cl_map by_shape; /* a short cut, which flavors would make wrong */
	bool has_flavors;
};

/* What a task requests of GPUs, or else the least that it claims. */
static cl_qty
gpus_of(cl_ledger *ledger, const struct cl_request *request)
{
	if (request->device_resource != CL_NONE || !request->claims.count)
		return cl_device_request(request);
	cl_needs needs = cl_needs_of(ledger, request);

	return CL_SUM(cl_qty, need, needs,
	              cl_resource_is_device(need->resource) ? need->per_task : 0);
}

static size_t
find_kind(cl_ledger *ledger, cl_id id, struct mix *mix)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_qty request = gpus_of(ledger, job->request);
	struct cl_query query;

	cl_query_open(&query, ledger, id, cl_window_now(ledger, id), 0);
	const int64_t key[] = { cl_amount_or(job->request->requests, CL_CPU, 0), request,
		                query.allowed->id };
	uint64_t *slot = cl_map_put(&mix->by_kind, (uintptr_t)cl_share(key, sizeof(key)));

	if (!*slot) {
		CL_PUSH(mix->kinds,
		        (struct cl_task_kind){ key[0], CL_MIN(request, CL_UNIT),
		                               request / CL_UNIT + (request % CL_UNIT > 0),
		                               query.allowed, 0, id });
		*slot = mix->kinds.count;
	}
	return *slot;
}

static void
count_job(cl_ledger *ledger, cl_id id, int64_t tasks, struct mix *mix)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	uint64_t *known =
		cl_map_put(&mix->by_shape, cl_pair(job->request->id, job->constraints->id));

	if (!*known || mix->has_flavors)
		*known = find_kind(ledger, id, mix);
	struct cl_task_kind *kind = &mix->kinds.at[*known - 1];

	kind->weight += (double)tasks;
	kind->first = CL_MIN(kind->first, id);
}

static int
commonest_first(const void *first, const void *second)
{
	const struct cl_task_kind *a = first, *b = second;

	return a->weight > b->weight || a->weight < b->weight ? CL_COMPARE(b->weight, a->weight)
	                                                      : CL_COMPARE(a->first, b->first);
}

cl_task_kinds
cl_typical_tasks(cl_ledger *ledger)
{
	/* A score costs a step for each kind, and the rarest weigh next to nothing. */
	enum { MOST_KINDS = 256 };
	cl_ids queue = cl_queue(ledger);
	struct mix mix = { .has_flavors = cl_has_flavors(ledger) };
	double all = 0, covered = 0;
	size_t kept = 0;

	CL_RESERVE(mix.kinds, MOST_KINDS);
	CL_EACH (job, queue)
		if (cl_is_waiting(cl_job_at(ledger, *job)))
			count_job(ledger, *job, cl_job_at(ledger, *job)->tasks, &mix);
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE && !alloc->planned)
			count_job(ledger, alloc->job, alloc->tasks, &mix);
	cl_map_free(&mix.by_kind);
	cl_map_free(&mix.by_shape);
	cl_task_kinds kinds = mix.kinds;

	CL_SORT(kinds, commonest_first);
	CL_EACH (kind, kinds)
		all += kind->weight;
	while (kept < kinds.count && kept < MOST_KINDS && covered < 0.95 * all)
		covered += kinds.at[kept++].weight;
	kinds.count = kept;
	CL_EACH (kind, kinds)
		kind->weight /= covered;
	return kinds;
}

double
cl_fragmentation(const cl_task_kinds *kinds, const struct cl_spare *spare)
{
	double total = 0;

	CL_EACH (kind, *kinds) {
		cl_qty unusable = spare->total;

		if (kind->share && kind->cpu <= spare->cpu &&
		    cl_bit(kind->nodes->bits, spare->node)) {
			int64_t usable = spare->idle;
			cl_qty too_small = 0;

			for (size_t i = 0; i < spare->count; i++) {
				usable += spare->left[i] >= kind->share;
				too_small += spare->left[i] < kind->share ? spare->left[i] : 0;
			}
			unusable = usable >= kind->devices ? too_small : unusable;
		}
		total += kind->weight * (double)unusable;
	}
	return total;
}

static void
spare_of(const cl_ledger *ledger, const struct cl_node_devices *view, struct cl_spare *spare)
{
	const cl_qty *all_cpu = ledger->columns.at[CL_CPU].capacity;
	const cl_qty *cpu = ledger->columns.at[CL_CPU].free;

	spare->node = view->node;
	spare->all_cpu = all_cpu ? all_cpu[view->node] : 0;
	spare->cpu = cpu ? cpu[view->node] : 0;
	spare->devices = (int64_t)view->count;
	spare->idle = CL_MAX(view->idle, 0);
	if (spare->idle && cl_node_at(ledger, view->node)->pools.count)
		spare->idle = CL_MIN(
			spare->idle,
			CL_MAX(ledger->columns.at[view->resource].free[view->node], 0) / CL_UNIT);
	spare->total = spare->idle * CL_UNIT;
	spare->count = 0;
	for (size_t i = 0; i < view->count; i++)
		if (view->at[i].share > 0 && view->at[i].share < CL_UNIT) {
			spare->left[spare->count++] = CL_UNIT - view->at[i].share;
			spare->total += CL_UNIT - view->at[i].share;
		}
}

/* Takes a share from a device that has this much left. */
static void
take_share(struct cl_spare *spare, cl_qty left, cl_qty share)
{
	size_t i = 0;

	while (i < spare->count && spare->left[i] != left)
		i++;
	if (i == spare->count) {
		spare->idle--;
		spare->count++;
	}
	spare->left[i] = left - share;
}

static bool
repeats_earlier(const struct cl_query *query, const struct cl_node_devices *view, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (view->at[i].share == view->at[index].share &&
		    cl_device_takes(query->ledger, view, i, query->job->request))
			return true;
	return false;
}

struct cl_best_device
cl_try_devices(const struct cl_query *query, cl_id node, const void *context,
               double (*penalty)(const void *, const struct cl_spare *), double (*gain)(double))
{
	const struct cl_request *request = query->job->request;
	struct cl_window now = cl_without_plans(cl_window_now(query->ledger, query->id));
	struct cl_best_device best = { -HUGE_VAL, -1 };
	cl_qty share = gpus_of(query->ledger, request);
	struct cl_node_devices view;
	struct cl_spare spare;

	cl_node_devices(query->ledger, node, request->device_resource, &now, &view);
	spare_of(query->ledger, &view, &spare);
	double before = penalty(context, &spare);

	spare.cpu -= cl_amount_or(request->requests, CL_CPU, 0);
	spare.total -= share;
	if (share == 0 || share >= CL_UNIT) {
		spare.idle -= share / CL_UNIT;
		best.gain = spare.idle < 0 ? best.gain : gain(before - penalty(context, &spare));
		return best;
	}
	for (size_t i = 0; i < view.count; i++) {
		if (!cl_device_takes(query->ledger, &view, i, request) ||
		    repeats_earlier(query, &view, i))
			continue;
		struct cl_spare after = spare;

		take_share(&after, CL_UNIT - view.at[i].share, share);
		double here = gain(before - penalty(context, &after));

		if (here > best.gain)
			best = (struct cl_best_device){ here, (int)i };
	}
	return best;
}
