"""Sends a job feed to its receiver, and notes in the books what the receiver then has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from more_itertools import chunked, constrained_batches

from gridtally.api.client import Client, pages
from gridtally.exchange.feeds.outgoing import apel
from gridtally.exchange.feeds.outgoing.corrections import Plan, plan, sent_in_format_1
from gridtally.exchange.feeds.outgoing.destinations import (
    Collector,
    Folder,
    NotDeliveredError,
    open_destination,
)
from gridtally.exchange.feeds.outgoing.feed import PAGE_RUNS, TIMEOUT_SECONDS, Feed
from gridtally.exchange.feeds.outgoing.formats import FORMATS, JOB_RECORDS
from gridtally.exchange.feeds.rules import utc
from gridtally.exchange.feeds.settings import Destination
from gridtally_probe.wire import feeds_pb2 as wire


@dataclass
class JobSender:
    feed: Feed
    destination: Folder | Collector
    receiver: str
    repeat: bool = False
    """This also sends the records that the receiver already has."""
    format_1_digests: Mapping[str, str] = field(default_factory=dict)
    months: set[str] = field(default_factory=set)
    """APEL's restated rows of these months must be sent again."""

    def send(self, before_each_message: Callable[[], None] = lambda: None) -> int:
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
            if self.format_1_digests and not run.sent:
                run.sent.add(records=sent_in_format_1(run, self.format_1_digests))
            one = plan(feed.kind, feed.style, run, repeat=self.repeat)
            if one.after.difference:
                self._warn_of_difference()
            if feed.kind == "apel-jobs":
                self.months |= {utc(one.after.end_time)[:7], *(row.month for row in one.rows_to_restate)}
            one.after.receiver = self.receiver
            if one.texts or [one.after] != list(run.sent):
                yield one

    def _runs(self) -> Iterator[wire.FeedRun]:
        feed, receiver = self.feed, self.receiver
        finished = wire.ListFeedRunsRequest(receiver=receiver, selection=feed.selection, page_size=PAGE_RUNS)
        for page in pages(feed.client, finished, wire.ListFeedRunsResponse, TIMEOUT_SECONDS):
            yield from (run for run in page.runs if run.jobs and feed.takes(run.jobs[0]))
        gone = wire.ListWithdrawnRunsRequest(receiver=receiver, selection=feed.selection, page_size=PAGE_RUNS)
        for withdrawn in pages(feed.client, gone, wire.ListWithdrawnRunsResponse, TIMEOUT_SECONDS):
            yield from withdrawn.runs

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
            record.is_deleted = record.is_unconfirmed = False
        return one.before

    def _warn_of_difference(self) -> None:
        remark = (
            f"changed since {self.receiver} got them, and not sent again: see `gridtally feeds differences`"
        )
        self.feed.style.notes[remark] += 1

    def _note(self, runs: Sequence[wire.SentRun], rows: Sequence[wire.SummaryRow] = ()) -> None:
        request = wire.NoteSentRunsRequest(receiver=self.receiver, runs=runs, rows_to_restate=rows)
        self.feed.client.call(request, wire.NoteSentRunsResponse, TIMEOUT_SECONDS)


def _unconfirmed(one: Plan) -> wire.SentRun:
    run = deepcopy(one.after)
    arrived = {
        record.digest for record in one.before.records if not (record.is_unconfirmed or record.is_deleted)
    }
    for record in run.records:
        record.is_unconfirmed = record.digest not in arrived
    return run


def restatements(client: Client, receiver: str, month: str) -> dict[str, bytes]:
    """Returns, by identity, the summaries that put right what APEL makes of the month's job records."""
    request = wire.ListRestatedRowsRequest(receiver=receiver, month=month)
    rows = client.call(request, wire.ListRestatedRowsResponse, TIMEOUT_SECONDS).rows
    return {row.identity: apel.restatement(month, row) for row in rows}


def send_whole(feed: Feed, place: Destination) -> int:
    """Sends a whole feed, as `gridtally export` does, and returns the number of records."""
    destination, kind = open_destination(feed.kind, place, feed.style), feed.kind
    if kind in JOB_RECORDS:
        sender = JobSender(feed, destination, destination.receiver, repeat=True)
        sent, months = sender.send(), sorted(sender.months)
        kind = "apel-summary"
        summaries = [
            text for month in months for text in restatements(feed.client, sender.receiver, month).values()
        ]
    else:
        summaries = list(feed.summary().values())
        sent = len(summaries)
    for texts in chunked(summaries, FORMATS[kind].message_records):
        open_destination(kind, place, feed.style).send(texts)
    return sent
