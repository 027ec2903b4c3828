/* Clusters and workloads from nothing. Each kind of workload is one row of profiles. */
#include <stdio.h>

#include "tools/gen/draw.h"
#include "tools/gen/gen.h"

#define MINUTE (60 * CL_SECOND)
#define GIB (CL_UNIT << 30)

enum { RACK_NODES = 16, ZONES = 3, TENANT_USERS = 5, MOST_FAILURES = 1000000 };

struct maker {
	struct cl_model *model;
	struct cl_gen_config config;
	struct cl_random random;
	cl_id gpu;
};

struct profile {
	int64_t cores, gib, gpus, price; /* of a node */
	/* Sets the size, tasks and duration, and whatever else marks this kind of work. */
	void (*draw_job)(struct maker *, struct cl_job *);
};

static cl_sym
numbered(const char *stem, int64_t number)
{
	char name[48];

	snprintf(name, sizeof(name), "%s-%lld", stem, (long long)number);
	return cl_intern(name);
}

static cl_amounts
amounts(const struct maker *maker, cl_qty cpu, cl_qty memory, cl_qty gpu)
{
	struct cl_amount list[] = { { cpu, CL_CPU }, { memory, CL_MEMORY }, { gpu, maker->gpu } };

	return cl_amounts_share(list, gpu ? 3 : 2);
}

static void
set_requests(const struct maker *maker, struct cl_job *job, cl_qty cpu, cl_qty memory, cl_qty gpu)
{
	struct cl_size size = *job->size;

	size.requests = amounts(maker, cpu, memory, gpu);
	job->size = cl_size_share(size);
}

static int64_t
power_of_two(struct maker *maker, int most_doublings)
{
	return INT64_C(1) << cl_draw_between(&maker->random, 0, most_doublings);
}

/* Up to half the cluster, and mostly a power of two. */
static int32_t
whole_nodes(struct maker *maker)
{
	int64_t count = cl_draw_wide(&maker->random, 1, CL_MAX(1, maker->config.nodes / 2));

	if (cl_draw_chance(&maker->random, 750))
		count = INT64_C(1) << (63 - __builtin_clzll((uint64_t)count));
	return (int32_t)count;
}

static cl_time
seconds(struct maker *maker, cl_time least, cl_time most)
{
	return cl_draw_wide(&maker->random, least / CL_SECOND, most / CL_SECOND) * CL_SECOND;
}

static void
draw_hpc(struct maker *maker, struct cl_job *job)
{
	bool parallel = cl_draw_chance(&maker->random, 400);
	int64_t cores = parallel ? 64 : power_of_two(maker, 5);

	set_requests(maker, job, cores * CL_UNIT, cores * power_of_two(maker, 2) * GIB, 0);
	job->tasks = parallel ? whole_nodes(maker) : 1;
	job->duration = seconds(maker, parallel ? 2 * MINUTE : 30 * CL_SECOND, 12 * CL_HOUR);
}

/* Many experiments on one device or a part of it, and a few long runs on whole nodes. */
static void
draw_training(struct maker *maker, struct cl_job *job)
{
	int64_t kind = cl_draw_between(&maker->random, 0, 99);
	cl_qty gpu = kind < 15   ? 250 * power_of_two(maker, 1)
	             : kind < 65 ? CL_UNIT
	             : kind < 92 ? 2 * CL_UNIT * power_of_two(maker, 2)
	                         : 8 * CL_UNIT;
	struct cl_traits traits = *job->traits;
	struct cl_terms terms = *job->terms;

	set_requests(maker, job, 8 * gpu, 96 * gpu * (GIB / CL_UNIT), gpu);
	job->priority = cl_draw_chance(&maker->random, 100) ? 10 : 0;
	job->duration = seconds(maker, kind < 92 ? MINUTE : 30 * MINUTE, 24 * CL_HOUR);
	if (kind < 92)
		return;
	job->tasks = whole_nodes(maker);
	terms.prefer_within = cl_intern("rack");
	job->terms = cl_terms_share(terms);
	traits.interrupt = CL_CHECKPOINT;
	traits.checkpoint = 30 * MINUTE;
	traits.restart_cost = MINUTE;
	traits.grace = 30 * CL_SECOND;
	job->traits = cl_traits_share(traits);
}

/* Replicas that like to be in different zones and use less than they ask for, among batch jobs. */
static void
draw_service(struct maker *maker, struct cl_job *job)
{
	cl_qty cpu = 250 * power_of_two(maker, 4), memory = cpu * power_of_two(maker, 2) << 30;
	struct cl_traits traits = *job->traits;
	struct cl_terms terms = *job->terms;
	struct cl_owner owner = *job->owner;
	struct cl_spread spread = { .by = cl_intern("zone"), .max_skew = 1, .soft = true };
	struct cl_error unused;
	char match[48];

	set_requests(maker, job, cpu, memory, 0);
	job->duration = seconds(maker, MINUTE, 2 * CL_HOUR);
	if (cl_draw_chance(&maker->random, 600))
		return;
	job->priority = 100;
	job->tasks = (int32_t)cl_draw_wide(&maker->random, 2, CL_MIN(4 * maker->config.nodes, 24));
	job->duration = seconds(maker, CL_HOUR, 48 * CL_HOUR);
	owner.labels = cl_labels_with(owner.labels, cl_intern("app"),
	                              numbered("app", cl_draw_skewed(&maker->random, 50)));
	job->owner = cl_owner_share(owner);
	snprintf(match, sizeof(match), "app=%s", cl_name(owner.labels.at[0].value));
	cl_selector_parse(match, &spread.match, &unused);
	terms.spread.at = cl_share(&spread, sizeof(spread));
	terms.spread.count = 1;
	job->terms = cl_terms_share(terms);
	traits.limits = amounts(maker, 2 * cpu, memory, 0);
	traits.usage =
		amounts(maker, cpu * cl_draw_between(&maker->random, 1, 8) / 10, memory / 2, 0);
	traits.grace = 30 * CL_SECOND;
	job->traits = cl_traits_share(traits);
}

static const struct profile profiles[] = {
	[CL_PROFILE_HPC] = { 64, 256, 0, 3, draw_hpc },
	[CL_PROFILE_GPU] = { 96, 1024, 8, 32, draw_training },
	[CL_PROFILE_SERVICES] = { 32, 128, 0, 2, draw_service },
};

static void
add_nodes(struct maker *maker, const struct profile *profile)
{
	cl_sym levels[] = { cl_intern("zone"), cl_intern("rack") };

	maker->model->cluster.topology = (cl_syms){ cl_share(levels, sizeof(levels)), 2 };
	for (int64_t i = 0; i < maker->config.nodes; i++) {
		struct cl_node node = cl_node_default(numbered("node", i));
		int64_t zone = i * ZONES / maker->config.nodes;
		/* A rack never straddles two zones. */
		struct cl_label labels[] = { { levels[0], numbered("zone", zone) },
			                     { levels[1],
			                       numbered("rack", i / RACK_NODES + zone) } };

		node.capacity = amounts(maker, profile->cores * CL_UNIT, profile->gib * GIB,
		                        profile->gpus * CL_UNIT);
		node.labels = cl_labels_share(labels, CL_COUNT(labels));
		node.price = profile->price * CL_UNIT;
		cl_model_add_node(maker->model, &node);
	}
}

/* People ask for a round figure, well above what they need. */
static cl_time
draw_limit(struct maker *maker, cl_time duration)
{
	static const int minutes[] = { 5, 10, 15, 30, 60, 120, 240, 360, 480, 720, 1440, 2880 };
	cl_time wanted = duration / 100 * cl_draw_wide(&maker->random, 105, 400);

	for (size_t i = 0; i < CL_COUNT(minutes); i++)
		if (minutes[i] * MINUTE >= wanted)
			return minutes[i] * MINUTE;
	return 72 * CL_HOUR;
}

static void
add_job(struct maker *maker, const struct profile *profile, int64_t number, cl_time submit)
{
	struct cl_job job = cl_job_default(numbered("job", number));
	int64_t tenant = cl_draw_skewed(&maker->random, maker->config.tenants);
	int64_t user = tenant * TENANT_USERS + cl_draw_skewed(&maker->random, TENANT_USERS);
	struct cl_owner owner = { .tenant = numbered("team", tenant),
		                  .user = numbered("user", user) };

	job.owner = cl_owner_share(owner);
	job.submit = submit;
	profile->draw_job(maker, &job);
	job.time_limit = draw_limit(maker, job.duration);
	if (cl_draw_chance(&maker->random, maker->config.overrun))
		job.duration = job.time_limit + MINUTE;
	if (maker->config.failures != CL_UNSET) {
		struct cl_traits traits = *job.traits;

		traits.retries = 3;
		job.traits = cl_traits_share(traits);
	}
	cl_model_add_job(maker->model, &job);
}

static void
add_event(struct cl_model *model, enum cl_action action, cl_time time, const struct cl_node *node)
{
	struct cl_event event = {
		.name = numbered(action == CL_FAIL_NODES ? "fail" : "restore",
		                 (int64_t)model->events.count / 2),
		.time = time,
		.action = action,
	};
	struct cl_error unused;
	char match[48];

	snprintf(match, sizeof(match), "@name=%s", cl_name(node->name));
	cl_selector_parse(match, &event.nodes, &unused);
	CL_PUSH(model->events, event);
}

static int
add_failures(struct maker *maker, struct cl_error *err)
{
	cl_time end = cl_arrival_span(maker->model).end;

	CL_EACH (node, maker->model->nodes)
		for (cl_time time = 0;;) {
			cl_time gap = cl_draw_exponential(&maker->random, maker->config.failures);

			if ((time = cl_after(time + CL_SECOND, gap / CL_SECOND * CL_SECOND)) >= end)
				break;
			if (maker->model->events.count / 2 == MOST_FAILURES)
				return cl_error_set(err, "--failures: more than %d failures",
				                    MOST_FAILURES);
			add_event(maker->model, CL_FAIL_NODES, time, node);
			time += CL_MIN(maker->config.repair, end);
			add_event(maker->model, CL_RESTORE_NODES, time, node);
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
	struct maker maker = { model, *config, { (uint64_t)config->seed }, CL_NONE };
	int64_t count = given_or(config->count, 1000);
	cl_time clock = 0;

	maker.config.nodes = given_or(config->nodes, 32);
	maker.config.tenants = given_or(config->tenants, 5);
	maker.config.repair = given_or(config->repair, CL_HOUR);
	if (profile->gpus && cl_resource_add("gpu", &maker.gpu, err) < 0)
		return -1;
	add_nodes(&maker, profile);
	for (int64_t i = 0; i < count; i++) {
		add_job(&maker, profile, i, clock);
		clock += 1 + cl_draw_exponential(&maker.random, CL_HOUR);
	}
	if (count > 1 && cl_set_load(model, given_or(config->load, 800), err) < 0)
		return -1;
	if (count && config->failures != CL_UNSET && add_failures(&maker, err) < 0)
		return -1;
	cl_gen_totals(model, notes);
	return 0;
}
