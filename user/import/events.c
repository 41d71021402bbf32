/* One trace event becomes one record. What merge works out for itself (flows, projected ranges,
 * contexts) is dropped here; args that no field holds are kept as they are. */
#include <stdio.h>
#include <zlib.h>

#include "import/draft.h"
#include "import/json_fields.h"
#include "recording/words.h"

#define MICROSECOND_DIGITS 3

struct parsed_event {
	struct json_object *object, *args;
	struct json_object
		*taken; /* args that are gone from there, but that the record points to */
	const char *name, *category;
	struct draft_track *track;
	struct record record;
	char words[3][32]; /* that the record points to */
};

static const struct {
	const char *in_2021, *now;
} renamed_categories[] = {
	{ "Operator", "cpu_op" },   { "Runtime", "cuda_runtime" }, { "Kernel", "kernel" },
	{ "Memcpy", "gpu_memcpy" }, { "Memset", "gpu_memset" },
};

/* Args that an export derives, and so must not be stored as well. */
static const char *const derived_args[] = {
	"context",	  "thread",	"range",  "inferred",	 "unlinked",
	"doubtful",	  "direction",	"cpu_us", "runqueue_us", "memory bandwidth (GB/s)",
	"queue_delay_us", "unfinished",
};

static const char *current_category(const char *category, const char *name)
{
	/* In 2021 annotations had no category of their own, but PyTorch's have a '#'. */
	if (!strcmp(category, "Operator") && strchr(name, '#'))
		return "user_annotation";
	for (size_t i = 0; i < ARRAY_SIZE(renamed_categories); i++)
		if (!strcmp(category, renamed_categories[i].in_2021))
			return renamed_categories[i].now;
	return category;
}

static bool read_time(struct json_object *event, const char *key, int64_t *out_ns)
{
	return decimal_value(field(event, key), MICROSECOND_DIGITS, out_ns) &&
	       *out_ns<FIELD_TIME_LIMIT_NS && * out_ns> - FIELD_TIME_LIMIT_NS;
}

static const char *take_text(struct parsed_event *event, const char *key)
{
	const char *text = field_text(event->args, key);

	if (text) {
		event->taken = event->taken ?: json_object_new_array();
		json_object_array_add(event->taken, json_object_get(field(event->args, key)));
		field_remove(event->args, key);
	}
	return text;
}

static void take_dimensions(struct json_object *args, const char *key, uint32_t out[static 3])
{
	struct json_object *sizes = field(args, key);

	if (json_object_is_type(sizes, json_type_array))
		for (size_t i = 0; i < 3; i++)
			out[i] = json_object_get_int64(json_object_array_get_idx(sizes, i));
	field_remove(args, key);
}

/* "Memcpy HtoD (Pinned -> Device)" and "Memset (Device)" say all that, at every level. */
static void read_memory_kinds(struct parsed_event *event)
{
	struct record_gpu_work *work = &event->record.gpu;
	int found = sscanf(event->name, "Memcpy %31s (%31[^-)]-> %31[^)]", event->words[0],
			   event->words[1], event->words[2]);

	if (found >= 1)
		work->direction = event->words[0];
	if (found == 3) {
		event->words[1][strlen(event->words[1]) - 1] = '\0';
		work->from_memory = event->words[1];
	}
	if (found == 3 || sscanf(event->name, "Memset (%31[^)]", event->words[2]) == 1)
		work->to_memory = event->words[2];
	work->from_memory = take_text(event, "from memory") ?: work->from_memory;
	work->to_memory = take_text(event, "to memory") ?: work->to_memory;
}

static void read_placement(struct json_object *args, struct record_gpu_work *work)
{
	int64_t device = field_take_integer(args, "inDevice", NO_ID);
	int64_t stream = field_take_integer(args, "stream", INT64_MIN);

	device = field_take_integer(args, "device", device);
	work->device = device;
	work->stream = stream;
	work->flags |= device == NO_ID ? DRAFT_DEVICE_OF_TRACK : 0;
	work->flags |= stream == INT64_MIN ? DRAFT_STREAM_OF_TRACK : 0;
	work->flags |= work->type == GPU_SYNC && stream != INT64_MIN && work->stream == UINT32_MAX
			       ? GPU_NO_STREAM
			       : 0;
	work->flags |= field(args, "fromDevice") ? GPU_HAS_PEERS : 0;
	work->from_device = field_take_integer(args, "fromDevice", 0);
	work->to_device = field_take_integer(args, "toDevice", 0);
	work->context = field_take_integer(args, "cuda_context", field_integer(args, "context", 0));
}

static void read_gpu_work(struct parsed_event *event, enum gpu_work_type type)
{
	struct record_gpu_work *work = &event->record.gpu;
	struct json_object *args = event->args;

	event->record.kind = RECORD_GPU_WORK;
	work->type = type;
	work->name = take_text(event, "mangled") ?: event->name;
	work->flags = field(args, "doubtful") ? GPU_JOIN_DOUBTFUL : 0;
	work->correlation = field_take_integer(args, "correlation", 0);
	read_placement(args, work);
	take_dimensions(args, "grid", work->grid);
	take_dimensions(args, "block", work->block);
	work->registers = field_take_integer(args, "registers per thread", 0);
	work->shared_bytes = field_take_integer(args, "shared memory", 0);
	work->graph = field_take_integer(args, "graph id", 0);
	work->graph_node = field_take_integer(args, "graph node id", 0);
	work->bytes = field_take_integer(args, "bytes", 0);
	if (type == GPU_MEMCPY || type == GPU_MEMSET)
		read_memory_kinds(event);
}

static void read_call(struct parsed_event *event, enum api_layer layer)
{
	struct record_api_call *call = &event->record.api;

	event->record.kind = RECORD_API_CALL;
	call->name = event->name;
	call->layer = layer;
	call->correlation = field_take_integer(event->args, "correlation", 0);
	call->cbid = field_take_integer(event->args, "cbid", 0);
	call->result = field_take_integer(event->args, "result", 0);
}

static uint32_t take_mark(struct json_object *args, const char *key, enum range_flag flag)
{
	struct json_object *value = field(args, key);

	if (!json_object_is_type(value, json_type_boolean) || !json_object_get_boolean(value))
		return 0;
	field_remove(args, key);
	return flag;
}

static uint32_t take_marks(struct parsed_event *event)
{
	const char *truncated = take_text(event, "truncated") ?: "";
	bool both = !strcmp(truncated, "both");

	return (both || !strcmp(truncated, "start") ? RANGE_TRUNCATED_START : 0) |
	       (both || !strcmp(truncated, "end") ? RANGE_TRUNCATED_END : 0) |
	       take_mark(event->args, "cut", RANGE_NAME_CUT) |
	       take_mark(event->args, "guessed", RANGE_NAME_GUESSED) |
	       take_mark(event->args, "sampled", RANGE_SAMPLED);
}

static void read_slice(struct parsed_event *event)
{
	event->record.kind = RECORD_SLICE;
	event->record.slice.category = event->category;
	event->record.slice.name = event->name;
	event->record.slice.flags = take_marks(event);
}

static bool read_thread_state(struct parsed_event *event)
{
	struct record_thread_state *state = &event->record.thread_state;
	bool waits_for_core;

	while (strcmp(event->name, thread_state_names[state->state]) != 0)
		if (++state->state == ARRAY_SIZE(thread_state_names))
			return false;
	waits_for_core = state->state == THREAD_RUNNABLE;
	event->record.kind = RECORD_THREAD_STATE;
	state->cpu = field_integer(event->args, "cpu", 0);
	state->other_name = field_text(event->args, waits_for_core ? "held by" : "woken by");
	state->other_tid =
		field_integer(event->args, waits_for_core ? "held by tid" : "woken by tid", 0);
	return true;
}

static void read_span(struct parsed_event *event)
{
	for (size_t type = 0; type < ARRAY_SIZE(gpu_work_categories); type++)
		if (!strcmp(event->category, gpu_work_categories[type])) {
			read_gpu_work(event, type);
			return;
		}
	if (!strcmp(event->category, "cuda_runtime"))
		read_call(event, API_RUNTIME);
	else if (!strcmp(event->category, "cuda_driver"))
		read_call(event, API_DRIVER);
	else if (strcmp(event->category, "thread_state") != 0 || !read_thread_state(event))
		read_slice(event);
}

/* Ids may be any text, so a checksum of it stands in. Only ranges open together must differ. */
static uint64_t async_id(const struct parsed_event *event)
{
	struct json_object *id = field(event->object, "id2") ?: field(event->object, "id");
	const unsigned char *text = (const unsigned char *)(json_object_get_string(id) ?: "");
	size_t size = strlen((const char *)text);

	return (uint64_t)crc32_z(0, text, size) << 32 | adler32_z(1, text, size);
}

static void read_range(struct parsed_event *event, enum record_kind kind)
{
	event->record.kind = kind;
	event->record.range.name = event->name;
	event->record.range.flags = take_marks(event);
	event->record.range.source = RECORD_SOURCE_IMPORT;
	event->record.range.id = kind == RECORD_MARK ? 0 : async_id(event);
}

static void set_args(struct record *record, const char *args)
{
	switch (record->kind) {
	case RECORD_GPU_WORK:
		record->gpu.args = args;
		break;
	case RECORD_API_CALL:
		record->api.args = args;
		break;
	case RECORD_SLICE:
		record->slice.args = args;
		break;
	case RECORD_THREAD_STATE:
		break;
	default:
		record->range.args = args;
		break;
	}
}

static void account(struct draft *draft, const struct parsed_event *event)
{
	struct draft_track *track = event->track;
	struct draft_group *group = &draft->groups.items[track->group];
	const struct record *record = &event->record;

	draft->events++;
	time_span_cover(&draft->span, record->time_ns, record->end_ns);
	time_span_cover(&group->span, record->time_ns, record->end_ns);
	if (record->kind == RECORD_GPU_WORK) {
		draft->gpu_work++;
		draft->joinable_work += record->gpu.correlation != 0;
		group->has_gpu_work = track->has_gpu_work = true;
		return;
	}
	group->host_events++;
	group->calls += record->kind == RECORD_API_CALL;
	track->has_host_events = true;
	/* Older releases gave the autograd threads no name of their own. */
	if (strstr(event->name, "autograd::engine::evaluate_function") ||
	    strstr(event->name, "autograd::AccumulateGrad"))
		track->runs_backward_pass = true;
}

static void write_event(struct draft *draft, struct parsed_event *event)
{
	struct record *record = &event->record;
	char *args;

	/* CUPTI stamps 0 on work that it could not time; the profiler passes that on. */
	if (record->end_ns < record->time_ns ||
	    (record->kind == RECORD_GPU_WORK && !record->end_ns && record->gpu.context)) {
		draft->invalid_events++;
		json_object_put(event->taken);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(derived_args); i++)
		field_remove(event->args, derived_args[i]);
	args = fields_as_text(event->args);
	set_args(record, args);
	record->process = event->track - draft->tracks.items;
	write_in_segments(draft->writer, record);
	account(draft, event);
	free(args);
	json_object_put(event->taken);
}

static bool parse_event(struct draft *draft, struct json_object *object, struct parsed_event *event)
{
	*event = (struct parsed_event){
		.object = object,
		.args = field(object, "args"),
		.name = json_object_get_string(field(object, "name")) ?: "",
		.track = draft_track_of(draft, object),
	};
	event->category = current_category(field_text(object, "cat") ?: "cpu_op", event->name);
	if (!read_time(object, "ts", &event->record.time_ns))
		return false;
	event->record.end_ns = event->record.time_ns;
	return true;
}

static void close_slice(struct draft *draft, const struct parsed_event *end)
{
	struct draft_track *track = end->track;
	struct parsed_event event;

	if (!track->open_slices.count) {
		draft->invalid_events++;
		return;
	}
	parse_event(draft, track->open_slices.items[--track->open_slices.count], &event);
	event.record.end_ns = end->record.time_ns;
	read_span(&event);
	write_event(draft, &event);
	json_object_put(event.object);
}

static const char *add_timed_event(struct draft *draft, struct json_object *object, char phase)
{
	struct parsed_event event;
	int64_t duration_ns;

	if (!parse_event(draft, object, &event))
		return "has no \"ts\" that is a time in microseconds";
	if (!strcmp(event.category, "gpu_user_annotation"))
		return NULL;
	switch (phase) {
	case 'X':
		if (!read_time(object, "dur", &duration_ns))
			return "has no \"dur\" that is a time in microseconds";
		event.record.end_ns += duration_ns;
		read_span(&event);
		break;
	case 'B':
		*vector_add(&event.track->open_slices) = json_object_get(object);
		return NULL;
	case 'E':
		close_slice(draft, &event);
		return NULL;
	case 'b':
	case 'e':
		read_range(&event, phase == 'b' ? RECORD_RANGE_START : RECORD_RANGE_END);
		break;
	default:
		if (!strcmp(event.category, "nvtx_mark")) {
			read_range(&event, RECORD_MARK);
			break;
		}
		event.category = "cpu_instant_event";
		read_slice(&event);
	}
	write_event(draft, &event);
	return NULL;
}

static void add_metadata(struct draft *draft, struct json_object *event)
{
	const char *what = field_text(event, "name") ?: "";
	struct draft_track *track = draft_track_of(draft, event);
	struct json_object **slot;

	if (!strcmp(what, "thread_name"))
		slot = &track->metadata;
	else if (!strcmp(what, "process_name"))
		slot = &draft->groups.items[track->group].metadata;
	else
		return;
	json_object_put(*slot);
	*slot = json_object_get(field(event, "args"));
}

const char *draft_add_event(struct draft *draft, struct json_object *event)
{
	const char *phase = field_text(event, "ph");

	/* Writers end an array with {} to spare themselves the last comma. */
	if (!json_object_object_length(event))
		return NULL;
	if (!phase || strlen(phase) != 1)
		return "has no \"ph\" of one letter, so it is no trace event";
	if (strchr("XBEbeiI", *phase))
		return add_timed_event(draft, event, *phase);
	if (*phase == 'M')
		add_metadata(draft, event);
	else if (!strchr("stf", *phase))
		draft->unsupported_events++;
	return NULL;
}
