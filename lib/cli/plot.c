#include "cli/plot.h"

#include "tools/plot/plot.h"

struct config {
	struct cl_plot_request request;
	bool observed;
};

#define FIELD(name) offsetof(struct config, request.name)

static const struct cl_option options[] = {
	{ .name = "chart",
	  .type = CL_OPTION_TEXT,
	  .offset = FIELD(charts),
	  .argument = "NAME,...",
	  .help = "draw only these: schedule, utilisation, queue, shares, waits, nodes" },
	{ .name = "by",
	  .type = CL_OPTION_TEXT,
	  .offset = FIELD(by),
	  .argument = "KEY,...",
	  .help = "colour the jobs by keys or labels" },
	{ .name = "resource",
	  .type = CL_OPTION_TEXT,
	  .offset = FIELD(resource),
	  .argument = "NAME",
	  .help = "what heights stand for in the schedule and the shares" },
	{ .name = "from",
	  .type = CL_OPTION_TIME,
	  .offset = FIELD(when.start),
	  .argument = "TIME",
	  .help = "the first instant to draw" },
	{ .name = "until",
	  .type = CL_OPTION_TIME,
	  .offset = FIELD(when.end),
	  .argument = "TIME",
	  .help = "the instant at which to stop" },
	{ .name = "title",
	  .type = CL_OPTION_TEXT,
	  .offset = FIELD(title),
	  .argument = "TEXT",
	  .help = "a heading above the charts" },
	{ .name = "width",
	  .type = CL_OPTION_INTEGER,
	  .offset = FIELD(width),
	  .argument = "PIXELS",
	  .min = 480,
	  .max = 8000,
	  .help = "the width of the picture (1000)" },
	{ .name = "observed",
	  .offset = offsetof(struct config, observed),
	  .help = "draw what the trace recorded, in place of the replay" },
	{ 0 },
};

static int
run_plot(struct cl_command *command, const void *given, struct cl_error *error)
{
	const struct config *config = given;
	struct cl_text svg = { 0 };
	struct cl_view view;
	int result;

	cl_view_open(&view, command->model, command->common.jobs, config->observed);
	result = cl_plot(&view, &config->request, &svg, error);
	if (result == 0)
		result = cl_command_write(command, svg.at, svg.count, error);
	cl_view_close(&view);
	cl_text_free(&svg);
	return result;
}

const struct cl_program cl_plot_program = {
	.name = "clplot",
	.purpose = "draw SVG charts of a schedule",
	.options = options,
	.defaults = &(const struct config){ .request = { .when = { CL_UNSET, CL_UNSET },
	                                                 .width = 1000 } },
	.config_size = sizeof(struct config),
	.run = run_plot,
};
