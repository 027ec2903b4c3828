/* The common options, and --help. */
#include "cli/private.h"

enum { HELP_COLUMN = 28, LINE_WIDTH = 80 };

static const char *const shells[] = { "", "bash", "zsh", "fish", NULL };

static const struct cl_option common_options[] = {
	CL_OPT_FLAG("zstd", cl_common, zstd, "compress the output with zstd", .letter = 'z',
	            .unrecorded = true),
	CL_OPT_FLAG("help", cl_common, help, "show this help", .letter = 'h'),
	CL_OPT_FLAG("version", cl_common, version, "show the version"),
	CL_OPT(CHOICE, "completion", cl_common, completion, "SHELL",
	       "print the completions for a shell", .choices = shells),
	CL_OPT(TIME, "now", cl_common, import.now, "TIME",
	       "the present instant, in seconds or as a date and time"),
	CL_OPT(ZONE, "timezone", cl_common, import.timezone, "ZONE",
	       "the zone of times that name none (default UTC)"),
	CL_OPT(TEXT, "namespace", cl_common, import.namespace, "NAME",
	       "the namespace of manifests that name none"),
	CL_OPT_FLAG("strict", cl_common, strict, "treat warnings as errors"),
	CL_OPT(SELECTOR, "jobs", cl_common, jobs, "SELECTOR", "decide or report only these jobs"),
	CL_OPT(CHOICE, "like", cl_common, like, "SCHEDULER",
	       "decide and word things as this scheduler does", .choice = cl_scheduler_name),
	CL_OPT_FLAG("all", cl_common, all, "list everything, not the first few examples"),
	CL_OPT_FLAG("check", cl_common, check,
	            "exit 1 if the answer is no, or 3 if it is not certain"),
	CL_OPT(CHOICE, "input-format", cl_common, format, "FORMAT",
	       "read this format, whatever the input looks like", .choice = cl_load_format),
	CL_OPT(TEXT, "map", cl_common, import.map, "KEY=COLUMN,...",
	       "which column of a table gives which key"),
	CL_OPT(TEXT, "columns", cl_common, import.columns, "NAME,...",
	       "the header of a table that has none"),
	CL_OPT(NUMBER, "max-records", cl_common, max_records, "N",
	       "the most records to accept (default 20M)", .unrecorded = true),
	CL_OPT(NUMBER, "max-input", cl_common, max_input, "BYTES",
	       "the most input to accept, once expanded (default 16Gi)", .unrecorded = true),
	{ 0 },
};

const struct cl_option *
cl_common_options(unsigned takes)
{
	static const char *const optional[] = { "jobs", "like", "all", "check" };
	static struct cl_option table[CL_COUNT(common_options)];
	size_t count = 0;

	for (const struct cl_option *option = common_options; option->name; option++) {
		bool taken = true;

		for (size_t i = 0; i < CL_COUNT(optional); i++)
			taken &= strcmp(option->name, optional[i]) != 0 || takes >> i & 1;
		if (taken)
			table[count++] = *option;
	}
	return table;
}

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
