/* Reasons: what the job rules say, joined to a survey of the nodes that alike jobs share. */
#include "place/explain.h"

#include "ledger/commit.h"
#include "ledger/life.h"
#include "ledger/quotas.h"
#include "place/placer.h"
#include "place/survey.h"

enum {
	MOST_SURVEYS = 1024,
	/* On this many nodes, a survey that found no room may be reused until room is released. */
	LARGE_CLUSTER = 256,
};

#define OWNER_RULES                                                                                \
	(CL_RULE_BIT(CL_RULE_FLAVOR) | CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR) |   \
	 CL_RULE_BIT(CL_RULE_APART) | CL_RULE_BIT(CL_RULE_OTHERS_APART) |                          \
	 CL_RULE_BIT(CL_RULE_NODE_LIMIT) | CL_RULE_BIT(CL_RULE_RESERVATION))

struct cl_surveys {
	struct cl_map by_question; /* to an index in kept, plus 1 */
	CL_VEC(struct cl_survey) kept;
	struct cl_survey passing;
	struct cl_diagnosis diagnosis;
	cl_causes causes;
};

static void
free_survey(struct cl_survey *survey)
{
	free(survey->findings.at);
	free(survey->nodes.at);
}

static void
forget_surveys(struct cl_surveys *surveys)
{
	CL_EACH (survey, surveys->kept)
		free_survey(survey);
	surveys->kept.count = 0;
	cl_map_clear(&surveys->by_question);
}

void
cl_surveys_free(cl_placer *placer)
{
	struct cl_surveys *surveys = placer->surveys;

	if (!surveys)
		return;
	forget_surveys(surveys);
	free_survey(&surveys->passing);
	cl_map_free(&surveys->by_question);
	free(surveys->kept.at);
	free(surveys->diagnosis.findings.at);
	free(surveys->causes.at);
	free(surveys);
}

/* All that a survey depends on besides the ledger, as one number. */
static uint64_t
question_of(const struct cl_ask *ask)
{
	const struct cl_job *job = ask->job;
	bool timed = ask->ledger->planned || ask->rules & CL_RULE_BIT(CL_RULE_RESERVATION);
	const uint64_t parts[] = {
		cl_pair(job->size->id, job->terms->id),
		cl_pair(ask->rules & ~CL_JOB_RULES,
		        (uint32_t)cl_job_least(ask->ledger->model, job)),
		cl_pair(ask->rules & OWNER_RULES ? job->owner->id : 0, job->flavor),
		cl_pair(ask->rules & CL_RULE_BIT(CL_RULE_WITHIN) ? job->gang : 0,
		        ask->ledger->like),
		timed ? (uint64_t)job->time_limit : 0,
	};

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static bool
is_current(const struct cl_survey *survey, const cl_ledger *ledger, bool known_to_fail)
{
	uint64_t taken = ledger->settled_takes - survey->takes;

	if (survey->releases != ledger->settled_releases + 1)
		return false;
	return taken == 0 || (known_to_fail && survey->verdict != CL_NO_REASON &&
	                      ledger->node_count >= LARGE_CLUSTER && taken < ledger->node_count);
}

static const struct cl_survey *
survey_for(cl_placer *placer, const struct cl_ask *ask, bool shareable, bool known_to_fail)
{
	struct cl_surveys *surveys = placer->surveys;

	if (!shareable) {
		cl_survey(placer, ask, &surveys->passing);
		return &surveys->passing;
	}
	if (surveys->kept.count == MOST_SURVEYS)
		forget_surveys(surveys);
	uint64_t *index = cl_map_put(&surveys->by_question, question_of(ask));

	if (!*index) {
		*index = surveys->kept.count + 1;
		CL_EXTEND(surveys->kept, *index);
	}
	struct cl_survey *survey = &surveys->kept.at[*index - 1];

	if (!is_current(survey, ask->ledger, known_to_fail)) {
		cl_survey(placer, ask, survey);
		survey->takes = ask->ledger->settled_takes;
		survey->releases = ask->ledger->settled_releases + 1;
	}
	return survey;
}

static int
by_code(const void *a, const void *b, void *unused)
{
	return CL_COMPARE(((const struct cl_blocker *)a)->code,
	                  ((const struct cl_blocker *)b)->code);
}

static void
join(struct cl_diagnosis *diagnosis, const cl_causes *causes, const struct cl_survey *survey)
{
	const struct cl_ask *ask = &diagnosis->ask;
	size_t count = causes->count + survey->blockers.count;

	diagnosis->findings.count = 0;
	CL_EACH (cause, *causes)
		CL_PUSH(diagnosis->findings, (struct cl_finding){ .cause = *cause,
		                                                  .example = CL_NONE,
		                                                  .first_cause = *cause,
		                                                  .first_example = CL_NONE });
	CL_EACH (finding, survey->findings)
		CL_PUSH(diagnosis->findings, *finding);
	diagnosis->nodes = survey->nodes;
	diagnosis->blockers = survey->blockers;
	if (causes->count) {
		struct cl_blocker *all =
			cl_arena_alloc(&ask->ledger->model->arena, count * sizeof(*all));

		for (size_t i = 0; i < count; i++)
			all[i] = i < causes->count
			                 ? cl_blocker_of(ask, &diagnosis->findings.at[i],
			                                 cl_rules[causes->at[i].rule]->code)
			                 : survey->blockers.at[i - causes->count];
		cl_sort(all, count, sizeof(*all), by_code, NULL);
		diagnosis->blockers = (cl_blockers){ all, count };
	}
	diagnosis->reason = count ? diagnosis->blockers.at[0].code : CL_NO_REASON;
}

static const struct cl_diagnosis *
diagnose(cl_placer *placer, cl_id id, bool known_to_fail)
{
	cl_ledger *ledger = placer->ledger;
	bool shareable = !ledger->trials && !cl_held_tasks(ledger, id, true);

	if (!placer->surveys)
		placer->surveys = cl_alloc(1, sizeof(*placer->surveys));
	struct cl_surveys *surveys = placer->surveys;
	struct cl_ask *ask = &surveys->diagnosis.ask;
	int32_t tasks = CL_MAX(cl_job_least(ledger->model, cl_job_at(ledger, id)), 1);
	cl_mark mark = cl_trial(ledger);

	cl_release_job(ledger, id, true);
	cl_release_admission(ledger, id);
	cl_ask_open(ask, ledger, id, cl_window_now(ledger, id), 0);
	surveys->causes.count = 0;
	cl_job_room(ask, tasks, &surveys->causes);
	const struct cl_survey *survey = survey_for(placer, ask, shareable, known_to_fail);

	join(&surveys->diagnosis, &surveys->causes, survey);
	cl_rollback(ledger, mark);
	return &surveys->diagnosis;
}

const struct cl_diagnosis *
cl_diagnose(cl_placer *placer, cl_id job)
{
	return diagnose(placer, job, false);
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
	const struct cl_diagnosis *diagnosis = diagnose(placer, id, true);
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
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (member, unit)
		if (cl_is_waiting(cl_job_at(ledger, *member)) && cl_is_entered(ledger, *member))
			explain_one(placer, *member, answer);
}

void
cl_explain_blocked(cl_placer *placer, cl_id job, cl_id ahead, const char *rule)
{
	cl_ledger *ledger = placer->ledger;
	enum cl_answer answer = cl_would_place(placer, job, &(struct cl_how){ .least = true });
	cl_ids unit = cl_unit_of(ledger, &job);

	if (answer != CL_YES) {
		cl_explain(placer, job, answer);
		return;
	}
	CL_EACH (member, unit)
		if (cl_is_waiting(cl_job_at(ledger, *member)))
			cl_block(ledger, *member, CL_BLOCKED, rule,
			         "it fits, but may not start ahead of %s",
			         cl_name(cl_job_at(ledger, ahead)->name));
}
