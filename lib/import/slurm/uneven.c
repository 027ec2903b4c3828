#include "import/slurm/request.h"

static int64_t
room_on(const struct cl_node *node, const struct cl_request *task, int64_t most)
{
	CL_EACH (amount, task->node_requests)
		if (cl_amount_or(node->capacity, amount->resource, 0) < amount->value)
			return 0;
	CL_EACH (amount, task->requests)
		if (amount->value > 0)
			most = CL_MIN(most,
			              (cl_amount_or(node->capacity, amount->resource, 0) -
			               cl_amount_or(task->node_requests, amount->resource, 0)) /
			                      amount->value);
	return most;
}

static int
largest_first(const void *first, const void *second)
{
	return CL_COMPARE(*(const int64_t *)second, *(const int64_t *)first);
}

struct slurm_spread
slurm_spread(const struct cl_model *model, cl_selectors require, const struct cl_request *task,
             int64_t tasks)
{
	slurm_numbers rooms = { 0 };
	size_t taken = 0;

	CL_EACH (node, model->nodes) {
		int64_t room = room_on(node, task, tasks);

		if (room > 0 && slurm_could_hold(node, require, (cl_amounts){ 0 }))
			CL_PUSH(rooms, room);
	}
	CL_SORT(rooms, largest_first);
	while (taken < rooms.count && tasks > 0)
		tasks -= rooms.at[taken++];

	struct slurm_spread spread = { (int64_t)rooms.count, tasks > 0 ? 0 : (int64_t)taken };

	CL_VEC_FREE(rooms);
	return spread;
}

struct cl_request
slurm_size_by_gpu(const struct slurm_request *request, int64_t gpus)
{
	cl_qty cpus = cl_amount_or(request->total, CL_CPU, 0);
	cl_id gpu = cl_resource_find("gpu");
	/* More CPUs than nodes are those of tasks or of GPUs, and a larger node takes more. */
	bool cpus_follow = request->tasks_per_node == 0 && cpus > request->nodes * CL_UNIT &&
	                   (cpus % (gpus * CL_UNIT) == 0 || request->tasks > request->nodes ||
	                    request->is_logged);
	struct cl_request task = { 0 };

	CL_EACH (amount, request->total) {
		cl_id resource = amount->resource;
		bool follows =
			resource == gpu || slurm_untyped(resource) == gpu ||
			(resource == CL_CPU && cpus_follow) ||
			(resource == CL_MEMORY && (cpus_follow || !request->memory_per_cpu) &&
		         cl_amount_or(request->per_node, CL_MEMORY, 0) == 0);

		slurm_add(follows ? &task.requests : &task.node_requests, resource,
		          amount->value / (follows ? gpus : request->nodes));
	}
	return task;
}
