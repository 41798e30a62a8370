"""The journal entry that closes a month, and the invoice lines that it freezes."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import msgspec
from pydantic import Field

from gridtally.values.models import StrictModel


class Item(NamedTuple):
    """What the usage of one month is split by."""

    site: str
    project: str
    category: str
    since: int
    """The first day of the part of the month in which one price held."""
    user: str
    kind: str


class Booking(NamedTuple):
    item: Item
    group: str
    experiment: str
    charged_millis: int
    refunded_millis: int


class PriceList(StrictModel):
    """One category at one site, through one month."""

    site: str
    category: str
    unit: str
    currency: str = ""
    per_hour: tuple[tuple[int, Decimal | None], ...]
    """(since, price), from the month's first day on."""


class InvoiceMonth(StrictModel):
    """What an invoice books for the usage of one month: its own, or a closed one before it."""

    month: str
    prices: tuple[PriceList, ...] = ()
    packed: str = ""
    """The bookings as JSON columns, in zlib and base64: all read the journal, and few need these."""

    @classmethod
    def of(cls, month: str, prices: Sequence[PriceList], bookings: Sequence[Booking]) -> "InvoiceMonth":
        columns = list(zip(*((*each.item, *each[1:]) for each in bookings), strict=True))
        packed = b64encode(zlib.compress(msgspec.json.encode(columns))).decode()
        return cls(month=month, prices=tuple(prices), packed=packed)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The bookings as plain tuples, which are much quicker to make."""
        columns = msgspec.json.decode(zlib.decompress(b64decode(self.packed)))
        width = len(Item._fields)
        return zip(zip(*columns[:width], strict=True), *columns[width:], strict=True)

    def bookings(self) -> list[Booking]:
        return [Booking(Item._make(item), *rest) for item, *rest in self.rows()]

    def renamed(self, login: str, pseudonym: str) -> "InvoiceMonth":
        held = self.bookings()
        if all(each.item.user != login for each in held):
            return self
        # In the same order, which decides who gets an odd cent.
        bookings = [
            each._replace(item=each.item._replace(user=pseudonym)) if each.item.user == login else each
            for each in held
        ]
        return InvoiceMonth.of(self.month, self.prices, bookings)


class Closed(StrictModel):
    kind: Literal["close"] = "close"
    month: str
    sheets: tuple[InvoiceMonth, ...] = ()
    titles: dict[str, str] = Field(default_factory=dict)
    """Of the sites, for the invoice's heading."""
    overridden: tuple[str, ...] = ()
    """What stood against closing, if it was forced."""
    idle: tuple[str, ...] | None = None
    """Clusters whose records stop early because, by the operator's word, they ran nothing."""

    def summary(self) -> str:
        forced = f", forced although {'; '.join(self.overridden)}" if self.overridden else ""
        idle = f", with {', '.join(self.idle)} idle at its end" if self.idle else ""
        return f"close of {self.month}{idle}{forced}"

    def renamed(self, login: str, pseudonym: str) -> "Closed":
        """The same figures, with no trace of the login."""
        sheets = tuple(sheet.renamed(login, pseudonym) for sheet in self.sheets)
        return self.model_copy(update={"sheets": sheets})
