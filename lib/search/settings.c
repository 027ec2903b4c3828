#include "search/settings.h"

#include "cycle/cycle.h"
#include "edit/edit.h"
#include "import/slurm/values.h"
#include "import/slurm/vocabulary.h"

enum { MOST_VALUES = 8 };

#define SIZE "PriorityWeightJobSize="
#define PLAIN " PriorityFlags-=SMALL_RELATIVE_TO_TIME PriorityFavorSmall="
#define BY_TIME " PriorityFlags+=SMALL_RELATIVE_TO_TIME PriorityFavorSmall=NO"

/* A value follows its dial's words. Neighbours are alike. */
static const struct dial {
	const char *words, *values[MOST_VALUES];
} dials[] = {
	{ "PriorityWeightAge=", { "1000", "10000", "100000" } },
	{ "PriorityWeightFairShare=", { "0", "1000", "10000", "100000" } },
	{ SIZE,
	  { "100000" PLAIN "YES", "10000" PLAIN "YES", "1000" PLAIN "YES", "0", "1000" PLAIN "NO",
	    "10000" PLAIN "NO", "1000000" BY_TIME, "100000000" BY_TIME } },
	{ "PriorityMaxAge=", { "1-0", "7-0", "28-0" } },
	{ "PriorityDecayHalfLife=", { "04:00:00", "1-0", "7-0" } },
	{ "SchedulerParameters+=bf_window=", { "240", "1440", "10080" } },
	{ "SchedulerParameters+=bf_min_age_reserve=", { "0", "14400", "86400" } },
	{ "SchedulerParameters+=bf_job_part_count_reserve=", { "1", "4", "0" } },
};

static const int64_t rungs[MOST_VALUES + 1] = { 0, 1, 2, 3, 4, 5, 6, 7, 8 };

static cl_sym
key_in(const char *word)
{
	return cl_intern_bytes(word, strcspn(word, "+-="));
}

/* "" if the input does not state it. */
static const char *
value_of(const struct cl_model *model, const char *key)
{
	struct slurm_setting setting = { .kind = SLURM_CONFIG };
	struct cl_error unused;

	slurm_classify(key, &setting, &unused);
	return slurm_setting_value(model, &setting);
}

/* A configuration that names the scheduler has no parameters but those that it lists. */
static bool
is_stated(const struct cl_model *model, const struct dial *dial)
{
	return *value_of(model, cl_name(key_in(dial->words))) ||
	       *value_of(model, cl_starts_with(dial->words, "Priority") ? "PriorityType"
	                                                                : "SchedulerType");
}

const struct cl_scheduler *
cl_scheduler_of_site(const struct cl_model *model)
{
	struct cl_cycle cycle = { 0 };
	struct cl_error unused; /* the first trial will report it */
	int like = 0;

	for (size_t i = 0; !model->cluster.cycle && i < CL_COUNT(dials); i++)
		if (is_stated(model, &dials[i]))
			return cl_recognise_scheduler(model);
	cl_cycle_of_site(&cycle, model, 0, &unused);
	CL_EACH (step, cycle.steps)
		like = CL_MAX(like, step->like);
	cl_cycle_free(&cycle);
	return cl_schedulers[like];
}

cl_sym
cl_cycle_like(const struct cl_scheduler *scheduler)
{
	struct cl_cycle cycle = { 0 };
	struct cl_text text = { 0 };
	struct cl_error unused;

	cl_cycle_parse(&cycle, scheduler->cycle, 0, &unused);
	CL_EACH (step, cycle.steps)
		cl_text_printf(&text, "%s%s --like %s", text.count ? " | " : "", step->text,
		               scheduler->name);
	cl_sym words = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	cl_cycle_free(&cycle);
	return words;
}

void
cl_settings_knobs(const struct cl_model *model, bool spare_stated, struct cl_knob *knobs)
{
	for (size_t i = 0; i < CL_COUNT(dials); i++) {
		size_t count = 0;

		while (count < MOST_VALUES && dials[i].values[count])
			count++;
		if (!spare_stated || !is_stated(model, &dials[i]))
			knobs[i] = (struct cl_knob){ .rungs = { rungs, count + 1 } };
	}
}

void
cl_text_settings(struct cl_text *text, const struct cl_model *model, const struct cl_variant *site)
{
	bool weighs = false;

	for (size_t i = 0; i < CL_COUNT(dials); i++)
		weighs |= site->knobs[i] && cl_starts_with(dials[i].words, "PriorityWeight");
	/* Without any weight for age, the first other one would starve some jobs. */
	if (weighs)
		cl_text_printf(
			text, "PriorityType=priority/multifactor%s",
			site->knobs[0] || strtol(value_of(model, "PriorityWeightAge"), NULL, 10)
				? ""
				: " PriorityWeightAge=10000");
	for (size_t i = 0; i < CL_COUNT(dials); i++)
		if (site->knobs[i])
			cl_text_printf(text, "%s%s%s", text->count ? " " : "", dials[i].words,
			               dials[i].values[site->knobs[i] - 1]);
}

static void
list_changes(const struct cl_model *before, const struct cl_model *model, const char *words,
             cl_sym_vec *lines)
{
	for (cl_sym word; (word = slurm_next_item(&words, " "));) {
		const char *key = cl_name(key_in(cl_name(word)));
		bool is_whole = cl_name(word)[strlen(key)] == '=';
		cl_sym line = is_whole ? word : cl_internf("%s=%s", key, value_of(model, key));

		if (strcmp(value_of(model, key), value_of(before, key)) != 0 &&
		    !cl_syms_have(CL_SYMS(*lines), line))
			CL_PUSH(*lines, line);
	}
}

int
cl_apply_settings(const struct cl_variant *site, struct cl_model *model, cl_sym_vec *lines,
                  struct cl_error *err)
{
	struct cl_model before = { .cluster = model->cluster };
	struct cl_text words = { 0 };
	int status = 0;

	cl_text_settings(&words, model, site);
	if (words.count) {
		struct cl_editor editor = { .ledger = cl_ledger_open(model, cl_model_now(model)) };

		status = cl_edit(&editor, "slurm", words.at, err);
		cl_editor_close(&editor);
		cl_ledger_close(editor.ledger);
	}
	if (lines)
		list_changes(&before, model, cl_text_string(&words), lines);
	cl_text_free(&words);
	return status;
}
