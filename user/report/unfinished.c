#include "report/unfinished.h"

#include "report/report.h"

void unfinished_begin(struct report *report)
{
	report->unfinished.threads_pending =
		must_alloc(report->trace->processes.count + 1, sizeof(uint32_t));
}

void unfinished_add_call(struct report *report, const struct event *event)
{
	uint32_t *pending = &report->unfinished.threads_pending[event->process->index];
	bool settles =
		event->call.work_count ? launches_kernels(event) : is_capture_end_name(event->name);
	struct unfinished_launches *row;

	if (settles ? !*pending : !launch_lacks_work(event))
		return;
	row = tally_row(&report->unfinished.rows, &event->thread->index,
			sizeof(event->thread->index));
	if (settles) {
		*pending -= row->count > 0;
		row->count = 0;
	} else if (!row->count++) {
		++*pending;
		row->thread = event->thread;
		row->name = event->name;
		row->node = ranges_node_of(&report->ranges, event->context);
		row->start_ns = event->start_ns;
	}
}

void unfinished_finish(struct report *report)
{
	struct unfinished *unfinished = &report->unfinished;
	size_t kept = 0;

	vector_for_each(row, &unfinished->rows)
		if (row->count) {
			row->pending_ns = earlier(report->end_ns, row->thread->process->end_ns) -
					  row->start_ns;
			unfinished->rows.items[kept++] = *row;
		}
	unfinished->rows.count = kept;
	sort_by_weight(&unfinished->rows);
}

void unfinished_clear(struct unfinished *unfinished)
{
	tally_free(&unfinished->rows);
	free(unfinished->threads_pending);
}
