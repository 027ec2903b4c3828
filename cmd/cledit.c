#include <errno.h>
#include <stdio.h>

#include "cli/program.h"
#include "edit/anonymise.h"
#include "edit/edit.h"
#include "edit/loss.h"
#include "edit/maintenance.h"

static int
prepare(struct cl_command *command, void *given, struct cl_error *err)
{
	const struct cl_edit_config *config = given;

	if (!!config->survive + !!config->maintenance + config->anonymise > 1)
		return cl_error_set(err, "give only one of --survive and --maintenance%s",
		                    config->anonymise ? " and --anonymise" : "");
	if (config->names && !config->anonymise)
		return cl_error_set(err, "--names goes with --anonymise");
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
write_names(const char *path, const struct cl_text *names, struct cl_error *err)
{
	FILE *file = fopen(path, "w");
	bool written = file && fputs(cl_text_string(names), file) >= 0;

	if (!file || fclose(file) != 0 || !written)
		return cl_error_set(err, "%.800s: %s", path, strerror(errno));
	return 0;
}

static int
anonymise(struct cl_command *command, const struct cl_edit_config *config, struct cl_error *err)
{
	struct cl_text out = { 0 }, names = { 0 };

	if (command->run.ledger)
		cl_ledger_export(command->run.ledger);
	CL_EACH (what, command->notes.unmodelled)
		command->model->cluster.unmodelled =
			cl_syms_with(command->model->cluster.unmodelled, *what);
	int status = cl_anonymise(command->inputs.at[0].stream, &out, &names, err);

	if (status == 0)
		status = cl_spare_inputs(command, "--names", config->names, err);
	if (status == 0 && config->names)
		status = write_names(config->names, &names, err);
	if (status == 0)
		status = cl_command_write(command, cl_text_string(&out), out.count, err);
	CL_FREE_ALL(out.at, names.at);
	return status;
}

static int
run(struct cl_command *command, const void *given, struct cl_error *err)
{
	const struct cl_edit_config *config = given;

	/* With no edit the cycle does not end, so that a decision can be shown as it was made. */
	if (config->anonymise && !config->edits.count)
		return anonymise(command, config, err);
	struct cl_editor editor = { .ledger = cl_command_run(command)->ledger,
		                    .notes = &command->notes,
		                    .read_file = cl_read_text_file };

	if (!config->maintenance)
		cl_announce_stage("cledit", cl_schedulers[command->common.like], &command->notes);
	const char *zone = command->common.import.timezone;
	int status = zone ? cl_zone_find(zone, &editor.zone, err) : 0;

	if (status == 0)
		status = cl_edit_all(&editor, config, err);
	if (status == 0 && config->anonymise)
		status = anonymise(command, config, err);
	else if (status == 0)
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
