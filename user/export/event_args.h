/* What a trace says of each event, whatever its format. */
#pragma once

#include "export/arg_list.h"
#include "export/metadata.h"
#include "merge/event.h"

/* The PyTorch profiler's name for it, where that has one. */
static inline const char *event_category(const struct event *event)
{
	static const char *const of_kind[] = {
		[EVENT_RANGE] = "user_annotation",
		[EVENT_ASYNC_RANGE] = "nvtx_range",
		[EVENT_MARK] = "nvtx_mark",
		[EVENT_THREAD_STATE] = "thread_state",
		[EVENT_PROJECTION] = "gpu_user_annotation",
	};

	switch (event->kind) {
	case EVENT_SLICE:
		return event->slice->category;
	case EVENT_CALL:
		return event->call.details->layer == API_RUNTIME ? "cuda_runtime" : "cuda_driver";
	case EVENT_GPU_WORK:
		return gpu_work_categories[event->gpu.details->type];
	default:
		return of_kind[event->kind];
	}
}

static inline bool event_is_instant(const struct event *event)
{
	return event->kind == EVENT_MARK ||
	       (event->kind == EVENT_SLICE && event->start_ns == event->end_ns &&
		strcmp(event->slice->category, "cpu_instant_event") == 0);
}

/* Replace the contents of @list. */
void event_args(const struct event *event, const struct metadata *metadata, struct arg_list *list);
