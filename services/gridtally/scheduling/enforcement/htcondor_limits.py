"""Makes HTCondor hold hours: a job takes its CPU and GPU hours from concurrency limits while it runs."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gridtally.ledger.pricing.day_charges import HOLD_SECONDS
from gridtally.scheduling.control.htcondor import REQUESTED_GROUP, submit_requirement
from gridtally.scheduling.enforcement.allowances import JobKind, allowance
from gridtally.scheduling.enforcement.rules import AccountJudge

NO_LIMIT = "1e15"
ROUNDING_HOURS = 1e-5
"""HTCondor adds up fractions of hours, whose rounding must not keep the last job that fits waiting."""

_DURATION = (
    f"min({{AllowedExecuteDuration ?: AllowedJobDuration ?: {HOLD_SECONDS}, AllowedJobDuration ?: 1e9}})"
)
_CPUS, _GPUS = "(RequestCpus ?: 1)", "(RequestGPUs ?: 0)"
_AMOUNTS = {"cpu_hours": _CPUS, "gpu_hours": _GPUS, "cpu_only_hours": f"({_GPUS} > 0 ? 0 : {_CPUS})"}
"""The last is for sites whose GPU jobs pay nothing for their CPUs."""
_GROUP = f'replaceAll("[^a-z0-9]", toLower({REQUESTED_GROUP}), "_")'
_OWNER = 'replaceAll("[^a-z0-9]", toLower(Owner), "_")'
_NAMES = (f'strcat("_", {_GROUP}, "_")', f'strcat("_", {_GROUP}, "__", {_OWNER}, "_")')
"""A job draws on the limits of its group, and on those of its owner in that group."""


def time_limits(judge: AccountJudge, groups: Sequence[str]) -> Iterator[str]:
    limits = _hours(judge, groups, less_own_holds=False)
    if not limits:
        return
    yield "# Each job counts its CPUs and GPUs, for as long as it is allowed to run, against these hours."
    yield f"CONCURRENCY_LIMIT_DEFAULT_gridtally = {NO_LIMIT}"
    yield from (f"gridtally.{name}_LIMIT = {hours + ROUNDING_HOURS:.6f}" for name, hours in limits.items())
    draws = [
        (f'strcat({name}, "{unit}")', f"{amount} * {_DURATION} / 3600.0")
        for unit, amount in _AMOUNTS.items()
        for name in _NAMES
    ]
    taken = (
        f'({hours} > 0 ? strcat("gridtally.", {name}, ":", {hours}) : undefined)' for name, hours in draws
    )
    yield "JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) GridtallyHolds"
    yield "JOB_TRANSFORM_GridtallyHolds @=end"
    yield '  REQUIREMENTS isString(ConcurrencyLimits) || unparse(ConcurrencyLimits) == ""'
    own = 'replaceAll(",?gridtally[.][^,]*", ConcurrencyLimits ?: "", "")'
    yield f'  EVALSET ConcurrencyLimits join(",", {own} == "" ? undefined : {own}, {", ".join(taken)})'
    yield "@end"
    yield from _gate(_hours(judge, groups, less_own_holds=True), draws)


def _gate(available: Mapping[str, float], draws: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Has the schedd pass over the jobs that the books know not to fit, and say so when one is submitted.

    The negotiator does not see a claim that is used again, nor the hours of a job that was queued before
    the first run. And a schedd offers it only a user's first jobs, which must not all be waiting ones.
    """
    table = "; ".join(f"{name} = {hours + ROUNDING_HOURS:.6f}" for name, hours in available.items())
    yield f"GRIDTALLY_LEFT = [{table}]"
    fits = " && ".join(f"{hours} <= ($(GRIDTALLY_LEFT)[{name}] ?: {NO_LIMIT})" for name, hours in draws)
    in_schedd = re.sub(r"\b(?=Request|Allowed|Acc\w*Group|Owner)", "JOB.", fits)
    # Without a job it must be undefined, or the schedd takes it for a constant when it reuses a claim.
    gate = f"JOB.ClusterId > 0 ? ({in_schedd}) =!= false : true"
    yield f"START_VANILLA_UNIVERSE = ($(START_VANILLA_UNIVERSE:True)) && ({gate})"
    yield from submit_requirement(
        "GridtallyFits",
        f"({fits}) =!= false",
        '"This job will wait, as it may take more hours than are available: see gridtally balance. '
        f'A job without an allowed_execute_duration counts for {HOLD_SECONDS // 3600} hours."',
    )
    yield "SUBMIT_REQUIREMENT_GridtallyFits_IS_WARNING = True"


def _hours(judge: AccountJudge, groups: Sequence[str], *, less_own_holds: bool) -> dict[str, float]:
    """Returns the hours under each limit's name. Groups whose names differ only in punctuation share one."""
    rules = judge.standings.rules
    types = {name for rule in rules for name in rule.gpu_types}
    types |= {
        weight.resource[5:]
        for rule in rules
        for weight in rule.weights
        if weight.resource.startswith("gpus:")
    }
    kinds = [JobKind("", 1, name) for name in (None, *(sorted(types) or [""]))]
    # A job that names no group is charged to its owner's default project.
    payers = [(group, group, login) for group in groups for login in ("", *judge.capped_logins(group))]
    payers += [("", project.project, login) for project in judge.projects for login in project.default_logins]
    hours: dict[str, float] = {}
    for group, account, login in payers:
        charges, left = (
            judge.charges(account, kinds),
            judge.left(account, login, less_own_holds=less_own_holds),
        )
        stem = re.sub(
            rb"[^a-z0-9]", b"_", (f"_{group}__{login}_" if login else f"_{group}_").encode().lower()
        ).decode()
        allowed = {
            "cpu_hours": allowance(charges, "cpus", left),
            "gpu_hours": allowance(charges, "gpus", left),
            "cpu_only_hours": allowance(
                [charge for charge in charges if charge.kind.gpu_type is None], "cpus", left
            ),
        }
        for unit, time in allowed.items():
            if time is not None:
                hours[stem + unit] = max(time, hours.get(stem + unit, 0))
    return hours
