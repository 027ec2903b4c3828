#include "stream/source.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>

#include "base/vec.h"
#include "stream/frame.h"

enum { BLOCK = 256 << 10, SNIFF_SIZE = 4096, LONGEST_CODE = 48 };

struct cl_source {
	struct cl_unpacker *unpacker;
	cl_supplier *supply; /* in place of an unpacker */
	void *context;
	const char *name;
	uint64_t total, max_bytes;
	struct cl_text text; /* unread from start on, with a spare byte after count */
	size_t start, line;
	CL_VEC(char) undecoded;
	const char *encoding; /* as iconv names it, or NULL for UTF-8 */
	size_t blank_bytes;   /* in the empty lines just read */
	bool begun, ended, line_was_open;
	bool lone_returns; /* lines end with CR alone */
};

int
cl_error_at(struct cl_error *err, struct cl_origin origin)
{
	return origin.file ? cl_error_prefix(err, "%s:%zu", origin.file, origin.line) : -1;
}

static struct cl_source *
open_source(struct cl_unpacker *unpacker, const char *name, uint64_t max_bytes)
{
	struct cl_source *source = cl_calloc(1, sizeof(*source));

	source->unpacker = unpacker;
	source->name = name;
	source->max_bytes = max_bytes;
	source->line = 1;
	CL_RESERVE(source->text, 1);
	return source;
}

struct cl_source *
cl_source_open(int fd, const char *name, uint64_t max_bytes)
{
	return open_source(cl_unpacker_open(fd, NULL, 0), name, max_bytes);
}

struct cl_source *
cl_source_open_memory(const char *bytes, size_t size, const char *name)
{
	return open_source(cl_unpacker_open(-1, bytes, size), name, UINT64_MAX);
}

struct cl_source *
cl_source_open_part(const struct cl_source *whole, cl_supplier *supply, void *context)
{
	struct cl_source *source = open_source(NULL, whole->name, UINT64_MAX);

	source->supply = supply;
	source->context = context;
	source->line = whole->line;
	return source;
}

void
cl_source_close(struct cl_source *source)
{
	if (!source)
		return;
	if (source->unpacker)
		cl_unpacker_close(source->unpacker);
	CL_FREE_ALL(source->text.at, source->undecoded.at, source);
}

void
cl_source_follow(struct cl_source *source, uint64_t earlier_bytes, uint64_t max_bytes)
{
	source->total = earlier_bytes;
	source->max_bytes = max_bytes;
}

uint64_t
cl_source_total(const struct cl_source *source)
{
	return source->total;
}

const char *
cl_source_name(const struct cl_source *source)
{
	return source->name;
}

size_t
cl_source_line(const struct cl_source *source)
{
	return source->line;
}

struct cl_origin
cl_source_origin(const struct cl_source *source)
{
	return (struct cl_origin){ source->name, source->line };
}

bool
cl_source_line_was_open(const struct cl_source *source)
{
	return source->line_was_open;
}

static size_t
count_lines(const char *bytes, size_t size)
{
	size_t count = 0;

	for (const char *end = bytes + size; (bytes = memchr(bytes, '\n', (size_t)(end - bytes)));
	     bytes++)
		count++;
	return count;
}

static int
unpack(struct cl_source *source, char *into, size_t room, size_t *size, struct cl_error *err)
{
	if (cl_unpack(source->unpacker, into, room, size, err) < 0)
		return -1;
	source->total += *size;
	source->ended = *size == 0;
	if (CL_MAX(source->total, cl_unpacker_declared(source->unpacker)) > source->max_bytes)
		return cl_error_set(err,
		                    "the input expands past the limit of %" PRIu64
		                    " bytes, which --max-input raises",
		                    source->max_bytes);
	return 0;
}

static int
read_undecoded(struct cl_source *source, size_t room, struct cl_error *err)
{
	size_t got;

	CL_RESERVE(source->undecoded, source->undecoded.count + room);
	if (unpack(source, source->undecoded.at + source->undecoded.count, room, &got, err) < 0)
		return -1;
	source->undecoded.count += got;
	return 0;
}

/* By the byte order mark, or by the zero bytes that ASCII has in UTF-16. */
static int
sniff_encoding(struct cl_source *source, struct cl_error *err)
{
	unsigned char head[4] = { 1, 1, 1, 1 };

	while (source->undecoded.count < SNIFF_SIZE && !source->ended)
		if (read_undecoded(source, SNIFF_SIZE - source->undecoded.count, err) < 0)
			return -1;
	memcpy(head, source->undecoded.at, CL_MIN(sizeof(head), source->undecoded.count));
	if (memcmp(head, "\xff\xfe\0\0", 4) == 0 || memcmp(head, "\0\0\xfe\xff", 4) == 0)
		return cl_error_set(err, "this is UTF-32; save it as UTF-8");
	if (memcmp(head, "\xff\xfe", 2) == 0 || (head[0] && !head[1] && head[2] && !head[3]))
		source->encoding = "UTF-16LE";
	else if (memcmp(head, "\xfe\xff", 2) == 0 || (!head[0] && head[1] && !head[2] && head[3]))
		source->encoding = "UTF-16BE";
	source->begun = true;
	return 0;
}

int
cl_text_decode(struct cl_text *text, const char *encoding, const char **bytes, size_t *size,
               struct cl_error *err)
{
	iconv_t decoder = iconv_open("UTF-8", encoding);
	size_t room = 2 * *size;
	char *out = cl_text_reserve(text, room);

	if ((intptr_t)decoder == -1)
		return cl_error_set(err, "cannot decode %s: %s", encoding, strerror(errno));
	bool is_invalid =
		iconv(decoder, (char **)bytes, size, &out, &room) == (size_t)-1 && errno == EILSEQ;

	iconv_close(decoder);
	cl_text_end_at(text, out);
	return is_invalid ? cl_error_set(err, "invalid %s", encoding) : 0;
}

/* A character that the block's end has cut waits in undecoded for the rest. */
static int
decode_utf16(struct cl_source *source, struct cl_error *err)
{
	struct cl_slice rest = { source->undecoded.at, source->undecoded.count };

	if (cl_text_decode(&source->text, source->encoding, &rest.at, &rest.size, err) < 0)
		return -1;
	memmove(source->undecoded.at, rest.at, source->undecoded.count = rest.size);
	return source->ended && rest.size ? cl_error_set(err, "the UTF-16 text is cut short") : 0;
}

static int
read_first_block(struct cl_source *source, struct cl_error *err)
{
	if (sniff_encoding(source, err) < 0)
		return -1;
	if (!source->encoding) {
		source->text.count = source->undecoded.count;
		CL_RESERVE(source->text, source->text.count + 1);
		memcpy(source->text.at, source->undecoded.at, source->text.count);
	} else if (decode_utf16(source, err) < 0) {
		return -1;
	}

	const char *text = source->text.at;
	size_t size = source->text.count;

	while (size - source->start >= 3 && memcmp(text + source->start, CL_BOM, 3) == 0)
		source->start += 3;
	source->lone_returns = size && !memchr(text, '\n', size) && memchr(text, '\r', size - 1);
	return 0;
}

static int
read_block(struct cl_source *source, struct cl_error *err)
{
	size_t got;

	if (!source->begun)
		return read_first_block(source, err);
	if (source->encoding)
		return read_undecoded(source, BLOCK, err) < 0 ? -1 : decode_utf16(source, err);
	CL_RESERVE(source->text, source->text.count + BLOCK + 1);
	if (unpack(source, source->text.at + source->text.count, BLOCK, &got, err) < 0)
		return -1;
	source->text.count += got;
	return 0;
}

/* The size of the code for a colour or the cursor that starts the text, or 0 if there is none. */
static size_t
measure_terminal_code(const char *text, size_t size)
{
	size_t end = 2;

	if (size < 3 || (text[1] != '[' && text[1] != '('))
		return 0;
	while (end < CL_MIN(size, LONGEST_CODE) - 1 && text[end] >= '0' && text[end] <= '?')
		end++;
	return text[end] >= '@' && text[end] <= '~' ? end + 1 : 0;
}

/* A block without terminal codes. One that its end may have cut is read whole first. */
static int
read_plain_block(struct cl_source *source, struct cl_error *err)
{
	struct cl_text *text = &source->text;
	size_t from = text->count, limit = from + CL_MAX_LINE, to;
	const char *escape;

	if (read_block(source, err) < 0)
		return -1;
	if (!(escape = memchr(text->at + from, '\033', text->count - from)))
		return 0;
	for (to = from = (size_t)(escape - text->at); from < text->count;) {
		size_t code = 0;

		while (text->at[from] == '\033' && from < limit &&
		       !(code = measure_terminal_code(text->at + from, text->count - from)) &&
		       text->count - from < LONGEST_CODE && !source->ended)
			if (read_block(source, err) < 0)
				return -1;
		if (!code)
			text->at[to++] = text->at[from];
		from += code ? code : 1;
	}
	text->count = to;
	return 0;
}

static int
read_more(struct cl_source *source, struct cl_error *err)
{
	size_t unread = source->text.count - source->start;

	/* Moving only when it halves the text keeps the cost linear under any pattern of peeks. */
	if (source->start >= unread) {
		memmove(source->text.at, source->text.at + source->start, unread);
		source->text.count = unread;
		source->start = 0;
	}

	size_t known = source->text.count;

	if (source->supply) {
		int status = source->supply(source->context, &source->text, err);

		source->ended = source->text.count == known;
		return status;
	}
	if (read_plain_block(source, err) < 0) {
		size_t lines = count_lines(source->text.at + source->start,
		                           source->text.count - source->start);

		if (!source->text.count && source->line == 1)
			return cl_error_prefix(err, "%s", source->name);
		return cl_error_prefix(err, "%s:%zu", source->name, source->line + lines);
	}
	for (size_t i = known; source->lone_returns && i < source->text.count; i++)
		if (source->text.at[i] == '\r')
			source->text.at[i] = '\n';
	return 0;
}

int
cl_source_peek(struct cl_source *source, size_t want, const char **bytes, size_t *size,
               struct cl_error *err)
{
	while (source->text.count - source->start < want && !source->ended)
		if (read_more(source, err) < 0)
			return -1;
	*bytes = source->text.at + source->start;
	*size = source->text.count - source->start;
	return 0;
}

void
cl_source_skip(struct cl_source *source, size_t size)
{
	source->line += count_lines(source->text.at + source->start, size);
	source->start += size;
}

/* The size of the next line with its newline, or 0 at the end. */
static int
measure_line(struct cl_source *source, size_t *size, struct cl_error *err)
{
	for (size_t searched = 0;; searched = *size) {
		const char *bytes;

		if (cl_source_peek(source, searched + 1, &bytes, size, err) < 0)
			return -1;

		const char *newline = memchr(bytes + searched, '\n', *size - searched);

		if (newline)
			*size = (size_t)(newline - bytes) + 1;
		if (*size > CL_MAX_LINE + 1)
			return cl_error_set(err,
			                    "%s:%zu: a line is longer than the limit of 16 MiB",
			                    source->name, source->line);
		if (newline || *size == searched)
			return 0;
	}
}

int
cl_source_read_line(struct cl_source *source, char **line, size_t *size, struct cl_error *err)
{
	size_t length;

	if (measure_line(source, &length, err) < 0)
		return -1;
	if (length == 0)
		return 0;

	char *text = source->text.at + source->start;

	if (memchr(text, '\0', length))
		return cl_error_set(err, "%s:%zu: a NUL byte: this is not text", source->name,
		                    source->line);
	source->start += length;
	source->line_was_open = text[length - 1] != '\n';
	*size = length - !source->line_was_open;
	while (*size && text[*size - 1] == '\r')
		--*size;
	text[*size] = '\0';
	source->blank_bytes = *size ? 0 : source->blank_bytes + length;
	if (source->blank_bytes > CL_MAX_LINE)
		return cl_error_set(err, "%s:%zu: blank lines run past the limit of 16 MiB",
		                    source->name, source->line);
	source->line += !source->line_was_open;
	/* Files that were joined with cat keep their marks. */
	if (*size >= 3 && memcmp(text, CL_BOM, 3) == 0) {
		text += 3;
		*size -= 3;
	}
	*line = text;
	return 1;
}
