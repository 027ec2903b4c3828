/* Growable text, and small string helpers. */
#ifndef CL_BASE_TEXT_H
#define CL_BASE_TEXT_H

#include <stdarg.h>

#include "base/base.h"

/* Zeroed means empty. at is NULL until the first write, and NUL-terminated after it. */
struct cl_text {
	char *at;
	size_t count, room;
};

void cl_text_add(struct cl_text *, const char *bytes, size_t size);
void cl_text_puts(struct cl_text *, const char *);
void cl_text_putc(struct cl_text *, char);
void cl_text_printf(struct cl_text *, const char *format, ...) CL_PRINTF(2, 3);
void cl_text_vprintf(struct cl_text *, const char *format, va_list) CL_PRINTF(2, 0);
void cl_text_integer(struct cl_text *, int64_t);
/* For a terminal: control characters are shown as escapes. */
void cl_text_printable(struct cl_text *, const char *);
/* As one word of a shell command, quoted if it needs to be. */
void cl_text_shell_word(struct cl_text *, const char *);
/* Never NULL. */
const char *cl_text_string(const struct cl_text *);
void cl_text_clear(struct cl_text *);
void cl_text_free(struct cl_text *);

/* "s" unless count is 1. */
const char *cl_plural(int64_t count);
bool cl_is_utf8(const char *bytes, size_t size);
/* The edit distance, ignoring case, for "did you mean". */
size_t cl_distance(const char *, const char *);

#endif
