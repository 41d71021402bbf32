#include "base/item_batch.h"

#include <stdlib.h>
#include <sys/param.h>

#define DIGIT_BITS 11
#define DIGIT_VALUES (1u << DIGIT_BITS)
#define FEW_MOVES 8
#define FREE_MOVES 4096

static void sort_by_digit(struct item_batch *batch, unsigned int shift)
{
	struct item_place *from = batch->places, *to = batch->spare_places;
	size_t starts[DIGIT_VALUES] = { 0 }, sum = 0;

	for (size_t i = 0; i < batch->count; i++)
		starts[(from[i].major >> shift) % DIGIT_VALUES]++;
	for (size_t digit = 0; digit < DIGIT_VALUES; digit++) {
		sum += starts[digit];
		starts[digit] = sum - starts[digit];
	}
	for (size_t i = 0; i < batch->count; i++)
		to[starts[(from[i].major >> shift) % DIGIT_VALUES]++] = from[i];
	batch->places = to;
	batch->spare_places = from;
}

static int compare_places(const void *left, const void *right)
{
	const struct item_place *a = left, *b = right;

	return sort_key_before(b->item, a->item) - sort_key_before(a->item, b->item);
}

static inline bool place_before(struct item_place a, struct item_place b)
{
	return a.major != b.major ? a.major < b.major : sort_key_before(a.item, b.item);
}

/* Put @moving among the @count places that are in order, and count the moves that this takes. */
static inline size_t insert(struct item_place *places, size_t count, struct item_place moving)
{
	struct item_place *at = places + count;

	for (; at > places && place_before(moving, at[-1]); at--)
		at[0] = at[-1];
	*at = moving;
	return places + count - at;
}

static inline struct item_place place_of(const struct item_batch *batch, size_t index)
{
	const struct sort_key *key = (const void *)(batch->items + index * batch->item_bytes);

	return (struct item_place){ (uint64_t)key->major - (uint64_t)INT64_MIN, key };
}

/* Events mostly come in order, apart from a range that ends after its children. False as soon as it
 * is clear that this is not the quicker way. */
static bool sort_if_nearly_sorted(struct item_batch batch)
{
	size_t moves = 0;

	for (size_t i = 0; i < batch.count; i++) {
		moves += insert(batch.places, i, place_of(&batch, i));
		if (moves > FEW_MOVES * i + FREE_MOVES)
			return false;
	}
	return true;
}

static void sort_by_major(struct item_batch *batch)
{
	uint64_t least = UINT64_MAX, most = 0;

	for (size_t i = 0; i < batch->count; i++) {
		batch->places[i] = place_of(batch, i);
		least = MIN(least, batch->places[i].major);
		most = MAX(most, batch->places[i].major);
	}
	for (size_t i = 0; i < batch->count; i++)
		batch->places[i].major -= least;
	for (unsigned int shift = 0; shift < 64 && (most - least) >> shift; shift += DIGIT_BITS)
		sort_by_digit(batch, shift);
}

static void sort_ties(struct item_place *places, size_t count)
{
	size_t moves = 0;

	for (size_t i = 1; i < count; i++) {
		moves += insert(places, i, places[i]);
		if (moves > FEW_MOVES * i) {
			qsort(places, count, sizeof(*places), compare_places);
			return;
		}
	}
}

void item_batch_sort(struct item_batch *batch)
{
	if (sort_if_nearly_sorted(*batch))
		return;
	sort_by_major(batch);
	for (size_t first = 0, end = 1; first < batch->count; first = end++) {
		while (end < batch->count && batch->places[end].major == batch->places[first].major)
			end++;
		sort_ties(&batch->places[first], end - first);
	}
}
