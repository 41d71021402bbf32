/* The first pass's result. A trace may state its base time, its rank and who owns a GPU's track
 * only after its events, so events go to a scratch recording as they are read, with the file's own
 * times and with the number of their track in place of a process. finish.c then writes the real
 * one.
 */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>

#include "base/string_table.h"
#include "recording/writer.h"

/* Flags of a drafted RECORD_GPU_WORK whose args did not say. */
#define DRAFT_DEVICE_OF_TRACK (1u << 30)
#define DRAFT_STREAM_OF_TRACK (1u << 31)

#define NO_ID (-1)

struct time_span {
	int64_t start_ns, end_ns;
	bool is_set;
};

/* One "pid" of the file: a process, a GPU, or a heading such as "Spans". */
struct draft_group {
	int64_t pid; /* NO_ID if it is a word or negative */
	const char *label;
	struct json_object *metadata; /* the args of its process_name */
	struct time_span span;
	uint64_t host_events, calls;
	bool has_gpu_work;
	uint32_t process; /* its number in the recording, once that is settled */
};

/* One "tid" of a group. */
struct draft_track {
	uint32_t group;
	int64_t tid; /* NO_ID if it is a word or negative */
	const char *label;
	struct json_object *metadata; /* the args of its thread_name */
	bool has_host_events, has_gpu_work, runs_backward_pass;
	VECTOR(struct json_object *) open_slices; /* "B" events that await their "E" */
};

struct draft {
	struct recording_writer *writer;
	struct json_object *header; /* the top-level members that matter */
	struct string_table group_keys, track_keys;
	VECTOR(struct draft_group) groups;
	VECTOR(struct draft_track) tracks;
	struct time_span span; /* of every event */
	uint64_t events, joinable_work, gpu_work;
	uint64_t invalid_events, unreadable_events, unsupported_events, repaired_values;
	uint64_t first_unreadable_offset;
	bool is_cut_short;
	uint64_t end_offset;
};

/* Add one element of the event array. Returns NULL, or what is wrong with it. */
const char *draft_add_event(struct draft *draft, struct json_object *event);

/* Write @draft, whose events are in @draft_fd, as a recording. */
int draft_finish(struct draft *draft, int draft_fd, int recording_fd, bool packs_densely);

/* The track of an event's pid and tid, until the next call. */
struct draft_track *draft_track_of(struct draft *draft, struct json_object *event);

/* The number of the GPU that @group stands for. */
uint32_t draft_device_of(const struct draft_group *group);

void draft_clear(struct draft *draft);

void time_span_cover(struct time_span *span, int64_t start_ns, int64_t end_ns);

/* Begins a new segment when the names take too much memory. */
void write_in_segments(struct recording_writer *writer, const struct record *record);
