/* What words and JSON share about a case, and the JSON. */
#include "base/json.h"
#include "ledger/accounts.h"
#include "ledger/tally.h"
#include "tools/edit/edit.h"
#include "tools/why/answer.h"

static void
add(cl_unmodelled_vec *all, const char *kind, cl_sym name, cl_syms rules)
{
	if (rules.count)
		CL_PUSH(*all, (struct cl_unmodelled){ kind, name, rules });
}

void
cl_list_unmodelled(const cl_ledger *ledger, const struct cl_case *found, cl_unmodelled_vec *all)
{
	const struct cl_job *job = cl_job_at(ledger, found->job);
	cl_id tenant = cl_tenant_of(ledger, found->job);

	all->count = 0;
	add(all, NULL, 0, job->traits->unmodelled);
	if (tenant != CL_NONE)
		add(all, "tenant", job->owner->tenant, cl_tenant_at(ledger, tenant)->unmodelled);
	CL_EACH (limit, ledger->model->limits)
		if (limit->unmodelled.count && cl_selects_running(limit->match, job))
			add(all, "limit", limit->name, limit->unmodelled);
	if (found->prospect)
		CL_EACH (node, found->prospect->nodes)
			add(all, "node", cl_node_at(ledger, *node)->name,
			    cl_node_at(ledger, *node)->unmodelled);
	add(all, "cluster", 0, ledger->model->cluster.unmodelled);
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
write_remedies(struct cl_text *out, const cl_ledger *ledger, const struct cl_case *found)
{
	struct cl_text text = { 0 };

	cl_json_array(out, "remedies");
	CL_EACH (remedy, found->remedies.all) {
		cl_json_object(out, NULL);
		cl_json_string(out, "text", remedy->text);
		cl_json_array(out, "edit");
		CL_EACH (word, remedy->edit) {
			cl_text_edit_word(&text, ledger, found->job, *word);
			cl_json_string(out, NULL, cl_text_string(&text));
		}
		cl_json_array_end(out);
		cl_json_object_end(out);
	}
	cl_json_array_end(out);
	if (found->remedies.partial)
		cl_json_bool(out, "partial", true);
	cl_text_free(&text);
}

static void
write_prospect(struct cl_text *out, const cl_ledger *ledger, const struct cl_prospect *prospect)
{
	cl_json_integer(out, "ahead", (int64_t)prospect->ahead);
	if (!prospect->nodes.count)
		return;
	cl_json_thousandths(out, "start", prospect->start);
	cl_json_array(out, "nodes");
	CL_EACH (node, prospect->nodes)
		cl_json_string(out, NULL, cl_node_name(ledger, *node));
	cl_json_array_end(out);
	cl_json_array(out, "waits_for");
	CL_EACH (job, prospect->waits_for)
		cl_json_string(out, NULL, cl_job_name(ledger, *job));
	cl_json_array_end(out);
}

static void
write_history(struct cl_text *out, const cl_ledger *ledger, const struct cl_case *found)
{
	const struct cl_rare *rare = cl_job_at(ledger, found->job)->rare;
	cl_unmodelled_vec unmodelled = { 0 };

	if (rare->evictions.count) {
		cl_json_array(out, "evicted_by");
		CL_EACH (eviction, rare->evictions)
			cl_json_string(out, NULL, cl_name(eviction->by));
		cl_json_array_end(out);
	}
	cl_list_unmodelled(ledger, found, &unmodelled);
	if (unmodelled.count) {
		cl_json_array(out, "unmodelled");
		CL_EACH (each, unmodelled)
			CL_EACH (rule, each->rules)
				cl_json_string(out, NULL, cl_name(*rule));
		cl_json_array_end(out);
	}
	CL_VEC_FREE(unmodelled);
}

void
cl_write_case(struct cl_text *out, const cl_ledger *ledger, const struct cl_case *found)
{
	cl_json_object(out, NULL);
	cl_json_string(out, "job", cl_job_name(ledger, found->job));
	cl_json_string(out, "state", cl_state_names[cl_job_at(ledger, found->job)->state]);
	if (found->reason)
		cl_json_string(out, "reason", cl_reason_names[found->reason]);
	else
		cl_json_raw(out, "reason", "null", sizeof("null") - 1);
	cl_json_array(out, "causes");
	CL_EACH (blocker, found->blockers)
		cl_json_string(out, NULL, blocker->message);
	cl_json_array_end(out);
	if (found->prospect)
		write_prospect(out, ledger, found->prospect);
	write_history(out, ledger, found);
	write_remedies(out, ledger, found);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}
