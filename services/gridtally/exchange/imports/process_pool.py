"""Works on a large import in several processes, as workers do in streaming mode."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path

from google.protobuf.message import Message
from more_itertools import chunked

from gridtally.api.client import R
from gridtally.api.service import Service
from gridtally.cli.installation import ServiceOpener
from gridtally.exchange.imports import duplicates
from gridtally.exchange.imports.duplicate_check import duplicates_request
from gridtally.ledger.context import Caller
from gridtally.ledger.intake import stages
from gridtally.settings import Settings
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.ingest_pb2 import FindTwinsResponse, Receipt
from gridtally_probe.wire.usage_pb2 import UsageBatch

PROCESSES = 2
"""More would not help: they share SQLite's one write lock, and every one adds to the import's memory."""
BATCHES_PER_TRANSACTION = 5


Work = Callable[[Service, list[UsageBatch]], Iterable[Message]]


def book(service: Service, batches: list[UsageBatch]) -> Iterable[Receipt]:
    return stages.book(service.books, batches)


def find_duplicates(service: Service, batches: list[UsageBatch]) -> Iterable[FindTwinsResponse]:
    context = service.context_for(Caller("import", "operator"))
    return [duplicates.find_duplicates(context, duplicates_request(batch)) for batch in batches]


class ProcessPool:
    def __init__(self, opener: ServiceOpener, home: Path) -> None:
        self._opener, self._home = opener, home
        # The processes are spawned, because an SQLite connection must not be shared with a forked child.
        self._pool = ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn"), _tie_to_parent)

    def map(self, work: Work, batches: Iterable[UsageBatch], answer_type: type[R]) -> Iterator[R]:
        """Yields each batch's answer. The order in which batches are done does not affect the books."""
        started: deque[Future[list[bytes]]] = deque()
        try:
            for group in chunked((batch.SerializeToString() for batch in batches), BATCHES_PER_TRANSACTION):
                started.append(self._pool.submit(_work_on, self._opener, self._home, work, group))
                if len(started) > 2 * PROCESSES:
                    yield from map(answer_type.FromString, started.popleft().result())
            for task in started:
                yield from map(answer_type.FromString, task.result())
        except BrokenProcessPool:
            raise GridtallyError(
                "a process of this import was killed, perhaps for lack of memory. Import the same files again"
            ) from None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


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
    return opener(home, Settings())


def _work_on(opener: ServiceOpener, home: Path, work: Work, contents: list[bytes]) -> list[bytes]:
    batches = [UsageBatch.FromString(content) for content in contents]
    return [answer.SerializeToString() for answer in work(_service(opener, home), batches)]
