#include "why/page.h"

#include <math.h>

#include "base/clock.h"
#include "ledger/verdict.h"

void
cl_say(struct cl_page *page, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&page->line, format, arguments);
	va_end(arguments);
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

void
cl_say_names(struct cl_text *text, const cl_ledger *ledger, enum cl_kind kind, cl_ids ids,
             size_t most)
{
	size_t shown = ids.count - 1 <= most ? ids.count : CL_MIN(most, ids.count);

	for (size_t i = 0; i < shown; i++) {
		cl_text_puts(text, !i ? "" : i + 1 == ids.count ? " and " : ", ");
		if (kind == CL_KIND_JOB)
			cl_say_job(text, ledger, ids.at[i]);
		else
			cl_text_puts(text, cl_node_name(ledger, ids.at[i]));
	}
	if (shown < ids.count)
		cl_text_printf(text, " and %zu more", ids.count - shown);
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
