/* clscale: the cheapest nodes to add, or the nodes to retire. */
#include "repack/moves.h"
#include "stages/scale/catalog.h"

struct config {
	bool down, empty, derive;
	const struct cl_selector *nodes;
	cl_time boot;
	struct cl_search_limits limits;
};

static const struct cl_option options[] = {
	CL_OPT_FLAG("down", config, down,
	            "choose nodes to retire, or to replace with cheaper ones"),
	CL_OPT_FLAG("empty", config, empty, "with --down, move no job: retire only empty nodes"),
	CL_OPT(SELECTOR, "nodes", config, nodes, "SELECTOR",
	       "with --down, retire only these nodes"),
	CL_OPT_FLAG("derive", config, derive,
	            "also offer another of each sort of node that the cluster has"),
	CL_OPT(DURATION, "boot", config, boot, "DURATION",
	       "the delay until a new node is ready, where its offer gives none (0)"),
	CL_SEARCH_OPTIONS(config),
	{ 0 },
};

static int
run_scale(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	const struct cl_model *model = run->ledger->model;
	bool derive = config->derive || (!config->down && !model->offers.count);
	struct cl_catalog catalog;

	if (!config->down && (config->empty || config->nodes))
		return cl_error_set(err, "--empty and --nodes need --down");
	const struct cl_selector *nodes =
		config->nodes ? cl_selector_resolve(config->nodes, model->cluster.aliases) : NULL;
	struct cl_search_budget search_budget = cl_search_budget_of(
		&config->limits,
		config->down ? 10 * cl_count_running(run->ledger) : cl_queue(run->ledger).count);

	if (run->notes && nodes && !cl_nodes_matching(run->ledger, nodes)->count)
		cl_warn(run->notes, "--nodes matches no node");
	cl_catalog_open(&catalog, run->ledger, derive, config->boot);
	if (run->notes && !config->down && !catalog.types.count)
		cl_warn(run->notes, model->offers.count
		                            ? "no node pool admits any of the instance types"
		                            : "there is no offer, and no node to derive one from");
	if (config->down)
		cl_scale_down(run, &catalog, &search_budget, nodes, config->empty);
	else
		cl_scale_up(run, &catalog, &search_budget);
	cl_catalog_close(&catalog);
	return 0;
}

const struct cl_stage cl_scale_stage = {
	.name = "clscale",
	.purpose = "choose the cheapest nodes to add, or the nodes to retire",
	.options = options,
	.defaults = &(const struct config){ .limits.time_limit = CL_UNSET },
	.config_size = sizeof(struct config),
	.lists_examples = true,
	.run = run_scale,
};
