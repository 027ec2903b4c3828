#include "import/slurm/dump.h"

#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "model/slurm.h"

void
slurm_set(struct slurm_draft *draft, int field, const char *value, size_t size)
{
	static const char *const blanks[] = { "(null)", "N/A",     "n/a",          "None",
		                              "NONE",   "Unknown", "None assigned" };

	for (size_t i = 0; i < CL_COUNT(blanks); i++)
		if (size == strlen(blanks[i]) && memcmp(value, blanks[i], size) == 0)
			size = 0;
	draft->field[field] = cl_intern_bytes(value, size);
}

static void
report(struct slurm_dump *dump, struct cl_origin origin, const char *reason)
{
	if (!dump->first_report.text[0])
		cl_error_set(&dump->first_report, "%s:%zu: %s", origin.file, origin.line, reason);
	cl_import_report(dump->import, origin, cl_name(cl_intern(reason)));
}

void
slurm_report(struct slurm_dump *dump, struct cl_origin origin, const char *format, ...)
{
	struct cl_text reason = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&reason, format, arguments);
	va_end(arguments);
	report(dump, origin, reason.at);
	cl_text_free(&reason);
}

void
slurm_flag(struct slurm_dump *dump, struct slurm_row *row, const char *reason)
{
	for (uint32_t i = 0; i < CL_MAX(row->uncounted, 1); i++)
		report(dump, row->origin, reason);
	row->uncounted = 0;
}

void
slurm_drop(struct slurm_dump *dump, struct slurm_row *row, const char *reason)
{
	slurm_flag(dump, row, reason);
	row->dropped = true;
	dump->lost_jobs |= row->kind == SLURM_JOB;
}

const char *
slurm_unreadable(const struct slurm_row *row, int field)
{
	const char *value = cl_name(row->field[field]);
	struct cl_error reason;

	cl_error_set(&reason, "%s is cut%s or cannot be read", slurm_field_name(row->kind, field),
	             strchr(value, '[') ? ", lists more than 1000000 names," : "");
	return cl_name(cl_intern(reason.text));
}

struct slurm_row *
slurm_find(const struct slurm_dump *dump, enum slurm_kind kind, cl_sym key)
{
	const uint64_t *index = cl_map_get(&dump->by_key, cl_pair(kind, key));

	return index ? dump->rows[kind].at[*index - 1] : NULL;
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

static cl_sym
joined(cl_sym first, const char *separator, const char *second, const char *end)
{
	struct cl_text text = { 0 };

	cl_text_printf(&text, "%s%s%s%s", cl_name(first), separator, second, end);
	first = cl_intern(text.at);
	cl_text_free(&text);
	return first;
}

/* "ACCOUNT", "ACCOUNT/USER" or "ACCOUNT/USER/PARTITION", which is also its tenant's name. */
static cl_sym
association_key(cl_sym account, cl_sym user, cl_sym partition)
{
	if (!text_of(user))
		return account;
	account = joined(account, "/", cl_name(user), "");
	return text_of(partition) ? joined(account, "/", cl_name(partition), "") : account;
}

static struct slurm_row *
new_row(struct slurm_dump *dump, const struct slurm_draft *draft, cl_sym key)
{
	size_t size = sizeof(struct slurm_row) + slurm_field_count(draft->kind) * sizeof(cl_sym);
	struct slurm_row *row = cl_arena_alloc(&dump->arena, (size + 7) / 8 * 8);

	row->origin = draft->origin;
	row->key = key;
	row->kind = (uint8_t)draft->kind;
	return row;
}

static void
merge(struct slurm_row *row, const struct slurm_draft *draft)
{
	for (size_t i = 0; i < slurm_field_count(draft->kind); i++) {
		cl_sym old = row->field[i], new = draft->field[i];

		if (!new || (text_of(old) && !text_of(new)))
			continue;
		if (draft->kind == SLURM_NODE && i == NODE_PARTITIONS && text_of(old))
			row->field[i] = cl_slurm_item(cl_name(old), cl_name(new))
			                        ? old
			                        : joined(old, ",", cl_name(new), "");
		else if (!text_of(old) || draft->trust >= row->trust)
			row->field[i] = new;
	}
	row->trust = (uint8_t)CL_MAX(row->trust, draft->trust);
}

static struct slurm_row *
store(struct slurm_dump *dump, const struct slurm_draft *draft, cl_sym key)
{
	uint64_t *index = cl_map_put(&dump->by_key, cl_pair(draft->kind, key));

	if (!*index) {
		CL_PUSH(dump->rows[draft->kind], new_row(dump, draft, key));
		*index = dump->rows[draft->kind].count;
	}
	struct slurm_row *row = dump->rows[draft->kind].at[*index - 1];

	merge(row, draft);
	return row;
}

/* CL_FOREVER for a run that has not begun, or whose time cannot be read. */
static cl_time
run_start(const struct slurm_dump *dump, const cl_sym *field)
{
	const struct cl_zone *zone = cl_import_options(dump->import)->zone;
	struct cl_error unused;
	cl_time time;

	return cl_time_parse(cl_name(field[JOB_START]), zone, &time, &unused) < 0 ? CL_FOREVER
	                                                                          : time;
}

/* A requeued job has a row for each run. The latest is filed, and leads to the others. */
static struct slurm_row *
store_run(struct slurm_dump *dump, const struct slurm_draft *draft, cl_sym key)
{
	const uint64_t *index = cl_map_get(&dump->by_key, cl_pair(SLURM_RUN, key));

	if (!index || !draft->field[JOB_START])
		return store(dump, draft, key);

	struct slurm_row **link = &dump->rows[SLURM_RUN].at[*index - 1];
	cl_time start = run_start(dump, draft->field);

	if (!(*link)->field[JOB_START])
		return store(dump, draft, key);
	while (*link && run_start(dump, (*link)->field) > start)
		link = &(*link)->earlier;
	if (!*link || run_start(dump, (*link)->field) != start) {
		struct slurm_row *row = new_row(dump, draft, key);

		row->earlier = *link;
		*link = row;
	}
	merge(*link, draft);
	return *link;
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

/* The id as squeue prints it: "7", "5_0", "15_[3-20%2]" or "22+1". */
static cl_sym
job_key(struct slurm_draft *draft)
{
	cl_sym *field = draft->field;
	const char *task = text_of(field[JOB_ARRAY_TASK]);
	cl_sym key = field[SLURM_NAME] ? field[SLURM_NAME] : field[JOB_RAW_ID];

	if (!field[JOB_RAW_ID] && !strpbrk(cl_name(key), "_+"))
		field[JOB_RAW_ID] = key;
	if (task && text_of(field[JOB_ARRAY]))
		return task[strspn(task, "0123456789")] ? joined(field[JOB_ARRAY], "_[", task, "]")
		                                        : joined(field[JOB_ARRAY], "_", task, "");
	if (text_of(field[JOB_HET]) && strcmp(cl_name(field[JOB_HET]), "0") != 0)
		return joined(field[JOB_HET], "+", cl_name(field[JOB_HET_OFFSET]), "");
	return key;
}

static struct slurm_row *
submit_job(struct slurm_dump *dump, struct slurm_draft *draft)
{
	cl_sym key = job_key(draft);
	const char *id = cl_name(key);
	size_t digits = strspn(id, "0123456789");

	if (digits == 0 || !strchr("_+", id[digits]) || id[strlen(id) - 1] == '+') {
		dump->lost_jobs |= draft->kind == SLURM_JOB;
		report(dump, draft->origin, "JobID is cut or cannot be read");
		return NULL;
	}
	draft->field[SLURM_NAME] = key;
	if (is_other_cluster(dump, draft->field[JOB_CLUSTER]))
		key = joined(draft->field[JOB_CLUSTER], "/", id, "");
	return draft->kind == SLURM_RUN ? store_run(dump, draft, key) : store(dump, draft, key);
}

/* sinfo marks the default partition with a star, and tells of a partition beside each node. */
static void
note_listed_partition(struct slurm_dump *dump, struct slurm_draft *node)
{
	const char *name = cl_name(node->field[NODE_PARTITIONS]);
	struct slurm_draft partition = { .kind = SLURM_PARTITION,
		                         .trust = SLURM_LISTED,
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

static struct slurm_row *
submit_nodes(struct slurm_dump *dump, struct slurm_draft *draft)
{
	slurm_names hosts = { 0 };
	struct slurm_row *row = NULL;

	if (!slurm_hosts(cl_name(draft->field[SLURM_NAME]), &hosts) || hosts.count == 0)
		report(dump, draft->origin,
		       "the host list is cut, lists more than 1000000 names, or cannot be read");
	else if (draft->trust == SLURM_LISTED)
		note_listed_partition(dump, draft);
	CL_EACH (host, hosts) {
		draft->field[SLURM_NAME] = *host;
		row = store(dump, draft, *host);
	}
	CL_VEC_FREE(hosts);
	return row;
}

/* True if the row only sets slurm.conf's defaults for the rows after it. */
static bool
apply_defaults(struct slurm_dump *dump, struct slurm_draft *draft)
{
	cl_sym *defaults = dump->defaults[draft->kind == SLURM_PARTITION];
	bool sets = strcasecmp(cl_name(draft->field[SLURM_NAME]), "DEFAULT") == 0;

	for (size_t i = SLURM_NAME + 1; i < SLURM_MAX_FIELDS; i++) {
		draft->field[i] = draft->field[i] ? draft->field[i] : defaults[i];
		defaults[i] = sets ? draft->field[i] : defaults[i];
	}
	return sets;
}

static struct slurm_row *
submit_named(struct slurm_dump *dump, struct slurm_draft *draft)
{
	cl_sym *field = draft->field, key;

	if (draft->kind == SLURM_ASSOCIATION && !field[SLURM_NAME])
		field[SLURM_NAME] = field[POLICY_DEFAULT_ACCOUNT];
	key = field[SLURM_NAME];
	if (!text_of(key)) {
		report(dump, draft->origin, "the row has no name");
		return NULL;
	}
	if (draft->kind != SLURM_ASSOCIATION)
		return store(dump, draft, key);
	if (is_other_cluster(dump, field[POLICY_CLUSTER])) {
		report(dump, draft->origin,
		       "the association is on another cluster; run: sacctmgr -P show assoc tree "
		       "cluster=NAME");
		return NULL;
	}
	return store(dump, draft,
	             association_key(key, field[POLICY_USER], field[POLICY_PARTITION]));
}

void
slurm_submit(struct slurm_dump *dump, struct slurm_draft *draft)
{
	enum slurm_kind kind = draft->kind;
	bool is_job = kind == SLURM_JOB || kind == SLURM_RUN;
	bool has_defaults =
		(kind == SLURM_NODE || kind == SLURM_PARTITION) && draft->trust == SLURM_CONFIGURED;
	cl_sym id = draft->field[draft->field[SLURM_NAME] ? SLURM_NAME : JOB_RAW_ID];
	struct slurm_row *row;

	/* A step is part of its job's run, and adds nothing to it. */
	if ((is_job && strchr(cl_name(id), '.') && !strchr(cl_name(id), '[')) ||
	    (has_defaults && apply_defaults(dump, draft))) {
		cl_import_used(dump->import);
		return;
	}
	if (is_job)
		row = submit_job(dump, draft);
	else if (kind == SLURM_NODE)
		row = submit_nodes(dump, draft);
	else
		row = kind == SLURM_CONFIG ? store(dump, draft, 0) : submit_named(dump, draft);
	if (row && !draft->is_cut)
		row->uncounted++;
}

void
slurm_open_record(struct cl_text *json, const char *kind, const char *name)
{
	cl_text_clear(json);
	cl_json_object(json, NULL);
	cl_json_string(json, "kind", kind);
	if (name)
		cl_json_string(json, "name", name);
}

void
slurm_write_unmodelled(struct cl_text *json, const char *format, ...)
{
	struct cl_text text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&text, format, arguments);
	va_end(arguments);
	cl_json_array(json, "unmodelled");
	cl_json_string(json, NULL, text.at);
	cl_json_array_end(json);
	cl_text_free(&text);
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
slurm_settle(struct slurm_dump *dump)
{
	for (size_t kind = 0; kind < SLURM_KINDS; kind++)
		CL_EACH (latest, dump->rows[kind])
			for (struct slurm_row *row = *latest; row; row = row->earlier)
				for (; row->uncounted > 0; row->uncounted--)
					cl_import_used(dump->import);
}

void
slurm_dump_free(struct slurm_dump *dump)
{
	for (size_t kind = 0; kind < SLURM_KINDS; kind++)
		CL_VEC_FREE(dump->rows[kind]);
	cl_map_free(&dump->by_key);
	cl_arena_free(&dump->arena);
}
