#include "cli/gen.h"

#include "tools/gen/gen.h"

static const struct cl_gen_config defaults = {
	.seed = 1,
	.count = CL_UNSET,
	.load = CL_UNSET,
	.profile = -1,
	.nodes = CL_UNSET,
	.tenants = CL_UNSET,
	.overrun = CL_UNSET,
	.failures = CL_UNSET,
	.repair = CL_UNSET,
	.from = CL_UNSET,
	.until = CL_UNSET,
	.block = CL_UNSET,
	.scale = CL_UNSET,
};

static const char *const profiles[] = { "hpc", "gpu", "services", NULL };

#define AT(field) .offset = offsetof(struct cl_gen_config, field)

static const struct cl_option options[] = {
	{ .name = "seed",
	  .type = CL_OPTION_INTEGER,
	  AT(seed),
	  .argument = "N",
	  .help = "the random seed (default: 1)" },
	{ .name = "count",
	  .type = CL_OPTION_INTEGER,
	  AT(count),
	  .argument = "N",
	  .max = CL_DEFAULT_MAX_RECORDS,
	  .help = "how many jobs (default: 1000, or as in the trace)" },
	{ .name = "load",
	  .type = CL_OPTION_NUMBER,
	  AT(load),
	  .argument = "SHARE",
	  .help = "the demand on the busiest resource (default: 0.8, or as in the trace)" },
	{ .name = "profile",
	  .type = CL_OPTION_CHOICE,
	  AT(profile),
	  .argument = "KIND",
	  .choices = profiles,
	  .help = "the kind of cluster and work (default: hpc)" },
	{ .name = "nodes",
	  .type = CL_OPTION_INTEGER,
	  AT(nodes),
	  .argument = "N",
	  .min = 1,
	  .max = 1000000,
	  .help = "how many nodes (default: 32)" },
	{ .name = "tenants",
	  .type = CL_OPTION_INTEGER,
	  AT(tenants),
	  .argument = "N",
	  .min = 1,
	  .max = 1000000,
	  .help = "how many tenants (default: 5)" },
	{ .name = "overrun",
	  .type = CL_OPTION_NUMBER,
	  AT(overrun),
	  .argument = "SHARE",
	  .help = "the share of jobs that outrun their time limits" },
	{ .name = "failures",
	  .type = CL_OPTION_DURATION,
	  AT(failures),
	  .argument = "DURATION",
	  .help = "the mean time between one node's failures" },
	{ .name = "repair",
	  .type = CL_OPTION_DURATION,
	  AT(repair),
	  .argument = "DURATION",
	  .help = "how long a failed node stays down (default: 1h)" },
	{ .name = "from",
	  .type = CL_OPTION_TIME,
	  AT(from),
	  .argument = "TIME",
	  .help = "keep the trace's jobs submitted from then" },
	{ .name = "until",
	  .type = CL_OPTION_TIME,
	  AT(until),
	  .argument = "TIME",
	  .help = "keep the trace's jobs submitted before then" },
	{ .name = "scale",
	  .type = CL_OPTION_NUMBER,
	  AT(scale),
	  .argument = "FACTOR",
	  .help = "make the trace's jobs arrive this many times as fast" },
	{ .name = "resample",
	  .type = CL_OPTION_FLAG,
	  AT(resample),
	  .help = "draw each user's weeks from the trace at random" },
	{ .name = "block",
	  .type = CL_OPTION_DURATION,
	  AT(block),
	  .argument = "DURATION",
	  .help = "resample blocks of this length (default: 7d)" },
	{ 0 },
};

static bool
reshapes(const struct cl_gen_config *config)
{
	return config->from != CL_UNSET || config->until != CL_UNSET || config->scale != CL_UNSET ||
	       config->resample;
}

static bool
invents(const struct cl_gen_config *config)
{
	return config->profile >= 0 || config->nodes != CL_UNSET || config->tenants != CL_UNSET ||
	       config->overrun != CL_UNSET || config->failures != CL_UNSET;
}

static int
prepare(struct cl_command *command, void *untyped, struct cl_error *err)
{
	const struct cl_gen_config *config = untyped;
	bool reads = reshapes(config) || command->common.jobs || command->named_files;

	if (!config->load || !config->scale || !config->block || !config->failures)
		return cl_error_set(err,
		                    "--load, --scale, --block and --failures must be more than 0");
	if (config->overrun > CL_UNIT)
		return cl_error_set(err, "--overrun is a share, from 0 to 1");
	if (config->load != CL_UNSET && config->scale != CL_UNSET)
		return cl_error_set(err, "give --load or --scale, not both");
	if (config->block != CL_UNSET && !config->resample)
		return cl_error_set(err, "--block needs --resample");
	if (config->repair != CL_UNSET && config->failures == CL_UNSET)
		return cl_error_set(err, "--repair needs --failures");
	if (reads && invents(config))
		return cl_error_set(
			err, "--profile, --nodes, --tenants, --overrun and --failures make a "
			     "new workload, and do not apply to a trace");
	if (!reads)
		command->files.count = 0;
	return 0;
}

static int
run(struct cl_command *command, const void *config, struct cl_error *err)
{
	struct cl_input input = { .name = "clgen" };
	int status;

	if (command->model) {
		status = cl_reshape(command->model, config, command->common.jobs, &command->notes,
		                    err);
	} else {
		input.stream = cl_stream_open(false);
		input.model = command->model = cl_stream_model(input.stream);
		input.model->cluster.now = command->common.import.now;
		CL_PUSH(command->inputs, input);
		status = cl_generate(command->model, config, &command->notes, err);
	}
	return status < 0 ? -1 : cl_command_write_stream(command, err);
}

const struct cl_program cl_gen_program = {
	.name = "clgen",
	.purpose = "make a synthetic cluster and workload, or reshape a trace",
	.options = options,
	.defaults = &defaults,
	.config_size = sizeof(struct cl_gen_config),
	.prepare = prepare,
	.run = run,
};
