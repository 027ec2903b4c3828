/* Reasons: what the job rules say, joined to what the nodes say, which identical jobs share. */
#include "place/explain.h"

#include "ledger/commit.h"
#include "ledger/life.h"
#include "ledger/quotas.h"
#include "place/placer.h"

/* How many results are kept, and how many answers of nodes they may have in all. */
enum { MOST_FILTER_RESULTS = 1024, MOST_NODE_ANSWERS = 1 << 23 };

#define OWNER_RULES                                                                                \
	(CL_RULE_BIT(CL_RULE_FLAVOR) | CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR) |   \
	 CL_RULE_BIT(CL_RULE_APART) | CL_RULE_BIT(CL_RULE_OTHERS_APART) |                          \
	 CL_RULE_BIT(CL_RULE_NODE_LIMIT) | CL_RULE_BIT(CL_RULE_RESERVATION))

struct cl_filter_results {
	struct cl_map by_question; /* to an index in kept, plus 1 */
	CL_VEC(struct cl_filter_result) kept;
	struct cl_filter_result passing;
	struct cl_diagnosis diagnosis;
	cl_causes causes;
};

static void
forget_filter_results(struct cl_filter_results *results)
{
	CL_EACH (result, results->kept)
		cl_filter_result_free(result);
	results->kept.count = 0;
	cl_map_clear(&results->by_question);
}

void
cl_filter_results_free(cl_placer *placer)
{
	struct cl_filter_results *results = placer->results;

	if (!results)
		return;
	forget_filter_results(results);
	cl_filter_result_free(&results->passing);
	cl_map_free(&results->by_question);
	CL_FREE_ALL(results->kept.at, results->diagnosis.findings.at, results->causes.at, results);
}

/* All that a filter result depends on besides the ledger, as one number. */
static uint64_t
question_of(const struct cl_query *query)
{
	const struct cl_job *job = query->job;
	bool timed = query->ledger->planned || query->rules & (CL_RULE_BIT(CL_RULE_RESERVATION) |
	                                                       CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	const uint64_t parts[] = {
		cl_pair(job->request->id, job->constraints->id),
		cl_pair(query->rules & ~CL_JOB_RULES,
		        (uint32_t)cl_job_least(query->ledger->model, job)),
		cl_pair(query->rules & OWNER_RULES ? job->owner->id : 0, job->flavor),
		cl_pair(query->rules & CL_RULE_BIT(CL_RULE_WITHIN) ? job->gang : 0,
		        query->allowed->id),
		cl_pair(job->tasks > 1, query->rules & OWNER_RULES ? job->state : 0),
		cl_is_singled_out(query) ? query->id : CL_NONE,
		timed ? (uint64_t)job->time_limit : 0,
		timed ? (uint64_t)job->estimate : 0,
	};

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static const struct cl_filter_result *
filter_result_for(cl_placer *placer, const struct cl_query *query, bool shareable)
{
	struct cl_filter_results *results = placer->results;

	if (!shareable) {
		cl_filter_nodes(placer, query, &results->passing);
		return &results->passing;
	}
	if (results->kept.count == MOST_FILTER_RESULTS ||
	    results->kept.count * query->ledger->node_count > MOST_NODE_ANSWERS)
		forget_filter_results(results);
	uint64_t *index = cl_map_put(&results->by_question, question_of(query));

	if (!*index) {
		*index = results->kept.count + 1;
		CL_EXTEND(results->kept, *index);
	}
	cl_update_filter_result(placer, query, &results->kept.at[*index - 1]);
	return &results->kept.at[*index - 1];
}

CL_ASCENDING(by_code, struct cl_blocker, code)

static void
join(struct cl_diagnosis *diagnosis, const cl_causes *causes, const struct cl_filter_result *result)
{
	const struct cl_query *query = &diagnosis->query;
	size_t count = causes->count + result->blockers.count;

	diagnosis->findings.count = 0;
	CL_EACH (cause, *causes)
		CL_PUSH(diagnosis->findings, (struct cl_finding){ .cause = *cause,
		                                                  .example = CL_NONE,
		                                                  .first_cause = *cause,
		                                                  .first_example = CL_NONE });
	CL_APPEND(diagnosis->findings, result->findings);
	diagnosis->nodes = result->nodes;
	diagnosis->blockers = result->blockers;
	if (causes->count) {
		struct cl_blocker *all =
			cl_arena_alloc(&query->ledger->model->arena, count * sizeof(*all));

		for (size_t i = 0; i < count; i++)
			all[i] = i < causes->count
			                 ? cl_blocker_of(query, &diagnosis->findings.at[i],
			                                 cl_rules[causes->at[i].rule]->code)
			                 : result->blockers.at[i - causes->count];
		cl_sort(all, count, sizeof(*all), by_code, NULL);
		diagnosis->blockers = (cl_blockers){ all, count };
	}
	diagnosis->reason = count ? diagnosis->blockers.at[0].code : CL_NO_REASON;
}

const struct cl_diagnosis *
cl_diagnose(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	bool shareable = cl_is_settled(ledger) && !cl_held_tasks(ledger, id, true) &&
	                 cl_is_waiting(cl_job_at(ledger, id));

	if (!placer->results)
		placer->results = cl_calloc(1, sizeof(*placer->results));
	struct cl_filter_results *results = placer->results;
	struct cl_query *query = &results->diagnosis.query;
	int32_t tasks = CL_MAX(cl_job_least(ledger->model, cl_job_at(ledger, id)), 1);
	cl_mark mark = cl_trial(ledger);

	cl_release_job(ledger, id, true);
	cl_release_admission(ledger, id);
	cl_query_open(query, ledger, id, cl_window_now(ledger, id), 0);
	results->causes.count = 0;
	cl_job_max_tasks(query, tasks, &results->causes);
	const struct cl_filter_result *result = filter_result_for(placer, query, shareable);

	join(&results->diagnosis, &results->causes, result);
	cl_rollback(ledger, mark);
	return &results->diagnosis;
}

/* It fits on some nodes and some flavor has quota, so the two are not the same flavor. */
static void
blame_flavors(cl_ledger *ledger, cl_id id)
{
	cl_block(ledger, id, CL_QUOTA, "quota",
	         "no flavor of %s has both the quota and the nodes for it",
	         cl_name(cl_job_at(ledger, id)->owner->tenant));
}

static void
explain_one(cl_placer *placer, cl_id id, enum cl_answer answer)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_diagnosis *diagnosis = cl_diagnose(placer, id);
	cl_id gang = cl_job_at(ledger, id)->gang;

	if ((diagnosis->reason == CL_NO_REASON || diagnosis->reason > CL_PREEMPTING) &&
	    cl_awaits_victims(ledger, id))
		cl_block(ledger, id, CL_PREEMPTING, "preempt", "it waits for its victims to leave");
	else if (diagnosis->reason != CL_NO_REASON)
		cl_set_reason(ledger, id, diagnosis->reason, diagnosis->blockers);
	else if (answer == CL_MAYBE)
		cl_block(ledger, id, CL_UNDECIDED, "search", "the search for a placement gave up");
	else if (gang != CL_NONE)
		cl_block(ledger, id, CL_GANG, "gang",
		         "it fits, but not together with the rest of the gang %s",
		         cl_name(ledger->model->gangs.at[gang].name));
	else if (cl_flavors_of(ledger, id).count)
		blame_flavors(ledger, id);
	else
		cl_block(ledger, id, CL_LIMIT, "limit",
		         "a limit or a quota refuses it on as many nodes as it needs");
}

void
cl_explain(cl_placer *placer, cl_id job, enum cl_answer answer)
{
	cl_ledger *ledger = placer->ledger;
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (member, group)
		if (cl_is_waiting(cl_job_at(ledger, *member)) && cl_is_entered(ledger, *member))
			explain_one(placer, *member, answer);
}

void
cl_explain_blocked(cl_placer *placer, cl_id job, cl_id ahead, const char *rule)
{
	cl_ledger *ledger = placer->ledger;
	enum cl_answer answer = cl_would_place(placer, job, &(struct cl_how){ .least = true });
	cl_ids group = cl_group_of(ledger, &job);

	if (answer != CL_YES) {
		cl_explain(placer, job, answer);
		return;
	}
	CL_EACH (member, group)
		if (cl_is_waiting(cl_job_at(ledger, *member)))
			cl_block(ledger, *member, CL_BLOCKED, rule,
			         "it fits, but may not start ahead of %s",
			         cl_job_name(ledger, ahead));
}

const char *
cl_main_cause(cl_placer *placer, cl_id job)
{
	const struct cl_diagnosis *diagnosis = cl_diagnose(placer, job);
	const struct cl_finding *best = NULL;
	struct cl_text text = { 0 };

	CL_EACH (finding, diagnosis->findings) {
		if ((finding->nodes && !finding->first_on) || finding->cause.rule == CL_RULE_DOWN ||
		    finding->cause.rule == CL_RULE_CORDON)
			continue;
		if (!best ||
		    (best->nodes && (!finding->nodes || finding->cause.rule > best->cause.rule)))
			best = finding;
	}
	if (!diagnosis->reason)
		return "the rest of its gang does not fit";
	if (best)
		cl_describe_cause(&diagnosis->query, &best->first_cause, &text);
	else
		cl_text_puts(&text, "too few nodes are left");
	cl_sym why = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	return cl_name(why);
}
