#include "cycle/cycle.h"

#include "base/words.h"

/* The common options that mean something inside a replay. */
static const struct cl_option step_options[] = {
	{ .name = "like",
	  .type = CL_OPTION_CHOICE,
	  .offset = offsetof(struct cl_step, like),
	  .argument = "SCHEDULER",
	  .choice = cl_scheduler_name },
	{ .name = "jobs",
	  .type = CL_OPTION_SELECTOR,
	  .offset = offsetof(struct cl_step, jobs),
	  .argument = "SELECTOR" },
	{ .name = "all", .type = CL_OPTION_FLAG, .offset = offsetof(struct cl_step, all) },
	{ .name = "check", .type = CL_OPTION_FLAG, .offset = offsetof(struct cl_step, idle) },
	{ 0 },
};

static int
configure(struct cl_step *step, const struct cl_words *words, struct cl_error *err)
{
	const struct cl_stage *stage = step->stage;
	struct cl_option_set sets[] = { { stage->options, step->config }, { step_options, step } };
	size_t first = stage->options ? 0 : 1;
	cl_words_vec operands = { 0 };

	if (stage->defaults)
		memcpy(step->config, stage->defaults, stage->config_size);
	int status = cl_options_parse(sets + first, CL_COUNT(sets) - first, (int)words->argv.count,
	                              words->argv.at, &operands, &step->given, err);
	CL_EACH (operand, operands)
		if (status == 0 && strcmp(*operand, "-") != 0)
			status = cl_error_set(
				err, "a stage in a cycle reads no file, such as \"%s\"", *operand);
	CL_VEC_FREE(operands);
	if (status == 0 && step->all && !stage->lists_examples)
		status = cl_error_set(err, "it takes no --all");
	return status < 0 ? cl_error_prefix(err, "%s", stage->name) : 0;
}

static int
add_step(struct cl_cycle *cycle, const struct cl_words *words, int like, bool last,
         struct cl_error *err)
{
	const struct cl_registered *known =
		words->needs_shell ? NULL : cl_stage_find(words->argv.at[0]);

	if (strcmp(words->argv.at[0], "clbind") == 0)
		return last && words->argv.count == 1
		               ? 0
		               : cl_error_set(err,
		                              "clbind: every cycle ends with it; leave it out");
	CL_PUSH(cycle->steps, (struct cl_step){ .text = words->text, .like = like });
	cycle->has_outside |= !known;
	cycle->predicts |= strstr(words->text, "--predict") || strstr(words->text, "predicted");
	cycle->needs |= known ? known->needs : CL_NEEDS_ALL;
	if (!known)
		return 0;
	struct cl_step *step = &cycle->steps.at[cycle->steps.count - 1];
	step->stage = known->stage;
	step->config = cl_calloc(1, known->stage->config_size + 1);
	return configure(step, words, err);
}

int
cl_cycle_parse(struct cl_cycle *cycle, const char *text, int like, struct cl_error *err)
{
	int more;

	cycle->authored =
		cl_arena_copy(&cycle->arena, &(struct cl_map){ 0 }, sizeof(struct cl_map));
	do {
		struct cl_words words = { 0 };

		more = cl_words_next(&text, &cycle->arena, &words, err);
		if (more >= 0 && add_step(cycle, &words, like, !more, err) < 0)
			more = -1;
		CL_VEC_FREE(words.argv);
	} while (more > 0);
	return more;
}

int
cl_cycle_of_site(struct cl_cycle *cycle, const struct cl_model *model, int like,
                 struct cl_error *err)
{
	cl_sym own = model->cluster.cycle;
	const char *origin = model->cycle_origin ? cl_name(model->cycle_origin) : "";

	if (cl_cycle_parse(cycle, own ? cl_name(own) : cl_schedulers[like]->cycle, like, err) < 0)
		return cl_error_prefix(err, "%scluster: cycle", origin);
	const struct cl_step *outside = CL_FIND(step, cycle->steps, !step->stage);

	if (outside)
		return cl_error_set(
			err,
			"%scluster: cycle: \"%.200s\" is not a built-in stage, and a file "
			"may run no other; give it with --cycle if you trust it",
			origin, outside->text);
	return 0;
}

void
cl_cycle_resolve(struct cl_cycle *cycle, const struct cl_model *model, struct cl_notes *notes)
{
	CL_EACH (step, cycle->steps) {
		const struct cl_scheduler *scheduler = cl_schedulers[step->like];

		if (!step->stage)
			continue;
		if (step->jobs)
			step->jobs = cl_selector_resolve(step->jobs, model->cluster.aliases);
		cl_announce_stage(step->stage->name, scheduler, notes);
		if (scheduler->audit && !strcmp(step->stage->name, scheduler->stage)) {
			void *config = scheduler->open(model);

			scheduler->audit(config, true, notes);
			scheduler->close(config);
		}
	}
}

void
cl_cycle_free(struct cl_cycle *cycle)
{
	CL_EACH (step, cycle->steps) {
		if (step->stage && step->stage->options)
			cl_options_free(
				&(struct cl_option_set){ step->stage->options, step->config });
		free(step->config);
		cl_text_free(&step->given);
	}
	CL_VEC_FREE(cycle->steps);
	if (cycle->authored)
		cl_map_free(cycle->authored);
	cl_arena_free(&cycle->arena);
}

int
cl_step_run(const struct cl_step *step, struct cl_run run, struct cl_error *err)
{
	run.all = step->all;
	run.jobs = step->jobs;
	cl_placer_use(run.placer, cl_schedulers[step->like]);
	return step->stage->run(&run, step->config, err);
}

int
cl_cycle_run(const struct cl_cycle *cycle, cl_placer *placer, bool explain, struct cl_error *err)
{
	struct cl_run run = { .ledger = cl_placer_ledger(placer),
		              .placer = placer,
		              .explain = explain };

	if (cycle->has_outside)
		return cl_cycle_run_piped(cycle, run.ledger, err);
	CL_EACH (step, cycle->steps) {
		run.last = step + 1 == cycle->steps.at + cycle->steps.count;
		if (cl_step_run(step, run, err) < 0)
			return cl_error_prefix(err, "%s", step->text);
	}
	return 0;
}
