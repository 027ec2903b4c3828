#include <errno.h>
#include <math.h>

#include "import/yaml/yaml.h"

enum { LONGEST_NUMBER = 64 };

static json_t *
integer(const char *digits)
{
	const char *magnitude = digits + (*digits == '-' || *digits == '+');
	int base = 0;
	long long value;
	char *end;

	if (magnitude[0] == '0' && (magnitude[1] == 'o' || magnitude[1] == 'b')) {
		base = magnitude[1] == 'o' ? 8 : 2;
		magnitude += 2;
	}
	if (*magnitude < '0' || *magnitude > '9')
		return NULL;
	errno = 0;
	value = strtoll(magnitude, &end, base);
	return *end || errno ? NULL : json_integer(*digits == '-' ? -value : value);
}

static json_t *
number(const char *text, size_t size)
{
	char digits[LONGEST_NUMBER + 1], *end;
	size_t count = 0;
	json_t *whole;

	if (size > LONGEST_NUMBER)
		return NULL;
	for (size_t i = 0; i < size; i++)
		if (text[i] != '_')
			digits[count++] = text[i];
	digits[count] = '\0';
	if ((whole = integer(digits)))
		return whole;
	if (digits[strspn(digits, "0123456789+-.eE")])
		return NULL;
	double real = strtod(digits, &end);
	return end == digits || *end || !isfinite(real) ? NULL : json_real(real);
}

json_t *
cl_yaml_plain(const char *text, size_t size)
{
	json_t *value;

	if (size > strlen("false") && !strchr("0123456789+-.", *text))
		return json_stringn_nocheck(text, size);
	if (!size || cl_is_listed(text, " ~ null Null NULL "))
		return json_null();
	if (cl_is_listed(text, " true True TRUE y Y yes Yes YES on On ON "))
		return json_true();
	if (cl_is_listed(text, " false False FALSE n N no No NO off Off OFF "))
		return json_false();
	if (strchr("0123456789+-.", *text) && (value = number(text, size)))
		return value;
	return json_stringn_nocheck(text, size);
}
