"""Lays what `member add` and `member remove` decided over what the registry's sources say.

An edit outlasts every later site file and sync, until the sources change their mind about that member.
Whoever they drop leaves, and whoever they list anew is back.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from gridtally.ledger.site.registry import MemberPeriod, Project, Registry, Role

_DAY = timedelta(1)


class Edit(NamedTuple):
    is_removal: bool
    periods: tuple[MemberPeriod, ...]
    """These replace all that the sources say of the login in the project."""


Edits = dict[str, dict[str, Edit]]
"""The keys are the project and then the login."""


@dataclass(frozen=True)
class MemberEdits:
    sources: Registry = field(default_factory=Registry)
    edits: Edits = field(default_factory=dict)

    def registry(self, before: Registry | None = None, *changed: str) -> Registry:
        """Returns the edited registry. Given the one from before, only the changed projects are rebuilt."""
        projects = dict((before or self.sources).projects)
        for name in changed or self.edits:
            projects[name] = self._project(name)
        return self.sources.model_copy(update={"projects": projects})

    def after_command(
        self, project: str, logins: Iterable[str], role: Role | None, start: date, end: date
    ) -> "MemberEdits":
        """Gives the logins a role from the start to the end, or with None takes them out."""
        current, edits = self._project(project), dict(self.edits.get(project, {}))
        for login in logins:
            periods = tuple(_outside(_periods(current, login), start, end))
            if role:
                periods += (MemberPeriod(login=login, role=role, **{"from": start, "to": end}),)
            edits[login] = Edit(role is None, periods)
        return MemberEdits(self.sources, self.edits | {project: edits})

    def after_sources(self, sources: Registry, today: date) -> "MemberEdits":
        renamed = {
            alias.name: name for name, project in sources.projects.items() for alias in project.aliases
        }
        kept: Edits = {}
        for name, edits in self.edits.items():
            old = self.sources.projects.get(name)
            if name not in sources.projects and (old or name in renamed):
                if name not in renamed:
                    continue
                name = renamed[name]
            were, are = (old or Project()).logins, (sources.projects.get(name) or Project()).logins
            for login, edit in edits.items():
                if login in were - are:
                    edit = Edit(True, tuple(_outside(edit.periods, today, date.max)))
                if not (edit.is_removal and login in are - were):
                    kept.setdefault(name, {})[login] = edit
        return MemberEdits(sources, kept)

    def _project(self, name: str) -> Project:
        project, edits = self.sources.projects.get(name) or Project(), self.edits.get(name, {})
        periods = [period for period in project.memberships if period.login not in edits]
        periods += [period for edit in edits.values() for period in edit.periods]
        undated = {
            part: tuple(login for login in getattr(project, part) if login not in edits)
            for part in ("members", "leaders")
        }
        edited = project.model_copy(update=undated | {"memberships": tuple(periods)})
        if project.lists_members and not edited.lists_members:
            # Removing the last member must not open the project to everybody.
            ended = MemberPeriod.model_validate({"login": min(project.logins), "to": date(1970, 1, 1)})
            return edited.model_copy(update={"memberships": (*periods, ended)})
        return edited


def _periods(project: Project, login: str) -> Iterator[MemberPeriod]:
    yield from (period for period in project.memberships if period.login == login)
    if login in (*project.members, *project.leaders):
        yield MemberPeriod(login=login, role="leader" if login in project.leaders else "member")


def _outside(periods: Iterable[MemberPeriod], start: date, end: date) -> Iterator[MemberPeriod]:
    """Yields what is left of the periods before the start and after the end."""
    for period in periods:
        if period.start < start:
            yield period.model_copy(update={"end": min(period.end, start - _DAY)})
        if period.end > end:
            yield period.model_copy(update={"start": max(period.start, end + _DAY)})
