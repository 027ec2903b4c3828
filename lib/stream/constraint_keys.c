/* The objects and lists inside a job that say what it asks for. */
#include "base/json.h"
#include "stream/kinds.h"

enum { MAX_WEIGHT = 1000000 };

const struct cl_key cl_selector_item = { .type = &cl_selector_type, .size = sizeof(void *) };

static const struct cl_affinity blank_preference = { .weight = 1 };
static const struct cl_key preference_keys[] = {
	{ "match", &cl_selector_type, CL_FIELD(cl_affinity, match), .flags = CL_REQUIRED },
	{ "weight", &cl_integer_type, CL_FIELD(cl_affinity, weight), .min = -MAX_WEIGHT,
	  .max = MAX_WEIGHT },
};
static const struct cl_key_table preference_table = { CL_KEYS(preference_keys),
	                                              CL_BLANK(blank_preference) };
const struct cl_key cl_preference_item = { CL_OBJECT(cl_affinity, preference_table) };

static const struct cl_affinity blank_affinity;
static const struct cl_key affinity_keys[] = {
	{ "match", &cl_selector_type, CL_FIELD(cl_affinity, match), .flags = CL_REQUIRED },
	{ "by", &cl_name_type, CL_FIELD(cl_affinity, by) },
	{ "weight", &cl_integer_type, CL_FIELD(cl_affinity, weight), .min = 1, .max = MAX_WEIGHT },
};
static const struct cl_key_table affinity_table = { CL_KEYS(affinity_keys),
	                                            CL_BLANK(blank_affinity) };
const struct cl_key cl_affinity_item = { CL_OBJECT(cl_affinity, affinity_table) };

static const char *const honor_first[] = { "honor", "ignore", NULL };
static const char *const ignore_first[] = { "ignore", "honor", NULL };
static const struct cl_spread blank_spread = { .max_skew = 1 };
static const struct cl_key spread_keys[] = {
	{ "match", &cl_selector_type, CL_FIELD(cl_spread, match), .flags = CL_REQUIRED },
	{ "by", &cl_name_type, CL_FIELD(cl_spread, by) },
	{ "max_skew", &cl_integer_type, CL_FIELD(cl_spread, max_skew), .min = 1, .max = INT32_MAX },
	{ "soft", &cl_flag_type, CL_FIELD(cl_spread, soft) },
	{ "min_domains", &cl_integer_type, CL_FIELD(cl_spread, min_domains), .max = INT32_MAX },
	{ "node_affinity", &cl_word_type, CL_FIELD(cl_spread, ignore_require),
	  .words = honor_first },
	{ "node_taints", &cl_word_type, CL_FIELD(cl_spread, honor_taints), .words = ignore_first },
};
static const struct cl_key_table spread_table = { CL_KEYS(spread_keys), CL_BLANK(blank_spread) };
const struct cl_key cl_spread_item = { CL_OBJECT(cl_spread, spread_table) };

static const struct cl_speed blank_speed;
static const struct cl_key speed_keys[] = {
	{ "factor", &cl_quantity_type, CL_FIELD(cl_speed, factor),
	  .flags = CL_REQUIRED | CL_POSITIVE, .max = CL_MAX_FACTOR },
	{ "match", &cl_selector_type, CL_FIELD(cl_speed, match) },
};
static const struct cl_key_table speed_table = { CL_KEYS(speed_keys), CL_BLANK(blank_speed) };
const struct cl_key cl_speed_item = { CL_OBJECT(cl_speed, speed_table) };

static int
decode_toleration(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                  void *field)
{
	if (!json_is_string(value))
		return cl_decode_expected(decoder, "a string such as \"key=value:NoSchedule\"",
		                          value);
	if (cl_taint_parse(json_string_value(value), true, field, decoder->err) < 0)
		return cl_decode_locate(decoder);
	return 0;
}

static void
encode_toleration(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_text_clear(&encoder->scratch);
	cl_text_toleration(&encoder->scratch, field);
	cl_json_string(encoder->out, key->name, encoder->scratch.at);
}

static const struct cl_type toleration_type = { .decode = decode_toleration,
	                                        .encode = encode_toleration };
const struct cl_key cl_toleration_item = { .type = &toleration_type,
	                                   .size = sizeof(struct cl_taint) };

static const struct cl_toleration_limit blank_toleration_limit;
static const struct cl_key toleration_limit_keys[] = {
	{ "toleration", &toleration_type, CL_FIELD(cl_toleration_limit, toleration),
	  .flags = CL_REQUIRED },
	{ "time", &cl_duration_type, CL_FIELD(cl_toleration_limit, time), .flags = CL_REQUIRED },
};
static const struct cl_key_table toleration_limit_table = { CL_KEYS(toleration_limit_keys),
	                                                    CL_BLANK(blank_toleration_limit) };
const struct cl_key cl_toleration_limit_item = { CL_OBJECT(cl_toleration_limit,
	                                                   toleration_limit_table) };

static int
decode_port(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	const char *text = cl_decode_text(decoder, value, "a port");

	if (!text)
		return -1;
	return cl_port_parse(text, field, decoder->err) < 0 ? cl_decode_locate(decoder) : 0;
}

static void
encode_port(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_text_clear(&encoder->scratch);
	cl_text_port(&encoder->scratch, field);
	cl_json_string(encoder->out, key->name, encoder->scratch.at);
}

static const struct cl_type port_type = { .decode = decode_port, .encode = encode_port };
const struct cl_key cl_port_item = { .type = &port_type, .size = sizeof(struct cl_port) };

static const struct cl_key device_request_keys[] = {
	{ "memory", &cl_bytes_type, CL_REQUEST, CL_FIELD(cl_request, device_memory) },
	{ "profile", &cl_name_type, CL_REQUEST, CL_FIELD(cl_request, device_profile) },
	{ "within", &cl_name_type, CL_REQUEST, CL_FIELD(cl_request, device_within) },
};
const struct cl_key_table cl_device_request_table = { CL_KEYS(device_request_keys) };

/* An empty "named_nodes" names no node, which is not the same as leaving it out. */
static const struct cl_key named_nodes = { "named_nodes", CL_NAMES(cl_kube_pod, named_nodes) };

static int
decode_named_nodes(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                   void *field)
{
	struct cl_kube_pod *pod = field;

	pod->names_nodes = true;
	return cl_list_type.decode(decoder, &named_nodes, value, &pod->named_nodes);
}

static bool
same_named_nodes(const struct cl_key *key, const void *field, const void *other)
{
	const struct cl_kube_pod *a = field, *b = other;

	return a->names_nodes == b->names_nodes &&
	       cl_list_type.same(&named_nodes, &a->named_nodes, &b->named_nodes);
}

static void
encode_named_nodes(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_list_type.encode(encoder, &named_nodes,
	                    &((const struct cl_kube_pod *)field)->named_nodes);
}

static const struct cl_type named_nodes_type = { decode_named_nodes, same_named_nodes,
	                                         encode_named_nodes };

static const char *const require_sources[] = { "pod",  "attachments", "volume", "class",
	                                       "zone", "claim",       NULL };
static const struct cl_require_part blank_require_part;
static const struct cl_key require_part_keys[] = {
	{ "by", &cl_word_type, CL_FIELD(cl_require_part, by), .flags = CL_REQUIRED,
	  .words = require_sources },
	{ "nodes", &cl_list_type, CL_FIELD(cl_require_part, nodes), .item = &cl_selector_item },
};
static const struct cl_key_table require_part_table = { CL_KEYS(require_part_keys),
	                                                CL_BLANK(blank_require_part) };
const struct cl_key cl_require_part_item = { CL_OBJECT(cl_require_part, require_part_table) };

static const struct cl_key pod_keys[] = {
	{ "qos", &cl_name_type, CL_LIFECYCLE, CL_FIELD(cl_lifecycle, qos_class) },
	{ "owner", &cl_name_type, CL_LIFECYCLE, CL_FIELD(cl_lifecycle, kube_owner) },
	{ "container_requests", &cl_amounts_type, CL_KUBE,
	  CL_FIELD(cl_kube_pod, container_requests) },
	{ "claims", CL_NAMES(cl_kube_pod, claims), .part = CL_KUBE },
	{ "volume_labels", CL_NAMES(cl_kube_pod, volume_labels), .part = CL_KUBE },
	{ "require_parts", &cl_list_type, CL_KUBE, CL_FIELD(cl_kube_pod, require_parts),
	  .item = &cl_require_part_item },
	{ "raised_by", CL_NAMES(cl_kube_pod, raised_by), .part = CL_KUBE },
	{ "bound_requests", &cl_amounts_type, CL_KUBE, CL_FIELD(cl_kube_pod, bound_requests) },
	{ "score_requests", &cl_amounts_type, CL_KUBE, CL_FIELD(cl_kube_pod, score_requests) },
	{ "images", CL_NAMES(cl_kube_pod, images), .part = CL_KUBE },
	{ "scheduler", &cl_name_type, CL_KUBE, CL_FIELD(cl_kube_pod, scheduler) },
	{ "named_nodes", &named_nodes_type, .part = CL_KUBE },
	{ "default_spread", &cl_flag_type, CL_KUBE, CL_FIELD(cl_kube_pod, default_spread) },
};
const struct cl_key_table cl_pod_table = { CL_KEYS(pod_keys), .open = true };

static const char *const overlap_words[] = { "allow", "forbid", "replace", NULL };
static const struct cl_key recur_keys[] = {
	{ "every", &cl_duration_type, CL_LIFECYCLE, CL_FIELD(cl_lifecycle, every),
	  .flags = CL_REQUIRED | CL_POSITIVE },
	{ "count", &cl_integer_type, CL_LIFECYCLE, CL_FIELD(cl_lifecycle, repeats),
	  .max = CL_MAX_COUNT },
	{ "overlap", &cl_word_type, CL_LIFECYCLE, CL_FIELD(cl_lifecycle, overlap),
	  .words = overlap_words },
};
const struct cl_key_table cl_recur_table = { CL_KEYS(recur_keys) };
