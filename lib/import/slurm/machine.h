/* The nodes: those that Slurm listed, or those that its jobs imply. */
#pragma once

#include "import/slurm/dump.h"
#include "import/slurm/request.h"

/* A job's row, read into numbers. */
enum slurm_phase { SLURM_PENDING, SLURM_RUNNING, SLURM_SUSPENDED, SLURM_COMPLETING, SLURM_ENDED };

/* Times that the row does not give are CL_UNSET. */
struct slurm_job {
	const struct slurm_row *row;
	const char *state;  /* Slurm's word, in full */
	const char *reason; /* or NULL */
	enum slurm_phase phase;
	enum cl_state outcome; /* once it has ended */
	cl_time submit, eligible, accrue, start, end, deadline, evaluated, elapsed, suspended;
	cl_time preempt_time, suspend_time;
	int64_t priority;          /* or CL_UNSET */
	bool has_partitions_limit; /* its time limit is that of a partition not in the input */
	bool gpus_unknown;
	slurm_names hosts; /* kept from one read to the next: free it after the last */
	struct slurm_request request;
};

/* The one reason that is no loss. */
extern const char slurm_never_ran[];

/* NULL, or why the row cannot be used. */
const char *slurm_job_read(const struct slurm_dump *, const struct slurm_row *, struct slurm_job *);

/* usage.c: what each task of the built job used in this run, as far as the log says. */
cl_amounts slurm_usage_of(const struct slurm_dump *, const struct slurm_job *,
                          const struct cl_job *);

/* Where a job lists alternatives, each takes one and marks the request as unmodelled. */

/* Sets the request's charges. False if the row's licenses cannot be read. */
bool slurm_choose_licenses(const struct slurm_dump *, const struct slurm_row *,
                           struct slurm_request *);
/* The request has its size and time limit. 0 if the list is NULL. */
cl_sym slurm_choose_qos(const struct slurm_dump *, const char *list, struct slurm_request *);

static inline bool
slurm_holds_nodes(const struct slurm_job *job)
{
	return job->row->kind == SLURM_JOB && job->phase != SLURM_PENDING &&
	       job->phase != SLURM_ENDED;
}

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
struct slurm_usage_change {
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
	bool is_past;          /* today's state has been taken out */
	cl_amounts largest;    /* of any one job */
	CL_VEC(struct slurm_usage_change) changes;
	slurm_names levels;   /* of the topology, widest first */
	cl_labels topologies; /* their settings, for the cluster's record */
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
void slurm_label_topologies(struct slurm_dump *, struct slurm_machine *);
/* Gives a partition that has no nodes those on which the log shows its jobs. */
void slurm_infer_partitions(struct slurm_dump *, struct slurm_machine *);
void slurm_write_amounts(struct cl_text *json, const char *key, cl_amounts);
int slurm_emit_nodes(struct slurm_dump *, const struct slurm_machine *, struct cl_error *);
void slurm_machine_free(struct slurm_machine *);

/* Notes what a job shows of nodes that have no rows, and then gives each its greatest use. */
void slurm_infer_from(struct slurm_machine *, const struct slurm_job *);
void slurm_infer_nodes(struct slurm_machine *, struct cl_origin);

/* An accounting log is of the past. */

/* Makes separate jobs of runs that share only their id. The latest keeps the plain name. */
void slurm_part_reused_ids(struct slurm_dump *);
/* Before the jobs are scanned: takes out today's, if a replay asks for the past. */
void slurm_forget_queue(struct slurm_dump *);
/* Takes out what the other outputs show of today's state. */
void slurm_forget_present(struct slurm_dump *, struct slurm_machine *);
/* After the jobs: the outages of sacctmgr show event, from the first submission on. */
int slurm_emit_events(struct slurm_dump *, struct cl_error *);

/* Counts a running job against its nodes now, if its share of each is certain. */
void slurm_claim_even(struct slurm_machine *, const struct slurm_job *, int sign);
/* Once all jobs have claimed: what must be uneven for its nodes to hold no more than they say. */
enum slurm_split slurm_implied_split(const struct slurm_machine *, const struct slurm_job *);
/*
 * The shaped job's tasks on its hosts; NULL if one is unknown. For a running job whose shares
 * differ, this is where it is counted against them, and is_guess says whether Slurm gave them.
 */
const struct cl_placement *slurm_place(struct cl_model *, struct slurm_machine *,
                                       const struct slurm_job *, const struct cl_job *,
                                       bool *is_guess);
/* Emits a job for what each node has in use beyond the jobs in the input. */
int slurm_emit_unlisted(struct slurm_dump *, struct slurm_machine *, cl_time now,
                        struct cl_error *);
