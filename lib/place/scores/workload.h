/* The kinds of task that a cluster is asked for, and what a node has left for them. */
#pragma once

#include "ledger/devices.h"
#include "rules/rules.h"

/* Tasks that are alike in all that decides whether they can use a node's GPUs. */
struct cl_task_kind {
	cl_qty cpu;
	cl_qty share; /* of each device that it takes; 0 if it takes none */
	int64_t devices;
	const struct cl_node_set *nodes; /* where it may go */
	double weight;                   /* its share of the typical tasks */
	size_t first;                    /* the first job of the kind, which breaks ties */
};

typedef CL_VEC(struct cl_task_kind) cl_task_kinds;

/* The commonest kinds among the waiting and placed jobs, enough to cover 95% of their tasks. */
cl_task_kinds cl_typical_tasks(cl_ledger *);

struct cl_spare {
	cl_id node;
	cl_qty all_cpu, cpu;
	int64_t devices, idle; /* in all, and wholly free */
	size_t count;          /* devices that are partly free */
	cl_qty left[CL_MAX_DEVICES + 1];
	cl_qty total; /* thousandths of a device, over all of them */
};

/* The free GPU, in thousandths, that a typical task could not use. */
double cl_fragmentation(const cl_task_kinds *, const struct cl_spare *);

struct cl_best_device {
	double gain;
	int index; /* or -1 */
};

/*
 * Tries the task on each of the node's devices. penalty judges what the node has left, and gain
 * turns the fall in the penalty into the figure to be maximised. The first of the best wins.
 */
struct cl_best_device cl_try_devices(const struct cl_query *, cl_id node, const void *context,
                                     double (*penalty)(const void *context,
                                                       const struct cl_spare *),
                                     double (*gain)(double));
