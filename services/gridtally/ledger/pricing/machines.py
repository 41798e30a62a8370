"""Looks up the physical hosts that an attempt ran on, with their owner and their speed."""

from collections.abc import Hashable, Sequence
from datetime import date, datetime, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.site.registry import Hardware, Hosts, Registry, Score, VirtualMachine, score_on
from gridtally.ledger.site.site_file import Site, Speed
from gridtally.values.parsing import parse_number
from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.wire.usage_pb2 import Attempt


class HostSpeed(NamedTuple):
    host: str
    cpus: int
    """The host's score is weighted by this number among the job's hosts."""
    score: Decimal


class Machines:
    def __init__(self, registry: Registry, site: Site, zone: tzinfo) -> None:
        self._zone = zone
        self._hardware = registry.hardware | site.hardware
        self._hosts = {
            name.lower(): hosts
            for hosts in registry.hosts
            if hosts.site in (None, site.site)
            for name in expand_hosts(hosts.names)
        }
        self.state_power = any(hardware.watts for hardware in self._hardware.values())
        self._virtual: dict[str, list[VirtualMachine]] = {}
        for machine in registry.virtual_machines:
            self._virtual.setdefault(machine.name.lower(), []).append(machine)

    @property
    def are_registered(self) -> bool:
        return bool(self._hosts or self._virtual)

    def registered_entries(self, hosts: str, start_time: int) -> Hashable:
        """Returns a value that is equal for two attempts if the registry says the same of their hosts."""
        attempt = Attempt(hosts=hosts, start_time=start_time)
        physical = self.physical_host(attempt)
        names = [physical] if physical else dict.fromkeys(self._names(attempt))
        return bool(physical), tuple([id(self._find(name)) for name in names])

    def physical_host(self, attempt: Attempt) -> str | None:
        """Returns the host of the virtual machine that the attempt started on, if it ran on one."""
        if not self._virtual:
            return None
        placed = [
            (self._moment(machine.start, 0), machine.host)
            for name in _spellings(attempt.hosts)
            for machine in self._virtual.get(name, ())
            if self._moment(machine.start, 0) <= attempt.start_time < self._moment(machine.end, 2**62)
        ]
        return max(placed)[1] if placed else None

    def owner(self, attempt: Attempt, physical: str | None) -> str:
        """Returns the owner that the slot reported, or else the registry's owner of the first host."""
        if (facts := attempt.attributes) and (owner := facts.get("owner")):
            return owner[:100]
        if self._hosts:
            hosts_entry = self._find(physical or self._names(attempt)[0])
            return (hosts_entry and hosts_entry.owner) or ""
        return ""

    def speeds(self, attempt: Attempt, rule: Speed, hardware: Hardware | None, day: date) -> list[HostSpeed]:
        physical = self.physical_host(attempt)
        if physical or not attempt.node_shares:
            shares = dict.fromkeys([physical] if physical else self._names(attempt), 1)
        else:
            shares = {share.host: max(share.cpus, 1) for share in attempt.node_shares}
        speeds = []
        for host, cpus in shares.items():
            scores = (
                self._registered_score(host, day),
                _reported_score(attempt),
                _value(score_on(hardware.scores, day)) if hardware else None,
                rule.default,
            )
            score = next((score for score in scores if score is not None), None)
            if score is None:
                raise UnpricedError(
                    f"host {host[:100]!r} has no benchmark score on {day}: add it under `hosts`"
                )
            speeds.append(HostSpeed(host, cpus, score))
        return speeds

    def first_hardware(self, attempt: Attempt) -> Hardware | None:
        """Returns the registered hardware of the attempt's first host."""
        return (
            self.hardware_of(self.physical_host(attempt) or self._names(attempt)[0]) if self._hosts else None
        )

    def hardware_of(self, host: str) -> Hardware | None:
        hosts_entry = self._find(host)
        return self._hardware.get(hosts_entry.hardware or "") if hosts_entry else None

    def _registered_score(self, host: str, day: date) -> Decimal | None:
        hosts_entry = self._find(host)
        if not hosts_entry:
            return None
        hardware = self.hardware_of(host)
        return _value(score_on(hosts_entry.scores, day) or score_on(hardware.scores if hardware else (), day))

    def _find(self, host: str) -> Hosts | None:
        return next((self._hosts[name] for name in _spellings(host) if name in self._hosts), None)

    def _moment(self, moment: datetime | None, default: int) -> float:
        if moment is None:
            return default
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()

    @staticmethod
    def _names(attempt: Attempt) -> Sequence[str]:
        try:
            return expand_hosts(attempt.hosts) or [""]
        except ValueError:
            return [attempt.hosts]


def relative_speed(speeds: Sequence[HostSpeed], rule: Speed) -> Fraction:
    work = sum(host.cpus * Fraction(host.score) for host in speeds)
    return work / (sum(host.cpus for host in speeds) * Fraction(rule.reference))


def _spellings(host: str) -> tuple[str, str]:
    return host.lower(), host.lower().partition(".")[0]


def _value(score: Score | None) -> Decimal | None:
    return score.score if score else None


def _reported_score(attempt: Attempt) -> Decimal | None:
    try:
        score = parse_number(attempt.attributes.get("score", ""))
    except ValueError:
        return None
    return score if score > 0 else None
