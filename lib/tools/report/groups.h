/* Jobs sorted into groups by their keys and labels. */
#ifndef CL_TOOLS_REPORT_GROUPS_H
#define CL_TOOLS_REPORT_GROUPS_H

#include "tools/report/table.h"
#include "tools/report/view.h"

/* What to group by. */
struct cl_grouper {
	const char *name;
	const struct cl_job_key *key; /* or NULL for a label */
	cl_sym label;                 /* or the argument of a key such as "requests." */
	bool of_node;                 /* the label is that of the job's first node */
};

struct cl_grouping {
	struct cl_grouper by[CL_MAX_KEYS];
	const char *names[CL_MAX_KEYS + 1]; /* ends with NULL */
	size_t count;
};

struct cl_group {
	const char *values[CL_MAX_KEYS]; /* empty where a job has none */
	double order[CL_MAX_KEYS];       /* goes before the text, for values that are numbers */
	cl_id_vec members;
};

typedef CL_VEC(struct cl_group) cl_groups;

/* Names are separated by commas. One that is no key, and that no record has as a label, fails. */
int cl_grouping_parse(const struct cl_view *, const char *names, struct cl_grouping *,
                      struct cl_error *);
/* By one key that is known to exist. */
struct cl_grouping cl_grouping_by(const char *key);
bool cl_groups_nodes(const struct cl_grouping *);

/* In order of their values. */
cl_groups cl_group_jobs(const struct cl_view *, const struct cl_grouping *, cl_ids jobs);
/* Likewise the nodes, for a grouping of which cl_groups_nodes holds. */
cl_groups cl_group_nodes(const struct cl_view *, const struct cl_grouping *);
/* By their capacity in the resources that people are shown: "64 cpu, 256Gi, 8 gpu". */
cl_groups cl_group_node_types(const struct cl_view *);
void cl_groups_free(cl_groups *);

#endif
