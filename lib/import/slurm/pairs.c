/* Key=value text: what scontrol prints, slurm.conf and topology.conf. */
#include <ctype.h>
#include <strings.h>

#include "import/slurm/table.h"

#define SPACE " \t"

static const struct opener {
	const char *key;
	enum slurm_kind kind;
} openers[] = {
	{ "JobId=", SLURM_JOB },
	{ "NodeName=", SLURM_NODE },
	{ "DownNodes=", SLURM_NODE },
	{ "PartitionName=", SLURM_PARTITION },
	{ "ReservationName=", SLURM_RESERVATION },
	{ "SwitchName=", SLURM_SWITCH },
	{ "BlockName=", SLURM_BLOCK },
	{ "AggregatedBlock=", SLURM_BLOCK_GROUP },
	{ "NodeSet=", SLURM_NODE_SET },
	{ "LicenseName=", SLURM_LICENSE },
};

/* Nothing in these is escaped. Each has a line to itself, unless the record is on one line. */
static const char *const free_texts[] = { "Comment=", "AdminComment=", "SystemComment=",
	                                  "Command=", "WorkDir=",      "StdErr=",
	                                  "StdIn=",   "StdOut=",       "OS=",
	                                  "Reason=",  "Extra=",        "SubmitLine=" };

static bool
starts(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static const struct opener *
opener_of(const char *line)
{
	for (size_t i = 0; i < CL_COUNT(openers); i++)
		if (starts(line, openers[i].key))
			return &openers[i];
	return NULL;
}

bool
slurm_starts_record(const char *line)
{
	return opener_of(line) != NULL;
}

/* The length of a word that could be a key. */
static size_t
word_size(const char *text)
{
	size_t size = 0;

	if (isalpha((unsigned char)*text))
		while (isalnum((unsigned char)text[size]) ||
		       (text[size] && strchr("_:/", text[size])))
			size++;
	return size;
}

bool
slurm_is_setting(const char *line, bool *is_read)
{
	size_t size = word_size(line);

	*is_read = slurm_field(SLURM_CONFIG, line, size) >= 0;
	/* scontrol numbers the settings that may repeat, as in "Prolog[0]". */
	if (size > 0 && line[size] == '[')
		size += strspn(line + size, "[]0123456789");
	return size > 0 && line[size + strspn(line + size, SPACE)] == '=';
}

static bool
is_key(const char *text)
{
	size_t size = word_size(text);

	return size > 0 && text[size] == '=';
}

static bool
is_free_text(const char *key)
{
	for (size_t i = 0; i < CL_COUNT(free_texts); i++)
		if (starts(key, free_texts[i]))
			return true;
	return false;
}

/* A value runs up to the next key, since it may hold spaces. */
static const char *
value_end(const char *key, const char *value, bool leads_line)
{
	const char *end = *value == '"' ? strchr(value + 1, '"') : NULL;

	if (starts(key, "JobName="))
		return strstr(value, " UserId=") ? strstr(value, " UserId=") : strchr(value, '\0');
	if (leads_line && is_free_text(key))
		return strchr(value, '\0');
	for (end = end ? end : value; *end; end += strspn(end, SPACE)) {
		end += strcspn(end, SPACE);
		if (is_key(end + strspn(end, SPACE)))
			break;
	}
	return end;
}

static void
set_value(struct slurm_raw_row *raw, int field, const char *value, const char *end)
{
	while (end > value && strchr(SPACE, end[-1]))
		end--;
	if (end - value >= 2 && *value == '"' && end[-1] == '"') {
		value++;
		end--;
	}
	if (field >= 0 && !raw->field[field])
		slurm_set(raw, field, value, (size_t)(end - value));
}

/* scontrol -d prints "Nodes=n[1-2] CPU_IDs=0-3 Mem=4000 GRES=gpu:2(IDX:0-1)" for like nodes. */
static bool
read_detail(struct slurm_pairs *pairs, const char *key, const char *value)
{
	const char *word = cl_name(cl_intern_bytes(value, strcspn(value, SPACE)));
	slurm_numbers cpus = { 0 };
	cl_amounts gres = { 0 };

	if (starts(key, "Nodes=")) {
		pairs->in_detail = true;
		cl_text_printf(&pairs->detail, ";%s", word);
	} else if (pairs->in_detail && starts(key, "CPU_IDs=")) {
		slurm_ranges(word, &cpus);
		cl_text_printf(&pairs->detail, " %zu", cpus.count);
		CL_VEC_FREE(cpus);
	} else if (pairs->in_detail && (starts(key, "GRES=") || starts(key, "GRES_IDX="))) {
		slurm_gres(word, &gres);
		cl_text_printf(
			&pairs->detail, " %lld",
			(long long)(cl_amount_or(gres, cl_resource_find("gpu"), 0) / CL_UNIT));
	} else
		pairs->in_detail = pairs->in_detail && starts(key, "Mem=");
	return pairs->in_detail;
}

/* A reservation of cores has "NodeName=n1 CoreIDs=0-3" for each of its nodes. */
static bool
read_cores(struct slurm_pairs *pairs, const char *key, const char *value)
{
	bool is_host = starts(key, "NodeName=");

	if (!is_host && !starts(key, "CoreIDs="))
		return false;
	cl_text_printf(&pairs->detail, "%c%.*s", is_host ? ';' : ' ', (int)strcspn(value, SPACE),
	               value);
	return true;
}

/* What looks like a key straight after free text may be a part of that. */
static void
check_key(struct slurm_pairs *pairs, int field, const char *key, const char *value, const char *end)
{
	struct slurm_raw_row *raw = &pairs->raw;
	cl_sym name = field < 0 ? cl_intern_bytes(key, (size_t)(value - 1 - key)) : 0;

	while (end > value && strchr(SPACE, end[-1]))
		end--;
	if (!name || !slurm_is_unknown_rule(raw->kind, name, value, (size_t)(end - value)))
		pairs->in_free_text = (name || raw->kind == SLURM_NODE) && is_free_text(key);
	else if (!pairs->in_free_text && !raw->unknown_key)
		raw->unknown_key = cl_internf("%.*s", (int)CL_MIN(end - key, 100), key);
}

static void
read_pairs(struct slurm_pairs *pairs, const char *line, bool opens)
{
	struct slurm_raw_row *raw = &pairs->raw;
	const char *first = line + strspn(line, SPACE), *word = strrchr(line, ' ');
	struct slurm_progress *progress = &pairs->progress;

	slurm_note_progress(progress, raw->kind, line);
	progress->is_closed = false;
	progress->ends_in_key = word && word[1] && !strchr(word, '=');
	if (is_key(first))
		pairs->in_free_text = false;
	else if (!pairs->in_free_text && strchr(first, '=') && !raw->unknown_key)
		raw->unknown_key = cl_intern("a line that cannot be read");
	for (const char *key = first; is_key(key);) {
		size_t size = word_size(key);
		const char *value = key + size + 1,
			   *end = value_end(key, value, key == first && !opens);
		int field = slurm_field(raw->kind, key, size);

		if (opens && key == first && field < 0)
			field = SLURM_NAME;
		if (raw->kind == SLURM_RESERVATION
		            ? !read_cores(pairs, key, value)
		            : raw->kind != SLURM_JOB || !read_detail(pairs, key, value)) {
			set_value(raw, field, value, end);
			check_key(pairs, field, key, value, end);
		}
		if (starts(key, "CPUTot=") || starts(key, "TotalNodes=") || starts(key, "JobId="))
			raw->precedence = SLURM_DETAILED;
		progress->last_field = field;
		if (!*end && is_free_text(key))
			progress->ends_in_key = false;
		key = end + strspn(end, SPACE);
	}
}

/* Takes a comment off a line of a configuration file. True if a backslash continues the line. */
static bool
trim_configuration(char *line)
{
	size_t size = strcspn(line, "#");

	while (size > 0 && strchr(SPACE, line[size - 1]))
		size--;

	bool continues = size > 0 && line[size - 1] == '\\';

	line[size - continues] = '\0';
	return continues;
}

static void
read_setting(struct slurm_pairs *pairs, char *line, struct cl_origin origin)
{
	struct slurm_raw_row raw = { .kind = SLURM_CONFIG, .origin = origin };
	size_t size = word_size(line);
	const char *value = strchr(line, '=') + 1;

	trim_configuration(line);
	set_value(&raw, slurm_field(SLURM_CONFIG, line, size), value + strspn(value, SPACE),
	          strchr(value, '\0'));
	slurm_add_row(pairs->dump, &raw);
}

static void
open_record(struct slurm_pairs *pairs, const struct opener *opener, char *line,
            struct cl_origin origin)
{
	bool has_before = pairs->is_open && pairs->raw.kind == opener->kind;

	/* Excerpts lack their last keys too, so a first record is judged only if it is the last. */
	pairs->progress.is_closed |= has_before && !pairs->has_before;
	slurm_pairs_end(pairs);
	pairs->has_before = has_before;
	pairs->before = pairs->progress;
	pairs->progress = (struct slurm_progress){ 0 };
	pairs->raw = (struct slurm_raw_row){ .kind = opener->kind, .origin = origin };
	pairs->is_open = true;
	if (opener->kind != SLURM_JOB && opener->kind != SLURM_RESERVATION &&
	    !strstr(line, " CPUTot="))
		pairs->continues = trim_configuration(line);
	read_pairs(pairs, line, true);
	/* scontrol -o has all of a job on this line, so it was cut if later keys are missing. */
	pairs->raw.is_cut = opener->kind == SLURM_JOB && pairs->raw.field[JOB_EVALUATED] &&
	                    !pairs->raw.field[JOB_SHARING];
	if (starts(line, "DownNodes=") && !pairs->raw.field[NODE_STATE])
		pairs->raw.field[NODE_STATE] = cl_intern("DOWN");
}

bool
slurm_pairs_line(struct slurm_pairs *pairs, char *line, struct cl_origin origin)
{
	char *text = line + strspn(line, SPACE);
	const struct opener *opener = opener_of(text);
	bool is_read;

	/* scontrol indents keys that elsewhere open a record; a pasted configuration may be
	 * indented. */
	if (opener && text != line && pairs->is_open && pairs->raw.kind != opener->kind &&
	    (pairs->raw.precedence == SLURM_DETAILED || pairs->raw.kind == SLURM_RESERVATION))
		opener = NULL;
	if (opener && !pairs->continues)
		open_record(pairs, opener, text, origin);
	else if (pairs->is_open && (text != line || pairs->continues)) {
		if (pairs->continues)
			pairs->continues = trim_configuration(line);
		read_pairs(pairs, line, false);
	} else if (text == line && slurm_is_setting(line, &is_read)) {
		slurm_pairs_end(pairs);
		read_setting(pairs, line, origin);
	} else
		return false;
	return true;
}

/* A partition or a reservation that is left out would free its nodes, so the rest is kept. */
static void
report_cut(struct slurm_pairs *pairs)
{
	static const char *const subjects[SLURM_KINDS] = {
		[SLURM_JOB] = "jobs",
		[SLURM_NODE] = "nodes",
		[SLURM_PARTITION] = "partitions",
		[SLURM_RESERVATION] = "reservations",
	};
	struct slurm_raw_row *raw = &pairs->raw;

	pairs->dump->lost_jobs |= raw->kind == SLURM_JOB;
	slurm_report(pairs->dump, raw->origin, "the record is cut; run again: scontrol show %s",
	             subjects[raw->kind]);
	if (raw->kind == SLURM_JOB || raw->kind == SLURM_NODE)
		return;
	if (pairs->progress.is_open && pairs->progress.last_field == SLURM_NAME)
		return;
	if (pairs->progress.is_open && pairs->progress.last_field > SLURM_NAME)
		raw->field[pairs->progress.last_field] = 0;
	raw->is_cut = true;
	slurm_add_row(pairs->dump, raw);
}

void
slurm_pairs_end(struct slurm_pairs *pairs)
{
	struct slurm_raw_row *raw = &pairs->raw;
	const struct slurm_progress *before = pairs->has_before ? &pairs->before : NULL;

	if (pairs->detail.count > 0)
		raw->field[raw->kind == SLURM_JOB ? JOB_DETAIL : RESERVATION_CORES] =
			cl_intern(pairs->detail.at + 1);
	if (pairs->is_open && (raw->is_cut || slurm_record_is_cut(raw, &pairs->progress, before)))
		report_cut(pairs);
	else if (pairs->is_open)
		slurm_add_row(pairs->dump, raw);
	cl_text_free(&pairs->detail);
	pairs->is_open = pairs->continues = pairs->in_detail = false;
}
