/* Holds many small strings that are all freed together, far more cheaply than malloc() would.
 * All zeros is empty. */
#pragma once

#include "base/vector.h"

struct text_pool {
	VECTOR(char *) odd_blocks;
	VECTOR(char *) full_size_blocks;
	size_t full_size_used;
	char *free_at;
	size_t free_bytes, block_bytes;
};

/* A NUL-terminated copy that lasts until the pool is cleared. */
char *text_pool_copy(struct text_pool *pool, const void *bytes, size_t size);

/* The pool is empty, but keeps most of its memory: the kernel is slow to provide it again. */
void text_pool_reuse(struct text_pool *pool);

/* The pool is empty and usable again. */
void text_pool_clear(struct text_pool *pool);
