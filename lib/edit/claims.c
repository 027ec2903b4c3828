#include "edit/claims.h"

#include "base/quantity.h"

/* Returns whether the word is one that it knows. */
static bool
change_request(struct cl_claim *claim, struct cl_claim_request *request, const char *how)
{
	static const struct cl_taint every;
	CL_VEC(struct cl_claim_match) kept = { 0 };
	int64_t count;

	if (!strcmp(how, "any")) {
		request->select = (cl_syms){ 0 };
	} else if (!strcmp(how, "tainted")) {
		request->tolerate = (cl_taints){ cl_share(&every, sizeof(every)), 1 };
	} else if (!strcmp(how, "unmatched")) {
		CL_APPEND(kept, claim->match);
		CL_KEEP_IF(match, kept, !cl_match_binds(match, request));
		claim->match = (__typeof__(claim->match))CL_SHARED(kept);
		free(kept.at);
	} else if (cl_label_integer(cl_intern(how), &count) && count > 0 &&
	           count <= CL_MAX_CLAIMED) {
		request->count = (int32_t)count;
		request->all = request->falls_back = false;
	} else {
		return false;
	}
	return true;
}

static int
change_claim(struct cl_claim *claim, cl_sym name, const char *how, struct cl_error *err)
{
	CL_VEC(struct cl_claim_request) requests = { 0 };
	int status = 0;

	CL_APPEND(requests, claim->requests);
	CL_EACH (request, requests)
		if (request->name == name || request->group == name)
			status = change_request(claim, request, how)
			                 ? 1
			                 : cl_error_set(err,
			                                "%s: expected a count from 1 to %d, any, "
			                                "unmatched or tainted, not \"%s\"",
			                                cl_name(name), CL_MAX_CLAIMED, how);
	claim->requests = (__typeof__(claim->requests))CL_SHARED(requests);
	free(requests.at);
	return status;
}

int
cl_change_claims(struct cl_request *request, const char *value, struct cl_error *err)
{
	const char *how = strrchr(value, '=');
	CL_VEC(struct cl_claim) claims = { 0 };
	CL_VEC(struct cl_volume_claim) volumes = { 0 };
	int status = 0;

	if (!how)
		return cl_error_set(err, "expected NAME=CHANGE, not \"%s\"", value);
	cl_sym name = cl_intern_bytes(value, (size_t)(how++ - value));

	CL_APPEND(claims, request->claims);
	CL_EACH (claim, claims) {
		int changed = change_claim(claim, name, how, err);

		status = changed ? changed : status;
	}
	CL_APPEND(volumes, request->volumes);
	CL_EACH (claim, volumes)
		if (claim->name == name && !status)
			status = cl_quantity_parse(how, 0, &claim->size, err) < 0
			                 ? cl_error_prefix(err, "%s", cl_name(name))
			                 : 1;
	request->claims = (cl_claims)CL_SHARED(claims);
	request->volumes = (cl_volume_claims)CL_SHARED(volumes);
	CL_FREE_ALL(claims.at, volumes.at);
	return status;
}
