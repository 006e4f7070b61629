"""How a call into the core is run: its threads, its verbose output and its progress bar."""

import functools
import os
import re
import sys
import time
from contextlib import suppress
from typing import Any

from ._arguments import optional_count
from ._core import MAX_THREADS

BAR_DELAY_SECONDS = 2.0
ALLOWANCE = "OMP_NUM_THREADS"
# What a stream raises if it is None or lacks the method, if it is closed, and if it is broken.
STREAM_ERRORS = (AttributeError, ValueError, OSError)


class Job:
    """Read by the core, which calls `progress` while it works. Use it as a context manager."""

    def __init__(
        self, label: str, n_threads: int | None = None, *, verbose: bool = False, progress: bool | None = None
    ) -> None:
        self.n_threads = optional_count("n_threads", n_threads) if n_threads is not None else _thread_allowance()
        self.log = print if verbose else None
        self._label = label
        self._wanted = _is_watched() and not verbose if progress is None else progress
        self._show_from = time.monotonic() + (0.0 if progress else BAR_DELAY_SECONDS)
        self._bar: Any = None

    def progress(self, share: float) -> None:
        if self._bar is None and self._wanted and time.monotonic() >= self._show_from:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                desc=self._label,
                total=1.0,
                leave=False,
                bar_format="{l_bar}{bar}| {elapsed}",
                miniters=0,
                file=_ForgivingStream(sys.stderr),
                dynamic_ncols=True,  # Or else tqdm measures only sys.stderr itself.
            )
        if self._bar is not None:
            self._bar.update(min(share, 1.0) - self._bar.n)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()


class _ForgivingStream:
    """Drops what a stream cannot take: a bar that cannot be shown is no reason to lose a fit."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with suppress(*STREAM_ERRORS):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(*STREAM_ERRORS):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _is_watched() -> bool:
    """Whether this is a terminal or a notebook."""
    if "ipykernel.zmqshell" in sys.modules:
        return True
    try:
        return sys.stderr.isatty()
    except STREAM_ERRORS:
        return False


def _thread_allowance() -> int | None:
    """joblib, Dask and Ray tell each worker its share of the cores through OpenMP's variable.

    It lists a positive count for each level of nesting, outermost first. A count that cannot be used is ignored.
    """
    outermost = os.environ.get(ALLOWANCE, "").partition(",")[0]
    digits = re.fullmatch(r"\s*\+?0*([0-9]{1,9})\s*", outermost)
    if digits is None or _allowance_is_for_dask_workers():
        return None
    count = int(digits[1])
    return count if 1 <= count <= MAX_THREADS else None


def _allowance_is_for_dask_workers() -> bool:
    """Whether the variable is here only because a Dask cluster was started from this process.

    For its workers to inherit, Dask adds to this process's environment those of its `pre-spawn-environ` that are
    not set yet, and never removes them. Its only trace is their order, which `os.environ` keeps: a variable that
    the user had set comes before the first of Dask's.
    """
    if "distributed" not in sys.modules or _allowance_is_inherited():
        return False
    added = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    if os.environ.get(ALLOWANCE) != str(added.get(ALLOWANCE)):
        return False
    first = next(name for name, value in added.items() if value is not None)
    names = list(os.environ)
    return first in names and names.index(first) < names.index(ALLOWANCE)


def _allowance_is_inherited() -> bool:
    """Whether this is a worker, which may have been forked, or a program that was started with the variable set."""
    import multiprocessing

    return multiprocessing.parent_process() is not None or _started_with_allowance()


@functools.cache
def _started_with_allowance() -> bool:
    import psutil  # It comes with Dask's `distributed`.

    # Windows keeps no copy of the environment that a process started with.
    return sys.platform != "win32" and ALLOWANCE in psutil.Process().environ()
