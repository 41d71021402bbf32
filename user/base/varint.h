/* Base-128 integers, low bits first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VARINT_MAX_BYTES 10

/* Returns the byte after the last one written. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
	if (__builtin_expect(value < 0x80, 1)) {
		*out = (uint8_t)value;
		return out + 1;
	}
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

static inline unsigned int varint_size(uint64_t value)
{
	return (70 - __builtin_clzll(value | 1)) / 7;
}

/* Advances @cursor. False if the integer runs past @end or is too long. */
static inline bool varint_get(const uint8_t **cursor, const uint8_t *end, uint64_t *out)
{
	uint64_t value = 0;

	if (__builtin_expect(*cursor < end && **cursor < 0x80, 1)) {
		*out = *(*cursor)++;
		return true;
	}
	if (__builtin_expect(end - *cursor > 1 && (*cursor)[1] < 0x80, 1)) {
		*out = (**cursor & 0x7f) | (*cursor)[1] << 7;
		*cursor += 2;
		return true;
	}
	for (unsigned int shift = 0; shift < 64 && *cursor < end; shift += 7) {
		uint8_t byte = *(*cursor)++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			*out = value;
			return true;
		}
	}
	return false;
}

/* Small differences of either sign become small numbers. */
static inline uint64_t zigzag_encode(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t zigzag_decode(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}
