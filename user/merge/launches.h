/* Which calls should have work on a GPU. CUPTI reports only work that has finished, so a launch
 * that has none is all that shows of a kernel that hangs. */
#pragma once

#include <string.h>

#include "merge/event.h"

static inline bool is_launch_name(const char *name)
{
	return strstr(name, "Launch") && !strstr(name, "HostFunc");
}

/* Whether @call put a kernel or a graph on a GPU. */
static inline bool launches_kernels(const struct event *call)
{
	return !(call->flags & EVENT_NESTED_CALL) && !call->call.details->result &&
	       is_launch_name(call->name);
}

/* What is launched into a stream's capture builds a graph, and never runs. */
static inline bool is_capture_end_name(const char *name)
{
	return strstr(name, "EndCapture");
}

/* Whether it is a launch whose work would have been seen, had it finished, and was not. */
static inline bool launch_lacks_work(const struct event *call)
{
	return !call->call.work_count && call->call.correlation && !call->process->hides_gpu_work &&
	       launches_kernels(call);
}
