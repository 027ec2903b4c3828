#include "metrics/view.h"

#include <strings.h>

static bool
has_observed_run(const struct cl_job *job)
{
	return job->extra->observed && job->extra->observed->start != CL_UNSET;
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
		struct cl_job_times times = cl_job_times_of(view, job);
		cl_time first = times.submit != CL_UNSET ? times.submit : times.start;

		if (first != CL_UNSET)
			span.start = CL_MIN(span.start, first);
		if (view->observed && job->extra->observed)
			CL_EACH (run, job->extra->observed->earlier)
				if (run->start != CL_UNSET)
					span.start = CL_MIN(span.start, run->start);
		if (view->observed && times.state == CL_RUNNING && job->duration != CL_UNSET)
			span.end = CL_MAX(span.end, cl_after(times.start, job->duration));
		if (times.start != CL_UNSET) {
			span.start = CL_MIN(span.start, times.start);
			span.end = CL_MAX(span.end, CL_MAX(times.start, times.end));
			unfinished |= times.end == CL_UNSET;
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
	bool *used = cl_calloc(view->resources, sizeof(*used)), parts = false;

	CL_EACH (job, view->model->jobs) {
		CL_EACH (amount, job->request->requests)
			used[amount->resource] |= amount->value > 0;
		CL_EACH (amount, job->request->node_requests)
			used[amount->resource] |= amount->value > 0;
		parts |= job->request->device_memory || job->request->device_profile ||
		         job->request->claims.count;
		CL_EACH (claim, job->request->claims)
			if (claim->shared && job->placement &&
			    (view->over_time || cl_is_placed(job)) &&
			    !cl_map_get(&view->payers, claim->name))
				*cl_map_put(&view->payers, claim->name) = job->name;
	}
	for (cl_id resource = 0; resource < view->resources; resource++) {
		bool offered = view->capacity[resource] > 0;

		used[resource] |= offered && parts && cl_resource_is_device(resource);
		used[resource] |= offered && !view->over_time &&
		                  (resource <= CL_MEMORY || cl_resource_is_device(resource));
	}
	for (cl_id resource = 0; resource < view->resources; resource++) {
		cl_id plain = cl_resource_supertype(resource);

		used[resource] |= view->over_time && view->capacity[resource] > 0 &&
		                  plain != CL_NONE && used[plain];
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

static void
count_capacity_hours(struct cl_view *view)
{
	view->capacity_hours = cl_calloc(view->resources, sizeof(*view->capacity_hours));
	CL_EACH (node, view->model->nodes)
		CL_EACH (amount, node->capacity)
			if (!node->down || view->over_time)
				view->capacity_hours[amount->resource] +=
					(double)amount->value / CL_UNIT * cl_node_hours(view, node);
}

void
cl_view_open(struct cl_view *view, const struct cl_model *model, const struct cl_selector *jobs,
             bool observed)
{
	*view = (struct cl_view){ .model = model,
		                  .now = cl_model_now(model),
		                  .window = { CL_UNSET, CL_FOREVER },
		                  .terms = cl_terms_of(model),
		                  .resources = cl_resource_count() };
	for (cl_id id = 0; id < model->jobs.count; id++) {
		struct cl_subject subject = cl_job_subject(&model->jobs.at[id]);

		if (!model->jobs.at[id].removed && cl_selects(jobs, &subject))
			CL_PUSH(view->jobs, id);
	}
	choose_mode(view, observed);
	find_span(view);
	view->capacity = cl_calloc(view->resources, sizeof(*view->capacity));
	count_capacity_hours(view);
	CL_EACH (node, model->nodes) {
		if (!node->removed)
			CL_PUSH(view->nodes, (cl_id)(node - model->nodes.at));
		if (node->removed || (node->down && !view->over_time))
			continue;
		view->priced |= node->price != CL_UNSET;
		view->price += (double)CL_MAX(node->price, 0) / CL_UNIT;
		CL_EACH (amount, node->capacity)
			view->capacity[amount->resource] += amount->value;
	}
	find_resources(view);
}

void
cl_view_close(struct cl_view *view)
{
	CL_VEC_FREE(view->jobs);
	CL_VEC_FREE(view->nodes);
	CL_VEC_FREE(view->used);
	cl_map_free(&view->payers);
	CL_FREE_ALL(view->capacity, view->capacity_hours);
}

struct cl_view
cl_view_during(const struct cl_view *view, struct cl_span window)
{
	struct cl_view part = *view;

	part.window = (struct cl_span){ CL_MAX(window.start, view->window.start),
		                        CL_MIN(window.end, view->window.end) };
	part.span = (struct cl_span){ CL_MAX(window.start, view->span.start),
		                      CL_MIN(window.end, view->span.end) };
	count_capacity_hours(&part);
	return part;
}

struct cl_span
cl_job_presence(const struct cl_view *view, const struct cl_job *job)
{
	struct cl_job_times times = cl_job_times_of(view, job);
	cl_time first = times.submit != CL_UNSET  ? times.submit
	                : times.start != CL_UNSET ? times.start
	                                          : times.end;

	if (view->observed && job->extra->observed)
		CL_EACH (run, job->extra->observed->earlier)
			if (run->start != CL_UNSET)
				first = CL_MIN(first, run->start);
	if (first == CL_UNSET)
		return (struct cl_span){ first, first };
	return (struct cl_span){ first, CL_MAX(first, times.state < CL_COMPLETED ? view->now
		                                                                 : times.end) };
}

bool
cl_arrived_in(const struct cl_view *view, const struct cl_job *job, struct cl_span window)
{
	if (window.start == CL_UNSET && window.end == CL_FOREVER)
		return true;
	cl_time time = cl_job_presence(view, job).start;

	return time >= window.start && time < window.end;
}

static bool
was_there(const struct cl_view *view, const struct cl_job *job)
{
	return cl_arrived_in(view, job, view->window) ||
	       cl_overlap(cl_job_presence(view, job), view->window);
}

bool
cl_is_dated(cl_time time)
{
	struct cl_text text = { 0 };

	cl_text_time(&text, time);
	bool dated = text.at[text.count - 1] == 'Z';

	cl_text_free(&text);
	return dated;
}

static int
refuse_window(struct cl_span whole, const char *fault, struct cl_error *err)
{
	struct cl_text covered = { 0 };

	cl_text_time(&covered, whole.start);
	cl_text_puts(&covered, " to ");
	cl_text_time(&covered, whole.end);
	cl_error_set(err, "--from and --until %s; the input runs from %s", fault, covered.at);
	cl_text_free(&covered);
	return -1;
}

int
cl_check_window_clock(struct cl_span whole, struct cl_span window, struct cl_error *err)
{
	if (cl_is_dated(whole.start) || cl_is_dated(whole.end) ||
	    (!cl_is_dated(window.start) && !cl_is_dated(window.end)))
		return 0;
	return refuse_window(whole, "need seconds, as this log counts from its own start", err);
}

int
cl_view_narrow(struct cl_view *view, struct cl_span window, struct cl_error *err)
{
	struct cl_span whole = view->span;

	if (window.start == CL_UNSET && window.end == CL_UNSET)
		return 0;
	if (!view->over_time)
		return cl_error_set(
			err, "--from and --until need a log or a replay, and this is a snapshot");
	if (cl_check_window_clock(whole, window, err) < 0)
		return -1;
	view->window =
		(struct cl_span){ window.start, window.end == CL_UNSET ? CL_FOREVER : window.end };
	view->span.start = window.start == CL_UNSET ? whole.start : window.start;
	view->span.end = window.end == CL_UNSET ? whole.end : window.end;
	if (view->span.start < view->span.end && view->span.start <= whole.end &&
	    view->span.end > whole.start) {
		free(view->capacity_hours);
		count_capacity_hours(view);
		CL_KEEP_IF(id, view->jobs, was_there(view, cl_view_job(view, *id)));
		return 0;
	}
	return refuse_window(whole, "leave no time to report on", err);
}

/* A log does not say when a run was suspended, so that time is taken off its end. */
static cl_time
time_suspended(const struct cl_observed *run)
{
	if (run->start == CL_UNSET || run->end <= run->start || run->suspended <= 0)
		return 0;
	return CL_MIN(run->suspended, run->end - run->start);
}

/* Its duration is then only the time that it had run when the log was written. */
static bool
was_still_running(const struct cl_observed *run)
{
	return strcasecmp(cl_name(run->state), "running") == 0 ||
	       strcasecmp(cl_name(run->state), "suspended") == 0;
}

static struct cl_job_times
observed_job_times(const struct cl_job *job)
{
	const struct cl_observed *seen = job->extra->observed;
	struct cl_job_times times = { job->submit, job->submit, CL_UNSET, CL_UNSET,
		                      CL_QUEUED,   NULL,        0 };

	if (!seen)
		return times;
	if (seen->eligible != CL_UNSET)
		times.eligible = seen->eligible;
	times.start = seen->start;
	times.end = seen->end;
	times.placement = seen->placement;
	times.suspended = time_suspended(seen);
	if (times.end == CL_UNSET && times.start != CL_UNSET && job->duration != CL_UNSET &&
	    !was_still_running(seen))
		times.end = cl_after(times.start, job->duration);
	if (times.start != CL_UNSET)
		times.state = CL_RUNNING;
	if (times.end == CL_UNSET)
		return times;
	if (strncasecmp(cl_name(seen->state), "cancel", 6) == 0 || times.start == CL_UNSET)
		times.state = CL_CANCELLED;
	else if (!seen->state || strcasecmp(cl_name(seen->state), "completed") == 0)
		times.state = CL_COMPLETED;
	else
		times.state = CL_FAILED;
	return times;
}

/* When the job was last free to start, as far as holds and dependencies go. */
static cl_time
eligible_time(const struct cl_view *view, const struct cl_job *job)
{
	cl_time time = job->submit;

	if (time == CL_UNSET || (job->hold && job->start == CL_UNSET))
		return CL_UNSET;
	CL_EACH (after, job->extra->after) {
		const struct cl_job *parent =
			after->job == CL_NONE ? NULL : &view->model->jobs.at[after->job];

		if (!parent)
			continue;
		if (job->start == CL_UNSET &&
		    (!cl_is_finished(parent) || (!after->any && parent->state != CL_COMPLETED)))
			return CL_UNSET;
		time = CL_MAX(time, parent->end);
	}
	if (job->extra->evictions.count && job->start == CL_UNSET)
		time = CL_MAX(time, job->extra->evictions.at[job->extra->evictions.count - 1].time);
	return time;
}

struct cl_job_times
cl_job_times_of(const struct cl_view *view, const struct cl_job *job)
{
	struct cl_job_times times =
		view->observed ? observed_job_times(job) : cl_scheduled_times(job);

	if (!view->observed)
		times.eligible = eligible_time(view, job);
	return times;
}

struct cl_job_times
cl_scheduled_times(const struct cl_job *job)
{
	return (struct cl_job_times){
		.submit = job->submit,
		.eligible = job->submit,
		.start = job->state >= CL_RUNNING ? job->start : CL_UNSET,
		.end = cl_is_finished(job) ? job->end : CL_UNSET,
		.state = job->state,
		.placement = job->placement,
	};
}

static void
add_run(cl_job_runs *runs, cl_time start, cl_time end, const struct cl_placement *placement,
        bool cut_short)
{
	if (start != CL_UNSET && end >= start)
		CL_PUSH(*runs, (struct cl_job_run){ { start, end }, placement, cut_short });
}

/* Whether the evicted tasks are still in its placement: it ended with them, or they linger. */
static bool
is_in_placement(const struct cl_job *job, const struct cl_eviction *eviction)
{
	if (!job->placement || (job->start != CL_UNSET && eviction->time <= cl_held_since(job)) ||
	    job->state == CL_ASSIGNED)
		return false;
	if (CL_ANY(entry, *job->placement, entry->end != CL_UNSET))
		return true;
	return job->state == CL_EVICTING || job->state > CL_COMPLETED ||
	       cl_placement_tasks(job->placement) + cl_placement_tasks(eviction->placement) >
	               job->tasks;
}

void
cl_job_runs_of(const struct cl_view *view, const struct cl_job *job, cl_job_runs *runs)
{
	struct cl_job_times times = cl_job_times_of(view, job);

	runs->count = 0;
	if (view->observed && job->extra->observed)
		CL_EACH (run, job->extra->observed->earlier)
			add_run(runs, run->start, run->end - time_suspended(run), run->placement,
			        true);
	CL_EACH (eviction, job->extra->evictions)
		if (!view->observed && eviction->time != CL_UNSET &&
		    !is_in_placement(job, eviction))
			add_run(runs,
			        eviction->start != CL_UNSET
			                ? eviction->start
			                : eviction->time - CL_MAX(eviction->lost, 0),
			        eviction->time, eviction->placement, true);
	add_run(runs, view->observed || times.start == CL_UNSET ? times.start : cl_held_since(job),
	        times.state < CL_COMPLETED ? view->now : times.end - times.suspended,
	        times.placement, false);
	CL_EACH (run, *runs)
		run->when = (struct cl_span){ CL_MAX(run->when.start, view->window.start),
			                      CL_MIN(run->when.end, view->window.end) };
	CL_KEEP_IF(run, *runs, run->when.start <= run->when.end);
}

double
cl_eligible_wait(const struct cl_view *view, const struct cl_job_times *times)
{
	cl_time until = times->start != CL_UNSET      ? times->start
	                : times->state <= CL_ASSIGNED ? view->now
	                                              : CL_UNSET;

	if (times->eligible == CL_UNSET || until < times->eligible)
		return NAN;
	return cl_seconds((struct cl_span){ times->eligible, until });
}

/* The thousandths of a device that a task takes by its profile or its bytes. */
static cl_qty
device_part(const struct cl_node *node, const struct cl_request *request,
            const struct cl_placement_entry *entry, size_t resource)
{
	for (size_t i = 0; i < node->devices.count && i < CL_MAX_DEVICES; i++) {
		const struct cl_device *device = &node->devices.at[i];
		const struct cl_mig_profile *profile =
			device->mig ? cl_mig_profile(device->mig, request->device_profile) : NULL;

		if (device->resource != resource || (entry->devices && !(entry->devices >> i & 1)))
			continue;
		if (profile)
			return profile->compute * CL_UNIT / CL_MAX(device->mig->compute, 1);
		if (!request->device_profile && device->memory > 0)
			return (cl_qty)CL_MIN(
				(cl_sum)request->device_memory * CL_UNIT / device->memory, CL_UNIT);
	}
	return 0;
}

static bool
asks_for(const struct cl_request *request, size_t resource)
{
	return cl_amount_or(request->requests, resource, 0) > 0 ||
	       cl_amount_or(request->node_requests, resource, 0) > 0;
}

/* How many of a type the log says that a job got, where it asked for any. */
static cl_qty
given_of_type(const struct cl_job *job, size_t type)
{
	cl_sym key = job->extra->slurm.count ? cl_sym_find(cl_resource_name(type)) : 0;
	double count = key ? strtod(cl_name(cl_label_value(job->extra->slurm, key)), NULL) : 0;

	return count > 0 && count < INT32_MAX ? (cl_qty)count : 0;
}

/*
 * The part of an untyped use that was of this type: by what the log says that the job got of the
 * node's types, or else by what the node has. With no node, the log alone says.
 */
static cl_sum
part_of_type(const struct cl_view *view, const struct cl_job *job, const struct cl_node *node,
             size_t type, cl_sum use)
{
	cl_id plain = cl_resource_supertype(type);
	cl_sum given = 0, own = 0;

	for (cl_id each = 0; each < view->resources; each++) {
		if (cl_resource_supertype(each) != plain)
			continue;
		if (asks_for(job->request, each))
			return 0;
		if (view->observed && (!node || cl_amount_or(node->capacity, each, 0) > 0)) {
			given += given_of_type(job, each);
			own += each == type ? given_of_type(job, each) : 0;
		}
	}
	if (given > 0)
		return use * own / given;
	return node ? use * cl_amount_or(node->capacity, type, 0) /
	                       CL_MAX(cl_amount_or(node->capacity, plain, 0), 1)
	            : 0;
}

/* The resource under which the job asks for this one, which is itself unless it names no type. */
static size_t
asked_as(const struct cl_view *view, const struct cl_job *job, size_t resource)
{
	cl_id plain = view->over_time ? cl_resource_supertype(resource) : CL_NONE;

	return plain == CL_NONE || asks_for(job->request, resource) ? resource : plain;
}

/* What a task has of a resource through its own claims, or through the shared ones that it pays
 * for. */
static cl_qty
claimed(const struct cl_view *view, const struct cl_job *job,
        const struct cl_placement_entry *entry, size_t resource, bool shared)
{
	cl_qty sum = 0;

	if (!entry->grants)
		return shared ? 0
		              : cl_amount_or(cl_least_claimed(job->request->claims), resource, 0);
	CL_EACH (grant, *entry->grants) {
		const struct cl_pool_device *device = cl_device_taken(
			view->model->nodes.at[entry->node].pools, job->request->claims, grant);
		const uint64_t *payer = cl_map_get(&view->payers, grant->claim);

		if (device && device->resource == resource &&
		    cl_is_of_shared_claim(job->request, grant) == shared &&
		    (!shared || (payer && *payer == job->name)))
			sum += CL_UNIT;
	}
	return sum;
}

static cl_sum
entry_request(const struct cl_view *view, const struct cl_job *job,
              const struct cl_placement *placement, size_t index, size_t resource)
{
	const struct cl_placement_entry *entry = &placement->at[index];
	const struct cl_request *request = job->request;
	cl_qty each = cl_amount_or(request->requests, resource, resource == CL_PODS ? CL_UNIT : 0);
	bool pays_node = index == 0 || entry[-1].node != entry->node;

	if (!each && (request->device_memory || request->device_profile))
		each = device_part(&view->model->nodes.at[entry->node], request, entry, resource);
	if (request->claims.count)
		each += claimed(view, job, entry, resource, false);
	return (cl_sum)each * entry->tasks +
	       (request->claims.count && pays_node ? claimed(view, job, entry, resource, true)
	                                           : 0) +
	       (pays_node ? cl_amount_or(request->node_requests, resource, 0) : 0);
}

cl_sum
cl_entry_use(const struct cl_view *view, const struct cl_job *job,
             const struct cl_placement *placement, size_t index, size_t resource)
{
	size_t asked = asked_as(view, job, resource);
	cl_sum use = entry_request(view, job, placement, index, asked);

	return asked == resource
	               ? use
	               : part_of_type(view, job, &view->model->nodes.at[placement->at[index].node],
	                              resource, use);
}

cl_sum
cl_job_use(const struct cl_view *view, const struct cl_job *job,
           const struct cl_placement *placement, size_t resource)
{
	int32_t most = job->constraints->max_per_node;
	cl_sum use = 0;

	if (!placement) {
		size_t asked = asked_as(view, job, resource);

		use = (cl_sum)job->tasks *
		              (cl_amount_or(job->request->requests, asked, 0) +
		               cl_amount_or(cl_least_claimed(job->request->claims), asked, 0)) +
		      (cl_sum)(most ? (job->tasks - 1) / most + 1 : 1) *
		              cl_amount_or(job->request->node_requests, asked, 0);
		return asked == resource ? use : part_of_type(view, job, NULL, resource, use);
	}
	for (size_t i = 0; i < placement->count; i++)
		use += cl_entry_use(view, job, placement, i, resource);
	return use;
}

/* The part of what the job has of a resource, in that placement, that it uses. */
static double
part_used(const struct cl_view *view, const struct cl_job *job,
          const struct cl_placement *placement, size_t resource)
{
	cl_id plain = cl_resource_supertype(resource);
	size_t measured = plain == CL_NONE ? resource : plain;
	cl_qty usage = cl_amount_or(job->lifecycle->usage, measured, CL_UNSET);
	cl_sum tasks = placement ? cl_placement_tasks(placement) : job->tasks;

	return usage == CL_UNSET
	               ? 1
	               : fmin(cl_ratio(tasks * usage, cl_job_use(view, job, placement, measured)),
	                      1);
}

static double
entry_share(const struct cl_view *view, const struct cl_job *job,
            const struct cl_placement *placement, size_t index, size_t resource)
{
	const struct cl_node *node = &view->model->nodes.at[placement->at[index].node];

	return fmax(cl_ratio(cl_entry_use(view, job, placement, index, resource),
	                     cl_amount_or(node->capacity, resource, 0)),
	            0);
}

/* parts, which may be NULL, scales each of the view's resources. */
static double
entry_price(const struct cl_view *view, const struct cl_job *job,
            const struct cl_placement *placement, size_t index, const double *parts)
{
	const struct cl_placement_entry *entry = &placement->at[index];
	double share = 0;

	if (job->constraints->exclusive && !parts)
		share = index == 0 || entry[-1].node != entry->node;
	else
		for (size_t i = 0; i < view->used.count; i++)
			share = fmax(share,
			             entry_share(view, job, placement, index, view->used.at[i]) *
			                     (parts ? parts[i] : 1));
	return share * (double)CL_MAX(view->model->nodes.at[entry->node].price, 0) / CL_UNIT;
}

double
cl_entry_price(const struct cl_view *view, const struct cl_job *job,
               const struct cl_placement *placement, size_t index)
{
	return view->priced ? entry_price(view, job, placement, index, NULL) : 0;
}

double
cl_job_price(const struct cl_view *view, const struct cl_job *job,
             const struct cl_placement *placement, bool as_used)
{
	if (!view->priced)
		return 0;
	double *parts = as_used ? cl_calloc(view->used.count + 1, sizeof(*parts)) : NULL, price = 0;

	for (size_t i = 0; parts && i < view->used.count; i++)
		parts[i] = part_used(view, job, placement, view->used.at[i]);
	for (size_t i = 0; placement && i < placement->count; i++)
		price += entry_price(view, job, placement, i, parts);
	for (size_t i = 0; !placement && view->over_time && i < view->used.count; i++)
		price = fmax(price, view->price * (parts ? parts[i] : 1) *
		                            cl_ratio(cl_job_use(view, job, NULL, view->used.at[i]),
		                                     view->capacity[view->used.at[i]]));
	free(parts);
	return price;
}

double
cl_node_hours(const struct cl_view *view, const struct cl_node *node)
{
	struct cl_span there = { CL_MAX(view->span.start, node->ready), view->span.end };

	if (node->retired != CL_UNSET)
		there.end = CL_MIN(there.end, node->retired);
	return node->removed ? 0 : fmax(cl_hours(there), 0);
}
