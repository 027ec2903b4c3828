#include "import/slurm/pairs.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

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
set_value(struct slurm_draft *draft, int field, const char *value, const char *end)
{
	while (end > value && strchr(SPACE, end[-1]))
		end--;
	if (end - value >= 2 && *value == '"' && end[-1] == '"') {
		value++;
		end--;
	}
	if (field >= 0 && !draft->field[field])
		slurm_set(draft, field, value, (size_t)(end - value));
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

static void
read_pairs(struct slurm_pairs *pairs, const char *line, bool opens)
{
	struct slurm_draft *draft = &pairs->draft;
	const char *first = line + strspn(line, SPACE), *word = strrchr(line, ' ');
	struct slurm_progress *progress = &pairs->progress;

	slurm_note_progress(progress, draft->kind, line);
	progress->is_closed = false;
	progress->ends_in_key = word && word[1] && !strchr(word, '=');
	for (const char *key = first; is_key(key);) {
		size_t size = word_size(key);
		const char *value = key + size + 1,
			   *end = value_end(key, value, key == first && !opens);
		int field = slurm_field(draft->kind, key, size);

		if (opens && key == first && field < 0)
			field = SLURM_NAME;
		if (draft->kind != SLURM_JOB || !read_detail(pairs, key, value))
			set_value(draft, field, value, end);
		if (starts(key, "CPUTot=") || starts(key, "TotalNodes=") || starts(key, "JobId="))
			draft->trust = SLURM_DETAILED;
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
	struct slurm_draft draft = { .kind = SLURM_CONFIG, .origin = origin };
	size_t size = word_size(line);
	const char *value = strchr(line, '=') + 1;

	draft.trust = line[size] == '=' ? SLURM_CONFIGURED : SLURM_DETAILED;
	trim_configuration(line);
	set_value(&draft, slurm_field(SLURM_CONFIG, line, size), value + strspn(value, SPACE),
	          strchr(value, '\0'));
	slurm_submit(pairs->dump, &draft);
}

static void
open_record(struct slurm_pairs *pairs, const struct opener *opener, char *line,
            struct cl_origin origin)
{
	bool has_before = pairs->is_open && pairs->draft.kind == opener->kind;

	/* Excerpts lack their last keys too, so a first record is judged only if it is the last. */
	pairs->progress.is_closed |= has_before && !pairs->has_before;
	slurm_pairs_end(pairs);
	pairs->has_before = has_before;
	pairs->before = pairs->progress;
	pairs->progress = (struct slurm_progress){ 0 };
	pairs->draft = (struct slurm_draft){ .kind = opener->kind, .origin = origin };
	pairs->is_open = true;
	if (opener->kind != SLURM_JOB && opener->kind != SLURM_RESERVATION &&
	    !strstr(line, " CPUTot="))
		pairs->continues = trim_configuration(line);
	read_pairs(pairs, line, true);
	/* scontrol -o has all of a job on this line, so it was cut if the later keys are missing.
	 */
	pairs->draft.is_cut = opener->kind == SLURM_JOB && pairs->draft.field[JOB_EVALUATED] &&
	                      !pairs->draft.field[JOB_SHARING];
	if (starts(line, "DownNodes=") && !pairs->draft.field[NODE_STATE])
		pairs->draft.field[NODE_STATE] = cl_intern("DOWN");
}

bool
slurm_pairs_line(struct slurm_pairs *pairs, char *line, struct cl_origin origin)
{
	char *text = line + strspn(line, SPACE);
	const struct opener *opener = opener_of(text);
	bool is_read;

	/* scontrol indents keys that elsewhere open a record; a pasted configuration may be
	 * indented. */
	if (opener && text != line && pairs->is_open && pairs->draft.kind != opener->kind &&
	    (pairs->draft.trust == SLURM_DETAILED || pairs->draft.kind == SLURM_RESERVATION))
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
	struct slurm_draft *draft = &pairs->draft;

	pairs->dump->lost_jobs |= draft->kind == SLURM_JOB;
	slurm_report(pairs->dump, draft->origin, "the record is cut; run again: scontrol show %s",
	             subjects[draft->kind]);
	if (draft->kind == SLURM_JOB || draft->kind == SLURM_NODE)
		return;
	if (pairs->progress.is_open && pairs->progress.last_field == SLURM_NAME)
		return;
	if (pairs->progress.is_open && pairs->progress.last_field > SLURM_NAME)
		draft->field[pairs->progress.last_field] = 0;
	draft->is_cut = true;
	slurm_submit(pairs->dump, draft);
}

void
slurm_pairs_end(struct slurm_pairs *pairs)
{
	struct slurm_draft *draft = &pairs->draft;
	const struct slurm_progress *before = pairs->has_before ? &pairs->before : NULL;

	if (pairs->detail.count > 0)
		draft->field[JOB_DETAIL] = cl_intern(pairs->detail.at + 1);
	if (pairs->is_open &&
	    (draft->is_cut || slurm_record_is_cut(draft, &pairs->progress, before)))
		report_cut(pairs);
	else if (pairs->is_open)
		slurm_submit(pairs->dump, draft);
	cl_text_free(&pairs->detail);
	pairs->is_open = pairs->continues = pairs->in_detail = false;
}
