/* The report of cledit --survive. */
#include <string.h>

#include "base/json.h"
#include "tools/edit/loss.h"

enum {
	/* A full rehearsal recounts every hold. Past this many in all, only quick ones are made. */
	HOLDS_TO_RECOUNT = 4000000,
	DOMAINS_SHOWN = 20,
	CAUSES_SHOWN = 5,
};

struct report {
	const struct cl_loss_survey *survey;
	cl_ledger *ledger;
	struct cl_text *out, line;
	size_t answers[CL_NO + 1];
	bool unmodelled;
};

static void
end_line(struct report *report)
{
	cl_text_printable(report->out, cl_text_string(&report->line));
	cl_text_putc(report->out, '\n');
	cl_text_clear(&report->line);
}

static const char *
job_name(const struct report *report, cl_id job)
{
	return cl_name(cl_job_at(report->ledger, job)->name);
}

static void
write_json(struct report *report, const char *name, size_t nodes,
           const struct cl_rehearsal *rehearsal)
{
	static const char *const answers[] = { "yes", "undecided", "no" };
	struct cl_text *out = report->out;

	cl_json_object(out, NULL);
	cl_json_string(out, "lost", name);
	cl_json_integer(out, "nodes", (int64_t)nodes);
	cl_json_string(out, "survives", answers[rehearsal->answer]);
	cl_json_integer(out, "displaced", (int64_t)rehearsal->fates.count);
	cl_json_array(out, "stranded");
	CL_EACH (fate, rehearsal->fates) {
		if (!fate->why)
			continue;
		cl_json_object(out, NULL);
		cl_json_string(out, "job", job_name(report, fate->job));
		cl_json_string(out, "why", fate->why);
		cl_json_object_end(out);
	}
	cl_json_array_end(out);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}

/* Jobs with one cause share a line, unless all are asked for. Equal causes are one string. */
static void
write_stranded(struct report *report, const struct cl_rehearsal *rehearsal)
{
	struct cl_map sharing = { 0 };
	size_t lines = 0, left = rehearsal->stranded;

	CL_EACH (fate, rehearsal->fates)
		++*cl_map_put(&sharing, (uintptr_t)fate->why);
	CL_EACH (fate, rehearsal->fates) {
		uint64_t *jobs = cl_map_put(&sharing, (uintptr_t)fate->why);
		size_t count = report->survey->all ? 1 : (size_t)*jobs;

		if (!fate->why || !count || (!report->survey->all && lines++ >= CAUSES_SHOWN))
			continue;
		cl_text_printf(&report->line, count > 1 ? "  %s and %zu more" : "  %s",
		               job_name(report, fate->job), count - 1);
		cl_text_printf(&report->line, ": %s", fate->why);
		end_line(report);
		left -= count;
		*jobs = 0;
	}
	if (left)
		cl_text_printf(report->out, "  and %zu more\n", left);
	cl_map_free(&sharing);
}

static void
write_words(struct report *report, const char *name, const struct cl_rehearsal *rehearsal)
{
	size_t count = rehearsal->fates.count;

	cl_text_printf(&report->line, "Without %s %s, ", report->survey->label, name);
	if (!rehearsal->stranded)
		cl_text_printf(&report->line,
		               count ? "every job finds another place (%zu moved)."
		                     : "no job has to move.",
		               count);
	else
		cl_text_printf(
			&report->line, "%zu of %zu job%s %s no place%s:", rehearsal->stranded,
			count, cl_plural((int64_t)count),
			rehearsal->stranded == 1 ? "finds" : "find",
			rehearsal->answer == CL_MAYBE ? ", though a cleverer packing might" : "");
	end_line(report);
	write_stranded(report, rehearsal);
}

static void
write_conclusion(struct report *report)
{
	size_t failures = report->answers[CL_NO] + report->answers[CL_MAYBE],
	       all = failures + report->answers[CL_YES];

	if (failures > DOMAINS_SHOWN && !report->survey->all)
		cl_text_printf(report->out, "And %zu more; --all shows them.\n",
		               failures - DOMAINS_SHOWN);
	if (failures)
		cl_text_printf(&report->line,
		               "%s: the cluster survives %zu of %zu losses of one %s.",
		               report->answers[CL_NO] ? "No" : "Undecided", report->answers[CL_YES],
		               all, report->survey->label);
	else
		cl_text_printf(&report->line,
		               "Yes: the cluster survives the loss of any one %s (%zu tried).",
		               report->survey->label, all);
	end_line(report);
	cl_text_puts(report->out, "This assumes that lost nodes stay in the cluster as down, and "
	                          "that nothing is preempted.\n");
	if (report->unmodelled)
		cl_text_puts(report->out, "Some jobs that move have rules that are not modelled; "
		                          "clwhy --job names them.\n");
}

static int
refuse_label(const cl_ledger *ledger, const char *label, struct cl_error *err)
{
	struct cl_nearest nearest = { .typed = label };

	cl_nearest_offer(&nearest, "node");
	CL_EACH (alias, ledger->model->cluster.aliases)
		cl_nearest_offer(&nearest,
		                 strcmp(cl_name(alias->key), label) ? cl_name(alias->key) : "");
	CL_EACH (node, ledger->model->nodes)
		CL_EACH (each, node->labels)
			cl_nearest_offer(&nearest, cl_name(each->key));
	if (nearest.best)
		return cl_error_set(err, "--survive: no node has the label %s; did you mean %s?",
		                    label, nearest.best);
	return cl_error_set(err, "--survive: no node has the label %s", label);
}

/* A domain, apart from the ledger's own tables, which every full rehearsal voids. */
struct domain {
	cl_sym name;
	cl_id_vec nodes;
	bool asked;
};

static struct domain *
copy_domains(const cl_ledger *ledger, const struct cl_domains *domains, cl_ids only)
{
	struct domain *copies = cl_alloc(domains->count + 1, sizeof(*copies));

	for (cl_id node = 0; node < ledger->node_count; node++) {
		cl_id id = domains->of[node];

		if (id == CL_NONE || !cl_node_is_up(cl_node_at(ledger, node)))
			continue;
		copies[id].name =
			domains->key ? domains->values[id] : cl_node_at(ledger, node)->name;
		copies[id].asked = !only.count;
		CL_PUSH(copies[id].nodes, node);
	}
	CL_EACH (node, only)
		if (domains->of[*node] != CL_NONE)
			copies[domains->of[*node]].asked = copies[domains->of[*node]].nodes.count;
	return copies;
}

static void
report_on(struct report *report, const struct domain *domain, const struct cl_rehearsal *rehearsal,
          bool few)
{
	size_t failures = report->answers[CL_NO] + report->answers[CL_MAYBE];

	CL_EACH (fate, rehearsal->fates)
		report->unmodelled |=
			cl_job_at(report->ledger, fate->job)->traits->unmodelled.count > 0;
	if (report->survey->json)
		write_json(report, cl_name(domain->name), domain->nodes.count, rehearsal);
	else if (report->survey->all || (rehearsal->stranded ? failures < DOMAINS_SHOWN : few))
		write_words(report, cl_name(domain->name), rehearsal);
	report->answers[rehearsal->answer]++;
}

int
cl_report_survival(cl_placer *placer, const struct cl_loss_survey *survey, struct cl_notes *notes,
                   struct cl_text *out, struct cl_error *err)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	bool by_node = !strcmp(survey->label, "node") || !strcmp(survey->label, "@name");
	const struct cl_domains *domains = cl_domains_of(
		ledger, by_node ? 0 : cl_model_alias(ledger->model, cl_intern(survey->label)));
	size_t count = domains->count,
	       full = HOLDS_TO_RECOUNT / (ledger->holds.count + ledger->node_count + 1);
	bool all_full = count <= full;
	struct report report = { .survey = survey, .ledger = ledger, .out = out };
	struct cl_rehearsal rehearsal = { 0 };

	if (!count)
		return refuse_label(ledger, survey->label, err);
	struct domain *copies = copy_domains(ledger, domains, survey->only);

	for (struct domain *domain = copies; domain < copies + count; domain++) {
		cl_ids nodes = { domain->nodes.at, domain->nodes.count };

		if (domain->asked) {
			cl_rehearse_loss(placer, nodes, all_full ? CL_LOSS_FAILURE : CL_LOSS_QUICK,
			                 &rehearsal);
			if (!all_full && rehearsal.stranded && full && full--)
				cl_rehearse_loss(placer, nodes, CL_LOSS_FAILURE, &rehearsal);
			report_on(&report, domain, &rehearsal, count <= DOMAINS_SHOWN);
			cl_conclude(notes, report.unmodelled ? CL_MAX(rehearsal.answer, CL_MAYBE)
			                                     : rehearsal.answer);
		}
		CL_VEC_FREE(domain->nodes);
	}
	if (!survey->json)
		write_conclusion(&report);
	free(copies);
	CL_VEC_FREE(rehearsal.fates);
	cl_text_free(&report.line);
	return 0;
}
