/* A buffer on its way to a descriptor. A second thread compresses and writes the full parts while
 * the caller fills the next. The first failure sticks, and what follows it is dropped. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

#include "base/vector.h"

/* Enough that neither thread waits for the other's every pause. */
#define SINK_PARTS 8

struct sink_part {
	VECTOR(char) bytes;
	bool is_last;
	int err; /* the writing thread's, when it was done with this part */
};

/* It must not move while it is open. */
struct sink {
	char *at, *end;	      /* the room in the part that is being filled */
	uint64_t total_bytes; /* in the earlier parts, before compression */
	int err;
	struct sink_part parts[SINK_PARTS];
	size_t filled_count;
	sem_t full_parts, free_parts;
	bool has_thread;
	pthread_t thread;
	/* The writing thread's. */
	int fd;
	int write_err;
	size_t unsent_bytes;
	bool compresses;
	z_stream deflater;
};

void sink_open(struct sink *sink, int fd, bool gzip);

void sink_make_room(struct sink *sink, size_t size);

/* Where up to @size bytes may be put; then say with sink_commit() where they end. */
static inline char *sink_reserve(struct sink *sink, size_t size)
{
	if (size > (size_t)(sink->end - sink->at))
		sink_make_room(sink, size);
	return sink->at;
}

static inline void sink_commit(struct sink *sink, char *end)
{
	sink->at = end;
}

static inline void sink_write(struct sink *sink, const void *bytes, size_t size)
{
	sink_commit(sink, mempcpy(sink_reserve(sink, size), bytes, size));
}

/* Write the rest and free the buffers. Zero or a negative errno. */
int sink_close(struct sink *sink);
