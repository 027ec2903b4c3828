/* The cluster's topologies, and what jobs ask of them. Labels say which unit a node is in. */
#pragma once

#include "base/map.h"
#include "model/model.h"

enum cl_slurm_plugin { CL_SLURM_FLAT, CL_SLURM_TREE, CL_SLURM_BLOCK };

/* A switch, or a base block, which has nothing below it. */
struct cl_slurm_unit {
	cl_id parent; /* the last switch that lists it, or CL_NONE */
	int level;
	bool is_reached; /* while they are read, so that a cycle ends */
	cl_id_vec children;
	cl_id_vec leaves; /* the units below it that have nodes, or itself */
};

struct cl_slurm_topology {
	cl_sym name;
	cl_sym label; /* of a node's leaf switch or base block */
	enum cl_slurm_plugin plugin;
	CL_VEC(struct cl_slurm_unit) units; /* in Slurm's order */
	struct cl_map by_name;              /* index + 1 */
	int64_t base;                       /* the first of BlockSizes */
	uint32_t sizes;                     /* each of them, as a multiple of that, is a bit */
};

struct cl_slurm_topologies {
	CL_VEC(struct cl_slurm_topology) all; /* the first is the cluster's default */
	struct cl_map of_partition;           /* index */
	bool has_blocks, is_optional, packs_serial_at_end;
	cl_time max_switch_wait;
};

/* Adds the settings that name a topology which is missing or not emulated to ignored. */
void cl_slurm_topologies_read(struct cl_slurm_topologies *, const struct cl_model *,
                              cl_sym_vec *ignored);
void cl_slurm_topologies_free(struct cl_slurm_topologies *);
const struct cl_slurm_topology *cl_slurm_topology_of(const struct cl_slurm_topologies *,
                                                     cl_sym partition);
/* Whether the label is that of its switches or blocks, at any level. */
bool cl_slurm_is_level(const struct cl_slurm_topology *, cl_sym label);

/* Of a job. A count is 0 if it was not given. */
struct cl_slurm_wishes {
	const char *words; /* as the record has them, or NULL */
	int64_t switches, segment;
	bool awaits_switches; /* its time to wait for so few has not run out */
	bool has_no_max_nodes;
	bool spreads_segments, consolidates_segments, is_contiguous;
};

struct cl_slurm_wishes cl_slurm_wishes_of(const struct cl_slurm_topologies *, const struct cl_job *,
                                          cl_time now);
/* Whether it has --exclusive=topo, or a partition that gives it that. */
bool cl_slurm_is_whole_topo(const struct cl_job *);
