/* Free GPUs, by node and by model. */
#include "report/sections.h"

struct gpus {
	cl_sym model;
	int64_t nodes, count;
	int64_t free;   /* with nothing on them, on a node that takes jobs */
	int64_t closed; /* likewise, on one that does not */
	int64_t most_free;
};

typedef CL_VEC(struct gpus) gpu_list;

/* The model that labels name, or 0. */
static cl_sym
labelled_model(const struct cl_model *model, cl_labels labels)
{
	static const char *const keys[] = { "gpu-model", "nvidia.com/gpu.product",
		                            "gpu_model", "gpu_type",
		                            "model",     "type" };

	for (size_t i = 0; i < CL_COUNT(keys); i++) {
		cl_sym value = cl_label_value(labels, cl_model_alias(model, cl_intern(keys[i])));

		if (value)
			return value;
	}
	return 0;
}

/* device is NULL for one that the node only counts. */
static cl_sym
model_of(const struct cl_model *model, const struct cl_node *node, const struct cl_device *device)
{
	cl_sym name = device ? labelled_model(model, device->labels) : 0;

	name = name ? name : labelled_model(model, node->labels);
	name = name || !device || !device->mig ? name : device->mig->name;
	return name ? name : cl_intern("");
}

static struct gpus *
entry_for(gpu_list *list, cl_sym model)
{
	CL_EACH (gpus, *list)
		if (gpus->model == model)
			return gpus;
	CL_PUSH(*list, (struct gpus){ .model = model });
	return &list->at[list->count - 1];
}

/* The devices that jobs name, and in *unnamed how much they take besides. */
static uint64_t
busy_devices(const struct cl_report *report, cl_id node, size_t resource, cl_sum *unnamed)
{
	uint64_t busy = 0;

	CL_EACH (id, report->loads[node].jobs) {
		const struct cl_job *job = &report->view->model->jobs.at[*id];

		for (size_t s = 0; s < job->placement->count; s++) {
			const struct cl_placement_entry *entry = &job->placement->at[s];
			cl_sum use = entry->node == node ? cl_entry_use(report->view, job,
			                                                job->placement, s, resource)
			                                 : 0;

			if (use ||
			    (entry->node == node && job->request->device_resource == CL_NONE))
				busy |= entry->devices;
			*unnamed += entry->devices ? 0 : use;
		}
	}
	return busy;
}

/* Use that names no device is taken to fill the first ones. */
static void
count_resource(const struct cl_report *report, cl_id id, const struct cl_amount *capacity,
               gpu_list *list)
{
	const struct cl_model *model = report->view->model;
	const struct cl_node *node = &model->nodes.at[id];
	int64_t left = capacity->value / CL_UNIT, idle;
	cl_sum unnamed = 0;
	uint64_t busy = busy_devices(report, id, capacity->resource, &unnamed);
	struct gpus *gpus;

	for (size_t i = 0; i < node->devices.count && i < CL_MAX_DEVICES && left > 0; i++) {
		if (node->devices.at[i].resource != capacity->resource)
			continue;
		gpus = entry_for(list, model_of(model, node, &node->devices.at[i]));
		gpus->count++;
		gpus->free += !(busy >> i & 1) && unnamed <= 0;
		unnamed -= busy >> i & 1 ? 0 : CL_UNIT;
		left--;
	}
	if (left <= 0)
		return;
	idle = left - (node->devices.count ? 0 : __builtin_popcountll(busy));
	gpus = entry_for(list, model_of(model, node, NULL));
	gpus->count += left;
	gpus->free += (int64_t)CL_MAX(idle - (CL_MAX(unnamed, 0) + CL_UNIT - 1) / CL_UNIT, 0);
}

/* A GPU is in use if any partition of it is. */
static bool
overlaps(const struct cl_pool_device *device, const struct cl_pool_device *other)
{
	return other && (other == device || CL_ANY(a, device->consumes,
	                                           CL_ANY(b, other->consumes, a->name == b->name)));
}

static bool
is_claimed(const struct cl_report *report, cl_id node, const struct cl_device_pool *pool,
           const struct cl_pool_device *device)
{
	CL_EACH (id, report->loads[node].jobs) {
		const struct cl_job *job = &report->view->model->jobs.at[*id];

		CL_EACH (entry, *job->placement)
			if (entry->node == node && entry->grants &&
			    CL_ANY(grant, *entry->grants,
			           overlaps(device, cl_device_taken((cl_device_pools){ pool, 1 },
			                                            job->request->claims, grant))))
				return true;
	}
	return CL_ANY(other, pool->devices, other->held_by && overlaps(device, other));
}

/* Returns whether the resource is one that claims take. */
static bool
count_claimable(const struct cl_report *report, cl_id id, size_t resource, gpu_list *list)
{
	const struct cl_node *node = &report->view->model->nodes.at[id];
	bool any = false;

	CL_EACH (pool, node->pools)
		CL_EACH (device, pool->devices) {
			if (device->resource != resource)
				continue;
			cl_sym name = cl_product_of(device);
			struct gpus *gpus = entry_for(
				list, name ? name : model_of(report->view->model, node, NULL));

			gpus->count++;
			gpus->free += !is_claimed(report, id, pool, device);
			any = true;
		}
	return any;
}

/* Replaces list with the node's devices, by model. */
static void
count_node(const struct cl_report *report, cl_id id, gpu_list *list)
{
	const struct cl_node *node = &report->view->model->nodes.at[id];

	list->count = 0;
	CL_EACH (amount, node->capacity)
		if (!node->removed && cl_resource_is_device(amount->resource) &&
		    !count_claimable(report, id, amount->resource, list))
			count_resource(report, id, amount, list);
	CL_EACH (gpus, *list)
		if (node->down || node->unschedulable) {
			gpus->closed = gpus->free;
			gpus->free = 0;
		}
}

static void
put_counts(struct cl_table *table, const struct gpus *gpus)
{
	cl_put_count(table, "gpus", CL_FOR_ALL, gpus->count);
	cl_put_count(table, "in_use", CL_FOR_ALL, gpus->count - gpus->free - gpus->closed);
	cl_put_count(table, "free", CL_FOR_ALL, gpus->free);
	cl_put_count(table, "on_closed_nodes", cl_shown_if(gpus->closed), gpus->closed);
}

void
cl_fill_gpus(const struct cl_report *report, struct cl_table *table)
{
	gpu_list list = { 0 };

	for (cl_id id = 0; id < report->view->model->nodes.count; id++) {
		count_node(report, id, &list);
		CL_EACH (gpus, list) {
			cl_row_add(table, CL_KEYS(cl_name(report->view->model->nodes.at[id].name),
			                          cl_name(gpus->model)))
				->weight = (double)gpus->free;
			put_counts(table, gpus);
		}
	}
	table->dull = !CL_ANY(row, table->rows, *row->keys[1]) &&
	              !CL_ANY(job, report->view->model->jobs,
	                      cl_is_placed(job) && (cl_device_request(job->request) % CL_UNIT ||
	                                            job->request->device_memory ||
	                                            job->request->device_profile));
	CL_VEC_FREE(list);
}

void
cl_fill_gpu_models(const struct cl_report *report, struct cl_table *table)
{
	gpu_list list = { 0 }, models = { 0 };

	for (cl_id id = 0; id < report->view->model->nodes.count; id++) {
		count_node(report, id, &list);
		CL_EACH (gpus, list) {
			struct gpus *all = entry_for(&models, gpus->model);

			all->nodes++;
			all->count += gpus->count;
			all->free += gpus->free;
			all->closed += gpus->closed;
			all->most_free = CL_MAX(all->most_free, gpus->free);
		}
	}
	CL_EACH (all, models) {
		cl_row_add(table, CL_KEYS(cl_name(all->model)))->weight = (double)all->count;
		if (!*cl_name(all->model))
			table->rows.at[table->rows.count - 1].label = "unnamed";
		cl_put_count(table, "nodes", CL_FOR_ALL, all->nodes);
		put_counts(table, all);
		cl_put_count(table, "most_free_on_a_node", CL_FOR_ALL, all->most_free);
	}
	table->dull = models.count == 1 && !*cl_name(models.at->model) &&
	              report->view->nodes.count <= CL_ROWS_SHOWN;
	if (report->view->model->nodes.count > CL_ROWS_SHOWN)
		table->note = "--table gpus lists them by node.";
	CL_VEC_FREE(list);
	CL_VEC_FREE(models);
}
