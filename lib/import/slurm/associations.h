/* The tree of accounts and their users. */
#ifndef CL_IMPORT_SLURM_ASSOCIATIONS_H
#define CL_IMPORT_SLURM_ASSOCIATIONS_H

#include "import/slurm/dump.h"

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

#endif
