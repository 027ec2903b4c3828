/* Clusters and workloads from nothing. Each kind of workload is one row of profiles. */
#include "gen/gen.h"

#define MINUTE (60 * CL_SECOND)
#define GIB (CL_UNIT << 30)

enum { RACK_NODES = 16, ZONES = 3, TENANT_USERS = 5, MOST_FAILURES = 1000000 };

struct generator {
	struct cl_model *model;
	struct cl_gen_config config;
	struct cl_random random;
	cl_id gpu;
};

struct profile {
	int64_t cores, gib, gpus, price; /* of a node */
	/* Sets the requests, tasks and duration, and whatever else marks this kind of work. */
	void (*draw_job)(struct generator *, struct cl_job *);
};

static cl_sym
numbered(const char *stem, int64_t number)
{
	return cl_internf("%s-%lld", stem, (long long)number);
}

static const struct cl_selector *
selector_of(cl_sym key, cl_sym value)
{
	struct cl_requirement equals = { .key = key,
		                         .op = CL_IN,
		                         .values = cl_syms_with((cl_syms){ 0 }, value) };

	return cl_selector_share(&equals, 1);
}

static cl_amounts
amounts(const struct generator *gen, cl_qty cpu, cl_qty memory, cl_qty gpu)
{
	struct cl_amount list[] = { { cpu, CL_CPU }, { memory, CL_MEMORY }, { gpu, gen->gpu } };

	return cl_amounts_share(list, gpu ? 3 : 2);
}

static void
set_requests(const struct generator *gen, struct cl_job *job, cl_qty cpu, cl_qty memory, cl_qty gpu)
{
	struct cl_request request = *job->request;

	request.requests = amounts(gen, cpu, memory, gpu);
	job->request = cl_request_share(request);
}

static int64_t
power_of_two(struct generator *gen, int most_doublings)
{
	return INT64_C(1) << cl_draw_between(&gen->random, 0, most_doublings);
}

/* Up to half the cluster, and mostly a power of two. */
static int32_t
whole_nodes(struct generator *gen)
{
	int64_t count = cl_draw_wide(&gen->random, 1, CL_MAX(1, gen->config.nodes / 2));

	if (cl_draw_chance(&gen->random, 750))
		count = INT64_C(1) << (63 - __builtin_clzll((uint64_t)count));
	return (int32_t)count;
}

static cl_time
seconds(struct generator *gen, cl_time least, cl_time most)
{
	return cl_draw_wide(&gen->random, least / CL_SECOND, most / CL_SECOND) * CL_SECOND;
}

static void
draw_hpc(struct generator *gen, struct cl_job *job)
{
	bool parallel = cl_draw_chance(&gen->random, 400);
	int64_t cores = parallel ? 64 : power_of_two(gen, 5);

	set_requests(gen, job, cores * CL_UNIT, cores * power_of_two(gen, 2) * GIB, 0);
	job->tasks = parallel ? whole_nodes(gen) : 1;
	job->duration = seconds(gen, parallel ? 2 * MINUTE : 30 * CL_SECOND, 12 * CL_HOUR);
}

/* Many experiments on one device or a part of it, and a few long runs on whole nodes. */
static void
draw_training(struct generator *gen, struct cl_job *job)
{
	int64_t kind = cl_draw_between(&gen->random, 0, 99);
	cl_qty gpu = kind < 15   ? 250 * power_of_two(gen, 1)
	             : kind < 65 ? CL_UNIT
	             : kind < 92 ? 2 * CL_UNIT * power_of_two(gen, 2)
	                         : 8 * CL_UNIT;
	struct cl_lifecycle lifecycle = *job->lifecycle;
	struct cl_constraints constraints = *job->constraints;

	set_requests(gen, job, 8 * gpu, 96 * gpu * (GIB / CL_UNIT), gpu);
	job->priority = cl_draw_chance(&gen->random, 100) ? 10 : 0;
	job->duration = seconds(gen, kind < 92 ? MINUTE : 30 * MINUTE, 24 * CL_HOUR);
	if (kind < 92)
		return;
	job->tasks = whole_nodes(gen);
	constraints.prefer_within = cl_intern("rack");
	job->constraints = cl_constraints_share(constraints);
	lifecycle.interrupt = CL_CHECKPOINT;
	lifecycle.checkpoint = 30 * MINUTE;
	lifecycle.restart_cost = MINUTE;
	lifecycle.grace = 30 * CL_SECOND;
	job->lifecycle = cl_lifecycle_share(lifecycle);
}

/* Replicas that like to be in different zones and use less than they ask for, among batch jobs. */
static void
draw_service(struct generator *gen, struct cl_job *job)
{
	cl_qty cpu = 250 * power_of_two(gen, 4), memory = cpu * power_of_two(gen, 2) << 30;
	struct cl_lifecycle lifecycle = *job->lifecycle;
	struct cl_constraints constraints = *job->constraints;
	struct cl_owner owner = *job->owner;
	struct cl_spread spread = { .by = cl_intern("zone"), .max_skew = 1, .soft = true };

	set_requests(gen, job, cpu, memory, 0);
	job->duration = seconds(gen, MINUTE, 2 * CL_HOUR);
	if (cl_draw_chance(&gen->random, 600))
		return;
	job->priority = 100;
	job->tasks = (int32_t)cl_draw_wide(&gen->random, 2, CL_MIN(4 * gen->config.nodes, 24));
	job->duration = seconds(gen, CL_HOUR, 48 * CL_HOUR);
	owner.labels = cl_labels_with(owner.labels, cl_intern("app"),
	                              numbered("app", cl_draw_skewed(&gen->random, 50)));
	job->owner = cl_owner_share(owner);
	spread.match = selector_of(owner.labels.at[0].key, owner.labels.at[0].value);
	constraints.spread.at = cl_share(&spread, sizeof(spread));
	constraints.spread.count = 1;
	job->constraints = cl_constraints_share(constraints);
	lifecycle.limits = amounts(gen, 2 * cpu, memory, 0);
	lifecycle.usage =
		amounts(gen, cpu * cl_draw_between(&gen->random, 1, 8) / 10, memory / 2, 0);
	lifecycle.grace = 30 * CL_SECOND;
	job->lifecycle = cl_lifecycle_share(lifecycle);
}

static const struct profile profiles[] = {
	[CL_PROFILE_HPC] = { 64, 256, 0, 3, draw_hpc },
	[CL_PROFILE_GPU] = { 96, 1024, 8, 32, draw_training },
	[CL_PROFILE_SERVICES] = { 32, 128, 0, 2, draw_service },
};

static void
add_nodes(struct generator *gen, const struct profile *profile)
{
	cl_sym levels[] = { cl_intern("zone"), cl_intern("rack") };

	gen->model->cluster.topology = (cl_syms){ cl_share(levels, sizeof(levels)), 2 };
	for (int64_t i = 0; i < gen->config.nodes; i++) {
		struct cl_node node = cl_node_default(numbered("node", i));
		int64_t zone = i * ZONES / gen->config.nodes;
		/* A rack never straddles two zones. */
		struct cl_label labels[] = { { levels[0], numbered("zone", zone) },
			                     { levels[1],
			                       numbered("rack", i / RACK_NODES + zone) } };

		node.capacity = amounts(gen, profile->cores * CL_UNIT, profile->gib * GIB,
		                        profile->gpus * CL_UNIT);
		node.labels = cl_labels_share(labels, CL_COUNT(labels));
		node.price = profile->price * CL_UNIT;
		cl_model_add_node(gen->model, &node);
	}
}

/* People ask for a round figure, well above what they need. */
static cl_time
draw_limit(struct generator *gen, cl_time duration)
{
	static const int minutes[] = { 5, 10, 15, 30, 60, 120, 240, 360, 480, 720, 1440, 2880 };
	cl_time wanted = duration / 100 * cl_draw_wide(&gen->random, 105, 400);

	for (size_t i = 0; i < CL_COUNT(minutes); i++)
		if (minutes[i] * MINUTE >= wanted)
			return minutes[i] * MINUTE;
	return 72 * CL_HOUR;
}

static void
add_job(struct generator *gen, const struct profile *profile, int64_t number, cl_time submit)
{
	struct cl_job job = cl_job_default(numbered("job", number));
	int64_t tenant = cl_draw_skewed(&gen->random, gen->config.tenants);
	int64_t user = tenant * TENANT_USERS + cl_draw_skewed(&gen->random, TENANT_USERS);
	struct cl_owner owner = { .tenant = numbered("team", tenant),
		                  .user = numbered("user", user) };

	job.owner = cl_owner_share(owner);
	job.submit = submit;
	profile->draw_job(gen, &job);
	job.time_limit = draw_limit(gen, job.duration);
	if (cl_draw_chance(&gen->random, gen->config.overrun))
		job.duration = job.time_limit + MINUTE;
	if (gen->config.failures != CL_UNSET) {
		struct cl_lifecycle lifecycle = *job.lifecycle;

		lifecycle.retries = 3;
		job.lifecycle = cl_lifecycle_share(lifecycle);
	}
	cl_model_add_job(gen->model, &job);
}

static void
add_event(struct cl_model *model, enum cl_action action, cl_time time, const struct cl_node *node)
{
	struct cl_event event = {
		.name = numbered(action == CL_FAIL_NODES ? "fail" : "restore",
		                 (int64_t)model->events.count / 2),
		.time = time,
		.action = action,
		.nodes = selector_of(cl_intern("@name"), node->name),
	};

	CL_PUSH(model->events, event);
}

static int
add_failures(struct generator *gen, struct cl_error *err)
{
	cl_time end = cl_arrival_span(gen->model).end;

	CL_EACH (node, gen->model->nodes)
		for (cl_time time = 0;;) {
			cl_time gap = cl_draw_exponential(&gen->random, gen->config.failures);

			if ((time = cl_after(time + CL_SECOND, gap / CL_SECOND * CL_SECOND)) >= end)
				break;
			if (gen->model->events.count / 2 == MOST_FAILURES)
				return cl_error_set(err, "--failures: more than %d failures",
				                    MOST_FAILURES);
			add_event(gen->model, CL_FAIL_NODES, time, node);
			time += CL_MIN(gen->config.repair, end);
			add_event(gen->model, CL_RESTORE_NODES, time, node);
		}
	return 0;
}

static int64_t
given_or(int64_t value, int64_t fallback)
{
	return value == CL_UNSET ? fallback : value;
}

int
cl_generate(struct cl_model *model, const struct cl_gen_config *config, struct cl_notes *notes,
            struct cl_error *err)
{
	const struct profile *profile = &profiles[CL_MAX(config->profile, 0)];
	struct generator gen = { model, *config, { (uint64_t)config->seed }, CL_NONE };
	int64_t count = given_or(config->count, 1000);
	cl_time clock = 0;

	gen.config.nodes = given_or(config->nodes, 32);
	gen.config.tenants = given_or(config->tenants, 5);
	gen.config.repair = given_or(config->repair, CL_HOUR);
	if (profile->gpus && cl_resource_add("gpu", &gen.gpu, err) < 0)
		return -1;
	add_nodes(&gen, profile);
	for (int64_t i = 0; i < count; i++) {
		add_job(&gen, profile, i, clock);
		clock += 1 + cl_draw_exponential(&gen.random, CL_HOUR);
	}
	if (count > 1 && cl_set_load(model, given_or(config->load, 800), err) < 0)
		return -1;
	if (count && config->failures != CL_UNSET && add_failures(&gen, err) < 0)
		return -1;
	if (config->failures != CL_UNSET && !model->events.count)
		cl_warn(notes, "--failures: no node fails before the last job arrives");
	cl_gen_totals(model, notes);
	return 0;
}
