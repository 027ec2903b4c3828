/* One try at choosing a job's nodes, which select.c hands to one of Slurm's searches. */
#pragma once

#include "sched/slurm/topology.h"

struct cl_slurm_avail_node {
	cl_id node;
	cl_id leaf; /* its switch or base block, or CL_NONE */
	int64_t weight;
	int64_t tasks;     /* that it could take */
	int64_t given;     /* of those, once it is taken */
	cl_qty cpus;       /* that it offers the job */
	double free_share; /* of its CPUs */
	bool is_open, is_taken;
};

/* A job with a range of nodes wants more than it needs. */
struct cl_slurm_demand {
	int64_t nodes, least_nodes, tasks;
	bool is_exact; /* it takes no more nodes, whatever tasks are left */
};

struct cl_slurm_choice {
	CL_VEC(struct cl_slurm_avail_node) candidates; /* in the order of their nodes */
	const struct cl_slurm_topology *topology;
	struct cl_slurm_wishes wishes;
	struct cl_slurm_demand asked, left;
	int version;
	const char *reason; /* for a failure, as 26.05 words it, or NULL */
};

enum cl_slurm_found {
	CL_SLURM_FOUND,
	CL_SLURM_NO_FIT,
	CL_SLURM_RETRY,       /* it may fit without one of the candidates */
	CL_SLURM_RETRY_TAKEN, /* without one of those that were taken */
};

void cl_slurm_take(struct cl_slurm_choice *, struct cl_slurm_avail_node *);
/* Takes the open candidates of a switch or block, in order, as long as more are wanted. */
void cl_slurm_take_leaf(struct cl_slurm_choice *, cl_id leaf);
/*
 * Finds the least weight at which the open candidates are all that is wanted. It takes the lighter
 * ones and closes the heavier. False if even all of them are not enough.
 */
bool cl_slurm_take_lightest(struct cl_slurm_choice *);
bool cl_slurm_wants_more(const struct cl_slurm_choice *);
/* Whether the job could start with that much more. */
bool cl_slurm_is_enough(const struct cl_slurm_choice *, int64_t nodes, int64_t tasks);

/* The searches. Each starts with every candidate open and none taken. */
enum cl_slurm_found cl_slurm_search_rows(struct cl_slurm_choice *);
enum cl_slurm_found cl_slurm_search_least_loaded(struct cl_slurm_choice *);
enum cl_slurm_found cl_slurm_search_from_end(struct cl_slurm_choice *);
enum cl_slurm_found cl_slurm_search_tree(struct cl_slurm_choice *);
enum cl_slurm_found cl_slurm_search_blocks(struct cl_slurm_choice *);
