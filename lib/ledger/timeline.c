/*
 * A node's timeline is a step function: free[r][i] of resource r is left from time[i] until the
 * next step. The first step reaches back to now. Columns keep the scans dense.
 */
#include "ledger/private.h"

struct release {
	struct cl_alloc alloc;
	cl_needs needs;
};

enum { MOST_UNAPPLIED = 8 };

struct cl_timeline {
	size_t first, end, length; /* the steps in use, and the length of each column */
	/* The latest allocations. Most plans are dropped before anything asks about their time. */
	cl_id unapplied[MOST_UNAPPLIED];
	size_t unapplied_count;
	cl_time unapplied_until; /* none of them ends later */
	/* Releases on trial that would move many steps. Most are undone before they matter. */
	CL_VEC(struct release) deferred;
	cl_amounts resources;
	cl_time *time; /* followed by a column for each resource */
};

/* Most nodes have a few steps, for which a plain loop beats a library call or a vectorised one. */
enum { FEW_STEPS = 24 };
enum { MANY_STEPS = 256, MOST_DEFERRED = 64 };

/* Column 0 is time. */
static CL_INLINE int64_t *
column_at(const struct cl_timeline *timeline, size_t index)
{
	return timeline->time + index * timeline->length;
}

/* NULL if the node lists no such resource. */
static CL_INLINE cl_qty *
free_of(const struct cl_timeline *timeline, size_t resource)
{
	for (size_t i = 0; i < timeline->resources.count; i++)
		if (timeline->resources.at[i].resource == resource)
			return column_at(timeline, i + 1);
	return NULL;
}

/* Moves steps by one place, up or down. */
static CL_INLINE void
move_steps(struct cl_timeline *timeline, size_t to, size_t from, size_t count)
{
	int64_t *column = timeline->time;

	for (size_t i = 0; count && i <= timeline->resources.count; i++, column += timeline->length)
		if (count == 1)
			column[to] = column[from];
		else
			memmove(column + to, column + from, count * sizeof(int64_t));
}

/* Leaves space at both ends, so that a step is added by moving the shorter side. */
static void
make_space(struct cl_timeline *timeline)
{
	struct cl_timeline old = *timeline;
	size_t count = old.end - old.first;

	timeline->length = 2 * count + 16;
	timeline->first = (timeline->length - count) / 4;
	timeline->end = timeline->first + count;
	timeline->time = cl_resize(NULL, timeline->length * (timeline->resources.count + 1),
	                           sizeof(int64_t));
	for (size_t i = 0; count && i <= timeline->resources.count; i++)
		memcpy(column_at(timeline, i) + timeline->first, column_at(&old, i) + old.first,
		       count * sizeof(int64_t));
	free(old.time);
}

/* The step that holds the instant. */
static CL_INLINE size_t
step_at(const struct cl_timeline *timeline, cl_time time)
{
	size_t low = timeline->first;

	if (low + 1 == timeline->end || time < timeline->time[low + 1])
		return low;
	if (time >= timeline->time[timeline->end - 1])
		return timeline->end - 1;
	for (size_t count = timeline->end - low; count > 1; count -= count / 2)
		low += timeline->time[low + count / 2] <= time ? count / 2 : 0;
	return low;
}

static CL_INLINE void
forget_past(struct cl_timeline *timeline, cl_time now)
{
	while (timeline->first + 1 < timeline->end && timeline->time[timeline->first + 1] <= now)
		timeline->first++;
	timeline->time[timeline->first] = now;
}

static bool
front_is_shorter(const struct cl_timeline *timeline, size_t step)
{
	return step - timeline->first < timeline->end - step;
}

/* The step that starts at the instant, made if need be. There must be space at both ends. */
static CL_INLINE size_t
split(struct cl_timeline *timeline, cl_time time)
{
	size_t step = step_at(timeline, time);

	if (timeline->time[step] == time)
		return step;
	if (front_is_shorter(timeline, step)) {
		move_steps(timeline, timeline->first - 1, timeline->first,
		           step + 1 - timeline->first);
		timeline->first--;
	} else {
		move_steps(timeline, step + 1, step, timeline->end - step);
		timeline->end++;
		step++;
	}
	timeline->time[step] = time;
	return step;
}

static CL_INLINE bool
repeats_previous(const struct cl_timeline *timeline, size_t step)
{
	if (step <= timeline->first || step >= timeline->end)
		return false;
	for (size_t i = 1; i <= timeline->resources.count; i++)
		if (column_at(timeline, i)[step] != column_at(timeline, i)[step - 1])
			return false;
	return true;
}

/* Returns how far the earlier steps moved up. */
static CL_INLINE size_t
merge(struct cl_timeline *timeline, size_t step)
{
	if (!repeats_previous(timeline, step))
		return 0;
	if (front_is_shorter(timeline, step)) {
		move_steps(timeline, timeline->first + 1, timeline->first, step - timeline->first);
		timeline->first++;
		return 1;
	}
	move_steps(timeline, step, step + 1, --timeline->end - step);
	return 0;
}

CL_VECTORISED static void
subtract(cl_qty *left, size_t count, cl_qty amount)
{
	for (size_t i = 0; i < count; i++)
		left[i] = (cl_qty)((uint64_t)left[i] - (uint64_t)amount);
}

static CL_INLINE cl_needs
needs_of(cl_ledger *ledger, const struct cl_alloc *alloc)
{
	return cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);
}

static void
apply(cl_ledger *ledger, struct cl_timeline *timeline, const struct cl_alloc *alloc, cl_needs needs,
      int sign)
{
	cl_time start = alloc->planned ? CL_MAX(alloc->when.start, ledger->now) : ledger->now;

	if (alloc->when.end <= start)
		return;
	forget_past(timeline, ledger->now);
	if (timeline->first < 2 || timeline->end + 2 > timeline->length)
		make_space(timeline);
	size_t from = start == ledger->now ? timeline->first : split(timeline, start),
	       first = timeline->first;
	size_t to =
		alloc->when.end == CL_FOREVER ? timeline->end : split(timeline, alloc->when.end);

	from -= first - timeline->first;
	CL_EACH (need, needs) {
		cl_qty *left = free_of(timeline, need->resource);
		cl_qty amount = sign * cl_alloc_takes(alloc, need);

		if (left && to - from == 1)
			left[from] = (cl_qty)((uint64_t)left[from] - (uint64_t)amount);
		else if (left)
			subtract(left + from, to - from, amount);
	}
	from += merge(timeline, to);
	merge(timeline, from);
}

static CL_INLINE void
catch_up(cl_ledger *ledger, struct cl_timeline *timeline)
{
	for (size_t i = 0; i < timeline->unapplied_count; i++) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, timeline->unapplied[i]);

		apply(ledger, timeline, alloc, needs_of(ledger, alloc), 1);
	}
	timeline->unapplied_count = 0;
}

static void
add_unapplied(cl_ledger *ledger, struct cl_timeline *timeline, const struct cl_alloc *alloc)
{
	if (timeline->unapplied_count == MOST_UNAPPLIED)
		catch_up(ledger, timeline);
	if (!timeline->unapplied_count || alloc->when.end > timeline->unapplied_until)
		timeline->unapplied_until = alloc->when.end;
	timeline->unapplied[timeline->unapplied_count++] = cl_alloc_id(ledger, alloc);
}

static bool
remove_unapplied(struct cl_timeline *timeline, cl_id alloc)
{
	for (size_t i = 0; i < timeline->unapplied_count; i++)
		if (timeline->unapplied[i] == alloc) {
			timeline->unapplied[i] = timeline->unapplied[--timeline->unapplied_count];
			return true;
		}
	return false;
}

static void
apply_deferred(cl_ledger *ledger, struct cl_timeline *timeline)
{
	CL_EACH (each, timeline->deferred)
		apply(ledger, timeline, &each->alloc, each->needs, -1);
	timeline->deferred.count = 0;
}

static bool
undoes(cl_ledger *ledger, const struct cl_alloc *alloc, const struct release *release)
{
	return !alloc->planned && alloc->when.end == release->alloc.when.end &&
	       alloc->tasks == release->alloc.tasks &&
	       alloc->pays_node == release->alloc.pays_node &&
	       needs_of(ledger, alloc).at == release->needs.at;
}

void
cl_timeline_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	struct cl_timeline *timeline = ledger->nodes.at[alloc->node].timeline;
	size_t deferred = timeline->deferred.count;

	if (sign > 0 && deferred && undoes(ledger, alloc, &timeline->deferred.at[deferred - 1]))
		timeline->deferred.count--;
	else if (sign > 0)
		add_unapplied(ledger, timeline, alloc);
	else if (remove_unapplied(timeline, cl_alloc_id(ledger, alloc)))
		return;
	else if (timeline->end - timeline->first > MANY_STEPS && !cl_is_settled(ledger) &&
	         !alloc->planned && alloc->when.end > CL_MAX(ledger->now, ledger->last_plan))
		CL_PUSH(timeline->deferred, (struct release){ *alloc, needs_of(ledger, alloc) });
	else
		apply(ledger, timeline, alloc, needs_of(ledger, alloc), -1);
	if (timeline->deferred.count == MOST_DEFERRED)
		apply_deferred(ledger, timeline);
}

/* Changes the last step, or one that it adds at that later instant. */
static void
append(cl_ledger *ledger, struct cl_timeline *timeline, cl_time time, const struct cl_alloc *alloc,
       int sign)
{
	cl_needs needs = needs_of(ledger, alloc);

	if (time > timeline->time[timeline->end - 1]) {
		merge(timeline, timeline->end - 1);
		if (timeline->end == timeline->length)
			make_space(timeline);
		move_steps(timeline, timeline->end, timeline->end - 1, 1);
		timeline->time[timeline->end++] = time;
	}
	CL_EACH (need, needs) {
		cl_qty *left = free_of(timeline, need->resource);

		if (left)
			subtract(left + timeline->end - 1, 1, sign * cl_alloc_takes(alloc, need));
	}
}

/* In order of time, since to apply each allocation to all of its steps would be quadratic. */
static void
append_allocs(cl_ledger *ledger, struct cl_timeline *timeline, cl_id node)
{
	cl_heap changes = { 0 };

	CL_EACH_NODE_ALLOC (alloc, ledger, node) {
		cl_time start =
			alloc->planned ? CL_MAX(alloc->when.start, ledger->now) : ledger->now;
		cl_id id = cl_alloc_id(ledger, alloc);

		if (alloc->when.end <= start)
			continue;
		if (start == ledger->now)
			append(ledger, timeline, start, alloc, 1);
		else
			cl_heap_push(&changes, (struct cl_heap_item){ .key = start, .id = id });
		if (alloc->when.end != CL_FOREVER)
			cl_heap_push(&changes,
			             (struct cl_heap_item){ .key = alloc->when.end, .id = id });
	}
	while (changes.count) {
		struct cl_heap_item change = cl_heap_pop(&changes);
		const struct cl_alloc *alloc = cl_alloc_at(ledger, change.id);

		append(ledger, timeline, change.key, alloc, change.key == alloc->when.end ? -1 : 1);
	}
	merge(timeline, timeline->end - 1);
	free(changes.at);
}

static struct cl_timeline *
build(cl_ledger *ledger, cl_id node)
{
	struct cl_timeline *timeline = cl_calloc(1, sizeof(*timeline));

	timeline->resources = cl_node_at(ledger, node)->capacity;
	make_space(timeline);
	timeline->time[timeline->end] = ledger->now;
	for (size_t i = 0; i < timeline->resources.count; i++)
		column_at(timeline, i + 1)[timeline->end] =
			ledger->columns.at[timeline->resources.at[i].resource].capacity[node];
	timeline->end++;
	ledger->nodes.at[node].timeline = timeline;
	append_allocs(ledger, timeline, node);
	return timeline;
}

/* It is right from `from` on. Releases stay deferred if they all last until `until`. */
static CL_INLINE const struct cl_timeline *
timeline_for(cl_ledger *ledger, cl_id node, cl_time from, cl_time until)
{
	if (!CL_CACHING)
		cl_timeline_drop(ledger, node);
	struct cl_timeline *timeline = ledger->nodes.at[node].timeline;

	if (!timeline)
		return build(ledger, node);
	if (timeline->unapplied_count && timeline->unapplied_until > from)
		catch_up(ledger, timeline);
	if (CL_ANY(each, timeline->deferred, until == CL_FOREVER || each->alloc.when.end < until))
		apply_deferred(ledger, timeline);
	forget_past(timeline, ledger->now);
	return timeline;
}

void
cl_timeline_drop(cl_ledger *ledger, cl_id node)
{
	struct cl_timeline *timeline = ledger->nodes.at[node].timeline;

	if (timeline)
		CL_FREE_ALL(timeline->time, timeline->deferred.at);
	free(timeline);
	ledger->nodes.at[node].timeline = NULL;
}

CL_VECTORISED static cl_qty
least_of(const cl_qty *left, size_t count)
{
	cl_qty least = INT64_MAX;

	for (size_t i = 0; i < count; i++)
		least = CL_MIN(least, left[i]);
	return least;
}

cl_qty
cl_least_on_timeline(cl_ledger *ledger, cl_id node, size_t resource, struct cl_window window)
{
	const struct cl_column *column = &ledger->columns.at[resource];
	/* After the last plan has started, room only grows. */
	cl_time until = CL_MAX(CL_MIN(window.span.end, cl_after(ledger->last_plan, 1)),
	                       cl_after(CL_MAX(window.span.start, ledger->now), 1));
	const struct cl_timeline *timeline = timeline_for(ledger, node, window.span.start, until);
	const cl_qty *left = free_of(timeline, resource);

	if (!left)
		return window.planned ? column->capacity[node] : column->free[node];
	size_t step = step_at(timeline, window.span.start);
	cl_qty least = left[step++];

	if (timeline->end - step <= FEW_STEPS)
		for (; step < timeline->end && timeline->time[step] < until; step++)
			least = CL_MIN(least, left[step]);
	else if (timeline->time[step] < until)
		least = least_of(left + step - 1, step_at(timeline, until - 1) + 2 - step);
	CL_EACH (release, timeline->deferred)
		CL_EACH (need, release->needs)
			if (need->resource == resource)
				subtract(&least, 1, -cl_alloc_takes(&release->alloc, need));
	return window.planned ? least : CL_MIN(least, column->free[node]);
}

enum { BLOCK = 32 };

/* Whether any of a block of steps has at least the amount, or with lacking set, less. */
static CL_INLINE bool
block_has(const cl_qty *left, cl_qty amount, bool lacking)
{
	uint64_t any = 0, all = UINT64_MAX;

	/* The sign of each difference says whether that step is short. */
#pragma GCC unroll 1
	for (size_t i = 0; i < BLOCK; i++) {
		any |= (uint64_t)left[i] - (uint64_t)amount;
		all &= (uint64_t)left[i] - (uint64_t)amount;
	}
	return (lacking ? any : ~all) >> 63;
}

/* The first such step from this one on, or else one that starts at or after until, or the end. */
static CL_INLINE size_t
next_step(const struct cl_timeline *timeline, const cl_qty *left, size_t step, cl_qty amount,
          bool lacking, cl_time until)
{
	for (size_t near = CL_MIN(step + BLOCK / 2, timeline->end); step < near; step++)
		if ((left[step] < amount) == lacking || timeline->time[step] >= until)
			return step;
	while (step + BLOCK <= timeline->end && !block_has(left + step, amount, lacking)) {
		if (timeline->time[step + BLOCK - 1] >= until)
			return step + BLOCK - 1;
		step += BLOCK;
	}
	while (step < timeline->end && (left[step] < amount) != lacking)
		step++;
	return step;
}

/* A search for a start, from `from` and before `before`. Nothing after `horizon` matters. */
struct wanted {
	cl_time length, from, before, until;
};

/* The first such start at which this much is left for that long. */
CL_VECTORISED static cl_time
first_stretch(const struct cl_timeline *timeline, const cl_qty *left, cl_qty amount,
              const struct wanted *wanted)
{
	for (size_t step = step_at(timeline, wanted->from);;) {
		step = next_step(timeline, left, step, amount, false, wanted->before);
		if (step == timeline->end || timeline->time[step] >= wanted->before)
			return CL_FOREVER;
		cl_time start = CL_MAX(timeline->time[step], wanted->from);
		cl_time until = wanted->length < wanted->until - CL_MAX(start, 0)
		                        ? start + wanted->length
		                        : wanted->until;

		step = next_step(timeline, left, step, amount, true, until);
		if (step == timeline->end || timeline->time[step] >= until)
			return start;
	}
}

/* A bit for each step that has too little, or all of them if the node could never have enough. */
static CL_INLINE uint32_t
short_steps(const cl_ledger *ledger, const struct cl_timeline *timeline, cl_id node, cl_needs needs,
            int32_t tasks)
{
	uint32_t steps = 0;

	CL_EACH (need, needs) {
		const cl_qty *left = free_of(timeline, need->resource);
		const cl_qty *capacity = ledger->columns.at[need->resource].capacity;
		cl_qty amount;

		if (__builtin_mul_overflow(need->per_task, tasks, &amount) ||
		    __builtin_add_overflow(amount, need->per_node, &amount) || !capacity ||
		    amount > capacity[node])
			return UINT32_MAX;
		uint32_t own = 0;

		for (size_t step = timeline->end; left && step-- > timeline->first;)
			own = 2 * own + (left[step] < amount);
		steps |= own;
	}
	return steps;
}

/* As first_stretch, in all resources at once. */
static CL_INLINE cl_time
first_gap(const struct cl_timeline *timeline, uint32_t steps, struct wanted wanted)
{
	const cl_time *time = timeline->time + timeline->first;
	size_t count = timeline->end - timeline->first;
	cl_time start = wanted.from;

	for (; steps && start < wanted.before; steps &= steps - 1) {
		size_t step = (size_t)__builtin_ctz(steps);

		if (time[step] >= CL_MIN(cl_after(start, wanted.length), wanted.until) &&
		    time[step] > start)
			break;
		start = step + 1 < count ? CL_MAX(start, time[step + 1]) : CL_FOREVER;
	}
	return start < wanted.before ? start : CL_FOREVER;
}

static CL_INLINE cl_time
first_fit_time(cl_ledger *ledger, cl_id node, cl_needs needs, int32_t tasks, struct wanted wanted)
{
	const struct cl_timeline *timeline = timeline_for(ledger, node, wanted.from, CL_FOREVER);

	if (timeline->end - timeline->first <= FEW_STEPS)
		return first_gap(timeline, short_steps(ledger, timeline, node, needs, tasks),
		                 wanted);
	CL_EACH (need, needs) {
		const cl_qty *capacity = ledger->columns.at[need->resource].capacity;

		if (!capacity || (cl_sum)need->per_task * tasks + need->per_node > capacity[node])
			return CL_FOREVER;
	}
	/* Each resource in turn pushes the start later, until all accept the same one. */
	for (size_t i = 0, agreed = 0; agreed < needs.count && wanted.from < wanted.before;
	     i = i + 1 < needs.count ? i + 1 : 0) {
		const struct cl_need *need = &needs.at[i];
		const cl_qty *left = free_of(timeline, need->resource);
		cl_time start =
			left ? first_stretch(timeline, left,
		                             need->per_task * tasks + need->per_node, &wanted)
			     : wanted.from;

		agreed = start == wanted.from ? agreed + 1 : 1;
		wanted.from = start;
	}
	return wanted.from < wanted.before ? wanted.from : CL_FOREVER;
}

cl_time
cl_first_fit_time(cl_ledger *ledger, cl_id node, cl_needs needs, int32_t tasks, cl_time length,
                  cl_time from, cl_time before)
{
	return first_fit_time(ledger, node, needs, tasks,
	                      (struct wanted){ length, from, before, CL_FOREVER });
}

cl_time
cl_first_fit_before_plan(cl_ledger *ledger, cl_id node, cl_needs needs, int32_t tasks,
                         cl_time length, cl_time planned)
{
	return first_fit_time(ledger, node, needs, tasks,
	                      (struct wanted){ length, ledger->now, planned, planned });
}

cl_time
cl_first_fit_beside(cl_ledger *ledger, cl_id node, const struct cl_need *need, int32_t tasks,
                    cl_qty set_aside, struct cl_span when, cl_time length)
{
	struct cl_need more = *need;

	more.per_node = (cl_qty)CL_MIN((cl_sum)more.per_node + set_aside, INT64_MAX);
	cl_time start = first_fit_time(ledger, node, (cl_needs){ &more, 1 }, tasks,
	                               (struct wanted){ length, when.start, when.end, when.end });

	return CL_MIN(start, when.end);
}
