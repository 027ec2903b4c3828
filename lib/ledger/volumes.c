/* From the smallest claim up, each takes the smallest volume that suits it, and none is given back.
 */
#include "ledger/volumes.h"

static const struct cl_claim_grant *
grant_for(const struct cl_alloc *alloc, cl_sym claim)
{
	return CL_FIND(grant, *alloc->grants, grant->claim == claim && !grant->device);
}

/* A plan binds a claim whenever it is to start, since the binding will outlast it. */
static bool
counts(const struct cl_claimant *claimant, const struct cl_alloc *alloc,
       const struct cl_claim_grant *grant)
{
	return grant && claimant->window &&
	       (cl_alloc_meets(alloc, *claimant->window) ||
	        cl_is_of_shared_claim(cl_job_at(claimant->ledger, alloc->job)->request, grant));
}

/* The volume that a shared claim has: CL_NONE if one is made for it, or 0 for none. */
static cl_sym
volume_of_claim(const struct cl_claimant *claimant, cl_sym claim)
{
	const cl_ledger *ledger = claimant->ledger;
	cl_sym bound = claimant->window ? cl_binding_of(ledger, cl_claim_key(claim)) : 0;
	cl_ids holders = cl_holders_of(ledger, cl_claim_key(claim));
	const struct cl_claim_grant *first = NULL;

	CL_EACH (id, holders) {
		const struct cl_claim_grant *grant = grant_for(cl_alloc_at(ledger, *id), claim);

		if (counts(claimant, cl_alloc_at(ledger, *id), grant) &&
		    (!first || strcmp(cl_name(grant->volume), cl_name(first->volume)) < 0))
			first = grant;
	}
	return bound || !first ? bound : first->volume ? first->volume : CL_NONE;
}

static bool
is_free(const struct cl_claimant *claimant, cl_sym volume)
{
	cl_ids holders = cl_holders_of(claimant->ledger, cl_volume_key(volume));

	CL_EACH (id, holders) {
		const struct cl_alloc *alloc = cl_alloc_at(claimant->ledger, *id);

		if (counts(claimant, alloc,
		           CL_FIND(grant, *alloc->grants, grant->volume == volume)))
			return false;
	}
	return !claimant->window || !cl_binding_of(claimant->ledger, cl_volume_key(volume));
}

static bool
can_provision(const struct cl_claimant *claimant, const struct cl_volume_claim *claim)
{
	struct cl_subject node = cl_node_subject(cl_node_at(claimant->ledger, claimant->node));

	return claim->provision.count && cl_reaches(claim->provision, &node);
}

/* Sets the grant's volume. had is what the claim has already, and taken what the task does. */
static bool
match(const struct cl_claimant *claimant, const struct cl_volume_claim *claim, cl_sym had,
      const cl_grant_vec *taken, struct cl_claim_grant *grant)
{
	const struct cl_reach *reach = cl_reach_of(claimant->ledger, claimant->node);
	/* What a shared claim takes it keeps, so no later plan may count on it. */
	struct cl_claimant asker = *claimant;
	struct cl_window window = claimant->window ? *claimant->window : (struct cl_window){ 0 };

	window.span.end = claim->shared ? CL_FOREVER : window.span.end;
	asker.window = claimant->window ? &window : NULL;
	CL_EACH (id, reach->volumes) {
		const struct cl_volume *volume = &claimant->ledger->model->volumes.at[*id];

		grant->volume = volume->name;
		if (had ? had == volume->name
		        : volume->size >= claim->size && is_free(&asker, volume->name) &&
		                    cl_selects(claim->match,
		                               &(struct cl_subject){ .labels = volume->labels,
		                                                     .name = volume->name }) &&
		                    !CL_ANY(each, *taken, each->volume == volume->name))
			if (cl_may_grant(claimant, grant))
				return true;
	}
	grant->volume = 0;
	return (!had || had == CL_NONE) && can_provision(claimant, claim) &&
	       cl_may_grant(claimant, grant);
}

/* The claim that comes after this one, or the first for NULL; NULL after the last. */
static const struct cl_volume_claim *
next_by_size(cl_volume_claims claims, const struct cl_volume_claim *last)
{
	const struct cl_volume_claim *next = NULL;

	CL_EACH (each, claims)
		if ((!last || each->size > last->size ||
		     (each->size == last->size && each > last)) &&
		    (!next || each->size < next->size))
			next = each;
	return next;
}

/* A claim that is bound elsewhere is the better explanation, so it goes on after a refusal. */
static bool
grant_task(const struct cl_claimant *claimant, bool is_first, cl_grant_vec *grants,
           struct cl_volume_refusal *why)
{
	cl_volume_claims claims = claimant->request->volumes;
	bool granted = true;

	for (const struct cl_volume_claim *claim = NULL; (claim = next_by_size(claims, claim));) {
		cl_sym had = claim->shared ? volume_of_claim(claimant, claim->name) : 0;
		struct cl_claim_grant grant = { .claim = claim->name };

		if (claim->shared && !is_first)
			continue;
		if (match(claimant, claim, had, grants, &grant)) {
			CL_PUSH(*grants, grant);
		} else if (granted || had) {
			*why = (struct cl_volume_refusal){ had, (size_t)(claim - claims.at) };
			granted = false;
		}
	}
	return granted;
}

bool
cl_grant_volumes(const struct cl_claimant *claimant, cl_grant_vec *grants)
{
	return grant_task(claimant, true, grants, &(struct cl_volume_refusal){ 0 });
}

int32_t
cl_volume_max_tasks(const struct cl_claimant *claimant, struct cl_volume_refusal *why)
{
	cl_grant_vec grants = { 0 };
	int32_t tasks = 0;

	for (size_t before = 0; tasks < INT32_MAX && grant_task(claimant, !tasks, &grants, why);) {
		bool uses_up = !tasks;

		for (; before < grants.count; before++)
			uses_up |= grants.at[before].volume != 0;
		tasks = uses_up ? tasks + 1 : INT32_MAX;
	}
	free(grants.at);
	return tasks;
}
