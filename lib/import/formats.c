/* The table of importers, and which of them a file belongs to. */
#include <string.h>

#include "import/loader.h"

enum { HEAD_SIZE = 64 << 10, MAX_TITLE_LINES = 50 };

/* Text goes to the first that recognises it, so the least particular comes last. */
static const struct cl_importer *const importers[] = {
	&cl_kube_importer,
	&cl_slurm_importer,
	&cl_swf_importer,
	&cl_csv_importer,
};

_Static_assert(CL_COUNT(importers) <= CL_MAX_IMPORTERS, "room for each importer's state");

/* Formats that carry objects, whoever's they are. */
static const char *const syntaxes[] = { "json", "yaml" };

const char *
cl_load_format(size_t index)
{
	if (index < CL_COUNT(importers))
		return importers[index]->name;
	index -= CL_COUNT(importers);
	return index < CL_COUNT(syntaxes) ? syntaxes[index] : NULL;
}

static void *
state_of(struct cl_import *import, size_t index)
{
	if (!import->importers[index].state)
		import->importers[index].state = cl_alloc(1, importers[index]->state_size + 1);
	return import->importers[index].state;
}

int
cl_offer_object(struct cl_import *import, const json_t *object, const char *list,
                const json_t *envelope, struct cl_origin origin, struct cl_error *err)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++) {
		int taken = importers[i]->object
		                    ? importers[i]->object(import, state_of(import, i), object,
		                                           list, envelope, origin, err)
		                    : 0;

		if (taken) {
			import->importers[i].has_read = true;
			return taken;
		}
	}
	return 0;
}

static int
read_text(struct cl_import *import, size_t index, struct cl_source *source, struct cl_error *err)
{
	import->importers[index].has_read = true;
	return importers[index]->read(import, state_of(import, index), source, err);
}

static bool
is_blank(struct cl_slice text)
{
	while (text.size && cl_is_json_space(*text.at))
		text = cl_slice_after(text, 1);
	return text.size == 0;
}

/* A line that lost its start is damage, and must not pass for a title. */
static bool
is_json_fragment(struct cl_slice line)
{
	while (line.size && cl_is_json_space(line.at[line.size - 1]))
		line.size--;
	return line.size && strchr("{}[],", line.at[line.size - 1]) &&
	       memchr(line.at, '"', line.size) && !cl_is_chatter(line);
}

/* The lines above the first that starts JSON. False if there is no such line near the top. */
static bool
find_json(struct cl_slice head, struct cl_slice *title)
{
	struct cl_slice rest = head;

	for (int lines = 0; lines < MAX_TITLE_LINES && rest.size; lines++) {
		struct cl_slice line = cl_first_line(rest);

		*title = (struct cl_slice){ head.at, head.size - rest.size };
		if ((lines == 0 || strchr("{[", *line.at)) && cl_json_recognises(rest))
			return true;
		if (is_json_fragment(line))
			break;
		rest = cl_slice_after(rest, line.size);
	}
	return false;
}

/* The prompts and warnings at the top. YAML would take some of them for its own. */
static struct cl_slice
find_chatter(struct cl_slice head)
{
	struct cl_slice rest = head;

	for (int lines = 0; lines < MAX_TITLE_LINES && rest.size; lines++) {
		struct cl_slice line = cl_first_line(rest);

		if (!is_blank(line) && (*line.at == '#' || !cl_is_chatter(line)))
			break;
		rest = cl_slice_after(rest, line.size);
	}
	return (struct cl_slice){ head.at, head.size - rest.size };
}

static int
take_yaml(void *import, const json_t *object, const char *list, const json_t *envelope,
          struct cl_origin origin, struct cl_error *err)
{
	if (!list && json_is_array(json_object_get(object, "items")) &&
	    !json_object_get(object, "name"))
		return cl_offer_object(import, object, NULL, NULL, origin, err) < 0 ? -1 : 1;
	return cl_take_object(import, object, (struct cl_slice){ 0 }, list, envelope, origin, err) <
	                       0
	               ? -1
	               : 1;
}

static bool
is_named(const char *format, const char *name)
{
	return format && strcmp(format, name) == 0;
}

static int
refuse_format(const struct cl_source *source, struct cl_slice head, struct cl_error *err)
{
	if (memchr(head.at, '\0', head.size))
		return cl_error_set(err, "%s: this is not text", cl_source_name(source));
	if (is_json_fragment(cl_first_line(head)))
		return cl_error_set(err, "%s:%zu: this JSON has lost its start",
		                    cl_source_name(source), cl_source_line(source));
	return cl_error_set(err,
	                    "%s:%zu: not JSON, YAML, Slurm output, SWF, or CSV with known columns; "
	                    "see --map and --columns in climport(1)",
	                    cl_source_name(source), cl_source_line(source));
}

int
cl_read_source(struct cl_import *import, struct cl_source *source, struct cl_error *err)
{
	const char *format = import->options.format;
	struct cl_slice head, title;

	if (cl_source_peek(source, HEAD_SIZE, &head.at, &head.size, err) < 0)
		return -1;
	head.size = CL_MIN(head.size, HEAD_SIZE);
	if (is_blank(head))
		return cl_json_read(import, source, err);
	if (!is_named(format, "yaml") && find_json(head, &title)) {
		cl_skip_chatter(import, source, title);
		return cl_json_read(import, source, err);
	}
	if (is_named(format, "json"))
		return cl_json_read(import, source, err);
	title = find_chatter(head);
	if (is_named(format, "yaml") ||
	    ((!format || is_named(format, "kube")) &&
	     cl_yaml_recognises(head.at + title.size, head.size - title.size))) {
		cl_skip_chatter(import, source, title);
		return cl_yaml_read(source, take_yaml, import, err);
	}
	for (size_t i = 0; i < CL_COUNT(importers); i++)
		if (importers[i]->read &&
		    (format ? strcmp(format, importers[i]->name) == 0
		            : importers[i]->recognises(import, head.at, head.size)))
			return read_text(import, i, source, err);
	return refuse_format(source, head, err);
}

int
cl_finish_importers(struct cl_import *import, struct cl_error *err)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++)
		if (import->importers[i].has_read && importers[i]->finish &&
		    importers[i]->finish(import, import->importers[i].state, err) < 0)
			return -1;
	return 0;
}

void
cl_close_importers(struct cl_import *import)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++) {
		if (import->importers[i].state && importers[i]->close)
			importers[i]->close(import->importers[i].state);
		free(import->importers[i].state);
		import->importers[i].state = NULL;
	}
}
