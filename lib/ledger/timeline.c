/*
 * A node's timeline is a step function: free[r][i] of resource r is left from time[i] until the
 * next step. The first step reaches back to now. Columns keep the scans dense.
 */
#include "ledger/timeline.h"

#include <string.h>

#include "ledger/books.h"

struct cl_timeline {
	size_t first, end, room; /* the steps in use, and the length of each column */
	cl_amounts resources;
	cl_time *time; /* followed by a column for each resource */
};

/* Column 0 is time. */
static int64_t *
column_at(const struct cl_timeline *line, size_t index)
{
	return line->time + index * line->room;
}

/* NULL if the node lists no such resource. */
static cl_qty *
free_of(const struct cl_timeline *line, size_t resource)
{
	for (size_t i = 0; i < line->resources.count; i++)
		if (line->resources.at[i].resource == resource)
			return column_at(line, i + 1);
	return NULL;
}

static void
move_steps(struct cl_timeline *line, size_t to, size_t from, size_t count)
{
	for (size_t i = 0; count && i <= line->resources.count; i++)
		memmove(column_at(line, i) + to, column_at(line, i) + from,
		        count * sizeof(int64_t));
}

/* Leaves space at both ends, so that a step is added by moving the shorter side. */
static void
make_space(struct cl_timeline *line)
{
	struct cl_timeline old = *line;
	size_t count = old.end - old.first;

	line->room = 2 * count + 16;
	line->first = (line->room - count) / 4;
	line->end = line->first + count;
	line->time = cl_resize(NULL, line->room * (line->resources.count + 1), sizeof(int64_t));
	for (size_t i = 0; count && i <= line->resources.count; i++)
		memcpy(column_at(line, i) + line->first, column_at(&old, i) + old.first,
		       count * sizeof(int64_t));
	free(old.time);
}

/* The step that holds the instant. */
static CL_INLINE size_t
step_at(const struct cl_timeline *line, cl_time time)
{
	size_t low = line->first;

	if (low + 1 == line->end || time < line->time[low + 1])
		return low;
	for (size_t count = line->end - low; count > 1; count -= count / 2)
		low += line->time[low + count / 2] <= time ? count / 2 : 0;
	return low;
}

static void
forget_past(struct cl_timeline *line, cl_time now)
{
	while (line->first + 1 < line->end && line->time[line->first + 1] <= now)
		line->first++;
	line->time[line->first] = now;
}

static bool
front_is_shorter(const struct cl_timeline *line, size_t step)
{
	return step - line->first < line->end - step;
}

/* The step that starts at the instant, made if need be. There must be space at both ends. */
static size_t
split(struct cl_timeline *line, cl_time time)
{
	size_t step = step_at(line, time);

	if (line->time[step] == time)
		return step;
	if (front_is_shorter(line, step)) {
		move_steps(line, line->first - 1, line->first, step + 1 - line->first);
		line->first--;
	} else {
		move_steps(line, step + 1, step, line->end - step);
		line->end++;
		step++;
	}
	line->time[step] = time;
	return step;
}

static bool
repeats_previous(const struct cl_timeline *line, size_t step)
{
	if (step <= line->first || step >= line->end)
		return false;
	for (size_t i = 1; i <= line->resources.count; i++)
		if (column_at(line, i)[step] != column_at(line, i)[step - 1])
			return false;
	return true;
}

/* Returns how far the earlier steps moved up. */
static size_t
merge(struct cl_timeline *line, size_t step)
{
	if (!repeats_previous(line, step))
		return 0;
	if (front_is_shorter(line, step)) {
		move_steps(line, line->first + 1, line->first, step - line->first);
		line->first++;
		return 1;
	}
	move_steps(line, step, step + 1, --line->end - step);
	return 0;
}

CL_VECTORISED static void
subtract(cl_qty *left, size_t count, cl_qty amount)
{
	for (size_t i = 0; i < count; i++)
		left[i] = (cl_qty)((uint64_t)left[i] - (uint64_t)amount);
}

void
cl_timeline_apply(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	struct cl_timeline *line = ledger->nodes.at[hold->node].timeline;
	cl_time start = hold->planned ? CL_MAX(hold->when.start, ledger->now) : ledger->now;

	if (hold->when.end <= start)
		return;
	forget_past(line, ledger->now);
	if (line->first < 2 || line->end + 2 > line->room)
		make_space(line);
	size_t from = start == ledger->now ? line->first : split(line, start), first = line->first;
	size_t to = hold->when.end == CL_FOREVER ? line->end : split(line, hold->when.end);
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, hold->job)->size);

	from -= first - line->first;
	CL_EACH (need, needs) {
		cl_qty *left = free_of(line, need->resource);

		if (left)
			subtract(left + from, to - from, sign * cl_hold_takes(hold, need));
	}
	from += merge(line, to);
	merge(line, from);
}

static struct cl_timeline *
build(cl_ledger *ledger, cl_id node)
{
	struct cl_timeline *line = cl_alloc(1, sizeof(*line));

	line->resources = cl_node_at(ledger, node)->capacity;
	make_space(line);
	line->time[line->end] = ledger->now;
	for (size_t i = 0; i < line->resources.count; i++)
		column_at(line, i + 1)[line->end] =
			ledger->columns.at[line->resources.at[i].resource].capacity[node];
	line->end++;
	ledger->nodes.at[node].timeline = line;
	CL_EACH_NODE_HOLD (hold, ledger, node)
		cl_timeline_apply(ledger, hold, 1);
	return line;
}

static inline const struct cl_timeline *
timeline_of(cl_ledger *ledger, cl_id node)
{
	struct cl_timeline *line = ledger->nodes.at[node].timeline;

	if (!line)
		return build(ledger, node);
	forget_past(line, ledger->now);
	return line;
}

void
cl_timeline_drop(cl_ledger *ledger, cl_id node)
{
	struct cl_timeline *line = ledger->nodes.at[node].timeline;

	if (line)
		free(line->time);
	free(line);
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
cl_least_free(cl_ledger *ledger, cl_id node, size_t resource, struct cl_window window)
{
	const struct cl_column *column = &ledger->columns.at[resource];

	if (!column->free)
		return 0;
	if (!window.planned &&
	    (!ledger->nodes.at[node].planned || window.span.end <= window.span.start))
		return column->free[node];
	const struct cl_timeline *line = timeline_of(ledger, node);
	const cl_qty *left = free_of(line, resource);

	if (!left)
		return window.planned ? column->capacity[node] : column->free[node];
	size_t from = step_at(line, window.span.start), to = step_at(line, window.span.end - 1);
	cl_qty least = to > from ? least_of(left + from, to + 1 - from) : left[from];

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
next_step(const struct cl_timeline *line, const cl_qty *left, size_t step, cl_qty amount,
          bool lacking, cl_time until)
{
	for (size_t near = CL_MIN(step + BLOCK / 2, line->end); step < near; step++)
		if ((left[step] < amount) == lacking || line->time[step] >= until)
			return step;
	while (step + BLOCK <= line->end && !block_has(left + step, amount, lacking)) {
		if (line->time[step + BLOCK - 1] >= until)
			return step + BLOCK - 1;
		step += BLOCK;
	}
	while (step < line->end && (left[step] < amount) != lacking)
		step++;
	return step;
}

/* A search for a start, from `from` and before `before`. What comes after `horizon` is no matter.
 */
struct wanted {
	cl_time length, from, before, horizon;
};

/* The first such start at which this much is left for that long. */
CL_VECTORISED static cl_time
first_stretch(const struct cl_timeline *line, const cl_qty *left, cl_qty amount,
              const struct wanted *wanted)
{
	for (size_t step = step_at(line, wanted->from);;) {
		step = next_step(line, left, step, amount, false, wanted->before);
		if (step == line->end || line->time[step] >= wanted->before)
			return CL_FOREVER;
		cl_time start = CL_MAX(line->time[step], wanted->from);
		cl_time until = wanted->length < wanted->horizon - CL_MAX(start, 0)
		                        ? start + wanted->length
		                        : wanted->horizon;

		step = next_step(line, left, step, amount, true, until);
		if (step == line->end || line->time[step] >= until)
			return start;
	}
}

static CL_INLINE cl_time
first_room(cl_ledger *ledger, cl_id node, cl_needs needs, int32_t tasks, struct wanted wanted)
{
	CL_EACH (need, needs) {
		const cl_qty *capacity = ledger->columns.at[need->resource].capacity;

		if (!capacity || (cl_sum)need->per_task * tasks + need->per_node > capacity[node])
			return CL_FOREVER;
	}
	const struct cl_timeline *line = timeline_of(ledger, node);

	/* Each resource in turn pushes the start later, until all accept the same one. */
	for (size_t i = 0, agreed = 0; agreed < needs.count && wanted.from < wanted.before;
	     i = i + 1 < needs.count ? i + 1 : 0) {
		const struct cl_need *need = &needs.at[i];
		const cl_qty *left = free_of(line, need->resource);
		cl_time start =
			left ? first_stretch(line, left, need->per_task * tasks + need->per_node,
		                             &wanted)
			     : wanted.from;

		agreed = start == wanted.from ? agreed + 1 : 1;
		wanted.from = start;
	}
	return wanted.from < wanted.before ? wanted.from : CL_FOREVER;
}

cl_time
cl_first_room(cl_ledger *ledger, cl_id node, cl_needs needs, int32_t tasks, cl_time length,
              cl_time from, cl_time before)
{
	return first_room(ledger, node, needs, tasks,
	                  (struct wanted){ length, from, before, CL_FOREVER });
}

cl_time
cl_first_room_ahead(cl_ledger *ledger, cl_id node, cl_needs needs, int32_t tasks, cl_time length,
                    cl_time planned)
{
	return first_room(ledger, node, needs, tasks,
	                  (struct wanted){ length, ledger->now, planned, planned });
}
