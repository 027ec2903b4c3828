/* The keys that --by can group jobs by, and how each is read from a job. */
#include <ctype.h>
#include <inttypes.h>

#include "base/quantity.h"
#include "metrics/groups.h"

enum key {
	NAME,
	JOB,
	TENANT,
	USER,
	NAMESPACE,
	FLAVOR,
	GANG,
	STATE,
	REASON,
	PRIORITY,
	TASKS,
	ATTEMPT,
	TIME_LIMIT,
	INTERRUPT,
	SIZE,
	QOS_CLASS,
	WORKLOAD,
	ARRAY,
	REQUEST,
	SLURM
};

const char *const cl_job_key_names[] = {
	"name",  "job",       "tenant",   "user",  "namespace", "flavor",     "gang",
	"state", "reason",    "priority", "tasks", "attempt",   "time_limit", "interrupt",
	"size",  "qos_class", "workload", "array", "requests.", "slurm.",     NULL
};

int
cl_job_key_find(const char *name)
{
	name += *name == '@';
	for (int i = 0; cl_job_key_names[i]; i++) {
		const char *key = cl_job_key_names[i];
		size_t length = strlen(key);

		if (cl_starts_with(name, key) && (name[length] != '\0') == (key[length - 1] == '.'))
			return i;
	}
	return -1;
}

static double
add_word(struct cl_text *text, const char *word, double order)
{
	cl_text_puts(text, word);
	return order;
}

static double
add_number(struct cl_text *text, cl_sum thousandths)
{
	cl_text_thousandths(text, thousandths);
	return (double)thousandths;
}

/* Classes of 1, 2-4, 5-16 and so on, of devices if the job takes any, else of cores or tasks. */
static double
add_size_class(struct cl_text *text, const struct cl_view *view, const struct cl_job *job)
{
	cl_id device = job->request->device_resource;
	cl_sum size = device == CL_NONE ? 0 : cl_job_use(view, job, NULL, device);
	const char *unit = "gpu";
	int64_t top = 1;
	double order = 100;

	if (!size) {
		size = cl_job_use(view, job, NULL, CL_CPU);
		unit = size ? "cpu" : "tasks";
		order = size ? 50 : 0;
		size = size ? size : job->tasks * CL_UNIT;
	}
	for (; (cl_sum)top * CL_UNIT < size && top < INT64_MAX / 4; top *= 4)
		order++;
	if (top == 1)
		cl_text_printf(text, "up to 1 %s", strcmp(unit, "tasks") ? unit : "task");
	else
		cl_text_printf(text, "%" PRId64 "-%" PRId64 " %s", top / 4 + 1, top, unit);
	return order;
}

/* Kubernetes' class: as imported, else from the job's requests and limits. */
static const char *
qos_class(const struct cl_job *job)
{
	bool any = false, equal = true;

	if (job->lifecycle->qos_class)
		return cl_name(job->lifecycle->qos_class);
	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++) {
		cl_qty request = cl_amount_or(job->request->requests, resource, 0);
		cl_qty limit = cl_amount_or(job->lifecycle->limits, resource, 0);

		any |= request || limit;
		equal &= limit && request == limit;
	}
	return equal ? "Guaranteed" : any ? "Burstable" : "BestEffort";
}

/* A log has more words than a replay, such as "timeout". */
static double
add_state(struct cl_text *text, const struct cl_view *view, const struct cl_job *job)
{
	enum cl_state state = cl_job_times_of(view, job).state;

	if (!view->observed || state != CL_FAILED)
		return add_word(text, cl_state_names[state], state);
	for (const char *c = cl_name(job->extra->observed->state); *c; c++)
		cl_text_putc(text, (char)tolower((unsigned char)*c));
	return state;
}

static cl_sym
array_of(const struct cl_view *view, const struct cl_job *job)
{
	return view->terms.system == CL_SLURM
	               ? cl_family_of(job)
	               : cl_label_value(job->owner->labels, cl_sym_find("array"));
}

/* Slurm's users run the same work again under the same name. */
static cl_sym
workload_of(const struct cl_view *view, const struct cl_job *job)
{
	cl_sym title = cl_label_value(job->extra->slurm, cl_sym_find("name"));

	if (view->terms.system == CL_SLURM)
		return title ? title : cl_family_of(job);
	if (cl_family_of(job))
		return cl_family_of(job);
	if (job->gang != CL_NONE)
		return cl_gang_of(view->model, job)->name;
	return view->over_time ? 0 : job->name;
}

double
cl_job_key_read(const struct cl_view *view, const struct cl_grouper *by, const struct cl_job *job,
                struct cl_text *text)
{
	const struct cl_gang *gang = cl_gang_of(view->model, job);

	switch ((enum key)by->key) {
	case NAME:
	case JOB:
		return add_word(text, cl_name(job->name), 0);
	case TENANT:
		return add_word(text, cl_name(job->owner->tenant), 0);
	case USER:
		return add_word(text, cl_name(job->owner->user), 0);
	case NAMESPACE:
		return add_word(text, cl_name(job->owner->namespace), 0);
	case FLAVOR:
		return add_word(text, cl_name(job->flavor), 0);
	case GANG:
		return add_word(text, gang ? cl_name(gang->name) : "", 0);
	case STATE:
		return add_state(text, view, job);
	case REASON:
		return add_word(text, cl_reason_names[job->reason], job->reason);
	case PRIORITY:
		return add_number(text, (cl_sum)job->priority * CL_UNIT);
	case TASKS:
		return add_number(text, job->tasks * CL_UNIT);
	case ATTEMPT:
		return add_number(text, job->attempt * CL_UNIT);
	case TIME_LIMIT:
		return job->time_limit == CL_FOREVER ? 0 : add_number(text, job->time_limit);
	case INTERRUPT:
		return add_word(text, cl_interrupt_names[job->lifecycle->interrupt], 0);
	case SIZE:
		return add_size_class(text, view, job);
	case QOS_CLASS:
		return add_word(text, qos_class(job), 0);
	case WORKLOAD:
		return add_word(text, cl_name(workload_of(view, job)), 0);
	case ARRAY:
		return add_word(text, cl_name(array_of(view, job)), 0);
	case REQUEST:
		return add_number(text, cl_amount_or(job->request->requests,
		                                     cl_resource_find(cl_name(by->label)), 0));
	case SLURM:
		return add_word(text, cl_name(cl_label_value(job->extra->slurm, by->label)), 0);
	}
	return 0;
}
