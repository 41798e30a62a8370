"""Adds up what a change does to each project's hours."""

from collections import Counter
from collections.abc import Iterable

from gridtally.ledger.journal.policy import Policy
from gridtally_probe.wire.admin_pb2 import Effect
from gridtally_probe.wire.charges_pb2 import Price


class Effects:
    def __init__(self) -> None:
        self._effects: dict[tuple[str, str], Effect] = {}

    def add_price(self, before: Price, after: Price) -> None:
        charged: Counter[tuple[str, str]] = Counter()
        refunded: Counter[tuple[str, str]] = Counter()
        for sign, price in ((-1, before), (1, after)) if before != after else ():
            for part in price.slices:
                charged[price.project, part.category] += sign * part.charged_millis
                refunded[price.project, part.category] += sign * part.refunded_millis
        for key in charged:
            if charged[key] or refunded[key]:
                total = self._total(*key)
                total.runs += 1
                total.charged_millis += charged[key]
                total.refunded_millis += refunded[key]

    def add_grants(self, before: Policy, after: Policy) -> None:
        for sign, policy in ((-1, before), (1, after)):
            for project, categories in policy.allocations.items():
                for category, grants in categories.items():
                    granted = sum(grant.millis for grant in grants)
                    self._total(project, category).granted_millis += sign * granted

    def add(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            total = self._total(effect.project, effect.category)
            total.runs += effect.runs
            total.charged_millis += effect.charged_millis
            total.refunded_millis += effect.refunded_millis
            total.granted_millis += effect.granted_millis

    def _total(self, project: str, category: str) -> Effect:
        return self._effects.setdefault((project, category), Effect(project=project, category=category))

    def listed(self) -> list[Effect]:
        return [effect for _, effect in sorted(self._effects.items()) if effect.runs or effect.granted_millis]
