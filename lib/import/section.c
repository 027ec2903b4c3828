/*
 * One pipe may carry several commands' output. A section is the part that one text format reads:
 * it ends at a prompt or where another format opens, has no warnings in it, and is valid UTF-8.
 */
#include <string.h>

#include "import/csv/rows.h"
#include "import/loader.h"

enum { WINDOW = 64 << 10, LONGEST_HEADER = 200 };

/* Lines that only one format has: they start so, and hold the sign. */
static const struct {
	const char *format, *start, *sign;
} openers[] = {
	{ "yaml", "apiVersion: ", "" },
	{ "yaml", "---\n", "" },
	{ "yaml", "---\r", "" },
	{ "kube", "NAME", " CPU(cores) " },
	{ "slurm", "NodeName=", "" },
	{ "slurm", "JobId=", "" },
	{ "slurm", "PartitionName=", "" },
	{ "slurm", "ReservationName=", "" },
	{ "slurm", "Configuration data as of", "" },
	{ "slurm", "JobID|", "|AllocTRES" },
	{ "slurm", "JOBID|", "|NODELIST" },
	{ "slurm", "NODELIST|", "|PARTITION" },
	{ "swf", "; Version:", "" },
	{ "swf", "; MaxProcs:", "" },
};

struct section {
	struct cl_import *import;
	struct cl_source *whole;
	const char *format;
	bool is_csv, is_yaml;
	bool in_line;     /* the last piece was the start of a long line */
	bool in_quotes;   /* of a CSV cell */
	bool in_document; /* of YAML, and past its first line */
	bool in_flow;     /* that line looked like JSON, as the others then may */
	bool begun, ended;
};

static bool
starts(struct cl_slice line, const char *word)
{
	return line.size && *line.at == *word && line.size >= strlen(word) &&
	       memcmp(line.at, word, strlen(word)) == 0;
}

const char *
cl_format_opened(struct cl_slice text)
{
	if (text.size && (*text.at == '{' || *text.at == '['))
		return cl_json_recognises(text) && !starts(text, "{{") ? "json" : NULL;
	for (size_t i = 0; i < CL_COUNT(openers); i++) {
		if (!starts(text, openers[i].start))
			continue;

		char line[LONGEST_HEADER + 1] = { 0 };

		memcpy(line, text.at, CL_MIN(cl_first_line(text).size, LONGEST_HEADER));
		if (strstr(line, openers[i].sign))
			return openers[i].format;
	}
	return NULL;
}

static bool
opens_another(const struct section *section, struct cl_slice text)
{
	const char *format = section->import->options.format ? NULL : cl_format_opened(text);

	if (!format || !section->begun || strcmp(format, section->format) == 0)
		return false;
	return !section->is_yaml || (section->in_document && !section->in_flow);
}

/* What the line at the start of the text is. Another format's first line is as good as a prompt. */
static enum cl_chatter
judge(const struct section *section, struct cl_slice text, struct cl_slice line)
{
	if (section->in_line || section->in_quotes || *line.at == ' ' ||
	    (*line.at >= '0' && *line.at <= '9'))
		return CL_DATA;
	if (opens_another(section, text))
		return CL_PROMPT;
	/* Every text format has comments, and one may quote a command. */
	return *line.at == '#' || *line.at == ';' ? CL_DATA : cl_judge_line(line);
}

static void
follow(struct section *section, struct cl_slice line)
{
	if (section->is_csv)
		section->in_quotes = cl_csv_ends_in_quotes(line.at, line.size, section->in_quotes);
	if (section->is_yaml && !section->in_line) {
		if (starts(line, "---")) {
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

/* Spreadsheets and old locales write Latin-1, whose bytes are the first 256 characters. */
static void
pass_on(const struct section *section, struct cl_slice lines, struct cl_text *out)
{
	if (cl_is_utf8(lines.at, lines.size)) {
		cl_text_add(out, lines.at, lines.size);
		cl_source_skip(section->whole, lines.size);
		return;
	}
	for (size_t i = 0, length; i < lines.size; i += length) {
		struct cl_origin origin = cl_source_origin(section->whole);
		unsigned char byte = (unsigned char)lines.at[i];
		uint32_t code;

		if ((length = cl_utf8_decode(lines.at + i, lines.size - i, &code))) {
			cl_text_add(out, lines.at + i, length);
		} else {
			cl_text_printf(out, "%c%c", 0xc0 | byte >> 6, 0x80 | (byte & 0x3f));
			cl_import_warn(section->import, origin,
			               "a byte that is not UTF-8 is read as Latin-1");
			length = 1;
		}
		cl_source_skip(section->whole, length);
	}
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
	enum cl_chatter verdict = CL_DATA;
	struct cl_slice text, line = { 0 };
	size_t size = 0;

	if (section->ended)
		return 0;
	if (cl_source_peek(section->whole, 2 * WINDOW, &text.at, &text.size, err) < 0)
		return -1;
	for (size_t ready = ready_size(text); size < ready; size += line.size) {
		line = cl_first_line((struct cl_slice){ text.at + size, ready - size });
		if ((verdict = judge(section, cl_slice_after(text, size), line)) >
		    CL_LIKELY_CHATTER)
			break;
		follow(section, line);
		section->in_line = line.at[line.size - 1] != '\n';
	}
	pass_on(section, (struct cl_slice){ text.at, size }, out);
	section->ended = verdict == CL_PROMPT;
	/* An empty line takes a remark's place, so that the later ones keep their numbers. */
	if (verdict >= CL_FILLER && verdict < CL_PROMPT) {
		cl_skip_chatter(section->import, section->whole, line);
		cl_text_putc(out, '\n');
	}
	return 0;
}

int
cl_read_section(struct cl_import *import, struct cl_source *whole, const char *format,
                int (*read)(struct cl_import *, const char *, struct cl_source *,
                            struct cl_error *),
                struct cl_error *err)
{
	struct section section = { .import = import,
		                   .whole = whole,
		                   .format = format,
		                   .is_csv = strcmp(format, "csv") == 0,
		                   .is_yaml = strcmp(format, "yaml") == 0 };
	struct cl_source *part = cl_source_open_part(whole, supply, &section);
	int status = read(import, format, part, err);

	cl_source_close(part);
	return status;
}
