/* The groups of jobs behind the counts, and the indexes that find a group's allocations. */
#pragma once

#include "ledger/domain_counts.h"

/* Allocations are chained by their job's owner, and by its constraints. */
enum cl_grouped_part { CL_BY_OWNER, CL_BY_CONSTRAINTS, CL_GROUPED_PARTS };

/* The jobs that a selector matches, or those that carry one term. */
struct cl_domain_counts_group {
	enum cl_grouped_part part;
	cl_id_vec members; /* ids of owners or of constraints */
	const struct cl_selector *match;
	bool personal;                   /* each job must be matched too, and not only its owner */
	CL_VEC(struct cl_carried) aimed; /* terms whose match this is */
	CL_VEC(struct cl_domain_counts *) counters;
};

typedef CL_VEC(struct cl_domain_counts_group *) cl_group_vec;

struct cl_groups *cl_groups_open(void);
void cl_groups_close(struct cl_groups *);
struct cl_domain_counts_group *cl_group_matching(struct cl_groups *, const struct cl_selector *);
/* The groups that the job may be in. The list lasts until the next call here. */
const cl_group_vec *cl_groups_of(struct cl_groups *, const struct cl_job *, enum cl_grouped_part);
/* Puts an allocation on its chains, or with sign -1 takes it off. */
void cl_groups_chain(struct cl_groups *, const struct cl_job *, cl_id alloc, int sign);
cl_id cl_groups_first_alloc(const struct cl_groups *, enum cl_grouped_part, cl_id member);
cl_id cl_groups_next_alloc(const struct cl_groups *, enum cl_grouped_part, cl_id alloc);
