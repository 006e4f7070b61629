"""Wall time and peak memory of a call."""

import json
import os
import re
import time
import traceback
from pathlib import Path


def best_time(call, budget=1.5):
    """The least time of as many calls as fit in `budget` seconds (at least one), and the last result."""
    times = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_child(call):
    """The seconds, the peak resident megabytes and the text of the result of a call in a forked process. Linux only."""
    read, write = os.pipe()
    if (child := os.fork()) == 0:
        try:
            Path("/proc/self/clear_refs").write_text("5")
            seconds, result = best_time(call, budget=0.3)
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
            os.write(write, json.dumps([seconds, peak, str(result)[:200]]).encode())
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(write)
    os.waitpid(child, 0)
    with os.fdopen(read) as report:
        return json.load(report)
