"""Translates Slurm's billing weights, usage factors and limits into rules, factors and grants."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from more_itertools import map_reduce

from gridtally.ledger.site.registry import Hardware
from gridtally.operations.init.rules.controller import PLACE, Controller
from gridtally.people.registry.rules.sacctmgr import Record
from gridtally.people.registry.rules.slurm_tree import SlurmTree, project_of
from gridtally.values.parsing import parse_number, parse_or_refuse
from gridtally_probe.errors import InputError
from gridtally_probe.hostlists import expand_hosts, fold_hosts

BILLING = "billing"
_RESOURCES = {"cpu": "cpus", "mem": "memory_gib", "node": "nodes", "gres/gpu": "gpus"}
_COMBINE = {"MAX_TRES": "max", "MAX_TRES_GRES": "max_plus_gpus"}
_WEIGHT = re.compile(r"([^=]+)=(\d{1,12}\.?\d{0,12}|\.\d{1,12})([KMGTP]?)B?", re.I)
_LIMITS_THAT_STAY = re.compile(r"(grp|max)(?!tresmins$|cpumins$)\w+|maxtresmins")

Item = dict[str, Any]


class Pool(NamedTuple):
    """Slurm limits each account and each TRES apart, so each such pair needs a category of its own."""

    suffix: str
    """This is what follows the @ in the names of the accounts, if anything."""
    tres: str


def _resource(tres: str) -> str | None:
    return f"gpus:{tres[9:]}" if tres.startswith("gres/gpu:") else _RESOURCES.get(tres)


class Translation:
    def __init__(self, controller: Controller, tree: SlurmTree, qos: Sequence[Record]) -> None:
        self._controller, self._tree, self._qos = controller, tree, qos
        self._left_out: dict[str, list[str]] = {}
        self._partitions = {name: keys for name, keys in controller.partitions.items() if name != "DEFAULT"}
        self._weights = {name: self._weights_of(name, keys) for name, keys in self._partitions.items()}
        self.has_weights = any(weights != {"cpus": 1} for weights in self._weights.values())
        self._limits = dict(self._account_limits())
        self._categories: dict[Pool, str] = {}
        pools = {Pool(account.partition("@")[2], tres) for account, tres in self._limits}
        for pool in sorted(
            pools | {Pool("", BILLING)}, key=lambda pool: (not pool.suffix, pool.tres != BILLING, pool)
        ):
            self._categories[pool] = self._category_name(pool)
        self._shapes = controller.node_shapes()
        self.hardware = self._named_hardware()

    def _leave_out(self, cause: str, name: str) -> None:
        self._left_out.setdefault(cause, []).append(name)

    def _weights_of(self, name: str, partition: Mapping[str, str]) -> dict[str, Decimal]:
        text = partition.get("tresbillingweights", "")
        if text in ("", "(null)"):
            return {"cpus": Decimal(1)}
        weights = {}
        for item in filter(None, map(str.strip, text.split(","))):
            if not (parts := _WEIGHT.fullmatch(item)):
                raise InputError(
                    f"{partition[PLACE]}: TRESBillingWeights of {name}: cannot read {item[:40]!r}"
                )
            tres, unit = parts[1].lower(), parts[3].upper()
            # Slurm counts memory in MiB, and a unit says how much of a resource has the weight.
            powers = " KMGTP".index(unit or "M") - 3 if tres == "mem" else " KMGTP".index(unit or " ")
            if resource := _resource(tres):
                weights[resource] = round(Decimal(parts[2]) / Decimal(1024) ** powers, 15)
            elif Decimal(parts[2]):
                self._leave_out(
                    "billing weights that no rule can count, so that such jobs cost less", f"{item} ({name})"
                )
        return weights or {"cpus": Decimal(0)}

    def _account_limits(self) -> Iterator[tuple[tuple[str, str], int]]:
        for record in self._tree.associations:
            fields = record.fields
            account, login = fields["account"].lower(), fields["user"]
            for key in (key for key, value in fields.items() if value and _LIMITS_THAT_STAY.fullmatch(key)):
                self._leave_out("limits that stay with Slurm alone", key)
            items = [
                fields.get("grptresmins", ""),
                fields.get("grpcpumins") and f"cpu={fields['grpcpumins']}",
            ]
            for item in filter(None, ",".join(filter(None, items)).lower().split(",")):
                tres, _, minutes = item.strip().partition("=")
                if login:
                    self._leave_out("GrpTRESMins of single users", f"{login} in {account}")
                elif project_of(account) not in self._tree.projects:
                    self._leave_out("GrpTRESMins of accounts that are no project", account)
                elif tres == "mem" or not (tres == BILLING or _resource(tres)):
                    self._leave_out(
                        "GrpTRESMins of other resources than billing, CPUs, GPUs and nodes",
                        f"{item} ({account})",
                    )
                elif not re.fullmatch(r"[0-9]{1,18}", minutes):
                    raise InputError(f"{record.place}: GrpTRESMins: cannot read {item[:40]!r}")
                else:
                    if (
                        tres == "cpu"
                        and not self.has_weights
                        and f"{BILLING}=" not in fields.get("grptresmins", "")
                    ):
                        tres = BILLING
                    yield (account, tres), int(minutes)

    def _category_name(self, pool: Pool) -> str:
        noun = "cpu" if pool.tres == BILLING and not self.has_weights else pool.tres.removeprefix("gres/")
        choices = (
            pool.suffix or noun,
            f"{pool.suffix or 'all'}_{noun}",
            f"{pool.suffix or 'all'}_{pool.tres}_2",
        )
        names = (choice.upper().replace(":", "_").replace("/", "_") for choice in choices)
        return next(name for name in names if name not in self._categories.values())

    def _named_hardware(self) -> dict[str, tuple[Hardware, str]]:
        """Returns each shape of node, with the list of those nodes."""
        named: dict[str, tuple[Hardware, str]] = {}
        for shape, nodes in map_reduce(self._shapes, self._shapes.__getitem__).items():
            words = [
                f"{shape.cores}-cores",
                shape.gpus and f"{shape.gpus}-gpus",
                shape.memory_gib and f"{shape.memory_gib:.0f}-gib",
            ]
            name = "-".join(str(word) for word in words if word)
            named[f"{name}-{len(named)}" if name in named else name] = shape, fold_hosts(nodes)
        return named

    def categories(self) -> dict[str, Item]:
        units = {BILLING: "h.billing" if self.has_weights else "h.cpu", "cpu": "h.cpu", "node": "h.node"}
        return {name: {"unit": units.get(pool.tres, "h.gpu")} for pool, name in self._categories.items()}

    def rules(self) -> Iterator[Item]:
        flags = self._controller.settings.get("priorityflags", "").upper().split(",")
        combine = next((name for flag, name in _COMBINE.items() if flag in flags), "sum")
        suffixes = sorted({pool.suffix for pool in self._categories}, key=lambda suffix: (not suffix, suffix))
        limited = {Pool(account.partition("@")[2], tres) for account, tres in self._limits}
        # Without weights every partition costs the same, also those that have been removed or are to come.
        for partition in [*self._partitions, *([] if self.has_weights else [""])]:
            weights = self._weights.get(partition, {"cpus": Decimal(1)})
            for suffix in suffixes:
                pools = [pool for pool in self._categories if pool in limited and pool.suffix in (suffix, "")]
                if not any(pool.tres == BILLING for pool in pools):
                    pools.append(Pool("", BILLING))
                charge = {
                    self._categories[pool]: weights if pool.tres == BILLING else {_resource(pool.tres): 1}
                    for pool in pools
                }
                match = {"partition": partition, "account": suffix and f"*@{suffix}"}
                rule = {
                    "name": (partition or "any") + (suffix and f"@{suffix}"),
                    "match": {key: pattern for key, pattern in match.items() if pattern},
                    "hardware": self._hardware_of(partition),
                    "whole_nodes": "never",
                    "combine": combine != "sum" and len(weights) > 1 and combine,
                    "round_down": any(weight % 1 for weight in weights.values()) or "memory_gib" in weights,
                    "charge": charge,
                }
                yield {key: value for key, value in rule.items() if value}

    def _hardware_of(self, partition: str) -> str | None:
        """Returns the name of the partition's hardware, if all its nodes are alike."""
        nodes, shapes = self._partitions.get(partition, {}).get("nodes", ""), set()
        with suppress(ValueError):
            shapes = {
                self._shapes.get(node) for node in (self._shapes if nodes == "ALL" else expand_hosts(nodes))
            }
        return next((name for name, (shape, _) in self.hardware.items() if {shape} == shapes), None)

    def factors(self) -> Iterator[Item]:
        for name, record in {record.fields["name"]: record for record in self._qos}.items():
            times = parse_or_refuse(
                parse_number, record.fields.get("usagefactor") or "1", f"{record.place}: UsageFactor"
            )
            if not name or times < 0:
                raise InputError(
                    f"{record.place}: UsageFactor: it needs a QOS's name, and must not be negative"
                )
            if times != 1:
                yield {"name": f"qos-{name}", "match": {"qos": name}, "times": times}

    def grants(self, site: str, start: date, end: date) -> Iterator[Item]:
        for (account, tres), minutes in sorted(self._limits.items()):
            category = self._categories[Pool(account.partition("@")[2], tres)]
            terms = {
                "project": project_of(account),
                "category": category,
                "hours": round(Decimal(minutes) / 60, 6),
            }
            yield (
                {"id": f"{site[:20]}-{project_of(account)[:45]}-{category[:20]}-{start}"}
                | terms
                | {"from": start, "to": end}
            )

    def notes(self, start: date, end: date) -> Iterator[str]:
        """Says what could not be carried over."""
        settings = self._controller.settings
        for is_given, needed, command in (
            (self._partitions, "partitions, so every job costs its CPUs", "scontrol -a show partition"),
            (self._shapes, "nodes", "scontrol -a show node"),
            (self._qos, "QOS, so no usage factor applies", "sacctmgr -P show qos"),
            (
                self._tree.associations,
                "associations, so there are no projects or grants",
                "sacctmgr dump CLUSTER",
            ),
            (
                not self.has_weights or {"priorityflags", "clustername"} & settings.keys(),
                "PriorityFlags, so weights add up, which is wrong under MAX_TRES",
                "scontrol show config",
            ),
        ):
            if not is_given:
                yield f"nothing was given about {needed}: add the output of `{command}`"
        if "include" in settings:
            yield f"slurm.conf includes other files, such as {settings['include']}: give those too"
        yield from self._tree.warnings()
        for cause, names in self._left_out.items():
            yield f"{cause}: {_listed(names)}"
        if limited := [record.fields["name"] for record in self._qos if record.fields.get("grptresmins")]:
            yield f"GrpTRESMins of QOS, which belong to no project: {_listed(limited)}"
        if any(record.fields.get("fairshare", "1") not in ("", "1") for record in self._tree.associations):
            yield "fair-share weights; `gridtally fairshare` works them out from grants"
        if self._limits:
            yield f"the grants' dates, which Slurm lacks: {start} to {end} is assumed (--from, --to)"
            if settings.get("prioritydecayhalflife", "0").strip("0:-"):
                yield "PriorityDecayHalfLife: Slurm forgets old usage, while a grant counts all of its period"
        if self.has_weights:
            yield "earlier weights and removed partitions: old jobs cost today's weights, or wait for a rule"


def _listed(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:10]) + (f" and {len(distinct) - 10:,} more" if distinct[10:] else "")
