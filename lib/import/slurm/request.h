/* What a Slurm job asks for, and the tasks, labels and node rules that stand for it. */
#pragma once

#include "base/map.h"
#include "import/slurm/values.h"
#include "model/model.h"

/* What differs from node to node in an allocation, even if its total divides. */
enum slurm_split { SLURM_ALIKE, SLURM_CPUS_DIFFER, SLURM_GPUS_DIFFER };

/* Texts are NULL, and names 0, where the job gives none. */
struct slurm_request {
	cl_sym user, account, qos, reservation;
	const char *partitions, *features, *prefer, *required, *excluded;
	int64_t nodes;                         /* at least 1 */
	int64_t max_nodes;                     /* 0 for as many as its tasks need */
	int64_t tasks;                         /* or 0 */
	int64_t tasks_per_node, cpus_per_task; /* each 0 if it is not given */
	cl_amounts total;                      /* on that many nodes */
	cl_amounts per_node; /* the resources that go with nodes and not with tasks */
	cl_amounts charges;
	cl_time time_limit;
	bool memory_per_cpu, all_memory, exclusive;
	bool has_gpu_total; /* by --gpus, which does not say how many each node or task has */
	bool has_gpus_per_task;
	bool is_logged;    /* by sacct, which has only totals */
	bool is_allocated; /* total is what Slurm gave it */
	enum slurm_split split;
	cl_labels labels, slurm;
	cl_syms unmodelled;
};

/* Builds jobs for a model whose cluster, nodes and tenants are in place. */
struct slurm_request_builder {
	struct cl_model *model;
	bool has_memory, has_threads;
	struct cl_map levels;      /* by partition: the lowest that a job may have to stay within */
	struct cl_map node_labels; /* every key that a node has */
	struct cl_map smallest_of; /* index + 1 in surveys */
	CL_VEC(struct slurm_smallest_node) smallest;
};

/* The least of the nodes that could hold a task. */
struct slurm_smallest_node {
	size_t nodes;
	int64_t threads; /* of a core */
	cl_amounts least;
};

void slurm_builder_open(struct slurm_request_builder *, struct cl_model *);
void slurm_builder_close(struct slurm_request_builder *);
/* Sets the job's shape, tasks, time limit and "slurm" key. False if a text cannot be read. */
bool slurm_build_job(struct slurm_request_builder *, struct slurm_request *, struct cl_job *);
bool slurm_could_hold(const struct cl_node *, cl_selectors require, cl_amounts need);
struct slurm_smallest_node slurm_smallest_node(struct slurm_request_builder *, cl_selectors require,
                                               cl_amounts need);

/* alternatives.c. Each list may be NULL. */

/* Keeps a list of licenses such as "a:2|b" for the scheduler. Does nothing with any other. */
void slurm_note_alternatives(struct slurm_request *, const char *licenses);
/* Whether the cluster has as many of each, and can read the list. True if it is not known. */
bool slurm_licenses_exist(const struct cl_model *, const char *licenses);

/* Whether each resource divides evenly among the nodes, so that a task is a node's share. */
bool slurm_is_even(const struct slurm_request *);
void slurm_unmodelled(struct slurm_request *, const char *format, ...) CL_PRINTF(2, 3);
void slurm_label(cl_labels *, const char *key, const char *format, ...) CL_PRINTF(3, 4);

/* What a job asks of the topology. */

/* Notes one of sbatch's options, such as "switches" with "2@30", or "contiguous" with NULL. */
void slurm_wish(struct slurm_request *, const char *option, const char *value);
/* Keeps others out of the blocks of a running job with --exclusive=topo. */
void slurm_keep_blocks(const struct cl_model *, const struct slurm_request *, cl_sym job,
                       cl_sym partition, struct cl_constraints *);
/* The label of the smallest blocks that can hold the job, or of disjoint trees; else 0. */
cl_sym slurm_confining_level(struct slurm_request_builder *, const struct slurm_request *,
                             cl_sym partition);

/* A job whose totals Slurm may split unevenly, on nodes that are not alike. */

/* How the empty nodes could hold some tasks. */
struct slurm_spread {
	int64_t usable; /* the nodes that could hold one */
	int64_t needed; /* the fewest that hold all, or 0 if they cannot */
};

struct slurm_spread slurm_spread(const struct cl_model *, cl_selectors require,
                                 const struct cl_request *, int64_t tasks);
/* The size of a task that is one of the job's GPUs. */
struct cl_request slurm_size_by_gpu(const struct slurm_request *, int64_t gpus);

/* Partitions, features, reservations and node lists, as node selectors. */

/* Sets require and prefer, and the partition that the job counts in. False for bad text. */
bool slurm_constrain(struct slurm_request_builder *, struct slurm_request *,
                     struct cl_constraints *, cl_sym *partition);
/* Appends "KEY in (a,b)" or "KEY notin (a,b)" to a selector's text; nothing if it has no names. */
void slurm_select(struct cl_text *, const char *key, bool in, const slurm_names *);
/* Appends "KEY=VALUE", or the bare key for a value of 0. */
void slurm_select_one(struct cl_text *, const char *key, cl_sym value);
