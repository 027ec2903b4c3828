/* The two small languages inside expressions: regular expressions and versions. */
#include <ctype.h>

#include "model/cel/tree.h"

#define DIGITS "0123456789"

/* Counted repeats multiply, and the C library writes each one out. */
enum { LONGEST_PATTERN = 256, MOST_REPEATS = 64 };

/* Each returns what follows the part that it has translated, or NULL. */

static const char *
put_escape(struct cl_text *out, const char *at, bool in_class)
{
	const char *set = *at == 'd'   ? "0-9"
	                  : *at == 'w' ? "0-9A-Za-z_"
	                  : *at == 's' ? " \t\n\f\r"
	                               : NULL;

	if (set)
		cl_text_printf(out, in_class ? "%s" : "[%s]", set);
	else if (!ispunct((unsigned char)*at) || (in_class && strchr("[]^-\\", *at)))
		return NULL;
	else
		cl_text_printf(out, !in_class && strchr(".[\\()*+?{|^$", *at) ? "\\%c" : "%c", *at);
	return at + 1;
}

static const char *
put_class(struct cl_text *out, const char *at)
{
	const char *first = at + (*at == '^');

	cl_text_putc(out, '[');
	while (at && *at && *at != ']' && *at != '[')
		if (*at == '\\')
			at = put_escape(out, at + 1, true);
		else
			cl_text_putc(out, *at++);
	cl_text_putc(out, ']');
	return at && *at == ']' && at != first ? at + 1 : NULL;
}

static const char *
put_repeat(struct cl_text *out, const char *at, long *repeats)
{
	size_t length = *at == '{' ? strspn(at + 1, DIGITS ",") + 2 : 1;
	const char *comma = memchr(at, ',', length - 1);

	if (*at == '{') {
		long most = strtol(comma && comma[1] != '}' ? comma + 1 : at + 1, NULL, 10);

		if (!isdigit((unsigned char)at[1]) || at[length - 1] != '}' || most > MOST_REPEATS)
			return NULL;
		*repeats *= CL_MAX(most, 1);
	}
	/* A group that must occur at least once is written out twice. */
	*repeats *=
		*at != '?' && *at != '*' && out->count && out->at[out->count - 1] == ')' ? 2 : 1;
	cl_text_add(out, at, length);
	/* Laziness changes what a pattern matches, but not whether it does. */
	at += length + (at[length] == '?');
	return *repeats > MOST_REPEATS || (*at && strchr("*+?{", *at)) ? NULL : at;
}

bool
cel_compile_pattern(const char *pattern, regex_t *compiled)
{
	bool any_case = cl_starts_with(pattern, "(?i)");
	const char *at = strlen(pattern) > LONGEST_PATTERN ? NULL : pattern + 4 * any_case;
	struct cl_text out = { 0 };
	long repeats = 1;

	while (at && *at) {
		if (cl_starts_with(at, "(?:")) {
			cl_text_putc(&out, '(');
			at += 3;
		} else if (*at & 0x80 || cl_starts_with(at, "(?")) {
			at = NULL;
		} else if (*at == '\\') {
			at = put_escape(&out, at + 1, false);
		} else if (*at == '[') {
			at = put_class(&out, at + 1);
		} else if (strchr("*+?{", *at)) {
			at = put_repeat(&out, at, &repeats);
		} else {
			cl_text_putc(&out, *at++);
		}
	}
	bool done = at && regcomp(compiled, cl_text_string(&out),
	                          REG_EXTENDED | REG_NOSUB | (any_case ? REG_ICASE : 0)) == 0;

	cl_text_free(&out);
	return done;
}

bool
cl_is_version(const char *text)
{
	for (int part = 0; part < 3; part++) {
		size_t digits = strspn(text, DIGITS);

		if (!digits || digits > 18 || (digits > 1 && *text == '0'))
			return false;
		text += digits;
		if (part < 2 && *text++ != '.')
			return false;
	}
	return !*text || ((*text == '-' || *text == '+') && text[1]);
}

/* Numbers come before words, and have no leading zeros. */
static int
compare_parts(const char *a, size_t a_size, const char *b, size_t b_size)
{
	bool a_is_number = strspn(a, DIGITS) >= a_size, b_is_number = strspn(b, DIGITS) >= b_size;
	int order = memcmp(a, b, CL_MIN(a_size, b_size));

	CL_ORDER_BY(b_is_number, a_is_number);
	if (a_is_number || !order)
		CL_ORDER_BY(a_size, b_size);
	return CL_COMPARE(order, 0);
}

int
cel_compare_versions(const char *a, const char *b)
{
	for (int part = 0;; part++) {
		const char *ends = part < 3 ? ".-+" : ".+";
		size_t a_size = strcspn(a, ends), b_size = strcspn(b, ends);
		int order = compare_parts(a, a_size, b, b_size);
		bool a_ends = !a[a_size] || a[a_size] == '+',
		     b_ends = !b[b_size] || b[b_size] == '+';

		if (order)
			return order;
		/* A release comes after its pre-releases, and a short one of those before a long
		 * one. */
		if (a_ends || b_ends)
			return part == 2 ? a_ends - b_ends : b_ends - a_ends;
		a += a_size + 1;
		b += b_size + 1;
	}
}
