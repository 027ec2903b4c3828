/* The keys of a job's claims to devices and volumes, and of what it is granted. */
#include "base/json.h"
#include "stream/kinds.h"

/* Claims in a job, and requests or matches in a claim. */
enum { MOST_IN_A_LIST = 256 };

static int
decode_resource(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                void *field)
{
	cl_sym name;

	if (cl_name_type.decode(decoder, &cl_name_item, value, &name) < 0)
		return -1;
	if (cl_resource_add(cl_name(name), field, decoder->err) < 0)
		return cl_decode_locate(decoder);
	return *(cl_id *)field > CL_NODES
	               ? 0
	               : cl_decode_fail(decoder, "a device cannot count as %s", cl_name(name));
}

static void
encode_resource(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_string(encoder->out, key->name, cl_resource_name(*(const cl_id *)field));
}

const struct cl_type cl_resource_type = { decode_resource, NULL, encode_resource };

static const struct cl_claim_request blank_request = { .resource = CL_NONE, .count = 1 };
static const struct cl_key request_keys[] = {
	CL_NAME_KEY(cl_claim_request),
	{ "class", &cl_name_type, CL_FIELD(cl_claim_request, class) },
	{ "resource", &cl_resource_type, CL_FIELD(cl_claim_request, resource) },
	{ "count", &cl_integer_type, CL_FIELD(cl_claim_request, count), .min = 1,
	  .max = CL_MAX_COUNT },
	{ "all", &cl_flag_type, CL_FIELD(cl_claim_request, all) },
	{ "falls_back", &cl_flag_type, CL_FIELD(cl_claim_request, falls_back) },
	{ "admin", &cl_flag_type, CL_FIELD(cl_claim_request, admin) },
	{ "class_select", CL_NAMES(cl_claim_request, class_select) },
	{ "select", CL_NAMES(cl_claim_request, select) },
	{ "tolerate", &cl_list_type, CL_FIELD(cl_claim_request, tolerate),
	  .item = &cl_toleration_item },
};
static const struct cl_key_table request_table = { CL_KEYS(request_keys), CL_BLANK(blank_request) };

static int
decode_request(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	struct cl_claim_request *request = field;

	if (cl_object_type.decode(decoder, key, value, field) < 0)
		return -1;
	request->group =
		cl_intern_bytes(cl_name(request->name), strcspn(cl_name(request->name), "/"));
	return 0;
}

static const struct cl_type request_type = { decode_request, NULL, cl_encode_object };
static const struct cl_key request_item = { .type = &request_type,
	                                    .size = sizeof(struct cl_claim_request),
	                                    .table = &request_table };

static const struct cl_claim_match blank_match;
static const struct cl_key match_keys[] = {
	{ "attribute", &cl_name_type, CL_FIELD(cl_claim_match, attribute), .flags = CL_REQUIRED },
	{ "requests", CL_NAMES(cl_claim_match, requests) },
};
static const struct cl_key_table match_table = { CL_KEYS(match_keys), CL_BLANK(blank_match) };
static const struct cl_key match_item = { CL_OBJECT(cl_claim_match, match_table) };

static const struct cl_claim blank_claim;
static const struct cl_key claim_keys[] = {
	CL_NAME_KEY(cl_claim),
	{ "requests", &cl_list_type, CL_FIELD(cl_claim, requests), .flags = CL_REQUIRED,
	  .item = &request_item },
	{ "shared", &cl_flag_type, CL_FIELD(cl_claim, shared) },
	{ "match", &cl_list_type, CL_FIELD(cl_claim, match), .item = &match_item },
};
static const struct cl_key_table claim_table = { CL_KEYS(claim_keys), CL_BLANK(blank_claim) };
const struct cl_key cl_claim_item = { CL_OBJECT(cl_claim, claim_table) };

static const char *
fault_of(const struct cl_claim *claim)
{
	if (!claim->requests.count)
		return "has no request";
	if (claim->requests.count > MOST_IN_A_LIST || claim->match.count > MOST_IN_A_LIST)
		return "has more requests or matches than the limit of 256";
	CL_EACH (request, claim->requests) {
		if (CL_FIND(first, claim->requests, first->name == request->name) != request)
			return "has two requests of one name";
		if (CL_FIND(first, claim->requests, first->group == request->group) != request &&
		    request[-1].group != request->group)
			return "does not list the alternatives of a request together";
		if (request->falls_back &&
		    (request == claim->requests.at || request[-1].group != request->group))
			return "has falls_back on the first alternative of a request";
	}
	CL_EACH (match, claim->match)
		CL_EACH (name, match->requests)
			if (!CL_ANY(each, claim->requests,
			            each->name == *name || each->group == *name))
				return "has a match on a request that it lacks";
	return NULL;
}

/* Both sorts of claim start with their name. */
static int
decode_named(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	CL_LIST(char) list;

	if (json_array_size(value) > MOST_IN_A_LIST)
		return cl_decode_fail(decoder, "more than the limit of %d", MOST_IN_A_LIST);
	if (cl_list_type.decode(decoder, key, value, field) < 0)
		return -1;
	memcpy(&list, field, sizeof(list));
	for (size_t i = 0; i < list.count; i++)
		for (size_t j = 0; j < i; j++)
			if (!memcmp(list.at + i * key->item->size, list.at + j * key->item->size,
			            sizeof(cl_sym)))
				return cl_decode_fail(decoder, "items %zu and %zu have one name", j,
				                      i);
	return 0;
}

static int
decode_claims(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	if (decode_named(decoder, key, value, field) < 0)
		return -1;
	CL_EACH (claim, *(cl_claims *)field)
		if (fault_of(claim))
			return cl_decode_fail(decoder, "\"%.100s\" %s", cl_name(claim->name),
			                      fault_of(claim));
	return 0;
}

const struct cl_type cl_claims_type = { decode_claims, NULL, cl_encode_list };
const struct cl_type cl_volume_claims_type = { decode_named, NULL, cl_encode_list };

static const struct cl_volume_claim blank_volume_claim;
static const struct cl_key volume_claim_keys[] = {
	CL_NAME_KEY(cl_volume_claim),
	{ "shared", &cl_flag_type, CL_FIELD(cl_volume_claim, shared) },
	{ "size", &cl_quantity_type, CL_FIELD(cl_volume_claim, size), .flags = CL_CEILING },
	{ "match", &cl_selector_type, CL_FIELD(cl_volume_claim, match) },
	{ "provision", &cl_list_type, CL_FIELD(cl_volume_claim, provision),
	  .item = &cl_selector_item },
};
static const struct cl_key_table volume_claim_table = { CL_KEYS(volume_claim_keys),
	                                                CL_BLANK(blank_volume_claim) };
const struct cl_key cl_volume_claim_item = { CL_OBJECT(cl_volume_claim, volume_claim_table) };

static const struct cl_claim_grant blank_grant;
static const struct cl_key grant_keys[] = {
	{ "claim", &cl_name_type, CL_FIELD(cl_claim_grant, claim), .flags = CL_REQUIRED },
	{ "request", &cl_name_type, CL_FIELD(cl_claim_grant, request) },
	{ "pool", &cl_name_type, CL_FIELD(cl_claim_grant, pool) },
	{ "device", &cl_name_type, CL_FIELD(cl_claim_grant, device) },
	{ "volume", &cl_name_type, CL_FIELD(cl_claim_grant, volume) },
};
static const struct cl_key_table grant_table = { CL_KEYS(grant_keys), CL_BLANK(blank_grant) };

static int
decode_grant(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	const struct cl_claim_grant *grant = field;

	if (cl_object_type.decode(decoder, key, value, field) < 0)
		return -1;
	if (!grant->device != !grant->pool || !grant->device != !grant->request ||
	    (grant->device && grant->volume))
		return cl_decode_fail(decoder,
		                      "expected a request, a pool and a device, or else a volume");
	return 0;
}

static const struct cl_type grant_type = { decode_grant, NULL, cl_encode_object };
const struct cl_key cl_grant_item = { .type = &grant_type,
	                              .size = sizeof(struct cl_claim_grant),
	                              .table = &grant_table };
