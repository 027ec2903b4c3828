#include "import/slurm/request.h"

#include <strings.h>

#include "import/slurm/keys.h"
#include "import/slurm/owner.h"

void
slurm_unmodelled(struct slurm_request *request, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	request->unmodelled = cl_syms_with(request->unmodelled, cl_vinternf(format, arguments));
	va_end(arguments);
}

void
slurm_label(cl_labels *labels, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	*labels = cl_labels_with(*labels, cl_intern(key), cl_vinternf(format, arguments));
	va_end(arguments);
}

void
slurm_builder_open(struct slurm_request_builder *builder, struct cl_model *model)
{
	const char *consumed = cl_slurm_text(model->cluster.slurm, "SelectTypeParameters");
	bool counts_memory = !consumed, counts_cores = !consumed;

	*builder = (struct slurm_request_builder){ .model = model };
	SLURM_EACH_ITEM (item, consumed) {
		counts_memory |=
			strlen(item) > 6 && strcasecmp(item + strlen(item) - 6, "MEMORY") == 0;
		counts_cores |= strncasecmp(item, "CR_CORE", 7) == 0;
	}
	CL_EACH (node, model->nodes) {
		builder->has_memory |=
			counts_memory && cl_amount_or(node->capacity, CL_MEMORY, 0) > 0;
		builder->has_threads |= counts_cores && cl_slurm_text(node->slurm, "threads");
		CL_EACH (label, node->labels)
			cl_map_put(&builder->node_labels, label->key);
	}
	builder->has_memory |= counts_memory && model->nodes.count == 0;
}

void
slurm_builder_close(struct slurm_request_builder *builder)
{
	cl_map_free(&builder->levels);
	cl_map_free(&builder->node_labels);
	cl_map_free(&builder->smallest_of);
	CL_VEC_FREE(builder->smallest);
}

bool
slurm_could_hold(const struct cl_node *node, cl_selectors require, cl_amounts need)
{
	struct cl_subject subject = cl_node_subject(node);
	bool matches = require.count == 0;

	CL_EACH (amount, need)
		if (cl_amount_or(node->capacity, amount->resource, 0) < amount->value)
			return false;
	CL_EACH (selector, require)
		matches = matches || cl_selects(*selector, &subject);
	return matches && !node->removed;
}

struct slurm_smallest_node
slurm_smallest_node(struct slurm_request_builder *builder, cl_selectors require, cl_amounts need)
{
	const void *question[] = { require.at, need.at };
	uint64_t *known =
		cl_map_put(&builder->smallest_of, (uintptr_t)cl_share(question, sizeof(question)));
	struct slurm_smallest_node smallest = { .threads = 1 };

	if (*known)
		return builder->smallest.at[*known - 1];
	CL_EACH (node, builder->model->nodes) {
		if (!slurm_could_hold(node, require, need))
			continue;

		int64_t threads =
			(int64_t)cl_slurm_number(cl_slurm_text(node->slurm, "threads"), 1);
		cl_amounts so_far = smallest.least;

		smallest.threads =
			CL_MAX(smallest.nodes ? CL_MIN(smallest.threads, threads) : threads, 1);
		if (smallest.nodes++ == 0)
			smallest.least = node->capacity;
		CL_EACH (least, so_far)
			if (cl_amount_or(node->capacity, least->resource, 0) < least->value)
				smallest.least = cl_amounts_with(
					smallest.least, least->resource,
					cl_amount_or(node->capacity, least->resource, CL_UNSET));
	}
	CL_PUSH(builder->smallest, smallest);
	*known = builder->smallest.count;
	return smallest;
}

static bool
divides(const struct cl_amount *amount, int64_t parts)
{
	return amount->resource == CL_MEMORY ||
	       (parts > 0 && amount->value % (parts * CL_UNIT) == 0);
}

bool
slurm_is_even(const struct slurm_request *request)
{
	return CL_ALL(amount, request->total, divides(amount, request->nodes)) &&
	       request->split == SLURM_ALIKE;
}

/* What Slurm gave evenly to each node goes with the node, whatever the job asked for. */
static bool
goes_with_node(const struct slurm_request *request, const struct cl_amount *amount)
{
	if (request->split == SLURM_GPUS_DIFFER && amount->resource > CL_MEMORY &&
	    strncmp(cl_resource_name(amount->resource), "gpu", 3) == 0)
		return false;
	if (cl_amount_or(request->per_node, amount->resource, 0) > 0 ||
	    (request->is_allocated && amount->resource > CL_MEMORY))
		return divides(amount, request->nodes);
	return false;
}

static bool
divides_among(const struct slurm_request *request, int64_t tasks)
{
	if (tasks < request->nodes || tasks > SLURM_MAX_LIST)
		return false;
	return CL_ALL(amount, request->total,
	              goes_with_node(request, amount) || divides(amount, tasks));
}

/* The number of tasks, or 0 if each is to be a node's share. */
static int64_t
count_tasks(const struct slurm_request *request)
{
	int64_t cpus = cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT;
	int64_t gpus = cl_amount_or(request->total, cl_resource_find("gpu"), 0) / CL_UNIT;

	if (!request->is_allocated)
		return request->max_nodes == 0 && request->tasks > 1 && !request->exclusive &&
		                       !request->all_memory &&
		                       divides_among(request, request->tasks)
		               ? request->tasks
		               : 0;
	if (slurm_is_even(request))
		return 0;
	if (gpus % request->nodes != 0 || request->split == SLURM_GPUS_DIFFER)
		return gpus > request->nodes && gpus <= SLURM_MAX_LIST ? gpus : 0;
	return divides_among(request, cpus) ? cpus : 0;
}

static struct cl_request
size_by_task(struct slurm_request *request, int64_t tasks)
{
	struct cl_request task = { 0 };

	CL_EACH (amount, request->total) {
		bool by_node = goes_with_node(request, amount);

		slurm_add(by_node ? &task.node_requests : &task.requests, amount->resource,
		          amount->value / (by_node ? request->nodes : tasks));
		if (!by_node && !divides(amount, tasks))
			slurm_unmodelled(
				request,
				"%lld %s do not divide among %lld tasks, so each has a fraction",
				(long long)(amount->value / CL_UNIT),
				cl_resource_name(amount->resource), (long long)tasks);
	}
	if (request->nodes > 1)
		slurm_label(&request->slurm, "nodes", "%lld", (long long)request->nodes);
	return task;
}

static struct cl_request
size_by_node(struct slurm_request *request)
{
	struct cl_request task = { 0 };
	int64_t nodes = request->nodes;

	CL_EACH (amount, request->total) {
		bool even = divides(amount, nodes);

		slurm_add(&task.requests, amount->resource,
		          even ? amount->value / nodes
		               : (amount->value / CL_UNIT / nodes + 1) * CL_UNIT);
		if (!even)
			slurm_unmodelled(request,
			                 "%lld %s do not divide among %lld nodes, so each node's "
			                 "share is rounded up",
			                 (long long)(amount->value / CL_UNIT),
			                 cl_resource_name(amount->resource), (long long)nodes);
	}
	return task;
}

static void
note_asked(struct slurm_request *request)
{
	struct cl_text list = { 0 };

	CL_EACH (amount, request->total)
		cl_text_printf(&list, "%s%s=%.0f", list.count ? "," : "",
		               amount->resource == CL_MEMORY ? "mem"
		                                             : cl_resource_name(amount->resource),
		               cl_slurm_units(amount->resource, amount->value));
	slurm_label(&request->slurm, "asked", "%s", cl_text_string(&list));
	cl_text_free(&list);
}

/* Slurm hands out whole cores, and whole nodes with all their GRES, and charges for them. */
static cl_amounts
round_up(struct slurm_request_builder *builder, struct slurm_request *request, cl_selectors require,
         cl_amounts asked)
{
	struct slurm_smallest_node smallest = slurm_smallest_node(builder, require, asked);
	cl_qty cpus = cl_amount_or(asked, CL_CPU, CL_UNIT), core = smallest.threads * CL_UNIT;
	cl_qty memory = cl_amount_or(smallest.least, CL_MEMORY, 0);
	cl_amounts given = asked;

	if (builder->has_threads)
		slurm_raise(&given, CL_CPU, ((cl_sum)cpus + core - 1) / core * core);
	CL_EACH (amount, smallest.least)
		if (request->exclusive && amount->resource != CL_MEMORY)
			slurm_raise(&given, amount->resource, amount->value);
	if (request->memory_per_cpu && cpus > 0)
		slurm_raise(&given, CL_MEMORY,
		            CL_MIN((cl_sum)cl_amount_or(asked, CL_MEMORY, 0) *
		                           cl_amount_or(given, CL_CPU, 0) / cpus,
		                   memory));
	if (request->all_memory && builder->has_memory)
		slurm_raise(&given, CL_MEMORY, memory);
	if (given.at != asked.at)
		note_asked(request);
	return given;
}

/* Shards and MPS percentages are parts of one GPU, which no other job can then have whole. */
static cl_amounts
share_gpu(struct slurm_request_builder *builder, cl_selectors require, cl_amounts requests)
{
	static const char *const parts[] = { "shard", "mps" };
	cl_id gpu = cl_resource_find("gpu");

	for (size_t i = 0; i < CL_COUNT(parts); i++) {
		cl_id part = cl_resource_find(parts[i]);
		cl_qty asked = cl_amount_or(requests, part, 0);

		if (asked == 0 || cl_amount_or(requests, gpu, 0) > 0)
			continue;

		cl_amounts node = slurm_smallest_node(builder, require, requests).least;

		if (cl_amount_or(node, part, 0) > 0)
			slurm_raise(&requests, gpu,
			            CL_MIN((cl_sum)asked * cl_amount_or(node, gpu, 0) /
			                           cl_amount_or(node, part, 0),
			                   CL_UNIT));
	}
	return requests;
}

static cl_sum
held_amount(const void *job, size_t resource)
{
	return cl_slurm_job_total(job, resource);
}

/* A waiting job is billed for what it will be given, once that is known to be more. */
static void
bill_again(const struct cl_model *model, cl_sym partition, struct cl_job *job)
{
	struct cl_request task = *job->request;
	cl_id billing = cl_resource_find("billing");

	if (cl_amount_or(task.charges, billing, 0) == 0)
		return;
	slurm_raise(&task.charges, billing,
	            (cl_sum)cl_slurm_billing(model, partition, held_amount, job) * CL_UNIT);
	job->request = cl_request_share(task);
}

/* Whether the empty nodes could hold the job as that many tasks, or with 0 as equal shares. */
static bool
fits_evenly(struct slurm_request_builder *builder, struct slurm_request request,
            cl_selectors require, int64_t tasks)
{
	struct cl_request task = tasks ? size_by_task(&request, tasks) : size_by_node(&request);
	int64_t nodes = (int64_t)slurm_smallest_node(builder, require, task.requests).nodes;

	if (!tasks)
		return nodes >= request.nodes;
	return nodes >= tasks || slurm_spread(builder->model, require, &task, tasks).needed > 0;
}

/* Whether the job fits as that many tasks of that size. If so, notes what that leaves out. */
static bool
adopt_split(const struct slurm_request_builder *builder, struct slurm_request *request,
            cl_selectors require, const struct cl_request *task, int64_t tasks)
{
	struct slurm_spread spread = slurm_spread(builder->model, require, task, tasks);
	int64_t most = request->is_logged ? request->nodes : request->max_nodes;

	if (spread.needed == 0 || spread.usable < request->nodes ||
	    (most > 0 && spread.needed > most))
		return false;
	slurm_label(&request->slurm, "nodes", "%lld",
	            (long long)CL_MAX(request->nodes, spread.needed));
	if (spread.needed < request->nodes || (most > 0 && spread.usable > most))
		slurm_unmodelled(request,
		                 "its nodes get unequal shares, and their number is not enforced");
	if (request->exclusive || request->all_memory)
		slurm_unmodelled(
			request,
			"its nodes get unequal shares, which are not rounded up to whole nodes");
	return true;
}

/*
 * Where no equal split fits the nodes, single GPUs or else Slurm's tasks are the tasks. Returns
 * their number, or 0 if the job has no such freedom or would not fit that way either.
 */
static int64_t
split_unevenly(struct slurm_request_builder *builder, struct slurm_request *request,
               cl_selectors require, struct cl_request *task)
{
	int64_t gpus = cl_amount_or(request->total, cl_resource_find("gpu"), 0) / CL_UNIT;
	int64_t tasks = request->is_logged ? cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT
	                                   : request->tasks;
	struct slurm_request trial = *request;

	if ((request->has_gpu_total || request->is_logged) && gpus > request->nodes &&
	    gpus <= SLURM_MAX_LIST) {
		*task = slurm_size_by_gpu(request, gpus);
		if (adopt_split(builder, request, require, task, gpus))
			return gpus;
	}
	if (tasks < 2 || tasks <= request->nodes || request->tasks_per_node > 0 ||
	    !divides_among(request, tasks))
		return 0;
	*task = size_by_task(&trial, tasks);
	return adopt_split(builder, request, require, task, tasks) ? tasks : 0;
}

/* A running job's shares are known, or follow from its nodes' own counts. */
static bool
shares_may_differ(const struct slurm_request *request, int64_t tasks)
{
	if (request->is_allocated && !request->is_logged)
		return false;
	return request->has_gpu_total || (!tasks && request->nodes > 1);
}

static void
set_size(struct slurm_request_builder *builder, struct slurm_request *request, struct cl_job *job,
         struct cl_constraints *constraints)
{
	bool pooled = cl_slurm_text(builder->model->cluster.slurm, "pooled");

	if (!builder->has_memory)
		request->total = cl_amounts_with(request->total, CL_MEMORY, CL_UNSET);
	if (pooled && !slurm_is_even(request))
		request->nodes = 1;

	int64_t tasks = pooled ? 0 : count_tasks(request);
	struct cl_request task;
	bool may_differ = !pooled && shares_may_differ(request, tasks);
	int64_t uneven = may_differ && !fits_evenly(builder, *request, constraints->require, tasks)
	                         ? split_unevenly(builder, request, constraints->require, &task)
	                         : 0;

	if (uneven)
		tasks = uneven;
	else
		task = tasks ? size_by_task(request, tasks) : size_by_node(request);
	if (!tasks && !request->is_allocated && !pooled &&
	    (request->exclusive || request->all_memory || builder->has_threads))
		task.requests = round_up(builder, request, constraints->require, task.requests);
	if (tasks && !request->is_allocated && builder->has_threads &&
	    cl_amount_or(request->total, CL_CPU, 0) %
	                    (slurm_smallest_node(builder, constraints->require, task.requests)
	                             .threads *
	                     CL_UNIT) !=
	            0)
		slurm_unmodelled(request, "its CPUs are not rounded up to whole cores");
	task.requests = share_gpu(builder, constraints->require, task.requests);
	task.charges = request->charges;
	job->request = cl_request_share(task);
	job->tasks =
		(int32_t)(tasks ? tasks : CL_MAX(request->nodes, pooled ? 0 : request->max_nodes));
	if (!tasks && job->tasks > request->nodes)
		job->min = (int32_t)request->nodes;
	constraints->max_per_node = !tasks && !pooled && job->tasks > 1;
	constraints->exclusive = request->exclusive && !pooled;
}

static void
set_owner(const struct cl_model *model, const struct slurm_request *request, cl_sym partition,
          struct cl_job *job)
{
	struct cl_owner owner = { .user = request->user, .labels = request->labels };

	owner.labels = cl_labels_with(owner.labels, cl_intern("account"), request->account);
	owner.labels = cl_labels_with(owner.labels, cl_intern("reservation"), request->reservation);
	job->owner = cl_slurm_owner_in(model, owner, partition, request->qos);
}

/* A range of nodes with a fixed number of tasks does not make the job larger. */
static void
open_range(struct slurm_request *request)
{
	if (request->is_allocated || request->max_nodes <= request->nodes ||
	    request->tasks <= request->nodes || request->tasks_per_node > 0 || request->exclusive)
		return;
	slurm_unmodelled(request, "its tasks must be on %lld to %lld nodes",
	                 (long long)request->nodes, (long long)request->max_nodes);
	request->max_nodes = 0;
}

/* Whether it has several tasks a node that Slurm may shift, with only CPUs and memory. */
static bool
may_be_uneven(const struct slurm_request_builder *builder, const struct slurm_request *request)
{
	return request->nodes > 1 && request->max_nodes == request->nodes &&
	       request->tasks > request->nodes && !request->tasks_per_node && !request->exclusive &&
	       !request->all_memory && !builder->has_threads &&
	       CL_ALL(amount, request->total,
	              amount->resource <= CL_MEMORY || goes_with_node(request, amount));
}

/* For a waiting job: what sets how many CPUs a node offers it, and licenses of unknown count. */
static void
note_preferences(const struct cl_model *model, struct slurm_request *request)
{
	cl_qty cpus = cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT;

	if (request->max_nodes == 0 && request->nodes == 1 && request->tasks <= 1)
		slurm_label(&request->slurm, "no_max_nodes", "true");
	if (request->tasks_per_node > 0)
		slurm_label(&request->slurm, "tasks_per_node", "%lld",
		            (long long)request->tasks_per_node);
	if (request->has_gpu_total || request->has_gpus_per_task)
		slurm_label(&request->slurm, "gpus_per", request->has_gpu_total ? "job" : "task");
	if (request->cpus_per_task > 1)
		slurm_label(&request->slurm, "cpus_per_task", "%lld",
		            (long long)request->cpus_per_task);
	if (request->memory_per_cpu && cpus > 0 && cl_amount_or(request->total, CL_MEMORY, 0) > 0)
		slurm_label(&request->slurm, "memory_per_cpu", "%.0f",
		            cl_slurm_units(CL_MEMORY,
		                           cl_amount_or(request->total, CL_MEMORY, 0) / cpus));
	CL_EACH (charge, request->charges) {
		const char *name = cl_resource_name(charge->resource);

		if (strncmp(name, "license/", 8) == 0 &&
		    cl_model_find(model, CL_KIND_LIMIT, cl_intern(name)) == CL_NONE)
			slurm_unmodelled(request,
			                 "the count of %s is unknown; add: scontrol show licenses",
			                 name);
	}
}

bool
slurm_build_job(struct slurm_request_builder *builder, struct slurm_request *request,
                struct cl_job *job)
{
	struct cl_model *model = builder->model;
	struct cl_constraints constraints = *job->constraints;
	struct cl_lifecycle lifecycle = *job->lifecycle;
	cl_sym partition;

	if (!slurm_constrain(builder, request, &constraints, &partition))
		return false;
	request->exclusive |=
		cl_slurm_item(cl_slurm_setting(model, "partition", partition, "OverSubscribe"),
	                      "EXCLUSIVE") ||
		cl_slurm_item(cl_slurm_text(model->cluster.slurm, "SelectType"), "select/linear");
	if (slurm_is_yes(cl_slurm_setting(model, "partition", partition, "ExclusiveTopo")) &&
	    !cl_slurm_item(cl_slurm_text(request->slurm, "topology"), "exclusive"))
		slurm_wish(request, "exclusive", "topo");
	open_range(request);
	set_size(builder, request, job, &constraints);
	if (!request->is_allocated) {
		note_preferences(model, request);
		if (may_be_uneven(builder, request))
			slurm_label(&request->slurm, "uneven", "true");
		constraints.within = slurm_confining_level(builder, request, partition);
	} else
		slurm_keep_blocks(model, request, job->name, partition, &constraints);
	set_owner(model, request, partition, job);
	lifecycle.unmodelled = request->unmodelled;
	job->constraints = cl_constraints_share(constraints);
	job->lifecycle = cl_lifecycle_share(lifecycle);
	job->time_limit = request->time_limit;
	if (cl_slurm_text(request->slurm, "asked") &&
	    cl_slurm_setting(model, "partition", partition, "PriorityTier"))
		bill_again(model, partition, job);
	if (request->slurm.count > 0)
		cl_job_extra(model, job)->slurm = request->slurm;
	return true;
}
