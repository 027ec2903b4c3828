#include "cycle/adoption.h"

#include "ledger/outage.h"

cl_id
cl_adopted_job(const struct cl_adoption *adoption, cl_id twin)
{
	cl_id id = cl_model_find(adoption->ledger->model, CL_KIND_JOB,
	                         adoption->answer->jobs.at[twin].name);

	return id != CL_NONE && cl_is_entered(adoption->ledger, id) ? id : CL_NONE;
}

bool
cl_adoption_refuse(struct cl_adoption *adoption, cl_id twin, const char *format, ...)
{
	va_list arguments;

	adoption->refused = twin;
	cl_text_clear(&adoption->why);
	va_start(arguments, format);
	cl_text_vprintf(&adoption->why, format, arguments);
	va_end(arguments);
	return false;
}

bool
cl_adoption_is_current(struct cl_adoption *adoption, cl_id twin)
{
	cl_id id = cl_adopted_job(adoption, twin);
	uint32_t seen = adoption->answer->jobs.at[twin].attempt;

	if (id == CL_NONE)
		return cl_adoption_refuse(adoption, twin, "state: there is no such job");
	if (cl_job_at(adoption->ledger, id)->attempt != seen)
		return cl_adoption_refuse(adoption, twin, "attempt: decided for attempt %u, not %u",
		                          seen, cl_job_at(adoption->ledger, id)->attempt);
	return true;
}

const struct cl_placement *
cl_adopted_placement(struct cl_adoption *adoption, cl_id twin, const struct cl_placement *theirs)
{
	const struct cl_model *model = adoption->ledger->model, *answer = adoption->answer;
	cl_id job = cl_adopted_job(adoption, twin);
	bool is_there_already = job != CL_NONE && cl_is_placed(&model->jobs.at[job]);
	struct cl_placement *ours;

	if (!theirs || !theirs->count) {
		cl_adoption_refuse(adoption, twin, "placement: it names no node of the cluster");
		return NULL;
	}
	ours = cl_arena_copy(&adoption->arena, theirs,
	                     sizeof(*theirs) + theirs->count * sizeof(*theirs->at));
	CL_EACH (spot, *ours) {
		cl_sym name =
			spot->node < answer->nodes.count ? answer->nodes.at[spot->node].name : 0;

		spot->node = cl_model_find(model, CL_KIND_NODE, name);
		if (spot->node == CL_NONE ||
		    (model->nodes.at[spot->node].removed && !is_there_already)) {
			cl_adoption_refuse(adoption, twin, "placement: there is no node %s",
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
	CL_EACH (amount, node->capacity)
		if (amount->value > cl_amount_or(pattern->capacity, amount->resource, 0))
			return false;
	return true;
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

	CL_EACH_NODE_HOLD (hold, ledger, id)
		if (!hold->planned && !cl_job_at(ledger, hold->job)->terms->daemon)
			return cl_error_set(err, "node %s is missing, though %s runs there",
			                    cl_name(cl_node_at(ledger, id)->name),
			                    cl_name(cl_job_at(ledger, hold->job)->name));
	cl_remove_nodes(ledger, (cl_ids){ &id, 1 }, &outage);
	cl_outage_free(&outage);
	return 0;
}

int
cl_adopt_nodes(struct cl_adoption *adoption, struct cl_error *err)
{
	cl_ledger *ledger = adoption->ledger;

	for (cl_id id = 0; !adoption->race && id < ledger->node_count; id++)
		if (!cl_node_at(ledger, id)->removed &&
		    !cl_model_has_node(adoption->answer, cl_node_at(ledger, id)->name) &&
		    retire_node(ledger, id, err) < 0)
			return -1;
	CL_EACH (twin, adoption->answer->nodes) {
		struct cl_node node = *twin;
		const char *fault;

		if (twin->removed || cl_model_has_node(ledger->model, twin->name))
			continue;
		fault = fault_of_node(ledger, twin);
		if (fault && !adoption->race)
			return cl_error_set(err, "node %s: offer: %s", cl_name(twin->name), fault);
		if (fault)
			continue;
		/* These lists may live in the answer, which is about to go. */
		node.devices = (__typeof__(node.devices))CL_SHARED(twin->devices);
		node.images = (__typeof__(node.images))CL_SHARED(twin->images);
		cl_add_node(ledger, &node);
		if (adoption->race)
			adoption->race->changes++;
	}
	return 0;
}
