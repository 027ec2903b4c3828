#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

#include "base/vec.h"

void
cl_text_grow(struct cl_text *text, size_t size)
{
	text->at =
		cl_vec_grow(text->at, &text->room, CL_MAX(text->count + size + 1, (size_t)48), 1);
}

void
cl_text_add(struct cl_text *text, const char *bytes, size_t size)
{
	char *end = cl_text_reserve(text, size);

	if (size)
		memcpy(end, bytes, size);
	cl_text_end_at(text, end + size);
}

void
cl_text_puts(struct cl_text *text, const char *string)
{
	cl_text_add(text, string, strlen(string));
}

void
cl_text_putc(struct cl_text *text, char byte)
{
	char *end = cl_text_reserve(text, 1);

	*end = byte;
	cl_text_end_at(text, end + 1);
}

void
cl_text_vprintf(struct cl_text *text, const char *format, va_list arguments)
{
	char *end = cl_text_reserve(text, strlen(format));
	size_t left = text->room - text->count;
	va_list again;

	va_copy(again, arguments);
	int size = vsnprintf(end, left, format, arguments);
	if (size >= 0 && (size_t)size >= left)
		size = vsnprintf(cl_text_reserve(text, (size_t)size), (size_t)size + 1, format,
		                 again);
	va_end(again);
	if (size < 0)
		cl_out_of_memory();
	text->count += (size_t)size;
}

void
cl_text_printf(struct cl_text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(text, format, arguments);
	va_end(arguments);
}

void
cl_text_integer(struct cl_text *text, int64_t value)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

	do
		*--first = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		*--first = '-';
	cl_text_add(text, first, (size_t)(end - first));
}

size_t
cl_utf8_decode(const char *bytes, size_t size, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *at = (const unsigned char *)bytes;
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;

	*code = at[0];
	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc0 || at[0] > 0xf4 || length > size)
		return 0;
	*code &= 0x7fu >> length;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3fu);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

bool
cl_is_utf8(const char *bytes, size_t size)
{
	uint32_t code;

	for (size_t i = 0, length; i < size; i += length) {
		uint64_t word = UINT64_MAX;

		if (size - i >= sizeof(word))
			memcpy(&word, bytes + i, sizeof(word));
		length = word & UINT64_C(0x8080808080808080)
		                 ? cl_utf8_decode(bytes + i, size - i, &code)
		                 : sizeof(word);
		if (!length)
			return false;
	}
	return true;
}

bool
cl_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* The bytes of the next character if it is safe to show, else 0. */
static size_t
visible_length(const char *string)
{
	uint32_t code;
	size_t length = cl_utf8_decode(string, SIZE_MAX, &code);

	return length && !cl_is_control(code) ? length : 0;
}

/* Escapes as in the shell's $'...'. Each byte in quoted gets a backslash too. */
static void
add_escaped(struct cl_text *text, const char *string, const char *quoted)
{
	cl_text_add(text, "", 0);
	for (size_t length; *string; string += length ? length : 1) {
		length = visible_length(string);
		if (strchr(quoted, *string))
			cl_text_putc(text, '\\');
		if (length)
			cl_text_add(text, string, length);
		else if (*string == '\n' || *string == '\t' || *string == '\r')
			cl_text_puts(text, *string == '\n'   ? "\\n"
			                   : *string == '\t' ? "\\t"
			                                     : "\\r");
		else
			cl_text_printf(text, "\\x%02x", (unsigned char)*string);
	}
}

void
cl_text_printable(struct cl_text *text, const char *string)
{
	add_escaped(text, string, "");
}

void
cl_text_shell_word(struct cl_text *text, const char *word)
{
	bool plain = *word && *word != '=', visible = true;

	for (const char *at = word; *at && visible; at += visible_length(at)) {
		plain = plain && (isalnum((unsigned char)*at) || strchr("_@%+=:,./-", *at));
		visible = visible_length(at) > 0;
	}
	if (plain) {
		cl_text_puts(text, word);
		return;
	}
	if (visible) {
		cl_text_putc(text, '\'');
		for (; *word; word++)
			cl_text_add(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	} else {
		cl_text_puts(text, "$'");
		add_escaped(text, word, "\\'");
	}
	cl_text_putc(text, '\'');
}

const char *
cl_text_string(const struct cl_text *text)
{
	return text->at ? text->at : "";
}

void
cl_text_clear(struct cl_text *text)
{
	if (text->at)
		cl_text_end_at(text, text->at);
}

void
cl_text_free(struct cl_text *text)
{
	CL_VEC_FREE(*text);
}

const char *
cl_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static bool
same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Swapping two neighbours counts as one edit. */
size_t
cl_distance(const char *a, const char *b)
{
	enum { LONGEST = 128 };
	size_t rows[3][LONGEST + 1], a_size, b_size;

	for (; *a && same_letter(*a, *b); a++)
		b++;
	a_size = strlen(a);
	b_size = strlen(b);
	if (a_size > LONGEST || b_size > LONGEST)
		return CL_MAX(a_size, b_size);
	for (size_t j = 0; j <= b_size; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_size; i++) {
		size_t *row = rows[i % 3];
		const size_t *last = rows[(i + 2) % 3], *before = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_size; j++) {
			size_t best = last[j - 1] + !same_letter(a[i - 1], b[j - 1]);

			best = CL_MIN(best, CL_MIN(last[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				best = CL_MIN(best, before[j - 2] + 1);
			row[j] = best;
		}
	}
	return rows[a_size % 3][b_size];
}

void
cl_nearest_offer(struct cl_nearest *nearest, const char *candidate)
{
	size_t distance = cl_distance(nearest->typed, candidate);

	if (distance <= 1 + strlen(nearest->typed) / 4 &&
	    (!nearest->best || distance < nearest->distance)) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}

bool
cl_is_listed(const char *word, const char *list)
{
	size_t size = strlen(word);

	for (const char *at = list; size && !strchr(word, ' ') && (at = strstr(at + 1, word));)
		if (at[-1] == ' ' && at[size] == ' ')
			return true;
	return false;
}
