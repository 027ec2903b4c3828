#include "stages/pack/fewest.h"

#include "base/json.h"
#include "ledger/queue.h"
#include "place/repack/repack.h"

static void
note_totals(const struct cl_run *run, const struct cl_repack *repack, bool by_price)
{
	struct cl_text *totals = &run->notes->totals;
	int64_t used = 0, unpriced = 0;
	cl_sum price = 0;

	for (cl_id id = 0; id < run->ledger->node_count; id++) {
		const struct cl_node *node = cl_node_at(run->ledger, id);
		bool in_use = !node->removed && cl_node_is_used(run->ledger, id);

		used += in_use;
		unpriced += !node->removed && node->price == CL_UNSET;
		price += in_use ? CL_MAX(node->price, 0) : 0;
	}
	if (by_price && unpriced)
		cl_warn(run->notes, "%lld node%s with no price counted as the dearest",
		        (long long)unpriced, cl_plural(unpriced));
	cl_json_string(totals, "objective", by_price ? "price" : "nodes");
	cl_json_integer(totals, "nodes_used", used);
	if (by_price || (used && !unpriced))
		cl_json_thousandths(totals, "price", by_price ? repack->cost : price);
	cl_note_bound(totals, repack->cost, repack->bound, by_price);
}

static void
place_daemons(const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);

		if (job->terms->daemon && cl_is_waiting(job) && cl_is_asked(run, *id))
			cl_place(run->placer, *id, &(struct cl_how){ 0 });
	}
}

void
cl_pack_fewest(const struct cl_run *run, const struct cl_search_limits *limits)
{
	struct cl_effort effort = cl_effort_of(limits, cl_queue(run->ledger).count);
	struct cl_bin *nodes = cl_alloc(run->ledger->node_count + 1, sizeof(*nodes));
	struct cl_repack repack = {
		.placer = run->placer, .jobs = run->jobs, .effort = &effort, .nodes = nodes
	};
	bool by_price = cl_price_nodes(run->ledger, nodes);

	place_daemons(run);
	cl_repack(&repack);
	cl_place_waiting(run->placer, run->jobs, run->explain);
	repack.cost = cl_repack_cost(&repack);
	if (run->notes)
		note_totals(run, &repack, by_price);
	free(nodes);
}
