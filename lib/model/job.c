#include "model/job.h"

const char *const cl_state_names[] = {
	"queued",    "admitted", "assigned",  "running",  "evicting",
	"completed", "failed",   "cancelled", "rejected", NULL,
};

const char *const cl_reason_names[] = {
	"",         "held",    "future",     "dependency", "hardware",   "preempting",
	"limit",    "quota",   "constraint", "capacity",   "fragmented", "gang",
	"reserved", "blocked", "not_ready",  "conflict",   "undecided",  NULL,
};

const char *const cl_interrupt_names[] = { "restart", "never", "checkpoint", "cancel", NULL };
const char *const cl_eviction_modes[] = { "", "requeue", "cancel", "suspend", NULL };

_Static_assert(CL_COUNT(cl_state_names) == CL_STATES + 1, "a name for each state");
_Static_assert(CL_COUNT(cl_reason_names) == CL_REASONS + 1, "a name for each reason");

const struct cl_extra cl_blank_extra = {
	.ordinal = CL_UNSET,
	.deadline = CL_UNSET,
	.admitted = CL_UNSET,
	.ready = CL_UNSET,
	.not_before = CL_UNSET,
};

const struct cl_observed cl_blank_observed = {
	.eligible = CL_UNSET,
	.start = CL_UNSET,
	.end = CL_UNSET,
	.suspended = CL_UNSET,
};

struct cl_job
cl_job_default(cl_sym name)
{
	static struct cl_job blank = {
		.gang = CL_NONE,
		.tasks = 1,
		.min = -1,
		.submit = CL_UNSET,
		.duration = CL_UNSET,
		.start = CL_UNSET,
		.end = CL_UNSET,
		.time_limit = CL_FOREVER,
		.estimate = CL_FOREVER,
		.extra = &cl_blank_extra,
	};

	if (!blank.request) {
		blank.request = cl_request_share((struct cl_request){ 0 });
		blank.constraints = cl_constraints_share((struct cl_constraints){ 0 });
		blank.owner = cl_owner_share((struct cl_owner){ 0 });
		blank.lifecycle = cl_lifecycle_share((struct cl_lifecycle){ 0 });
	}

	struct cl_job job = blank;

	job.name = name;
	return job;
}

void
cl_job_copy_request(struct cl_job *to, const struct cl_job *from)
{
	to->request = from->request;
	to->constraints = from->constraints;
	to->owner = from->owner;
	to->lifecycle = from->lifecycle;
	to->tasks = from->tasks;
	to->min = from->min;
	to->priority = from->priority;
	to->submit = from->submit;
	to->duration = from->duration;
	to->time_limit = from->time_limit;
	to->estimate = from->estimate;
	to->hold = from->hold;
}

cl_time
cl_expected_end(const struct cl_job *job, cl_time start, cl_time now)
{
	cl_time run = CL_MAX(job->extra->suspension ? job->time_limit : cl_expected_run(job), 1);

	/* Doubling with no bound would keep a replay waiting for ever on a job that never ends. */
	if (job->time_limit == CL_FOREVER && cl_after(start, run) <= now)
		return CL_FOREVER;
	while (run < job->time_limit && cl_after(start, run) <= now)
		run = CL_MIN(cl_after(run, run), job->time_limit);
	return cl_after(start, run) > now ? cl_after(start, run) : now + CL_SECOND;
}

void
cl_job_set_cpu(struct cl_job *job, cl_qty cpu, bool exclusive)
{
	struct cl_request request = *job->request;
	struct cl_constraints constraints = *job->constraints;

	request.requests = cl_amounts_with(request.requests, CL_CPU, cpu ? cpu : CL_UNSET);
	constraints.exclusive = exclusive;
	job->request = cl_request_share(request);
	job->constraints = cl_constraints_share(constraints);
}

struct cl_subject
cl_job_subject(const struct cl_job *job)
{
	static cl_sym states[CL_STATES];

	if (!states[job->state])
		states[job->state] = cl_intern(cl_state_names[job->state]);
	return (struct cl_subject){
		.labels = job->owner->labels,
		.name = job->name,
		.tenant = job->owner->tenant,
		.user = job->owner->user,
		.namespace = job->owner->namespace,
		.state = states[job->state],
	};
}

int64_t
cl_placement_tasks(const struct cl_placement *placement)
{
	int64_t tasks = 0;

	for (size_t i = 0; placement && i < placement->count; i++)
		tasks += placement->at[i].tasks;
	return tasks;
}

cl_sym
cl_exact_nodes_rule(size_t nodes)
{
	return cl_internf("exactly %zu nodes", nodes);
}

cl_syms
cl_job_unmodelled(const struct cl_job *job)
{
	const struct cl_placement *placement =
		job->extra->plan ? job->extra->plan->placement : job->placement;
	cl_syms others = { 0 };

	CL_EACH (rule, job->lifecycle->unmodelled)
		if (!placement || *rule != cl_exact_nodes_rule(placement->count))
			others = cl_syms_with(others, *rule);
	return others;
}
