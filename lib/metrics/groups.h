/* Jobs sorted into groups by their keys and labels. */
#pragma once

#include "metrics/periods.h"

enum { CL_MAX_KEYS = 4 };

/* What to group by. */
struct cl_grouper {
	const char *name;
	int key;               /* an index into cl_job_key_names, or -1 for a label */
	cl_sym label;          /* or the argument of a key such as "requests." */
	enum cl_period period; /* a job is in the group of each that it was there in */
	bool of_node;          /* the label is that of the job's first node */
	/* Or NULL: words for a node, in place of a label. Such groups stay in input order. */
	void (*describe)(struct cl_text *, const struct cl_view *, const struct cl_node *);
};

struct cl_grouping {
	struct cl_grouper by[CL_MAX_KEYS];
	const char *names[CL_MAX_KEYS + 1]; /* ends with NULL */
	size_t count;
};

struct cl_group {
	const char *values[CL_MAX_KEYS]; /* empty where a job has none */
	double order[CL_MAX_KEYS];       /* goes before the text, for values that are numbers */
	struct cl_span when;             /* its period, or all time */
	cl_id_vec members;
};

typedef CL_VEC(struct cl_group) cl_groups;

/* Names are separated by commas. One that is no key, and that no record has as a label, fails. */
int cl_grouping_parse(const struct cl_view *, const char *names, struct cl_grouping *,
                      struct cl_error *);
/* By one key that is known to exist. */
struct cl_grouping cl_grouping_by(const char *key);
/* By what the reader calls a tenant: on Slurm the account, and not each user's association. */
struct cl_grouping cl_grouping_by_owner(const struct cl_view *);
/* Its key that is a period, or NULL. */
const struct cl_grouper *cl_period_key(const struct cl_grouping *);
bool cl_groups_nodes(const struct cl_grouping *);

/* In order of their values. */
cl_groups cl_group_jobs(const struct cl_view *, const struct cl_grouping *, cl_ids jobs);
/* Likewise the nodes, for a grouping of which cl_groups_nodes holds. */
cl_groups cl_group_nodes(const struct cl_view *, const struct cl_grouping *);
/* That order, for qsort. */
int cl_group_compare(const void *, const void *);
/* Its values, joined, with blank for each that is empty. */
const char *cl_group_name(const struct cl_group *, const char *blank);
void cl_groups_free(cl_groups *);

/* The keys that jobs can be grouped by, then NULL. One that ends with a dot takes an argument. */
extern const char *const cl_job_key_names[];
/* The key's index, or -1. A leading "@" is ignored. */
int cl_job_key_find(const char *name);
/* Appends the job's value of the key, and returns a number that sorts before that text does. */
double cl_job_key_read(const struct cl_view *, const struct cl_grouper *, const struct cl_job *,
                       struct cl_text *);
