#include "model/model.h"

const struct cl_cluster cl_blank_cluster = { .now = CL_UNSET };
const struct cl_gang cl_blank_gang = { .min = CL_UNSET };
const struct cl_controller cl_blank_controller = { .replicas = 1,
	                                           .max_surge.value = CL_UNSET,
	                                           .max_unavailable.value = CL_UNSET,
	                                           .min_replicas = CL_UNSET,
	                                           .max_replicas = CL_UNSET };
const struct cl_budget cl_blank_budget = {
	.expected = CL_UNSET,
	.allowed = CL_UNSET,
	.min_available.value = CL_UNSET,
	.max_unavailable.value = CL_UNSET,
};

/* Every table has this layout, and is copied to and from it. */
typedef CL_VEC(char) any_table;

#define TABLE(member)                                                                              \
	{                                                                                          \
		offsetof(struct cl_model, member), sizeof(*((struct cl_model *)0)->member.at)      \
	}

static const struct {
	size_t offset, record_size;
} tables[CL_KINDS] = {
	[CL_KIND_NODE] = TABLE(nodes),
	[CL_KIND_JOB] = TABLE(jobs),
	[CL_KIND_GANG] = TABLE(gangs),
	[CL_KIND_TENANT] = TABLE(tenants),
	[CL_KIND_LIMIT] = TABLE(limits),
	[CL_KIND_RESERVATION] = TABLE(reservations),
	[CL_KIND_BUDGET] = TABLE(budgets),
	[CL_KIND_OFFER] = TABLE(offers),
	[CL_KIND_NODE_POOL] = TABLE(node_pools),
	[CL_KIND_EVENT] = TABLE(events),
	[CL_KIND_MIG_MODEL] = TABLE(mig_models),
	[CL_KIND_CONTROLLER] = TABLE(controllers),
	[CL_KIND_SUMMARY] = TABLE(summaries),
	[CL_KIND_PROFILE] = TABLE(profiles),
	[CL_KIND_DEVICE_POOL] = TABLE(device_pools),
	[CL_KIND_VOLUME] = TABLE(volumes),
};

static any_table
table_of(const struct cl_model *model, enum cl_kind kind)
{
	any_table table;

	memcpy(&table, (const char *)model + tables[kind].offset, sizeof(table));
	return table;
}

void
cl_model_open(struct cl_model *model)
{
	*model = (struct cl_model){ .cluster = cl_blank_cluster };
}

void
cl_model_close(struct cl_model *model)
{
	CL_EACH (gang, model->gangs)
		CL_VEC_FREE(gang->members);
	for (enum cl_kind kind = CL_KIND_NODE; kind < CL_KINDS; kind++) {
		free(table_of(model, kind).at);
		CL_VEC_FREE(model->by_name[kind]);
	}
	cl_arena_free(&model->arena);
	cl_model_open(model);
}

size_t
cl_model_count(const struct cl_model *model, enum cl_kind kind)
{
	return kind == CL_KIND_CLUSTER ? 1 : table_of(model, kind).count;
}

const void *
cl_model_record(const struct cl_model *model, enum cl_kind kind, cl_id id)
{
	if (kind == CL_KIND_CLUSTER)
		return &model->cluster;
	if (kind == CL_KIND_MIG_MODEL)
		return model->mig_models.at[id];
	return table_of(model, kind).at + id * tables[kind].record_size;
}

cl_id
cl_model_find(const struct cl_model *model, enum cl_kind kind, cl_sym name)
{
	const cl_id_vec *ids = &model->by_name[kind];

	return name && name < ids->count ? ids->at[name] - 1 : CL_NONE;
}

static cl_id
append(struct cl_model *model, enum cl_kind kind, cl_sym name, const void *record)
{
	any_table table = table_of(model, kind);
	size_t size = tables[kind].record_size;
	char *outgrown = NULL;

	if (kind != CL_KIND_SUMMARY && cl_model_find(model, kind, name) != CL_NONE)
		return CL_NONE;
	if (table.count == table.room) {
		/* The record may be a row of the table that is about to move. */
		record = outgrown = memcpy(cl_calloc(1, size), record, size);
		table.at = cl_vec_grow(table.at, &table.room, table.count + 1, size);
	}
	memcpy(table.at + table.count++ * size, record, size);
	memcpy((char *)model + tables[kind].offset, &table, sizeof(table));
	free(outgrown);
	if (name >= model->by_name[kind].count)
		CL_EXTEND(model->by_name[kind], (size_t)name + 1024);
	model->by_name[kind].at[name] = (cl_id)table.count;
	return (cl_id)table.count - 1;
}

/* Gives an implied gang or tenant its record. */
static cl_id
declare(struct cl_model *model, enum cl_kind kind, cl_id id, const void *record)
{
	if (kind == CL_KIND_TENANT && model->tenants.at[id].implied) {
		model->tenants.at[id] = *(const struct cl_tenant *)record;
		return id;
	}
	if (kind == CL_KIND_GANG && model->gangs.at[id].implied) {
		cl_id_vec members = model->gangs.at[id].members;

		model->gangs.at[id] = *(const struct cl_gang *)record;
		model->gangs.at[id].members = members;
		return id;
	}
	return CL_NONE;
}

cl_id
cl_model_add(struct cl_model *model, enum cl_kind kind, const void *record)
{
	cl_sym name = *(const cl_sym *)record;

	if (kind == CL_KIND_JOB)
		return cl_model_add_job(model, record);
	if (kind == CL_KIND_MIG_MODEL) {
		const void *kept =
			cl_arena_copy(&model->arena, record, sizeof(struct cl_mig_model));

		return append(model, kind, name, &kept);
	}

	cl_id id = append(model, kind, name, record);

	return id != CL_NONE ? id : declare(model, kind, cl_model_find(model, kind, name), record);
}

cl_id
cl_model_add_node(struct cl_model *model, const struct cl_node *node)
{
	return append(model, CL_KIND_NODE, node->name, node);
}

cl_id
cl_model_add_job(struct cl_model *model, const struct cl_job *given)
{
	cl_id id = append(model, CL_KIND_JOB, given->name, given);

	if (id == CL_NONE)
		return CL_NONE;

	struct cl_job *job = &model->jobs.at[id];

	/* A copy of a job must not see that job's later edits. */
	if (job->owns_extra)
		job->extra = cl_arena_copy(&model->arena, job->extra, sizeof(*job->extra));
	if (job->gang != CL_NONE)
		CL_PUSH(model->gangs.at[job->gang].members, id);
	cl_model_tenant(model, job->owner->tenant);
	return id;
}

cl_id
cl_model_gang(struct cl_model *model, cl_sym name)
{
	cl_id id = cl_model_find(model, CL_KIND_GANG, name);

	if (id != CL_NONE || !name)
		return id;

	struct cl_gang gang = cl_blank_gang;

	gang.name = name;
	gang.implied = true;
	return append(model, CL_KIND_GANG, name, &gang);
}

cl_id
cl_model_tenant(struct cl_model *model, cl_sym name)
{
	cl_id id = cl_model_find(model, CL_KIND_TENANT, name);

	if (id != CL_NONE || !name)
		return id;

	struct cl_tenant tenant = cl_tenant_default(name);

	tenant.implied = true;
	return append(model, CL_KIND_TENANT, name, &tenant);
}

cl_time
cl_model_now(const struct cl_model *model)
{
	cl_time now = model->cluster.now;

	if (now != CL_UNSET)
		return now;
	CL_EACH (job, model->jobs)
		if (!job->removed)
			now = CL_MAX(now, CL_MAX(job->submit, job->start));
	return now == CL_UNSET ? 0 : now;
}

cl_sym
cl_model_alias(const struct cl_model *model, cl_sym name)
{
	cl_sym full = cl_label_value(model->cluster.aliases, name);

	return full ? full : name;
}

const struct cl_mig_model *
cl_model_mig(const struct cl_model *model, cl_sym name)
{
	cl_id id = cl_model_find(model, CL_KIND_MIG_MODEL, name);
	cl_mig_models built_in = cl_mig_built_in();

	if (id != CL_NONE)
		return model->mig_models.at[id];
	return CL_FIND(mig, built_in, mig->name == name);
}

struct cl_extra *
cl_job_extra(struct cl_model *model, struct cl_job *job)
{
	if (!job->owns_extra) {
		job->extra = cl_arena_copy(&model->arena, job->extra, sizeof(*job->extra));
		job->owns_extra = true;
	}
	return (struct cl_extra *)job->extra;
}

const struct cl_placement *
cl_placement_new(struct cl_model *model, const struct cl_placement_entry *entries, size_t count)
{
	if (count == 0)
		return NULL;

	struct cl_placement *placement =
		cl_arena_alloc(&model->arena, sizeof(*placement) + count * sizeof(*entries));

	placement->count = count;
	memcpy(placement->at, entries, count * sizeof(*entries));
	return placement;
}

bool
cl_model_has_node(const struct cl_model *model, cl_sym name)
{
	cl_id id = cl_model_find(model, CL_KIND_NODE, name);

	return id != CL_NONE && !model->nodes.at[id].removed;
}

static int
in_queue_order(const void *a, const void *b, void *model)
{
	return cl_queue_compare(model, *(const cl_id *)a, *(const cl_id *)b);
}

void
cl_sort_in_queue_order(const struct cl_model *model, cl_id_vec *jobs)
{
	cl_sort(jobs->at, jobs->count, sizeof(cl_id), in_queue_order, (void *)model);
}

static int
by_submit(const void *a, const void *b, void *context)
{
	const struct cl_job *jobs = context;

	return CL_COMPARE(jobs[*(const cl_id *)a].submit, jobs[*(const cl_id *)b].submit);
}

void
cl_sort_by_submit(const struct cl_model *model, cl_id_vec *jobs)
{
	cl_sort(jobs->at, jobs->count, sizeof(cl_id), by_submit, model->jobs.at);
}
