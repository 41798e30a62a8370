"""Rounds and prints money, with the decimals that ISO 4217 gives its currency."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache

from gridtally.values.amounts import MILLIS_PER_HOUR

USUAL_DECIMALS = 2
"""A currency that ISO 4217 does not know, such as a centre's own credits, has this many."""
_EXACT = Context(prec=80, rounding=ROUND_HALF_UP)


@cache
def decimals_of(currency: str) -> int:
    from iso4217 import Currency  # It parses its table on import, and most commands need none.

    known = {money.code: money.exponent for money in Currency}.get(currency.upper())
    return USUAL_DECIMALS if known is None else known


def rounded(amount: Decimal, decimals: int) -> Decimal:
    """All money is rounded here. Halves go away from zero, so a credit mirrors its charge."""
    return _EXACT.quantize(amount, Decimal(1).scaleb(-decimals)) + 0


def cost(millis: int, per_hour: Decimal) -> Decimal:
    """Returns the cost of some hours, not yet rounded."""
    return _EXACT.divide(_EXACT.multiply(millis, per_hour), MILLIS_PER_HOUR)


def money_text(amount: Decimal | str) -> str:
    """Prints an amount with the decimals that it was rounded to."""
    return f"{Decimal(amount):z,f}"


def money_column(amounts: Sequence[Decimal | str]) -> list[str]:
    """Returns a table's cells, aligned on the right. An empty text stands for no amount."""
    texts = [money_text(amount) if amount != "" else "" for amount in amounts]
    width = max([len("AMOUNT"), *map(len, texts)])
    return [text.rjust(width) for text in texts]
