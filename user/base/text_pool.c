#include "base/text_pool.h"

#include <sys/param.h>

/* Most pools hold a few names, so blocks start small. */
#define FIRST_BLOCK_BYTES 256
#define LARGEST_BLOCK_BYTES (64u << 10)

static char *add_block(struct text_pool *pool, size_t size)
{
	if (size != LARGEST_BLOCK_BYTES)
		return *vector_add(&pool->odd_blocks) = must_realloc(NULL, size, 1);
	if (pool->full_size_used == pool->full_size_blocks.count)
		*vector_add(&pool->full_size_blocks) = must_realloc(NULL, size, 1);
	return pool->full_size_blocks.items[pool->full_size_used++];
}

static char *take_room(struct text_pool *pool, size_t size)
{
	if (size > pool->free_bytes) {
		pool->block_bytes =
			MIN(MAX(2 * pool->block_bytes, FIRST_BLOCK_BYTES), LARGEST_BLOCK_BYTES);
		if (size > pool->block_bytes / 4)
			return add_block(pool, size);
		pool->free_at = add_block(pool, pool->block_bytes);
		pool->free_bytes = pool->block_bytes;
	}
	pool->free_bytes -= size;
	pool->free_at += size;
	return pool->free_at - size;
}

char *text_pool_copy(struct text_pool *pool, const void *bytes, size_t size)
{
	char *copy = take_room(pool, size + 1);

	copy[size] = '\0';
	return memcpy(copy, bytes, size);
}

void text_pool_reuse(struct text_pool *pool)
{
	vector_for_each(block, &pool->odd_blocks)
		free(*block);
	pool->odd_blocks.count = pool->full_size_used = pool->free_bytes = 0;
}

void text_pool_clear(struct text_pool *pool)
{
	text_pool_reuse(pool);
	vector_for_each(block, &pool->full_size_blocks)
		free(*block);
	free(pool->odd_blocks.items);
	free(pool->full_size_blocks.items);
	*pool = (struct text_pool){ 0 };
}
