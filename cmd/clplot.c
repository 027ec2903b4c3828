#include "cli/program.h"
#include "plot/plot.h"

struct config {
	struct cl_plot_request request;
	bool observed;
};

static const struct cl_option options[] = {
	CL_OPT(TEXT, "chart", config, request.charts, "NAME,...",
	       "draw only these: schedule, utilisation, queue, shares, waits, nodes, cost"),
	CL_OPT(TEXT, "by", config, request.by, "KEY,...", "colour the jobs by keys or labels"),
	CL_OPT(TEXT, "resource", config, request.resource, "NAME",
	       "what heights stand for in the schedule and the shares"),
	CL_OPT(TIME, "from", config, request.when.start, "TIME", "the first instant to draw"),
	CL_OPT(TIME, "until", config, request.when.end, "TIME", "the instant at which to stop"),
	CL_OPT(TEXT, "title", config, request.title, "TEXT", "a heading above the charts"),
	CL_OPT(INTEGER, "width", config, request.width, "PIXELS", "the width of the picture (1000)",
	       .min = 480, .max = 8000),
	CL_OPT_FLAG("observed", config, observed,
	            "draw what the trace recorded, in place of the replay"),
	{ 0 },
};

static int
run_plot(struct cl_command *command, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	struct cl_text svg = { 0 };
	struct cl_view view;

	cl_view_open(&view, command->model, command->common.jobs, config->observed);
	int result = cl_plot(&view, &config->request, &svg, err);
	if (result == 0)
		result = cl_command_write(command, svg.at, svg.count, err);
	cl_view_close(&view);
	cl_text_free(&svg);
	return result;
}

static const struct cl_program program = {
	.name = "clplot",
	.purpose = "draw SVG charts of a schedule",
	.options = options,
	.defaults = &(const struct config){ .request = { .when = { CL_UNSET, CL_UNSET },
	                                                 .width = 1000 } },
	.config_size = sizeof(struct config),
	.takes = CL_TAKES_JOBS,
	.run = run_plot,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
