#include "stages/scale/catalog.h"

#include <string.h>

#include "base/json.h"

static void
find_own_keys(struct cl_catalog *catalog)
{
	struct cl_map seen = { 0 };

	CL_EACH (node, catalog->ledger->model->nodes)
		CL_EACH (label, node->labels)
			if (!node->removed && !(*cl_map_put(&seen, label->key))++ &&
			    (strstr(cl_name(label->key), "hostname") ||
			     (label->value == node->name && strstr(cl_name(label->key), "host"))))
				CL_PUSH(catalog->own_keys, label->key);
	cl_map_free(&seen);
}

/* overhead and the stream's daemons are two accounts of one thing, so the larger counts. */
static void
add_type(struct cl_catalog *catalog, const struct cl_offer *offer, const cl_id_vec *daemons,
         cl_id like)
{
	struct cl_node_type type = {
		.node = offer->node, .boot = offer->boot, .left = offer->max_nodes, .pool = CL_NONE
	};
	cl_amounts taken = cl_daemon_overhead(catalog->ledger, daemons, &offer->node, like);

	CL_EACH (amount, offer->node.capacity) {
		cl_qty overhead = CL_MAX(cl_amount_or(offer->overhead, amount->resource, 0),
		                         cl_amount_or(taken, amount->resource, 0));

		type.node.capacity = cl_amounts_with(type.node.capacity, amount->resource,
		                                     CL_MAX(amount->value - overhead, 0));
	}
	type.node.offer = offer->node.name;
	catalog->dearest = CL_MAX(catalog->dearest, offer->node.price);
	CL_PUSH(catalog->types, type);
}

/* The nodes that came from an offer count against its caps. */
static void
apply_caps(struct cl_catalog *catalog)
{
	const struct cl_model *model = catalog->ledger->model;
	struct cl_node_type *types = catalog->types.at;
	struct cl_map pools = { 0 };

	for (cl_id id = 0; id < model->offers.count; id++) {
		const struct cl_offer *offer = &model->offers.at[id];
		uint64_t *pool = cl_map_put(&pools, offer->pool ? cl_pair(1, offer->pool) : id);

		if (!*pool && offer->max_pool_nodes != CL_UNLIMITED) {
			CL_PUSH(catalog->pools, CL_UNLIMITED);
			*pool = catalog->pools.count;
		}
		if (*pool)
			catalog->pools.at[*pool - 1] =
				CL_MIN(catalog->pools.at[*pool - 1], offer->max_pool_nodes);
	}
	for (cl_id id = 0; id < model->offers.count; id++) {
		cl_sym pool = model->offers.at[id].pool;

		types[id].pool = (cl_id)(*cl_map_put(&pools, pool ? cl_pair(1, pool) : id) - 1);
	}
	CL_EACH (node, model->nodes) {
		cl_id id = node->offer && !node->removed && node->retired == CL_UNSET
		                   ? cl_model_find(model, CL_KIND_OFFER, node->offer)
		                   : CL_NONE;

		if (id == CL_NONE)
			continue;
		types[id].left -= types[id].left > 0;
		if (types[id].pool != CL_NONE)
			catalog->pools.at[types[id].pool] -= catalog->pools.at[types[id].pool] > 0;
	}
	CL_EACH (type, catalog->types)
		if (type->pool != CL_NONE)
			type->left = CL_MIN(type->left, catalog->pools.at[type->pool]);
	cl_map_free(&pools);
}

void
cl_catalog_open(struct cl_catalog *catalog, cl_ledger *ledger, bool derive, cl_time boot)
{
	cl_id_vec daemons = cl_distinct_daemons(ledger);
	cl_derived_vec derived = { 0 };

	*catalog = (struct cl_catalog){ .ledger = ledger, .dearest = CL_UNSET };
	find_own_keys(catalog);
	CL_EACH (offer, ledger->model->offers)
		add_type(catalog, offer, &daemons, CL_NONE);
	if (derive)
		cl_derive_offers(catalog, &derived);
	CL_EACH (each, derived)
		add_type(catalog, &each->offer, &daemons, each->node);
	CL_EACH (type, catalog->types)
		type->boot = type->boot > 0 ? type->boot : boot;
	apply_caps(catalog);
	free(derived.at);
	free(daemons.at);
}

void
cl_catalog_close(struct cl_catalog *catalog)
{
	CL_EACH (type, catalog->types)
		free(type->stand_ins.at);
	free(catalog->types.at);
	free(catalog->pools.at);
	free(catalog->own_keys.at);
}

static cl_id
add_node(struct cl_catalog *catalog, const struct cl_node_type *type, const char *name,
         cl_time ready)
{
	struct cl_node node = type->node;

	node.name = cl_intern(name);
	node.ready = ready;
	CL_EACH (key, catalog->own_keys)
		node.labels = cl_labels_with(node.labels, *key, node.name);
	return cl_add_node(catalog->ledger, &node);
}

void
cl_stand_in(struct cl_catalog *catalog, struct cl_node_type *type, size_t count)
{
	struct cl_text name = { 0 };

	while (type->stand_ins.count < count) {
		/* No record can have this name, and each run uses the same ones again. */
		cl_text_clear(&name);
		cl_text_printf(&name, "\xff%zu", catalog->stand_ins++);
		CL_PUSH(type->stand_ins, add_node(catalog, type, name.at, CL_UNSET));
	}
	cl_text_free(&name);
}

void
cl_forget_stand_ins(struct cl_catalog *catalog)
{
	CL_EACH (type, catalog->types)
		type->stand_ins.count = 0;
	catalog->stand_ins = 0;
}

/* The time in a name keeps a node apart from one that a replay retired earlier. */
static cl_id
buy(struct cl_catalog *catalog, struct cl_node_type *type)
{
	cl_time now = catalog->ledger->now;
	struct cl_text name = { 0 };
	cl_id id = CL_NONE;

	while (id == CL_NONE) {
		cl_text_clear(&name);
		cl_text_puts(&name, cl_name(type->node.name));
		if (now)
			cl_text_printf(&name, "-t%lld", (long long)(now / CL_SECOND));
		cl_text_printf(&name, "-%lld", (long long)type->next_number++);
		id = add_node(catalog, type, name.at,
		              type->boot > 0 || now ? cl_after(now, type->boot) : CL_UNSET);
	}
	type->added++;
	cl_text_free(&name);
	return id;
}

cl_id *
cl_buy_stand_ins(struct cl_catalog *catalog, struct cl_layout *layout)
{
	size_t count = catalog->ledger->node_count;
	cl_id *real = cl_alloc(count + 1, sizeof(*real));
	uint64_t *used = cl_no_nodes(catalog->ledger);

	for (cl_id node = 0; node < count; node++)
		real[node] = node;
	CL_EACH (spot, layout->spots)
		cl_bit_set(used, spot->node);
	CL_EACH (type, catalog->types)
		CL_EACH (node, type->stand_ins)
			if (cl_bit(used, *node))
				real[*node] = buy(catalog, type);
	CL_EACH (spot, layout->spots)
		spot->node = real[spot->node];
	cl_forget_stand_ins(catalog);
	free(used);
	return real;
}

/* Even a node that is free of charge costs a little, so that none is added for nothing. */
void
cl_price_stand_ins(const struct cl_catalog *catalog, struct cl_bin *nodes, int64_t unpriced)
{
	CL_EACH (type, catalog->types) {
		int64_t cost =
			CL_MAX(type->node.price == CL_UNSET ? unpriced : type->node.price, 1);

		CL_EACH (node, type->stand_ins)
			nodes[*node] = (struct cl_bin){ cost, 0, type->pool };
		if (type->stand_ins.count)
			nodes[type->stand_ins.at[0]].unseen =
				type->left - (int64_t)type->stand_ins.count;
	}
}

cl_sum
cl_note_added(struct cl_text *totals, const struct cl_catalog *catalog)
{
	cl_sum price = 0;

	cl_json_object(totals, "added");
	CL_EACH (type, catalog->types) {
		cl_json_integer(totals, cl_name(type->node.name), type->added);
		price += (cl_sum)type->added *
		         CL_MAX(type->node.price == CL_UNSET ? catalog->dearest : type->node.price,
		                0);
	}
	cl_json_object_end(totals);
	return price;
}
