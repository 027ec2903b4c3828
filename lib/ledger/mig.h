/* The instances on one MIG device. Profiles are given by name, and the model must have them. */
#ifndef CL_LEDGER_MIG_H
#define CL_LEDGER_MIG_H

#include "model/mig.h"

/* Profiles past this many in a model are bound by slots and compute, but not by their max. */
enum { CL_COUNTED_PROFILES = 20 };

/* Zeroed, it is an empty device. */
struct cl_mig_state {
	uint64_t slots;
	int32_t compute;
	uint8_t copies[CL_COUNTED_PROFILES]; /* by the index of the profile */
};

void cl_mig_add(struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile, int slot);
bool cl_mig_fits(const struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile,
                 int slot);
/* How many more instances of the profile fit. */
int cl_mig_room(const struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile);
/* The slot that leaves the most placements open, or -1; *lost is how many it closes. */
int cl_mig_best_slot(const struct cl_mig_state *, const struct cl_mig_model *, cl_sym profile,
                     int *lost);

#endif
