"""Shares jobs among processes. Results keep their order, so the output is as without them."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from loopledger.ledger.errors import Unavailable

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")
SERIAL_SECONDS = 0.15
_JOBS_AHEAD_A_WORKER = 8


class LocalJob(partial[T]):
    """A job that stays in this process, because it needs the store or is too heavy to send."""


def run_jobs(workers: int, pure_jobs: Iterator[Callable[[], T]]) -> Iterator[T]:
    """The result of each job. Workers are started only once the work has proved slow."""
    due = time.monotonic() + SERIAL_SECONDS
    for job in pure_jobs:
        if workers > 1 and time.monotonic() >= due and not isinstance(job, LocalJob):
            # A fork starts far sooner, and is safe with one thread and no use of the database.
            may_fork = sys.platform == "linux" and threading.active_count() == 1
            yield from run_in_pool(
                workers, chain([job], pure_jobs), "fork" if may_fork else "spawn"
            )
        else:
            yield job()


def run_in_pool(
    workers: int, jobs: Iterable[Callable[[], T]], method: str = "spawn"
) -> Iterator[T]:
    """The result of each job. Both must pickle. Of jobs that come lazily, few are held at once."""
    from concurrent.futures import BrokenExecutor, Future

    if (pool := _pool(workers, method)) is None:
        yield from (job() for job in jobs)
        return
    ahead = len(jobs) if isinstance(jobs, list) else workers * _JOBS_AHEAD_A_WORKER
    pending: deque[Future[T]] = deque()
    try:
        for job in jobs:
            if isinstance(job, LocalJob):
                pending.append(Future())
                pending[-1].set_result(job())
            else:
                pending.append(pool.submit(job))
            while pending and (pending[0].done() or len(pending) > ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise Unavailable(
            "a worker process ended early, perhaps for want of memory. With LOOPLEDGER_WORKERS=1 "
            "none is started"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(workers: int, method: str) -> "Executor | None":
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        return ProcessPoolExecutor(workers, get_context(method), _become_worker)
    except (OSError, NotImplementedError):  # Some sandboxes have no semaphores.
        return None


def _become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    gc.set_threshold(50_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever on a parent that was killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
