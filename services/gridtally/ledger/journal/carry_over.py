"""The terms on which a grant takes over what earlier grants leave. They are stored in the journal."""

from decimal import Decimal

from gridtally.values.amounts import amount_text
from gridtally.values.models import StrictModel
from gridtally.values.parsing import number_text


class CarryOver(StrictModel):
    """The amount is not stored: it is what the sources have left at their end, late records included."""

    sources: tuple[str, ...]
    percent: Decimal = Decimal(100)
    cap_millis: int | None = None
    with_debt: bool = False
    """An overdraft of the sources is taken off the grant. Otherwise it is written off."""
    settled_millis: int | None = None
    """The next carry-over fixes the amount, so that a balance never reads more than one earlier period."""

    def summary(self, unit: str) -> str:
        share = "" if self.percent == 100 else f"{number_text(self.percent)}% of "
        cap = "" if self.cap_millis is None else f" (at most {amount_text(self.cap_millis, unit)})"
        debt = " or owed" if self.with_debt else ""
        return f"{share}the hours left{debt} at the end of {', '.join(self.sources)}{cap}"
