#include "when/past.h"

#include "base/map.h"
#include "base/random.h"

#define DAY (24 * CL_HOUR)
#define REMEMBERED (120 * DAY)
#define LONGEST_LIMIT (365 * DAY)

enum {
	INSTANTS = 2000, /* at which the queue is sampled, at most */
	AT_ONCE = 10,    /* jobs, so that one flood of them does not outweigh the rest */
	ARRIVALS = 2000, /* jobs that are sampled as they join */
	BLOCKS = 60,
	WHOLE = 1 << 20, /* the size of the cluster */
};

/* Whom a job shares its lot with. */
enum circle { SITE, QUEUE, USER, CIRCLES };

struct load {
	int64_t jobs, size, work; /* work is size times minutes of time limit */
};

struct tally {
	struct load waiting, running;
	cl_time last_start;
	int64_t usual_wait; /* a moving mean of the logarithm */
	int64_t usual_use;  /* likewise, of the share of its limit that a job ran for */
};

struct visit {
	struct cl_stay stay;
	cl_id job, circles[CIRCLES];
	int64_t size;
	cl_time limit;
	struct load ahead[CIRCLES]; /* at the instant in hand */
	int64_t freed;              /* likewise, by its due end, if it runs */
};

struct cl_past {
	const struct cl_model *model;
	struct cl_span span;
	cl_time at;
	size_t starts, arrivals_in_span;
	CL_VEC(struct visit) visits; /* by job */
	CL_VEC(struct tally) tallies;
	cl_heap joins, leaves, ends;
	cl_heap arrivals;  /* the joins that have yet to be considered as samples */
	cl_id_vec waiting; /* in order of joining */
	cl_id_vec running; /* in order of due end */
};

static bool
is_kept_back(const struct cl_model *model, const struct cl_job *job)
{
	return job->hold ||
	       CL_ANY(other, job->extra->after,
	              other->job != CL_NONE && !cl_is_finished(&model->jobs.at[other->job]));
}

static cl_time
if_by(cl_time instant, cl_time now)
{
	return instant <= now ? instant : CL_FOREVER;
}

struct cl_stay
cl_stay_of(const struct cl_model *model, const struct cl_job *job, cl_time now)
{
	const struct cl_observed *seen =
		job->extra->observed ? job->extra->observed : &cl_blank_observed;
	bool logged =
		seen->end != CL_UNSET || (seen->start != CL_UNSET && !job->extra->evictions.count);
	cl_time start = logged ? seen->start : cl_is_waiting(job) ? CL_UNSET : job->start;
	cl_time end = logged ? seen->end : CL_UNSET, joined = CL_MAX(job->submit, seen->eligible);

	if (end == CL_UNSET && cl_is_finished(job))
		end = job->end != CL_UNSET ? job->end : CL_MAX(CL_MAX(start, joined), 0);
	if (start == CL_UNSET && end == CL_UNSET && cl_is_placed(job))
		start = now;
	cl_time left = start != CL_UNSET ? start : end != CL_UNSET ? end : CL_FOREVER;
	struct cl_stay stay = { .left = if_by(left, now), .recorded = left != CL_FOREVER };

	stay.joined = if_by(CL_MIN(joined == CL_UNSET ? now : joined, left), now);
	if (joined == CL_UNSET && left <= now)
		stay.joined = left;
	if (!stay.recorded && is_kept_back(model, job))
		stay.joined = CL_FOREVER;
	stay.end = end == CL_UNSET ? CL_FOREVER : if_by(CL_MAX(end, left), now);
	stay.started = start != CL_UNSET && start <= now;
	stay.known = !job->removed && (!stay.recorded || CL_MIN(job->submit, left) <= now);
	return stay;
}

/* Its largest share of the processors or the devices, which are what every log records. */
static int64_t
size_of(const struct cl_job *job, const cl_sum *capacity)
{
	cl_sum size = 1;

	CL_EACH (amount, job->request->requests)
		if (capacity[amount->resource] &&
		    (amount->resource == CL_CPU || cl_resource_is_device(amount->resource)))
			size = CL_MAX(size, (cl_sum)amount->value * job->tasks * WHOLE /
			                            capacity[amount->resource]);
	return (int64_t)CL_MIN(size, WHOLE);
}

static void
find_circles(struct cl_past *past, struct cl_map *numbers, struct visit *visit)
{
	const struct cl_owner *owner = past->model->jobs.at[visit->job].owner;
	cl_sym queue = cl_label_value(owner->labels, cl_intern("partition"));
	const cl_sym names[CIRCLES] = {
		[QUEUE] = queue ? queue : cl_label_value(owner->labels, cl_intern("queue")),
		[USER] = owner->user ? owner->user : owner->tenant,
	};

	for (uint32_t circle = 0; circle < CIRCLES; circle++) {
		uint64_t *number = cl_map_put(numbers, cl_pair(circle, names[circle]));

		if (!*number) {
			CL_PUSH(past->tallies, (struct tally){ .last_start = past->span.start });
			*number = past->tallies.count;
		}
		visit->circles[circle] = (cl_id)*number - 1;
	}
}

static void
list_events(struct cl_past *past)
{
	cl_time now = past->span.end;

	CL_EACH (visit, past->visits) {
		struct cl_stay stay = visit->stay;

		if (!stay.known || stay.joined == CL_FOREVER)
			continue;
		cl_heap_push(&past->joins, (struct cl_heap_item){ stay.joined, visit->job, 0 });
		past->span.start = CL_MAX(CL_MIN(past->span.start, stay.joined), now - REMEMBERED);
		past->arrivals_in_span += stay.joined >= now - REMEMBERED;
		past->starts += stay.started && stay.left >= now - REMEMBERED &&
		                past->model->jobs.at[visit->job].submit != CL_UNSET;
	}
}

struct cl_past *
cl_past_open(const struct cl_model *model, cl_time now, cl_ids without)
{
	struct cl_past *past = cl_calloc(1, sizeof(*past));
	cl_sum *capacity = cl_calloc(cl_resource_count(), sizeof(*capacity));
	struct cl_map numbers = { 0 };

	*past = (struct cl_past){ .model = model, .span = { now, now } };
	CL_EACH (node, model->nodes)
		CL_EACH (amount, node->capacity)
			capacity[amount->resource] += node->removed ? 0 : amount->value;
	CL_EACH (job, model->jobs) {
		struct visit visit = { .stay = cl_stay_of(model, job, now),
			               .job = (cl_id)past->visits.count,
			               .size = size_of(job, capacity),
			               .limit = CL_MIN(job->time_limit, LONGEST_LIMIT) };

		if (CL_ANY(id, without, *id == visit.job))
			visit.stay.joined = CL_FOREVER;
		CL_PUSH(past->visits, visit);
	}
	list_events(past);
	CL_EACH (visit, past->visits)
		if (visit->stay.known)
			find_circles(past, &numbers, visit);
	cl_map_free(&numbers);
	free(capacity);
	return past;
}

void
cl_past_close(struct cl_past *past)
{
	CL_FREE_ALL(past->visits.at, past->tallies.at, past->joins.at, past->leaves.at,
	            past->ends.at, past->arrivals.at, past->waiting.at, past->running.at, past);
}

size_t
cl_past_starts(const struct cl_past *past)
{
	return past->starts;
}

struct cl_span
cl_past_span(const struct cl_past *past)
{
	return past->span;
}

static int64_t
work_of(const struct visit *visit)
{
	return visit->size * (visit->limit / (60 * CL_SECOND) + 1) / 16;
}

static void
add_load(struct load *load, const struct visit *visit, int sign)
{
	load->jobs += sign;
	load->size += sign * visit->size;
	load->work += sign * work_of(visit);
}

static cl_time
due_end(const struct cl_past *past, cl_id job)
{
	return past->visits.at[job].stay.left + past->visits.at[job].limit;
}

static void
follow(int64_t *mean, int64_t value)
{
	*mean = *mean ? *mean + (value - *mean) / 8 : value;
}

static void
start_running(struct cl_past *past, const struct visit *visit)
{
	size_t at = past->running.count;

	for (size_t circle = 0; circle < CIRCLES; circle++) {
		struct tally *tally = &past->tallies.at[visit->circles[circle]];

		add_load(&tally->running, visit, 1);
		tally->last_start = visit->stay.left;
		follow(&tally->usual_wait, cl_log_wait(visit->stay.left - visit->stay.joined));
	}
	cl_heap_push(&past->ends, (struct cl_heap_item){ visit->stay.end, visit->job, 0 });
	if (visit->stay.end <= past->at)
		return;
	CL_PUSH(past->running, visit->job);
	for (; at && due_end(past, past->running.at[at - 1]) > due_end(past, visit->job); at--)
		past->running.at[at] = past->running.at[at - 1];
	past->running.at[at] = visit->job;
}

static void
stop_running(struct cl_past *past, const struct visit *visit)
{
	cl_time ran = visit->stay.end - visit->stay.left;

	for (size_t circle = 0; circle < CIRCLES; circle++) {
		struct tally *tally = &past->tallies.at[visit->circles[circle]];

		add_load(&tally->running, visit, -1);
		follow(&tally->usual_use,
		       1 + 1024 * CL_MIN(ran, visit->limit) / (visit->limit + 1));
	}
}

/* NULL if the next is not due yet. */
static struct visit *
next_due(struct cl_past *past, cl_heap *events)
{
	return events->count && events->at->key <= past->at
	               ? &past->visits.at[cl_heap_pop(events).id]
	               : NULL;
}

/* Works out what is ahead of each job that waits, and what each that runs will have freed. */
static void
survey(struct cl_past *past)
{
	int64_t freed = 0;

	CL_EACH (id, past->waiting)
		for (size_t circle = 0; circle < CIRCLES; circle++)
			past->tallies.at[past->visits.at[*id].circles[circle]].waiting =
				(struct load){ 0 };
	CL_KEEP_IF(id, past->waiting, past->visits.at[*id].stay.left > past->at);
	CL_KEEP_IF(id, past->running, past->visits.at[*id].stay.end > past->at);
	CL_EACH (id, past->waiting)
		for (size_t circle = 0; circle < CIRCLES; circle++) {
			struct visit *visit = &past->visits.at[*id];
			struct load *waiting = &past->tallies.at[visit->circles[circle]].waiting;

			visit->ahead[circle] = *waiting;
			add_load(waiting, visit, 1);
		}
	CL_EACH (id, past->running)
		past->visits.at[*id].freed = freed += past->visits.at[*id].size;
}

static void
advance(struct cl_past *past, cl_time to)
{
	past->at = to;
	for (const struct visit *visit; (visit = next_due(past, &past->joins));) {
		CL_PUSH(past->waiting, visit->job);
		if (visit->stay.started)
			cl_heap_push(&past->leaves,
			             (struct cl_heap_item){ visit->stay.left, visit->job, 0 });
	}
	for (const struct visit *visit; (visit = next_due(past, &past->leaves));)
		start_running(past, visit);
	for (const struct visit *visit; (visit = next_due(past, &past->ends));)
		stop_running(past, visit);
	survey(past);
}

/* How long until the time limits have freed that much more; negative if one is overdue. */
static cl_time
time_to_free(const struct cl_past *past, int64_t size)
{
	size_t low = 0, high = past->running.count;

	if (size <= 0 || !high)
		return -LONGEST_LIMIT;
	for (high--; low < high;) {
		size_t middle = (low + high) / 2;

		if (past->visits.at[past->running.at[middle]].freed < size)
			low = middle + 1;
		else
			high = middle;
	}
	return due_end(past, past->running.at[low]) - past->at;
}

struct cl_features
cl_past_features(const struct cl_past *past, cl_id job)
{
	const struct visit *visit = &past->visits.at[job];
	const struct tally *site = &past->tallies.at[visit->circles[SITE]],
			   *queue = &past->tallies.at[visit->circles[QUEUE]],
			   *user = &past->tallies.at[visit->circles[USER]];
	bool is_new = visit->stay.joined > past->at;
	const struct load *ahead =
		is_new ? (const struct load[]){ site->waiting, queue->waiting, user->waiting }
		       : visit->ahead;
	int64_t lacking = visit->size + site->running.size - WHOLE;

	return (struct cl_features){ {
		is_new ? 0 : past->at - visit->stay.joined,
		visit->size,
		visit->limit,
		work_of(visit),
		visit->circles[QUEUE],
		lacking,
		time_to_free(past, lacking),
		time_to_free(past, lacking + ahead[USER].size),
		site->running.size,
		queue->running.size,
		user->running.jobs,
		user->running.work / CL_MAX(user->running.size, 1),
		ahead[SITE].work,
		ahead[QUEUE].work,
		ahead[USER].jobs,
		ahead[USER].work + work_of(visit),
		ahead[USER].jobs * (visit->limit / CL_SECOND) * user->usual_use /
			(user->running.jobs + 1),
		site->waiting.work,
		past->at - site->last_start,
		past->at - user->last_start,
		queue->usual_wait,
		user->usual_wait,
		past->at % DAY,
		past->at % (7 * DAY),
	} };
}

static void
add_sample(const struct cl_past *past, cl_id job, cl_time from, cl_wait_samples *samples)
{
	struct cl_stay stay = past->visits.at[job].stay;
	struct cl_wait_sample sample = {
		.features = cl_past_features(past, job),
		.rest = CL_MIN(stay.left, past->span.end) - from,
		.censored = !stay.started,
		.block = (uint32_t)((from - past->span.start) * BLOCKS /
		                    (past->span.end - past->span.start + 1)),
	};

	if (past->model->jobs.at[job].submit != CL_UNSET)
		CL_PUSH(*samples, sample);
}

/* A job that is asked about as it is submitted may not wait at all, unlike those in the queue. */
static void
sample_arrivals(struct cl_past *past, cl_time until, struct cl_random *random,
                cl_wait_samples *samples)
{
	while (past->arrivals.count && past->arrivals.at->key <= until) {
		struct cl_heap_item next = cl_heap_pop(&past->arrivals);

		if (next.key >= past->span.start &&
		    cl_random_below(random, past->arrivals_in_span + 1) < ARRIVALS) {
			if (past->at < next.key - 1)
				advance(past, next.key - 1);
			add_sample(past, next.id, next.key, samples);
		}
	}
}

void
cl_past_sample(struct cl_past *past, uint64_t seed, cl_wait_samples *samples)
{
	struct cl_random random = { seed };
	cl_time step =
		(past->span.end - past->span.start) / (cl_time)CL_MIN(past->starts + 1, INSTANTS) +
		CL_SECOND;

	CL_APPEND(past->arrivals, past->joins);
	advance(past, past->span.start - 1);
	for (cl_time at = past->span.start + step; at < past->span.end; at += step) {
		sample_arrivals(past, at, &random, samples);
		advance(past, at);
		size_t count = past->waiting.count, taken = CL_MIN(count, AT_ONCE);
		size_t offset = cl_random_below(&random, count + !count);

		for (size_t i = 0; i < taken; i++)
			add_sample(past, past->waiting.at[(i * count + offset) / taken], at,
			           samples);
	}
	advance(past, past->span.end);
}
