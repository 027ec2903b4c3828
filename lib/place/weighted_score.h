/*
 * Preferences: preferred nodes, soft taints, soft spread, weighted affinity and images at hand.
 * Each is scaled over the nodes that fit and added to the scorer's score, with the weights of
 * the job's profile.
 */
#pragma once

#include "place/placer.h"

struct cl_candidate {
	cl_id node;
	int64_t raw, total;
	double sum; /* for the one preference that adds up fractions */
};

/* Scratch for one choice. */
struct cl_weighted_score {
	const struct cl_query *query;
	const uint64_t *feasible;
	CL_VEC(struct cl_candidate) candidates;
	/* Nodes outside singles that every splitter treats alike have the same preferences met. */
	uint64_t *singles;
	CL_VEC(const uint64_t *) splitters;
	CL_VEC(uint64_t) cells; /* while scoring, a preference may use it as one bitset */
};

/* A preference is one file and one row in weighted_score.c. */
struct cl_preference {
	enum cl_score_plugin plugin;
	bool (*applies)(const struct cl_query *);
	/* Says which nodes it may tell apart, by adding singles and splitters. */
	void (*split)(struct cl_weighted_score *);
	/* Sets each candidate's raw, which starts at 0, to points from 0 to 100. */
	void (*score)(struct cl_weighted_score *);
};

extern const struct cl_preference cl_taints_preference, cl_prefer_preference, cl_spread_preference,
	cl_pod_affinity_preference, cl_images_preference;

/* A bit for each preference that the job has. */
unsigned cl_preferences_of(const struct cl_query *);
/* The best of the feasible nodes, or CL_NONE. scores, if not NULL, gets every node's total. */
cl_id cl_weighted_score_best(cl_placer *, const struct cl_query *, struct cl_ranking *,
                             const uint64_t *feasible, unsigned preferences,
                             struct cl_notes *scores);
void cl_weighted_score_free(struct cl_weighted_score *);

/* For preferences: tells apart the nodes whose domains differ in this count. */
void cl_split_by_domain_counts(struct cl_weighted_score *, const struct cl_domain_counts *);
/* For preferences: scales each raw so that the largest is 100. */
void cl_scale_to_largest(struct cl_weighted_score *);
