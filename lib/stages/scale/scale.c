/* clscale: the cheapest nodes to add, or the nodes to retire. */
#include "ledger/queue.h"
#include "place/repack/moves.h"
#include "stages/scale/catalog.h"
#include "stages/stage.h"

struct config {
	bool down, empty, derive;
	const struct cl_selector *nodes;
	cl_time boot;
	struct cl_search_limits limits;
};

static const struct cl_option options[] = {
	{ .name = "down",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct config, down),
	  .help = "choose nodes to retire, or to replace with cheaper ones" },
	{ .name = "empty",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct config, empty),
	  .help = "with --down, move no job: retire only empty nodes" },
	{ .name = "nodes",
	  .type = CL_OPTION_SELECTOR,
	  .offset = offsetof(struct config, nodes),
	  .argument = "SELECTOR",
	  .help = "with --down, retire only these nodes" },
	{ .name = "derive",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct config, derive),
	  .help = "also offer another of each sort of node that the cluster has" },
	{ .name = "boot",
	  .type = CL_OPTION_DURATION,
	  .offset = offsetof(struct config, boot),
	  .argument = "DURATION",
	  .help = "the delay until a new node is ready, where its offer gives none (0)" },
	CL_SEARCH_OPTIONS(struct config, limits),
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
	struct cl_effort effort =
		cl_effort_of(&config->limits, config->down ? 10 * cl_count_running(run->ledger)
	                                                   : cl_queue(run->ledger).count);

	if (run->notes && nodes && !cl_nodes_matching(run->ledger, nodes)->count)
		cl_warn(run->notes, "--nodes matches no node");
	cl_catalog_open(&catalog, run->ledger, derive, config->boot);
	if (run->notes && !config->down && !catalog.types.count)
		cl_warn(run->notes, "there is no offer, and no node to derive one from");
	if (config->down)
		cl_scale_down(run, &catalog, &effort, nodes, config->empty);
	else
		cl_scale_up(run, &catalog, &effort);
	cl_catalog_close(&catalog);
	return 0;
}

const struct cl_stage cl_scale_stage = {
	.name = "clscale",
	.purpose = "choose the cheapest nodes to add, or the nodes to retire",
	.options = options,
	.defaults = &(const struct config){ .limits.time_limit = CL_UNSET },
	.config_size = sizeof(struct config),
	.run = run_scale,
};
