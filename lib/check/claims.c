/*
 * Claims to devices and volumes. It makes no choice: it judges what each placement says that it was
 * granted, and doubts one that says nothing.
 */
#include "check/sweep.h"

/* A device or a volume, or a counter that devices draw on. */
struct thing {
	cl_id node; /* whose own it is, or CL_NONE */
	cl_sym pool, name;
	uint32_t is_counter;
};

struct claims {
	struct cl_counts users;  /* by thing: tasks with claims of their own, and shared claims */
	struct cl_counts shares; /* tasks, by thing and shared claim */
	struct cl_counts sizes;  /* by sort and shared claim: the things that it has */
	struct cl_counts tasks;  /* by shared claim to devices */
};

/* A grant, looked up. */
struct held {
	const struct cl_claim_grant *grant;
	struct thing thing;
	const struct cl_device_pool *pool; /* these two are NULL if it is none of the stream's */
	const struct cl_pool_device *device;
	bool is_shared, is_admin;
};

static uint64_t
key_of(struct thing thing, cl_sym claim)
{
	const uint32_t parts[] = { thing.node, thing.pool, thing.name, thing.is_counter, claim };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static struct thing
counter_of(struct thing device, const struct cl_attribute *counter)
{
	return (struct thing){ device.node, device.pool, counter->name, true };
}

static struct held
look_up(const struct cl_sweep *sweep, const struct cl_interval *interval,
        const struct cl_claim_grant *grant)
{
	const struct cl_request *request = cl_interval_job(sweep, interval)->request;
	const struct cl_claim_request *asked = cl_request_granted(request->claims, grant);
	cl_id common = cl_model_find(sweep->model, CL_KIND_DEVICE_POOL, grant->pool);
	struct held held = { grant,
		             { interval->entry.node, grant->pool,
		               grant->device ? grant->device : grant->volume, false },
		             CL_FIND(pool, cl_interval_node(sweep, interval)->pools,
		                     pool->name == grant->pool),
		             NULL,
		             cl_is_of_shared_claim(request, grant),
		             asked && asked->admin };

	if (!held.pool && (common != CL_NONE || !grant->device))
		held.thing.node = CL_NONE;
	if (!held.pool && common != CL_NONE)
		held.pool = &sweep->model->device_pools.at[common];
	if (held.pool)
		held.device = cl_device_granted((cl_device_pools){ held.pool, 1 }, grant);
	return held;
}

/* Returns by how much the count of things in use changes. */
static int
toggle(struct cl_counts *counts, uint64_t key, cl_sum change)
{
	cl_sum after = cl_counts_add(counts, key, change);

	return (after > 0) - (after - change > 0);
}

static void
use(struct claims *claims, struct thing thing, const struct cl_pool_device *device, cl_sum users)
{
	int change = toggle(&claims->users, key_of(thing, 0), users);

	if (device)
		CL_EACH (counter, device->consumes)
			cl_counts_add(&claims->users, key_of(counter_of(thing, counter), 0),
			              (cl_sum)change * counter->value);
}

static void
hold_from_outside(struct claims *claims, cl_id node, const struct cl_device_pool *pool)
{
	CL_EACH (device, pool->devices)
		if (device->held_by)
			use(claims, (struct thing){ node, pool->name, device->name, false }, device,
			    1);
}

static bool
open_claims(struct cl_sweep *sweep, void *state)
{
	if (!CL_ANY(interval, sweep->intervals,
	            interval->entry.grants ||
	                    cl_has_claims(cl_interval_job(sweep, interval)->request)))
		return false;
	CL_EACH (node, sweep->model->nodes)
		CL_EACH (pool, node->pools)
			hold_from_outside(state, (cl_id)(node - sweep->model->nodes.at), pool);
	CL_EACH (pool, sweep->model->device_pools)
		hold_from_outside(state, CL_NONE, pool);
	return true;
}

static void
count_claims(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	const struct cl_interval *interval = endpoint->interval;
	cl_sum tasks = (cl_sum)endpoint->sign * interval->entry.tasks;
	struct claims *claims = state;

	if (!interval->entry.grants || !cl_interval_node(sweep, interval))
		return;
	CL_EACH (claim, endpoint->job->request->claims)
		if (claim->shared)
			cl_counts_add(&claims->tasks, claim->name, tasks);
	CL_EACH (grant, *interval->entry.grants) {
		struct held held = look_up(sweep, interval, grant);
		cl_sum users = tasks;

		/* A shared claim never lets go of its volume. */
		if (held.is_shared && !grant->device && tasks < 0)
			continue;
		if (held.is_shared) {
			users = toggle(&claims->shares, key_of(held.thing, grant->claim), tasks);
			cl_counts_add(&claims->sizes, cl_pair(!grant->device, grant->claim), users);
		}
		if (held.thing.name && !held.is_admin)
			use(claims, held.thing, held.device, users);
	}
}

/* One interval under judgement. */
struct hearing {
	struct cl_sweep *sweep;
	struct claims *claims;
	const struct cl_interval *interval;
	const struct cl_request *request;
	const struct cl_node *node;
	cl_grants grants;
};

static void
blame(const struct hearing *hearing, cl_sym claim, cl_sym thing, const char *words)
{
	const struct cl_job *job = cl_interval_job(hearing->sweep, hearing->interval);

	if (words)
		cl_fault(hearing->sweep, hearing->interval,
		         cl_job_fault(job, "claims", cl_pair(claim, thing)),
		         "claim %s on node %s: %s%s%s", cl_name(claim),
		         cl_name(hearing->node->name), cl_name(thing), thing ? " " : "", words);
}

static const char *
overused(const struct hearing *hearing, const struct held *held)
{
	const struct claims *claims = hearing->claims;
	cl_sum own =
		CL_SUM(cl_sum, each, hearing->grants,
	               each->claim == held->grant->claim && !each->device == !held->grant->device);

	if (held->is_shared &&
	    cl_counts_get(&claims->sizes, cl_pair(!held->grant->device, held->grant->claim)) > own)
		return "is not what the claim's other users have";
	if (held->is_admin || !held->thing.name)
		return NULL;
	if (cl_counts_get(&claims->users, key_of(held->thing, 0)) > 1)
		return "is given to another claim too";
	if (held->device)
		CL_EACH (counter, held->pool->counters)
			if (CL_ANY(each, held->device->consumes, each->name == counter->name) &&
			    cl_counts_get(&claims->users, key_of(counter_of(held->thing, counter),
			                                         0)) > counter->value)
				return "overlaps other devices that are in use";
	return NULL;
}

static bool
is_in_reach(const struct hearing *hearing, const struct cl_device_pool *pool,
            const struct cl_pool_device *device)
{
	struct cl_subject node = cl_node_subject(hearing->node);

	return cl_reaches(pool->nodes, &node) && cl_reaches(device->nodes, &node);
}

static const char *
unsuited_device(const struct hearing *hearing, const struct held *held)
{
	const struct cl_claim_request *request =
		cl_request_granted(hearing->request->claims, held->grant);

	if (!held->device || !is_in_reach(hearing, held->pool, held->device))
		return "is no device that the node reaches";
	if (!request || !cl_request_selects(request, held->pool->driver, held->device))
		return "is not a device that it asks for";
	if (CL_ANY(taint, held->device->taints, !cl_tolerates(request->tolerate, taint)))
		return "has a taint that it does not tolerate";
	return NULL;
}

static const char *
unsuited_volume(const struct hearing *hearing, const struct cl_claim_grant *grant)
{
	const struct cl_volume_claim *claim =
		CL_FIND(each, hearing->request->volumes, each->name == grant->claim);
	cl_id id = cl_model_find(hearing->sweep->model, CL_KIND_VOLUME, grant->volume);
	const struct cl_volume *volume =
		id == CL_NONE ? NULL : &hearing->sweep->model->volumes.at[id];
	struct cl_subject node = cl_node_subject(hearing->node);

	if (!claim)
		return "is for no claim of the job's";
	if (!grant->volume)
		return claim->provision.count && cl_reaches(claim->provision, &node)
		               ? NULL
		               : "no volume can be made there";
	if (!volume || !cl_reaches(volume->nodes, &node))
		return "is no volume that the node reaches";
	if (volume->size < claim->size ||
	    !cl_selects(claim->match,
	                &(struct cl_subject){ .labels = volume->labels, .name = volume->name }))
		return "is not a volume that it asks for";
	return NULL;
}

static int64_t
selected_in(const struct hearing *hearing, const struct cl_claim_request *request,
            const struct cl_device_pool *pool)
{
	return CL_SUM(int64_t, device, pool->devices,
	              is_in_reach(hearing, pool, device) &&
	                      cl_request_selects(request, pool->driver, device));
}

static int64_t
devices_due(const struct hearing *hearing, const struct cl_claim_request *request)
{
	if (!request->all || !cl_is_understood(request))
		return request->count;
	return CL_SUM(int64_t, pool, hearing->node->pools, selected_in(hearing, request, pool)) +
	       CL_SUM(int64_t, pool, hearing->sweep->model->device_pools,
	              selected_in(hearing, request, pool));
}

static int64_t
devices_given(const struct hearing *hearing, const struct cl_claim *claim,
              const struct cl_claim_request *request)
{
	return CL_SUM(int64_t, grant, hearing->grants,
	              grant->claim == claim->name && grant->request == request->name);
}

static bool
breaks(const struct hearing *hearing, const struct cl_claim *claim,
       const struct cl_claim_match *match)
{
	const struct cl_attribute *last = NULL;

	CL_EACH (grant, hearing->grants) {
		const struct cl_claim_request *request =
			cl_request_granted((cl_claims){ claim, 1 }, grant);
		struct held held = look_up(hearing->sweep, hearing->interval, grant);

		if (!request || !held.device || !cl_match_binds(match, request))
			continue;
		const struct cl_attribute *its = cl_attribute_of(
			held.device->attributes, held.pool->driver, cl_name(match->attribute));

		if (!its || (last && (last->type != its->type || last->value != its->value)))
			return true;
		last = its;
	}
	return false;
}

/* What is wrong with the request whose first alternative this is, or NULL. */
static const char *
unmet(const struct hearing *hearing, const struct cl_claim *claim,
      const struct cl_claim_request *first)
{
	const struct cl_claim_request *met = NULL;
	int64_t total = 0;

	CL_EACH (each, claim->requests) {
		int64_t given =
			each->group == first->group ? devices_given(hearing, claim, each) : 0;

		if (given && met && !(met == first && each->falls_back && given == 1))
			return "is met in two ways";
		met = given ? each : met;
		total += given;
	}
	if (!met)
		return "is not met";
	met = met->falls_back ? first : met;
	/* A shared claim has all the devices that its first user reached. */
	return total == devices_due(hearing, met) || (claim->shared && met->all)
	               ? NULL
	               : "has the wrong number of devices";
}

static void
judge_claim(const struct hearing *hearing, const struct cl_claim *claim)
{
	CL_EACH (request, claim->requests)
		if (request == claim->requests.at || request[-1].group != request->group)
			blame(hearing, claim->name, request->group, unmet(hearing, claim, request));
	CL_EACH (match, claim->match)
		if (breaks(hearing, claim, match))
			blame(hearing, claim->name, match->attribute,
			      "is not the same on all its devices");
	if (CL_SUM(int, grant, hearing->grants, grant->claim == claim->name && grant->device) >
	    CL_MAX_CLAIMED)
		blame(hearing, claim->name, 0, "it has more devices than a claim can");
	if (claim->shared && cl_counts_get(&hearing->claims->tasks, claim->name) > CL_MAX_SHARERS)
		blame(hearing, claim->name, 0, "more tasks share it than can");
}

static void
judge_grants(const struct hearing *hearing)
{
	bool is_starting = cl_is_starting(hearing->sweep, hearing->interval);

	CL_EACH (grant, hearing->grants) {
		struct held held = look_up(hearing->sweep, hearing->interval, grant);
		const char *fault = overused(hearing, &held);
		/* One who joins a claim takes it as it is. */
		bool joins = held.is_shared && cl_counts_get(&hearing->claims->shares,
		                                             key_of(held.thing, grant->claim)) >
		                                       hearing->interval->entry.tasks;

		if (!fault && is_starting && !grant->device)
			fault = unsuited_volume(hearing, grant);
		else if (!fault && is_starting &&
		         !(joins && held.device && is_in_reach(hearing, held.pool, held.device)))
			fault = unsuited_device(hearing, &held);
		blame(hearing, grant->claim, held.thing.name, fault);
	}
	if (!is_starting)
		return;
	CL_EACH (claim, hearing->request->claims)
		judge_claim(hearing, claim);
	CL_EACH (claim, hearing->request->volumes)
		if (CL_SUM(int, grant, hearing->grants,
		           grant->claim == claim->name && !grant->device) != 1)
			blame(hearing, claim->name, 0, "it must have one volume");
}

static void
judge_claims(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	struct hearing hearing = {
		sweep, state, interval, job->request, cl_interval_node(sweep, interval), { 0 }
	};
	struct cl_fault doubt = cl_job_fault(job, "claims", 0);

	doubt.doubtful = true;
	if (hearing.node && interval->entry.grants) {
		hearing.grants = *interval->entry.grants;
		judge_grants(&hearing);
	} else if (hearing.node && cl_has_claims(job->request)) {
		cl_fault(sweep, interval, doubt,
		         "its placement on node %s does not say what its claims have",
		         cl_name(hearing.node->name));
	}
}

static void
close_claims(void *state)
{
	struct claims *claims = state;

	cl_counts_free(&claims->users);
	cl_counts_free(&claims->shares);
	cl_counts_free(&claims->sizes);
	cl_counts_free(&claims->tasks);
}

const struct cl_part cl_claim_part = {
	.state_size = sizeof(struct claims),
	.open = open_claims,
	.count = count_claims,
	.judge = judge_claims,
	.close = close_claims,
};
