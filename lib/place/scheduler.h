/*
 * The interface of an emulated scheduler, which --like chooses. Each is one folder of sched/ and
 * one row of cycle/registry.h. Code below sched/ calls these hooks, and never asks whose they are.
 * A hook that is NULL means the native behaviour.
 */
#pragma once

#include "place/explain.h"

struct cl_run;            /* stages/stage.h */
struct cl_preempt_totals; /* stages/preempt/search.h */
struct cl_preemption;     /* stages/preempt/policy.h */

struct cl_scheduler {
	const char *name;  /* --like NAME */
	const char *title; /* in sentences */
	const char *stage; /* the one that decides which jobs start, and that clwhy explains */
	const char *cycle; /* clreplay's default */
	/*
	 * Each list ends with NULL. A stage is missing if the scheduler does its job in a way that
	 * is not emulated. It has no counterpart of a stage that is in neither list.
	 */
	const char *const *emulated, *const *missing;
	bool runs_controllers; /* its cluster rolls out and drains as roll/ plays it, by chance */
	/* Whether the records are plainly from its cluster. */
	bool (*recognises)(const struct cl_model *);

	/* Parses its settings. The result is each other hook's config, and lasts as the placer
	 * does. */
	void *(*open)(const struct cl_model *);
	void (*close)(void *config);
	/* Says which settings it does not emulate. Some matter only if jobs contend for room. */
	void (*audit)(void *config, bool contended, struct cl_notes *);

	/* Whether this cause of the limit rule refuses a submission, so the job cannot wait. */
	bool (*rejects)(void *config, const struct cl_query *, const struct cl_cause *);
	/* Its words in refusing a job that no nodes could ever hold; NULL if such a job waits. */
	const char *impossible;
	/* Its words for the causes that the job rules give, or NULL if it has none. */
	const char *(*explain_job)(void *config, const struct cl_query *, const cl_causes *);
	/* Its words for a job that no node takes. */
	const char *(*explain_nodes)(void *config, const struct cl_diagnosis *);
	/* The key under which a stage's detail repeats those words. */
	const char *words_key;

	/* Fills priorities[i] for jobs.at[i], and notes the factors. */
	void (*prioritize)(void *config, const struct cl_run *, cl_ids jobs, int64_t *priorities);
	/* The scorer that serves for the one that was asked for, or for NULL. */
	const struct cl_scorer *(*scorer)(const struct cl_scorer *asked);
	const struct cl_preemption *preemption;

	/*
	 * These five are for a queue that admits jobs, above the scheduler that places them. It
	 * gives that one's name, and the registry fills in below and the hooks that are about
	 * nodes.
	 */
	const char *stands_on;
	const struct cl_scheduler *below;
	/* Whether the job is the queue's to decide, as things are. */
	bool (*withholds)(cl_ledger *, cl_id job);
	/* Admits what it can, and says why the rest waits. With evictions it evicts, and counts. */
	void (*admit)(const struct cl_run *, struct cl_preempt_totals *evictions);
	/* Admits a queued job with its gang, as if nothing else waited. Only in a trial. */
	bool (*admit_alone)(cl_placer *, cl_id job);

	/* Ranks the queue as schedule will serve it. Not in a trial. */
	void (*order)(void *config, const struct cl_run *);
	/* The whole of clbackfill's pass, for a scheduler whose algorithm is what is emulated. */
	void (*schedule)(void *config, const struct cl_run *);
};

/* It has no hooks. A placer starts with it. */
extern const struct cl_scheduler cl_native_scheduler;

/* Makes the placer, and the stages that run on it, decide as the scheduler does. */
void cl_placer_use(cl_placer *, const struct cl_scheduler *);
const struct cl_scheduler *cl_scheduler_of(const cl_placer *);
/* Whether the scheduler has a queue above it, and that has not let the job through. */
bool cl_is_withheld(const cl_placer *, cl_id job);
/* The config for its hooks. */
void *cl_scheduler_config(cl_placer *);
