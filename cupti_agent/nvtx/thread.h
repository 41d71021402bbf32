/* The lane of the calling thread, from its first NVTX event of a session to its exit. */
#pragma once

#include "cupti_agent/writer.h"

struct thread {
	struct writer writer;
	volatile bool is_busy; /* against a signal handler that calls NVTX */
	uint8_t exit_rounds;
	uint64_t next_range_id;
};

extern _Thread_local struct thread this_thread;

int thread_setup(void);

/* False if the thread has no lane in this session, and cannot have one. */
bool thread_change_lane(struct thread *thread, struct channel *channel, uint32_t number,
			bool is_event);

static inline void thread_leave(struct thread *thread)
{
	atomic_store_explicit(&thread->writer.lane->is_writing, false, memory_order_release);
	thread->is_busy = false;
}

/* The calling thread, ready to write until thread_leave(), and the time; NULL if it cannot write.
 * That counts as a loss if @is_event and a session is live. Keeps errno. */
static inline __attribute__((always_inline)) struct thread *thread_enter(int64_t *out_now_ns,
									 bool is_event)
{
	struct session session = link_session();
	struct thread *thread = &this_thread;

	/* Or the compiler would look the address up again at every use. */
	__asm__("" : "+r"(thread));
	if (unlikely(!session.number))
		return NULL;
	if (unlikely(thread->is_busy)) {
		session.channel->header.lost_without_lane += is_event;
		return NULL;
	}
	thread->is_busy = true;
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(!thread->writer.lane || !session_equals(thread->writer.session, session)) &&
	    !thread_change_lane(thread, session.channel, session.number, is_event)) {
		thread->is_busy = false;
		return NULL;
	}
	/* No fence is needed: tracer looks at this long after it has ended the session. */
	atomic_store_explicit(&thread->writer.lane->is_writing, true, memory_order_relaxed);
	*out_now_ns = system_now_ns();
	if (unlikely(!session_is_live(session, *out_now_ns))) {
		thread_leave(thread);
		return NULL;
	}
	return thread;
}

/* Keep a name that the job gave, and send it if a session is live. */
void thread_give_name(enum named_thing thing, uint32_t id, struct text name);

/* At the process's exit: threads that are still running may have been renamed. */
void thread_report_all_comms(void);

/* Returns false if the fork came from a signal handler that interrupted a write. */
bool thread_after_fork_in_child(void);
