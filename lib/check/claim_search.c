/* For placements that do not say what their claims have: a bounded search for anything that would
 * do. */
#include "check/claims.h"

enum { SEARCH_STEPS = 20000 };

struct candidate {
	const struct cl_device_pool *pool;
	const struct cl_pool_device *device;
};

struct search {
	const cl_hearings *tasks;
	CL_VEC(struct candidate) candidates;
	CL_VEC(struct cl_claim_grant) grants; /* a stack */
	int64_t steps;
};

/* How far one task has come. */
struct progress {
	const struct cl_hearing *task;
	size_t first; /* its first grant */
	size_t claim, request;
	size_t from; /* a candidate: it takes its first device no earlier, or did take it there */
};

static void
drop(struct search *search, const struct cl_hearing *task)
{
	cl_count_grant(task, &search->grants.at[--search->grants.count], -1);
}

static bool
take(struct search *search, const struct cl_hearing *task, struct cl_claim_grant grant)
{
	CL_PUSH(search->grants, grant);
	cl_count_grant(task, &grant, 1);
	search->steps--;
	if (!cl_fault_of_grant(task, &grant))
		return true;
	drop(search, task);
	return false;
}

/* The smallest volume that will do, or else a new one. */
static bool
take_volume(struct search *search, const struct cl_hearing *task,
            const struct cl_volume_claim *claim)
{
	const struct cl_volume *best = NULL;
	int64_t steps = search->steps;

	CL_EACH (volume, task->sweep->model->volumes)
		if ((!best || volume->size < best->size) &&
		    take(search, task,
		         (struct cl_claim_grant){ claim->name, .volume = volume->name })) {
			drop(search, task);
			best = volume;
		}
	search->steps = steps - (int64_t)task->sweep->model->volumes.count / 64;
	return take(search, task,
	            (struct cl_claim_grant){ claim->name, .volume = best ? best->name : 0 });
}

static bool meet_next(struct search *, struct progress);

/* Tasks that are alike may take their first devices in order. */
static bool
start_next_task(struct search *search, struct progress done)
{
	const struct cl_hearing *next = done.task + 1;
	cl_claims claims = done.task->request->claims;

	if (next == search->tasks->at + search->tasks->count)
		return true;
	bool in_order = next->request == done.task->request && claims.count &&
	                claims.at->requests.count == 1;

	return meet_next(search, (struct progress){ next, search->grants.count,
	                                            .from = in_order ? done.from : 0 });
}

CL_ASCENDING(by_size, struct cl_volume_claim, size)

static bool
finish_task(struct search *search, struct progress at)
{
	CL_VEC(struct cl_volume_claim) claims = { 0 };
	struct cl_hearing hearing = *at.task;
	size_t devices = search->grants.count;

	CL_APPEND(claims, hearing.request->volumes);
	cl_sort(claims.at, claims.count, sizeof(*claims.at), by_size, NULL);
	bool done = CL_ALL(claim, claims, take_volume(search, at.task, claim));

	free(claims.at);
	if (done && search->grants.count > at.first)
		hearing.grants = (cl_grants){ search->grants.at + at.first,
			                      search->grants.count - at.first };
	done = done && cl_judge_grants(&hearing) && start_next_task(search, at);
	while (search->grants.count > devices)
		drop(search, at.task);
	return done;
}

/* Takes so many more devices for one alternative of the request in hand, and then goes on. */
static bool
pick(struct search *search, struct progress at, const struct cl_claim_request *request, size_t from,
     int64_t left)
{
	const struct cl_claim *claim = &at.task->request->claims.at[at.claim];
	const struct cl_claim_request *first = &claim->requests.at[at.request];
	bool done = false;

	if (left <= 0 && request->falls_back)
		return pick(search, at, first, 0, cl_devices_due(at.task, first) - 1);
	if (left <= 0) {
		at.request += CL_SUM(size_t, each, claim->requests, each->group == first->group);
		return meet_next(search, at);
	}
	for (size_t i = from;
	     !done && i + (size_t)left <= search->candidates.count && search->steps > 0; i++) {
		struct candidate each = search->candidates.at[i];

		if (!cl_request_selects(request, each.pool->driver, each.device))
			continue;
		at.from = search->grants.count == at.first ? i : at.from;
		if (take(search, at.task,
		         (struct cl_claim_grant){ claim->name, request->name, each.pool->name,
		                                  each.device->name, 0 })) {
			done = pick(search, at, request, i + 1, left - 1);
			drop(search, at.task);
		}
		if (request->falls_back)
			break;
	}
	return done;
}

static bool
meet_next(struct search *search, struct progress at)
{
	cl_claims claims = at.task->request->claims;

	if (at.claim < claims.count && at.request == claims.at[at.claim].requests.count) {
		at.claim++;
		at.request = 0;
	}
	if (at.claim == claims.count)
		return finish_task(search, at);
	const struct cl_claim *claim = &claims.at[at.claim];

	CL_EACH (each, claim->requests) {
		int64_t due = each->falls_back ? 1 : cl_devices_due(at.task, each);

		if (each->group == claim->requests.at[at.request].group && due <= CL_MAX_CLAIMED &&
		    pick(search, at, each, search->grants.count == at.first ? at.from : 0, due))
			return true;
	}
	return false;
}

static void
add_candidates(struct search *search, const struct cl_device_pool *pool, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	CL_EACH (device, pool->devices)
		if (cl_reaches(pool->nodes, &subject) && cl_reaches(device->nodes, &subject))
			CL_PUSH(search->candidates, (struct candidate){ pool, device });
}

enum cl_answer
cl_find_grants(const cl_hearings *tasks)
{
	const struct cl_model *model = tasks->at->sweep->model;
	const struct cl_node *node = &model->nodes.at[tasks->at->node];
	struct search search = { .tasks = tasks, .steps = SEARCH_STEPS };

	CL_EACH (pool, node->pools)
		add_candidates(&search, pool, node);
	CL_EACH (pool, model->device_pools)
		add_candidates(&search, pool, node);
	bool found = meet_next(&search, (struct progress){ .task = tasks->at });

	CL_FREE_ALL(search.candidates.at, search.grants.at);
	return found ? CL_YES : search.steps > 0 ? CL_NO : CL_MAYBE;
}
