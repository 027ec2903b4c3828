#include "tools/report/job_keys.h"

#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"

static void
set_name(struct cl_key_value *value, cl_sym name)
{
	cl_text_puts(&value->text, cl_name(name));
}

static void
set_number(struct cl_key_value *value, cl_sum thousandths)
{
	value->order = (double)thousandths;
	cl_text_thousandths(&value->text, thousandths);
}

static void
read_name(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_name(value, q->job->name);
}

static void
read_tenant(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_name(value, q->job->owner->tenant);
}

static void
read_user(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_name(value, q->job->owner->user);
}

static void
read_namespace(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_name(value, q->job->owner->namespace);
}

static void
read_flavor(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_name(value, q->job->flavor);
}

static void
read_gang(const struct cl_key_question *q, struct cl_key_value *value)
{
	if (q->job->gang != CL_NONE)
		set_name(value, q->view->model->gangs.at[q->job->gang].name);
}

static void
read_state(const struct cl_key_question *q, struct cl_key_value *value)
{
	enum cl_state state = cl_course_of(q->view, q->job).state;

	value->order = state;
	cl_text_puts(&value->text, cl_state_names[state]);
}

static void
read_reason(const struct cl_key_question *q, struct cl_key_value *value)
{
	value->order = q->job->reason;
	cl_text_puts(&value->text, cl_reason_names[q->job->reason]);
}

static void
read_priority(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_number(value, (cl_sum)q->job->priority * CL_UNIT);
}

static void
read_tasks(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_number(value, q->job->tasks * CL_UNIT);
}

static void
read_attempt(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_number(value, q->job->attempt * CL_UNIT);
}

static void
read_time_limit(const struct cl_key_question *q, struct cl_key_value *value)
{
	if (q->job->time_limit != CL_FOREVER)
		set_number(value, q->job->time_limit);
}

static void
read_interrupt(const struct cl_key_question *q, struct cl_key_value *value)
{
	cl_text_puts(&value->text, cl_interrupt_names[q->job->traits->interrupt]);
}

static void
read_request(const struct cl_key_question *q, struct cl_key_value *value)
{
	cl_id resource = cl_resource_find(cl_name(q->argument));

	set_number(value, cl_amount_or(q->job->size->requests, resource, 0));
}

static void
read_slurm(const struct cl_key_question *q, struct cl_key_value *value)
{
	set_name(value, cl_label_value(q->job->rare->slurm, q->argument));
}

/* Classes of 1, 2-4, 5-16 and so on, of devices if the job takes any, else of cores or tasks. */
static void
read_size(const struct cl_key_question *q, struct cl_key_value *value)
{
	cl_id device = q->job->size->device_resource;
	cl_sum size = device == CL_NONE ? 0 : cl_job_use(q->view, q->job, NULL, device);
	const char *unit = "gpu";
	int64_t top = 1;

	value->order = 100;
	if (!size) {
		size = cl_job_use(q->view, q->job, NULL, CL_CPU);
		unit = size ? "cpu" : "tasks";
		value->order = size ? 50 : 0;
		size = size ? size : q->job->tasks * CL_UNIT;
	}
	for (; (cl_sum)top * CL_UNIT < size && top < INT64_MAX / 4; top *= 4)
		value->order++;
	if (top == 1)
		cl_text_printf(&value->text, "up to 1 %s", strcmp(unit, "tasks") ? unit : "task");
	else
		cl_text_printf(&value->text, "%" PRId64 "-%" PRId64 " %s", top / 4 + 1, top, unit);
}

/* Kubernetes' class: as imported, else from the job's requests and limits. */
static void
read_qos(const struct cl_key_question *q, struct cl_key_value *value)
{
	bool any = false, equal = true;

	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++) {
		cl_qty request = cl_amount_or(q->job->size->requests, resource, 0);
		cl_qty limit = cl_amount_or(q->job->traits->limits, resource, 0);

		any |= request || limit;
		equal &= limit && request == limit;
	}
	if (q->job->traits->qos_class)
		set_name(value, q->job->traits->qos_class);
	else
		cl_text_puts(&value->text, equal ? "Guaranteed" : any ? "Burstable" : "BestEffort");
}

const struct cl_job_key cl_report_keys[] = {
	{ "name", read_name },
	{ "job", read_name },
	{ "tenant", read_tenant },
	{ "user", read_user },
	{ "namespace", read_namespace },
	{ "flavor", read_flavor },
	{ "gang", read_gang },
	{ "state", read_state },
	{ "reason", read_reason },
	{ "priority", read_priority },
	{ "tasks", read_tasks },
	{ "attempt", read_attempt },
	{ "time_limit", read_time_limit },
	{ "interrupt", read_interrupt },
	{ "size", read_size },
	{ "qos_class", read_qos },
	{ "requests.", read_request },
	{ "slurm.", read_slurm },
	{ 0 },
};

const struct cl_job_key *
cl_job_key_find(const char *name)
{
	name += *name == '@';
	for (const struct cl_job_key *key = cl_report_keys; key->name; key++) {
		size_t size = strlen(key->name);

		if (cl_starts_with(name, key->name) &&
		    (name[size] != '\0') == (key->name[size - 1] == '.'))
			return key;
	}
	return NULL;
}
