#include "stream/frame.h"

#include "stream/source.h"

enum { QUOTE = 1, ESCAPE = 2, NEWLINE = 4, OPENS = 8, CLOSES = 16, SEPARATES = 32, BLANK = 64 };

static const unsigned char classes[256] = {
	['"'] = QUOTE,     ['\\'] = ESCAPE, ['\n'] = NEWLINE | BLANK, ['{'] = OPENS,
	['['] = OPENS,     ['}'] = CLOSES,  [']'] = CLOSES,           [','] = SEPARATES,
	[':'] = SEPARATES, [' '] = BLANK,   ['\t'] = BLANK,           ['\r'] = BLANK,
};

enum { ENDS_WORD = QUOTE | OPENS | CLOSES | SEPARATES | BLANK };

static unsigned
class_of(char byte)
{
	return classes[(unsigned char)byte];
}

static inline const char *
find(const char *at, const char *end, unsigned wanted)
{
	while (at < end && !(class_of(*at) & wanted))
		at++;
	return at;
}

/* The closing quote, a newline, a backslash that ends the text, or the end. */
static inline const char *
find_string_end(const char *at, const char *end)
{
	while ((at = find(at, end, QUOTE | ESCAPE | NEWLINE)) + 1 < end && *at == '\\')
		at += 2;
	return at;
}

static inline __attribute__((always_inline)) enum cl_framed
pass(struct cl_frame *frame, const char **next, const char *end)
{
	for (const char *at = *next;; at++) {
		*next = at = frame->in_string ? find_string_end(at, end)
		                              : find(at, end, QUOTE | NEWLINE | OPENS | CLOSES);
		if (at == end || *at == '\\')
			return CL_FRAME_OPEN;
		++*next;
		if (*at == '"') {
			frame->in_string = !frame->in_string;
			if (!frame->in_string && frame->depth == 0)
				return CL_FRAME_WHOLE;
		} else if (*at == '\n') {
			if (frame->in_string)
				return CL_FRAME_BROKEN;
			frame->multiline = true;
		} else if (class_of(*at) & OPENS) {
			if (++frame->depth + frame->above > CL_MAX_DEPTH)
				return CL_FRAME_TOO_DEEP;
		} else if (--frame->depth == 0) {
			return CL_FRAME_WHOLE;
		}
	}
}

static inline __attribute__((always_inline)) enum cl_framed
frame_value(struct cl_frame *frame, struct cl_slice text)
{
	const char *at = text.at + frame->size, *end = text.at + text.size;
	enum cl_framed framed;

	if (text.size == 0)
		return CL_FRAME_OPEN;
	if (class_of(*text.at) & (QUOTE | OPENS)) {
		framed = pass(frame, &at, end);
	} else {
		at = find(at, end, ENDS_WORD);
		framed = at == end       ? CL_FRAME_OPEN
		         : at == text.at ? CL_FRAME_BROKEN
		                         : CL_FRAME_WHOLE;
	}
	frame->size = (size_t)(at - text.at);
	return framed;
}

enum cl_framed
cl_frame_value(struct cl_frame *frame, struct cl_slice text)
{
	struct cl_frame state = *frame; /* a copy can stay in registers */
	enum cl_framed framed = frame_value(&state, text);

	*frame = state;
	return framed;
}

static const char *
skip_blanks(const char *at, const char *end)
{
	while (at < end && class_of(*at) & BLANK)
		at++;
	return at;
}

/* Takes one byte of punctuation, and the white space around it. */
static inline bool
take_byte(struct cl_slice *rest, char punctuation)
{
	const char *end = rest->at + rest->size, *at = skip_blanks(rest->at, end);

	if (at == end || *at != punctuation)
		return false;
	at = skip_blanks(at + 1, end);
	*rest = (struct cl_slice){ at, (size_t)(end - at) };
	return true;
}

bool
cl_next_key(struct cl_slice *rest, struct cl_member *member)
{
	struct cl_slice left = *rest;

	if (!take_byte(&left, member->whole.at ? ',' : '{') || !left.size || *left.at != '"')
		return false;

	const char *start = left.at, *end = start + left.size,
		   *quote = find_string_end(start + 1, end);

	if (quote == end || *quote != '"')
		return false;
	left = (struct cl_slice){ quote + 1, (size_t)(end - quote) - 1 };
	if (!take_byte(&left, ':'))
		return false;
	member->key = (struct cl_slice){ start + 1, (size_t)(quote - start) - 1 };
	member->whole.at = start;
	*rest = left;
	return true;
}

bool
cl_next_value(struct cl_slice *rest, struct cl_member *member)
{
	struct cl_frame frame = { .above = 1 };

	if (frame_value(&frame, *rest) != CL_FRAME_WHOLE)
		return false;
	member->value = (struct cl_slice){ rest->at, frame.size };
	*rest = cl_slice_after(*rest, frame.size);
	member->whole.size = (size_t)(rest->at - member->whole.at);
	return true;
}

bool
cl_next_member(struct cl_slice *rest, struct cl_member *member)
{
	return cl_next_key(rest, member) && cl_next_value(rest, member);
}

void
cl_text_compact(struct cl_text *text, struct cl_slice value)
{
	const char *end = value.at + value.size;

	for (const char *run = value.at, *at; run < end; run = skip_blanks(at, end)) {
		for (at = find(run, end, QUOTE | BLANK); at < end && *at == '"';
		     at = find(at, end, QUOTE | BLANK)) {
			at = find_string_end(at + 1, end);
			at += at < end;
		}

		const char *next = skip_blanks(at, end);

		/* Two bare words are an error, and must not become one word. */
		if (at > run && next < end && !((class_of(at[-1]) | class_of(*next)) & ENDS_WORD))
			at++;
		cl_text_add(text, run, (size_t)(at - run));
	}
}

bool
cl_slice_is(struct cl_slice slice, const char *text)
{
	return strlen(text) == slice.size && memcmp(slice.at, text, slice.size) == 0;
}
