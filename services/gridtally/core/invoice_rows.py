"""An invoice as plain rows: the same in JSON, in CSV and for the billing system."""

from gridtally.core.amounts import hours
from gridtally_probe.wire.invoices_pb2 import Invoice, InvoiceRow

HOURS = ("charged_hours", "adjustment_hours", "refunded_hours")


def columns_of(invoice: Invoice) -> list[str]:
    figures = ["unit", *HOURS, "adjustments", "amount", "currency", "amounts", "unpriced_hours"]
    return list(dict.fromkeys(["month", "status", *invoice.by, *figures]))


def rows_of(invoice: Invoice) -> list[dict[str, object]]:
    shared = {"month": invoice.month, "status": "closed" if invoice.HasField("closing") else "open"}
    return [shared | dict(zip(invoice.by, row.keys, strict=True)) | _figures(row) for row in invoice.rows]


def _figures(row: InvoiceRow) -> dict[str, object]:
    # Only to be printed: a double gives back every cent below ten trillion.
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
    }
