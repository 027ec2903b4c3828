/*
 * What the stages that order the queue share. Assignments are tentative, so these stages take them
 * back, rank every job, and then place again in the new order.
 */
#pragma once

#include "stages/stage.h"

struct cl_ordering {
	const struct cl_run *run;
	const struct cl_scorer *scorer; /* may be set once it is open; NULL is the default */
	cl_ids jobs;                    /* the jobs to rank, in queue order: all now wait */
	size_t lifted;                  /* how many of them were assigned */
	cl_id_vec asked;
};

void cl_ordering_open(struct cl_ordering *, const struct cl_run *);
/* Places a job as cl_ordering_close would. */
enum cl_answer cl_ordering_place(const struct cl_ordering *, cl_id job);
/*
 * order is a permutation of jobs. Any ranked job that --jobs leaves out keeps its place among
 * them. If any was assigned, the jobs are then placed.
 */
void cl_ordering_close(struct cl_ordering *, cl_ids order);
