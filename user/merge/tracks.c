#include "merge/tracks.h"

/* A slice goes to the first of these lanes that takes it. Trying all the later ones too would take
 * quadratic time where thousands of slices cross, so it tries a few of those, in turn. */
#define FIRST_FIT_LANES 64
#define FURTHER_TRIES 4

/* The ends of the slices that are open, outermost first. */
struct nest {
	int64_t *items;
	size_t count, capacity;
};

struct lane {
	struct trace_track *track;
	struct nest nest;
};

/* The lanes past FIRST_FIT_LANES that are in use since the last reset. */
struct further_lanes {
	uint32_t count, turn;
};

/* The tracks of one thread or stream. */
struct owner {
	VECTOR(struct lane) lanes[TRACK_ROLE_COUNT];
	struct further_lanes further[TRACK_ROLE_COUNT];
	struct nest projections; /* those on a stream's own track */
};

struct tracks {
	const struct trace *trace;
	struct owner *owners; /* threads, then streams */
	size_t thread_count, owner_count;
	uint32_t track_count;
};

struct tracks *tracks_new(const struct trace *trace)
{
	struct tracks *tracks = must_alloc(1, sizeof(*tracks));

	tracks->trace = trace;
	tracks->thread_count = trace->threads.count;
	tracks->owner_count = trace->threads.count + trace->streams.count;
	tracks->owners = must_alloc(tracks->owner_count + 1, sizeof(*tracks->owners));
	return tracks;
}

void tracks_reset(struct tracks *tracks)
{
	for (struct owner *owner = tracks->owners; owner < tracks->owners + tracks->owner_count;
	     owner++) {
		for (int role = 0; role < TRACK_ROLE_COUNT; role++)
			vector_for_each(lane, &owner->lanes[role])
				vector_free(&lane->nest);
		vector_free(&owner->projections);
		memset(owner->further, 0, sizeof(owner->further));
	}
}

void tracks_free(struct tracks *tracks)
{
	if (!tracks)
		return;
	tracks_reset(tracks);
	for (size_t i = 0; i < tracks->owner_count; i++) {
		for (int role = 0; role < TRACK_ROLE_COUNT; role++) {
			vector_for_each(lane, &tracks->owners[i].lanes[role])
				free(lane->track);
			vector_free(&tracks->owners[i].lanes[role]);
		}
	}
	free(tracks->owners);
	free(tracks);
}

static inline bool nest_admits(struct nest *nest, int64_t start_ns, int64_t end_ns,
			       bool may_be_inside)
{
	size_t count = nest->count;

	while (count && nest->items[count - 1] <= start_ns)
		count--;
	nest->count = count;
	return !count || (may_be_inside && nest->items[count - 1] >= end_ns);
}

static bool nest_take(struct nest *nest, int64_t start_ns, int64_t end_ns, bool may_be_inside)
{
	if (!nest_admits(nest, start_ns, end_ns, may_be_inside))
		return false;
	vector_reserve(nest, 1);
	nest->items[nest->count++] = end_ns;
	return true;
}

static struct trace_track *new_track(struct tracks *tracks, size_t owner_index,
				     enum track_role role, uint32_t lane)
{
	struct trace_track *track = must_alloc(1, sizeof(*track));

	*track = (struct trace_track){ .index = tracks->track_count++, .role = role, .lane = lane };
	if (owner_index < tracks->thread_count) {
		track->thread = tracks->trace->threads.items[owner_index];
		track->pid = track->thread->process->trace_pid;
		track->tid = track->thread->tid;
	} else {
		track->stream = tracks->trace->streams.items[owner_index - tracks->thread_count];
		track->pid = track->stream->device->trace_pid;
		track->tid = track->stream->id;
	}
	if (role != TRACK_MAIN || lane || !trace_can_show_tid(track->tid))
		track->tid = FIRST_MADE_UP_TID + track->index;
	return track;
}

static inline struct lane *lane_of(struct tracks *tracks, size_t owner_index, enum track_role role,
				   uint32_t number)
{
	struct owner *owner = &tracks->owners[owner_index];

	if (number == owner->lanes[role].count)
		vector_add(&owner->lanes[role])->track =
			new_track(tracks, owner_index, role, number);
	return &owner->lanes[role].items[number];
}

static inline uint32_t lane_to_try(struct further_lanes *further, uint32_t tries)
{
	if (tries < FIRST_FIT_LANES)
		return tries;
	if (tries < FIRST_FIT_LANES + FURTHER_TRIES && further->count)
		return FIRST_FIT_LANES + further->turn++ % further->count;
	return FIRST_FIT_LANES + further->count++;
}

static NEVER_INLINE const struct trace_track *
place_on_any_lane(struct tracks *tracks, size_t owner_index, enum track_role role, int64_t start_ns,
		  int64_t end_ns, bool may_be_inside)
{
	struct further_lanes *further = &tracks->owners[owner_index].further[role];

	for (uint32_t tries = 0;; tries++) {
		struct lane *lane = lane_of(tracks, owner_index, role, lane_to_try(further, tries));

		if (nest_take(&lane->nest, start_ns, end_ns, may_be_inside))
			return lane->track;
	}
}

static ALWAYS_INLINE const struct trace_track *place(struct tracks *tracks, size_t owner_index,
						     enum track_role role, int64_t start_ns,
						     int64_t end_ns, bool may_be_inside)
{
	struct lane *first = tracks->owners[owner_index].lanes[role].items;

	if (!first || !nest_admits(&first->nest, start_ns, end_ns, may_be_inside) ||
	    first->nest.count == first->nest.capacity)
		return place_on_any_lane(tracks, owner_index, role, start_ns, end_ns,
					 may_be_inside);
	first->nest.items[first->nest.count++] = end_ns;
	return first->track;
}

const struct trace_track *tracks_of_thread(struct tracks *tracks, const struct trace_thread *thread)
{
	return lane_of(tracks, thread->index, TRACK_MAIN, 0)->track;
}

const struct trace_track *tracks_place_on_thread(struct tracks *tracks,
						 const struct trace_thread *thread,
						 enum track_role role, int64_t start_ns,
						 int64_t end_ns)
{
	return place(tracks, thread->index, role, start_ns, end_ns, true);
}

const struct trace_track *tracks_place_on_stream(struct tracks *tracks,
						 const struct trace_stream *stream,
						 enum track_role role, int64_t start_ns,
						 int64_t end_ns)
{
	return place(tracks, tracks->thread_count + stream->index, role, start_ns, end_ns,
		     role == TRACK_PROJECTIONS);
}

const struct trace_track *tracks_place_projection(struct tracks *tracks,
						  const struct trace_stream *stream,
						  bool is_crossed, int64_t start_ns, int64_t end_ns)
{
	size_t owner_index = tracks->thread_count + stream->index;
	struct owner *owner = &tracks->owners[owner_index];

	if (!is_crossed && nest_take(&owner->projections, start_ns, end_ns, true))
		return lane_of(tracks, owner_index, TRACK_MAIN, 0)->track;
	return tracks_place_on_stream(tracks, stream, TRACK_PROJECTIONS, start_ns, end_ns);
}
