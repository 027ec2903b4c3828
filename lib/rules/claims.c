/* Every claim must get devices that it selects, and a shared one the same devices for all. */
#include "ledger/claims.h"

#include "rules/resources.h"

enum { LONGEST_SHOWN = 200 };

static bool
applies(const struct cl_query *query)
{
	return query->job->request->claims.count;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_claimant claimant = { query->ledger, query->job->request, node, &query->window,
		                        NULL };
	struct cl_claim_refusal refusal;
	int32_t counted = CL_ANY_TASKS;

	/* Jobs can also request by number what these devices count as. */
	CL_EACH (need, query->needs)
		if (need->is_claimed) {
			int32_t tasks = cl_tasks_in(
				cl_least_free(query->ledger, node, need->resource, query->window),
				need);

			counted = CL_MIN(counted, tasks);
		}
	if (!counted && !why)
		return 0;
	int32_t tasks = cl_claim_max_tasks(&claimant, &refusal);

	if (tasks < want)
		cl_refuse(why, (int)refusal.fault,
		          cl_pair((uint32_t)refusal.claim, (uint32_t)refusal.request), refusal.need,
		          refusal.have);
	else if (counted < want)
		cl_refused(why, CL_NO_COMBINATION, 0);
	return CL_MIN(tasks, counted);
}

static void
say_request(struct cl_text *text, const struct cl_claim *claim,
            const struct cl_claim_request *request, int64_t need)
{
	const char *before = " where ";

	cl_text_printf(text, "its claim %s needs ", cl_name(claim->name));
	cl_text_claimed(text, request, need);
	CL_EACH (each, request->select) {
		cl_text_puts(text, before);
		for (const char *at = cl_name(*each); *at && at < cl_name(*each) + LONGEST_SHOWN;
		     at++)
			if ((unsigned char)*at > ' ' || (unsigned char)at[1] > ' ')
				cl_text_putc(text, (char)((unsigned char)*at > ' ' ? *at : ' '));
		cl_text_puts(text, strlen(cl_name(*each)) > LONGEST_SHOWN ? "..." : "");
		before = " and ";
	}
	if (request->name != request->group)
		cl_text_printf(text, " (%s, the nearest of its alternatives)",
		               cl_name(request->name));
}

static void
say_shortage(struct cl_text *text, const struct cl_cause *cause, bool all)
{
	int64_t have = (int64_t)cause->have;

	if (cause->kind == CL_TOO_MANY_DEVICES)
		cl_text_printf(text, ", and a claim can have only %d", CL_MAX_CLAIMED);
	else if (cause->kind == CL_TOO_FEW_TOLERATED)
		cl_text_printf(text, ", and does not tolerate the taints of %s",
		               have ? "some" : "any");
	else if (cause->kind == CL_TOO_FEW_SELECTED && have)
		cl_text_printf(text, ", and the node has at most %lld", (long long)have);
	else if (cause->kind == CL_TOO_FEW_SELECTED)
		cl_text_puts(text, ", and the node has none");
	else if (all || !have)
		cl_text_puts(text, have ? ", and some are in use" : ", and none is free");
	else
		cl_text_printf(text, ", and at most %lld %s free", (long long)have,
		               have == 1 ? "is" : "are");
}

static void
say_combination(struct cl_text *text, cl_claims claims)
{
	const char *before = " with the same ";

	cl_text_puts(text, "the free devices cannot meet all that it claims at once");
	CL_EACH (claim, claims)
		CL_EACH (match, claim->match) {
			cl_text_printf(text, "%s%s", before, cl_name(match->attribute));
			before = " and ";
		}
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_claim *claim = &query->job->request->claims.at[cause->subject >> 32];
	const struct cl_claim_request *request = &claim->requests.at[(uint32_t)cause->subject];

	if (cause->kind == CL_NO_COMBINATION) {
		say_combination(text, query->job->request->claims);
	} else if (cause->kind == CL_SEARCH_GAVE_UP) {
		cl_text_puts(text, "the search for devices that meet its claims gave up");
	} else if (cause->kind == CL_HELD_ELSEWHERE) {
		cl_text_printf(text, "it shares the claim %s, whose devices are elsewhere",
		               cl_name(claim->name));
	} else if (cause->kind == CL_TOO_MANY_SHARERS) {
		cl_text_printf(text, "only %d tasks can share the claim %s", CL_MAX_SHARERS,
		               cl_name(claim->name));
	} else {
		say_request(text, claim, request, (int64_t)cause->need);
		say_shortage(text, cause, request->all);
	}
}

const struct cl_rule cl_claims_rule = {
	.name = "claims",
	.code = CL_CAPACITY,
	.across_nodes = true,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
