#include "import/backlog.h"

enum { MOST_JOB_BYTES = 6 * 10 };

/* Seven bits a byte, the low ones first. The top bit says that more follow. */
static uint8_t *
pack(uint8_t *at, uint64_t value)
{
	for (; value > 127; value >>= 7)
		*at++ = (uint8_t)(value | 128);
	*at++ = (uint8_t)value;
	return at;
}

static int64_t
unpack(const uint8_t **at)
{
	uint64_t value = 0;

	for (int shift = 0;; shift += 7) {
		value |= (uint64_t)(**at & 127) << shift;
		if (*(*at)++ < 128)
			return (int64_t)value;
	}
}

void
cl_backlog_add(struct cl_backlog *backlog, int64_t number, const struct cl_job *job)
{
	struct cl_backlog_place *end = &backlog->end;
	uint8_t *at;

	CL_EXTEND(backlog->sizes, (size_t)job->size->id + 1);
	CL_EXTEND(backlog->owners, (size_t)job->owner->id + 1);
	backlog->sizes.at[job->size->id] = job->size;
	backlog->owners.at[job->owner->id] = job->owner;
	CL_RESERVE(backlog->bytes, end->offset + MOST_JOB_BYTES);
	at = pack(backlog->bytes.at + end->offset, (uint64_t)(number - end->number));
	at = pack(at, (uint64_t)(job->submit - end->submit));
	at = pack(at, (uint64_t)job->duration);
	at = pack(at, (uint64_t)job->time_limit);
	at = pack(at, job->size->id);
	at = pack(at, job->owner->id);
	backlog->bytes.count = (size_t)(at - backlog->bytes.at);
	*end = (struct cl_backlog_place){ number, job->submit, end->jobs + 1,
		                          backlog->bytes.count };
}

void
cl_backlog_take(struct cl_backlog *backlog, struct cl_job *job)
{
	struct cl_backlog_place *next = &backlog->next;
	const uint8_t *at = backlog->bytes.at + next->offset;
	char digits[20], *first = digits + sizeof(digits);

	next->number += unpack(&at);
	job->submit = next->submit += unpack(&at);
	job->duration = unpack(&at);
	job->time_limit = unpack(&at);
	job->size = backlog->sizes.at[unpack(&at)];
	job->owner = backlog->owners.at[unpack(&at)];
	next->offset = (size_t)(at - backlog->bytes.at);
	next->jobs++;
	for (int64_t rest = next->number; rest; rest /= 10)
		*--first = (char)('0' + rest % 10);
	job->name = cl_intern_bytes(first, (size_t)(digits + sizeof(digits) - first));
}

void
cl_backlog_free(struct cl_backlog *backlog)
{
	free(backlog->bytes.at);
	free(backlog->sizes.at);
	free(backlog->owners.at);
	cl_arena_free(&backlog->arena);
	*backlog = (struct cl_backlog){ 0 };
}
