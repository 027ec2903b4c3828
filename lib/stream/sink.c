/* Where output goes: a descriptor, plain or as zstd with a checksum, or memory. */
#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "stream/stream.h"

enum { BUFFER_SIZE = 128 << 10 };

struct cl_sink {
	struct cl_text *memory;
	int fd, failure; /* an errno */
	const char *name, *refusal;
	ZSTD_CStream *zstd;
	size_t used;
	char buffer[];
};

struct cl_sink *
cl_sink_open(int fd, const char *name, bool zstd)
{
	struct cl_sink *sink = cl_calloc(1, sizeof(*sink) + BUFFER_SIZE);

	sink->fd = fd;
	sink->name = name;
	if (!zstd)
		return sink;
	sink->zstd = ZSTD_createCStream();
	if (sink->zstd)
		ZSTD_CCtx_setParameter(sink->zstd, ZSTD_c_checksumFlag, 1);
	else
		sink->failure = ENOMEM;
	return sink;
}

struct cl_sink *
cl_sink_open_memory(struct cl_text *text)
{
	struct cl_sink *sink = cl_calloc(1, sizeof(*sink));

	sink->memory = text;
	return sink;
}

static void
write_all(struct cl_sink *sink, const char *bytes, size_t size)
{
	while (size && !sink->failure) {
		ssize_t written = write(sink->fd, bytes, size);

		if (written > 0) {
			bytes += written;
			size -= (size_t)written;
		} else if (written == 0 || errno != EINTR) {
			sink->failure = written ? errno : EIO;
		}
	}
}

static void
flush(struct cl_sink *sink)
{
	write_all(sink, sink->buffer, sink->used);
	sink->used = 0;
}

static void
compress(struct cl_sink *sink, const char *bytes, size_t size, ZSTD_EndDirective directive)
{
	ZSTD_inBuffer from = { bytes, size, 0 };

	for (bool done = false; !done && !sink->failure;) {
		ZSTD_outBuffer to = { sink->buffer, BUFFER_SIZE, sink->used };
		size_t pending = ZSTD_compressStream2(sink->zstd, &to, &from, directive);

		/* With valid parameters, only an allocation can fail. */
		if (ZSTD_isError(pending))
			sink->failure = ENOMEM;
		sink->used = to.pos;
		if (sink->used == BUFFER_SIZE)
			flush(sink);
		done = directive == ZSTD_e_end ? pending == 0 : from.pos == size;
	}
}

bool
cl_sink_write(struct cl_sink *sink, const char *bytes, size_t size)
{
	if (size == 0)
		return !sink->failure;
	if (sink->memory) {
		cl_text_add(sink->memory, bytes, size);
	} else if (sink->zstd) {
		compress(sink, bytes, size, ZSTD_e_continue);
	} else if (size <= BUFFER_SIZE - sink->used) {
		memcpy(sink->buffer + sink->used, bytes, size);
		sink->used += size;
	} else {
		flush(sink);
		write_all(sink, bytes, size);
	}
	return !sink->failure;
}

void
cl_sink_refuse(struct cl_sink *sink, const char *why)
{
	sink->refusal = why;
}

int
cl_sink_close(struct cl_sink *sink, struct cl_error *err)
{
	if (sink->zstd)
		compress(sink, "", 0, ZSTD_e_end);
	flush(sink);

	int failure = sink->refusal ? ERANGE : sink->failure;

	if (sink->refusal)
		cl_error_set(err, "%s", sink->refusal);
	else if (failure)
		cl_error_set(err, "%s: cannot write: %s", sink->name, strerror(failure));
	ZSTD_freeCStream(sink->zstd);
	free(sink);
	errno = failure;
	return failure ? -1 : 0;
}
