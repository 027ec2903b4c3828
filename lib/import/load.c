#include "import/load.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "import/backlog.h"
#include "import/loader.h"
#include "stream/parse.h"
#include "stream/slips.h"
#include "stream/trees.h"

static bool
is_format(const char *name)
{
	for (size_t i = 0; cl_load_format(i); i++)
		if (strcmp(name, cl_load_format(i)) == 0)
			return true;
	return false;
}

struct cl_import *
cl_load_open(struct cl_stream *stream, const struct cl_import_options *given,
             struct cl_notes *notes, struct cl_error *err)
{
	struct cl_import_options options = *given;

	if (options.timezone && cl_zone_find(options.timezone, &options.zone, err) < 0) {
		cl_error_prefix(err, "--timezone");
		return NULL;
	}
	if (options.format && !is_format(options.format)) {
		cl_error_set(err, "unknown input format \"%s\"", options.format);
		return NULL;
	}
	if (!options.max_records)
		options.max_records = CL_DEFAULT_MAX_RECORDS;
	if (!options.max_bytes)
		options.max_bytes = CL_DEFAULT_MAX_BYTES;

	struct cl_import *import = cl_alloc(1, sizeof(*import));

	import->options = options;
	import->notes = notes;
	cl_trees_setup();
	cl_reader_open(&import->reader, stream, options.max_records);
	import->reader.decoder.zone = options.zone;
	return import;
}

static const char *
keep_name(struct cl_import *import, const char *name)
{
	name = cl_arena_text(&import->names, name, strlen(name));
	if (!import->first_file)
		import->first_file = name;
	return name;
}

static int
load_source(struct cl_import *import, struct cl_source *source, struct cl_error *err)
{
	cl_source_follow(source, import->bytes, (uint64_t)import->options.max_bytes);

	int status = cl_read_source(import, source, err);

	import->bytes = cl_source_total(source);
	cl_source_close(source);
	return status;
}

/* Even beside other files, an empty pipe is how a failure upstream reaches the end. */
static int
check_empty(struct cl_import *import, int fd, const char *name, struct cl_error *err)
{
	struct stat status;

	if (fd == STDIN_FILENO || fstat(fd, &status) < 0 || S_ISFIFO(status.st_mode) ||
	    S_ISSOCK(status.st_mode)) {
		cl_warnings_flush(&import->reader.warnings, import->notes);
		return cl_error_set(err, "%s: no records in the input", name);
	}
	cl_import_warn(import, (struct cl_origin){ name, 1 }, "the file is empty");
	return 0;
}

int
cl_load_fd(struct cl_import *import, int fd, const char *name, struct cl_error *err)
{
	size_t sections = import->sections;

	name = keep_name(import, name);
	if (load_source(import, cl_source_open(fd, name, UINT64_MAX), err) < 0)
		return -1;
	return import->sections > sections || import->options.may_be_empty
	               ? 0
	               : check_empty(import, fd, name, err);
}

int
cl_load_memory(struct cl_import *import, const char *bytes, size_t size, const char *name,
               struct cl_error *err)
{
	return load_source(import, cl_source_open_memory(bytes, size, keep_name(import, name)),
	                   err);
}

static int
refuse_empty(struct cl_import *import, struct cl_error *err)
{
	const struct cl_notes *notes = import->notes;

	cl_warnings_flush(&import->reader.warnings, import->notes);
	if (import->totals.reported && notes && notes->warnings.count)
		return cl_error_set(err, "no records in the input: %s", notes->warnings.at[0]);
	return cl_error_set(err, "%s: no records in the input",
	                    import->first_file ? import->first_file : "-");
}

int
cl_load_finish(struct cl_import *import, struct cl_error *err)
{
	if (cl_finish_importers(import, err) < 0)
		return -1;
	cl_close_importers(import);
	if (import->reader.records == 0 && !import->options.may_be_empty)
		return refuse_empty(import, err);
	if (cl_reader_finish(&import->reader, import->options.now, err) < 0)
		return -1;
	cl_warnings_flush(&import->reader.warnings, import->notes);
	cl_warn_of_misnamed_resources(cl_import_model(import), import->notes);
	cl_warn_of_unknown_device_groups(cl_import_model(import), import->notes);
	return 0;
}

struct cl_load_totals
cl_load_totals(const struct cl_import *import)
{
	return import->totals;
}

int64_t
cl_load_records(const struct cl_import *import)
{
	return import->reader.records;
}

void
cl_load_close(struct cl_import *import)
{
	if (!import)
		return;
	cl_close_importers(import);
	cl_warnings_flush(&import->reader.warnings, NULL);
	cl_reader_close(&import->reader);
	cl_arena_free(&import->names);
	free(import);
}

const struct cl_import_options *
cl_import_options(const struct cl_import *import)
{
	return &import->options;
}

struct cl_notes *
cl_import_notes(struct cl_import *import)
{
	return import->notes;
}

struct cl_model *
cl_import_model(struct cl_import *import)
{
	return cl_stream_model(import->reader.stream);
}

int
cl_import_record(struct cl_import *import, const struct cl_text *json, struct cl_origin origin,
                 struct cl_error *err)
{
	struct cl_slice text = { json->at, json->count };
	struct cl_tree tree;

	if (text.size > CL_MAX_LINE) {
		cl_error_set(err, "its record is longer than the limit of 16 MiB");
		return cl_error_at(err, origin);
	}
	if (cl_parse_item(text, origin, &tree, err) < 0)
		return -1;

	int status = cl_read_record(&import->reader, tree.root, text, origin, err);

	cl_tree_release(&tree);
	return status;
}

int
cl_import_job(struct cl_import *import, const struct cl_job *job, struct cl_origin origin,
              struct cl_error *err)
{
	return cl_read_job(&import->reader, job, origin, err);
}

int
cl_import_has_room(const struct cl_import *import, int64_t count, struct cl_error *err)
{
	return cl_reader_has_room(&import->reader, count, err);
}

int
cl_import_abandon_backlog(struct cl_import *import, struct cl_origin origin, struct cl_error *err)
{
	struct cl_backlog *backlog = import->options.backlog;
	struct cl_job job = cl_job_default(0);
	int status = 0;

	while (status == 0 && cl_backlog_count(backlog)) {
		cl_backlog_take(backlog, &job);
		status = cl_import_job(import, &job, origin, err);
	}
	if (backlog)
		cl_backlog_free(backlog);
	import->options.backlog = NULL;
	return status;
}

void
cl_import_used(struct cl_import *import)
{
	import->totals.read++;
	import->totals.used++;
}

void
cl_import_report(struct cl_import *import, struct cl_origin origin, const char *reason)
{
	import->totals.read++;
	import->totals.reported++;
	cl_import_warn(import, origin, reason);
}

void
cl_import_warn(struct cl_import *import, struct cl_origin origin, const char *message)
{
	cl_warnings_add(&import->reader.warnings, message, origin, message);
}
