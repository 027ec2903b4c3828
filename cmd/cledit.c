#include "cli/program.h"
#include "edit/edit.h"
#include "edit/loss.h"
#include "edit/maintenance.h"

static int
prepare(struct cl_command *command, void *given, struct cl_error *err)
{
	const struct cl_edit_config *config = given;

	if (config->survive && config->maintenance)
		return cl_error_set(err, "give only one of --survive and --maintenance");
	if (config->json && !config->survive && !config->maintenance)
		return cl_error_set(
			err,
			"--json goes with --survive or --maintenance; the stream is JSON already");
	return 0;
}

static int
report_window(struct cl_command *command, const struct cl_editor *editor,
              const struct cl_edit_config *config, cl_ids nodes, struct cl_text *text,
              struct cl_error *err)
{
	struct cl_maintenance window = { .nodes = nodes, .json = config->json };

	if (cl_maintenance_parse(config->maintenance, editor->zone, &window.when, err) < 0)
		return cl_error_prefix(err, "--maintenance");
	return cl_report_maintenance(&command->run, &window, text, err);
}

static int
report(struct cl_command *command, const struct cl_editor *editor,
       const struct cl_edit_config *config, struct cl_error *err)
{
	struct cl_survival_options options = { .label = config->survive,
		                               .json = config->json,
		                               .all = command->common.all };
	struct cl_text text = { 0 };

	if (!command->common.has_like)
		cl_placer_use(command->run.placer, cl_recognise_scheduler(command->model));
	if (editor->idle)
		options.only = CL_IDS(editor->chosen);
	int status = config->survive
	                     ? cl_report_survival(command->run.placer, &options, &command->notes,
	                                          &text, err)
	                     : report_window(command, editor, config, options.only, &text, err);

	if (status == 0)
		status = cl_command_write(command, cl_text_string(&text), text.count, err);
	cl_text_free(&text);
	return status;
}

static int
run(struct cl_command *command, const void *given, struct cl_error *err)
{
	const struct cl_edit_config *config = given;
	struct cl_editor editor = { .ledger = cl_command_run(command)->ledger,
		                    .notes = &command->notes,
		                    .read_file = cl_read_text_file };

	if (!config->maintenance)
		cl_announce_stage("cledit", cl_schedulers[command->common.like], &command->notes);
	const char *zone = command->common.import.timezone;
	int status = zone ? cl_zone_find(zone, &editor.zone, err) : 0;

	if (status == 0)
		status = cl_edit_all(&editor, config, err);
	if (status == 0)
		status = config->survive || config->maintenance
		                 ? report(command, &editor, config, err)
		                 : cl_command_write_stream(command, err);
	cl_editor_close(&editor);
	return status;
}

static const struct cl_program program = {
	.name = "cledit",
	.purpose = "apply what-if edits, in the order given",
	.options = cl_edit_options,
	.config_size = sizeof(struct cl_edit_config),
	.prepare = prepare,
	.takes = CL_TAKES_LIKE | CL_TAKES_ALL | CL_TAKES_CHECK,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
