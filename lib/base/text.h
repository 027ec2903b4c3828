/* Growable text, and small string helpers. */
#pragma once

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

/* For cl_text_reserve. */
void cl_text_grow(struct cl_text *, size_t size);

/* To write in place: the end of the text, with room for size bytes. Finish with cl_text_end_at. */
static inline char *
cl_text_reserve(struct cl_text *text, size_t size)
{
	if (text->room - text->count <= size)
		cl_text_grow(text, size);
	return text->at + text->count;
}

static inline void
cl_text_end_at(struct cl_text *text, char *end)
{
	*end = '\0';
	text->count = (size_t)(end - text->at);
}

static inline bool
cl_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether the word is in a list such as " a b c ". */
bool cl_is_listed(const char *word, const char *list);
/* "s" unless count is 1. */
const char *cl_plural(int64_t count);
bool cl_is_utf8(const char *bytes, size_t size);
/* The first character and its length in bytes, or 0 if it is not UTF-8. A NUL stops it too. */
size_t cl_utf8_decode(const char *bytes, size_t size, uint32_t *code);
/* Whether a terminal may act on it or reorder text for it. */
bool cl_is_control(uint32_t code);
/* The edit distance, ignoring case, for "did you mean". */
size_t cl_distance(const char *, const char *);

/* Set typed, then offer each word. best stays NULL unless one is close; the first wins ties. */
struct cl_nearest {
	const char *typed, *best;
	size_t distance;
};

void cl_nearest_offer(struct cl_nearest *, const char *candidate);

/* Appends the whole file. Returns 0 or an errno value, which is EFBIG past limit bytes. */
int cl_file_read(const char *path, size_t limit, struct cl_text *);
