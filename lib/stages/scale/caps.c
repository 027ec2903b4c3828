/* What bounds the nodes to add: max_nodes, max_pool_nodes and the limits of node pools. */
#include "stages/scale/catalog.h"

struct capping {
	struct cl_catalog *catalog;
	const struct cl_model *model;
	struct cl_map places; /* of a cap among the catalog's pools, plus 1 */
	struct cl_map listed; /* of an instance type among the offers, plus 1 */
};

enum cap { OF_OFFER, OF_POOL, OF_RESOURCE /* plus the resource */ };

/* Several offers may give one cap, and the least applies. */
static void
set_cap(struct capping *capping, size_t cap, cl_sym name, int64_t most)
{
	struct cl_catalog *catalog = capping->catalog;

	if (most == CL_UNLIMITED)
		return;
	uint64_t *place = cl_map_put(&capping->places, cl_pair((cl_id)cap, name));

	if (!*place) {
		CL_PUSH(catalog->pools, most);
		*place = catalog->pools.count;
	}
	catalog->pools.at[*place - 1] = CL_MIN(catalog->pools.at[*place - 1], most);
}

static cl_amounts
with_draw(const struct capping *capping, cl_amounts draws, size_t cap, cl_sym name, int64_t amount)
{
	const uint64_t *place = cl_map_get(&capping->places, cl_pair((cl_id)cap, name));

	return place && amount ? cl_amounts_with(draws, (size_t)*place - 1, amount) : draws;
}

/* A limit counts the whole machine, of which a node's record has only what pods may use. */
static cl_qty
size_of(const struct capping *capping, const struct cl_node *node, size_t resource)
{
	const uint64_t *listed = cl_map_get(&capping->listed, cl_instance_type(node));
	cl_qty size = resource == CL_NODES ? CL_UNIT : cl_amount_or(node->capacity, resource, 0);

	if (listed)
		size = CL_MAX(size,
		              cl_amount_or(capping->model->offers.at[*listed - 1].node.capacity,
		                           resource, 0));
	return resource == CL_CPU ? size + (CL_UNIT - size % CL_UNIT) % CL_UNIT : size;
}

static cl_sym
group_of(const struct cl_offer *offer)
{
	return offer->pool ? offer->pool : cl_internf("\xff%s", cl_name(offer->node.name));
}

static cl_amounts
draws_of(const struct capping *capping, const struct cl_node *node)
{
	const struct cl_node_pool *pool = cl_pool_of(capping->model, node);
	cl_id offer = cl_model_find(capping->model, CL_KIND_OFFER, node->offer);
	cl_amounts draws = with_draw(capping, (cl_amounts){ 0 }, OF_OFFER, node->offer, 1);

	if (offer != CL_NONE)
		draws = with_draw(capping, draws, OF_POOL,
		                  group_of(&capping->model->offers.at[offer]), 1);
	for (size_t i = 0; pool && i < pool->limits.count; i++) {
		size_t resource = pool->limits.at[i].resource;

		draws = with_draw(capping, draws, OF_RESOURCE + resource, pool->name,
		                  size_of(capping, node, resource));
	}
	return draws;
}

static void
list_caps(struct capping *capping)
{
	const struct cl_model *model = capping->model;

	CL_EACH (offer, model->offers) {
		/* Without pools an offer is one type, whose stand-ins are no more than it allows.
		 */
		if (model->node_pools.count)
			set_cap(capping, OF_OFFER, offer->node.name, offer->max_nodes);
		set_cap(capping, OF_POOL, group_of(offer), offer->max_pool_nodes);
		if (cl_instance_type(&offer->node))
			*cl_map_put(&capping->listed, cl_instance_type(&offer->node)) =
				(uint64_t)(offer - model->offers.at) + 1;
	}
	CL_EACH (pool, model->node_pools)
		CL_EACH (limit, pool->limits)
			set_cap(capping, OF_RESOURCE + limit->resource, pool->name, limit->value);
}

void
cl_apply_caps(struct cl_catalog *catalog)
{
	struct capping capping = { .catalog = catalog, .model = catalog->ledger->model };
	struct cl_map bought = { 0 };

	list_caps(&capping);
	CL_EACH (node, capping.model->nodes) {
		if (node->removed || node->retired != CL_UNSET)
			continue;
		++*cl_map_put(&bought, node->offer);
		if (catalog->pools.count)
			cl_spend_caps(catalog, draws_of(&capping, node), 1);
	}
	CL_EACH (type, catalog->types) {
		type->draws = draws_of(&capping, &type->node);
		if (type->left != CL_UNLIMITED)
			type->left -=
				CL_MIN(type->left, (int64_t)*cl_map_put(&bought, type->node.offer));
		type->left = cl_nodes_left(catalog, type);
	}
	cl_map_free(&bought);
	cl_map_free(&capping.places);
	cl_map_free(&capping.listed);
}

void
cl_spend_caps(struct cl_catalog *catalog, cl_amounts draws, int64_t nodes)
{
	CL_EACH (draw, draws) {
		int64_t *left = &catalog->pools.at[draw->resource];

		*left -= (int64_t)CL_MIN(*left, (cl_sum)draw->value * nodes);
	}
}

int64_t
cl_nodes_left(const struct cl_catalog *catalog, const struct cl_node_type *type)
{
	int64_t left = type->left;

	CL_EACH (draw, type->draws)
		left = CL_MIN(left, catalog->pools.at[draw->resource] / draw->value);
	return left;
}
