/* Packs a few dozen sorted items, a column of 64-bit words at a time. Neighbours mostly differ in
 * the low bytes of their words, so only those are kept. That shrinks items a good deal, at far less
 * cost than a compressor's. The packed bytes are trusted. */
#pragma once

#include "base/item_batch.h"

/* How far past the packed bytes either direction may reach. */
#define ITEM_BLOCK_SLACK_BYTES 8

/* The most items that a block holds. */
size_t item_block_capacity(size_t item_bytes);

size_t item_block_max_bytes(size_t item_bytes);

/* @before is the last item of the block before, or zeros. Returns the byte after the block. */
uint8_t *item_block_pack(uint8_t *out, const struct item_place *places, size_t count,
			 const void *before, size_t item_bytes);

/* @items may overlap @before. Returns the byte after the block. */
const uint8_t *item_block_unpack(const uint8_t *in, void *items, size_t count, const void *before,
				 size_t item_bytes);
