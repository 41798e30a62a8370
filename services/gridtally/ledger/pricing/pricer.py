"""Prices a run under a policy: finds its project and its rule, and applies the decisions on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from gridtally.ledger.erasure.records import without_login
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import add_slices
from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.pricing.day_charges import day_charges, seconds_to_hold, with_refund
from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally.ledger.pricing.manual_hours import fill_in_manual, manual_entry
from gridtally.ledger.pricing.outages import with_outages
from gridtally.ledger.pricing.power import power_of
from gridtally.ledger.pricing.tariff import Tariff, Terms
from gridtally.ledger.site.site_file import Cutover
from gridtally.ledger.storage.charges import storage_charges
from gridtally.ledger.storage.readings import month_of
from gridtally.values.days import cut_into_days, day_date, day_of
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

    def apply_erasures(self, record: UsageRecord) -> UsageRecord:
        """Returns the very same record, or a copy under a pseudonym if its user has been erased."""
        if self.policy.erasures and (
            pseudonym := self.policy.erased.pseudonym(record.user, record.submit_time)
        ):
            return without_login(record, pseudonym)
        return record

    def _member(self, record: UsageRecord) -> str:
        """Returns the job's user as the registry knows them. A login may still run jobs after its erasure."""
        stand_in = self.policy.erasures and self.policy.erased.stand_in(record.user, record.submit_time)
        return stand_in or record.user

    def price(self, run: Run) -> Price:
        """The run must be valid. If the policy cannot price it, the price has a reason and no slices."""
        price = Price()
        self.fill_in(price, run)
        return price

    def fill_in(self, price: Price, run: Run) -> list[PricedInterval]:
        """Writes the run's price into an empty message. Returns the intervals that it charged, if any.

        `ShapePricer` repeats this for like jobs. Tell it of anything new that is read from a job's row.
        """
        record = run.record
        if manual := manual_entry(self.policy, record):
            fill_in_manual(price, self.policy, manual[1])
            return []
        policy, tariff = self.policy, self.tariff(record.site)
        if record.readings:
            self._fill_in_storage(price, run, tariff)
            return []
        attempts = billable_intervals(record)
        account = true_account(record) if record.scheduler == SCHEDULER_HTCONDOR else record.account
        keys = keys_of(run) if policy.refunds or policy.outages or policy.moves or policy.voids else ()
        try:
            intervals = _priced_intervals(tariff, record, attempts, account)
            last = intervals[-1]
            first_day, last_day, kind = intervals[0].days[0][0], last.days[-1][0], last.kind
        except UnpricedError as error:
            intervals, price.set_aside = [], str(error)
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
            return []
        if not intervals:
            return []
        wall = record.attempts[-1].wall_seconds
        try:
            charges = day_charges(
                [(part.terms, part.owner, part.days, part.attempt.wall_seconds) for part in intervals],
                seconds_to_hold(record.time_limit_seconds, wall) if is_running(record) else 0,
            )
        except UnpricedError as error:
            price.set_aside = str(error)
            return []
        refund = keys and policy.refund_of(keys)
        if outages := [change for _, change in policy.outages_of(keys)]:
            parts = [(part.attempt, part.terms, part.owner, part.days) for part in intervals]
            charges = with_outages(charges, parts, outages, refund[0] if refund else Fraction(0))
        elif refund:
            charges = with_refund(charges, refund[0])
        add_slices(price, charges)
        if record.energy_joules:
            price.node_share = power_of(tariff, last.terms.rule, last.attempt).node_share
        elif tariff.machines.state_power:
            price.watts_per_cpu = power_of(tariff, last.terms.rule, last.attempt).watts_per_cpu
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
        return intervals

    def _fill_in_storage(self, price: Price, run: Run, tariff: Tariff) -> None:
        policy, keys, month = self.policy, keys_of(run), month_of(run.record)
        moved, refund = policy.move_of(keys), policy.refund_of(keys)
        first_read = max(run.record.readings[0].day, month.start)
        price.project = moved[0] if moved else self.project(run.record, run.record.account, first_read)
        price.kind, price.first_day, price.last_day = "storage", month[0], month[-1]
        price.void = bool(policy.void_of(keys)) or self.is_retracted(run.imports)
        try:
            charges = () if price.void else storage_charges(tariff.site, tariff.zone, run)
            add_slices(price, with_refund(charges, refund[0]) if refund else charges)
        except UnpricedError as error:
            price.set_aside = str(error)

    def project(self, record: UsageRecord, account: str, day: int) -> str:
        membership = self.policy.membership
        name = account.partition("@")[0] or membership.default_project(
            self._member(record), record.submit_time
        )
        if not name:
            return NO_PROJECT
        return membership.renamed(name, day_date(day)) if name in membership.aliases else name

    def priced_intervals(
        self, record: UsageRecord, attempts: Sequence[Attempt], account: str
    ) -> list[PricedInterval]:
        return _priced_intervals(self.tariff(record.site), record, attempts, account)

    def cutover(self, run: Run, last_day: int) -> Cutover | None:
        """Returns the cut-over that leaves the job to another source, unless that one reported it too."""
        tariff = self.tariff(run.record.site)
        feeds = [report.record for report in run.reports if report.record.scheduler == SCHEDULER_OTHER]
        cutovers = [tariff.cutover(record.cluster, last_day) for record in (run.record, *feeds)]
        return cutovers[0] if all(cutovers) and not run.record.readings else None

    def is_retracted(self, imports: Sequence[int]) -> bool:
        """Says whether only void imports have reported a job."""
        return bool(imports) and all(import_id in self.policy.void_imports for import_id in imports)


def keys_of(run: Run) -> list[str]:
    """A decision on any of these keys holds for the run."""
    return [run_key(run.record), *run.other_keys]


def _priced_intervals(
    tariff: Tariff, record: UsageRecord, attempts: Sequence[Attempt], account: str
) -> list[PricedInterval]:
    intervals = []
    for attempt in attempts:
        days = cut_into_days(attempt.start_time, attempt.end_time, tariff.zone)
        physical = tariff.machines.physical_host(attempt)
        kind = tariff.kind(record, physical)
        terms = tariff.terms(record, attempt, account, kind, days[0][0])
        intervals.append(
            PricedInterval(attempt, terms, days, kind, tariff.machines.owner(attempt, physical), physical)
        )
    return intervals


def is_running(record: UsageRecord) -> bool:
    """A runaway job, or an HTCondor job that is back in the queue, has not finished but holds no hours."""
    if record.finished or record.cut_to_window or "runaway" in record.flags:
        return False
    return record.scheduler != SCHEDULER_HTCONDOR or record.attempts[-1].running
