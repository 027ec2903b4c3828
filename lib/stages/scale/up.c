/* Adding nodes: the repacker is given more than enough of each type, and those it uses are bought.
 */
#include <math.h>

#include "base/json.h"
#include "ledger/life.h"
#include "ledger/queue.h"
#include "place/repack/opening.h"
#include "stages/scale/catalog.h"

enum { SHARED_STAND_INS = 4096, MOST_STAND_INS = 50000 };

/* What only the other jobs of the moment decide. */
#define COMPANY_RULES                                                                              \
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
	struct cl_layout layout;
};

static bool
wants_a_node(const struct cl_run *run, cl_id id)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);

	return cl_is_waiting(job) && !job->terms->daemon && cl_is_asked(run, id) &&
	       cl_is_eligible(run->ledger, id);
}

static bool
any_wants_a_node(const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (job, queue)
		if (wants_a_node(run, *job))
			return true;
	return false;
}

static void
add_demand(struct growth *growth, cl_id job, bool waits)
{
	cl_ledger *ledger = growth->run->ledger;
	double least = INFINITY, least_nodes = 0;
	struct demand *best = NULL;
	struct cl_ask ask;

	cl_ask_open(&ask, ledger, job, cl_window_now(ledger, job), COMPANY_RULES);
	for (size_t i = 0; i < growth->catalog->types.count; i++) {
		const struct cl_node_type *type = &growth->catalog->types.at[i];
		int32_t room = type->left ? cl_node_room(&ask, type->stand_ins.at[0], 1, NULL) : 0;
		double nodes = room && waits ? (double)ask.job->tasks / room : 0;
		double price = nodes * (double)CL_MAX(type->node.price == CL_UNSET
		                                              ? growth->catalog->dearest
		                                              : type->node.price,
		                                      1);

		growth->demands[i].tasks += room ? ask.job->tasks : 0;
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

	CL_EACH (type, growth->catalog->types)
		cl_stand_in(growth->catalog, type, 1);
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
supply(struct growth *growth, struct cl_node_type *type, double wanted)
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
			(struct cl_bin){ cl_node_at(ledger, node)->removed ? CL_UNSET : 0, 0,
			                 CL_NONE };
	cl_price_stand_ins(growth->catalog, growth->nodes, growth->catalog->dearest);
	growth->repack.nodes = growth->nodes;
}

/* Tries a packing, and adds to the types that it uses up. Returns whether there was any. */
static bool
supply_more(struct growth *growth)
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
		more |= supply(growth, *type, 4 * (double)(*type)->stand_ins.count);
	free(spent.at);
	return more;
}

/* For the search every node is ready, and late says which are not really. */
static void
hasten_boots(struct growth *growth, const cl_id_vec *booting)
{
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

		supply(growth, &catalog->types.at[i], 1 + fmax(share, 1.25 * demand->cheapest));
	}
	while (supply_more(growth))
		continue;
	hasten_boots(growth, &booting);
	cl_repack(&growth->repack);
	cl_layout_of_assigned(&growth->layout, ledger, growth->run->jobs);
	cl_rollback(ledger, mark);
	free(booting.at);
}

static bool
is_wanted(const cl_ledger *ledger, cl_id node)
{
	return ledger->nodes.at[node].first_hold != CL_NONE;
}

/* The rules have the last word on the real nodes, and one that then gets no job is not bought. */
static void
buy_and_assign(struct growth *growth)
{
	cl_ledger *ledger = growth->run->ledger;
	size_t before = ledger->node_count;
	cl_id *real = cl_buy_stand_ins(growth->catalog, &growth->layout);
	cl_time *ready = cl_alloc(ledger->node_count + 1, sizeof(*ready));

	for (cl_id node = 0; node < ledger->node_count; node++)
		ready[node] = cl_node_at(ledger, node)->ready;
	cl_layout_lift(&growth->layout, ledger);
	cl_layout_take(&growth->layout, ledger, ready);
	for (cl_id id = 0; id < before; id++) {
		struct cl_node node = *cl_node_at(ledger, real[id]);

		if (real[id] == id || is_wanted(ledger, real[id]))
			continue;
		node.removed = true;
		cl_set_node(ledger, real[id], &node);
		CL_EACH (type, growth->catalog->types)
			type->added -= type->node.name == node.offer;
	}
	free(ready);
	free(real);
}

static bool
awaits_boot(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (hold->planned && cl_node_at(ledger, hold->node)->ready > ledger->now)
			return true;
	return false;
}

static bool
is_capped(const struct cl_catalog *catalog, const struct cl_node_type *type)
{
	int64_t pooled = 0;

	CL_EACH (other, catalog->types)
		pooled += other->pool == type->pool ? other->added : 0;
	return type->added >= type->left ||
	       (type->pool != CL_NONE && pooled >= catalog->pools.at[type->pool]);
}

static void
note_refusal(struct cl_text *out, const struct cl_catalog *catalog, const struct cl_node_type *type,
             const struct cl_ask *ask)
{
	struct cl_text words = { 0 };
	cl_causes causes = { 0 };

	if (cl_job_room(ask, CL_MAX(cl_job_least(ask->ledger->model, ask->job), 1), &causes) &&
	    !causes.count)
		cl_node_room(ask, type->stand_ins.at[0], 1, &causes);
	if (causes.count)
		cl_rules[causes.at[0].rule]->describe(ask, &causes.at[0], &words);
	else
		cl_text_puts(&words, is_capped(catalog, type)
		                             ? "its max_nodes or its pool allows no more nodes"
		                             : "one task fits, but no way was found to place all "
		                               "that must start together");
	cl_json_string(out, cl_name(type->node.name), cl_text_string(&words));
	cl_text_free(&words);
	free(causes.at);
}

static void
note_refusals(const struct cl_run *run, struct cl_catalog *catalog)
{
	cl_ledger *ledger = run->ledger;
	size_t shown = CL_MIN(catalog->types.count, run->all ? SIZE_MAX : CL_EXAMPLES);
	cl_mark mark = cl_trial(ledger);
	cl_ids queue = cl_queue(ledger);
	struct cl_ask ask;

	for (size_t i = 0; i < shown; i++)
		cl_stand_in(catalog, &catalog->types.at[i], 1);
	CL_EACH (job, queue) {
		if (!cl_is_waiting(cl_job_at(ledger, *job)) || !cl_is_asked(run, *job) ||
		    awaits_boot(ledger, *job))
			continue;
		struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, *job);

		cl_release_admission(ledger, *job);
		cl_ask_open(&ask, ledger, *job, cl_window_now(ledger, *job), 0);
		cl_json_object(detail, "offers");
		for (size_t i = 0; i < shown; i++)
			note_refusal(detail, catalog, &catalog->types.at[i], &ask);
		cl_json_object_end(detail);
		cl_restore_admission(ledger, *job);
	}
	cl_rollback(ledger, mark);
	cl_forget_stand_ins(catalog);
}

static void
note_totals(const struct growth *growth)
{
	struct cl_text *totals = &growth->run->notes->totals;
	const struct cl_catalog *catalog = growth->catalog;
	int64_t price = (int64_t)cl_note_added(totals, catalog), nodes = 0,
		bound = growth->repack.bound;
	bool priced = catalog->dearest != CL_UNSET;

	for (size_t i = 0; i < catalog->types.count; i++) {
		const struct cl_node_type *type = &catalog->types.at[i];

		nodes += type->added;
		if (!type->node.price) /* the search took these to cost a little */
			bound -= (int64_t)fmin(growth->demands[i].tasks, (double)type->left);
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

void
cl_scale_up(const struct cl_run *run, struct cl_catalog *catalog, struct cl_effort *effort)
{
	struct growth growth = {
		.run = run,
		.catalog = catalog,
		.repack = { .placer = run->placer,
		            .jobs = run->jobs,
		            .effort = effort,
		            .pools = { catalog->pools.at, catalog->pools.count } },
		.demands = cl_alloc(catalog->types.count + 1, sizeof(struct demand)),
		.prompt = cl_alloc(cl_words(run->ledger->model->jobs.count) + 1, sizeof(uint64_t)),
	};

	cl_place_waiting(run->placer, run->jobs, false);
	if (any_wants_a_node(run)) {
		measure_demand(&growth);
		search(&growth);
		buy_and_assign(&growth);
	}
	if (run->explain)
		explain_waiting(run);
	else
		cl_place_waiting(run->placer, run->jobs, false);
	if (run->notes) {
		note_refusals(run, catalog);
		note_totals(&growth);
	}
	cl_conclude_placing(run);
	cl_layout_free(&growth.layout);
	free(growth.nodes);
	free(growth.demands);
	free(growth.late);
	free(growth.prompt);
}
