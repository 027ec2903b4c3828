/*
 * Preloaded, this fails the call of kind $FAIL_CALL (alloc, read or write) whose number, from 1, is
 * $FAIL_AT, and creates the file $FAIL_MARK to show that the program got that far.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library's own allocator. dlsym() cannot find it, since it may itself allocate. */
void *real_malloc(size_t) __asm__("__libc_malloc");
void *real_calloc(size_t, size_t) __asm__("__libc_calloc");
void *real_realloc(void *, size_t) __asm__("__libc_realloc");

static bool
fails(const char *kind, int error)
{
	static long calls;
	const char *wanted = getenv("FAIL_CALL"), *at = getenv("FAIL_AT"),
		   *mark = getenv("FAIL_MARK");

	if (!wanted || !at || !mark || strcmp(kind, wanted) != 0 || ++calls != strtol(at, NULL, 10))
		return false;
	close(open(mark, O_WRONLY | O_CREAT, 0600));
	errno = error;
	return true;
}

void *
malloc(size_t size)
{
	return fails("alloc", ENOMEM) ? NULL : real_malloc(size);
}

void *
calloc(size_t count, size_t size)
{
	return fails("alloc", ENOMEM) ? NULL : real_calloc(count, size);
}

void *
realloc(void *memory, size_t size)
{
	return fails("alloc", ENOMEM) ? NULL : real_realloc(memory, size);
}

/* Reads and writes are also cut short, as they may be on a pipe, so that there are many to fail. */
enum { MOST_BYTES = 509 };

ssize_t
read(int fd, void *bytes, size_t size)
{
	return fails("read", EIO)
	               ? -1
	               : syscall(SYS_read, fd, bytes, size < MOST_BYTES ? size : MOST_BYTES);
}

ssize_t
write(int fd, const void *bytes, size_t size)
{
	return fails("write", ENOSPC)
	               ? -1
	               : syscall(SYS_write, fd, bytes, size < MOST_BYTES ? size : MOST_BYTES);
}
