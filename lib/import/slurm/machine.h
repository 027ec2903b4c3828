/* The nodes: those that Slurm listed, or those that its jobs imply. */
#ifndef CL_IMPORT_SLURM_MACHINE_H
#define CL_IMPORT_SLURM_MACHINE_H

#include "import/slurm/job_row.h"

struct slurm_node {
	cl_sym name;
	const struct slurm_row *row; /* NULL if it is inferred */
	struct cl_origin origin;
	cl_amounts capacity;
	cl_amounts used;    /* by Slurm's own count */
	cl_amounts claimed; /* by the jobs in the input */
	cl_labels labels, slurm;
	cl_time busy_until; /* the last end of a job whose share of the node is a guess, or 0 */
	bool is_busy, is_closed, is_reserved;
	bool knows_gres_use;
	bool hides_gpus; /* it has a job whose GPUs are unknown */
};

/* A job's share of an inferred node, coming or going. */
struct slurm_step {
	cl_time time;
	cl_amounts share;
	cl_id node; /* CL_NONE for the pool */
	int32_t sign;
};

struct slurm_machine {
	CL_VEC(struct slurm_node) nodes;
	struct cl_map by_name; /* index + 1 */
	size_t listed;         /* the first nodes, which are not inferred */
	bool is_pooled;        /* some job's nodes are unknown, so one node stands for all */
	cl_amounts largest;    /* of any one job */
	CL_VEC(struct slurm_step) steps;
	slurm_names levels;        /* of the topology, widest first */
	slurm_numbers block_sizes; /* in nodes, for each level of blocks from the lowest */
};

/* The nodes that have rows. */
void slurm_read_nodes(struct slurm_dump *, struct slurm_machine *);
/* NULL if there is none. It lasts until a node is added. */
struct slurm_node *slurm_node_named(const struct slurm_machine *, cl_sym name);
struct slurm_node *slurm_add_node(struct slurm_machine *, cl_sym name, struct cl_origin);
/* Does nothing unless all its GPUs are of one type. */
void slurm_label_gpu_type(struct slurm_node *);
/* Labels the nodes with their partitions, reservations and switches. */
void slurm_group_nodes(struct slurm_dump *, struct slurm_machine *);
int slurm_emit_nodes(struct slurm_dump *, const struct slurm_machine *, struct cl_error *);
void slurm_machine_free(struct slurm_machine *);

/* Notes what a job shows of nodes that have no rows, and then gives each its greatest use. */
void slurm_infer_from(struct slurm_machine *, const struct slurm_job *);
void slurm_infer_nodes(struct slurm_machine *, struct cl_origin);

#endif
