#include "place/survey.h"

#include "ledger/devices.h"
#include "rules/resources.h"

/* Tasks that the nodes have room for, under ever more of the rules. */
struct rooms {
	int64_t empty, free, ruled;
	size_t nodes;
};

#define TIME_RULES (CL_RULE_BIT(CL_RULE_RESERVATION) | CL_RULE_BIT(CL_RULE_BOOT))

static int32_t
wanted(const struct cl_ask *ask)
{
	return CL_MAX(cl_job_least(ask->ledger->model, ask->job), 1);
}

/* By resources and devices alone: with nothing on the node, or with what is on it now. */
static int32_t
bare_room(const struct cl_ask *ask, cl_id node, bool empty)
{
	int32_t room = cl_column_room(ask->ledger, ask->needs, node, empty);
	struct cl_window now = cl_without_plans(ask->window);
	struct cl_node_devices devices;

	if (!room || !(ask->rules & CL_RULE_BIT(CL_RULE_DEVICES)))
		return room;
	cl_node_devices(ask->ledger, node, ask->job->size->device_resource, empty ? NULL : &now,
	                &devices);
	return CL_MIN(room, cl_device_room(ask->ledger, &devices, ask->job->size));
}

static struct cl_finding *
finding_for(struct cl_survey *survey, const struct cl_cause *cause, cl_id node)
{
	CL_EACH (finding, survey->findings)
		if (finding->cause.rule == cause->rule && finding->cause.kind == cause->kind &&
		    finding->cause.subject == cause->subject)
			return finding;
	CL_PUSH(survey->findings, (struct cl_finding){ .cause = *cause, .example = node });
	return &survey->findings.at[survey->findings.count - 1];
}

static bool
is_nearer(const struct cl_cause *cause, const struct cl_cause *other)
{
	return cause->have - cause->need > other->have - other->need;
}

static void
add_causes(struct cl_survey *survey, const cl_causes *causes, cl_id node)
{
	/* Past this many, as when each node has a taint of its own, more would explain nothing. */
	enum { MOST_FINDINGS = 64 };

	CL_EACH (cause, *causes) {
		struct cl_finding *finding = finding_for(survey, cause, node);

		finding->nodes++;
		if (cause->rule == causes->at[0].rule &&
		    (!finding->first_on++ || is_nearer(cause, &finding->first_cause))) {
			finding->first_cause = *cause;
			finding->first_example = node;
		}
		if (is_nearer(cause, &finding->cause)) {
			finding->cause = *cause;
			finding->example = node;
		}
		if (survey->findings.count > MOST_FINDINGS && cause->rule == CL_RULE_TAINTS &&
		    finding->nodes == 1)
			survey->findings.count--;
	}
}

static struct rooms
ask_every_node(const struct cl_ask *ask, struct cl_survey *survey)
{
	const cl_ledger *ledger = ask->ledger;
	struct rooms rooms = { .nodes = ledger->census.present->count };
	cl_causes causes = { 0 };

	CL_EACH_BIT (node, ledger->census.present->bits, ledger->words) {
		int32_t room = cl_node_room(ask, node, 1, &causes);

		if (room > 0)
			CL_PUSH(survey->nodes, node);
		/* A node that is down lacks everything, which is beside the point. */
		if (!cl_node_is_up(cl_node_at(ledger, node)))
			causes.count = CL_MIN(causes.count, 1);
		add_causes(survey, &causes, node);
		causes.count = 0;
		rooms.ruled += room;
		rooms.free += bare_room(ask, node, false);
		rooms.empty += rooms.empty < wanted(ask) ? bare_room(ask, node, true) : 0;
	}
	free(causes.at);
	return rooms;
}

/* What is free of the devices that the job could use, counted in its own tasks. */
static double
pooled_device_room(const struct cl_ask *ask)
{
	const struct cl_size *size = ask->job->size;
	struct cl_window now = cl_without_plans(ask->window);
	struct cl_node_devices view;
	double tasks = 0;

	for (cl_id node = 0; node < ask->ledger->node_count; node++) {
		cl_node_devices(ask->ledger, node, size->device_resource, &now, &view);
		for (size_t i = 0; view.described && i < view.count; i++) {
			const struct cl_device *device =
				&cl_node_at(ask->ledger, node)->devices.at[i];
			const struct cl_mig_profile *profile =
				device->mig ? cl_mig_profile(device->mig, size->device_profile)
					    : NULL;

			if (profile && !view.at[i].share)
				tasks += CL_MIN(
					(double)(device->mig->slots -
				                 __builtin_popcountll(view.at[i].mig.slots)) /
						profile->size,
					(double)(device->mig->compute - view.at[i].mig.compute) /
						profile->compute);
			else if (!size->device_profile && device->memory > view.at[i].memory &&
			         !view.at[i].mig.slots)
				tasks += (double)(device->memory - view.at[i].memory) /
				         (double)size->device_memory;
		}
	}
	return tasks;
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
lacks_in_total(const struct cl_ask *ask, struct cl_text *words)
{
	const struct cl_size *size = ask->job->size;

	CL_EACH (need, ask->needs) {
		cl_sum amount = (cl_sum)need->per_task * wanted(ask) + need->per_node;
		cl_sum left = ask->ledger->columns.at[need->resource].total_free;

		if (amount <= left || cl_is_said_by_subtype(size->requests, need->resource))
			continue;
		put_amount(words, words->count ? "; it needs " : "it needs ", need->resource,
		           amount, true);
		put_amount(words, ", and all the nodes together have ", need->resource, left,
		           false);
		cl_text_puts(words, " free");
	}
	if (!words->count && (size->device_profile || size->device_memory) &&
	    pooled_device_room(ask) + 1e-9 < wanted(ask))
		cl_text_puts(words, size->device_profile
		                            ? "too few MIG slices are free in all"
		                            : "too little device memory is free in all");
	return words->count;
}

static void
say_room(struct cl_text *words, const char *before, int64_t room, int32_t tasks)
{
	cl_text_puts(words, before);
	if (tasks == 1)
		cl_text_puts(words, " no node has room for it");
	else
		cl_text_printf(words, " there is room for %lld of the %d tasks that it needs",
		               (long long)room, tasks);
}

static void
say_hardware(const struct cl_ask *ask, const struct rooms *rooms, struct cl_text *words)
{
	CL_EACH (need, ask->needs) {
		const cl_qty *capacity = ask->ledger->columns.at[need->resource].capacity;
		cl_qty largest = 0;

		for (size_t node = 0; capacity && node < ask->ledger->node_count; node++)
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
		say_room(words, "even with nothing running,", rooms->empty, wanted(ask));
}

static enum cl_answer
fits_under(cl_placer *placer, const struct cl_ask *ask, cl_rule_set waived, bool ignore_plans)
{
	struct cl_how how = { .alone = true,
		              .least = true,
		              .waived = CL_JOB_RULES | waived,
		              .ignore_plans = ignore_plans };

	return cl_would_place(placer, ask->id, &how);
}

/* There is room, so it is the rules or the plans that refuse, if anything does. */
static enum cl_reason
judge_rules(cl_placer *placer, const struct cl_ask *ask, const struct rooms *rooms,
            struct cl_text *words)
{
	enum cl_answer answer =
		wanted(ask) == 1 && !rooms->ruled ? CL_NO : fits_under(placer, ask, 0, false);

	if (answer == CL_YES)
		return CL_NO_REASON;
	if (answer == CL_MAYBE) {
		cl_text_puts(words, "the search for a placement gave up");
		return CL_UNDECIDED;
	}
	if (ask->rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT) &&
	    fits_under(placer, ask, CL_RULE_BIT(CL_RULE_NODE_LIMIT) | TIME_RULES, true) == CL_YES &&
	    fits_under(placer, ask, TIME_RULES, true) != CL_YES) {
		cl_text_puts(words, "it fits, but a limit refuses it on those nodes");
		return CL_LIMIT;
	}
	if (ask->rules & CL_RULE_BIT(CL_RULE_BOOT) &&
	    fits_under(placer, ask, CL_RULE_BIT(CL_RULE_BOOT), false) == CL_YES) {
		cl_text_puts(words, "it fits on nodes that are not ready yet");
		return CL_NOT_READY;
	}
	if ((ask->ledger->planned || ask->rules & TIME_RULES) &&
	    fits_under(placer, ask, TIME_RULES, true) == CL_YES) {
		cl_text_puts(words, "it fits now, but would delay a plan or a reservation");
		return CL_RESERVED;
	}
	if (!rooms->ruled)
		cl_text_puts(words, "there is room, but only on nodes that its rules exclude");
	else if (rooms->ruled < wanted(ask))
		cl_text_printf(words,
		               "there is room, but its rules allow only %lld of the %d tasks that "
		               "it needs",
		               (long long)rooms->ruled, wanted(ask));
	else if (ask->job->terms->within)
		cl_text_printf(words, "there is room, but no one %s can take its %d tasks",
		               cl_name(ask->job->terms->within), wanted(ask));
	else
		cl_text_printf(
			words,
			"there is room, but its rules keep its %d tasks from all being placed",
			wanted(ask));
	return CL_CONSTRAINT;
}

static enum cl_reason
judge(cl_placer *placer, const struct cl_ask *ask, const struct rooms *rooms, struct cl_text *words)
{
	if (rooms->empty < wanted(ask)) {
		say_hardware(ask, rooms, words);
		return CL_HARDWARE;
	}
	if (rooms->free >= wanted(ask))
		return judge_rules(placer, ask, rooms, words);
	if (lacks_in_total(ask, words))
		return CL_CAPACITY;
	say_room(words, "enough is free in total, but", rooms->free, wanted(ask));
	return CL_FRAGMENTED;
}

struct cl_blocker
cl_blocker_of(const struct cl_ask *ask, const struct cl_finding *finding, enum cl_reason code)
{
	const struct cl_rule *rule = cl_rules[finding->cause.rule];
	size_t all = ask->ledger->census.present->count;
	struct cl_text words = { 0 };

	if (finding->nodes == 1)
		cl_text_printf(&words, "on %s, ",
		               cl_name(cl_node_at(ask->ledger, finding->example)->name));
	else if (finding->nodes == all && all)
		cl_text_printf(&words, "on all %zu nodes, ", all);
	else if (finding->nodes)
		cl_text_printf(&words, "on %zu of %zu nodes, ", finding->nodes, all);
	rule->describe(ask, &finding->cause, &words);
	struct cl_blocker blocker = { code, rule->name,
		                      cl_name(cl_intern(cl_text_string(&words))) };

	cl_text_free(&words);
	return blocker;
}

static int
by_rule(const void *a, const void *b, void *unused)
{
	return CL_COMPARE(((const struct cl_finding *)a)->cause.rule,
	                  ((const struct cl_finding *)b)->cause.rule);
}

void
cl_survey(cl_placer *placer, const struct cl_ask *ask, struct cl_survey *survey)
{
	struct cl_text words = { 0 };

	survey->findings.count = survey->nodes.count = 0;
	survey->blockers = (cl_blockers){ 0 };
	struct rooms rooms = ask_every_node(ask, survey);

	cl_sort(survey->findings.at, survey->findings.count, sizeof(struct cl_finding), by_rule,
	        NULL);
	survey->verdict = judge(placer, ask, &rooms, &words);
	if (survey->verdict != CL_NO_REASON) {
		size_t count = survey->findings.count + 1;
		struct cl_blocker *blockers =
			cl_arena_alloc(&ask->ledger->model->arena, count * sizeof(*blockers));

		/* Each cause has the verdict's code: none of them is the reason by itself. */
		blockers[0] = (struct cl_blocker){ survey->verdict, "cluster",
			                           cl_name(cl_intern(cl_text_string(&words))) };
		for (size_t i = 1; i < count; i++)
			blockers[i] =
				cl_blocker_of(ask, &survey->findings.at[i - 1], survey->verdict);
		survey->blockers = (cl_blockers){ blockers, count };
	}
	cl_text_free(&words);
}
