/* The files that export, report and diff read: recordings, PyTorch profiler traces and tracer's
 * own JSON, told apart by content. Whatever they were, the caller gets recordings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct inputs {
	int *recording_fds; /* one for each path, in order */
	size_t count;
};

/* Open every path ("-" is stdin), importing into scratch files what is not a recording. Explains
 * its own failures, and returns an exit status; after a failure there is nothing to close.
 * With @are_kept, what is imported is made small enough to be written out as it is. */
int inputs_open(char *const *paths, size_t count, bool are_kept, struct inputs *out);

void inputs_close(struct inputs *inputs);
