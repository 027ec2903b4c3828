/* What a Slurm job asks for, and the tasks, labels and node rules that stand for it. */
#ifndef CL_IMPORT_SLURM_REQUEST_H
#define CL_IMPORT_SLURM_REQUEST_H

#include "base/map.h"
#include "import/slurm/values.h"
#include "model/model.h"

/* What differs from node to node in an allocation, even if its total divides. */
enum slurm_split { SLURM_ALIKE, SLURM_CPUS_DIFFER, SLURM_GPUS_DIFFER };

/* Texts are NULL, and names 0, where the job gives none. */
struct slurm_request {
	cl_sym user, account, qos, reservation;
	const char *partitions, *features, *prefer, *required, *excluded;
	int64_t nodes;                                  /* at least 1 */
	int64_t max_nodes;                              /* 0 for as many as its tasks need */
	int64_t tasks;                                  /* or 0 */
	int64_t tasks_per_node, cpus_per_task, segment; /* each 0 if it is not given */
	cl_amounts total;                               /* on that many nodes */
	cl_amounts per_node; /* the resources that go with nodes and not with tasks */
	cl_amounts charges;
	cl_time time_limit;
	bool memory_per_cpu, all_memory, exclusive;
	bool has_gpu_total; /* by --gpus, which does not say how many each node or task has */
	bool is_logged;     /* by sacct, which has only totals */
	bool is_allocated;  /* total is what Slurm gave it */
	enum slurm_split split;
	cl_labels labels, slurm;
	cl_syms unmodelled;
};

/* Shapes jobs for a model whose cluster, nodes and tenants are in place. */
struct slurm_shaper {
	struct cl_model *model;
	bool has_memory, has_threads;
	cl_sym islands;            /* the level of switches that no job may span, or 0 */
	struct cl_map node_labels; /* every key that a node has */
	struct cl_map surveyed;    /* index + 1 in surveys */
	CL_VEC(struct slurm_survey) surveys;
};

/* The least of the nodes that could hold a task. */
struct slurm_survey {
	size_t nodes;
	int64_t threads; /* of a core */
	cl_amounts least;
};

void slurm_shaper_open(struct slurm_shaper *, struct cl_model *);
void slurm_shaper_close(struct slurm_shaper *);
/* Sets the job's shape, tasks, time limit and "slurm" key. False if a text cannot be read. */
bool slurm_shape(struct slurm_shaper *, struct slurm_request *, struct cl_job *);
bool slurm_could_hold(const struct cl_node *, cl_selectors require, cl_amounts need);
struct slurm_survey slurm_survey(struct slurm_shaper *, cl_selectors require, cl_amounts need);

/* Whether each resource divides evenly among the nodes, so that a task is a node's share. */
bool slurm_is_even(const struct slurm_request *);
void slurm_unmodelled(struct slurm_request *, const char *format, ...) CL_PRINTF(2, 3);
void slurm_label(cl_labels *, const char *key, const char *format, ...) CL_PRINTF(3, 4);

#endif
