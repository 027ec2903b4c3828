/* The finalists side by side, for people and in the totals. */
#include "base/clock.h"
#include "base/json.h"
#include "tune/tuning.h"

static const char *const part_keys[CL_TRACE_PARTS] = { "searched", "held_out", "whole" };
static const char *const merit_keys[CL_MERITS] = {
	"mean_bounded_slowdown", "mean_wait", "utilisation", "fairness", "max_wait", "lost"
};

static const char *
merit_words(enum cl_merit merit, const struct cl_merits *merits)
{
	struct cl_text text = { 0 };

	if (merit == CL_BY_WAIT || merit == CL_BY_LONGEST_WAIT)
		cl_text_rough_duration(&text, llround(merits->at[merit]) * CL_SECOND);
	else if (merit == CL_BY_UTILISATION || merit == CL_BY_LOST)
		cl_text_printf(&text, "%.1f%%", 100 * merits->at[merit]);
	else
		cl_text_printf(&text, "%.2f", merits->at[merit]);
	const char *words = cl_name(cl_intern(text.at));

	cl_text_free(&text);
	return words;
}

static const char *
verdict_on(const struct cl_tuning *tuning, const struct cl_contender *each,
           const struct cl_contender *winner)
{
	const struct cl_contender *present = tuning->tried.at;

	if (each == present)
		return "present";
	if (each == winner)
		return "chosen";
	if (cl_excess(tuning->aim, &each->merits[CL_WHOLE_TRACE],
	              &present->merits[CL_WHOLE_TRACE]) > 0)
		return "past a bound";
	if (each < winner || winner == present)
		return "no sure gain";
	return cl_restarts_jobs(tuning, &winner->site) && !cl_restarts_jobs(tuning, &each->site)
	               ? "no restarts"
	               : "safer";
}

static void
note_contender(const struct cl_tuning *tuning, const struct cl_contender *each, const char *verdict,
               struct cl_text *totals)
{
	struct cl_text settings = { 0 };

	cl_json_object(totals, NULL);
	cl_json_string(totals, "verdict", verdict);
	cl_json_string(totals, "cycle", cl_name(cl_tuned_cycle(tuning, &each->site)));
	if (cl_has_settings(tuning->scheduler))
		cl_text_settings(&settings, tuning->view.model, &each->site);
	if (settings.count)
		cl_json_string(totals, "edit", settings.at);
	for (enum cl_trace_part part = 0; part < CL_TRACE_PARTS; part++) {
		cl_json_object(totals, part_keys[part]);
		for (enum cl_merit merit = 0; merit < CL_MERITS; merit++)
			cl_json_thousandths(totals, merit_keys[merit],
			                    llround(each->merits[part].at[merit] * CL_UNIT));
		cl_json_object_end(totals);
	}
	cl_json_object_end(totals);
	cl_text_free(&settings);
}

void
cl_tell_tradeoff(const struct cl_tuning *tuning, const struct cl_contender *winner,
                 cl_syms settings, struct cl_notes *notes)
{
	const char *cycle = cl_name(cl_tuned_cycle(tuning, &winner->site));
	enum cl_merit goal = tuning->aim->goal,
		      other = goal == CL_BY_WAIT ? CL_BY_SLOWDOWN : CL_BY_WAIT;

	cl_json_integer(&notes->totals, "trials", tuning->search.trials);
	cl_json_string(&notes->totals, "cycle", cycle);
	if (settings.count)
		CL_JSON_STRINGS(&notes->totals, "settings", line, settings, cl_name(*line));
	cl_tell(notes, "%-12s %12s %9s %13s %9s %6s", "policy", cl_merit_names[goal], "held out",
	        "longest wait", cl_merit_names[other], "lost");
	cl_json_array(&notes->totals, "policies");
	CL_EACH (each, tuning->tried) {
		const char *verdict = verdict_on(tuning, each, winner);

		cl_tell(notes, "%-12s %12s %9s %13s %9s %6s", verdict,
		        merit_words(goal, &each->merits[CL_SEARCHED]),
		        merit_words(goal, &each->merits[CL_HELD_OUT]),
		        merit_words(CL_BY_LONGEST_WAIT, &each->merits[CL_WHOLE_TRACE]),
		        merit_words(other, &each->merits[CL_WHOLE_TRACE]),
		        merit_words(CL_BY_LOST, &each->merits[CL_WHOLE_TRACE]));
		note_contender(tuning, each, verdict, &notes->totals);
	}
	cl_json_array_end(&notes->totals);
	if (winner == tuning->tried.at)
		cl_tell(notes,
		        "nothing tried is sure to beat the present policy within the bounds");
	else if (!settings.count)
		cl_tell(notes, "cycle: %s", cycle);
	if (cl_restarts_jobs(tuning, &winner->site))
		cl_tell(notes, "test runs restart jobs; --bound lost=0 rules them out");
	CL_EACH (line, settings)
		cl_tell(notes, "%s", cl_name(*line));
}
