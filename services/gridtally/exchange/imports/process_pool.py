"""Charges a large import in several processes, as workers do in streaming mode."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path

from more_itertools import chunked

from gridtally.api.service import Service
from gridtally.cli.installation import ServiceOpener
from gridtally.ledger.intake import stages
from gridtally.settings import Settings
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import UsageBatch

PROCESSES = 2
"""More would not help: they share SQLite's one write lock, and every one adds to the import's memory."""
BATCHES_PER_TRANSACTION = 5


def charge(opener: ServiceOpener, home: Path, batches: Iterable[UsageBatch]) -> Iterator[Receipt]:
    """Yields a batch's receipt once the batch is durable. The order of batches does not affect the result."""
    # The processes are spawned, because an SQLite connection must not be shared with a forked child.
    pool = ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn"), _tie_to_parent)
    started: deque[Future[list[bytes]]] = deque()
    try:
        for group in chunked((batch.SerializeToString() for batch in batches), BATCHES_PER_TRANSACTION):
            started.append(pool.submit(_charge_batches, opener, home, group))
            if len(started) > 2 * PROCESSES:
                yield from map(Receipt.FromString, started.popleft().result())
        for task in started:
            yield from map(Receipt.FromString, task.result())
    except BrokenProcessPool:
        raise GridtallyError(
            "a process of this import was killed, perhaps for lack of memory. Import the same files again"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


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


def _charge_batches(opener: ServiceOpener, home: Path, contents: list[bytes]) -> list[bytes]:
    books = _service(opener, home).books
    batches = [UsageBatch.FromString(content) for content in contents]
    return [receipt.SerializeToString() for receipt in stages.book(books, batches)]
