"""Searches, orders and counts all the records that are set aside, and returns one page of them."""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from more_itertools import consume

from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.ledger.intake.validation import LATEST_TIME
from gridtally.ledger.journal.entries import Dismissed
from gridtally.ledger.requests import number_from, page_size
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin

MAX_SEARCH = 500


def _place(record: admin.HeldReject) -> tuple[str, int, str, str]:
    """Line 9 of a file comes before its line 10."""
    file, _, line = record.reject.place.rpartition(":")
    return file, len(line), line, record.id


ORDERS: dict[str, Callable[[admin.HeldReject], Any]] = {
    "time": lambda record: (record.time, _place(record)),
    "id": lambda record: record.id,
    "source": lambda record: (record.reject.site, record.reject.cluster, _place(record)),
    "place": _place,
    "reason": lambda record: (record.reject.reason, _place(record)),
}


def list_rejects(context: RequestContext, request: admin.ListRejectsRequest) -> admin.ListRejectsResponse:
    order = ORDERS.get(request.sort.removeprefix("-"))
    if request.sort and not order:
        raise InputError(f"sort: give one of {', '.join(ORDERS)}")
    if len(request.search) > MAX_SEARCH:
        raise InputError(f"search: give at most {MAX_SEARCH} characters")
    dismissals = context.books.policy().entries_of(Dismissed)
    response = admin.ListRejectsResponse(
        dismissed=sum(len(change.runs + change.rejects) for _, change in dismissals)
    )
    words = request.search.casefold().split()

    def matching() -> Iterator[admin.HeldReject]:
        for record in open_rejects(context.books):
            response.total += 1
            if not words or _has_words(record, words):
                response.matching += 1
                # The submit time of an unreadable record may be any number.
                submitted = record.reject.submit_time
                record.time = record.reject.stored_time or (submitted if 0 < submitted <= LATEST_TIME else 0)
                yield record

    start, records = number_from(request.page_token), matching()
    stop = start + page_size(request, most=200)
    if order:
        first = heapq.nlargest if request.sort.startswith("-") else heapq.nsmallest
        response.rejects.extend(first(stop, records, key=order)[start:])
    else:
        response.rejects.extend(islice(records, start, stop))
        consume(records)
    response.next_page_token = str(stop) if response.matching > stop else ""
    return response


def _has_words(record: admin.HeldReject, words: list[str]) -> bool:
    reject = record.reject
    parts = [record.id, f"{reject.site}/{reject.cluster}", reject.place, reject.reason]
    text = " ".join([*parts, reject.content.decode(errors="replace")]).casefold()
    return all(word in text for word in words)
