/* For this folder alone: the functions that fill each table. */
#ifndef CL_TOOLS_REPORT_SECTIONS_H
#define CL_TOOLS_REPORT_SECTIONS_H

#include "tools/report/groups.h"
#include "tools/report/metrics.h"
#include "tools/report/report.h"

/* What the jobs hold and held on one node. */
struct cl_node_load {
	int64_t tasks;
	cl_id_vec jobs; /* placed there now */
	double cost, cost_per_hour;
	cl_sum *held; /* these two by position in the view's used */
	double *hours;
};

struct cl_report {
	const struct cl_view *view;
	const struct cl_report_request *request;
	cl_ids jobs;
	struct cl_metrics whole;
	struct cl_node_load *loads;  /* by node, from every job, asked about or not */
	struct cl_grouping grouping; /* of --by */
};

typedef void cl_section(const struct cl_report *, struct cl_table *);

cl_section cl_fill_cluster, cl_fill_resources, cl_fill_times, cl_fill_cost, cl_fill_fairness;
cl_section cl_fill_tenants, cl_fill_sizes, cl_fill_qos_classes, cl_fill_by;
cl_section cl_fill_waiting, cl_fill_reasons, cl_fill_decisions, cl_fill_idle, cl_fill_spans;
cl_section cl_fill_nodes, cl_fill_node_types, cl_fill_node_groups, cl_fill_reservations;
cl_section cl_fill_gpus, cl_fill_gpu_models, cl_fill_calibration;
cl_section cl_fill_stranded, cl_fill_stranded_nodes, cl_fill_free_devices, cl_fill_profiles;
cl_section cl_fill_search, cl_fill_offers, cl_fill_retiring, cl_fill_unhelped;

/* The columns of a planned move: its devices, its number, its purpose and the work lost. */
void cl_put_move(const struct cl_report *, struct cl_table *, cl_id job);
/* What clfrag --plan says of a waiting job, in words; or NULL. */
const char *cl_outlook_after_moves(const struct cl_report *, struct cl_table *, cl_id job);

struct cl_node_load *cl_loads_open(const struct cl_view *);
void cl_loads_close(const struct cl_view *, struct cl_node_load *);
/* What the nodes cost over the view's span. */
double cl_cluster_cost(const struct cl_view *);

struct cl_jain_indexes {
	size_t tenants;
	double of_shares, of_slowdowns; /* Jain's index over the tenants */
	const char *worst_served;       /* the tenant with the longest mean wait */
	double longest_mean_wait;
};

struct cl_jain_indexes cl_judge_fairness(const struct cl_view *, cl_ids jobs);

/* Waits, over the jobs that started both in the replay and in the trace. */
struct cl_calibration {
	struct cl_distribution replayed, observed, error;
	int64_t close;         /* jobs whose waits agree within a minute or a tenth */
	int64_t never_started; /* in the replay, though they did in the trace */
	double correlation;
	double doubt; /* how far the mean wait may be out: its bias and its standard error */
};

struct cl_calibration cl_calibrate(const struct cl_view *);

/* Whether a list of names, separated by commas, has this one. */
bool cl_lists(const char *list, const char *name);
/* Fails unless every name in the list is one of these, which end with NULL. */
int cl_know_names(const char *option, const char *list, const char *const *names,
                  struct cl_error *);

static inline enum cl_audience
cl_shown_if(bool shown)
{
	return shown ? CL_FOR_ALL : CL_FOR_PROGRAMS;
}

static inline cl_ids
cl_members(const struct cl_group *group)
{
	return CL_IDS(group->members);
}

#endif
