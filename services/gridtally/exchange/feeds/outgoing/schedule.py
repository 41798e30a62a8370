"""Sends feeds from the server, on a schedule.

There is no log of changes. So every round compares a checksum of each period's totals with the one from when
the period was last sent, reads the periods that differ, and sends what the receiver has not had. A period is
a UTC day of job ends, or a month for summaries and tables.
"""

import logging
from collections import Counter
from datetime import date

import msgspec
from more_itertools import chunked

from gridtally.api.client import Client
from gridtally.atomic_files import whole_file
from gridtally.exchange.feeds.outgoing.destinations import existing_folder, open_destination
from gridtally.exchange.feeds.outgoing.feed import Feed, month_dates
from gridtally.exchange.feeds.outgoing.formats import FORMATS, JOB_RECORDS, SUMMARIES, TABLES
from gridtally.exchange.feeds.outgoing.job_sender import JobSender, restate
from gridtally.exchange.feeds.outgoing.lease import Lease, LeaseRefusedError
from gridtally.exchange.feeds.rules import Style, digest
from gridtally.exchange.feeds.service.export import DAY_SECONDS
from gridtally.exchange.feeds.service.receivers import LEASE_SECONDS, mark_restored
from gridtally.exchange.feeds.service.schedule_state import (
    FEED_SENT,
    FEED_STATES,
    FORMAT,
    UNREAD,
    ScheduleState,
    state_id,
)
from gridtally.exchange.feeds.service.sent_runs import copy_notes, days_to_resend
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.books import Books
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc
from gridtally.values.days import day_date, day_number, day_text, days_of, month_text
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.wire.query_pb2 import Selection

RETRY_SECONDS = 300

log = logging.getLogger(__name__)


class SentMessage(msgspec.Struct):
    """Records what one message of summaries contained. Format 1 also kept these for messages of jobs."""

    digests: dict[str, str]
    """This maps the digest of every record's id to the digest of its content."""
    format_version: int = FORMAT


class _TakenOverError(Exception):
    """Another server has taken over this round."""


class Schedule:
    def __init__(self, books: Books, client: Client, settings: FeedSettings, name: str) -> None:
        self.books, self.client, self.settings, self.name = books, client, settings, name
        self._target = settings.send[name]
        self._key = state_id(name, self._target)
        self._lease: Lease | None = None
        self._month_sums: dict[tuple[int, range], Counter[str]] = {}
        """A round adds up only the months whose stamp has changed since the round before."""

    def send_if_due(self) -> None:
        now = self.books.now()
        self._doc = self.books.store.get(FEED_STATES.name, [self._key]).get(self._key, Doc(self._key, b""))
        first = day_number(day_date(now // DAY_SECONDS).replace(day=1))
        body = self._doc.body
        self._state = FEED_STATES.decode(body) if body else ScheduleState(first)
        if self._state.format_version != FORMAT:
            raise InputError("what was sent is noted in the format of a later Gridtally")
        if now < self._state.due_time <= now + max(self._target.every_seconds, LEASE_SECONDS):
            return
        try:
            self._save(LEASE_SECONDS)
            pause = min(RETRY_SECONDS, self._target.every_seconds)
            try:
                self._round(now // DAY_SECONDS)
                pause, self._state.failure = self._target.every_seconds, ""
            except LeaseRefusedError:
                pause = 0
            except GridtallyError as error:
                self._state.failure = str(error)
                raise
            except OSError as error:
                self._state.failure = f"{error.filename or self._target.folder}: {error.strerror}"
                raise UnavailableError(self._state.failure) from error
            except Exception as error:
                self._state.failure = f"{type(error).__name__}, which the server's log explains"
                raise
            finally:
                self._save(pause)
        except _TakenOverError:
            return

    def _save(self, due_in: int) -> None:
        self._state.due_time = self.books.now() + due_in
        store, body = self.books.store, msgspec.json.encode(self._state)
        if store.put(FEED_STATES.name, [self._doc._replace(body=body)]):
            raise _TakenOverError
        written = store.get(FEED_STATES.name, [self._key])[self._key]
        if written.body != body:
            raise _TakenOverError
        self._doc = written

    def _renew(self) -> None:
        if self._lease:
            self._lease.renew()
        self._save(LEASE_SECONDS)

    def _period(self, day: int) -> str:
        return month_text(day) if self._target.format in (*SUMMARIES, *TABLES) else day_text(day)

    def _round(self, today: int) -> None:
        target = self._target
        style = Style(self.settings, target.withhold_users, target.probe_name)
        if target.format in TABLES:
            self._send_changes(style, today)
            return
        self._destination = open_destination(target.format, target, style)
        receiver = self._destination.receiver
        with Lease(self.client, receiver) as self._lease:
            self._lease.take()
            if target.format in JOB_RECORDS:
                self._follow_address(receiver)
            self._send_changes(style, today)

    def _send_changes(self, style: Style, today: int) -> None:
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
        if state.receiver:
            due |= {*map(day_text, days_to_resend(self.books.store, state.receiver))} & {*known}
        if old := [period for period in known if period not in due]:
            state.reread = next((period for period in old if period > state.reread), old[0])
            due.add(state.reread)
        for period in sorted(due):
            selection = Selection(sites=target.sites, clusters=target.clusters, projects=target.projects)
            selection.from_date, selection.to_date = (
                month_dates(period) if len(period) == 7 else (period, period)
            )
            self._send(Feed(self.client, target.format, selection, style, is_sent=True), period)
            state.marks[period] = checksums.get(period, "")
            self._renew()
        for month in sorted(state.months_to_restate):
            self._renew()
            restate(self.client, target, style, month)
            state.months_to_restate.remove(month)
        for warning in style.warnings():
            log.warning("feed %s: %s", self.name, warning)

    def _follow_address(self, receiver: str) -> None:
        state = self._state
        if state.is_restored:
            mark_restored(self.books.store, receiver)
        if not state.receiver:
            state.marks = dict.fromkeys(state.marks, UNREAD)  # This notes the jobs that format 1 sent.
        elif state.receiver != receiver:
            copy_notes(self.books.store, state.receiver, receiver, self._renew)
        state.receiver = receiver

    def _checksums(self, first: int, last: int) -> dict[str, str]:
        policy = self.books.policy()
        rules = [(site.rules, site.hardware) for site in policy.sites.values()]
        basis = digest(self.settings, rules, policy.registry.hosts, policy.registry.hardware)
        # A monthly row replaces the one before it, so it starts with its month, whatever the first day.
        first = day_number(day_date(first).replace(day=1)) if len(self._period(first)) == 7 else first
        sums, earlier, self._month_sums = Counter[str](), self._month_sums, {}
        for month, stamp in self.books.store.month_stamps().items():
            days = range(max(days_of(month).start, first - 1), min(days_of(month).stop, last + 2))
            if days:
                key = stamp, days
                self._month_sums[key] = earlier[key] if key in earlier else self._sums_of(days)
                sums.update(self._month_sums[key])
        return {period: digest(basis, total)[:16] for period, total in sums.items()}

    def _sums_of(self, days: range) -> Counter[str]:
        """Returns what the totals of these days add to the checksum of each period."""
        target, sums = self._target, Counter[str]()
        scope = Scope(target.sites, target.clusters, target.projects, first_day=days[0], last_day=days[-1])
        for key, totals in self.books.store.totals(scope, ["day", "site", "cluster", "project"]).items():
            # A site's day overlaps the UTC days on either side of it.
            day, *_ = key
            for period in {self._period(int(day) + step) for step in (-1, 0, 1)}:
                sums[period] += int(digest(key, totals), 16)
        return sums

    def _send(self, feed: Feed, period: str) -> None:
        if feed.kind in TABLES:
            path = existing_folder(self._target.folder or "") / f"{self.name}-{period}.{feed.kind}"
            with whole_file(path) as stream:
                feed.write(stream)
        elif feed.kind in SUMMARIES:
            self._send_summaries(feed, period)
        else:
            self._send_jobs(feed, period)

    def _send_jobs(self, feed: Feed, day: str) -> None:
        sender = JobSender(feed, self._destination)
        # A later report may have moved a job's end across midnight.
        number = day_number(date.fromisoformat(day))
        sender.format_1_digests, _ = self._sent_messages(*map(day_text, range(number - 1, number + 2)))

        def save_progress() -> None:
            self._state.months_to_restate |= sender.months
            self._renew()

        if sent := sender.send(before_each_message=save_progress):
            log.info("feed %s: sent %d records of %s", self.name, sent, day)

    def _sent_messages(self, *periods: str) -> tuple[dict[str, str], int]:
        """Returns the latest digest of every record of the periods, and the number of messages."""
        digests: dict[str, str] = {}
        messages = 0
        for doc in self.books.store.scan(FEED_SENT, [f"{self._key}/{period}" for period in periods]):
            digests |= msgspec.json.decode(doc.body, type=SentMessage).digests
            messages += 1
        return digests, messages

    def _send_summaries(self, feed: Feed, month: str) -> None:
        kind, texts = feed.kind, feed.summary()
        tag, (sent_before, messages) = f"{self._key}/{month}", self._sent_messages(month)
        named = {digest(identity)[:20]: text for identity, text in texts.items()}
        changed = [(name, text) for name, text in named.items() if sent_before.get(name) != digest(text)[:16]]
        for number, chunk in enumerate(chunked(changed, FORMATS[kind].message_records), messages):
            self._renew()
            self._destination.send([text for _, text in chunk])
            # Noted after it is sent: a crash in between repeats one message, and skips none.
            sent = SentMessage({name: digest(text)[:16] for name, text in chunk})
            self.books.store.put(FEED_SENT, [Doc(f"{tag}/{number:08}", msgspec.json.encode(sent), tag)])
            log.info("feed %s: sent %d summaries of %s", self.name, len(chunk), month)
