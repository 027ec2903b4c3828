/* What a terminal shows around a command's output, and gets pasted along with it. */
#include <fnmatch.h>

#include "load/loader.h"

enum { LONGEST_PROMPT = 200 };

/* Patterns for the start of a line. Those that are only likely could also begin a table's row. */
static const struct {
	const char *pattern;
	enum cl_noise noise;
} patterns[] = {
	{ "```*", CL_FILLER },
	{ "\032*", CL_FILLER }, /* DOS ends a file with it */
	{ "EOF\n", CL_FILLER }, /* of a here-document */
	{ "$[ \r\n]*", CL_PROMPT },
	{ "PS [A-Z]:*>*", CL_PROMPT },
	{ "PS /*>*", CL_PROMPT },
	{ "C:\\\\*>*", CL_PROMPT },
	{ "\xe2\x9d\xaf*", CL_PROMPT },
	{ "\xe2\x9e\x9c*", CL_PROMPT },
	{ "Warning: *", CL_TOOL_WARNING },
	{ "WARNING: *", CL_TOOL_WARNING },
	{ "warning: *", CL_TOOL_WARNING },
	{ "error: *", CL_TOOL_ERROR },
	{ "Error: *", CL_TOOL_ERROR },
	{ "Error from server*", CL_TOOL_ERROR },
	{ "Unable to connect to the server*", CL_TOOL_ERROR },
	{ "The connection to the server *", CL_TOOL_ERROR },
	{ "Connection to * closed.*", CL_TOOL_WARNING },
	{ "[IWEF][0-9][0-9][0-9][0-9] ??:??:??.*",
	  CL_TOOL_WARNING }, /* as Kubernetes programs log */
	{ "[%>#] *", CL_LIKELY_NOISE },
	{ "PS *", CL_LIKELY_NOISE },
	{ "WARNING*", CL_LIKELY_NOISE },
	{ "kubectl *", CL_LIKELY_NOISE },
	{ "cat *<<*", CL_LIKELY_NOISE },
	{ "oc *", CL_LIKELY_NOISE },
};

struct cl_slice
cl_first_line(struct cl_slice text)
{
	const char *newline = memchr(text.at, '\n', text.size);

	return (struct cl_slice){ text.at, newline ? (size_t)(newline - text.at) + 1 : text.size };
}

size_t
cl_leading_blanks(struct cl_slice text)
{
	size_t blanks = 0;

	while (blanks < text.size && cl_is_json_space(text.at[blanks]))
		blanks++;
	return blanks;
}

/* "user@host:~$ ", "[root@host ~]# ", "(venv) host % ": no quote or ": " comes before the sign. */
static enum cl_noise
classify_prompt(const char *line)
{
	size_t sign = strcspn(line, "$#%>\"'{");
	const char *colon = strstr(line, ": ");

	if (sign == 0 || !line[sign] || !strchr("$#%>", line[sign]) ||
	    !strchr(" \r\n", line[sign + 1]) || strchr(" \t-", line[0]) ||
	    (colon && colon < line + sign))
		return CL_DATA;
	return strcspn(line, ",;|=\t") > sign && (line[sign] == '$' || memchr(line, '@', sign))
	               ? CL_PROMPT
	               : CL_LIKELY_NOISE;
}

/* "squeue: error: ...", "clpack: warning: ...". */
static enum cl_noise
classify_diagnostic(const char *line)
{
	const char *after = line + strspn(line, "abcdefghijklmnopqrstuvwxyz");

	if (after > line && strncmp(after, ": error: ", 9) == 0)
		return CL_TOOL_ERROR;
	return after > line && strncmp(after, ": warning: ", 11) == 0 ? CL_TOOL_WARNING : CL_DATA;
}

enum cl_noise
cl_classify_line(struct cl_slice line)
{
	char start[LONGEST_PROMPT + 1] = { 0 };

	memcpy(start, line.at, CL_MIN(line.size, LONGEST_PROMPT));
	for (size_t i = 0; i < CL_COUNT(patterns); i++) {
		const char *pattern = patterns[i].pattern;

		if ((*pattern == *start || *pattern == '[') && fnmatch(pattern, start, 0) == 0)
			return patterns[i].noise;
	}
	return classify_diagnostic(start) ? classify_diagnostic(start) : classify_prompt(start);
}

void
cl_skip_noise(struct cl_load *load, struct cl_source *source, struct cl_slice lines)
{
	static const char message[] =
		"skipped a line that is not data, such as a prompt or a warning";

	while (lines.size) {
		struct cl_slice line = cl_first_line(lines);
		struct cl_origin origin = cl_source_origin(source);
		enum cl_noise noise =
			cl_leading_blanks(line) < line.size ? cl_classify_line(line) : CL_FILLER;

		if (noise == CL_TOOL_ERROR)
			cl_import_lose(&load->import, origin,
			               "skipped another program's error message; its output may be "
			               "incomplete");
		else if (noise != CL_FILLER)
			cl_import_warn(&load->import, origin, message);
		load->import.totals.foreign |= cl_leading_blanks(line) < line.size;
		lines = cl_slice_after(lines, line.size);
		cl_source_skip(source, line.size);
	}
}
