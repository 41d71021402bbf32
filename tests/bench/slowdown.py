"""How much a real job is slowed while it makes 2,000 ranges a second, and afterwards.

A machine's speed drifts by more than the effect, so the job takes turns with an untraced twin, a
few steps each, on one core. Their ratio drifts too, by a percent or two within a minute, so tracer
attaches and detaches many times, and each capture is set against the pauses on both sides of it.
"""

import statistics
import time
from contextlib import contextmanager

from harness import Row, framework_job, median_interval, percent_interval, recording

ORDER = 50
RANGES_PER_SECOND = 2000
CAPTURES = 80
PHASE_SECONDS = 0.5
WINDOW_SECONDS = 0.005


def fit_work(name):
    """How much work a step must have for the rate, and how many ranges it has."""
    work, steps = 256, 20
    with framework_job(name) as job:
        job.ask(f"resize {work}")
        job.ask(f"steps {steps}")
        with recording("--pid", job.pid) as run:
            job.ask(f"steps {steps}")
        ranges = run.ranges() / steps
        for _ in range(6):
            job.ask(f"resize {work}")
            seconds = statistics.median(job.ask("steps 1")[0] for _ in range(steps))
            work = max(1, round(work * ranges / RANGES_PER_SECOND / seconds))
    return work, ranges


class Twins:
    def __init__(self, job, twin, work, steps):
        self.job, self.twin, self.request = job, twin, f"steps {steps}"
        self.step_seconds = []
        for each in job, twin:
            each.ask(f"resize {work}")
        self.ratio()

    def ratio(self):
        """Of the job's time to the twin's, in one phase."""
        ratios, end = [], time.monotonic() + PHASE_SECONDS
        while time.monotonic() < end:
            self.step_seconds += self.job.ask(self.request)
            ratios.append(self.step_seconds[-1] / self.twin.ask(self.request)[0])
        return statistics.median(ratios)

    def slowdown(self, tracing, count=CAPTURES):
        """While the context that tracing() makes is entered."""
        percents, before = [], self.ratio()
        for _ in range(count):
            with tracing():
                during = self.ratio()
            after = self.ratio()
            percents.append(100 * (2 * during / (before + after) - 1))
            before = after
        return median_interval(percents)


@contextmanager
def profiling(job):
    job.ask("profile 1")
    yield
    job.ask("profile 0")


@contextmanager
def capturing(twins, ranges, *options):
    steps_before = len(twins.step_seconds)
    with recording("--pid", twins.job.pid, *options) as run:
        yield
    if run.ranges() < ranges * (len(twins.step_seconds) - steps_before) / 2:
        raise RuntimeError(f"the job was not recorded: {run.messages}")


def traced_row(twins, what, ranges, *options):
    twins.step_seconds.clear()
    slowdown = twins.slowdown(lambda: capturing(twins, ranges, *options))
    rate = ranges / statistics.median(twins.step_seconds)
    # A machine that has slowed down since fit_work() must not make the target easier.
    _, least, most = (each * max(1, RANGES_PER_SECOND / rate) for each in slowdown)
    what = f"slowdown of {what}, at {rate:,.0f} ranges/s"
    row = Row(what, percent_interval(*slowdown), target="< 1% at 2,000")
    # Tracing cannot speed a job up, so an interval below zero shows only that the machine drifted.
    row.is_met, row.is_unclear = most < 1, least < 1 <= most or most < 0
    return row, slowdown[0]


def framework_rows(name):
    work, ranges = fit_work(name)
    steps = max(1, round(WINDOW_SECONDS * RANGES_PER_SECOND / ranges))
    with framework_job(name) as job, framework_job(name) as twin:
        twins = Twins(job, twin, work, steps)
        before = [twins.ratio() for _ in range(CAPTURES // 4)]
        traced = [traced_row(twins, f"{name} through BPF", ranges)]
        after = median_interval(100 * (twins.ratio() / each - 1) for each in before)
        to_agent = "--nvtx", "agent", "--inject"
        traced += [traced_row(twins, f"{name} through the agent", ranges, *to_agent)]
        peer = twins.slowdown(lambda: profiling(job), 5) if name == "PyTorch" else None
    for row, percent in traced:
        if peer:
            row.peer = f"{percent_interval(*peer)}, `torch.profiler`"
            row.ratio = percent / peer[0]
        yield row
    yield Row(
        f"slowdown of {name} after BPF has detached",
        percent_interval(*after),
        target="none measurable",
        is_met=after[1] <= 0,
    )


def rows():
    for name in "DALI", "PyTorch":
        yield from framework_rows(name)
