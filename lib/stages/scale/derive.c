/* Offers for a cluster that lists none: another of each sort of node that it has. */
#include "stages/scale/catalog.h"

/* Kubernetes and its autoscalers mark a node's passing state with these. */
static bool
is_passing(const struct cl_taint *taint)
{
	static const char *const prefixes[] = { "node.kubernetes.io/", "karpenter.sh/disrupt",
		                                "ToBeDeletedByClusterAutoscaler",
		                                "DeletionCandidateOfClusterAutoscaler" };

	for (size_t i = 0; i < CL_COUNT(prefixes); i++)
		if (cl_starts_with(cl_name(taint->key), prefixes[i]))
			return true;
	return false;
}

static struct cl_node
pattern_of(const struct cl_catalog *catalog, const struct cl_node *node)
{
	struct cl_node pattern = cl_blank_node;
	CL_VEC(struct cl_taint) taints = { 0 };

	CL_EACH (taint, node->taints)
		if (!is_passing(taint))
			CL_PUSH(taints, *taint);
	pattern.taints = (cl_taints)CL_SHARED(taints);
	pattern.capacity = node->capacity;
	pattern.labels = node->labels;
	pattern.devices = (__typeof__(pattern.devices))CL_SHARED(node->devices);
	pattern.pools = cl_fresh_pools(node->pools);
	pattern.price = node->price;
	pattern.interruptions = node->interruptions;
	pattern.unmodelled = node->unmodelled;
	CL_EACH (key, catalog->outfit.own_keys)
		pattern.labels = cl_labels_with(pattern.labels, *key, 0);
	pattern.labels = cl_labels_with(pattern.labels, cl_intern(CL_SCALE_DOWN_DISABLED), 0);
	pattern.labels = cl_labels_with(pattern.labels, cl_intern(CL_DO_NOT_DISRUPT), 0);
	free(taints.at);
	return pattern;
}

/* Every device has an identifier of its own, so nodes are alike if their products are. */
static uint64_t
sort_of_pools(cl_device_pools pools)
{
	uint64_t sort = 0;

	CL_EACH (pool, pools)
		CL_EACH (device, pool->devices) {
			const uint64_t facts[] = { sort,
				                   cl_pair(pool->driver, cl_product_of(device)),
				                   (uintptr_t)device->capacity.at };

			sort = cl_hash(facts, sizeof(facts));
		}
	return sort;
}

/* The instance type if that name is free, and otherwise "like-NODE". */
static cl_sym
name_for(const struct cl_model *model, const struct cl_node *node, struct cl_map *taken)
{
	cl_sym name = cl_label_value(node->labels, cl_intern(CL_TYPE_LABEL));

	if (name && cl_model_find(model, CL_KIND_OFFER, name) == CL_NONE &&
	    !(*cl_map_put(taken, name))++)
		return name;
	return cl_internf("like-%s", cl_name(node->name));
}

void
cl_derive_offers(const struct cl_catalog *catalog, cl_derived_vec *offers)
{
	const struct cl_model *model = catalog->ledger->model;
	struct cl_map sorts = { 0 }, names = { 0 };

	for (cl_id id = 0; id < catalog->ledger->node_count; id++) {
		const struct cl_node *node = &model->nodes.at[id];

		/* A node that came from an offer has that offer for its pattern. */
		if (node->removed || node->offer)
			continue;
		struct cl_derived derived = { cl_blank_offer, id };
		struct cl_node *pattern = &derived.offer.node;

		*pattern = pattern_of(catalog, node);
		const uint64_t sort[] = {
			(uintptr_t)pattern->capacity.at, (uintptr_t)pattern->labels.at,
			(uintptr_t)pattern->taints.at,   (uintptr_t)pattern->devices.at,
			sort_of_pools(pattern->pools),   (uint64_t)pattern->price
		};

		if ((*cl_map_put(&sorts, (uintptr_t)cl_share(sort, sizeof(sort))))++)
			continue;
		pattern->name = name_for(model, node, &names);
		CL_PUSH(*offers, derived);
	}
	cl_map_free(&sorts);
	cl_map_free(&names);
}
