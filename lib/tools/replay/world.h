/* The state of a replay, for this folder alone. Each group of functions is one file. */
#ifndef CL_TOOLS_REPLAY_WORLD_H
#define CL_TOOLS_REPLAY_WORLD_H

#include "base/heap.h"
#include "base/map.h"
#include "tools/replay/replay.h"

/* When the stages first see a job that has to wait for others to be submitted. */
struct cl_arrivals {
	cl_id_vec order; /* by submit; empty if that is every job in input order */
	size_t next, count;
	cl_heap late; /* the withheld jobs, by when they are shown */
};

/* Wall time for each unit of work, as a fraction. */
struct cl_stretch {
	int64_t wall, work;
};

enum cl_outcome { CL_COMPLETES, CL_OUT_OF_TIME, CL_OUT_OF_MEMORY };

/* One attempt of a job, from its start until it leaves its nodes. */
struct cl_job_attempt {
	cl_time start, end;
	cl_time working; /* when it begins to make progress */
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
	struct cl_map gang_facts;      /* remembered while one commit's jobs start */
};

struct cl_recurrence {
	cl_id first, latest; /* jobs */
	int64_t runs;
	struct cl_job pattern; /* the first as it was submitted, since a policy may edit it */
	cl_time deadline;      /* likewise */
};

/* A tenant's history while it is being added to. */
typedef CL_VEC(struct cl_amount) cl_open_history;

/* What the totals are made of. */
struct cl_replay_totals {
	int64_t jobs, states[CL_STATES], reasons[CL_REASONS];
	int64_t started, ended;
	cl_sum waits, slowdowns;
	cl_time longest_wait, last_end;
	bool unmodelled;
};

struct cl_world {
	const struct cl_replay_config *config;
	struct cl_model *model;
	cl_ledger *ledger;
	cl_placer *placer;
	struct cl_notes *notes;
	cl_time start;

	struct cl_arrivals arrivals;
	struct cl_attempts attempts;
	cl_heap events;    /* of the model's events */
	cl_heap alarms;    /* instants when something may become possible; their ids mean nothing */
	cl_heap readying;  /* likewise, when a job will be ready and a budget may recover */
	cl_heap recurring; /* of recurrences, by their next runs */
	CL_VEC(struct cl_recurrence) recurrences;
	cl_time horizon;                   /* where a recurrence with no count ends */
	cl_id_vec draining;                /* events that a budget has kept from finishing */
	CL_VEC(cl_open_history) histories; /* by tenant */
	bool keeps_history;

	uint64_t epoch;            /* the ledger's, when booting nodes were last looked for */
	cl_time last_boot;         /* no node becomes ready after this */
	cl_id_vec started, queued; /* scratch for one cycle */
	bool again;                /* room or work has appeared since the last cycle began */
	int64_t fruitless;         /* cycles that evicted, since anything last made progress */

	struct cl_text line; /* scratch for the log and the series */
	cl_time next_row;
	cl_id_vec series_resources;
	int64_t cycles, evictions, skipped;
	cl_sum lost;
	struct cl_replay_totals tally; /* of the jobs that have been forgotten */
};

static inline cl_time
cl_heap_next(const cl_heap *heap)
{
	return heap->count ? heap->at[0].key : CL_FOREVER;
}

static inline void
cl_set_alarm(struct cl_world *world, cl_time time)
{
	if (time > world->ledger->now && time != CL_FOREVER)
		cl_heap_push(&world->alarms, (struct cl_heap_item){ .key = time });
}

/* batches.c */
void cl_world_open_ledger(struct cl_world *, cl_time now);
void cl_world_close_ledger(struct cl_world *);
/* Once every job of the model is submitted. It may replace the ledger and change every job's id. */
void cl_next_batch(struct cl_world *);

/* arrivals.c */
/* Whether --jobs keeps the job from being submitted. */
bool cl_is_left_out(const struct cl_world *, const struct cl_job *);
/* The earliest instant that the records allow. */
cl_time cl_replay_start(const struct cl_model *);
void cl_arrivals_open(struct cl_world *);
void cl_submit_due(struct cl_world *);
/* Logs the submission of a job that has just been entered. */
void cl_submitted(struct cl_world *, cl_id job);

static inline cl_id
cl_next_arrival(const struct cl_arrivals *arrivals)
{
	if (arrivals->next == arrivals->count)
		return CL_NONE;
	return arrivals->order.count ? arrivals->order.at[arrivals->next] : (cl_id)arrivals->next;
}

/* pace.c: when a job that has its holds will be ready, and how fast it will work. */
cl_time cl_ready_time(struct cl_world *, cl_id job);
struct cl_stretch cl_stretch_of(struct cl_world *, cl_id job);
/* Of a run that is over. Where the rest of its gang ran is no longer known. */
struct cl_stretch cl_past_stretch(const struct cl_world *, const struct cl_job *,
                                  const struct cl_placement *);
/* Wall time for the work, rounded up; and the work done in wall time, rounded down. */
cl_time cl_wall_time(struct cl_stretch, cl_time work);
cl_time cl_work_done(struct cl_stretch, cl_time wall);

/* attempts.c */
/* Works out from a job's evictions what its runs before the replay saved, and how many failed. */
void cl_recall_attempts(struct cl_world *, cl_id job);
void cl_attempt_begin(struct cl_world *, cl_id job);
/* When the next attempt ends by itself. */
cl_time cl_next_end(struct cl_world *);
void cl_end_due(struct cl_world *);
/* The ledger has evicted and requeued the job. A failure counts against its retries. */
void cl_attempt_cut(struct cl_world *, cl_id job, bool failure);
/* The ledger has finished the job, which need not have been running. */
void cl_attempt_over(struct cl_world *, cl_id job, const char *why);

/* events.c */
void cl_events_open(struct cl_world *);
void cl_apply_events(struct cl_world *);
void cl_continue_drains(struct cl_world *);

/* recur.c */
void cl_recur_add(struct cl_world *, cl_id job);
void cl_recur_open(struct cl_world *);
int cl_recur_due(struct cl_world *, struct cl_error *);

/* history.c */
void cl_measure_attempt(const struct cl_world *, cl_id job, struct cl_job_attempt *);
void cl_charge_history(struct cl_world *, cl_id job, const struct cl_job_attempt *);
void cl_history_close(struct cl_world *);

/* record.c. why may be NULL. */
void cl_log_job(struct cl_world *, const char *event, cl_id job, const char *why);
void cl_log_event(struct cl_world *, const struct cl_event *);
void cl_series_open(struct cl_world *);
/* The state as it is now holds until next. */
void cl_series_write(struct cl_world *, cl_time next);
void cl_tally_job(struct cl_replay_totals *, const struct cl_job *);
void cl_replay_totals(const struct cl_world *);

#endif
