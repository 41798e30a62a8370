"""A job's price: its project, and its charge cut into days."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from gridtally.ledger.erasure.records import without_login
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally.ledger.pricing.tariff import Tariff, Terms
from gridtally.ledger.site.site_file import Cutover
from gridtally.values.amounts import MAX_MILLIS, scaled
from gridtally.values.days import apportion, cut_into_days, day_date, day_of
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Price, Run
from gridtally_probe.wire.usage_pb2 import (
    GUESS_GPUS,
    GUESS_RAW_ID,
    GUESS_SUBMIT_HOUR,
    GUESS_SUBMIT_TIME,
    SCHEDULER_HTCONDOR,
    SCHEDULER_OTHER,
    Attempt,
    UsageRecord,
)

NO_PROJECT = "(none)"
MAX_SLICES = 9000
"""OpenSearch holds 10,000 nested documents in one."""
_FLAG_OF_GUESS = {
    GUESS_RAW_ID: "no-raw-id",
    GUESS_SUBMIT_TIME: "no-submit-time",
    GUESS_SUBMIT_HOUR: "ambiguous-submit-time",
    GUESS_GPUS: "gpus-as-requested",
}


@dataclass(slots=True)
class PricedInterval:
    attempt: Attempt
    terms: Terms
    days: list[tuple[int, int]]
    kind: str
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

    def admitted(self, record: UsageRecord) -> UsageRecord:
        """The record as the books may keep it: the very same one, unless its user has been erased."""
        if self.policy.erasures and (
            pseudonym := self.policy.erased.pseudonym(record.user, record.submit_time)
        ):
            return without_login(record, pseudonym)
        return record

    def _member(self, record: UsageRecord) -> str:
        """The job's user as the registry knows them: a login may still run jobs after it was erased."""
        stand_in = self.policy.erasures and self.policy.erased.stand_in(record.user, record.submit_time)
        return stand_in or record.user

    def price(self, run: Run) -> Price:
        """For a sound run. One that the policy cannot price gets the reason instead of slices."""
        price = Price()
        self.fill_in(price, run)
        return price

    def fill_in(self, price: Price, run: Run) -> None:
        """As `price`, into a message that stands where it is needed, which saves a copy."""
        record = run.record
        policy, tariff = self.policy, self.tariff(record.site)
        attempts = billable_intervals(record)
        account = true_account(record) if record.scheduler == SCHEDULER_HTCONDOR else record.account
        keys = keys_of(run) if policy.refunds or policy.moves or policy.voids else ()
        try:
            stretches = _stretches(tariff, record, attempts, account)
            last = stretches[-1]
            first_day, last_day, kind = stretches[0].days[0][0], last.days[-1][0], last.kind
        except UnpricedError as error:
            stretches, price.set_aside = [], str(error)
            first_day = day_of(attempts[0].start_time, tariff.zone)
            last_day = day_of(max(attempts[-1].end_time - 1, attempts[-1].start_time), tariff.zone)
            kind = tariff.kind(record, tariff.machines.physical_host(attempts[-1]))
        moved = keys and policy.move_of(keys)
        project = moved[0] if moved else self.project(record, account, first_day)
        price.project, price.kind, price.first_day, price.last_day = project, kind, first_day, last_day
        if (
            (keys and policy.void_of(keys))
            or (policy.void_imports and self.is_retracted(run.imports))
            or (tariff.cutovers and self.cutover(run, last_day))
        ):
            price.void, price.set_aside = True, ""
            return
        if not stretches:
            return
        try:
            _add_slices(price, stretches)
        except UnpricedError as error:
            price.set_aside = str(error)
            return
        if refund := keys and policy.refund_of(keys):
            _refund(price, refund[0])
        if flags := record.flags:
            price.flags.extend(flags)
        for guess in record.guesses:
            # A dump with no column for GPUs guesses none, which is not worth a flag on every job.
            if guess in _FLAG_OF_GUESS and (guess != GUESS_GPUS or last.attempt.allocated.gpus):
                price.flags.append(_FLAG_OF_GUESS[guess])
        if "@" in account and (flag := tariff.suffix_flag(account, last.terms)):
            price.flags.append(flag)
        if not moved and policy.membership.is_outsider(project, self._member(record), record.submit_time):
            price.flags.append(f"{record.user} is not a member of {project}")

    def project(self, record: UsageRecord, account: str, day: int) -> str:
        membership = self.policy.membership
        name = account.partition("@")[0] or membership.default_project(
            self._member(record), record.submit_time
        )
        if not name:
            return NO_PROJECT
        return membership.renamed(name, day_date(day)) if name in membership.aliases else name

    def stretches(
        self, record: UsageRecord, attempts: Sequence[Attempt], account: str
    ) -> list[PricedInterval]:
        return _stretches(self.tariff(record.site), record, attempts, account)

    def cutover(self, run: Run, last_day: int) -> Cutover | None:
        """The one that leaves the job to another source, unless that source has reported it too."""
        tariff = self.tariff(run.record.site)
        feeds = [report.record for report in run.reports if report.record.scheduler == SCHEDULER_OTHER]
        cutovers = [tariff.cutover(record.cluster, last_day) for record in (run.record, *feeds)]
        return cutovers[0] if all(cutovers) else None

    def is_retracted(self, imports: Sequence[int]) -> bool:
        """Whether nothing but void imports have reported a job."""
        return bool(imports) and all(each in self.policy.void_imports for each in imports)


def keys_of(run: Run) -> list[str]:
    """A decision on any of these keys holds for the run."""
    return [run_key(run.record), *run.other_keys]


def _stretches(
    tariff: Tariff, record: UsageRecord, attempts: Sequence[Attempt], account: str
) -> list[PricedInterval]:
    found = []
    for attempt in attempts:
        days = cut_into_days(attempt.start_time, attempt.end_time, tariff.zone)
        physical = tariff.machines.physical_host(attempt)
        kind = tariff.kind(record, physical)
        terms = tariff.terms(record, attempt, account, kind, days[0][0])
        found.append(
            PricedInterval(attempt, terms, days, kind, tariff.machines.owner(attempt, physical), physical)
        )
    return found


def _add_slices(price: Price, stretches: list[PricedInterval]) -> None:
    """Raises UnpricedError before it adds any."""
    first = stretches[0]
    if len(stretches) == len(first.days) == len(first.terms.millis_a_second) == 1:
        # Nine jobs in ten: there is nothing to cut up or to join.
        terms, wall = first.terms, first.attempt.wall_seconds
        [(category, millis)] = terms.millis_a_second
        if (charge := scaled(wall, millis)) <= MAX_MILLIS:
            part = price.slices.add()
            part.day, part.category, part.owner, part.runs = first.days[0][0], category, first.owner, 1
            part.cpu_seconds, part.gpu_seconds, part.charged_millis = (
                terms.cpus * wall,
                terms.gpus * wall,
                charge,
            )
            return
    # By (day, category, owner, secondary): runs, CPU seconds, GPU seconds, charge.
    parts: dict[tuple[int, str, str, bool], list[int]] = {}
    charged = 0
    for stretch in stretches:
        terms, owner, wall = stretch.terms, stretch.owner, stretch.attempt.wall_seconds
        secondary = False
        for category, millis in terms.millis_a_second:
            amounts = (terms.cpus * wall, terms.gpus * wall, scaled(wall, millis))
            charged += amounts[2]
            for day, (cpu_seconds, gpu_seconds, charge) in _by_day(amounts, stretch.days):
                sums = parts.setdefault((day, category, owner, secondary), [0, 0, 0, 0])
                sums[1] += cpu_seconds
                sums[2] += gpu_seconds
                sums[3] += charge
            secondary = True
    if charged > MAX_MILLIS:
        raise UnpricedError("its charge passes the limit of 2.5 billion hours")
    # The run counts once in each of its categories, and once overall: in its last attempt's first.
    main = terms.millis_a_second[0][0]
    for _, category, _, _ in list(parts):
        parts.setdefault((price.last_day, category, owner, category != main), [0, 0, 0, 0])[0] = 1
    if len(parts) > MAX_SLICES:
        raise UnpricedError(f"its days times its categories pass the limit of {MAX_SLICES:,}")
    for key, sums in parts.items():
        part = price.slices.add()
        part.day, part.category, part.owner, part.secondary = key
        part.runs, part.cpu_seconds, part.gpu_seconds, part.charged_millis = sums


def _by_day(amounts: tuple[int, ...], days: list[tuple[int, int]]) -> list[tuple[int, tuple[int, ...]]]:
    if len(days) == 1:
        return [(days[0][0], amounts)]
    numbers, seconds = zip(*days, strict=True)
    return list(zip(numbers, zip(*(apportion(each, seconds) for each in amounts), strict=True), strict=True))


def _refund(price: Price, share: Fraction) -> None:
    for category in {part.category for part in price.slices}:
        own = [part for part in price.slices if part.category == category]
        charges = [part.charged_millis for part in own]
        for part, millis in zip(own, apportion(scaled(sum(charges), share), charges), strict=True):
            part.refunded_millis = millis
