"""Renders a period's figures as a page to print, in any grouping."""

from datetime import UTC, datetime
from decimal import Decimal
from importlib.resources import files
from itertools import groupby

import jinja2

from gridtally.bank.invoices.rules.rows import price_cell, quantity_cell
from gridtally.values.money import money_text
from gridtally_probe.wire import invoices_pb2 as wire

_OWN_COLUMNS = ("origin", "type", "description", "price", "currency")


def printable_page(invoice: wire.Invoice) -> str:
    """The invoice must be grouped by _OWN_COLUMNS too. Each value of its first key gets a page."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"quantity": quantity_cell, "price": price_cell, "money": money_text}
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
        details=[name for name in invoice.by[1:] if name not in _OWN_COLUMNS],
        parties=parties or [_party(invoice, "", [])],
    )


def _party(invoice: wire.Invoice, name: str, rows: list[wire.InvoiceRow]) -> dict[str, object]:
    totals: dict[str, Decimal] = {}
    for row in rows:
        for currency, amount in row.amounts.items():
            totals[currency] = totals.get(currency, Decimal(0)) + Decimal(amount)
    lines = [(dict(zip(invoice.by, row.keys, strict=True)), row) for row in rows]
    return {"name": name, "lines": lines, "totals": sorted(totals.items())}
