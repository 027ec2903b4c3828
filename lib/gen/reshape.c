/* Workloads derived from a real one: a slice of it, a resampling, or a busier version. */
#include "base/json.h"
#include "base/map.h"
#include "gen/gen.h"
#include "metrics/view.h"

/* The jobs that one user submitted in one block of time. */
struct batch {
	int64_t block;
	size_t first, count; /* in the sorted jobs */
};

struct sampler {
	struct cl_model *model;
	struct cl_random random;
	cl_time start, length;
	int64_t blocks;
	cl_id_vec jobs;               /* by user, then by submit */
	CL_VEC(struct batch) batches; /* likewise */
	cl_id *first_job;             /* by job: its user's first */
	CL_VEC(struct cl_job) made;   /* for the block in hand */
};

CL_ASCENDING(compare_submits, struct cl_job, submit)

/* A gang moves as one, so its first member decides its user and block. */
static const struct cl_job *
leader_of(const struct cl_model *model, cl_id id)
{
	const struct cl_job *job = &model->jobs.at[id];

	if (job->gang != CL_NONE)
		CL_EACH (member, model->gangs.at[job->gang].members)
			if (cl_is_arrival(&model->jobs.at[*member]))
				return &model->jobs.at[*member];
	return job;
}

static int64_t
block_of(const struct sampler *sampler, cl_id job)
{
	return (leader_of(sampler->model, job)->submit - sampler->start) / sampler->length;
}

static int
compare_jobs(const void *first, const void *second, void *context)
{
	const struct sampler *sampler = context;
	cl_id a = *(const cl_id *)first, b = *(const cl_id *)second;

	CL_ORDER_BY(sampler->first_job[a], sampler->first_job[b]);
	return CL_COMPARE(block_of(sampler, a), block_of(sampler, b));
}

static void
find_batches(struct sampler *sampler)
{
	const struct cl_model *model = sampler->model;
	struct cl_map users = { 0 };

	sampler->first_job = cl_calloc(model->jobs.count, sizeof(cl_id));
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_owner *owner = leader_of(model, id)->owner;
		uint64_t *first = cl_map_put(&users, cl_pair(owner->tenant, owner->user));

		if (!cl_is_arrival(&model->jobs.at[id]))
			continue;
		*first = *first ? *first : id + 1;
		sampler->first_job[id] = (cl_id)*first;
		CL_PUSH(sampler->jobs, id);
	}
	cl_map_free(&users);
	cl_sort(sampler->jobs.at, sampler->jobs.count, sizeof(cl_id), compare_jobs, sampler);
	for (size_t i = 0; i < sampler->jobs.count; i++) {
		if (!i || compare_jobs(&sampler->jobs.at[i - 1], &sampler->jobs.at[i], sampler))
			CL_PUSH(sampler->batches,
			        (struct batch){ block_of(sampler, sampler->jobs.at[i]), i, 0 });
		sampler->batches.at[sampler->batches.count - 1].count++;
	}
}

static cl_sym
copy_name(cl_sym name, int64_t block)
{
	return cl_internf("%s.%lld", cl_name(name), (long long)block);
}

/* A copy keeps its dependencies on the jobs that are copied with it. */
static void
copy_dependencies(struct sampler *sampler, cl_id id, struct cl_job *copy, int64_t block)
{
	CL_VEC(struct cl_dependency) kept = { 0 };
	struct cl_extra *extra = cl_job_extra(sampler->model, copy);

	CL_EACH (parent, extra->after)
		if (parent->job != CL_NONE && sampler->first_job[parent->job] &&
		    compare_jobs(&id, &parent->job, sampler) == 0)
			CL_PUSH(kept, (struct cl_dependency){ copy_name(parent->name, block),
			                                      CL_NONE, parent->any });
	extra->after.count = kept.count;
	extra->after.at = kept.count ? cl_arena_copy(&sampler->model->arena, kept.at,
	                                             kept.count * sizeof(*kept.at))
	                             : NULL;
	CL_VEC_FREE(kept);
}

static cl_id
copy_gang(struct sampler *sampler, cl_id id, int64_t block)
{
	struct cl_model *model = sampler->model;
	cl_id copy = cl_model_gang(model, copy_name(model->gangs.at[id].name, block));
	struct cl_gang gang = model->gangs.at[id];

	gang.name = model->gangs.at[copy].name;
	gang.members = model->gangs.at[copy].members;
	model->gangs.at[copy] = gang;
	return copy;
}

static void
copy_batch(struct sampler *sampler, const struct batch *batch, int64_t block)
{
	cl_time shift = (block - batch->block) * sampler->length;

	for (size_t i = batch->first; i < batch->first + batch->count; i++) {
		struct cl_job copy = sampler->model->jobs.at[sampler->jobs.at[i]];

		copy.name = copy_name(copy.name, block);
		copy.submit += shift;
		copy.owns_extra = false;
		if (copy.gang != CL_NONE)
			copy.gang = copy_gang(sampler, copy.gang, block);
		if (copy.extra->observed)
			cl_job_extra(sampler->model, &copy)->observed = NULL;
		if (copy.extra->deadline != CL_UNSET)
			cl_job_extra(sampler->model, &copy)->deadline += shift;
		if (copy.extra->after.count)
			copy_dependencies(sampler, sampler->jobs.at[i], &copy, block);
		CL_PUSH(sampler->made, copy);
	}
}

/* Each user repeats one block of their own, drawn from all the trace's blocks, idle ones too. */
static void
draw_block(struct sampler *sampler, int64_t block)
{
	cl_id user = 0;
	int64_t drawn = 0;

	sampler->made.count = 0;
	CL_EACH (batch, sampler->batches) {
		if (sampler->first_job[sampler->jobs.at[batch->first]] != user) {
			user = sampler->first_job[sampler->jobs.at[batch->first]];
			drawn = cl_draw_between(&sampler->random, 0, sampler->blocks - 1);
		}
		if (batch->block == drawn)
			copy_batch(sampler, batch, block);
	}
	cl_sort(sampler->made.at, sampler->made.count, sizeof(struct cl_job), compare_submits,
	        NULL);
}

static int
draw_blocks(struct sampler *sampler, int64_t count, struct cl_error *err)
{
	for (int64_t block = 0; count == CL_UNSET ? block < sampler->blocks : count > 0; block++) {
		draw_block(sampler, block);
		CL_EACH (job, sampler->made) {
			if (count != CL_UNSET && count-- <= 0)
				return 0;
			if (cl_model_add_job(sampler->model, job) == CL_NONE)
				return cl_error_set(err, "--resample: the name %s is taken",
				                    cl_name(job->name));
		}
	}
	return 0;
}

static int
resample(struct cl_model *model, const struct cl_gen_config *config, struct cl_error *err)
{
	enum { MOST_BLOCKS = 10000 };
	struct cl_span span = cl_arrival_span(model);
	struct sampler sampler = { .model = model,
		                   .random = { (uint64_t)config->seed },
		                   .start = span.start,
		                   .length = config->block == CL_UNSET ? 168 * CL_HOUR
		                                                       : config->block };

	sampler.blocks = (span.end - span.start) / sampler.length + 1;
	if (sampler.blocks < 2 || sampler.blocks > MOST_BLOCKS)
		return cl_error_set(err,
		                    "--resample needs from 2 to %d blocks, and the trace has "
		                    "%lld; choose another --block",
		                    MOST_BLOCKS, (long long)sampler.blocks);
	find_batches(&sampler);
	int status = draw_blocks(&sampler, config->count, err);
	CL_EACH (id, sampler.jobs)
		model->jobs.at[*id].removed = true;
	CL_FREE_ALL(sampler.jobs.at, sampler.batches.at, sampler.made.at, sampler.first_job);
	return status;
}

/* Drops the waiting jobs that are outside the window, or that --jobs leaves out. */
static int64_t
slice(struct cl_model *model, const struct cl_gen_config *config, const struct cl_selector *jobs,
      struct cl_notes *notes)
{
	struct cl_span span = cl_arrival_span(model);
	int64_t dropped = 0;
	bool selective = false;

	CL_EACH (job, model->jobs) {
		struct cl_subject subject = cl_job_subject(job);
		bool selected = cl_selects(jobs, &subject);

		if (cl_is_arrival(job) &&
		    (job->submit < config->from || !selected ||
		     (config->until != CL_UNSET && job->submit >= config->until))) {
			job->removed = true;
			selective |= !selected;
			dropped++;
		}
	}
	if (config->from != CL_UNSET && config->from <= span.start)
		cl_warn(notes, "--from drops no job, since none is submitted before it");
	if (config->until != CL_UNSET && config->until > span.end)
		cl_warn(notes, "--until drops no job, since all are submitted before it");
	if (jobs && !selective)
		cl_warn(notes, "--jobs drops no job, since every waiting one matches");
	return dropped;
}

static int64_t
keep_first(struct cl_model *model, size_t count, struct cl_notes *notes)
{
	cl_id_vec order = { 0 };
	int64_t dropped = 0;

	for (cl_id id = 0; id < model->jobs.count; id++)
		if (cl_is_arrival(&model->jobs.at[id]))
			CL_PUSH(order, id);
	cl_sort_by_submit(model, &order);
	for (size_t i = count; i < order.count; i++, dropped++)
		model->jobs.at[order.at[i]].removed = true;
	if (!dropped)
		cl_warn(notes,
		        "--count drops no job, since there are %zu; --resample can make more",
		        order.count);
	CL_VEC_FREE(order);
	return dropped;
}

static uint64_t
sum_of_submits(const struct cl_model *model)
{
	return CL_SUM(uint64_t, job, model->jobs, (uint64_t)job->submit);
}

static int
change_rate(struct cl_model *model, const struct cl_gen_config *config, struct cl_notes *notes,
            struct cl_error *err)
{
	uint64_t before = sum_of_submits(model);
	bool scales = config->scale != CL_UNSET;

	if ((scales ? cl_stretch_arrivals(model, CL_UNIT, config->scale, err)
	            : cl_set_load(model, config->load, err)) < 0)
		return -1;
	if (sum_of_submits(model) == before)
		cl_warn(notes, "--%s moves no job", scales ? "scale" : "load");
	return 0;
}

int
cl_reshape(struct cl_model *model, const struct cl_gen_config *config,
           const struct cl_selector *jobs, struct cl_notes *notes, struct cl_error *err)
{
	struct cl_span whole = cl_arrival_span(model), window = { config->from, config->until };

	if (whole.end != CL_UNSET && cl_check_window_clock(whole, window, err) < 0)
		return -1;
	int64_t dropped = slice(model, config, jobs, notes);

	if (cl_arrival_span(model).end == CL_UNSET)
		return cl_error_set(err, dropped ? "no job is left after --from, --until and --jobs"
		                                 : "no waiting job has a submit time");
	if (config->resample && resample(model, config, err) < 0)
		return -1;
	if (!config->resample && config->count != CL_UNSET)
		dropped += keep_first(model, (size_t)config->count, notes);
	if ((config->scale != CL_UNSET || config->load != CL_UNSET) &&
	    change_rate(model, config, notes, err) < 0)
		return -1;
	cl_gen_totals(model, notes);
	cl_json_integer(&notes->totals, "dropped", dropped);
	return 0;
}
