"""A tariff finds the rule and the factors that match an attempt, and the rates that follow from them."""

import threading
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import NamedTuple

from cachetools import FIFOCache

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.billed_resources import Billing, UnpricedError, bill, reported_hardware
from gridtally.ledger.pricing.machines import HostSpeed, Machines, relative_speed
from gridtally.ledger.site.registry import Dated
from gridtally.ledger.site.site_file import DEFAULT_RULE, Cutover, Factor, Rule
from gridtally.values.days import day_date
from gridtally_probe.wire.usage_pb2 import SCHEDULER_OTHER, SCHEDULER_SLURM, Attempt, Resources, UsageRecord

CACHE_SIZE = 20_000


class Terms(NamedTuple):
    rule: Rule
    factors: Sequence[Factor]
    billing: Billing
    speeds: Sequence[HostSpeed]
    millis_a_second: tuple[tuple[str, Fraction], ...]
    """Each category comes with its rate."""
    cpus: int
    """The CPUs and GPUs are those allocated, before any rule."""
    gpus: int


class Tariff:
    def __init__(self, policy: Policy, site: str) -> None:
        self.site = policy.site(site)
        self.zone = policy.zone(site)
        self.machines = Machines(policy.registry, self.site, self.zone)
        self.cutovers = self.site.cutovers
        self._rules = self.site.rules or (DEFAULT_RULE,)
        self._weighed = [set().union(*rule.charge.values()) for rule in self._rules]
        matched = self.site.rules_and_factors
        self._attributes = tuple({name.lower() for rule in matched for name in rule.match.attributes})
        self._by_account = any(rule.match.account for rule in matched)
        self._by_gpu_type = any(rule.match.gpu_type for rule in matched)
        self._dated = any((rule.start, rule.end) != (Dated().start, Dated().end) for rule in matched)
        self._by_speed = any(rule.speed for rule in self._rules)
        self.depends_on_hosts = self._by_speed or self.machines.are_registered
        # Most jobs repeat the shape of an earlier one.
        self._rule_cache: FIFOCache[Hashable, tuple[int | None, tuple[int, ...]]] = FIFOCache(CACHE_SIZE)
        self._terms_cache: FIFOCache[Hashable, Terms] = FIFOCache(CACHE_SIZE)
        self._writing = threading.Lock()  # Threads share a tariff. Reading a FIFOCache does not change it.

    def kind(self, record: UsageRecord, physical_host: str | None) -> str:
        if physical_host:
            return "vm"
        if record.scheduler == SCHEDULER_SLURM:
            return "slurm"
        if record.scheduler == SCHEDULER_OTHER:
            return "other"
        return "vm" if record.attributes.get("universe") == "vm" else "htcondor"

    def placement(self, hosts: str, start_time: int, day: int) -> Hashable:
        """Returns a value that is equal for two jobs if their hosts cannot make their prices differ."""
        return self.machines.registered_entries(hosts, start_time), self._by_speed and day

    def cutover(self, cluster: str, last_day: int) -> Cutover | None:
        """Returns the cut-over that leaves this job to another source."""
        for cutover in self.cutovers:
            old = matches(cutover.old, cluster)
            if old if day_date(last_day) >= cutover.on else not old and matches(cutover.new, cluster):
                return cutover
        return None

    def suffix_flag(self, account: str, terms: Terms) -> str | None:
        suffix, charged = account.partition("@")[2], terms.billing.rates
        names_category = suffix.lower() in map(str.lower, self.site.categories)
        if not self.site.rules or not names_category or suffix.lower() in map(str.lower, charged):
            return None
        return f"account suffix @{suffix} disagrees with the category {', '.join(charged)}"

    def terms(self, record: UsageRecord, attempt: Attempt, account: str, kind: str, day: int) -> Terms:
        """Raises UnpricedError if no rule matches, or if the one that does cannot be applied."""
        values = self._attributes and tuple(
            [attempt.attributes.get(name) or record.attributes.get(name, "") for name in self._attributes]
        )
        facts = (
            record.cluster,
            record.partition,
            record.qos,
            self._by_account and account,
            kind,
            self._dated and day,
            self._by_gpu_type and _typed_gpus(attempt.allocated),
            values,
        )
        try:
            index, factors = self._rule_cache[facts]
        except KeyError:
            job = (record, attempt, account, kind, day, dict(zip(self._attributes, values, strict=True)))
            index = next((n for n, rule in enumerate(self._rules) if _applies(rule, *job)), None)
            factors = tuple(n for n, factor in enumerate(self.site.factors) if _applies(factor, *job))
            with self._writing:
                self._rule_cache[facts] = index, factors
        if index is None:
            raise UnpricedError(
                f"no rule of {self.site.site} matches cluster {record.cluster!r}, "
                f"partition {record.partition!r}, QOS {record.qos[:100]!r} and account {account!r} "
                f"on {day_date(day)}"
            )
        return self._terms(index, factors, attempt, day)

    def _terms(self, index: int, factor_indices: tuple[int, ...], attempt: Attempt, day: int) -> Terms:
        rule, size, weighed = self._rules[index], attempt.allocated, self._weighed[index]
        shares = attempt.node_shares if rule.speed or rule.gpus_follow_cores else None
        shape = (
            index,
            factor_indices,
            size.cpus,
            size.nodes,
            _typed_gpus(size),
            # Jobs differ most in these two, which many rules leave free.
            "memory_gib" in weighed and size.memory_mib,
            "disk_gib" in weighed and size.disk_mib,
            attempt.exclusive,
            None if rule.hardware else attempt.node_shape.SerializeToString(),
            tuple([share.SerializeToString() for share in shares[:]]) if shares else None,
            rule.speed
            and (day, attempt.hosts, self.machines.physical_host(attempt), attempt.attributes.get("score")),
        )
        try:
            terms = self._terms_cache[shape]
        except KeyError:
            hardware = self.site.hardware[rule.hardware] if rule.hardware else reported_hardware(attempt)
            speeds = self.machines.speeds(attempt, rule.speed, hardware, day_date(day)) if rule.speed else []
            factors = [self.site.factors[number] for number in factor_indices]
            speed = relative_speed(speeds, rule.speed) if rule.speed else Fraction(1)
            billing = bill(rule, factors, hardware, attempt, speed)
            millis = tuple((category, rate * 1000) for category, rate in billing.rates.items())
            terms = Terms(rule, factors, billing, speeds, millis, size.cpus, size.gpus)
            with self._writing:
                self._terms_cache[shape] = terms
        return terms


def _typed_gpus(size: Resources) -> Hashable:
    return size.gpus, *size.gpus_by_type.items()


def _applies(
    rule: Rule | Factor,
    record: UsageRecord,
    attempt: Attempt,
    account: str,
    kind: str,
    day: int,
    attributes: dict[str, str],
) -> bool:
    match, gpu_types = rule.match, attempt.allocated.gpus_by_type if attempt.allocated.gpus else ()
    return (
        rule.covers(day_date(day))
        and matches(match.cluster, record.cluster)
        and matches(match.partition, record.partition)
        and matches(match.qos, record.qos)
        and matches(match.account, account)
        and matches(match.kind, kind)
        and (not match.gpu_type or any(matches(match.gpu_type, name) for name in gpu_types))
        and all(matches(wanted, attributes[name.lower()]) for name, wanted in match.attributes.items())
    )


def matches(patterns: Sequence[str], value: str) -> bool:
    return not patterns or any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)
