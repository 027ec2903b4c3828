/* Synthetic clusters and workloads, and workloads derived from a real one. */
#pragma once

#include "base/notes.h"
#include "base/random.h"
#include "model/model.h"

enum cl_profile { CL_PROFILE_HPC, CL_PROFILE_GPU, CL_PROFILE_SERVICES };

/* A number that was not given is CL_UNSET. Factors and shares are in thousandths. */
struct cl_gen_config {
	int64_t seed, count;
	cl_qty load;
	/* From nothing. */
	int profile; /* enum cl_profile, or -1 */
	int64_t nodes, tenants;
	cl_qty overrun;
	cl_time failures, repair;
	/* From a trace. */
	cl_time from, until, block;
	cl_qty scale;
	bool resample;
};

/* Fills an empty model. */
int cl_generate(struct cl_model *, const struct cl_gen_config *, struct cl_notes *,
                struct cl_error *);
/* Slices, resamples and scales the waiting jobs of a model, in that order. */
int cl_reshape(struct cl_model *, const struct cl_gen_config *, const struct cl_selector *jobs,
               struct cl_notes *, struct cl_error *);

/* Stretches the waiting jobs' submit times, from the first, by times/over, to whole seconds. */
int cl_stretch_arrivals(struct cl_model *, cl_sum times, cl_sum over, struct cl_error *);
int cl_set_load(struct cl_model *, cl_qty load, struct cl_error *);
/* The first and the last submit of the waiting jobs; end is before start if there are none. */
struct cl_span cl_arrival_span(const struct cl_model *);
/* The totals "nodes", "jobs", "span" and "load". */
void cl_gen_totals(const struct cl_model *, struct cl_notes *);

/* draw.c: integer arithmetic alone, so that no maths library can change a workload. */
/* From least to most, both included. */
int64_t cl_draw_between(struct cl_random *, int64_t least, int64_t most);
/* True this many times in a thousand. */
bool cl_draw_chance(struct cl_random *, int64_t per_thousand);
/* Exponential with this mean. */
int64_t cl_draw_exponential(struct cl_random *, int64_t mean);
/* From least, which is positive, to most, with every doubling equally likely. */
int64_t cl_draw_wide(struct cl_random *, int64_t least, int64_t most);
/* Below count; the low numbers are the common ones, roughly by Zipf's law. */
int64_t cl_draw_skewed(struct cl_random *, int64_t count);

static inline bool
cl_is_arrival(const struct cl_job *job)
{
	return !job->removed && cl_is_waiting(job) && job->submit != CL_UNSET;
}
