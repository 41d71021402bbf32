/* Finds, checks and unpacks the chunks of a .trec file, and steps over what is damaged. */
#pragma once

#include <zstd.h>

#include "recording/entries.h"
#include "recording/format.h"

/* A chunk, and the damage that lay before it. All zeros is empty. */
struct chunk {
	int status; /* 1; 0 if the file ended first; or a negative errno */
	uint32_t segment;
	uint64_t end_offset;
	uint64_t damaged_bytes, damaged_records;
	struct span entries;
	struct bytes raw, from_columns; /* the entries are in one of them */
};

/* Set the first three members and zero the rest. */
struct chunk_reader {
	int fd;
	uint64_t offset, size_bytes;
	uint64_t rejected_bytes; /* that were read only to fail their checks */
	struct bytes packed;
	ZSTD_DCtx *decompressor;
};

/* Whether a whole and plausible header lies at @offset. */
bool chunk_read_header(int fd, uint64_t offset, struct chunk_header *header);

/* Put the next chunk in @chunk, whose memory is reused. */
void chunk_read(struct chunk_reader *reader, struct chunk *chunk);

void chunk_clear(struct chunk *chunk);
void chunk_reader_clear(struct chunk_reader *reader);
