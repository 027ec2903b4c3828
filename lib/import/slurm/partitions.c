/* The limits of partitions, and the counts of licenses. */
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "import/slurm/constraint.h"
#include "import/slurm/settings.h"
#include "model/slurm.h"

/* One limit of a partition, being written. */
struct draft {
	struct slurm_dump *dump;
	const slurm_associations *associations;
	const struct slurm_row *row;
	struct cl_text json;
	struct cl_error *err;
	int status;
};

/* list is that of the accounts or QoS that it lets in or keeps out, or NULL. */
static void
open_limit(struct draft *draft, const char *limit, const char *list)
{
	cl_sym partition = cl_slurm_label("partition", cl_name(draft->row->key));

	slurm_open_record(&draft->json, "limit",
	                  cl_name(cl_slurm_label(cl_name(partition), limit)));
	cl_json_object(&draft->json, "slurm");
	cl_json_string(&draft->json, "limit", limit);
	if (list)
		cl_json_string(&draft->json, "list", list);
	cl_json_object_end(&draft->json);
}

/* The limit is on the partition's jobs that the selector's text also matches. That is freed. */
static void
close_limit(struct draft *draft, struct cl_text *match)
{
	slurm_select_one(match, "partition", draft->row->key);
	cl_json_string(&draft->json, "match", match->at);
	cl_text_free(match);
	if (draft->status == 0)
		draft->status =
			slurm_emit(draft->dump, &draft->json, draft->row->origin, draft->err);
	cl_text_free(&draft->json);
}

/* A QoS with the flag is let off. */
static void
close_unless_flagged(struct draft *draft, const char *flag)
{
	struct cl_text match = { 0 };
	slurm_names exempt = { 0 };

	CL_EACH (qos, draft->dump->rows[SLURM_QOS])
		if (slurm_has_flag(*qos, flag))
			CL_PUSH(exempt, (*qos)->key);
	slurm_select(&match, "qos", false, &exempt);
	close_limit(draft, &match);
	CL_VEC_FREE(exempt);
}

/* EnforcePartLimits makes sbatch refuse what would otherwise wait for ever. */
static void
write_enforcement(struct draft *draft)
{
	const char *enforce = cl_slurm_text(cl_import_model(draft->dump->import)->cluster.slurm,
	                                    "EnforcePartLimits");

	if (enforce && strcasecmp(enforce, "NO") != 0)
		cl_json_string(&draft->json, "on_exceed", "reject");
}

static void
open_size(struct draft *draft, const char *limit, const char *key, const char *resource,
          cl_qty amount)
{
	open_limit(draft, limit, NULL);
	cl_json_object(&draft->json, key);
	cl_json_thousandths(&draft->json, resource, amount);
	cl_json_object_end(&draft->json);
	write_enforcement(draft);
}

/* The cluster's limit holds in a partition that has neither kind of its own. */
static const char *
memory_per_node(const struct draft *draft)
{
	const char *own = slurm_get(draft->row, PARTITION_MAX_MEMORY_PER_NODE);

	if (cl_slurm_number(own, 0) > 0 ||
	    cl_slurm_number(slurm_get(draft->row, PARTITION_MAX_MEMORY_PER_CPU), 0) > 0)
		return own;
	return slurm_config(draft->dump, CONFIG_MAX_MEMORY_PER_NODE);
}

static void
write_node_shares(struct draft *draft)
{
	const char *memory = memory_per_node(draft),
		   *cpus = slurm_get(draft->row, PARTITION_MAX_CPUS);
	struct cl_text match = { 0 };
	int64_t most;

	if (memory && slurm_memory(memory, &most) && most > 0 && most != CL_UNLIMITED) {
		open_size(draft, "MaxMemPerNode", "max_per_node", "memory", most);
		close_limit(draft, &match);
	}
	if (cpus && slurm_count(cpus, &most) && most > 0 && most <= UINT32_MAX) {
		open_size(draft, "MaxCPUsPerNode", "max_per_node", "cpu", most * CL_UNIT);
		slurm_write_unmodelled(
			&draft->json,
			"MaxCPUsPerNode=%s binds each job, and not all on a node together", cpus);
		close_limit(draft, &match);
	}
}

static void
write_sizes(struct draft *draft)
{
	const char *time = slurm_get(draft->row, PARTITION_MAX_TIME),
		   *nodes = slurm_get(draft->row, PARTITION_MAX_NODES),
		   *fewest = slurm_get(draft->row, PARTITION_MIN_NODES);
	int64_t most;

	if (time && slurm_duration(time, &most) && most != CL_FOREVER) {
		open_limit(draft, "MaxTime", NULL);
		cl_json_thousandths(&draft->json, "max_time", most);
		write_enforcement(draft);
		close_unless_flagged(draft, "PartitionTimeLimit");
	}
	if (nodes && slurm_count(nodes, &most) && most <= UINT32_MAX) {
		open_size(draft, "MaxNodes", "max_per_job", "nodes", most * CL_UNIT);
		close_unless_flagged(draft, "PartitionMaxNodes");
	}
	if (fewest && slurm_count(fewest, &most) && most > 1 && most <= UINT32_MAX) {
		open_size(draft, "MinNodes", "min_per_job", "nodes", most * CL_UNIT);
		close_unless_flagged(draft, "PartitionMinNodes");
	}
}

/* No job that matches may start. Those that run already are left alone. */
static void
write_ban(struct draft *draft, const char *limit, const char *list, struct cl_text *match)
{
	open_limit(draft, limit, list);
	cl_json_integer(&draft->json, "max_running", 0);
	close_limit(draft, match);
}

/* From version 23.02 on, an account in a partition's list stands for those under it too. */
static void
add_subaccounts(const struct draft *draft, const char *list, slurm_names *names)
{
	if (cl_slurm_number(slurm_config(draft->dump, CONFIG_VERSION), 23) < 23)
		return;
	CL_EACH (account, *draft->associations) {
		const struct slurm_association *up = account->parent;

		while (up && !cl_slurm_item(list, cl_name(up->row->key)))
			up = up->parent;
		if (up && !account->is_user && !cl_slurm_item(list, cl_name(account->row->key)))
			CL_PUSH(*names, account->row->key);
	}
}

static void
write_access(struct draft *draft, int field, const char *label, bool allows)
{
	const char *list = slurm_get(draft->row, field);
	struct cl_text match = { 0 };
	slurm_names names = { 0 };

	if (!list || strcasecmp(list, "ALL") == 0)
		return;
	SLURM_EACH_ITEM (name, list)
		CL_PUSH(names, cl_intern(name));
	if (strcmp(label, "account") == 0)
		add_subaccounts(draft, list, &names);
	if (allows)
		slurm_select_one(&match, label, 0);
	slurm_select(&match, label, !allows, &names);
	write_ban(draft, slurm_field_name(SLURM_PARTITION, field), list, &match);
	CL_VEC_FREE(names);
}

/* selector is the text of one that narrows the jobs that it bears on, or "". */
static void
write_gap(struct draft *draft, int field, const char *selector)
{
	const char *name = slurm_field_name(SLURM_PARTITION, field);
	struct cl_text match = { 0 };

	cl_text_puts(&match, selector);
	open_limit(draft, name, NULL);
	slurm_write_unmodelled(&draft->json, "%s=%s", name, slurm_get(draft->row, field));
	close_limit(draft, &match);
}

static void
write_gaps(struct draft *draft)
{
	const struct slurm_row *row = draft->row;
	const char *sharing = slurm_get(row, PARTITION_SHARING);

	if (sharing && strchr("YyFf", *sharing) && !strstr(sharing, ":1"))
		write_gap(draft, PARTITION_SHARING, "");
	if (slurm_is_yes(slurm_get(row, PARTITION_EXCLUSIVE_USER)))
		write_gap(draft, PARTITION_EXCLUSIVE_USER, "");
	if (slurm_is_yes(slurm_get(row, PARTITION_EXCLUSIVE_TOPOLOGY)))
		write_gap(draft, PARTITION_EXCLUSIVE_TOPOLOGY, "");
	if (cl_slurm_number(slurm_get(row, PARTITION_MAX_SOCKET_CPUS), 0) > 0)
		write_gap(draft, PARTITION_MAX_SOCKET_CPUS, "");
	/* The jobs that Slurm lists have passed these. */
	for (int field = PARTITION_ALLOW_GROUPS; field <= PARTITION_SUBMIT_HOSTS; field++)
		if (slurm_get(row, field) && strcasecmp(slurm_get(row, field), "ALL") != 0)
			write_gap(draft, field, "sbatch");
}

static void
write_partition(struct draft *draft)
{
	const struct slurm_row *row = draft->row;
	const char *state = slurm_get(row, PARTITION_STATE);
	struct cl_text match = { 0 };

	write_sizes(draft);
	write_node_shares(draft);
	if (state && (strncasecmp(state, "DOWN", 4) == 0 || strncasecmp(state, "INACT", 5) == 0))
		write_ban(draft, strncasecmp(state, "DOWN", 4) == 0 ? "DOWN" : "INACTIVE", NULL,
		          &match);
	if (slurm_is_yes(slurm_get(row, PARTITION_NEEDS_RESERVATION))) {
		cl_text_puts(&match, "!reservation");
		write_ban(draft, "ReqResv", NULL, &match);
	}
	write_access(draft, PARTITION_ALLOW_ACCOUNTS, "account", true);
	write_access(draft, PARTITION_DENY_ACCOUNTS, "account", false);
	write_access(draft, PARTITION_ALLOW_QOS, "qos", true);
	write_access(draft, PARTITION_DENY_QOS, "qos", false);
	write_gaps(draft);
}

int
slurm_emit_partition_limits(struct slurm_dump *dump, const slurm_associations *all,
                            struct cl_error *err)
{
	struct draft draft = { .dump = dump, .associations = all, .err = err };

	CL_EACH (row, dump->rows[SLURM_PARTITION]) {
		draft.row = *row;
		write_partition(&draft);
	}
	return draft.status;
}

static int
emit_license(struct slurm_dump *dump, size_t resource, cl_qty total, struct cl_origin origin,
             struct cl_error *err)
{
	struct cl_text json = { 0 };

	if (cl_model_find(cl_import_model(dump->import), CL_KIND_LIMIT,
	                  cl_intern(cl_resource_name(resource))) != CL_NONE)
		return 0;
	slurm_open_record(&json, "limit", cl_resource_name(resource));
	cl_json_object(&json, "max");
	cl_json_thousandths(&json, cl_resource_name(resource), total);
	cl_json_object_end(&json);
	cl_json_object(&json, "slurm");
	cl_json_string(&json, "limit", "Licenses");
	cl_json_object_end(&json);
	return slurm_emit(dump, &json, origin, err);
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
		else if (emit_license(dump, resource, total * CL_UNIT, (*row)->origin, err) < 0)
			return -1;
	}
	if (!slurm_licenses(slurm_get(config, CONFIG_LICENSES), &configured))
		slurm_flag(dump, config, slurm_unreadable(config, CONFIG_LICENSES));
	CL_EACH (license, configured)
		if (emit_license(dump, license->resource, license->value, config->origin, err) < 0)
			return -1;
	return 0;
}
