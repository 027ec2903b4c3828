/* Whether the devices and volumes that some tasks have are free, and meet their claims. */
#include "check/claims.h"

struct thing {
	cl_id node; /* whose own it is, or CL_NONE */
	cl_sym pool, name;
	uint32_t is_counter;
};

/* A grant, looked up. */
struct held {
	struct thing thing;
	const struct cl_device_pool *pool; /* these two are NULL if it is none of the stream's */
	const struct cl_pool_device *device;
	bool is_shared, is_admin;
};

static const struct cl_node *
node_of(const struct cl_hearing *hearing)
{
	return &hearing->sweep->model->nodes.at[hearing->node];
}

static uint64_t
key_of(struct thing thing, cl_sym claim)
{
	const uint32_t parts[] = { thing.node, thing.pool, thing.name, thing.is_counter, claim };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static uint64_t
counter_key(struct thing device, const struct cl_attribute *counter)
{
	return key_of((struct thing){ device.node, device.pool, counter->name, true }, 0);
}

static struct held
look_up(const struct cl_hearing *hearing, const struct cl_claim_grant *grant)
{
	const struct cl_model *model = hearing->sweep->model;
	const struct cl_claim_request *asked = cl_request_granted(hearing->request->claims, grant);
	cl_id common = cl_model_find(model, CL_KIND_DEVICE_POOL, grant->pool);
	struct held held = { .thing = { hearing->node, grant->pool,
		                        grant->device ? grant->device : grant->volume, false },
		             .is_shared = cl_is_of_shared_claim(hearing->request, grant),
		             .is_admin = asked && asked->admin };

	if (grant->device && hearing->node != CL_NONE)
		held.pool = CL_FIND(pool, node_of(hearing)->pools, pool->name == grant->pool);
	if (!held.pool && (common != CL_NONE || !grant->device))
		held.thing.node = CL_NONE;
	if (!held.pool && common != CL_NONE)
		held.pool = &model->device_pools.at[common];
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

void
cl_count_grant(const struct cl_hearing *hearing, const struct cl_claim_grant *grant, cl_sum tasks)
{
	struct cl_claim_counts *counts = hearing->counts;
	struct held held = look_up(hearing, grant);
	cl_sum users = tasks;

	if (held.is_shared) {
		users = toggle(&counts->shares, key_of(held.thing, grant->claim), tasks);
		cl_counts_add(&counts->sizes, cl_pair(!grant->device, grant->claim), users);
	}
	if (!held.thing.name || held.is_admin)
		return;
	int change = toggle(&counts->users, key_of(held.thing, 0), users);

	if (held.device)
		CL_EACH (counter, held.device->consumes)
			cl_counts_add(&counts->users, counter_key(held.thing, counter),
			              (cl_sum)change * counter->value);
}

/* One who only watches a device needs counters for it while it is chosen, and holds none after. */
static const char *
overused(const struct cl_hearing *hearing, const struct held *held, bool is_choosing)
{
	const struct cl_counts *users = &hearing->counts->users;

	if (held->thing.name && !held->is_admin && cl_counts_get(users, key_of(held->thing, 0)) > 1)
		return "is given to another claim too";
	if (!held->device || (held->is_admin && !is_choosing))
		return NULL;
	CL_EACH (own, held->device->consumes) {
		const struct cl_attribute *counter =
			CL_FIND(each, held->pool->counters, each->name == own->name);

		if (cl_counts_get(users, counter_key(held->thing, own)) +
		            (held->is_admin ? own->value : 0) >
		    counter->value)
			return "overlaps other devices that are in use";
	}
	return NULL;
}

static bool
is_in_reach(const struct cl_hearing *hearing, const struct cl_device_pool *pool,
            const struct cl_pool_device *device)
{
	struct cl_subject node = cl_node_subject(node_of(hearing));

	return cl_reaches(pool->nodes, &node) && cl_reaches(device->nodes, &node);
}

/* One who joins a claim takes it as it is. */
static const char *
unsuited_device(const struct cl_hearing *hearing, const struct cl_claim_grant *grant,
                const struct held *held, bool joins)
{
	const struct cl_claim_request *request =
		cl_request_granted(hearing->request->claims, grant);

	if (held->device ? !is_in_reach(hearing, held->pool, held->device) : !joins)
		return "is no device that the node reaches";
	if (joins)
		return NULL;
	if (!request || !cl_request_selects(request, held->pool->driver, held->device))
		return "is not a device that it asks for";
	if (CL_ANY(taint, held->device->taints, !cl_tolerates(request->tolerate, taint)))
		return "has a taint that it does not tolerate";
	return NULL;
}

static const char *
unsuited_volume(const struct cl_hearing *hearing, const struct cl_claim_grant *grant, bool joins)
{
	const struct cl_volume_claim *claim =
		CL_FIND(each, hearing->request->volumes, each->name == grant->claim);
	cl_id id = cl_model_find(hearing->sweep->model, CL_KIND_VOLUME, grant->volume);
	const struct cl_volume *volume =
		id == CL_NONE ? NULL : &hearing->sweep->model->volumes.at[id];
	struct cl_subject node = cl_node_subject(node_of(hearing));

	if (!claim)
		return "is for no claim of the job's";
	if (!grant->volume)
		return claim->provision.count && cl_reaches(claim->provision, &node)
		               ? NULL
		               : "no volume can be made there";
	if (!volume || !cl_reaches(volume->nodes, &node))
		return "is no volume that the node reaches";
	if (!joins && (volume->size < claim->size ||
	               !cl_selects(claim->match, &(struct cl_subject){ .labels = volume->labels,
	                                                               .name = volume->name })))
		return "is not a volume that it asks for";
	return NULL;
}

static bool
has_more_than(const struct cl_hearing *hearing, const struct cl_claim_grant *grant, cl_sum own)
{
	return cl_is_of_shared_claim(hearing->request, grant) &&
	       cl_counts_get(&hearing->counts->sizes, cl_pair(!grant->device, grant->claim)) > own;
}

#define NOT_THE_SAME "is not what the claim's other users have"

const char *
cl_fault_of_grant(const struct cl_hearing *hearing, const struct cl_claim_grant *grant)
{
	struct held held = look_up(hearing, grant);
	bool joins = held.is_shared &&
	             cl_counts_get(&hearing->counts->shares, key_of(held.thing, grant->claim)) >
	                     hearing->tasks;
	const char *fault =
		overused(hearing, &held, hearing->is_starting && !joins && !hearing->blamed);

	if (!fault && !grant->device && has_more_than(hearing, grant, 1))
		return NOT_THE_SAME;
	if (fault || !hearing->is_starting)
		return fault;
	return grant->device ? unsuited_device(hearing, grant, &held, joins)
	                     : unsuited_volume(hearing, grant, joins);
}

static int64_t
selected_in(const struct cl_hearing *hearing, const struct cl_claim_request *request,
            const struct cl_device_pool *pool)
{
	return CL_SUM(int64_t, device, pool->devices,
	              is_in_reach(hearing, pool, device) &&
	                      cl_request_selects(request, pool->driver, device));
}

int64_t
cl_devices_due(const struct cl_hearing *hearing, const struct cl_claim_request *request)
{
	if (!request->all || !cl_is_understood(request))
		return request->count;
	int64_t due = CL_SUM(int64_t, pool, node_of(hearing)->pools,
	                     selected_in(hearing, request, pool)) +
	              CL_SUM(int64_t, pool, hearing->sweep->model->device_pools,
	                     selected_in(hearing, request, pool));

	return CL_MAX(due, 1);
}

/* For the request of that name, or with 0 for any. */
static int64_t
devices_given(const struct cl_hearing *hearing, cl_sym claim, cl_sym request)
{
	return CL_SUM(int64_t, grant, hearing->grants,
	              grant->claim == claim && grant->device &&
	                      (!request || grant->request == request));
}

static bool
breaks(const struct cl_hearing *hearing, const struct cl_claim *claim,
       const struct cl_claim_match *match)
{
	const struct cl_attribute *last = NULL;

	CL_EACH (grant, hearing->grants) {
		const struct cl_claim_request *request =
			cl_request_granted((cl_claims){ claim, 1 }, grant);
		struct held held = look_up(hearing, grant);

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
unmet(const struct cl_hearing *hearing, const struct cl_claim *claim,
      const struct cl_claim_request *first)
{
	const struct cl_claim_request *met = NULL;
	int64_t total = 0;

	CL_EACH (each, claim->requests) {
		int64_t given = each->group == first->group
		                        ? devices_given(hearing, claim->name, each->name)
		                        : 0;

		if (given && met && !(met == first && each->falls_back && given == 1))
			return "is met in two ways";
		met = given ? each : met;
		total += given;
	}
	if (!met)
		return "is not met";
	met = met->falls_back ? first : met;
	/* A shared claim has all the devices that its first user reached. */
	return total == cl_devices_due(hearing, met) || (claim->shared && met->all)
	               ? NULL
	               : "has the wrong number of devices";
}

/* Returns whether there is nothing to say. */
static bool
blame(const struct cl_hearing *hearing, cl_sym claim, cl_sym thing, const char *words)
{
	if (words && hearing->blamed)
		cl_fault(hearing->sweep, hearing->blamed,
		         cl_job_fault(cl_interval_job(hearing->sweep, hearing->blamed), "claims",
		                      cl_pair(claim, thing)),
		         "claim %s on node %s: %s%s%s", cl_name(claim),
		         cl_name(node_of(hearing)->name), cl_name(thing), thing ? " " : "", words);
	return !words;
}

static bool
judge_claim(const struct cl_hearing *hearing, const struct cl_claim *claim)
{
	bool sound = true;

	CL_EACH (request, claim->requests)
		if (request == claim->requests.at || request[-1].group != request->group)
			sound &= blame(hearing, claim->name, request->group,
			               unmet(hearing, claim, request));
	CL_EACH (match, claim->match)
		if (breaks(hearing, claim, match))
			sound = blame(hearing, claim->name, match->attribute,
			              "is not the same on all its devices");
	if (devices_given(hearing, claim->name, 0) > CL_MAX_CLAIMED)
		return blame(hearing, claim->name, 0, "it has more devices than a claim can");
	if (claim->shared && cl_counts_get(&hearing->counts->tasks, claim->name) > CL_MAX_SHARERS)
		return blame(hearing, claim->name, 0, "more tasks share it than can");
	return sound;
}

bool
cl_judge_grants(const struct cl_hearing *hearing)
{
	bool sound = true;

	CL_EACH (grant, hearing->grants) {
		const char *fault = cl_fault_of_grant(hearing, grant);

		if (!fault && grant->device &&
		    has_more_than(hearing, grant, devices_given(hearing, grant->claim, 0)))
			fault = NOT_THE_SAME;
		if (!fault && grant->device &&
		    CL_SUM(int, each, hearing->grants,
		           each->claim == grant->claim && each->pool == grant->pool &&
		                   each->device == grant->device) > 1)
			fault = "is listed twice";
		sound &= blame(hearing, grant->claim, grant->device ? grant->device : grant->volume,
		               fault);
	}
	if (!hearing->is_starting)
		return sound;
	CL_EACH (claim, hearing->request->claims)
		sound &= judge_claim(hearing, claim);
	CL_EACH (claim, hearing->request->volumes)
		if (CL_SUM(int, grant, hearing->grants,
		           grant->claim == claim->name && !grant->device) != 1)
			sound = blame(hearing, claim->name, 0, "it must have one volume");
	return sound;
}
