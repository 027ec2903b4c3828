/* Errors: the innermost layer says what went wrong, and each caller adds where. */
#include <stdarg.h>
#include <stdio.h>

#include "base/base.h"

int
cl_error_set(struct cl_error *err, const char *format, ...)
{
	char text[sizeof(err->text)]; /* an argument may be the old text */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	memcpy(err->text, text, strlen(text) + 1);
	return -1;
}

int
cl_error_prefix(struct cl_error *err, const char *format, ...)
{
	char where[sizeof(err->text) / 2]; /* a long name must not push out the cause */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(where, sizeof(where), format, arguments);
	va_end(arguments);
	return cl_error_set(err, "%s: %s", where, err->text);
}
