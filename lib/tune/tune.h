/* Finding the policy that does best on a trace. */
#pragma once

#include "base/options.h"
#include "search/settings.h"

/* The first four may be goals. */
enum cl_merit {
	CL_BY_SLOWDOWN,
	CL_BY_WAIT,
	CL_BY_UTILISATION,
	CL_BY_FAIRNESS,
	CL_BY_LONGEST_WAIT,
	CL_BY_LOST, /* the share of the machine that ran work which had to be done again */
	CL_MERITS
};

extern const char *const cl_merit_names[CL_MERITS];

/* Each is INFINITY if there is none. */
struct cl_merit_bound {
	double factor; /* by which it may be worse than under the present policy */
	double most;   /* in seconds; or for lost work, beyond what the present policy loses */
};

struct cl_aim {
	enum cl_merit goal;
	struct cl_merit_bound bounds[CL_MERITS];
};

/* From the uses of --bound, over the defaults. */
int cl_aim_parse(struct cl_aim *, enum cl_merit goal, const cl_option_uses *bounds,
                 struct cl_error *);
/* Writes the winner into the model, and the trade-off into the notes. */
int cl_tune(struct cl_model *, const struct cl_scheduler *, const struct cl_aim *,
            const struct cl_lab *, struct cl_notes *, struct cl_error *);
