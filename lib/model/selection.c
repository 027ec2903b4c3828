/* What to say when a selector matches nothing. The kind is CL_KIND_NODE or CL_KIND_JOB. */
#include "model/model.h"

enum { MOST_HINTS = 3 };

/* The records of one kind. */
struct records {
	const struct cl_model *model;
	enum cl_kind kind;
};

/* The words that are most like what was typed, best first; ties go to the alphabet. */
struct hints {
	const char *typed;
	struct hint {
		cl_sym word;
		size_t distance;
	} at[MOST_HINTS + 1];
	size_t count;
};

/* The first record at or after *next that is not removed; *next then follows it. */
static bool
next_subject(struct records records, size_t *next, struct cl_subject *subject)
{
	const struct cl_model *model = records.model;

	while (records.kind == CL_KIND_JOB && *next < model->jobs.count) {
		const struct cl_job *job = &model->jobs.at[(*next)++];

		*subject = cl_job_subject(job);
		if (!job->removed)
			return true;
	}
	while (records.kind == CL_KIND_NODE && *next < model->nodes.count) {
		const struct cl_node *node = &model->nodes.at[(*next)++];

		*subject = cl_node_subject(node);
		if (!node->removed)
			return true;
	}
	return false;
}

bool
cl_selects_any(const struct cl_selector *selector, const struct cl_model *model, enum cl_kind kind)
{
	struct cl_subject subject;

	for (size_t next = 0; next_subject((struct records){ model, kind }, &next, &subject);)
		if (cl_selects(selector, &subject))
			return true;
	return false;
}

static int
compare_hints(const void *first, const void *second)
{
	const struct hint *a = first, *b = second;

	CL_ORDER_BY(a->distance, b->distance);
	return strcmp(cl_name(a->word), cl_name(b->word));
}

/* A word that holds the typed text, as "research/train-4" holds "train", is as near as a slip. */
static void
offer(struct hints *hints, cl_sym word)
{
	struct cl_nearest nearest = { .typed = hints->typed, .distance = 1 };

	for (size_t i = 0; i < hints->count; i++)
		if (hints->at[i].word == word)
			return;
	if (!strstr(cl_name(word), hints->typed)) {
		cl_nearest_offer(&nearest, cl_name(word));
		if (!nearest.best)
			return;
	}
	hints->at[hints->count] = (struct hint){ word, nearest.distance };
	qsort(hints->at, hints->count + 1, sizeof(*hints->at), compare_hints);
	hints->count += hints->count < MOST_HINTS;
}

/* Returns whether any value of the key is near. */
static bool
hint_values(struct cl_text *text, struct records records, cl_sym key, cl_sym typed)
{
	struct hints hints = { .typed = cl_name(typed) };
	struct cl_subject subject;

	for (size_t next = 0; next_subject(records, &next, &subject);)
		if (cl_subject_value(&subject, key))
			offer(&hints, cl_subject_value(&subject, key));
	for (size_t i = 0; i < hints.count; i++) {
		cl_text_puts(text, i ? " or " : "; did you mean ");
		cl_text_selector_word(text, cl_name(key));
		cl_text_putc(text, '=');
		cl_text_selector_word(text, cl_name(hints.at[i].word));
	}
	cl_text_puts(text, hints.count ? "?" : "");
	return hints.count;
}

static void
hint_key(struct cl_text *text, struct records records, cl_sym typed)
{
	struct hints hints = { .typed = cl_name(typed) };
	struct cl_subject subject;

	for (size_t next = 0; next_subject(records, &next, &subject);)
		CL_EACH (label, subject.labels)
			offer(&hints, label->key);
	if (hints.count && hints.at[0].word != typed)
		cl_text_printf(text, "; did you mean the label %s?", cl_name(hints.at[0].word));
}

/* People also type a name alone, and "tenant=a" for "@tenant=a". */
static void
hint(struct cl_text *text, struct records records, const struct cl_requirement *wrong)
{
	struct cl_text pseudo = { 0 };
	bool helped = false;

	cl_text_printf(&pseudo, "@%s", cl_name(wrong->key));
	if (wrong->op == CL_EXISTS)
		helped = hint_values(text, records, cl_intern("@name"), wrong->key);
	else if (wrong->op == CL_IN)
		helped = hint_values(text, records, wrong->key, wrong->values.at[0]) ||
		         hint_values(text, records, cl_intern(pseudo.at), wrong->values.at[0]);
	if (!helped)
		hint_key(text, records, wrong->key);
	cl_text_free(&pseudo);
}

int
cl_refuse_selection(const struct cl_selector *selector, const struct cl_model *model,
                    enum cl_kind kind, struct cl_error *err)
{
	const char *noun = kind == CL_KIND_JOB ? "job" : "node";
	struct cl_text text = { 0 };

	if (!selector || !cl_selects_any(NULL, model, kind))
		return cl_error_set(err, "the input has no %ss", noun);
	cl_text_selector(&text, selector);
	CL_EACH (requirement, selector->all) {
		if (!cl_selects_any(cl_selector_share(requirement, 1), model, kind)) {
			hint(&text, (struct records){ model, kind }, requirement);
			break;
		}
	}
	cl_error_set(err, "no %s matches %s", noun, text.at);
	cl_text_free(&text);
	return -1;
}
