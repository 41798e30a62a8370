"""The journal entry that closes a month, and the invoice lines that it freezes."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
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
    """Closings of format 1 have only the first five fields. Their money follows from the price lists."""

    item: Item
    group: str
    experiment: str
    charged_millis: int
    refunded_millis: int
    until: int = 0
    """This is the first day after the part of the month."""
    labels: str = "{}"
    """The project's labels are kept as JSON."""
    currency: str = ""
    price: str = ""
    """This is empty if the hours have no price."""
    amount: str = ""
    type: str = ""
    entry: int = 0
    """A manual charge or credit has the number of its journal entry."""


def pack(value: object) -> str:
    """Returns compressed JSON. Every command reads all closings, and few need their details."""
    return b64encode(zlib.compress(msgspec.json.encode(value))).decode()


def unpack(packed: str, kind: Any = Any) -> Any:
    return msgspec.json.decode(zlib.decompress(b64decode(packed)), type=kind)


class PriceList(StrictModel):
    """These are the prices of one category at one site, through one month."""

    site: str
    category: str
    unit: str
    currency: str = ""
    per_hour: tuple[tuple[int, Decimal | None], ...] = ()
    """In format 1, each pair is a day and the price from that day on. The first is the month's first day."""
    packed_rates: str | None = None


class InvoiceMonth(StrictModel):
    """This is what an invoice bills for one month's usage: its own month, or an earlier closed one."""

    month: str
    billed_in: str | None = None
    """The sheet is part of this month's invoice. By default that is the closing's `month`."""
    bill_by: dict[str, str] = Field(default_factory=dict)
    """Each site that does not bill this month by project has its choice of customers here."""
    prices: tuple[PriceList, ...] = ()
    packed: str = ""
    """The bookings are kept as columns."""

    def with_bookings(self, bookings: Sequence[Booking]) -> "InvoiceMonth":
        columns = list(zip(*((*item, *rest) for item, *rest in bookings), strict=True))
        return self.model_copy(update={"packed": pack(columns)})

    def bookings(self) -> list[Booking]:
        columns, width = unpack(self.packed), len(Item._fields)
        return list(map(Booking, map(Item, *columns[:width]), *columns[width:])) if columns else []

    def renamed(self, login: str, pseudonym: str) -> "InvoiceMonth":
        original = self.bookings()
        if all(line.item.user != login for line in original):
            return self
        # The order is kept, because it decides who gets an odd cent.
        bookings = [
            line._replace(item=line.item._replace(user=pseudonym)) if line.item.user == login else line
            for line in original
        ]
        return self.with_bookings(bookings)


class Closed(StrictModel):
    kind: Literal["close"] = "close"
    month: str
    earlier_months: tuple[str, ...] = ()
    """These months of a quarter or a year were closed together with the last, under the same invoices."""
    sheets: tuple[InvoiceMonth, ...] = ()
    packed_bills: str | None = None
    """These are the headings of the customers' invoices. Closings of format 1 have none."""
    last_serials: dict[str, int] = Field(default_factory=dict)
    """Each series of invoice numbers that the closing drew on has the last number taken here."""
    titles: dict[str, str] = Field(default_factory=dict)
    """The invoice's heading shows these titles of the sites."""
    overridden: tuple[str, ...] = ()
    """These are the checks that had failed, if the month was closed by force."""
    idle: tuple[str, ...] | None = None
    """The operator has said that these clusters' records stop early because they ran nothing."""

    @property
    def months(self) -> tuple[str, ...]:
        return (*self.earlier_months, self.month)

    def summary(self) -> str:
        forced = f", forced although {'; '.join(self.overridden)}" if self.overridden else ""
        idle = f", with {', '.join(self.idle)} idle at its end" if self.idle else ""
        return f"close of {', '.join(self.months)}{idle}{forced}"

    def renamed(self, login: str, pseudonym: str) -> "Closed":
        """Returns the same figures, with the pseudonym in place of the login."""
        sheets = tuple(sheet.renamed(login, pseudonym) for sheet in self.sheets)
        return self.model_copy(update={"sheets": sheets})


class PricesCorrected(StrictModel):
    """Closed months get these prices. A site file alone never changes theirs."""

    kind: Literal["correct-prices"] = "correct-prices"
    prices: dict[str, tuple[PriceList, ...]]
    """They are listed by month."""
    projects: tuple[str, ...] = ()

    def summary(self) -> str:
        return f"correction of the prices of {', '.join(self.prices)}"

    def summary_for(self, project: str) -> str:
        return self.summary()
