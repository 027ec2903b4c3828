#include "base/json.h"

#include <math.h>

#include "base/quantity.h"

static inline bool
is_plain(char byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* Writes one character that is not plain ASCII, and returns the bytes that it took. */
static size_t
add_special(struct cl_text *text, const char *at)
{
	static const char bytes[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
	const char *known = strchr(bytes, *at);
	uint32_t code;
	size_t length = cl_utf8_decode(at, SIZE_MAX, &code);

	if (known)
		cl_text_add(text, (char[]){ '\\', letters[known - bytes] }, 2);
	else if (!length)
		cl_text_puts(text, "\xef\xbf\xbd");
	else if (cl_is_control(code))
		cl_text_printf(text, "\\u%04x", code);
	else
		cl_text_add(text, at, length);
	return length ? length : 1;
}

/* Leaves room for one more byte. */
static void
add_quoted(struct cl_text *text, const char *string)
{
	const char *end = string + strlen(string);
	char *out = cl_text_reserve(text, (size_t)(end - string) + 3);

	*out++ = '"';
	for (;;) {
		while (is_plain(*string))
			*out++ = *string++;
		if (string == end)
			break;
		cl_text_end_at(text, out);
		string += add_special(text, string);
		out = cl_text_reserve(text, (size_t)(end - string) + 2);
	}
	*out++ = '"';
	cl_text_end_at(text, out);
}

static void
begin_value(struct cl_text *text, const char *key)
{
	char *out = cl_text_reserve(text, 1);

	if (text->count && out[-1] != '{' && out[-1] != '[' && out[-1] != '\n')
		*out++ = ',';
	cl_text_end_at(text, out);
	if (key) {
		add_quoted(text, key);
		text->at[text->count] = ':';
		text->at[++text->count] = '\0';
	}
}

void
cl_json_object(struct cl_text *text, const char *key)
{
	begin_value(text, key);
	cl_text_putc(text, '{');
}

void
cl_json_object_end(struct cl_text *text)
{
	cl_text_putc(text, '}');
}

void
cl_json_array(struct cl_text *text, const char *key)
{
	begin_value(text, key);
	cl_text_putc(text, '[');
}

void
cl_json_array_end(struct cl_text *text)
{
	cl_text_putc(text, ']');
}

void
cl_json_string(struct cl_text *text, const char *key, const char *value)
{
	begin_value(text, key);
	add_quoted(text, value);
}

void
cl_json_printf(struct cl_text *text, const char *key, const char *format, ...)
{
	struct cl_text value = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&value, format, arguments);
	va_end(arguments);
	cl_json_string(text, key, value.at);
	cl_text_free(&value);
}

void
cl_json_integer(struct cl_text *text, const char *key, int64_t value)
{
	begin_value(text, key);
	cl_text_integer(text, value);
}

void
cl_json_thousandths(struct cl_text *text, const char *key, cl_sum value)
{
	if (value > (cl_sum)INT64_MAX * CL_UNIT || value < (cl_sum)-INT64_MAX * CL_UNIT) {
		cl_json_real(text, key, (double)value / CL_UNIT);
		return;
	}
	begin_value(text, key);
	cl_text_thousandths(text, value);
}

void
cl_json_real(struct cl_text *text, const char *key, double value)
{
	begin_value(text, key);
	if (!isfinite(value))
		cl_text_puts(text, "null");
	else if (fabs(value) >= 0x1p63) /* many readers refuse an integer this large */
		cl_text_printf(text, "%.17g", value);
	else
		cl_text_decimal(text,
		                (cl_sum)(int64_t)value * 1000000 +
		                        llround((value - trunc(value)) * 1e6),
		                6);
}

void
cl_json_bool(struct cl_text *text, const char *key, bool value)
{
	begin_value(text, key);
	cl_text_puts(text, value ? "true" : "false");
}

void
cl_json_raw(struct cl_text *text, const char *key, const char *value, size_t size)
{
	begin_value(text, key);
	cl_text_add(text, value, size);
}
