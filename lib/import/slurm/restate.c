#include "import/slurm/restate.h"

#include "import/slurm/keys.h"
#include "import/slurm/owner.h"
#include "import/slurm/settings.h"

const char *
slurm_setting_value(const struct cl_model *model, const struct slurm_setting *setting)
{
	const char *key = slurm_field_name(setting->kind, setting->field);
	const char *value =
		setting->name
			? cl_slurm_setting(model, setting->kind == SLURM_QOS ? "qos" : "partition",
	                                   setting->name, key)
			: cl_slurm_text(model->cluster.slurm, key);

	if (setting->kind == SLURM_PARTITION && setting->field == PARTITION_DEFAULT)
		return cl_slurm_item(cl_slurm_text(model->cluster.slurm, "DefaultPartition"),
		                     cl_name(setting->name))
		               ? "YES"
		               : "";
	if (value && slurm_is_kept_in_seconds(setting->kind, setting->field)) {
		long long seconds = (long long)cl_slurm_number(value, 0);

		return cl_name(cl_internf("%lld:%02lld", seconds / 60, seconds % 60));
	}
	return value ? value : "";
}

/* Whether Slurm unsets the other field when the change is made. */
static bool
displaces(const struct slurm_setting *change, const struct slurm_setting *other)
{
	static const char *const pairs[][2] = {
		{ "DefMemPerCPU", "DefMemPerNode" }, { "DefMemPerNode", "DefMemPerCPU" },
		{ "MaxMemPerCPU", "MaxMemPerNode" }, { "MaxMemPerNode", "MaxMemPerCPU" },
		{ "AllowAccounts", "DenyAccounts" }, { "AllowQos", "DenyQos" },
		{ "Priority", "PriorityTier" },      { "Priority", "PriorityJobFactor" },
		{ "Exclusive", "ExclusiveUser" },    { "Exclusive", "ExclusiveTopo" },
		{ "Exclusive", "OverSubscribe" },
	};
	const char *key = slurm_field_name(change->kind, change->field);

	if (change->name != other->name)
		return change->kind == SLURM_PARTITION && change->field == PARTITION_DEFAULT &&
		       other->field == PARTITION_DEFAULT && slurm_is_yes(change->value);
	for (size_t i = 0; i < CL_COUNT(pairs); i++)
		if (!strcmp(key, pairs[i][0]) &&
		    !strcmp(slurm_field_name(other->kind, other->field), pairs[i][1]))
			return *change->value && !cl_slurm_item("ALL,UNLIMITED", change->value);
	return false;
}

/* A QoS is a row of a table. The others are lines of slurm.conf. */
static void
print_row(const struct cl_model *model, const struct slurm_setting *change,
          struct slurm_setting own, struct cl_text *out)
{
	bool is_like = change && change->kind == own.kind;

	if (own.name)
		cl_text_printf(out, "%s%s",
		               own.kind == SLURM_QOS ? "" : "PartitionName=", cl_name(own.name));
	for (own.field = own.kind == SLURM_QOS ? POLICY_PRIORITY : own.name != 0;
	     own.field < (int)slurm_field_count(own.kind); own.field++) {
		const char *value =
			is_like && change->name == own.name && change->field == own.field
				? change->value
			: is_like && displaces(change, &own) ? ""
							     : slurm_setting_value(model, &own);

		if (own.kind == SLURM_QOS)
			cl_text_printf(out, "|%s", value);
		else if (*value)
			cl_text_printf(out, own.name ? " %s=%s" : "%s=%s\n",
			               slurm_field_name(own.kind, own.field), value);
	}
	cl_text_putc(out, '\n');
}

/* Those that have a setting called mark, which all do, and a new one that the change names. */
static void
print_rows(const struct cl_model *model, const struct slurm_setting *change, enum slurm_kind kind,
           const char *mark, struct cl_text *out)
{
	const char *scope = kind == SLURM_QOS ? "qos/" : "partition/";
	bool is_new = change && change->kind == kind;

	CL_EACH (setting, model->cluster.slurm) {
		const char *path = cl_name(setting->key), *key = strrchr(path, '/');

		if (!cl_starts_with(path, scope) || strcmp(key + 1, mark) != 0 ||
		    key < path + strlen(scope))
			continue;
		path += strlen(scope);

		cl_sym name = cl_intern_bytes(path, (size_t)(key - path));

		print_row(model, change, (struct slurm_setting){ .kind = kind, .name = name }, out);
		is_new = is_new && name != change->name;
	}
	if (is_new)
		print_row(model, change, *change, out);
}

static void
print_header(const char *start, int first, struct cl_text *out)
{
	cl_text_puts(out, start);
	for (int field = first; field < (int)slurm_field_count(SLURM_QOS); field++)
		cl_text_printf(out, "|%s", slurm_field_name(SLURM_QOS, field));
	cl_text_putc(out, '\n');
}

/* The tenant's name is "ACCOUNT", "ACCOUNT/USER" or "ACCOUNT/USER/PARTITION". */
static void
print_association(const struct cl_model *model, const struct cl_tenant *tenant, struct cl_text *out)
{
	const char *user = cl_slurm_text(tenant->slurm, "user"), *name = cl_name(tenant->name);
	const char *parent =
		tenant->parent == CL_NONE ? "" : cl_name(model->tenants.at[tenant->parent].name);
	const char *usage = cl_slurm_text(tenant->slurm, "RawUsage");
	size_t size = user ? strlen(parent) + strlen(user) + 2 : 0;

	if (user)
		cl_text_printf(out, "%s|%s|%s|", parent, user,
		               strlen(name) > size ? name + size : "");
	else
		cl_text_printf(out, "%s|||%s", name, parent);
	cl_text_printf(out, "|%s", usage ? usage : "");
	for (int field = POLICY_GROUP_JOBS; field < (int)slurm_field_count(SLURM_QOS); field++) {
		const char *value =
			cl_slurm_text(tenant->slurm, slurm_field_name(SLURM_QOS, field));

		cl_text_printf(out, "|%s", value ? value : "");
	}
	cl_text_putc(out, '\n');
}

void
slurm_restate(const struct cl_model *model, const struct slurm_setting *change, struct cl_text *out)
{
	print_row(model, change, (struct slurm_setting){ .kind = SLURM_CONFIG }, out);
	print_rows(model, change, SLURM_PARTITION, "PriorityTier", out);
	print_header("Name", POLICY_PRIORITY, out);
	print_rows(model, change, SLURM_QOS, "Priority", out);
	print_header("Account|User|Partition|ParentName|RawUsage", POLICY_GROUP_JOBS, out);
	CL_EACH (tenant, model->tenants)
		print_association(model, tenant, out);
}

bool
slurm_is_logged(const struct cl_job *job)
{
	return cl_is_waiting(job) && job->extra->observed &&
	       job->extra->observed->start != CL_UNSET;
}

/* What it asked for before that was rounded up to whole cores or nodes, and its size since. */
static struct slurm_request
request_of(const struct cl_job *job)
{
	cl_labels keys = job->extra->slurm;
	const char *asked = cl_slurm_text(keys, "asked"), *list = cl_slurm_text(keys, "partitions");
	struct slurm_request request = {
		.partitions = list ? list : cl_name(cl_slurm_job_label(job, "partition")),
		.nodes = cl_slurm_job_nodes(job),
		.max_nodes = job->constraints->max_per_node || job->tasks == 1 ? job->tasks : 0,
		.charges = job->request->charges,
		.memory_per_cpu = cl_slurm_text(keys, "memory_per_cpu"),
		.exclusive = job->constraints->exclusive,
		.slurm = cl_labels_with(cl_labels_with(keys, cl_intern("nodes"), 0),
		                        cl_intern("asked"), 0),
	};

	CL_EACH (amount, job->request->requests)
		slurm_raise(&request.total, amount->resource,
		            cl_slurm_job_total(job, amount->resource));
	CL_EACH (amount, job->request->node_requests)
		slurm_raise(&request.total, amount->resource,
		            cl_slurm_job_total(job, amount->resource));
	if (asked) {
		bool has_memory = cl_amount_or(request.total, CL_MEMORY, 0) > 0;

		request.total = (cl_amounts){ 0 };
		slurm_tres(asked, &request.total);
		request.all_memory = has_memory && cl_amount_or(request.total, CL_MEMORY, 0) == 0;
	}
	return request;
}

/* The labels of the QoS that it counts in are made afresh. */
static const struct cl_owner *
restate_owner(const struct cl_model *model, const struct cl_job *job)
{
	struct cl_owner owner = *job->owner;

	CL_EACH (label, job->owner->labels)
		if (cl_starts_with(cl_name(label->key), "qos/"))
			owner.labels = cl_labels_with(owner.labels, label->key, 0);
	owner.labels = cl_slurm_owner_in(model, owner, cl_slurm_job_label(job, "partition"),
	                                 cl_slurm_job_label(job, "qos"))
	                       ->labels;
	return cl_owner_share(owner);
}

static cl_labels
with_key_of(cl_labels keys, cl_labels other, const char *key)
{
	return cl_labels_with(keys, cl_intern(key), cl_label_value(other, cl_intern(key)));
}

void
slurm_restate_job(struct slurm_request_builder *builder, struct cl_job *job)
{
	job->owner = restate_owner(builder->model, job);
	if (!cl_is_waiting(job))
		return;

	struct slurm_request request = request_of(job);
	struct cl_constraints constraints = *job->constraints;
	struct cl_lifecycle lifecycle = *job->lifecycle;
	struct cl_job built = cl_job_default(job->name);
	cl_labels keys = job->extra->slurm;

	built.constraints = job->constraints;
	if (!slurm_build_job(builder, &request, &built))
		return;
	if (cl_slurm_text(keys, "asked") || built.constraints->exclusive != constraints.exclusive) {
		job->request = built.request;
		job->tasks = built.tasks;
		job->min = built.min;
		constraints.exclusive = built.constraints->exclusive;
		constraints.max_per_node = built.constraints->max_per_node;
		keys = with_key_of(with_key_of(keys, request.slurm, "asked"), request.slurm,
		                   "nodes");
	}
	/* A log's jobs are not confined, since their sizes are those that they were given. */
	if (!slurm_is_logged(job))
		constraints.within = built.constraints->within;
	keys = with_key_of(keys, request.slurm, "topology");
	CL_EACH (rule, request.unmodelled)
		if (cl_starts_with(cl_name(*rule), "--"))
			lifecycle.unmodelled = cl_syms_with(lifecycle.unmodelled, *rule);
	job->constraints = cl_constraints_share(constraints);
	job->lifecycle = cl_lifecycle_share(lifecycle);
	if (keys.at != job->extra->slurm.at)
		cl_job_extra(builder->model, job)->slurm = keys;
}
