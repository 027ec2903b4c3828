#include "stages/scale/catalog.h"

#include "base/json.h"
#include "ledger/domain_counts.h"

static bool
selects_daemon(cl_affinities terms, const struct cl_job *daemon)
{
	return CL_ANY(term, terms, !term->weight && cl_selects_running(term->match, daemon));
}

static void
watch_daemons(struct cl_catalog *catalog, const struct cl_constraints *its, struct cl_map *seen)
{
	if ((!its->near.count && !its->apart.count) || (*cl_map_put(seen, its->id))++)
		return;
	CL_EACH (daemon, catalog->outfit.daemons)
		if (daemon->job != CL_NONE &&
		    (selects_daemon(its->near, cl_job_at(catalog->ledger, daemon->job)) ||
		     selects_daemon(its->apart, cl_job_at(catalog->ledger, daemon->job))))
			cl_map_put(&catalog->watched, daemon->job);
}

static void
find_watched_daemons(struct cl_catalog *catalog)
{
	cl_ledger *ledger = catalog->ledger;
	cl_ids queue = cl_queue(ledger);
	struct cl_map seen = { 0 };

	CL_EACH (job, queue)
		watch_daemons(catalog, cl_job_at(ledger, *job)->constraints, &seen);
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE)
			watch_daemons(catalog, cl_job_at(ledger, alloc->job)->constraints, &seen);
	cl_map_free(&seen);
}

/* There are thousands of stand-ins, so a daemon that only takes room is taken off the capacity. */
static void
sort_daemons(const struct cl_catalog *catalog, struct cl_node_type *type)
{
	cl_id_vec all = cl_daemons_for(&catalog->outfit, &type->node, type->like), plain = { 0 };
	cl_amounts needed = cl_daemon_requests(catalog->ledger, CL_IDS(all));

	CL_EACH (job, all) {
		const struct cl_constraints *its = cl_job_at(catalog->ledger, *job)->constraints;

		if (its->ports.count || its->apart.count || cl_map_get(&catalog->watched, *job) ||
		    cl_job_at(catalog->ledger, *job)->request->claims.count)
			CL_PUSH(type->daemons, *job);
		else
			CL_PUSH(plain, *job);
	}
	cl_amounts taken = cl_daemon_requests(catalog->ledger, CL_IDS(plain));

	type->room = type->node.capacity;
	CL_EACH (amount, type->node.capacity) {
		cl_qty rest = cl_amount_or(needed, amount->resource, 0) -
		              cl_amount_or(taken, amount->resource, 0);

		type->room = cl_amounts_with(
			type->room, amount->resource,
			CL_MAX(amount->value - cl_amount_or(taken, amount->resource, 0), rest));
	}
	CL_FREE_ALL(all.at, plain.at);
}

static void
add_type(struct cl_catalog *catalog, const struct cl_offer *offer, cl_id like)
{
	const struct cl_node_pool *pool = cl_pool_of(catalog->ledger->model, &offer->node);
	struct cl_node_type type = { .node = cl_node_of_offer(&catalog->outfit, offer),
		                     .like = like,
		                     .boot = offer->boot,
		                     .weight = pool ? pool->weight : 0,
		                     .left = offer->max_nodes };

	sort_daemons(catalog, &type);
	catalog->dearest = CL_MAX(catalog->dearest, offer->node.price);
	CL_PUSH(catalog->types, type);
}

void
cl_catalog_open(struct cl_catalog *catalog, cl_ledger *ledger, bool derive, cl_time boot)
{
	cl_offer_vec offers = cl_list_offers(ledger->model);
	cl_sym_vec failed = cl_failed_zones(ledger->model);
	cl_derived_vec derived = { 0 };

	*catalog = (struct cl_catalog){ .ledger = ledger, .dearest = CL_UNSET };
	cl_outfit_open(&catalog->outfit, ledger, CL_NONE);
	if (catalog->outfit.daemons.count)
		find_watched_daemons(catalog);
	CL_EACH (offer, offers)
		add_type(catalog, offer, CL_NONE);
	if (derive)
		cl_derive_offers(catalog, &derived);
	CL_EACH (each, derived)
		add_type(catalog, &each->offer, each->node);
	CL_EACH (type, catalog->types) {
		type->boot = type->boot > 0 ? type->boot : boot;
		type->in_failed_zone = CL_ANY(zone, failed, *zone == cl_zone_of(&type->node));
		type->left = type->in_failed_zone ? 0 : type->left;
	}
	cl_apply_caps(catalog);
	CL_FREE_ALL(derived.at, offers.at, failed.at);
}

void
cl_catalog_close(struct cl_catalog *catalog)
{
	CL_EACH (type, catalog->types)
		CL_FREE_ALL(type->stand_ins.at, type->daemons.at, type->bought.at);
	cl_outfit_close(&catalog->outfit);
	cl_map_free(&catalog->watched);
	cl_map_free(&catalog->numbers);
	CL_FREE_ALL(catalog->types.at, catalog->pools.at);
}

/* It has no owner unless an affinity needs one, so that no quota is charged for it. */
static void
add_stand_in_daemon(const struct cl_catalog *catalog, cl_id like, cl_id node)
{
	cl_ledger *ledger = catalog->ledger;
	const struct cl_job *pattern = cl_job_at(ledger, like);
	struct cl_placement_entry entry = { .node = node, .tasks = 1, .end = CL_UNSET, .slot = -1 };
	struct cl_job job = cl_job_default(cl_internf("%s-%u", cl_node_name(ledger, node), like));

	job.request = pattern->request;
	job.constraints = pattern->constraints;
	if (cl_map_get(&catalog->watched, like))
		job.owner = pattern->owner;
	job.state = CL_RUNNING;
	job.placement = cl_placement_new(ledger->model, &entry, 1);
	cl_add_job(ledger, &job);
}

void
cl_stand_in(struct cl_catalog *catalog, struct cl_node_type *type, size_t count)
{
	while (type->stand_ins.count < count) {
		/* No record can have this name, and each run uses the same ones again. */
		struct cl_node node = cl_named_node(&catalog->outfit, type->node,
		                                    cl_internf("\xff%zu", catalog->stand_ins++));

		node.capacity = type->room;
		cl_id id = cl_add_node(catalog->ledger, &node);

		CL_EACH (daemon, type->daemons)
			add_stand_in_daemon(catalog, *daemon, id);
		CL_PUSH(type->stand_ins, id);
	}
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
	struct cl_node node = type->node;
	struct cl_text name = { 0 };
	cl_id id = CL_NONE;

	node.ready = type->boot > 0 || now ? cl_after(now, type->boot) : CL_UNSET;
	while (id == CL_NONE) {
		cl_text_clear(&name);
		cl_text_puts(&name, cl_name(type->node.name));
		if (now)
			cl_text_printf(&name, "-t%lld", (long long)(now / CL_SECOND));
		cl_text_printf(&name, "-%lld",
		               (long long)(*cl_map_put(&catalog->numbers, node.name))++);
		id = cl_add_new_node(&catalog->outfit, node, cl_intern(name.at), type->like);
	}
	CL_PUSH(type->bought, id);
	cl_text_free(&name);
	return id;
}

cl_id *
cl_buy_stand_ins(struct cl_catalog *catalog, struct cl_packing *packing)
{
	size_t count = catalog->ledger->node_count;
	cl_id *real = cl_calloc(count + 1, sizeof(*real));
	uint64_t *used = cl_no_nodes(catalog->ledger);

	for (cl_id node = 0; node < count; node++)
		real[node] = node;
	CL_EACH (entry, packing->entries)
		cl_bit_set(used, entry->node);
	CL_EACH (type, catalog->types)
		CL_EACH (node, type->stand_ins)
			if (cl_bit(used, *node))
				real[*node] = buy(catalog, type);
	CL_EACH (entry, packing->entries)
		entry->node = real[entry->node];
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
			nodes[*node] = (struct cl_bin){ cost, 0, type->draws };
		if (type->stand_ins.count)
			nodes[type->stand_ins.at[0]].unseen =
				type->left - (int64_t)type->stand_ins.count;
	}
}

cl_sum
cl_note_added(struct cl_text *totals, const struct cl_catalog *catalog)
{
	struct cl_map added = { 0 }, written = { 0 };
	cl_sum price = 0;

	CL_EACH (type, catalog->types)
		*cl_map_put(&added, type->node.name) += type->bought.count;
	cl_json_object(totals, "added");
	CL_EACH (type, catalog->types) {
		if (!(*cl_map_put(&written, type->node.name))++)
			cl_json_integer(totals, cl_name(type->node.name),
			                (int64_t)*cl_map_put(&added, type->node.name));
		price += (cl_sum)type->bought.count *
		         CL_MAX(type->node.price == CL_UNSET ? catalog->dearest : type->node.price,
		                0);
	}
	cl_json_object_end(totals);
	cl_map_free(&added);
	cl_map_free(&written);
	return price;
}
