"""A bar on standard error, drawn by a thread so that it also shows during one long step."""

import threading
import time
from typing import Self

AFTER_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


class ProgressBar:
    def __init__(self, label: str) -> None:
        self._label, self._counts = label, (0, 0)
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)

    def report(self, done: int, total: int) -> None:
        self._counts = done, total

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    def _draw(self) -> None:
        began = time.monotonic()
        if self._finished.wait(AFTER_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn

        columns = (self._label, BarColumn(), TaskProgressColumn(), "{task.description}")
        with Progress(
            *columns,
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task("", total=None)
            while not self._finished.is_set():
                done, total = self._counts
                elapsed = f"{time.monotonic() - began:.0f} s"
                bar.update(
                    task, completed=done, total=total or None, description=elapsed, refresh=True
                )
                self._finished.wait(_REDRAW_SECONDS)
