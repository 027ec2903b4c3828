#include "load/load.h"

#include <sys/stat.h>
#include <unistd.h>

#include "load/loader.h"
#include "stream/trees.h"

static bool
is_format(const char *name)
{
	for (size_t i = 0; cl_load_format(i); i++)
		if (strcmp(name, cl_load_format(i)) == 0)
			return true;
	return false;
}

static bool
is_namespace(const char *name)
{
	return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

struct cl_load *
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
	if (options.namespace && !is_namespace(options.namespace)) {
		cl_error_set(
			err,
			"--namespace: expected lower-case letters, digits and hyphens, not \"%s\"",
			options.namespace);
		return NULL;
	}
	if (!options.max_records)
		options.max_records = CL_DEFAULT_MAX_RECORDS;
	if (!options.max_bytes)
		options.max_bytes = CL_DEFAULT_MAX_BYTES;

	struct cl_load *load = cl_calloc(1, sizeof(*load));

	load->import.options = options;
	load->import.notes = notes;
	cl_trees_setup();
	cl_reader_open(&load->import.reader, stream, options.max_records);
	load->import.reader.decoder.zone = options.zone;
	return load;
}

static const char *
keep_name(struct cl_load *load, const char *name)
{
	name = cl_arena_text(&load->names, name, strlen(name));
	if (!load->first_file)
		load->first_file = name;
	return name;
}

static int
load_source(struct cl_load *load, struct cl_source *source, struct cl_error *err)
{
	cl_source_follow(source, load->bytes, (uint64_t)load->import.options.max_bytes);

	int status = cl_read_source(load, source, err);

	load->bytes = cl_source_total(source);
	cl_source_close(source);
	return status;
}

/* Even beside other files, an empty pipe is how a failure upstream reaches the end. */
static int
check_empty(struct cl_load *load, int fd, const char *name, struct cl_error *err)
{
	struct stat status;

	if (fd == STDIN_FILENO || fstat(fd, &status) < 0 || S_ISFIFO(status.st_mode) ||
	    S_ISSOCK(status.st_mode)) {
		cl_warnings_flush(&load->import.reader.warnings, load->import.notes);
		return cl_error_set(err, "%s: no records in the input", name);
	}
	cl_import_lose(&load->import, (struct cl_origin){ name, 1 }, "the file is empty");
	return 0;
}

int
cl_load_fd(struct cl_load *load, int fd, const char *name, struct cl_error *err)
{
	size_t sections = load->sections;

	name = keep_name(load, name);
	if (load_source(load, cl_source_open(fd, name, UINT64_MAX), err) < 0)
		return -1;
	return load->sections > sections || load->import.options.may_be_empty
	               ? 0
	               : check_empty(load, fd, name, err);
}

int
cl_load_memory(struct cl_load *load, const char *bytes, size_t size, const char *name,
               struct cl_error *err)
{
	return load_source(load, cl_source_open_memory(bytes, size, keep_name(load, name)), err);
}

static int
refuse_empty(struct cl_load *load, struct cl_error *err)
{
	const struct cl_notes *notes = load->import.notes;

	cl_warnings_flush(&load->import.reader.warnings, load->import.notes);
	if (load->import.totals.reported && notes && notes->warnings.count)
		return cl_error_set(err, "no records in the input: %s", notes->warnings.at[0]);
	return cl_error_set(err, "%s: no records in the input",
	                    load->first_file ? load->first_file : "-");
}

int
cl_load_finish(struct cl_load *load, struct cl_error *err)
{
	if (cl_finish_importers(load, err) < 0)
		return -1;
	cl_close_importers(load);
	if (load->import.reader.records == 0 && !load->import.options.may_be_empty)
		return refuse_empty(load, err);
	if (cl_reader_finish(&load->import.reader, load->import.options.now, load->import.notes,
	                     err) < 0)
		return -1;
	if (load->import.totals.foreign)
		cl_price_by_type(cl_import_model(&load->import));
	return 0;
}

struct cl_load_totals
cl_load_totals(const struct cl_load *load)
{
	return load->import.totals;
}

int64_t
cl_load_records(const struct cl_load *load)
{
	return load->import.reader.records;
}

void
cl_load_close(struct cl_load *load)
{
	if (!load)
		return;
	cl_close_importers(load);
	cl_warnings_flush(&load->import.reader.warnings, NULL);
	cl_reader_close(&load->import.reader);
	cl_arena_free(&load->names);
	free(load);
}
