/* What each kind of finding explains: how much worse the fitted site replays without it. */
#include "base/clock.h"
#include "base/json.h"
#include "fit/fitting.h"
#include "metrics/metrics.h"

enum { ORDER = CL_FIT_POINTS, BACKFILL, SETTINGS, KINDS, MOST_TOLD = 3 };

static const char *const kinds[KINDS] = {
	[CL_FIT_LARGER] = "larger machine",
	[CL_FIT_OUTAGE] = "outages",
	[CL_FIT_PARTIAL] = "partial outages",
	[CL_FIT_HOURS] = "day and night",
	[CL_FIT_CAP] = "caps",
	[CL_FIT_HABIT] = "habits",
	[CL_FIT_DELAY] = "start delay",
	[ORDER] = "order",
	[BACKFILL] = "backfill",
	[SETTINGS] = "settings",
};

struct account {
	struct cl_fitting *fit;
	const struct cl_fit_figures *figures;
	struct cl_notes *notes;
	struct cl_variant without[KINDS];
	struct cl_agreement then[KINDS]; /* it has no jobs if there was nothing to take away */
	cl_sym_vec names, settings;
};

static struct cl_variant
site_without(const struct cl_fitting *fit, size_t kind)
{
	struct cl_variant site = fit->search.best;
	cl_id_vec ids = { 0 };

	CL_APPEND(ids, site.findings);
	CL_KEEP_IF(id, ids, fit->findings.at[*id].topic != kind);
	site.findings = (cl_ids)CL_SHARED(ids);
	for (size_t knob = 0; knob < CL_MOST_KNOBS; knob++)
		if (kind == (fit->scheduler->emulated ? SETTINGS
		             : knob < CL_FIT_DEPTH    ? ORDER
		                                      : BACKFILL))
			site.knobs[knob] = 0;
	CL_VEC_FREE(ids);
	return site;
}

static bool
is_same_site(const struct cl_variant *a, const struct cl_variant *b)
{
	return a->findings.at == b->findings.at &&
	       memcmp(a->knobs, b->knobs, sizeof(a->knobs)) == 0;
}

static int
apply(void *account, const struct cl_variant *site, struct cl_model *model, struct cl_error *err)
{
	return cl_write_site(((struct account *)account)->fit, site, model, NULL, NULL, err);
}

static double
take_down(void *client, const struct cl_variant *site, const struct cl_replayed *replayed)
{
	struct account *account = client;
	const struct cl_job_log *log = &account->fit->log;

	for (size_t kind = 0; kind < KINDS; kind++)
		if (is_same_site(site, &account->without[kind]) &&
		    !is_same_site(site, &account->fit->search.best))
			account->then[kind] = cl_agreement_of(log, replayed, 0, log->runs.count);
	return 0;
}

static void
replay_without_each(struct account *account)
{
	struct cl_site_search *search = &account->fit->search;
	cl_variants sites = { 0 };

	for (size_t kind = 0; kind < KINDS; kind++)
		CL_PUSH(sites, account->without[kind] = site_without(account->fit, kind));
	search->apply = apply;
	search->judge = take_down;
	search->client = account;
	search->topic = "what each finding explains";
	search->depth = (int64_t)search->model->jobs.count;
	cl_search_rejudge(search);
	cl_offer_sites(search, &sites, 0);
	CL_VEC_FREE(sites);
}

/* A minute is added to both, so that a log with no waits has a ratio too. */
static double
ratio_of(const struct cl_agreement *found)
{
	return found->recorded > 60 ? found->replayed / found->recorded
	                            : (found->replayed + 60) / (found->recorded + 60);
}

static void
tell_row(struct cl_notes *notes, const char *label, const struct cl_agreement *found)
{
	cl_tell(notes, "%-26s %8.0f%% %12.2f", label, 100 * ratio_of(found), found->correlation);
}

static void
note_agreement(struct cl_text *totals, const char *key, const struct cl_agreement *found)
{
	cl_json_object(totals, key);
	cl_json_integer(totals, "jobs", (int64_t)found->jobs);
	cl_json_thousandths(totals, "recorded_wait", llround(found->recorded * CL_SECOND));
	cl_json_thousandths(totals, "mean_wait", llround(found->replayed * CL_SECOND));
	cl_json_thousandths(totals, "doubt", llround(found->doubt * CL_SECOND));
	cl_json_thousandths(totals, "correlation", llround(found->correlation * CL_UNIT));
	cl_json_object_end(totals);
}

static void
note_findings(const struct account *account, size_t kind)
{
	const struct cl_fitting *fit = account->fit;
	struct cl_text *totals = &account->notes->totals;
	size_t count = 0;

	cl_json_array(totals, "findings");
	for (size_t i = 0; i < account->names.count; i++) {
		const struct cl_site_finding *found =
			&fit->findings.at[fit->search.best.findings.at[i]];
		const char *name = cl_name(account->names.at[i]);

		if (found->topic != kind)
			continue;
		cl_json_printf(totals, NULL, "%s%s%s", name, *name ? ": " : "",
		               cl_name(found->words));
		if (count++ < MOST_TOLD)
			cl_tell(account->notes, "    %s", cl_name(found->words));
	}
	cl_json_array_end(totals);
	if (count > MOST_TOLD)
		cl_tell(account->notes, "    and %zu more", count - MOST_TOLD);
}

static void
note_kinds(const struct account *account)
{
	struct cl_text *totals = &account->notes->totals;

	cl_json_object(totals, "explains");
	for (size_t kind = 0; kind < KINDS; kind++) {
		const struct cl_agreement *then = &account->then[kind];
		const char *label = kind == BACKFILL
		                            ? "  with EASY backfill"
		                            : cl_name(cl_internf("  without %s", kinds[kind]));

		if (is_same_site(&account->without[kind], &account->fit->search.best))
			continue;
		cl_json_object(totals, kinds[kind]);
		if (then->jobs) {
			tell_row(account->notes, label, then);
			note_agreement(totals, "without", then);
		} else {
			cl_tell(account->notes, "%s, some jobs never start", label);
		}
		note_findings(account, kind);
		cl_json_object_end(totals);
	}
	cl_json_object_end(totals);
}

static void
note_trust(const struct account *account)
{
	const struct cl_agreement *later = &account->figures->held_out;
	struct cl_calibration calibration = { .observed.mean = later->recorded,
		                              .doubt = later->doubt };

	if (!later->jobs)
		return;
	tell_row(account->notes, "the last fifth, unseen", later);
	note_agreement(&account->notes->totals, "held_out", later);
	cl_json_string(&account->notes->totals, "grade", cl_calibration_grade(&calibration));
}

static void
note_all(const struct account *account)
{
	const struct cl_site_search *search = &account->fit->search;
	const char *cycle = cl_name(search->model->cluster.cycle);
	struct cl_notes *notes = account->notes;

	cl_json_integer(&notes->totals, "trials", search->trials);
	cl_json_string(&notes->totals, "cycle", cycle);
	if (account->settings.count)
		CL_JSON_STRINGS(&notes->totals, "settings", line, account->settings,
		                cl_name(*line));
	cl_tell(notes, "%-26s %9s %12s", "against the log", "mean wait", "correlation");
	tell_row(notes, "the site as given", &account->figures->plain);
	note_agreement(&notes->totals, "given", &account->figures->plain);
	tell_row(notes, "the fitted site", &account->figures->fitted);
	note_agreement(&notes->totals, "fitted", &account->figures->fitted);
	note_kinds(account);
	note_trust(account);
	cl_tell(notes, "cycle: %s", cycle);
	CL_EACH (line, account->settings)
		cl_tell(notes, "%s", cl_name(*line));
}

void
cl_account_for_fit(struct cl_fitting *fit, const struct cl_fit_figures *figures,
                   struct cl_notes *notes)
{
	struct account account = { .fit = fit, .figures = figures, .notes = notes };
	struct cl_site_search *search = &fit->search;

	replay_without_each(&account);
	search->broken =
		search->broken || cl_write_site(fit, &search->best, search->model, &account.names,
	                                        &account.settings, &search->error) < 0;
	if (!search->broken)
		note_all(&account);
	CL_FREE_ALL(account.names.at, account.settings.at);
}
