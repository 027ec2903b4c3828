/* Requests that follow each job's own usage, or change by a share. */
#include "base/clock.h"
#include "base/map.h"
#include "base/quantity.h"
#include "edit/actions.h"
#include "import/slurm/keys.h"
#include "model/terms.h"

enum { EVERY_RESOURCE = CL_MAX_RESOURCES, TIME_LIMIT };

#define WHOLE (100 * CL_UNIT)

/* The new amount is the old one, or the usage, times percent, plus extra. */
struct sizing {
	cl_id resource;
	bool of_usage;
	cl_qty percent, extra;
};

struct resizing {
	struct cl_editor *editor;
	CL_VEC(struct sizing) sizings;
	bool is_slurms; /* CPUs, MiB and minutes are whole */
	bool may_grow;
	struct cl_map families; /* index + 1 in peaks */
	CL_VEC(cl_amounts) peaks;
};

static bool
is_relative(const char *value)
{
	return cl_starts_with(value, "usage") || strchr(value, '%');
}

static int
parse_percent(const char *text, cl_qty *percent, struct cl_error *err)
{
	size_t size = strcspn(text, "%");

	if (strcmp(text + size, "%") != 0 || size != strspn(text, "0123456789.") ||
	    cl_quantity_parse(cl_name(cl_intern_bytes(text, size)), 0, percent, err) < 0 ||
	    *percent > 1000 * WHOLE)
		return cl_error_set(err, "expected a share such as 50%%, usage, or usage+20%%");
	return 0;
}

/* "50%", "usage", "usage+20%" or "usage+1Gi". */
static int
parse_value(const char *value, struct sizing *sizing, struct cl_error *err)
{
	sizing->percent = WHOLE;
	sizing->of_usage = cl_starts_with(value, "usage+") || !strcmp(value, "usage");
	if (!sizing->of_usage)
		return parse_percent(value, &sizing->percent, err);
	if (!(value = strchr(value, '+')))
		return 0;
	if (!strchr(++value, '%') && sizing->resource != EVERY_RESOURCE)
		return sizing->resource == TIME_LIMIT
		               ? cl_duration_parse(value, &sizing->extra, err)
		               : cl_quantity_parse(value, 0, &sizing->extra, err);
	if (parse_percent(value, &sizing->percent, err) < 0)
		return -1;
	sizing->percent += WHOLE;
	return 0;
}

static int
parse_sizing(struct resizing *resizing, const char *item, struct cl_error *err)
{
	const char *value = strrchr(item, '=');
	struct sizing sizing = { .resource = EVERY_RESOURCE };

	if (value) {
		const char *name =
			cl_name(cl_model_alias(resizing->editor->ledger->model,
		                               cl_intern_bytes(item, (size_t)(value - item))));

		sizing.resource = strcmp(name, "time_limit") ? cl_resource_find(name) : TIME_LIMIT;
		if (sizing.resource == CL_NONE)
			return cl_error_set(err, "%s: no record has that resource", item);
	}
	if (parse_value(value ? value + 1 : item, &sizing, err) < 0)
		return cl_error_prefix(err, "%s", item);
	CL_PUSH(resizing->sizings, sizing);
	return 0;
}

static void
find_peaks(struct resizing *resizing, const struct cl_model *model)
{
	CL_EACH (job, model->jobs) {
		if (!job->lifecycle->usage.count || !cl_family_of(job))
			continue;
		uint64_t *number = cl_map_put(&resizing->families, cl_family_of(job));

		if (!*number) {
			CL_PUSH(resizing->peaks, (cl_amounts){ 0 });
			*number = resizing->peaks.count;
		}
		cl_amounts *peak = &resizing->peaks.at[*number - 1];

		CL_EACH (used, job->lifecycle->usage)
			if (used->value > cl_amount_or(*peak, used->resource, -1))
				*peak = cl_amounts_with(*peak, used->resource, used->value);
	}
}

/* Requests are changed in a workload's template, so a pod that waits follows those that run. */
static cl_amounts
usage_of(const struct resizing *resizing, const struct cl_job *job)
{
	const uint64_t *number = job->lifecycle->usage.count
	                                 ? NULL
	                                 : cl_map_get(&resizing->families, cl_family_of(job));

	return number ? resizing->peaks.at[*number - 1] : job->lifecycle->usage;
}

/* Rounded up to a step, and at least one: a request of nothing would mean something else. */
static cl_qty
apply(const struct sizing *sizing, cl_sum base, cl_qty step)
{
	cl_sum steps = (base * sizing->percent + (cl_sum)sizing->extra * WHOLE +
	                (cl_sum)step * WHOLE - 1) /
	               WHOLE / step;

	return (cl_qty)CL_MIN(CL_MAX(steps, sizing->percent > 0), (CL_UNLIMITED - 1) / step) * step;
}

static cl_qty
step_of(const struct resizing *resizing, size_t resource, cl_qty before)
{
	if (resource == CL_MEMORY && resizing->is_slurms)
		return CL_UNIT << 20;
	return (resource == CL_CPU ? resizing->is_slurms : before == 0 || before % CL_UNIT == 0)
	               ? CL_UNIT
	               : 1;
}

/* The sizing of that resource, of which one that names it goes first; or NULL. */
static const struct sizing *
sizing_of(const struct resizing *resizing, cl_id resource)
{
	const struct sizing *own = CL_FIND(each, resizing->sizings, each->resource == resource);

	return own || resource == TIME_LIMIT
	               ? own
	               : CL_FIND(each, resizing->sizings, each->resource == EVERY_RESOURCE);
}

/* Usage is for each task, even of what the job takes once on each node. */
static void
resize_amount(const struct resizing *resizing, const struct cl_job *job, struct cl_request *request,
              cl_id resource)
{
	const struct sizing *sizing = sizing_of(resizing, resource);
	bool by_node = !cl_amount_or(job->request->requests, resource, 0) &&
	               cl_amount_or(job->request->node_requests, resource, 0);
	cl_qty before = cl_amount_or(by_node ? job->request->node_requests : job->request->requests,
	                             resource, 0);
	cl_qty used = cl_amount_or(usage_of(resizing, job), resource, CL_UNSET);
	cl_qty limit = cl_amount_or(job->lifecycle->limits, resource, 0);
	cl_amounts *amounts = by_node ? &request->node_requests : &request->requests;

	if (!sizing || (sizing->of_usage ? used == CL_UNSET : !before) ||
	    (!before && resource > CL_MEMORY))
		return;
	cl_sum base = !sizing->of_usage ? before
	              : by_node ? (cl_sum)used * job->tasks / CL_MAX(cl_slurm_job_nodes(job), 1)
	                        : used;
	cl_qty step = step_of(resizing, resource, before), after = apply(sizing, base, step);

	if (cl_resource_is_device(resource) && after > CL_UNIT)
		after = apply(sizing, base, CL_UNIT);
	/* Slurm allows no more than was asked for, and Kubernetes no request above the limit. */
	if (sizing->of_usage && (resizing->is_slurms || resource > CL_MEMORY))
		after = CL_MIN(after, before ? before : after);
	if (limit > 0 && !by_node)
		after = CL_MIN(after, CL_MAX(limit, before));
	if (after < before || (after > before && resizing->may_grow))
		*amounts = cl_amounts_with_twin(*amounts, resource, after);
}

/* A limit that a job reached says nothing of what it needed, so usage never raises one. */
static cl_time
new_time_limit(const struct resizing *resizing, const struct cl_job *job)
{
	const struct sizing *sizing = sizing_of(resizing, TIME_LIMIT);

	if (!sizing ||
	    (sizing->of_usage ? job->duration == CL_UNSET : job->time_limit == CL_FOREVER))
		return job->time_limit;
	cl_time after = apply(sizing, sizing->of_usage ? job->duration : job->time_limit,
	                      (resizing->is_slurms ? 60 : 1) * CL_SECOND);

	return sizing->of_usage ? CL_MIN(after, job->time_limit) : after;
}

static struct cl_job
resized(const struct resizing *resizing, const struct cl_job *job)
{
	struct cl_job copy = *job;
	struct cl_request request = *job->request;
	struct cl_constraints constraints = *job->constraints;
	const cl_amounts lists[] = { request.requests, request.node_requests,
		                     usage_of(resizing, job) };

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		CL_EACH (amount, lists[i])
			resize_amount(resizing, job, &request, (cl_id)amount->resource);
	copy.owns_extra = false;
	copy.request = cl_request_share(request);
	copy.time_limit = new_time_limit(resizing, job);
	if (copy.request != job->request)
		cl_forget_pod_requests(&constraints);
	copy.constraints = cl_constraints_share(constraints);
	return copy;
}

static void
add_freed(struct cl_editor *editor, const struct cl_job *job, int sign)
{
	const cl_amounts lists[] = { job->request->requests, job->request->node_requests };

	for (size_t i = 0; i < CL_COUNT(lists); i++)
		CL_EACH (amount, lists[i]) {
			cl_sum sum = cl_amount_or(editor->freed, amount->resource, 0) +
			             (cl_sum)sign * amount->value *
			                     (i ? cl_slurm_job_nodes(job) : job->tasks);

			editor->freed = cl_amounts_with(
				editor->freed, amount->resource,
				sum ? (cl_qty)CL_MAX(CL_MIN(sum, CL_UNLIMITED), -CL_UNLIMITED)
				    : CL_UNSET);
		}
}

/* Every job shrinks before any grows, so that those that grow find the room. */
static void
resize_chosen(struct resizing *resizing)
{
	struct cl_editor *editor = resizing->editor;
	CL_VEC(struct cl_job) growing = { 0 };
	int64_t changed = editor->changed;

	CL_EACH (id, editor->chosen) {
		const struct cl_job job = *cl_job_at(editor->ledger, *id);

		resizing->may_grow = true;
		struct cl_job after = resized(resizing, &job);

		if (cl_is_finished(&job) ||
		    (after.request == job.request && after.time_limit == job.time_limit))
			continue;
		resizing->may_grow = false;
		struct cl_job smaller = resized(resizing, &job);

		changed++;
		if (cl_is_placed(&job)) {
			add_freed(editor, &job, 1);
			add_freed(editor, &after, -1);
		}
		if (smaller.request != after.request)
			CL_PUSH(growing, after);
		cl_replace_job(editor, *id, &smaller);
	}
	CL_EACH (job, growing)
		cl_replace_job(editor, cl_model_find(editor->ledger->model, CL_KIND_JOB, job->name),
		               job);
	editor->changed = changed;
	CL_VEC_FREE(growing);
}

static bool
is_measured(const struct resizing *resizing, const struct cl_job *job)
{
	return CL_ANY(sizing, resizing->sizings,
	              !sizing->of_usage ||
	                      (sizing->resource == TIME_LIMIT ? job->duration != CL_UNSET
	                       : sizing->resource == EVERY_RESOURCE
	                               ? usage_of(resizing, job).count > 0
	                               : cl_amount_or(usage_of(resizing, job), sizing->resource,
	                                              CL_UNSET) != CL_UNSET));
}

static int
resize(struct resizing *resizing, struct cl_error *err)
{
	struct cl_editor *editor = resizing->editor;
	struct cl_terms terms = cl_terms_of(editor->ledger->model);
	int64_t live = 0, unknown = 0;

	if (editor->kind != CL_KIND_JOB && !editor->idle) {
		editor->kind = CL_KIND_JOB;
		editor->flavor = 0;
		editor->chosen.count = 0;
		for (cl_id id = 0; id < editor->ledger->model->jobs.count; id++)
			if (!cl_job_at(editor->ledger, id)->removed)
				CL_PUSH(editor->chosen, id);
	}
	if (cl_need_chosen(editor, CL_KIND_JOB, err) < 0)
		return -1;
	find_peaks(resizing, editor->ledger->model);
	CL_EACH (id, editor->chosen)
		if (!cl_is_finished(cl_job_at(editor->ledger, *id))) {
			live++;
			unknown += !is_measured(resizing, cl_job_at(editor->ledger, *id));
		}
	if (unknown && unknown == live)
		return cl_error_set(
			err, "that usage is known of no %s; %s", terms.job,
			terms.system == CL_SLURM ? "run sacct without -X, and with the columns "
						   "TotalCPU, NTasks, MaxRSS and TRESUsageInTot"
			: terms.system == CL_KUBERNETES ? "add the output of kubectl top pods -A"
							: "see usage in clsched(5)");
	if (unknown && editor->notes)
		cl_tell(editor->notes,
		        "%lld of %lld %ss left as they are, since their usage is not known",
		        (long long)unknown, (long long)live, terms.job);
	resizing->is_slurms = terms.system == CL_SLURM;
	resize_chosen(resizing);
	return 0;
}

int
cl_edit_request(struct cl_editor *editor, const char *list, struct cl_error *err)
{
	struct resizing resizing = { .editor = editor };
	struct cl_text item = { 0 }, plain = { 0 };
	int status = 0;

	while (status == 0 && cl_next_item(&list, &item))
		if (is_relative(strrchr(item.at, '=') ? strrchr(item.at, '=') + 1 : item.at))
			status = parse_sizing(&resizing, item.at, err);
		else
			cl_text_printf(&plain, "%s%s", plain.count ? "," : "", item.at);
	if (status == 0 && (plain.count || !resizing.sizings.count))
		status = cl_edit_amounts(editor, cl_text_string(&plain), err);
	if (status == 0 && resizing.sizings.count)
		status = resize(&resizing, err);
	cl_text_free(&item);
	cl_text_free(&plain);
	CL_FREE_ALL(resizing.sizings.at, resizing.peaks.at);
	cl_map_free(&resizing.families);
	return status;
}
