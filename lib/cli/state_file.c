/* A file that several processes update. A reader, or a crash, sees the old text or the new. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/program.h"

static int
fail(const char *path, struct cl_error *err)
{
	return cl_error_set(err, "%.800s: %s", path, strerror(errno));
}

/* 1 if the file that was locked still has the name, 0 if a writer replaced it meanwhile, or -1. */
static int
try_lock(struct cl_state_file *file, struct cl_error *err)
{
	struct stat held, named;

	if ((file->fd = open(file->path, O_RDWR | O_CLOEXEC)) < 0 || fstat(file->fd, &held) < 0)
		return fail(file->name, err);
	if (!S_ISREG(held.st_mode))
		return cl_error_set(err, "%.800s: a state must be a regular file", file->name);
	while (flock(file->fd, LOCK_EX) < 0)
		if (errno != EINTR)
			return fail(file->name, err);
	if (stat(file->path, &named) < 0)
		return fail(file->name, err);
	return held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

int
cl_state_file_lock(struct cl_state_file *file, const char *name, struct cl_error *err)
{
	int locked;

	*file = (struct cl_state_file){ name, realpath(name, NULL), -1 };
	if (!file->path && errno == ENOENT)
		return cl_error_set(
			err, "%.800s: no such file; begin a state with clbind INPUT > FILE", name);
	if (!file->path)
		return fail(name, err);
	while ((locked = try_lock(file, err)) == 0)
		close(file->fd);
	return locked < 0 ? -1 : 0;
}

static int
write_gzip(const char *name, int fd, struct cl_stream *stream, struct cl_error *err)
{
	struct cl_text text = { 0 };
	struct cl_sink *sink = cl_sink_open_memory(&text);
	int copy = dup(fd); /* zlib closes it, and ours has yet to be synced */
	gzFile gzip = gzdopen(copy, "wb");

	cl_stream_write(stream, NULL, sink);
	cl_sink_close(sink, err);
	bool written = gzip && gzfwrite(text.at, 1, text.count, gzip) == text.count;
	if (gzip ? gzclose(gzip) != Z_OK : copy >= 0 && close(copy) < 0)
		written = false;
	cl_text_free(&text);
	return written ? 0 : fail(name, err);
}

/* pzstd starts with a skippable frame. */
static bool
is_zstd(const char magic[4])
{
	return memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0 ||
	       ((magic[0] & 0xf0) == 0x50 && memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0);
}

static int
write_like(const char magic[4], const char *name, int fd, struct cl_stream *stream,
           struct cl_error *err)
{
	if (memcmp(magic, "\x1f\x8b", 2) == 0)
		return write_gzip(name, fd, stream, err);
	struct cl_sink *sink = cl_sink_open(fd, name, is_zstd(magic));
	cl_stream_write(stream, NULL, sink);
	return cl_sink_close(sink, err);
}

static int
write_new(const struct cl_state_file *file, int fd, struct cl_stream *stream, struct cl_error *err)
{
	char magic[4] = "";
	struct stat old;

	if (pread(file->fd, magic, sizeof(magic), 0) < 0 || fstat(file->fd, &old) < 0)
		return fail(file->name, err);
	/* Only root may give a file away, but any member may keep its group. */
	if (fchown(fd, old.st_uid, old.st_gid) < 0 && fchown(fd, (uid_t)-1, old.st_gid) < 0 &&
	    errno != EPERM && errno != EINVAL)
		return fail(file->name, err);
	if (fchmod(fd, old.st_mode & 07777) < 0)
		return fail(file->name, err);
	if (write_like(magic, file->name, fd, stream, err) < 0)
		return -1;
	return fsync(fd) < 0 ? fail(file->name, err) : 0;
}

/* Makes the rename itself last. */
static int
sync_folder(const char *folder, struct cl_error *err)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), status = 0;

	if (fd < 0 || (fsync(fd) < 0 && errno != EINVAL))
		status = fail(folder, err);
	if (fd >= 0)
		close(fd);
	return status;
}

/* Only the holder of the lock writes, so one temporary name serves, and a crash leaves one file. */
int
cl_state_file_replace(const struct cl_state_file *file, struct cl_stream *stream,
                      struct cl_error *err)
{
	const char *base = strrchr(file->path, '/') + 1;
	struct cl_text temporary = { 0 };
	int fd, status;

	cl_text_printf(&temporary, "%.*s.%s.clbind", (int)(base - file->path), file->path, base);
	unlink(temporary.at);
	fd = open(temporary.at, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	status = fd < 0 ? fail(temporary.at, err) : write_new(file, fd, stream, err);
	if (fd >= 0 && close(fd) < 0 && status == 0)
		status = fail(file->name, err);
	if (status == 0 && rename(temporary.at, file->path) < 0)
		status = fail(file->name, err);
	if (status < 0)
		unlink(temporary.at);
	temporary.at[base - file->path] = '\0';
	if (status == 0)
		status = sync_folder(temporary.at, err);
	cl_text_free(&temporary);
	return status;
}

void
cl_state_file_unlock(struct cl_state_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	free(file->path);
	*file = (struct cl_state_file){ .fd = -1 };
}
