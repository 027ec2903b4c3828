#include "cycle/merge_private.h"

#include "ledger/outage.h"
#include "place/new_node.h"

cl_id
cl_merged_job(const struct cl_merge *merge, cl_id remote_job)
{
	cl_id id = cl_model_find(merge->ledger->model, CL_KIND_JOB,
	                         merge->proposal->jobs.at[remote_job].name);

	return id != CL_NONE && cl_is_entered(merge->ledger, id) ? id : CL_NONE;
}

bool
cl_merge_refuse(struct cl_merge *merge, cl_id remote_job, const char *format, ...)
{
	va_list arguments;

	merge->refused = remote_job;
	cl_text_clear(&merge->why);
	va_start(arguments, format);
	cl_text_vprintf(&merge->why, format, arguments);
	va_end(arguments);
	return false;
}

bool
cl_merge_is_current(struct cl_merge *merge, cl_id remote_job)
{
	cl_id id = cl_merged_job(merge, remote_job);
	uint32_t seen = merge->proposal->jobs.at[remote_job].attempt;

	if (id == CL_NONE)
		return cl_merge_refuse(merge, remote_job, "state: there is no such job");
	if (cl_job_at(merge->ledger, id)->attempt != seen)
		return cl_merge_refuse(merge, remote_job, "attempt: decided for attempt %u, not %u",
		                       seen, cl_job_at(merge->ledger, id)->attempt);
	return true;
}

const struct cl_placement *
cl_merged_placement(struct cl_merge *merge, cl_id remote_job, const struct cl_placement *theirs)
{
	const struct cl_model *model = merge->ledger->model, *proposal = merge->proposal;
	cl_id job = cl_merged_job(merge, remote_job);
	bool is_there_already = job != CL_NONE && cl_is_placed(&model->jobs.at[job]);

	if (!theirs || !theirs->count) {
		cl_merge_refuse(merge, remote_job, "placement: it names no node of the cluster");
		return NULL;
	}
	struct cl_placement *ours = cl_arena_copy(
		&merge->arena, theirs, sizeof(*theirs) + theirs->count * sizeof(*theirs->at));
	CL_EACH (entry, *ours) {
		cl_sym name = entry->node < proposal->nodes.count
		                      ? proposal->nodes.at[entry->node].name
		                      : 0;

		entry->node = cl_model_find(model, CL_KIND_NODE, name);
		if (entry->node == CL_NONE ||
		    (model->nodes.at[entry->node].removed && !is_there_already)) {
			cl_merge_refuse(merge, remote_job, "placement: there is no node %s",
			                cl_name(name));
			return NULL;
		}
	}
	return ours;
}

bool
cl_same_nodes(const struct cl_placement *a, const struct cl_placement *b)
{
	struct cl_map tasks = { 0 };
	bool same = a && b && cl_placement_tasks(a) == cl_placement_tasks(b);

	for (size_t i = 0; same && i < a->count; i++)
		*cl_map_put(&tasks, a->at[i].node) += (uint64_t)a->at[i].tasks;
	for (size_t i = 0; same && i < b->count; i++) {
		uint64_t *left = cl_map_put(&tasks, b->at[i].node);

		same = *left >= (uint64_t)b->at[i].tasks;
		*left -= (uint64_t)b->at[i].tasks;
	}
	cl_map_free(&tasks);
	return same;
}

static bool
is_no_larger(const struct cl_node *node, const struct cl_node *pattern)
{
	return CL_ALL(amount, node->capacity,
	              amount->value <= cl_amount_or(pattern->capacity, amount->resource, 0));
}

static bool
is_in_stock(const struct cl_node *node)
{
	return !node->removed && node->retired == CL_UNSET;
}

static bool
is_pool_full(const struct cl_model *model, const struct cl_offer *offer)
{
	int64_t most = CL_UNLIMITED, bought = 0;

	CL_EACH (other, model->offers) {
		if (other != offer && (!offer->pool || other->pool != offer->pool))
			continue;
		most = CL_MIN(most, other->max_pool_nodes);
		CL_EACH (node, model->nodes)
			bought += is_in_stock(node) && node->offer == other->node.name;
	}
	return bought >= most;
}

/* Why the node may not be added, or NULL. An offer that is no record copies a node that exists. */
static const char *
fault_of_node(const cl_ledger *ledger, const struct cl_node *node)
{
	const struct cl_model *model = ledger->model;
	cl_id id = cl_model_find(model, CL_KIND_OFFER, node->offer);
	const struct cl_offer *offer = id == CL_NONE ? NULL : &model->offers.at[id];
	int64_t bought = 0;
	bool copied = false;

	CL_EACH (other, model->nodes) {
		bought += is_in_stock(other) && other->offer == node->offer;
		copied |= is_no_larger(node, other);
	}
	if (!offer)
		return node->offer && copied ? NULL : "a new node must come from an offer";
	if (!is_no_larger(node, &offer->node))
		return "it is larger than its offer";
	if (bought >= offer->max_nodes)
		return "its offer has reached max_nodes";
	if (is_pool_full(model, offer))
		return "its pool has reached max_pool_nodes";
	if (offer->boot > 0 && node->ready < cl_after(ledger->now, offer->boot))
		return "it is ready before its offer can boot";
	return NULL;
}

static int
retire_node(cl_ledger *ledger, cl_id id, struct cl_error *err)
{
	struct cl_outage outage = { 0 };

	CL_EACH_NODE_ALLOC (alloc, ledger, id)
		if (!alloc->planned && !cl_job_at(ledger, alloc->job)->constraints->daemon)
			return cl_error_set(err, "node %s is missing, though %s runs there",
			                    cl_node_name(ledger, id),
			                    cl_job_name(ledger, alloc->job));
	cl_remove_nodes(ledger, (cl_ids){ &id, 1 }, &outage);
	cl_outage_free(&outage);
	return 0;
}

/* The daemons that came with the new nodes, which are those that added lists. */
static void
merge_daemons(const struct cl_merge *merge, const struct cl_map *added)
{
	CL_EACH (job, merge->proposal->jobs) {
		if (!job->constraints->daemon || job->state != CL_RUNNING || job->removed ||
		    cl_placement_tasks(job->placement) != 1)
			continue;
		const uint64_t *node = cl_map_get(added, job->placement->at[0].node);

		if (node && cl_free_name(merge->ledger, CL_KIND_JOB, job->name, false,
		                         &(int64_t){ 0 }) == job->name)
			cl_start_daemon(merge->ledger, job, job->name, (cl_id)*node);
	}
}

int
cl_merge_nodes(struct cl_merge *merge, struct cl_error *err)
{
	cl_ledger *ledger = merge->ledger;
	struct cl_map added = { 0 };

	for (cl_id id = 0; !merge->race && id < ledger->node_count; id++)
		if (!cl_node_at(ledger, id)->removed &&
		    !cl_model_has_node(merge->proposal, cl_node_at(ledger, id)->name) &&
		    retire_node(ledger, id, err) < 0)
			return -1;
	CL_EACH (remote_job, merge->proposal->nodes) {
		struct cl_node node = *remote_job;

		if (remote_job->removed || cl_model_has_node(ledger->model, remote_job->name))
			continue;
		const char *fault = fault_of_node(ledger, remote_job);
		if (fault && !merge->race) {
			cl_map_free(&added);
			return cl_error_set(err, "node %s: offer: %s", cl_name(remote_job->name),
			                    fault);
		}
		if (fault)
			continue;
		/* These lists may live in the proposal, which is about to go. */
		node.devices = (__typeof__(node.devices))CL_SHARED(remote_job->devices);
		node.images = (__typeof__(node.images))CL_SHARED(remote_job->images);
		*cl_map_put(&added, (uint64_t)(remote_job - merge->proposal->nodes.at)) =
			cl_add_node(ledger, &node);
		if (merge->race)
			merge->race->changes++;
	}
	merge_daemons(merge, &added);
	cl_map_free(&added);
	return 0;
}
