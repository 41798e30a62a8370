"""Sends feeds from the server, on a schedule.

There is no log of changes. So every round compares a checksum of each period's totals with the one from when
the period was last sent, reads the periods that differ, and sends what the receiver has not had. A period is
a UTC day of job ends, or a month for summaries and tables.
"""

import logging
from collections.abc import Iterator

import msgspec
from more_itertools import chunked

from gridtally.api.client import Client
from gridtally.atomic_files import whole_file
from gridtally.exchange.feeds.outgoing.destinations import existing_folder, open_destination
from gridtally.exchange.feeds.outgoing.feed import Feed, month_dates
from gridtally.exchange.feeds.outgoing.formats import FORMATS, SUMMARIES, TABLES
from gridtally.exchange.feeds.rules import Style, digest
from gridtally.exchange.feeds.service.export import DAY_SECONDS
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.books import Books
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc
from gridtally.values.days import day_date, day_number, day_text, month_text
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.wire.query_pb2 import Selection

FEED_STATE = "feed_state"
FEED_SENT = "feed_sent"
FORMAT = 1
LEASE_SECONDS = 600
RETRY_SECONDS = 300

log = logging.getLogger(__name__)


class ScheduleState(msgspec.Struct):
    first_day: int
    format_version: int = FORMAT
    due_time: int = 0
    """The next round starts at this time. During a round, another server may take over at this time."""
    marks: dict[str, str] = {}
    """This maps every period to the checksum of its totals when it was last sent."""
    reread: str = ""
    """This old period was read last. Old periods are reread in turn, for changes that totals do not show."""


class SentMessage(msgspec.Struct):
    """Records what one sent message contained."""

    digests: dict[str, str]
    """This maps the digest of every record's id to the digest of its content."""
    format_version: int = FORMAT


class _TakenOverError(Exception):
    """Another server has taken over this round."""


class Schedule:
    def __init__(self, books: Books, client: Client, settings: FeedSettings, name: str) -> None:
        self.books, self.client, self.settings, self.name = books, client, settings, name
        self._target = settings.send[name]
        self._key = f"{name}/{self._target.format}"

    def send_if_due(self) -> None:
        now = self.books.now()
        self._doc = self.books.store.get(FEED_STATE, [self._key]).get(self._key, Doc(self._key, b""))
        first = day_number(day_date(now // DAY_SECONDS).replace(day=1))
        body = self._doc.body
        self._state = msgspec.json.decode(body, type=ScheduleState) if body else ScheduleState(first)
        if self._state.format_version != FORMAT:
            raise InputError("what was sent is noted in the format of a later Gridtally")
        if now < self._state.due_time <= now + max(self._target.every_seconds, LEASE_SECONDS):
            return
        try:
            self._save(LEASE_SECONDS)
            pause = min(RETRY_SECONDS, self._target.every_seconds)
            try:
                self._round(now // DAY_SECONDS)
                pause = self._target.every_seconds
            except OSError as error:
                raise UnavailableError(
                    f"{error.filename or self._target.folder}: {error.strerror}"
                ) from error
            finally:
                self._save(pause)
        except _TakenOverError:
            return

    def _save(self, due_in: int) -> None:
        self._state.due_time = self.books.now() + due_in
        store, body = self.books.store, msgspec.json.encode(self._state)
        if store.put(FEED_STATE, [self._doc._replace(body=body)]):
            raise _TakenOverError
        written = store.get(FEED_STATE, [self._key])[self._key]
        if written.body != body:
            raise _TakenOverError
        self._doc = written

    def _period(self, day: int) -> str:
        return month_text(day) if self._target.format in (*SUMMARIES, *TABLES) else day_text(day)

    def _round(self, today: int) -> None:
        target, state = self._target, self._state
        first = day_number(target.since) if target.since else state.first_day
        checksums = self._checksums(first, today)  # Read first, so later changes show next round.
        known = sorted(
            period
            for period in {*checksums, *state.marks}
            if self._period(first) <= period <= self._period(today)
        )
        due = {period for period in known if checksums.get(period, "") != state.marks.get(period)}
        due |= {self._period(day) for day in (today - 1, today)} & {*known}
        if old := [period for period in known if period not in due]:
            state.reread = next((period for period in old if period > state.reread), old[0])
            due.add(state.reread)
        style = Style(self.settings, target.withhold_users, target.probe_name)
        for period in sorted(due):
            selection = Selection(sites=target.sites, clusters=target.clusters, projects=target.projects)
            selection.from_date, selection.to_date = (
                month_dates(period) if len(period) == 7 else (period, period)
            )
            self._send(Feed(self.client, target.format, selection, style, is_sent=True), period)
            state.marks[period] = checksums.get(period, "")
            self._save(LEASE_SECONDS)
        for warning in style.warnings():
            log.warning("feed %s: %s", self.name, warning)

    def _checksums(self, first: int, last: int) -> dict[str, str]:
        target, policy = self._target, self.books.policy()
        rules = [(site.rules, site.hardware) for site in policy.sites.values()]
        basis = digest(self.settings, rules, policy.registry.hosts, policy.registry.hardware)
        # A monthly row replaces the one before it, so it starts with its month, whatever the first day.
        first = day_number(day_date(first).replace(day=1)) if len(self._period(first)) == 7 else first
        scope = Scope(target.sites, target.clusters, target.projects, first_day=first - 1, last_day=last + 1)
        sums: dict[str, int] = {}
        for key, totals in self.books.store.totals(scope, ["day", "site", "cluster", "project"]).items():
            # A site's day overlaps the UTC days on either side of it.
            day, *_ = key
            for period in {self._period(int(day) + step) for step in (-1, 0, 1)}:
                sums[period] = sums.get(period, 0) + int(digest(key, totals), 16)
        return {period: digest(basis, total)[:16] for period, total in sums.items()}

    def _send(self, feed: Feed, period: str) -> None:
        if feed.kind in TABLES:
            path = existing_folder(self._target.folder or "") / f"{self.name}-{period}.{feed.kind}"
            with whole_file(path) as stream:
                feed.write(stream)
            return
        tag, messages = f"{self._key}/{period}", 0
        sent_before: dict[str, str] = {}
        for doc in self.books.store.scan(FEED_SENT, [tag]):
            sent_before |= msgspec.json.decode(doc.body, type=SentMessage).digests
            messages += 1
        destination = open_destination(feed.kind, self._target, feed.style)
        changed = (
            (key, text) for key, text in _identified(feed) if sent_before.pop(key, None) != digest(text)[:16]
        )
        for chunk in chunked(changed, FORMATS[feed.kind].message_records):
            self._save(LEASE_SECONDS)
            destination.send([record for _, record in chunk])
            # Noted after it is sent: a crash in between repeats one message, and skips none.
            sent = SentMessage({name: digest(record)[:16] for name, record in chunk})
            self.books.store.put(FEED_SENT, [Doc(f"{tag}/{messages:08}", msgspec.json.encode(sent), tag)])
            messages += 1
            log.info("feed %s: sent %d records of %s", self.name, len(chunk), period)
        if sent_before and feed.kind not in SUMMARIES:
            remark = f"sent for {period} and since taken out of it, which a job feed cannot withdraw"
            feed.style.notes[remark] = len(sent_before)


def _identified(feed: Feed) -> Iterator[tuple[str, bytes]]:
    """Yields every record, with a digest of the id by which its receiver knows it."""
    if job_record := FORMATS[feed.kind].job_record:
        return ((digest(job.id)[:20], job_record(job, feed.style)) for job in feed.jobs())
    return ((digest(identity)[:20], record) for identity, record in feed.summary().items())
