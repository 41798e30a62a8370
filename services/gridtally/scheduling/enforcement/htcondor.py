"""Enforcement as HTCondor configuration: submit requirements for the schedd, quotas for the negotiator."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from gridtally.scheduling.control.htcondor import REQUESTED_GROUP, ConfigFiles, submit_requirement
from gridtally.scheduling.control.quoting import classad_string, config_name, safe_names
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.scheduling.enforcement.rules import AccountJudge, Restriction

FILE = "99-gridtally-enforce.conf"
"""Read last, so that its quotas replace those of the site and of `gridtally sharing`."""
MAX_NAMED = 20


def wanted_config(
    files: ConfigFiles, judge: AccountJudge, rules: EnforcementRules, warn: Callable[[str], None]
) -> dict[Key, Wanted]:
    configured = files.group_names()
    named = [name for each in judge.projects for name in (each.project, *each.aliases)]
    groups = {name.lower(): name for name in (*configured, *named)}
    measures = {name: judge.verdict(name).measure for name in sorted(groups.values())}
    limited = list(safe_names(classad_string, (name for name in measures if measures[name]), warn))
    blocked = {name for name in limited if measures[name] == Restriction.BLOCK}
    logins = [login for each in judge.projects if each.project in blocked for login in each.default_logins]
    lines: list[str] = []
    if blocked:
        lines += _refusal(sorted(blocked), list(safe_names(classad_string, logins, warn)))
    if throttled := list(safe_names(config_name, _without_dependants(limited, measures, warn), warn)):
        lines += _quotas(throttled, blocked if rules.hold_queued else set())
    done = {"blocks": sorted(blocked), "lowers": [name for name in limited if name not in blocked]}
    why = "; ".join(f"{verb} {_some(names)}" for verb, names in done.items() if names)
    return files.wanted(FILE, "enforce", lines, why) if lines else {}


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


def _without_dependants(
    names: Sequence[str], measures: dict[str, Restriction], warn: Callable[[str], None]
) -> Iterator[str]:
    """A subgroup's quota is cut from its parent's, so a parent keeps its own for one that is less limited."""
    least_below = {
        other[:end].lower(): other
        for other in sorted(measures, key=measures.__getitem__, reverse=True)
        for end, letter in enumerate(other)
        if letter == "."
    }
    for name in names:
        other = least_below.get(name.lower(), name)
        if measures[other] < measures[name]:
            warn(f"{name} keeps its quota, as {other} draws on it")
        else:
            yield name


def _refusal(groups: Sequence[str], logins: Sequence[str]) -> Iterator[str]:
    """A job without a group is charged to its owner's default project."""
    project = f"splitUserName({REQUESTED_GROUP})[0]"
    return submit_requirement(
        "GridtallyHours",
        f'{project} == "" ? !member(Owner, {_list(logins)}) : !member({project}, {_list(groups)})',
        f'strcat({project} == "" ? "Your project" : {project}, " is past its ceiling, or has no hours that '
        'are valid here today: see gridtally balance. A top-up lifts this.")',
    )


def _quotas(groups: Sequence[str], held: set[str]) -> Iterator[str]:
    yield "# Without a quota, a group gets only the slots that no other wants; without surplus, none."
    yield f"GROUP_NAMES = $(GROUP_NAMES) {' '.join(groups)}"
    for name in groups:
        yield f"GROUP_QUOTA_{name} = 0"
        yield f"GROUP_ACCEPT_SURPLUS_{name} = {name not in held}"
        yield f"GROUP_AUTOREGROUP_{name} = False"
    yield "# Their running jobs are now over quota, and must not be preempted for it."
    yield (
        "PREEMPTION_REQUIREMENTS = ($(PREEMPTION_REQUIREMENTS:False)) && "
        f'!member(RemoteGroup ?: "", {_list(groups)})'
    )


def _list(names: Iterable[str]) -> str:
    return f"{{{', '.join(map(classad_string, names))}}}"
