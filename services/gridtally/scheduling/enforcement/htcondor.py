"""Enforces limits through HTCondor: submit requirements, quotas and concurrency limits."""

from collections.abc import Iterator, Sequence

from more_itertools import flatten

from gridtally.scheduling.control.htcondor import REQUESTED_GROUP, ConfigFiles, submit_requirement
from gridtally.scheduling.control.quoting import (
    Warn,
    classad_list,
    classad_string,
    config_name,
    safe_names,
    shortened_list,
)
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.scheduling.enforcement.htcondor_limits import time_limits
from gridtally.scheduling.enforcement.rules import AccountJudge, Restriction

FILE = "99-gridtally-enforce.conf"
"""HTCondor reads this file last, so its quotas replace those of the site and of `gridtally sharing`."""
MAX_NAMED = 20


def wanted_config(
    files: ConfigFiles, judge: AccountJudge, rules: EnforcementRules, warn: Warn
) -> dict[Key, Wanted]:
    configured = files.group_names()
    named = [name for standing in judge.projects for name in (standing.project, *standing.aliases)]
    groups = {name.lower(): name for name in (*configured, *named)}
    restrictions = {name: judge.verdict(name).restriction for name in sorted(groups.values())}
    limited = list(safe_names(classad_string, (name for name in restrictions if restrictions[name]), warn))
    blocked = {name for name in limited if restrictions[name] == Restriction.BLOCK}
    defaults = (standing.default_logins for standing in judge.projects if standing.project in blocked)
    logins = list(flatten(defaults))
    lines: list[str] = []
    if blocked:
        lines += _refusal(sorted(blocked), list(safe_names(classad_string, logins, warn)))
    if throttled := list(safe_names(config_name, _without_dependants(limited, restrictions, warn), warn)):
        lines += _quotas(throttled, blocked if rules.hold_queued else set())
    lines += time_limits(judge, sorted(groups.values()))
    done = {"blocks": sorted(blocked), "lowers": [name for name in limited if name not in blocked]}
    why = "; ".join(f"{verb} {shortened_list(names, MAX_NAMED)}" for verb, names in done.items() if names)
    return files.wanted(FILE, "enforce", lines, why or "limits the hours that jobs may take") if lines else {}


def _without_dependants(
    names: Sequence[str], restrictions: dict[str, Restriction], warn: Warn
) -> Iterator[str]:
    """Skips a group if a less limited subgroup draws on it, as a subgroup's quota comes from its parent's."""
    least_below = {
        other[:end].lower(): other
        for other in sorted(restrictions, key=restrictions.__getitem__, reverse=True)
        for end, letter in enumerate(other)
        if letter == "."
    }
    for name in names:
        other = least_below.get(name.lower(), name)
        if restrictions[other] < restrictions[name]:
            warn(f"{name} keeps its quota, as {other} draws on it")
        else:
            yield name


def _refusal(groups: Sequence[str], logins: Sequence[str]) -> Iterator[str]:
    """Refuses new jobs of blocked groups. A job without a group counts for its owner's default project."""
    project = f"splitUserName({REQUESTED_GROUP})[0]"
    return submit_requirement(
        "GridtallyHours",
        f'{project} == "" ? !member(Owner, {classad_list(logins)}) : '
        f"!member({project}, {classad_list(groups)})",
        f'strcat({project} == "" ? "Your project" : {project}, " is suspended, is past its ceiling, '
        'or has no hours that are valid here today: see gridtally balance.")',
    )


def _quotas(groups: Sequence[str], stopped: set[str]) -> Iterator[str]:
    yield "# Without a quota, a group gets only the slots that no other wants; without surplus, none."
    parents = {name[:end] for name in groups for end, letter in enumerate(name) if letter == "."}
    for name in sorted({*groups, *parents}):
        yield from _quota(name, limited=name in groups, stopped=name in stopped)
    limited = f"member(AccountingGroup, {classad_list(groups)})"
    yield f"GROUP_SORT_EXPR = {limited} ? 3.35e38 : ($(GROUP_SORT_EXPR:0))"
    yield "# Their running jobs are now over quota, and must not be preempted for it."
    yield (
        "PREEMPTION_REQUIREMENTS = ($(PREEMPTION_REQUIREMENTS:False)) && "
        f'!member(RemoteGroup ?: "", {classad_list(groups)})'
    )


def _quota(name: str, *, limited: bool, stopped: bool) -> Iterator[str]:
    """HTCondor itself tests the site's lines, as its tools would show ours from the last run too."""
    listed = f'regexp("[ ,]{name.replace(".", "[.]")}[ ,]", " $(GROUP_NAMES) ", "i")'
    surplus = " || ".join(
        f"($(GROUP_{kind}_{name}:$(GROUP_{kind}:False)))" for kind in ("ACCEPT_SURPLUS", "AUTOREGROUP")
    )
    yield f"GRIDTALLY_LISTED = {listed} ? 1 : 0"
    yield f"GRIDTALLY_UNCAPPED = !{listed} || {surplus} ? 1 : 0"
    values = [
        f"GROUP_QUOTA_{name} = 0",
        f"GROUP_ACCEPT_SURPLUS_{name} = {not stopped}",
        f"GROUP_AUTOREGROUP_{name} = {not limited}",
    ]
    if stopped:
        yield from values
    elif limited:
        # Where the quota is a cap, surplus would give the group more than it had. It goes last instead.
        yield from ("if $INT(GRIDTALLY_UNCAPPED)", *values, "endif")
    else:
        # A subgroup is ignored unless its parent is listed. The parent's own jobs compete as they did.
        yield from ("if ! $INT(GRIDTALLY_LISTED)", *values, "endif")
    yield from ("if ! $INT(GRIDTALLY_LISTED)", f"GROUP_NAMES = $(GROUP_NAMES) {name}", "endif")
