"""Enforces limits through the settings of Slurm accounts."""

import math
from collections.abc import Iterator, Mapping, Sequence

from more_itertools import map_reduce

from gridtally.ledger.pricing.tariff import matches
from gridtally.scheduling.control.quoting import UnsafeNameError, Warn, safe_names, slurm_name
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import SlurmEnforcement
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.enforcement.allowances import (
    Charge,
    Left,
    Resource,
    allowance,
    cpu_work,
    unstopped,
)
from gridtally.scheduling.enforcement.rules import AccountJudge, Restriction, Verdict
from gridtally.scheduling.enforcement.slurm_limits import DENIED, SlurmLimits
from gridtally_probe.wire.enforcement_pb2 import SubmitRule

TRES: dict[Resource, str] = {"cpus": "cpu", "gpus": "gres/gpu", "nodes": "node"}


def wanted_limits(
    accounts: SlurmLimits, judge: AccountJudge, rules: SlurmEnforcement, warn: Warn
) -> dict[Key, Wanted]:
    parents = accounts.parents()
    associations = accounts.associations(accounts.cluster, ["Priority"])
    verdicts = _verdicts(judge, parents, {account for user, account, _ in associations if user}, warn)
    lowered = {"Priority": str(rules.low_priority)}
    # Unlike MaxSubmitJobs, the Grp limits also bind a user who has a value of their own. A QOS outranks
    # each limit that it has itself, so two different ones keep the queued jobs waiting.
    waiting = {"GrpJobs": "0", "GrpTRESRunMins=node": "0"}
    blocked = {"GrpSubmitJobs": "0"} | (waiting if rules.hold_queued else lowered)
    wanted: dict[Key, Wanted] = {}
    for account, (restriction, why) in verdicts.items():
        try:
            for field, value in (blocked if restriction == Restriction.BLOCK else lowered).items():
                wanted[accounts.key(account, field)] = Wanted(value, why)
        except UnsafeNameError as error:
            warn(f"{error}, so it is not limited ({why})")
    low = {account for account, verdict in verdicts.items() if verdict.restriction == Restriction.LOWER}
    if low:
        for warning in _why_not_lowered(accounts, associations, low, rules.low_priority):
            warn(warning)
    users = map_reduce((row for row in associations if row[0]), lambda row: row[1], lambda row: row[0])
    above_others = {above for account in users for above in _ancestors(parents, account)}
    for account in safe_names(slurm_name, sorted(users.keys() - (verdicts.keys() - low)), warn):
        if account not in above_others:
            wanted |= _time_limits(accounts, judge, account, users[account], warn)
        elif judge.charges(account, accounts.job_kinds) and judge.left(account):
            warn(f"jobs of {account} that do not fit still start, as a limit would bind the accounts below")
    for warning in _why_not_enforced(accounts, {key.setting for key in wanted} - set(lowered)):
        warn(warning)
    for warning in _uncounted_factors(accounts, judge.standings.factors):
        warn(warning)
    return wanted


def _time_limits(
    accounts: SlurmLimits, judge: AccountJudge, account: str, users: Sequence[str], warn: Warn
) -> dict[Key, Wanted]:
    """Limits the CPU, GPU and node minutes of an account and of its capped members."""
    charges = judge.charges(account, accounts.job_kinds)
    # The CPUs of GPU jobs count too, so under a plain account no limit of minutes stops CPU jobs alone.
    wanted = _denials(accounts, judge, account, charges, warn)
    may_start = [c for c in charges if accounts.denial(c.kind.partition, account) not in wanted]
    capped = safe_names(slurm_name, (login for login in judge.capped_logins(account) if login in users), warn)
    for login in ("", *capped):
        amounts = (judge.left(account, login), judge.left(account, login, less_own_holds=True))
        for resource, tres in TRES.items():
            left, free = (allowance(charges, resource, millis) for millis in amounts)
            if resource == "cpus" and (for_cpus := cpu_work(may_start)) and for_cpus != charges:
                left, free = _without_spare_cpus(accounts, account, login, for_cpus, amounts, (left, free))
            if left is not None and free is not None:
                wanted |= accounts.minutes_limit(account, login, tres, left, free)
    return wanted


def _without_spare_cpus(
    accounts: SlurmLimits,
    account: str,
    login: str,
    for_cpus: Sequence[Charge],
    amounts: Sequence[Left],
    allowed: Sequence[float | None],
) -> Sequence[float | None]:
    """Makes room for the CPUs of only the GPU jobs that are in the queue, as CPU jobs would take more."""
    own = [allowance(for_cpus, "cpus", millis) for millis in amounts]
    if None in own:
        return allowed
    kinds = {(charge.kind.partition, charge.kind.gpu_type is not None) for charge in for_cpus}
    others = [
        job
        for job in accounts.queue.get(account, ())
        if login in ("", job.login) and kinds.isdisjoint((name, job.has_gpus) for name in job.partitions)
    ]
    room = sum(job.cpu_hours for job in others), sum(job.cpu_hours for job in others if job.is_pending)
    limits = [
        min((hours or 0) + extra, math.inf if most is None else most)
        for hours, extra, most in zip(own, room, allowed, strict=True)
    ]
    return allowed if math.inf in limits else limits


def _denials(
    accounts: SlurmLimits, judge: AccountJudge, account: str, charges: Sequence[Charge], warn: Warn
) -> dict[Key, Wanted]:
    """Closes to an account the partitions whose hours are gone, where its limits would not stop the jobs."""
    wanted: dict[Key, Wanted] = {}
    headroom = judge.left(account, less_own_holds=True)
    for partition in sorted({charge.kind.partition for charge in unstopped(charges, headroom)}):
        there = [charge for charge in charges if charge.kind.partition == partition]
        spent = ", ".join(
            sorted({name for charge in there for name in charge.prices if headroom.get(name, 1) <= 0})
        )
        if all(charge.is_stopped(headroom) for charge in there) and accounts.can_deny(partition):
            wanted[accounts.denial(partition, account)] = Wanted(
                DENIED, f"no {spent} hours are left", mends=True
            )
        else:
            warn(
                f"{account} has no {spent} hours left, but {partition} cannot stop those jobs alone: "
                "give the project an account for each category"
            )
    return wanted


def _verdicts(
    judge: AccountJudge, parents: Mapping[str, str], with_users: set[str], warn: Warn
) -> dict[str, Verdict]:
    """Judges every account. A limit binds sub-accounts too, so a parent gets the mildest of their limits."""
    deserved = {account: judge.verdict(account) for account in parents if account != "root"}
    allowed = {account: verdict.restriction for account, verdict in deserved.items()}
    for account in with_users & deserved.keys():
        for above in _ancestors(parents, account):
            allowed[above] = min(allowed.get(above, Restriction.NONE), deserved[account].restriction)
    branches = set(parents.values())
    verdicts = {}
    for account, verdict in deserved.items():
        if account in with_users or account not in branches:
            if allowed[account] < verdict.restriction:
                warn(
                    f"{account} is not fully limited, as that would bind the accounts below it: "
                    f"move its own users to a sub-account ({verdict.why})"
                )
            if allowed[account]:
                verdicts[account] = verdict._replace(restriction=allowed[account])
    return verdicts


def _ancestors(parents: Mapping[str, str], account: str) -> Iterator[str]:
    for _ in parents:  # A damaged tree can hold a loop.
        if not (account := parents.get(account, "")):
            return
        yield account


def _why_not_lowered(
    accounts: SlurmAccounts, associations: list[list[str]], low: set[str], value: int
) -> Iterator[str]:
    configuration = accounts.configuration
    if "multifactor" not in configuration.get("PriorityType", "") or not int(
        configuration.get("PriorityWeightAssoc", 0)
    ):
        yield "a low priority has no effect without priority/multifactor and a PriorityWeightAssoc"
    priorities = {account: int(priority) for user, account, priority in associations if priority and not user}
    if not any(priority > value for priority in priorities.values()):
        yield (
            "no account has a higher priority yet: "
            "run `sacctmgr modify account root set Priority=100`, and then `scontrol reconfigure`"
        )
    for user, account, priority in associations:
        if user and priority and account in low:
            yield f"{user} keeps a Priority of their own under {account}"


def _why_not_enforced(accounts: SlurmLimits, settings: set[str]) -> Iterator[str]:
    if not settings:
        return
    if "limits" not in (enforced := accounts.controller.get("AccountingStorageEnforce", "")):
        yield "no limit has any effect until AccountingStorageEnforce in slurm.conf includes limits and safe"
    elif "safe" not in enforced and any("=cpu" in setting or "=gres" in setting for setting in settings):
        yield "short jobs can overdraw between two runs until AccountingStorageEnforce includes safe"
    if "gres/gpu" not in accounts.tracked and any(kind.gpu_type is not None for kind in accounts.job_kinds):
        yield "GPU time is not limited until AccountingStorageTRES includes gres/gpu"
    fields = ("GrpSubmitJobs", "GrpTRESMins", "GrpTRESRunMins")
    for name, *limits in accounts.commands.table(
        4, "sacctmgr", "-nP", "show", "qos", f"format=Name,{','.join(fields)}"
    ):
        for field, limit in zip(fields, limits, strict=True):
            own = {
                f"{field}={part.partition('=')[0]}" if "=" in part else field
                for part in limit.split(",")
                if part
            }
            for setting in sorted(own & settings):
                yield f"the QOS {name} has a {setting} of its own, which outranks the accounts'"


def _uncounted_factors(accounts: SlurmLimits, factors: Sequence[SubmitRule]) -> Iterator[str]:
    """An account has one limit for all QOS. Slurm weighs each job against it by its QOS's UsageFactor."""
    if not (by_qos := [factor for factor in factors if factor.qos]):
        return
    for name, counted in accounts.commands.table(
        2, "sacctmgr", "-nP", "show", "qos", "format=Name,UsageFactor"
    ):
        times = math.prod(factor.times for factor in by_qos if matches(factor.qos, name))
        if not math.isclose(times, float(counted or 1), abs_tol=1e-6):
            yield (
                f"the QOS {name} is charged {times:g} times, but counts {float(counted or 1):g} times "
                f"against the limits: run `sacctmgr modify qos {name} set UsageFactor={times:g} "
                "Flags+=UsageFactorSafe`"
            )
