#include "stream/ahead.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { BLOCKS = 8 };

struct block {
	char *bytes;
	size_t size; /* 0 in the last block */
};

/* Blocks from used up to made, in a ring, are the reader's, and the others are the thread's. */
struct cl_ahead {
	cl_producer *produce;
	void *context;
	size_t block_size;
	struct block ring[BLOCKS];
	size_t offset; /* in the reader's first block */
	int status;    /* with error, what goes with the last block */
	struct cl_error error;
	pthread_t thread;
	pthread_mutex_t lock; /* of the rest */
	pthread_cond_t changed;
	size_t made, used;
	bool closing;
};

static void
advance(struct cl_ahead *ahead, size_t *count)
{
	pthread_mutex_lock(&ahead->lock);
	++*count;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
}

/* NULL when the reader wants no more. */
static struct block *
await_free_block(struct cl_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	while (ahead->made - ahead->used == BLOCKS && !ahead->closing)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	struct block *block = ahead->closing ? NULL : &ahead->ring[ahead->made % BLOCKS];

	pthread_mutex_unlock(&ahead->lock);
	return block;
}

static const struct block *
await_full_block(struct cl_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	while (ahead->made == ahead->used)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);
	return &ahead->ring[ahead->used % BLOCKS];
}

static void *
make_blocks(void *argument)
{
	struct cl_ahead *ahead = argument;
	size_t size = 1;

	for (struct block *block; size && (block = await_free_block(ahead));) {
		ahead->status = ahead->produce(ahead->context, block->bytes, ahead->block_size,
		                               &size, &ahead->error);
		block->size = size = ahead->status < 0 ? 0 : size;
		advance(ahead, &ahead->made);
	}
	return NULL;
}

static void
free_ahead(struct cl_ahead *ahead)
{
	pthread_cond_destroy(&ahead->changed);
	pthread_mutex_destroy(&ahead->lock);
	for (size_t i = 0; i < BLOCKS; i++)
		free(ahead->ring[i].bytes);
	free(ahead);
}

struct cl_ahead *
cl_ahead_open(cl_producer *produce, void *context, size_t block_size)
{
	struct cl_ahead *ahead = cl_alloc(1, sizeof(*ahead));

	*ahead = (struct cl_ahead){ .produce = produce,
		                    .context = context,
		                    .block_size = block_size,
		                    .lock = PTHREAD_MUTEX_INITIALIZER,
		                    .changed = PTHREAD_COND_INITIALIZER };
	for (size_t i = 0; i < BLOCKS; i++)
		ahead->ring[i].bytes = cl_resize(NULL, block_size, 1);
	if (pthread_create(&ahead->thread, NULL, make_blocks, ahead) == 0)
		return ahead;
	free_ahead(ahead);
	return NULL;
}

void
cl_ahead_close(struct cl_ahead *ahead)
{
	if (!ahead)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->closing = true;
	pthread_cond_signal(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	pthread_join(ahead->thread, NULL);
	free_ahead(ahead);
}

int
cl_ahead_read(struct cl_ahead *ahead, char *into, size_t room, size_t *size, struct cl_error *err)
{
	const struct block *block = await_full_block(ahead);

	*size = CL_MIN(room, block->size - ahead->offset);
	if (!block->size) {
		if (ahead->status < 0)
			*err = ahead->error;
		return ahead->status;
	}
	memcpy(into, block->bytes + ahead->offset, *size);
	ahead->offset += *size;
	if (ahead->offset == block->size) {
		ahead->offset = 0;
		advance(ahead, &ahead->used);
	}
	return 0;
}
