#include "cupti_agent/gpu/buffers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "cupti_agent/gpu/output.h"

/* NVIDIA advises the large size. But CUDA 13 takes buffers for each thread that calls it, and
 * clears each one whole, so only a few are that large. */
#define LARGE_BYTES (1 << 20)
#define LARGE_LIMIT 3
#define SMALL_BYTES (128 << 10)
#define SMALL_SPARE_LIMIT 8
#define RESERVE_COUNT 8
#define RESERVE_BYTES (64 << 10)

/* The start of a mapping; what follows it is lent. */
struct buffer {
	_Alignas(64) struct buffer *next;
	size_t size_bytes;
	uint32_t window;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *lent, *large_spares, *small_spares;
/* Of this window: an earlier one's may never come back. A forked child counts without the lock. */
static _Atomic size_t large_count;
static size_t small_spare_count;
static uint32_t lent_count;
static _Atomic uint32_t *shown_count; /* NULL between windows */
static uint32_t window;
static bool is_forked;
static _Atomic bool saw_foreign;
static _Atomic uint64_t callbacks;

/* For when the process is out of memory: before CUPTI 12.9, declining a request crashes it. */
static union {
	struct buffer buffer;
	uint8_t bytes[RESERVE_BYTES];
} reserve[RESERVE_COUNT];

static struct buffer *new_buffer(void)
{
	struct buffer *large = large_count < LARGE_LIMIT ? system_map(LARGE_BYTES) : NULL;
	struct buffer *buffer = large ?: system_map(SMALL_BYTES);

	if (buffer) {
		buffer->size_bytes = large ? LARGE_BYTES : SMALL_BYTES;
		large_count += large != NULL;
		return buffer;
	}
	for (size_t i = 0; i < RESERVE_COUNT; i++) {
		if (!reserve[i].buffer.size_bytes) {
			reserve[i].buffer.size_bytes = RESERVE_BYTES;
			return &reserve[i].buffer;
		}
	}
	return NULL;
}

static void free_buffer(struct buffer *buffer)
{
	large_count -= buffer->size_bytes == LARGE_BYTES && buffer->window == window;
	if (buffer->size_bytes == RESERVE_BYTES)
		buffer->size_bytes = 0;
	else
		munmap(buffer, buffer->size_bytes);
}

/* Under the lock. NULL if there is none. */
static struct buffer *take_spare(void)
{
	struct buffer **list = large_spares ? &large_spares : &small_spares, *buffer = *list;

	if (buffer) {
		*list = buffer->next;
		small_spare_count -= list == &small_spares;
	}
	return buffer;
}

/* Under the lock. */
static void spare_or_free(struct buffer *buffer)
{
	bool is_large = buffer->size_bytes == LARGE_BYTES;
	struct buffer **list = is_large ? &large_spares : &small_spares;

	if (!shown_count || buffer->window != window ||
	    (!is_large && small_spare_count == SMALL_SPARE_LIMIT)) {
		free_buffer(buffer);
		return;
	}
	buffer->next = *list;
	*list = buffer;
	small_spare_count += !is_large;
}

/* Under the lock. */
static void count_lent(int change)
{
	lent_count += change;
	if (shown_count)
		*shown_count = lent_count;
}

static struct buffer *take_buffer(void)
{
	struct buffer *buffer;

	pthread_mutex_lock(&lock);
	buffer = take_spare() ?: new_buffer();
	if (buffer) {
		buffer->window = window;
		buffer->next = lent;
		lent = buffer;
		count_lent(1);
	}
	pthread_mutex_unlock(&lock);
	return buffer;
}

void CUPTIAPI buffers_lend(uint8_t **out_buffer, size_t *out_size, size_t *out_record_limit)
{
	int saved_errno = errno;
	struct buffer *buffer = is_forked ? new_buffer() : take_buffer();

	*out_buffer = buffer ? (uint8_t *)(buffer + 1) : NULL;
	*out_size = buffer ? buffer->size_bytes - sizeof(*buffer) : 0;
	*out_record_limit = 0;
	callbacks++;
	errno = saved_errno;
}

/* Under the lock. */
static struct buffer **find_lent(const uint8_t *bytes)
{
	struct buffer **link = &lent;

	while (*link && (const uint8_t *)(*link + 1) != bytes)
		link = &(*link)->next;
	return link;
}

static bool is_ours(const uint8_t *bytes)
{
	bool is_found;

	pthread_mutex_lock(&lock);
	is_found = *find_lent(bytes);
	pthread_mutex_unlock(&lock);
	return is_found;
}

static void recycle(const uint8_t *bytes)
{
	struct buffer **link, *buffer;

	pthread_mutex_lock(&lock);
	link = find_lent(bytes);
	buffer = *link;
	if (buffer) {
		*link = buffer->next;
		count_lent(-1);
		spare_or_free(buffer);
	}
	pthread_mutex_unlock(&lock);
}

void CUPTIAPI buffers_take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
				size_t valid_size)
{
	int saved_errno = errno;

	(void)context, (void)stream, (void)size;
	if (is_forked || !bytes)
		return;
	if (is_ours(bytes)) {
		/* It counts as outstanding until its records are in the channel. */
		output_buffer(bytes, valid_size);
		recycle(bytes);
	} else {
		saw_foreign = true;
	}
	callbacks++;
	errno = saved_errno;
}

void buffers_begin_window(_Atomic uint32_t *lent_buffers)
{
	pthread_mutex_lock(&lock);
	window++;
	large_count = 0;
	shown_count = lent_buffers;
	count_lent(0);
	saw_foreign = false;
	pthread_mutex_unlock(&lock);
}

void buffers_end_window(void)
{
	pthread_mutex_lock(&lock);
	shown_count = NULL;
	for (struct buffer *buffer; (buffer = take_spare());)
		free_buffer(buffer);
	pthread_mutex_unlock(&lock);
}

size_t buffers_outstanding(void)
{
	size_t count = 0;

	pthread_mutex_lock(&lock);
	for (const struct buffer *buffer = lent; buffer; buffer = buffer->next)
		count += buffer->window == window;
	pthread_mutex_unlock(&lock);
	return count;
}

uint64_t buffers_callbacks(void)
{
	return callbacks;
}

uint64_t buffers_fingerprint(void)
{
	uint64_t sum = 0;

	pthread_mutex_lock(&lock);
	for (const struct buffer *buffer = lent; buffer; buffer = buffer->next) {
		const volatile uint64_t *words = (const volatile uint64_t *)buffer;

		for (size_t i = 0; i < buffer->size_bytes / sizeof(*words); i++)
			sum += words[i];
	}
	pthread_mutex_unlock(&lock);
	return sum;
}

bool buffers_saw_foreign(void)
{
	return saw_foreign;
}

void buffers_after_fork_in_child(void)
{
	is_forked = true;
}
