/* How a GPU model can be cut into MIG instances. */
#ifndef CL_MODEL_MIG_H
#define CL_MODEL_MIG_H

#include "base/intern.h"

struct cl_mig_profile {
	cl_sym name;     /* "3g.40gb" */
	int32_t compute; /* slices */
	int32_t size;    /* memory slots */
	int32_t max;     /* instances on one device */
	uint64_t starts; /* a bit for each slot where it may start */
	cl_qty memory;
};

/* Built in, or a record of kind "mig_model". */
struct cl_mig_model {
	cl_sym name; /* "A100-80GB" */
	int32_t compute, slots;
	CL_LIST(struct cl_mig_profile) profiles;
};

typedef CL_LIST(struct cl_mig_model) cl_mig_models;

cl_mig_models cl_mig_built_in(void);
/* NULL if the model has no such profile. */
const struct cl_mig_profile *cl_mig_profile(const struct cl_mig_model *, cl_sym name);

#endif
