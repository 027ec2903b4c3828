#include "stages/preempt/victims.h"

#include "ledger/life.h"
#include "ledger/outage.h"
#include "ledger/watch.h"
#include "stages/preempt/policy.h"

/* A gang as it was at one version of the ledger. */
struct cl_gang_facts {
	uint64_t version;
	int64_t surplus;
	bool may_fall;
	struct cl_victim whole;
};

/* The nodes whose victims were listed while a gang or a budget was in one state. */
struct cl_dependents {
	uint64_t state;
	int64_t most_tasks; /* that one of the nodes could draw on the budget */
	cl_id_vec nodes;
};

/* An allocation that has come to a node, or with its hash negated, one that has gone. */
struct cl_alloc_mark {
	uint64_t hash;
	cl_id job;
};

void
cl_freeable_add(struct cl_freeable *freeable, const struct cl_victim *victim)
{
	double per_lost = 1 / ((double)victim->lost + 1e-30),
	       per_task = 1 / (victim->tasks + 1e-30);

	for (size_t r = 0; r < CL_TRACKED; r++) {
		double frees = (double)victim->frees[r];

		freeable->frees[r] += frees;
		freeable->by_lost[r] = CL_MAX(freeable->by_lost[r], frees * per_lost);
		freeable->by_tasks[r] = CL_MAX(freeable->by_tasks[r], frees * per_task);
	}
	if (victim->loss >= CL_SHRINK) {
		freeable->priority = victim->priority;
		freeable->least_lost = CL_MIN(freeable->least_lost, victim->lost);
	}
}

static void
track(struct cl_victim_index *index, size_t resource)
{
	for (size_t i = 0; i < index->width; i++)
		if (index->resources[i] == resource)
			return;
	if (index->width < CL_TRACKED && resource < index->ledger->columns.count &&
	    index->ledger->columns.at[resource].free)
		index->resources[index->width++] = resource;
}

/* The ledger's journal would not do, since it leaves out plans. */
static void
mark_changed(struct cl_victim_index *index, cl_id node)
{
	index->stamps[node] = 0;
	if (!index->nodes[node].has_changed)
		CL_PUSH(index->changed, node);
	index->nodes[node].has_changed = true;
}

static void
note_change(void *context, const struct cl_alloc *alloc, int sign)
{
	struct cl_victim_index *index = context;
	struct cl_node_victims *node_victims = &index->nodes[alloc->node];
	size_t count = node_victims->changes.count;

	mark_changed(index, alloc->node);
	if (!node_victims->is_listed)
		return;
	uint64_t facts[] = { cl_pair(alloc->job, (uint32_t)alloc->tasks), alloc->devices,
		             alloc->planned + 2U * alloc->leaving, (uint64_t)alloc->when.start,
		             (uintptr_t)alloc->grants };
	uint64_t hash = cl_hash(facts, sizeof(facts)) * (uint64_t)sign;

	if (count && node_victims->changes.at[count - 1].hash == -hash)
		node_victims->changes.count--;
	else
		CL_PUSH(node_victims->changes, (struct cl_alloc_mark){ hash, alloc->job });
}

void
cl_victim_index_open(struct cl_victim_index *index, cl_ids queue)
{
	cl_ledger *ledger = index->ledger;

	index->budgets = cl_budgets_open(ledger);
	index->nodes = cl_calloc(ledger->node_count + 1, sizeof(*index->nodes));
	index->stamps = cl_calloc(ledger->node_count + 1, sizeof(*index->stamps));
	cl_watch_allocs(ledger, note_change, index);
	CL_EXTEND(index->job_bits, cl_words(ledger->model->jobs.count));
	CL_EXTEND(index->listed_tasks, ledger->model->jobs.count);
	CL_EXTEND(index->gangs, ledger->model->gangs.count);
	CL_EXTEND(index->dependents, ledger->model->gangs.count + ledger->model->budgets.count);
	CL_EACH (job, queue) {
		cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, *job)->request);

		CL_EACH (need, needs)
			if (need->resource != CL_PODS)
				track(index, need->resource);
	}
	track(index, CL_PODS);
}

void
cl_victim_index_close(struct cl_victim_index *index)
{
	if (!index->nodes)
		return;
	cl_watch_allocs(index->ledger, NULL, NULL);
	for (size_t node = 0; node < index->ledger->node_count; node++) {
		struct cl_node_victims *each = &index->nodes[node];

		if (each->store)
			CL_FREE_ALL(each->store, each->key_store, each->levels.at, each->changes.at,
			            each->loose.at);
	}
	cl_budgets_close(index->budgets);
	CL_EACH (dependents, index->dependents)
		free(dependents->nodes.at);
	CL_FREE_ALL(index->nodes, index->stamps, index->dependents.at, index->touched.at,
	            index->gangs.at, index->jobs.at, index->job_bits.at, index->fresh.at,
	            index->head.at, index->listed_tasks.at, index->changed.at);
}

static void
add_needs(const struct cl_victim_index *index, cl_id job, int64_t tasks, bool per_node,
          cl_qty *sums)
{
	cl_needs needs = cl_needs_of(index->ledger, cl_job_at(index->ledger, job)->request);

	CL_EACH (need, needs)
		for (size_t i = 0; i < index->width; i++)
			if (index->resources[i] == need->resource)
				sums[i] = cl_capped((cl_sum)need->per_task * tasks + sums[i] +
				                    (per_node ? need->per_node : 0));
}

void
cl_tracked_needs(const struct cl_victim_index *index, cl_id job, int64_t tasks, bool per_node,
                 cl_qty needs[CL_TRACKED])
{
	memset(needs, 0, CL_TRACKED * sizeof(*needs));
	add_needs(index, job, tasks, per_node, needs);
}

bool
cl_is_cooling(const struct cl_victim_index *index, cl_id job)
{
	const struct cl_extra *extra = cl_job_at(index->ledger, job)->extra;

	return index->cooldown && extra->evictions.count &&
	       cl_after(extra->evictions.at[extra->evictions.count - 1].time, index->cooldown) >
	               index->ledger->now;
}

bool
cl_is_uninterruptible(const struct cl_job *job)
{
	return job->constraints->daemon || job->lifecycle->interrupt == CL_NEVER;
}

void
cl_cost_victim(const struct cl_victim_index *index, struct cl_victim *victim)
{
	cl_sum each = (cl_sum)cl_work_at_risk(index->ledger, victim->job) +
	              cl_job_at(index->ledger, victim->job)->lifecycle->restart_cost;

	victim->lost = cl_capped(each * victim->tasks);
	victim->guarded =
		cl_budget_in_the_way(index->budgets, victim->job, victim->tasks) != CL_NONE;
}

bool
cl_is_immune(const struct cl_victim_index *index, cl_id id)
{
	const struct cl_job *job = cl_job_at(index->ledger, id);

	return index->policy->is_immune(job) || cl_is_cooling(index, id) ||
	       (index->min_runtime && job->start != CL_UNSET &&
	        cl_after(job->start, index->min_runtime) > index->ledger->now);
}

static struct cl_victim
victim_of(const struct cl_victim_index *index, cl_id id, cl_id node, enum cl_loss loss,
          int64_t tasks)
{
	const cl_ledger *ledger = index->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_victim victim = { .job = id,
		                    .node = node,
		                    .loss = (uint8_t)loss,
		                    .priority = job->priority,
		                    .tenant = cl_tenant_of(ledger, id) };

	if (loss < CL_SHRINK)
		return victim;
	victim.tasks = (int32_t)tasks;
	victim.jobs = loss != CL_SHRINK;
	victim.wait = job->lifecycle->grace;
	if (index->policy->cost)
		index->policy->cost(index, &victim);
	return victim;
}

static void
add_member(const struct cl_victim_index *index, struct cl_gang_facts *facts, cl_id member)
{
	struct cl_victim more = victim_of(index, member, CL_NONE, CL_STOP_GANG,
	                                  cl_held_tasks(index->ledger, member, false));
	struct cl_victim *whole = &facts->whole;

	facts->may_fall &= !cl_is_immune(index, member);
	if (!whole->jobs) {
		*whole = more;
		return;
	}
	whole->priority = CL_MAX(whole->priority, more.priority);
	whole->tasks = (int32_t)CL_MIN((int64_t)whole->tasks + more.tasks, INT32_MAX);
	whole->jobs++;
	whole->lost = cl_capped((cl_sum)whole->lost + more.lost);
	whole->wait = CL_MAX(whole->wait, more.wait);
	whole->guarded |= more.guarded;
}

static const struct cl_gang_facts *
facts_of(struct cl_victim_index *index, cl_id gang)
{
	const cl_ledger *ledger = index->ledger;
	struct cl_gang_facts *facts = &index->gangs.at[gang];

	if (cl_is_current(ledger, facts->version))
		return facts;
	*facts = (struct cl_gang_facts){ .version = ledger->version,
		                         .surplus = cl_gang_surplus(ledger, gang),
		                         .may_fall = true };
	CL_EACH (member, ledger->model->gangs.at[gang].members)
		if (cl_job_at(ledger, *member)->state == CL_RUNNING &&
		    cl_is_entered(ledger, *member))
			add_member(index, facts, *member);
	return facts;
}

/* What a loss frees: the job's allocations of that kind, or its whole gang's. */
static void
count_frees(const struct cl_victim_index *index, struct cl_victim *victim)
{
	const cl_ledger *ledger = index->ledger;
	cl_id gang = victim->loss == CL_STOP || victim->loss == CL_AWAIT
	                     ? CL_NONE
	                     : cl_job_at(ledger, victim->job)->gang;
	bool planned = victim->loss == CL_DROP_PLAN, leaving = victim->loss == CL_AWAIT;

	if (gang == CL_NONE) {
		CL_EACH_JOB_ALLOC (alloc, ledger, victim->job) {
			if (alloc->planned != planned || alloc->leaving != leaving)
				continue;
			if (leaving)
				victim->wait = CL_MAX(victim->wait, alloc->when.end - ledger->now);
			if (victim->node == CL_NONE || alloc->node == victim->node)
				add_needs(index, alloc->job, alloc->tasks, true, victim->frees);
		}
	} else if (victim->node != CL_NONE) {
		CL_EACH_NODE_ALLOC (alloc, ledger, victim->node)
			if (cl_job_at(ledger, alloc->job)->gang == gang &&
			    alloc->planned == planned && !alloc->leaving)
				add_needs(index, alloc->job, alloc->tasks, true, victim->frees);
	} else {
		for (size_t i = 0; i < index->width; i++)
			victim->frees[i] = CL_MOST_SUM >> 20;
	}
}

/* Members of a gang offer the same loss, and one offer is enough. */
static void
offer(const struct cl_victim_index *index, struct cl_victim victim, cl_victims *victims)
{
	cl_id gang = cl_job_at(index->ledger, victim.job)->gang;

	if (gang != CL_NONE && victim.loss != CL_STOP && victim.loss != CL_AWAIT)
		CL_EACH (other, *victims)
			if (other->loss == victim.loss &&
			    cl_job_at(index->ledger, other->job)->gang == gang)
				return;
	count_frees(index, &victim);
	CL_PUSH(*victims, victim);
}

/* In lots of 1, 2, 4 and so on, of which some add up to any number of tasks. */
static void
offer_tasks(const struct cl_victim_index *index, const struct cl_alloc *alloc, int64_t spare,
            cl_victims *victims)
{
	int64_t left = CL_MIN(spare, alloc->tasks);

	for (int64_t lot = 1; left > 0; left -= lot, lot *= 2) {
		struct cl_victim victim =
			victim_of(index, alloc->job, alloc->node, CL_SHRINK, CL_MIN(lot, left));

		victim.devices = alloc->devices;
		victim.grants = alloc->grants;
		victim.slot = alloc->slot;
		add_needs(index, alloc->job, victim.tasks, true, victim.frees);
		CL_PUSH(*victims, victim);
	}
}

static int
by_place(const void *first, const void *second, void *unused)
{
	const struct cl_victim *a = first, *b = second;

	CL_ORDER_BY(a->node, b->node);
	CL_ORDER_BY(a->devices, b->devices);
	CL_ORDER_BY(a->slot, b->slot);
	return cl_grants_compare(a->grants, b->grants);
}

static void
offer_running(struct cl_victim_index *index, cl_id id, cl_id node, cl_victims *victims)
{
	const cl_ledger *ledger = index->ledger;
	cl_id gang = cl_job_at(ledger, id)->gang;
	const struct cl_gang_facts *facts = gang == CL_NONE ? NULL : facts_of(index, gang);
	int64_t held = cl_held_tasks(ledger, id, false);
	int64_t spare = cl_spare_tasks(ledger, id, facts ? facts->surplus : CL_UNLIMITED);
	size_t first = victims->count;

	if (!held || cl_is_immune(index, id))
		return;
	if (node != CL_NONE && !facts && cl_job_at(ledger, id)->min >= 0 &&
	    !index->listed_tasks.at[id])
		index->listed_tasks.at[id] = (int32_t)held;
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (spare && !alloc->planned && !alloc->leaving &&
		    (node == CL_NONE || alloc->node == node))
			offer_tasks(index, alloc, CL_MIN(spare, held - 1), victims);
	/* The order of allocations tells how they were taken, which a stream does not record. */
	if (victims->count > first)
		cl_sort(victims->at + first, victims->count - first, sizeof(*victims->at), by_place,
		        NULL);
	if (!facts || spare == held)
		offer(index, victim_of(index, id, node, CL_STOP, held), victims);
	if (facts && facts->may_fall) {
		struct cl_victim whole = facts->whole;

		whole.node = node;
		offer(index, whole, victims);
	}
}

void
cl_victims_of_job(struct cl_victim_index *index, cl_id id, cl_id node, cl_victims *victims)
{
	bool planned = false, leaving = false, staying = false;
	enum cl_state state = cl_job_at(index->ledger, id)->state;

	CL_EACH_JOB_ALLOC (alloc, index->ledger, id)
		if (node == CL_NONE || alloc->node == node)
			*(alloc->planned ? &planned : alloc->leaving ? &leaving : &staying) = true;
	if (leaving)
		offer(index, victim_of(index, id, node, CL_AWAIT, 0), victims);
	if (planned)
		offer(index, victim_of(index, id, node, CL_DROP_PLAN, 0), victims);
	if (staying && state == CL_RUNNING)
		offer_running(index, id, node, victims);
	else if (staying && (state == CL_ASSIGNED || state == CL_ADMITTED))
		offer(index, victim_of(index, id, node, CL_REVOKE, 0), victims);
}

static int
compare_victims(const void *first, const void *second)
{
	const struct cl_victim *a = first, *b = second;

	if ((a->loss < CL_SHRINK) != (b->loss < CL_SHRINK))
		return CL_COMPARE(a->loss, b->loss);
	CL_ORDER_BY(a->priority, b->priority);
	CL_ORDER_BY(a->lost, b->lost);
	CL_ORDER_BY(a->job, b->job);
	CL_ORDER_BY(a->loss, b->loss);
	CL_ORDER_BY(a->devices, b->devices);
	if (a->grants != b->grants)
		return cl_grants_compare(a->grants, b->grants);
	return a->slot != b->slot ? CL_COMPARE(a->slot, b->slot) : CL_COMPARE(a->tasks, b->tasks);
}

cl_levels
cl_levels_of(struct cl_victim_index *index, cl_id node)
{
	struct cl_node_victims *node_victims = &index->nodes[node];
	struct cl_freeable freeable = CL_NOTHING_FREEABLE;

	if (node_victims->levels.count)
		return (cl_levels){ node_victims->levels.at, node_victims->levels.count };
	CL_EACH (victim, node_victims->victims) {
		if (victim->loss < CL_SHRINK || victim->guarded)
			continue;
		node_victims->levels.count -=
			node_victims->levels.count && freeable.priority == victim->priority;
		cl_freeable_add(&freeable, victim);
		CL_PUSH(node_victims->levels, freeable);
	}
	return (cl_levels){ node_victims->levels.at, node_victims->levels.count };
}

static struct cl_dependents *
budget_dependents(const struct cl_victim_index *index, cl_id budget)
{
	return &index->dependents.at[index->gangs.count + budget];
}

static uint64_t
gang_state(struct cl_victim_index *index, cl_id gang)
{
	const struct cl_gang_facts *facts = facts_of(index, gang);
	const int64_t parts[] = { facts->surplus, facts->whole.jobs, facts->whole.tasks,
		                  facts->whole.lost };

	return cl_hash(parts, sizeof(parts));
}

/* A budget that no one node can use up is as good as full. */
static uint64_t
budget_state(const struct cl_victim_index *index, cl_id budget)
{
	int64_t left = cl_budget_left(index->budgets, budget);

	return left >= budget_dependents(index, budget)->most_tasks ? UINT64_MAX
	                                                            : (uint64_t)CL_MAX(left, 0);
}

static void
add_dependent(struct cl_dependents *dependents, uint64_t state, cl_id node)
{
	dependents->state = state;
	if (!dependents->nodes.count || dependents->nodes.at[dependents->nodes.count - 1] != node)
		CL_PUSH(dependents->nodes, node);
}

/* What the victims on a node cost depends on their gangs and budgets, which reach other nodes. */
static void
note_dependencies(struct cl_victim_index *index, const cl_victim_list *victims, cl_id node)
{
	int64_t tasks = 0;

	CL_EACH (victim, *victims)
		tasks += CL_MAX(victim->tasks, 1);
	CL_EACH (victim, *victims) {
		cl_id gang = cl_job_at(index->ledger, victim->job)->gang;
		cl_ids members = cl_group_of(index->ledger, &victim->job);

		if (gang != CL_NONE)
			add_dependent(&index->dependents.at[gang], gang_state(index, gang), node);
		for (size_t i = 0; index->ledger->model->budgets.count && i < members.count; i++) {
			cl_ids budgets = cl_budgets_of(index->budgets, members.at[i]);

			CL_EACH (budget, budgets) {
				struct cl_dependents *dependents =
					budget_dependents(index, *budget);

				dependents->most_tasks = CL_MAX(dependents->most_tasks, tasks);
				add_dependent(dependents, budget_state(index, *budget), node);
			}
		}
	}
}

static void
unlist(struct cl_victim_index *index, cl_id node)
{
	mark_changed(index, node);
	index->nodes[node].is_listed = false;
}

static void
check_dependents(struct cl_victim_index *index, struct cl_dependents *dependents, uint64_t state)
{
	if (state == dependents->state)
		return;
	CL_EACH (node, dependents->nodes)
		unlist(index, *node);
	dependents->nodes.count = 0;
}

/* What an elastic job can spare on one node, and loses if it stops, depends on all its nodes. */
static void
check_elastic(struct cl_victim_index *index, cl_id job)
{
	int32_t *listed = &index->listed_tasks.at[job];
	int64_t held = *listed ? cl_held_tasks(index->ledger, job, false) : 0;

	if (!held || held == *listed)
		return;
	CL_EACH_JOB_ALLOC (alloc, index->ledger, job)
		if (alloc->node != CL_NONE)
			unlist(index, alloc->node);
	*listed = (int32_t)held;
}

bool
cl_victim_index_follow(struct cl_victim_index *index, cl_id_vec *changed)
{
	CL_EACH (job, index->touched) {
		cl_id gang = cl_job_at(index->ledger, *job)->gang;
		cl_ids budgets = cl_budgets_of(index->budgets, *job);

		check_elastic(index, *job);
		if (gang != CL_NONE)
			check_dependents(index, &index->dependents.at[gang],
			                 gang_state(index, gang));
		CL_EACH (budget, budgets)
			check_dependents(index, budget_dependents(index, *budget),
			                 budget_state(index, *budget));
	}
	index->touched.count = 0;
	if (!CL_CACHING)
		memset(index->stamps, 0, index->ledger->node_count * sizeof(*index->stamps));
	CL_EACH (node, index->changed)
		index->nodes[*node].has_changed = false;
	if (changed)
		CL_APPEND(*changed, index->changed);
	index->changed.count = 0;
	return CL_CACHING;
}

int64_t
cl_victim_index_spend(struct cl_victim_index *index, cl_id job, int64_t tasks)
{
	if (index->dependents.count || index->listed_tasks.at[job])
		CL_PUSH(index->touched, job);
	return cl_budgets_spend(index->budgets, job, tasks);
}

/* Whether the job's victims on the node depend on more than what it holds there. */
static bool
is_loose(const cl_ledger *ledger, cl_id id, cl_id node)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	int64_t tasks = 0;

	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		tasks += alloc->node == node && !alloc->planned ? alloc->tasks : 0;
	return tasks && (tasks != job->tasks || job->state <= CL_ASSIGNED);
}

/* Sets jobs to those whose victims are to be listed anew, and fresh to these victims, in order. */
static void
list_fresh(struct cl_victim_index *index, struct cl_node_victims *node_victims, cl_id node)
{
	index->jobs.count = index->fresh.count = 0;
	if (node_victims->is_listed) {
		CL_APPEND(index->jobs, node_victims->loose);
		CL_EACH (change, node_victims->changes)
			CL_PUSH(index->jobs, change->job);
	} else {
		node_victims->victims.count = 0;
		CL_EACH_NODE_ALLOC (alloc, index->ledger, node)
			CL_PUSH(index->jobs, alloc->job);
	}
	cl_sort_ids(&index->jobs);
	node_victims->loose.count = 0;
	CL_EACH (job, index->jobs) {
		cl_victims_of_job(index, *job, node, &index->fresh);
		if (is_loose(index->ledger, *job, node))
			CL_PUSH(node_victims->loose, *job);
	}
	node_victims->has_preemptor =
		CL_ANY(job, node_victims->loose, cl_is_waiting(cl_job_at(index->ledger, *job)));
	CL_SORT(index->fresh, compare_victims);
}

/* Merges the fresh victims with the old ones as far as any differ. Returns how far that is. */
static size_t
merge_head(struct cl_victim_index *index, const struct cl_node_victims *node_victims)
{
	cl_victim_list old = node_victims->victims;
	uint64_t *renewed = index->job_bits.at;
	size_t last = old.count, at = 0;

	CL_EACH (job, index->jobs)
		cl_bit_set(renewed, *job);
	while (last && !cl_bit(renewed, node_victims->keys[last - 1].job))
		last--;
	index->head.count = 0;
	for (size_t next = 0; at < last || next < index->fresh.count;) {
		if (next < index->fresh.count &&
		    (at == old.count || compare_victims(&index->fresh.at[next], &old.at[at]) < 0))
			CL_PUSH(index->head, index->fresh.at[next++]);
		else if (!cl_bit(renewed, old.at[at++].job))
			CL_PUSH(index->head, old.at[at - 1]);
	}
	CL_EACH (job, index->jobs)
		cl_bit_clear(renewed, *job);
	return at;
}

/* Puts the head in the place of that many of the first victims. */
static void
replace_head(struct cl_node_victims *node_victims, size_t replaced, cl_victims *head)
{
	size_t count = head->count + node_victims->victims.count - replaced;

	if (count > node_victims->room || !node_victims->store) {
		while (head->count < count)
			CL_PUSH(*head, node_victims->victims.at[replaced++]);
		node_victims->room = count + count / 16 + 1;
		CL_FREE_ALL(node_victims->store, node_victims->key_store);
		node_victims->store = cl_resize(NULL, node_victims->room, sizeof(struct cl_victim));
		node_victims->key_store =
			cl_resize(NULL, node_victims->room, sizeof(struct cl_victim_key));
	}
	struct cl_victim *victims = node_victims->store + (node_victims->room - count);
	struct cl_victim_key *keys = node_victims->key_store + (node_victims->room - count);

	node_victims->victims = (cl_victim_list){ victims, count };
	node_victims->keys = keys;
	CL_EACH (victim, *head) {
		*victims++ = *victim;
		*keys++ = (struct cl_victim_key){ victim->priority, victim->tenant, victim->job };
	}
}

static bool
is_coming(const cl_ledger *ledger, const struct cl_alloc *alloc)
{
	const struct cl_plan *plan = cl_job_at(ledger, alloc->job)->extra->plan;

	return alloc->planned && plan && plan->victims.count;
}

/* Adds what the plans of a victim, or of its gang, take on its node if they wait for evictions. */
static void
add_coming(const struct cl_victim_index *index, const struct cl_victim *victim, cl_qty *coming)
{
	cl_id gang = cl_job_at(index->ledger, victim->job)->gang;

	if (gang == CL_NONE) {
		CL_EACH_JOB_ALLOC (alloc, index->ledger, victim->job)
			if (alloc->node == victim->node && is_coming(index->ledger, alloc))
				add_needs(index, alloc->job, alloc->tasks, false, coming);
		return;
	}
	CL_EACH_NODE_ALLOC (alloc, index->ledger, victim->node)
		if (cl_job_at(index->ledger, alloc->job)->gang == gang &&
		    is_coming(index->ledger, alloc))
			add_needs(index, alloc->job, alloc->tasks, false, coming);
}

/* Reads the victims that stop no task. */
static void
sum_free(const struct cl_victim_index *index, struct cl_node_victims *node_victims, cl_id node)
{
	const cl_ledger *ledger = index->ledger;
	cl_qty coming[CL_TRACKED] = { 0 }, going[CL_TRACKED] = { 0 };

	node_victims->first_running = 0;
	node_victims->has_tentative = false;
	CL_EACH (victim, node_victims->victims) {
		if (victim->loss >= CL_SHRINK)
			break;
		node_victims->first_running++;
		node_victims->has_tentative |= victim->loss != CL_AWAIT;
		for (size_t i = 0; victim->loss == CL_AWAIT && i < index->width; i++)
			going[i] = cl_capped((cl_sum)going[i] + victim->frees[i]);
		if (victim->loss == CL_DROP_PLAN)
			add_coming(index, victim, coming);
	}
	for (size_t i = 0; i < index->width; i++)
		node_victims->free[i] =
			cl_capped(ledger->columns.at[index->resources[i]].free[node]) + going[i] -
			coming[i];
}

const struct cl_node_victims *
cl_node_victims_of(struct cl_victim_index *index, cl_id node)
{
	struct cl_node_victims *node_victims = &index->nodes[node];

	if (index->stamps[node])
		return node_victims;
	/* Trials change a node and change it back, which leaves a sum of 0. */
	if (!CL_CACHING || !node_victims->is_listed || node_victims->has_preemptor ||
	    CL_SUM(uint64_t, change, node_victims->changes, change->hash)) {
		/* One job's gang or budget bears on the victims of others. */
		node_victims->is_listed &= CL_CACHING && !index->dependents.count;
		list_fresh(index, node_victims, node);
		replace_head(node_victims, merge_head(index, node_victims), &index->head);
		sum_free(index, node_victims, node);
		if (index->dependents.count)
			note_dependencies(index, &node_victims->victims, node);
		node_victims->is_listed = true;
		node_victims->levels.count = 0;
		node_victims->stamp++;
	}
	node_victims->changes.count = 0;
	index->stamps[node] = node_victims->stamp;
	return node_victims;
}
