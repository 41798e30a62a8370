"""Reads the selected jobs from the service page by page, and writes them as a feed."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from gridtally.api.client import Client, pages
from gridtally.exchange.feeds.outgoing import apel, formats
from gridtally.exchange.feeds.rules import Style, utc
from gridtally.values.days import day_text, days_of
from gridtally_probe.errors import AccessError
from gridtally_probe.wire import feeds_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

PAGE_RUNS = 2000
TIMEOUT_SECONDS = 300


@dataclass
class Feed:
    client: Client
    kind: str
    selection: Selection
    style: Style
    is_sent: bool = False
    """This is true if the feed goes straight to its receiver, and is not printed or saved."""
    zeroes: bool = True
    jobs_read: int = 0

    def jobs(self, as_restored: apel.Summary | None = None) -> Iterator[wire.FeedJob]:
        """Jobs that have changed since a restore are also added to `as_restored`, as they were then."""
        request = wire.ListFeedJobsRequest(
            selection=self.selection, page_size=PAGE_RUNS, with_restored_jobs=as_restored is not None
        )
        for page in pages(self.client, request, wire.ListFeedJobsResponse, TIMEOUT_SECONDS):
            if as_restored:
                as_restored.add(page.restored_jobs)
            yield from filter(self.takes, page.jobs)

    def takes(self, job: wire.FeedJob) -> bool:
        """Says whether the job may go into the feed, and counts it."""
        if self.is_sent and self.kind.startswith("apel") and _ends_in_future(job.end_time, int(time.time())):
            self.style.notes["left out for ending in the future, which APEL refuses"] += 1
            return False
        self.jobs_read += 1
        return True

    def records(self) -> Iterator[bytes]:
        if self.kind in formats.SUMMARIES:
            return iter(self.summary().values())
        jobs = self.jobs()
        if self.kind == "apel-jobs":
            jobs = (piece for job in jobs for piece in apel.pieces(job, self.style))
        return (formats.JOB_RECORDS[self.kind](job, self.style) for job in jobs)

    def summary(self) -> dict[str, bytes]:
        summary, as_restored = (apel.Summary(self.kind, style) for style in (self.style, self.style.silent()))
        summary.add(self.jobs(as_restored if self.is_sent and self.zeroes else None))
        return dict(summary.records([*self._vanished(summary.rows), *as_restored.rows]))

    def _vanished(self, rows: list[wire.SummaryRow]) -> list[wire.SummaryRow]:
        """Returns earlier rows that now have no jobs.

        New rows are stored first, so a crash cannot lose one.
        """
        if not self.zeroes:
            return []
        channel = f"{self.kind}.{'sent' if self.is_sent else 'printed'}"
        request = wire.RememberRowsRequest(channel=channel, selection=self.selection, rows=rows)
        try:
            return list(self.client.call(request, wire.RememberRowsResponse, TIMEOUT_SECONDS).vanished)
        except AccessError:
            if self.is_sent:
                raise
            remark = "printed without zeroing rows that vanished, which takes an operator"
            self.style.notes[remark] += len(rows)
            return []

    def write(self, stream: IO[bytes]) -> None:
        """Writes the whole feed as one document."""
        if self.kind in formats.TABLES:
            formats.TABLES[self.kind](self.jobs(), self.style, stream)
        else:
            stream.writelines(formats.FORMATS[self.kind].framed(self.records()))


def _ends_in_future(end_time: int, now: int) -> bool:
    return end_time > now and (end_time > now + 86_400 or utc(end_time)[:7] != utc(now)[:7])


def month_dates(month: str) -> tuple[str, str]:
    """Returns the first and the last date of a month that is written as YYYY-MM."""
    days = days_of(month)
    return day_text(days[0]), day_text(days[-1])


def spans_whole_months(selection: Selection) -> bool:
    first, last = selection.from_date, selection.to_date
    return first[8:] in ("", "01") and (not last or last == month_dates(last[:7])[1])
