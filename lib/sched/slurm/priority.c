/* Slurm's multifactor priority plugin. */
#include <math.h>

#include "base/json.h"
#include "ledger/accounts.h"
#include "sched/slurm/state.h"
#include "stages/prio/history.h"
#include "stages/prio/share_tree.h"

static const char *const factor_names[CL_SLURM_FACTORS] = {
	"age", "association", "fair_share", "job_size", "partition", "qos", "tres",
};

struct multifactor {
	cl_ledger *ledger;
	const struct cl_model *model;
	struct cl_slurm_config *config;
	const struct cl_slurm_multifactor *settings;
	double highest[CL_SLURM_FACTORS];
	double nodes, cpus;
	double *fair_share;   /* by tenant */
	struct cl_map totals; /* whole units that a partition has, by partition and resource */
};

static cl_sum
past_use(const void *tenant, size_t resource)
{
	return cl_amount_or(((const struct cl_tenant *)tenant)->history, resource, 0);
}

static cl_sum
held_amount(const void *job, size_t resource)
{
	return cl_slurm_job_total(job, resource);
}

/* What is billed already if there is any; else the resources at the partition's rates. */
static double
billed(const struct cl_model *model, cl_sym partition, cl_sum (*amount)(const void *, size_t),
       const void *of)
{
	cl_id billing = cl_resource_find("billing");

	if (billing != CL_NONE && amount(of, billing) > 0)
		return cl_slurm_units(billing, amount(of, billing));
	return cl_slurm_billing(model, partition, amount, of);
}

/* place has each tenant's index in nodes. */
static void
add_running_jobs(const struct multifactor *plugin, const cl_id *place, struct cl_share_node *nodes)
{
	const cl_ledger *ledger = plugin->ledger;
	cl_id_vec running = { 0 };

	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE && alloc->next_of_job == CL_NONE &&
		    cl_job_at(ledger, alloc->job)->state >= CL_RUNNING &&
		    cl_tenant_of(ledger, alloc->job) != CL_NONE)
			CL_PUSH(running, alloc->job);
	/* The sums round, so their order must not depend on the ledger's past. */
	CL_SORT(running, cl_id_compare);
	CL_EACH (id, running) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		cl_sym partition = cl_slurm_job_desc(plugin->config, *id)->partition;

		if (job->start != CL_UNSET)
			nodes[place[cl_tenant_of(ledger, *id)]].usage +=
				billed(plugin->model, partition, held_amount, job) *
				(double)(ledger->now - job->start) / CL_SECOND;
	}
	free(running.at);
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
	struct cl_share_node *nodes = cl_calloc(count, sizeof(*nodes));
	cl_id *place = cl_calloc(count, sizeof(*place));
	double *factor = cl_calloc(count, sizeof(*factor));
	cl_id_vec order = order_tenants(plugin->model, place);

	for (size_t i = 0; i < order.count; i++) {
		const struct cl_tenant *tenant = &plugin->model->tenants.at[order.at[i]];
		struct cl_slurm_association association = cl_slurm_association_of(tenant);

		nodes[i] = (struct cl_share_node){
			.parent = tenant->parent == CL_NONE ? CL_NONE : place[tenant->parent],
			.shares = association.shares,
			.usage = billed(plugin->model, plugin->settings->default_partition,
			                past_use, tenant),
			.is_user = !association.has_no_users,
			.from_parent = association.from_parent,
		};
		if (nodes[i].parent != CL_NONE)
			nodes[nodes[i].parent].is_user = false;
	}
	if (plugin->settings->adds_running)
		add_running_jobs(plugin, place, nodes);
	if (plugin->settings->fair_tree)
		cl_fair_tree(nodes, count, factor);
	else
		cl_classic_share_tuned(nodes, count, plugin->settings->dampening,
		                       plugin->settings->depth_oblivious, factor);
	for (size_t i = 0; i < count; i++)
		plugin->fair_share[i] = factor[place[i]];
	CL_FREE_ALL(order.at, factor, place, nodes);
}

static double
association_priority(const struct cl_model *model, cl_id tenant)
{
	return tenant == CL_NONE ? 0 : cl_slurm_association_of(&model->tenants.at[tenant]).priority;
}

/* What the factors are divided by. */
static void
measure_cluster(struct multifactor *plugin)
{
	const struct cl_model *model = plugin->model;

	plugin->highest[CL_SLURM_PARTITION_FACTOR] = plugin->config->partitions.highest_priority;
	plugin->highest[CL_SLURM_QOS] = plugin->config->qos.highest_priority;
	for (cl_id i = 0; i < model->tenants.count; i++)
		plugin->highest[CL_SLURM_ASSOCIATION] = CL_MAX(
			plugin->highest[CL_SLURM_ASSOCIATION], association_priority(model, i));
	CL_EACH (node, model->nodes) {
		plugin->nodes += !node->removed;
		if (!node->removed)
			plugin->cpus +=
				cl_slurm_units(CL_CPU, cl_amount_or(node->capacity, CL_CPU, 0));
	}
}

/* Age counts from the time that the job became eligible, which a held job has not. */
static double
age_factor(const struct multifactor *plugin, const struct cl_job *job, double accrue)
{
	double now = (double)plugin->ledger->now / CL_SECOND, most = plugin->settings->max_age;
	double submit = job->submit == CL_UNSET ? now : (double)job->submit / CL_SECOND;
	double begin =
		plugin->settings->accrues_always ? 0 : (double)job->extra->not_before / CL_SECOND;
	bool is_requeued = job->extra->evictions.count > 0 && begin > submit;
	double age = now - (isnan(accrue) || is_requeued ? CL_MAX(submit, begin) : accrue);

	if (job->hold && !plugin->settings->accrues_always)
		return 0;
	return age <= 0 ? 0 : age >= most ? 1 : age / most;
}

/* As asked for, before a whole node or a whole core is rounded in. */
static double
asked_units(const struct cl_job *job, const char *list, size_t resource)
{
	double held = cl_slurm_units(resource, cl_slurm_job_total(job, resource));
	struct cl_slurm_weight asked;

	while (cl_slurm_next_weight(&list, &asked))
		if (asked.resource == resource)
			return asked.weight;
	return held;
}

static double
size_factor(const struct multifactor *plugin, const struct cl_job *job, const char *asked)
{
	if (plugin->nodes <= 0 || plugin->cpus <= 0)
		return 0;

	double nodes = (double)cl_slurm_job_nodes(job) / plugin->nodes;
	double cpus = asked_units(job, asked, CL_CPU) / plugin->cpus;
	double size = (nodes + cpus) / 2;

	if (plugin->settings->relative_to_time)
		size = CL_MAX(nodes, cpus) / CL_MAX((double)job->time_limit / (60 * CL_SECOND), 1);
	if (plugin->settings->favours_small)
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
tres_points(struct multifactor *plugin, const struct cl_job *job,
            const struct cl_slurm_job_desc *desc)
{
	double points = 0;

	CL_EACH (one, plugin->settings->tres_weights) {
		double whole = plugin->settings->normalised[CL_SLURM_TRES_FACTOR]
		                       ? partition_units(plugin, desc->partition, one->resource)
		                       : 1;

		if (whole > 0)
			points +=
				asked_units(job, desc->asked, one->resource) / whole * one->weight;
	}
	return points;
}

static void
weigh_job(struct multifactor *plugin, const struct cl_job *job,
          const struct cl_slurm_job_desc *desc, double points[CL_SLURM_FACTORS])
{
	const struct cl_model *model = plugin->model;
	cl_id tenant = cl_model_find(model, CL_KIND_TENANT, job->owner->tenant);

	points[CL_SLURM_AGE] = age_factor(plugin, job, desc->accrue);
	points[CL_SLURM_ASSOCIATION] = association_priority(model, tenant);
	points[CL_SLURM_FAIR_SHARE] = tenant == CL_NONE ? 0 : plugin->fair_share[tenant];
	points[CL_SLURM_JOB_SIZE] = size_factor(plugin, job, desc->asked);
	points[CL_SLURM_PARTITION_FACTOR] =
		cl_slurm_scope(&plugin->config->partitions, desc->partition)->priority;
	points[CL_SLURM_QOS] = cl_slurm_scope(&plugin->config->qos, desc->qos)->priority;
	points[CL_SLURM_TRES_FACTOR] = tres_points(plugin, job, desc);
	for (int i = 0; i < CL_SLURM_FACTORS; i++) {
		if (plugin->highest[i] > 0 && plugin->settings->normalised[i])
			points[i] /= plugin->highest[i];
		points[i] *= plugin->settings->weight[i];
	}
}

static int64_t
job_priority(struct multifactor *plugin, struct cl_notes *notes, cl_id id, const struct cl_job *job,
             const struct cl_slurm_job_desc *desc)
{
	double points[CL_SLURM_FACTORS], total = 0;

	if (!plugin->settings->enabled)
		return job->priority;
	weigh_job(plugin, job, desc, points);
	for (int i = 0; i < CL_SLURM_FACTORS; i++)
		total += points[i];
	total -= desc->nice;
	if (notes) {
		struct cl_text *note = cl_note(notes, CL_NOTED_JOB, id);

		cl_json_object(note, "factors");
		for (int i = 0; i < CL_SLURM_FACTORS; i++)
			cl_json_real(note, factor_names[i], points[i]);
		cl_json_real(note, "nice", desc->nice);
		cl_json_object_end(note);
	}
	return job->hold ? 0 : (int64_t)CL_MIN(CL_MAX(total, 1), (double)UINT32_MAX);
}

static struct multifactor
open_plugin(struct cl_slurm_config *config, cl_ledger *ledger)
{
	struct multifactor plugin = {
		.ledger = ledger,
		.model = ledger->model,
		.config = config,
		.settings = &config->multifactor,
		.fair_share = cl_calloc(ledger->model->tenants.count, sizeof(double)),
	};

	if (plugin.settings->enabled)
		measure_cluster(&plugin);
	if (plugin.settings->weight[CL_SLURM_FAIR_SHARE] > 0)
		find_fair_shares(&plugin);
	return plugin;
}

static void
close_plugin(struct multifactor *plugin)
{
	cl_map_free(&plugin->totals);
	free(plugin->fair_share);
}

void
cl_slurm_prioritize(void *config, const struct cl_run *run, cl_ids jobs, int64_t *priority)
{
	const struct cl_slurm_multifactor *settings =
		&((struct cl_slurm_config *)config)->multifactor;

	if (settings->weight[CL_SLURM_FAIR_SHARE] > 0)
		cl_decay_history(run->ledger, settings->half_life);

	struct multifactor plugin = open_plugin(config, run->ledger);

	if (!plugin.settings->enabled)
		cl_warn(run->notes, "the input has no multifactor weights, so jobs keep their "
		                    "priorities; add the output of: scontrol show config");
	for (size_t i = 0; i < jobs.count; i++)
		priority[i] = job_priority(&plugin, run->notes, jobs.at[i],
		                           cl_job_at(run->ledger, jobs.at[i]),
		                           cl_slurm_job_desc(config, jobs.at[i]));
	close_plugin(&plugin);
}

void
cl_slurm_weigh(struct cl_slurm_config *config, cl_ledger *ledger, struct cl_slurm_entry *entries,
               size_t count)
{
	struct multifactor plugin = open_plugin(config, ledger);

	for (struct cl_slurm_entry *entry = entries; entry < entries + count; entry++) {
		struct cl_job job = *cl_job_at(ledger, entry->job);
		struct cl_slurm_job_desc desc = *cl_slurm_job_desc(config, entry->job);

		job.owner = entry->owner;
		desc.partition = entry->partition->name;
		desc.qos = entry->qos ? entry->qos : desc.qos;
		entry->priority = job_priority(&plugin, NULL, entry->job, &job, &desc);
	}
	close_plugin(&plugin);
}
