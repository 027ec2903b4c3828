/* max_submitted and max_requested, which count waiting jobs too and refuse the newest. */
#include "ledger/charges.h"

/* What has been accepted so far, in each limit usage: jobs, then each entry of max_requested. */
struct totals {
	struct cl_map totals; /* from a limit usage to an index of sums + 1 */
	CL_VEC(cl_sum) sums;
};

static bool
counts_submissions(cl_ledger *ledger, cl_id limit_usage, cl_id job)
{
	const struct cl_limit *limit =
		cl_limit_at(ledger, cl_limit_usage_at(ledger, limit_usage)->limit);

	return (limit->max_submitted != CL_UNLIMITED || limit->max_requested.count) &&
	       cl_limit_usage_confines(ledger, cl_limit_usage_at(ledger, limit_usage), job);
}

static bool
was_accepted(const cl_ledger *ledger, const struct cl_job *job)
{
	/* A pod with a past was charged to its ResourceQuota then, but its replacement is a new
	 * pod. */
	if (job->constraints->kube &&
	    (job->state == CL_QUEUED || (cl_is_waiting(job) && job->extra->release)))
		return !job->attempt && job->submit != CL_UNSET && job->submit < ledger->now;
	return job->state != CL_QUEUED || job->attempt || job->extra->evictions.count;
}

/* A job that gives no time of submission is being submitted now. */
static int
compare_arrivals(const void *first, const void *second, void *context)
{
	const cl_ledger *ledger = context;
	cl_id i = *(const cl_id *)first, j = *(const cl_id *)second;
	const struct cl_job *a = cl_job_at(ledger, i), *b = cl_job_at(ledger, j);
	cl_time a_submit = a->submit == CL_UNSET ? ledger->now : a->submit;
	cl_time b_submit = b->submit == CL_UNSET ? ledger->now : b->submit;

	return a_submit != b_submit ? CL_COMPARE(a_submit, b_submit) : CL_COMPARE(i, j);
}

static bool
is_live(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return cl_is_entered(ledger, id) && !cl_is_finished(job) && !job->removed;
}

/* Leaves each live job once, in order of submission. */
static void
tidy_jobs(cl_ledger *ledger, cl_id_vec *jobs)
{
	size_t kept = 0;

	CL_EACH (job, *jobs)
		if (is_live(ledger, *job) && cl_limit_usages_of(ledger, *job).count)
			jobs->at[kept++] = *job;
	cl_sort(jobs->at, kept, sizeof(*jobs->at), compare_arrivals, ledger);
	jobs->count = 0;
	for (size_t i = 0; i < kept; i++)
		if (!jobs->count || jobs->at[i] != jobs->at[jobs->count - 1])
			jobs->at[jobs->count++] = jobs->at[i];
}

static cl_sum *
sums_of(struct totals *totals, cl_id limit_usage, const struct cl_limit *limit)
{
	uint64_t *slot = cl_map_put(&totals->totals, limit_usage);

	if (!*slot) {
		size_t count = totals->sums.count;

		*slot = count + 1;
		CL_EXTEND(totals->sums, count + 1 + limit->max_requested.count);
	}
	return &totals->sums.at[*slot - 1];
}

static bool
refuses(const struct cl_limit *limit, const cl_sum *sums, const struct cl_job *job,
        struct cl_submit_refusal *why)
{
	if (*sums++ >= limit->max_submitted) {
		*why = (struct cl_submit_refusal){ .resource = CL_NONE, .need = 1 };
		return true;
	}
	CL_EACH (most, limit->max_requested) {
		*why = (struct cl_submit_refusal){
			.resource = (cl_id)most->resource,
			.need = cl_least_charge(job, most->resource, job->tasks),
			.have = CL_MAX(0, most->value - *sums),
		};
		sums++;
		if (most->value != CL_UNLIMITED && why->need > why->have)
			return true;
	}
	return false;
}

static void
accept_job(cl_ledger *ledger, struct totals *totals, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_ids limit_usages = cl_limit_usages_of(ledger, id);

	CL_EACH (limit_usage, limit_usages) {
		const struct cl_limit *limit =
			cl_limit_at(ledger, cl_limit_usage_at(ledger, *limit_usage)->limit);

		if (!counts_submissions(ledger, *limit_usage, id))
			continue;
		cl_sum *sums = sums_of(totals, *limit_usage, limit);
		*sums++ += 1;
		CL_EACH (most, limit->max_requested)
			*sums++ += cl_least_charge(job, most->resource, job->tasks);
	}
}

static void
judge_job(cl_ledger *ledger, struct totals *totals, cl_id job)
{
	struct cl_submissions *submissions = &ledger->accounts->submissions;
	cl_ids limit_usages = cl_limit_usages_of(ledger, job);

	CL_EACH (limit_usage, limit_usages) {
		cl_id id = cl_limit_usage_at(ledger, *limit_usage)->limit;
		const struct cl_limit *limit = cl_limit_at(ledger, id);
		struct cl_submit_refusal why;

		if (counts_submissions(ledger, *limit_usage, job) &&
		    cl_limit_usage_binds(ledger, *limit_usage, job) &&
		    refuses(limit, sums_of(totals, *limit_usage, limit), cl_job_at(ledger, job),
		            &why)) {
			why.limit = id;
			*cl_map_put(&submissions->refused, job) = submissions->refusals.count;
			CL_PUSH(submissions->refusals, why);
			return;
		}
	}
	accept_job(ledger, totals, job);
}

static void
judge_all(cl_ledger *ledger, struct cl_submissions *submissions)
{
	struct totals totals = { 0 };

	if (!submissions->listed)
		for (cl_id job = 0; job < ledger->model->jobs.count; job++)
			CL_PUSH(submissions->jobs, job);
	tidy_jobs(ledger, &submissions->jobs);
	cl_map_clear(&submissions->refused);
	submissions->refusals.count = 0;
	CL_EACH (job, submissions->jobs)
		if (was_accepted(ledger, cl_job_at(ledger, *job)))
			accept_job(ledger, &totals, *job);
	CL_EACH (job, submissions->jobs)
		if (!was_accepted(ledger, cl_job_at(ledger, *job)) &&
		    cl_job_at(ledger, *job)->submit <= ledger->now)
			judge_job(ledger, &totals, *job);
	submissions->listed = submissions->current = true;
	submissions->now = ledger->now;
	cl_map_free(&totals.totals);
	free(totals.sums.at);
}

const struct cl_submit_refusal *
cl_submit_refusal(cl_ledger *ledger, cl_id job)
{
	struct cl_submissions *submissions = &cl_current_accounts(ledger)->submissions;

	if (!submissions->limited)
		return NULL;
	if (!CL_CACHING || !submissions->current || submissions->now != ledger->now)
		judge_all(ledger, submissions);
	const uint64_t *slot = cl_map_get(&submissions->refused, job);
	return slot ? &submissions->refusals.at[*slot] : NULL;
}
