"""Asks Slurm's own commands about a job's priority. It changes nothing."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.fairshare.rules.algorithms import ShareNode
from gridtally.scheduling.priority.rules.factors import (
    ClusterState,
    Partition,
    PriorityConfig,
    PriorityTerm,
    QueuedJob,
)
from gridtally.scheduling.priority.rules.report import PartitionQueue, PriorityReport, in_queue, without_queue
from gridtally_probe.errors import InputError, NotFoundError, UnavailableError
from gridtally_probe.slurm import values
from gridtally_probe.slurm.commands import SlurmCommands

JOB_ID = re.compile(r"[1-9][0-9]{0,9}([_+][0-9]{1,10})?")
FACTORS = {
    "age": ("PriorityWeightAge", "a"),
    "fair-share": ("PriorityWeightFairShare", "f"),
    "size": ("PriorityWeightJobSize", "j"),
    "partition": ("PriorityWeightPartition", "p"),
    "QOS": ("PriorityWeightQOS", "q"),
    "association": ("PriorityWeightAssoc", "b"),
}
"""This maps a factor to its weight's setting and its sprio letter. The capital letter gives the points."""
_JOB_FIELDS = (
    *("JobID", "JobArrayID", "State", "PriorityLong", "Partition", "UserName", "Account", "QOS"),
    *("AccrueTime", "StartTime", "NumNodes", "NumCPUs", "tres-alloc", "Reason"),
)


def slurm_job_id(text: str) -> str:
    if not JOB_ID.fullmatch(job_id := text.strip()):
        raise InputError(f"{job_id[:60]!r} is not a Slurm job id, such as 1234, 1234_5 or 1234+1")
    return job_id


def explain_priority(
    settings: SlurmControlSettings, job_id: str, now: int
) -> tuple[PriorityConfig, list[PriorityReport]]:
    """Returns Slurm's settings, and a report for each partition and each part of an array that waits."""
    job_id = slurm_job_id(job_id)
    if not shutil.which("scontrol", path=settings.bin_directory):
        place = f"in {settings.bin_directory}" if settings.bin_directory else "on this host"
        raise UnavailableError(
            f"Slurm's commands are not {place}: "
            "run this on a login node of the cluster, or name their folder in the setting slurm.bin_directory"
        )
    slurm = SlurmAccounts(settings).commands
    try:
        rules = read_config(slurm.configuration("scontrol"))
        return rules, list(_reports(slurm, rules, _jobs(slurm, job_id), now))
    except ValueError as error:
        raise UnavailableError(f"Slurm printed something that Gridtally cannot read: {error}") from error


def _reports(
    slurm: SlurmCommands, rules: PriorityConfig, jobs: list[QueuedJob], now: int
) -> Iterator[PriorityReport]:
    waiting = [job for job in jobs if not without_queue(job)]
    if not waiting:
        yield from filter(None, map(without_queue, jobs))
        return
    cluster = _cluster(slurm, rules, now) if rules.multifactor else None
    queues, terms = _multifactor(slurm, rules, waiting) if cluster else (_first_come(slurm), {})
    for job in waiting:
        for partition in job.partitions:
            queue = PartitionQueue(queues.get(partition, {}), terms.get((job.raw_id, partition), []))
            yield in_queue(rules, cluster, job, partition, queue)


def read_config(configuration: Mapping[str, str]) -> PriorityConfig:
    def seconds(name: str) -> int:
        return values.duration(configuration.get(name, "00:00"))

    weights = {name: float(configuration.get(setting, 0)) for name, (setting, _) in FACTORS.items()}
    for name, weight in _pairs(configuration.get("PriorityWeightTRES", "")).items():
        weights[f"TRES {name}"] = float(weight)
    rules = PriorityConfig(
        configuration.get("SchedulerType", "unknown"), configuration.get("PriorityType", "unknown")
    )
    if not rules.multifactor:
        return rules
    return rules._replace(
        flags=tuple(filter(None, configuration.get("PriorityFlags", "").split(","))),
        weights=weights,
        half_life_seconds=seconds("PriorityDecayHalfLife"),
        max_age_seconds=seconds("PriorityMaxAge"),
        period_seconds=seconds("PriorityCalcPeriod"),
        usage_reset=configuration.get("PriorityUsageResetPeriod", "NONE"),
        favour_small=configuration.get("PriorityFavorSmall", "").lower() == "yes",
        dampening=float(configuration.get("FairShareDampeningFactor", 1)) or 1,
    )


def read_tree(lines: Iterable[str]) -> ShareNode:
    """Parses the output of `sshare -P`, with its header. The indents of the accounts give the tree."""
    rows = (line.split("|") for line in lines)
    header = next(rows, [])
    open_nodes: list[tuple[dict[str, str], list[ShareNode]]] = [({}, [])]

    def close_down_to(depth: int) -> None:
        while len(open_nodes) > depth + 1:
            row, children = open_nodes.pop()
            account, user, shares = row["Account"].strip(), row["User"], row["RawShares"]
            key = (account, user, row.get("Partition", "")) if user else (account,)
            usage = max(float(row["RawUsage"]) - sum(child.usage for child in children), 0)
            node = ShareNode(
                key, None if shares == "parent" else float(shares or 0), usage, tuple(children), bool(user)
            )
            open_nodes[-1][1].append(node)

    for row in (dict(zip(header, cells, strict=True)) for cells in rows):
        close_down_to(len(row["Account"]) - len(row["Account"].lstrip()))
        open_nodes.append((row, []))
    close_down_to(0)
    return next(iter(open_nodes[0][1]), ShareNode(("root",), 1))


def _pairs(text: str) -> dict[str, str]:
    pairs = (item.rpartition("=") for item in text.split(","))
    return {name.lower(): value for name, equals, value in pairs if equals}


def _squeue(slurm: SlurmCommands, fields: tuple[str, ...], *options: str) -> Iterator[list[str]]:
    return slurm.table(len(fields), "squeue", "-ah", *options, "-O", ",".join(f"{name}:|" for name in fields))


def _jobs(slurm: SlurmCommands, job_id: str) -> list[QueuedJob]:
    rows = []
    try:
        rows = list(_squeue(slurm, _JOB_FIELDS, "--states=all", f"--jobs={job_id}"))
    except UnavailableError as error:
        if "Invalid job id" not in str(error):
            raise
    # squeue answers for one part of a heterogeneous job with all of them.
    jobs = [job for job in map(_job, rows) if "+" not in job_id or job.id == job_id]
    if not jobs:
        raise NotFoundError(
            f"Slurm has no job {job_id} that you may see; "
            f"for one that has ended, try `gridtally explain {job_id}`"
        )
    return jobs


def _job(row: list[str]) -> QueuedJob:
    raw_id, job_id, state, priority, partitions, user, account, qos, *times, nodes, cpus, tres, why = row
    names = (tuple(partitions.split(",")), user, account, qos)
    accrue_time, start_time = (int(text) if text.isdecimal() else None for text in times)
    node_count, cpu_count = (values.count(text.partition("-")[0]) for text in (nodes, cpus))
    figures = (accrue_time, start_time, node_count, cpu_count)
    return QueuedJob(int(raw_id), job_id, state, int(priority), *names, *figures, _pairs(tres), why)


Queues = dict[str, dict[int, int]]


def _first_come(slurm: SlurmCommands) -> Queues:
    queues: Queues = {}
    fields = ("JobID", "Partition", "PriorityLong", "Reason")
    for raw_id, partitions, priority, reason in _squeue(slurm, fields, "--states=PD"):
        if int(priority) and not reason.startswith(("Dependency", "BeginTime")):
            for partition in partitions.split(","):
                queues.setdefault(partition, {})[int(raw_id)] = int(priority)
    return queues


def _multifactor(
    slurm: SlurmCommands, rules: PriorityConfig, jobs: list[QueuedJob]
) -> tuple[Queues, dict[tuple[int, str], list[PriorityTerm]]]:
    letters = [*"irYSNT", *(code for _, letter in FACTORS.values() for code in (letter, letter.upper()))]
    queues: Queues = {}
    terms, wanted = {}, {job.raw_id for job in jobs}
    for row in slurm.table(len(letters), "sprio", "-h", "-o", "|".join(f"%{code}" for code in letters)):
        fields = dict(zip(letters, row, strict=True))
        raw_id, partition = int(fields["i"]), fields["r"]
        queues.setdefault(partition, {})[raw_id] = int(fields["Y"])
        if raw_id in wanted:
            terms[raw_id, partition] = list(_terms(rules, fields))
    return queues, terms


def _terms(rules: PriorityConfig, row: Mapping[str, str]) -> Iterator[PriorityTerm]:
    for name, (_, letter) in FACTORS.items():
        yield PriorityTerm(name, float(row[letter]), rules.weights[name], int(row[letter.upper()]))
    earned = {f"TRES {name}": int(points) for name, points in _pairs(row["T"]).items()}
    weights = {name: weight for name, weight in rules.weights.items() if name not in FACTORS} or {"TRES": 0}
    for name, weight in weights.items():
        # sprio gives these factors to two places only.
        yield PriorityTerm(name, earned.get(name, 0) / weight if weight else 0, weight, earned.get(name, 0))
    yield PriorityTerm("site", None, None, int(row["S"]))
    yield PriorityTerm("nice", None, None, -int(row["N"]))


def _cluster(slurm: SlurmCommands, rules: PriorityConfig, now: int) -> ClusterState:
    """Reads the cluster's state. It does without sacctmgr and sshare, which a site may close to its users."""
    nodes = {name: values.count(cpus) for name, cpus in slurm.table(2, "sinfo", "-ahN", "-o", "%N|%c")}
    partitions = {}
    for line in slurm.lines("scontrol", "--all", "--oneliner", "show", "partition"):
        fields = dict(word.partition("=")[::2] for word in line.split())
        if "PriorityTier" in fields:
            factor, tier = int(fields["PriorityJobFactor"]), int(fields["PriorityTier"])
            partitions[fields["PartitionName"]] = Partition(factor, tier, _pairs(fields.get("TRES", "")))
    priorities, tree = {}, read_tree([])
    with suppress(UnavailableError):
        if rules.weights["QOS"]:
            rows = slurm.table(2, "sacctmgr", "-nP", "show", "qos", "format=Name,Priority")
            priorities = {name: int(priority or 0) for name, priority in rows}
    with suppress(UnavailableError):
        if rules.weights["fair-share"]:
            tree = read_tree(slurm.lines("sshare", "-aP", "-o", "Account,User,Partition,RawShares,RawUsage"))
    return ClusterState(rules, now, len(nodes), sum(nodes.values()), partitions, priorities, tree)
