"""What a range costs a thread when BPF records it."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from harness import BENCH, Job, Row, duration, framework_job, medians, recording

ORDER = 10
RUNS = 201
BURST = 4000
LIBEMPTY = BENCH / "libempty.so"
PRINT_CALLS = f"""
    uprobe:{LIBEMPTY}:empty_push {{ printf("%llu %d B %s\\n", nsecs, tid, str(arg0)); }}
    uprobe:{LIBEMPTY}:empty_pop {{ printf("%llu %d E\\n", nsecs, tid); }}"""


def burst(job, measure):
    return lambda: job.ask(f"{measure} {BURST}")[0]


def added(probed, plain, measure):
    return lambda: burst(probed, measure)() - burst(plain, measure)()


def empty_probes(job):
    return Job(BENCH / "empty-probes", LIBEMPTY, str(job.pid))


@contextmanager
def bpftrace(job):
    """A measure of what the job's calls cost with bpftrace printing them to a file."""
    command = ["bpftrace", "-B", "line", "-p", str(job.pid), "-e", PRINT_CALLS]
    room = os.environ | {"BPFTRACE_PERF_RB_PAGES": "1024"}  # for a whole burst
    printed = Path("bpftrace.txt")
    with (
        printed.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=room) as peer,
    ):

        def measure():
            seconds, known_bytes = burst(job, "empties")(), -1
            while known_bytes != (known_bytes := printed.stat().st_size):
                time.sleep(0.01)
            return seconds

        try:
            while " E\n" not in printed.read_text():
                if peer.poll() is not None:
                    raise RuntimeError(f"bpftrace did not start: {printed.read_text()}")
                job.ask("empties 1")
                time.sleep(0.05)
            yield measure
        finally:
            peer.send_signal(signal.SIGINT)
    if "Lost " in printed.read_text():
        raise RuntimeError("bpftrace lost events, so it did less work than tracer")


def against_floor(what, seconds, floor):
    peer, ratio = f"{duration(floor)}, two empty uprobes", seconds / floor
    return Row(what, duration(seconds), peer, ratio, "≤ 1.3", ratio <= 1.3)


def loop_rows():
    with Job(BENCH / "ranges") as job, recording("--pid", job.pid):
        with empty_probes(job):
            costs = medians(burst(job, "ranges"), burst(job, "empties"), runs=RUNS)
        yield against_floor("a range through BPF", *costs)
        with bpftrace(job) as printing:
            ours, theirs = medians(burst(job, "ranges"), printing, runs=11)
    peer, ratio = f"{duration(theirs)}, bpftrace", ours / theirs
    yield Row("a range through BPF", duration(ours), peer, ratio, "≤ 0.2", ratio <= 0.2)


def framework_row(name):
    with (
        framework_job(name) as probed,
        framework_job(name) as plain,
        recording("--pid", probed.pid),
        empty_probes(probed),
    ):
        measures = [added(probed, plain, each) for each in ("ranges", "empties")]
        costs = medians(*measures, runs=RUNS)
    return against_floor(f"a range through BPF, on {name}'s pads", *costs)


def rows():
    yield from loop_rows()
    yield from map(framework_row, ["DALI", "PyTorch"])
