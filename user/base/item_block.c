#include "base/item_block.h"

#include <string.h>
#include <sys/param.h>

/* Every run that is being read holds one block unpacked. */
#define UNPACKED_BYTES 4096

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low bytes come first");

size_t item_block_capacity(size_t item_bytes)
{
	return MAX(UNPACKED_BYTES / item_bytes, 1);
}

/* Each column begins with its width. */
size_t item_block_max_bytes(size_t item_bytes)
{
	return item_block_capacity(item_bytes) * item_bytes + item_bytes / sizeof(uint64_t);
}

static inline uint64_t word_at(const void *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)bytes + offset, sizeof(word));
	return word;
}

uint8_t *item_block_pack(uint8_t *out, const struct item_place *places, size_t count,
			 const void *before, size_t item_bytes)
{
	for (size_t column = 0; column < item_bytes; column += sizeof(uint64_t)) {
		uint64_t base = word_at(before, column), differences = 0;
		size_t width;

#pragma GCC unroll 8
		for (size_t i = 0; i < count; i++)
			differences |= word_at(places[i].item, column) ^ base;
		width = differences ? (71u - __builtin_clzll(differences)) / 8 : 0;
		*out++ = (uint8_t)width;
		if (!width)
			continue;
#pragma GCC unroll 8
		for (size_t i = 0; i < count; i++, out += width)
			memcpy(out, (const char *)places[i].item + column, sizeof(uint64_t));
	}
	return out;
}

const uint8_t *item_block_unpack(const uint8_t *in, void *items, size_t count, const void *before,
				 size_t item_bytes)
{
	for (size_t column = 0; column < item_bytes; column += sizeof(uint64_t)) {
		size_t width = *in++;
		uint64_t low_mask = width ? UINT64_MAX >> (64 - 8 * width) : 0;
		uint64_t high = word_at(before, column) & ~low_mask;
		char *out = (char *)items + column;

#pragma GCC unroll 8
		for (size_t i = 0; i < count; i++, in += width, out += item_bytes) {
			uint64_t word = high | (word_at(in, 0) & low_mask);

			memcpy(out, &word, sizeof(word));
		}
	}
	return in;
}
