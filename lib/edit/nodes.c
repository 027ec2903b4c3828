/* Edits that close, open, add and taint nodes. */
#include "edit/actions.h"
#include "ledger/life.h"
#include "model/terms.h"
#include "place/offers.h"
#include "stream/stream.h"

/* How many jobs that a budget keeps are named. */
enum { MOST_NAMED = 20 };

int
cl_edit_nodes(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_id_vec nodes = { 0 };
	int status = cl_select_records(editor->ledger, CL_KIND_NODE, value, &nodes, err);

	editor->outage.by = cl_intern(editor->row->word);
	cl_watch(editor, CL_KIND_NODE, CL_IDS(nodes));
	if (status == 0)
		editor->row->on_nodes(editor, CL_IDS(nodes));
	CL_VEC_FREE(nodes);
	return status;
}

bool
cl_is_condition(const struct cl_taint *taint)
{
	return cl_starts_with(cl_name(taint->key), CL_CONDITION);
}

void
cl_edit_cordon(struct cl_editor *editor, cl_ids nodes)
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

		node.unschedulable = node.draining = false;
		node.taints = cl_taints_without(node.taints, conditions);
		cl_set_node(editor->ledger, *id, &node);
	}
}

void
cl_edit_uncordon(struct cl_editor *editor, cl_ids nodes)
{
	CL_EACH (id, nodes)
		if (cl_node_at(editor->ledger, *id)->down)
			cl_warn(editor->notes,
			        "--uncordon leaves a failed node down; see --restore");
	open_nodes(editor, nodes, CL_CONDITION "unschedulable");
}

void
cl_edit_restore(struct cl_editor *editor, cl_ids nodes)
{
	cl_restore_nodes(editor->ledger, nodes, &editor->outage);
	open_nodes(editor, nodes, CL_CONDITION);
}

static void
tell_kept(struct cl_editor *editor, size_t first)
{
	const struct cl_model *model = editor->ledger->model;
	size_t count = editor->outage.kept.count - first;

	for (size_t i = 0; i < CL_MIN(count, MOST_NAMED); i++) {
		struct cl_kept kept = editor->outage.kept.at[first + i];

		cl_tell(editor->notes, "the drain waits: budget %s cannot spare %s now",
		        cl_name(model->budgets.at[kept.budget].name),
		        cl_name(model->jobs.at[kept.job].name));
	}
	if (count > MOST_NAMED)
		cl_tell(editor->notes, "budgets keep %zu more %ss there", count - MOST_NAMED,
		        cl_terms_of(model).job);
	if (count)
		cl_conclude(editor->notes, CL_NO);
}

static void
tell_assumptions(struct cl_editor *editor, size_t first)
{
	const char *spread = NULL, *never = NULL;

	for (size_t i = first; i < editor->outage.stopped.count; i++) {
		const struct cl_job *job = cl_job_at(editor->ledger, editor->outage.stopped.at[i]);

		CL_EACH (term, job->constraints->spread)
			if (!term->soft && !spread)
				spread = cl_name(job->name);
		if (job->state == CL_CANCELLED && job->constraints->kube) {
			cl_tell(editor->notes, "%s has no controller, and does not come back",
			        cl_name(job->name));
			cl_conclude(editor->notes, CL_NO);
		}
		if (job->lifecycle->interrupt == CL_NEVER && !never)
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

void
cl_edit_drain(struct cl_editor *editor, cl_ids nodes)
{
	size_t kept = editor->outage.kept.count, stopped = editor->outage.stopped.count;

	/* So that a later --check plays the drain to its end. */
	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(editor->ledger, *id);

		node.draining |= !node.unschedulable || !cl_is_emptied(editor->ledger, *id);
		cl_set_node(editor->ledger, *id, &node);
	}
	editor->outage.budgets = cl_budgets_open(editor->ledger);
	cl_drain_nodes(editor->ledger, nodes, &editor->outage);

	cl_budgets_close(editor->outage.budgets);
	editor->outage.budgets = NULL;
	if (editor->notes) {
		tell_kept(editor, kept);
		tell_assumptions(editor, stopped);
	}
}

void
cl_edit_fail(struct cl_editor *editor, cl_ids nodes)
{
	cl_fail_nodes(editor->ledger, nodes, &editor->outage);
}

void
cl_edit_remove(struct cl_editor *editor, cl_ids nodes)
{
	cl_remove_nodes(editor->ledger, nodes, &editor->outage);
}

/* How long the node's new taints let the job stay. */
static cl_time
time_left(const struct cl_node *before, const struct cl_node *node, const struct cl_job *job)
{
	const struct cl_constraints *its = job->constraints;
	cl_time least = CL_FOREVER;

	CL_EACH (taint, node->taints)
		if (taint->effect == CL_NO_EXECUTE && !cl_tolerates(before->taints, taint))
			least = CL_MIN(least,
			               cl_toleration_time(its->tolerate, its->tolerate_for, taint));
	return least;
}

static void
evict_later(struct cl_editor *editor, cl_id job, cl_time left)
{
	cl_ledger *ledger = editor->ledger;

	left = cl_after(left, cl_job_at(ledger, job)->lifecycle->grace);
	cl_evict(ledger, job, editor->outage.by, cl_after(ledger->now, left));
	CL_PUSH(editor->outage.stopped, job);
	if (editor->notes && !editor->evicts_later)
		cl_tell(editor->notes,
		        "%ss that tolerate the taint for a time are evicting until then; "
		        "--advance lets them leave",
		        cl_terms_of(ledger->model).job);
	editor->evicts_later = true;
}

static bool
overfills(cl_ledger *ledger, const struct cl_node *before, cl_id node, cl_id job)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, job)->request);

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
		cl_edit_fail(editor, (cl_ids){ &id, 1 });
	/* Assignments were made for the node as it was. */
	cl_edit_cordon(editor, (cl_ids){ &id, 1 });
	cl_set_node(ledger, id, node);
	cl_jobs_on_node(ledger, id, &jobs);
	cl_sort(jobs.at, jobs.count, sizeof(cl_id), by_priority, ledger);
	CL_EACH (job, jobs) {
		cl_time left = time_left(&before, node, cl_job_at(ledger, *job));

		if (!cl_is_placed(cl_job_at(ledger, *job)))
			continue;
		if (!left || overfills(ledger, &before, id, *job))
			cl_stop_job(ledger, *job, &editor->outage);
		else if (left != CL_FOREVER && cl_job_at(ledger, *job)->state == CL_RUNNING)
			evict_later(editor, *job, left);
	}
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

/* Of the pools that admit an instance type, the weightiest gives the node. */
static struct cl_offer
offer_as_sold(const cl_ledger *ledger, struct cl_offer offer)
{
	cl_offer_vec offers = cl_list_offers(ledger->model);
	const struct cl_offer *sold = CL_FIND(each, offers, each->node.name == offer.node.name);

	offer = sold ? *sold : offer;
	free(offers.at);
	return offer;
}

/* Fills in the node to add, and the node that it is like, if any. */
static int
find_pattern(cl_ledger *ledger, const char *value, struct cl_offer *offer, cl_id *like,
             struct cl_error *err)
{
	cl_id id = cl_model_find(ledger->model, CL_KIND_OFFER, cl_intern(value));

	offer->node = cl_node_default(cl_intern("new"));
	if (value[0] == '{') {
		if (cl_patch(ledger->model, CL_KIND_NODE, &offer->node, value, err) < 0)
			return -1;
		offer->node.labels =
			cl_labels_over(offer->node.labels, cl_common_labels(ledger->model));
		return 0;
	}
	if (id != CL_NONE) {
		*offer = offer_as_sold(ledger, ledger->model->offers.at[id]);
		offer->node.offer = offer->node.name;
		return 0;
	}
	*like = cl_find_named(ledger->model, CL_KIND_NODE, value, err);
	if (*like == CL_NONE)
		return -1;
	offer->node = cl_fresh_node(cl_node_at(ledger, *like));
	return 0;
}

int
cl_edit_add(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	struct cl_offer offer = cl_blank_offer;
	struct cl_outfit own = { 0 };
	const struct cl_outfit *outfit = editor->outfit ? editor->outfit : &own;
	cl_id like = CL_NONE;
	int64_t number = 0;

	if (find_pattern(ledger, value, &offer, &like, err) < 0)
		return -1;
	if (!editor->outfit)
		cl_outfit_open(&own, ledger, like);
	struct cl_node pattern =
		offer.overhead.count ? cl_node_of_offer(outfit, &offer) : offer.node;
	cl_sym stem = cl_internf("%s%s", cl_name(pattern.name), value[0] == '{' ? "" : "-new");

	for (int64_t i = 0; i < CL_MAX(editor->copies, 1); i++, editor->added++)
		cl_add_new_node(outfit, pattern,
		                cl_free_name(ledger, CL_KIND_NODE, stem, editor->copies, &number),
		                like);
	editor->copies = 0;
	cl_outfit_close(&own);
	return 0;
}
