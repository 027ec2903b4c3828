/* The sets of jobs whose leaving would let one more task onto a node. */
#ifndef CL_PLACE_REPACK_SUBSETS_H
#define CL_PLACE_REPACK_SUBSETS_H

#include "place/repack/moves.h"

/* A job or a gang that could move. */
struct cl_resident {
	cl_id job;
	struct cl_toll toll;
	double relief; /* how much of what is lacking it would free */
};

struct cl_site {
	cl_id node;
	int64_t least; /* no fewer residents free enough */
	CL_VEC(struct cl_resident) residents;
	bool judged, hopeless; /* whether the task would fit with all of them gone */
};

struct cl_opening {
	cl_id node;
	struct cl_toll toll;
	size_t first, count; /* of victims */
};

struct cl_openings {
	CL_VEC(struct cl_opening) all;
	cl_id_vec victims;
};

/* Returns false, with nothing to free, if no moves could free the resources. */
bool cl_survey_site(struct cl_site *, struct cl_mover *, const struct cl_ask *, cl_id node);
/* Appends up to `most` cheap sets of exactly that many residents. */
void cl_list_openings(struct cl_site *, struct cl_mover *, const struct cl_ask *, size_t size,
                      size_t most, struct cl_openings *);

#endif
