/* Remedies that change what a job claims. */
#include "base/quantity.h"
#include "why/remedy_builder.h"

/* Sizes of volume. */
enum { TRIES = 8 };

static const struct cl_request *
request_of(const struct cl_remedy_builder *builder)
{
	return cl_job_at(builder->ledger, builder->lead)->request;
}

/* The trial has its words already. */
static bool
try_change(struct cl_remedy_builder *builder, struct cl_trial trial, cl_sym name, const char *how,
           cl_rule_set rest)
{
	cl_id_vec alike = { 0 };

	cl_tasks_like_lead(builder, &alike);
	if (cl_choose_members(builder, CL_IDS(alike)))
		cl_apply(builder, "--claim", "%s=%s", cl_name(name), how);
	free(alike.at);
	return cl_keep_if_it_works(builder, trial, rest);
}

static bool
try_count(struct cl_remedy_builder *builder, const struct cl_claim_request *request, int count,
          cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);

	cl_text_printf(&builder->text, "claim %d device%s for its request %s instead of %s", count,
	               cl_plural(count), cl_name(request->name),
	               request->all ? "all" : cl_name(cl_internf("%d", request->count)));
	builder->drastic = count < request->count / 4;
	return try_change(builder, trial, request->name, cl_name(cl_internf("%d", count)), rest);
}

static bool
shrink(struct cl_remedy_builder *builder, const struct cl_claim_request *request, cl_rule_set rest)
{
	int low = 0,
	    high = request->all ? CL_MAX_CLAIMED : CL_MIN(request->count - 1, CL_MAX_CLAIMED);

	while (low < high) {
		int middle = low ? high - (high - low) / 2 : 1;
		struct cl_trial trial = cl_begin_trial(builder);

		if (try_count(builder, request, middle, rest))
			low = middle;
		else
			high = low ? middle - 1 : 0;
		cl_discard_trial(builder, trial);
	}
	return low && try_count(builder, request, low, rest);
}

bool
cl_fix_claim_count(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_claims claims = request_of(builder)->claims;

	return CL_ANY(claim, claims,
	              CL_ANY(request, claim->requests, shrink(builder, request, rest)));
}

static bool
try_word(struct cl_remedy_builder *builder, cl_sym request, const char *word, const char *words,
         cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);

	cl_text_printf(&builder->text, "%s its request %s", words, cl_name(request));
	return try_change(builder, trial, request, word, rest);
}

bool
cl_fix_claim_terms(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_claims claims = request_of(builder)->claims;

	CL_EACH (claim, claims)
		CL_EACH (request, claim->requests)
			if ((claim->match.count && try_word(builder, request->name, "unmatched",
			                                    "drop the matchAttribute on", rest)) ||
			    (request->select.count && try_word(builder, request->name, "any",
			                                       "drop the selectors of", rest)) ||
			    try_word(builder, request->name, "tainted",
			             "tolerate tainted devices in", rest))
				return true;
	return false;
}

/* Of the free volumes that the claim selects; 0 if none is under the limit. */
static cl_qty
largest_under(const struct cl_model *model, const struct cl_volume_claim *claim, cl_qty limit)
{
	cl_qty largest = 0;

	CL_EACH (volume, model->volumes)
		if (volume->size < limit && volume->size > largest &&
		    cl_selects(claim->match, &(struct cl_subject){ .labels = volume->labels,
		                                                   .name = volume->name }))
			largest = volume->size;
	return largest;
}

static bool
try_size(struct cl_remedy_builder *builder, const struct cl_volume_claim *claim, cl_qty size,
         cl_rule_set rest)
{
	struct cl_trial trial = cl_begin_trial(builder);
	struct cl_text exact = { 0 };

	cl_text_puts(&builder->text, "claim a volume of ");
	cl_text_bytes(&builder->text, size);
	cl_text_printf(&builder->text, " for %s instead of ", cl_name(claim->name));
	cl_text_bytes(&builder->text, claim->size);
	builder->drastic = size < claim->size / 4;
	cl_text_thousandths(&exact, size);
	bool works = try_change(builder, trial, claim->name, exact.at, rest);

	cl_text_free(&exact);
	return works;
}

bool
cl_fix_volume_size(struct cl_remedy_builder *builder, cl_rule_set own, cl_rule_set rest)
{
	cl_volume_claims claims = request_of(builder)->volumes;

	CL_EACH (claim, claims) {
		cl_qty size = claim->size;

		for (int i = 0;
		     i < TRIES && (size = largest_under(builder->ledger->model, claim, size)); i++)
			if (try_size(builder, claim, size, rest))
				return true;
	}
	return false;
}
