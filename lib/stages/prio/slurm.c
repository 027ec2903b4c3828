#include "stages/prio/slurm.h"

#include <string.h>

#include "base/json.h"
#include "base/map.h"
#include "model/slurm.h"
#include "stages/prio/classic.h"
#include "stages/prio/fair_tree.h"

enum factor { AGE, ASSOCIATION, FAIR_SHARE, JOB_SIZE, PARTITION, QOS, TRES, FACTORS };

static const struct {
	const char *note, *weight, *unscaled;
} factors[FACTORS] = {
	[AGE] = { "age", "PriorityWeightAge", NULL },
	[ASSOCIATION] = { "association", "PriorityWeightAssoc", "NO_NORMAL_ASSOC" },
	[FAIR_SHARE] = { "fair_share", "PriorityWeightFairShare", NULL },
	[JOB_SIZE] = { "job_size", "PriorityWeightJobSize", NULL },
	[PARTITION] = { "partition", "PriorityWeightPartition", "NO_NORMAL_PART" },
	[QOS] = { "qos", "PriorityWeightQOS", "NO_NORMAL_QOS" },
	[TRES] = { "tres", "PriorityWeightTRES", "NO_NORMAL_TRES" },
};

struct multifactor {
	cl_ledger *ledger;
	const struct cl_model *model;
	const char *flags, *tres_weights;
	double weight[FACTORS], highest[FACTORS];
	double max_age, nodes, cpus;
	bool favours_small, relative_to_time;
	double *fair_share;   /* by tenant */
	struct cl_map totals; /* whole units that a partition has, by partition and resource */
};

static const char *
setting(const struct multifactor *plugin, const char *key)
{
	return cl_slurm_text(plugin->model->cluster.slurm, key);
}

static bool
is_scaled(const struct multifactor *plugin, enum factor factor)
{
	return !cl_slurm_item(plugin->flags, "NO_NORMAL_ALL") &&
	       !cl_slurm_item(plugin->flags, factors[factor].unscaled);
}

static cl_sum
past_use(const void *tenant, size_t resource)
{
	return cl_amount_or(((const struct cl_tenant *)tenant)->history, resource, 0);
}

/* Billed use if the tenant has any; else its use of resources at the default partition's rates. */
static double
raw_usage(const struct multifactor *plugin, const struct cl_tenant *tenant)
{
	const char *partition = setting(plugin, "DefaultPartition");
	cl_id billing = cl_resource_find("billing");

	if (billing != CL_NONE && past_use(tenant, billing) > 0)
		return cl_slurm_units(billing, past_use(tenant, billing));
	return cl_slurm_billing(plugin->model, partition ? cl_intern(partition) : 0, past_use,
	                        tenant);
}

/* The tenants with parents first. place gets each one's index. */
static cl_id_vec
order_tenants(const struct cl_model *model, cl_id *place)
{
	cl_id_vec order = { 0 }, path = { 0 };

	memset(place, 0xff, model->tenants.count * sizeof(*place));
	for (cl_id id = 0; id < model->tenants.count; id++) {
		for (cl_id up = id; up != CL_NONE && place[up] == CL_NONE;
		     up = model->tenants.at[up].parent)
			CL_PUSH(path, up);
		while (path.count > 0) {
			place[path.at[--path.count]] = (cl_id)order.count;
			CL_PUSH(order, path.at[path.count]);
		}
	}
	CL_VEC_FREE(path);
	return order;
}

static void
find_fair_shares(struct multifactor *plugin)
{
	size_t count = plugin->model->tenants.count;
	struct cl_share_node *nodes = cl_alloc(count, sizeof(*nodes));
	cl_id *place = cl_alloc(count, sizeof(*place));
	double *factor = cl_alloc(count, sizeof(*factor));
	cl_id_vec order = order_tenants(plugin->model, place);
	bool oblivious = cl_slurm_item(plugin->flags, "DEPTH_OBLIVIOUS");

	for (size_t i = 0; i < order.count; i++) {
		const struct cl_tenant *tenant = &plugin->model->tenants.at[order.at[i]];

		nodes[i] = (struct cl_share_node){
			.parent = tenant->parent == CL_NONE ? CL_NONE : place[tenant->parent],
			.shares = cl_slurm_number(cl_slurm_text(tenant->slurm, "shares"),
			                          (double)tenant->weight / CL_UNIT),
			.usage = raw_usage(plugin, tenant),
			.is_user = !cl_slurm_text(tenant->slurm, "no_users"),
			.from_parent =
				cl_slurm_item(cl_slurm_text(tenant->slurm, "shares"), "parent"),
		};
		if (nodes[i].parent != CL_NONE)
			nodes[nodes[i].parent].is_user = false;
	}
	if (oblivious || cl_slurm_item(plugin->flags, "NO_FAIR_TREE")) {
		double dampening = cl_slurm_number(setting(plugin, "FairShareDampeningFactor"), 1);

		cl_classic_share_tuned(nodes, count, CL_MAX(dampening, 1), oblivious, factor);
	} else
		cl_fair_tree(nodes, count, factor);
	for (size_t i = 0; i < count; i++)
		plugin->fair_share[i] = factor[place[i]];
	CL_VEC_FREE(order);
	free(factor);
	free(place);
	free(nodes);
}

/* The highest value of a setting among all partitions or all QoS. */
static double
highest_setting(const struct cl_model *model, const char *scope, const char *key)
{
	double highest = 0;

	CL_EACH (label, model->cluster.slurm) {
		const char *path = cl_name(label->key), *last = strrchr(path, '/');

		if (last && cl_starts_with(path, scope) && strcmp(last + 1, key) == 0)
			highest = CL_MAX(highest, cl_slurm_number(cl_name(label->value), 0));
	}
	return highest;
}

static double
association_priority(const struct cl_model *model, cl_id tenant)
{
	if (tenant == CL_NONE)
		return 0;
	return cl_slurm_number(cl_slurm_text(model->tenants.at[tenant].slurm, "priority"), 0);
}

/* False if no factor has a weight. */
static bool
read_settings(struct multifactor *plugin)
{
	const struct cl_model *model = plugin->model;
	const char *type = setting(plugin, "PriorityType");
	bool weighted = false;

	for (int i = 0; i < FACTORS; i++) {
		plugin->weight[i] = cl_slurm_number(setting(plugin, factors[i].weight), 0);
		weighted |= setting(plugin, factors[i].weight) != NULL;
	}
	plugin->weight[TRES] = 1;
	plugin->tres_weights = setting(plugin, factors[TRES].weight);
	plugin->flags = setting(plugin, "PriorityFlags");
	plugin->max_age = cl_slurm_number(setting(plugin, "PriorityMaxAge"), 7 * 86400);
	plugin->favours_small = cl_slurm_item(setting(plugin, "PriorityFavorSmall"), "yes");
	plugin->relative_to_time = cl_slurm_item(plugin->flags, "SMALL_RELATIVE_TO_TIME");
	plugin->highest[PARTITION] = highest_setting(model, "partition/", "PriorityJobFactor");
	plugin->highest[QOS] = highest_setting(model, "qos/", "Priority");
	for (cl_id i = 0; i < model->tenants.count; i++)
		plugin->highest[ASSOCIATION] =
			CL_MAX(plugin->highest[ASSOCIATION], association_priority(model, i));
	CL_EACH (node, model->nodes) {
		plugin->nodes += !node->removed;
		if (!node->removed)
			plugin->cpus +=
				cl_slurm_units(CL_CPU, cl_amount_or(node->capacity, CL_CPU, 0));
	}
	return weighted && !cl_slurm_item(type, "priority/basic");
}

static double
job_number(const struct cl_job *job, const char *key, double absent)
{
	return cl_slurm_number(cl_slurm_text(job->rare->slurm, key), absent);
}

/* Age counts from the time that the job became eligible, which a held job has not. */
static double
age_factor(const struct multifactor *plugin, const struct cl_job *job)
{
	const char *accrue = cl_slurm_text(job->rare->slurm, "accrue");
	double now = (double)plugin->ledger->now / CL_SECOND;
	double since = job->submit == CL_UNSET || accrue ? now : (double)job->submit / CL_SECOND;
	double age = now - cl_slurm_number(accrue, since);

	if (job->hold && !cl_slurm_item(plugin->flags, "ACCRUE_ALWAYS"))
		return 0;
	return age <= 0 ? 0 : age >= plugin->max_age ? 1 : age / plugin->max_age;
}

/* As asked for, before a whole node or a whole core is rounded in. */
static double
asked_units(const struct cl_job *job, size_t resource)
{
	double held = cl_slurm_units(resource, cl_slurm_job_total(job, resource));
	struct cl_slurm_weight asked;

	for (const char *list = cl_slurm_text(job->rare->slurm, "asked");
	     cl_slurm_next_weight(&list, &asked);)
		if (asked.resource == resource)
			return asked.weight;
	return held;
}

static double
size_factor(const struct multifactor *plugin, const struct cl_job *job)
{
	if (plugin->nodes <= 0 || plugin->cpus <= 0)
		return 0;

	double nodes = (double)cl_slurm_job_nodes(job) / plugin->nodes;
	double cpus = asked_units(job, CL_CPU) / plugin->cpus;
	double size = (nodes + cpus) / 2;

	if (plugin->relative_to_time)
		size = CL_MAX(nodes, cpus) / CL_MAX((double)job->time_limit / (60 * CL_SECOND), 1);
	if (plugin->favours_small)
		size = 1 - size;
	return CL_MIN(CL_MAX(size, 0), 1);
}

static double
partition_units(struct multifactor *plugin, cl_sym partition, cl_id resource)
{
	uint64_t *known = cl_map_get(&plugin->totals, cl_pair(partition, resource));
	cl_sym label = partition ? cl_slurm_label("partition", cl_name(partition)) : 0;
	cl_sum total = 0;

	if (known)
		return (double)*known;
	CL_EACH (node, plugin->model->nodes)
		if (!node->removed && (!label || cl_label_value(node->labels, label)))
			total += resource == CL_NODES ? CL_UNIT
			                              : cl_amount_or(node->capacity, resource, 0);
	known = cl_map_put(&plugin->totals, cl_pair(partition, resource));
	*known = (uint64_t)CL_MIN(cl_slurm_units(resource, total), 1e18);
	return (double)*known;
}

static double
tres_points(struct multifactor *plugin, const struct cl_job *job, cl_sym partition)
{
	struct cl_slurm_weight one;
	double points = 0;

	for (const char *list = plugin->tres_weights; cl_slurm_next_weight(&list, &one);) {
		double whole = is_scaled(plugin, TRES)
		                       ? partition_units(plugin, partition, one.resource)
		                       : 1;

		if (whole > 0)
			points += asked_units(job, one.resource) / whole * one.weight;
	}
	return points;
}

static void
weigh_job(struct multifactor *plugin, const struct cl_job *job, double points[FACTORS])
{
	const struct cl_model *model = plugin->model;
	cl_id tenant = cl_model_find(model, CL_KIND_TENANT, job->owner->tenant);
	cl_sym partition = cl_slurm_job_label(job, "partition"),
	       qos = cl_slurm_job_label(job, "qos");

	points[AGE] = age_factor(plugin, job);
	points[ASSOCIATION] = association_priority(model, tenant);
	points[FAIR_SHARE] = tenant == CL_NONE ? 0 : plugin->fair_share[tenant];
	points[JOB_SIZE] = size_factor(plugin, job);
	points[PARTITION] = cl_slurm_number(
		cl_slurm_setting(model, "partition", partition, "PriorityJobFactor"), 0);
	points[QOS] = cl_slurm_number(cl_slurm_setting(model, "qos", qos, "Priority"), 0);
	points[TRES] = tres_points(plugin, job, partition);
	for (int i = 0; i < FACTORS; i++) {
		if (plugin->highest[i] > 0 && is_scaled(plugin, i))
			points[i] /= plugin->highest[i];
		points[i] *= plugin->weight[i];
	}
}

static int64_t
job_priority(struct multifactor *plugin, struct cl_notes *notes, cl_id id)
{
	const struct cl_job *job = cl_job_at(plugin->ledger, id);
	double points[FACTORS], total = 0, nice = job_number(job, "nice", 0);

	weigh_job(plugin, job, points);
	for (int i = 0; i < FACTORS; i++)
		total += points[i];
	total -= nice;
	if (notes) {
		struct cl_text *note = cl_note(notes, CL_NOTED_JOB, id);

		cl_json_object(note, "factors");
		for (int i = 0; i < FACTORS; i++)
			cl_json_real(note, factors[i].note, points[i]);
		cl_json_real(note, "nice", nice);
		cl_json_object_end(note);
	}
	return job->hold ? 0 : (int64_t)CL_MIN(CL_MAX(total, 1), (double)UINT32_MAX);
}

int
cl_slurm_priority(const struct cl_run *run, cl_ids jobs, int64_t *priority, struct cl_error *err)
{
	struct multifactor plugin = { .ledger = run->ledger, .model = run->ledger->model };
	bool weighted = read_settings(&plugin);

	(void)err;
	if (!weighted)
		cl_warn(run->notes, "the input has no multifactor weights, so jobs keep their "
		                    "priorities; add the output of: scontrol show config");
	plugin.fair_share = cl_alloc(plugin.model->tenants.count, sizeof(double));
	if (plugin.weight[FAIR_SHARE] > 0)
		find_fair_shares(&plugin);
	for (size_t i = 0; i < jobs.count; i++)
		priority[i] = weighted ? job_priority(&plugin, run->notes, jobs.at[i])
		                       : cl_job_at(run->ledger, jobs.at[i])->priority;
	cl_map_free(&plugin.totals);
	free(plugin.fair_share);
	return 0;
}
