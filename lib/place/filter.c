/* What the nodes have to say about one job, apart from the rules on the job itself. */
#include <math.h>

#include "ledger/claims.h"
#include "ledger/devices.h"
#include "place/placer.h"
#include "rules/resources.h"

/* How many tasks fit on some nodes, under ever more of the rules. */
struct fit {
	int64_t empty, free, ruled;
	cl_sum pooled; /* in the free parts of devices taken together, in 1/WHOLE of a task */
};

enum { WHOLE = 1 << 30 };

struct node_fit {
	int32_t free, ruled;
	int64_t pooled;
};

struct cl_node_answers {
	cl_cause_index causes;
	struct fit total;
	uint64_t *accepting; /* the nodes that can take a task */
	struct node_fit at[];
};

#define TIME_RULES                                                                                 \
	(CL_RULE_BIT(CL_RULE_RESERVATION) | CL_RULE_BIT(CL_RULE_RESERVED_PART) |                   \
	 CL_RULE_BIT(CL_RULE_BOOT))

static int32_t
wanted(const struct cl_query *query)
{
	return CL_MAX(cl_job_least(query->ledger->model, query->job), 1);
}

/* A node that has the devices but for a taint, or for where a shared claim is, has room. */
static int32_t
bare_claim_tasks(const struct cl_query *query, cl_id node, const struct cl_window *window,
                 int32_t most)
{
	struct cl_claim_refusal why;
	int32_t tasks = cl_claim_max_tasks(
		&(struct cl_claimant){ query->ledger, query->job->request, node, window, NULL },
		&why);
	bool is_rule = why.fault == CL_TOO_FEW_TOLERATED || why.fault >= CL_SEARCH_GAVE_UP;

	return !tasks && is_rule ? 1 : CL_MIN(tasks, most);
}

/* By resources and devices alone: with nothing on the node, or with what is on it now. */
static int32_t
bare_max_tasks(const struct cl_query *query, cl_id node, bool empty)
{
	int32_t max_tasks = cl_column_max_tasks(query->ledger, query->needs, node, empty);
	struct cl_window now = cl_without_plans(query->window);
	struct cl_node_devices devices;

	if (max_tasks && query->rules & CL_RULE_BIT(CL_RULE_CLAIMS))
		max_tasks = bare_claim_tasks(query, node, empty ? NULL : &now, max_tasks);
	if (!max_tasks || !(query->rules & CL_RULE_BIT(CL_RULE_DEVICES)))
		return max_tasks;
	cl_node_devices(query->ledger, node, query->job->request->device_resource,
	                empty ? NULL : &now, &devices);
	return CL_MIN(max_tasks, cl_device_max_tasks(query->ledger, &devices, query->job->request));
}

/* What is free of the node's devices that the job could use, counted in its own tasks. */
static double
pooled_device_tasks(const struct cl_query *query, cl_id node)
{
	const struct cl_request *request = query->job->request;
	struct cl_window now = cl_without_plans(query->window);
	struct cl_node_devices view;
	double tasks = 0;

	cl_node_devices(query->ledger, node, request->device_resource, &now, &view);
	for (size_t i = 0; view.described && i < view.count; i++) {
		const struct cl_device *device = &cl_node_at(query->ledger, node)->devices.at[i];
		const struct cl_mig_profile *profile =
			device->mig ? cl_mig_profile(device->mig, request->device_profile) : NULL;

		if (profile && !view.at[i].share)
			tasks += CL_MIN((double)(device->mig->slots -
			                         __builtin_popcountll(view.at[i].mig.slots)) /
			                        profile->size,
			                (double)(device->mig->compute - view.at[i].mig.compute) /
			                        profile->compute);
		else if (!request->device_profile && device->memory > view.at[i].memory &&
		         !view.at[i].mig.slots)
			tasks += (double)(device->memory - view.at[i].memory) /
			         (double)request->device_memory;
	}
	return tasks;
}

static bool
needs_device_part(const struct cl_request *request)
{
	return request->device_profile || request->device_memory;
}

/* Likewise of those that it claims, as far as the node's refusal tells. */
static int64_t
pooled_claim_tasks(const cl_causes *causes, int32_t tasks)
{
	const struct cl_cause *cause = CL_FIND(each, *causes, each->rule == CL_RULE_CLAIMS);

	if (cause && cause->kind <= CL_TOO_FEW_FREE)
		return (int64_t)(WHOLE * cause->have / cause->need);
	return (int64_t)WHOLE * (tasks + 1);
}

/* Sets causes to why the node refuses. */
static struct node_fit
ask_node(const struct cl_query *query, cl_id node, cl_causes *causes)
{
	causes->count = 0;
	struct node_fit fit = { .free = bare_max_tasks(query, node, false),
		                .ruled = cl_node_max_tasks(query, node, 1, causes) };

	/* A node that is down lacks everything, which is beside the point. */
	if (!cl_node_is_up(cl_node_at(query->ledger, node)))
		causes->count = CL_MIN(causes->count, 1);
	if (needs_device_part(query->job->request))
		fit.pooled = (int64_t)ceil(fmin(pooled_device_tasks(query, node), wanted(query)) *
		                           WHOLE);
	else if (query->rules & CL_RULE_BIT(CL_RULE_CLAIMS))
		fit.pooled = pooled_claim_tasks(causes, CL_MIN(fit.free, wanted(query)));
	return fit;
}

static void
add_fit(struct fit *total, struct node_fit fit, int sign)
{
	total->free += (int64_t)sign * fit.free;
	total->ruled += (int64_t)sign * fit.ruled;
	total->pooled += (cl_sum)sign * fit.pooled;
}

/* Sets the result's findings and nodes to what these nodes say. */
static struct fit
ask_nodes(const struct cl_query *query, const uint64_t *nodes, struct cl_filter_result *result)
{
	struct fit total = { 0 };
	cl_causes causes = { 0 };

	result->findings.count = result->nodes.count = 0;
	CL_EACH_BIT (node, nodes, query->ledger->words) {
		struct node_fit fit = ask_node(query, node, &causes);

		if (fit.ruled > 0)
			CL_PUSH(result->nodes, node);
		CL_EACH (cause, causes)
			cl_add_cause(result, cause, node, cause->rule == causes.at[0].rule);
		add_fit(&total, fit, 1);
	}
	free(causes.at);
	return total;
}

/* It stops counting at what the job wants. */
static int64_t
bare_tasks(const struct cl_query *query, bool empty)
{
	const cl_ledger *ledger = query->ledger;
	int64_t tasks = 0;

	CL_EACH_BIT (node, ledger->node_summary.present->bits, ledger->words)
		if ((tasks += bare_max_tasks(query, node, empty)) >= wanted(query))
			break;
	return tasks;
}

/* Faster than ask_nodes, for a job that has no use for pooled. Each count stops likewise. */
static struct fit
ask_in_sets(const struct cl_query *query, struct cl_filter_result *result)
{
	struct fit fit = { .free = bare_tasks(query, false) };

	cl_ask_all_nodes(query, result);
	for (size_t i = 0; i < result->nodes.count && fit.ruled < wanted(query); i++)
		fit.ruled += cl_node_max_tasks(query, result->nodes.at[i], 1, NULL);
	return fit;
}

static void
put_amount(struct cl_text *text, const char *before, size_t resource, cl_sum amount, bool named)
{
	cl_text_puts(text, before);
	cl_text_amount(text, resource, amount);
	if (named)
		cl_text_printf(text, " %s", cl_resource_name(resource));
}

/* Whether too little is free in total, and if so of what. */
static bool
lacks_in_total(const struct cl_query *query, const struct fit *fit, struct cl_text *words)
{
	const struct cl_request *request = query->job->request;

	CL_EACH (need, query->needs) {
		cl_sum amount = (cl_sum)need->per_task * wanted(query) + need->per_node;
		cl_sum left = query->ledger->columns.at[need->resource].total_free;

		if (amount <= left || cl_is_said_by_subtype(request->requests, need->resource))
			continue;
		put_amount(words, words->count ? "; it needs " : "it needs ", need->resource,
		           amount, true);
		put_amount(words, ", and all the nodes together have ", need->resource, left,
		           false);
		cl_text_puts(words, " free");
	}
	if (!words->count && needs_device_part(request) && fit->pooled / WHOLE < wanted(query))
		cl_text_puts(words, request->device_profile
		                            ? "too few MIG slices are free in all"
		                            : "too little device memory is free in all");
	if (!words->count && request->claims.count && fit->pooled / WHOLE < wanted(query))
		cl_text_puts(words, "too few of the devices that it claims are free in all");
	return words->count;
}

static void
say_how_many_fit(struct cl_text *words, const char *before, int64_t max_tasks, int32_t tasks)
{
	cl_text_puts(words, before);
	if (tasks == 1)
		cl_text_puts(words, " no node has room for it");
	else
		cl_text_printf(words, " there is room for %lld of the %d tasks that it needs",
		               (long long)max_tasks, tasks);
}

static void
say_hardware(const struct cl_query *query, const struct fit *fit, struct cl_text *words)
{
	CL_EACH (need, query->needs) {
		const cl_qty *capacity = query->ledger->columns.at[need->resource].capacity;
		cl_qty largest = 0;

		for (size_t node = 0; capacity && node < query->ledger->node_count; node++)
			largest = CL_MAX(largest, capacity[node]);
		if (cl_tasks_in(largest, need))
			continue;
		put_amount(words, words->count ? "; it needs " : "it needs ", need->resource,
		           (cl_sum)need->per_task + need->per_node, true);
		if (largest)
			put_amount(words, " on one node, and the largest has ", need->resource,
			           largest, false);
		else
			cl_text_puts(words, ", and no node has any");
	}
	if (!words->count)
		say_how_many_fit(words, "even with nothing running,", fit->empty, wanted(query));
}

static enum cl_answer
fits_under(cl_placer *placer, const struct cl_query *query, cl_rule_set waived, bool ignore_plans)
{
	struct cl_how how = { .alone = true,
		              .least = true,
		              .waived = CL_JOB_RULES | waived,
		              .ignore_plans = ignore_plans };

	return cl_would_place(placer, query->id, &how);
}

/* There is room, so it is the rules or the plans that refuse, if anything does. */
static enum cl_reason
judge_rules(cl_placer *placer, const struct cl_query *query, const struct fit *fit,
            struct cl_text *words)
{
	enum cl_answer answer =
		wanted(query) == 1 && !fit->ruled ? CL_NO : fits_under(placer, query, 0, false);

	if (answer == CL_YES)
		return CL_NO_REASON;
	if (answer == CL_MAYBE) {
		cl_text_puts(words, "the search for a placement gave up");
		return CL_UNDECIDED;
	}
	if (query->rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT) &&
	    fits_under(placer, query, CL_RULE_BIT(CL_RULE_NODE_LIMIT) | TIME_RULES, true) ==
	            CL_YES &&
	    fits_under(placer, query, TIME_RULES, true) != CL_YES) {
		cl_text_puts(words, "it fits, but a limit refuses it on those nodes");
		return CL_LIMIT;
	}
	if (query->rules & CL_RULE_BIT(CL_RULE_BOOT) &&
	    fits_under(placer, query, CL_RULE_BIT(CL_RULE_BOOT), false) == CL_YES) {
		cl_text_puts(words, "it fits on nodes that are not ready yet");
		return CL_NOT_READY;
	}
	if ((query->ledger->planned || query->rules & TIME_RULES) &&
	    fits_under(placer, query, TIME_RULES, true) == CL_YES) {
		cl_text_puts(words, "it fits now, but would delay a plan or a reservation");
		return CL_RESERVED;
	}
	if (!fit->ruled)
		cl_text_puts(words, "there is room, but only on nodes that its rules exclude");
	else if (fit->ruled < wanted(query))
		cl_text_printf(words,
		               "there is room, but its rules allow only %lld of the %d tasks that "
		               "it needs",
		               (long long)fit->ruled, wanted(query));
	else if (query->job->constraints->within)
		cl_text_printf(words, "there is room, but no one %s can take its %d tasks",
		               cl_name(query->job->constraints->within), wanted(query));
	else
		cl_text_printf(
			words,
			"there is room, but its rules keep its %d tasks from all being placed",
			wanted(query));
	return CL_CONSTRAINT;
}

static enum cl_reason
judge(cl_placer *placer, const struct cl_query *query, const struct fit *fit, struct cl_text *words)
{
	if (fit->empty < wanted(query)) {
		say_hardware(query, fit, words);
		return CL_HARDWARE;
	}
	if (fit->free >= wanted(query))
		return judge_rules(placer, query, fit, words);
	if (lacks_in_total(query, fit, words))
		return CL_CAPACITY;
	say_how_many_fit(words, "enough is free in total, but", fit->free, wanted(query));
	return CL_FRAGMENTED;
}

struct cl_blocker
cl_blocker_of(const struct cl_query *query, const struct cl_finding *finding, enum cl_reason code)
{
	const struct cl_rule *rule = cl_rules[finding->cause.rule];
	size_t all = query->ledger->node_summary.present->count;
	struct cl_text words = { 0 };

	if (finding->nodes == 1)
		cl_text_printf(&words, "on %s, ", cl_node_name(query->ledger, finding->example));
	else if (finding->nodes == all && all)
		cl_text_printf(&words, "on all %zu nodes, ", all);
	else if (finding->nodes)
		cl_text_printf(&words, "on %zu of %zu nodes, ", finding->nodes, all);
	cl_describe_cause(query, &finding->cause, &words);
	struct cl_blocker blocker = { code, rule->name,
		                      cl_name(cl_intern(cl_text_string(&words))) };

	cl_text_free(&words);
	return blocker;
}

CL_ASCENDING(by_rule, struct cl_finding, cause.rule)

/* Room on nodes that are of no use to the job is beside the point. Figures stay. */
static void
lead_with_nearest_cause(cl_placer *placer, const struct cl_query *query,
                        const struct cl_filter_result *result, struct cl_text *words)
{
	struct cl_diagnosis diagnosis = { .query = *query,
		                          .reason = result->verdict,
		                          .findings = { .at = result->findings.at,
		                                        .count = result->findings.count },
		                          .nodes = result->nodes };
	const char *rest = cl_text_string(words);
	struct cl_text nearest = { 0 };

	cl_text_nearest_cause(&nearest, placer, &diagnosis);
	if (!nearest.count)
		return;
	if (strpbrk(rest, "0123456789"))
		cl_text_printf(&nearest, "; %s", strstr(rest, ", but ") + strlen(", but "));
	cl_text_free(words);
	*words = nearest;
}

static void
give_verdict(cl_placer *placer, const struct cl_query *query, const struct fit *fit,
             struct cl_filter_result *result)
{
	struct cl_text words = { 0 };

	/* What empty nodes lack does not change while their answers are kept. */
	if (result->by_node && result->verdict == CL_HARDWARE)
		cl_text_puts(&words, result->blockers.at[0].message);
	else
		result->verdict = judge(placer, query, fit, &words);
	if (result->verdict != CL_NO_REASON &&
	    CL_ANY(each, result->findings,
	           each->first_on && each->cause.rule == CL_RULE_CLAIMS &&
	                   each->cause.kind == CL_SEARCH_GAVE_UP)) {
		result->verdict = CL_UNDECIDED;
		cl_text_clear(&words);
		cl_text_puts(&words, "the search for devices gave up");
	}
	result->blockers = (cl_blockers){ 0 };
	cl_sort(result->findings.at, result->findings.count, sizeof(struct cl_finding), by_rule,
	        NULL);
	if (result->verdict == CL_CONSTRAINT || result->verdict == CL_FRAGMENTED)
		lead_with_nearest_cause(placer, query, result, &words);
	if (result->verdict != CL_NO_REASON) {
		size_t count = result->findings.count + 1;
		struct cl_blocker *blockers =
			cl_arena_alloc(&query->ledger->model->arena, count * sizeof(*blockers));

		/* Each cause has the verdict's code: none of them is the reason by itself. */
		blockers[0] = (struct cl_blocker){ result->verdict, "cluster",
			                           cl_name(cl_intern(cl_text_string(&words))) };
		for (size_t i = 1; i < count; i++)
			blockers[i] =
				cl_blocker_of(query, &result->findings.at[i - 1], result->verdict);
		result->blockers = (cl_blockers){ blockers, count };
	}
	cl_text_free(&words);
}

static void
forget_answers(struct cl_filter_result *result)
{
	if (!result->by_node)
		return;
	cl_cause_index_free(&result->by_node->causes);
	CL_FREE_ALL(result->by_node->accepting, result->by_node);
	result->by_node = NULL;
}

void
cl_filter_nodes(cl_placer *placer, const struct cl_query *query, struct cl_filter_result *result)
{
	bool pools = needs_device_part(query->job->request) || query->job->request->claims.count ||
	             query->rules & CL_RULE_BIT(CL_RULE_CLAIMS);
	struct fit fit =
		CL_CACHING && !pools
			? ask_in_sets(query, result)
			: ask_nodes(query, query->ledger->node_summary.present->bits, result);

	fit.empty = bare_tasks(query, true);
	forget_answers(result);
	give_verdict(placer, query, &fit, result);
}

/* Records what these nodes say now. */
static void
ask_again(const struct cl_query *query, const uint64_t *nodes, struct cl_node_answers *answers)
{
	cl_causes causes = { 0 };

	CL_EACH_BIT (node, nodes, query->ledger->words) {
		add_fit(&answers->total, answers->at[node], -1);
		answers->at[node] = ask_node(query, node, &causes);
		add_fit(&answers->total, answers->at[node], 1);
		(answers->at[node].ruled > 0 ? cl_bit_set : cl_bit_clear)(answers->accepting, node);
		cl_index_causes(&answers->causes, query->ledger, node, &causes);
	}
	free(causes.at);
}

static struct cl_node_answers *
first_answers(const struct cl_query *query)
{
	const cl_ledger *ledger = query->ledger;
	struct cl_node_answers *answers =
		cl_calloc(1, sizeof(*answers) + ledger->node_count * sizeof(*answers->at));

	answers->accepting = cl_no_nodes(ledger);
	answers->total.empty = bare_tasks(query, true);
	ask_again(query, ledger->node_summary.present->bits, answers);
	return answers;
}

/* The witnesses give each finding its words and its place, and the index gives its counts. */
static void
read_answers(const struct cl_query *query, struct cl_filter_result *result)
{
	struct cl_node_answers *answers = result->by_node;
	uint64_t *witnesses = cl_no_nodes(query->ledger);

	cl_add_witnesses(&answers->causes, query->ledger, witnesses);
	ask_nodes(query, witnesses, result);
	free(witnesses);
	CL_EACH (finding, result->findings) {
		const struct cl_indexed_cause *known =
			cl_find_cause(&answers->causes, &finding->cause);

		finding->nodes = known->all.count;
		finding->first_on = known->first.count;
	}
	result->nodes.count = 0;
	CL_EACH_BIT (node, answers->accepting, query->ledger->words)
		CL_PUSH(result->nodes, node);
}

/* Marks the nodes of the changes. False if one of them may alter what other nodes say. */
static bool
mark_changed(const struct cl_query *query, cl_alloc_changes changes, uint64_t *nodes)
{
	CL_EACH (change, changes) {
		if (cl_bears_across_nodes(query, change))
			return false;
		if (change->node != CL_NONE && !cl_node_at(query->ledger, change->node)->removed)
			cl_bit_set(nodes, change->node);
	}
	return true;
}

void
cl_update_filter_result(cl_placer *placer, const struct cl_query *query,
                        struct cl_filter_result *result)
{
	const cl_ledger *ledger = query->ledger;
	uint64_t *changed = cl_no_nodes(ledger);
	cl_alloc_changes changes;

	if (!cl_settled_changes(ledger, &result->seen, &changes) ||
	    !mark_changed(query, changes, changed)) {
		cl_filter_nodes(placer, query, result);
	} else if (cl_bit_next(changed, ledger->words, 0) != CL_NONE) {
		if (result->by_node)
			ask_again(query, changed, result->by_node);
		else
			result->by_node = first_answers(query);
		read_answers(query, result);
		give_verdict(placer, query, &result->by_node->total, result);
	}
	free(changed);
}

void
cl_filter_result_free(struct cl_filter_result *result)
{
	forget_answers(result);
	CL_FREE_ALL(result->findings.at, result->nodes.at);
}
