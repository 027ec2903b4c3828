/*
 * The search that clfit and cltune share. A trial replays the input on one variant of its site.
 * Trials come in batches whose members and order never depend on who runs them, or how many do.
 */
#pragma once

#include "base/map.h"
#include "base/notes.h"
#include "model/model.h"

enum { CL_MOST_KNOBS = 16 };

/* A setting of the policy. A site starts with each at 0. */
struct cl_knob {
	CL_LIST(int64_t) rungs; /* the values to try, ascending; with none it stays as it is */
	bool is_weight;         /* the values between its rungs mean something too */
	size_t needs;           /* 1 + the knob without which this one does nothing, or 0 */
};

#define CL_RUNGS(...)                                                                              \
	{                                                                                          \
		(const int64_t[]){ __VA_ARGS__ }, CL_COUNT(((const int64_t[]){ __VA_ARGS__ }))     \
	}

/* A site, as changes to the input's. Only the search's client knows what the numbers stand for. */
struct cl_variant {
	int64_t knobs[CL_MOST_KNOBS];
	cl_ids findings; /* shared */
};

typedef CL_VEC(struct cl_variant) cl_variants;

/* A time is CL_UNSET unless the replay started the job, or ended it. */
struct cl_replayed_job {
	cl_time submit, start, end;
	cl_time lost; /* in runs that were cut short */
};

/* What a trial found. It is plain bytes, which may come from another process or machine. */
struct cl_replayed {
	int64_t depth; /* of the queue, on average */
	int64_t cost;  /* in jobs of the cheapest kind of replay */
	bool failed;   /* the replay was refused, or given up as its queue ran away */
	struct cl_error error;
	struct cl_replayed_job jobs[];
};

struct cl_batch {
	const char *topic; /* for a meter, as are the next two */
	int64_t trials_before;
	double share_done;
	size_t count, size;   /* of the results */
	const uint64_t *keys; /* equal keys give equal results, for one input and one command */
	/* It spoils the model, so it needs a process of its own. The result is zeroed. */
	void (*run)(const void *context, size_t index, void *result);
	const void *context;
};

/* Whoever can start processes. */
struct cl_lab {
	int (*run)(void *context, const struct cl_batch *, void *results, struct cl_error *);
	void *context;
	cl_qty effort; /* CL_UNIT is the usual budget */
};

struct cl_site_search {
	struct cl_model *model;
	const struct cl_lab *lab;
	struct cl_knob knobs[CL_MOST_KNOBS];
	/* Writes the site into the model, with cluster.cycle. */
	int (*apply)(void *client, const struct cl_variant *, struct cl_model *, struct cl_error *);
	/* Less is better, and 0 cannot be bettered. */
	double (*judge)(void *client, const struct cl_variant *, const struct cl_replayed *);
	void *client;
	double margin; /* the share of the loss that a change must save */
	int64_t depth; /* a queue that is no sign of a runaway, though the best has less */
	struct cl_span
		submitted; /* a trial has only the waiting jobs that were, unless it is empty */
	const char *topic; /* what is being searched, for people */

	struct cl_variant best;
	struct cl_replayed *replayed; /* the best's */
	double loss;
	int64_t trials, spent, budget;
	struct cl_map losses; /* by a site's key */
	bool broken;          /* error says why, and no further trial runs */
	struct cl_error error;
};

/*
 * Replays the best as it stands, and sets the budget: the usual one, or if that is too small, the
 * cost of the fewest trials. It may be called again. A failure breaks the search.
 */
void cl_search_begin(struct cl_site_search *, int64_t fewest_trials);
/* After the judge has changed its mind. */
void cl_search_rejudge(struct cl_site_search *);
/* Of the best's, for the caller to free. */
struct cl_replayed *cl_copy_replayed(const struct cl_site_search *);
/* Frees it, and returns -1 if it broke. */
int cl_search_end(struct cl_site_search *, struct cl_error *);

/* Whether less than this share of the budget is spent, and there is something left to gain. */
bool cl_search_may_go_on(const struct cl_site_search *, double share);
/*
 * Tries the sites, empties the list, and returns whether one became the best. That takes a loss
 * under the bar. A site under which some job no longer starts is never judged.
 */
bool cl_offer_sites(struct cl_site_search *, cl_variants *, double bar);
/* INFINITY unless it has been judged since the judge last changed. */
double cl_loss_of_site(const struct cl_site_search *, const struct cl_variant *);

/* The usual bar. */
static inline double
cl_bar_of(const struct cl_site_search *search)
{
	return search->loss * (1 - search->margin);
}

/* climb.c. Each turns knobs for as long as that helps, within this share of the budget. A wide
 * climb first tries every rung, and not only the next. */
void cl_climb(struct cl_site_search *, double share, bool wide);
/* Only the weights that are in use, by ever smaller steps, down to this share of each or to 1. */
void cl_refine(struct cl_site_search *, double share, double finest);
