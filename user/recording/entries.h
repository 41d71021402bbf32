/* An unpacked chunk is a run of entries: a kind, a length, a leading number and the rest. */
#pragma once

#include "base/varint.h"
#include "base/vector.h"

struct bytes {
	uint8_t *items;
	size_t count, capacity;
};

/* What is left to read of some bytes. */
struct span {
	const uint8_t *at, *end;
};

static inline void bytes_add_varint(struct bytes *bytes, uint64_t value)
{
	vector_reserve(bytes, VARINT_MAX_BYTES);
	bytes->count = varint_put(bytes->items + bytes->count, value) - bytes->items;
}

static inline void bytes_add(struct bytes *bytes, const void *more, size_t size)
{
	vector_reserve(bytes, size + 1);
	if (size)
		memcpy(bytes->items + bytes->count, more, size);
	bytes->count += size;
}

static inline bool span_take_varint(struct span *span, uint64_t *out)
{
	return varint_get(&span->at, span->end, out);
}

/* A length and that many bytes. False if @span does not hold them. */
static inline bool span_take_part(struct span *span, struct span *out)
{
	uint64_t size;

	if (!span_take_varint(span, &size) || size > (uint64_t)(span->end - span->at))
		return false;
	*out = (struct span){ span->at, span->at + size };
	span->at += size;
	return true;
}

/* What comes before the rest, where its three numbers take a byte each, as they mostly do. */
#define SHORT_ENTRY_HEAD_BYTES 3

/* Where up to @rest_size bytes of an entry's rest may be put, before entry_end(). */
static inline uint8_t *entry_begin(struct bytes *entries, size_t rest_size)
{
	vector_reserve(entries, 3 * VARINT_MAX_BYTES + rest_size);
	return entries->items + entries->count + SHORT_ENTRY_HEAD_BYTES;
}

static ALWAYS_INLINE void entry_end(struct bytes *entries, uint32_t kind, uint64_t lead,
				    const uint8_t *rest_end)
{
	uint8_t *out = entries->items + entries->count, *rest = out + SHORT_ENTRY_HEAD_BYTES;
	size_t rest_size = rest_end - rest, size = 1 + rest_size;

	if (__builtin_expect((kind | size | lead) >= 0x80, 0)) {
		size = varint_size(lead) + rest_size;
		rest = memmove(out + varint_size(kind) + varint_size(size) + varint_size(lead),
			       rest, rest_size);
	}
	entries->count = rest + rest_size - entries->items;
	varint_put(varint_put(varint_put(out, kind), size), lead);
}

static inline void entry_add(struct bytes *entries, uint32_t kind, uint64_t lead, const void *rest,
			     size_t rest_size)
{
	uint8_t *end = entry_begin(entries, rest_size);

	entry_end(entries, kind, lead, rest_size ? mempcpy(end, rest, rest_size) : end);
}

/* @out_body begins with the leading number. */
static inline bool entry_take(struct span *entries, uint64_t *out_kind, struct span *out_body)
{
	return span_take_varint(entries, out_kind) && span_take_part(entries, out_body);
}
