/* Input as UTF-8 text: decompressed, transcoded and without byte order marks or colours. */
#pragma once

#include "base/text.h"

enum { CL_MAX_LINE = 16 << 20, CL_MAX_DEPTH = 64 };

#define CL_BOM "\xef\xbb\xbf"

struct cl_source;

struct cl_origin {
	const char *file; /* lasts as long as the load */
	size_t line;
};

/* Puts the file and line, if there is a file, before the error. Returns -1. */
int cl_error_at(struct cl_error *, struct cl_origin);

/* Appends UTF-16 or Latin-1 as UTF-8. The start of a character at the end is left in bytes. */
int cl_text_decode(struct cl_text *, const char *encoding, const char **bytes, size_t *size,
                   struct cl_error *);

/* The name is for messages. The descriptor stays the caller's. */
struct cl_source *cl_source_open(int fd, const char *name, uint64_t max_bytes);
/* The bytes must outlive the source. */
struct cl_source *cl_source_open_memory(const char *bytes, size_t size, const char *name);
/*
 * Text that supply makes of the whole's, from its next line on. Each call appends some, or nothing
 * at the end.
 */
typedef int cl_supplier(void *context, struct cl_text *, struct cl_error *);
struct cl_source *cl_source_open_part(const struct cl_source *whole, cl_supplier *, void *context);
void cl_source_close(struct cl_source *);
/* Makes several sources share one limit: this one's total starts where the last one's ended. */
void cl_source_follow(struct cl_source *, uint64_t earlier_bytes, uint64_t max_bytes);
uint64_t cl_source_total(const struct cl_source *);

const char *cl_source_name(const struct cl_source *);
/* The line of the next unread byte, from 1. */
size_t cl_source_line(const struct cl_source *);
struct cl_origin cl_source_origin(const struct cl_source *);

/*
 * Each of these returns bytes that last until the next call on the source, or -1 with an error
 * that names the file and line.
 */

/* Unread bytes, at least want of them unless the input ends first. They stay unread. */
int cl_source_peek(struct cl_source *, size_t want, const char **bytes, size_t *size,
                   struct cl_error *);
/* Marks bytes that were peeked as read. */
void cl_source_skip(struct cl_source *, size_t size);
/* 1 and the next line, writable, NUL-terminated and without its LF or CRLF; or 0 at the end. */
int cl_source_read_line(struct cl_source *, char **line, size_t *size, struct cl_error *);
/* Whether the line just read was the last and had no newline, so that it may have been cut. */
bool cl_source_line_was_open(const struct cl_source *);

/* The bytes of a file or of memory, decompressed if they start as zstd or gzip does. */
struct cl_unpacker;

/* Reads the descriptor, or the bytes if it is negative. */
struct cl_unpacker *cl_unpacker_open(int fd, const char *bytes, size_t size);
void cl_unpacker_close(struct cl_unpacker *);
/* Up to room bytes; *size is 0 only at the end. A cut or damaged frame is an error. */
int cl_unpack(struct cl_unpacker *, char *into, size_t room, size_t *size, struct cl_error *);
/* The expanded size that the current frame declares, or 0. */
uint64_t cl_unpacker_declared(const struct cl_unpacker *);
