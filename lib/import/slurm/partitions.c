/* The limits of partitions, and the counts of licenses. */
#include <strings.h>

#include "base/json.h"
#include "import/slurm/keys.h"
#include "import/slurm/settings.h"

/* One limit of a partition, being written. */
struct limit_writer {
	struct slurm_dump *dump;
	const slurm_associations *associations;
	const struct slurm_row *row;
	struct cl_text json;
	struct cl_error *err;
	int status;
};

/* list is that of the accounts or QoS that it lets in or keeps out, or NULL. */
static void
open_limit(struct limit_writer *writer, const char *limit, const char *list)
{
	cl_sym partition = cl_slurm_label("partition", cl_name(writer->row->key));

	cl_write_start(&writer->json, "limit", cl_slurm_label(cl_name(partition), limit));
	cl_json_object(&writer->json, "slurm");
	cl_json_string(&writer->json, "limit", limit);
	if (list)
		cl_json_string(&writer->json, "list", list);
	cl_json_object_end(&writer->json);
}

/* The limit is on the partition's jobs that the selector's text also matches. That is freed. */
static void
close_limit(struct limit_writer *writer, struct cl_text *match)
{
	slurm_select_one(match, "partition", writer->row->key);
	cl_json_string(&writer->json, "match", match->at);
	cl_text_free(match);
	if (writer->status == 0)
		writer->status =
			slurm_emit(writer->dump, &writer->json, writer->row->origin, writer->err);
	cl_text_free(&writer->json);
}

/* A QoS with the flag is let off. */
static void
close_unless_flagged(struct limit_writer *writer, const char *flag)
{
	struct cl_text match = { 0 };
	slurm_names exempt = { 0 };

	CL_EACH (qos, writer->dump->rows[SLURM_QOS])
		if (slurm_has_flag(*qos, flag))
			CL_PUSH(exempt, (*qos)->key);
	slurm_select(&match, "qos", false, &exempt);
	close_limit(writer, &match);
	CL_VEC_FREE(exempt);
}

/* EnforcePartLimits makes sbatch refuse what would otherwise wait for ever. */
static void
write_enforcement(struct limit_writer *writer)
{
	const char *enforce = cl_slurm_text(cl_import_model(writer->dump->import)->cluster.slurm,
	                                    "EnforcePartLimits");

	if (enforce && strcasecmp(enforce, "NO") != 0)
		cl_json_string(&writer->json, "on_exceed", "reject");
}

static void
open_size(struct limit_writer *writer, const char *limit, const char *key, const char *resource,
          cl_qty amount)
{
	open_limit(writer, limit, NULL);
	cl_write_amount(&writer->json, key, resource, amount);
	write_enforcement(writer);
}

/* The cluster's limit holds in a partition that has neither kind of its own. */
static const char *
memory_per_node(const struct limit_writer *writer)
{
	const char *own = slurm_get(writer->row, PARTITION_MAX_MEMORY_PER_NODE);

	if (cl_slurm_number(own, 0) > 0 ||
	    cl_slurm_number(slurm_get(writer->row, PARTITION_MAX_MEMORY_PER_CPU), 0) > 0)
		return own;
	return slurm_config(writer->dump, CONFIG_MAX_MEMORY_PER_NODE);
}

static void
write_node_shares(struct limit_writer *writer)
{
	const char *memory = memory_per_node(writer),
		   *cpus = slurm_get(writer->row, PARTITION_MAX_CPUS);
	struct cl_text match = { 0 };
	int64_t most;

	if (memory && slurm_memory(memory, &most) && most > 0 && most != CL_UNLIMITED) {
		open_size(writer, "MaxMemPerNode", "max_per_node", "memory", most);
		close_limit(writer, &match);
	}
	if (cpus && slurm_count(cpus, &most) && most > 0 && most <= UINT32_MAX) {
		open_size(writer, "MaxCPUsPerNode", "max_per_node", "cpu", most * CL_UNIT);
		cl_write_unmodelled(
			&writer->json,
			cl_internf(
				"MaxCPUsPerNode=%s binds each job, and not all on a node together",
				cpus));
		close_limit(writer, &match);
	}
}

static void
write_sizes(struct limit_writer *writer)
{
	const char *time = slurm_get(writer->row, PARTITION_MAX_TIME),
		   *nodes = slurm_get(writer->row, PARTITION_MAX_NODES),
		   *fewest = slurm_get(writer->row, PARTITION_MIN_NODES);
	int64_t most;

	if (time && slurm_duration(time, &most) && most != CL_FOREVER) {
		open_limit(writer, "MaxTime", NULL);
		cl_json_thousandths(&writer->json, "max_time", most);
		write_enforcement(writer);
		close_unless_flagged(writer, "PartitionTimeLimit");
	}
	if (nodes && slurm_count(nodes, &most) && most <= UINT32_MAX) {
		open_size(writer, "MaxNodes", "max_per_job", "nodes", most * CL_UNIT);
		close_unless_flagged(writer, "PartitionMaxNodes");
	}
	if (fewest && slurm_count(fewest, &most) && most > 1 && most <= UINT32_MAX) {
		open_size(writer, "MinNodes", "min_per_job", "nodes", most * CL_UNIT);
		close_unless_flagged(writer, "PartitionMinNodes");
	}
}

/* No job that matches may start. Those that run already are left alone. doubt may be 0. */
static void
write_ban(struct limit_writer *writer, const char *limit, const char *list, struct cl_text *match,
          cl_sym doubt)
{
	open_limit(writer, limit, list);
	if (doubt)
		cl_write_unmodelled(&writer->json, doubt);
	cl_json_integer(&writer->json, "max_running", 0);
	close_limit(writer, match);
}

/* From version 23.02 on, an account in a partition's list stands for those under it too. */
static void
add_subaccounts(const struct limit_writer *writer, const char *list, slurm_names *names)
{
	CL_EACH (account, *writer->associations) {
		const struct slurm_association *up = account->parent;

		while (up && !cl_slurm_item(list, cl_name(up->row->key)))
			up = up->parent;
		if (up && !account->is_user && !cl_slurm_item(list, cl_name(account->row->key)))
			CL_PUSH(*names, account->row->key);
	}
}

/* An account whose job has started in the partition is under one that it allows. */
static void
add_proven_accounts(const struct limit_writer *writer, slurm_names *names)
{
	for (enum slurm_kind kind = SLURM_JOB; kind <= SLURM_RUN; kind++)
		CL_EACH (job, writer->dump->rows[kind]) {
			const char *nodes = slurm_get(*job, JOB_HOSTS);
			cl_sym account = (*job)->field[JOB_ACCOUNT];

			if ((*job)->field[JOB_PARTITION] == writer->row->key && nodes &&
			    *nodes != '(' && !cl_starts_with(nodes, "None") && *cl_name(account) &&
			    !CL_ANY(name, *names, *name == account))
				CL_PUSH(*names, account);
		}
}

/* The names in one of the partition's lists of accounts or QoS; none if it lets in all. */
static slurm_names
names_listed(const struct limit_writer *writer, int field)
{
	const char *list = slurm_get(writer->row, field);
	slurm_names names = { 0 };

	SLURM_EACH_ITEM (item, list && strcasecmp(list, "ALL") != 0 ? list : NULL)
		CL_PUSH(names, cl_intern(item));
	return names;
}

/* Bans the jobs whose label is among the names, or for a list that allows, is not. Frees them. */
static void
write_access(struct limit_writer *writer, int field, const char *label, slurm_names names,
             cl_sym doubt)
{
	bool allows = field == PARTITION_ALLOW_ACCOUNTS || field == PARTITION_ALLOW_QOS;
	struct cl_text match = { 0 };

	if (!names.count)
		return;
	if (allows)
		slurm_select_one(&match, label, 0);
	slurm_select(&match, label, !allows, &names);
	write_ban(writer, slurm_field_name(SLURM_PARTITION, field), slurm_get(writer->row, field),
	          &match, doubt);
	CL_VEC_FREE(names);
}

static void
write_account_access(struct limit_writer *writer, int field)
{
	slurm_names names = names_listed(writer, field);
	cl_sym doubt = cl_internf("%s covers subaccounts; add: sacctmgr -P show assoc tree",
	                          slurm_field_name(SLURM_PARTITION, field));
	struct cl_text match = { 0 };

	if (!names.count || cl_slurm_number(slurm_config(writer->dump, CONFIG_VERSION), 23) < 23) {
		write_access(writer, field, "account", names, 0);
	} else if (writer->associations->count > 0) {
		add_subaccounts(writer, slurm_get(writer->row, field), &names);
		write_access(writer, field, "account", names, 0);
	} else if (field == PARTITION_ALLOW_ACCOUNTS) {
		add_proven_accounts(writer, &names);
		write_access(writer, field, "account", names, doubt);
	} else {
		write_access(writer, field, "account", names, 0);
		/* The jobs that Slurm lists are taken to have passed. */
		slurm_select_one(&match, "sbatch", 0);
		open_limit(writer, "DenyAccounts/subaccounts", NULL);
		cl_write_unmodelled(&writer->json, doubt);
		close_limit(writer, &match);
	}
}

/* selector is the text of one that narrows the jobs that it bears on, or "". */
static void
write_unmodelled_rule(struct limit_writer *writer, int field, const char *selector)
{
	const char *name = slurm_field_name(SLURM_PARTITION, field);
	struct cl_text match = { 0 };

	cl_text_puts(&match, selector);
	open_limit(writer, name, NULL);
	cl_write_unmodelled(&writer->json,
	                    cl_internf("%s=%s", name, slurm_get(writer->row, field)));
	close_limit(writer, &match);
}

static void
write_unmodelled_rules(struct limit_writer *writer)
{
	const struct slurm_row *row = writer->row;
	const char *sharing = slurm_get(row, PARTITION_SHARING);

	if (sharing && strchr("YyFf", *sharing) && !strstr(sharing, ":1"))
		write_unmodelled_rule(writer, PARTITION_SHARING, "");
	if (slurm_is_yes(slurm_get(row, PARTITION_EXCLUSIVE_USER)))
		write_unmodelled_rule(writer, PARTITION_EXCLUSIVE_USER, "");
	if (cl_slurm_number(slurm_get(row, PARTITION_MAX_SOCKET_CPUS), 0) > 0)
		write_unmodelled_rule(writer, PARTITION_MAX_SOCKET_CPUS, "");
	/* The jobs that Slurm lists have passed these. */
	for (int field = PARTITION_ALLOW_GROUPS; field <= PARTITION_SUBMIT_HOSTS; field++)
		if (slurm_get(row, field) && strcasecmp(slurm_get(row, field), "ALL") != 0)
			write_unmodelled_rule(writer, field, "sbatch");
}

static void
write_partition(struct limit_writer *writer)
{
	const struct slurm_row *row = writer->row;
	const char *state = slurm_get(row, PARTITION_STATE);
	struct cl_text match = { 0 };

	write_sizes(writer);
	write_node_shares(writer);
	if (state && (strncasecmp(state, "DOWN", 4) == 0 || strncasecmp(state, "INACT", 5) == 0))
		write_ban(writer, strncasecmp(state, "DOWN", 4) == 0 ? "DOWN" : "INACTIVE", NULL,
		          &match, 0);
	if (slurm_is_yes(slurm_get(row, PARTITION_NEEDS_RESERVATION))) {
		cl_text_puts(&match, "!reservation");
		write_ban(writer, "ReqResv", NULL, &match, 0);
	}
	write_account_access(writer, PARTITION_ALLOW_ACCOUNTS);
	write_account_access(writer, PARTITION_DENY_ACCOUNTS);
	for (int field = PARTITION_ALLOW_QOS; field <= PARTITION_DENY_QOS; field++)
		write_access(writer, field, "qos", names_listed(writer, field), 0);
	write_unmodelled_rules(writer);
}

int
slurm_emit_partition_limits(struct slurm_dump *dump, const slurm_associations *all,
                            struct cl_error *err)
{
	struct limit_writer writer = { .dump = dump, .associations = all, .err = err };

	CL_EACH (row, dump->rows[SLURM_PARTITION]) {
		writer.row = *row;
		write_partition(&writer);
	}
	return writer.status;
}

/* row is the license's own, or the configuration. */
static int
emit_license(struct slurm_dump *dump, size_t resource, cl_qty total, const struct slurm_row *row,
             struct cl_error *err)
{
	const struct slurm_row *own = row->kind == SLURM_LICENSE ? row : NULL;
	/* Of a remote license: the part of the cluster's total that others are using. */
	int64_t deficit = (int64_t)cl_slurm_number(slurm_get(own, LICENSE_DEFICIT), 0);
	struct cl_text json = { 0 };

	if (cl_model_find(cl_import_model(dump->import), CL_KIND_LIMIT,
	                  cl_intern(cl_resource_name(resource))) != CL_NONE)
		return 0;
	cl_write_start(&json, "limit", cl_intern(cl_resource_name(resource)));
	deficit = CL_MAX(CL_MIN(deficit, total / CL_UNIT), 0);
	cl_write_amount(&json, "max", cl_resource_name(resource), total - deficit * CL_UNIT);
	if (slurm_get(own, LICENSE_NODES))
		cl_write_unmodelled(&json, cl_intern("it is counted for groups of nodes apart"));
	cl_json_object(&json, "slurm");
	cl_json_string(&json, "limit", "Licenses");
	if (deficit > 0)
		cl_json_integer(&json, "LastDeficit", deficit);
	cl_json_object_end(&json);
	return slurm_emit(dump, &json, row->origin, err);
}

int
slurm_emit_licenses(struct slurm_dump *dump, struct cl_error *err)
{
	struct slurm_row *config = slurm_find(dump, SLURM_CONFIG, 0);
	cl_amounts configured = { 0 };

	CL_EACH (row, dump->rows[SLURM_LICENSE]) {
		cl_id resource =
			slurm_resource(cl_name(cl_slurm_label("license", cl_name((*row)->key))));
		int64_t total;

		if (resource == CL_NONE ||
		    !slurm_count(cl_name((*row)->field[LICENSE_TOTAL]), &total))
			slurm_drop(dump, *row, slurm_unreadable(*row, LICENSE_TOTAL));
		else if (emit_license(dump, resource, total * CL_UNIT, *row, err) < 0)
			return -1;
	}
	if (!slurm_licenses(slurm_get(config, CONFIG_LICENSES), &configured))
		slurm_flag(dump, config, slurm_unreadable(config, CONFIG_LICENSES));
	CL_EACH (license, configured)
		if (emit_license(dump, license->resource, license->value, config, err) < 0)
			return -1;
	return 0;
}
