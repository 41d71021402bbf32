#include "recording/chunk_reader.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/io.h"
#include "recording/columns.h"

/* Damage makes few chunks overlap. In a crafted file all may, and checking them would never end. */
#define MAX_OVERLAP 4

bool chunk_read_header(int fd, uint64_t offset, struct chunk_header *header)
{
	return !read_all_at(fd, header, sizeof(*header), (off_t)offset) &&
	       !memcmp(header->magic, CHUNK_MAGIC, sizeof(header->magic)) &&
	       header->header_crc == crc32(0, (const uint8_t *)header,
					   offsetof(struct chunk_header, header_crc)) &&
	       header->raw_bytes <= CHUNK_MAX_BYTES &&
	       header->packed_bytes <= ZSTD_COMPRESSBOUND(CHUNK_MAX_BYTES);
}

/* Move to the next place that could start a chunk, or to the end. */
static int skip_damage(struct chunk_reader *reader, struct chunk *chunk)
{
	const size_t magic_size = sizeof(CHUNK_MAGIC) - 1;
	uint64_t offset = reader->offset + 1;
	char window[4096];

	for (;; offset += sizeof(window) - magic_size) {
		ssize_t got = pread(reader->fd, window, sizeof(window), (off_t)offset);
		const char *found;

		if (got < 0)
			return -errno;
		found = memmem(window, got, CHUNK_MAGIC, magic_size);
		if (found || got < (ssize_t)sizeof(window)) {
			offset += found ? found - window : got;
			break;
		}
	}
	chunk->damaged_bytes += offset - reader->offset;
	reader->offset = offset;
	return 0;
}

static bool unpack(struct chunk_reader *reader, const struct chunk_header *header,
		   struct bytes *raw)
{
	vector_reserve(&reader->packed, header->packed_bytes);
	vector_reserve(raw, header->raw_bytes);
	return !read_all_at(reader->fd, reader->packed.items, header->packed_bytes,
			    (off_t)(reader->offset + sizeof(*header))) &&
	       crc32(0, reader->packed.items, header->packed_bytes) == header->packed_crc &&
	       ZSTD_decompressDCtx(reader->decompressor, raw->items, header->raw_bytes,
				   reader->packed.items, header->packed_bytes) == header->raw_bytes;
}

static bool find_entries(struct chunk *chunk, size_t raw_bytes)
{
	struct span raw = { chunk->raw.items, chunk->raw.items + raw_bytes };
	struct bytes *joined = &chunk->from_columns;

	if (raw_bytes && *raw.at == COLUMNS_MARK) {
		vector_reserve(joined, 1);
		if (!columns_to_entries(raw, joined))
			return false;
		raw = (struct span){ joined->items, joined->items + joined->count };
	}
	chunk->entries = raw;
	return true;
}

static bool take_chunk(struct chunk_reader *reader, struct chunk *chunk)
{
	struct chunk_header header;

	if (!chunk_read_header(reader->fd, reader->offset, &header))
		return false;
	if (reader->rejected_bytes + header.packed_bytes <=
	    MAX_OVERLAP * (reader->offset + CHUNK_MAX_BYTES)) {
		if (unpack(reader, &header, &chunk->raw) && find_entries(chunk, header.raw_bytes)) {
			chunk->segment = header.segment;
			reader->offset += sizeof(header) + header.packed_bytes;
			return true;
		}
		reader->rejected_bytes += header.packed_bytes;
	}
	chunk->damaged_records += header.record_count;
	return false;
}

void chunk_read(struct chunk_reader *reader, struct chunk *chunk)
{
	*chunk = (struct chunk){ .raw = chunk->raw, .from_columns = chunk->from_columns };
	reader->decompressor = reader->decompressor ?: ZSTD_createDCtx();
	if (!reader->decompressor)
		chunk->status = -ENOMEM;
	while (!chunk->status && reader->offset < reader->size_bytes)
		chunk->status = take_chunk(reader, chunk) ? 1 : skip_damage(reader, chunk);
	chunk->end_offset = reader->offset;
}

void chunk_clear(struct chunk *chunk)
{
	vector_free(&chunk->raw);
	vector_free(&chunk->from_columns);
}

void chunk_reader_clear(struct chunk_reader *reader)
{
	ZSTD_freeDCtx(reader->decompressor);
	vector_free(&reader->packed);
}
