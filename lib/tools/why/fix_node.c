/* Changes to nodes, and the choice of the nodes that come nearest to taking the job. */
#include "base/clock.h"
#include "base/json.h"
#include "rules/resources.h"
#include "tools/why/repair.h"

/* For one task, only this many of the nearest nodes are kept. */
enum { NEAREST = 32 };

void
cl_find_witness(struct cl_repair *repair, cl_rule_set waived, cl_id_vec *nodes)
{
	cl_mark mark = cl_trial(repair->ledger);

	cl_place(repair->doctor->placer, repair->job,
	         &(struct cl_how){ .least = true, .waived = waived });
	CL_EACH (member, repair->members)
		CL_EACH_JOB_HOLD (hold, repair->ledger, *member)
			if (hold->node != CL_NONE)
				CL_PUSH(*nodes, hold->node);
	cl_rollback(repair->ledger, mark);
	cl_sort_ids(nodes);
}

bool
cl_is_kept_off_by(const struct cl_repair *repair, const struct cl_taint *taint)
{
	CL_EACH (member, repair->members)
		if (taint->effect != CL_PREFER_NO_SCHEDULE &&
		    !cl_tolerates(cl_job_at(repair->ledger, *member)->terms->tolerate, taint))
			return true;
	return false;
}

static struct cl_near_node
measure(const struct cl_ask *ask, cl_id node, bool several)
{
	struct cl_near_node near = { .node = node, .has_more = true };

	near.room = several ? cl_column_room(ask->ledger, ask->needs, node, false) : 0;
	CL_EACH (need, ask->needs) {
		const struct cl_column *column = &ask->ledger->columns.at[need->resource];
		double wanted =
			(double)need->per_task * ((double)near.room + 1) + (double)need->per_node;
		double lack = wanted - (column->free ? (double)column->free[node] : 0);

		near.has_more &= column->free && wanted <= (double)column->capacity[node];
		if (lack > 0)
			near.shortage = CL_MAX(near.shortage,
			                       lack / (double)(need->per_task + need->per_node));
	}
	return near;
}

/* A node that has none of something comes after one that is merely full. */
static int
nearest_first(const void *first, const void *second)
{
	const struct cl_near_node *a = first, *b = second;

	if (a->has_more != b->has_more && (a->shortage >= 1 || b->shortage >= 1))
		return a->shortage >= 1 && b->shortage >= 1 ? CL_COMPARE(b->has_more, a->has_more)
		                                            : CL_COMPARE(a->shortage, b->shortage);
	return a->shortage != b->shortage ? CL_COMPARE(a->shortage, b->shortage)
	                                  : CL_COMPARE(a->node, b->node);
}

static void
keep_if_nearer(struct cl_repair *repair, struct cl_near_node near)
{
	size_t at = repair->near.count;

	if (at == NEAREST && nearest_first(&near, &repair->near.at[--at]) > 0)
		return;
	CL_EXTEND(repair->near, at + 1);
	for (; at && nearest_first(&near, &repair->near.at[at - 1]) < 0; at--)
		repair->near.at[at] = repair->near.at[at - 1];
	repair->near.at[at] = near;
}

/* Of the domains that could hold the tasks if they were emptied, keeps the one with the most room.
 */
static void
keep_best_domain(struct cl_repair *repair, const struct cl_ask *ask, cl_sym key, int64_t tasks)
{
	const struct cl_domains *domains = cl_domains_of(repair->ledger, key);
	int64_t(*rooms)[2] = cl_alloc(domains->count + 1, sizeof(*rooms));
	cl_id best = 0;
	size_t kept = 0;

	CL_EACH (near, repair->near) {
		if (domains->of[near->node] == CL_NONE)
			continue;
		rooms[domains->of[near->node]][0] +=
			cl_column_room(repair->ledger, ask->needs, near->node, true);
		rooms[domains->of[near->node]][1] += near->room;
	}
	for (cl_id domain = 1; domain < domains->count; domain++) {
		int order =
			CL_COMPARE(CL_MIN(rooms[domain][0], tasks), CL_MIN(rooms[best][0], tasks));

		if (order > 0 || (!order && rooms[domain][1] > rooms[best][1]))
			best = domain;
	}
	CL_EACH (near, repair->near)
		if (domains->of[near->node] == best)
			repair->near.at[kept++] = *near;
	repair->near.count = kept;
	free(rooms);
}

void
cl_find_near_nodes(struct cl_repair *repair, cl_rule_set waived)
{
	cl_ledger *ledger = repair->ledger;
	const struct cl_job *lead = cl_job_at(ledger, repair->lead);
	bool several = cl_tasks_like_lead(repair, NULL) > 1 || repair->members.count > 1;
	const uint64_t parts[] = { waived,
		                   cl_hash(cl_text_string(&repair->text), repair->text.count) };
	const void *key = cl_share(parts, sizeof(parts));
	struct cl_ask ask;

	if (repair->near_key == key)
		return;
	repair->near_key = key;
	repair->near.count = 0;
	cl_ask_open(&ask, ledger, repair->lead, cl_window_now(ledger, repair->lead),
	            waived | CL_ROOM_RULES);
	CL_EACH_BIT (node, ask.allowed->bits, ledger->words) {
		if (ask.rules & CL_NODE_RULES && !cl_node_room(&ask, node, 1, NULL))
			continue;
		if (several)
			CL_PUSH(repair->near, measure(&ask, node, true));
		else
			keep_if_nearer(repair, measure(&ask, node, false));
	}
	cl_sym within = lead->gang == CL_NONE ? 0 : ledger->model->gangs.at[lead->gang].within;

	within = within ? within : lead->terms->within;
	if (several && within && !(waived & CL_RULE_BIT(CL_RULE_WITHIN)))
		keep_best_domain(repair, &ask, within, cl_tasks_like_lead(repair, NULL));
	if (several)
		CL_SORT(repair->near, nearest_first);
}

static bool
reopen(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest, const char *option,
       const char *verb)
{
	cl_id_vec nodes = { 0 };
	size_t kept = 0;

	cl_find_witness(repair, own | rest, &nodes);
	CL_EACH (id, nodes) {
		const struct cl_node *node = cl_node_at(repair->ledger, *id);

		if (own == CL_RULE_BIT(CL_RULE_DOWN) ? node->down : node->unschedulable)
			nodes.at[kept++] = *id;
	}
	nodes.count = kept;
	struct cl_draft draft = cl_begin_draft(repair);

	cl_apply_to(repair, option, CL_KIND_NODE, CL_IDS(nodes));
	cl_text_puts(&repair->text, verb);
	cl_say_names(&repair->text, repair->ledger, CL_KIND_NODE, CL_IDS(nodes), CL_NAMED);
	CL_VEC_FREE(nodes);
	return cl_keep_if_it_works(repair, draft, rest);
}

bool
cl_fix_uncordon(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	return reopen(repair, own, rest, "--uncordon", "uncordon ");
}

bool
cl_fix_restore(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	return reopen(repair, own, rest, "--restore", "bring back ");
}

bool
cl_fix_untaint(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	cl_id_vec nodes = { 0 }, tainted = { 0 };
	struct cl_text taint = { 0 };
	const char *before = "take the taint ";

	cl_find_witness(repair, own | rest, &nodes);
	CL_EACH (node, nodes)
		CL_EACH (each, cl_node_at(repair->ledger, *node)->taints)
			if (cl_is_kept_off_by(repair, each))
				CL_PUSH(tainted, *node);
	cl_sort_ids(&tainted);
	struct cl_draft draft = cl_begin_draft(repair);

	cl_apply_to(repair, "--nodes", CL_KIND_NODE, CL_IDS(tainted));
	CL_EACH (node, tainted) {
		cl_taints taints = cl_node_at(repair->ledger, *node)->taints;

		CL_EACH (each, taints) {
			cl_text_clear(&taint);
			cl_text_taint(&taint, each);
			if (!cl_is_kept_off_by(repair, each) ||
			    !cl_apply(repair, "--untaint", "%s", taint.at))
				continue;
			cl_text_printf(&repair->text, "%s%s", before, taint.at);
			before = " and ";
		}
	}
	cl_text_puts(&repair->text, " off ");
	cl_say_names(&repair->text, repair->ledger, CL_KIND_NODE, CL_IDS(tainted), CL_NAMED);
	cl_text_free(&taint);
	CL_VEC_FREE(nodes);
	CL_VEC_FREE(tainted);
	return cl_keep_if_it_works(repair, draft, rest);
}

/* A kind of node that could be added. */
struct pattern {
	const struct cl_node *node;
	bool is_offer;
	int64_t room; /* for the lead's tasks, after daemons */
	cl_time boot;
};

static bool
would_admit(const struct cl_repair *repair, const struct cl_node *node)
{
	cl_selectors require = cl_job_at(repair->ledger, repair->lead)->terms->require;
	struct cl_subject subject = cl_node_subject(node);
	bool matches = !require.count;

	subject.name = 0;
	CL_EACH (selector, require)
		matches |= cl_selects(*selector, &subject);
	CL_EACH (taint, node->taints)
		matches &= !cl_is_kept_off_by(repair, taint) || cl_is_condition(taint);
	return matches;
}

static void
consider(struct cl_repair *repair, struct pattern pattern, cl_id id, cl_amounts overhead,
         struct pattern *best)
{
	cl_ledger *ledger = repair->ledger;
	const struct cl_job *lead = cl_job_at(ledger, repair->lead);
	cl_needs needs = cl_needs_of(ledger, lead->size);
	int64_t tasks = cl_tasks_like_lead(repair, NULL);

	pattern.room = lead->terms->max_per_node ? lead->terms->max_per_node : CL_ANY_ROOM;
	CL_EACH (need, needs) {
		cl_qty left = cl_amount_or(pattern.node->capacity, need->resource,
		                           need->resource == CL_PODS ? CL_ANY_PODS : 0) -
		              cl_amount_or(overhead, need->resource, 0);

		if (id != CL_NONE && left >= need->per_task)
			CL_EACH_NODE_HOLD (hold, ledger, id)
				if (cl_job_at(ledger, hold->job)->terms->daemon)
					left -= cl_amount_or(
						cl_job_at(ledger, hold->job)->size->requests,
						need->resource, 0);
		pattern.room = CL_MIN(pattern.room, cl_tasks_in(left, need));
	}
	if (!pattern.room || (lead->size->device_profile && !pattern.node->devices.count))
		return;
	int64_t count = (tasks - 1) / pattern.room + 1,
		fewest = best->node ? (tasks - 1) / best->room + 1 : 0;
	int order = CL_COMPARE(count, fewest);

	if (best->node && pattern.node->price != CL_UNSET && best->node->price != CL_UNSET)
		order = CL_COMPARE((cl_sum)count * pattern.node->price,
		                   (cl_sum)fewest * best->node->price);
	if (best->node && !order)
		order = CL_COMPARE(pattern.node->capacity.count, best->node->capacity.count);
	if ((!best->node || order < 0 || (!order && pattern.room < best->room)) &&
	    would_admit(repair, pattern.node))
		*best = pattern;
}

/* The cheapest offer that suits the job, or failing that the smallest of the cluster's own nodes.
 */
static struct pattern
find_pattern(struct cl_repair *repair)
{
	const struct cl_model *model = repair->ledger->model;
	struct pattern best = { 0 };

	CL_EACH (offer, model->offers)
		if (offer->max_nodes > 0)
			consider(repair, (struct pattern){ &offer->node, true, 0, offer->boot },
			         CL_NONE, offer->overhead, &best);
	for (cl_id id = 0; !best.is_offer && id < model->nodes.count; id++)
		if (!model->nodes.at[id].removed)
			consider(repair, (struct pattern){ .node = &model->nodes.at[id] }, id,
			         (cl_amounts){ 0 }, &best);
	return best;
}

static void
label_as_required(const struct cl_job *job, struct cl_text *json)
{
	const struct cl_selector *selector =
		job->terms->require.count ? job->terms->require.at[0] : NULL;
	cl_labels labels = { 0 };

	if (job->terms->within)
		labels = cl_labels_with(labels, job->terms->within, cl_intern("new"));
	for (size_t i = 0; selector && i < selector->all.count; i++) {
		const struct cl_requirement *each = &selector->all.at[i];

		if ((each->op == CL_IN || each->op == CL_EXISTS) && !cl_is_pseudo_label(each->key))
			labels = cl_labels_with(labels, each->key,
			                        each->op == CL_IN ? each->values.at[0]
			                                          : cl_intern(""));
	}
	if (!labels.count)
		return;
	cl_json_object(json, "labels");
	CL_EACH (label, labels)
		cl_json_string(json, cl_name(label->key), cl_name(label->value));
	cl_json_object_end(json);
}

/* When no known kind of node would do: one that is just large enough for a task. */
static void
invent_node(struct cl_repair *repair, struct cl_text *json, struct cl_text *words)
{
	const struct cl_job *lead = cl_job_at(repair->ledger, repair->lead);
	cl_needs needs = cl_needs_of(repair->ledger, lead->size);
	cl_amounts capacity = { 0 };

	cl_json_object(json, NULL);
	cl_json_object(json, "capacity");
	CL_EACH (need, needs) {
		cl_qty amount = need->per_task + need->per_node;

		if (need->resource == CL_PODS)
			continue;
		amount += cl_resource_is_device(need->resource) && amount % CL_UNIT
		                  ? CL_UNIT - amount % CL_UNIT
		                  : 0;
		cl_json_thousandths(json, cl_resource_name(need->resource), amount);
		capacity = cl_amounts_with(capacity, need->resource, amount);
	}
	cl_json_object_end(json);
	label_as_required(lead, json);
	cl_json_object_end(json);
	cl_text_puts(words, "of a new kind, with ");
	cl_say_amounts(words, capacity, 1);
	cl_text_puts(words, lead->terms->require.count ? " to spare and the labels that it requires"
	                                               : " to spare");
}

static bool
try_adding(struct cl_repair *repair, int64_t count, const char *pattern, const char *words)
{
	struct cl_draft draft = cl_begin_draft(repair);

	if (count == 1 || cl_apply(repair, "--copies", "%lld", (long long)count))
		cl_apply(repair, "--add", "%s", pattern);
	if (count == 1)
		cl_text_printf(&repair->text, "add a node %s", words);
	else
		cl_text_printf(&repair->text, "add %lld nodes %s", (long long)count, words);
	return cl_keep_if_it_works(repair, draft, 0);
}

/* The fewest that work, by doubling and then halving. */
static bool
add_fewest(struct cl_repair *repair, int64_t most, const char *pattern, const char *words)
{
	int64_t failed = 0, works = 0;

	while (works ? works - failed > 1 : failed < most) {
		int64_t count = works ? (works + failed) / 2 : CL_MIN(CL_MAX(2 * failed, 1), most);
		struct cl_draft draft = cl_begin_draft(repair);

		repair->doctor->slow_trials--;
		*(try_adding(repair, count, pattern, words) ? &works : &failed) = count;
		if (works == failed + 1 && works == count) {
			cl_keep(repair->ledger, draft.mark);
			return true;
		}
		cl_discard_draft(repair, draft);
	}
	return works && try_adding(repair, works, pattern, words);
}

bool
cl_fix_add_nodes(struct cl_repair *repair, cl_rule_set own, cl_rule_set rest)
{
	struct pattern pattern = find_pattern(repair);
	struct cl_text value = { 0 }, words = { 0 };
	int64_t most = 0;

	(void)own;
	(void)rest;
	CL_EACH (member, repair->members)
		most += cl_job_at(repair->ledger, *member)->tasks;
	if (pattern.node) {
		cl_text_puts(&value, cl_name(pattern.node->name));
		cl_text_printf(&words, "%s %s", pattern.is_offer ? "from the offer" : "like",
		               value.at);
		if (pattern.boot > 0) {
			cl_text_puts(&words, ", and wait ");
			cl_text_duration(&words, pattern.boot);
			cl_text_puts(&words, " for the boot");
		}
	} else {
		invent_node(repair, &value, &words);
	}
	bool added = add_fewest(repair, CL_MIN(most, 1024), value.at, words.at);

	cl_text_free(&value);
	cl_text_free(&words);
	return added;
}
