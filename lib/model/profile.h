/* A profile of kube-scheduler: which filters bind the jobs that name it, and how it scores nodes.
 */
#pragma once

#include "model/shape.h"

#define CL_DEFAULT_SCHEDULER "default-scheduler"

/* In the scheduler's default order. */
enum cl_filter_plugin {
	CL_FILTER_CORDON,
	CL_FILTER_TAINTS,
	CL_FILTER_NODE_AFFINITY,
	CL_FILTER_PORTS,
	CL_FILTER_RESOURCES,
	CL_FILTER_VOLUME_RESTRICTIONS,
	CL_FILTER_VOLUME_LIMITS,
	CL_FILTER_VOLUME_BINDING,
	CL_FILTER_VOLUME_ZONE,
	CL_FILTER_SPREAD,
	CL_FILTER_POD_AFFINITY,
	CL_FILTER_CLAIMS,
	CL_FILTER_PLUGINS,
};

enum cl_score_plugin {
	CL_SCORE_TAINTS,
	CL_SCORE_NODE_AFFINITY,
	CL_SCORE_RESOURCES,
	CL_SCORE_SPREAD,
	CL_SCORE_POD_AFFINITY,
	CL_SCORE_BALANCE,
	CL_SCORE_IMAGES,
	CL_SCORE_PLUGINS,
};

enum cl_scoring_strategy { CL_LEAST_ALLOCATED, CL_MOST_ALLOCATED, CL_BY_SHAPE };

/* Kubernetes' names for those three. Each ends with NULL. */
extern const char *const cl_filter_plugins[], *const cl_score_plugins[],
						      *const cl_scoring_strategies[];

enum { CL_MAX_PLUGIN_WEIGHT = 1000000 };

struct cl_scored_resource {
	cl_sym name;
	int32_t weight;
};

typedef CL_LIST(struct cl_scored_resource) cl_scored_resources;

struct cl_shape_point {
	int32_t utilization; /* percent */
	int32_t score;       /* 0 to 10 */
};

struct cl_scheduler_profile {
	cl_sym name;
	CL_LIST(uint8_t) filters; /* of enum cl_filter_plugin, in the order that they run */
	int32_t weights[CL_SCORE_PLUGINS]; /* 0 for a plugin that is off */
	enum cl_scoring_strategy strategy;
	cl_scored_resources resources, balanced; /* empty means CPU and memory */
	CL_LIST(struct cl_shape_point) shape;    /* by rising utilization */
	cl_selectors require;                    /* both are added to each job's own */
	cl_affinities prefer;
	int32_t hard_affinity_weight; /* of another job's required affinity for this one */
	bool needs_own_affinity;      /* only a job that has weighted terms is scored by others' */
	cl_syms unmodelled;
};

/* The scheduler's default. */
extern const struct cl_scheduler_profile cl_blank_profile;

static inline bool
cl_profile_runs(const struct cl_scheduler_profile *profile, enum cl_filter_plugin filter)
{
	return CL_ANY(each, profile->filters, *each == filter);
}
