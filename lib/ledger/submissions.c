/* max_submitted and max_requested, which count waiting jobs too and refuse the newest. */
#include "ledger/tabs.h"

/* What has been accepted so far, in each bucket: jobs, then each entry of max_requested. */
struct intake {
	struct cl_map totals; /* from a bucket to an index of sums + 1 */
	CL_VEC(cl_sum) sums;
};

static bool
counts_submissions(cl_ledger *ledger, cl_id bucket, cl_id job)
{
	const struct cl_limit *limit = cl_limit_at(ledger, cl_bucket_at(ledger, bucket)->limit);

	return (limit->max_submitted != CL_UNLIMITED || limit->max_requested.count) &&
	       cl_bucket_confines(ledger, cl_bucket_at(ledger, bucket), job);
}

static bool
was_accepted(const cl_ledger *ledger, const struct cl_job *job)
{
	/* A pod with a past was created, and its ResourceQuota was charged then. */
	bool exists = job->terms->kube && job->submit != CL_UNSET && job->submit < ledger->now;

	return job->state != CL_QUEUED || job->attempt || job->rare->evictions.count || exists;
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
		if (is_live(ledger, *job) && cl_buckets_of(ledger, *job).count)
			jobs->at[kept++] = *job;
	cl_sort(jobs->at, kept, sizeof(*jobs->at), compare_arrivals, ledger);
	jobs->count = 0;
	for (size_t i = 0; i < kept; i++)
		if (!jobs->count || jobs->at[i] != jobs->at[jobs->count - 1])
			jobs->at[jobs->count++] = jobs->at[i];
}

static cl_sum *
sums_of(struct intake *intake, cl_id bucket, const struct cl_limit *limit)
{
	uint64_t *slot = cl_map_put(&intake->totals, bucket);

	if (!*slot) {
		size_t count = intake->sums.count;

		*slot = count + 1;
		CL_EXTEND(intake->sums, count + 1 + limit->max_requested.count);
	}
	return &intake->sums.at[*slot - 1];
}

static bool
refuses(const struct cl_limit *limit, const cl_sum *sums, const struct cl_job *job,
        struct cl_turned_away *why)
{
	if (*sums++ >= limit->max_submitted) {
		*why = (struct cl_turned_away){ .resource = CL_NONE, .need = 1 };
		return true;
	}
	CL_EACH (most, limit->max_requested) {
		*why = (struct cl_turned_away){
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
accept_job(cl_ledger *ledger, struct intake *intake, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_ids buckets = cl_buckets_of(ledger, id);

	CL_EACH (bucket, buckets) {
		const struct cl_limit *limit =
			cl_limit_at(ledger, cl_bucket_at(ledger, *bucket)->limit);
		cl_sum *sums;

		if (!counts_submissions(ledger, *bucket, id))
			continue;
		sums = sums_of(intake, *bucket, limit);
		*sums++ += 1;
		CL_EACH (most, limit->max_requested)
			*sums++ += cl_least_charge(job, most->resource, job->tasks);
	}
}

static void
judge_job(cl_ledger *ledger, struct intake *intake, cl_id job)
{
	struct cl_submissions *submissions = &ledger->accounts->submissions;
	cl_ids buckets = cl_buckets_of(ledger, job);

	CL_EACH (bucket, buckets) {
		cl_id id = cl_bucket_at(ledger, *bucket)->limit;
		const struct cl_limit *limit = cl_limit_at(ledger, id);
		struct cl_turned_away why;

		if (counts_submissions(ledger, *bucket, job) &&
		    cl_bucket_binds(ledger, *bucket, job) &&
		    refuses(limit, sums_of(intake, *bucket, limit), cl_job_at(ledger, job), &why)) {
			why.limit = id;
			*cl_map_put(&submissions->refused, job) = submissions->refusals.count;
			CL_PUSH(submissions->refusals, why);
			return;
		}
	}
	accept_job(ledger, intake, job);
}

static void
judge_all(cl_ledger *ledger, struct cl_submissions *submissions)
{
	struct intake intake = { 0 };

	if (!submissions->listed)
		for (cl_id job = 0; job < ledger->model->jobs.count; job++)
			CL_PUSH(submissions->jobs, job);
	tidy_jobs(ledger, &submissions->jobs);
	cl_map_clear(&submissions->refused);
	submissions->refusals.count = 0;
	CL_EACH (job, submissions->jobs)
		if (was_accepted(ledger, cl_job_at(ledger, *job)))
			accept_job(ledger, &intake, *job);
	CL_EACH (job, submissions->jobs)
		if (!was_accepted(ledger, cl_job_at(ledger, *job)) &&
		    cl_job_at(ledger, *job)->submit <= ledger->now)
			judge_job(ledger, &intake, *job);
	submissions->listed = submissions->current = true;
	submissions->now = ledger->now;
	cl_map_free(&intake.totals);
	free(intake.sums.at);
}

const struct cl_turned_away *
cl_turned_away(cl_ledger *ledger, cl_id job)
{
	struct cl_submissions *submissions = &cl_current_accounts(ledger)->submissions;
	const uint64_t *slot;

	if (!submissions->limited)
		return NULL;
	if (!submissions->current || submissions->now != ledger->now)
		judge_all(ledger, submissions);
	slot = cl_map_get(&submissions->refused, job);
	return slot ? &submissions->refusals.at[*slot] : NULL;
}
