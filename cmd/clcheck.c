#include "base/json.h"
#include "check/check.h"
#include "cli/program.h"

enum { FINDINGS_SHOWN = 20 };

struct config {
	bool every_rule, no_history, summary, quiet;
};

static const struct cl_option options[] = {
	{ .name = "every-rule",
	  .offset = offsetof(struct config, every_rule),
	  .help = "judge jobs that have started as if each were being placed at its start" },
	{ .name = "no-history",
	  .offset = offsetof(struct config, no_history),
	  .help = "leave out finished jobs" },
	{ .name = "summary",
	  .offset = offsetof(struct config, summary),
	  .help = "write the summary alone" },
	{ .name = "quiet",
	  .letter = 'q',
	  .offset = offsetof(struct config, quiet),
	  .help = "write no records" },
	{ 0 },
};

static void
write_totals(struct cl_text *totals, const struct cl_check_verdict *verdict)
{
	cl_json_integer(totals, "jobs", (int64_t)verdict->jobs);
	cl_json_integer(totals, "violations", (int64_t)verdict->violations);
	cl_json_integer(totals, "unverified", (int64_t)verdict->doubts);
	cl_json_array(totals, "findings");
	CL_EACH (finding, verdict->findings) {
		cl_json_object(totals, NULL);
		cl_json_bool(totals, "violation", finding->answer == CL_NO);
		cl_json_string(totals, "phase", cl_phase_names[finding->phase]);
		cl_json_string(totals, "kind", finding->kind);
		cl_json_string(totals, "name", cl_name(finding->name));
		cl_json_string(totals, "rule", finding->rule);
		cl_json_thousandths(totals, "time", finding->time);
		cl_json_string(totals, "message", finding->message);
		cl_json_object_end(totals);
	}
	cl_json_array_end(totals);
}

static void
tell_findings(struct cl_notes *notes, const struct cl_check_verdict *verdict)
{
	size_t hidden = verdict->violations + verdict->doubts - verdict->findings.count;

	CL_EACH (finding, verdict->findings)
		if (finding->answer == CL_NO)
			cl_tell(notes, "%s", finding->message);
	CL_EACH (finding, verdict->findings)
		if (finding->answer != CL_NO)
			cl_tell(notes, "not verified: %s", finding->message);
	if (hidden)
		cl_tell(notes, "and %zu more, which --all lists", hidden);
	cl_conclude(notes, verdict->violations ? CL_NO : verdict->doubts ? CL_MAYBE : CL_YES);
}

static int
run_check(struct cl_command *command, const void *given, struct cl_error *error)
{
	const struct config *config = given;
	struct cl_check_options wanted = {
		.history = !config->no_history,
		.every_rule = config->every_rule,
		.jobs = command->common.jobs,
		.keep = command->common.all ? SIZE_MAX : FINDINGS_SHOWN,
	};
	struct cl_check_verdict verdict;

	cl_check(command->model, &wanted, &verdict);
	write_totals(&command->notes.totals, &verdict);
	tell_findings(&command->notes, &verdict);
	cl_verdict_free(&verdict);
	if (config->quiet)
		return cl_command_flush_notes(command, error);
	return config->summary ? cl_command_write_summary(command, error)
	                       : cl_command_write_stream(command, error);
}

static const struct cl_program program = {
	.name = "clcheck",
	.purpose = "verify a stream against every rule",
	.options = options,
	.config_size = sizeof(struct config),
	.judges = true,
	.takes = CL_TAKES_JOBS | CL_TAKES_ALL | CL_TAKES_CHECK,
	.judges_input = true,
	.run = run_check,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
