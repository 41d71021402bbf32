"""What a range costs a thread when the agent is its NVTX tool."""

from functools import partial

from harness import BENCH, WITH_AGENT, Job, Row, duration, medians, recording

ORDER = 20
RUNS = 101
# It fits in the channel, so no range is dropped, which would be cheaper.
BURST = 200_000


def burst_seconds(job, run, threads):
    run.await_drained()
    return job.ask(f"ranges {BURST} {threads}")[0]


def against_clock(what, seconds, clock, limit):
    peer = f"{duration(clock)}, one `clock_gettime`"
    ratio = seconds / clock
    return Row(what, duration(seconds), peer, ratio, f"≤ {limit}", ratio <= limit)


def rows():
    with Job(BENCH / "ranges", env=WITH_AGENT) as job:

        def clock_seconds():
            return job.ask(f"clocks {BURST}")[0]

        counts = 1, 2, 4, 8
        with recording("--pid", job.pid) as run:
            bursts = [partial(burst_seconds, job, run, count) for count in counts]
            clock, *costs = medians(clock_seconds, *bursts, runs=RUNS)
        for count, seconds in zip(counts, costs):
            threads = f", {count} threads" if count > 1 else ""
            yield against_clock(
                f"a range through the agent{threads}", seconds, clock, 3
            )
        clock, seconds = medians(
            clock_seconds, lambda: job.ask("ranges 5000000")[0], runs=RUNS
        )
        yield against_clock("a range with the agent dormant", seconds, clock, 0.2)
