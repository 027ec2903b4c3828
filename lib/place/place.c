/* From a job to the group that is placed with it, and the flavors that it may use. */
#include "ledger/life.h"
#include "ledger/quotas.h"
#include "place/job_group.h"
#include "place/scheduler.h"
#include "rules/verify.h"

typedef CL_VEC(struct cl_group_member) member_vec;

static struct cl_window
window_of(const cl_ledger *ledger, cl_id job, const struct cl_how *how)
{
	struct cl_window window =
		how->planned ? cl_window_at(ledger, job, how->start) : cl_window_now(ledger, job);

	window.span.end = cl_after(window.span.end, how->linger);
	return how->ignore_plans ? cl_without_plans(window) : window;
}

static struct cl_group_member
member_of(const cl_ledger *ledger, cl_id id, const struct cl_how *how)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	int32_t least = cl_job_least(ledger->model, job);

	if (how->alone || job->gang == CL_NONE)
		least = CL_MAX(least, 1);
	return (struct cl_group_member){ .query = { .id = id, .job = job },
		                         .least = least,
		                         .most = cl_granted_tasks(job) ? least : job->tasks };
}

/* The largest share of the cluster that one task takes of any resource. */
static double
bulk_of(cl_ledger *ledger, const struct cl_job *job)
{
	cl_needs needs = cl_needs_of(ledger, job->request);
	double bulk = 0;

	CL_EACH (need, needs)
		bulk = CL_MAX(bulk, (double)need->per_task /
		                            ((double)ledger->columns.at[need->resource].total + 1));
	return bulk;
}

/* A member that must be near others goes after them, and large tasks before small ones. */
static int
compare_members(const void *first, const void *second, void *ledger)
{
	const struct cl_job *a = ((const struct cl_group_member *)first)->query.job,
			    *b = ((const struct cl_group_member *)second)->query.job;
	bool a_follows = cl_any_required(a->constraints->near),
	     b_follows = cl_any_required(b->constraints->near);

	if (a_follows != b_follows)
		return a_follows - b_follows;
	return a->request == b->request ? 0 : CL_COMPARE(bulk_of(ledger, b), bulk_of(ledger, a));
}

/* Returns false if a member that the gang needs is not there to be placed. */
static bool
gather_gang(struct cl_job_group *group, const struct cl_gang *gang, member_vec *members)
{
	cl_ledger *ledger = group->placer->ledger;
	int64_t placed = 0, own_minimums = 0;

	CL_EACH (id, gang->members) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		struct cl_group_member member = member_of(ledger, *id, group->how);

		if (cl_is_waiting(job) && cl_is_entered(ledger, *id)) {
			own_minimums += member.least;
			CL_PUSH(*members, member);
		} else if (!job->removed && (cl_is_waiting(job) || job->state == CL_EVICTING) &&
		           member.least) {
			return false;
		} else if (!job->removed) {
			placed += cl_tasks_for_gang(ledger, *id, false);
		}
	}
	cl_sort(members->at, members->count, sizeof(*members->at), compare_members, ledger);
	group->least =
		CL_MAX(own_minimums, gang->min == CL_UNSET ? 1 : CL_MAX(gang->min - placed, 1));
	group->within = gang->within;
	group->prefer_within = gang->prefer_within;
	return true;
}

static enum cl_answer
try_flavoring(struct cl_job_group *group, const struct cl_flavorings *flavorings, size_t n)
{
	cl_ledger *ledger = group->placer->ledger;

	for (struct cl_group_member *member = group->members;
	     member < group->members + group->count; member++) {
		cl_id id = member->query.id;
		cl_sym flavor = cl_flavoring(flavorings, ledger, id, n);

		if (flavor != member->query.job->flavor)
			cl_edit_job(ledger, id)->flavor = flavor;
		member->placed = 0;
		cl_query_open(&member->query, ledger, id, window_of(ledger, id, group->how),
		              group->how->waived);
		if (member->least &&
		    cl_job_max_tasks(&member->query, member->least, NULL) < member->least)
			return CL_NO;
	}
	return cl_fill_domain(group, group->how->nodes);
}

static enum cl_answer
try_flavors(struct cl_job_group *group, cl_id id)
{
	struct cl_flavorings flavorings;

	cl_count_flavorings(&flavorings, group->placer->ledger, id);
	enum cl_answer answer = flavorings.is_partial ? CL_MAYBE : CL_NO;

	for (size_t i = 0; i < flavorings.count && answer != CL_YES; i++) {
		enum cl_answer here = try_flavoring(group, &flavorings, i);

		answer = CL_MIN(answer, here);
	}
	return answer;
}

static void
settle(cl_ledger *ledger, const struct cl_group_member *member, bool planned)
{
	if (member->placed && !planned) {
		cl_assign(ledger, member->query.id);
		return;
	}
	if (!member->placed && member->query.job->state == CL_QUEUED && member->query.job->flavor)
		cl_edit_job(ledger, member->query.id)->flavor = 0;
	cl_restore_admission(ledger, member->query.id);
}

static enum cl_answer
place_group(struct cl_job_group *group, cl_id id)
{
	cl_ledger *ledger = group->placer->ledger;
	cl_mark mark = cl_trial(ledger);

	for (size_t i = 0; i < group->count; i++) {
		cl_release_job(ledger, group->members[i].query.id, true);
		cl_release_admission(ledger, group->members[i].query.id);
	}
	enum cl_answer answer = try_flavors(group, id);

	if (answer != CL_YES) {
		cl_rollback(ledger, mark);
		return answer;
	}
	for (size_t i = 0; i < group->count; i++)
		settle(ledger, &group->members[i], group->how->planned);
	cl_keep(ledger, mark);
	return CL_YES;
}

static enum cl_answer
place_with_gang(cl_placer *placer, cl_id id, const struct cl_how *how)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_group_member only = member_of(ledger, id, how);
	struct cl_job_group group = { .placer = placer,
		                      .how = how,
		                      .members = &only,
		                      .count = 1,
		                      .least = only.least,
		                      .within = job->constraints->within,
		                      .prefer_within = job->constraints->prefer_within };

	cl_placer_refresh(placer);
	if (job->gang == CL_NONE || how->alone)
		return place_group(&group, id);
	member_vec members = { 0 };
	enum cl_answer answer = CL_NO;

	if (gather_gang(&group, &ledger->model->gangs.at[job->gang], &members) && members.count) {
		group.members = members.at;
		group.count = members.count;
		answer = place_group(&group, id);
	}
	free(members.at);
	return answer;
}

/* A queue knows nothing of waivers or of later starts, so only the rules judge those. */
enum cl_answer
cl_place(cl_placer *placer, cl_id id, const struct cl_how *how)
{
	cl_ledger *ledger = placer->ledger;

	if (!cl_is_withheld(placer, id) || cl_job_at(ledger, id)->state != CL_QUEUED ||
	    how->waived || how->planned)
		return place_with_gang(placer, id, how);
	cl_mark mark = cl_trial(ledger);
	enum cl_answer answer = placer->scheduler->admit_alone(placer, id)
	                                ? place_with_gang(placer, id, how)
	                                : CL_NO;

	(answer == CL_YES ? cl_keep : cl_rollback)(ledger, mark);
	return answer;
}

enum cl_answer
cl_would_place(cl_placer *placer, cl_id job, const struct cl_how *how)
{
	cl_mark mark = cl_trial(placer->ledger);
	enum cl_answer answer = cl_place(placer, job, how);

	cl_rollback(placer->ledger, mark);
	return answer;
}
