/* Which of the importers a file belongs to. */
#include "import/yaml/yaml.h"
#include "load/importers.h"
#include "load/loader.h"

enum { HEAD_SIZE = 64 << 10, MAX_TITLE_LINES = 50, LONGEST_HEADER = 200 };

#define ADDRESS(name) &cl_##name##_importer,
static const struct cl_importer *const importers[] = { CL_IMPORTER_TABLE(ADDRESS) };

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

static bool
opens(const struct cl_opener *opener, struct cl_slice text)
{
	for (; opener && opener->start; opener++) {
		if (!cl_slice_starts(text, opener->start))
			continue;
		char line[LONGEST_HEADER + 1] = { 0 };

		memcpy(line, text.at, CL_MIN(cl_first_line(text).size, LONGEST_HEADER));
		if (strstr(line, opener->sign))
			return true;
	}
	return false;
}

const char *
cl_format_opened(struct cl_slice text)
{
	if (text.size && (*text.at == '{' || *text.at == '['))
		return cl_json_recognises(text) && !cl_slice_starts(text, "{{") ? "json" : NULL;
	for (size_t i = 0; i < CL_COUNT(importers); i++)
		if (opens(importers[i]->openers, text))
			return importers[i]->name;
	return opens(cl_yaml_openers, text) ? "yaml" : NULL;
}

bool
cl_quotes_span_lines(const char *format)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++)
		if (strcmp(format, importers[i]->name) == 0)
			return importers[i]->quotes_span_lines;
	return false;
}

static void *
state_of(struct cl_load *load, size_t index)
{
	if (!load->importers[index].state)
		load->importers[index].state = cl_calloc(1, importers[index]->state_size + 1);
	return load->importers[index].state;
}

int
cl_offer_object(struct cl_load *load, const json_t *object, const char *list,
                const json_t *envelope, struct cl_origin origin, struct cl_error *err)
{
	load->import.totals.foreign = true;
	for (size_t i = 0; i < CL_COUNT(importers); i++) {
		int taken = importers[i]->object
		                    ? importers[i]->object(&load->import, state_of(load, i), object,
		                                           list, envelope, origin, err)
		                    : 0;

		if (taken) {
			load->importers[i].has_read = true;
			return taken;
		}
	}
	return 0;
}

/* A line that lost its start is damage, and must not pass for a title. */
static bool
is_json_fragment(struct cl_slice line)
{
	while (line.size && cl_is_json_space(line.at[line.size - 1]))
		line.size--;
	return line.size && strchr("{}[],", line.at[line.size - 1]) &&
	       memchr(line.at, '"', line.size) && !cl_classify_line(line);
}

/*
 * The lines at the top that are blank, or at least this sure to be noise. It stops well before
 * the head's last line, which may be cut.
 */
static struct cl_slice
find_noise(struct cl_slice head, enum cl_noise least)
{
	struct cl_slice rest = head;

	while (rest.size && head.size - rest.size < HEAD_SIZE / 2) {
		struct cl_slice line = cl_first_line(rest);

		if (cl_leading_blanks(line) < line.size &&
		    (*line.at == '#' || *line.at == ';' || cl_classify_line(line) < least))
			break;
		rest = cl_slice_after(rest, line.size);
	}
	return (struct cl_slice){ head.at, head.size - rest.size };
}

/* The format of a line near the top that opens one, or NULL, and the lines above it. */
static const char *
find_opener(struct cl_slice head, struct cl_slice *above)
{
	struct cl_slice rest = head;

	for (int lines = 0; lines < MAX_TITLE_LINES && rest.size; lines++) {
		struct cl_slice line = cl_first_line(rest);
		const char *format = cl_format_opened(rest);

		*above = (struct cl_slice){ head.at, head.size - rest.size };
		if (format)
			return format;
		if (is_json_fragment(line))
			break;
		rest = cl_slice_after(rest, line.size);
	}
	return NULL;
}

static int
take_yaml(void *load, const json_t *object, const char *list, const json_t *envelope,
          struct cl_origin origin, struct cl_error *err)
{
	if (!list && json_is_array(json_object_get(object, "items")) &&
	    !json_object_get(object, "name"))
		return cl_offer_object(load, object, NULL, NULL, origin, err);
	return cl_take_object(load, object, (struct cl_slice){ 0 }, list, envelope, origin, err);
}

static bool
is_named(const char *format, const char *name)
{
	return format && strcmp(format, name) == 0;
}

static int
read_text(struct cl_load *load, const char *format, struct cl_source *source, struct cl_error *err)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++)
		if (is_named(format, importers[i]->name)) {
			load->importers[i].has_read = true;
			return importers[i]->read(&load->import, state_of(load, i), source, err);
		}
	return cl_yaml_read(source, take_yaml, load, err);
}

/* NULL if no format knows the text. */
static const char *
recognise(const struct cl_load *load, struct cl_slice text)
{
	const char *given = load->import.options.format;

	if (!is_named(given, "yaml") && cl_json_recognises(text))
		return "json";
	if ((!given || is_named(given, "kube") || is_named(given, "slurm")) &&
	    cl_yaml_recognises(text.at, text.size))
		return "yaml";
	for (size_t i = 0; i < CL_COUNT(importers) && !given; i++)
		if (importers[i]->recognises(&load->import, text.at, text.size))
			return importers[i]->name;
	return NULL;
}

/* The format of the text, and the title above it, which only a format that can have none needs. */
static const char *
find_format(const struct cl_load *load, struct cl_slice head, struct cl_slice *title)
{
	const char *given = load->import.options.format, *format = NULL, *opened;
	struct cl_slice above, noise = find_noise(head, CL_LIKELY_NOISE);

	*title = (struct cl_slice){ head.at, 0 };
	opened = find_opener(head, &above);
	if (opened && above.size > noise.size && (format = recognise(load, above)))
		return format;
	if (is_named(opened, "json") && !is_named(given, "yaml")) {
		*title = above;
		return opened;
	}
	if (noise.size && is_named(recognise(load, cl_slice_after(head, noise.size)), "yaml")) {
		*title = noise;
		return "yaml";
	}
	if ((format = recognise(load, head)) || given)
		return format ? format : given;
	if (opened)
		*title = above;
	return opened;
}

static bool
has_no_break_space(struct cl_slice line)
{
	for (size_t i = 0; i + 1 < line.size; i++)
		if (memcmp(line.at + i, CL_NO_BREAK_SPACE, 2) == 0)
			return true;
	return false;
}

static int
refuse_format(const struct cl_source *source, struct cl_slice head, bool after_json,
              struct cl_error *err)
{
	if (after_json)
		cl_error_set(err, "expected a JSON object");
	else if (memchr(head.at, '\0', head.size))
		return cl_error_set(err, "%s: this is not text", cl_source_name(source));
	else if (is_json_fragment(cl_first_line(head)))
		cl_error_set(err, "this JSON has lost its start");
	else if (has_no_break_space(cl_first_line(head)))
		cl_error_set(err, CL_NO_BREAK_ADVICE);
	else
		cl_error_set(err, "not JSON, YAML, Slurm output, SWF, or CSV with known columns; "
		                  "see --map and --columns in climport(1)");
	return cl_error_at(err, cl_source_origin(source));
}

/* The start of what follows the prompts and warnings. It is empty at the end. */
static int
find_head(struct cl_load *load, struct cl_source *source, struct cl_slice *head,
          struct cl_error *err)
{
	for (size_t skipped = 0; skipped <= CL_MAX_LINE;) {
		if (cl_source_peek(source, HEAD_SIZE, &head->at, &head->size, err) < 0)
			return -1;
		head->size = CL_MIN(head->size, HEAD_SIZE);

		struct cl_slice noise = find_noise(*head, CL_FILLER);

		if (!noise.size)
			return 0;
		cl_skip_noise(load, source, noise);
		skipped += noise.size;
	}
	return cl_error_set(err, "%s:%zu: lines without data run past the limit of 16 MiB",
	                    cl_source_name(source), cl_source_line(source));
}

/* A stray line among records is damage, and must not pass for a title or a table. */
static bool
may_follow_json(const struct cl_load *load, struct cl_slice head, struct cl_slice title)
{
	return !title.size && !load->import.options.format && !cl_json_recognises(head) &&
	       !is_json_fragment(cl_first_line(head));
}

int
cl_read_source(struct cl_load *load, struct cl_source *source, struct cl_error *err)
{
	struct cl_slice head, title;

	for (const char *last = NULL; find_head(load, source, &head, err) == 0;) {
		if (!head.size)
			return 0;

		const char *format = find_format(load, head, &title);
		bool after_json = is_named(last, "json");

		/* After a prompt, the last format can best say what is wrong with unknown text. */
		if (!format && !after_json)
			format = last;
		if (!format || (after_json && !may_follow_json(load, head, title)))
			return refuse_format(source, head, after_json, err);
		cl_skip_noise(load, source, title);
		if ((is_named(format, "json")
		             ? cl_json_read(load, source, err)
		             : cl_read_section(load, source, format, read_text, err)) < 0)
			break;
		load->import.totals.foreign |= !is_named(format, "json");
		last = format;
		load->sections++;
	}
	return -1;
}

int
cl_finish_importers(struct cl_load *load, struct cl_error *err)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++)
		if (load->importers[i].has_read && importers[i]->finish &&
		    importers[i]->finish(&load->import, load->importers[i].state, err) < 0)
			return -1;
	return 0;
}

void
cl_close_importers(struct cl_load *load)
{
	for (size_t i = 0; i < CL_COUNT(importers); i++) {
		if (load->importers[i].state && importers[i]->close)
			importers[i]->close(load->importers[i].state);
		free(load->importers[i].state);
		load->importers[i].state = NULL;
	}
}
