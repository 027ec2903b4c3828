#include "import/slurm/table.h"

#include <ctype.h>

#include "base/decimal.h"
#include "import/slurm/keys.h"

enum { MAX_HEADER = 16384, MAX_STRAY_SEPARATORS = 16, MAX_REJOINED_COLUMNS = 256 };

/* A header is the first of these that it has a key and a sign of. */
static const struct layout {
	enum slurm_kind kind;
	const char *keys, *signs, *advice;
} layouts[] = {
	{ SLURM_JOB, "JOBID", "SITE,AGE,FAIRSHARE,JOBSIZE",
	  "sprio prints what clprio --like slurm computes; run: scontrol show config; scontrol "
	  "show jobs; sshare -a -P" },
	{ SLURM_RUN, "JobID,JobIDRaw",
	  "JobName,Elapsed,ElapsedRaw,AllocCPUS,NCPUS,NNodes,AllocTRES,ReqTRES,ExitCode,Timelimit,"
	  "ReqMem",
	  NULL },
	{ SLURM_JOB, "JOBID",
	  "ST,NODELIST(REASON),NODELIST,TIME_LIMIT,TIME_LIMI,TRES_ALLOC,TRES_PER_NODE,MIN_MEMORY,"
	  "SUBMIT_TIME,START_TIME,PARTITION",
	  NULL },
	{ SLURM_RUN, "JobID,JobIDRaw", "Submit,Start,End,State", NULL },
	{ SLURM_NODE, "NODELIST,HOSTNAMES", "AVAIL_FE",
	  "sinfo -l cuts values without a mark; run: scontrol show nodes" },
	{ SLURM_NODE, "NODELIST,HOSTNAMES", "PARTITION,STATE,CPUS,MEMORY,GRES,CPUS(A/I/O/T),REASON",
	  NULL },
	{ SLURM_EVENT, "NodeName", "TimeStart", NULL },
	{ SLURM_ASSOCIATION, "Account",
	  "Share,RawShares,RawUsage,ParentName,Par,GrpTRES,GrpJobs,MaxJobs,MaxTRES,MaxWall,"
	  "MaxSubmit,QOS,Fairshare,GrpTRESRaw,GrpTRESMins,GrpCPUs,MaxCPUs,MaxNodes",
	  NULL },
	{ SLURM_ASSOCIATION, "User", "Def Acct,Acct,DefaultAccount", NULL },
	{ SLURM_QOS, "Name",
	  "GraceTime,GrpTRES,GrpJobs,MaxTRES,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,"
	  "UsageFactor,LimitFactor,Flags,Priority,GrpCPUs,MaxCPUs,MaxCPUsPU,MaxNodes,MaxNodesPU",
	  NULL },
};

/* A comma-separated file is Slurm's only if it has a title that no other program would use. */
static const char own_titles[] =
	"JobIDRaw,AllocCPUS,NCPUS,NNodes,AllocTRES,ReqTRES,GrpTRES,RawShares,MaxTRESPU";
static const char free_titles[] =
	"JobName,NAME,Constraints,FEATURES,Comment,AdminComment,SystemComment,SubmitLine,WorkDir,"
	"WORK_DIR,COMMAND,Extra,Licenses";

static bool
is_one_of(const char *line, struct cl_text_cell cell, const char *titles)
{
	char title[32] = { 0 };

	cell = cl_cell_trim(line, cell);
	if (cell.end == cell.start || cell.end - cell.start >= sizeof(title))
		return false;
	memcpy(title, line + cell.start, cell.end - cell.start);
	return cl_slurm_item(titles, title) != NULL;
}

static bool
has_title(const char *line, const cl_cells *cells, const char *titles)
{
	return CL_ANY(cell, *cells, is_one_of(line, *cell, titles));
}

/* sacctmgr can also print one resource of a limit, under a title of its own. */
static struct slurm_column
single_resource(const char *header, struct cl_text_cell title)
{
	static const struct {
		const char *title, *tres;
		int field;
	} all[] = {
		{ "GrpCPUs", "cpu", POLICY_GROUP_TRES },
		{ "GrpMem", "mem", POLICY_GROUP_TRES },
		{ "GrpNodes", "node", POLICY_GROUP_TRES },
		{ "GrpCPUMins", "cpu", POLICY_GROUP_MINUTES },
		{ "GrpCPURunMins", "cpu", POLICY_GROUP_RUN_MINUTES },
		{ "MaxCPUs", "cpu", POLICY_JOB_TRES },
		{ "MaxNodes", "node", POLICY_JOB_TRES },
		{ "MaxCPUMins", "cpu", POLICY_JOB_MINUTES },
		{ "MaxCPUsPU", "cpu", POLICY_USER_TRES },
		{ "MaxNodesPU", "node", POLICY_USER_TRES },
		{ "MaxCPURunMinsPU", "cpu", POLICY_USER_RUN_MINUTES },
		{ "MinCPUs", "cpu", POLICY_MIN_TRES },
	};

	for (size_t i = 0; i < CL_COUNT(all); i++)
		if (is_one_of(header, title, all[i].title))
			return (struct slurm_column){ .field = all[i].field, .tres = all[i].tres };
	return (struct slurm_column){ .field = -1 };
}

static void
map_columns(struct slurm_table *table, const cl_cells *titles)
{
	const char *header = table->header.at;
	bool is_sshare = has_title(header, titles, "RawShares,NormShares,RawUsage,GrpTRESRaw");

	table->columns.count = 0;
	CL_EACH (cell, *titles) {
		struct cl_text_cell title = cl_cell_trim(header, *cell);
		int field = slurm_field(table->kind, header + title.start, title.end - title.start);

		/* In sshare, FairShare is the result; in sacctmgr it is the shares. */
		if (is_sshare && is_one_of(header, title, "FairShare"))
			field = -1;
		if (field == SLURM_NAME)
			table->is_indented = table->separator || title.start == cell->start;
		if (field < 0 && (table->kind == SLURM_QOS || table->kind == SLURM_ASSOCIATION))
			CL_PUSH(table->columns, single_resource(header, title));
		else
			CL_PUSH(table->columns,
			        (struct slurm_column){ field, is_one_of(header, title, free_titles),
			                               slurm_cell_type(table->kind, field), NULL });
	}
}

/* Returns the text that the cells are in. Slurm quotes nothing, so a stray quote is a character. */
static const char *
split_delimited(struct cl_text_row *row, const char *line, const char *separator, bool may_quote)
{
	struct cl_row_cursor start = { line, strchr(line, '\0'), 0, separator, !may_quote },
			     at = start;

	cl_row_read(&at, row);
	start.is_literal = true;
	if (row->unclosed)
		cl_row_read(&start, row);
	return row->text.at;
}

/* Of the titles in row, which are in the line. */
static const struct layout *
find_layout(const struct cl_text_row *row, const char *line)
{
	for (size_t i = 0; i < CL_COUNT(layouts); i++)
		if (has_title(line, &row->cells, layouts[i].keys) &&
		    has_title(line, &row->cells, layouts[i].signs) &&
		    (layouts[i].kind >= SLURM_JOB ||
		     !has_title(line, &row->cells, "Submit,Elapsed")))
			return &layouts[i];
	return NULL;
}

bool
slurm_table_header(struct slurm_table *table, const char *line)
{
	if (strpbrk(line, "0123456789=") || strlen(line) > MAX_HEADER)
		return false;
	const char *separator = cl_header_separator(line), *header = line;
	const struct layout *found = NULL;
	bool is_csv = separator && strchr(",;\t", *separator) && !separator[1];

	if (separator) {
		header = split_delimited(&table->row, line, separator, true);
		found = find_layout(&table->row, header);
	}
	if (!found && !strpbrk(line, CL_SEPARATORS)) {
		separator = NULL;
		slurm_split_words(header = line, &table->row.cells);
		found = find_layout(&table->row, header);
	}
	if (!found || (is_csv && !has_title(header, &table->row.cells, own_titles)))
		return false;
	/* A header that is only repeated leaves the rows waiting. */
	if (strcmp(header, cl_text_string(&table->header)) != 0)
		slurm_table_end(table);
	table->is_open = true;
	table->kind = found->kind;
	table->advice = found->advice;
	table->separator = separator;
	table->may_quote = is_csv || strchr(line, '"');
	table->is_ruled = table->is_padded = false;
	cl_text_clear(&table->above);
	table->parents.count = table->spans.count = 0;
	cl_text_clear(&table->header);
	cl_text_puts(&table->header, header);
	CL_APPEND(table->spans, table->row.cells);
	map_columns(table, &table->spans);
	return true;
}

/* Whether the text could be this field of a job, which shows that the columns are in step. */
static bool
could_be(int field, const char *text, struct cl_text_cell cell)
{
	char first = cell.start < cell.end ? text[cell.start] : '\0';

	switch (field) {
	case SLURM_NAME:
	case JOB_RAW_ID:
	case JOB_CPUS:
	case JOB_NODES:
	case JOB_ELAPSED:
		return cl_is_digit(first);
	case JOB_SUBMIT:
	case JOB_START:
	case JOB_END:
		return cl_is_digit(first) || first == 'U' || first == 'N';
	case JOB_STATE:
		return first >= 'A' && first <= 'Z';
	default:
		return true;
	}
}

/*
 * Nothing is escaped, so a job's name may hold separators. Gives each stray cell back to a free
 * column, the earliest that leaves the later columns in step. tries bounds the search.
 */
static bool
rejoin(struct slurm_table *table, const char *line, size_t column, size_t cell, int *tries)
{
	struct cl_text_cell *cells = table->row.cells.at;
	size_t stray = (table->row.cells.count - cell) - (table->columns.count - column);

	if (column == table->columns.count)
		return stray == 0;
	if (--*tries < 0 || !could_be(table->columns.at[column].field, line, cells[cell]))
		return false;
	for (size_t taken = table->columns.at[column].is_free ? stray + 1 : 1; taken > 0; taken--) {
		struct cl_text_cell whole = { cells[cell].start, cells[cell + taken - 1].end };

		if (rejoin(table, line, column + 1, cell + taken, tries)) {
			cells[column] = whole;
			return true;
		}
	}
	return false;
}

/* A value too wide for its column pushes the rest along, so only their order is left to go by. */
static void
split_by_order(struct slurm_table *table, const char *line)
{
	cl_cells *cells = &table->row.cells;
	size_t last = table->columns.count - 1;

	slurm_split_words(line, cells);
	/* A Reason in parentheses may be a sentence. */
	for (size_t i = last; table->columns.at[last].field == JOB_WHERE && i < cells->count; i++)
		if (line[cells->at[i].start] == '(') {
			cells->at[i].end = strlen(line);
			cells->count = i + 1;
		}
}

static bool
split_row(struct slurm_table *table, const char *line)
{
	size_t count = table->columns.count;
	struct slurm_column last = table->columns.at[count - 1];
	cl_cells *cells = &table->row.cells;
	int tries = 100000;

	if (table->is_ruled)
		return slurm_split_ruled(line, &table->spans, cells);
	if (!table->separator && slurm_split_aligned(line, &table->spans, cells))
		return cells->at[count - 1].end > 0 || last.field == JOB_HOSTS ||
		       table->kind != SLURM_JOB;
	if (!table->separator)
		split_by_order(table, line);
	if (cells->count <= count)
		return cells->count == count;
	return cells->count <= count + MAX_STRAY_SEPARATORS && table->kind >= SLURM_JOB &&
	       count < MAX_REJOINED_COLUMNS && rejoin(table, line, 0, 0, &tries);
}

/* Whether a line with no newline stops at the end of a value, as it does if it was only trimmed. */
static bool
may_be_trimmed(const struct slurm_table *table, const char *line, bool is_open)
{
	size_t size = strlen(line);

	CL_EACH (span, table->spans)
		if (span->end == size)
			return is_open && table->is_ruled && line[size - 1] != ' ';
	return false;
}

/* Slurm pads every row of a fixed width, so one that is narrower has lost its end. */
static bool
is_short(struct slurm_table *table, const char *line, bool is_open)
{
	size_t size = strlen(line), width = table->header.count, last = table->columns.count - 1;
	bool should_be_padded = table->is_padded || is_open;

	if (table->separator || width == 0 || table->header.at[width - 1] != ' ')
		return false;
	table->is_padded = size >= width && line[size - 1] == ' ';
	if (table->is_ruled)
		return should_be_padded && size < table->spans.at[last].end;
	return should_be_padded && size < width && table->row.cells.at[last].end == 0;
}

static bool
ends_in_cut_value(struct slurm_table *table, const char *line, bool is_open)
{
	size_t last = table->columns.count - 1;
	struct cl_text_cell cell = cl_cell_trim(line, table->row.cells.at[last]);
	bool is_cut = is_open && !line[cell.end] &&
	              slurm_value_is_cut(table->kind, table->columns.at[last].field,
	                                 line + cell.start, cl_text_string(&table->above));

	/* Words such as "Unknown" and "N/A" do not show what form the values have. */
	if (cell.end > cell.start && (!strchr("NU", line[cell.start]) || table->above.count == 0)) {
		cl_text_clear(&table->above);
		cl_text_add(&table->above, line + cell.start, cell.end - cell.start);
	}
	return is_cut;
}

/* False if the row has lost its end, or has other columns than the header. */
static bool
split_whole_row(struct slurm_table *table, const char *line, struct cl_origin origin, bool is_open)
{
	if (!split_row(table, line))
		return false;
	if (!is_short(table, line, is_open))
		return !ends_in_cut_value(table, line, is_open);
	if (!may_be_trimmed(table, line, is_open))
		return false;
	cl_import_lose(table->dump->import, origin,
	               "the row is cut or trimmed; its missing columns are taken as empty");
	return true;
}

static void
read_indent(struct slurm_table *table, struct slurm_raw_row *raw, size_t indent)
{
	if (*cl_name(raw->field[POLICY_USER]))
		return;
	CL_EXTEND(table->parents, indent + 1);
	table->parents.at[indent] = raw->field[SLURM_NAME];
	if (indent > 0 && !*cl_name(raw->field[POLICY_PARENT]))
		raw->field[POLICY_PARENT] = table->parents.at[indent - 1];
}

enum loss { HARMLESS, PARTIAL, FATAL };

/* What it costs that a fixed width has cut this field. A cut limit or usage is reported when it is
 * read. */
static enum loss
loss_of(enum slurm_kind kind, int field)
{
	if (kind != SLURM_RUN)
		return field <= POLICY_PARENT ? FATAL : HARMLESS;
	if (field == JOB_TITLE || field == JOB_STATE || field == JOB_REASON ||
	    field == SLURM_NAME || (field >= JOB_CPU_TIME && field <= JOB_MOST_USAGE))
		return HARMLESS;
	return PARTIAL;
}

/* Adds a single resource to a limit's list, unless that has it already. */
static void
add_resource(struct slurm_raw_row *raw, struct slurm_column column, const char *value, size_t size)
{
	const char *list = cl_name(raw->field[column.field]);

	if (size > 0 && !cl_slurm_item(list, column.tres))
		raw->field[column.field] = cl_internf("%s%s%s=%.*s", list, *list ? "," : "",
		                                      column.tres, (int)size, value);
}

/* The worst loss, and in cut the field that has it. */
static enum loss
fill_raw_row(struct slurm_table *table, const char *line, struct slurm_raw_row *raw, int *cut)
{
	enum loss worst = HARMLESS;
	size_t indent = 0;

	for (size_t i = 0; i < table->columns.count; i++) {
		struct cl_text_cell cell = cl_cell_trim(line, table->row.cells.at[i]);
		int field = table->columns.at[i].field;

		if (field < 0)
			continue;

		bool is_cut = table->is_ruled && cell.end == table->spans.at[i].end &&
		              cell.end > cell.start && line[cell.end - 1] == '+';
		enum loss loss = is_cut ? loss_of(table->kind, field) : HARMLESS;

		if (loss > worst) {
			worst = loss;
			*cut = field;
		}
		if (field == SLURM_NAME)
			indent = cell.start - table->row.cells.at[i].start;
		/* A cut name still tells owners apart. Any other cut value is unknown. */
		if (table->columns.at[i].tres)
			add_resource(raw, table->columns.at[i], line + cell.start,
			             cell.end - cell.start);
		else if (loss == HARMLESS || (field >= JOB_CLUSTER && field <= JOB_PARTITION))
			slurm_set(raw, field, line + cell.start, cell.end - cell.start);
	}
	if (table->kind == SLURM_ASSOCIATION && table->is_indented)
		read_indent(table, raw, indent);
	return worst;
}

/* A rule of dashes under the header shows where the columns are. */
static void
read_rule(struct slurm_table *table, const char *line)
{
	slurm_split_words(line, &table->spans);
	table->is_ruled = true;
	table->row.cells.count = 0;
	CL_EACH (span, table->spans)
		CL_PUSH(table->row.cells,
		        (struct cl_text_cell){ CL_MIN(span->start, table->header.count),
		                               CL_MIN(span->end, table->header.count) });
	map_columns(table, &table->row.cells);
}

static void
add_row(struct slurm_table *table, const char *line, struct cl_origin origin)
{
	struct slurm_raw_row raw = { .kind = table->kind,
		                     .precedence = SLURM_LISTED,
		                     .origin = origin };
	int cut = 0;
	enum loss loss = fill_raw_row(table, line, &raw, &cut);
	bool is_step = table->kind == SLURM_RUN && strchr(cl_name(raw.field[SLURM_NAME]), '.');

	raw.is_cut = loss != HARMLESS && !is_step;
	if (raw.is_cut)
		slurm_report(table->dump, origin,
		             "%s is cut to a fixed width, so %s is unknown; run: %s",
		             slurm_field_name(table->kind, cut), loss == FATAL ? "the row" : "it",
		             table->kind == SLURM_RUN ? "sacct -P" : "sacctmgr -P, or sshare -P");
	if (table->separator)
		raw.precedence = table->kind == SLURM_NODE || table->kind == SLURM_JOB
		                         ? SLURM_LISTED
		                         : SLURM_DETAILED;
	else if (table->kind == SLURM_JOB)
		raw.precedence = SLURM_CONFIGURED; /* squeue cuts values without a mark */
	if (loss == FATAL)
		return;
	if (table->waiting.count || slurm_needs_respelling(table, &raw))
		CL_PUSH(table->waiting, raw);
	else
		slurm_add_row(table->dump, &raw);
}

void
slurm_table_row(struct slurm_table *table, const char *line, struct cl_origin origin, bool is_open)
{
	const char *other = NULL;

	if (!table->separator && *line == '-' && !line[strspn(line, "- ")]) {
		read_rule(table, line);
		return;
	}
	if (table->separator) {
		is_open = is_open && line[strlen(line) - 1] != '"';
		line = split_delimited(&table->row, line, table->separator, table->may_quote);
		other = cl_row_why_not_data(&table->row);
	}
	if (other && !*other)
		return;
	/* An account or a QoS may be called "total". Slurm writes such names in lower case. */
	if (other && table->kind < SLURM_JOB && table->row.cells.count > 1 &&
	    islower((unsigned char)*line))
		other = NULL;
	if (table->advice || other) {
		slurm_skip(table->dump, origin, other ? other : table->advice);
	} else if (split_whole_row(table, line, origin, is_open)) {
		add_row(table, line, origin);
	} else {
		table->dump->lost_jobs |= table->kind == SLURM_JOB;
		slurm_report(table->dump, origin,
		             "the row is cut, or does not have the columns of its header");
	}
}

void
slurm_table_end(struct slurm_table *table)
{
	if (table->waiting.count)
		slurm_respell(table);
	CL_EACH (raw, table->waiting)
		slurm_add_row(table->dump, raw);
	CL_VEC_FREE(table->waiting);
	table->is_open = false;
}

void
slurm_table_close(struct slurm_table *table)
{
	slurm_table_end(table);
	cl_text_free(&table->header);
	cl_text_free(&table->above);
	CL_VEC_FREE(table->spans);
	cl_row_free(&table->row);
	CL_VEC_FREE(table->columns);
	CL_VEC_FREE(table->parents);
}
