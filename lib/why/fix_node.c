/* Changes to nodes, and the choice of the nodes that come nearest to taking the job. */
#include "base/clock.h"
#include "base/json.h"
#include "ledger/claims.h"
#include "rules/resources.h"
#include "why/remedy_builder.h"

/* For one task, only this many of the nearest nodes are kept. */
enum { NEAREST = 32 };

void
cl_find_nodes_waiving(struct cl_remedy_builder *builder, cl_rule_set waived, cl_id_vec *nodes)
{
	cl_mark mark = cl_trial(builder->ledger);

	cl_place(builder->search->placer, builder->job,
	         &(struct cl_how){ .least = true, .waived = waived });
	CL_EACH (member, builder->members)
		CL_EACH_JOB_ALLOC (alloc, builder->ledger, *member)
			if (alloc->node != CL_NONE)
				CL_PUSH(*nodes, alloc->node);
	cl_rollback(builder->ledger, mark);
	cl_sort_ids(nodes);
}

bool
cl_is_kept_off_by(const struct cl_remedy_builder *builder, const struct cl_taint *taint)
{
	CL_EACH (member, builder->members)
		if (taint->effect != CL_PREFER_NO_SCHEDULE &&
		    !cl_tolerates(cl_job_at(builder->ledger, *member)->constraints->tolerate,
		                  taint))
			return true;
	return false;
}

/* Whether the node would have the devices that a task claims if nothing ran. */
static bool
suits_claims(cl_ledger *ledger, const struct cl_request *request, cl_id node)
{
	return !request->claims.count ||
	       cl_claim_max_tasks(&(struct cl_claimant){ ledger, request, node, NULL, NULL }, NULL);
}

static struct cl_near_node
measure(const struct cl_query *query, cl_id node, bool several)
{
	struct cl_near_node near = { .node = node, .has_more = true };

	near.max_tasks =
		several ? cl_column_max_tasks(query->ledger, query->needs, node, false) : 0;
	CL_EACH (need, query->needs) {
		const struct cl_column *column = &query->ledger->columns.at[need->resource];
		double wanted = (double)need->per_task * ((double)near.max_tasks + 1) +
		                (double)need->per_node;
		double lack = wanted - (column->free ? (double)column->free[node] : 0);

		near.has_more &= column->free && wanted <= (double)column->capacity[node];
		if (lack > 0)
			near.shortage = CL_MAX(near.shortage,
			                       lack / (double)(need->per_task + need->per_node));
	}
	if (!suits_claims(query->ledger, query->job->request, node)) {
		near.has_more = false;
		near.shortage = CL_MAX(near.shortage, 1);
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
	CL_ORDER_BY(a->shortage, b->shortage);
	return CL_COMPARE(a->node, b->node);
}

static void
keep_if_nearer(struct cl_remedy_builder *builder, struct cl_near_node near)
{
	size_t at = builder->near.count;

	if (at == NEAREST && nearest_first(&near, &builder->near.at[--at]) > 0)
		return;
	CL_EXTEND(builder->near, at + 1);
	for (; at && nearest_first(&near, &builder->near.at[at - 1]) < 0; at--)
		builder->near.at[at] = builder->near.at[at - 1];
	builder->near.at[at] = near;
}

/* Of the domains that could hold the tasks if emptied, keeps the one with the most room. */
static void
keep_best_domain(struct cl_remedy_builder *builder, const struct cl_query *query, cl_sym key,
                 int64_t tasks)
{
	const struct cl_domains *domains = cl_domains_of(builder->ledger, key);
	int64_t(*rooms)[2] = cl_calloc(domains->count + 1, sizeof(*rooms));
	cl_id best = 0;

	CL_EACH (near, builder->near) {
		if (domains->of[near->node] == CL_NONE)
			continue;
		rooms[domains->of[near->node]][0] +=
			cl_column_max_tasks(builder->ledger, query->needs, near->node, true);
		rooms[domains->of[near->node]][1] += near->max_tasks;
	}
	for (cl_id domain = 1; domain < domains->count; domain++) {
		int order =
			CL_COMPARE(CL_MIN(rooms[domain][0], tasks), CL_MIN(rooms[best][0], tasks));

		if (order > 0 || (!order && rooms[domain][1] > rooms[best][1]))
			best = domain;
	}
	CL_KEEP_IF(near, builder->near, domains->of[near->node] == best);
	free(rooms);
}

void
cl_find_near_nodes(struct cl_remedy_builder *builder, cl_rule_set waived)
{
	cl_ledger *ledger = builder->ledger;
	const struct cl_job *lead = cl_job_at(ledger, builder->lead);
	bool several = cl_tasks_like_lead(builder, NULL) > 1 || builder->members.count > 1;
	struct cl_query query;

	cl_query_open(&query, ledger, builder->lead, cl_window_now(ledger, builder->lead),
	              waived | CL_ROOM_RULES);
	const uint64_t parts[] = { several ? waived : query.rules,
		                   cl_hash(cl_text_string(&builder->text), builder->text.count) };
	const void *key = cl_share(parts, sizeof(parts));

	if (builder->near_key == key)
		return;
	builder->near_key = key;
	builder->near.count = 0;
	uint64_t *open = cl_nodes_open_to(&query);

	CL_EACH_BIT (node, open, ledger->words) {
		const struct cl_near_node *last =
			builder->near.count == NEAREST ? &builder->near.at[NEAREST - 1] : NULL;

		if (several)
			CL_PUSH(builder->near, measure(&query, node, true));
		else if (last && !last->shortage)
			break; /* no later node can come before these */
		else
			keep_if_nearer(builder, measure(&query, node, false));
	}
	free(open);
	cl_sym within = lead->gang == CL_NONE ? 0 : ledger->model->gangs.at[lead->gang].within;

	within = within ? within : lead->constraints->within;
	if (several && within && !(waived & CL_RULE_BIT(CL_RULE_WITHIN)))
		keep_best_domain(builder, &query, within, cl_tasks_like_lead(builder, NULL));
	if (several)
		CL_SORT(builder->near, nearest_first);
}

static bool
reopen(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest, const char *option,
       const char *verb)
{
	cl_id_vec nodes = { 0 };
	size_t kept = 0;

	cl_find_nodes_waiving(builder, own | rest, &nodes);
	CL_EACH (id, nodes) {
		const struct cl_node *node = cl_node_at(builder->ledger, *id);

		if (own == CL_RULE_BIT(CL_RULE_DOWN) ? node->down : node->unschedulable)
			nodes.at[kept++] = *id;
	}
	nodes.count = kept;
	struct cl_trial trial = cl_begin_trial(builder);

	cl_apply_to(builder, option, CL_KIND_NODE, CL_IDS(nodes));
	cl_text_puts(&builder->text, verb);
	cl_say_names(&builder->text, builder->ledger, CL_KIND_NODE, CL_IDS(nodes), CL_NAMED);
	CL_VEC_FREE(nodes);
	return cl_keep_if_it_works(builder, trial, rest);
}

bool
cl_fix_uncordon(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	return reopen(builder, own, rest, "--uncordon",
	              cl_system_of(builder) == CL_SLURM ? "resume " : "uncordon ");
}

bool
cl_fix_restore(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	return reopen(builder, own, rest, "--restore", "bring back ");
}

bool
cl_fix_untaint(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_id_vec nodes = { 0 }, tainted = { 0 };
	struct cl_text taint = { 0 };
	const char *before = "take the taint ";
	bool is_ill = false;

	cl_find_nodes_waiving(builder, own | rest, &nodes);
	CL_EACH (node, nodes)
		CL_EACH (each, cl_node_at(builder->ledger, *node)->taints)
			if (cl_is_kept_off_by(builder, each))
				CL_PUSH(tainted, *node);
	cl_sort_ids(&tainted);
	struct cl_trial trial = cl_begin_trial(builder);

	cl_apply_to(builder, "--nodes", CL_KIND_NODE, CL_IDS(tainted));
	CL_EACH (node, tainted) {
		cl_taints taints = cl_node_at(builder->ledger, *node)->taints;

		CL_EACH (each, taints) {
			cl_text_clear(&taint);
			cl_text_taint(&taint, each);
			if (!cl_is_kept_off_by(builder, each) ||
			    !cl_apply(builder, "--untaint", "%s", taint.at))
				continue;
			cl_text_printf(&builder->text, "%s%s", before, taint.at);
			before = " and ";
			is_ill |= cl_is_condition(each);
		}
	}
	cl_text_puts(&builder->text, " off ");
	cl_say_names(&builder->text, builder->ledger, CL_KIND_NODE, CL_IDS(tainted), CL_NAMED);
	cl_text_puts(&builder->text, is_ill ? ", by mending what is wrong there" : "");
	cl_text_free(&taint);
	CL_VEC_FREE(nodes);
	CL_VEC_FREE(tainted);
	return cl_keep_if_it_works(builder, trial, rest);
}

/* A kind of node that could be added. */
struct pattern {
	const struct cl_node *node;
	bool is_offer;
	int64_t max_tasks; /* for the lead's tasks, after daemons */
	cl_time boot;
};

static bool
would_admit(const struct cl_remedy_builder *builder, const struct cl_node *node)
{
	cl_selectors require = cl_job_at(builder->ledger, builder->lead)->constraints->require;
	struct cl_subject subject = cl_node_subject(node);
	bool matches = !require.count;

	subject.name = 0;
	CL_EACH (selector, require)
		matches |= cl_selects(*selector, &subject);
	CL_EACH (taint, node->taints)
		matches &= !cl_is_kept_off_by(builder, taint) || cl_is_condition(taint);
	return matches;
}

static bool
selects_any(const struct cl_claim_request *request, cl_device_pools pools)
{
	return CL_ANY(
		pool, pools,
		CL_ANY(device, pool->devices, cl_request_selects(request, pool->driver, device)));
}

/* A rough test of an offer, which is no node of the ledger's. */
static bool
has_selected(const struct cl_model *model, const struct cl_node *node, cl_claims claims)
{
	cl_device_pools common = { model->device_pools.at, model->device_pools.count };

	return CL_ALL(claim, claims,
	              CL_ANY(request, claim->requests,
	                     selects_any(request, node->pools) || selects_any(request, common)));
}

static void
consider(struct cl_remedy_builder *builder, struct pattern pattern, cl_id id, cl_amounts overhead,
         struct pattern *best)
{
	cl_ledger *ledger = builder->ledger;
	const struct cl_job *lead = cl_job_at(ledger, builder->lead);
	cl_needs needs = cl_needs_of(ledger, lead->request);
	int64_t tasks = cl_tasks_like_lead(builder, NULL);

	pattern.max_tasks =
		lead->constraints->max_per_node ? lead->constraints->max_per_node : CL_ANY_TASKS;
	CL_EACH (need, needs) {
		cl_qty left = cl_amount_or(pattern.node->capacity, need->resource,
		                           need->resource == CL_PODS ? CL_ANY_PODS : 0) -
		              cl_amount_or(overhead, need->resource, 0);

		pattern.max_tasks = CL_MIN(pattern.max_tasks, cl_tasks_in(left, need));
	}
	if (!pattern.max_tasks || (lead->request->device_profile && !pattern.node->devices.count))
		return;
	int64_t count = (tasks - 1) / pattern.max_tasks + 1,
		fewest = best->node ? (tasks - 1) / best->max_tasks + 1 : 0;
	int order = CL_COMPARE(count, fewest);

	if (best->node && pattern.node->price != CL_UNSET && best->node->price != CL_UNSET)
		order = CL_COMPARE((cl_sum)count * pattern.node->price,
		                   (cl_sum)fewest * best->node->price);
	if (best->node && !order)
		order = CL_COMPARE(pattern.node->capacity.count, best->node->capacity.count);
	if ((!best->node || order < 0 || (!order && pattern.max_tasks < best->max_tasks)) &&
	    would_admit(builder, pattern.node) &&
	    (id == CL_NONE ? has_selected(ledger->model, pattern.node, lead->request->claims)
	                   : suits_claims(ledger, lead->request, id)))
		*best = pattern;
}

/* The cheapest offer that suits the job, or else the smallest of the cluster's own nodes. */
static struct pattern
find_pattern(struct cl_remedy_builder *builder)
{
	const struct cl_model *model = builder->ledger->model;
	struct pattern best = { 0 };

	CL_EACH (offer, model->offers)
		if (offer->max_nodes > 0)
			consider(builder, (struct pattern){ &offer->node, true, 0, offer->boot },
			         CL_NONE, offer->overhead, &best);
	const cl_amounts *daemons = builder->search->daemons.at;

	for (cl_id id = 0, chosen = CL_NONE; !best.is_offer && id < builder->search->daemons.count;
	     id++) {
		const struct cl_node *node = &model->nodes.at[id];

		/* One of the same kind as the best cannot beat it. */
		if (node->removed ||
		    (best.node && node->capacity.at == best.node->capacity.at &&
		     node->price == best.node->price && daemons[id].at == daemons[chosen].at))
			continue;
		consider(builder, (struct pattern){ .node = node }, id, daemons[id], &best);
		chosen = best.node == node ? id : chosen;
	}
	return best;
}

static void
label_as_required(const struct cl_job *job, struct cl_text *json)
{
	const struct cl_selector *selector =
		job->constraints->require.count ? job->constraints->require.at[0] : NULL;
	cl_labels labels = { 0 };

	if (job->constraints->within)
		labels = cl_labels_with(labels, job->constraints->within, cl_intern("new"));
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

/* When no known kind of node would do: one that is just large enough for a task and the daemons. */
static void
invent_node(struct cl_remedy_builder *builder, struct cl_text *json, struct cl_text *words)
{
	const struct cl_job *lead = cl_job_at(builder->ledger, builder->lead);
	cl_needs needs = cl_needs_of(builder->ledger, lead->request);
	cl_amounts capacity = { 0 };

	cl_json_object(json, NULL);
	cl_json_object(json, "capacity");
	CL_EACH (need, needs) {
		cl_qty amount = need->per_task + need->per_node, daemons = 0;

		if (need->resource == CL_PODS)
			continue;
		amount += cl_resource_is_device(need->resource) && amount % CL_UNIT
		                  ? CL_UNIT - amount % CL_UNIT
		                  : 0;
		CL_EACH (each, builder->search->daemons)
			daemons = CL_MAX(daemons, cl_amount_or(*each, need->resource, 0));
		cl_json_thousandths(json, cl_resource_name(need->resource),
		                    (cl_sum)amount + daemons);
		capacity = cl_amounts_with(capacity, need->resource, amount);
	}
	cl_json_object_end(json);
	label_as_required(lead, json);
	cl_json_object_end(json);
	cl_text_puts(words, "of a new kind, with ");
	cl_say_amounts(words, capacity, 1);
	cl_text_puts(words, lead->constraints->require.count
	                            ? " to spare and the labels that it requires"
	                            : " to spare");
}

static bool
try_adding(struct cl_remedy_builder *builder, int64_t count, const char *pattern, const char *words)
{
	struct cl_trial trial = cl_begin_trial(builder);

	if (count == 1 || cl_apply(builder, "--copies", "%lld", (long long)count))
		cl_apply(builder, "--add", "%s", pattern);
	if (count == 1)
		cl_text_printf(&builder->text, "add a node %s", words);
	else
		cl_text_printf(&builder->text, "add %lld nodes %s", (long long)count, words);
	return cl_keep_if_it_works(builder, trial, 0);
}

/* The fewest that work, by doubling and then halving. */
static bool
add_fewest(struct cl_remedy_builder *builder, int64_t most, const char *pattern, const char *words)
{
	int64_t failed = 0, works = 0;

	while (works ? works - failed > 1 : failed < most) {
		int64_t count = works ? (works + failed) / 2 : CL_MIN(CL_MAX(2 * failed, 1), most);
		struct cl_trial trial = cl_begin_trial(builder);

		*(try_adding(builder, count, pattern, words) ? &works : &failed) = count;
		if (works == failed + 1 && works == count) {
			cl_keep(builder->ledger, trial.mark);
			return true;
		}
		cl_discard_trial(builder, trial);
	}
	return works && try_adding(builder, works, pattern, words);
}

/* To open one takes a look at every job, and most jobs would add the same node. */
static const struct cl_outfit *
shared_outfit(struct cl_remedy_builder *builder, const struct cl_node *pattern)
{
	struct cl_remedy_search *search = builder->search;
	const struct cl_model *model = builder->ledger->model;
	cl_id like = pattern && cl_model_find(model, CL_KIND_OFFER, pattern->name) == CL_NONE
	                     ? cl_model_find(model, CL_KIND_NODE, pattern->name)
	                     : CL_NONE;

	if (!CL_CACHING || search->daemon_waits || builder->edit.count)
		return NULL;
	if (!search->outfit.ledger || search->outfitted != like) {
		cl_outfit_close(&search->outfit);
		cl_outfit_open(&search->outfit, builder->ledger, like);
		search->outfitted = like;
	}
	return &search->outfit;
}

bool
cl_fix_add_nodes(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	struct pattern pattern = find_pattern(builder);
	struct cl_text value = { 0 }, words = { 0 };

	int64_t most = CL_SUM(int64_t, member, builder->members,
	                      cl_job_at(builder->ledger, *member)->tasks);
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
		invent_node(builder, &value, &words);
	}
	builder->editor.outfit = shared_outfit(builder, pattern.node);
	bool added = add_fewest(builder, CL_MIN(most, 1024), value.at, words.at);

	builder->editor.outfit = NULL;
	cl_text_free(&value);
	cl_text_free(&words);
	return added;
}
