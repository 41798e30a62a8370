"""A worker runs both stages as Faust agents. Each message is handled at least once, in partition order."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tenacity
from aiokafka.errors import KafkaError
from faust.types import TP, EventT, StreamT

from gridtally.ledger.books import Books
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.faust_app import MAX_BUFFERED_MESSAGES, ConsumerApp, quieten_libraries
from gridtally.streams.group import is_next
from gridtally.streams.retention import set_retention
from gridtally.streams.stages import (
    ARRIVED_HEADER,
    COPY_OF_HEADER,
    Booker,
    Handled,
    ReceivedMessage,
    check_messages,
)
from gridtally.streams.topics import Topic, ensure_topics, full_name, usage_topics
from gridtally.telemetry.readiness import readiness
from gridtally_probe.errors import UnavailableError
from gridtally_probe.kafka import site_of_topic

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.04
IDLE_SECONDS = 0.5
"""When no message has come for this long, a stage finishes what it has put off."""
MAX_BACKOFF_SECONDS = 10
STOP_SECONDS = 20
NEW_TOPIC_SECONDS = 2

T = TypeVar("T")
Stage = Callable[[Sequence[ReceivedMessage]], Awaitable[Handled]]


def run_worker(books: Books, kafka: KafkaSettings) -> None:
    """Returns after SIGTERM or SIGINT. Passing faults are retried for ever; any other is raised."""
    quieten_libraries()
    booker = Booker(books, kafka)
    stages: dict[Topic, Stage] = {
        "usage": _in_own_thread(functools.partial(check_messages, books, kafka)),
        "charges": _in_own_thread(booker),
    }
    asyncio.run(_work(kafka, stages))
    if booker.has_put_off:  # These batches will come again, but would then get the receipts of repeats.
        with contextlib.suppress(UnavailableError):
            booker([])


def _in_own_thread(work: Callable[[Sequence[ReceivedMessage]], Handled]) -> Stage:
    """Each thread keeps the memory of the largest batch that it has had, so a stage stays in one."""
    thread = ThreadPoolExecutor(1)
    return lambda messages: asyncio.wrap_future(thread.submit(work, messages))


async def _work(kafka: KafkaSettings, stages: dict[Topic, Stage]) -> None:
    stop = asyncio.Event()

    def begin_to_stop() -> None:
        readiness.stopping()
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, begin_to_stop)

    async def run_session() -> None:
        await asyncio.to_thread(ensure_topics, kafka)
        await asyncio.to_thread(set_retention, kafka)
        await _ConsumerSession(kafka, stages, await asyncio.to_thread(usage_topics, kafka)).run(stop)

    with contextlib.suppress(UnavailableError):  # Raised only once told to stop.
        while not stop.is_set():
            await _retry_until_stopped(run_session, stop)


class _ConsumerSession:
    """A session runs one Faust app from joining the group to leaving it. The next resumes at its commits.

    It ends when a site's topic comes or goes. A new topic is read from its beginning.
    """

    def __init__(self, kafka: KafkaSettings, stages: dict[Topic, Stage], usage: list[str]) -> None:
        self._kafka = kafka
        self._usage = usage
        self._ending = asyncio.Event()
        self._error: BaseException | None = None
        self._busy: list[asyncio.Lock] = []
        self._done_until: dict[TP, int] = {}
        self._app = ConsumerApp(kafka)
        self._add_agent("rater", usage, stages["usage"])
        self._add_agent("ledger", [full_name(kafka, "charges")], stages["charges"])

    async def run(self, stop: asyncio.Event) -> None:
        topics_changed = asyncio.ensure_future(self._wait_for_other_topics())
        starting = asyncio.ensure_future(self._app.start())
        while not (stop.is_set() or self._error or topics_changed.done()):
            await _sleep(0.25, stop)
            self._error = self._error or self._app.crash_reason
            if starting.done():
                self._error = self._error or starting.exception()
        if not topics_changed.cancel():
            self._error = self._error or topics_changed.exception()
        await self._end(starting)
        if isinstance(self._error, KafkaError | TimeoutError):
            raise UnavailableError(f"Kafka at {self._kafka.bootstrap}: {self._error!r}") from self._error
        if self._error:
            raise self._error

    async def _wait_for_other_topics(self) -> None:
        while True:
            await asyncio.sleep(NEW_TOPIC_SECONDS)
            with contextlib.suppress(UnavailableError):  # The agents report a lost broker.
                if await asyncio.to_thread(usage_topics, self._kafka) != self._usage:
                    return

    async def _end(self, starting: asyncio.Future[None]) -> None:
        """Finishes the current work, commits it and leaves the group."""
        watchdog = threading.Timer(STOP_SECONDS, self._exit_at_once)
        watchdog.daemon = True
        watchdog.start()
        self._ending.set()
        for lock in self._busy:
            await lock.acquire()
        starting.cancel()
        await self._app.stop()
        watchdog.cancel()

    def _exit_at_once(self) -> None:
        """A half-stopped app could keep its partitions. Whatever is not committed is delivered again."""
        log.error("Not stopped after %s s; exiting", STOP_SECONDS, exc_info=self._error)
        os._exit(os.EX_TEMPFAIL)

    def _add_agent(self, name: str, topics: list[str], stage: Stage) -> None:
        busy = asyncio.Lock()
        self._busy.append(busy)
        taken: list[EventT[bytes]] = []

        async def handle(stream: StreamT[Any], events: list[EventT[bytes]]) -> None:
            async with busy:
                try:
                    await self._process(stream, events, stage, taken)
                except Exception as error:
                    # Faust must not see it: it would restart the agent past these messages.
                    if not (self._ending.is_set() and isinstance(error, UnavailableError)):
                        self._error = self._error or error
                    self._ending.set()

        async def finish_when_idle(stream: StreamT[Any], has_news: asyncio.Event) -> None:
            await _sleep(IDLE_SECONDS, has_news)
            if not has_news.is_set():
                await handle(stream, [])

        async def agent(stream: StreamT[Any]) -> None:
            has_news = asyncio.Event()
            async for events in stream.noack_take(MAX_BUFFERED_MESSAGES, within=GATHER_SECONDS):  # type: ignore[attr-defined]
                has_news.set()
                if self._ending.is_set():
                    continue
                await handle(stream, events)
                if taken:
                    has_news = asyncio.Event()
                    self._app.add_future(finish_when_idle(stream, has_news))

        self._app.agent(self._app.topic(*topics), name=name)(agent)

    async def _process(
        self, stream: StreamT[Any], events: list[EventT[bytes]], stage: Stage, taken: list[EventT[bytes]]
    ) -> None:
        """`taken` keeps the events that wait for their effects to be durable."""
        await self._check_order(events)
        while not self._ending.is_set():
            messages = [_received_message(self._kafka, event) for event in events]
            count, is_durable = await _retry_until_stopped(functools.partial(stage, messages), self._ending)
            for event in events[:count]:
                event.value = event.message.value = None
                taken.append(event)
            del events[:count]
            while is_durable and taken:
                await stream.ack(taken.pop(0))
            if not events:
                return

    async def _check_order(self, events: Sequence[EventT[bytes]]) -> None:
        """Faust drops fetched messages in a rebalance. An acknowledgement must never cover one of them.

        `_done_until` moves before the work is done, which is safe because a failure ends the session.
        """
        for event in events:
            tp, offset = event.message.tp, event.message.offset
            done_until = self._done_until.get(tp, 0)
            if offset > done_until:
                ask = functools.partial(asyncio.to_thread, is_next, self._kafka, *tp, offset, done_until)
                if not await _retry_until_stopped(ask, self._ending):
                    place = _received_message(self._kafka, event).place
                    raise UnavailableError(f"a rebalance dropped messages before {place}")
            self._done_until[tp] = max(done_until, offset + 1)


def _received_message(kafka: KafkaSettings, event: EventT[bytes]) -> ReceivedMessage:
    message = event.message
    place = f"{message.topic}, partition {message.partition}, offset {message.offset}"
    if message.topic != full_name(kafka, "charges"):
        arrived_ms = round(max(message.timestamp or 0, 0) * 1000)
        return ReceivedMessage(
            message.value or b"", place, arrived_ms, site_of_topic(kafka.prefix, message.topic)
        )
    headers = dict(message.headers or ())
    stamp = headers.get(ARRIVED_HEADER) or b""
    entered_ms = int(stamp) if stamp.isdigit() and len(stamp) < 16 else None
    return ReceivedMessage(message.value or b"", place, entered_ms, is_copy=COPY_OF_HEADER in headers)


async def _retry_until_stopped(attempt: Callable[[], Awaitable[T]], stop: asyncio.Event) -> T:
    """Repeats after each UnavailableError, with back-off, until `stop` is set."""

    def warn(state: tenacity.RetryCallState) -> None:
        assert state.outcome
        log.warning("%s; trying again in %.1f s", state.outcome.exception(), state.upcoming_sleep)

    async def unless_stopped() -> T:
        if stop.is_set():
            raise UnavailableError("stopping")
        return await attempt()

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(UnavailableError),
        wait=tenacity.wait_random_exponential(0.25, MAX_BACKOFF_SECONDS, min=0.1),
        stop=lambda _: stop.is_set(),
        sleep=lambda seconds: _sleep(seconds, stop),
        before_sleep=warn,
        reraise=True,
    )
    return await retrying(unless_stopped)


async def _sleep(seconds: float, unless: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(unless.wait(), seconds)
