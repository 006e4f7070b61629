"""How a call into the core is run: its threads, its verbose output and its progress bar."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from ._arguments import optional_count

BAR_DELAY_SECONDS = 2.0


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

            layout = "{l_bar}{bar}| {elapsed}"
            self._bar = tqdm(desc=self._label, total=1.0, leave=False, bar_format=layout, miniters=0)
        if self._bar is not None:
            self._bar.update(min(share, 1.0) - self._bar.n)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    """Whether this is a terminal or a notebook."""
    return "ipykernel.zmqshell" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _thread_allowance() -> int | None:
    """joblib, Dask and Ray tell each worker its share of the cores through this variable."""
    allowance = os.environ.get("OMP_NUM_THREADS", "")
    return int(allowance) or None if allowance.isdecimal() else None
