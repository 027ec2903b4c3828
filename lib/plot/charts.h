/* For this folder alone: what the charts share. */
#pragma once

#include "plot/canvas.h"
#include "plot/plot.h"

/* A run of a job, or a forecast of one. */
struct cl_bar {
	cl_id job;
	struct cl_job_run run;
	bool planned;
};

struct cl_scene {
	const struct cl_view *view;
	struct cl_canvas canvas;
	struct cl_span when; /* empty if the stream says nothing of time */
	cl_id resource;      /* that heights stand for */
	const char *unit;    /* its name for people */
	const char *by;
	cl_id_vec members[CL_SERIES]; /* the jobs of each */
	bool smooth;
	bool named;                   /* the charts were asked for by name */
	const char *names[CL_SERIES]; /* of the groups, largest first */
	size_t series;
	uint8_t *series_of;         /* by job */
	CL_VEC(struct cl_bar) bars; /* by start */
};

/* Each draws a panel, or returns false if there is nothing to show. */
typedef bool cl_chart(struct cl_scene *);

cl_chart cl_draw_schedule, cl_draw_utilisation, cl_draw_queue, cl_draw_shares, cl_draw_waits,
	cl_draw_nodes, cl_draw_cost;

/* Starts a panel whose legend is the groups, or the resources that people are shown. */
void cl_open_by_group(struct cl_scene *, const char *title, bool lines, double height);
size_t cl_open_by_resource(struct cl_scene *, const char *title, bool lines, double height);

static inline double
cl_share_of_time(const struct cl_scene *scene, cl_time time)
{
	double share =
		cl_seconds((struct cl_span){ scene->when.start, time }) / cl_seconds(scene->when);

	return fmin(fmax(share, 0), 1);
}

/* Why a node of a snapshot takes no job, or NULL. A replay's nodes may have closed at any time. */
static inline const char *
cl_closure_of(const struct cl_scene *scene, cl_id id)
{
	const struct cl_node *node = &scene->view->model->nodes.at[id];

	if (scene->view->over_time)
		return NULL;
	return !cl_node_is_up(node) ? "down" : node->unschedulable ? "cordoned" : NULL;
}
