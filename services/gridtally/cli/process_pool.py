"""Lets a command do long work on embedded books in several processes, as workers do in streaming mode."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import TypeVar

from gridtally.api.client import R
from gridtally.api.service import Service
from gridtally.cli.installation import ServiceOpener
from gridtally.settings import Settings
from gridtally_probe.errors import GridtallyError

PROCESSES = 2
"""More would not help: they share SQLite's one write lock, and every one adds to the command's memory."""

Task = TypeVar("Task")


class ProcessPool:
    def __init__(self, opener: ServiceOpener, home: Path) -> None:
        self._opener, self._home = opener, home
        # The processes are spawned, because an SQLite connection must not be shared with a forked child.
        self._processes = [
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _tie_to_parent)
            for _ in range(PROCESSES)
        ]

    def map(
        self, work: Callable[[Service, Task], Iterable[R]], tasks: Iterable[Task], answer_type: type[R]
    ) -> Iterator[R]:
        """Yields the answers in the order of the tasks. It takes only a few tasks ahead.

        The processes take turns, so that a caller can give each of them tasks that are alike.
        """
        started: deque[Future[list[bytes]]] = deque()
        try:
            for task, process in zip(tasks, cycle(self._processes)):
                started.append(process.submit(_work_on, self._opener, self._home, work, task))
                if len(started) > 2 * PROCESSES:
                    yield from map(answer_type.FromString, started.popleft().result())
            for future in started:
                yield from map(answer_type.FromString, future.result())
        except BrokenProcessPool:
            raise GridtallyError(
                "a process of this command was killed, perhaps for lack of memory. Run the same command again"
            ) from None

    def close(self) -> None:
        for process in self._processes:
            process.shutdown(cancel_futures=True)


def _tie_to_parent() -> None:
    """Leaves Ctrl-C to the parent process, and exits if the parent is killed."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@cache
def _service(opener: ServiceOpener, home: Path) -> Service:
    # A task makes very many small objects in no cycle, which the collector would scan again and again.
    gc.set_threshold(1_000_000)
    return opener(home, Settings())


def _work_on(
    opener: ServiceOpener, home: Path, work: Callable[[Service, Task], Iterable[R]], task: Task
) -> list[bytes]:
    return [answer.SerializeToString() for answer in work(_service(opener, home), task)]
