/* What a terminal shows around a command's output, and gets pasted along with it. */
#include <fnmatch.h>
#include <string.h>

#include "import/loader.h"

enum { LONGEST_PROMPT = 200 };

/* Patterns for the start of a line. Those that are only likely could also begin a table's row. */
static const struct {
	const char *pattern;
	enum cl_chatter chatter;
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
	{ "Warning: *", CL_REMARK },
	{ "WARNING: *", CL_REMARK },
	{ "warning: *", CL_REMARK },
	{ "error: *", CL_COMPLAINT },
	{ "Error: *", CL_COMPLAINT },
	{ "Error from server*", CL_COMPLAINT },
	{ "Unable to connect to the server*", CL_COMPLAINT },
	{ "The connection to the server *", CL_COMPLAINT },
	{ "Connection to * closed.*", CL_REMARK },
	{ "[IWEF][0-9][0-9][0-9][0-9] ??:??:??.*", CL_REMARK }, /* as Kubernetes programs log */
	{ "[%>#] *", CL_LIKELY_CHATTER },
	{ "PS *", CL_LIKELY_CHATTER },
	{ "WARNING*", CL_LIKELY_CHATTER },
	{ "kubectl *", CL_LIKELY_CHATTER },
	{ "cat *<<*", CL_LIKELY_CHATTER },
	{ "oc *", CL_LIKELY_CHATTER },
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
static enum cl_chatter
judge_prompt(const char *line)
{
	size_t sign = strcspn(line, "$#%>\"'{");
	const char *colon = strstr(line, ": ");

	if (sign == 0 || !line[sign] || !strchr("$#%>", line[sign]) ||
	    !strchr(" \r\n", line[sign + 1]) || strchr(" \t-", line[0]) ||
	    (colon && colon < line + sign))
		return CL_DATA;
	return strcspn(line, ",;|=\t") > sign && (line[sign] == '$' || memchr(line, '@', sign))
	               ? CL_PROMPT
	               : CL_LIKELY_CHATTER;
}

/* "squeue: error: ...", "clpack: warning: ...". */
static enum cl_chatter
judge_diagnostic(const char *line)
{
	const char *after = line + strspn(line, "abcdefghijklmnopqrstuvwxyz");

	if (after > line && strncmp(after, ": error: ", 9) == 0)
		return CL_COMPLAINT;
	return after > line && strncmp(after, ": warning: ", 11) == 0 ? CL_REMARK : CL_DATA;
}

enum cl_chatter
cl_judge_line(struct cl_slice line)
{
	char start[LONGEST_PROMPT + 1] = { 0 };

	memcpy(start, line.at, CL_MIN(line.size, LONGEST_PROMPT));
	for (size_t i = 0; i < CL_COUNT(patterns); i++) {
		const char *pattern = patterns[i].pattern;

		if ((*pattern == *start || *pattern == '[') && fnmatch(pattern, start, 0) == 0)
			return patterns[i].chatter;
	}
	return judge_diagnostic(start) ? judge_diagnostic(start) : judge_prompt(start);
}

void
cl_skip_chatter(struct cl_import *import, struct cl_source *source, struct cl_slice lines)
{
	static const char message[] =
		"skipped a line that is not data, such as a prompt or a warning";

	while (lines.size) {
		struct cl_slice line = cl_first_line(lines);
		struct cl_origin origin = cl_source_origin(source);
		enum cl_chatter chatter =
			cl_leading_blanks(line) < line.size ? cl_judge_line(line) : CL_FILLER;

		if (chatter == CL_COMPLAINT)
			cl_import_warn(import, origin,
			               "skipped another program's error message; its output may be "
			               "incomplete");
		else if (chatter != CL_FILLER)
			cl_import_warn(import, origin, message);
		lines = cl_slice_after(lines, line.size);
		cl_source_skip(source, line.size);
	}
}
