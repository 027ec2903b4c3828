/* How victims are chosen within the search over nodes, which emulated schedulers share. */
#pragma once

#include "stages/preempt/search.h"

struct cl_preemption {
	bool (*is_immune)(const struct cl_job *);
	/* Optional: adds the work that a running victim loses, and whether a budget guards it. */
	void (*cost)(const struct cl_victim_index *, struct cl_victim *);
	/* Optional: restates a node's least cost in the terms in which select_victims gives it. */
	void (*bound)(const struct cl_node_victims *, struct cl_cost *);
	/* Chooses among candidates->potential for a task on the goal's node. */
	void (*select_victims)(struct cl_candidates *, struct cl_goal *, struct cl_victim_choice *);
	size_t max_candidates; /* nodes to compare; 0 leaves it to --steps */
	bool one_node;         /* a single task's victims are all on its node */
	bool reads_more;       /* select_victims also reads candidates->more */
	bool awaits_any;       /* it may wait for a leaving job that it could not have evicted */
};

extern const struct cl_preemption cl_native_preemption;

/* The parts of the native policy that others may use. */
bool cl_is_uninterruptible(const struct cl_job *);
void cl_cost_victim(const struct cl_victim_index *, struct cl_victim *);
void cl_choose_on_node(struct cl_candidates *, struct cl_goal *, struct cl_victim_choice *);
/* Sets the goal's deficit to what its node lacks for a task now. */
void cl_measure_deficit(struct cl_candidates *, struct cl_goal *);
