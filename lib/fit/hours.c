/* Day and night rules: hours of the week from which long or large jobs, or a queue's, keep away. */
#include "base/clock.h"
#include "fit/fitting.h"
#include "rules/reservation.h"

#define SLOT (15 * CL_MINUTE)
enum { A_DAY = 96, A_WEEK = 7 * A_DAY };
/* Hours are closed where the log has under some share of the jobs that the replay has. */
static const double closed_under[] = { 0.02, 0.25 };
enum { FEWEST_WEEKS = 3, FEWEST_JOBS = 5, FEWEST_DAYS = 8, MOST_BOUNDS = 10 };

typedef CL_VEC(struct cl_reservation) rules;

/* How many jobs claim each slot. */
struct week {
	double logged[A_WEEK], replayed[A_WEEK];
};

/* The week starts with the clock, on a Thursday. */
struct hours {
	size_t first, length; /* slots of a day */
	unsigned days;
	double gain;
};

static int64_t
slot_of(cl_time time)
{
	return time / SLOT - (time % SLOT < 0);
}

/* A rule judges a job by its limit. */
static cl_time
claimed_by(const struct cl_logged *run)
{
	return run->job->time_limit == CL_FOREVER ? run->end - run->start : run->job->time_limit;
}

/* Slots that it only touches are forgiven. */
static void
add_claim(double *slots, const struct cl_logged *run, cl_time start)
{
	int64_t first = slot_of(start + SLOT / 2),
		end = slot_of(start + CL_MIN(claimed_by(run), 7 * CL_DAY) + SLOT / 2);

	for (int64_t slot = first; slot < end; slot++)
		slots[(slot % A_WEEK + A_WEEK) % A_WEEK]++;
}

static void
survey(const struct cl_fitting *fit, const struct cl_reservation *rule, struct week *week)
{
	for (const struct cl_logged *run = fit->log.runs.at; run < fit->log.runs.at + fit->seen;
	     run++)
		if (!cl_reservation_admits(rule, run->job, 0)) {
			add_claim(week->logged, run, run->start);
			add_claim(week->replayed, run, cl_replayed_start(fit, run));
		}
}

static struct hours
best_hours(const struct week *week, double share)
{
	double sums[2 * A_WEEK + 1] = { 0 }; /* of the gains from closing the slots before each */
	struct hours best = { 0 };

	for (size_t i = 0; i < 2 * A_WEEK; i++)
		sums[i + 1] =
			sums[i] + share * week->replayed[i % A_WEEK] - week->logged[i % A_WEEK];
	for (size_t length = 1; length <= A_DAY; length++)
		for (size_t first = 0; first < A_DAY; first++) {
			struct hours hours = { first, length, 0, 0 };

			for (size_t day = 0, at = first; day < 7; day++, at += A_DAY) {
				double gain = sums[at + length] - sums[at];

				if (gain > 0 &&
				    week->replayed[(at + length / 2) % A_WEEK] >= FEWEST_JOBS) {
					hours.days |= 1U << day;
					hours.gain += gain;
				}
			}
			best = hours.gain > best.gain ? hours : best;
		}
	return best;
}

static void
set_hours(const struct cl_fitting *fit, struct cl_reservation *rule, struct hours hours)
{
	int64_t day = CL_MAX(fit->log.runs.at[0].submit / CL_DAY - 7, 0);
	CL_VEC(uint8_t) days = { 0 };

	while (!(hours.days >> day % 7 & 1))
		day++;
	rule->when.start = day * CL_DAY + (cl_time)hours.first * SLOT;
	rule->when.end = rule->when.start + (cl_time)hours.length * SLOT;
	rule->every = CL_DAY;
	for (uint8_t weekday = 0; weekday < 7 && hours.days != 0x7f; weekday++)
		if (hours.days >> (weekday + 4) % 7 & 1)
			CL_PUSH(days, weekday);
	rule->days = (__typeof__(rule->days))CL_SHARED(days);
	CL_VEC_FREE(days);
}

/* On how many of the rule's days some job that it shuts out would be in the middle of its hours. */
static size_t
count_breaches(const struct cl_fitting *fit, struct cl_reservation rule, bool replayed)
{
	struct cl_map days = { 0 };

	rule.when.start = (rule.when.start + rule.when.end) / 2;
	rule.when.end = rule.when.start + 1;
	for (const struct cl_logged *run = fit->log.runs.at; run < fit->log.runs.at + fit->seen;
	     run++) {
		cl_time start = replayed ? cl_replayed_start(fit, run) : run->start;
		cl_time middle = cl_occurrence(&rule, start).start;

		if (middle - start < claimed_by(run) &&
		    !cl_reservation_admits(&rule, run->job, start))
			cl_map_put(&days, (uint64_t)middle);
	}
	size_t count = days.count;

	cl_map_free(&days);
	return count;
}

/* One burst of jobs can make any hours look closed. A rule shows on most of its days. */
static bool
is_regular(const struct cl_fitting *fit, const struct cl_reservation *rule)
{
	size_t logged = count_breaches(fit, *rule, false);

	return count_breaches(fit, *rule, true) >= CL_MAX(2 * logged, logged + FEWEST_DAYS);
}

/* CL_FOREVER if the rules leave no gap that is long enough. */
static cl_time
next_opening(const rules *all, const struct cl_job *job, cl_time from)
{
	for (cl_time start = from; start < from + 8 * CL_DAY;) {
		struct cl_span span = { start, cl_after(start, job->time_limit) };
		const struct cl_reservation *rule =
			CL_FIND(each, *all,
		                cl_overlap(cl_occurrence(each, start), span) &&
		                        !cl_reservation_admits(each, job, start));

		if (!rule)
			return start;
		start = cl_occurrence(rule, start).end;
	}
	return CL_FOREVER;
}

/* A few jobs that could never run are named as exceptions. With more, the rule is wrong. */
static bool
make_exceptions(const struct cl_fitting *fit, const rules *all, struct cl_reservation *rule)
{
	cl_sym_vec names = { 0 };

	CL_EACH (job, fit->log.model->jobs)
		if (cl_is_waiting(job) &&
		    next_opening(all, job, rule->when.end + 14 * CL_DAY) == CL_FOREVER)
			CL_PUSH(names, job->name);
	bool is_sound = !names.count || (!rule->users && names.count <= fit->seen / 200);

	if (names.count && is_sound)
		rule->users = cl_selector_of("@name", CL_IN, CL_SYMS(names));
	CL_VEC_FREE(names);
	return is_sound;
}

static cl_sym
describe(const struct cl_reservation *rule, struct hours hours, const char *who)
{
	size_t end = (hours.first + hours.length) % A_DAY;
	struct cl_text days = { 0 };

	CL_EACH (day, rule->days)
		cl_text_printf(&days, "%s%s", days.count ? "," : "", cl_day_names[*day]);
	cl_sym words = cl_internf("no %s from %02zu:%02zu to %02zu:%02zu UTC, %s", who,
	                          hours.first / 4, hours.first % 4 * 15, end / 4, end % 4 * 15,
	                          days.count ? days.at : "daily");

	cl_text_free(&days);
	return words;
}

static void
propose_hours(const struct cl_fitting *fit, struct cl_reservation rule, struct hours hours,
              const char *who, cl_site_findings *proposals)
{
	rules all = { 0 };
	double gain = 0;

	set_hours(fit, &rule, hours);
	CL_EACH_FOUND(found, fit)
	if (found->topic == CL_FIT_HOURS)
		CL_PUSH(all, found->reservation);
	CL_PUSH(all, rule);
	if (is_regular(fit, &rule) && make_exceptions(fit, &all, &all.at[all.count - 1]))
		for (const struct cl_logged *run = fit->log.runs.at;
		     run < fit->log.runs.at + fit->seen; run++) {
			cl_time start = cl_replayed_start(fit, run);

			gain += cl_gain(
				fit, run, start,
				CL_MIN(next_opening(&all, run->job, start), start + 8 * CL_DAY));
		}
	if (gain > (double)fit->seen / 200)
		CL_PUSH(*proposals, (struct cl_site_finding){
					    CL_FIT_HOURS, describe(&rule, hours, who), .gain = gain,
					    .reservation = all.at[all.count - 1] });
	CL_VEC_FREE(all);
}

/* The rule says which jobs it lets in, and as yet not when. */
static void
read_class(const struct cl_fitting *fit, struct cl_reservation rule, const char *who,
           cl_site_findings *proposals)
{
	struct week week = { 0 };
	struct hours last = { 0 };

	survey(fit, &rule, &week);
	for (size_t i = 0; i < CL_COUNT(closed_under); i++) {
		struct hours hours = best_hours(&week, closed_under[i]);

		if (hours.days && (hours.days != last.days || hours.first != last.first ||
		                   hours.length != last.length))
			propose_hours(fit, rule, hours, who, proposals);
		last = hours;
	}
}

/* The commonest limits, or amounts of a resource: people ask for the most that a rule allows. */
static cl_heap
common_bounds(const struct cl_fitting *fit, cl_id resource, int64_t *values)
{
	struct cl_map counts = { 0 };
	cl_heap common = { 0 };

	for (cl_id i = 0; i < fit->seen; i++) {
		const struct cl_job *job = fit->log.runs.at[i].job;

		values[i] = resource == CL_NONE ? job->time_limit : cl_job_amount(job, resource);
		++*cl_map_put(&counts, (uint64_t)values[i]);
	}
	for (cl_id i = 0; i < fit->seen; i++) {
		uint64_t *count = cl_map_put(&counts, (uint64_t)values[i]);

		if (*count && values[i] != CL_FOREVER)
			cl_heap_push(&common,
			             (struct cl_heap_item){ .key = -(int64_t)*count, .id = i });
		*count = 0;
	}
	cl_map_free(&counts);
	return common;
}

static void
read_bounds(const struct cl_fitting *fit, cl_id resource, cl_site_findings *proposals)
{
	int64_t *values = cl_calloc(fit->seen, sizeof(*values));
	cl_heap common = common_bounds(fit, resource, values);
	struct cl_text who = { 0 };

	for (size_t i = 0; i < MOST_BOUNDS && common.count; i++) {
		struct cl_reservation rule = cl_blank_reservation;
		int64_t bound = values[cl_heap_pop(&common).id];

		cl_text_clear(&who);
		cl_text_puts(&who, "jobs of over ");
		if (resource == CL_NONE) {
			rule.max_time = bound;
			cl_text_duration(&who, bound);
		} else {
			rule.max_per_job = cl_amounts_with(rule.max_per_job, resource, bound);
			cl_text_amount(&who, resource, bound);
			cl_text_printf(&who, " %s", cl_resource_name(resource));
		}
		read_class(fit, rule, who.at, proposals);
	}
	CL_FREE_ALL(values, common.at, who.at);
}

void
cl_read_hours(const struct cl_fitting *fit, cl_site_findings *proposals)
{
	const struct cl_job_log *log = &fit->log;
	cl_log_groups groups = { 0 };

	if (log->runs.at[fit->seen - 1].submit - log->runs.at[0].submit <
	            FEWEST_WEEKS * 7 * CL_DAY ||
	    CL_ANY(known, log->model->reservations, known->every && cl_has_bounds(known)))
		return;
	read_class(fit, cl_blank_reservation, "jobs", proposals);
	read_bounds(fit, CL_NONE, proposals);
	read_bounds(fit, (cl_id)log->pools.at[0].resource, proposals);
	cl_group_by_labels(log, fit->seen, &groups);
	CL_EACH (group, groups) {
		struct cl_reservation rule = cl_blank_reservation;

		rule.users = cl_selector_of_group(group, CL_NOT_IN);
		read_class(fit, rule,
		           cl_name(cl_internf("jobs of %s %s", cl_name(group->key),
		                              cl_name(group->value))),
		           proposals);
	}
	cl_log_groups_free(&groups);
}
