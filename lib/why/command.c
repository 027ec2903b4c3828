#include "why/command.h"

void
cl_begin_command(struct cl_recipe *recipe, enum cl_who who, const char *words)
{
	cl_text_printf(&recipe->line, "%s%s", recipe->line.count ? " && " : "", words);
	recipe->who = CL_MAX(recipe->who, who);
}

void
cl_add_word(struct cl_recipe *recipe, const char *format, ...)
{
	struct cl_text word = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&word, format, arguments);
	va_end(arguments);
	recipe->fails |= *cl_text_string(&word) == '-' && *format != '-';
	cl_text_putc(&recipe->line, ' ');
	cl_text_shell_word(&recipe->line, cl_text_string(&word));
	cl_text_free(&word);
}

void
cl_add_effect(struct cl_recipe *recipe, const char *format, ...)
{
	va_list arguments;

	cl_text_puts(&recipe->effect, recipe->effect.count ? " " : "");
	va_start(arguments, format);
	cl_text_vprintf(&recipe->effect, format, arguments);
	va_end(arguments);
}

const struct cl_job *
cl_job_before(const struct cl_recipe *recipe, const struct cl_changed *changed)
{
	return changed->id == CL_NONE ? recipe->job : cl_job_at(recipe->ledger, changed->id);
}

struct cl_recipe
cl_recipe_for(const cl_ledger *ledger, const struct cl_site *site, cl_id job,
              const struct cl_remedy *remedy)
{
	struct cl_recipe recipe = { .ledger = ledger, .site = site, .job = cl_job_at(ledger, job) };
	bool whole = CL_ALL(changed, remedy->changed,
	                    (site->terms.system == CL_SLURM ? cl_scontrol_for : cl_kubectl_for)(
				    &recipe, remedy, changed));

	/* A part of a remedy would not start the job. */
	if (!whole || recipe.fails)
		cl_recipe_free(&recipe);
	return recipe;
}

void
cl_recipe_free(struct cl_recipe *recipe)
{
	cl_text_free(&recipe->line);
	cl_text_free(&recipe->effect);
}
