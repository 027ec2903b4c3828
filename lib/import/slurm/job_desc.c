#include "import/slurm/arguments.h"
#include "import/slurm/keys.h"

struct job_desc {
	const struct cl_model *model;
	const struct slurm_component *options;
	struct slurm_request *request;
	cl_sym partition;
	int bad; /* the first option that cannot be read, or -1 */
	cl_amounts for_job, for_task;
};

int
slurm_bad_option(const struct slurm_component *options, enum slurm_option option,
                 struct cl_error *err)
{
	return cl_error_set(err, "--%s: \"%.60s\" cannot be read, or is out of range",
	                    slurm_option_name(option), options->value[option]);
}

static void
check(struct job_desc *desc, enum slurm_option option, bool good)
{
	if (!good && desc->bad < 0)
		desc->bad = (int)option;
}

/* 0 if it is not given. */
static int64_t
count_of(struct job_desc *desc, enum slurm_option option, const char *text)
{
	int64_t count = 0;
	bool good = !text || (slurm_count(text, &count) && count > 0 && count <= SLURM_MAX_LIST);

	check(desc, option, good);
	return good ? count : 0;
}

static int64_t
count_in(struct job_desc *desc, enum slurm_option option)
{
	return count_of(desc, option, desc->options->value[option]);
}

/* "4", "a100:4", or several of those. */
static void
add_gpus(struct job_desc *desc, enum slurm_option option, cl_amounts *amounts)
{
	struct cl_text gres = { 0 };

	SLURM_EACH_ITEM (item, desc->options->value[option])
		cl_text_printf(&gres, "gpu:%s,", item);
	check(desc, option, slurm_gres(gres.at, amounts));
	cl_text_free(&gres);
}

/* The partition's setting, else the cluster's; 0 if neither has it. */
static int64_t
default_of(const struct job_desc *desc, const char *key)
{
	const char *own = cl_slurm_setting(desc->model, "partition", desc->partition, key);
	const char *for_jobs = cl_slurm_item(
		cl_slurm_setting(desc->model, "partition", desc->partition, "JobDefaults"), key);
	double value = cl_slurm_number(own        ? own
	                               : for_jobs ? for_jobs
	                                          : cl_slurm_text(desc->model->cluster.slurm, key),
	                               0);

	return (int64_t)CL_MAX(value, 0);
}

/* The fewest of the partition's largest nodes that have this much. */
static int64_t
nodes_for(const struct job_desc *desc, size_t resource, cl_sum amount)
{
	cl_sym label = cl_slurm_label("partition", cl_name(desc->partition));
	cl_qty largest = 0;

	CL_EACH (node, desc->model->nodes)
		if (!desc->partition || cl_label_value(node->labels, label))
			largest = CL_MAX(largest, cl_amount_or(node->capacity, resource, 0));
	return largest > 0 ? (int64_t)CL_MIN((amount + largest - 1) / largest, SLURM_MAX_LIST) : 1;
}

static void
count_nodes(struct job_desc *desc, int64_t cpus_per_task)
{
	struct slurm_request *request = desc->request;
	const char *text = desc->options->value[SBATCH_NODES],
		   *most = text ? strchr(text, '-') : NULL;
	int64_t per_node = count_in(desc, SBATCH_NTASKS_PER_NODE);
	slurm_names named = { 0 };

	check(desc, SBATCH_NODELIST, slurm_hosts(request->required, &named));
	if (text) {
		request->nodes = count_of(desc, SBATCH_NODES,
		                          cl_name(cl_intern_bytes(text, strcspn(text, "-"))));
		request->max_nodes = most ? count_of(desc, SBATCH_NODES, most + 1) : request->nodes;
		check(desc, SBATCH_NODES, request->max_nodes >= request->nodes);
	} else if (named.count > 0 || per_node > 0)
		request->nodes = request->max_nodes = CL_MAX(
			(int64_t)named.count,
			per_node ? CL_MAX((request->tasks + per_node - 1) / per_node, 1) : 1);
	else {
		request->nodes =
			request->tasks > 1
				? nodes_for(desc, CL_CPU,
		                            (cl_sum)request->tasks * cpus_per_task * CL_UNIT)
				: 1;
		CL_EACH (amount, desc->for_job)
			request->nodes = CL_MAX(request->nodes,
			                        nodes_for(desc, amount->resource, amount->value));
	}
	if (!text)
		request->nodes = CL_MAX(request->nodes,
		                        CL_MIN(default_of(desc, "MinNodes"), SLURM_MAX_LIST));
	request->nodes = CL_MAX(request->nodes, 1);
	request->tasks_per_node = per_node;
	if (request->tasks == 0)
		request->tasks = request->nodes * CL_MAX(per_node, 1);
	/* sbatch gives up the nodes that it has no task for. */
	request->nodes = CL_MIN(request->nodes, request->tasks);
	if (desc->options->value[SBATCH_NTASKS])
		request->max_nodes =
			request->tasks == 1 ? 1 : CL_MIN(request->max_nodes, request->tasks);
	CL_VEC_FREE(named);
}

static void
add_memory(struct job_desc *desc)
{
	struct slurm_request *request = desc->request;
	const struct {
		enum slurm_option option;
		const char *usual;
		int64_t times;
	} ways[] = {
		{ SBATCH_MEM_PER_GPU, "DefMemPerGPU",
		  cl_amount_or(request->total, cl_resource_find("gpu"), 0) / CL_UNIT },
		{ SBATCH_MEM_PER_CPU, "DefMemPerCPU",
		  cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT },
		{ SBATCH_MEM, "DefMemPerNode", request->nodes },
	};
	bool own_per_node =
		cl_slurm_setting(desc->model, "partition", desc->partition, "DefMemPerNode");
	size_t way = 0;
	cl_qty memory = 0;

	while (way < CL_COUNT(ways) && !desc->options->value[ways[way].option])
		way++;
	if (way < CL_COUNT(ways))
		check(desc, ways[way].option,
		      slurm_memory(desc->options->value[ways[way].option], &memory) &&
		              memory != CL_UNLIMITED &&
		              !strchr(desc->options->value[ways[way].option], '.'));
	else
		for (way = 0; way < CL_COUNT(ways); way++) {
			memory = CL_MIN(default_of(desc, ways[way].usual), UINT32_MAX) * SLURM_MIB;
			if (memory > 0 && ways[way].times > 0 &&
			    !(own_per_node && ways[way].option == SBATCH_MEM_PER_CPU))
				break;
		}
	if (way == CL_COUNT(ways) && !cl_slurm_text(desc->model->cluster.slurm, "SelectType")) {
		slurm_unmodelled(request, "its memory is unknown: give --mem, or add scontrol show "
		                          "config to the input");
		return;
	}
	request->all_memory = way == CL_COUNT(ways) || memory <= 0;
	if (request->all_memory)
		return;
	request->memory_per_cpu = ways[way].option == SBATCH_MEM_PER_CPU;
	slurm_raise(&request->total, CL_MEMORY, (cl_sum)memory * ways[way].times);
	if (ways[way].option == SBATCH_MEM)
		slurm_raise(&request->per_node, CL_MEMORY, memory);
}

/* Slurm meets MaxMemPerCPU by giving the job more CPUs for the same memory. */
static void
add_cpus_for_memory(struct job_desc *desc)
{
	struct slurm_request *request = desc->request;
	cl_sum most = (cl_sum)default_of(desc, "MaxMemPerCPU") * SLURM_MIB;
	int64_t cpus = cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT;
	int64_t parts = CL_MAX(request->memory_per_cpu ? cpus : request->nodes, 1);
	cl_sum each = cl_amount_or(request->total, CL_MEMORY, 0) / parts;

	if (most == 0 ||
	    cl_slurm_setting(desc->model, "partition", desc->partition, "MaxMemPerNode"))
		return;
	if (request->all_memory)
		slurm_unmodelled(request, "MaxMemPerCPU, for a job that asks for all memory");
	slurm_raise(&request->total, CL_CPU, (each + most - 1) / most * parts * CL_UNIT);
	if (request->memory_per_cpu && each > most)
		request->cpus_per_task = (int64_t)CL_MIN(CL_MAX(request->cpus_per_task, 1) *
		                                                 ((each + most - 1) / most),
		                                         SLURM_MAX_LIST);
}

static cl_sum
wished(const void *request, size_t resource)
{
	const struct slurm_request *own = request;

	if (resource == CL_NODES)
		return own->nodes * CL_UNIT;
	return (cl_sum)cl_amount_or(own->total, resource, 0) +
	       cl_amount_or(own->charges, resource, 0);
}

static void
add_amounts(struct job_desc *desc, int64_t cpus_per_task)
{
	struct slurm_request *request = desc->request;
	int64_t per_gpu = count_in(desc, SBATCH_CPUS_PER_GPU),
		least = count_in(desc, SBATCH_MINCPUS);
	cl_id billing = cl_resource_find("billing");

	request->total = desc->for_job;
	CL_EACH (amount, request->per_node)
		slurm_raise(&request->total, amount->resource,
		            (cl_sum)amount->value * request->nodes);
	CL_EACH (amount, desc->for_task)
		slurm_raise(&request->total, amount->resource,
		            (cl_sum)amount->value * request->tasks);
	if (!per_gpu && !desc->options->value[SBATCH_CPUS_PER_TASK])
		per_gpu = default_of(desc, "DefCpuPerGPU");
	slurm_raise(&request->total, CL_CPU,
	            (cl_sum)CL_MAX((cl_sum)request->tasks * cpus_per_task, request->nodes * least) *
	                    CL_UNIT);
	slurm_raise(&request->total, CL_CPU,
	            (cl_sum)per_gpu * cl_amount_or(request->total, cl_resource_find("gpu"), 0));
	add_memory(desc);
	add_cpus_for_memory(desc);
	check(desc, SBATCH_LICENSES,
	      slurm_licenses(desc->options->value[SBATCH_LICENSES], &request->charges));
	slurm_note_alternatives(request, desc->options->value[SBATCH_LICENSES]);
	if (billing != CL_NONE)
		slurm_raise(
			&request->charges, billing,
			(cl_sum)cl_slurm_billing(desc->model, desc->partition, wished, request) *
				CL_UNIT);
}

/* For --ntasks-per-gpu with GPUs on each node; else 0. */
static int64_t
count_gpu_tasks(const struct job_desc *desc, cl_id gpu, int64_t per_gpu)
{
	double nodes = CL_MAX(cl_slurm_number(desc->options->value[SBATCH_NODES], 1), 1);
	double gpus = (double)cl_amount_or(desc->request->per_node, gpu, 0) / CL_UNIT;

	return (int64_t)CL_MIN(nodes * gpus * (double)per_gpu, SLURM_MAX_LIST);
}

static void
add_wishes(struct job_desc *desc)
{
	const char *const *value = desc->options->value, *switches = value[SBATCH_SWITCHES];
	const char *wait = switches ? strchr(switches, '@') : NULL;
	const char *parameters = cl_slurm_text(desc->model->cluster.slurm, "SchedulerParameters");
	int64_t most = (int64_t)cl_slurm_number(cl_slurm_item(parameters, "max_switch_wait"), 300);
	cl_time time = CL_FOREVER;

	count_in(desc, SBATCH_SEGMENT);
	for (int option = SBATCH_SEGMENT; option <= SBATCH_CONTIGUOUS; option++)
		if (value[option])
			slurm_wish(desc->request, slurm_option_name((enum slurm_option)option),
			           *value[option] ? value[option] : NULL);
	if (!switches)
		return;
	switches = cl_name(cl_intern_bytes(switches, strcspn(switches, "@")));
	count_of(desc, SBATCH_SWITCHES, switches);
	check(desc, SBATCH_SWITCHES, !wait || slurm_duration(wait + 1, &time));
	slurm_wish(desc->request, "switches",
	           time / CL_SECOND < most ? value[SBATCH_SWITCHES] : switches);
}

int
slurm_resolve_job_desc(const struct cl_model *model, const struct slurm_component *options,
                       struct slurm_request *request, struct cl_error *err)
{
	const char *partitions = request->partitions;
	struct job_desc desc = { model, options, request, slurm_next_item(&partitions, ","),
		                 -1,    { 0 },   { 0 } };
	int64_t cpus_per_task = count_in(&desc, SBATCH_CPUS_PER_TASK),
		per_gpu = count_in(&desc, SBATCH_NTASKS_PER_GPU);

	check(&desc, SBATCH_GRES, slurm_gres(options->value[SBATCH_GRES], &request->per_node));
	add_gpus(&desc, SBATCH_GPUS_PER_NODE, &request->per_node);
	add_gpus(&desc, SBATCH_GPUS, &desc.for_job);
	add_gpus(&desc, SBATCH_GPUS_PER_TASK, &desc.for_task);
	request->tasks = count_in(&desc, SBATCH_NTASKS);
	request->cpus_per_task = cpus_per_task;
	add_wishes(&desc);

	cl_id gpu = per_gpu ? slurm_resource("gpu") : cl_resource_find("gpu");
	int64_t gpus = CL_MIN(cl_amount_or(desc.for_job, gpu, 0) / CL_UNIT, SLURM_MAX_LIST);

	if (request->tasks == 0 && cl_amount_or(desc.for_task, gpu, 0) > 0)
		request->tasks = gpus * CL_UNIT / cl_amount_or(desc.for_task, gpu, 1);
	if (request->tasks == 0)
		request->tasks = CL_MIN(gpus * per_gpu, SLURM_MAX_LIST);
	if (request->tasks == 0 && !options->value[SBATCH_NTASKS_PER_NODE])
		request->tasks = count_gpu_tasks(&desc, gpu, per_gpu);
	else if (per_gpu > 0 && gpus == 0 && gpu != CL_NONE)
		slurm_raise(&desc.for_job, gpu, (request->tasks + per_gpu - 1) / per_gpu * CL_UNIT);
	count_nodes(&desc, CL_MAX(cpus_per_task, 1));
	add_amounts(&desc, CL_MAX(cpus_per_task, 1));
	request->has_gpu_total = gpus > 0 && request->tasks > 1 && !per_gpu &&
	                         desc.for_task.count == 0 &&
	                         cl_amount_or(request->per_node, gpu, 0) == 0;
	request->has_gpus_per_task = options->value[SBATCH_GPUS_PER_TASK];
	return desc.bad < 0 ? 0 : slurm_bad_option(options, (enum slurm_option)desc.bad, err);
}
