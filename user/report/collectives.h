/* Which rank arrives last at collectives. Every rank's kernel runs until the last one has come, so
 * the ranks that wait look slow, and the straggler does not. */
#pragma once

#include "merge/event.h"
#include "report/tally.h"

/* One GPU of one process. */
struct participant {
	int64_t delay_ns; /* how long all the others were waiting for it alone */
	const struct trace_device *device;
	uint64_t collectives, times_last;
	int64_t waited_ns;
};

struct arrival {
	const struct trace_device *device;
	int64_t start_ns, end_ns;
};

/* The kernels of one name and process group that seem to be the same collective. */
struct gathering {
	VECTOR(struct arrival) arrivals;
};

struct collectives {
	TALLY(struct participant) participants; /* by delay, once finished */
	const struct participant *straggler;	/* NULL unless one stands out */
	TALLY(struct gathering) gatherings;
};

/* @communicator is NCCL's id for it, or 0. */
void collectives_add(struct collectives *collectives, const struct event *event,
		     uint64_t communicator);
void collectives_finish(struct collectives *collectives);
void collectives_clear(struct collectives *collectives);
