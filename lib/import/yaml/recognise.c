/* Whether text is YAML, judged from its first lines. */
#include "import/yaml/yaml.h"

const struct cl_opener cl_yaml_openers[] = {
	{ "apiVersion: ", "" }, { "- topology: ", "" }, { "%YAML ", "" },
	{ "---\n", "" },        { "---\r", "" },        { 0 },
};

static bool
starts_with(const char *at, const char *end, const char *word)
{
	return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static const char *
skip(const char *at, const char *end, const char *bytes)
{
	while (at < end && *at && strchr(bytes, *at))
		at++;
	return at;
}

/* Whether the line is "KEY:" and perhaps a value, with a key that is one word. */
static bool
is_member(const char *at, const char *end)
{
	const char *after = skip(at, end,
	                         "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	                         "0123456789-_./\"'");

	return after > at && starts_with(after, end, ":") &&
	       (after + 1 == end || strchr(" \t\r", after[1]));
}

/* The first line that is no comment must be YAML, and some line must name an object's type. */
bool
cl_yaml_recognises(const char *head, size_t size)
{
	const char *stop = head + size;
	bool begun = false;

	for (const char *at = head, *end; at < stop; at = end + (end < stop)) {
		end = memchr(at, '\n', (size_t)(stop - at));
		end = end ? end : stop;
		if (!begun && (starts_with(at, end, "%YAML") ||
		               (starts_with(at, end, "---") && (end - at == 3 || at[3] != '-'))))
			return true;
		at = skip(at, end, " \t\r-");
		if (at == end || *at == '#')
			continue;
		if (!begun && !is_member(at, end))
			return false;
		begun = true;
		at = skip(at, end, "\"'");
		if (starts_with(at, end, "apiVersion") || starts_with(at, end, "kind:") ||
		    starts_with(at, end, "topology:"))
			return true;
	}
	return false;
}
