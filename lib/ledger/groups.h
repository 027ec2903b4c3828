/* The groups of jobs behind the tallies, and the indexes that find a group's holds quickly. */
#ifndef CL_LEDGER_GROUPS_H
#define CL_LEDGER_GROUPS_H

#include "ledger/tally.h"

/* Holds are chained by their job's owner, and by its terms. */
enum cl_grouped_part { CL_BY_OWNER, CL_BY_TERMS, CL_GROUPED_PARTS };

/* The jobs that a selector matches, or those that carry one term. */
struct cl_tally_group {
	enum cl_grouped_part part;
	cl_id_vec members; /* ids of owners or of terms */
	const struct cl_selector *match;
	bool personal;                   /* each job must be matched too, and not only its owner */
	CL_VEC(struct cl_carried) aimed; /* terms whose match this is */
	CL_VEC(struct cl_tally *) tallies;
};

typedef CL_VEC(struct cl_tally_group *) cl_group_vec;

struct cl_groups *cl_groups_open(void);
void cl_groups_close(struct cl_groups *);
struct cl_tally_group *cl_group_matching(struct cl_groups *, const struct cl_selector *);
/* The groups that the job may be in. The list lasts until the next call here. */
const cl_group_vec *cl_groups_of(struct cl_groups *, const struct cl_job *, enum cl_grouped_part);
/* Puts a hold on its chains, or with sign -1 takes it off. */
void cl_groups_chain(struct cl_groups *, const struct cl_job *, cl_id hold, int sign);
cl_id cl_groups_first_hold(const struct cl_groups *, enum cl_grouped_part, cl_id member);
cl_id cl_groups_next_hold(const struct cl_groups *, enum cl_grouped_part, cl_id hold);

#endif
