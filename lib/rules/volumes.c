/* Every claim to a volume must get one that the node reaches. */
#include "ledger/volumes.h"

#include "base/quantity.h"
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	return query->job->request->volumes.count;
}

static struct cl_claimant
claimant_of(const struct cl_query *query, cl_id node)
{
	return (struct cl_claimant){ query->ledger, query->job->request, node, &query->window,
		                     NULL };
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_claimant claimant = claimant_of(query, node);
	struct cl_volume_refusal refusal = { 0 };
	int32_t tasks = cl_volume_max_tasks(&claimant, &refusal);

	if (tasks < want)
		cl_refused(why, refusal.is_bound ? CL_VOLUME_ELSEWHERE : CL_NO_FREE_VOLUME,
		           refusal.claim);
	return tasks;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_volume_claim *claim = &query->job->request->volumes.at[cause->subject];

	if (cause->kind == CL_VOLUME_ELSEWHERE) {
		cl_text_printf(text, "its claim %s has a volume that the node does not reach",
		               cl_name(claim->name));
		return;
	}
	cl_text_puts(text, "no free volume of ");
	cl_text_bytes(text, claim->size);
	cl_text_printf(text, " or more suits its claim %s%s", cl_name(claim->name),
	               claim->provision.count ? ", and none can be made there" : "");
}

const struct cl_rule cl_volumes_rule = {
	.name = "volumes",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
