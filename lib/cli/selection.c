#include "cli/selection.h"

#include <string.h>

enum { MOST_HINTS = 3 };

/* The values of one key that are most like what was typed, best first. */
struct hints {
	const char *typed;
	cl_sym values[MOST_HINTS];
	size_t distances[MOST_HINTS], count;
};

bool
cl_selects_any_job(const struct cl_selector *selector, const struct cl_model *model)
{
	CL_EACH (job, model->jobs) {
		struct cl_subject subject = cl_job_subject(job);

		if (cl_selects(selector, &subject))
			return true;
	}
	return false;
}

/* A value that holds the typed text, as "research/train-4" holds "train", is as near as a slip. */
static void
offer(struct hints *hints, cl_sym value)
{
	struct cl_nearest nearest = { .typed = hints->typed, .distance = 1 };
	size_t place = hints->count;

	for (size_t i = 0; i < hints->count; i++)
		if (hints->values[i] == value)
			return;
	if (!strstr(cl_name(value), hints->typed)) {
		cl_nearest_offer(&nearest, cl_name(value));
		if (!nearest.best)
			return;
	}
	hints->count += hints->count < MOST_HINTS;
	for (; place > 0 && hints->distances[place - 1] > nearest.distance; place--) {
		if (place < MOST_HINTS) {
			hints->values[place] = hints->values[place - 1];
			hints->distances[place] = hints->distances[place - 1];
		}
	}
	if (place < MOST_HINTS) {
		hints->values[place] = value;
		hints->distances[place] = nearest.distance;
	}
}

static void
add_hints(struct cl_text *text, const struct cl_model *model, cl_sym key, cl_sym typed)
{
	struct hints hints = { .typed = cl_name(typed) };

	CL_EACH (job, model->jobs) {
		struct cl_subject subject = cl_job_subject(job);
		cl_sym value = cl_subject_value(&subject, key);

		if (value)
			offer(&hints, value);
	}
	for (size_t i = 0; i < hints.count; i++) {
		cl_text_puts(text, i ? " or " : "; did you mean ");
		cl_text_selector_word(text, cl_name(key));
		cl_text_putc(text, '=');
		cl_text_selector_word(text, cl_name(hints.values[i]));
	}
	cl_text_puts(text, hints.count ? "?" : "");
}

/* People also type a name alone, and "tenant=a" for "@tenant=a". */
static void
add_hints_for(struct cl_text *text, const struct cl_model *model,
              const struct cl_requirement *wrong)
{
	struct cl_text pseudo = { 0 };
	size_t before = text->count;

	if (wrong->op == CL_EXISTS)
		add_hints(text, model, cl_intern("@name"), wrong->key);
	if (wrong->op != CL_IN)
		return;
	add_hints(text, model, wrong->key, wrong->values.at[0]);
	cl_text_printf(&pseudo, "@%s", cl_name(wrong->key));
	if (text->count == before)
		add_hints(text, model, cl_intern(pseudo.at), wrong->values.at[0]);
	cl_text_free(&pseudo);
}

int
cl_refuse_selection(const struct cl_selector *selector, const struct cl_model *model,
                    struct cl_error *err)
{
	struct cl_text text = { 0 };

	cl_text_selector(&text, selector);
	CL_EACH (requirement, selector->all) {
		if (!cl_selects_any_job(cl_selector_share(requirement, 1), model)) {
			add_hints_for(&text, model, requirement);
			break;
		}
	}
	cl_error_set(err, "no job matches %s", text.at);
	cl_text_free(&text);
	return -1;
}
