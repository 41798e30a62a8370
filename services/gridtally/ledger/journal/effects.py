"""Adds up what a change does to each project's hours."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Protocol

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import DayCharge
from gridtally.values.amounts import MAX_SUM
from gridtally_probe.wire.admin_pb2 import Effect
from gridtally_probe.wire.charges_pb2 import Slice


class Priced(Protocol):
    """A Price is one, and so is a PackedRun."""

    @property
    def project(self) -> str: ...

    @property
    def slices(self) -> Iterable[DayCharge | Slice]: ...


_FIGURES = ("runs", "charged_millis", "refunded_millis", "granted_millis")


class Effects:
    def __init__(self) -> None:
        self._figures: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(
            lambda: dict.fromkeys(_FIGURES, 0)
        )
        self._money: defaultdict[tuple[str, str], dict[str, Decimal]] = defaultdict(dict)

    def add_price(self, before: Priced, after: Priced) -> None:
        moved: dict[tuple[str, str], tuple[int, int]] = {}
        for sign, price in ((-1, before), (1, after)) if before is not after else ():
            for part in price.slices:
                charged, refunded = moved.get(key := (price.project, part.category), (0, 0))
                moved[key] = charged + sign * part.charged_millis, refunded + sign * part.refunded_millis
        for key, (charged, refunded) in moved.items():
            if charged or refunded:
                figures = self._figures[key]
                figures["runs"] += 1
                figures["charged_millis"] += charged
                figures["refunded_millis"] += refunded

    def add_grants(self, before: Policy, after: Policy) -> None:
        for sign, policy in ((-1, before), (1, after)):
            for project, categories in policy.allocations.items():
                for category, grants in categories.items():
                    granted = sum(grant.millis for grant in grants)
                    self._figures[project, category]["granted_millis"] += sign * granted

    def add(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            for name in _FIGURES:
                self._figures[effect.project, effect.category][name] += getattr(effect, name)
            for currency, amount in effect.amounts.items():
                money = self._money[effect.project, effect.category]
                money[currency] = money.get(currency, 0) + Decimal(amount)

    def listed(self) -> list[Effect]:
        effects = []
        for (project, category), figures in sorted(self._figures.items()):
            amounts = {
                currency: f"{amount:f}"
                for currency, amount in self._money.get((project, category), {}).items()
                if amount
            }
            if amounts or any(figures.values()):
                # It must be possible to void absurd jobs, whose sum fits into no message.
                shown = {name: max(min(figure, MAX_SUM), -MAX_SUM) for name, figure in figures.items()}
                effects.append(Effect(project=project, category=category, amounts=amounts, **shown))
        return effects
