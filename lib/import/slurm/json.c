#include "import/slurm/dump.h"
#include "import/slurm/keys.h"
#include "stream/parse.h"

/* How a value becomes the text that the other commands print. */
enum form {
	PLAIN,    /* a list is joined with commas */
	POSITIVE, /* 0 means none */
	LIMIT,    /* null means no limit */
	SECONDS,  /* which text would take for minutes */
	TRES,     /* [{type, name, count}] */
};

/* Ends with a NULL path. Of two paths for a field, the first that has a value wins. */
struct member {
	const char *path;
	int field;
	enum form form;
};

static const struct member job[] = {
	{ "job_id", SLURM_NAME, PLAIN },
	{ "name", JOB_TITLE, PLAIN },
	{ "user_name", JOB_USER, PLAIN },
	{ "user_id", JOB_USER, PLAIN },
	{ "account", JOB_ACCOUNT, PLAIN },
	{ "qos", JOB_QOS, PLAIN },
	{ "partition", JOB_PARTITION, PLAIN },
	{ "job_state", JOB_STATE, PLAIN },
	{ "state_reason", JOB_REASON, PLAIN },
	{ "priority", JOB_PRIORITY, PLAIN },
	{ "nice", JOB_NICE, PLAIN },
	{ "dependency", JOB_DEPENDENCY, PLAIN },
	{ "submit_time", JOB_SUBMIT, POSITIVE },
	{ "eligible_time", JOB_ELIGIBLE, POSITIVE },
	{ "accrue_time", JOB_ACCRUE, POSITIVE },
	{ "start_time", JOB_START, POSITIVE },
	{ "end_time", JOB_END, POSITIVE },
	{ "deadline", JOB_DEADLINE, POSITIVE },
	{ "last_sched_evaluation", JOB_EVALUATED, POSITIVE },
	{ "time_limit", JOB_LIMIT, LIMIT },
	{ "time_minimum", JOB_LEAST_TIME, POSITIVE },
	{ "node_count", JOB_NODES, PLAIN },
	{ "cpus", JOB_CPUS, PLAIN },
	{ "tasks", JOB_TASKS, PLAIN },
	{ "tasks_per_node", JOB_TASKS_PER_NODE, POSITIVE },
	{ "minimum_cpus_per_node", JOB_CPUS_PER_NODE, PLAIN },
	{ "memory_per_cpu", JOB_MEMORY_PER_CPU, POSITIVE },
	{ "memory_per_node", JOB_MEMORY_PER_NODE, PLAIN },
	{ "tres_req_str", JOB_ASKED_TRES, PLAIN },
	{ "tres_alloc_str", JOB_HELD_TRES, PLAIN },
	{ "tres_per_node", JOB_GRES_PER_NODE, PLAIN },
	{ "tres_per_job", JOB_GRES_PER_JOB, PLAIN },
	{ "tres_per_task", JOB_GRES_PER_TASK, PLAIN },
	{ "tres_per_socket", JOB_GRES_PER_SOCKET, PLAIN },
	{ "cpus_per_tres", JOB_CPUS_PER_GRES, PLAIN },
	{ "memory_per_tres", JOB_MEMORY_PER_GRES, PLAIN },
	{ "cpus_per_task", JOB_CPUS_PER_TASK, POSITIVE },
	{ "segment_size", JOB_SEGMENT, POSITIVE },
	{ "minimum_tmp_disk_per_node", JOB_DISK, POSITIVE },
	{ "sockets_per_node", JOB_SOCKETS, POSITIVE },
	{ "burst_buffer", JOB_BUFFER, PLAIN },
	{ "core_spec", JOB_CORE_SPEC, POSITIVE },
	{ "cores_per_socket", JOB_LAYOUT, POSITIVE },
	{ "threads_per_core", JOB_LAYOUT, POSITIVE },
	{ "reboot", JOB_REBOOT, PLAIN },
	{ "nodes", JOB_HOSTS, PLAIN },
	{ "required_nodes", JOB_REQUIRED, PLAIN },
	{ "excluded_nodes", JOB_EXCLUDED, PLAIN },
	{ "features", JOB_FEATURES, PLAIN },
	{ "prefer", JOB_PREFER, PLAIN },
	{ "shared", JOB_SHARING, PLAIN },
	{ "exclusive", JOB_EXCLUSIVE, PLAIN },
	{ "licenses_allocated", JOB_HELD_LICENSES, PLAIN },
	{ "contiguous", JOB_CONTIGUOUS, PLAIN },
	{ "required_switches", JOB_SWITCHES, POSITIVE },
	{ "licenses", JOB_LICENSES, PLAIN },
	{ "resv_name", JOB_RESERVATION, PLAIN },
	{ "requeue", JOB_REQUEUE, PLAIN },
	{ "batch_flag", JOB_BATCH, PLAIN },
	{ "preempt_time", JOB_PREEMPT_TIME, POSITIVE },
	{ "suspend_time", JOB_SUSPEND_TIME, POSITIVE },
	{ "restart_cnt", JOB_RESTARTS, PLAIN },
	{ "array_job_id", JOB_ARRAY, POSITIVE },
	{ "array_task_string", JOB_ARRAY_TASK, PLAIN },
	{ "array_task_id", JOB_ARRAY_TASK, PLAIN },
	{ "array_max_tasks", JOB_THROTTLE, POSITIVE },
	{ "het_job_id", JOB_HET, POSITIVE },
	{ "het_job_offset", JOB_HET_OFFSET, PLAIN },
	{ 0 },
};

static const struct member run[] = {
	{ "job_id", SLURM_NAME, PLAIN },
	{ "name", JOB_TITLE, PLAIN },
	{ "cluster", JOB_CLUSTER, PLAIN },
	{ "user", JOB_USER, PLAIN },
	{ "account", JOB_ACCOUNT, PLAIN },
	{ "qos", JOB_QOS, PLAIN },
	{ "partition", JOB_PARTITION, PLAIN },
	{ "state/current", JOB_STATE, PLAIN },
	{ "state/reason", JOB_REASON, PLAIN },
	{ "priority", JOB_PRIORITY, PLAIN },
	{ "time/submission", JOB_SUBMIT, POSITIVE },
	{ "time/eligible", JOB_ELIGIBLE, POSITIVE },
	{ "time/start", JOB_START, POSITIVE },
	{ "time/end", JOB_END, POSITIVE },
	{ "time/elapsed", JOB_ELAPSED_SECONDS, PLAIN },
	{ "time/limit", JOB_LIMIT, LIMIT },
	{ "allocation_nodes", JOB_NODES, PLAIN },
	{ "required/CPUs", JOB_ASKED_CPUS, PLAIN },
	{ "tres/allocated", JOB_HELD_TRES, TRES },
	{ "tres/requested", JOB_ASKED_TRES, TRES },
	{ "nodes", JOB_HOSTS, PLAIN },
	{ "exclusive", JOB_EXCLUSIVE, PLAIN },
	{ "constraints", JOB_FEATURES, PLAIN },
	{ "licenses", JOB_LICENSES, PLAIN },
	{ "reservation/name", JOB_RESERVATION, POSITIVE },
	{ "array/job_id", JOB_ARRAY, POSITIVE },
	{ "array/task", JOB_ARRAY_TASK, PLAIN },
	{ "array/task_id", JOB_ARRAY_TASK, PLAIN },
	{ "array/limits/max/running/tasks", JOB_THROTTLE, POSITIVE },
	{ "het/job_id", JOB_HET, POSITIVE },
	{ "het/job_offset", JOB_HET_OFFSET, PLAIN },
	{ 0 },
};

static const struct member node[] = {
	{ "name", SLURM_NAME, PLAIN },
	{ "effective_cpus", NODE_EFFECTIVE_CPUS, POSITIVE },
	{ "cpus", NODE_TOTAL_CPUS, PLAIN },
	{ "sockets", NODE_SOCKETS, PLAIN },
	{ "cores", NODE_CORES, PLAIN },
	{ "threads", NODE_THREADS, PLAIN },
	{ "real_memory", NODE_MEMORY, PLAIN },
	{ "specialized_memory", NODE_SPECIAL_MEMORY, PLAIN },
	{ "gres", NODE_GRES, PLAIN },
	{ "features", NODE_FEATURES, PLAIN },
	{ "active_features", NODE_ACTIVE_FEATURES, PLAIN },
	{ "version", NODE_VERSION, PLAIN },
	{ "state", NODE_STATE, PLAIN },
	{ "reason", NODE_REASON, PLAIN },
	{ "weight", NODE_WEIGHT, PLAIN },
	{ "partitions", NODE_PARTITIONS, PLAIN },
	{ "alloc_cpus", NODE_USED_CPUS, PLAIN },
	{ "alloc_memory", NODE_USED_MEMORY, PLAIN },
	{ "gres_used", NODE_USED_GRES, PLAIN },
	{ 0 },
};

/* Newer sinfo prints groups of like nodes, whose use is a sum over the group. */
static const struct member node_group[] = {
	{ "nodes/nodes", SLURM_NAME, PLAIN },
	{ "cpus/minimum", NODE_CPUS, PLAIN },
	{ "memory/minimum", NODE_MEMORY, PLAIN },
	{ "gres/total", NODE_GRES, PLAIN },
	{ "features/total", NODE_FEATURES, PLAIN },
	{ "features/active", NODE_ACTIVE_FEATURES, PLAIN },
	{ "memory/allocated", NODE_USED_MEMORY, PLAIN },
	{ "node/state", NODE_STATE, PLAIN },
	{ "reason/description", NODE_REASON, PLAIN },
	{ "weight/minimum", NODE_WEIGHT, PLAIN },
	{ "partition/name", NODE_PARTITIONS, PLAIN },
	{ "partition/maximums/time", NODE_TIME_LIMIT, LIMIT },
	{ "gres/used", NODE_USED_GRES, PLAIN },
	{ 0 },
};

static const struct member partition[] = {
	{ "name", SLURM_NAME, PLAIN },
	{ "nodes/configured", PARTITION_NODES, PLAIN },
	{ "partition/state", PARTITION_STATE, PLAIN },
	{ "partition/exclusive", PARTITION_EXCLUSIVE, PLAIN },
	{ "partition/oversubscribe", PARTITION_SHARING, PLAIN },
	{ "maximums/time", PARTITION_MAX_TIME, LIMIT },
	{ "defaults/time", PARTITION_DEFAULT_TIME, POSITIVE },
	{ "defaults/partition_memory_per_cpu", PARTITION_MEMORY_PER_CPU, POSITIVE },
	{ "defaults/partition_memory_per_node", PARTITION_MEMORY_PER_NODE, POSITIVE },
	{ "maximums/nodes", PARTITION_MAX_NODES, LIMIT },
	{ "minimums/nodes", PARTITION_MIN_NODES, POSITIVE },
	{ "maximums/cpus_per_node", PARTITION_MAX_CPUS, LIMIT },
	{ "maximums/cpus_per_socket", PARTITION_MAX_SOCKET_CPUS, LIMIT },
	{ "maximums/partition_memory_per_cpu", PARTITION_MAX_MEMORY_PER_CPU, POSITIVE },
	{ "maximums/partition_memory_per_node", PARTITION_MAX_MEMORY_PER_NODE, POSITIVE },
	{ "groups/allowed", PARTITION_ALLOW_GROUPS, PLAIN },
	{ "nodes/allowed_allocation", PARTITION_SUBMIT_HOSTS, PLAIN },
	{ "qos/assigned", PARTITION_QOS, PLAIN },
	{ "qos/allowed", PARTITION_ALLOW_QOS, PLAIN },
	{ "qos/deny", PARTITION_DENY_QOS, PLAIN },
	{ "accounts/allowed", PARTITION_ALLOW_ACCOUNTS, PLAIN },
	{ "accounts/deny", PARTITION_DENY_ACCOUNTS, PLAIN },
	{ "priority/job_factor", PARTITION_JOB_FACTOR, PLAIN },
	{ "priority/tier", PARTITION_TIER, PLAIN },
	{ "preempt_mode", PARTITION_PREEMPT_MODE, PLAIN },
	{ "grace_time", PARTITION_GRACE, PLAIN },
	{ "tres/billing_weights", PARTITION_OTHERS, PLAIN },
	{ 0 },
};

static const struct member reservation[] = {
	{ "name", SLURM_NAME, PLAIN },
	{ "start_time", RESERVATION_START, PLAIN },
	{ "end_time", RESERVATION_END, PLAIN },
	{ "node_list", RESERVATION_NODES, PLAIN },
	{ "flags", RESERVATION_FLAGS, PLAIN },
	{ "users", RESERVATION_USERS, PLAIN },
	{ "accounts", RESERVATION_ACCOUNTS, PLAIN },
	{ "groups", RESERVATION_GROUPS, PLAIN },
	{ "max_start_delay", RESERVATION_DELAY, POSITIVE },
	{ "licenses", RESERVATION_LICENSES, PLAIN },
	{ "tres", RESERVATION_TRES, PLAIN },
	{ 0 },
};

static const struct member license[] = {
	{ "LicenseName", SLURM_NAME, PLAIN }, { "Total", LICENSE_TOTAL, PLAIN },
	{ "Free", LICENSE_FREE, PLAIN },      { "LastDeficit", LICENSE_DEFICIT, PLAIN },
	{ "Nodes", LICENSE_NODES, PLAIN },    { 0 }
};

static const struct member qos[] = {
	{ "name", SLURM_NAME, PLAIN },
	{ "priority", POLICY_PRIORITY, PLAIN },
	{ "flags", POLICY_FLAGS, PLAIN },
	{ "preempt/list", POLICY_PREEMPT, PLAIN },
	{ "preempt/mode", POLICY_PREEMPT_MODE, PLAIN },
	{ "preempt/exempt_time", POLICY_EXEMPT_TIME, SECONDS },
	{ "limits/grace_time", POLICY_GRACE, SECONDS },
	{ "limits/max/active_jobs/count", POLICY_GROUP_JOBS, PLAIN },
	{ "limits/max/jobs/count", POLICY_GROUP_SUBMIT, PLAIN },
	{ "limits/max/tres/total", POLICY_GROUP_TRES, TRES },
	{ "limits/max/tres/minutes/per/qos", POLICY_GROUP_RUN_MINUTES, TRES },
	{ "limits/max/tres/minutes/total", POLICY_GROUP_MINUTES, TRES },
	{ "limits/max/wall_clock/per/qos", POLICY_GROUP_WALL, PLAIN },
	{ "limits/max/jobs/active_jobs/per/user", POLICY_USER_JOBS, PLAIN },
	{ "limits/max/jobs/per/user", POLICY_USER_SUBMIT, PLAIN },
	{ "limits/max/tres/per/user", POLICY_USER_TRES, TRES },
	{ "limits/max/tres/minutes/per/user", POLICY_USER_RUN_MINUTES, TRES },
	{ "limits/max/jobs/active_jobs/per/account", POLICY_ACCOUNT_JOBS, PLAIN },
	{ "limits/max/jobs/per/account", POLICY_ACCOUNT_SUBMIT, PLAIN },
	{ "limits/max/tres/per/account", POLICY_ACCOUNT_TRES, TRES },
	{ "limits/max/tres/minutes/per/account", POLICY_ACCOUNT_RUN_MINUTES, TRES },
	{ "limits/max/tres/per/job", POLICY_JOB_TRES, TRES },
	{ "limits/max/tres/minutes/per/job", POLICY_JOB_MINUTES, TRES },
	{ "limits/max/wall_clock/per/job", POLICY_JOB_WALL, PLAIN },
	{ "limits/max/tres/per/node", POLICY_NODE_TRES, TRES },
	{ "limits/min/tres/per/job", POLICY_MIN_TRES, TRES },
	{ "limits/min/priority_threshold", POLICY_RESERVE_PRIORITY, POSITIVE },
	{ "limits/factor", POLICY_LIMIT_FACTOR, PLAIN },
	{ "usage_factor", POLICY_USAGE_FACTOR, PLAIN },
	{ "usage_threshold", POLICY_USAGE_THRESHOLD, PLAIN },
	{ 0 },
};

static const struct member association[] = {
	{ "account", SLURM_NAME, PLAIN },
	{ "user", POLICY_USER, PLAIN },
	{ "partition", POLICY_PARTITION, PLAIN },
	{ "cluster", POLICY_CLUSTER, PLAIN },
	{ "parent_account", POLICY_PARENT, PLAIN },
	{ "is_default", POLICY_IS_DEFAULT, PLAIN },
	{ "shares_raw", POLICY_SHARES, PLAIN },
	{ "priority", POLICY_PRIORITY, PLAIN },
	{ "qos", POLICY_QOS, PLAIN },
	{ "default/qos", POLICY_DEFAULT_QOS, PLAIN },
	{ "max/jobs/per/count", POLICY_GROUP_JOBS, PLAIN },
	{ "max/jobs/per/submitted", POLICY_GROUP_SUBMIT, PLAIN },
	{ "max/tres/total", POLICY_GROUP_TRES, TRES },
	{ "max/tres/group/active", POLICY_GROUP_RUN_MINUTES, TRES },
	{ "max/tres/group/minutes", POLICY_GROUP_MINUTES, TRES },
	{ "max/per/account/wall_clock", POLICY_GROUP_WALL, PLAIN },
	{ "max/jobs/active", POLICY_USER_JOBS, PLAIN },
	{ "max/jobs/total", POLICY_USER_SUBMIT, PLAIN },
	{ "max/tres/per/job", POLICY_JOB_TRES, TRES },
	{ "max/tres/minutes/per/job", POLICY_JOB_MINUTES, TRES },
	{ "max/jobs/per/wall_clock", POLICY_JOB_WALL, PLAIN },
	{ "max/tres/per/node", POLICY_NODE_TRES, TRES },
	{ 0 },
};

static const struct member share[] = {
	{ "name", SLURM_NAME, PLAIN },
	{ "parent", POLICY_PARENT, PLAIN },
	{ "partition", POLICY_PARTITION, PLAIN },
	{ "cluster", POLICY_CLUSTER, PLAIN },
	{ "shares", POLICY_SHARES, PLAIN },
	{ "usage", POLICY_USAGE, PLAIN },
	{ 0 },
};

/* An item is in the first of these that is its list, and whose sign it has. */
static const struct schema {
	const char *list, *sign;
	enum slurm_kind kind;
	const struct member *members;
} schemas[] = {
	{ "jobs", "job_state", SLURM_JOB, job },
	{ "jobs", "state/current", SLURM_RUN, run },
	{ "nodes", "real_memory", SLURM_NODE, node },
	{ "sinfo", "nodes/nodes", SLURM_NODE, node_group },
	{ "partitions", "nodes/configured", SLURM_PARTITION, partition },
	{ "reservations", "node_list", SLURM_RESERVATION, reservation },
	{ "licenses", "LicenseName", SLURM_LICENSE, license },
	{ "qos", "limits", SLURM_QOS, qos },
	{ "QOS", "limits", SLURM_QOS, qos },
	{ "associations", "shares_raw", SLURM_ASSOCIATION, association },
	{ "shares", "usage", SLURM_ASSOCIATION, share },
};

static const json_t *
value_at(const json_t *value, const char *path)
{
	for (cl_sym key; value && (key = slurm_next_item(&path, "/"));)
		value = json_object_get(value, cl_name(key));
	return value;
}

/* Slurm's marks for "not set" and "infinite" leak into older schemas. */
static bool
is_mark(int64_t number)
{
	return number == UINT32_MAX || number == UINT32_MAX - 1 || number == -1 || number == -2 ||
	       number == INT64_MAX;
}

static void
write_scalar(struct cl_text *text, const json_t *value)
{
	int64_t whole;

	if (json_is_true(json_object_get(value, "set")) &&
	    !json_is_true(json_object_get(value, "infinite")))
		value = json_object_get(value, "number");
	if (json_is_string(value) && strcmp(json_string_value(value), "Infinity") != 0)
		cl_text_puts(text, json_string_value(value));
	else if (cl_json_whole(value, &whole) && !is_mark(whole))
		cl_text_integer(text, whole);
	else if (json_is_real(value) && !cl_json_whole(value, &whole))
		cl_text_printf(text, "%.17g", json_real_value(value));
	else if (json_is_boolean(value))
		cl_text_puts(text, json_is_true(value) ? "yes" : "no");
}

static void
write_tres(struct cl_text *text, const json_t *item)
{
	const char *name = json_string_value(json_object_get(item, "name"));
	int64_t count;

	if (!cl_json_whole(json_object_get(item, "count"), &count) || count < 0 ||
	    count == INT64_MAX)
		return;
	write_scalar(text, json_object_get(item, "type"));
	cl_text_printf(text, "%s%s=%lld", name && *name ? "/" : "", name ? name : "",
	               (long long)count);
}

static void
write_value(struct cl_text *text, const json_t *value, enum form form)
{
	write_scalar(text, value);
	for (size_t i = 0; i < json_array_size(value); i++) {
		if (text->count > 0 && text->at[text->count - 1] != ',')
			cl_text_putc(text, ',');
		if (form == TRES)
			write_tres(text, json_array_get(value, i));
		else
			write_scalar(text, json_array_get(value, i));
	}
	if (form == POSITIVE && strcmp(cl_text_string(text), "0") == 0)
		cl_text_clear(text);
	if (form == SECONDS && text->count > 0 && !slurm_is_unlimited(text->at)) {
		long long seconds = strtoll(text->at, NULL, 10);

		cl_text_clear(text);
		cl_text_printf(text, "%lld:%02lld", seconds / 60, seconds % 60);
	}
	if (form == LIMIT && text->count == 0)
		cl_text_puts(text, "UNLIMITED");
}

/* Puts the value after the field's own text, with a separator between. */
static void
append_value(struct slurm_raw_row *raw, int field, const char *separator, const json_t *value)
{
	struct cl_text more = { 0 };

	write_value(&more, value, POSITIVE);
	if (more.count > 0)
		raw->field[field] =
			cl_internf("%s%s%s", cl_name(raw->field[field]), separator, more.at);
	cl_text_free(&more);
}

static void
read_allocation(struct slurm_raw_row *raw, const json_t *object)
{
	const json_t *nodes = value_at(object, "job_resources/nodes/allocation");
	struct cl_text detail = { 0 };

	nodes = nodes ? nodes : value_at(object, "job_resources/allocated_nodes");
	for (size_t i = 0; i < json_array_size(nodes); i++) {
		const json_t *one = json_array_get(nodes, i), *name = json_object_get(one, "name");
		cl_amounts gres = { 0 };

		slurm_gres(json_string_value(
				   json_array_get(json_object_get(object, "gres_detail"), i)),
		           &gres);
		write_scalar(&detail, name ? name : json_object_get(one, "nodename"));
		cl_text_printf(
			&detail, " %.0f %lld;",
			json_number_value(value_at(one, name ? "cpus/count" : "cpus_used")),
			(long long)(cl_amount_or(gres, cl_resource_find("gpu"), 0) / CL_UNIT));
	}
	if (detail.count > 0)
		slurm_set(raw, JOB_DETAIL, detail.at, detail.count);
	cl_text_free(&detail);
}

/* Older schemas have one number for both settings, whose top bit says that it is for each CPU. */
static void
read_flagged_memory(struct slurm_raw_row *raw, const json_t *value, int per_cpu, int per_node)
{
	int64_t number = json_integer_value(value);
	int field = number < 0 ? per_cpu : per_node;

	if (!is_mark(number) && (number & INT64_MAX) > 0 && !*cl_name(raw->field[field]))
		raw->field[field] = cl_internf("%lld", (long long)(number & INT64_MAX));
}

static bool
has_word(const json_t *object, const char *path, const char *word)
{
	struct cl_text words = { 0 };

	write_value(&words, value_at(object, path), PLAIN);

	bool found = cl_slurm_item(words.at, word);

	cl_text_free(&words);
	return found;
}

static void
read_wishes(struct slurm_raw_row *raw, const json_t *object)
{
	if (*cl_name(raw->field[JOB_SWITCHES]))
		raw->field[JOB_SWITCHES] = cl_internf(
			"%s@0:%.0f", cl_name(raw->field[JOB_SWITCHES]),
			json_number_value(json_object_get(object, "maximum_switch_wait_time")));
	if (has_word(object, "flags", "SPREAD_SEGMENTS"))
		raw->field[JOB_SPREAD_SEGMENTS] = cl_intern("Yes");
	if (has_word(object, "flags", "CONSOLIDATE_SEGMENTS"))
		raw->field[JOB_CONSOLIDATE_SEGMENTS] = cl_intern("Yes");
}

/* For the settings that have no name among the fields. */
static void
set_spelled(struct slurm_raw_row *raw, const char *spelling, const json_t *value, enum form form)
{
	int field = slurm_field(raw->kind, spelling, strlen(spelling));
	struct cl_text text = { 0 };

	write_value(&text, value, form);
	if (field >= 0 && value)
		slurm_set(raw, field, cl_text_string(&text), text.count);
	cl_text_free(&text);
}

/* The value of --exclusive in the job's own part of its command line, or 0. */
static cl_sym
exclusive_option(const struct slurm_raw_row *raw, const char *line)
{
	static const char option[] = " --exclusive";
	long component = strtol(cl_name(raw->field[JOB_HET_OFFSET]), NULL, 10);

	for (; line && component > 0; component--)
		line = (line = strstr(line, " : ")) ? line + 2 : NULL;

	const char *found = line ? strstr(line, option) : NULL;
	const char *end = found ? strstr(line, " : ") : NULL;

	if (!found || (end && end < found))
		return 0;
	found += strlen(option);
	return *found == '=' ? cl_intern_bytes(found + 1, strcspn(found + 1, " "))
	                     : cl_intern("NODE");
}

/* From v0.0.45 on, only a job's nodes or its command line can show that it is exclusive. */
static void
read_exclusive(struct slurm_raw_row *raw, const json_t *object)
{
	const json_t *whole = value_at(object, "job_resources/nodes/whole");
	cl_sym option =
		exclusive_option(raw, json_string_value(json_object_get(object, "submit_line")));

	if (*cl_name(raw->field[JOB_SHARING]) || *cl_name(raw->field[JOB_EXCLUSIVE]))
		return;
	if (cl_slurm_item("topo", cl_name(option)) || (option && !whole))
		raw->field[JOB_EXCLUSIVE] = option;
	else if (json_is_true(whole))
		raw->field[JOB_EXCLUSIVE] = cl_intern("NODE");
}

static void
read_partition(struct slurm_raw_row *raw, const json_t *object)
{
	static const char *const flags[][2] = { { "DEFAULT", "Default" },
		                                { "ROOT_ONLY", "RootOnly" },
		                                { "REQ_RESV", "ReqResv" },
		                                { "LLN", "LLN" } };
	const json_t *shares = value_at(object, "maximums/shares");
	long long jobs = json_integer_value(shares) & INT16_MAX;

	read_flagged_memory(raw, value_at(object, "defaults/memory_per_cpu"),
	                    PARTITION_MEMORY_PER_CPU, PARTITION_MEMORY_PER_NODE);
	read_flagged_memory(raw, value_at(object, "maximums/memory_per_cpu"),
	                    PARTITION_MAX_MEMORY_PER_CPU, PARTITION_MAX_MEMORY_PER_NODE);
	set_spelled(raw, "JobDefaults", value_at(object, "defaults/job"), PLAIN);
	set_spelled(raw, "OverTimeLimit", value_at(object, "maximums/over_time_limit"), PLAIN);
	set_spelled(raw, "Topology", value_at(object, "topology"), PLAIN);
	for (size_t i = 0; i < CL_COUNT(flags) && json_object_get(object, "flags"); i++)
		raw->field[slurm_field(raw->kind, flags[i][1], strlen(flags[i][1]))] =
			cl_intern(has_word(object, "flags", flags[i][0]) ? "YES" : "NO");
	/* Before v0.0.45, OverSubscribe is a count, whose top bit is FORCE. */
	if (shares && !raw->field[PARTITION_SHARING])
		raw->field[PARTITION_SHARING] = json_integer_value(shares) > INT16_MAX
		                                        ? cl_internf("FORCE:%lld", jobs)
		                                : jobs > 1 ? cl_internf("YES:%lld", jobs)
		                                           : cl_intern(jobs ? "NO" : "EXCLUSIVE");
}

/* Joins two members of each item of a list, as the format says. */
static cl_sym
join_pairs(const json_t *list, const char *first, char inside, const char *second, char between)
{
	struct cl_text text = { 0 };

	for (size_t i = 0; i < json_array_size(list); i++) {
		write_scalar(&text, json_object_get(json_array_get(list, i), first));
		cl_text_putc(&text, inside);
		write_scalar(&text, json_object_get(json_array_get(list, i), second));
		cl_text_putc(&text, between);
	}

	cl_sym joined = text.count ? cl_intern_bytes(text.at, text.count - 1) : 0;

	cl_text_free(&text);
	return joined;
}

/* What takes more than one member to say. */
static void
read_rest(const struct schema *schema, const json_t *object, struct slurm_raw_row *raw)
{
	if (schema->members == job) {
		append_value(raw, JOB_NODES, "-", json_object_get(object, "max_nodes"));
		read_wishes(raw, object);
		read_allocation(raw, object);
		read_exclusive(raw, object);
		if (has_word(object, "flags", "SPREAD_JOB"))
			raw->field[JOB_SPREAD] = cl_intern("yes");
	} else if (schema->members == node)
		append_value(raw, NODE_STATE, "+", json_object_get(object, "state_flags"));
	else if (schema->members == node_group) {
		raw->precedence = SLURM_LISTED;
		if (value_at(object, "cpus/allocated"))
			raw->field[NODE_CPU_STATES] =
				cl_internf("%.0f/0/0/%.0f",
			                   json_number_value(value_at(object, "cpus/allocated")),
			                   json_number_value(value_at(object, "cpus/total")));
	} else if (schema->members == partition) {
		read_partition(raw, object);
	} else if (schema->members == reservation) {
		raw->field[RESERVATION_CORES] = join_pairs(
			json_object_get(object, "core_specializations"), "node", ' ', "core", ';');
	} else if (schema->members == share && has_word(object, "type", "USER")) {
		raw->field[POLICY_USER] = raw->field[SLURM_NAME];
		raw->field[SLURM_NAME] = raw->field[POLICY_PARENT];
		raw->field[POLICY_PARENT] = 0;
	}
}

static bool
read_item(struct slurm_dump *dump, const json_t *object, const char *list, struct cl_origin origin)
{
	const struct schema *schema = schemas;
	struct cl_text text = { 0 };

	while (strcmp(schema->list, list) != 0 || !value_at(object, schema->sign))
		if (++schema == schemas + CL_COUNT(schemas))
			return false;

	struct slurm_raw_row raw = { .kind = schema->kind,
		                     .precedence = SLURM_DETAILED,
		                     .origin = origin };

	for (const struct member *member = schema->members; member->path; member++) {
		const json_t *value = value_at(object, member->path);

		if (!value || *cl_name(raw.field[member->field]))
			continue;
		cl_text_clear(&text);
		write_value(&text, value, member->form);
		slurm_set(&raw, member->field, cl_text_string(&text), text.count);
	}
	cl_text_free(&text);
	read_rest(schema, object, &raw);
	if (schema->members == job && has_word(object, "flags", "USING_DEFAULT_PARTITION"))
		dump->usual_partition = raw.field[JOB_PARTITION];
	dump->hides_flags |= schema->members == partition && !json_object_get(object, "flags");
	slurm_add_row(dump, &raw);
	return true;
}

/* With -M, squeue and sinfo print a document for each cluster. */
static bool
is_elsewhere(struct slurm_dump *dump, const json_t *object, struct cl_origin origin)
{
	const char *cluster = json_string_value(json_object_get(object, "cluster"));
	const char *own = slurm_config(dump, CONFIG_CLUSTER);

	if (!cluster || !*cluster ||
	    !(value_at(object, "job_state") || value_at(object, "nodes/nodes")))
		return false;
	if (!dump->listed_cluster)
		dump->listed_cluster = cl_intern(own ? own : cluster);
	if (dump->listed_cluster != cl_intern(cluster))
		slurm_report_elsewhere(dump, origin, cl_intern(cluster));
	return dump->listed_cluster != cl_intern(cluster);
}

/* Each of sinfo's rows has the whole of its partition. */
static bool
read_listed(struct slurm_dump *dump, const json_t *object, const char *list,
            struct cl_origin origin)
{
	const json_t *its =
		strcmp(list, "sinfo") == 0 ? json_object_get(object, "partition") : NULL;

	if (is_elsewhere(dump, object, origin))
		return true;
	if (!read_item(dump, object, list, origin))
		return false;
	if (its && read_item(dump, its, "partitions", origin)) {
		const char *name = json_string_value(json_object_get(its, "name"));
		struct slurm_row *row =
			name ? slurm_find(dump, SLURM_PARTITION, cl_intern(name)) : NULL;

		if (row && row->uncounted > 0)
			row->uncounted--; /* the item is counted with its nodes */
	}
	return true;
}

/* Its MaxMemPerCPU is the text's MaxMemPerNode, and it has no DefMemPerNode. */
static void
read_config(struct slurm_dump *dump, json_t *config, struct cl_origin origin)
{
	struct slurm_raw_row raw = { .kind = SLURM_CONFIG, .origin = origin };
	const char *key;
	json_t *value;

	json_object_foreach (config, key, value) {
		if (!strcmp(key, "MaxMemPerCPU"))
			set_spelled(&raw, "MaxMemPerNode", value, POSITIVE);
		else
			set_spelled(&raw, key, value,
			            !strcmp(key, "PreemptExemptTime") ? SECONDS
			            : !strcmp(key, "DefMemPerCPU")    ? POSITIVE
			                                              : PLAIN);
	}
	if (has_word(config, "PreemptMode", "DISABLED"))
		raw.field[CONFIG_PREEMPT_MODE] = cl_intern("OFF");
	if (!has_word(config, "PriorityFlags", "FAIR_TREE"))
		raw.field[CONFIG_PRIORITY_FLAGS] = cl_internf(
			"NO_FAIR_TREE%s%s", *cl_name(raw.field[CONFIG_PRIORITY_FLAGS]) ? "," : "",
			cl_name(raw.field[CONFIG_PRIORITY_FLAGS]));
	slurm_add_row(dump, &raw);
}

/* What stands beside the lists. */
static void
read_envelope(struct slurm_dump *dump, const json_t *object)
{
	const char *parser = json_string_value(value_at(object, "meta/plugin/data_parser"));
	const char *release = json_string_value(value_at(object, "meta/slurm/release"));
	cl_time printed = json_integer_value(value_at(object, "last_update/number")) % INT32_MAX;
	bool has_jobs = json_object_get(object, "last_backfill");

	if (printed > 0 && (has_jobs || !dump->printed))
		dump->printed = printed * CL_SECOND;
	if (release)
		dump->release = cl_intern(release);
	dump->hides_exclusive |= has_jobs && parser && strcmp(parser, "data_parser/v0.0.45") >= 0;
}

void
slurm_finish_json(struct slurm_dump *dump)
{
	static const char lack[] = "this JSON lacks the flags of partitions, such as Default, LLN "
				   "and PreemptMode; add: scontrol show partitions";
	struct slurm_row *usual = slurm_find(dump, SLURM_PARTITION, dump->usual_partition);
	int lln = slurm_field(SLURM_PARTITION, "LLN", strlen("LLN"));

	if (!dump->hides_flags || CL_ALL(row, dump->rows[SLURM_PARTITION], (*row)->field[lln]))
		return;
	if (usual && !CL_ANY(row, dump->rows[SLURM_PARTITION], (*row)->field[PARTITION_DEFAULT]))
		usual->field[PARTITION_DEFAULT] = cl_intern("YES");
	/* They decide who is preempted, and otherwise only where a job goes. */
	if (cl_slurm_item(slurm_config(dump, CONFIG_PREEMPT_TYPE), "preempt/partition_prio"))
		cl_import_lose(dump->import, dump->rows[SLURM_PARTITION].at[0]->origin, lack);
	else
		cl_warn(dump->import->notes, "%s", lack);
}

bool
slurm_read_json(struct slurm_dump *dump, const json_t *object, const char *list,
                struct cl_origin origin)
{
	bool is_slurms = value_at(object, "meta/plugin") != NULL;

	if (list)
		return read_listed(dump, object, list, origin);
	for (size_t i = 0; i < CL_COUNT(schemas); i++) {
		const char *name = schemas[i].list;
		const json_t *items = strcmp(name, "shares") == 0
		                              ? value_at(object, "shares/shares")
		                              : json_object_get(object, name);

		if (i > 0 && strcmp(name, schemas[i - 1].list) == 0)
			continue;
		for (size_t j = 0; j < json_array_size(items); j++)
			if (read_listed(dump, json_array_get(items, j), name, origin))
				is_slurms = true;
			else if (is_slurms)
				slurm_report(dump, origin,
				             "an item of \"%s\" is in no known schema", name);
	}
	if (is_slurms && json_object_get(object, "slurm_conf"))
		read_config(dump, json_object_get(object, "slurm_conf"), origin);
	if (is_slurms)
		read_envelope(dump, object);
	if (is_slurms && json_array_size(json_object_get(object, "errors")))
		cl_import_lose(dump->import, origin,
		               "Slurm reported errors, so its output may be incomplete");
	return is_slurms;
}
