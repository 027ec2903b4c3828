/* The common options, and --help. */
#include "cli/usage.h"

#include <string.h>

#define FIELD(name) .offset = offsetof(struct cl_common, name)

enum { HELP_COLUMN = 28, LINE_WIDTH = 80 };

static const char *const schedulers[] = { "", "kube", "slurm", NULL };
static const char *const shells[] = { "", "bash", "zsh", "fish", NULL };

const struct cl_option cl_common_options[] = {
	{ .name = "zstd",
	  .letter = 'z',
	  .type = CL_OPTION_FLAG,
	  FIELD(zstd),
	  .unrecorded = true,
	  .help = "compress the output with zstd" },
	{ .name = "help",
	  .letter = 'h',
	  .type = CL_OPTION_FLAG,
	  FIELD(help),
	  .help = "show this help" },
	{ .name = "version", .type = CL_OPTION_FLAG, FIELD(version), .help = "show the version" },
	{ .name = "completion",
	  .type = CL_OPTION_CHOICE,
	  FIELD(completion),
	  .argument = "SHELL",
	  .choices = shells,
	  .help = "print the completions for a shell" },
	{ .name = "now",
	  .type = CL_OPTION_TIME,
	  FIELD(import.now),
	  .argument = "TIME",
	  .help = "the present instant, in seconds or as a date and time" },
	{ .name = "timezone",
	  .type = CL_OPTION_ZONE,
	  FIELD(import.timezone),
	  .argument = "ZONE",
	  .help = "the zone of times that name none (default UTC)" },
	{ .name = "strict",
	  .type = CL_OPTION_FLAG,
	  FIELD(strict),
	  .help = "treat warnings as errors" },
	{ .name = "jobs",
	  .type = CL_OPTION_SELECTOR,
	  FIELD(jobs),
	  .argument = "SELECTOR",
	  .help = "decide or report only these jobs" },
	{ .name = "like",
	  .type = CL_OPTION_CHOICE,
	  FIELD(like),
	  .argument = "SCHEDULER",
	  .choices = schedulers,
	  .help = "decide and word things as this scheduler does" },
	{ .name = "all",
	  .type = CL_OPTION_FLAG,
	  FIELD(all),
	  .help = "list everything, not the first few examples" },
	{ .name = "check",
	  .type = CL_OPTION_FLAG,
	  FIELD(check),
	  .help = "exit 1 if the answer is no, or 3 if it is not certain" },
	{ .name = "input-format",
	  .type = CL_OPTION_CHOICE,
	  FIELD(format),
	  .argument = "FORMAT",
	  .choice = cl_load_format,
	  .help = "read this format, whatever the input looks like" },
	{ .name = "map",
	  .type = CL_OPTION_TEXT,
	  FIELD(import.map),
	  .argument = "KEY=COLUMN,...",
	  .help = "which column of a table gives which key" },
	{ .name = "columns",
	  .type = CL_OPTION_TEXT,
	  FIELD(import.columns),
	  .argument = "NAME,...",
	  .help = "the header of a table that has none" },
	{ .name = "max-records",
	  .type = CL_OPTION_NUMBER,
	  FIELD(max_records),
	  .argument = "N",
	  .unrecorded = true,
	  .help = "the most records to accept (default 20M)" },
	{ .name = "max-input",
	  .type = CL_OPTION_NUMBER,
	  FIELD(max_input),
	  .argument = "BYTES",
	  .unrecorded = true,
	  .help = "the most input to accept, once expanded (default 16Gi)" },
	{ 0 },
};

/* Ends the line that starts at offset line, filling further ones from HELP_COLUMN. */
static void
add_wrapped(struct cl_text *text, size_t line, const char *words)
{
	for (size_t size; *words; words += size + strspn(words + size, " ")) {
		size_t column = text->count - line;

		size = strcspn(words, " ");
		if (column > HELP_COLUMN && column + 1 + size > LINE_WIDTH) {
			cl_text_putc(text, '\n');
			line = text->count;
			column = 0;
		}
		cl_text_printf(text, "%*s", column < HELP_COLUMN ? (int)(HELP_COLUMN - column) : 1,
		               "");
		cl_text_add(text, words, size);
	}
	cl_text_putc(text, '\n');
}

static void
add_option(struct cl_text *text, const struct cl_option *option)
{
	struct cl_text help = { 0 };
	size_t line = text->count;

	if (option->letter)
		cl_text_printf(text, "  -%c, --%s", option->letter, option->name);
	else
		cl_text_printf(text, "      --%s", option->name);
	if (option->argument)
		cl_text_printf(text, " %s", option->argument);
	if (text->count - line + 2 > HELP_COLUMN) {
		cl_text_putc(text, '\n');
		line = text->count;
	}
	cl_text_puts(&help, option->help);
	if (cl_option_choice(option, 0)) {
		cl_text_puts(&help, " [");
		cl_text_choices(&help, option, ", ");
		cl_text_putc(&help, ']');
	}
	add_wrapped(text, line, help.at);
	cl_text_free(&help);
}

void
cl_text_help(struct cl_text *text, const struct cl_command_line *usage)
{
	const struct cl_program *program = usage->program;

	cl_text_printf(text, "Usage: %s [OPTION]... [FILE]...\n%s: %s\n", program->name,
	               program->name, program->purpose);
	cl_text_puts(text, "With no FILE, or when FILE is -, read standard input.\n");
	for (size_t set = 0; set < CL_OPTION_SETS; set++) {
		const struct cl_option *option = usage->sets[set].table;

		if (option && option->name)
			cl_text_puts(text, set == CL_OWN_OPTIONS ? "\nOptions:\n"
			                                         : "\nCommon options:\n");
		for (; option && option->name; option++)
			if (!cl_option_is_hidden(usage->sets, set, option))
				add_option(text, option);
	}
	cl_text_printf(
		text,
		"\nSee %s(1), clsched(7) for the common options, and clsched(5) for records.\n",
		program->name);
}
