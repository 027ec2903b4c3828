/* The bytes of a file or of memory, decompressed if they start as zstd or gzip does. */
#include "stream/source.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

enum { BUFFER_SIZE = 128 << 10, HEADER_SIZE = 18, GZIP_WINDOW = 15 + 16, MAX_WINDOW_LOG = 31 };

enum format { BETWEEN_FRAMES, PLAIN, ZSTD, GZIP };

struct cl_unpacker {
	int fd; /* negative once everything has been read */
	char *buffer;
	const char *next;
	size_t left;
	enum format format;
	uint64_t declared;
	ZSTD_DStream *zstd;
	z_stream *gzip;
};

static const struct {
	const char *magic, *name, *remedy;
} unreadable[] = {
	{ "\3757zXZ", "xz", "xz -dc" },
	{ "BZh91AY", "bzip2", "bzip2 -dc" },
	{ "\004\"M\030", "lz4", "lz4 -dc" },
	{ "PK\003\004", "a zip archive or a spreadsheet", "unzip -p, or save it as CSV" },
};

struct cl_unpacker *
cl_unpacker_open(int fd, const char *bytes, size_t size)
{
	struct cl_unpacker *in = cl_calloc(1, sizeof(*in));

	in->fd = fd;
	if (fd >= 0)
		bytes = in->buffer = cl_resize(NULL, BUFFER_SIZE, 1);
	in->next = bytes ? bytes : "";
	in->left = size;
	return in;
}

void
cl_unpacker_close(struct cl_unpacker *in)
{
	if (in->gzip)
		inflateEnd(in->gzip);
	ZSTD_freeDStream(in->zstd);
	CL_FREE_ALL(in->gzip, in->buffer, in);
}

uint64_t
cl_unpacker_declared(const struct cl_unpacker *in)
{
	return in->declared;
}

static int
read_some(struct cl_unpacker *in, char *into, size_t room, size_t *size, struct cl_error *err)
{
	ssize_t got;

	do
		got = read(in->fd, into, room);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		return cl_error_set(err, "cannot read: %s", strerror(errno));
	if (got == 0)
		in->fd = -1;
	*size = (size_t)got;
	return 0;
}

static int
fill(struct cl_unpacker *in, size_t want, struct cl_error *err)
{
	while (in->left < want && in->fd >= 0) {
		size_t got = 0;

		in->next = memmove(in->buffer, in->next, in->left);
		if (read_some(in, in->buffer + in->left, BUFFER_SIZE - in->left, &got, err) < 0)
			return -1;
		in->left += got;
	}
	return 0;
}

static void
consume(struct cl_unpacker *in, size_t size)
{
	in->next += size;
	in->left -= size;
}

static bool
starts_with(const struct cl_unpacker *in, const char *magic)
{
	return in->left >= strlen(magic) && memcmp(in->next, magic, strlen(magic)) == 0;
}

static bool
starts_zstd(const struct cl_unpacker *in)
{
	bool skippable = in->left >= 4 && (in->next[0] & 0xf0) == 0x50 &&
	                 memcmp(in->next + 1, "\x2a\x4d\x18", 3) == 0;

	return skippable || starts_with(in, "\x28\xb5\x2f\xfd");
}

static int
start_zstd(struct cl_unpacker *in, struct cl_error *err)
{
	unsigned long long declared = ZSTD_getFrameContentSize(in->next, in->left);

	in->declared = declared < ZSTD_CONTENTSIZE_ERROR ? declared : 0;
	in->format = ZSTD;
	if (in->zstd)
		return 0;
	in->zstd = ZSTD_createDStream();
	if (!in->zstd)
		return cl_error_set(err, "out of memory");
	ZSTD_DCtx_setParameter(in->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	return 0;
}

static int
start_gzip(struct cl_unpacker *in, struct cl_error *err)
{
	bool is_first = !in->gzip;

	in->format = GZIP;
	if (is_first)
		in->gzip = cl_calloc(1, sizeof(*in->gzip));
	if ((is_first ? inflateInit2(in->gzip, GZIP_WINDOW) : inflateReset(in->gzip)) != Z_OK)
		return cl_error_set(err, "out of memory");
	return 0;
}

static int
start_frame(struct cl_unpacker *in, struct cl_error *err)
{
	if (fill(in, HEADER_SIZE, err) < 0)
		return -1;
	if (starts_zstd(in))
		return start_zstd(in, err);
	if (starts_with(in, "\x1f\x8b"))
		return start_gzip(in, err);
	if (in->left && (in->zstd || in->gzip))
		return cl_error_set(err,
		                    "the compressed data is cut short or followed by other bytes");
	for (size_t i = 0; i < CL_COUNT(unreadable); i++)
		if (starts_with(in, unreadable[i].magic))
			return cl_error_set(err,
			                    "this is %s, and only zstd and gzip are read: use %s",
			                    unreadable[i].name, unreadable[i].remedy);
	in->format = PLAIN;
	return 0;
}

static int
unpack_plain(struct cl_unpacker *in, char *into, size_t room, size_t *size, struct cl_error *err)
{
	if (!in->left && in->fd >= 0)
		return read_some(in, into, room, size, err);
	*size = CL_MIN(room, in->left);
	memcpy(into, in->next, *size);
	consume(in, *size);
	return 0;
}

static int
unpack_zstd(struct cl_unpacker *in, void *into, size_t room, size_t *size, struct cl_error *err)
{
	ZSTD_inBuffer from = { in->next, in->left, 0 };
	ZSTD_outBuffer to = { into, room, 0 };
	size_t status = ZSTD_decompressStream(in->zstd, &to, &from);

	if (ZSTD_isError(status))
		return cl_error_set(err, "cannot decompress zstd: %s", ZSTD_getErrorName(status));
	consume(in, from.pos);
	*size = to.pos;
	if (status == 0)
		in->format = BETWEEN_FRAMES;
	return 0;
}

static int
unpack_gzip(struct cl_unpacker *in, void *into, size_t room, size_t *size, struct cl_error *err)
{
	z_stream *gzip = in->gzip;

	gzip->next_in = (const Bytef *)in->next;
	gzip->avail_in = (uInt)CL_MIN(in->left, UINT_MAX);
	gzip->next_out = into;
	gzip->avail_out = (uInt)CL_MIN(room, UINT_MAX);

	int status = inflate(gzip, Z_NO_FLUSH);

	if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
		return cl_error_set(err, "cannot decompress gzip: %s",
		                    gzip->msg ? gzip->msg : zError(status));
	consume(in, (size_t)((const char *)gzip->next_in - in->next));
	*size = (size_t)(gzip->next_out - (Bytef *)into);
	if (status == Z_STREAM_END)
		in->format = BETWEEN_FRAMES;
	return 0;
}

int
cl_unpack(struct cl_unpacker *in, char *into, size_t room, size_t *size, struct cl_error *err)
{
	for (*size = 0; *size == 0;) {
		if (in->format == BETWEEN_FRAMES && start_frame(in, err) < 0)
			return -1;
		if (in->format == PLAIN)
			return unpack_plain(in, into, room, size, err);
		if (fill(in, 1, err) < 0)
			return -1;

		bool at_end = in->left == 0;

		if ((in->format == ZSTD ? unpack_zstd : unpack_gzip)(in, into, room, size, err) < 0)
			return -1;
		if (at_end && *size == 0 && in->format != BETWEEN_FRAMES)
			return cl_error_set(err, "the %s data is cut short",
			                    in->format == ZSTD ? "zstd" : "gzip");
	}
	return 0;
}
