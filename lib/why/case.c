/* What words and JSON share about a case, and the JSON. */
#include "base/json.h"
#include "edit/edit.h"
#include "why/answer.h"

cl_ids
cl_case_nodes(const struct cl_case *found)
{
	return found->estimate ? found->estimate->nodes : (cl_ids){ 0 };
}

void
cl_text_edit_word(struct cl_text *text, const cl_ledger *ledger, cl_id job, const char *word)
{
	cl_text_clear(text);
	if (word)
		cl_text_puts(text, word);
	else
		cl_text_choice(text, ledger, CL_KIND_JOB, (cl_ids){ &job, 1 });
}

static void
write_recipe(const struct cl_page *page, cl_id job, const struct cl_remedy *remedy)
{
	static const char *const names[] = { "owner", "other_owner", "administrator" };
	struct cl_recipe recipe = cl_recipe_for(page->ledger, page->site, job, remedy);

	if (recipe.line.count) {
		cl_json_string(page->out, "command", recipe.line.at);
		cl_json_string(page->out, "who", names[recipe.who]);
	}
	if (recipe.effect.count)
		cl_json_string(page->out, "effect", recipe.effect.at);
	cl_recipe_free(&recipe);
}

static void
write_remedies(const struct cl_page *page, const struct cl_case *found)
{
	struct cl_text text = { 0 }, *out = page->out;

	cl_json_array(out, "remedies");
	CL_EACH (remedy, found->remedies) {
		cl_json_object(out, NULL);
		cl_json_string(out, "text", remedy->text);
		cl_json_array(out, "edit");
		CL_EACH (word, remedy->edit) {
			cl_text_edit_word(&text, page->ledger, found->job, *word);
			cl_json_string(out, NULL, cl_text_string(&text));
		}
		cl_json_array_end(out);
		write_recipe(page, found->job, remedy);
		if (remedy->contested)
			cl_json_bool(out, "contested", true);
		cl_json_object_end(out);
	}
	cl_json_array_end(out);
	cl_text_free(&text);
}

static void
write_start_estimate(struct cl_text *out, const cl_ledger *ledger,
                     const struct cl_start_estimate *estimate)
{
	cl_json_integer(out, "ahead", (int64_t)estimate->ahead);
	if (estimate->start == CL_FOREVER)
		return;
	cl_json_thousandths(out, estimate->is_bound ? "earliest" : "start", estimate->start);
	CL_JSON_STRINGS(out, "nodes", node, estimate->nodes, cl_node_name(ledger, *node));
	CL_JSON_STRINGS(out, "waits_for", job, estimate->waits_for, cl_job_name(ledger, *job));
	if (!estimate->victims.count)
		return;
	CL_JSON_STRINGS(out, "victims", job, estimate->victims, cl_job_name(ledger, *job));
}

static void
write_history(const struct cl_page *page, const struct cl_case *found)
{
	const cl_ledger *ledger = page->ledger;
	struct cl_text *out = page->out;
	const struct cl_extra *extra = cl_job_at(ledger, found->job)->extra;
	cl_unmodelled_vec unmodelled = { 0 };

	if (extra->evictions.count)
		CL_JSON_STRINGS(out, "evicted_by", eviction, extra->evictions,
		                cl_name(eviction->by));
	cl_list_unmodelled(ledger->model, page->notes, found->job, cl_case_nodes(found),
	                   &unmodelled);
	if (unmodelled.count)
		CL_JSON_STRINGS(out, "unmodelled", each, unmodelled, cl_name(each->rule));
	CL_VEC_FREE(unmodelled);
}

void
cl_write_case(const struct cl_page *page, const struct cl_case *found)
{
	const cl_ledger *ledger = page->ledger;
	cl_sym family = cl_family_at(page->site, found->job)->name;
	struct cl_text *out = page->out;

	cl_json_object(out, NULL);
	cl_json_string(out, "job", cl_job_name(ledger, found->job));
	if (family)
		cl_json_string(out, page->site->terms.family, cl_name(family));
	cl_json_string(out, "state", cl_state_names[cl_job_at(ledger, found->job)->state]);
	if (found->reason)
		cl_json_string(out, "reason", cl_reason_names[found->reason]);
	else
		cl_json_raw(out, "reason", "null", sizeof("null") - 1);
	CL_JSON_STRINGS(out, "causes", blocker, found->blockers, blocker->message);
	if (cl_why_unready(cl_job_at(ledger, found->job)))
		cl_json_string(out, "unready",
		               cl_name(cl_job_at(ledger, found->job)->extra->unready));
	if (found->scheduler_reason.count)
		cl_json_labels(out, "scheduler_reason", found->scheduler_reason);
	if (found->estimate) {
		cl_json_string(out, "starts_now", cl_verdict_names[found->verdict]);
		write_start_estimate(out, ledger, found->estimate);
	}
	write_history(page, found);
	write_remedies(page, found);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}
