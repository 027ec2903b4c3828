/* Reads the --json forms of Slurm's commands into the rows that their text would give. */
#include "import/slurm/dump.h"
#include "import/slurm/keys.h"
#include "import/slurm/schemas.h"
#include "stream/parse.h"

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
write_value(struct cl_text *text, const json_t *value, enum slurm_form form)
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
	if (form == TIMEVAL && json_is_object(value))
		cl_text_printf(text, "0:%.3f",
		               json_number_value(value_at(value, "seconds")) +
		                       json_number_value(value_at(value, "microseconds")) / 1e6);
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
set_spelled(struct slurm_raw_row *raw, const char *spelling, const json_t *value,
            enum slurm_form form)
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
read_rest(const struct slurm_schema *schema, const json_t *object, struct slurm_raw_row *raw)
{
	if (schema->item == ITEM_JOB) {
		append_value(raw, JOB_NODES, "-", json_object_get(object, "max_nodes"));
		read_wishes(raw, object);
		read_allocation(raw, object);
		read_exclusive(raw, object);
		if (has_word(object, "flags", "SPREAD_JOB"))
			raw->field[JOB_SPREAD] = cl_intern("yes");
	} else if (schema->item == ITEM_NODE)
		append_value(raw, NODE_STATE, "+", json_object_get(object, "state_flags"));
	else if (schema->item == ITEM_NODE_GROUP) {
		raw->precedence = SLURM_LISTED;
		if (value_at(object, "cpus/allocated"))
			raw->field[NODE_CPU_STATES] =
				cl_internf("%.0f/0/0/%.0f",
			                   json_number_value(value_at(object, "cpus/allocated")),
			                   json_number_value(value_at(object, "cpus/total")));
	} else if (schema->item == ITEM_PARTITION) {
		read_partition(raw, object);
	} else if (schema->item == ITEM_RESERVATION) {
		raw->field[RESERVATION_CORES] = join_pairs(
			json_object_get(object, "core_specializations"), "node", ' ', "core", ';');
	} else if (schema->item == ITEM_SHARE && has_word(object, "type", "USER")) {
		raw->field[POLICY_USER] = raw->field[SLURM_NAME];
		raw->field[SLURM_NAME] = raw->field[POLICY_PARENT];
		raw->field[POLICY_PARENT] = 0;
	}
}

static void
read_members(const struct slurm_member *member, const json_t *object, struct slurm_raw_row *raw)
{
	struct cl_text text = { 0 };

	for (; member->path; member++) {
		const json_t *value = value_at(object, member->path);

		if (!value || *cl_name(raw->field[member->field]))
			continue;
		cl_text_clear(&text);
		write_value(&text, value, member->form);
		slurm_set(raw, member->field, cl_text_string(&text), text.count);
	}
	cl_text_free(&text);
}

/* A step's id is "batch" or 0 in older schemas, and "7.batch" in newer ones. */
static void
read_steps(struct slurm_dump *dump, const json_t *steps, const struct slurm_raw_row *run)
{
	struct cl_text id = { 0 };

	for (size_t i = 0; i < json_array_size(steps); i++) {
		struct slurm_raw_row raw = { .kind = SLURM_RUN, .origin = run->origin };

		read_members(slurm_step_members, json_array_get(steps, i), &raw);
		cl_text_clear(&id);
		cl_text_putc(&id, '.');
		write_scalar(&id, value_at(json_array_get(steps, i), "step/id"));
		raw.field[JOB_CLUSTER] = run->field[JOB_CLUSTER];
		raw.field[SLURM_NAME] =
			cl_internf("%s%s", cl_name(run->field[SLURM_NAME]), strrchr(id.at, '.'));
		slurm_note_usage(dump, &raw);
	}
	cl_text_free(&id);
}

static bool
read_item(struct slurm_dump *dump, const json_t *object, const char *list, struct cl_origin origin)
{
	const struct slurm_schema *schema = slurm_schemas;

	while (strcmp(schema->list, list) != 0 || !value_at(object, schema->sign))
		if (!(++schema)->list)
			return false;

	struct slurm_raw_row raw = { .kind = schema->kind,
		                     .precedence = SLURM_DETAILED,
		                     .origin = origin };

	read_members(schema->members, object, &raw);
	read_rest(schema, object, &raw);
	if (schema->item == ITEM_JOB && has_word(object, "flags", "USING_DEFAULT_PARTITION"))
		dump->usual_partition = raw.field[JOB_PARTITION];
	dump->hides_flags |= schema->item == ITEM_PARTITION && !json_object_get(object, "flags");
	slurm_add_row(dump, &raw);
	if (schema->item == ITEM_RUN)
		read_steps(dump, json_object_get(object, "steps"), &raw);
	return true;
}

/* Each of sinfo's rows has the whole of its partition. */
static bool
read_listed(struct slurm_dump *dump, const json_t *object, const char *list,
            struct cl_origin origin)
{
	const json_t *its =
		strcmp(list, "sinfo") == 0 ? json_object_get(object, "partition") : NULL;
	const char *cluster = json_string_value(json_object_get(object, "cluster"));

	/* With -M, squeue and sinfo print a document for each cluster. */
	if (cluster && (value_at(object, "job_state") || value_at(object, "nodes/nodes")) &&
	    slurm_lists_elsewhere(dump, cl_intern(cluster), origin))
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
	for (const struct slurm_schema *schema = slurm_schemas; schema->list; schema++) {
		const char *name = schema->list;
		const json_t *items = strcmp(name, "shares") == 0
		                              ? value_at(object, "shares/shares")
		                              : json_object_get(object, name);

		if (schema > slurm_schemas && strcmp(name, schema[-1].list) == 0)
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
