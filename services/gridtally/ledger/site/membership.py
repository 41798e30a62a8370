"""Who belongs to which project, and since when.

The registry says only what holds now. Its changes are dated by their journal entries, so that a person
who leaves a project, or joins a second, does not change whose jobs their earlier ones were.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from gridtally.ledger.site.registry import Alias, Registry

MAX_RENAMINGS = 20


@dataclass(frozen=True)
class Membership:
    projects: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """This maps each login to its current projects."""
    members: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """This maps each project to its current members. One that lists nobody takes anybody's jobs."""
    departed: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """This maps (project, login) to the time at which the login left the project."""
    defaults: Mapping[str, tuple[tuple[int, str | None], ...]] = field(default_factory=dict)
    """This maps each login to its default projects, each with the time from which it applied."""
    aliases: Mapping[str, tuple[tuple[Alias, str], ...]] = field(default_factory=dict)

    def after(self, registry: Registry, time: int) -> "Membership":
        members = {name: project.logins for name, project in registry.projects.items() if project.logins}
        projects: dict[str, frozenset[str]] = {}
        for name, logins in members.items():
            for login in logins:
                projects[login] = projects.get(login, frozenset()) | {name}
        left = {
            (name, login): time
            for name, logins in self.members.items()
            for login in logins - members.get(name, frozenset())
        }
        defaults = dict(self.defaults)
        for login in {*projects, *registry.users, *defaults}:
            own_projects = projects.get(login, frozenset())
            chosen = registry.users[login].default_project if login in registry.users else None
            default = chosen or (next(iter(own_projects)) if len(own_projects) == 1 else None)
            history = defaults.get(login, ())
            if default != (history[-1][1] if history else None):
                # The first default also covers the jobs from before the registry knew the login.
                defaults[login] = (*history, (time if history else 0, default))
        aliases: dict[str, tuple[tuple[Alias, str], ...]] = {}
        for name, project in registry.projects.items():
            for alias in project.aliases:
                aliases[alias.name] = (*aliases.get(alias.name, ()), (alias, name))
        return Membership(projects, members, {**self.departed, **left}, defaults, aliases)

    def default_project(self, login: str, time: int) -> str | None:
        return next((name for since, name in reversed(self.defaults.get(login, ())) if since <= time), None)

    def is_outsider(self, project: str, login: str, time: int) -> bool:
        members = self.members.get(project)
        return members is not None and login not in members and time >= self.departed.get((project, login), 0)

    def renamed(self, name: str, day: date) -> str:
        """Returns the current name of the project that had this name on that day."""
        for _ in range(MAX_RENAMINGS):
            later = next((new for alias, new in self.aliases.get(name, ()) if alias.covers(day)), name)
            if later == name:
                break
            name = later
        return name
