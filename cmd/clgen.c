#include "cli/program.h"
#include "gen/gen.h"

static const struct cl_gen_config defaults = {
	.seed = CL_UNSET,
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

static const struct cl_option options[] = {
	CL_OPT(INTEGER, "seed", cl_gen_config, seed, "N", "the random seed (default: 1)"),
	CL_OPT(INTEGER, "count", cl_gen_config, count, "N",
	       "how many jobs (default: 1000, or as in the trace)", .max = CL_DEFAULT_MAX_RECORDS),
	CL_OPT(NUMBER, "load", cl_gen_config, load, "SHARE",
	       "the demand on the busiest resource (default: 0.8, or as in the trace)"),
	CL_OPT(CHOICE, "profile", cl_gen_config, profile, "KIND",
	       "the kind of cluster and work (default: hpc)", .choices = profiles),
	CL_OPT(INTEGER, "nodes", cl_gen_config, nodes, "N", "how many nodes (default: 32)",
	       .min = 1, .max = 1000000),
	CL_OPT(INTEGER, "tenants", cl_gen_config, tenants, "N", "how many tenants (default: 5)",
	       .min = 1, .max = 1000000),
	CL_OPT(NUMBER, "overrun", cl_gen_config, overrun, "SHARE",
	       "the share of jobs that outrun their time limits"),
	CL_OPT(DURATION, "failures", cl_gen_config, failures, "DURATION",
	       "the mean time between one node's failures"),
	CL_OPT(DURATION, "repair", cl_gen_config, repair, "DURATION",
	       "how long a failed node stays down (default: 1h)"),
	CL_OPT(TIME, "from", cl_gen_config, from, "TIME",
	       "keep the trace's jobs submitted from then"),
	CL_OPT(TIME, "until", cl_gen_config, until, "TIME",
	       "keep the trace's jobs submitted before then"),
	CL_OPT(NUMBER, "scale", cl_gen_config, scale, "FACTOR",
	       "make the trace's jobs arrive this many times as fast"),
	CL_OPT_FLAG("resample", cl_gen_config, resample,
	            "draw each user's weeks from the trace at random"),
	CL_OPT(DURATION, "block", cl_gen_config, block, "DURATION",
	       "resample blocks of this length (default: 7d)"),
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
	struct cl_gen_config *config = untyped;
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
	if (reads && !config->resample && config->seed != CL_UNSET)
		cl_warn(&command->notes, "--seed is ignored for a trace without --resample");
	if (config->seed == CL_UNSET)
		config->seed = 1;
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

static const struct cl_program program = {
	.name = "clgen",
	.purpose = "make a synthetic cluster and workload, or reshape a trace",
	.options = options,
	.defaults = &defaults,
	.config_size = sizeof(struct cl_gen_config),
	.prepare = prepare,
	.takes = CL_TAKES_JOBS,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
