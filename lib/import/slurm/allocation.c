/* Where a job's tasks are, and what is in use that no job accounts for. */
#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

void
slurm_claim_even(struct slurm_machine *machine, const struct slurm_job *job, int sign)
{
	bool even = slurm_is_even(&job->request);

	CL_EACH (host, job->hosts) {
		struct slurm_node *node = slurm_node_named(machine, *host);

		if (!node)
			continue;
		node->hides_gpus |= job->gpus_unknown;
		CL_EACH (amount, job->request.total)
			if (even)
				slurm_add(&node->claimed, amount->resource,
				          sign * (amount->value / job->request.nodes));
	}
}

static bool
is_overclaimed(const struct slurm_node *node, size_t resource)
{
	return cl_amount_or(node->claimed, resource, 0) > cl_amount_or(node->used, resource, 0);
}

enum slurm_split
slurm_implied_split(const struct slurm_machine *machine, const struct slurm_job *job)
{
	const struct slurm_request *request = &job->request;
	cl_id gpu = cl_resource_find("gpu");
	bool gpus_may = cl_amount_or(request->total, gpu, 0) > request->nodes * CL_UNIT &&
	                cl_amount_or(request->per_node, gpu, 0) == 0;
	bool cpus_may =
		(double)cl_amount_or(request->total, CL_CPU, 0) / CL_UNIT >
		(double)request->nodes * cl_slurm_number(slurm_get(job->row, JOB_CPUS_PER_NODE), 1);
	enum slurm_split split = SLURM_ALIKE;

	if (request->nodes < 2 || !slurm_is_even(request) || slurm_get(job->row, JOB_DETAIL))
		return split;
	CL_EACH (host, job->hosts) {
		const struct slurm_node *node = slurm_node_named(machine, *host);

		if (!node || !node->row || !node->row->field[NODE_USED_CPUS])
			continue;
		if (gpus_may && node->knows_gres_use && is_overclaimed(node, gpu))
			return SLURM_GPUS_DIFFER;
		if (cpus_may && is_overclaimed(node, CL_CPU))
			split = SLURM_CPUS_DIFFER;
	}
	return split;
}

typedef CL_VEC(struct cl_placement_entry) entries;

/* False unless scontrol -d, or the JSON, gave every node's part. */
static bool
split_as_given(const struct cl_model *model, const struct slurm_job *job,
               const struct cl_job *built, entries *all)
{
	const char *detail = slurm_get(job->row, JOB_DETAIL);
	bool by_gpu = built->request->device_resource != CL_NONE;
	struct cl_map parts = { 0 };
	slurm_names hosts = { 0 };
	int64_t tasks = 0;

	for (cl_sym group; (group = slurm_next_item(&detail, ";")); hosts.count = 0) {
		const char *words = cl_name(group);
		cl_sym list = slurm_next_item(&words, " "), cpus = slurm_next_item(&words, " ");
		double part =
			cl_slurm_number(cl_name(by_gpu ? slurm_next_item(&words, " ") : cpus), 0);

		slurm_hosts(cl_name(list), &hosts);
		CL_EACH (host, hosts)
			*cl_map_put(&parts, *host) =
				(uint64_t)CL_MAX(CL_MIN(part, SLURM_MAX_LIST), 0);
	}
	CL_EACH (entry, *all) {
		entry->tasks = (int32_t)*cl_map_put(&parts, model->nodes.at[entry->node].name);
		tasks += entry->tasks > 0 ? entry->tasks : INT32_MAX;
	}
	CL_VEC_FREE(hosts);
	cl_map_free(&parts);
	return tasks == built->tasks;
}

/* How many more tasks would bring the node up to that limit. */
static int64_t
room_under(const struct slurm_node *node, cl_amounts limit, const struct cl_request *request,
           int32_t placed)
{
	size_t resource = request->device_resource != CL_NONE ? request->device_resource : CL_CPU;
	cl_qty left = cl_amount_or(limit, resource, 0) - cl_amount_or(node->claimed, resource, 0);

	return left / CL_MAX(cl_amount_or(request->requests, resource, 0), 1) - placed;
}

/* Negative if the entry has more tasks than its node could hold when empty. */
static int64_t
spare_room(const struct cl_model *model, const struct cl_placement_entry *entry,
           const struct cl_request *request)
{
	const struct slurm_node empty = { 0 };

	return room_under(&empty, model->nodes.at[entry->node].capacity, request, entry->tasks);
}

/* Moves tasks from the nodes that are too small for an even share to the others. */
static void
move_excess(const struct cl_model *model, const struct cl_request *request, entries *all)
{
	struct cl_placement_entry *to = all->at;

	CL_EACH (from, *all)
		while (to < all->at + all->count && from->tasks > 1 &&
		       spare_room(model, from, request) < 0) {
			int64_t excess = CL_MIN(-spare_room(model, from, request), from->tasks - 1);
			int64_t moved = CL_MAX(CL_MIN(excess, spare_room(model, to, request)), 0);

			from->tasks -= (int32_t)moved;
			to->tasks += (int32_t)moved;
			to += moved < excess;
		}
}

/* One task on each node; then as many as its own count leaves unexplained; then evenly. */
static void
split_by_guess(const struct cl_model *model, struct slurm_machine *machine, bool is_running,
               const struct cl_job *built, entries *all)
{
	int64_t left = built->tasks - (int64_t)all->count;

	CL_EACH (entry, *all)
		entry->tasks = 1;
	for (int pass = 0; pass < 2 && is_running; pass++)
		CL_EACH (entry, *all) {
			const struct slurm_node *node =
				slurm_node_named(machine, model->nodes.at[entry->node].name);
			int64_t room =
				node && node->row
					? room_under(node, pass ? node->capacity : node->used,
			                             built->request, entry->tasks)
					: 0;
			int64_t more = CL_MAX(CL_MIN(room, left), 0);

			entry->tasks += (int32_t)more;
			left -= more;
		}
	for (size_t i = 0; i < all->count && left > 0; i++)
		all->at[i].tasks += (int32_t)(left / (int64_t)all->count +
		                              ((int64_t)i < left % (int64_t)all->count));
	if (!is_running)
		move_excess(model, built->request, all);
}

static void
claim_uneven(const struct cl_model *model, struct slurm_machine *machine,
             const struct cl_job *built, const entries *all, bool is_guess)
{
	CL_EACH (entry, *all) {
		struct slurm_node *node =
			slurm_node_named(machine, model->nodes.at[entry->node].name);

		if (!node)
			continue;
		CL_EACH (amount, built->request->requests)
			slurm_add(&node->claimed, amount->resource,
			          (cl_sum)amount->value * entry->tasks);
		CL_EACH (amount, built->request->node_requests)
			slurm_add(&node->claimed, amount->resource, amount->value);
		if ((is_guess || built->request->device_resource != CL_NONE) &&
		    built->start != CL_UNSET)
			node->busy_until =
				CL_MAX(node->busy_until, cl_after(built->start, built->time_limit));
	}
}

const struct cl_placement *
slurm_place(struct cl_model *model, struct slurm_machine *machine, const struct slurm_job *job,
            const struct cl_job *built, bool *is_guess)
{
	struct cl_placement_entry entry = { .tasks = 1, .end = CL_UNSET, .slot = -1 };
	const struct cl_placement *placement = NULL;
	bool known = true, is_running = slurm_holds_nodes(job);
	entries all = { 0 };

	*is_guess = false;
	if (machine->is_pooled) {
		entry.node = cl_model_find(model, CL_KIND_NODE, machine->nodes.at[0].name);
		entry.tasks = built->tasks;
		return is_running ? cl_placement_new(model, &entry, 1) : NULL;
	}
	CL_EACH (host, job->hosts) {
		entry.node = cl_model_find(model, CL_KIND_NODE, *host);
		known = known && entry.node != CL_NONE;
		CL_PUSH(all, entry);
	}
	if (known && all.count > 0 && built->tasks > job->request.nodes &&
	    !split_as_given(model, job, built, &all)) {
		split_by_guess(model, machine, is_running, built, &all);
		*is_guess = true;
	}
	if (known && is_running && !slurm_is_even(&job->request))
		claim_uneven(model, machine, built, &all, *is_guess);
	if (known)
		placement = cl_placement_new(model, all.at, all.count);
	CL_VEC_FREE(all);
	return placement;
}

/* What the node has in use, or may have, beyond what the jobs in the input hold. */
static cl_amounts
unlisted_use(const struct slurm_dump *dump, const struct slurm_node *node, bool *is_assumed)
{
	bool has_all_jobs =
		dump->rows[SLURM_JOB].count > 0 && !dump->lost_jobs && !node->hides_gpus &&
		cl_amount_or(node->claimed, CL_CPU, 0) >= cl_amount_or(node->used, CL_CPU, 1);
	cl_amounts rest = { 0 };

	*is_assumed = false;
	CL_EACH (amount, node->capacity) {
		bool is_gpu = cl_resource_is_device(amount->resource);
		bool assumed = is_gpu && !node->knows_gres_use &&
		               (node->hides_gpus || (node->is_busy && !has_all_jobs));
		cl_qty used =
			assumed ? amount->value : cl_amount_or(node->used, amount->resource, 0);
		cl_qty extra = CL_MIN(used, amount->value) -
		               cl_amount_or(node->claimed, amount->resource, 0);
		cl_id plain = slurm_untyped(amount->resource);

		/* A sole type's count follows the plain one; memory is divided to under a MiB. */
		if ((plain != CL_NONE &&
		     (assumed || amount->value == cl_amount_or(node->capacity, plain, 0))) ||
		    extra < (amount->resource == CL_MEMORY ? SLURM_MIB : 1))
			continue;
		slurm_add(&rest, amount->resource, extra);
		*is_assumed |= assumed;
	}
	return rest;
}

static struct cl_job
unlisted_job(struct cl_model *model, const struct slurm_node *node, cl_amounts rest,
             bool is_assumed, cl_time now)
{
	struct cl_job job = cl_job_default(cl_slurm_label("unlisted", cl_name(node->name)));
	struct cl_placement_entry entry = { cl_model_find(model, CL_KIND_NODE, node->name), 1,
		                            .end = CL_UNSET, .slot = -1 };
	cl_sym note = cl_intern(
		is_assumed ? "GPU use on this node is unknown, so its GPUs count as taken"
			   : "it stands for what the node has in use beyond the jobs in the input");

	job.request = cl_request_share((struct cl_request){ .requests = rest });
	job.lifecycle = cl_lifecycle_share((struct cl_lifecycle){
		.interrupt = CL_NEVER, .unmodelled = { cl_share(&note, sizeof(note)), 1 } });
	job.state = CL_RUNNING;
	job.placement = cl_placement_new(model, &entry, 1);
	if (now != CL_UNSET && node->busy_until > now && node->busy_until != CL_FOREVER) {
		job.start = now;
		job.time_limit = node->busy_until - now;
	}
	return job;
}

int
slurm_emit_unlisted(struct slurm_dump *dump, struct slurm_machine *machine, cl_time now,
                    struct cl_error *err)
{
	struct cl_notes *notes = dump->import->notes;

	CL_EACH (node, machine->nodes) {
		bool is_assumed;
		cl_amounts rest = unlisted_use(dump, node, &is_assumed);

		if (rest.count == 0)
			continue;

		struct cl_job job =
			unlisted_job(cl_import_model(dump->import), node, rest, is_assumed, now);

		if (is_assumed)
			cl_warn(notes, "GPU use is unknown on some busy nodes, so jobs named "
			               "unlisted/NODE hold their GPUs; run: scontrol -d show "
			               "nodes; scontrol show jobs");
		else
			cl_warn(notes, "some nodes have more in use than the jobs in the input "
			               "hold, so jobs named unlisted/NODE hold the rest; run: "
			               "scontrol -d show jobs");
		if (cl_import_job(dump->import, &job, node->origin, err) < 0)
			return -1;
	}
	return 0;
}
