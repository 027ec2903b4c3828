#include "import/slurm/dump.h"

#include <strings.h>

#include "base/json.h"
#include "import/slurm/keys.h"

void
slurm_set(struct slurm_raw_row *raw, int field, const char *value, size_t size)
{
	static const char *const blanks[] = { "(null)", "N/A",     "n/a",          "None",
		                              "NONE",   "Unknown", "None assigned" };

	for (size_t i = 0; i < CL_COUNT(blanks); i++)
		if (size == strlen(blanks[i]) && memcmp(value, blanks[i], size) == 0)
			size = 0;
	raw->field[field] = cl_intern_bytes(value, size);
}

void
slurm_skip(struct slurm_dump *dump, struct cl_origin origin, const char *reason)
{
	if (!dump->first_report.text[0])
		cl_error_set(&dump->first_report, "%s:%zu: %s", origin.file, origin.line, reason);
	cl_import_skip(dump->import, origin, reason);
}

void
slurm_report(struct slurm_dump *dump, struct cl_origin origin, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *reason = cl_name(cl_vinternf(format, arguments));

	va_end(arguments);
	if (!dump->first_report.text[0])
		cl_error_set(&dump->first_report, "%s:%zu: %s", origin.file, origin.line, reason);
	cl_import_drop(dump->import, origin, reason);
}

void
slurm_flag(struct slurm_dump *dump, struct slurm_row *row, const char *reason)
{
	for (uint32_t i = 0; i < CL_MAX(row->uncounted, 1); i++)
		slurm_report(dump, row->origin, "%s", reason);
	row->uncounted = 0;
}

void
slurm_drop(struct slurm_dump *dump, struct slurm_row *row, const char *reason)
{
	slurm_flag(dump, row, reason);
	row->dropped = true;
	dump->lost_jobs |= row->kind == SLURM_JOB;
}

void
slurm_skip_row(struct slurm_dump *dump, struct slurm_row *row, const char *reason)
{
	for (uint32_t i = 0; i < CL_MAX(row->uncounted, 1); i++)
		slurm_skip(dump, row->origin, reason);
	row->uncounted = 0;
}

const char *
slurm_unreadable(const struct slurm_row *row, int field)
{
	const char *value = cl_name(row->field[field]);
	bool is_time =
		row->kind == SLURM_RESERVATION
			? field <= RESERVATION_END
			: row->kind >= SLURM_JOB && field >= JOB_SUBMIT && field <= JOB_EVALUATED;

	return cl_name(cl_internf("%s is cut%s or cannot be read%s",
	                          slurm_field_name(row->kind, field),
	                          strchr(value, '[') ? ", lists more than 1000000 names," : "",
	                          is_time && strchr(value, ':') && !strchr(value, 'T')
	                                  ? "; run Slurm's commands without SLURM_TIME_FORMAT"
	                                  : ""));
}

struct slurm_row *
slurm_find(const struct slurm_dump *dump, enum slurm_kind kind, cl_sym key)
{
	const uint64_t *index = cl_map_get(&dump->by_key, cl_pair(kind, key));

	return index && *index ? dump->rows[kind].at[*index - 1] : NULL;
}

static const char *
text_of(cl_sym value)
{
	return *cl_name(value) ? cl_name(value) : NULL;
}

const char *
slurm_get(const struct slurm_row *row, int field)
{
	return row ? text_of(row->field[field]) : NULL;
}

const char *
slurm_config(const struct slurm_dump *dump, int field)
{
	return slurm_get(slurm_find(dump, SLURM_CONFIG, 0), field);
}

/* "ACCOUNT", "ACCOUNT/USER" or "ACCOUNT/USER/PARTITION", which is also its tenant's name. */
static cl_sym
association_key(cl_sym account, cl_sym user, cl_sym partition)
{
	if (!text_of(user))
		return account;
	account = cl_internf("%s/%s", cl_name(account), cl_name(user));
	return text_of(partition) ? cl_internf("%s/%s", cl_name(account), cl_name(partition))
	                          : account;
}

static struct slurm_row *
new_row(struct slurm_dump *dump, const struct slurm_raw_row *raw, cl_sym key)
{
	size_t size = sizeof(struct slurm_row) + slurm_field_count(raw->kind) * sizeof(cl_sym);
	struct slurm_row *row = cl_arena_alloc(&dump->arena, (size + 7) / 8 * 8);

	row->origin = raw->origin;
	row->key = key;
	row->kind = (uint8_t)raw->kind;
	return row;
}

static void
merge(struct slurm_row *row, const struct slurm_raw_row *raw)
{
	for (size_t i = 0; i < slurm_field_count(raw->kind); i++) {
		cl_sym old = row->field[i], new = raw->field[i];

		if (!new || (text_of(old) && !text_of(new)))
			continue;
		if (raw->kind == SLURM_NODE && i == NODE_PARTITIONS && text_of(old))
			row->field[i] = cl_slurm_item(cl_name(old), cl_name(new))
			                        ? old
			                        : cl_internf("%s,%s", cl_name(old), cl_name(new));
		else if (!text_of(old) || raw->precedence >= row->precedence)
			row->field[i] = new;
	}
	row->unknown_key = row->unknown_key ? row->unknown_key : raw->unknown_key;
	row->precedence = (uint8_t)CL_MAX(row->precedence, raw->precedence);
}

/* Whether a job's run times show that two outputs were printed over ten minutes apart. */
static bool
is_of_another_time(const struct slurm_row *row, const struct slurm_raw_row *raw)
{
	cl_time old, new;

	return raw->kind == SLURM_JOB && text_of(row->field[JOB_ELAPSED]) &&
	       text_of(raw->field[JOB_ELAPSED]) &&
	       slurm_duration(cl_name(row->field[JOB_ELAPSED]), &old) &&
	       slurm_duration(cl_name(raw->field[JOB_ELAPSED]), &new) &&
	       CL_MAX(old, new) - CL_MIN(old, new) > 600 * CL_SECOND;
}

static struct slurm_row *
store(struct slurm_dump *dump, const struct slurm_raw_row *raw, cl_sym key)
{
	uint64_t *index = cl_map_put(&dump->by_key, cl_pair(raw->kind, key));

	if (!*index) {
		CL_PUSH(dump->rows[raw->kind], new_row(dump, raw, key));
		*index = dump->rows[raw->kind].count;
	}
	struct slurm_row *row = dump->rows[raw->kind].at[*index - 1];

	if (is_of_another_time(row, raw))
		cl_import_lose(
			dump->import, raw->origin,
			"the job is shown twice, at different times; give one dump, or two to "
			"clreport --compare");
	merge(row, raw);
	return row;
}

/* CL_FOREVER for a run that has not begun, or whose time cannot be read. */
static cl_time
run_start(const struct slurm_dump *dump, const cl_sym *field)
{
	const struct cl_zone *zone = dump->import->options.zone;
	struct cl_error unused;
	cl_time time;

	return cl_time_parse(cl_name(field[JOB_START]), zone, &time, &unused) < 0 ? CL_FOREVER
	                                                                          : time;
}

/* A requeued job has a row for each run. The latest is stored, and leads to the others. */
static struct slurm_row *
store_run(struct slurm_dump *dump, const struct slurm_raw_row *raw, cl_sym key)
{
	const uint64_t *index = cl_map_get(&dump->by_key, cl_pair(SLURM_RUN, key));

	if (!index || !raw->field[JOB_START])
		return store(dump, raw, key);

	struct slurm_row **link = &dump->rows[SLURM_RUN].at[*index - 1];
	cl_time start = run_start(dump, raw->field);

	if (!(*link)->field[JOB_START])
		return store(dump, raw, key);
	while (*link && run_start(dump, (*link)->field) > start)
		link = &(*link)->earlier;
	if (!*link || run_start(dump, (*link)->field) != start) {
		struct slurm_row *row = new_row(dump, raw, key);

		row->earlier = *link;
		*link = row;
	}
	merge(*link, raw);
	return *link;
}

void
slurm_infer_version(struct slurm_dump *dump)
{
	struct slurm_raw_row raw = { .kind = SLURM_CONFIG, .origin = { "slurm", 1 } };
	cl_sym version = dump->release;

	CL_EACH (node, dump->rows[SLURM_NODE])
		if (cl_slurm_number(cl_name((*node)->field[NODE_VERSION]), 0) >
		    cl_slurm_number(cl_name(version), 0))
			version = (*node)->field[NODE_VERSION];
	raw.field[CONFIG_VERSION] = version;
	if (version && !slurm_config(dump, CONFIG_VERSION))
		store(dump, &raw, 0);
}

static bool
is_other_cluster(struct slurm_dump *dump, cl_sym cluster)
{
	if (!dump->cluster && text_of(cluster))
		dump->cluster = slurm_config(dump, CONFIG_CLUSTER)
		                        ? cl_intern(slurm_config(dump, CONFIG_CLUSTER))
		                        : cluster;
	return text_of(cluster) && cluster != dump->cluster;
}

bool
slurm_lists_elsewhere(struct slurm_dump *dump, cl_sym cluster, struct cl_origin origin)
{
	if (text_of(cluster) && !dump->is_cluster_listed) {
		dump->cluster = 0;
		dump->is_cluster_listed = true;
	}
	if (!is_other_cluster(dump, cluster))
		return false;
	slurm_report(dump, origin,
	             "the row is of another cluster, %s; run the command with -M for one cluster",
	             cl_name(cluster));
	return true;
}

/* The id as squeue prints it: "7", "5_0", "15_[3-20%2]" or "22+1". */
static cl_sym
job_key(struct slurm_raw_row *raw)
{
	cl_sym *field = raw->field;
	const char *task = text_of(field[JOB_ARRAY_TASK]);
	cl_sym key = field[SLURM_NAME] ? field[SLURM_NAME] : field[JOB_RAW_ID];

	if (!field[JOB_RAW_ID] && !strpbrk(cl_name(key), "_+"))
		field[JOB_RAW_ID] = key;
	if (task && text_of(field[JOB_ARRAY]))
		return task[strspn(task, "0123456789")]
		               ? cl_internf("%s_[%s]", cl_name(field[JOB_ARRAY]), task)
		               : cl_internf("%s_%s", cl_name(field[JOB_ARRAY]), task);
	if (text_of(field[JOB_HET]) && strcmp(cl_name(field[JOB_HET]), "0") != 0)
		return cl_internf("%s+%s", cl_name(field[JOB_HET]), cl_name(field[JOB_HET_OFFSET]));
	return key;
}

static struct slurm_row *
add_job(struct slurm_dump *dump, struct slurm_raw_row *raw)
{
	cl_sym key = job_key(raw);
	const char *id = cl_name(key);
	size_t digits = strspn(id, "0123456789");

	if (digits == 0 || !strchr("_+", id[digits]) || id[strlen(id) - 1] == '+') {
		dump->lost_jobs |= raw->kind == SLURM_JOB;
		slurm_report(dump, raw->origin, "JobID is cut or cannot be read");
		return NULL;
	}
	raw->field[SLURM_NAME] = key;
	if (is_other_cluster(dump, raw->field[JOB_CLUSTER]))
		key = cl_internf("%s/%s", cl_name(raw->field[JOB_CLUSTER]), id);
	return raw->kind == SLURM_RUN ? store_run(dump, raw, key) : store(dump, raw, key);
}

/* sinfo marks the default partition with a star, and tells of a partition beside each node. */
static void
note_listed_partition(struct slurm_dump *dump, struct slurm_raw_row *node)
{
	const char *name = cl_name(node->field[NODE_PARTITIONS]);
	struct slurm_raw_row partition = { .kind = SLURM_PARTITION,
		                           .precedence = SLURM_LISTED,
		                           .origin = node->origin };
	size_t size = strcspn(name, "*");

	if (size == 0)
		return;
	node->field[NODE_PARTITIONS] = partition.field[SLURM_NAME] = cl_intern_bytes(name, size);
	partition.field[PARTITION_DEFAULT] = name[size] ? cl_intern("YES") : 0;
	partition.field[PARTITION_MAX_TIME] = node->field[NODE_TIME_LIMIT];
	partition.field[PARTITION_STATE] = node->field[NODE_AVAILABLE];
	store(dump, &partition, partition.field[SLURM_NAME]);
}

/* In a row of several nodes, sinfo's "A/I/O/T" are sums. This gives one node an even share. */
static void
share_cpu_states(struct slurm_raw_row *raw, const char *sums, int64_t node, int64_t nodes)
{
	int64_t used = (int64_t)cl_slurm_number(sums, -1);
	int64_t total =
		strrchr(sums, '/') ? (int64_t)cl_slurm_number(strrchr(sums, '/') + 1, -1) : -1;

	if (used < 0 || total < 0)
		return;
	raw->field[NODE_USE_IS_GUESS] =
		cl_intern(nodes > 1 && used > 0 && used < total ? "yes" : "no");
	used = used / nodes + (node < used % nodes);
	raw->field[NODE_CPU_STATES] =
		cl_internf("%lld/0/0/%lld", (long long)used, (long long)(total / nodes));
}

static struct slurm_row *
add_nodes(struct slurm_dump *dump, struct slurm_raw_row *raw)
{
	const char *sums = cl_name(raw->field[NODE_CPU_STATES]);
	slurm_names hosts = { 0 };
	struct slurm_row *row = NULL;

	if (!slurm_hosts(cl_name(raw->field[SLURM_NAME]), &hosts) || hosts.count == 0)
		slurm_report(
			dump, raw->origin,
			"the host list is cut, lists more than 1000000 names, or cannot be read");
	else if (raw->precedence == SLURM_LISTED)
		note_listed_partition(dump, raw);
	CL_EACH (host, hosts) {
		raw->field[SLURM_NAME] = *host;
		share_cpu_states(raw, sums, host - hosts.at, (int64_t)hosts.count);
		row = store(dump, raw, *host);
	}
	CL_VEC_FREE(hosts);
	return row;
}

/* True if the row only sets slurm.conf's defaults for the rows after it. */
static bool
apply_defaults(struct slurm_dump *dump, struct slurm_raw_row *raw)
{
	cl_sym *defaults = dump->defaults[raw->kind == SLURM_PARTITION];
	bool sets = strcasecmp(cl_name(raw->field[SLURM_NAME]), "DEFAULT") == 0;

	for (size_t i = SLURM_NAME + 1; i < SLURM_MAX_FIELDS; i++) {
		raw->field[i] = raw->field[i] ? raw->field[i] : defaults[i];
		defaults[i] = sets ? raw->field[i] : defaults[i];
	}
	return sets;
}

/* From 26.05 on, a partition's Exclusive stands for three older settings. */
static void
expand_exclusive(cl_sym *field)
{
	const char *level = cl_name(field[PARTITION_EXCLUSIVE]);

	if (cl_slurm_item(level, "NODE") || cl_slurm_item(level, "TOPO"))
		field[PARTITION_SHARING] = cl_intern("EXCLUSIVE");
	if (cl_slurm_item(level, "USER"))
		field[PARTITION_EXCLUSIVE_USER] = cl_intern("YES");
	if (cl_slurm_item(level, "TOPO"))
		field[PARTITION_EXCLUSIVE_TOPOLOGY] = cl_intern("YES");
}

static struct slurm_row *
add_named(struct slurm_dump *dump, struct slurm_raw_row *raw)
{
	cl_sym *field = raw->field, key;

	if (raw->kind == SLURM_ASSOCIATION && !field[SLURM_NAME])
		field[SLURM_NAME] = field[POLICY_DEFAULT_ACCOUNT];
	key = field[SLURM_NAME];
	if (!text_of(key)) {
		slurm_report(dump, raw->origin, "the row has no name");
		return NULL;
	}
	if (raw->kind == SLURM_PARTITION)
		expand_exclusive(field);
	if (raw->kind != SLURM_ASSOCIATION)
		return store(dump, raw, key);
	if (is_other_cluster(dump, field[POLICY_CLUSTER])) {
		slurm_skip(
			dump, raw->origin,
			"the association is on another cluster; run: sacctmgr -P show assoc tree "
			"cluster=NAME");
		return NULL;
	}
	return store(dump, raw, association_key(key, field[POLICY_USER], field[POLICY_PARTITION]));
}

static void
add_row(struct slurm_dump *dump, struct slurm_raw_row *raw)
{
	enum slurm_kind kind = raw->kind;
	bool is_job = kind == SLURM_JOB || kind == SLURM_RUN;
	bool has_defaults = (kind == SLURM_NODE || kind == SLURM_PARTITION) &&
	                    raw->precedence == SLURM_CONFIGURED;
	cl_sym id = raw->field[raw->field[SLURM_NAME] ? SLURM_NAME : JOB_RAW_ID];
	struct slurm_row *row;

	if (kind == SLURM_CONFIG || kind == SLURM_PARTITION || kind == SLURM_QOS)
		dump->settings = cl_import_model(dump->import)->cluster.slurm;
	/* A step is part of its job's run, and adds only what it used. */
	if ((is_job && strchr(cl_name(id), '.') && !strchr(cl_name(id), '[')) ||
	    (has_defaults && apply_defaults(dump, raw))) {
		cl_import_used(dump->import);
		return;
	}
	/* An event with no node is a change in the cluster's size. */
	if (kind == SLURM_EVENT && (!text_of(raw->field[EVENT_NODE]) ||
	                            is_other_cluster(dump, raw->field[EVENT_CLUSTER]))) {
		cl_import_used(dump->import);
		return;
	}
	if (kind == SLURM_EVENT)
		row = store(dump, raw,
		            cl_slurm_label(cl_name(id), cl_name(raw->field[EVENT_START])));
	else if (is_job)
		row = add_job(dump, raw);
	else if (kind == SLURM_NODE)
		row = add_nodes(dump, raw);
	else
		row = kind == SLURM_CONFIG ? store(dump, raw, 0) : add_named(dump, raw);
	if (row && !raw->is_cut)
		row->uncounted++;
}

void
slurm_add_row(struct slurm_dump *dump, struct slurm_raw_row *raw)
{
	if (raw->kind == SLURM_ASSOCIATION || raw->kind == SLURM_EVENT)
		CL_PUSH(dump->deferred, *raw);
	else
		add_row(dump, raw);
	if (raw->kind == SLURM_RUN)
		slurm_note_usage(dump, raw);
}

void
slurm_add_deferred(struct slurm_dump *dump)
{
	CL_EACH (raw, dump->deferred)
		add_row(dump, raw);
}

int
slurm_emit(struct slurm_dump *dump, struct cl_text *json, struct cl_origin origin,
           struct cl_error *err)
{
	cl_json_object_end(json);
	dump->records++;

	int status = cl_import_record(dump->import, json, origin, err);

	cl_text_free(json);
	return status;
}

void
slurm_count_used(struct slurm_dump *dump)
{
	for (size_t kind = 0; kind < SLURM_KINDS; kind++)
		CL_EACH (latest, dump->rows[kind])
			for (struct slurm_row *row = *latest; row; row = row->earlier)
				for (; row->uncounted > 0; row->uncounted--)
					cl_import_used(dump->import);
}

void
slurm_dump_free(void *state)
{
	struct slurm_dump *dump = state;

	for (size_t kind = 0; kind < SLURM_KINDS; kind++)
		CL_VEC_FREE(dump->rows[kind]);
	CL_FREE_ALL(dump->deferred.at, dump->steps.at);
	cl_map_free(&dump->last_steps);
	cl_map_free(&dump->by_key);
	cl_arena_free(&dump->arena);
}
