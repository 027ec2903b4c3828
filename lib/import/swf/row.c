#include "import/swf/row.h"

#include "base/quantity.h"

enum { MOST_DIGITS = 15 };

const char *
cl_swf_field_name(int field)
{
	static const char *const names[CL_SWF_FIELDS] = {
		"job number",
		"submit time",
		"wait time",
		"run time",
		"allocated processors",
		"CPU time",
		"used memory",
		"requested processors",
		"requested time",
		"requested memory",
		"status",
		"user",
		"group",
		"executable",
		"queue",
		"partition",
		"preceding job",
		"think time",
	};

	return names[field];
}

/* Decimals, with a point or a comma, and exponents. Returns the end, or NULL. */
static const char *
parse_slowly(const char *at, int64_t *value)
{
	size_t length = strcspn(at, " \t");
	struct cl_error ignored;
	char word[48], *comma;

	if (length >= sizeof(word) || strspn(at, "0123456789.,+-eE") != length)
		return NULL;
	memcpy(word, at, length);
	word[length] = '\0';
	if ((comma = strchr(word, ',')))
		*comma = '.';
	if (cl_quantity_parse(word, CL_SIGNED, value, &ignored) < 0 || *value > INT64_MAX / 8)
		return NULL;
	return at + length;
}

int
cl_swf_row_parse(const char *at, struct cl_swf_row *row)
{
	for (int i = 0; i < CL_SWF_FIELDS; i++) {
		const char *start;
		uint64_t value = 0;

		while (cl_swf_is_gap(*at))
			at++;
		if (at[0] == '-' && at[1] == '1' && at[2] == ' ') {
			row->field[i] = -CL_UNIT;
			at += 3;
			continue;
		}
		for (start = at; (unsigned char)(*at - '0') < 10; at++)
			value = 10 * value + (uint64_t)(*at - '0');
		if (at > start && at - start <= MOST_DIGITS && (cl_swf_is_gap(*at) || !*at)) {
			row->field[i] = (int64_t)value * CL_UNIT;
			at += *at != '\0';
		} else if (start[0] == '-' && start[1] == '1' && (!start[2] || start[2] == '\t')) {
			row->field[i] = -CL_UNIT;
			at += 2;
		} else if (!*start || !(at = parse_slowly(start, &row->field[i]))) {
			row->ended = !*start;
			return i;
		}
	}
	return CL_SWF_FIELDS;
}
