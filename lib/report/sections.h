/* For this folder alone: the functions that fill each table. */
#pragma once

#include "metrics/metrics.h"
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
	struct cl_node_load *loads; /* by node, from every job, asked about or not */
};

typedef void cl_section(const struct cl_report *, struct cl_table *);

cl_section cl_fill_cluster, cl_fill_resources, cl_fill_times, cl_fill_cost, cl_fill_fairness;
cl_section cl_fill_tenants, cl_fill_sizes, cl_fill_qos_classes;
cl_section cl_fill_waiting, cl_fill_reasons, cl_fill_decisions, cl_fill_idle, cl_fill_spans;
cl_section cl_fill_forecasts, cl_fill_backtest;
cl_section cl_fill_nodes, cl_fill_node_types, cl_fill_reservations;
cl_section cl_fill_gpus, cl_fill_gpu_models, cl_fill_calibration;
cl_section cl_fill_stranded, cl_fill_stranded_nodes, cl_fill_free_devices, cl_fill_profiles;
cl_section cl_fill_search, cl_fill_offers, cl_fill_retiring, cl_fill_unhelped;

void cl_fill_job_groups(const struct cl_report *, struct cl_table *, struct cl_grouping);
void cl_fill_node_groups(const struct cl_report *, struct cl_table *, struct cl_grouping);
/* The columns of a planned move: its devices, its number, its purpose and the work lost. */
void cl_put_move(const struct cl_report *, struct cl_table *, cl_id job);
/* What clfrag --plan says of a waiting job, in words; or NULL. */
const char *cl_forecast_after_moves(const struct cl_report *, struct cl_table *, cl_id job);

struct cl_node_load *cl_loads_open(const struct cl_view *);
void cl_loads_close(const struct cl_view *, struct cl_node_load *);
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
