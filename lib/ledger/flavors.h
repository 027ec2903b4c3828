/*
 * The flavors that a job may be given. It gets one of each group that it asks anything of, and they
 * then act as one flavor, whose name is theirs joined by "+".
 */
#pragma once

#include "ledger/accounts.h"

typedef CL_LIST(struct cl_flavor) cl_flavors;

/* Those that suit the job, in the order to try them. Joined ones have no quota of their own. */
cl_flavors cl_flavors_of(cl_ledger *, cl_id job);
/* The one that it has been given, if its tenant lists that; or with none given, the same. */
cl_flavors cl_possible_flavors(cl_ledger *, cl_id job);
/* Its own, and those of its possible flavors. */
cl_taints cl_tolerations_of(cl_ledger *, cl_id job);
/* Whether its tenant has no flavor for something that it asks. */
bool cl_lacks_flavor(cl_ledger *, cl_id job);
void cl_text_lack_of_flavor(struct cl_text *, cl_ledger *, cl_id job);

/* The first group of the tenant's after this one, which may be -1; or -1. */
int32_t cl_next_group(const struct cl_tenant *, int32_t group);
/* Whether a job with this request needs a flavor of that one's group. */
bool cl_needs_group(const struct cl_request *, const struct cl_flavor *);
/* Whether the request names the resource to its quota, if only with a zero. */
bool cl_quota_sees(const struct cl_request *, size_t resource);
/* Whether the tenant refuses the request for asking this. */
bool cl_is_unlisted(const struct cl_tenant *, const struct cl_request *, size_t resource);
/* Whether it is a pod set that asks for a topology in so many words. */
bool cl_asks_topology(const struct cl_job *);

enum cl_misfit {
	CL_SUITS,
	CL_NO_TOPOLOGY,
	CL_NO_LEVEL,
	CL_ONLY_TOPOLOGY,
	CL_TAINTED,
	CL_UNSELECTED
};

/* Why the job may not have one of the tenant's own flavors, whatever its quota and its nodes. */
enum cl_misfit cl_flavor_misfit(const struct cl_tenant *, const struct cl_flavor *,
                                const struct cl_job *);
/* The first of the flavor's taints that keeps the job out, or NULL. */
const struct cl_taint *cl_flavor_taint(const struct cl_flavor *, const struct cl_job *);

/* The ways to give flavors to the waiting members of a gang, or to a job. Each pod set has its own.
 */
struct cl_flavorings {
	cl_id lead;
	size_t count;    /* at least 1 */
	bool is_partial; /* there are too many to try them all */
	uint32_t strides[CL_MAX_POD_SETS];
};

void cl_count_flavorings(struct cl_flavorings *, cl_ledger *, cl_id lead);
/* A member's flavor in the nth of those ways, or 0. One that is admitted keeps what it has. */
cl_sym cl_flavoring(const struct cl_flavorings *, cl_ledger *, cl_id member, size_t n);
