/*
 * Tells text that was cut from text that is whole. A missing final newline is no proof, so the
 * evidence is what Slurm always prints, and what the record or row before had.
 */
#include <strings.h>

#include "base/decimal.h"
#include "import/slurm/keys.h"
#include "import/slurm/table.h"

/* Every version prints the first closing key, and only some the second. */
static const struct ending {
	const char *sign, *closing_keys[2];
} endings[SLURM_KINDS] = {
	[SLURM_JOB] = { " SecsPreSuspend=", { " WorkDir=", " Power=" } },
	[SLURM_NODE] = { " NodeHostName=", { " CurrentWatts=" } },
	[SLURM_PARTITION] = { " AllocNodes=ALL Default=", { " MaxMemPer", " TRES=" } },
	[SLURM_RESERVATION] = { " CoreCnt=", { " State=", " MaxStartDelay=" } },
};

/* The shortest spelling of each state that sinfo prints. */
static const char node_states[] = "alloc,block,boot,comp,down,drain,drng,fail,fut,idle,inval,maint,"
				  "mix,npc,perf,plan,plnd,pow,reboot,reserved,resv,unk";

void
slurm_note_progress(struct slurm_progress *progress, enum slurm_kind kind, const char *line)
{
	const struct ending *ending = &endings[kind];

	if (!ending->sign)
		return;
	progress->is_verbatim = progress->is_verbatim || strstr(line, ending->sign);
	for (int i = progress->closing_keys; i < (int)CL_COUNT(ending->closing_keys); i++)
		if (ending->closing_keys[i] && strstr(line, ending->closing_keys[i]))
			progress->closing_keys = i + 1;
}

/* With no newline, it may be the indent of a line that was lost. */
void
slurm_note_blank(struct slurm_progress *progress, bool is_open)
{
	progress->is_closed |= !is_open;
	progress->is_open = is_open;
	progress->ends_in_key = false;
	progress->last_field = -1;
}

/* Whether a list such as "gres:gpu:a100:4" or "gpu:8(S:0-1)" reaches its last count. */
static bool
ends_in_count(const char *gres)
{
	size_t size = strlen(gres), end = size;

	if (strchr(gres, '('))
		return strchr(strrchr(gres, '('), ')') != NULL;
	if (end > 0 && strchr("KMGTPkmgtp", gres[end - 1]))
		size = --end;
	while (end > 0 && cl_is_digit(gres[end - 1]))
		end--;
	return end < size && end > 0 && strchr(":=", gres[end - 1]);
}

static bool
is_gres_request(int field)
{
	return field >= JOB_GRES_PER_NODE && field <= JOB_MEMORY_PER_GRES;
}

/* How a job asked for its GPUs is the last thing that scontrol prints of it. */
static bool
lacks_gres_request(const struct slurm_raw_row *raw, const struct slurm_progress *progress)
{
	const cl_sym *field = raw->field;
	const char *tres = cl_name(field[field[JOB_ASKED_TRES] ? JOB_ASKED_TRES : JOB_TRES]);

	if (progress->is_open && is_gres_request(progress->last_field))
		return !ends_in_count(cl_name(field[progress->last_field]));
	for (int i = JOB_GRES; i <= JOB_GRES_PER_SOCKET; i++)
		if (field[i])
			return false;
	/* A job that has whole nodes is given their GPUs unasked. */
	bool is_whole = field[JOB_EXCLUSIVE]
	                        ? cl_slurm_item("NODE,TOPO", cl_name(field[JOB_EXCLUSIVE])) != NULL
	                        : strcmp(cl_name(field[JOB_SHARING]), "NO") == 0;

	return strstr(tres, "gres/gpu") &&
	       (!is_whole || strcmp(cl_name(field[JOB_STATE]), "PENDING") == 0);
}

/* Whether it lacks what even an excerpt must have. */
static bool
lacks_amounts(const struct slurm_raw_row *raw)
{
	const cl_sym *field = raw->field;

	if (raw->kind == SLURM_NODE)
		return field[NODE_USED_CPUS] && (!field[NODE_TOTAL_CPUS] || !field[NODE_STATE]);
	if (raw->kind != SLURM_JOB)
		return false;
	return !field[JOB_TRES] && !field[JOB_ASKED_TRES] && !field[JOB_HELD_TRES] &&
	       !field[JOB_CPUS_PER_NODE] && !field[JOB_GRES_PER_NODE] && !field[JOB_GRES_PER_JOB] &&
	       (field[JOB_EVALUATED] || !field[JOB_CPUS]);
}

bool
slurm_record_is_cut(const struct slurm_raw_row *raw, const struct slurm_progress *progress,
                    const struct slurm_progress *before)
{
	int expected = before ? before->closing_keys : progress->is_verbatim;

	if (lacks_amounts(raw))
		return true;
	if (raw->kind == SLURM_PARTITION && progress->is_open && !progress->is_closed &&
	    !raw->field[PARTITION_NODES] &&
	    (raw->field[PARTITION_ALLOW_GROUPS] || progress->ends_in_key))
		return true;
	if (progress->is_closed || expected == 0 || !(progress->is_verbatim || progress->is_open))
		return false;
	if (progress->closing_keys < expected || (progress->is_open && progress->ends_in_key))
		return true;
	return raw->kind == SLURM_JOB && lacks_gres_request(raw, progress);
}

static size_t
count_colons(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == ':';
	return count;
}

/* A time or a duration ends in two digits, and with is_uniform has as many parts as all others. */
static bool
clock_is_cut(const char *value, const char *above, bool is_uniform)
{
	const char *last = strrchr(value, ':');

	if (!cl_is_digit(*value))
		return !*value && *above;
	if (!last)
		return strchr(above, ':') != NULL;
	return strlen(last + 1) < 2 || (is_uniform && count_colons(value) < count_colons(above));
}

static bool
gres_is_cut(const char *value, const char *above)
{
	return *value ? strcmp(value, "N/A") != 0 && !ends_in_count(value) : *above != '\0';
}

static bool
job_value_is_cut(enum slurm_kind kind, int field, const char *value, const char *above)
{
	switch (field) {
	case JOB_SUBMIT:
	case JOB_ELIGIBLE:
	case JOB_START:
	case JOB_END:
		return clock_is_cut(value, above, true);
	case JOB_ELAPSED:
	case JOB_SUSPENDED:
	case JOB_LIMIT:
		return clock_is_cut(value, above, kind == SLURM_RUN);
	case JOB_CPU_TIME:
		return clock_is_cut(value, above, false);
	case JOB_TRES:
	case JOB_HELD_TRES:
	case JOB_ASKED_TRES:
		return *value && strstr(above, "node=") && !strstr(value, "node=");
	case JOB_HOSTS:
		return kind == SLURM_RUN && *above && !*value;
	case JOB_STATE:
	case JOB_CPUS:
	case JOB_NODES:
	case JOB_ELAPSED_SECONDS:
	case JOB_PRIORITY:
		return *above && !*value;
	default:
		return is_gres_request(field) && gres_is_cut(value, above);
	}
}

static bool
node_value_is_cut(int field, const char *value, const char *above)
{
	if (field == NODE_GRES || field == NODE_USED_GRES)
		return gres_is_cut(value, above);
	if (field != NODE_STATE)
		return *above && !*value;
	SLURM_EACH_ITEM (state, node_states)
		if (strncasecmp(value, state, strlen(state)) == 0)
			return false;
	return true;
}

bool
slurm_value_is_cut(enum slurm_kind kind, int field, const char *value, const char *above)
{
	if (field < 0)
		return false;
	if (*value == '(' && (kind == SLURM_NODE || field != JOB_TITLE) && !strchr(value, ')'))
		return true;
	if (kind == SLURM_NODE)
		return node_value_is_cut(field, value, above);
	if (kind == SLURM_JOB || kind == SLURM_RUN)
		return job_value_is_cut(kind, field, value, above);
	return (field == POLICY_JOB_WALL || field == POLICY_GROUP_WALL) && *value &&
	       clock_is_cut(value, "00:00:00", true);
}
