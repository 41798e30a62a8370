"""Who belongs to which project, and since when.

A membership without dates is dated by the journal entries that changed it, so that a person who leaves a
project, or joins a second, does not change whose jobs their earlier ones were.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from gridtally.ledger.site.registry import Alias, MemberPeriod, Project, Registry, Role
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_date, day_number, day_of

MAX_RENAMINGS = 20
_NO_LIMITS = {FIRST_DAY, LAST_DAY + 1}
Defaults = tuple[tuple[int, str | None], ...]


@dataclass(frozen=True)
class Membership:
    registry: Registry = field(default_factory=Registry)
    zone: str = "UTC"
    """The dates of memberships are days of this time zone."""
    projects: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """This maps each login to the projects that name it, whatever the dates."""
    departed: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """This maps (project, login) to the time at which an entry took the login out of the project."""
    defaults: Mapping[str, Defaults] = field(default_factory=dict)
    """This maps each login to its default projects, each with the time from which it applies."""

    def with_registry(self, registry: Registry, zone: str) -> "Membership":
        """Takes up a registry, and leaves the record of departures and default projects as it is."""
        projects = dict(self.projects)
        for name, old, new in self._changes(registry):
            for login in old.logins ^ new.logins:
                projects[login] = projects.get(login, frozenset()) ^ {name}
                if not projects[login]:
                    del projects[login]
        return replace(self, registry=registry, zone=zone, projects=projects)

    def after(self, registry: Registry, zone: str, time: int) -> "Membership":
        later, today = self.with_registry(registry, zone), day_date(day_of(time, ZoneInfo(zone)))
        departed, defaults = dict(self.departed), dict(self.defaults)
        logins = set() if registry.users is self.registry.users else {*registry.users, *self.registry.users}
        for name, old, new in self._changes(registry):
            logins |= _changed_logins(old, new)
            for login in old.roles_on(today).keys() - new.roles_on(today).keys():
                # A removal with an earlier date counts from that date.
                ends = [day_number(period.end) for period in new.memberships if period.login == login]
                if not ends or day_number(today) - 1 in ends:
                    departed[name, login] = time
        for login in logins:
            if history := later._defaults_after(login, time):
                defaults[login] = history
            else:
                defaults.pop(login, None)
        return replace(later, departed=departed, defaults=defaults)

    def logins_changed_in(self, later: "Membership") -> set[str]:
        """Returns the logins whose memberships or default projects are different in the later one."""
        logins = {
            login
            for login in self.defaults.keys() | later.defaults.keys()
            if self.defaults.get(login) != later.defaults.get(login)
        }
        for _, old, new in self._changes(later.registry):
            logins |= _changed_logins(old, new)
        if self.zone != later.zone:
            projects = later.registry.projects.values()
            logins.update(period.login for project in projects for period in project.memberships)
        return logins

    def _changes(self, registry: Registry) -> Iterable[tuple[str, Project, Project]]:
        were, are = self.registry.projects, registry.projects
        for name in were.keys() | are.keys():
            if were.get(name) is not are.get(name):
                yield name, were.get(name) or Project(), are.get(name) or Project()

    def _defaults_after(self, login: str, time: int) -> Defaults:
        history = tuple(change for change in self.defaults.get(login, ()) if change[0] <= time)
        user, periods = self.registry.users.get(login), self.periods_of(login)
        # The first default also covers the jobs from before the registry knew the login.
        first = time if history else 0
        for moment in sorted({first, *(turn for turn in self._turns(periods) if turn > first)}):
            own = self.projects_at(login, moment) if periods else self.projects.get(login, frozenset())
            previous = history[-1][1] if history else None
            # Being added to a second project by its leader must not cost anybody their default.
            implied = next(iter(own)) if len(own) == 1 else previous if periods and previous in own else None
            if (default := (user and user.default_project) or implied) != previous:
                history += ((moment, default),)
        return history

    def periods_of(self, login: str) -> list[MemberPeriod]:
        projects = (self.registry.projects[name] for name in sorted(self.projects.get(login, ())))
        return [period for project in projects for period in project.memberships if period.login == login]

    def _turns(self, periods: Iterable[MemberPeriod]) -> set[int]:
        days = {day for period in periods for day in (day_number(period.start), day_number(period.end) + 1)}
        midnights = (
            datetime.combine(day_date(day), datetime.min.time(), ZoneInfo(self.zone))
            for day in days - _NO_LIMITS
        )
        return {int(midnight.timestamp()) for midnight in midnights}

    @cached_property
    def times_of_change(self) -> set[int]:
        """Returns the moments at which a job's default project, or its user's membership, may change."""
        periods = (period for project in self.registry.projects.values() for period in project.memberships)
        defaults = (since for history in self.defaults.values() for since, _ in history)
        return {*self._turns(periods), *defaults, *self.departed.values()}

    @cached_property
    def members(self) -> Mapping[str, frozenset[str]]:
        """Maps each project that lists its members to all the logins that it names, whatever the dates."""
        projects = self.registry.projects.items()
        return {name: project.logins for name, project in projects if project.lists_members}

    @cached_property
    def aliases(self) -> Mapping[str, tuple[tuple[Alias, str], ...]]:
        aliases: dict[str, tuple[tuple[Alias, str], ...]] = {}
        for name, project in self.registry.projects.items():
            for alias in project.aliases:
                aliases[alias.name] = (*aliases.get(alias.name, ()), (alias, name))
        return aliases

    def roles_at(self, project: str, time: int) -> dict[str, Role]:
        registered = self.registry.projects.get(project)
        return registered.roles_on(day_date(day_of(time, ZoneInfo(self.zone)))) if registered else {}

    def projects_at(self, login: str, time: int) -> frozenset[str]:
        return frozenset(name for name in self.projects.get(login, ()) if login in self.roles_at(name, time))

    def default_project(self, login: str, time: int) -> str | None:
        return next((name for since, name in reversed(self.defaults.get(login, ())) if since <= time), None)

    def is_outsider(self, project: str, login: str, time: int) -> bool:
        if project not in self.members or time < self.departed.get((project, login), 0):
            return False
        has_dates = self.registry.projects[project].memberships
        return login not in (self.roles_at(project, time) if has_dates else self.members[project])

    def renamed(self, name: str, day: date) -> str:
        """Returns the current name of the project that had this name on that day."""
        for _ in range(MAX_RENAMINGS):
            later = next((new for alias, new in self.aliases.get(name, ()) if alias.covers(day)), name)
            if later == name:
                break
            name = later
        return name


def _changed_logins(old: Project, new: Project) -> set[str]:
    dated = {period.login for period in {*old.memberships} ^ {*new.memberships}}
    return dated | ({*old.members, *old.leaders} ^ {*new.members, *new.leaders})
