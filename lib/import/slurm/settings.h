/* The cluster's record, and the rules that partitions and licences set. */
#pragma once

#include "import/slurm/machine.h"

/* The tree of accounts and their users. */
enum { SLURM_MAX_DEPTH = 64 };

struct slurm_association {
	struct slurm_row *row;
	cl_sym parent_name;                                            /* or 0 */
	struct slurm_association *parent, *first_child, *next_sibling; /* each may be NULL */
	int depth;
	bool is_user;
};

typedef CL_VEC(struct slurm_association) slurm_associations;

/* One for each association's row, in their order. */
slurm_associations slurm_link_associations(struct slurm_dump *);
/* The field of the association, or of the nearest one above it that has it; else NULL. */
const char *slurm_inherited(const struct slurm_association *, int field);
int slurm_emit_tenants(struct slurm_dump *, const slurm_associations *, struct cl_error *);

/* now may be CL_UNSET. */
int slurm_emit_cluster(struct slurm_dump *, const struct slurm_machine *, cl_time now,
                       struct cl_origin, struct cl_error *);
int slurm_emit_partition_limits(struct slurm_dump *, const slurm_associations *, struct cl_error *);
int slurm_emit_licenses(struct slurm_dump *, struct cl_error *);
/* Accounts and users as tenants, and their limits and those of each QoS and partition. */
int slurm_emit_policies(struct slurm_dump *, struct cl_error *);

/* Whether a QoS row has the flag, by its name in sacctmgr. */
bool slurm_has_flag(const struct slurm_row *qos, const char *flag);
/* Whether the cluster's record has the setting as a number of seconds. */
bool slurm_is_kept_in_seconds(enum slurm_kind, int field);
