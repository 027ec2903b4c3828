/* Which daemons a new node would run. */
#include "ledger/queue.h"
#include "stages/scale/catalog.h"

/* Kubernetes' static pods are owned by their node, and go to no other. */
static bool
is_static(const struct cl_job *job)
{
	return cl_starts_with(cl_name(job->traits->controller), "Node/");
}

/* Daemons with no controller are the same one if all but their node is. */
static uint64_t
identity_of(const struct cl_job *job)
{
	uint64_t parts[3] = { cl_pair(job->traits->controller, job->owner->namespace) };

	if (!job->traits->controller) {
		parts[1] = cl_pair(job->size->id, job->owner->id);
		parts[2] = (uintptr_t)job->terms->tolerate.at;
		CL_EACH (selector, job->terms->require)
			for (size_t i = 0; *selector && i < (*selector)->all.count; i++) {
				const struct cl_requirement *need = &(*selector)->all.at[i];

				if (!cl_is_pseudo_label(need->key))
					parts[2] = 31 * parts[2] + cl_pair(need->key, need->op) +
					           (uintptr_t)need->values.at;
			}
	}
	return (uintptr_t)cl_share(parts, sizeof(parts));
}

/* A node runs each daemon once, so alike ones on one node are different daemons. */
static uint64_t
occurrence_of(const cl_ledger *ledger, cl_id id, struct cl_map *on_nodes, uint64_t identity)
{
	const struct cl_hold *hold = cl_hold_at(ledger, ledger->first_hold.at[id]);
	const uint64_t place[] = { identity, hold ? hold->node : CL_NONE };

	if (!hold || cl_job_at(ledger, id)->traits->controller)
		return 0;
	return (*cl_map_put(on_nodes, (uintptr_t)cl_share(place, sizeof(place))))++;
}

/* In input order. */
static cl_id_vec
live_daemons(cl_ledger *ledger)
{
	cl_ids queue = cl_queue(ledger);
	cl_id_vec daemons = { 0 };

	CL_EACH (job, queue)
		if (cl_job_at(ledger, *job)->terms->daemon)
			CL_PUSH(daemons, *job);
	CL_EACH (hold, ledger->holds)
		if (hold->job != CL_NONE && cl_job_at(ledger, hold->job)->terms->daemon)
			CL_PUSH(daemons, hold->job);
	cl_sort_ids(&daemons);
	return daemons;
}

cl_id_vec
cl_distinct_daemons(cl_ledger *ledger)
{
	struct cl_map seen = { 0 }, on_nodes = { 0 };
	cl_id_vec live = live_daemons(ledger), daemons = { 0 };

	CL_EACH (id, live) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		uint64_t identity = identity_of(job), *known = cl_map_put(&seen, identity);

		if (is_static(job) || occurrence_of(ledger, *id, &on_nodes, identity) >= *known) {
			CL_PUSH(daemons, *id);
			++*known;
		}
	}
	free(live.at);
	cl_map_free(&seen);
	cl_map_free(&on_nodes);
	return daemons;
}

/* A daemon's pod names its own node, which says nothing of where the daemon runs. */
static bool
selects_but_for_name(const struct cl_selector *selector, const struct cl_node *node)
{
	struct cl_subject subject = cl_node_subject(node);

	for (size_t i = 0; selector && i < selector->all.count; i++)
		if (!cl_is_pseudo_label(selector->all.at[i].key) &&
		    !cl_requirement_holds(&selector->all.at[i], &subject))
			return false;
	return true;
}

static bool
would_land(const struct cl_terms *terms, const struct cl_node *node)
{
	bool selected = !terms->require.count;

	CL_EACH (taint, node->taints)
		if (taint->effect != CL_PREFER_NO_SCHEDULE && !cl_tolerates(terms->tolerate, taint))
			return false;
	CL_EACH (selector, terms->require)
		selected = selected || selects_but_for_name(*selector, node);
	return selected;
}

static cl_amounts
plus(cl_amounts sum, size_t resource, cl_qty value)
{
	return cl_amounts_with(
		sum, resource,
		(cl_qty)CL_MIN((cl_sum)cl_amount_or(sum, resource, 0) + value, INT64_MAX));
}

cl_amounts
cl_daemon_overhead(const cl_ledger *ledger, const cl_id_vec *daemons, const struct cl_node *node,
                   cl_id like)
{
	cl_amounts sum = { 0 };

	CL_EACH (id, *daemons) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (is_static(job) ? like == CL_NONE || !cl_hold_on(ledger, *id, like, false)
		                   : !would_land(job->terms, node))
			continue;
		CL_EACH (amount, job->size->requests)
			sum = plus(sum, amount->resource, amount->value);
		CL_EACH (amount, job->size->node_requests)
			sum = plus(sum, amount->resource, amount->value);
		if (!cl_amount_or(job->size->requests, CL_PODS, 0))
			sum = plus(sum, CL_PODS, CL_UNIT);
	}
	return sum;
}
