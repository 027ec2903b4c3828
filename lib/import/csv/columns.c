#include "import/csv/columns.h"

#include <ctype.h>
#include <string.h>

/* Headings are compared in lower case, with only their letters and digits. The best comes first. */
static const struct key {
	const char *name; /* one that ends in a point stands for every member */
	enum cl_csv_type type;
	const char *headings;
	bool of_nodes;
} keys[] = {
	{ "name", CL_CSV_TEXT, " jobid id jobnumber name jobname job podname pod ", false },
	{ "submit", CL_CSV_TIME,
	  " submit submittime submitted submittedtime submittedat submitdate submission "
	  "submissiontime subtime arrival arrivaltime created createdat creationtime createtime "
	  "queuedtime timestamp ",
	  false },
	{ "duration", CL_CSV_DURATION,
	  " duration runtime elapsed elapsedtime executiontime runningtime ", false },
	{ "time_limit", CL_CSV_DURATION,
	  " timelimit requestedtime reqtime walltime wallclocklimit estimate ", false },
	{ "observed.start", CL_CSV_TIME, " start starttime started startedat scheduledtime ",
	  false },
	{ "observed.end", CL_CSV_TIME,
	  " end endtime ended finish finishtime finished finishedat deletiontime ", false },
	{ "observed.state", CL_CSV_TEXT, " state status finalstate ", false },
	{ "observed.", CL_CSV_TIME, "", false },
	{ "requests.cpu", CL_CSV_AMOUNT,
	  " cpu cpus cores cpucores vcpu vcpus numcpu numcpus cpunum cpucount ncpus reqcpus "
	  "cpurequest requestedcpus processors procs nprocs ",
	  false },
	{ "requests.memory", CL_CSV_BYTES, " memory mem ram reqmem memoryrequest ", false },
	{ "requests.gpu", CL_CSV_AMOUNT,
	  " gpu gpus numgpu numgpus gpunum gpucount ngpus gpurequest requestedgpus ", false },
	{ "tasks", CL_CSV_INTEGER, " tasks ntasks numtasks replicas workers ", false },
	{ "tenant", CL_CSV_TEXT, " tenant account team project vc group queue ", false },
	{ "user", CL_CSV_TEXT, " user username userid owner ", false },
	{ "namespace", CL_CSV_TEXT, " namespace ", false },
	{ "priority", CL_CSV_INTEGER, " priority prio ", false },
	{ "deadline", CL_CSV_TIME, " deadline ", false },
	{ "gang", CL_CSV_TEXT, " gang ", false },
	{ "after", CL_CSV_NAMES, " after dependson dependencies ", false },
	{ "name", CL_CSV_TEXT, " hostname nodename host node sn machine ", true },
	{ "capacity.cpu", CL_CSV_AMOUNT, "", true },
	{ "price", CL_CSV_AMOUNT, " price priceperhour ", true },
	{ "copies", CL_CSV_INTEGER, " copies ", true },
	{ "labels.zone", CL_CSV_TEXT, " zone ", true },
	{ "labels.rack", CL_CSV_TEXT, " rack ", true },
	{ "labels.model", CL_CSV_TEXT, " model gpumodel ", true },
	{ "labels.", CL_CSV_TEXT, "", false },
	{ "requests.", CL_CSV_AMOUNT, "", false },
	{ "node_requests.", CL_CSV_AMOUNT, "", false },
	{ "limits.", CL_CSV_AMOUNT, "", false },
	{ "usage.", CL_CSV_AMOUNT, "", false },
	{ "capacity.", CL_CSV_AMOUNT, "", true },
	{ "device.profile", CL_CSV_TEXT, "", false },
	{ "device.memory", CL_CSV_BYTES, "", false },
};

/* The keys that are read only when --map or a heading spells them out. */
static const char *const other_keys[] = {
	[CL_CSV_TEXT] = " node require within prefer_within interrupt flavor state ",
	[CL_CSV_NAMES] = " taints tolerate ",
	[CL_CSV_FLAG] = " hold exclusive preempts daemon unschedulable ",
	[CL_CSV_INTEGER] = " min max_per_node retries ",
	[CL_CSV_DURATION] = " grace checkpoint restart_cost startup backoff ",
	[CL_CSV_TIME] = " start end ",
};

static bool
type_of(const char *key, enum cl_csv_type *type)
{
	const char *point = strchr(key, '.');

	for (const struct key *known = keys; known < keys + CL_COUNT(keys); known++) {
		size_t length = strlen(known->name);
		bool wild = known->name[length - 1] == '.';

		if (strncmp(key, known->name, length) != 0 || wild != (key[length] != '\0'))
			continue;
		*type = known->type;
		if (*type == CL_CSV_AMOUNT && point &&
		    (strstr(point, "mem") || strstr(point, "storage")))
			*type = CL_CSV_BYTES;
		return true;
	}
	for (size_t i = 0; i < CL_COUNT(other_keys); i++)
		if (other_keys[i] && cl_csv_among(key, other_keys[i])) {
			*type = (enum cl_csv_type)i;
			return true;
		}
	return false;
}

/* "Run time (min)" is whole "runtimemin", stem "runtime" and tail "min". */
struct heading {
	char whole[64], stem[64], tail[64];
};

static struct heading
read_heading(const char *written)
{
	struct heading heading = { 0 };
	struct cl_text plain = { 0 };
	size_t length = 0, last_word = 0;
	unsigned char previous = ' ';

	cl_csv_plain(&plain, written);
	for (const char *at = cl_text_string(&plain); *at && length + 1 < sizeof(heading.whole);
	     previous = (unsigned char)*at++) {
		unsigned char c = (unsigned char)*at;

		if (c < 128 && !isalnum(c))
			continue;
		if (!isalnum(previous) ||
		    (isupper(c) && islower(previous) && length - last_word > 2))
			last_word = length;
		heading.whole[length++] = (char)tolower(c);
	}
	memcpy(heading.stem, heading.whole, last_word);
	memcpy(heading.tail, heading.whole + last_word, length - last_word);
	cl_text_free(&plain);
	return heading;
}

struct binder {
	struct cl_csv_columns *columns;
	const struct cl_csv_row *header;
	struct heading *headings;
	bool *taken;         /* by column */
	cl_sym_vec silenced; /* keys that --map leaves without a column */
};

struct cl_csv_column *
cl_csv_column(const struct cl_csv_columns *columns, const char *key)
{
	cl_sym name = cl_sym_find(key);

	CL_EACH (column, columns->list)
		if (column->key == name)
			return column;
	return NULL;
}

static struct cl_csv_column *
add_column(struct binder *binder, const char *key, enum cl_csv_type type, size_t index)
{
	const struct heading *heading = &binder->headings[index];
	const char *point = strchr(key, '.');
	struct cl_csv_column column = {
		.key = cl_intern(key),
		.group = point ? cl_intern_bytes(key, (size_t)(point - key)) : 0,
		.member = cl_intern(point ? point + 1 : key),
		.heading = cl_intern(cl_csv_cell(binder->header, index)),
		.index = index,
		.reader = { .type = type,
		            .unit = *heading->stem ? cl_csv_unit(heading->tail, type) : NULL },
	};

	binder->taken[index] = true;
	CL_PUSH(binder->columns->list, column);
	return &binder->columns->list.at[binder->columns->list.count - 1];
}

/* By its number, its heading, or its heading without the unit. SIZE_MAX if there is none. */
static size_t
find_column(const struct binder *binder, const char *name, enum cl_csv_type type)
{
	struct heading wanted = read_heading(name);
	size_t count = binder->header->cells.count, number = strtoul(name, NULL, 10);

	if (!name[strspn(name, "0123456789")] && number && number <= count)
		return number - 1;
	for (size_t i = 0; i < count; i++)
		if (strcmp(cl_csv_cell(binder->header, i), name) == 0)
			return i;
	for (size_t i = 0; i < count && *wanted.whole; i++)
		if (strcmp(binder->headings[i].whole, wanted.whole) == 0)
			return i;
	for (size_t i = 0; i < count && *wanted.whole; i++)
		if (strcmp(binder->headings[i].stem, wanted.whole) == 0 &&
		    cl_csv_unit(binder->headings[i].tail, type))
			return i;
	return SIZE_MAX;
}

static int
refuse_column(const struct binder *binder, const char *name, struct cl_error *err)
{
	struct cl_text known = { 0 };

	for (size_t i = 0; i < binder->header->cells.count && i < 40; i++)
		cl_text_printf(&known, "%s%s", i ? ", " : "", cl_csv_cell(binder->header, i));
	cl_error_set(err, "--map: no column \"%s\" among: %s", name, cl_text_string(&known));
	cl_text_free(&known);
	return -1;
}

/* KEY=COLUMN, KEY=COLUMN:UNIT or KEY= */
static int
bind_entry(struct binder *binder, char *key, struct cl_error *err)
{
	char *name = strchr(key, '='), *colon;
	const struct cl_csv_unit *unit = NULL;
	struct cl_csv_column *column;
	enum cl_csv_type type;
	size_t index;

	if (!name)
		return cl_error_set(err, "--map: expected KEY=COLUMN, not \"%s\"", key);
	*name++ = '\0';
	if (!type_of(key, &type))
		return cl_error_set(err,
		                    "--map: no column can give \"%s\"; try name, submit, "
		                    "duration, time_limit, tenant or requests.cpu",
		                    key);
	if (cl_csv_column(binder->columns, key))
		return cl_error_set(err, "--map: %s is given twice", key);
	CL_PUSH(binder->silenced, cl_intern(key));
	if (!*name)
		return 0;
	if ((colon = strrchr(name, ':')) && (unit = cl_csv_unit(colon + 1, type)))
		*colon = '\0';
	if ((index = find_column(binder, name, type)) == SIZE_MAX)
		return refuse_column(binder, name, err);
	column = add_column(binder, key, type, index);
	if (unit)
		column->reader.unit = unit;
	binder->columns->mapped++;
	return 0;
}

static int
bind_map(struct binder *binder, const char *map, struct cl_error *err)
{
	struct cl_text copy = { 0 };
	struct cl_error later;
	char *rest = NULL;
	int status = 0;

	cl_text_printf(&copy, "%s,", map);
	for (char *entry = strtok_r(copy.at, ",", &rest); entry; entry = strtok_r(NULL, ",", &rest))
		if (bind_entry(binder, entry + strspn(entry, " "), status < 0 ? &later : err) < 0)
			status = -1;
	cl_text_free(&copy);
	return status;
}

static bool
is_open(const struct binder *binder, const char *key)
{
	CL_EACH (silenced, binder->silenced)
		if (strcmp(cl_name(*silenced), key) == 0)
			return false;
	return !cl_csv_column(binder->columns, key);
}

static bool
spells(const char *word, const char *bytes, size_t length)
{
	return strlen(word) == length && memcmp(word, bytes, length) == 0;
}

/* The free column whose heading comes first in the key's list, or SIZE_MAX. */
static size_t
best_column(const struct binder *binder, const struct key *key)
{
	for (const char *at = key->headings; *at && at[1]; at += 1 + strcspn(at + 1, " ")) {
		size_t length = strcspn(at + 1, " ");

		for (size_t i = 0; i < binder->header->cells.count; i++) {
			const struct heading *heading = &binder->headings[i];

			if (!binder->taken[i] && (spells(heading->whole, at + 1, length) ||
			                          (spells(heading->stem, at + 1, length) &&
			                           cl_csv_unit(heading->tail, key->type))))
				return i;
		}
	}
	return SIZE_MAX;
}

/* A table is of nodes if it has capacities, or names hosts and has nothing that only jobs have. */
static bool
is_of_nodes(const struct binder *binder)
{
	bool hosts = false;

	for (size_t i = 0; i < binder->header->cells.count; i++)
		if (strncmp(binder->headings[i].whole, "capacity", 8) == 0)
			return true;
	CL_EACH (column, binder->columns->list)
		if (strcmp(cl_name(column->group), "capacity") == 0)
			return true;
	for (const struct key *key = keys; key < keys + CL_COUNT(keys); key++) {
		bool found = best_column(binder, key) != SIZE_MAX;

		if (key->of_nodes)
			hosts |= found && strcmp(key->name, "name") == 0;
		else if (found && !strchr(key->name, '.'))
			return false;
	}
	return hosts && !binder->columns->mapped;
}

static void
guess_listed(struct binder *binder, const struct key *key)
{
	bool of_nodes = binder->columns->of_nodes, amount = !strncmp(key->name, "requests.", 9);
	struct cl_text name = { 0 };
	size_t index;

	if (key->of_nodes != of_nodes && !(of_nodes && (amount || key == keys)))
		return;
	cl_text_printf(&name, "%s%s", of_nodes && amount ? "capacity" : "",
	               key->name + (of_nodes && amount ? 8 : 0));
	if (is_open(binder, name.at) && (index = best_column(binder, key)) != SIZE_MAX)
		add_column(binder, name.at, key->type, index)->guessed = true;
	cl_text_free(&name);
}

/* Headings that are keys already. A log's state, times and node say what was, not what is. */
static void
guess_spelled(struct binder *binder)
{
	for (size_t i = 0; i < binder->header->cells.count; i++) {
		const char *key = cl_csv_cell(binder->header, i);
		enum cl_csv_type type;

		if (!binder->taken[i] &&
		    !cl_csv_among(key, " node state start end price copies ") &&
		    type_of(key, &type) && is_open(binder, key))
			add_column(binder, key, type, i)->guessed = true;
	}
}

/* One order, whatever the order of the columns: the name, plain keys, then each group. */
static int
compare_columns(const void *first, const void *second)
{
	const struct cl_csv_column *a = first, *b = second;
	int order = strcmp(cl_name(a->group), cl_name(b->group));

	return order ? order : strcmp(cl_name(a->member), cl_name(b->member));
}

int
cl_csv_bind(struct cl_csv_columns *columns, const struct cl_csv_row *header, const char *map,
            struct cl_error *err)
{
	struct binder binder = { .columns = columns,
		                 .header = header,
		                 .headings = cl_alloc(header->cells.count, sizeof(struct heading)),
		                 .taken = cl_alloc(header->cells.count, sizeof(bool)) };
	int status;

	columns->list.count = columns->mapped = 0;
	for (size_t i = 0; i < header->cells.count; i++)
		binder.headings[i] = read_heading(cl_csv_cell(header, i));
	status = map ? bind_map(&binder, map, err) : 0;
	columns->of_nodes = is_of_nodes(&binder);
	for (size_t i = 0; i < CL_COUNT(keys); i++)
		guess_listed(&binder, &keys[i]);
	guess_spelled(&binder);
	CL_SORT(columns->list, compare_columns);
	free(binder.headings);
	free(binder.taken);
	CL_VEC_FREE(binder.silenced);
	return status;
}
