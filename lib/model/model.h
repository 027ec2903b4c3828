/* A whole stream as plain records. Ids are indexes into these tables, in input order. */
#pragma once

#include "model/controller.h"
#include "model/job.h"
#include "model/profile.h"
#include "model/reservation.h"
#include "model/tenant.h"

enum cl_kind {
	CL_KIND_CLUSTER,
	CL_KIND_NODE,
	CL_KIND_JOB,
	CL_KIND_GANG,
	CL_KIND_TENANT,
	CL_KIND_LIMIT,
	CL_KIND_RESERVATION,
	CL_KIND_BUDGET,
	CL_KIND_CONTROLLER,
	CL_KIND_OFFER,
	CL_KIND_NODE_POOL,
	CL_KIND_PROFILE,
	CL_KIND_EVENT,
	CL_KIND_MIG_MODEL,
	CL_KIND_DEVICE_POOL,
	CL_KIND_VOLUME,
	CL_KIND_SUMMARY,
	CL_KINDS,
};

struct cl_cluster {
	cl_time now; /* as written or given by --now, else CL_UNSET: see cl_model_now */
	cl_time start_delay;
	cl_syms topology;
	cl_sym cycle;       /* the site's policy, or 0 */
	cl_aliases aliases; /* already applied to every record's node labels and resources */
	cl_syms unmodelled;
	bool inferred;   /* the importer guessed the machine */
	cl_labels slurm; /* the members of "slurm", each as text */
};

struct cl_gang {
	cl_sym name;
	int64_t min; /* or CL_UNSET, and then every member needs its own minimum */
	cl_sym within, prefer_within;
	bool implied; /* only jobs name it */
	cl_id_vec members;
};

struct cl_budget {
	cl_sym name;
	const struct cl_selector *match;
	int64_t allowed; /* or CL_UNSET; when given, it overrides the other two */
	struct cl_portion min_available, max_unavailable;
	int64_t expected; /* the tasks that their controllers want, or CL_UNSET for those that match
	                   */
	bool evicts_unready; /* a job that is not ready may always go */
	bool empty_selector; /* kube.empty_selector: kube-scheduler's preemption ignores it */
	cl_syms disrupted;   /* kube.disrupted: jobs that allowed has counted already */
};

enum cl_action { CL_FAIL_NODES, CL_RESTORE_NODES, CL_DRAIN_NODES, CL_CANCEL_JOBS, CL_CORDON_NODES };

struct cl_event {
	cl_sym name;
	cl_time time;
	enum cl_action action;
	const struct cl_selector *nodes, *jobs;
};

/* A summary that an earlier program wrote. options and totals are JSON text. */
struct cl_summary {
	cl_sym name;
	const char *options, *totals;
	cl_syms warnings, unmodelled;
};

struct cl_model {
	struct cl_cluster cluster;
	CL_VEC(struct cl_node) nodes;
	CL_VEC(struct cl_job) jobs;
	CL_VEC(struct cl_gang) gangs;
	CL_VEC(struct cl_tenant) tenants;
	CL_VEC(struct cl_limit) limits;
	cl_reservations reservations;
	CL_VEC(struct cl_budget) budgets;
	CL_VEC(struct cl_controller) controllers;
	CL_VEC(struct cl_offer) offers;
	CL_VEC(struct cl_node_pool) node_pools;
	CL_VEC(struct cl_scheduler_profile) profiles;
	CL_VEC(struct cl_event) events;
	/* From records, besides the built-in ones. */
	CL_VEC(const struct cl_mig_model *) mig_models;
	CL_VEC(struct cl_device_pool) device_pools; /* besides those of single nodes */
	CL_VEC(struct cl_volume) volumes;
	CL_VEC(struct cl_summary) summaries;
	cl_id_vec by_name[CL_KINDS]; /* id + 1, indexed by cl_sym */
	cl_sym cycle_origin;         /* "FILE:LINE: " of the cluster's cycle, or 0 */
	bool cycle_ended;            /* a commit or an edit has voided every stage's detail */
	/* How the words start, up to a NULL, of unmodelled rules that an emulation has followed. */
	const char *const *emulated;
	struct cl_arena arena;
};

extern const struct cl_cluster cl_blank_cluster;
extern const struct cl_gang cl_blank_gang;
extern const struct cl_budget cl_blank_budget;

void cl_model_open(struct cl_model *);
void cl_model_close(struct cl_model *);

/* CL_NONE if there is no such record. A tenant of 0 has none. */
cl_id cl_model_find(const struct cl_model *, enum cl_kind, cl_sym name);
/* Whether a node of that name is part of the cluster. */
bool cl_model_has_node(const struct cl_model *, cl_sym name);
/*
 * Each appends a record, or returns CL_NONE if its name is taken. A job joins its gang, and
 * implies its tenant. Pointers into the table do not survive.
 */
cl_id cl_model_add_node(struct cl_model *, const struct cl_node *);
cl_id cl_model_add_job(struct cl_model *, const struct cl_job *);
/* The same for any kind but the cluster. It takes the place of an implied gang or tenant. */
cl_id cl_model_add(struct cl_model *, enum cl_kind, const void *record);
/* For code that treats all kinds alike. Every record but the cluster starts with its name. */
size_t cl_model_count(const struct cl_model *, enum cl_kind);
const void *cl_model_record(const struct cl_model *, enum cl_kind, cl_id);
/* The record of that name, which is implied if it is new. */
cl_id cl_model_gang(struct cl_model *, cl_sym name);
cl_id cl_model_tenant(struct cl_model *, cl_sym name);

/* cluster.now, else the latest submit or start, else 0. */
cl_time cl_model_now(const struct cl_model *);
/* The long name that an alias stands for, else the name itself. */
cl_sym cl_model_alias(const struct cl_model *, cl_sym name);
/* From a record, else built in, else NULL. */
const struct cl_mig_model *cl_model_mig(const struct cl_model *, cl_sym name);

/* Sorts jobs by cl_queue_compare. */
void cl_sort_in_queue_order(const struct cl_model *, cl_id_vec *jobs);
/* Sorts jobs by submit, with the unset first. Ties keep their order. */
void cl_sort_by_submit(const struct cl_model *, cl_id_vec *jobs);

/* The job's extra keys, to write. They are copied first unless the job owns them. */
struct cl_extra *cl_job_extra(struct cl_model *, struct cl_job *);
/* NULL for no entries. */
const struct cl_placement *cl_placement_new(struct cl_model *, const struct cl_placement_entry *,
                                            size_t count);

const struct cl_scheduler_profile *cl_find_profile(const struct cl_model *,
                                                   const struct cl_constraints *);

/* That of the scheduler that the job names, or of the default one; else cl_blank_profile. */
static inline const struct cl_scheduler_profile *
cl_profile_of(const struct cl_model *model, const struct cl_job *job)
{
	return model->profiles.count ? cl_find_profile(model, job->constraints) : &cl_blank_profile;
}

/* NULL if the job has none. */
static inline const struct cl_gang *
cl_gang_of(const struct cl_model *model, const struct cl_job *job)
{
	return job->gang == CL_NONE ? NULL : &model->gangs.at[job->gang];
}

/*
 * The tasks that a job needs for itself: its min if it writes one, none if its gang has a min,
 * and otherwise all. A job that starts has at least one.
 */
static inline int32_t
cl_job_least(const struct cl_model *model, const struct cl_job *job)
{
	if (job->min >= 0)
		return CL_MAX(job->min, cl_granted_tasks(job));
	return job->gang != CL_NONE && model->gangs.at[job->gang].min != CL_UNSET ? 0 : job->tasks;
}

/* Queue order: rank with the unranked last, higher priority, earlier submit, input order. */
static inline int
cl_queue_compare(const struct cl_model *model, cl_id first, cl_id second)
{
	const struct cl_job *a = &model->jobs.at[first], *b = &model->jobs.at[second];

	if (a->rank != b->rank)
		return CL_COMPARE(a->rank - 1, b->rank - 1);
	CL_ORDER_BY(cl_queue_priority(b), cl_queue_priority(a));
	CL_ORDER_BY(a->submit, b->submit);
	return CL_COMPARE(first, second);
}

/* What to say when a selector matches nothing. The kind is CL_KIND_NODE or CL_KIND_JOB. */
bool cl_selects_any(const struct cl_selector *, const struct cl_model *, enum cl_kind);
/* Sets an error that offers near matches, and returns -1. */
int cl_refuse_selection(const struct cl_selector *, const struct cl_model *, enum cl_kind,
                        struct cl_error *);
