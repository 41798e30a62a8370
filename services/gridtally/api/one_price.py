"""Answering so that no report mixes the prices from before a change with those from after it."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from google.protobuf.message import Message

from gridtally.books.books import Books
from gridtally.books.rerating import finish_repricing, first_to_outdate
from gridtally_probe.errors import InputError

_priced_through: WeakKeyDictionary[Books, int] = WeakKeyDictionary()
"""The last entry that this process has seen all runs priced by. It spares a report the look beforehand."""


def read_page(books: Books, read: Callable[[Any], Message], request: Any) -> Message:
    """Each page token carries the journal's head, so that a later page can tell that prices have changed."""
    earlier = re.fullmatch(r"(.*)@(\d{1,12})", getattr(request, "page_token", ""), re.DOTALL)
    if earlier:
        given, request = request, type(request)()
        request.CopyFrom(given)
        request.page_token = earlier[1]
    response: Any
    while True:
        before = _priced_through.get(books) or finish_repricing(books)
        response = read(request)
        head = books.policy().number
        if not first_to_outdate(books, before, head):
            break
        _priced_through.pop(books, None)
    _priced_through[books] = head
    if earlier:
        _check_prices(books, int(earlier[2]), head)
    if getattr(response, "next_page_token", ""):
        response.next_page_token += f"@{head}"
    return response  # type: ignore[no-any-return]


def read_stream(books: Books, messages: Iterator[Message]) -> Iterator[Message]:
    checked = finish_repricing(books)
    for message in messages:
        head = books.policy().number
        _check_prices(books, checked, head)
        checked = head
        yield message


def _check_prices(books: Books, after: int, head: int) -> None:
    # A refund or a move meanwhile is like a job that arrives meanwhile, and ends no long export.
    if number := first_to_outdate(books, after, head, single_runs=False):
        raise InputError(
            f"journal entry {number} changed prices or projects while this report was read: "
            "ask for it again, from its first page"
        )
