"""Whether tracer keeps up with a thread for several seconds, all the way into a recording."""

import statistics
import time

from harness import BENCH, WITH_AGENT, Job, Row, duration, rate, recording

ORDER = 40
RUNS = 3
SECONDS = 3
AGENT_RATE = 5_000_000
HIGHEST_PACE = 9_000_000
PACE_STEP = 500_000


def sustain(environment, pace):
    """Ranges a second, how many records were lost, and tracer's CPU seconds for each range."""
    with (
        Job(BENCH / "ranges", env=environment) as job,
        recording("--pid", job.pid, may_lose=True) as run,
    ):
        began, cpu_before = time.perf_counter(), run.cpu_seconds()
        (count,) = job.ask(f"sustain {SECONDS} {pace}")
        elapsed = time.perf_counter() - began
        run.await_drained()
        cpu_seconds = run.cpu_seconds() - cpu_before
    if not run.lost() and run.ranges() != count:
        raise RuntimeError(f"the job made {count} ranges, but: {run.messages}")
    return count / elapsed, run.lost(), cpu_seconds / run.ranges()


def source_rows(source, target, least_rate, environment):
    pace = int(least_rate * 1.01)
    rates, losses, costs = zip(*(sustain(environment, pace) for _ in range(RUNS)))
    achieved = statistics.median(rates)
    yield Row(
        f"ranges sustained through {source}",
        f"{rate(achieved)}, {sum(losses):,} lost",
        target=f"{target}, 0 lost",
        is_met=achieved >= least_rate and not any(losses),
    )
    yield Row("tracer's own work for each", duration(statistics.median(costs)))


def lossless_row():
    """This says by how much the target is met or missed."""
    for pace in range(HIGHEST_PACE, 0, -PACE_STEP):
        runs = (sustain(WITH_AGENT, pace) for _ in range(RUNS))
        if all(not lost and achieved > pace * 0.98 for achieved, lost, _ in runs):
            return Row(
                "the highest rate through the agent that lost nothing", rate(pace)
            )
    raise RuntimeError("every rate lost records")


def rows():
    yield from source_rows("the agent", "5 million/s", AGENT_RATE, WITH_AGENT)
    yield lossless_row()
    yield from source_rows("BPF", "one thread flat out", 0, {})
