/* Tells Slurm's outputs apart line by line, so that they may be concatenated in any order. */
#include <strings.h>

#include "import/slurm/jobs.h"
#include "import/slurm/reservations.h"
#include "import/slurm/settings.h"
#include "import/slurm/table.h"

#define AS_OF "Configuration data as of "
#define NOT_READ "# Not read: " /* by sclsched(1) */

/* Lines that say nothing of the cluster. */
static const char *const remarks[] = {
	"No jobs in the system",
	"No reservations in the system",
	"No partitions in the system",
	"No nodes in the system",
	"No licenses configured",
	"No topology information",
	"Configuration data as of",
	"Account Gather Configuration",
	"Cgroup Support Configuration",
	"MPI Plugins Configuration",
	"Node Features Configuration",
	"Select Plugin Configuration",
	"----- node_features/",
	"Slurmctld(",
	"CLUSTER: ",
};

/* Text that is Slurm's but describes no cluster. It is passed over up to the next output. */
static const struct {
	const char *start, *advice;
} unsupported[] = {
	{ "#SBATCH", "this is a batch script; run: cledit --sbatch SCRIPT" },
	{ "Cluster|Name|TRES|TimeStart|",
	  "past reservations are not read; run: scontrol show reservations" },
	{ "Name|TimeStart|", "past reservations are not read; run: scontrol show reservations" },
	{ "Current Association Manager state",
	  "scontrol show assoc_mgr is not read; run: sacctmgr -P show qos; sacctmgr -P show assoc "
	  "tree; sshare -a -P" },
};

struct reader {
	struct slurm_dump *dump;
	struct slurm_pairs pairs;
	struct slurm_table table;
	bool is_skipping;
	/* With -M, squeue and sinfo name a cluster above each table. */
	cl_sym next_cluster, cluster;
};

static bool
is_remark(const char *line)
{
	for (size_t i = 0; i < CL_COUNT(remarks); i++)
		if (cl_starts_with(line, remarks[i]))
			return true;
	return false;
}

/* squeue -l and sinfo -l start with a line like "Mon Mar 03 14:26:09 2025". */
static bool
is_date(const char *line)
{
	return strlen(line) == 24 && line[3] == ' ' && line[7] == ' ' && line[13] == ':' &&
	       line[16] == ':';
}

static const char *
advice_for(const char *line)
{
	for (size_t i = 0; i < CL_COUNT(unsupported); i++)
		if (cl_starts_with(line, unsupported[i].start))
			return unsupported[i].advice;
	return NULL;
}

/* Starts the table that --columns describes, if they are the columns of one. */
static bool
use_given_columns(const struct cl_import *import, struct slurm_table *table)
{
	const struct cl_import_options *options = &import->options;
	struct cl_text header = { 0 };

	if (!options->columns || options->map)
		return false;
	for (const char *at = options->columns; *at; at++)
		cl_text_putc(&header, *at == ',' ? '|' : *at);

	bool known = slurm_table_header(table, cl_text_string(&header));

	cl_text_free(&header);
	return known;
}

/* A spreadsheet pads a title with empty cells. Returns whether anything is left. */
static bool
trim_separators(char *line)
{
	size_t size = strlen(line);

	while (size && strchr(CL_SEPARATORS " ", line[size - 1]))
		size--;
	line[size] = '\0';
	return size > 0;
}

static bool
recognises(const struct cl_import *import, const char *head, size_t size)
{
	enum { STRANGE_LINES = 4 };
	struct slurm_table table = { 0 };
	struct cl_text text = { 0 };
	bool found = false, is_read;

	if (import->options.map)
		return false;
	cl_text_add(&text, head, size);
	for (size_t at = 0, strange = 0, titles = 0;
	     at < size && !found && strange < STRANGE_LINES;) {
		char *line = text.at + at;
		size_t length = strcspn(line, "\r\n");

		line[length] = '\0';
		at += length + 1;
		found = slurm_starts_record(line) || is_remark(line) || advice_for(line) ||
		        slurm_table_header(&table, line) ||
		        (strchr(line, '|') && use_given_columns(import, &table));
		if (slurm_is_setting(line, &is_read))
			found |= is_read;
		else if (*line != '#' && trim_separators(line))
			strange += !cl_is_prose(line) || ++titles > CL_MAX_TITLE_ROWS;
	}
	slurm_table_close(&table);
	cl_text_free(&text);
	return found;
}

/* Only above all output can it be a title. slurm.conf's Include names rules that are not here. */
static void
read_stray(struct reader *reader, const char *line, struct cl_origin origin)
{
	static const char reason[] = "the line is no part of a Slurm output that can be read";
	bool is_above = !reader->table.header.count && !reader->pairs.raw.origin.file;

	if (is_above && !strpbrk(line, "|=") && strncasecmp(line, "include ", 8) != 0)
		slurm_skip(reader->dump, origin, reason);
	else
		slurm_report(reader->dump, origin, "%s", reason);
}

static void
read_line(struct reader *reader, char *line, struct cl_origin origin, bool is_open)
{
	struct slurm_table *table = &reader->table;
	const char *text = line + strspn(line, " \t"), *advice = advice_for(line);
	bool is_row = table->is_open && table->separator && !strchr(",;\t", *table->separator) &&
	              strstr(line, table->separator) && !slurm_starts_record(line);

	if (advice && !reader->is_skipping)
		slurm_report(reader->dump, origin, "%s", advice);
	reader->is_skipping |= advice != NULL;
	if (!*text)
		slurm_note_blank(&reader->pairs.progress, is_open);
	if (cl_starts_with(line, "CLUSTER: "))
		reader->cluster = reader->next_cluster = cl_intern(line + strlen("CLUSTER: "));
	if (cl_starts_with(line, AS_OF) && !reader->dump->printed)
		cl_time_parse(line + strlen(AS_OF), reader->dump->import->options.zone,
		              &reader->dump->printed, &(struct cl_error){ 0 });
	if (cl_starts_with(line, NOT_READ))
		slurm_report(reader->dump, origin, "not read: %s", line + strlen(NOT_READ));
	if (!*text || *text == '#' || is_remark(line) || is_date(line))
		return;
	if (slurm_table_header(table, line)) {
		slurm_pairs_end(&reader->pairs);
		reader->is_skipping = false;
		reader->cluster = reader->next_cluster;
		reader->next_cluster = 0;
		return;
	}
	if (reader->is_skipping && !slurm_starts_record(line) && !strstr(line, " = "))
		return;
	reader->is_skipping = false;
	if (!is_row && slurm_pairs_line(&reader->pairs, line, origin)) {
		slurm_table_end(table);
		reader->pairs.progress.is_open = is_open;
	} else if (table->is_open) {
		if (!slurm_lists_elsewhere(reader->dump, reader->cluster, origin))
			slurm_table_row(table, line, origin, is_open);
	} else if (trim_separators(line)) {
		read_stray(reader, line, origin);
	}
}

static int
read_text(struct cl_import *import, void *state, struct cl_source *source, struct cl_error *err)
{
	struct reader reader = { .dump = state, .pairs.dump = state, .table.dump = state };
	int status;

	reader.dump->import = import;
	use_given_columns(import, &reader.table);
	for (;;) {
		struct cl_origin origin = { cl_name(cl_intern(cl_source_name(source))),
			                    cl_source_line(source) };
		size_t size;
		char *line;

		if ((status = cl_source_read_line(source, &line, &size, err)) <= 0)
			break;
		read_line(&reader, line, origin, cl_source_line_was_open(source));
	}
	slurm_pairs_end(&reader.pairs);
	slurm_table_close(&reader.table);
	return status;
}

static int
read_object(struct cl_import *import, void *state, const json_t *object, const char *list,
            const json_t *envelope, struct cl_origin origin, struct cl_error *err)
{
	struct slurm_dump *dump = state;

	dump->import = import;
	return (!list && slurm_read_topology(dump, object, origin)) ||
	       slurm_read_json(dump, object, list, origin);
}

static struct cl_origin
first_origin(const struct slurm_dump *dump)
{
	for (size_t kind = 0; kind < SLURM_KINDS; kind++)
		if (dump->rows[kind].count > 0)
			return dump->rows[kind].at[0]->origin;
	return (struct cl_origin){ "slurm", 1 };
}

static int
emit_all(struct slurm_dump *dump, struct slurm_jobs *jobs, struct cl_error *err)
{
	struct slurm_machine *machine = jobs->machine;
	struct cl_origin origin = first_origin(dump);
	bool has_now = dump->import->options.now != CL_UNSET;

	slurm_add_deferred(dump);
	slurm_infer_version(dump);
	slurm_finish_json(dump);
	slurm_read_nodes(dump, machine);
	slurm_check_rows(dump);
	slurm_forget_queue(dump);
	slurm_part_reused_ids(dump);
	slurm_scan_jobs(jobs);
	if (jobs->is_trace && !has_now)
		slurm_forget_present(dump, machine);
	if (!jobs->is_trace)
		jobs->now = CL_MAX(jobs->now, slurm_last_active_start(dump));
	if (machine->listed == 0 && cl_import_model(dump->import)->nodes.count > 0 &&
	    jobs->is_trace) {
		/* Records of another format give the machine. */
		slurm_machine_free(machine);
		*machine = (struct slurm_machine){ .is_past = !has_now };
	}
	slurm_infer_nodes(machine, origin);
	slurm_group_nodes(dump, machine);
	if (jobs->is_trace && machine->listed > 0)
		slurm_infer_partitions(dump, machine);
	if (machine->nodes.count > machine->listed)
		cl_warn(dump->import->notes,
		        "%s inferred from the jobs that ran there; add: scontrol show nodes",
		        machine->listed > 0 ? "some nodes take no more jobs, since they are"
		                            : "the machine is");
	if (slurm_emit_cluster(dump, machine, has_now ? CL_UNSET : jobs->now, origin, err) < 0 ||
	    slurm_emit_nodes(dump, machine, err) < 0 || slurm_emit_policies(dump, err) < 0 ||
	    slurm_emit_licenses(dump, err) < 0 ||
	    slurm_emit_reservations(dump, machine, jobs->is_trace,
	                            has_now ? dump->import->options.now : jobs->now, err) < 0)
		return -1;
	if (slurm_emit_jobs(jobs, err) < 0)
		return -1;
	return jobs->is_trace ? slurm_emit_events(dump, err) : 0;
}

static int
finish(struct cl_import *import, void *state, struct cl_error *err)
{
	const struct cl_model *model = cl_import_model(import);
	struct slurm_dump *dump = state;
	struct slurm_machine machine = { 0 };
	struct slurm_jobs jobs = { .dump = dump, .machine = &machine };

	dump->import = import;

	int status = emit_all(dump, &jobs, err);

	slurm_jobs_free(&jobs);
	slurm_machine_free(&machine);
	slurm_count_used(dump);
	/* With nothing to go on, what went wrong is the answer. sinfo alone has only partitions. */
	if (status == 0 && dump->first_report.text[0] &&
	    model->nodes.count + model->jobs.count + model->tenants.count == 0 &&
	    (dump->records == 0 || dump->rows[SLURM_NODE].count > 0))
		return cl_error_set(err, "%s", dump->first_report.text);
	return status;
}

static const struct cl_opener openers[] = {
	{ "NodeName=", "" },
	{ "JobId=", "" },
	{ "PartitionName=", "" },
	{ "ReservationName=", "" },
	{ "Configuration data as of", "" },
	{ "JobID|", "|AllocTRES" },
	{ "JOBID|", "|NODELIST" },
	{ "NODELIST|", "|PARTITION" },
	{ 0 },
};

const struct cl_importer cl_slurm_importer = {
	.name = "slurm",
	.state_size = sizeof(struct slurm_dump),
	.openers = openers,
	.recognises = recognises,
	.read = read_text,
	.object = read_object,
	.finish = finish,
	.close = slurm_dump_free,
};
