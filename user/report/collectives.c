#include "report/collectives.h"

#define GROUP_ARG "\"Process Group Ranks\":\""
#define MIN_MEAN_DELAY_NS 50000

static bool overlap(const struct arrival *a, const struct arrival *b)
{
	return a->start_ns <= b->end_ns && b->start_ns <= a->end_ns;
}

/* A trace of many hosts that was imported as one input has them as labels. */
static const char *host_of(const struct trace_process *process)
{
	return trace_label(&process->facts, "host") ?: process->input->host;
}

static bool share_a_clock(const struct arrival *arrivals, size_t count)
{
	const struct trace_process *first = arrivals->device->process;

	for (size_t i = 1; i < count; i++) {
		const struct trace_process *other = arrivals[i].device->process;

		if (other != first && (!host_of(other) || !host_of(first) ||
				       strcmp(host_of(other), host_of(first)) != 0))
			return false;
	}
	return true;
}

static struct participant *participant_of(struct collectives *collectives,
					  const struct trace_device *device)
{
	struct participant *participant =
		tally_row(&collectives->participants, &device->index, sizeof(device->index));

	participant->device = device;
	return participant;
}

/* The clocks of two hosts differ by more than most delays. But a collective ends everywhere at
 * once, so there an arrival is timed back from its own end. */
static int64_t arrival_ns(const struct arrival *arrival, bool one_clock)
{
	return one_clock ? arrival->start_ns : arrival->start_ns - arrival->end_ns;
}

static void score(struct collectives *collectives, const struct arrival *arrivals, size_t count)
{
	int64_t last_ns = INT64_MIN, next_to_last_ns = INT64_MIN;
	struct participant *participant;
	size_t last = 0;
	bool one_clock;

	if (count < 2)
		return;
	one_clock = share_a_clock(arrivals, count);
	for (size_t i = 0; i < count; i++) {
		int64_t time_ns = arrival_ns(&arrivals[i], one_clock);

		next_to_last_ns = later(next_to_last_ns, earlier(time_ns, last_ns));
		if (time_ns > last_ns) {
			last_ns = time_ns;
			last = i;
		}
	}
	for (size_t i = 0; i < count; i++) {
		participant = participant_of(collectives, arrivals[i].device);
		participant->collectives++;
		participant->waited_ns += last_ns - arrival_ns(&arrivals[i], one_clock);
	}
	participant = participant_of(collectives, arrivals[last].device);
	participant->times_last++;
	participant->delay_ns += last_ns - next_to_last_ns;
}

/* A rank has come again, so its earlier collective is over. Whoever is running beside @again and
 * never ran beside that one is already in the next: it had missed the one before. */
static void close_gathering(struct collectives *collectives, struct gathering *gathering,
			    struct arrival earlier_one, const struct arrival *again)
{
	struct arrival *arrivals = gathering->arrivals.items;
	size_t staying = 0;

	for (size_t i = 0; i < gathering->arrivals.count; i++) {
		struct arrival arrival = arrivals[i];

		if (!overlap(&arrival, again) || overlap(&arrival, &earlier_one))
			continue;
		arrivals[i] = arrivals[staying];
		arrivals[staying++] = arrival;
	}
	score(collectives, arrivals + staying, gathering->arrivals.count - staying);
	gathering->arrivals.count = staying;
}

static struct gathering *gathering_of(struct collectives *collectives, const struct event *event,
				      uint64_t communicator)
{
	const char *group = strstr(event->args ?: "", GROUP_ARG);
	struct gathering *gathering;
	char *key;

	if (communicator)
		return tally_row(&collectives->gatherings, &communicator, sizeof(communicator));
	if (!group)
		return tally_named(&collectives->gatherings, event->name);
	group += strlen(GROUP_ARG);
	key = must_format("%s %.*s", event->name, (int)strcspn(group, "\""), group);
	gathering = tally_named(&collectives->gatherings, key);
	free(key);
	return gathering;
}

void collectives_add(struct collectives *collectives, const struct event *event,
		     uint64_t communicator)
{
	struct arrival arrival = { event->stream->device, event->start_ns, event->end_ns };
	struct gathering *gathering = gathering_of(collectives, event, communicator);

	vector_for_each(other, &gathering->arrivals)
		if (other->device == arrival.device) {
			close_gathering(collectives, gathering, *other, &arrival);
			break;
		}
	*vector_add(&gathering->arrivals) = arrival;
}

void collectives_finish(struct collectives *collectives)
{
	const struct participant *worst;
	int64_t total_ns = 0;

	vector_for_each(gathering, &collectives->gatherings)
		score(collectives, gathering->arrivals.items, gathering->arrivals.count);
	sort_by_weight(&collectives->participants);
	vector_for_each(participant, &collectives->participants)
		total_ns += participant->delay_ns;
	if (collectives->participants.count < 2)
		return;
	/* Someone is always last. It takes a rank that costs clearly more than any other. */
	worst = collectives->participants.items;
	if (2 * worst->delay_ns >= total_ns && worst->delay_ns >= 3 * worst[1].delay_ns &&
	    worst->delay_ns >= (int64_t)worst->collectives * MIN_MEAN_DELAY_NS)
		collectives->straggler = worst;
}

void collectives_clear(struct collectives *collectives)
{
	vector_for_each(gathering, &collectives->gatherings)
		vector_free(&gathering->arrivals);
	tally_free(&collectives->gatherings);
	tally_free(&collectives->participants);
}
