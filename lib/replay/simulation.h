/* The state of a replay, for this folder alone. Each group of functions is one file. */
#pragma once

#include "cycle/fold.h"
#include "replay/replay.h"

/* When the stages first see a job that has to wait for others to be submitted. */
struct cl_arrivals {
	cl_id_vec order; /* by submit; empty if that is every job in input order */
	size_t next, count;
	cl_heap late; /* the deferred jobs, by when they are shown */
};

/* Wall time for each unit of work, as a fraction. */
struct cl_stretch {
	int64_t wall, work;
};

enum cl_outcome { CL_COMPLETES, CL_OUT_OF_TIME, CL_OUT_OF_MEMORY, CL_REQUEUED_AS_LOGGED };

/* One attempt of a job, from its start until it leaves its nodes. */
struct cl_job_attempt {
	cl_time start, end;
	cl_time working; /* when it begins to make progress */
	cl_time paused;  /* in the suspensions that are over, which put off working and due */
	cl_time due;     /* its end, unless it is suspended */
	struct cl_stretch stretch;
	int32_t tasks, nodes;    /* known only if the replay keeps history */
	enum cl_outcome outcome; /* at end, if nothing stops it first */
};

struct cl_attempts {
	CL_VEC(struct cl_job_attempt) slots;
	cl_id_vec unused;              /* slots */
	cl_id_vec slot_of;             /* by job: its slot plus 1, or 0 */
	cl_heap ends;                  /* of jobs; an item whose attempt is over is skipped */
	struct cl_map saved, failures; /* by job: work that a checkpoint keeps, and a count */
	struct cl_map requeues;        /* by job: how many at this instant */
	struct cl_map gang_cache;      /* remembered while one commit's jobs start */
};

struct cl_recurrence {
	cl_id first, latest; /* jobs */
	int64_t runs;
	struct cl_job pattern; /* the first as it was submitted, since a policy may edit it */
	cl_time deadline;      /* likewise */
};

/* A tenant's history while it is being added to. */
typedef CL_VEC(struct cl_amount) cl_history;

struct cl_simulation {
	const struct cl_replay_config *config;
	struct cl_model *model;
	cl_ledger *ledger;
	cl_placer *placer;
	struct cl_notes *notes;
	cl_time start;
	struct cl_cycle_folding folding;
	bool folds;

	struct cl_arrivals arrivals;
	struct cl_attempts attempts;
	cl_heap events;  /* of the model's events */
	cl_heap wakeups; /* instants when something may become possible; their ids mean nothing */
	cl_heap ready_times; /* likewise, when a job will be ready and a budget may recover */
	cl_heap recurring;   /* of recurrences, by their next runs */
	CL_VEC(struct cl_recurrence) recurrences;
	cl_time recur_until;          /* where a recurrence with no count ends */
	cl_id_vec draining;           /* events that a budget has kept from finishing */
	CL_VEC(cl_history) histories; /* by tenant */
	bool keeps_history;

	uint64_t epoch;            /* the ledger's, when booting nodes were last looked for */
	cl_time last_boot;         /* no node becomes ready after this */
	cl_time last_change;       /* the latest instant known, apart from recurring reservations */
	cl_id_vec started, queued; /* scratch for one cycle */
	bool again;                /* resources or jobs have appeared since the last cycle began */
	cl_id thrashing; /* a job that this instant keeps starting and evicting, or CL_NONE */
	int64_t stalled; /* cycles that evicted, since anything last made progress */

	struct cl_text line; /* scratch for the log and the series */
	cl_time next_row;
	cl_id_vec series_resources;
	int64_t cycles, evictions, skipped;
	cl_sum lost;
};

static inline cl_time
cl_heap_next(const cl_heap *heap)
{
	return heap->count ? heap->at[0].key : CL_FOREVER;
}

static inline void
cl_wake_at(struct cl_simulation *sim, cl_time time)
{
	if (time > sim->ledger->now && time != CL_FOREVER)
		cl_heap_push(&sim->wakeups, (struct cl_heap_item){ .key = time });
}

/* arrivals.c */
/* Whether --jobs keeps the job from being submitted. */
bool cl_is_left_out(const struct cl_simulation *, const struct cl_job *);
/* The earliest instant that the records allow. */
cl_time cl_replay_start(const struct cl_model *);
void cl_arrivals_open(struct cl_simulation *);
void cl_submit_due(struct cl_simulation *);
/* Logs the submission of a job that has just been entered. */
void cl_submitted(struct cl_simulation *, cl_id job);

static inline cl_id
cl_next_arrival(const struct cl_arrivals *arrivals)
{
	if (arrivals->next == arrivals->count)
		return CL_NONE;
	return arrivals->order.count ? arrivals->order.at[arrivals->next] : (cl_id)arrivals->next;
}

/* pace.c: when a job that has its allocations will be ready, and how fast it will work. */
cl_time cl_ready_time(struct cl_simulation *, cl_id job);
struct cl_stretch cl_stretch_of(struct cl_simulation *, cl_id job);
/* Of a run that is over. Where the rest of its gang ran is no longer known. */
struct cl_stretch cl_past_stretch(const struct cl_simulation *, const struct cl_job *,
                                  const struct cl_placement *);
/* Wall time for the work, rounded up; and the work done in wall time, rounded down. */
cl_time cl_wall_time(struct cl_stretch, cl_time work);
cl_time cl_work_done(struct cl_stretch, cl_time wall);

/* attempts.c */
/* NULL if it has none. */
const struct cl_eviction *cl_last_eviction(const struct cl_job *);
/* Works out from a job's evictions what its runs before the replay saved, and how many failed. */
void cl_recall_attempts(struct cl_simulation *, cl_id job);
void cl_attempt_begin(struct cl_simulation *, cl_id job);
/* The ledger has suspended or resumed the job. */
void cl_attempt_paused(struct cl_simulation *, cl_id job);
/* When the next attempt ends by itself. */
cl_time cl_next_end(struct cl_simulation *);
void cl_end_due(struct cl_simulation *);
/* The ledger has evicted and requeued the job. A failure counts against its retries. */
void cl_attempt_interrupted(struct cl_simulation *, cl_id job, bool failure);
/* The ledger has finished the job, which need not have been running. */
void cl_attempt_finished(struct cl_simulation *, cl_id job, const char *why);

/* earlier.c */
/* Submits each job when its first run became eligible. */
void cl_submit_first_runs(struct cl_model *);
/* The length of the earlier run that this attempt stands for, or CL_UNSET. */
cl_time cl_earlier_work(const struct cl_model *, const struct cl_job *);
/* Submits a requeued job that has such runs anew, as the log does. */
void cl_submit_next_run(struct cl_simulation *, cl_id job);

/* events.c */
void cl_events_open(struct cl_simulation *);
void cl_apply_events(struct cl_simulation *);
void cl_continue_drains(struct cl_simulation *);

/* recur.c */
void cl_recur_add(struct cl_simulation *, cl_id job);
void cl_recur_open(struct cl_simulation *);
int cl_recur_due(struct cl_simulation *, struct cl_error *);

/* history.c */
void cl_measure_attempt(const struct cl_simulation *, cl_id job, struct cl_job_attempt *);
void cl_charge_history(struct cl_simulation *, cl_id job, const struct cl_job_attempt *);
void cl_history_close(struct cl_simulation *);

/* record.c. why may be NULL. */
void cl_log_job(struct cl_simulation *, const char *event, cl_id job, const char *why);
void cl_log_event(struct cl_simulation *, const struct cl_event *);
void cl_series_open(struct cl_simulation *);
/* The state as it is now holds until next. */
void cl_series_write(struct cl_simulation *, cl_time next);
void cl_replay_totals(const struct cl_simulation *);
