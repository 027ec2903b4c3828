/* clfrag: measures stranded capacity, and plans the moves that free it. */
#include "base/json.h"
#include "repack/moves.h"
#include "stages/frag/parts.h"

enum goal { START, EMPTY };

static const char *const goals[] = { [START] = "start", [EMPTY] = "empty", NULL };

struct config {
	bool plan;
	int goal; /* or -1 */
	struct cl_search_limits limits;
};

static const struct cl_option options[] = {
	CL_OPT_FLAG("plan", config, plan,
	            "plan the cheapest moves that start waiting jobs or empty nodes"),
	CL_OPT(CHOICE, "goal", config, goal, "GOAL",
	       "what the moves are for (start if any job waits, else empty)", .choices = goals),
	CL_SEARCH_OPTIONS(config),
	{ 0 },
};

static bool
any_job_waits(const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	return CL_ANY(job, queue,
	              cl_is_waiting(cl_job_at(run->ledger, *job)) && cl_is_asked(run, *job));
}

static int
run_frag(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;

	if (!config->plan && (config->goal >= 0 || cl_search_is_limited(&config->limits)))
		return cl_error_set(err, "--goal, --steps, --time-limit and --seed need --plan");
	if (run->notes) {
		cl_note_stranded(run);
		cl_note_gpus(run);
	}
	if (!config->plan)
		cl_conclude_because(run->notes, CL_MAYBE,
		                    "without --plan there is no question to answer");
	if (!config->plan || (run->last && !run->notes))
		return 0;
	struct cl_search_budget search_budget =
		cl_search_budget_of(&config->limits, 10 * cl_count_running(run->ledger));
	int goal = config->goal >= 0 ? config->goal : any_job_waits(run) ? START : EMPTY;

	if (run->notes)
		cl_json_string(&run->notes->totals, "goal", goals[goal]);
	cl_drop_moves(run->ledger);
	(goal == START ? cl_plan_starts : cl_plan_emptying)(run, &search_budget);
	return 0;
}

const struct cl_stage cl_frag_stage = {
	.name = "clfrag",
	.purpose = "measure stranded capacity and plan the moves that free it",
	.options = options,
	.defaults = &(const struct config){ .goal = -1, .limits.time_limit = CL_UNSET },
	.config_size = sizeof(struct config),
	.run = run_frag,
};
