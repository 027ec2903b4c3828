#include "place/offers.h"

#include <ctype.h>

/* A table's short name, Kubernetes' own, and the one that older selectors still use. */
static const char *const spellings[][3] = {
	{ "zone", CL_ZONE_LABEL, "failure-domain.beta.kubernetes.io/zone" },
	{ "instance-type", CL_TYPE_LABEL, "beta.kubernetes.io/instance-type" },
	{ "region", CL_REGION_LABEL, "failure-domain.beta.kubernetes.io/region" },
	{ "arch", CL_ARCH_LABEL, "beta.kubernetes.io/arch" },
	{ "os", CL_OS_LABEL, "beta.kubernetes.io/os" },
	{ "capacity-type", CL_CAPACITY_LABEL, CL_CAPACITY_LABEL },
};

enum { ZONE, TYPE, REGION, ARCH, OS };

static cl_sym
value_of(cl_labels labels, size_t row)
{
	cl_sym value = 0;

	for (size_t i = 0; i < CL_COUNT(spellings[row]) && !value; i++)
		value = cl_label_value(labels, cl_sym_find(spellings[row][i]));
	return value;
}

cl_sym
cl_zone_of(const struct cl_node *node)
{
	return value_of(node->labels, ZONE);
}

cl_sym
cl_instance_type(const struct cl_node *node)
{
	return value_of(node->labels, TYPE);
}

const struct cl_node_pool *
cl_pool_of(const struct cl_model *model, const struct cl_node *node)
{
	cl_id id = cl_model_find(model, CL_KIND_NODE_POOL,
	                         cl_label_value(node->labels, cl_sym_find(CL_NODE_POOL)));

	return id == CL_NONE ? NULL : &model->node_pools.at[id];
}

/* A dump shows a node that is down by a taint. */
static bool
has_failed(const struct cl_node *node)
{
	return node->down || CL_ANY(taint, node->taints,
	                            !strcmp(cl_name(taint->key), CL_CONDITION "unreachable"));
}

cl_sym_vec
cl_failed_zones(const struct cl_model *model)
{
	struct cl_map seen = { 0 };
	cl_sym_vec zones = { 0 };

	if (!CL_ANY(node, model->nodes, has_failed(node)))
		return zones;
	CL_EACH (node, model->nodes)
		if (!node->removed && !has_failed(node))
			++*cl_map_put(&seen, cl_zone_of(node));
	CL_EACH (node, model->nodes)
		if (!node->removed && cl_zone_of(node) && !(*cl_map_put(&seen, cl_zone_of(node)))++)
			CL_PUSH(zones, cl_zone_of(node));
	cl_map_free(&seen);
	return zones;
}

/* Nodes that happen to be of one type or group say nothing of a node of another. */
static bool
is_particular(cl_sym key)
{
	static const char *const words[] = { "host",      "instance",  "machine", "gpu",
		                             "nvidia",    "accel",     "pool",    "group",
		                             "role",      "karpenter", "spot",    "capacity",
		                             "autoscale", "feature",   "model" };

	for (size_t i = 0; i < CL_COUNT(words); i++)
		if (strstr(cl_name(key), words[i]))
			return true;
	return false;
}

cl_labels
cl_common_labels(const struct cl_model *model)
{
	const struct cl_node *first = CL_FIND(node, model->nodes, !node->removed);
	cl_labels common = { 0 };

	for (size_t i = 0; first && i < first->labels.count; i++) {
		struct cl_label label = first->labels.at[i];

		/* Where one offer has a label, another that lacks it says so by that. */
		if (is_particular(label.key) ||
		    (!strstr(cl_name(label.key), "kubernetes.io/") &&
		     CL_ANY(offer, model->offers, cl_label_value(offer->node.labels, label.key))))
			continue;
		if (CL_ALL(node, model->nodes,
		           node->removed || cl_label_value(node->labels, label.key) == label.value))
			common = cl_labels_with(common, label.key, label.value);
	}
	if (cl_is_of_kubernetes(model) && !value_of(common, OS))
		common = cl_labels_with(common, cl_intern(CL_OS_LABEL), cl_intern("linux"));
	return common;
}

/* In a name such as c7gn.large, a "g" after the generation marks an Arm processor. */
static cl_sym
arch_by_name(cl_sym type)
{
	const char *name = cl_name(type), *at = name + strspn(name, "abcdefghijklmnopqrstuvwxyz");

	if (at == name || !isdigit((unsigned char)*at) || !strchr(at, '.'))
		return 0;
	at += strspn(at, "0123456789");
	return cl_intern(*at == 'g' || cl_starts_with(name, "a1.") ? "arm64" : "amd64");
}

/* Under Kubernetes' names. An old name that the cluster's nodes have follows the new one. */
static cl_labels
respelled(const struct cl_model *model, cl_labels labels)
{
	cl_labels known = model->nodes.count ? model->nodes.at[0].labels : (cl_labels){ 0 };

	for (size_t row = 0; row < CL_COUNT(spellings); row++) {
		cl_sym value = value_of(labels, row);

		if (!value && row == ARCH)
			value = arch_by_name(value_of(labels, TYPE));
		if (!value)
			continue;
		labels = cl_labels_with(labels, cl_intern(spellings[row][1]), value);
		if (cl_label_value(known, cl_sym_find(spellings[row][2])))
			labels = cl_labels_with(labels, cl_intern(spellings[row][2]), value);
	}
	return labels;
}

/* Every kubelet reports these, and price lists seldom do. */
static bool
is_of_kubelet(size_t resource)
{
	return resource == CL_PODS || !strcmp(cl_resource_name(resource), "ephemeral-storage") ||
	       cl_starts_with(cl_resource_name(resource), "attachable-volumes-");
}

/* The least that any node has of each. */
static cl_amounts
kubelet_resources(const struct cl_model *model)
{
	cl_amounts least = { 0 };

	CL_EACH (node, model->nodes)
		CL_EACH (amount, node->capacity)
			if (!node->removed && !node->offer && is_of_kubelet(amount->resource) &&
			    amount->value < cl_amount_or(least, amount->resource, INT64_MAX))
				least = cl_amounts_with(least, amount->resource, amount->value);
	return least;
}

/* A list gives the machine. A node of that type shows what the system leaves of it for pods, and
 * its devices. */
static void
size_as_node(struct cl_offer *offer, const struct cl_node *seen, cl_amounts usual)
{
	cl_id gpu = cl_resource_find("gpu"), nvidia = cl_resource_find("nvidia.com/gpu");
	cl_amounts listed = offer->node.capacity, *capacity = &offer->node.capacity;

	if (nvidia != CL_NONE && cl_amount_or(listed, gpu, 0))
		*capacity = listed = cl_amounts_with(cl_amounts_with(listed, gpu, CL_UNSET), nvidia,
		                                     cl_amount_or(listed, gpu, 0));
	CL_EACH (amount, usual)
		if (cl_amount_or(listed, amount->resource, CL_UNSET) == CL_UNSET)
			*capacity = cl_amounts_with(*capacity, amount->resource, amount->value);
	if (seen && !offer->node.pools.count)
		offer->node.pools = cl_fresh_pools(seen->pools);
	for (size_t i = 0; seen && i < seen->capacity.count; i++) {
		struct cl_amount real = seen->capacity.at[i];

		if (offer->overhead.count &&
		    !CL_ANY(pool, offer->node.pools,
		            CL_ANY(device, pool->devices, device->resource == real.resource)))
			continue;
		*capacity = cl_amounts_with(
			*capacity, real.resource,
			CL_MIN(real.value, cl_amount_or(listed, real.resource, INT64_MAX)));
	}
}

cl_offer_vec
cl_list_offers(const struct cl_model *model)
{
	cl_offer_vec offers = { 0 }, types = { 0 }, plain = { 0 };

	if (!model->offers.count)
		return offers;
	bool of_kubernetes = cl_is_of_kubernetes(model);
	cl_amounts usual = of_kubernetes ? kubelet_resources(model) : (cl_amounts){ 0 };
	cl_labels common = cl_common_labels(model);
	struct cl_map seen = { 0 };

	for (size_t id = model->nodes.count; of_kubernetes && id--;)
		if (!model->nodes.at[id].offer && !model->nodes.at[id].removed)
			*cl_map_put(&seen, cl_instance_type(&model->nodes.at[id])) = id + 1;
	CL_EACH (given, model->offers) {
		struct cl_offer offer = *given;
		cl_sym type = cl_instance_type(&offer.node);
		uint64_t node = *cl_map_put(&seen, type);

		if (of_kubernetes)
			offer.node.labels = respelled(model, offer.node.labels);
		if (of_kubernetes && type)
			size_as_node(&offer, node ? &model->nodes.at[node - 1] : NULL, usual);
		if (type && model->node_pools.count && !offer.pool &&
		    !cl_pool_of(model, &offer.node)) {
			CL_PUSH(types, offer);
			continue;
		}
		offer.node.labels = cl_labels_over(offer.node.labels, common);
		CL_PUSH(plain, offer);
	}
	cl_launch_in_pools(model, &types, &offers);
	CL_EACH (offer, offers)
		offer->node.labels = respelled(model, offer->node.labels);
	CL_APPEND(offers, plain);
	cl_map_free(&seen);
	CL_FREE_ALL(types.at, plain.at);
	return offers;
}
