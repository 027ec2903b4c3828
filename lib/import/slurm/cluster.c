/* The cluster record, with Slurm's settings. */
#include "base/json.h"
#include "import/slurm/keys.h"
#include "import/slurm/settings.h"

enum reading {
	AS_TEXT,
	AS_SECONDS,
	AS_MEBIBYTES,
	AS_COUNT,
	AS_RULE /* text, unless it binds none */
};

struct setting {
	int field;
	enum reading reading;
};

static const struct setting of_cluster[] = {
	{ CONFIG_CLUSTER, AS_TEXT },
	{ CONFIG_ENFORCE, AS_TEXT },
	{ CONFIG_MAX_AGE, AS_SECONDS },
	{ CONFIG_HALF_LIFE, AS_SECONDS },
	{ CONFIG_MEMORY_PER_CPU, AS_MEBIBYTES },
	{ CONFIG_MEMORY_PER_NODE, AS_MEBIBYTES },
	{ CONFIG_MEMORY_PER_GPU, AS_MEBIBYTES },
	{ CONFIG_MAX_MEMORY_PER_CPU, AS_MEBIBYTES },
	{ CONFIG_EXEMPT_TIME, AS_SECONDS },
	{ CONFIG_VERSION, AS_TEXT },
	{ CONFIG_TOPOLOGY, AS_TEXT },
	{ CONFIG_LICENSES, AS_TEXT },
};

static const struct setting of_partition[] = {
	{ PARTITION_MAX_TIME, AS_SECONDS },
	{ PARTITION_DEFAULT_TIME, AS_SECONDS },
	{ PARTITION_MEMORY_PER_CPU, AS_MEBIBYTES },
	{ PARTITION_MEMORY_PER_NODE, AS_MEBIBYTES },
	{ PARTITION_MEMORY_PER_GPU, AS_MEBIBYTES },
	{ PARTITION_MAX_MEMORY_PER_CPU, AS_MEBIBYTES },
	{ PARTITION_MAX_MEMORY_PER_NODE, AS_MEBIBYTES },
	{ PARTITION_MAX_NODES, AS_COUNT },
	{ PARTITION_MIN_NODES, AS_COUNT },
	{ PARTITION_ROOT_ONLY, AS_TEXT },
	{ PARTITION_QOS, AS_TEXT },
	{ PARTITION_SHARING, AS_TEXT },
	{ PARTITION_STATE, AS_TEXT },
	{ PARTITION_TOPOLOGY, AS_TEXT },
	{ PARTITION_EXCLUSIVE_TOPOLOGY, AS_RULE },
	{ PARTITION_EXCLUSIVE_USER, AS_RULE },
	{ PARTITION_ALLOW_ACCOUNTS, AS_RULE },
	{ PARTITION_DENY_ACCOUNTS, AS_RULE },
	{ PARTITION_ALLOW_QOS, AS_RULE },
	{ PARTITION_DENY_QOS, AS_RULE },
	{ PARTITION_ALLOW_GROUPS, AS_RULE },
	{ PARTITION_SUBMIT_HOSTS, AS_RULE },
	{ PARTITION_NEEDS_RESERVATION, AS_RULE },
	{ PARTITION_MAX_CPUS, AS_RULE },
	{ PARTITION_MAX_SOCKET_CPUS, AS_RULE },
};

bool
slurm_is_kept_in_seconds(enum slurm_kind kind, int field)
{
	const struct setting *all = kind == SLURM_CONFIG ? of_cluster : of_partition;

	if (kind == SLURM_QOS)
		return field == POLICY_GRACE || field == POLICY_EXEMPT_TIME;
	for (size_t i = 0;
	     i < (kind == SLURM_CONFIG ? CL_COUNT(of_cluster) : CL_COUNT(of_partition)); i++)
		if (all[i].field == field)
			return all[i].reading == AS_SECONDS;
	return false;
}

static const struct {
	const char *flag, *in_json;
} qos_flags[] = {
	{ "DenyOnLimit", "DENY_LIMIT" },
	{ "OverPartQOS", "OVERRIDE_PARTITION_QOS" },
	{ "NoReserve", "NO_RESERVE" },
	{ "PartitionTimeLimit", "PARTITION_TIME_LIMIT" },
	{ "PartitionMaxNodes", "PARTITION_MAXIMUM_NODE" },
	{ "PartitionMinNodes", "PARTITION_MINIMUM_NODE" },
	{ "RequiresReservation", "REQUIRED_RESERVATION" },
	{ "EnforceUsageThreshold", "ENFORCE_USAGE_THRESHOLD" },
	{ "Relative", "RELATIVE" },
};

bool
slurm_has_flag(const struct slurm_row *qos, const char *flag)
{
	const char *flags = slurm_get(qos, POLICY_FLAGS);

	for (size_t i = 0; i < CL_COUNT(qos_flags); i++)
		if (strcmp(qos_flags[i].flag, flag) == 0 &&
		    cl_slurm_item(flags, qos_flags[i].in_json))
			return true;
	return cl_slurm_item(flags, flag) != NULL;
}

/* The key of a row's setting, which lasts. */
static const char *
key_of(const struct slurm_row *row, const char *setting)
{
	const char *scope = row->kind == SLURM_QOS ? "qos" : "partition";

	if (row->kind == SLURM_CONFIG)
		return setting;
	return cl_name(cl_slurm_label(cl_name(cl_slurm_label(scope, cl_name(row->key))), setting));
}

/* The record is written last, and must not undo what a record after Slurm's output has set. */
static bool
is_set_later(const struct slurm_dump *dump, const char *key)
{
	return cl_slurm_text(cl_import_model(dump->import)->cluster.slurm, key) !=
	       cl_slurm_text(dump->settings, key);
}

static void
write_text(const struct slurm_dump *dump, struct cl_text *json, const char *key, const char *text)
{
	if (!is_set_later(dump, key))
		cl_json_string(json, key, text);
}

static void
write_number(const struct slurm_dump *dump, struct cl_text *json, const char *key, double number)
{
	if (!is_set_later(dump, key))
		cl_json_real(json, key, number);
}

static void
write_setting(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row,
              struct setting setting)
{
	const char *text = slurm_get(row, setting.field);
	const char *key = key_of(row, slurm_field_name(row->kind, setting.field));
	int64_t value = 0;

	if (!text || is_set_later(dump, key) ||
	    (setting.reading != AS_TEXT && slurm_is_unlimited(text)))
		return;
	if (setting.reading == AS_RULE && cl_slurm_item("ALL,NO,1.000000", text))
		return;
	if (setting.reading == AS_TEXT || setting.reading == AS_RULE)
		cl_json_string(json, key, text);
	else if (setting.reading == AS_SECONDS && slurm_duration(text, &value))
		cl_json_integer(json, key, value / CL_SECOND);
	else if (setting.reading == AS_MEBIBYTES && slurm_memory(text, &value))
		cl_json_integer(json, key, value / SLURM_MIB);
	else if (setting.reading == AS_COUNT && slurm_count(text, &value))
		cl_json_integer(json, key, value);
	else
		slurm_flag(dump, row, slurm_unreadable(row, setting.field));
}

/* Those settings, and then as text every field from others on. */
static void
write_settings(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row,
               const struct setting *settings, size_t count, int others)
{
	for (size_t i = 0; i < count; i++)
		write_setting(dump, json, row, settings[i]);
	for (int field = others; field < (int)slurm_field_count(row->kind); field++)
		write_setting(dump, json, row, (struct setting){ field, AS_TEXT });
}

/* scontrol prints the cluster's mode for a partition that has none, which must follow a change. */
static void
write_partition_preemption(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row)
{
	const char *mode = slurm_get(row, PARTITION_PREEMPT_MODE),
		   *grace = slurm_get(row, PARTITION_GRACE);
	int field = slurm_field(SLURM_CONFIG, "PreemptMode", strlen("PreemptMode"));

	if (mode && !cl_slurm_item(mode, "CLUSTER_GLOBAL") &&
	    !CL_ANY(config, dump->rows[SLURM_CONFIG],
	            (*config)->field[field] == row->field[PARTITION_PREEMPT_MODE]))
		write_text(dump, json, key_of(row, "PreemptMode"),
		           cl_slurm_item(mode, "DISABLED") ? "OFF" : mode);
	if (grace && strcmp(grace, "0") != 0)
		write_setting(dump, json, row, (struct setting){ PARTITION_GRACE, AS_COUNT });
}

/* Every partition has these two, so that they also show that it exists. */
static void
write_partition(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row)
{
	double both = cl_slurm_number(slurm_get(row, PARTITION_PRIORITY), 1);

	write_number(dump, json, key_of(row, "PriorityJobFactor"),
	             cl_slurm_number(slurm_get(row, PARTITION_JOB_FACTOR), both));
	write_number(dump, json, key_of(row, "PriorityTier"),
	             cl_slurm_number(slurm_get(row, PARTITION_TIER), both));
	write_settings(dump, json, row, of_partition, CL_COUNT(of_partition), PARTITION_OTHERS);
	write_partition_preemption(dump, json, row);
}

static void
write_qos(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row)
{
	struct cl_text flags = { 0 };
	const char *grace = slurm_get(row, POLICY_GRACE);

	write_number(dump, json, key_of(row, "Priority"),
	             cl_slurm_number(slurm_get(row, POLICY_PRIORITY), 0));
	for (size_t i = 0; i < CL_COUNT(qos_flags); i++)
		if (slurm_has_flag(row, qos_flags[i].flag))
			cl_text_printf(&flags, "%s%s", flags.count ? "," : "", qos_flags[i].flag);
	if (flags.count > 0)
		write_text(dump, json, key_of(row, "Flags"), flags.at);
	if (slurm_get(row, POLICY_PREEMPT))
		write_text(dump, json, key_of(row, "Preempt"), slurm_get(row, POLICY_PREEMPT));
	if (slurm_get(row, POLICY_PREEMPT_MODE) &&
	    !cl_slurm_item("cluster,disabled", slurm_get(row, POLICY_PREEMPT_MODE)))
		write_text(dump, json, key_of(row, "PreemptMode"),
		           slurm_get(row, POLICY_PREEMPT_MODE));
	if (grace && grace[strspn(grace, "0:")])
		write_setting(dump, json, row, (struct setting){ POLICY_GRACE, AS_SECONDS });
	write_setting(dump, json, row, (struct setting){ POLICY_EXEMPT_TIME, AS_SECONDS });
	for (int field = POLICY_GROUP_JOBS; field <= POLICY_LIMIT_FACTOR; field++)
		write_setting(dump, json, row, (struct setting){ field, AS_RULE });
	cl_text_free(&flags);
}

/* The members of "slurm", without braces. */
static void
write_all_settings(struct slurm_dump *dump, struct cl_text *json)
{
	cl_sym usual = 0;

	CL_EACH (row, dump->rows[SLURM_CONFIG])
		write_settings(dump, json, *row, of_cluster, CL_COUNT(of_cluster), CONFIG_OTHERS);
	CL_EACH (row, dump->rows[SLURM_PARTITION]) {
		write_partition(dump, json, *row);
		usual = slurm_is_yes(slurm_get(*row, PARTITION_DEFAULT)) ? (*row)->key : usual;
	}
	if (usual)
		write_text(dump, json, "DefaultPartition", cl_name(usual));
	CL_EACH (row, dump->rows[SLURM_QOS])
		write_qos(dump, json, *row);
}

/* Adds the members or items, between those two brackets, unless there are none. Frees them. */
static void
write_unless_empty(struct cl_text *json, const char *key, struct cl_text *inside,
                   const char *brackets)
{
	if (inside->count > 0) {
		cl_json_raw(json, key, brackets, 1);
		cl_text_add(json, inside->at, inside->count);
		cl_text_putc(json, brackets[1]);
	}
	cl_text_free(inside);
}

int
slurm_emit_cluster(struct slurm_dump *dump, const struct slurm_machine *machine, cl_time now,
                   struct cl_origin origin, struct cl_error *err)
{
	struct cl_text json = { 0 }, inside = { 0 };
	struct cl_error unused;
	cl_time boot;

	cl_write_start(&json, "cluster", 0);

	size_t bare = json.count;

	cl_write_time(&json, "now", now);
	if (machine->listed == 0 && machine->nodes.count > 0)
		cl_json_bool(&json, "inferred", true);
	cl_write_syms(&json, "topology", CL_SYMS(machine->levels));
	write_all_settings(dump, &inside);
	CL_EACH (setting, machine->topologies)
		write_text(dump, &inside, cl_name(setting->key), cl_name(setting->value));
	if (!machine->is_past && slurm_config(dump, CONFIG_BOOT_TIME) &&
	    cl_time_parse(slurm_config(dump, CONFIG_BOOT_TIME), dump->import->options.zone, &boot,
	                  &unused) == 0)
		cl_json_integer(&inside, "BOOT_TIME", boot / CL_SECOND);
	if (machine->is_past && dump->rows[SLURM_CONFIG].count > 0)
		cl_json_bool(&inside, "past", true);
	if (machine->is_pooled)
		cl_json_bool(&inside, "pooled", true);
	write_unless_empty(&json, "slurm", &inside, "{}");
	if (json.count > bare)
		return slurm_emit(dump, &json, origin, err);
	cl_text_free(&json);
	return 0;
}
