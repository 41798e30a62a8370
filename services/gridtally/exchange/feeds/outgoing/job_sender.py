"""Sends a job feed to its receiver, and notes in the books what the receiver then has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from time import sleep

from more_itertools import chunked, constrained_batches

from gridtally.api.client import Client, pages
from gridtally.exchange.feeds.outgoing import apel
from gridtally.exchange.feeds.outgoing.corrections import Plan, plan, rows_of_lost_books, sent_in_format_1
from gridtally.exchange.feeds.outgoing.destinations import (
    Collector,
    Folder,
    NotDeliveredError,
    open_destination,
)
from gridtally.exchange.feeds.outgoing.feed import PAGE_RUNS, TIMEOUT_SECONDS, Feed, spans_whole_months
from gridtally.exchange.feeds.outgoing.formats import FORMATS, JOB_RECORDS
from gridtally.exchange.feeds.outgoing.lease import Lease, LeaseRefusedError
from gridtally.exchange.feeds.rules import Style, utc
from gridtally.exchange.feeds.settings import Destination
from gridtally_probe.wire import feeds_pb2 as wire


@dataclass
class JobSender:
    feed: Feed
    destination: Folder | Collector
    repeat: bool = False
    """This also sends the records that the receiver already has."""
    covers_months: bool = True
    """A restated row counts only the jobs that have notes, and a restore has lost some of those."""
    format_1_digests: Mapping[str, str] = field(default_factory=dict)
    months: set[str] = field(default_factory=set)
    """APEL's restated rows of these months must be sent again."""

    def send(self, before_each_message: Callable[[], None]) -> int:
        """Returns the number of records sent."""
        sent, size = 0, FORMATS[self.feed.kind].message_records
        for plans in constrained_batches(
            self._plans(), size, get_len=lambda one: max(1, len(one.texts)), strict=False
        ):
            before_each_message()
            sent += self._carry_out(plans)
        return sent

    def _plans(self) -> Iterator[Plan]:
        feed = self.feed
        for run in self._runs():
            if self.format_1_digests and run.jobs and not run.sent:
                run.sent.add(records=sent_in_format_1(run, self.format_1_digests))
            one = plan(feed.kind, feed.style, run, repeat=self.repeat)
            if one.after.difference:
                self._warn_of_difference()
            if feed.kind == "apel-jobs":
                if run.restore_time and self.covers_months:
                    one.rows_to_restate.extend(rows_of_lost_books(one.after, run.restore_time))
                self.months |= {utc(one.after.end_time)[:7], *(row.month for row in one.rows_to_restate)}
            one.after.receiver = self.destination.receiver
            if one.texts or [one.after] != list(run.sent):
                yield one

    def _runs(self) -> Iterator[wire.FeedRun]:
        feed, receiver = self.feed, self.destination.receiver
        gone = wire.ListWithdrawnRunsRequest(receiver=receiver, selection=feed.selection, page_size=PAGE_RUNS)
        withdrawn = {
            run.keys[0]: run
            for answer in pages(feed.client, gone, wire.ListWithdrawnRunsResponse, TIMEOUT_SECONDS)
            for run in answer.runs
        }
        key_by_id = {record.job.id: key for key, run in withdrawn.items() for record in run.sent[0].records}
        finished = wire.ListFeedRunsRequest(receiver=receiver, selection=feed.selection, page_size=PAGE_RUNS)
        for page in pages(feed.client, finished, wire.ListFeedRunsResponse, TIMEOUT_SECONDS):
            for run in (run for run in page.runs if not run.jobs or feed.takes(run.jobs[0])):
                # A job that was voided and imported again may have another key, and yet the same id there.
                former = withdrawn.pop(key_by_id.get((run.jobs or run.restored_jobs)[-1].id, ""), None)
                if former and former.keys[0] not in run.keys:
                    run.keys.extend(former.keys)
                    run.sent.extend(former.sent)
                yield run
        yield from withdrawn.values()

    def _carry_out(self, plans: Sequence[Plan]) -> int:
        texts, refused = [text for one in plans for text in one.texts], set()
        if texts:
            # After a crash from here on, nobody knows whether the receiver has these records.
            rows = {(row.month, row.identity): row for one in plans for row in one.rows_to_restate}
            self._note([_unconfirmed(one) for one in plans if one.texts], list(rows.values()))
            try:
                refused = self.destination.send(texts)
            except NotDeliveredError:
                self._note([one.before for one in plans if one.texts])
                raise
        self._note([self._outcome(one, refused) for one in plans])
        return len(texts)

    def _outcome(self, one: Plan, refused: set[bytes]) -> wire.SentRun:
        if refused.isdisjoint(one.texts):
            return one.after
        if not one.before.difference:
            self.feed.style.notes["left as AUDITOR already held them, since it cannot replace a record"] += 1
            return one.after
        self._warn_of_difference()
        for record in one.before.records:
            record.is_deleted = record.is_unconfirmed = record.is_presumed = False
        return one.before

    def _warn_of_difference(self) -> None:
        remark = f"not sent, since {self.destination.receiver} may have them with other values"
        self.feed.style.notes[f"{remark}: see `gridtally feeds differences`"] += 1

    def _note(self, runs: Sequence[wire.SentRun], rows: Sequence[wire.SummaryRow] = ()) -> None:
        request = wire.NoteSentRunsRequest(
            receiver=self.destination.receiver, runs=runs, rows_to_restate=rows
        )
        self.feed.client.call(request, wire.NoteSentRunsResponse, TIMEOUT_SECONDS)


def _unconfirmed(one: Plan) -> wire.SentRun:
    run = deepcopy(one.after)
    arrived = {
        record.digest for record in one.before.records if not (record.is_unconfirmed or record.is_deleted)
    }
    for record in run.records:
        record.is_unconfirmed = record.digest not in arrived
    return run


def restate(client: Client, place: Destination, style: Style, month: str) -> None:
    """Sends the summaries that put right what APEL makes of the month's job records.

    All are sent each time, since an export by hand and a server may take turns.
    """
    request = wire.ListRestatedRowsRequest(
        receiver=open_destination("apel-jobs", place, style).receiver, month=month
    )
    rows = client.call(request, wire.ListRestatedRowsResponse, TIMEOUT_SECONDS).rows
    _send_summaries("apel-summary", place, style, [apel.restatement(month, row) for row in rows])


def _send_summaries(kind: str, place: Destination, style: Style, summaries: Sequence[bytes]) -> int:
    for texts in chunked(summaries, FORMATS[kind].message_records):
        open_destination(kind, place, style).send(texts)
    return len(summaries)


def send_whole(feed: Feed, place: Destination, warn: Callable[[str], None]) -> int:
    """Sends a whole feed, as `gridtally export` does, and returns the number of records."""
    destination = open_destination(feed.kind, place, feed.style)
    if not feed.zeroes:  # This writes nothing to the books, so an auditor may send it too.
        return _send_summaries(feed.kind, place, feed.style, list(feed.records()))
    with Lease(feed.client, destination.receiver) as lease:
        for attempt in count():
            try:
                lease.take()
                break
            except LeaseRefusedError as error:
                if not attempt:
                    warn(f"{error}; waiting for that to end")
                sleep(2)
        if feed.kind not in JOB_RECORDS:
            summaries = list(feed.records())
            lease.renew()
            return _send_summaries(feed.kind, place, feed.style, summaries)
        selection = feed.selection
        covers_months = spans_whole_months(selection) and not (selection.users or selection.categories)
        sender = JobSender(feed, destination, repeat=True, covers_months=covers_months)
        sent = sender.send(before_each_message=lease.renew)
        for month in sorted(sender.months):
            lease.renew()
            restate(feed.client, place, feed.style, month)
        return sent
