"""The group, experiment and labels that a project had on any day.

The registry says what holds now. A value that it replaces is kept for the days before the change, so that
old usage stays where it was. A first value also covers the days before it was booked.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gridtally.ledger.site.registry import Group, Project, ProjectPeriod, Registry, User
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_date, day_number

Replaced = dict[str, dict[str, tuple[tuple[int, str], ...]]]
"""For `projects/astro` and `group`, say, this lists each day of change with the value before that day."""
_LABEL = "label."


class Affiliation(NamedTuple):
    group: str
    experiment: str
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Affiliations:
    registry: Registry = field(default_factory=Registry)
    replaced: Replaced = field(default_factory=dict)

    def on(self, project: str, day: int, login: str = "") -> Affiliation:
        """Usage has the group of its project, or else that of its user. What is unknown is empty."""
        values = self._values_on("projects", project, day)
        registered = self.registry.projects.get(project)
        for period in sorted(registered.history if registered else (), key=lambda period: period.start):
            if period.covers(day_date(day)):
                values |= _values(period)
        group = values.get("group") or self._values_on("users", login, day).get("group", "")
        experiment = values.get("experiment") or self._values_on("groups", group, day).get("experiment", "")
        labels = {key[len(_LABEL) :]: text for key, text in values.items() if text and key.startswith(_LABEL)}
        return Affiliation(group, experiment, labels)

    @cached_property
    def days_of_change(self) -> list[int]:
        """Returns the sorted days on which some affiliation may differ from that of the day before."""
        days = {day for keys in self.replaced.values() for changes in keys.values() for day, _ in changes}
        for project in self.registry.projects.values():
            for period in project.history:
                days |= {day_number(period.start), day_number(period.end) + 1}
        return sorted(days - {FIRST_DAY, LAST_DAY + 1})

    def first_days(self, project: str, logins: Iterable[str] = ()) -> list[int]:
        """Returns FIRST_DAY, and the later days on which these logins' usage of the project may move."""
        subjects = [f"projects/{project}", *(f"users/{login}" for login in logins), *self._changed_groups]
        keys = (changes for subject in subjects for changes in self.replaced.get(subject, {}).values())
        days = {FIRST_DAY, *(day for changes in keys for day, _ in changes)}
        registered = self.registry.projects.get(project)
        for period in registered.history if registered else ():
            days |= {day_number(period.start), day_number(period.end) + 1}
        return sorted(day for day in days if FIRST_DAY <= day <= LAST_DAY)

    @cached_property
    def _changed_groups(self) -> list[str]:
        return [subject for subject in self.replaced if subject.startswith("groups/")]

    def names(self, part: str) -> set[str]:
        """Returns the `projects` or `users` that are registered, or had a group before they left."""
        subjects = (subject.partition("/") for subject in self.replaced)
        return {*getattr(self.registry, part), *(name for kind, _, name in subjects if kind == part)}

    def after(self, registry: Registry, day: int) -> "Affiliations":
        replaced = dict(self.replaced)
        for part in ("projects", "groups", "users"):
            were, are = getattr(self.registry, part), getattr(registry, part)
            for name in were.keys() | are.keys():
                if were.get(name) is are.get(name):
                    continue
                old, new, subject = _values(were.get(name)), _values(are.get(name)), f"{part}/{name}"
                for key in {key for key, _ in old.items() ^ new.items()}:
                    changes = replaced.get(subject, {}).get(key, ())
                    if changes[-1][0] < day if changes else old.get(key):
                        changes += ((day, old.get(key, "")),)
                        replaced[subject] = replaced.get(subject, {}) | {key: changes}
        return Affiliations(registry, replaced)

    def notes_on_moves(self, later: "Affiliations", day: int) -> Iterator[str]:
        """Says that a change leaves earlier usage behind, which matters if it mends a typing error."""
        moved = [
            name
            for name in sorted(self.registry.projects.keys() & later.registry.projects.keys())
            if self.on(name, day) != later.on(name, day) != later.on(name, day - 1)
        ]
        if moved:
            names = ", ".join(moved[:5]) + (f" and {len(moved) - 5:,} more" if moved[5:] else "")
            yield (
                f"the new group, experiment or labels of {names} count from today. For an earlier day, "
                "give `history` in a site file, or `from` in a table of projects"
            )

    def _values_on(self, part: str, name: str, day: int) -> dict[str, str]:
        values = _values(getattr(self.registry, part).get(name))
        for key, changes in self.replaced.get(f"{part}/{name}", {}).items():
            values[key] = next((before for changed, before in changes if day < changed), values.get(key, ""))
        return values


def _values(entry: Project | ProjectPeriod | Group | User | None) -> dict[str, str]:
    values = {key: value for key in ("group", "experiment") if (value := getattr(entry, key, None))}
    return values | {_LABEL + name: text for name, text in getattr(entry, "labels", {}).items()}
