/* The report of cledit --survive. */
#include "base/json.h"
#include "edit/loss.h"
#include "model/terms.h"

enum {
	/* A full simulation recounts every allocation. Past this many, the rest are quick. */
	ALLOCS_TO_RECOUNT = 4000000,
	DOMAINS_SHOWN = 20,
	CAUSES_SHOWN = 5,
};

struct report {
	const struct cl_survival_options *options;
	cl_ledger *ledger;
	const char *job; /* the reader's word */
	struct cl_text *out, line;
	size_t answers[CL_NO + 1];
	bool unmodelled, preempts;
};

static void
end_line(struct report *report)
{
	cl_text_printable(report->out, cl_text_string(&report->line));
	cl_text_putc(report->out, '\n');
	cl_text_clear(&report->line);
}

static void
write_json(struct report *report, const char *name, size_t nodes,
           const struct cl_drain_simulation *simulation)
{
	struct cl_text *out = report->out;

	cl_json_object(out, NULL);
	cl_json_string(out, "lost", name);
	cl_json_integer(out, "nodes", (int64_t)nodes);
	cl_json_string(out, "survives", cl_verdict_names[simulation->answer]);
	cl_json_integer(out, "displaced", (int64_t)simulation->outcomes.count);
	cl_json_array(out, "stranded");
	CL_EACH (outcome, simulation->outcomes) {
		if (!outcome->why)
			continue;
		cl_json_object(out, NULL);
		cl_json_string(out, "job", cl_job_name(report->ledger, outcome->job));
		cl_json_string(out, "why", outcome->why);
		cl_json_object_end(out);
	}
	cl_json_array_end(out);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}

/* Jobs with one cause share a line, unless all are asked for. Equal causes are one string. */
static void
write_stranded(struct report *report, const struct cl_drain_simulation *simulation)
{
	struct cl_map sharing = { 0 };
	size_t lines = 0, left = simulation->stranded;

	CL_EACH (outcome, simulation->outcomes)
		++*cl_map_put(&sharing, (uintptr_t)outcome->why);
	CL_EACH (outcome, simulation->outcomes) {
		uint64_t *jobs = cl_map_put(&sharing, (uintptr_t)outcome->why);
		size_t count = report->options->all ? 1 : (size_t)*jobs;

		if (!outcome->why || !count || (!report->options->all && lines++ >= CAUSES_SHOWN))
			continue;
		cl_text_printf(&report->line, count > 1 ? "  %s and %zu more" : "  %s",
		               cl_job_name(report->ledger, outcome->job), count - 1);
		cl_text_printf(&report->line, ": %s", outcome->why);
		end_line(report);
		left -= count;
		*jobs = 0;
	}
	if (left)
		cl_text_printf(report->out, "  and %zu more\n", left);
	cl_map_free(&sharing);
}

static void
write_words(struct report *report, const char *name, const struct cl_drain_simulation *simulation)
{
	size_t count = simulation->outcomes.count;

	cl_text_printf(&report->line, "Without %s %s, ", report->options->label, name);
	if (!simulation->stranded)
		cl_text_printf(&report->line,
		               count ? "every %s finds another place (%zu moved)."
		                     : "no %s has to move.",
		               report->job, count);
	else
		cl_text_printf(&report->line,
		               "%zu of %zu %s%s %s no place%s:", simulation->stranded, count,
		               report->job, cl_plural((int64_t)count),
		               simulation->stranded == 1 ? "finds" : "find",
		               simulation->by_chance ? " in some orders"
		               : simulation->answer == CL_MAYBE && !simulation->unmodelled.count
		                       ? ", though a cleverer packing might"
		                       : "");
	end_line(report);
	write_stranded(report, simulation);
}

static void
write_conclusion(struct report *report)
{
	size_t failures = report->answers[CL_NO] + report->answers[CL_MAYBE],
	       all = failures + report->answers[CL_YES];

	if (failures > DOMAINS_SHOWN && !report->options->all)
		cl_text_printf(report->out, "And %zu more; --all shows them.\n",
		               failures - DOMAINS_SHOWN);
	if (failures)
		cl_text_printf(&report->line,
		               "%s: the cluster survives %zu of %zu losses of one %s.",
		               report->answers[CL_NO] ? "No" : "Undecided", report->answers[CL_YES],
		               all, report->options->label);
	else
		cl_text_printf(&report->line,
		               "Yes: the cluster survives the loss of any one %s (%zu tried).",
		               report->options->label, all);
	end_line(report);
	cl_text_printf(report->out, "This assumes that lost nodes stay in the cluster as down%s.\n",
	               report->preempts ? "" : ", and that nothing is preempted");
	if (report->unmodelled)
		cl_text_puts(report->out,
		             "It rests on something that is not modelled, which --check names.\n");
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

/* A domain, apart from the ledger's own tables, which every full simulation voids. */
struct domain {
	cl_sym name;
	cl_id_vec nodes;
	bool asked;
};

static struct domain *
copy_domains(const cl_ledger *ledger, const struct cl_domains *domains, cl_ids only)
{
	struct domain *copies = cl_calloc(domains->count + 1, sizeof(*copies));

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
report_on(struct report *report, const struct domain *domain,
          const struct cl_drain_simulation *simulation, bool few)
{
	size_t failures = report->answers[CL_NO] + report->answers[CL_MAYBE];

	report->unmodelled |= simulation->unmodelled.count > 0;
	if (report->options->json)
		write_json(report, cl_name(domain->name), domain->nodes.count, simulation);
	else if (report->options->all || (simulation->stranded ? failures < DOMAINS_SHOWN : few))
		write_words(report, cl_name(domain->name), simulation);
	report->answers[simulation->answer]++;
}

int
cl_report_survival(cl_placer *placer, const struct cl_survival_options *options,
                   struct cl_notes *notes, struct cl_text *out, struct cl_error *err)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	bool by_node = !strcmp(options->label, "node") || !strcmp(options->label, "@name");
	const struct cl_domains *domains = cl_domains_of(
		ledger, by_node ? 0 : cl_model_alias(ledger->model, cl_intern(options->label)));
	size_t count = domains->count,
	       full = ALLOCS_TO_RECOUNT / (ledger->allocs.count + ledger->node_count + 1);
	bool all_full = count <= full;
	struct report report = { .options = options,
		                 .ledger = ledger,
		                 .job = cl_terms_of(ledger->model).job,
		                 .out = out,
		                 .preempts = cl_scheduler_of(placer)->runs_controllers };
	struct cl_drain_simulation simulation = { 0 };

	if (!count)
		return refuse_label(ledger, options->label, err);
	struct domain *copies = copy_domains(ledger, domains, options->only);

	for (struct domain *domain = copies; domain < copies + count; domain++) {
		cl_ids nodes = { domain->nodes.at, domain->nodes.count };

		if (domain->asked) {
			cl_simulate_loss(placer, nodes, all_full ? CL_LOSS_FAILURE : CL_LOSS_QUICK,
			                 &simulation);
			if (!all_full && simulation.stranded && full && full--)
				cl_simulate_loss(placer, nodes, CL_LOSS_FAILURE, &simulation);
			simulation.answer = cl_verdict(simulation.answer, &simulation.unmodelled);
			report_on(&report, domain, &simulation, count <= DOMAINS_SHOWN);
			cl_rest_on_all(notes, &simulation.unmodelled);
			if (simulation.stranded)
				cl_conclude_because(notes, simulation.answer,
				                    "without %s %s, not every %s finds a place",
				                    options->label, cl_name(domain->name),
				                    report.job);
		}
		CL_VEC_FREE(domain->nodes);
	}
	if (!options->json)
		write_conclusion(&report);
	free(copies);
	cl_drain_simulation_free(&simulation);
	cl_text_free(&report.line);
	return 0;
}
