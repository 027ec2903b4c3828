#include "import/csv/columns.h"

#include <ctype.h>

/* Headings are compared in lower case, with only their letters and digits. The best comes first. */
static const struct key {
	const char *name; /* one that ends in a point stands for every member */
	enum cl_cell_type type;
	const char *headings;
	bool of_nodes;
} keys[] = {
	{ "name", CL_CELL_TEXT, " jobid id jobnumber name jobname job podname pod ", false },
	{ "submit", CL_CELL_TIME,
	  " submit submittime submitted submittedtime submittedat submitdate submission "
	  "submissiontime subtime arrival arrivaltime created createdat creationtime createtime "
	  "queuedtime timestamp ",
	  false },
	{ "duration", CL_CELL_DURATION,
	  " duration runtime elapsed elapsedtime executiontime runningtime ", false },
	{ "time_limit", CL_CELL_DURATION,
	  " timelimit requestedtime reqtime walltime wallclocklimit estimate ", false },
	{ "observed.start", CL_CELL_TIME, " start starttime started startedat scheduledtime ",
	  false },
	{ "observed.end", CL_CELL_TIME,
	  " end endtime ended finish finishtime finished finishedat deletiontime ", false },
	{ "observed.state", CL_CELL_TEXT, " state status finalstate ", false },
	{ "observed.", CL_CELL_TIME, "", false },
	{ "requests.cpu", CL_CELL_AMOUNT,
	  " cpu cpus cores cpucores vcpu vcpus numcpu numcpus cpunum cpucount ncpus reqcpus "
	  "cpurequest requestedcpus processors procs nprocs ",
	  false },
	{ "requests.memory", CL_CELL_BYTES, " memory mem ram reqmem memoryrequest ", false },
	{ "requests.gpu", CL_CELL_AMOUNT,
	  " gpu gpus numgpu numgpus gpunum gpucount ngpus gpurequest requestedgpus ", false },
	{ "tasks", CL_CELL_INTEGER, " tasks ntasks numtasks replicas workers ", false },
	{ "tenant", CL_CELL_TEXT, " tenant account team project vc group queue ", false },
	{ "user", CL_CELL_TEXT, " user username userid owner ", false },
	{ "namespace", CL_CELL_TEXT, " namespace ", false },
	{ "priority", CL_CELL_INTEGER, " priority prio ", false },
	{ "deadline", CL_CELL_TIME, " deadline ", false },
	{ "gang", CL_CELL_TEXT, " gang ", false },
	{ "after", CL_CELL_NAMES, " after dependson dependencies ", false },
	{ "name", CL_CELL_TEXT, " hostname nodename host node sn machine ", true },
	{ "capacity.cpu", CL_CELL_AMOUNT, "", true },
	{ "price", CL_CELL_AMOUNT, " price priceperhour ", true },
	{ "copies", CL_CELL_INTEGER, " copies ", true },
	{ "labels.zone", CL_CELL_TEXT, " zone ", true },
	{ "labels.rack", CL_CELL_TEXT, " rack ", true },
	{ "labels.model", CL_CELL_TEXT, " model gpumodel ", true },
	{ "labels.", CL_CELL_TEXT, "", false },
	{ "requests.", CL_CELL_AMOUNT, "", false },
	{ "node_requests.", CL_CELL_AMOUNT, "", false },
	{ "limits.", CL_CELL_AMOUNT, "", false },
	{ "usage.", CL_CELL_AMOUNT, "", false },
	{ "capacity.", CL_CELL_AMOUNT, "", true },
	{ "device.profile", CL_CELL_TEXT, "", false },
	{ "device.memory", CL_CELL_BYTES, "", false },
};

/* For a table of instance types. Its prices are found by guess_prices. */
static const struct key offer_keys[] = {
	{ "labels.instance-type", CL_CELL_TEXT,
	  " instancetype apiname machinetype vmsize armskuname instancename instance sku ", true },
	{ "labels.instance-type", CL_CELL_TEXT, " name type size ", true },
	{ "capacity.cpu", CL_CELL_AMOUNT,
	  " vcpu vcpus cpu cpus defaultvcpus vcpuinfodefaultvcpus guestcpus vcpucount cpucount "
	  "numberofcores cores cpucores ",
	  true },
	{ "capacity.memory", CL_CELL_BYTES,
	  " memory mem ram instancememory memorysize memoryinmb sizeinmib memoryinfosizeinmib ",
	  true },
	{ "capacity.gpu", CL_CELL_AMOUNT, " gpu gpus gpucount numgpus nvidiacomgpu ", true },
	{ "capacity.pods", CL_CELL_AMOUNT, " pods maxpods podlimit ", true },
	{ "capacity.ephemeral-storage", CL_CELL_BYTES, " ephemeralstorage ", true },
	{ "max_nodes", CL_CELL_INTEGER, " maxnodes ", true },
	{ "labels.zone", CL_CELL_TEXT, " zone az availabilityzone topologykubernetesiozone ",
	  true },
	{ "labels.region", CL_CELL_TEXT, " region regioncode topologykubernetesioregion ", true },
	{ "labels.arch", CL_CELL_TEXT,
	  " arch architecture architectures cpuarchitecture kubernetesioarch ", true },
	{ "labels.os", CL_CELL_TEXT, " os operatingsystem kubernetesioos ", true },
	{ "labels.capacity-type", CL_CELL_TEXT,
	  " capacitytype karpentershcapacitytype purchaseoption lifecycle market ", true },
};

/* The keys that are read only when --map or a heading spells them out. */
static const char *const other_keys[] = {
	[CL_CELL_TEXT] = " node require within prefer_within interrupt flavor state ",
	[CL_CELL_NAMES] = " taints tolerate ",
	[CL_CELL_FLAG] = " hold exclusive preempts daemon unschedulable ",
	[CL_CELL_INTEGER] = " min max_per_node retries ",
	[CL_CELL_DURATION] = " grace checkpoint restart_cost startup backoff ",
	[CL_CELL_TIME] = " start end ",
};

static bool
type_of(const char *key, enum cl_cell_type *type)
{
	const char *point = strchr(key, '.');

	for (const struct key *known = keys; known < keys + CL_COUNT(keys); known++) {
		size_t length = strlen(known->name);
		bool wild = known->name[length - 1] == '.';

		if (strncmp(key, known->name, length) != 0 || wild != (key[length] != '\0'))
			continue;
		*type = known->type;
		if (*type == CL_CELL_AMOUNT && point &&
		    (strstr(point, "mem") || strstr(point, "storage")))
			*type = CL_CELL_BYTES;
		return true;
	}
	for (size_t i = 0; i < CL_COUNT(other_keys); i++)
		if (other_keys[i] && cl_is_among(key, other_keys[i])) {
			*type = (enum cl_cell_type)i;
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

	cl_cell_plain(&plain, written);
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
	const struct cl_text_row *header;
	struct heading *headings;
	bool *taken;         /* by column */
	cl_sym_vec silenced; /* keys that --map leaves without a column */
};

struct cl_csv_column *
cl_csv_column(const struct cl_csv_columns *columns, const char *key)
{
	cl_sym name = cl_sym_find(key);

	return CL_FIND(column, columns->list, column->key == name);
}

static struct cl_csv_column *
add_column(struct binder *binder, const char *key, enum cl_cell_type type, size_t index)
{
	const struct heading *heading = &binder->headings[index];
	const char *point = strchr(key, '.');
	struct cl_csv_column column = {
		.key = cl_intern(key),
		.group = point ? cl_intern_bytes(key, (size_t)(point - key)) : 0,
		.member = cl_intern(point ? point + 1 : key),
		.heading = cl_intern(cl_row_cell(binder->header, index)),
		.index = index,
		.reader = { .type = type,
		            .unit = *heading->stem ? cl_cell_unit(heading->tail, type) : NULL },
	};

	binder->taken[index] = true;
	CL_PUSH(binder->columns->list, column);
	return &binder->columns->list.at[binder->columns->list.count - 1];
}

/* By its number, its heading, or its heading without the unit. SIZE_MAX if there is none. */
static size_t
find_column(const struct binder *binder, const char *name, enum cl_cell_type type)
{
	struct heading wanted = read_heading(name);
	size_t count = binder->header->cells.count, number = strtoul(name, NULL, 10);

	if (!name[strspn(name, "0123456789")] && number && number <= count)
		return number - 1;
	for (size_t i = 0; i < count; i++)
		if (strcmp(cl_row_cell(binder->header, i), name) == 0)
			return i;
	for (size_t i = 0; i < count && *wanted.whole; i++)
		if (strcmp(binder->headings[i].whole, wanted.whole) == 0)
			return i;
	for (size_t i = 0; i < count && *wanted.whole; i++)
		if (strcmp(binder->headings[i].stem, wanted.whole) == 0 &&
		    cl_cell_unit(binder->headings[i].tail, type))
			return i;
	return SIZE_MAX;
}

static int
refuse_column(const struct binder *binder, const char *name, struct cl_error *err)
{
	struct cl_text known = { 0 };

	for (size_t i = 0; i < binder->header->cells.count && i < 40; i++)
		cl_text_printf(&known, "%s%s", i ? ", " : "", cl_row_cell(binder->header, i));
	cl_error_set(err, "--map: no column \"%s\" among: %s", name, cl_text_string(&known));
	cl_text_free(&known);
	return -1;
}

/* KEY=COLUMN, KEY=COLUMN:UNIT or KEY= */
static int
bind_entry(struct binder *binder, char *key, struct cl_error *err)
{
	char *name = strchr(key, '='), *colon;
	const struct cl_column_unit *unit = NULL;
	enum cl_cell_type type;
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
	if ((colon = strrchr(name, ':')) && (unit = cl_cell_unit(colon + 1, type)))
		*colon = '\0';
	if ((index = find_column(binder, name, type)) == SIZE_MAX)
		return refuse_column(binder, name, err);
	struct cl_csv_column *column = add_column(binder, key, type, index);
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
	return !CL_ANY(silenced, binder->silenced, strcmp(cl_name(*silenced), key) == 0) &&
	       !cl_csv_column(binder->columns, key);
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
			                           cl_cell_unit(heading->tail, key->type))))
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

static bool
has_heading(const struct binder *binder, const char *headings)
{
	return best_column(binder, &(struct key){ .headings = headings }) != SIZE_MAX;
}

static bool
is_price(const struct heading *heading)
{
	return (strstr(heading->whole, "price") || strstr(heading->whole, "cost") ||
	        strstr(heading->whole, "usd") ||
	        cl_is_among(heading->whole, " ondemand hourly hourlyrate hr hour ")) &&
	       !strstr(heading->whole, "reserved") && !strstr(heading->whole, "year");
}

/* It sizes instance types, or named things that have prices, and names no host and no job. */
static bool
is_of_offers(const struct binder *binder)
{
	bool priced = false;

	if (has_heading(binder, " hostname nodename host node sn machine copies "))
		return false;
	if (cl_csv_column(binder->columns, offer_keys[0].name))
		return !cl_csv_column(binder->columns, "name");
	if (cl_csv_column(binder->columns, "name") ||
	    has_heading(binder, " jobid jobnumber jobname job podname pod capacitycpu "))
		return false;
	CL_EACH (column, binder->columns->list)
		if (!cl_is_among(cl_name(column->group), " capacity labels ") &&
		    strcmp(cl_name(column->key), "price") != 0)
			return false;
	for (const struct key *key = keys + 1; key < keys + CL_COUNT(keys); key++)
		if (!key->of_nodes && !strchr(key->name, '.') &&
		    best_column(binder, key) != SIZE_MAX)
			return false;
	for (size_t i = 0; i < binder->header->cells.count; i++)
		priced |= is_price(&binder->headings[i]);
	return (binder->columns->mapped || best_column(binder, &offer_keys[2]) != SIZE_MAX) &&
	       (has_heading(binder, offer_keys[0].headings) ||
	        (priced && !binder->columns->mapped &&
	         has_heading(binder, offer_keys[1].headings)));
}

/* A price by the hour is taken before one by the month, which has 730. */
static void
guess_prices(struct binder *binder, bool by_month)
{
	static const struct cl_column_unit month = { "", CL_CELL_AMOUNT, 1, 730 };

	for (size_t i = 0; i < binder->header->cells.count; i++) {
		const char *whole = binder->headings[i].whole;
		const char *key = strstr(whole, "spot") ? "spot_price" : "price";

		if (binder->taken[i] || !is_price(&binder->headings[i]) || !is_open(binder, key) ||
		    by_month != (strstr(whole, "month") != NULL))
			continue;
		struct cl_csv_column *column = add_column(binder, key, CL_CELL_AMOUNT, i);

		column->reader.unit = by_month ? &month : NULL;
		column->guessed = true;
	}
}

/* "GPU model" gives the label gpu-model. */
static void
take_as_label(struct binder *binder, size_t index)
{
	struct cl_text key = { 0 };

	cl_text_puts(&key, "labels.");
	for (const char *at = cl_row_cell(binder->header, index); *at; at++)
		cl_text_putc(&key, *at == ' ' ? '-' : (char)tolower((unsigned char)*at));
	if (is_open(binder, key.at))
		add_column(binder, key.at, CL_CELL_TEXT, index)->guessed = true;
	cl_text_free(&key);
}

static void
guess_offers(struct binder *binder)
{
	size_t index;

	for (const struct key *key = offer_keys; key < offer_keys + CL_COUNT(offer_keys); key++)
		if (is_open(binder, key->name) && (index = best_column(binder, key)) != SIZE_MAX)
			add_column(binder, key->name, key->type, index)->guessed = true;
	guess_prices(binder, false);
	guess_prices(binder, true);
	for (size_t i = 0; i < binder->header->cells.count; i++) {
		const char *key = cl_row_cell(binder->header, i);
		enum cl_cell_type type;

		if (binder->taken[i] || !*binder->headings[i].whole ||
		    is_price(&binder->headings[i]))
			continue;
		if (!cl_starts_with(key, "labels.") && !cl_starts_with(key, "capacity.") &&
		    strcmp(key, "taints") != 0)
			take_as_label(binder, i);
		else if (type_of(key, &type) && is_open(binder, key))
			add_column(binder, key, type, i)->guessed = true;
	}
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
		const char *key = cl_row_cell(binder->header, i);
		enum cl_cell_type type;

		if (!binder->taken[i] && !cl_is_among(key, " node state start end price copies ") &&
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
cl_csv_bind(struct cl_csv_columns *columns, const struct cl_text_row *header, const char *map,
            struct cl_error *err)
{
	struct binder binder = { .columns = columns,
		                 .header = header,
		                 .headings = cl_calloc(header->cells.count, sizeof(struct heading)),
		                 .taken = cl_calloc(header->cells.count, sizeof(bool)) };

	columns->list.count = columns->mapped = 0;
	for (size_t i = 0; i < header->cells.count; i++)
		binder.headings[i] = read_heading(cl_row_cell(header, i));
	int status = map ? bind_map(&binder, map, err) : 0;
	columns->of_offers = is_of_offers(&binder);
	columns->of_nodes = columns->of_offers || is_of_nodes(&binder);
	if (columns->of_offers) {
		guess_offers(&binder);
	} else {
		for (size_t i = 0; i < CL_COUNT(keys); i++)
			guess_listed(&binder, &keys[i]);
		guess_spelled(&binder);
	}
	CL_SORT(columns->list, compare_columns);
	CL_FREE_ALL(binder.headings, binder.taken, binder.silenced.at);
	return status;
}
