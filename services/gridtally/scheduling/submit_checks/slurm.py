"""Writes the submit checks for Slurm: job_submit.lua, and the snapshot that it reads."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from more_itertools import map_reduce

from gridtally.scheduling.control.quoting import Warn, lua_string
from gridtally.scheduling.control.rules import Key, PlanStep, Wanted
from gridtally.scheduling.control.service import Files, wanted_file
from gridtally.scheduling.control.settings import SlurmSubmitChecks, SubmitCheckRules
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally.scheduling.submit_checks.rules import job_fields
from gridtally.values.amounts import count
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire.enforcement_pb2 import GetSubmitRulesResponse

ACCEPT_ALL = """\
-- Left by `gridtally submit-checks --undo`: with JobSubmitPlugins=lua, slurmctld cannot start without it.
function slurm_job_submit() return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
gridtally_job_submit, gridtally_job_modify = slurm_job_submit, slurm_job_modify
"""


class PluginFiles(Files):
    """Manages the plugin's files. While Slurm needs a plugin, an undo leaves one that accepts every job."""

    def __init__(self, accounts: SlurmAccounts, settings: SlurmSubmitChecks) -> None:
        self._accounts, self._settings = accounts, settings

    def wanted(self, rules: GetSubmitRulesResponse, warn: Warn) -> dict[Key, Wanted]:
        accounts, settings = self._accounts, self._settings
        folder = Path(accounts.configuration["SLURM_CONF"]).parent
        snapshot = Path(settings.snapshot or folder / "gridtally-submit-checks.tsv").absolute()
        if not self._is_enabled():
            warn("the checks have no effect until slurm.conf has JobSubmitPlugins=lua")
        usable = {account for user, account in accounts.associations(accounts.cluster, []) if user}
        text = snapshot_text(rules, usable, settings, warn, _fallback_qos(accounts))
        summary = f"{count(len(rules.projects), 'project')}, {count(len(rules.users), 'login')}"
        plugin = Path(settings.plugin or folder / "job_submit.lua")
        return wanted_file(snapshot, text, summary, mends=True) | wanted_file(
            plugin, plugin_text(snapshot), "the checks"
        )

    def read(self, keys: Sequence[Key]) -> dict[Key, str]:
        return {key: "" if text == ACCEPT_ALL else text for key, text in super().read(keys).items()}

    def write(self, steps: Sequence[PlanStep]) -> None:
        for step in steps:
            needed = not step.planned and step.key.subject.endswith(".lua") and self._is_enabled()
            super().write([step._replace(planned=ACCEPT_ALL) if needed else step])

    def _is_enabled(self) -> bool:
        try:
            return "lua" in self._accounts.configuration.get("JobSubmitPlugins", "")
        except UnavailableError:
            return True


def _fallback_qos(accounts: SlurmAccounts) -> Iterator[tuple[str, ...]]:
    """Yields the QOS that Slurm takes where an association has no default: its only one, or else root's."""
    fields = "format=User,Account,Partition,DefaultQOS,QOS"
    rows = list(
        accounts.commands.table(5, "sacctmgr", "-nP", "show", "assoc", f"cluster={accounts.cluster}", fields)
    )
    of_root = (
        next((default for user, account, _, default, _ in rows if (user, account) == ("", "root")), "")
        or "normal"
    )
    yield "fallback_qos", "", of_root
    for user, account, partition, default, allowed in rows:
        only = allowed if allowed and "," not in allowed else of_root
        if user and not default and (partition or only != of_root):
            yield "fallback_qos", f"{user} {account} {partition}", only


def plugin_text(snapshot: Path) -> str:
    return (
        "-- Written by `gridtally submit-checks`. Once edited by hand, it is no longer kept up to date.\n"
        f"local SNAPSHOT = {lua_string(str(snapshot))}\n\n"
    ) + files(__package__).joinpath("job_submit.lua").read_text()


def snapshot_text(
    rules: GetSubmitRulesResponse,
    accounts: Iterable[str],
    settings: SubmitCheckRules,
    warn: Warn,
    qos: Iterable[tuple[str, ...]] = (),
) -> str:
    """Returns the snapshot, which is data and never code. A line has a kind, a key and values, with tabs."""
    lines = [*_people(rules, accounts), *_defaults(rules, warn), *_rules(rules), *qos]
    lines += [("exempt", login) for login in settings.exempt_logins]
    lines += [("refuse", key) for key, value in settings if value == "refuse"]
    body = "".join("\t".join(quote(field, safe="@^$*") for field in line) + "\n" for line in lines)
    return f"gridtally-submit-checks 1 {zlib.adler32(body.encode())}\n{body}"


def _people(rules: GetSubmitRulesResponse, accounts: Iterable[str]) -> Iterator[tuple[str, ...]]:
    names = {
        name.lower(): project.name for project in rules.projects for name in (*project.aliases, project.name)
    }
    yield from (("name", name, project) for name, project in names.items())
    accounts_of = map_reduce(sorted(accounts), lambda account: names.get(account.partition("@")[0], ""))
    members = {project.name: set(project.members) for project in rules.projects}
    for project in rules.projects:
        if project.name in accounts_of:
            # An account under an old name still works, but is filled in only where there is no other.
            stem = project.name.lower()
            current = [account for account in accounts_of[project.name] if account.partition("@")[0] == stem]
            accounts_of[project.name] = current or accounts_of[project.name]
            yield "project", project.name, *accounts_of[project.name]
        if project.members:
            yield "members", project.name, *project.members
        if project.suspended:
            yield "suspended", project.name
        for cap in project.reached_caps:
            yield "capped", f"{cap.login} {project.name}", *(() if cap.everywhere else cap.categories)
    for user in rules.users:
        local = [name for name in user.projects if name in accounts_of]
        chosen = user.default_project
        if local:
            yield "projects", user.login, *local
        if chosen and chosen in accounts_of and (not members[chosen] or user.login in members[chosen]):
            yield "default", user.login, chosen
        elif len(local) == 1:
            yield "default", user.login, local[0]
        elif local:
            yield "choices", user.login, *(account for name in local for account in accounts_of[name])


def _defaults(rules: GetSubmitRulesResponse, warn: Warn) -> Iterator[tuple[str, ...]]:
    yield from (("project_group", project.name, project.group) for project in rules.projects if project.group)
    yield from (("user_group", user.login, user.group) for user in rules.users if user.group)
    owners: list[tuple[str, str, Mapping[str, str]]] = [
        *(("project", project.name, project.job_defaults) for project in rules.projects),
        *(("group", group.name, group.job_defaults) for group in rules.groups),
    ]
    for kind, name, defaults in owners:
        if fields := job_fields(defaults, f"{kind} {name}", warn):
            yield f"{kind}_defaults", name, *(part for pair in fields.items() for part in pair)


def _rules(rules: GetSubmitRulesResponse) -> Iterator[tuple[str, ...]]:
    yield from (("category", name.lower(), name) for name in rules.categories)
    for number, rule in enumerate(rules.rules, 1):
        yield "rule", str(number), *rule.categories
        if rule.uncertain:
            yield "uncertain", str(number)
        for kind in ("partitions", "qos", "accounts"):
            if patterns := getattr(rule, kind):
                yield kind, str(number), *map(lua_pattern, patterns)


def lua_pattern(glob: str) -> str:
    """Converts a glob to a Lua pattern that matches the same names, in lower case."""

    def literal(text: str, special: str = r"[^\w\x80-\U0010ffff]") -> str:
        return re.sub(special, r"%\g<0>", text)

    def part(match: re.Match[str]) -> str:
        if match["set"]:
            inside = literal(match["set"], r"[^\w\x80-\U0010ffff-]|^-|-$")
            return f"[{'^' if match['not'] else ''}{inside}]"
        return {"*": ".*", "?": "."}.get(match[0][0]) or literal(match[0])

    return "^" + re.sub(r"\*+|\[(?P<not>!?+)(?P<set>.[^]]*)]|.", part, glob.lower()) + "$"
