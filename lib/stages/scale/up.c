/* Adding nodes: the repacker is given more than enough of each type, and what it uses is bought. */
#include <math.h>

#include "base/json.h"
#include "ledger/life.h"
#include "ledger/outage.h"
#include "stages/scale/catalog.h"

enum { SHARED_STAND_INS = 4096, MOST_STAND_INS = 50000 };

/* What only the other jobs of the moment decide. */
#define POD_AFFINITY_RULES                                                                         \
	(CL_RULE_BIT(CL_RULE_NEAR) | CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_FLAVOR))

/* In nodes of one type. */
struct demand {
	double all;      /* for every waiting job that it could take */
	double cheapest; /* for those to which it is the best value */
	double tasks;    /* of queued and assigned jobs that it could take */
};

struct growth {
	const struct cl_run *run;
	struct cl_catalog *catalog;
	struct cl_repack repack;
	struct cl_bin *nodes;
	struct demand *demands;
	uint64_t *late, *prompt;
	struct cl_packing packing;
	int64_t weight; /* of the types that may be bought now */
	int64_t bound;  /* over the weights so far */
};

static bool
wants_a_node(const struct cl_run *run, cl_id id)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);

	return cl_is_waiting(job) && !job->constraints->daemon && cl_is_asked(run, id) &&
	       cl_is_eligible(run->ledger, id);
}

static bool
any_wants_a_node(const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	return CL_ANY(job, queue, wants_a_node(run, *job));
}

static void
add_demand(struct growth *growth, cl_id job, bool waits)
{
	cl_ledger *ledger = growth->run->ledger;
	double least = INFINITY, least_nodes = 0;
	struct demand *best = NULL;
	struct cl_query query;

	cl_query_open(&query, ledger, job, cl_window_now(ledger, job), POD_AFFINITY_RULES);
	for (size_t i = 0; i < growth->catalog->types.count; i++) {
		const struct cl_node_type *type = &growth->catalog->types.at[i];
		int32_t max_tasks =
			type->stand_ins.count
				? cl_node_max_tasks(&query, type->stand_ins.at[0], 1, NULL)
				: 0;
		double nodes = max_tasks && waits ? (double)query.job->tasks / max_tasks : 0;
		double price = nodes * (double)CL_MAX(type->node.price == CL_UNSET
		                                              ? growth->catalog->dearest
		                                              : type->node.price,
		                                      1);

		growth->demands[i].tasks += max_tasks ? query.job->tasks : 0;
		growth->demands[i].all += nodes;
		if (nodes > 0 && price < least) {
			least = price;
			least_nodes = nodes;
			best = &growth->demands[i];
		}
	}
	if (best)
		best->cheapest += least_nodes;
}

static void
measure_demand(struct growth *growth)
{
	const struct cl_run *run = growth->run;
	cl_mark mark = cl_trial(run->ledger);
	cl_ids queue = cl_queue(run->ledger);

	memset(growth->demands, 0, growth->catalog->types.count * sizeof(*growth->demands));
	CL_EACH (type, growth->catalog->types)
		cl_stand_in(growth->catalog, type, type->left && type->weight == growth->weight);
	CL_EACH (job, queue) {
		bool assigned = cl_job_at(run->ledger, *job)->state == CL_ASSIGNED;

		if (assigned)
			cl_bit_set(growth->prompt, *job);
		if (assigned || wants_a_node(run, *job))
			add_demand(growth, *job, !assigned);
	}
	cl_rollback(run->ledger, mark);
	cl_forget_stand_ins(growth->catalog);
}

/* Returns whether the type has more stand-ins than before. */
static bool
add_stand_ins(struct growth *growth, struct cl_node_type *type, double wanted)
{
	const struct demand *demand = &growth->demands[type - growth->catalog->types.at];
	size_t before = type->stand_ins.count;
	double spare = fmax(MOST_STAND_INS - (double)growth->catalog->stand_ins, !before);

	wanted =
		fmin(fmin(wanted, (double)before + spare), fmin(demand->tasks, (double)type->left));
	cl_stand_in(growth->catalog, type, (size_t)wanted);
	return type->stand_ins.count > before;
}

/* The nodes that the cluster has cost nothing more. */
static void
price_nodes(struct growth *growth)
{
	const cl_ledger *ledger = growth->run->ledger;

	growth->nodes = cl_resize(growth->nodes, ledger->node_count + 1, sizeof(*growth->nodes));
	for (cl_id node = 0; node < ledger->node_count; node++)
		growth->nodes[node] =
			(struct cl_bin){ .cost = cl_node_at(ledger, node)->removed ? CL_UNSET : 0 };
	cl_price_stand_ins(growth->catalog, growth->nodes, growth->catalog->dearest);
	growth->repack.nodes = growth->nodes;
}

/* Tries a packing, and adds to the types that it uses up. Returns whether there was any. */
static bool
add_more_stand_ins(struct growth *growth)
{
	cl_ledger *ledger = growth->run->ledger;
	cl_mark mark = cl_trial(ledger);
	CL_VEC(struct cl_node_type *) spent = { 0 };
	bool more = false;

	price_nodes(growth);
	cl_open_for_queue(&growth->repack, CL_BEST_VALUE);
	CL_EACH (type, growth->catalog->types) {
		size_t used = 0;

		CL_EACH (node, type->stand_ins)
			used += cl_node_is_used(ledger, *node);
		if (used == type->stand_ins.count)
			CL_PUSH(spent, type);
	}
	cl_rollback(ledger, mark);
	CL_EACH (type, spent)
		more |= add_stand_ins(growth, *type, 4 * (double)(*type)->stand_ins.count);
	free(spent.at);
	return more;
}

/* For the search every node is ready, and late says which are not really. */
static void
mark_late_nodes(struct growth *growth, const cl_id_vec *booting)
{
	free(growth->late);
	growth->repack.late = growth->late = cl_no_nodes(growth->run->ledger);
	growth->repack.prompt = growth->prompt;
	CL_EACH (node, *booting)
		cl_bit_set(growth->late, *node);
	CL_EACH (type, growth->catalog->types)
		CL_EACH (node, type->stand_ins)
			if (type->boot > 0)
				cl_bit_set(growth->late, *node);
}

static void
search(struct growth *growth)
{
	cl_ledger *ledger = growth->run->ledger;
	struct cl_catalog *catalog = growth->catalog;
	cl_mark mark = cl_trial(ledger);
	cl_id_vec booting = { 0 };

	for (cl_id id = 0; id < ledger->node_count; id++) {
		struct cl_node node = *cl_node_at(ledger, id);

		if (node.removed || node.ready <= ledger->now)
			continue;
		node.ready = CL_UNSET;
		cl_set_node(ledger, id, &node);
		CL_PUSH(booting, id);
	}
	for (size_t i = 0; i < catalog->types.count; i++) {
		const struct demand *demand = &growth->demands[i];
		double share = fmin(2 * demand->all + 4,
		                    (double)SHARED_STAND_INS / (double)catalog->types.count);

		add_stand_ins(growth, &catalog->types.at[i],
		              1 + fmax(share, 1.25 * demand->cheapest));
	}
	growth->repack.late = NULL;
	while (add_more_stand_ins(growth))
		continue;
	mark_late_nodes(growth, &booting);
	cl_repack(&growth->repack);
	cl_packing_of_assigned(&growth->packing, ledger, growth->run->jobs);
	cl_rollback(ledger, mark);
	free(booting.at);
}

static bool
is_wanted(const cl_ledger *ledger, cl_id node)
{
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!cl_job_at(ledger, alloc->job)->constraints->daemon)
			return true;
	return false;
}

static void
give_back(cl_ledger *ledger, cl_id id)
{
	struct cl_node node = *cl_node_at(ledger, id);
	struct cl_outage outage = { 0 };

	cl_remove_nodes(ledger, (cl_ids){ &id, 1 }, &outage);
	cl_outage_free(&outage);
	node.removed = true; /* and never retired, so that a replay does not charge for it */
	cl_set_node(ledger, id, &node);
}

/* The rules have the last word on the real nodes, and one that then gets no job is not bought. */
static void
buy_and_assign(struct growth *growth)
{
	cl_ledger *ledger = growth->run->ledger;
	cl_id *real = cl_buy_stand_ins(growth->catalog, &growth->packing);
	cl_time *ready = cl_calloc(ledger->node_count + 1, sizeof(*ready));

	for (cl_id node = 0; node < ledger->node_count; node++)
		ready[node] = cl_node_at(ledger, node)->ready;
	cl_packing_lift(&growth->packing, ledger);
	cl_packing_take(&growth->packing, ledger, ready);
	CL_EACH (type, growth->catalog->types) {
		CL_EACH (node, type->bought)
			if (!is_wanted(ledger, *node))
				give_back(ledger, *node);
		CL_KEEP_IF(node, type->bought, !cl_node_at(ledger, *node)->removed);
	}
	CL_FREE_ALL(ready, real);
}

static bool
awaits_boot(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->planned && cl_node_at(ledger, alloc->node)->ready > ledger->now)
			return true;
	return false;
}

static cl_sym
title_of(const struct cl_catalog *catalog, const struct cl_node_type *type)
{
	const struct cl_node_pool *pool = cl_pool_of(catalog->ledger->model, &type->node);

	return pool ? cl_internf("%s in %s", cl_name(type->node.name), cl_name(pool->name))
	            : type->node.name;
}

static void
note_refusal(struct cl_text *out, const struct cl_catalog *catalog, const struct cl_node_type *type,
             const struct cl_query *query)
{
	struct cl_text words = { 0 };
	cl_causes causes = { 0 };

	if (cl_job_max_tasks(query, CL_MAX(cl_job_least(query->ledger->model, query->job), 1),
	                     &causes) &&
	    !causes.count)
		cl_node_max_tasks(query, type->stand_ins.at[0], 1, &causes);
	if (causes.count)
		cl_describe_cause(query, &causes.at[0], &words);
	else
		cl_text_puts(&words, type->in_failed_zone ? "every node in its zone is down"
		                     : !type->left
		                             ? "its max_nodes or its pool allows no more nodes"
		                             : "one task fits, but no way was found to place all "
		                               "that must start together");
	cl_json_string(out, cl_name(title_of(catalog, type)), cl_text_string(&words));
	cl_text_free(&words);
	free(causes.at);
}

static void
note_refusals(const struct cl_run *run, struct cl_catalog *catalog)
{
	cl_ledger *ledger = run->ledger;
	CL_VEC(struct cl_node_type *) shown = { 0 };
	struct cl_map titles = { 0 };
	cl_mark mark = cl_trial(ledger);
	cl_ids queue = cl_queue(ledger);
	struct cl_query query;

	CL_EACH (type, catalog->types)
		if ((run->all || shown.count < CL_EXAMPLES) &&
		    !(*cl_map_put(&titles, title_of(catalog, type)))++) {
			cl_stand_in(catalog, type, 1);
			CL_PUSH(shown, type);
		}
	CL_EACH (job, queue) {
		if (!cl_is_waiting(cl_job_at(ledger, *job)) || !cl_is_asked(run, *job) ||
		    awaits_boot(ledger, *job))
			continue;
		struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, *job);

		cl_release_admission(ledger, *job);
		cl_query_open(&query, ledger, *job, cl_window_now(ledger, *job), 0);
		cl_json_object(detail, "offers");
		CL_EACH (type, shown)
			note_refusal(detail, catalog, *type, &query);
		cl_json_object_end(detail);
		cl_restore_admission(ledger, *job);
	}
	cl_rollback(ledger, mark);
	cl_forget_stand_ins(catalog);
	cl_map_free(&titles);
	free(shown.at);
}

static void
note_totals(const struct growth *growth)
{
	struct cl_text *totals = &growth->run->notes->totals;
	const struct cl_catalog *catalog = growth->catalog;
	int64_t price = (int64_t)cl_note_added(totals, catalog), nodes = 0, bound = growth->bound;
	bool priced = catalog->dearest != CL_UNSET;

	for (size_t i = 0; i < catalog->types.count; i++) {
		const struct cl_node_type *type = &catalog->types.at[i];

		nodes += (int64_t)type->bought.count;
		if (priced && type->node.price == CL_UNSET)
			cl_warn(growth->run->notes,
			        "offer %s has no price, and counts as the dearest",
			        cl_name(type->node.name));
	}
	cl_json_string(totals, "objective", priced ? "price" : "nodes");
	cl_json_integer(totals, "nodes_added", nodes);
	if (priced)
		cl_json_thousandths(totals, "price", price);
	int64_t cost = priced ? price : nodes;

	cl_note_bound(totals, cost, CL_MIN(CL_MAX(bound, 0), cost), priced);
}

static void
explain_waiting(const struct cl_run *run)
{
	cl_place_waiting(run->placer, run->jobs, true);
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (job, queue)
		if (cl_is_waiting(cl_job_at(run->ledger, *job)) && cl_is_asked(run, *job) &&
		    awaits_boot(run->ledger, *job))
			cl_block(run->ledger, *job, CL_NOT_READY, "boot",
			         "it is planned on a node that is still booting");
}

/* Buys from the types of one weight. */
static void
grow(struct growth *growth)
{
	struct cl_catalog *catalog = growth->catalog;

	growth->prompt =
		cl_calloc(cl_words(catalog->ledger->model->jobs.count) + 1, sizeof(uint64_t));
	measure_demand(growth);
	search(growth);
	buy_and_assign(growth);
	growth->bound += growth->repack.bound;
	for (size_t i = 0; i < catalog->types.count; i++) {
		struct cl_node_type *type = &catalog->types.at[i];

		if (type->weight != growth->weight)
			continue;
		if (!type->node.price) /* the search took these to cost a little */
			growth->bound -=
				(int64_t)fmin(growth->demands[i].tasks, (double)type->left);
		type->left -= (int64_t)type->bought.count;
		cl_spend_caps(catalog, type->draws, (int64_t)type->bought.count);
	}
	CL_EACH (type, catalog->types)
		type->left = cl_nodes_left(catalog, type);
	free(growth->prompt);
}

/* The highest weight below this one, or -1. */
static int64_t
next_weight(const struct cl_catalog *catalog, int64_t above)
{
	int64_t weight = above > 0 ? 0 : -1;

	CL_EACH (type, catalog->types)
		if (type->weight < above)
			weight = CL_MAX(weight, type->weight);
	return weight;
}

/* A pool launches any type that its cloud has, so without a list of them a no is only a guess. */
static void
doubt_empty_pools(const struct cl_run *run)
{
	const struct cl_model *model = run->ledger->model;

	if (model->node_pools.count && run->notes->answer == CL_NO &&
	    !CL_ANY(offer, model->offers, cl_instance_type(&offer->node)))
		cl_not_emulated(run->notes,
		                cl_intern("node pools, without a table of instance types"));
}

void
cl_scale_up(const struct cl_run *run, struct cl_catalog *catalog,
            struct cl_search_budget *search_budget)
{
	struct growth growth = {
		.run = run,
		.catalog = catalog,
		.repack = { .placer = run->placer,
		            .jobs = run->jobs,
		            .search_budget = search_budget,
		            .pools = { catalog->pools.at, catalog->pools.count } },
		.demands = cl_calloc(catalog->types.count + 1, sizeof(struct demand)),
		.weight = next_weight(catalog, INT64_MAX),
	};

	cl_place_waiting(run->placer, run->jobs, false);
	/* As in Karpenter, a pool gets only the jobs that the weightier ones could not take. */
	for (; growth.weight >= 0 && any_wants_a_node(run);
	     growth.weight = next_weight(catalog, growth.weight))
		grow(&growth);
	if (run->explain)
		explain_waiting(run);
	else
		cl_place_waiting(run->placer, run->jobs, false);
	if (run->notes) {
		note_refusals(run, catalog);
		note_totals(&growth);
	}
	cl_doubt_full_nodes(run);
	cl_conclude_placing(run);
	if (run->notes)
		doubt_empty_pools(run);
	cl_packing_free(&growth.packing);
	CL_FREE_ALL(growth.nodes, growth.demands, growth.late);
}
