/* The inside of a load, for the loader's own files. */
#pragma once

#include "import/importer.h"
#include "load/load.h"

enum { CL_MAX_IMPORTERS = 8 };

struct cl_load {
	struct cl_import import;
	uint64_t bytes;  /* of the files so far */
	size_t sections; /* likewise; a file with only blanks and noise has none */
	struct cl_arena names;
	const char *first_file;
	struct {
		void *state;
		bool has_read;
	} importers[CL_MAX_IMPORTERS];
};

/* formats.c */

/* The format that the text's first line can only belong to, or NULL. */
const char *cl_format_opened(struct cl_slice text);
bool cl_quotes_span_lines(const char *format);
/* Recognises the format of each of the source's sections, and reads them all. */
int cl_read_source(struct cl_load *, struct cl_source *, struct cl_error *);
int cl_finish_importers(struct cl_load *, struct cl_error *);
void cl_close_importers(struct cl_load *);
/*
 * Hands an object that is not a native record to the importer that knows it. Returns 1, or 0 if
 * none does, or -1.
 */
int cl_offer_object(struct cl_load *, const json_t *object, const char *list,
                    const json_t *envelope, struct cl_origin, struct cl_error *);

/* objects.c */

/* Whether a member with this key is a list to take an item at a time, if it holds objects. */
bool cl_is_list_key(struct cl_slice key);
/* Takes any object, from JSON or YAML. text is its one line of JSON, or empty if it has none. */
int cl_take_object(struct cl_load *, const json_t *object, struct cl_slice text, const char *list,
                   const json_t *envelope, struct cl_origin, struct cl_error *);

/* json.c */

/* Whether the text starts with an object, or with an array of them. */
bool cl_json_recognises(struct cl_slice text);
/* Reads JSON values to the end of the source, or to a line that is something else. */
int cl_json_read(struct cl_load *, struct cl_source *, struct cl_error *);

/* section.c */

/* Calls read with a source that ends where the text in this format does. */
int cl_read_section(struct cl_load *, struct cl_source *, const char *format,
                    int (*read)(struct cl_load *, const char *format, struct cl_source *,
                                struct cl_error *),
                    struct cl_error *);

/* noise.c */

enum cl_noise {
	CL_DATA,
	CL_LIKELY_NOISE, /* unless it is part of a table */
	CL_FILLER,       /* not worth a warning */
	CL_TOOL_WARNING, /* a warning that a tool printed beside its output */
	CL_TOOL_ERROR,   /* likewise an error */
	CL_PROMPT,
};

enum cl_noise cl_classify_line(struct cl_slice line);
size_t cl_leading_blanks(struct cl_slice text);
/* The first line of the text, with its newline if it has one. */
struct cl_slice cl_first_line(struct cl_slice text);
/* Skips the source's next lines, with a warning for each line that is not blank. */
void cl_skip_noise(struct cl_load *, struct cl_source *, struct cl_slice lines);

/* prices.c: gives each node with no price that of the first offer of its type. */
void cl_price_by_type(struct cl_model *);
