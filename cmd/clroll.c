#include "base/json.h"
#include "cli/program.h"
#include "edit/edit.h"
#include "roll/roll.h"

enum { MOVES_TOLD = 20, SETS_TOLD = 3 };

struct config {
	const char *drain, *upgrade;
	int64_t at_once, surge, plays, seed;
};

static const struct cl_option options[] = {
	CL_OPT(TEXT, "drain", config, drain, "NODES", "drain these nodes, waiting on budgets"),
	CL_OPT(TEXT, "upgrade", config, upgrade, "NODES", "drain each of these, and bring it back"),
	CL_OPT(INTEGER, "at-once", config, at_once, "N", "upgrade N nodes at a time (1)", .min = 1),
	CL_OPT(INTEGER, "surge", config, surge, "N", "with N spare nodes meanwhile (0)",
	       .max = 10000),
	CL_OPT(INTEGER, "plays", config, plays, "N", "play it N times (by size, at most 64)",
	       .min = 1, .max = INT32_MAX),
	CL_OPT(INTEGER, "seed", config, seed, "N", "the random seed of the plays (0)"),
	{ 0 },
};

static int
prepare(struct cl_command *command, void *given, struct cl_error *err)
{
	const struct config *config = given;

	if (!config->upgrade && (config->at_once || config->surge))
		return cl_error_set(err, "--at-once and --surge need --upgrade");
	return 0;
}

static int
select_nodes(cl_ledger *ledger, const char *option, const char *text, cl_id_vec *nodes,
             struct cl_error *err)
{
	if (text && cl_select_records(ledger, CL_KIND_NODE, text, nodes, err) < 0)
		return cl_error_prefix(err, "%s", option);
	return 0;
}

static bool
finishes_with(cl_placer *placer, struct cl_change change, int64_t surge)
{
	struct cl_ending ending = { 0 };

	change.surge = surge;
	cl_roll(placer, &change, false, &ending);
	cl_ending_free(&ending);
	return ending.answer == CL_YES;
}

/* By doubling and then halving, up to one spare for each node. -1 if none of those finishes. */
static int64_t
smallest_surge(cl_placer *placer, const struct cl_change *change)
{
	int64_t most = (int64_t)change->upgrade.count, low = -1, high = 0;

	while (!finishes_with(placer, *change, high)) {
		if (high == most)
			return -1;
		low = high;
		high = CL_MIN(CL_MAX(2 * high, 1), most);
	}
	while (high - low > 1) {
		int64_t middle = low + (high - low) / 2;

		*(finishes_with(placer, *change, middle) ? &high : &low) = middle;
	}
	return high;
}

static int
most_depleted_first(const void *first, const void *second)
{
	const struct cl_availability *a = first, *b = second;

	return CL_COMPARE(a->fewest * CL_MAX(b->wanted, 1), b->fewest * CL_MAX(a->wanted, 1));
}

static void
write_totals(struct cl_text *totals, const struct cl_ending *ending)
{
	cl_json_string(totals, "finishes",
	               cl_verdict_names[cl_verdict(ending->answer, &ending->unmodelled)]);
	cl_json_integer(totals, "steps", ending->steps);
	cl_json_integer(totals, "plays", ending->plays);
	cl_json_integer(totals, "stuck", ending->stuck);
	cl_json_object(totals, "fewest_available");
	CL_EACH (set, ending->availability)
		cl_json_integer(totals, cl_name(set->name), set->fewest);
	cl_json_object_end(totals);
	if (!ending->order.count)
		return;
	cl_json_array(totals, "bad_order");
	CL_EACH (move, ending->order)
		cl_json_string(totals, NULL, *move);
	cl_json_array_end(totals);
}

static void
tell_ending(const struct cl_run *run, struct cl_ending *ending)
{
	size_t sets = CL_MIN(ending->availability.count, run->all ? SIZE_MAX : SETS_TOLD);
	size_t moves = CL_MIN(ending->order.count, run->all ? SIZE_MAX : MOVES_TOLD);

	cl_tell(run->notes, "%s after %lld step%s, in %lld of %lld play%s",
	        ending->stuck ? "stuck" : "finished", (long long)ending->steps,
	        cl_plural(ending->steps),
	        (long long)(ending->stuck ? ending->stuck : ending->plays),
	        (long long)ending->plays, cl_plural(ending->plays));
	CL_SORT(ending->availability, most_depleted_first);
	for (size_t i = 0; i < sets; i++) {
		const struct cl_availability *set = &ending->availability.at[i];

		cl_tell(run->notes, "fewest available: %lld of %lld in %s", (long long)set->fewest,
		        (long long)set->wanted, cl_name(set->name));
	}
	for (size_t i = 0; i < moves; i++)
		cl_tell(run->notes, "%s %zu. %s", i ? "            " : "a bad order:", i + 1,
		        ending->order.at[i]);
	if (moves < ending->order.count)
		cl_tell(run->notes, "             and more, which --all shows");
}

/* The stream will show the change as done, so it must say that this is in doubt. */
static void
pass_on_doubt(const struct cl_run *run, const struct cl_ending *ending)
{
	struct cl_text words = { 0 };

	if (ending->answer != CL_YES || !ending->unmodelled.count ||
	    ending->unmodelled.at[0].is_general)
		return;
	cl_text_unmodelled(&words, ending->unmodelled.at);
	cl_not_emulated(run->notes, cl_intern(cl_text_string(&words)));
	cl_text_free(&words);
}

/* The search for a surge needs the cluster as it is, so it comes before the play that is kept. */
static void
play(const struct cl_run *run, const struct cl_change *change)
{
	struct cl_ending ending = { 0 };
	int64_t surge = change->upgrade.count ? smallest_surge(run->placer, change) : 0;

	cl_roll(run->placer, change, true, &ending);
	write_totals(&run->notes->totals, &ending);
	tell_ending(run, &ending);
	cl_conclude_ending(run->notes, run->ledger, &ending);
	pass_on_doubt(run, &ending);
	if (change->upgrade.count && surge >= 0) {
		cl_json_integer(&run->notes->totals, "smallest_surge", surge);
		cl_tell(run->notes, "the smallest surge that finishes is %lld", (long long)surge);
	} else if (surge < 0) {
		cl_tell(run->notes, "no surge up to %zu finishes", change->upgrade.count);
	}
	cl_ending_free(&ending);
}

static int
run(struct cl_command *command, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	const struct cl_run *run = cl_command_run(command);
	cl_id_vec drain = { 0 }, upgrade = { 0 };
	int status = select_nodes(run->ledger, "--drain", config->drain, &drain, err);

	if (status == 0)
		status = select_nodes(run->ledger, "--upgrade", config->upgrade, &upgrade, err);
	if (status == 0) {
		struct cl_change change = { .drain = CL_IDS(drain),
			                    .upgrade = CL_IDS(upgrade),
			                    .at_once = config->at_once,
			                    .surge = config->surge,
			                    .plays = config->plays,
			                    .seed = config->seed };

		cl_placer_use(run->placer, run->for_changes);
		cl_announce_stage("clroll", cl_scheduler_of(run->placer), run->notes);
		change.judges_all =
			!drain.count && !upgrade.count && !cl_is_changing(run->ledger, NULL);
		if (change.judges_all)
			cl_tell(run->notes, "the input has no release or drain, so every waiting "
			                    "job is judged");
		play(run, &change);
		status = cl_command_write_stream(command, err);
	}
	free(drain.at);
	free(upgrade.at);
	return status;
}

static const struct cl_program program = {
	.name = "clroll",
	.purpose = "play a rollout, a drain or a node upgrade until it finishes or sticks",
	.options = options,
	.config_size = sizeof(struct config),
	.takes = CL_TAKES_LIKE | CL_TAKES_ALL | CL_TAKES_CHECK,
	.prepare = prepare,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
