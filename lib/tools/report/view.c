#include "tools/report/view.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static bool
has_observed_run(const struct cl_job *job)
{
	return job->rare->observed && job->rare->observed->start != CL_UNSET;
}

static void
choose_mode(struct cl_view *view, bool observed)
{
	bool replayed = false, placed = false, ended = false, recorded = false, tried = false;

	CL_EACH (summary, view->model->summaries)
		replayed |= strcmp(cl_name(summary->name), "clreplay") == 0;
	CL_EACH (job, view->model->jobs) {
		placed |= cl_is_placed(job);
		ended |= cl_is_finished(job) && job->start != CL_UNSET && job->end != CL_UNSET;
		recorded |= has_observed_run(job);
		tried |= job->reason != CL_NO_REASON;
	}
	view->observed = observed || (recorded && !replayed && !placed && !ended && !tried);
	view->over_time = view->observed || replayed || (ended && !placed);
}

static void
find_span(struct cl_view *view)
{
	struct cl_span span = { CL_FOREVER, CL_UNSET };
	bool unfinished = false;

	CL_EACH (job, view->model->jobs) {
		struct cl_course course = cl_course_of(view, job);
		cl_time first = course.submit != CL_UNSET ? course.submit : course.start;

		if (first != CL_UNSET)
			span.start = CL_MIN(span.start, first);
		if (course.start != CL_UNSET) {
			span.start = CL_MIN(span.start, course.start);
			span.end = CL_MAX(span.end, CL_MAX(course.start, course.end));
			unfinished |= course.end == CL_UNSET;
		}
	}
	if (view->over_time)
		view->now = CL_MAX(view->now, span.end);
	if (unfinished || !view->over_time || span.end == CL_UNSET)
		span.end = view->now;
	span.start = CL_MIN(span.start, span.end);
	view->span = span;
}

/* Such as Slurm's "gpu:a100", which "gpu" counts too. */
static bool
is_subtype(cl_id resource)
{
	return strchr(cl_resource_name(resource), ':') != NULL;
}

static int
compare_resources(const void *first, const void *second)
{
	cl_id a = *(const cl_id *)first, b = *(const cl_id *)second;

	if (a <= CL_MEMORY || b <= CL_MEMORY)
		return CL_COMPARE(a, b);
	if (cl_resource_is_device(a) != cl_resource_is_device(b))
		return cl_resource_is_device(a) ? -1 : 1;
	if (is_subtype(a) != is_subtype(b))
		return is_subtype(a) ? 1 : -1;
	return strcmp(cl_resource_name(a), cl_resource_name(b));
}

static void
find_resources(struct cl_view *view)
{
	bool *used = cl_alloc(view->resources, sizeof(*used)), parts = false;

	CL_EACH (job, view->model->jobs) {
		CL_EACH (amount, job->size->requests)
			used[amount->resource] |= amount->value > 0;
		CL_EACH (amount, job->size->node_requests)
			used[amount->resource] |= amount->value > 0;
		parts |= job->size->device_memory || job->size->device_profile;
	}
	for (cl_id resource = 0; resource < view->resources; resource++) {
		bool offered = view->capacity[resource] > 0;

		used[resource] |= offered && parts && cl_resource_is_device(resource);
		used[resource] |= offered && !view->over_time &&
		                  (resource <= CL_MEMORY || cl_resource_is_device(resource));
		if (used[resource] && resource != CL_PODS)
			CL_PUSH(view->used, resource);
	}
	CL_SORT(view->used, compare_resources);
	while (view->shown < CL_MIN(view->used.count, CL_RESOURCES_SHOWN) &&
	       (!view->shown || !is_subtype(view->used.at[view->shown])))
		view->shown++;
	view->main = view->used.count ? view->used.at[0] : CL_NONE;
	CL_EACH (resource, view->used)
		if (cl_resource_is_device(*resource) && !cl_resource_is_device(view->main))
			view->main = *resource;
	free(used);
}

void
cl_view_open(struct cl_view *view, const struct cl_model *model, const struct cl_selector *jobs,
             bool observed)
{
	*view = (struct cl_view){ .model = model,
		                  .now = cl_model_now(model),
		                  .resources = cl_resource_count() };
	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_subject subject = cl_job_subject(&model->jobs.at[id]);

		if (!model->jobs.at[id].removed && cl_selects(jobs, &subject))
			CL_PUSH(view->jobs, id);
	}
	choose_mode(view, observed);
	find_span(view);
	view->capacity = cl_alloc(view->resources, sizeof(*view->capacity));
	view->capacity_hours = cl_alloc(view->resources, sizeof(*view->capacity_hours));
	CL_EACH (node, model->nodes) {
		if (node->removed || (node->down && !view->over_time))
			continue;
		view->priced |= node->price != CL_UNSET;
		CL_EACH (amount, node->capacity) {
			view->capacity[amount->resource] += amount->value;
			view->capacity_hours[amount->resource] +=
				(double)amount->value / CL_UNIT * cl_node_hours(view, node);
		}
	}
	find_resources(view);
}

void
cl_view_close(struct cl_view *view)
{
	CL_VEC_FREE(view->jobs);
	CL_VEC_FREE(view->used);
	free(view->capacity);
	free(view->capacity_hours);
}

/* A log does not say when a run was suspended, so that time is taken off its end. */
static cl_time
time_suspended(const struct cl_observed *run)
{
	if (run->start == CL_UNSET || run->end <= run->start || run->suspended <= 0)
		return 0;
	return CL_MIN(run->suspended, run->end - run->start);
}

static struct cl_course
observed_course(const struct cl_job *job)
{
	const struct cl_observed *seen = job->rare->observed;
	struct cl_course course = {
		job->submit, job->submit, CL_UNSET, CL_UNSET, CL_QUEUED, NULL, 0
	};

	if (!seen)
		return course;
	if (seen->eligible != CL_UNSET)
		course.eligible = seen->eligible;
	course.start = seen->start;
	course.end = seen->end;
	course.placement = seen->placement;
	course.suspended = time_suspended(seen);
	if (course.end == CL_UNSET && course.start != CL_UNSET && job->duration != CL_UNSET)
		course.end = cl_after(course.start, job->duration);
	if (course.start != CL_UNSET)
		course.state = CL_RUNNING;
	if (course.end == CL_UNSET)
		return course;
	if (strncasecmp(cl_name(seen->state), "cancel", 6) == 0 || course.start == CL_UNSET)
		course.state = CL_CANCELLED;
	else if (!seen->state || strcasecmp(cl_name(seen->state), "completed") == 0)
		course.state = CL_COMPLETED;
	else
		course.state = CL_FAILED;
	return course;
}

/* When the job was last free to start, as far as holds and dependencies go. */
static cl_time
eligible_time(const struct cl_view *view, const struct cl_job *job)
{
	cl_time time = job->submit;

	if (time == CL_UNSET || (job->hold && job->start == CL_UNSET))
		return CL_UNSET;
	CL_EACH (after, job->rare->after) {
		const struct cl_job *parent =
			after->job == CL_NONE ? NULL : &view->model->jobs.at[after->job];

		if (!parent)
			continue;
		if (job->start == CL_UNSET &&
		    (!cl_is_finished(parent) || (!after->any && parent->state != CL_COMPLETED)))
			return CL_UNSET;
		time = CL_MAX(time, parent->end);
	}
	if (job->rare->evictions.count && job->start == CL_UNSET)
		time = CL_MAX(time, job->rare->evictions.at[job->rare->evictions.count - 1].time);
	return time;
}

struct cl_course
cl_course_of(const struct cl_view *view, const struct cl_job *job)
{
	if (view->observed)
		return observed_course(job);
	return (struct cl_course){
		.submit = job->submit,
		.eligible = eligible_time(view, job),
		.start = job->state >= CL_RUNNING ? job->start : CL_UNSET,
		.end = cl_is_finished(job) ? job->end : CL_UNSET,
		.state = job->state,
		.placement = job->placement,
	};
}

static void
add_stint(cl_stints *stints, cl_time start, cl_time end, const struct cl_placement *placement,
          bool cut_short)
{
	if (start != CL_UNSET && end >= start)
		CL_PUSH(*stints, (struct cl_stint){ { start, end }, placement, cut_short });
}

/* Whether the evicted tasks are still in the job's placement: it ended with them, or they linger.
 */
static bool
is_in_placement(const struct cl_job *job, const struct cl_eviction *eviction)
{
	if (!job->placement || (job->start != CL_UNSET && eviction->time <= job->start) ||
	    job->state == CL_ASSIGNED)
		return false;
	CL_EACH (spot, *job->placement)
		if (spot->end != CL_UNSET)
			return true;
	return job->state == CL_EVICTING || job->state > CL_COMPLETED ||
	       cl_placement_tasks(job->placement) + cl_placement_tasks(eviction->placement) >
	               job->tasks;
}

void
cl_stints_of(const struct cl_view *view, const struct cl_job *job, cl_stints *stints)
{
	struct cl_course course = cl_course_of(view, job);

	stints->count = 0;
	if (view->observed && job->rare->observed)
		CL_EACH (run, job->rare->observed->earlier)
			add_stint(stints, run->start, run->end - time_suspended(run),
			          run->placement, true);
	CL_EACH (eviction, job->rare->evictions)
		if (!view->observed && eviction->time != CL_UNSET &&
		    !is_in_placement(job, eviction))
			add_stint(stints,
			          eviction->start != CL_UNSET
			                  ? eviction->start
			                  : eviction->time - CL_MAX(eviction->lost, 0),
			          eviction->time, eviction->placement, true);
	add_stint(stints, course.start,
	          course.state < CL_COMPLETED ? view->now : course.end - course.suspended,
	          course.placement, false);
}

double
cl_eligible_wait(const struct cl_view *view, const struct cl_course *course)
{
	cl_time until = course->start != CL_UNSET      ? course->start
	                : course->state <= CL_ASSIGNED ? view->now
	                                               : CL_UNSET;

	if (course->eligible == CL_UNSET || until < course->eligible)
		return NAN;
	return cl_seconds((struct cl_span){ course->eligible, until });
}

/* The thousandths of a device that a task takes by its profile or its bytes. */
static cl_qty
device_part(const struct cl_node *node, const struct cl_size *size, const struct cl_spot *spot,
            size_t resource)
{
	for (size_t i = 0; i < node->devices.count && i < CL_MAX_DEVICES; i++) {
		const struct cl_device *device = &node->devices.at[i];
		const struct cl_mig_profile *profile =
			device->mig ? cl_mig_profile(device->mig, size->device_profile) : NULL;

		if (device->resource != resource || (spot->devices && !(spot->devices >> i & 1)))
			continue;
		if (profile)
			return profile->compute * CL_UNIT / CL_MAX(device->mig->compute, 1);
		if (!size->device_profile && device->memory > 0)
			return (cl_qty)CL_MIN(
				(cl_sum)size->device_memory * CL_UNIT / device->memory, CL_UNIT);
	}
	return 0;
}

cl_sum
cl_spot_use(const struct cl_view *view, const struct cl_job *job,
            const struct cl_placement *placement, size_t index, size_t resource)
{
	const struct cl_spot *spot = &placement->at[index];
	const struct cl_size *size = job->size;
	cl_qty each = cl_amount_or(size->requests, resource, resource == CL_PODS ? CL_UNIT : 0);
	bool pays_node = index == 0 || spot[-1].node != spot->node;

	if (!each && (size->device_memory || size->device_profile))
		each = device_part(&view->model->nodes.at[spot->node], size, spot, resource);
	return (cl_sum)each * spot->tasks +
	       (pays_node ? cl_amount_or(size->node_requests, resource, 0) : 0);
}

cl_sum
cl_job_use(const struct cl_view *view, const struct cl_job *job,
           const struct cl_placement *placement, size_t resource)
{
	int32_t most = job->terms->max_per_node;
	cl_sum use = 0;

	if (!placement)
		return (cl_sum)job->tasks * cl_amount_or(job->size->requests, resource, 0) +
		       (cl_sum)(most ? (job->tasks - 1) / most + 1 : 1) *
		               cl_amount_or(job->size->node_requests, resource, 0);
	for (size_t i = 0; i < placement->count; i++)
		use += cl_spot_use(view, job, placement, i, resource);
	return use;
}

double
cl_spot_price(const struct cl_view *view, const struct cl_job *job,
              const struct cl_placement *placement, size_t index)
{
	const struct cl_spot *spot = &placement->at[index];
	const struct cl_node *node = &view->model->nodes.at[spot->node];
	double share = 0;

	if (node->price == CL_UNSET)
		return 0;
	if (job->terms->exclusive)
		share = index == 0 || spot[-1].node != spot->node;
	else
		CL_EACH (amount, node->capacity)
			if (amount->value > 0 && amount->resource != CL_PODS)
				share = fmax(share, (double)cl_spot_use(view, job, placement, index,
				                                        amount->resource) /
				                            (double)amount->value);
	return share * (double)node->price / CL_UNIT;
}

double
cl_node_hours(const struct cl_view *view, const struct cl_node *node)
{
	struct cl_span there = { CL_MAX(view->span.start, node->ready), view->span.end };

	if (node->retired != CL_UNSET)
		there.end = CL_MIN(there.end, node->retired);
	return node->removed ? 0 : fmax(cl_hours(there), 0);
}
