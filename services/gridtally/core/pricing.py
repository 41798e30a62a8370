"""A job's price: its project, and its charge cut into days."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from gridtally.core.amounts import MAX_MILLIS, scaled
from gridtally.core.attempts import held, true_account
from gridtally.core.billing import UnpricedError
from gridtally.core.days import apportion, cut_into_days, day_date, day_of
from gridtally.core.policy import Policy
from gridtally.core.tariff import Tariff, Terms
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Price, Slice
from gridtally_probe.wire.usage_pb2 import Attempt, UsageRecord

NO_PROJECT = "(none)"
MAX_SLICES = 9000
"""OpenSearch holds 10,000 nested documents in one."""


class Stretch(NamedTuple):
    attempt: Attempt
    terms: Terms
    days: list[tuple[int, int]]
    owner: str
    physical_host: str | None


class Pricer:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._tariffs: dict[str, Tariff] = {}

    def tariff(self, site: str) -> Tariff:
        if site not in self._tariffs:
            self._tariffs[site] = Tariff(self.policy, site)
        return self._tariffs[site]

    def price(self, record: UsageRecord, imports: Sequence[int] = ()) -> Price:
        """For a sound record. One that the policy cannot price gets the reason instead of slices."""
        policy, tariff = self.policy, self.tariff(record.site)
        attempts = held(record)
        account = true_account(record)
        key = run_key(record) if policy.refunds or policy.moves or policy.voids else ""
        first_day = day_of(min([each.start_time for each in attempts]), tariff.zone)
        last = attempts[-1]
        project = policy.moves[key][0] if key in policy.moves else self.project(record, account, first_day)
        price = Price(
            project=project,
            kind=tariff.kind(record, tariff.machines.physical_host(last)),
            first_day=first_day,
            last_day=day_of(max(last.end_time - 1, last.start_time), tariff.zone),
        )
        if (
            key in policy.voids
            or (policy.void_imports and self._only_in_void_imports(imports))
            or (tariff.site.cutovers and tariff.cutover(record.cluster, price.last_day))
        ):
            price.void = True
            return price
        try:
            stretches = list(self.stretches(record, attempts, account))
            refund = policy.refunds[key][0] if key in policy.refunds else None
            _add_slices(price, stretches, refund)
        except UnpricedError as error:
            del price.slices[:]
            price.set_aside = str(error)
            return price
        if flags := self._flags(record, account, project, stretches, moved=key in policy.moves):
            price.flags.extend(flags)
        return price

    def project(self, record: UsageRecord, account: str, day: int) -> str:
        membership = self.policy.membership
        name = account.partition("@")[0] or membership.default_project(record.user, record.submit_time)
        if not name:
            return NO_PROJECT
        return membership.renamed(name, day_date(day)) if name in membership.aliases else name

    def stretches(self, record: UsageRecord, attempts: Sequence[Attempt], account: str) -> Iterator[Stretch]:
        tariff = self.tariff(record.site)
        for attempt in attempts:
            days = cut_into_days(attempt.start_time, attempt.end_time, tariff.zone)
            physical = tariff.machines.physical_host(attempt)
            terms = tariff.terms(record, attempt, account, tariff.kind(record, physical), days[0][0])
            yield Stretch(attempt, terms, days, tariff.machines.owner(attempt, physical), physical)

    def _only_in_void_imports(self, imports: Sequence[int]) -> bool:
        return bool(imports) and all(each in self.policy.void_imports for each in imports)

    def _flags(
        self, record: UsageRecord, account: str, project: str, stretches: list[Stretch], *, moved: bool
    ) -> list[str]:
        flags = list(record.flags)
        if "@" in account:
            suffix = account.partition("@")[2]
            named = self.tariff(record.site).suffixes.get(suffix.lower())
            charged = stretches[-1].terms.billing.rates
            if self.tariff(record.site).site.rules and named not in charged:
                flags.append(f"account suffix @{suffix} disagrees with the category {', '.join(charged)}")
        if not moved and self.policy.membership.is_outsider(project, record.user, record.submit_time):
            flags.append(f"{record.user} is not a member of {project}")
        return flags


def _add_slices(price: Price, stretches: list[Stretch], refund: Fraction | None) -> None:
    slices: dict[tuple[int, str, str, bool], Slice] = {}

    def part(day: int, category: str, owner: str, secondary: bool) -> Slice:
        found = slices.get((day, category, owner, secondary))
        if found is None:
            if len(slices) >= MAX_SLICES:
                raise UnpricedError(f"its days times its categories pass the limit of {MAX_SLICES:,}")
            found = price.slices.add(day=day, category=category, owner=owner, secondary=secondary)
            slices[day, category, owner, secondary] = found
        return found

    charged = 0
    for attempt, terms, days, owner, _ in stretches:
        wall, size = attempt.wall_seconds, attempt.allocated
        for position, (category, millis) in enumerate(terms.millis_a_second):
            amounts = (size.cpus * wall, size.gpus * wall, scaled(wall, millis))
            charged += amounts[2]
            if charged > MAX_MILLIS:
                raise UnpricedError("its charge passes the limit of 2.5 billion hours")
            seconds = [each for _, each in days]
            by_day = (
                zip(*(apportion(each, seconds) for each in amounts), strict=True) if days[1:] else [amounts]
            )
            for (day, _), (cpu_seconds, gpu_seconds, charge) in zip(days, by_day, strict=True):
                piece = part(day, category, owner, position > 0)
                piece.cpu_seconds += cpu_seconds
                piece.gpu_seconds += gpu_seconds
                piece.charged_millis += charge
    # The run counts once in each of its categories, and once overall: in its last attempt's first.
    last = stretches[-1]
    categories = dict.fromkeys(category for _, category, _, _ in slices)
    for category in categories:
        part(price.last_day, category, last.owner, category != last.terms.millis_a_second[0][0]).runs = 1
        if refund:
            own = [piece for piece in price.slices if piece.category == category]
            charges = [piece.charged_millis for piece in own]
            for piece, share in zip(own, apportion(scaled(sum(charges), refund), charges), strict=True):
                piece.refunded_millis = share
