/* --completion: a script for bash, zsh or fish. */
#include "cli/private.h"

typedef void option_writer(struct cl_text *, const char *program, const struct cl_option *);

static bool
takes_file(const struct cl_option *option)
{
	return option->type == CL_OPTION_FILE || strcmp(option->argument, "FILE") == 0;
}

static void
add_each(struct cl_text *text, const struct cl_command_line *usage, option_writer *write)
{
	for (size_t set = 0; set < CL_OPTION_SETS; set++)
		for (const struct cl_option *option = usage->sets[set].table;
		     option && option->name; option++)
			if (!cl_option_is_hidden(usage->sets, set, option))
				write(text, usage->program->name, option);
}

static void
add_escaped(struct cl_text *text, const char *words, const char *special)
{
	for (; *words; words++) {
		if (strchr(special, *words))
			cl_text_putc(text, '\\');
		cl_text_putc(text, *words);
	}
}

static void
add_bash_name(struct cl_text *text, const char *program, const struct cl_option *option)
{
	cl_text_printf(text, " --%s", option->name);
}

static void
add_bash_case(struct cl_text *text, const char *program, const struct cl_option *option)
{
	if (!option->argument)
		return;
	cl_text_putc(text, '\t');
	if (option->letter)
		cl_text_printf(text, "-%c | ", option->letter);
	if (takes_file(option)) {
		cl_text_printf(text, "--%s) return ;;\n", option->name);
		return;
	}
	cl_text_printf(text, "--%s) words='", option->name);
	cl_text_choices(text, option, " ");
	cl_text_puts(text, "' ;;\n");
}

/* An empty reply falls back to file names, until compopt turns that off. */
static void
add_bash(struct cl_text *text, const struct cl_command_line *usage)
{
	const char *name = usage->program->name;

	cl_text_printf(text, "# shellcheck shell=bash\n_%s() {\n", name);
	cl_text_puts(text, "\tlocal word=$2 option=$3 words\n"
	                   "\tCOMPREPLY=()\n"
	                   "\t[[ $word == = ]] && word=\n"
	                   "\t[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}\n"
	                   "\tcase $option in\n");
	add_each(text, usage, add_bash_case);
	cl_text_puts(text, "\t*)\n\t\t[[ $word == -* ]] || return 0\n\t\twords='");
	add_each(text, usage, add_bash_name);
	cl_text_printf(text,
	               "'\n\t\t;;\n\tesac\n"
	               "\tcompopt +o default 2> /dev/null\n"
	               "\tread -ra COMPREPLY -d '' < <(compgen -W \"$words\" -- \"$word\")\n"
	               "\treturn 0\n}\n"
	               "complete -o default -F _%s %s\n",
	               name, name);
}

static void
add_zsh_option(struct cl_text *text, const char *program, const struct cl_option *option)
{
	struct cl_text rest = { 0 };

	cl_text_putc(&rest, '[');
	add_escaped(&rest, option->help, "\\[]");
	cl_text_putc(&rest, ']');
	if (option->argument) {
		cl_text_putc(&rest, ':');
		add_escaped(&rest, option->argument, "\\:");
		cl_text_puts(&rest, takes_file(option) ? ":_files" : ":");
	}
	if (cl_option_choice(option, 0)) {
		cl_text_putc(&rest, '(');
		cl_text_choices(&rest, option, " ");
		cl_text_putc(&rest, ')');
	}
	cl_text_puts(text, option->type == CL_OPTION_EACH ? " \\\n\t'*'" : " \\\n\t");
	if (option->letter)
		cl_text_printf(text, "{-%c,", option->letter);
	cl_text_printf(text, "--%s%s%s", option->name, option->argument ? "=" : "",
	               option->letter ? "}" : "");
	cl_text_shell_word(text, rest.at);
	cl_text_free(&rest);
}

static void
add_zsh(struct cl_text *text, const struct cl_command_line *usage)
{
	cl_text_printf(text, "#compdef %s\n_arguments -s -S", usage->program->name);
	add_each(text, usage, add_zsh_option);
	cl_text_puts(text, " \\\n\t'*:file:_files'\n");
}

static void
add_fish_option(struct cl_text *text, const char *program, const struct cl_option *option)
{
	cl_text_printf(text, "complete -c %s -l %s", program, option->name);
	if (option->letter)
		cl_text_printf(text, " -s %c", option->letter);
	if (option->argument)
		cl_text_puts(text, takes_file(option) ? " -r -F" : " -x");
	if (cl_option_choice(option, 0)) {
		cl_text_puts(text, " -a '");
		cl_text_choices(text, option, " ");
		cl_text_putc(text, '\'');
	}
	cl_text_puts(text, " -d '");
	add_escaped(text, option->help, "\\'");
	cl_text_puts(text, "'\n");
}

void
cl_text_completion(struct cl_text *text, const struct cl_command_line *usage, enum cl_shell shell)
{
	if (shell == CL_BASH)
		add_bash(text, usage);
	else if (shell == CL_ZSH)
		add_zsh(text, usage);
	else
		add_each(text, usage, add_fish_option);
}
