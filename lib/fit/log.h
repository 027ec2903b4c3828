/* A log as the readers see it: each recorded run, and how full the machine was at each instant. */
#pragma once

#include "model/model.h"

struct cl_logged {
	const struct cl_job *job;
	cl_id id, pool;
	cl_time submit, ready, start, end; /* it was eligible from ready */
	cl_qty size;                       /* in its pool's resource */
	bool scored;                       /* a replay's wait can be held against its own */
};

/* It holds until the next one's time. */
struct cl_level {
	cl_time time;
	cl_qty used, wanted; /* by the running jobs, and by the waiting ones */
	cl_qty smallest;     /* of the waiting ones, or CL_UNLIMITED */
};

/* Nodes that jobs compete for: a partition, joined with those that it overlaps. */
struct cl_log_pool {
	cl_id_vec nodes;
	const struct cl_selector *selector; /* of those; NULL if they are all */
	size_t resource;                    /* the busiest */
	cl_qty capacity;
	CL_VEC(struct cl_level) levels;
};

struct cl_job_log {
	const struct cl_model *model;
	CL_VEC(struct cl_logged) runs; /* by submit */
	CL_VEC(struct cl_log_pool) pools;
	int64_t depth; /* of the queue, on average */
};

void cl_job_log_open(struct cl_job_log *, const struct cl_model *);
void cl_job_log_close(struct cl_job_log *);
/* The index of the level that holds at that time, or 0 before the first. The pool must have one. */
size_t cl_level_at(const struct cl_log_pool *, cl_time);

/* The selector "key in (values)", or with CL_NOT_IN its opposite. */
const struct cl_selector *cl_selector_of(const char *key, enum cl_operator, cl_syms values);
const struct cl_selector *cl_selector_of_nodes(const struct cl_model *, cl_ids nodes);

/* The runs that have one value of a label or pseudo-label. */
struct cl_log_group {
	cl_sym key, value;
	cl_id_vec runs;
};

typedef CL_VEC(struct cl_log_group) cl_log_groups;

/* Appends the groups among the first count runs, in order of appearance. */
void cl_group_runs(const struct cl_job_log *, size_t count, cl_sym key, cl_log_groups *);
/* Likewise for each label that divides them, such as a queue, and leaves out the small groups. */
void cl_group_by_labels(const struct cl_job_log *, size_t count, cl_log_groups *);
void cl_log_groups_free(cl_log_groups *);

static inline const struct cl_selector *
cl_selector_of_group(const struct cl_log_group *group, enum cl_operator op)
{
	return cl_selector_of(cl_name(group->key), op, (cl_syms){ &group->value, 1 });
}

static inline cl_qty
cl_node_amount(const struct cl_model *model, cl_id node, size_t resource)
{
	return cl_amount_or(model->nodes.at[node].capacity, resource, 0);
}

/* Kept small enough that the sum over a whole log cannot overflow. */
static inline cl_qty
cl_job_amount(const struct cl_job *job, size_t resource)
{
	return (cl_qty)CL_MIN((cl_sum)cl_task_amount(job->request, resource) * job->tasks +
	                              cl_amount_or(job->request->node_requests, resource, 0),
	                      INT64_C(1) << 36);
}
