/* Edits that close, open, add and taint nodes. */
#include <string.h>

#include "stream/patch.h"
#include "tools/edit/actions.h"

/* How many jobs that a budget keeps are named. */
enum { MOST_NAMED = 20 };

/* Kubernetes mirrors a node's condition in taints with this prefix. */
#define CONDITION "node.kubernetes.io/"

typedef void node_change(struct cl_editor *, cl_ids nodes);

static int
change_nodes(struct cl_editor *editor, const char *cause, const char *value, node_change *change,
             struct cl_error *err)
{
	cl_id_vec nodes = { 0 };
	int status = cl_select_records(editor->ledger, CL_KIND_NODE, value, &nodes, err);

	editor->outage.by = cl_intern(cause);
	if (status == 0)
		change(editor, cl_ids_of(&nodes));
	CL_VEC_FREE(nodes);
	return status;
}

bool
cl_is_condition(const struct cl_taint *taint)
{
	return cl_starts_with(cl_name(taint->key), CONDITION);
}

static cl_taints
without_conditions(cl_taints taints, const char *prefix)
{
	CL_VEC(struct cl_taint) kept = { 0 };

	CL_EACH (taint, taints)
		if (!cl_starts_with(cl_name(taint->key), prefix))
			CL_PUSH(kept, *taint);
	taints = (cl_taints)CL_SHARED(kept);
	CL_VEC_FREE(kept);
	return taints;
}

static void
cordon(struct cl_editor *editor, cl_ids nodes)
{
	editor->outage.spares_running = true;
	cl_drain_nodes(editor->ledger, nodes, &editor->outage);
	editor->outage.spares_running = false;
}

static void
open_nodes(struct cl_editor *editor, cl_ids nodes, const char *conditions)
{
	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(editor->ledger, *id);

		node.unschedulable = false;
		node.taints = without_conditions(node.taints, conditions);
		cl_set_node(editor->ledger, *id, &node);
	}
}

static void
uncordon(struct cl_editor *editor, cl_ids nodes)
{
	open_nodes(editor, nodes, CONDITION "unschedulable");
}

static void
restore(struct cl_editor *editor, cl_ids nodes)
{
	cl_restore_nodes(editor->ledger, nodes, &editor->outage);
	open_nodes(editor, nodes, CONDITION);
}

static void
tell_kept(struct cl_editor *editor, size_t first)
{
	const struct cl_model *model = editor->ledger->model;
	size_t count = editor->outage.kept.count - first;

	for (size_t i = 0; i < CL_MIN(count, MOST_NAMED); i++) {
		struct cl_kept kept = editor->outage.kept.at[first + i];

		cl_tell(editor->notes, "the drain is stuck: budget %s cannot spare %s, which stays",
		        cl_name(model->budgets.at[kept.budget].name),
		        cl_name(model->jobs.at[kept.job].name));
	}
	if (count > MOST_NAMED)
		cl_tell(editor->notes, "budgets keep %zu more jobs there", count - MOST_NAMED);
	if (count)
		cl_conclude(editor->notes, CL_NO);
}

static void
tell_assumptions(struct cl_editor *editor, size_t first)
{
	const char *spread = NULL, *never = NULL;

	for (size_t i = first; i < editor->outage.stopped.count; i++) {
		const struct cl_job *job = cl_job_at(editor->ledger, editor->outage.stopped.at[i]);

		CL_EACH (term, job->terms->spread)
			if (!term->soft && !spread)
				spread = cl_name(job->name);
		if (job->traits->interrupt == CL_NEVER && !never)
			never = cl_name(job->name);
	}
	if (spread)
		cl_tell(editor->notes,
		        "a drained node still counts as a domain for the spread of %s; --remove "
		        "takes it away",
		        spread);
	if (never)
		cl_tell(editor->notes, "the drain stops %s, which asks never to be interrupted",
		        never);
}

static void
drain(struct cl_editor *editor, cl_ids nodes)
{
	size_t kept = editor->outage.kept.count, stopped = editor->outage.stopped.count;

	editor->outage.budgets = cl_budgets_open(editor->ledger);
	cl_drain_nodes(editor->ledger, nodes, &editor->outage);
	cl_budgets_close(editor->outage.budgets);
	editor->outage.budgets = NULL;
	if (editor->notes) {
		tell_kept(editor, kept);
		tell_assumptions(editor, stopped);
	}
}

static void
fail(struct cl_editor *editor, cl_ids nodes)
{
	cl_fail_nodes(editor->ledger, nodes, &editor->outage);
}

static void
remove_nodes(struct cl_editor *editor, cl_ids nodes)
{
	cl_remove_nodes(editor->ledger, nodes, &editor->outage);
}

int
cl_edit_cordon(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_nodes(editor, "cordon", value, cordon, err);
}

int
cl_edit_uncordon(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_nodes(editor, "uncordon", value, uncordon, err);
}

int
cl_edit_drain(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_nodes(editor, "drain", value, drain, err);
}

int
cl_edit_fail(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_nodes(editor, "node failure", value, fail, err);
}

int
cl_edit_restore(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_nodes(editor, "restore", value, restore, err);
}

int
cl_edit_remove(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	return change_nodes(editor, "node removal", value, remove_nodes, err);
}

static bool
is_driven_off(const struct cl_node *before, const struct cl_node *node, const struct cl_job *job)
{
	CL_EACH (taint, node->taints)
		if (taint->effect == CL_NO_EXECUTE && !cl_tolerates(before->taints, taint) &&
		    !cl_tolerates(job->terms->tolerate, taint))
			return true;
	return false;
}

static bool
overfills(cl_ledger *ledger, const struct cl_node *before, cl_id node, cl_id job)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, job)->size);

	CL_EACH (need, needs) {
		const cl_qty *free = ledger->columns.at[need->resource].free;

		if (cl_amount_or(cl_node_at(ledger, node)->capacity, need->resource, 0) <
		            cl_amount_or(before->capacity, need->resource, 0) &&
		    (!free || free[node] < 0))
			return true;
	}
	return false;
}

static int
by_priority(const void *first, const void *second, void *ledger)
{
	return CL_COMPARE(cl_job_at(ledger, *(const cl_id *)first)->priority,
	                  cl_job_at(ledger, *(const cl_id *)second)->priority);
}

void
cl_replace_node(struct cl_editor *editor, cl_id id, const struct cl_node *node)
{
	cl_ledger *ledger = editor->ledger;
	struct cl_node before = *cl_node_at(ledger, id);
	cl_id_vec jobs = { 0 };

	editor->changed++;
	editor->outage.by = cl_intern("node change");
	if (node->down && !before.down)
		fail(editor, (cl_ids){ &id, 1 });
	/* Assignments were made for the node as it was. */
	cordon(editor, (cl_ids){ &id, 1 });
	cl_set_node(ledger, id, node);
	cl_jobs_on_node(ledger, id, &jobs);
	cl_sort(jobs.at, jobs.count, sizeof(cl_id), by_priority, ledger);
	CL_EACH (job, jobs)
		if (cl_is_placed(cl_job_at(ledger, *job)) &&
		    (is_driven_off(&before, node, cl_job_at(ledger, *job)) ||
		     overfills(ledger, &before, id, *job)))
			cl_stop_job(ledger, *job, &editor->outage);
	CL_VEC_FREE(jobs);
}

/* Takes off the taints that gone tolerates, and puts on the added one unless it is NULL. */
static bool
retaint(struct cl_editor *editor, const struct cl_taint *gone, const struct cl_taint *added)
{
	CL_VEC(struct cl_taint) taints = { 0 };
	bool any = false;

	CL_EACH (id, editor->chosen) {
		struct cl_node node = *cl_node_at(editor->ledger, *id);

		taints.count = 0;
		CL_EACH (taint, node.taints)
			if (!cl_tolerates((cl_taints){ gone, 1 }, taint))
				CL_PUSH(taints, *taint);
		if (!added && taints.count == node.taints.count)
			continue;
		if (added)
			CL_PUSH(taints, *added);
		node.taints = (cl_taints)CL_SHARED(taints);
		cl_replace_node(editor, *id, &node);
		any = true;
	}
	CL_VEC_FREE(taints);
	return any;
}

int
cl_edit_taint(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	struct cl_taint taint;

	if (cl_need_chosen(editor, CL_KIND_NODE, err) < 0 ||
	    cl_taint_parse(value, false, &taint, err) < 0)
		return -1;
	retaint(editor, &(struct cl_taint){ taint.key, 0, taint.effect }, &taint);
	return 0;
}

int
cl_edit_untaint(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	struct cl_taint taint;

	if (cl_need_chosen(editor, CL_KIND_NODE, err) < 0 ||
	    cl_taint_parse(value, true, &taint, err) < 0)
		return -1;
	return retaint(editor, &taint, NULL)
	               ? 0
	               : cl_error_set(err, "no chosen node has the taint %s", value);
}

/* A label that holds the node's own name, as its hostname does, follows the name. */
static void
rename_node(struct cl_node *node, cl_sym name)
{
	cl_labels labels = node->labels;

	CL_EACH (label, labels)
		if (label->value == node->name && strstr(cl_name(label->key), "host"))
			node->labels = cl_labels_with(node->labels, label->key, name);
	node->name = name;
}

static void
copy_daemons(cl_ledger *ledger, const cl_id_vec *jobs, cl_id node)
{
	struct cl_spot spot = { .node = node, .tasks = 1, .end = CL_UNSET, .slot = -1 };
	struct cl_text stem = { 0 };

	CL_EACH (id, *jobs) {
		const struct cl_job *old = cl_job_at(ledger, *id);
		struct cl_terms terms = *old->terms;
		int64_t number = 1;

		if (!terms.daemon || old->state != CL_RUNNING)
			continue;
		cl_text_clear(&stem);
		cl_text_printf(&stem, "%s-%s", cl_name(old->name),
		               cl_name(cl_node_at(ledger, node)->name));
		struct cl_job job =
			cl_job_default(cl_free_name(ledger, CL_KIND_JOB, stem.at, false, &number));

		terms.require = (cl_selectors){ 0 };
		job.terms = cl_terms_share(terms);
		job.size = old->size;
		job.owner = old->owner;
		job.priority = old->priority;
		job.state = CL_RUNNING;
		job.placement = cl_placement_new(ledger->model, &spot, 1);
		cl_add_job(ledger, &job);
	}
	cl_text_free(&stem);
}

static struct cl_node
node_of_offer(const struct cl_offer *offer)
{
	struct cl_node node = offer->node;

	node.offer = node.name;
	CL_EACH (amount, offer->overhead) {
		cl_qty had = cl_amount_or(node.capacity, amount->resource, CL_UNSET);

		if (had != CL_UNSET)
			node.capacity = cl_amounts_with(node.capacity, amount->resource,
			                                CL_MAX(0, had - amount->value));
	}
	return node;
}

/* Fills in the node to add, and the jobs on the node that it is like. */
static int
find_pattern(cl_ledger *ledger, const char *value, struct cl_node *node, cl_id_vec *jobs,
             struct cl_error *err)
{
	cl_id id = cl_model_find(ledger->model, CL_KIND_OFFER, cl_intern(value));

	*node = cl_node_default(cl_intern("new"));
	if (value[0] == '{')
		return cl_patch(ledger->model, CL_KIND_NODE, node, value, err);
	if (id != CL_NONE) {
		*node = node_of_offer(&ledger->model->offers.at[id]);
		return 0;
	}
	id = cl_find_named(ledger->model, CL_KIND_NODE, value, err);
	if (id == CL_NONE)
		return -1;
	*node = *cl_node_at(ledger, id);
	node->unschedulable = node->down = false;
	node->usage = (cl_amounts){ 0 };
	node->ready = CL_UNSET;
	node->taints = without_conditions(node->taints, CONDITION);
	cl_jobs_on_node(ledger, id, jobs);
	return 0;
}

int
cl_edit_add(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	struct cl_text stem = { 0 };
	struct cl_node pattern;
	cl_id_vec jobs = { 0 }, added = { 0 };
	int64_t number = 0;
	int status = find_pattern(ledger, value, &pattern, &jobs, err);

	cl_text_printf(&stem, "%s%s", cl_name(pattern.name), value[0] == '{' ? "" : "-new");
	for (int64_t i = 0; status == 0 && i < CL_MAX(editor->copies, 1); i++) {
		struct cl_node node = pattern;

		rename_node(&node,
		            cl_free_name(ledger, CL_KIND_NODE, stem.at, editor->copies, &number));
		CL_PUSH(added, cl_add_node(ledger, &node));
	}
	CL_EACH (node, added)
		copy_daemons(ledger, &jobs, *node);
	editor->added += (int64_t)added.count;
	editor->copies = 0;
	cl_text_free(&stem);
	CL_VEC_FREE(jobs);
	CL_VEC_FREE(added);
	return status;
}
