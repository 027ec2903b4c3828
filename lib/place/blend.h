/*
 * Wishes: preferred nodes, soft taints, soft spread, weighted affinity and images at hand. Each is
 * scaled over the nodes that fit and added to the scorer's score, with kube-scheduler's weights.
 */
#ifndef CL_PLACE_BLEND_H
#define CL_PLACE_BLEND_H

#include "ledger/tally.h"
#include "place/placer.h"

struct cl_candidate {
	cl_id node;
	int64_t raw, total;
	double sum; /* for the one wish that adds up fractions */
};

/* Scratch for one choice. */
struct cl_blend {
	const struct cl_ask *ask;
	const uint64_t *feasible;
	CL_VEC(struct cl_candidate) candidates;
	/* Nodes outside singles that every splitter treats alike have the same wishes met. */
	uint64_t *singles;
	CL_VEC(const uint64_t *) splitters;
	CL_VEC(uint64_t) cells; /* while scoring, a wish may use it as one bitset */
};

/* A wish is one file and one row in blend.c. */
struct cl_wish {
	int weight;
	bool (*applies)(const struct cl_ask *);
	/* Says which nodes it may tell apart, by adding singles and splitters. */
	void (*split)(struct cl_blend *);
	/* Sets each candidate's raw, which starts at 0, to points from 0 to 100. */
	void (*score)(struct cl_blend *);
};

extern const struct cl_wish cl_taints_wish, cl_prefer_wish, cl_spread_wish, cl_company_wish,
	cl_images_wish;

/* A bit for each wish that the job has. */
unsigned cl_wishes_of(const struct cl_ask *);
/* The best of the feasible nodes, or CL_NONE. scores, if not NULL, gets every node's total. */
cl_id cl_blend_best(cl_placer *, const struct cl_ask *, struct cl_ranking *,
                    const uint64_t *feasible, unsigned wishes, struct cl_notes *scores);
void cl_blend_free(struct cl_blend *);

/* For wishes: tells apart the nodes whose domains differ in this tally. */
void cl_split_by_tally(struct cl_blend *, const struct cl_tally *);
/* For wishes: scales each raw so that the largest is 100. */
void cl_scale_to_largest(struct cl_blend *);

#endif
