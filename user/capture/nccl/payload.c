#include "capture/nccl/payload.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define FIRST_STATIC_SCHEMA (1u << 24)

/* By NVTX_SID_* in NCCL's src/include/nvtx.h. A payload is the communicator's id (in newer
 * releases), a size, and in most a word of small fields, which may begin with a rank. */
static const struct collective {
	const char *name;
	bool has_fields;
	const char *rank_key;
} collectives[] = {
	[4] = { "ncclAllGather", false, NULL },	  [5] = { "ncclAllReduce", true, NULL },
	[6] = { "ncclBroadcast", true, "Root" },  [7] = { "ncclReduceScatter", true, NULL },
	[8] = { "ncclReduce", true, "Root" },	  [9] = { "ncclSend", true, "Peer rank" },
	[10] = { "ncclRecv", true, "Peer rank" },
};

/* Any library may use the same ids. One that has NCCL linked in shows by the caller's name. */
static bool is_from_nccl(const struct record_range *range)
{
	return !strncmp(range->module ?: "", "libnccl", strlen("libnccl")) ||
	       !strncmp(range->name + (*range->name == 'p'), "nccl", strlen("nccl"));
}

void nccl_describe(const struct raw_payload *payload, struct nccl_args *storage,
		   struct record_range *range)
{
	const struct collective *collective;
	char *out = storage->text;
	size_t word = 0, least_bytes;

	if (payload->schema - FIRST_STATIC_SCHEMA >= ARRAY_SIZE(collectives) ||
	    !is_from_nccl(range))
		return;
	collective = &collectives[payload->schema - FIRST_STATIC_SCHEMA];
	least_bytes = (1 + collective->has_fields) * sizeof(uint64_t);
	if (!collective->name ||
	    (payload->size != least_bytes && payload->size != least_bytes + sizeof(uint64_t)))
		return;
	out = stpcpy(out, "\"payload\":{");
	if (payload->size > least_bytes)
		out += sprintf(out, "\"NCCL communicator ID\":%" PRIu64 ",",
			       payload->words[word++]);
	out += sprintf(out, "\"Message size [bytes]\":%" PRIu64, payload->words[word++]);
	if (collective->rank_key)
		out += sprintf(out, ",\"%s\":%d", collective->rank_key,
			       (int32_t)payload->words[word]);
	stpcpy(out, "}");
	range->name = collective->name;
	range->args = storage->text;
	range->flags &= ~RANGE_NAME_GUESSED;
}
