"""What a change does to each project's hours."""

from collections.abc import Iterable

from gridtally.ledger.journal.policy import Policy
from gridtally_probe.wire.admin_pb2 import Effect
from gridtally_probe.wire.charges_pb2 import Price


class Effects:
    def __init__(self) -> None:
        self._effects: dict[tuple[str, str], Effect] = {}

    def add_price(self, before: Price, after: Price) -> None:
        change: dict[tuple[str, str], tuple[int, int]] = {}
        for sign, price in ((-1, before), (1, after)) if before != after else ():
            for part in price.slices:
                charged, refunded = change.get((price.project, part.category), (0, 0))
                change[price.project, part.category] = (
                    charged + sign * part.charged_millis,
                    refunded + sign * part.refunded_millis,
                )
        self.add(
            Effect(
                project=project, category=category, runs=1, charged_millis=charged, refunded_millis=refunded
            )
            for (project, category), (charged, refunded) in change.items()
            if charged or refunded
        )

    def add_grants(self, before: Policy, after: Policy) -> None:
        for sign, policy in ((-1, before), (1, after)):
            self.add(
                Effect(
                    project=project, category=category, granted_millis=sign * sum(g.millis for g in grants)
                )
                for project, categories in policy.allocations.items()
                for category, grants in categories.items()
            )

    def add(self, effects: Iterable[Effect]) -> None:
        for each in effects:
            key = (each.project, each.category)
            total = self._effects.setdefault(key, Effect(project=each.project, category=each.category))
            total.runs += each.runs
            total.charged_millis += each.charged_millis
            total.refunded_millis += each.refunded_millis
            total.granted_millis += each.granted_millis

    def listed(self) -> list[Effect]:
        return [each for _, each in sorted(self._effects.items()) if each.runs or each.granted_millis]
