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
    """The usage of a month is added up separately for each combination of these fields."""

    site: str
    project: str
    category: str
    since: int
    """This is the first day of the part of the month in which one price applied."""
    user: str
    kind: str


class Booking(NamedTuple):
    item: Item
    group: str
    experiment: str
    charged_millis: int
    refunded_millis: int


class PriceList(StrictModel):
    """These are the prices of one category at one site, through one month."""

    site: str
    category: str
    unit: str
    currency: str = ""
    per_hour: tuple[tuple[int, Decimal | None], ...]
    """Each pair is a day and the price from that day on. The first is the first day of the month."""


class InvoiceMonth(StrictModel):
    """This is what an invoice bills for one month's usage: its own month, or an earlier closed one."""

    month: str
    prices: tuple[PriceList, ...] = ()
    packed: str = ""
    """The bookings are kept as compressed JSON columns, since few readers of the journal need them."""

    @classmethod
    def of(cls, month: str, prices: Sequence[PriceList], bookings: Sequence[Booking]) -> "InvoiceMonth":
        columns = list(zip(*((*item, *rest) for item, *rest in bookings), strict=True))
        packed = b64encode(zlib.compress(msgspec.json.encode(columns))).decode()
        return cls(month=month, prices=tuple(prices), packed=packed)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Returns the bookings as plain tuples, which are much quicker to make."""
        columns = msgspec.json.decode(zlib.decompress(b64decode(self.packed)))
        width = len(Item._fields)
        return zip(zip(*columns[:width], strict=True), *columns[width:], strict=True)

    def bookings(self) -> list[Booking]:
        return [Booking(Item._make(item), *rest) for item, *rest in self.rows()]

    def renamed(self, login: str, pseudonym: str) -> "InvoiceMonth":
        original = self.bookings()
        if all(line.item.user != login for line in original):
            return self
        # The order is kept, because it decides who gets an odd cent.
        bookings = [
            line._replace(item=line.item._replace(user=pseudonym)) if line.item.user == login else line
            for line in original
        ]
        return InvoiceMonth.of(self.month, self.prices, bookings)


class Closed(StrictModel):
    kind: Literal["close"] = "close"
    month: str
    sheets: tuple[InvoiceMonth, ...] = ()
    titles: dict[str, str] = Field(default_factory=dict)
    """The invoice's heading shows these titles of the sites."""
    overridden: tuple[str, ...] = ()
    """These are the checks that had failed, if the month was closed by force."""
    idle: tuple[str, ...] | None = None
    """The operator has said that these clusters' records stop early because they ran nothing."""

    def summary(self) -> str:
        forced = f", forced although {'; '.join(self.overridden)}" if self.overridden else ""
        idle = f", with {', '.join(self.idle)} idle at its end" if self.idle else ""
        return f"close of {self.month}{idle}{forced}"

    def renamed(self, login: str, pseudonym: str) -> "Closed":
        """Returns the same figures, with the pseudonym in place of the login."""
        sheets = tuple(sheet.renamed(login, pseudonym) for sheet in self.sheets)
        return self.model_copy(update={"sheets": sheets})
