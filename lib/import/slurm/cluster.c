/* The cluster record, with Slurm's settings, and the reservations. */
#include <string.h>

#include "base/json.h"
#include "import/slurm/constraint.h"
#include "import/slurm/settings.h"
#include "model/slurm.h"

enum reading { AS_TEXT, AS_SECONDS, AS_MEBIBYTES, AS_COUNT };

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
	{ CONFIG_VERSION, AS_TEXT },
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
};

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

static void
write_setting(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row,
              struct setting setting)
{
	const char *text = slurm_get(row, setting.field);
	const char *key = key_of(row, slurm_field_name(row->kind, setting.field));
	int64_t value = 0;

	if (!text || (setting.reading != AS_TEXT && slurm_is_unlimited(text)))
		return;
	if (setting.reading == AS_TEXT)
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

/* Every partition has these two, so that they also show that it exists. */
static void
write_partition(struct slurm_dump *dump, struct cl_text *json, struct slurm_row *row)
{
	double both = cl_slurm_number(slurm_get(row, PARTITION_PRIORITY), 1);

	cl_json_real(json, key_of(row, "PriorityJobFactor"),
	             cl_slurm_number(slurm_get(row, PARTITION_JOB_FACTOR), both));
	cl_json_real(json, key_of(row, "PriorityTier"),
	             cl_slurm_number(slurm_get(row, PARTITION_TIER), both));
	write_settings(dump, json, row, of_partition, CL_COUNT(of_partition), PARTITION_OTHERS);
}

static void
write_qos(struct cl_text *json, const struct slurm_row *row)
{
	struct cl_text flags = { 0 };

	cl_json_real(json, key_of(row, "Priority"),
	             cl_slurm_number(slurm_get(row, POLICY_PRIORITY), 0));
	for (size_t i = 0; i < CL_COUNT(qos_flags); i++)
		if (slurm_has_flag(row, qos_flags[i].flag))
			cl_text_printf(&flags, "%s%s", flags.count ? "," : "", qos_flags[i].flag);
	if (flags.count > 0)
		cl_json_string(json, key_of(row, "Flags"), flags.at);
	if (slurm_get(row, POLICY_PREEMPT))
		cl_json_string(json, key_of(row, "Preempt"), slurm_get(row, POLICY_PREEMPT));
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
		cl_json_string(json, "DefaultPartition", cl_name(usual));
	CL_EACH (row, dump->rows[SLURM_QOS])
		write_qos(json, *row);
}

/* A reservation's record has no place for what it leaves out, so the cluster's says it. */
static void
write_reservation_gaps(const struct slurm_dump *dump, struct cl_text *json)
{
	static const char *const flags[] = { "HOURLY",    "DAILY",  "WEEKDAY",  "WEEKEND",
		                             "WEEKLY",    "FLEX",   "MAGNETIC", "TIME_FLOAT",
		                             "ANY_NODES", "OVERLAP" };

	CL_EACH (row, dump->rows[SLURM_RESERVATION]) {
		const char *name = cl_name((*row)->key), *own = slurm_get(*row, RESERVATION_FLAGS);

		for (size_t i = 0; i < CL_COUNT(flags); i++)
			if (cl_slurm_item(own, flags[i]))
				cl_json_printf(json, NULL, "reservation %s: Flags=%s", name,
				               flags[i]);
		if (slurm_get(*row, RESERVATION_LICENSES))
			cl_json_printf(json, NULL, "reservation %s: its licenses", name);
		if (slurm_get(*row, RESERVATION_DELAY))
			cl_json_printf(json, NULL, "reservation %s: MaxStartDelay", name);
		if (slurm_get(*row, RESERVATION_CORES))
			cl_json_printf(json, NULL,
			               "reservation %s: it has only some cores, and is given their "
			               "whole nodes",
			               name);
	}
}

static void
write_block_sizes(const struct slurm_machine *machine, struct cl_text *json)
{
	struct cl_text list = { 0 };

	CL_EACH (size, machine->block_sizes)
		cl_text_printf(&list, "%s%lld", list.count ? "," : "", (long long)*size);
	if (list.count > 0)
		cl_json_string(json, "BlockSizes", list.at);
	cl_text_free(&list);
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

	slurm_open_record(&json, "cluster", NULL);

	size_t bare = json.count;

	if (now != CL_UNSET)
		cl_json_thousandths(&json, "now", now);
	if (machine->listed == 0 && machine->nodes.count > 0)
		cl_json_bool(&json, "inferred", true);
	CL_EACH (level, machine->levels)
		cl_json_string(&inside, NULL, cl_name(*level));
	write_unless_empty(&json, "topology", &inside, "[]");
	write_reservation_gaps(dump, &inside);
	write_unless_empty(&json, "unmodelled", &inside, "[]");
	write_all_settings(dump, &inside);
	write_block_sizes(machine, &inside);
	if (machine->is_pooled)
		cl_json_bool(&inside, "pooled", true);
	write_unless_empty(&json, "slurm", &inside, "{}");
	if (json.count > bare)
		return slurm_emit(dump, &json, origin, err);
	cl_text_free(&json);
	return 0;
}

static bool
is_named_by_a_job(const struct slurm_dump *dump, cl_sym reservation)
{
	CL_EACH (row, dump->rows[SLURM_JOB])
		if (cl_slurm_item(slurm_get(*row, JOB_RESERVATION), cl_name(reservation)))
			return true;
	return false;
}

static int
emit_reservation(struct slurm_dump *dump, const struct slurm_row *row, struct cl_span when,
                 struct cl_error *err)
{
	struct cl_text json = { 0 }, selector = { 0 };
	cl_labels slurm = { 0 };

	slurm_open_record(&json, "reservation", cl_name(row->key));
	slurm_select_one(&selector, cl_name(cl_slurm_label("reservation", cl_name(row->key))), 0);
	cl_json_string(&json, "nodes", selector.at);
	cl_json_thousandths(&json, "start", when.start);
	cl_json_thousandths(&json, "end", when.end);
	cl_text_clear(&selector);
	slurm_select_one(&selector, "reservation", row->key);
	if (!cl_slurm_item(slurm_get(row, RESERVATION_FLAGS), "MAINT") ||
	    is_named_by_a_job(dump, row->key))
		cl_json_string(&json, "for", selector.at);
	for (int field = RESERVATION_FLAGS; field <= RESERVATION_GROUPS; field++)
		if (slurm_get(row, field))
			slurm_label(&slurm, slurm_field_name(SLURM_RESERVATION, field), "%s",
			            slurm_get(row, field));
	cl_json_labels(&json, "slurm", slurm);
	cl_text_free(&selector);
	return slurm_emit(dump, &json, row->origin, err);
}

int
slurm_emit_reservations(struct slurm_dump *dump, struct cl_error *err)
{
	const struct cl_zone *zone = cl_import_options(dump->import)->zone;

	CL_EACH (each, dump->rows[SLURM_RESERVATION]) {
		struct slurm_row *row = *each;
		struct cl_error unused;
		struct cl_span when;

		if (cl_time_parse(cl_name(row->field[RESERVATION_START]), zone, &when.start,
		                  &unused) < 0)
			slurm_drop(dump, row, slurm_unreadable(row, RESERVATION_START));
		else if (cl_time_parse(cl_name(row->field[RESERVATION_END]), zone, &when.end,
		                       &unused) < 0 ||
		         when.end <= when.start)
			slurm_drop(dump, row, slurm_unreadable(row, RESERVATION_END));
		else if (!row->field[RESERVATION_NODES])
			slurm_drop(dump, row, slurm_unreadable(row, RESERVATION_NODES));
		else if (emit_reservation(dump, row, when, err) < 0)
			return -1;
	}
	return 0;
}
