/* Which other jobs, and which of a job's own traits, the rules' answers about it depend on. */
#include "ledger/limits.h"
#include "ledger/quotas.h"
#include "rules/rules.h"

#define ACROSS_NODES                                                                               \
	(CL_RULE_BIT(CL_RULE_WITHIN) | CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR) |   \
	 CL_RULE_BIT(CL_RULE_APART) | CL_RULE_BIT(CL_RULE_OTHERS_APART))

static bool
keeps_apart(const struct cl_job *job, const struct cl_job *other)
{
	CL_EACH (term, job->constraints->apart) {
		struct cl_subject subject = cl_job_subject(other);

		if (!term->weight && cl_selects(term->match, &subject))
			return true;
	}
	return false;
}

bool
cl_bears_on(const cl_ledger *ledger, cl_id id, cl_id other_id)
{
	const struct cl_job *job = cl_job_at(ledger, id), *other = cl_job_at(ledger, other_id);

	CL_EACH (term, job->constraints->spread) {
		struct cl_subject subject = cl_job_subject(other);

		if (!term->soft && cl_selects(term->match, &subject))
			return true;
	}
	return keeps_apart(job, other) || keeps_apart(other, job);
}

/* Whether a required term counts the job in a domain of several nodes. */
static bool
counts_widely(cl_ledger *ledger, cl_affinities terms, const struct cl_job *job)
{
	return CL_ANY(term, terms,
	              !term->weight && !cl_domains_of(ledger, term->by)->single &&
	                      cl_selects_running(term->match, job));
}

static bool
shares_a_total(const struct cl_query *query, cl_id other)
{
	cl_ids own = cl_limit_usages_of(query->ledger, query->id);
	cl_ids others = cl_limit_usages_of(query->ledger, other);

	CL_EACH (usage, own) {
		const struct cl_limit *limit =
			cl_limit_at(query->ledger, cl_limit_usage_at(query->ledger, *usage)->limit);

		if (limit->max_running != CL_UNLIMITED || limit->max.count ||
		    limit->max_hours.count)
			CL_EACH (same, others)
				if (*same == *usage)
					return true;
	}
	return query->job->tasks > 1 && cl_has_quotas(query->ledger);
}

/* Whether the other job, which is unknown if it was released, may hold what this one wants. */
static bool
competes_widely(const struct cl_query *query, cl_id other)
{
	const struct cl_request *own = query->job->request;
	const struct cl_request *its =
		other == CL_NONE ? own : cl_job_at(query->ledger, other)->request;

	return (own->volumes.count && its->volumes.count) ||
	       (own->claims.count && its->claims.count &&
	        query->ledger->model->device_pools.count) ||
	       CL_ANY(claim, own->claims,
	              claim->shared && cl_claim_named(its->claims, claim->name));
}

bool
cl_bears_across_nodes(const struct cl_query *query, const struct cl_alloc_change *change)
{
	const struct cl_job *job = query->job;

	/* A released job's record may have been edited since, so nothing is known of it. */
	if (query->rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT) &&
	    (change->job == CL_NONE || shares_a_total(query, change->job)))
		return true;
	if (change->node != CL_NONE && competes_widely(query, change->job))
		return true;
	if (change->node == CL_NONE || !(query->rules & ACROSS_NODES))
		return false;
	if (change->job == CL_NONE)
		return true;
	const struct cl_job *other = cl_job_at(query->ledger, change->job);

	CL_EACH (term, job->constraints->spread)
		if (!term->soft && cl_selects_running(term->match, other))
			return true;
	/* The first of a group that wants to be together closes every other domain. */
	CL_EACH (term, job->constraints->near)
		if (!term->weight && cl_selects_running(term->match, other))
			return true;
	return (query->rules & CL_RULE_BIT(CL_RULE_WITHIN) && job->gang != CL_NONE &&
	        other->gang == job->gang) ||
	       counts_widely(query->ledger, job->constraints->apart, other) ||
	       counts_widely(query->ledger, other->constraints->apart, job);
}

static bool
is_personal(const struct cl_selector *selector)
{
	return selector && cl_selector_is_personal(selector);
}

static bool
picks_out(const struct cl_selector *selector, const struct cl_job *job)
{
	return is_personal(selector) && cl_selects_running(selector, job);
}

static bool
has_personal_limit(const struct cl_query *query)
{
	cl_ids usages = cl_limit_usages_of(query->ledger, query->id);

	CL_EACH (usage, usages) {
		const struct cl_limit *limit =
			cl_limit_at(query->ledger, cl_limit_usage_at(query->ledger, *usage)->limit);

		if (is_personal(limit->match) || is_personal(limit->binds) ||
		    cl_syms_have(limit->per, cl_intern("@name")))
			return true;
	}
	return false;
}

bool
cl_is_singled_out(const struct cl_query *query)
{
	const struct cl_constraints *constraints = query->job->constraints;
	cl_carried_terms aimed = { 0 };
	bool personal = query->rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT) && has_personal_limit(query);

	personal |= cl_admission_of(query->job) && cl_admission_of(query->job)->domains.count;
	if (query->rules & CL_RULE_BIT(CL_RULE_OTHERS_APART))
		aimed = cl_terms_aimed_at(query->ledger, query->id);
	CL_EACH (carried, aimed)
		personal |= is_personal(carried->term.match);
	CL_EACH (term, constraints->near)
		personal |= is_personal(term->match);
	CL_EACH (term, constraints->apart)
		personal |= is_personal(term->match);
	CL_EACH (term, constraints->spread)
		personal |= is_personal(term->match);
	CL_EACH (reservation, query->ledger->model->reservations)
		personal |= reservation->max_per_job.count ||
		            picks_out(reservation->users, query->job) ||
		            picks_out(reservation->open_to, query->job) ||
		            picks_out(reservation->binds, query->job);
	return personal;
}
