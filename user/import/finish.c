/* Settles which process and thread each track of a draft stands for, and writes the recording. */
#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "import/draft.h"
#include "import/facts.h"
#include "import/json_fields.h"
#include "recording/reader.h"

/* Tracks whose id is a word or out of range get tids from here on; no real thread has one. */
#define FIRST_MADE_UP_TID 0x20000000

struct placement {
	uint32_t process, tid, device, stream;
	bool is_whole_context; /* one of our own tracks that is no stream */
};

struct finisher {
	struct draft *draft;
	struct recording_writer *writer;
	int64_t shift_ns;
	/* The process that gets whatever has no other: the PyTorch profiler traces just one. */
	struct draft_group *main;
	struct placement *placements; /* by track */
};

static bool is_host_process(const struct draft_group *group)
{
	return group->pid > 0 && !field(group->metadata, "owner") &&
	       (group->host_events || field(group->metadata, "host"));
}

static struct draft_group *choose_main(struct draft *draft)
{
	struct draft_group *best = NULL;

	vector_for_each(group, &draft->groups)
		if (is_host_process(group) &&
		    (!best || group->calls > best->calls ||
		     (group->calls == best->calls && group->host_events > best->host_events)))
			best = group;
	if (!best) {
		best = vector_add(&draft->groups);
		*best = (struct draft_group){ .pid = 1, .label = "", .span = draft->span };
	}
	return best;
}

static struct draft_group *owner_of(struct finisher *finisher, struct draft_group *group)
{
	int64_t owner = field_integer(group->metadata, "owner", NO_ID);

	if (is_host_process(group))
		return group;
	vector_for_each(other, &finisher->draft->groups)
		if (owner != NO_ID && other->pid == owner && other != group)
			return other;
	return finisher->main;
}

static void put(struct finisher *finisher, struct record record)
{
	record.time_ns += finisher->shift_ns;
	record.end_ns += finisher->shift_ns;
	write_in_segments(finisher->writer, &record);
}

/* A process was observed from its first event to its last: the profiler's own span also holds its
 * warm-up, in which nothing is recorded. */
static void state_processes(struct finisher *finisher)
{
	struct draft *draft = finisher->draft;
	uint32_t count = 0;

	vector_for_each(group, &draft->groups) {
		struct draft_group *owner = owner_of(finisher, group);

		if (!owner->process)
			owner->process = ++count;
		if (group->has_gpu_work)
			time_span_cover(&owner->span, group->span.start_ns, group->span.end_ns);
	}
	vector_for_each(group, &draft->groups) {
		if (!group->process)
			continue;
		group->span = stated_span(draft, group);
		put(finisher, (struct record){
				      .kind = RECORD_PROCESS,
				      .process = group->process,
				      .time_ns = group->span.start_ns,
				      .identity = stated_identity(draft, group),
			      });
	}
}

/* The profiler writes "thread 42 (pt_autograd_0)" for the thread that calls itself pt_autograd_0.
 */
static char *thread_name(const struct draft_track *track, const struct draft_group *group)
{
	const char *given = field_text(track->metadata, "name");
	int start = 0;

	if (track->runs_backward_pass && track->tid != group->pid &&
	    !strstr(given ?: "", "pt_autograd"))
		return must_strdup("pt_autograd_? (guessed)");
	if (!given && !is_host_process(group) && group->pid == NO_ID)
		return isalpha((unsigned char)*group->label)
			       ? must_format("%s: %s", group->label, track->label)
			       : must_strdup("profiler");
	if (!given)
		return track->tid == NO_ID ? must_format("thread %s", track->label) : NULL;
	if (sscanf(given, "thread %*d (%n", &start) == 0 && start &&
	    given[strlen(given) - 1] == ')')
		return must_format("%.*s", (int)strlen(given) - start - 1, given + start);
	return must_strdup(given);
}

static void place_thread(struct finisher *finisher, const struct draft_track *track,
			 const struct draft_group *group, struct placement *place)
{
	int64_t tid = field_integer(track->metadata, "of_tid", track->tid);
	bool is_real = is_host_process(group) && tid > 0 && tid <= INT32_MAX;
	char *name;

	place->tid = is_real ? tid : FIRST_MADE_UP_TID + (track - finisher->draft->tracks.items);
	if (field(track->metadata, "of_tid") ||
	    !(track->has_host_events || (is_real && track->metadata)))
		return;
	name = thread_name(track, group);
	if (name)
		put(finisher, (struct record){ .kind = RECORD_THREAD_NAME,
					       .process = place->process,
					       .tid = place->tid,
					       .time_ns = finisher->draft->span.start_ns,
					       .thread_name.name = name });
	free(name);
}

static void place_stream(struct finisher *finisher, const struct draft_track *track,
			 const struct draft_group *group, struct placement *place)
{
	const char *given_name = field_text(track->metadata, "given_name");
	const char *digits = track->label + strcspn(track->label, "0123456789");

	place->device = draft_device_of(group);
	place->stream = field_integer(track->metadata, "stream", strtoll(digits, NULL, 10));
	place->is_whole_context =
		field(group->metadata, "owner") && !field(track->metadata, "stream");
	if (given_name)
		put(finisher, (struct record){ .kind = RECORD_STREAM_NAME,
					       .process = place->process,
					       .stream_name = { place->stream, given_name } });
}

static void place_tracks(struct finisher *finisher)
{
	struct draft *draft = finisher->draft;

	finisher->placements = must_alloc(draft->tracks.count + 1, sizeof(struct placement));
	for (size_t i = 0; i < draft->tracks.count; i++) {
		const struct draft_track *track = &draft->tracks.items[i];
		struct draft_group *group = &draft->groups.items[track->group];
		struct placement *place = &finisher->placements[i];

		place->process = owner_of(finisher, group)->process;
		place_thread(finisher, track, group, place);
		if (track->has_gpu_work)
			place_stream(finisher, track, group, place);
		draft->invalid_events += track->open_slices.count;
	}
}

static void place_record(const struct placement *place, struct record *record)
{
	record->process = place->process;
	record->tid = place->tid;
	if (record->kind != RECORD_GPU_WORK)
		return;
	if (record->gpu.flags & DRAFT_DEVICE_OF_TRACK)
		record->gpu.device = place->device;
	if (record->gpu.flags & DRAFT_STREAM_OF_TRACK)
		record->gpu.stream = place->stream;
	if (place->is_whole_context && record->gpu.type == GPU_SYNC)
		record->gpu.flags |= GPU_NO_STREAM;
	record->gpu.flags &= ~(DRAFT_DEVICE_OF_TRACK | DRAFT_STREAM_OF_TRACK);
}

static int copy_events(struct finisher *finisher, int draft_fd)
{
	struct recording_reader *reader = NULL;
	struct record record;
	int result = recording_reader_open(draft_fd, &reader, NULL);

	while (reader && (result = recording_read(reader, &record)) > 0) {
		place_record(&finisher->placements[record.process], &record);
		put(finisher, record);
	}
	recording_reader_close(reader);
	return result;
}

static void state_gpus(struct finisher *finisher)
{
	vector_for_each(group, &finisher->draft->groups)
		if (group->has_gpu_work)
			state_device(finisher->writer, finisher->draft, group,
				     owner_of(finisher, group)->process);
}

/* Times in a recording are above zero; a trace with no base time may start at or below it. */
static int64_t choose_shift(const struct draft *draft, struct time_span window)
{
	int64_t base_ns = field_integer(draft->header, "baseTimeNanoseconds", 0);

	if (base_ns < 0 || base_ns >= FIELD_TIME_LIMIT_NS)
		base_ns = 0;
	return base_ns + window.start_ns > 0 ? base_ns : NS_PER_S - window.start_ns;
}

int draft_finish(struct draft *draft, int draft_fd, int recording_fd, bool packs_densely)
{
	struct time_span window = stated_span(draft, NULL);
	struct finisher finisher = {
		.draft = draft,
		.writer = recording_writer_new(recording_fd),
		.shift_ns = choose_shift(draft, window),
		.main = choose_main(draft),
	};
	int err;

	if (packs_densely)
		recording_writer_pack_densely(finisher.writer);
	put(&finisher, (struct record){ .kind = RECORD_CAPTURE,
					.time_ns = window.start_ns,
					.capture = stated_capture(draft, finisher.main) });
	put(&finisher,
	    (struct record){ .kind = RECORD_CLOCK,
			     .time_ns = window.start_ns,
			     .wall_clock.real_ns = window.start_ns + finisher.shift_ns });
	state_processes(&finisher);
	place_tracks(&finisher);
	state_gpus(&finisher);
	state_facts(finisher.writer, draft, finisher.main);
	err = copy_events(&finisher, draft_fd);
	vector_for_each(group, &draft->groups)
		if (group->process)
			put(&finisher, (struct record){ .kind = RECORD_PROCESS_END,
							.process = group->process,
							.time_ns = group->span.end_ns });
	put(&finisher, (struct record){ .kind = RECORD_CAPTURE_END, .time_ns = window.end_ns });
	err = err ?: recording_flush(finisher.writer);
	recording_writer_free(finisher.writer);
	free(finisher.placements);
	return err;
}
