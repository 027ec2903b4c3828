/* For this folder alone: the functions that fill each table. */
#pragma once

#include "metrics/metrics.h"
#include "metrics/waste.h"
#include "report/report.h"

/* What is and was allocated on one node. */
struct cl_node_load {
	int64_t tasks;
	cl_id_vec jobs;    /* placed there now */
	double cost;       /* over the span, or in a snapshot for an hour */
	cl_sum *allocated; /* these two by position in the view's used */
	double *hours;
};

struct cl_report {
	const struct cl_view *view;
	const struct cl_report_request *request;
	cl_ids jobs;
	struct cl_metrics whole;
	struct cl_waste waste;
	struct cl_node_load *loads; /* by node, from every job, asked about or not */
};

void cl_report_open(struct cl_report *, const struct cl_view *, const struct cl_report_request *);
void cl_report_close(struct cl_report *);

typedef void cl_section(const struct cl_report *, struct cl_table *);

cl_section cl_fill_cluster, cl_fill_resources, cl_fill_times, cl_fill_cost, cl_fill_fairness;
cl_section cl_fill_tenants, cl_fill_sizes, cl_fill_qos_classes, cl_fill_workloads,
	cl_fill_partitions, cl_fill_months;
cl_section cl_fill_waste, cl_fill_efficiency, cl_fill_savings;
cl_section cl_fill_waiting, cl_fill_reasons, cl_fill_decisions, cl_fill_idle, cl_fill_spans;
cl_section cl_fill_forecasts, cl_fill_backtest, cl_fill_fit;
cl_section cl_fill_nodes, cl_fill_node_types, cl_fill_reservations;
cl_section cl_fill_gpus, cl_fill_gpu_models, cl_fill_calibration;
cl_section cl_fill_stranded, cl_fill_stranded_nodes, cl_fill_free_devices, cl_fill_profiles;
cl_section cl_fill_search, cl_fill_offers, cl_fill_retiring, cl_fill_unhelped;

void cl_fill_job_groups(const struct cl_report *, struct cl_table *, struct cl_grouping);
void cl_fill_node_groups(const struct cl_report *, struct cl_table *, struct cl_grouping);
/* The position of the main resource if its usage is known, else of the first whose is, else their
 * count. */
size_t cl_main_measured(const struct cl_view *, const struct cl_waste *);
/* The columns of what was idle, of which people get only the main ones, if any. */
void cl_put_waste(const struct cl_view *, struct cl_table *, const struct cl_waste *,
                  enum cl_audience);

/* What clscale --down found, if it was the last stage. Without prices, the last two are NAN. */
struct cl_retiring {
	bool found;
	double nodes, added;      /* to retire, and to replace them with */
	double stopped;           /* jobs that an edit has just stopped, and that found no place */
	double saving, remaining; /* for an hour */
};

struct cl_retiring cl_retiring_of(const struct cl_view *, struct cl_stream *);

/* Jobs that people see as one row: those of one workload or array that the caller finds alike. */
struct cl_fold {
	cl_id first; /* its place in the list */
	int64_t count;
	const char *label; /* NULL for one job */
};

typedef CL_VEC(struct cl_fold) cl_folds;

static inline bool
cl_wants_each(const struct cl_report_request *request)
{
	return request->all || !request->for_people;
}

/* Each job has a kind, and only those of one kind are folded. With all, none is. */
cl_folds cl_fold_jobs(const struct cl_view *, cl_ids jobs, const uint64_t *kinds, bool all);
/* Starts the fold's row, with a column for its count. */
struct cl_row *cl_add_fold(struct cl_table *, const struct cl_job *first, const struct cl_fold *);

/* snapshots.c: adds the tables of two snapshots as before and after. */
int cl_compare_snapshots(const struct cl_compared[2], const struct cl_report_request *, cl_tables *,
                         struct cl_error *);
/* "8 x 4 cpu, 1 gpu". */
void cl_text_needs(struct cl_text *, const struct cl_job *);
/* "a,b,c and 2 more", or with all every one. */
void cl_text_nodes(struct cl_text *, const struct cl_view *, const struct cl_placement *, bool all);
/* The columns of a planned move: its devices, its number, its purpose and the work lost. */
void cl_put_move(const struct cl_report *, struct cl_table *, cl_id job);
/* What clfrag --plan says of a waiting job, in words; or NULL. */
const char *cl_forecast_after_moves(const struct cl_report *, struct cl_table *, cl_id job);

struct cl_node_load *cl_loads_open(const struct cl_view *);
void cl_loads_close(const struct cl_view *, struct cl_node_load *);
/* "ready", "cordoned", "down", "retired" or "booting". */
const char *cl_node_state(const struct cl_view *, const struct cl_node *);
/* What is left of a resource on the nodes that take jobs. */
cl_sum cl_free_amount(const struct cl_report *, size_t position);
/* Its capacity in the resources that people are shown: "64 cpu, 256Gi, 8 gpu". */
void cl_text_node_type(struct cl_text *, const struct cl_view *, const struct cl_node *);

/* Over the view's span, or in a snapshot for an hour. */
struct cl_node_costs {
	double all, idle;
	int64_t unpriced; /* nodes */
};

/* Without loads, idle is 0. */
struct cl_node_costs cl_node_costs(const struct cl_view *, const struct cl_node_load *,
                                   cl_ids nodes);

/* A cost over the view's span, or in a snapshot for an hour, as one for a month. */
static inline double
cl_per_month(const struct cl_view *view, double cost)
{
	return cost * CL_MONTH_HOURS / (view->over_time ? cl_hours(view->span) : 1);
}

struct cl_jain_indexes {
	size_t tenants;
	double of_shares, of_slowdowns; /* Jain's index over the tenants */
	const char *worst_served;       /* the tenant with the longest mean wait */
	double longest_mean_wait;
};

struct cl_jain_indexes cl_fairness_of(const struct cl_view *, cl_ids jobs);

static inline enum cl_audience
cl_shown_if(bool shown)
{
	return shown ? CL_FOR_ALL : CL_FOR_PROGRAMS;
}

/* pairing.c */
struct cl_paired {
	const struct cl_view *view;
	uint64_t workload; /* a hash of its jobs' names and submit times */
	cl_id baseline;    /* its partner under the first policy, or CL_NONE */
	cl_id_vec shared;  /* its jobs that started in every run with that partner */
	bool *is_shared;   /* by job */
};

struct cl_policy {
	const char *name;
	cl_id_vec runs;
};

struct cl_pairing {
	CL_VEC(struct cl_paired) runs;
	CL_VEC(struct cl_policy) policies;
};

/* The pairing must be freed even if this fails. */
int cl_pair_runs(struct cl_pairing *, const struct cl_compared *, size_t count, struct cl_notes *,
                 struct cl_error *);
void cl_pairing_free(struct cl_pairing *);

/* Whether it has run, runs, or is assigned. */
bool cl_has_started(const struct cl_view *, const struct cl_job *);
