#include "why/page.h"

#include <math.h>

#include "base/clock.h"
#include "import/slurm/keys.h"
#include "ledger/verdict.h"

static void
put_terms(struct cl_text *text, const struct cl_terms *terms, const char *words)
{
	for (const char *brace; (brace = strchr(words, '{')); words = strchr(brace, '}') + 1) {
		cl_text_add(text, words, (size_t)(brace - words));
		cl_text_puts(text, cl_starts_with(brace, "{job}") ? terms->job : terms->tenant);
	}
	cl_text_puts(text, words);
}

void
cl_say_terms(struct cl_page *page, const char *words)
{
	put_terms(&page->line, &page->site->terms, words);
}

void
cl_say(struct cl_page *page, const char *format, ...)
{
	struct cl_text own = { 0 };
	va_list arguments;

	put_terms(&own, &page->site->terms, format);
	va_start(arguments, format);
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* it has the conversions that were checked   \
                                                      */
	cl_text_vprintf(&page->line, cl_text_string(&own), arguments);
	va_end(arguments);
	cl_text_free(&own);
}

cl_sym
cl_nickname(const struct cl_job *job)
{
	return cl_label_value(job->extra->slurm, cl_intern("name"));
}

void
cl_say_job(struct cl_text *text, const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const char *name = cl_name(job->name);
	cl_sym nickname = cl_nickname(job);

	cl_text_puts(text, name[strspn(name, "0123456789_+")] ? "" : "job ");
	cl_text_puts(text, name);
	if (nickname && nickname != job->name)
		cl_text_printf(text, " (%s)", cl_name(nickname));
}

/* Jobs of one family. */
static void
say_item(struct cl_text *text, const cl_ledger *ledger, const cl_id_vec *jobs)
{
	const struct cl_job *first = cl_job_at(ledger, jobs->at[0]);
	cl_sym_vec names = { 0 };

	if (jobs->count == 1) {
		cl_say_job(text, ledger, jobs->at[0]);
	} else if (first->constraints->kube) {
		struct cl_kube_name workload = cl_workload_of(first);

		cl_text_printf(text, "%zu pods of %s %s/%s", jobs->count, cl_name(workload.kind),
		               cl_name(workload.namespace), cl_name(workload.name));
	} else {
		CL_EACH (job, *jobs)
			CL_PUSH(names, cl_job_at(ledger, *job)->name);
		cl_text_puts(text, "array ");
		cl_text_host_list(text, CL_SYMS(names));
		if (cl_nickname(first))
			cl_text_printf(text, " (%s)", cl_name(cl_nickname(first)));
	}
	free(names.at);
}

static cl_sym
folded_under(const struct cl_job *job, size_t most)
{
	return (job->constraints->kube ? most != SIZE_MAX : job->extra->slurm.count > 0)
	               ? cl_family_of(job)
	               : 0;
}

void
cl_say_names(struct cl_text *text, const cl_ledger *ledger, enum cl_kind kind, cl_ids ids,
             size_t most)
{
	CL_VEC(cl_id_vec) items = { 0 };
	struct cl_map places = { 0 };
	size_t left = ids.count;

	/* One more is as short as "and 1 more". */
	CL_EACH (id, ids) {
		cl_sym family =
			kind == CL_KIND_JOB ? folded_under(cl_job_at(ledger, *id), most) : 0;
		const uint64_t *place = family ? cl_map_get(&places, family) : NULL;

		if (place) {
			CL_PUSH(items.at[*place], *id);
		} else if (items.count <= most) {
			*cl_map_put(&places, family) = items.count;
			CL_EXTEND(items, items.count + 1);
			CL_PUSH(items.at[items.count - 1], *id);
		}
	}
	bool is_whole = CL_SUM(size_t, item, items, item->count) == ids.count;

	for (size_t i = 0; i < items.count && (is_whole || i < most); left -= items.at[i++].count) {
		cl_text_puts(text, !i ? "" : left == items.at[i].count ? " and " : ", ");
		if (kind == CL_KIND_JOB)
			say_item(text, ledger, &items.at[i]);
		else
			cl_text_puts(text, cl_node_name(ledger, items.at[i].at[0]));
	}
	if (left)
		cl_text_printf(text, " and %zu more", left);
	CL_EACH (item, items)
		free(item->at);
	free(items.at);
	cl_map_free(&places);
}

void
cl_say_placement(struct cl_page *page, const char *before, const struct cl_placement *placement)
{
	cl_id_vec nodes = { 0 };

	for (size_t i = 0; placement && i < placement->count; i++)
		if (placement->at[i].node != CL_NONE)
			CL_PUSH(nodes, placement->at[i].node);
	cl_sort_ids(&nodes);
	cl_say(page, "%s", nodes.count ? before : "");
	cl_say_names(&page->line, page->ledger, CL_KIND_NODE, CL_IDS(nodes), cl_most_names(page));
	CL_VEC_FREE(nodes);
}

void
cl_say_amounts(struct cl_text *text, cl_amounts amounts, int64_t times)
{
	const char *before = "";

	CL_EACH (amount, amounts) {
		if (!amount->value || cl_is_said_by_subtype(amounts, amount->resource))
			continue;
		cl_text_puts(text, before);
		cl_text_amount(text, amount->resource, (cl_sum)amount->value * times);
		cl_text_printf(text, " %s", cl_resource_name(amount->resource));
		before = ", ";
	}
	cl_text_puts(text, *before ? "" : "nothing");
}

void
cl_say_instant(struct cl_page *page, cl_time instant)
{
	cl_time ahead = instant - page->ledger->now;

	if (!ahead) {
		cl_say(page, "now");
		return;
	}
	cl_text_puts(&page->line, ahead > 0 ? "in " : "");
	cl_text_rough_duration(&page->line, ahead > 0 ? ahead : -ahead);
	cl_text_puts(&page->line, ahead > 0 ? " (at " : " ago (at ");
	cl_text_time(&page->line, instant);
	cl_text_putc(&page->line, ')');
}

/* CL_UNSET if it is missing or absurd. */
static cl_time
time_at(struct cl_detail detail, const char *key, cl_time now)
{
	double time = cl_detail_at(detail, key).number * CL_SECOND;

	return fabs(time) <= (double)CL_LONGEST ? CL_MAX(llround(time), now) : CL_UNSET;
}

void
cl_say_likely_start(struct cl_page *page, cl_id job, bool several)
{
	struct cl_arena arena = { 0 };
	struct cl_detail detail = cl_read_detail(page->stream, CL_KIND_JOB, job, "clwhen", &arena);
	cl_time now = page->ledger->now, start = time_at(detail, "start", now);
	cl_time earliest = time_at(detail, "earliest", now),
		latest = time_at(detail, "latest", now);
	cl_sym basis = cl_detail_at(detail, "basis").text;

	cl_arena_free(&arena);
	if (start == CL_UNSET || earliest == CL_UNSET || latest == CL_UNSET)
		return;
	cl_say(page, "Forecast%s: ", several ? " for the first" : "");
	cl_say_instant(page, start);
	if (basis == cl_intern("history")) {
		cl_say(page, "; 8 times in 10, in ");
		cl_text_rough_duration(&page->line, earliest - now);
		cl_say(page, " to ");
		cl_text_rough_duration(&page->line, latest - now);
	} else {
		cl_say(page, ", which is only the plan");
	}
	cl_say(page, ".");
	cl_end_line(page, 2);
}

bool
cl_say_request_parts(struct cl_page *page, const struct cl_job *job, const char *before)
{
	const struct cl_kube_pod *pod = job->constraints->kube;

	if (!pod || !pod->raised_by.count)
		return false;
	cl_say(page, "%s", before);
	cl_say_amounts(&page->line, pod->container_requests, 1);
	for (size_t i = 0; i < pod->raised_by.count; i++)
		cl_say(page, "%s%s", i ? " and " : "; the difference comes from ",
		       cl_name(pod->raised_by.at[i]));
	cl_say(page, ".");
	return true;
}

static void
flush(struct cl_page *page, const char *after)
{
	cl_text_printable(page->out, cl_text_string(&page->line));
	cl_text_puts(page->out, after);
	cl_text_clear(&page->line);
}

void
cl_end_line(struct cl_page *page, int indent)
{
	cl_text_printf(page->out, "%*s", indent, "");
	flush(page, "\n");
}

void
cl_end_heading(struct cl_page *page)
{
	cl_text_puts(page->out, page->out->count ? "\n" : "");
	cl_text_puts(page->out, page->colour ? "\033[1m" : "");
	flush(page, page->colour ? "\033[0m\n" : "\n");
}

void
cl_say_unmodelled(struct cl_page *page, cl_id job, cl_ids nodes)
{
	cl_unmodelled_vec all = { 0 };

	cl_list_unmodelled(page->ledger->model, page->notes, job, nodes, &all);
	CL_EACH (each, all) {
		if (each->is_general != (job == CL_NONE))
			continue;
		if (job != CL_NONE && each->name == cl_job_at(page->ledger, job)->name)
			each->kind = NULL;
		cl_say(page, job == CL_NONE ? "Not modelled, so any answer here may be wrong: "
		                            : "Not modelled, so this answer may be wrong: ");
		cl_text_unmodelled(&page->line, each);
		cl_end_line(page, job == CL_NONE ? 0 : 2);
	}
	free(all.at);
}
