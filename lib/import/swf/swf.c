/*
 * The Standard Workload Format of the Parallel Workloads Archive: a header of comments, then a
 * row of 18 numbers for each job, with -1 for unknown. The machine becomes one node.
 */
#include <ctype.h>
#include <strings.h>

#include "base/json.h"
#include "import/importer.h"
#include "import/rows.h"
#include "import/swf/row.h"

/* What lasts from one log to the next. */
struct swf {
	cl_qty machine; /* of the node that was written, or 0 */
	cl_qty largest; /* job */
	struct cl_origin first_row;
	struct cl_map sizes, owners; /* to indexes, from 1, into the next two */
	CL_VEC(const struct cl_request *) size_list;
	CL_VEC(const struct cl_owner *) owner_list;
};

struct deferred_row {
	struct cl_swf_row row;
	cl_sym name;
	size_t line;
};

struct log {
	struct cl_import *import;
	struct swf *swf;
	struct cl_origin origin;
	struct cl_job blank;
	bool lean, has_estimates;
	cl_qty processors, nodes; /* from the header, or 0 */
	cl_qty jobs, records;     /* likewise */
	int64_t removed;          /* the rows that its cleaning took out */
	int64_t previous_id;
	struct deferred_row
		bursts; /* the sum so far of a job that no row gives whole; or no name */
	size_t rows;
	CL_VEC(struct deferred_row)
	unestimated; /* until it is known whether any row has an estimate */
};

static const char no_estimate[] = "no requested time, in a log that records them";

static bool
recognises(const struct cl_import *import, const char *head, size_t size)
{
	char *text = memcpy(cl_calloc(size + 1, 1), head, size), *rest = NULL;
	bool found = false;
	int strays = 0;

	for (char *line = strtok_r(text, "\r\n", &rest); line && !found && strays < 4;
	     line = strtok_r(NULL, "\r\n", &rest)) {
		struct cl_swf_row row;

		line += strspn(line, " \t");
		if (*line == ';')
			found = strstr(line, "MaxProcs:") || strstr(line, "MaxNodes:");
		else if (*line == '{' || *line == '[')
			break;
		else if (*line && !(found = cl_swf_row_parse(line, &row) == CL_SWF_FIELDS))
			strays++;
	}
	free(text);
	return found;
}

/* The number in "; KEY: 338 (any prose)", or 0. */
static cl_qty
header_value(const char *line, const char *key)
{
	size_t length = strlen(key);
	long long value;

	line += strspn(line, "; \t");
	if (strncasecmp(line, key, length) != 0)
		return 0;
	line += length + strspn(line + length, " \t");
	if (*line != ':')
		return 0;
	value = strtoll(line + 1, NULL, 10);
	return value > 0 && value < INT64_MAX / CL_UNIT ? value * CL_UNIT : 0;
}

static int
write_machine(struct cl_import *import, cl_qty processors, struct cl_origin origin,
              struct cl_error *err)
{
	struct cl_text json = { 0 };

	cl_text_puts(&json, "{\"kind\":\"node\",\"name\":\"pool\",\"capacity\":{");
	cl_json_thousandths(&json, "cpu", processors);
	cl_text_puts(&json, "}}");
	int status = cl_import_record(import, &json, origin, err);
	cl_text_free(&json);
	return status;
}

/* The header has ended. */
static int
end_header(struct log *log, struct cl_error *err)
{
	struct swf *swf = log->swf;
	cl_qty size = log->processors ? log->processors : log->nodes;

	if (!swf->first_row.file)
		swf->first_row = log->origin;
	if (!size || size == swf->machine)
		return 0;
	if (swf->machine)
		return cl_error_set(err, "%s: MaxProcs: %lld processors, but %s has %lld",
		                    log->origin.file, (long long)(size / CL_UNIT),
		                    swf->first_row.file, (long long)(swf->machine / CL_UNIT));
	swf->machine = size;
	return write_machine(log->import, size, log->origin, err);
}

static const struct cl_request *
size_of(struct log *log, cl_qty processors)
{
	struct swf *swf = log->swf;
	uint64_t *known = cl_map_put(&swf->sizes, (uint64_t)processors);

	if (!*known) {
		struct cl_amount cpu = { processors, CL_CPU };
		struct cl_request request = *log->blank.request;

		request.requests = cl_amounts_share(&cpu, 1);
		CL_PUSH(swf->size_list, cl_request_share(request));
		*known = swf->size_list.count;
		swf->largest = CL_MAX(swf->largest, processors);
	}
	return swf->size_list.at[*known - 1];
}

static cl_sym
number_name(int64_t thousandths)
{
	return thousandths < 0 ? 0 : cl_internf("%lld", (long long)(thousandths / CL_UNIT));
}

static const struct cl_owner *
new_owner(const int64_t *field)
{
	struct cl_owner owner = { .user = number_name(field[CL_SWF_USER]),
		                  .tenant = number_name(field[CL_SWF_GROUP]) };

	if (field[CL_SWF_QUEUE] >= 0)
		owner.labels = cl_labels_with(owner.labels, cl_intern("queue"),
		                              number_name(field[CL_SWF_QUEUE]));
	if (field[CL_SWF_PARTITION] >= 0)
		owner.labels = cl_labels_with(owner.labels, cl_intern("partition"),
		                              number_name(field[CL_SWF_PARTITION]));
	return cl_owner_share(owner);
}

/* Owners are remembered by their four numbers, when each fits in a quarter of a key. */
static const struct cl_owner *
owner_of(struct log *log, const int64_t *field)
{
	static const int parts[] = { CL_SWF_USER, CL_SWF_GROUP, CL_SWF_QUEUE, CL_SWF_PARTITION };
	struct swf *swf = log->swf;
	uint64_t key = 0, *known;

	for (size_t i = 0; i < CL_COUNT(parts); i++) {
		int64_t part = field[parts[i]] < 0 ? 0 : field[parts[i]] / CL_UNIT + 1;

		if (part >= UINT16_MAX)
			return new_owner(field);
		key = key << 16 | (uint64_t)part;
	}
	if (!key)
		return log->blank.owner;
	known = cl_map_put(&swf->owners, key);
	if (!*known) {
		CL_PUSH(swf->owner_list, new_owner(field));
		*known = swf->owner_list.count;
	}
	return swf->owner_list.at[*known - 1];
}

static void
add_observed(struct cl_model *model, struct cl_job *job, const int64_t *field)
{
	static const char *const states[] = {
		[0] = "failed", [1] = "completed", [5] = "cancelled"
	};
	struct cl_observed seen = {
		.eligible = CL_UNSET, .start = CL_UNSET, .end = CL_UNSET, .suspended = CL_UNSET
	};
	int64_t status = field[CL_SWF_STATUS] / CL_UNIT;

	if (field[CL_SWF_WAIT] < 0)
		return;
	seen.start = job->submit + field[CL_SWF_WAIT];
	seen.end = seen.start + job->duration;
	if (status >= 0 && status < (int64_t)CL_COUNT(states) && states[status])
		seen.state = cl_intern(states[status]);
	cl_job_extra(model, job)->observed = cl_arena_copy(&model->arena, &seen, sizeof(seen));
}

static int
add_job(struct log *log, const int64_t *field, const char *name, size_t length,
        struct cl_error *err)
{
	struct cl_job job = log->blank;

	job.submit = field[CL_SWF_SUBMIT];
	job.duration = field[CL_SWF_RUN];
	job.request = size_of(log, field[field[CL_SWF_ASKED] > 0 ? CL_SWF_ASKED : CL_SWF_GIVEN]);
	job.owner = owner_of(log, field);
	if (field[CL_SWF_ESTIMATE] > 0)
		job.time_limit = field[CL_SWF_ESTIMATE];
	if (!log->lean)
		add_observed(cl_import_model(log->import), &job, field);
	cl_import_used(log->import);
	job.name = cl_intern_bytes(name, length);
	return cl_import_job(log->import, &job, log->origin, err);
}

static bool
is_burst(const int64_t *field)
{
	return field[CL_SWF_STATUS] >= CL_SWF_BURST && field[CL_SWF_STATUS] <= CL_SWF_FAILED_BURST;
}

/* Why the row cannot be replayed, or NULL. */
static const char *
fault_of(const struct log *log, const int64_t *field)
{
	cl_qty size = CL_MAX(field[CL_SWF_ASKED], field[CL_SWF_GIVEN]);

	if (is_burst(field))
		return "one burst of a job that another row gives whole";
	if (size <= 0)
		return "no processor count";
	if (log->swf->machine && size > log->swf->machine)
		return "more processors than the machine has";
	if (field[CL_SWF_RUN] <= 0)
		return "no run time";
	if (field[CL_SWF_SUBMIT] < 0)
		return "no submit time";
	return field[CL_SWF_ESTIMATE] <= 0 && log->has_estimates ? no_estimate : NULL;
}

/*
 * The archive's logs all have jobs that ran for no time or name no limit, which studies leave out.
 * Any other job that ran and cannot be replayed is a loss.
 */
static bool
is_damaged(const struct log *log, const int64_t *field)
{
	cl_qty size = CL_MAX(field[CL_SWF_ASKED], field[CL_SWF_GIVEN]);

	if (is_burst(field) || field[CL_SWF_RUN] == 0)
		return false;
	if (field[CL_SWF_RUN] < 0)
		return field[CL_SWF_STATUS] == CL_UNIT;
	return size <= 0 || field[CL_SWF_SUBMIT] < 0 ||
	       (log->swf->machine && size > log->swf->machine);
}

static void
report_unestimated(struct log *log)
{
	CL_EACH (deferred, log->unestimated)
		cl_import_skip(log->import, (struct cl_origin){ log->origin.file, deferred->line },
		               no_estimate);
	CL_VEC_FREE(log->unestimated);
	log->has_estimates = true;
}

static int
take_row(struct log *log, const struct cl_swf_row *row, struct cl_slice name, struct cl_error *err)
{
	const char *fault = fault_of(log, row->field);

	if (fault) {
		(is_damaged(log, row->field) ? cl_import_drop : cl_import_skip)(log->import,
		                                                                log->origin, fault);
		return 0;
	}
	if (row->field[CL_SWF_PRECEDING] > 0)
		cl_import_warn(log->import, log->origin,
		               "the preceding job is not waited for: the submit time stands");
	if (row->field[CL_SWF_ESTIMATE] <= 0) {
		CL_PUSH(log->unestimated,
		        (struct deferred_row){ *row, cl_intern_bytes(name.at, name.size),
		                               log->origin.line });
		return 0;
	}
	if (!log->has_estimates)
		report_unestimated(log);
	return add_job(log, row->field, name.at, name.size, err);
}

/* The last burst says how the job ended. */
static int
end_bursts(struct log *log, struct cl_error *err)
{
	int64_t *status = &log->bursts.row.field[CL_SWF_STATUS];
	const char *name = cl_name(log->bursts.name);
	size_t line = log->origin.line;

	*status = *status == CL_SWF_BURST ? -CL_UNIT : *status == CL_SWF_FAILED_BURST ? 0 : CL_UNIT;
	log->bursts.name = 0;
	log->origin.line = log->bursts.line;

	int result = take_row(log, &log->bursts.row, (struct cl_slice){ name, strlen(name) }, err);

	log->origin.line = line;
	return result;
}

static void
add_burst(struct log *log, const int64_t *field)
{
	int64_t *sum = log->bursts.row.field;

	sum[CL_SWF_RUN] =
		CL_MIN(CL_MAX(sum[CL_SWF_RUN], 0) + CL_MAX(field[CL_SWF_RUN], 0), CL_LONGEST);
	sum[CL_SWF_STATUS] = field[CL_SWF_STATUS];
	cl_import_used(log->import);
}

/* line starts at the job's number. */
static int
read_row(struct log *log, const char *line, const struct cl_swf_row *row, struct cl_error *err)
{
	bool repeats = row->field[CL_SWF_ID] == log->previous_id;
	struct cl_slice name = { line, 0 };

	if (!log->rows++ && end_header(log, err) < 0)
		return -1;
	log->previous_id = row->field[CL_SWF_ID];
	if (log->bursts.name && repeats && is_burst(row->field)) {
		add_burst(log, row->field);
		return 0;
	}
	if (log->bursts.name && end_bursts(log, err) < 0)
		return -1;
	while (!cl_swf_is_gap(line[name.size]))
		name.size++;
	if (repeats || !is_burst(row->field))
		return take_row(log, row, name, err);
	log->bursts =
		(struct deferred_row){ *row, cl_intern_bytes(line, name.size), log->origin.line };
	return 0;
}

/* A spreadsheet saves the fields with commas or semicolons. False if this is no such row. */
static bool
respace(char *line)
{
	char separator = strchr(line, ';') ? ';' : ',';
	int count = 0;

	for (const char *at = line; *at; at++)
		count += *at == separator;
	if (count != CL_SWF_FIELDS - 1)
		return false;
	while ((line = strchr(line, separator)))
		*line = ' ';
	return true;
}

static int
read_line(struct log *log, char *line, struct cl_error *err)
{
	struct cl_swf_row row;

	while (*line == ' ' || *line == '\t')
		line++;
	if (*line == ';' || *line == '#') {
		if (!log->processors)
			log->processors = header_value(line, "MaxProcs");
		if (!log->nodes)
			log->nodes = header_value(line, "MaxNodes");
		if (!log->records)
			log->records = header_value(line, "MaxRecords");
		if (!log->jobs)
			log->jobs = header_value(line, "MaxJobs");
		if (strstr(line, " jobs removed)") && strrchr(line, '('))
			log->removed +=
				CL_MIN(strtoul(strrchr(line, '(') + 1, NULL, 10), INT32_MAX);
		return 0;
	}
	int fields = cl_swf_row_parse(line, &row);
	if (fields < CL_SWF_FIELDS && respace(line))
		fields = cl_swf_row_parse(line, &row);
	if (fields == CL_SWF_FIELDS)
		return read_row(log, line, &row, err);
	if (!*line)
		return 0;
	if (!log->rows && !isdigit((unsigned char)*line)) {
		(cl_is_prose(line) || !strpbrk(line, "0123456789")
		         ? cl_import_skip
		         : cl_import_drop)(log->import, log->origin, "text above the log");
		return 0;
	}
	return cl_error_set(err, "%s:%zu: field %d (%s): %s", log->origin.file, log->origin.line,
	                    fields + 1, cl_swf_field_name(fields),
	                    row.ended ? "missing; an SWF row has 18 fields"
	                              : "expected a number of at most 15 digits");
}

/* A cleaned log keeps the counts of the whole in its header, and its jobs keep their numbers. */
static bool
ends_early(const struct log *log)
{
	return (int64_t)log->rows + log->removed < log->records / CL_UNIT &&
	       log->previous_id != (log->jobs ? log->jobs : log->records);
}

static int
read_log(struct cl_import *import, void *state, struct cl_source *source, struct cl_error *err)
{
	struct log log = { .import = import,
		           .swf = state,
		           .origin = cl_source_origin(source),
		           .blank = cl_job_default(0),
		           .lean = import->options.lean,
		           .previous_id = CL_UNSET };
	char *line;
	size_t size;
	int status;

	for (; (status = cl_source_read_line(source, &line, &size, err)) > 0; log.origin.line++)
		if ((status = read_line(&log, line, err)) < 0)
			break;
	if (status == 0 && !log.rows)
		status = end_header(&log, err);
	if (status == 0 && log.bursts.name)
		status = end_bursts(&log, err);
	if (status == 0 && ends_early(&log))
		cl_warn(import->notes,
		        "%s: MaxRecords is %lld, but the log has %zu row%s; it may have been cut",
		        log.origin.file, (long long)(log.records / CL_UNIT), log.rows,
		        cl_plural((int64_t)log.rows));
	for (size_t i = 0; status == 0 && i < log.unestimated.count; i++) {
		const struct deferred_row *deferred = &log.unestimated.at[i];

		log.origin.line = deferred->line;
		status = add_job(&log, deferred->row.field, cl_name(deferred->name),
		                 strlen(cl_name(deferred->name)), err);
	}
	CL_VEC_FREE(log.unestimated);
	return status;
}

static int
finish(struct cl_import *import, void *state, struct cl_error *err)
{
	const struct swf *swf = state;
	struct cl_text json = { 0 };

	if (swf->machine || !swf->largest || cl_import_model(import)->nodes.count)
		return 0;
	cl_warn(import->notes,
	        "%s: no \"; MaxProcs:\" line, so the machine is as large as the largest job",
	        swf->first_row.file);
	cl_text_puts(&json, "{\"kind\":\"cluster\",\"inferred\":true}");
	int status = cl_import_record(import, &json, swf->first_row, err);
	cl_text_free(&json);
	return status < 0 ? -1 : write_machine(import, swf->largest, swf->first_row, err);
}

static void
close_swf(void *state)
{
	struct swf *swf = state;

	cl_map_free(&swf->sizes);
	cl_map_free(&swf->owners);
	CL_VEC_FREE(swf->size_list);
	CL_VEC_FREE(swf->owner_list);
}

static const struct cl_opener openers[] = {
	{ "; Version:", "" },
	{ "; MaxProcs:", "" },
	{ 0 },
};

const struct cl_importer cl_swf_importer = {
	.name = "swf",
	.state_size = sizeof(struct swf),
	.openers = openers,
	.recognises = recognises,
	.read = read_log,
	.finish = finish,
	.close = close_swf,
};
