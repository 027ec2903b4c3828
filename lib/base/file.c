/* Small files that are no part of a stream. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"

int
cl_file_read(const char *path, size_t limit, struct cl_text *text)
{
	enum { STEP = 4096 };
	int fd = open(path, O_RDONLY | O_CLOEXEC), failure;
	size_t start = text->count;
	ssize_t size = 1;

	if (fd < 0)
		return errno;
	while (size > 0 && text->count - start <= limit) {
		char *end = cl_text_reserve(text, STEP);

		size = read(fd, end, STEP);
		cl_text_end_at(text, end + CL_MAX(size, 0));
	}
	failure = size < 0 ? errno : size > 0 ? EFBIG : 0;
	close(fd);
	return failure;
}
