/* One play of a change. For this folder alone. */
#pragma once

#include "base/random.h"
#include "ledger/outage.h"
#include "roll/roll.h"

/* A pod as its controller sees it. The active ones come last. */
enum cl_phase_of_pod {
	CL_POD_ABSENT,  /* not created yet, or gone; its job is cancelled */
	CL_POD_DELETED, /* by its controller, and terminating */
	CL_POD_EVICTED, /* terminating, and to be replaced */
	CL_POD_PENDING,
	CL_POD_STARTING, /* bound, and soon ready */
	CL_POD_UNREADY,  /* bound, and not going to be */
	CL_POD_READY,
};

struct cl_pod {
	uint8_t phase;  /* enum cl_phase_of_pod */
	bool must_run;  /* the change has not finished until it does */
	bool disturbed; /* its phase has changed */
	cl_id set;      /* or CL_NONE */
};

/* An ordinal of a StatefulSet, or a node of a DaemonSet. Either pod may be CL_NONE. */
struct cl_slot {
	int64_t key;
	cl_id old, new;
};

/* The pods of one controller; or with none, of one budget. */
struct cl_replica_set {
	const struct cl_controller *controller;
	cl_sym name;
	cl_id_vec pods;
	size_t first_pods;            /* how many of them every play starts with */
	CL_VEC(struct cl_slot) slots; /* by key */
	int64_t first_ready, ready, fewest;
	bool is_rolling; /* its controller has work to do from the start */
	bool is_active;  /* or has come to have some */
	bool is_disturbed;
	bool lacks_template; /* it needed a pod, and had none to copy */
};

struct cl_play {
	cl_placer *placer;
	cl_ledger *ledger;
	const struct cl_change *change;
	const struct cl_stage *stage;
	CL_VEC(struct cl_pod) first_pods, pods; /* by job */
	CL_VEC(struct cl_replica_set) sets;
	cl_id_vec active;            /* sets */
	cl_id_vec starting, leaving; /* jobs */
	cl_id_vec draining;          /* nodes */
	cl_id_vec evicting;          /* jobs that are to be evicted by name */
	cl_budgets *budgets;         /* NULL until the release has been played */
	struct cl_outage outage;
	struct cl_random *chance; /* NULL in the play where all goes in order, and in step */
	bool should_schedule;
	bool gave_up;
	cl_id returned; /* a job that was placed on a draining node, or CL_NONE */
	int64_t steps, most_steps, copies;
	int64_t work; /* a measure of the time taken, that is the same on every machine */
	CL_VEC(const char *) order;
};

/* play.c */

/* Takes turns until nothing more happens. */
void cl_settle(struct cl_play *);
void cl_set_phase(struct cl_play *, cl_id job, enum cl_phase_of_pod);
void cl_create_pod(struct cl_play *, cl_id job);
/* Creates a copy of the pod for its set. */
void cl_create_pod_like(struct cl_play *, cl_id like);
void cl_delete_pod(struct cl_play *, cl_id job);
/* Takes note of the jobs that the play's outage has stopped. Returns whether there were any. */
bool cl_follow_outage(struct cl_play *);
void cl_shuffle_in_play(const struct cl_play *, cl_id_vec *);
/* Adds "VERB NAME" to the order. */
void cl_note_move(struct cl_play *, const char *verb, cl_sym name);

/* controllers.c */

/* Whether it is a pod of the release that has yet to be created. */
bool cl_is_awaited(const struct cl_play *, cl_id job);
/* Sorts a set's pods into slots, and says whether its controller has work to do. */
void cl_open_set(struct cl_play *, struct cl_replica_set *);
/* What a Deployment does first when its count and its template change together. */
void cl_scale_before_rollout(struct cl_play *, struct cl_replica_set *);
/* One turn of its controller. */
void cl_reconcile(struct cl_play *, struct cl_replica_set *);
/* Why its rollout is not complete, or NULL. */
const char *cl_stall_of(const struct cl_play *, const struct cl_replica_set *);

/* drain.c */

/* Asks the eviction API once for each pod that has to go. Returns whether any went. */
bool cl_evict_once(struct cl_play *);
/* Plays the change's failures, drains and upgrade. The nodes that stuck stay in draining. */
void cl_play_node_changes(struct cl_play *);
/* Marks the nodes as draining, without playing on. */
void cl_begin_drain(struct cl_play *, cl_ids nodes);

/* rewind.c */

/* Takes back what the stream shows of a release in advance, and lists the pods and their sets. */
void cl_rewind(struct cl_play *);
/* Leaves the records saying what is still under way. */
void cl_close_change(struct cl_play *, bool finished);

static inline enum cl_phase_of_pod
cl_phase_of(const struct cl_play *play, cl_id job)
{
	return job == CL_NONE ? CL_POD_ABSENT : (enum cl_phase_of_pod)play->pods.at[job].phase;
}
