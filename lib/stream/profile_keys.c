/* The keys of a scheduler's profile. */
#include "stream/kinds.h"

static const struct cl_key filter_item = { .type = &cl_word_type,
	                                   .size = sizeof(uint8_t),
	                                   .words = cl_filter_plugins };

#define WEIGHT(name, plugin)                                                                       \
	{                                                                                          \
		name, &cl_integer_type, CL_FIELD(cl_scheduler_profile, weights[plugin]),           \
			.max = CL_MAX_PLUGIN_WEIGHT                                                \
	}

static const struct cl_key weight_keys[] = {
	WEIGHT("TaintToleration", CL_SCORE_TAINTS),
	WEIGHT("NodeAffinity", CL_SCORE_NODE_AFFINITY),
	WEIGHT("NodeResourcesFit", CL_SCORE_RESOURCES),
	WEIGHT("PodTopologySpread", CL_SCORE_SPREAD),
	WEIGHT("InterPodAffinity", CL_SCORE_POD_AFFINITY),
	WEIGHT("NodeResourcesBalancedAllocation", CL_SCORE_BALANCE),
	WEIGHT("ImageLocality", CL_SCORE_IMAGES),
};
static const struct cl_key_table weight_table = { CL_KEYS(weight_keys) };

static const struct cl_scored_resource blank_resource = { .weight = 1 };
static const struct cl_key resource_keys[] = {
	CL_NAME_KEY(cl_scored_resource),
	{ "weight", &cl_integer_type, CL_FIELD(cl_scored_resource, weight), .min = 1, .max = 100 },
};
static const struct cl_key_table resource_table = { CL_KEYS(resource_keys),
	                                            CL_BLANK(blank_resource) };
static const struct cl_key resource_item = { CL_OBJECT(cl_scored_resource, resource_table) };

static const struct cl_shape_point blank_point;
static const struct cl_key point_keys[] = {
	{ "utilization", &cl_integer_type, CL_FIELD(cl_shape_point, utilization),
	  .flags = CL_ALWAYS, .max = 100 },
	{ "score", &cl_integer_type, CL_FIELD(cl_shape_point, score), .flags = CL_ALWAYS,
	  .max = 10 },
};
static const struct cl_key_table point_table = { CL_KEYS(point_keys), CL_BLANK(blank_point) };
static const struct cl_key point_item = { CL_OBJECT(cl_shape_point, point_table) };

static const struct cl_key profile_keys[] = {
	CL_NAME_KEY(cl_scheduler_profile),
	CL_KIND_KEY,
	{ "filters", &cl_list_type, CL_FIELD(cl_scheduler_profile, filters), .item = &filter_item },
	{ "weights", &cl_group_type, .table = &weight_table },
	{ "strategy", &cl_word_type, CL_FIELD(cl_scheduler_profile, strategy),
	  .words = cl_scoring_strategies },
	{ "resources", &cl_list_type, CL_FIELD(cl_scheduler_profile, resources),
	  .item = &resource_item },
	{ "shape", &cl_list_type, CL_FIELD(cl_scheduler_profile, shape), .item = &point_item },
	{ "balanced", &cl_list_type, CL_FIELD(cl_scheduler_profile, balanced),
	  .item = &resource_item },
	{ "require", &cl_list_type, CL_FIELD(cl_scheduler_profile, require),
	  .item = &cl_selector_item },
	{ "prefer", &cl_list_type, CL_FIELD(cl_scheduler_profile, prefer),
	  .item = &cl_preference_item },
	{ "hard_affinity_weight", &cl_integer_type,
	  CL_FIELD(cl_scheduler_profile, hard_affinity_weight), .max = 100 },
	{ "needs_own_affinity", &cl_flag_type, CL_FIELD(cl_scheduler_profile, needs_own_affinity) },
	{ "unmodelled", CL_NAMES(cl_scheduler_profile, unmodelled) },
};
const struct cl_key_table cl_profile_table = { CL_KEYS(profile_keys), CL_BLANK(cl_blank_profile) };

int
cl_check_profile(struct cl_decoder *decoder, const struct cl_scheduler_profile *profile)
{
	if (profile->strategy == CL_BY_SHAPE && !profile->shape.count)
		return cl_decode_fail(decoder, "shape: the strategy needs at least one point");
	for (size_t i = 1; i < profile->shape.count; i++)
		if (profile->shape.at[i].utilization <= profile->shape.at[i - 1].utilization)
			return cl_decode_fail(decoder, "shape: utilization must rise");
	return 0;
}
