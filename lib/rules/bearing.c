#include "rules/bearing.h"

static bool
keeps_apart(const struct cl_job *job, const struct cl_job *other)
{
	CL_EACH (term, job->terms->apart) {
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

	CL_EACH (term, job->terms->spread) {
		struct cl_subject subject = cl_job_subject(other);

		if (!term->soft && cl_selects(term->match, &subject))
			return true;
	}
	return keeps_apart(job, other) || keeps_apart(other, job);
}
