/* Caps on what a user, a tenant or a queue runs at once. */
#include "fit/fitting.h"

/* A job that starts this soon after an end is taken to have waited for it. */
#define PROMPT (2 * CL_MINUTE)
/* The counts of such jobs that hint at a cap, and that prove one. */
enum { HINT = 2, PROOF = 10 };
/* In the units of cl_gain, for each thousand jobs of the log. */
#define LEAST_GAIN 1.0

struct member {
	const struct cl_logged *run;
	cl_sym owner; /* its value of per */
	cl_qty weight;
	cl_time time; /* by which an owner's are sorted */
};

/* The jobs that one limit would count. */
struct scope {
	const struct cl_fitting *fit;
	const struct cl_log_group *group; /* or NULL for all */
	cl_sym per;                       /* or 0 */
	cl_id resource;                   /* or CL_NONE to count jobs */
	CL_VEC(struct member) members;    /* by owner, and then as they come */
	cl_heap running;                  /* by end, of members */
	cl_time *starts;                  /* by run: the replay's, put off by the caps so far */
};

enum gathering { AS_LOGGED, AS_REPLAYED, AS_READY };

static int
by_owner(const void *first, const void *second, void *unused)
{
	const struct member *a = first, *b = second;

	CL_ORDER_BY(a->owner, b->owner);
	return CL_COMPARE(a->time, b->time);
}

static void
gather(struct scope *scope, enum gathering order)
{
	size_t count = scope->group ? scope->group->runs.count : scope->fit->seen;

	scope->members.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct cl_logged *run =
			&scope->fit->log.runs.at[scope->group ? scope->group->runs.at[i] : i];
		struct cl_subject subject = cl_job_subject(run->job);
		struct member member = {
			run, scope->per ? cl_subject_value(&subject, scope->per) : 0,
			scope->resource == CL_NONE ? 1 : cl_job_amount(run->job, scope->resource),
			order == AS_LOGGED  ? run->start
			: order == AS_READY ? run->ready
					    : cl_replayed_start(scope->fit, run)
		};

		if (member.weight && (member.owner || !scope->per))
			CL_PUSH(scope->members, member);
	}
	cl_sort(scope->members.at, scope->members.count, sizeof(struct member), by_owner, NULL);
}

static bool
begins_owner(const struct scope *scope, const struct member *member)
{
	return member == scope->members.at || member[-1].owner != member->owner;
}

static void
run_until(struct scope *scope, const struct member *member, cl_time end)
{
	cl_heap_push(
		&scope->running,
		(struct cl_heap_item){ .key = end, .id = (cl_id)(member - scope->members.at) });
}

static bool
had_room(const struct cl_fitting *fit, const struct cl_logged *run, cl_time time)
{
	const struct cl_log_pool *pool = &fit->log.pools.at[run->pool];

	return run->ready <= time && pool->levels.at[cl_level_at(pool, time)].used + run->size <=
	                                     cl_fitted_capacity(fit, run->pool);
}

/* The most that an owner ran. held counts the jobs that had room, yet waited until under the cap.
 */
static cl_qty
find_peak(struct scope *scope, cl_qty cap, int64_t *held)
{
	cl_qty peak = 0, used = 0;

	CL_EACH (member, scope->members) {
		bool was_held = false;

		if (begins_owner(scope, member))
			scope->running.count = used = 0;
		while (scope->running.count && scope->running.at[0].key <= member->time) {
			struct cl_heap_item ended = cl_heap_pop(&scope->running);

			was_held |= used + member->weight > cap &&
			            ended.key + PROMPT >= member->time &&
			            had_room(scope->fit, member->run, ended.key - 1);
			used -= scope->members.at[ended.id].weight;
		}
		*held += was_held;
		used += member->weight;
		peak = CL_MAX(peak, used);
		run_until(scope, member, member->time + member->run->end - member->run->start);
	}
	return peak;
}

/* What the cap would gain, if it alone made jobs wait longer than they do. Nothing, if they would
 * wait longer in all than they did. */
static double
gain_under(struct scope *scope, cl_qty cap, bool keep)
{
	cl_time clock = 0;
	cl_qty used = 0;
	int64_t gain = 0;  /* in thousandths, so that the order of the owners cannot show */
	cl_sum beyond = 0; /* the recorded waits */

	CL_EACH (member, scope->members) {
		const struct cl_logged *run = member->run;
		cl_time *start = &scope->starts[run - scope->fit->log.runs.at];

		if (begins_owner(scope, member)) {
			scope->running.count = used = 0;
			clock = run->ready;
		}
		clock = CL_MAX(clock, run->ready);
		while (scope->running.count &&
		       (scope->running.at[0].key <= clock || used + member->weight > cap)) {
			struct cl_heap_item ended = cl_heap_pop(&scope->running);

			clock = CL_MAX(clock, ended.key);
			used -= scope->members.at[ended.id].weight;
		}
		used += member->weight;
		run_until(scope, member, clock + run->end - run->start);
		gain += llround(1000 * cl_gain(scope->fit, run, *start, CL_MAX(*start, clock)));
		beyond += clock - run->start;
		*start = keep ? CL_MAX(*start, clock) : *start;
	}
	return beyond > 0 ? 0 : (double)gain / 1000;
}

static cl_qty
bound_in(const struct cl_limit *limit, cl_id resource)
{
	return resource == CL_NONE ? limit->max_running
	                           : cl_amount_or(limit->max, resource, CL_UNLIMITED);
}

static bool
is_per(const struct cl_limit *limit, cl_sym key)
{
	return key ? cl_syms_have(limit->per, key) : !limit->per.count;
}

/* Whether the limit counts the scope's jobs as the scope does, and perhaps others too. */
static bool
covers(const struct scope *scope, const struct cl_limit *limit)
{
	return bound_in(limit, scope->resource) != CL_UNLIMITED &&
	       (is_per(limit, scope->per) ||
	        (!scope->per && scope->group && is_per(limit, scope->group->key))) &&
	       CL_ALL(member, scope->members, __extension__({
			      struct cl_subject subject = cl_job_subject(member->run->job);

			      cl_selects(limit->match, &subject);
		      }));
}

static bool
is_settled(const struct scope *scope, cl_qty cap, const cl_site_findings *proposals)
{
	CL_EACH_FOUND(found, scope->fit)
	if (found->limit.name && bound_in(&found->limit, scope->resource) <= cap &&
	    covers(scope, &found->limit))
		return true;
	return CL_ANY(limit, scope->fit->log.model->limits, covers(scope, limit)) ||
	       CL_ANY(other, *proposals,
	              bound_in(&other->limit, scope->resource) <= cap &&
	                      covers(scope, &other->limit));
}

static struct cl_site_finding
finding_of(const struct scope *scope, enum cl_fit_topic topic, cl_qty cap, double gain)
{
	struct cl_site_finding finding = { topic, .gain = gain, .limit = cl_blank_limit };
	const char *unit = scope->resource == CL_NONE ? "jobs" : cl_resource_name(scope->resource);
	struct cl_text who = { 0 }, amount = { 0 };

	if (scope->per) {
		finding.limit.per = cl_syms_with(finding.limit.per, scope->per);
		cl_text_printf(&who, "each %s%s", cl_name(scope->per) + 1,
		               scope->group ? " in " : "");
	}
	if (scope->group) {
		const char *key = cl_name(scope->group->key);

		finding.limit.match = cl_selector_of_group(scope->group, CL_IN);
		cl_text_printf(&who, "%s %s", key + (*key == '@'), cl_name(scope->group->value));
	}
	if (scope->resource == CL_NONE) {
		finding.limit.max_running = cap;
		cl_text_integer(&amount, cap);
	} else {
		finding.limit.max = cl_amounts_with(finding.limit.max, scope->resource, cap);
		cl_text_amount(&amount, scope->resource, cap);
	}
	finding.slot = finding.limit.name = cl_internf("%s %s", cl_text_string(&who), unit);
	finding.words =
		cl_internf("%s runs at most %s %s at once", who.count ? who.at : "the site",
	                   amount.at, scope->resource == CL_NONE && cap == 1 ? "job" : unit);
	CL_FREE_ALL(who.at, amount.at);
	return finding;
}

/* A cap that held jobs back, and that the replay passes though the log never did. */
static void
read_ceiling(struct scope *scope, cl_site_findings *proposals)
{
	int64_t held = 0;

	gather(scope, AS_LOGGED);
	cl_qty peak = find_peak(scope, CL_UNLIMITED, &held);

	find_peak(scope, peak, &held);
	if (held < HINT || is_settled(scope, peak, proposals))
		return;
	gather(scope, AS_REPLAYED);
	if (find_peak(scope, CL_UNLIMITED, &held) <= peak)
		return;
	CL_PUSH(*proposals, finding_of(scope, CL_FIT_CAP, peak, (double)held));
	proposals->at[proposals->count - 1].is_plain = held >= PROOF && scope->resource == CL_NONE;
}

/*
 * The cap that best explains the waits, though it was passed at times. It only counts jobs, so
 * that no later job can be too large for it.
 */
static void
read_habit(struct scope *scope, cl_site_findings *proposals)
{
	double most = LEAST_GAIN * CL_MAX((double)scope->fit->seen / 1000, PROOF);
	int64_t unused = 0;
	cl_qty best = 0;

	gather(scope, AS_LOGGED);
	cl_qty peak = find_peak(scope, CL_UNLIMITED, &unused);

	gather(scope, AS_READY);
	for (cl_qty cap = peak; cap > 0; cap -= 1 + cap / 8) {
		double gain = gain_under(scope, cap, false);

		best = gain > most ? cap : best;
		most = CL_MAX(most, gain);
	}
	if (best && !is_settled(scope, best, proposals))
		CL_PUSH(*proposals,
		        finding_of(scope, CL_FIT_HABIT, best, gain_under(scope, best, true)));
}

static bool
tenants_are_users(const struct cl_job_log *log)
{
	return CL_ALL(run, log->runs,
	              !run->job->owner->tenant || run->job->owner->tenant == run->job->owner->user);
}

static void
read_each_way(struct scope *scope, cl_site_findings *proposals)
{
	const struct cl_job_log *log = &scope->fit->log;
	const cl_sym pers[] = { cl_intern("@user"), 0, cl_intern("@tenant") };

	for (size_t i = 0; i < CL_COUNT(pers) - tenants_are_users(log); i++) {
		scope->per = pers[i];
		scope->resource = CL_NONE;
		read_ceiling(scope, proposals);
		CL_EACH (pool, log->pools)
			if ((scope->per || scope->group) &&
			    CL_FIND(other, log->pools, other->resource == pool->resource) == pool) {
				scope->resource = (cl_id)pool->resource;
				read_ceiling(scope, proposals);
			}
	}
}

void
cl_read_caps(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	struct scope scope = { .fit = fit };
	cl_log_groups groups = { 0 };

	read_each_way(&scope, proposals);
	cl_group_by_labels(&fit->log, fit->seen, &groups);
	CL_EACH (group, groups) {
		scope.group = group;
		read_each_way(&scope, proposals);
	}
	cl_log_groups_free(&groups);
	CL_FREE_ALL(scope.members.at, scope.running.at);
}

void
cl_read_habits(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	struct scope scope = { .fit = fit,
		               .resource = CL_NONE,
		               .starts = cl_calloc(fit->seen, sizeof(cl_time)) };
	cl_log_groups groups = { 0 };

	for (size_t i = 0; i < fit->seen; i++)
		scope.starts[i] = cl_replayed_start(fit, &fit->log.runs.at[i]);
	cl_group_runs(&fit->log, fit->seen, cl_intern("@user"), &groups);
	cl_group_by_labels(&fit->log, fit->seen, &groups);
	CL_EACH (group, groups) {
		scope.group = group;
		read_habit(&scope, proposals);
	}
	cl_log_groups_free(&groups);
	CL_FREE_ALL(scope.members.at, scope.running.at, scope.starts);
}

/* For a replay that waits too long: each habit a little and a lot looser. */
void
cl_read_looser_habits(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	CL_EACH_FOUND(found, fit)
	{
		if (found->topic != CL_FIT_HABIT)
			continue;
		const struct cl_requirement *who = found->limit.match->all.at;
		struct cl_log_group group = { .key = who->key, .value = who->values.at[0] };
		struct scope scope = { fit, &group, .resource = CL_NONE };
		cl_qty cap = found->limit.max_running;
		double excess = 0;

		CL_EACH (run, fit->log.runs) {
			struct cl_subject subject = cl_job_subject(run->job);

			if (cl_requirement_holds(who, &subject))
				excess += (double)(cl_replayed_start(fit, run) - run->start);
		}
		for (cl_qty part = 8; part > 1 && excess > 0; part /= 2)
			if (part == 8 || cap / part > cap / (2 * part))
				CL_PUSH(*proposals, finding_of(&scope, CL_FIT_HABIT,
				                               cap + 1 + cap / part, excess));
	}
}
