"""Writes the submit checks for HTCondor: transforms, requirements, and the user map that they read."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gridtally.scheduling.control.htcondor import REQUESTED_GROUP, ConfigFiles, submit_requirement
from gridtally.scheduling.control.quoting import UnsafeNameError, Warn, classad_string, safe_names
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.service import wanted_file
from gridtally.scheduling.control.settings import HTCondorControlSettings, HTCondorSubmitChecks
from gridtally.scheduling.submit_checks.rules import defaults_for
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError
from gridtally_probe.wire.enforcement_pb2 import GetSubmitRulesResponse

FILE = "95-gridtally-submit-checks.conf"
_GROUP_ATTRIBUTES = "AcctGroup AcctGroupUser AccountingGroup"
_LITERAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?|true|false", re.IGNORECASE)
_KEYWORDS = "true false undefined error is isnt parent my target"
# condor_submit gives every job these, so a default would never be used.
_ALWAYS_SET = "owner user requirements rank jobprio requestcpus requestmemory requestdisk"


def wanted_checks(
    files: ConfigFiles, settings: HTCondorControlSettings, rules: GetSubmitRulesResponse, warn: Warn
) -> dict[Key, Wanted]:
    checks = settings.submit_checks
    folder = Path(settings.config_directory).absolute()
    snapshot = Path(checks.snapshot or folder.parent / "gridtally-submit-checks.map").absolute()
    if snapshot.parent == folder or not re.fullmatch(r"[\w/ .@+-]+", str(snapshot)):
        raise InputError(f"htcondor.submit_checks.snapshot: {snapshot} must be a plain path outside {folder}")
    # The last line shows that the file is whole.
    entries = [*_entries(rules, checks, warn), ("format", "1")]
    text = "# Written by `gridtally submit-checks`.\n" + "".join(
        f"* {key} {value}\n" for key, value in entries
    )
    lines = [
        "CLASSAD_USER_MAPFILE_Gridtally = " + str(snapshot),
        "SCHEDD_CLASSAD_USER_MAP_NAMES = $(SCHEDD_CLASSAD_USER_MAP_NAMES) Gridtally",
        f"IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) {_GROUP_ATTRIBUTES}",
        *_fill_in(),
        *_defaults(rules, warn),
        *_requirements(checks),
    ]
    summary = f"{count(len(rules.projects), 'project')}, {count(len(rules.users), 'login')}"
    return wanted_file(snapshot, text, summary, mends=True) | files.wanted(
        FILE, "submit-checks", lines, "the checks"
    )


def _check_map_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.@+-]*", name):
        raise UnsafeNameError(f"{name!r} is left out of HTCondor's checks: use letters, digits and _ . @ + -")


def _entries(
    rules: GetSubmitRulesResponse, checks: HTCondorSubmitChecks, warn: Warn
) -> Iterator[tuple[str, str]]:
    """Yields the keys and values of the user map. Group names are in lower case, as HTCondor ignores case."""
    logins = set(safe_names(_check_map_name, (user.login for user in rules.users), warn))
    teams = {group.name: str(number) for number, group in enumerate(rules.groups)}
    filled = {}
    members = {project.name: set(project.members) for project in rules.projects}
    for number, project in enumerate(rules.projects):
        names = list(safe_names(_check_map_name, (project.name, *project.aliases), warn))
        if names:
            filled[project.name] = min(names, key=lambda name: not name.startswith(checks.group_prefix))
        for name in names:
            yield f"group:{name.lower()}", name
            yield f"project:{name.lower()}", str(number)
            if project.group:
                yield f"project-team:{name.lower()}", teams.get(project.group, "none")
            if project.suspended:
                yield f"suspended:{name.lower()}", "yes"
            for cap in project.reached_caps:
                if cap.everywhere and cap.login in logins:
                    yield f"capped:{name.lower()}:{cap.login}", "yes"
            if not project.members:
                yield f"open:{name.lower()}", "yes"
            yield from (
                (f"member:{name.lower()}:{login}", "yes") for login in project.members if login in logins
            )
    for user in rules.users:
        if user.login in logins:
            chosen = user.default_project
            if user_groups := [filled[name] for name in user.projects if name in filled]:
                yield f"groups:{user.login}", ",".join(user_groups)
            if chosen in filled and (not members[chosen] or user.login in members[chosen]):
                yield f"default:{user.login}", filled[chosen]
            elif len(user_groups) == 1:
                yield f"default:{user.login}", user_groups[0]
            if user.group in teams:
                yield f"user-team:{user.login}", teams[user.group]
    yield from (
        (f"exempt:{login}", "yes") for login in safe_names(_check_map_name, checks.exempt_logins, warn)
    )


def _look_up(kind: str, *keys: str) -> str:
    return f"""userMap("Gridtally", join(":", "{kind}", {", ".join(keys)}))"""


_GROUP = 'toLower(AcctGroup ?: "")'
_CHECKED = f'(userMap("Gridtally", "format") =?= "1" && {_look_up("exempt", "Owner")} =?= undefined)'


def _transform(name: str, condition: str, commands: list[str]) -> Iterator[str]:
    yield f"JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) {name}"
    yield f"JOB_TRANSFORM_{name} @=end"
    yield from (f"  {line}" for line in (f"REQUIREMENTS {_CHECKED} && {condition}", *commands))
    yield "@end"


def _fill_in() -> Iterator[str]:
    """Sets the three group attributes to plain values that agree, so that the group checked is charged."""
    chosen = f'({REQUESTED_GROUP} != "" ? {REQUESTED_GROUP} : {_look_up("default", "Owner")})'
    yield from _transform(
        "GridtallyGroup",
        f"isString({chosen})",
        [
            f"EVALSET AcctGroup {chosen}",
            f"EVALSET AcctGroup {_look_up('group', _GROUP)} ?: AcctGroup",
            "EVALSET AcctGroupUser Owner",
            'EVALSET AccountingGroup join(".", AcctGroup, Owner)',
        ],
    )
    # They are deleted, because an expression that gives no text today could name a group tomorrow.
    deletions = [f"DELETE {name}" for name in _GROUP_ATTRIBUTES.split()]
    yield from _transform("GridtallyNoGroup", f"!isString({chosen})", deletions)


def _defaults(rules: GetSubmitRulesResponse, warn: Warn) -> Iterator[str]:
    """Yields transforms that set job defaults. A project's come before its group's, as the first one wins."""
    for number, project in enumerate(rules.projects):
        if commands := list(_commands(project.job_defaults, f"project {project.name}", warn)):
            condition = f'{_look_up("project", _GROUP)} =?= "{number}"'
            yield from _transform(f"GridtallyProject{number}", condition, commands)
    team = f"({_look_up('project-team', _GROUP)} ?: {_look_up('user-team', 'Owner')})"
    for number, group in enumerate(rules.groups):
        if commands := list(_commands(group.job_defaults, f"group {group.name}", warn)):
            yield from _transform(f"GridtallyTeam{number}", f'{team} =?= "{number}"', commands)


def _commands(job_defaults: Mapping[str, str], whose: str, warn: Warn) -> Iterator[str]:
    """Yields the DEFAULT commands. A value becomes a number, a boolean or a text, and never an expression."""
    reserved = f"{_KEYWORDS} {_ALWAYS_SET} {_GROUP_ATTRIBUTES}".lower().split()
    for key, text in defaults_for("htcondor", job_defaults).items():
        name = key.removeprefix("+")
        try:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or name.lower().replace("_", "") in reserved:
                raise UnsafeNameError("HTCondor can take no default for it")
            yield f"DEFAULT {name} {text if _LITERAL.fullmatch(text) else classad_string(text)}"
        except UnsafeNameError as error:
            warn(f"{whose}: job_defaults: {key}: {error}")


def _requirements(checks: HTCondorSubmitChecks) -> Iterator[str]:
    groups = _look_up("groups", "Owner")
    yours = f'(isString({groups}) ? strcat("Your groups: ", {groups}) : "You are in no project.")'
    may_have_none = f"{groups} =?= undefined" if checks.logins_without_project == "allow" else "false"
    yield from submit_requirement(
        "GridtallyGroup",
        f"!{_CHECKED} || isString(AcctGroup) || {may_have_none}",
        f'strcat("Choose a project with accounting_group. ", {yours})',
    )
    project = f"splitUserName({_GROUP})[0]"
    admitted = [_look_up("member", project, "Owner"), _look_up("open", project)]
    conditions = [f"isString({look_up})" for look_up in admitted]
    if checks.unknown_accounts == "allow":
        conditions.append(f"!isString({_look_up('group', project)})")
    yield from submit_requirement(
        "GridtallyMember",
        f"!{_CHECKED} || !isString(AcctGroup) || {' || '.join(conditions)}",
        f'strcat(Owner, " is not a member of ", AcctGroup, ". ", {yours})',
    )
    suspended, capped = _look_up("suspended", project), _look_up("capped", project, "Owner")
    yield from submit_requirement(
        "GridtallyRestricted",
        f"!{_CHECKED} || !(isString({suspended}) || isString({capped}))",
        f'strcat(AcctGroup, isString({suspended}) ? " is suspended." : '
        '": you have used your share of its hours.")',
    )
