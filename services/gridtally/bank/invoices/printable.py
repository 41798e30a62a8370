"""An invoice as one HTML file to print: a page for each value of its first key."""

from datetime import UTC, datetime
from decimal import Decimal
from importlib.resources import files
from itertools import groupby

import jinja2

from gridtally.values.amounts import hours
from gridtally_probe.wire.invoices_pb2 import Invoice, InvoiceRow


def printable_page(invoice: Invoice) -> str:
    """Takes one that is split by origin and price."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["hours"] = lambda millis: f"{hours(millis):z,.2f}" if millis else ""
    environment.filters["money"] = _money
    template = environment.from_string(
        files(__package__).joinpath("templates/invoice.html").read_text("utf-8")
    )
    parties = [
        _party(invoice, name, list(rows)) for name, rows in groupby(invoice.rows, lambda row: row.keys[0])
    ]
    return template.render(
        invoice=invoice,
        closed=invoice.HasField("closing"),
        closed_on=datetime.fromtimestamp(invoice.closing.time, UTC),
        details=[name for name in invoice.by[1:] if name not in ("origin", "price", "currency")],
        parties=parties or [_party(invoice, "", [])],
    )


def _money(given: str | Decimal) -> str:
    """A price may have more than two decimals."""
    amount = Decimal(given)
    return f"{amount:,.2f}" if amount == round(amount, 2) else f"{amount:,f}"


def _party(invoice: Invoice, name: str, rows: list[InvoiceRow]) -> dict[str, object]:
    totals: dict[str, Decimal] = {}
    for row in rows:
        for currency, amount in row.amounts.items():
            totals[currency] = totals.get(currency, Decimal(0)) + Decimal(amount)
    lines = [(dict(zip(invoice.by, row.keys, strict=True)), row) for row in rows]
    return {"name": name, "lines": lines, "totals": sorted(totals.items())}
