"""Words the quantities and prices of printed invoices."""

from decimal import Decimal

from gridtally.values.amounts import HOURS_PER_MONTH, MILLIS_PER_HOUR, TIB_HOURS, hours_text, price_text


def quantity_cell(millis: int, unit: str) -> str:
    if not millis:
        return ""
    if unit == TIB_HOURS:  # A TiB-month is dear enough for two decimals to hide some cents.
        return f"{millis / MILLIS_PER_HOUR / HOURS_PER_MONTH:z,.4f} TiB-months"
    return f"{Decimal(hours_text(millis)):z,f} {unit}"


def price_cell(per_hour: str, unit: str) -> str:
    return price_text(Decimal(per_hour), unit)
