#include "model/model.h"

const char *const cl_filter_plugins[] = { "NodeUnschedulable",
	                                  "TaintToleration",
	                                  "NodeAffinity",
	                                  "NodePorts",
	                                  "NodeResourcesFit",
	                                  "VolumeRestrictions",
	                                  "NodeVolumeLimits",
	                                  "VolumeBinding",
	                                  "VolumeZone",
	                                  "PodTopologySpread",
	                                  "InterPodAffinity",
	                                  "DynamicResources",
	                                  NULL };
const char *const cl_score_plugins[] = { "TaintToleration",  "NodeAffinity",
	                                 "NodeResourcesFit", "PodTopologySpread",
	                                 "InterPodAffinity", "NodeResourcesBalancedAllocation",
	                                 "ImageLocality",    NULL };
const char *const cl_scoring_strategies[] = { "LeastAllocated", "MostAllocated",
	                                      "RequestedToCapacityRatio", NULL };

static const uint8_t every_filter[CL_FILTER_PLUGINS] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };

const struct cl_scheduler_profile cl_blank_profile = {
	.filters = { every_filter, CL_FILTER_PLUGINS },
	.weights = { 3, 2, 1, 2, 2, 1, 1 },
	.hard_affinity_weight = 1,
};

const struct cl_scheduler_profile *
cl_find_profile(const struct cl_model *model, const struct cl_constraints *constraints)
{
	cl_sym name = constraints->kube ? constraints->kube->scheduler : 0;
	cl_id id = cl_model_find(model, CL_KIND_PROFILE,
	                         name ? name : cl_intern(CL_DEFAULT_SCHEDULER));

	return id == CL_NONE ? &cl_blank_profile : &model->profiles.at[id];
}
