/*
 * One pipe may carry several commands' output. A section is the part that one text format reads:
 * it ends at a prompt or where another format opens, has no warnings in it, and is valid UTF-8.
 */
#include <ctype.h>

#include "import/rows.h"
#include "load/loader.h"

enum { WINDOW = 64 << 10 };

struct section {
	struct cl_load *load;
	struct cl_source *whole;
	const char *format;
	bool has_quotes, is_yaml;
	bool in_line;     /* the last piece was the start of a long line */
	bool in_quotes;   /* of a CSV cell */
	bool in_document; /* of YAML, and past its first line */
	bool in_flow;     /* that line looked like JSON, as the others then may */
	bool in_topology; /* the list of a topology.yaml, which any word at the margin ends */
	bool begun, ended;
};

static bool
opens_another(const struct section *section, struct cl_slice text)
{
	const char *format = section->load->import.options.format ? NULL : cl_format_opened(text);

	if (!format || !section->begun || strcmp(format, section->format) == 0)
		return false;
	return !section->is_yaml || (section->in_document && !section->in_flow);
}

/* What the line at the start of the text is. Another format's first line is as good as a prompt. */
static enum cl_noise
classify(const struct section *section, struct cl_slice text, struct cl_slice line)
{
	if (section->in_line || section->in_quotes || *line.at == ' ' ||
	    (*line.at >= '0' && *line.at <= '9'))
		return CL_DATA;
	if (opens_another(section, text) ||
	    (section->in_topology && isalpha((unsigned char)*line.at)))
		return CL_PROMPT;
	/* Every text format has comments, and one may quote a command. */
	return *line.at == '#' || *line.at == ';' ? CL_DATA : cl_classify_line(line);
}

static void
follow(struct section *section, struct cl_slice line)
{
	if (section->has_quotes)
		section->in_quotes = cl_row_ends_in_quotes(line.at, line.size, section->in_quotes);
	if (section->is_yaml && !section->in_line) {
		section->in_topology |= cl_slice_starts(line, "- topology:");
		if (cl_slice_starts(line, "---")) {
			section->in_document = false;
			line = cl_slice_after(line, 3);
		}
		line = cl_slice_after(line, cl_leading_blanks(line));
		if (!section->in_document && line.size && *line.at != '#') {
			section->in_document = true;
			section->in_flow = *line.at == '{' || *line.at == '[';
		}
	}
	section->begun = true;
}

/* Spreadsheets and old locales write Latin-1. */
static int
pass_on(const struct section *section, struct cl_slice lines, struct cl_text *out,
        struct cl_error *err)
{
	for (bool is_utf8 = cl_is_utf8(lines.at, lines.size); lines.size;) {
		uint32_t code;
		size_t size = is_utf8 ? lines.size : cl_utf8_decode(lines.at, lines.size, &code);
		struct cl_slice byte = { lines.at, 1 };

		if (size)
			cl_text_add(out, lines.at, size);
		else if (cl_text_decode(out, "ISO-8859-1", &byte.at, &byte.size, err) < 0)
			return cl_error_at(err, cl_source_origin(section->whole));
		else
			cl_import_warn(&section->load->import, cl_source_origin(section->whole),
			               "a byte that is not UTF-8 is read as Latin-1");
		cl_source_skip(section->whole, CL_MAX(size, 1));
		lines = cl_slice_after(lines, CL_MAX(size, 1));
	}
	return 0;
}

/* The whole lines in the window. One line that fills it is cut between two characters. */
static size_t
ready_size(struct cl_slice text)
{
	size_t size = WINDOW;

	if (text.size <= WINDOW)
		return text.size;
	while (size && text.at[size - 1] != '\n')
		size--;
	if (size)
		return size;
	for (size = WINDOW; size > WINDOW - 3 && (text.at[size] & 0xc0) == 0x80;)
		size--;
	return size;
}

static int
supply(void *context, struct cl_text *out, struct cl_error *err)
{
	struct section *section = context;
	enum cl_noise noise = CL_DATA;
	struct cl_slice text, line = { 0 };
	size_t size = 0;

	if (section->ended)
		return 0;
	if (cl_source_peek(section->whole, 2 * WINDOW, &text.at, &text.size, err) < 0)
		return -1;
	for (size_t ready = ready_size(text); size < ready; size += line.size) {
		line = cl_first_line((struct cl_slice){ text.at + size, ready - size });
		if ((noise = classify(section, cl_slice_after(text, size), line)) > CL_LIKELY_NOISE)
			break;
		follow(section, line);
		section->in_line = line.at[line.size - 1] != '\n';
	}
	if (pass_on(section, (struct cl_slice){ text.at, size }, out, err) < 0)
		return -1;
	section->ended = noise == CL_PROMPT;
	/* An empty line takes a remark's place, so that the later ones keep their numbers. */
	if (noise >= CL_FILLER && noise < CL_PROMPT) {
		cl_skip_noise(section->load, section->whole, line);
		cl_text_putc(out, '\n');
	}
	return 0;
}

int
cl_read_section(struct cl_load *load, struct cl_source *whole, const char *format,
                int (*read)(struct cl_load *, const char *, struct cl_source *, struct cl_error *),
                struct cl_error *err)
{
	struct section section = { .load = load,
		                   .whole = whole,
		                   .format = format,
		                   .has_quotes = cl_quotes_span_lines(format),
		                   .is_yaml = strcmp(format, "yaml") == 0 };
	struct cl_source *part = cl_source_open_part(whole, supply, &section);
	int status = read(load, format, part, err);

	cl_source_close(part);
	return status;
}
