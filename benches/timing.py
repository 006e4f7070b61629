"""Wall time and peak memory of a call."""

import os
import re
import time
from pathlib import Path


def best_time(call, budget=1.5):
    """The least time of as many calls as fit in `budget` seconds (at least one), and the last result."""
    times = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(call):
    """The peak resident memory of a forked copy of this process that makes the call. Linux only."""
    read, write = os.pipe()
    if (child := os.fork()) == 0:
        try:
            Path("/proc/self/clear_refs").write_text("5")
            call()
            os.write(write, re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1].encode())
        finally:
            os._exit(0)
    os.close(write)
    os.waitpid(child, 0)
    with os.fdopen(read) as kilobytes:
        return int(kilobytes.read()) / 1024
