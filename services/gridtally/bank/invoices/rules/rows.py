"""Turns invoices into rows and printed cells. Floats keep every cent below ten trillion."""

from decimal import Decimal

from gridtally.values.amounts import (
    HOURS_PER_MONTH,
    MILLIS_PER_HOUR,
    TIB_HOURS,
    hours,
    hours_text,
    price_text,
)
from gridtally_probe.wire.invoices_pb2 import CustomerInvoice, Invoice, InvoiceRow

HOURS = ("charged_hours", "adjustment_hours", "refunded_hours")
FORMAT_1_FIGURES = ("unit", *HOURS, "adjustments", "amount", "currency", "amounts", "unpriced_hours")


def columns_of(invoice: Invoice) -> list[str]:
    return list(dict.fromkeys(["month", "status", *invoice.by, *FORMAT_1_FIGURES, "price_correction"]))


def rows_of(invoice: Invoice) -> list[dict[str, object]]:
    rows = []
    for row in invoice.rows:
        keys = dict(zip(invoice.by, row.keys, strict=True))
        is_open = keys["month"] in invoice.open_months if "month" in keys else invoice.open_months
        rows.append(
            {"month": invoice.month, "status": "open" if is_open else "closed"} | keys | _figures(row)
        )
    return rows


def _figures(row: InvoiceRow) -> dict[str, object]:
    amounts = {currency: float(amount) for currency, amount in sorted(row.amounts.items())}
    currency = next(iter(amounts)) if len(amounts) == 1 else None
    return {
        "unit": row.unit,
        "charged_hours": hours(row.charged_millis),
        "adjustment_hours": hours(sum(row.adjustment_millis.values())),
        "refunded_hours": hours(row.refunded_millis),
        "adjustments": {month: hours(millis) for month, millis in sorted(row.adjustment_millis.items())},
        "amount": amounts[currency] if currency else None,
        "currency": currency,
        "amounts": amounts,
        "unpriced_hours": hours(row.unpriced_millis),
        "price_correction": float(row.price_corrections.get(currency, 0)) if currency else None,
    }


def customer_row(invoice: CustomerInvoice) -> dict[str, object]:
    return {
        "number": invoice.number or None,
        "title": invoice.title,
        "site": invoice.site,
        "customer": invoice.customer,
        "period": invoice.period,
        "issued_on": invoice.issued_on or None,
        "due_on": invoice.due_on or None,
        **{
            f"{role}{suffix}": getattr(getattr(invoice, role), name)
            for role in ("issuer", "addressee")
            for name, suffix in (("name", ""), ("address", "_address"), ("tax_id", "_tax_id"))
        },
        "cost_centre": invoice.cost_centre,
        "reference": invoice.reference,
        "corrects": sorted({section.corrects for section in invoice.sections} - {""}),
        **{
            name: float(getattr(invoice, name)) if invoice.currency else None
            for name in ("net", "tax", "total")
        },
        "currency": invoice.currency or None,
        "taxes": {tax.percent: float(tax.amount) for tax in invoice.taxes},
        "unpriced_hours": {name: hours(millis) for name, millis in sorted(invoice.unpriced_millis.items())},
        "terms": invoice.terms,
    }


def quantity_cell(millis: int, unit: str) -> str:
    if not millis:
        return ""
    if unit == TIB_HOURS:  # A TiB-month is dear enough for two decimals to hide some cents.
        return f"{millis / MILLIS_PER_HOUR / HOURS_PER_MONTH:z,.4f} TiB-months"
    return f"{Decimal(hours_text(millis)):z,f} {unit}"


def price_cell(per_hour: str, unit: str) -> str:
    return price_text(Decimal(per_hour), unit)
