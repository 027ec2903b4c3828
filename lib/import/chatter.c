/* What a terminal shows around a command's output, and gets pasted along with it. */
#include <string.h>

#include "import/loader.h"

enum { LONGEST_PROMPT = 200 };

static const char *const openings[] = {
	"$ ",           "% ",       "> ",      "# ",       "PS ",      "C:\\", "\xe2\x9d\xaf",
	"\xe2\x9e\x9c", "Warning:", "WARNING", "warning:", "kubectl ", "oc ",
};

struct cl_slice
cl_first_line(struct cl_slice text)
{
	const char *newline = memchr(text.at, '\n', text.size);

	return (struct cl_slice){ text.at, newline ? (size_t)(newline - text.at) + 1 : text.size };
}

/* "user@host:~$ ", "[root@host ~]# ", "(venv) host % ": no quote or ": " comes before the sign. */
static bool
has_prompt(const char *line)
{
	size_t sign = strcspn(line, "$#%>\"'{");
	const char *colon = strstr(line, ": ");

	return sign > 0 && line[sign] && strchr("$#%>", line[sign]) &&
	       strchr(" \r\n", line[sign + 1]) && !strchr(" \t-", line[0]) &&
	       !(colon && colon < line + sign);
}

/* "W0102 15:04:05.000000 ...", as Kubernetes programs log. */
static bool
is_log_line(const char *line)
{
	return line[0] && strchr("IWEF", line[0]) && strspn(line + 1, "0123456789") == 4 &&
	       line[5] == ' ';
}

bool
cl_is_chatter(struct cl_slice line)
{
	char start[LONGEST_PROMPT + 1] = { 0 };

	memcpy(start, line.at, CL_MIN(line.size, LONGEST_PROMPT));
	for (size_t i = 0; i < CL_COUNT(openings); i++)
		if (strncmp(start, openings[i], strlen(openings[i])) == 0)
			return true;
	return has_prompt(start) || is_log_line(start);
}

void
cl_skip_chatter(struct cl_import *import, struct cl_source *source, struct cl_slice lines)
{
	static const char message[] =
		"skipped a line that is not data, such as a prompt or a warning";

	while (lines.size) {
		struct cl_slice line = cl_first_line(lines);
		struct cl_origin origin = { cl_source_name(source), cl_source_line(source) };
		size_t blanks = 0;

		while (blanks < line.size && cl_is_json_space(line.at[blanks]))
			blanks++;
		if (blanks < line.size)
			cl_import_warn(import, origin, message);
		lines = (struct cl_slice){ lines.at + line.size, lines.size - line.size };
		cl_source_skip(source, line.size);
	}
}
