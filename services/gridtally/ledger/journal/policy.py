"""What the journal has decided about prices and grants, up to one entry.

Any other state belongs to its feature, which works it out from `Policy.entries_of`.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from more_itertools import map_reduce

from gridtally.ledger.erasure.logins import ErasedLogins
from gridtally.ledger.erasure.names import Person
from gridtally.ledger.journal import entries
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.entries import Change as AnyChange
from gridtally.ledger.journal.entries import Entry, Erased, Refunded
from gridtally.ledger.site.affiliations import Affiliations
from gridtally.ledger.site.member_edits import MemberEdits
from gridtally.ledger.site.membership import Membership
from gridtally.ledger.site.registry import Registry, combine
from gridtally.ledger.site.site_file import DEFAULT_CATEGORIES, AlertRules, Grant, Site
from gridtally.values.amounts import hours_to_millis
from gridtally.values.days import day_date, day_number, day_of

Change = TypeVar("Change")


@dataclass(frozen=True)
class BookedGrant:
    """A grant as it stands after the entries that have changed it."""

    terms: Grant
    age: int
    """Grants are numbered in the order in which they were made."""
    site: str | None
    """This is None unless a site file defines the grant."""
    ceiling: Decimal
    face_millis: int
    recorded_time: int
    transfers: tuple[tuple[int, int], ...] = ()
    """Each transfer out of the grant is a pair of its day and its amount."""
    carry_over: CarryOver | None = None
    """The grant also gets what these earlier grants leave."""

    @cached_property
    def millis(self) -> int:
        return self.face_millis - sum(millis for _, millis in self.transfers)

    @cached_property
    def first_day(self) -> int:
        return day_number(self.terms.start)

    @cached_property
    def last_day(self) -> int:
        return day_number(self.terms.end)

    def millis_on(self, day: int) -> int:
        """Returns the hours less the transfers until that day. On the last day, all of them have left."""
        if day >= self.last_day:
            return self.millis
        return self.face_millis - sum(millis for when, millis in self.transfers if when <= day)

    def is_valid_at(self, site: str) -> bool:
        return not self.terms.sites or site in self.terms.sites


@dataclass(eq=False)
class Policy:
    """A policy never changes once `after` has returned it, so threads may share it."""

    entries: list[Entry] = field(default_factory=list)
    sites: dict[str, Site] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)
    """Every known site has a time zone here, even if it has no site file."""
    registries: dict[str, Registry] = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)
    membership: Membership = field(default_factory=Membership)
    member_edits: MemberEdits = field(default_factory=MemberEdits)
    affiliations: Affiliations = field(default_factory=Affiliations)
    grants: dict[str, BookedGrant] = field(default_factory=dict)
    refunds: dict[str, tuple[Fraction, Entry]] = field(default_factory=dict)
    """Refunds, moves and voids are listed under the key of their run."""
    outages: dict[str, tuple[Entry, ...]] = field(default_factory=dict)
    """These refunds cover only a window of time."""
    moves: dict[str, tuple[str, Entry]] = field(default_factory=dict)
    voids: dict[str, Entry] = field(default_factory=dict)
    void_imports: dict[int, Entry] = field(default_factory=dict)
    erasures: list[tuple[Erased, int]] = field(default_factory=list)
    """Each erasure comes with the time at which it was made."""
    past_categories: dict[str, None] = field(default_factory=dict)
    in_force: dict[str, int] = field(default_factory=dict)
    """Each site file and registry source has the number of its latest entry here."""

    @property
    def number(self) -> int:
        return len(self.entries)

    def after(self, more: Iterable[Entry]) -> "Policy":
        policy = Policy(**{name: copy.copy(getattr(self, name)) for name in self.__dataclass_fields__})
        for entry in more:
            policy._record(entry)
        return policy

    def entries_of(self, kind: type[Change]) -> list[tuple[Entry, Change]]:
        """Returns the entries of one kind with their changes, oldest first, for a feature to fold."""
        return self._entries_by_kind.get(kind, [])

    @cached_property
    def _entries_by_kind(self) -> dict[type, list[tuple[Entry, Any]]]:
        pairs = ((entry, entry.change) for entry in self.entries)
        return map_reduce(pairs, lambda pair: type(pair[1]))

    def summary(self, change: AnyChange) -> str:
        """Describes a change. Only the site files say which categories are read in TiB-months."""
        if isinstance(change, entries.Granted | entries.Transferred | entries.ManualCharge):
            return change.summary(self.units)
        return change.summary()

    def site_file_as_of(self, site: str, number: int) -> Entry | None:
        return next(
            (entry for entry in reversed(self.entries[:number]) if entry.source == f"site:{site}"), None
        )

    def refund_of(self, keys: Iterable[str]) -> tuple[Fraction, Entry] | None:
        """Returns the largest share that was refunded under any of a run's keys."""
        refunds = [self.refunds[key] for key in keys if key in self.refunds]
        return max(refunds, key=lambda refund: refund[0], default=None)

    def outages_of(self, keys: Iterable[str]) -> list[tuple[Entry, Refunded]]:
        booked = {entry.number: entry for key in keys for entry in self.outages.get(key, ())}
        return [(entry, entry.change) for entry in booked.values() if entry.change.kind == "refund"]

    def move_of(self, keys: Sequence[str]) -> tuple[str, Entry] | None:
        """Returns the latest move under any of a run's keys, with today's name for its project."""
        moves = [self.moves[key] for key in keys if key in self.moves]
        if not moves:
            return None
        project, entry = max(moves, key=lambda move: move[1].number)
        zone = self.zone(next(key for key in keys if key in self.moves).partition("/")[0])
        return self.membership.renamed(project, day_date(day_of(entry.time, zone))), entry

    def void_of(self, keys: Iterable[str]) -> Entry | None:
        return next((self.voids[key] for key in keys if key in self.voids), None)

    def registry_on(self, day: int) -> Registry:
        """Returns the registry with that day's members, leaders, groups and experiments as the plain ones."""
        projects = dict(self.registry.projects)
        for name, project in projects.items():
            if project.memberships or project.history:
                roles, (group, experiment, _) = (
                    project.roles_on(day_date(day)),
                    self.affiliations.on(name, day),
                )
                plain = {"group": group or None, "experiment": experiment or None, "memberships": ()}
                leaders = tuple(login for login in roles if roles[login] == "leader")
                projects[name] = project.model_copy(
                    update=plain | {"members": tuple(roles), "leaders": leaders}
                )
        return self.registry.model_copy(update={"projects": projects})

    def site(self, name: str) -> Site:
        """A site without a file has the default rule."""
        return self.sites.get(name) or Site(site=name, timezone=self.zone(name).key)

    def zone(self, site: str | None = None) -> ZoneInfo:
        """Returns the time zone of a site, or of the first site that was applied."""
        return ZoneInfo(self.zones.get(site or next(iter(self.sites or self.zones), ""), "UTC"))

    def today_for(self, now: int, project: str, grants: Sequence[BookedGrant] = ()) -> int:
        """Returns the day at the sites of these grants, or else of the project.

        Where they differ it is the earliest, so that no grant ends before it has ended at every site.
        """
        homes: Iterable[str] = ()
        if len(self.zones) > 1:
            near = [g for g in grants if g.first_day - 2 <= now // 86_400 <= g.last_day + 2]
            homes = {
                site for grant in near for site in grant.terms.sites or [grant.site] if site in self.zones
            }
            homes = homes or [name for name, site in self.sites.items() if project in site.projects]
            homes = homes or [grant.site for grant in grants if grant.site]
        return min(day_of(now, self.zone(site)) for site in homes or self.sites or self.zones or [""])

    @cached_property
    def erased(self) -> ErasedLogins:
        return ErasedLogins(self.entries, partial(Person, is_login=self._is_registered))

    def _is_registered(self, login: str) -> bool:
        projects = self.registry.projects.values()
        return login in self.registry.users or any(login in project.logins for project in projects)

    @cached_property
    def units(self) -> dict[str, str]:
        """Returns the unit of each category, in the order of the site files."""
        declared = {
            name: category.unit
            for site in self.sites.values()
            for name, category in site.all_categories.items()
        }
        return declared | {
            name: category.unit for name, category in DEFAULT_CATEGORIES.items() if name not in declared
        }

    @cached_property
    def categories(self) -> list[str]:
        """Returns every category that a run may have been charged to, including those of old site files."""
        return list(dict.fromkeys([*self.units, *self.past_categories]))

    @cached_property
    def allocations(self) -> dict[str, dict[str, list[BookedGrant]]]:
        """Returns the grants of each project and category, in the order in which they are spent."""
        allocations: dict[str, dict[str, list[BookedGrant]]] = {}
        for grant in sorted(self.grants.values(), key=lambda g: (-g.terms.priority, g.last_day, g.age)):
            project = self.membership.renamed(grant.terms.project, grant.terms.start)
            allocations.setdefault(project, {}).setdefault(grant.terms.category, []).append(grant)
        return allocations

    @cached_property
    def project_numbers(self) -> dict[str, str]:
        """Returns the name of each project that has a number, under that number."""
        return {project.number: name for name, project in self.registry.projects.items() if project.number}

    def alert_rules(self, grants: Iterable[BookedGrant]) -> list[AlertRules]:
        """Returns the alert rules of the sites that made the grants, or else of every site."""
        names = sorted({grant.site for grant in grants if grant.site}) or self.sites
        return [self.sites[name].alerts for name in names] or [AlertRules()]

    def _record(self, entry: Entry) -> None:
        self.note(entry)
        if entry.source:
            day = day_of(entry.time, self.zone())
            self.member_edits = self.member_edits.after_sources(
                combine(self.registries.values()), day_date(day)
            )
            self.registry = self.member_edits.registry()
            self.membership = self.membership.after(self.registry, self.zone().key, entry.time)
            self.affiliations = self.affiliations.after(self.member_edits.sources, day)
        match change := entry.change:
            case entries.SiteApplied(site=site):
                for grant in site.grants:
                    self._grant(grant, site.site, entry)
            case entries.MembersChanged(project=project, logins=logins, role=role, start=start, end=end):
                self.member_edits = self.member_edits.after_command(project, logins, role, start, end)
                self.registry = self.member_edits.registry(self.registry, project)
                self.membership = self.membership.after(self.registry, self.zone().key, entry.time)
            case entries.Granted():
                for grant in change.grants:
                    self._grant(grant, None, entry)
                for name, terms in (change.carry_overs or {}).items():
                    self.grants[name] = replace(self.grants[name], carry_over=terms)
            case entries.Transferred():
                source = self.grants[change.source]
                left = (day_number(change.on), change.millis)
                self.grants[change.source] = replace(source, transfers=(*source.transfers, left))
                self._grant(change.target, None, entry, change.millis)

    def note(self, entry: Entry) -> None:
        """Applies an entry to everything except grants and memberships, which a checkpoint stores."""
        self.entries.append(entry)
        if entry.change.kind in ("site", "registry"):
            if number := self.in_force.get(entry.source):
                old = self.entries[number - 1]
                stand_in = entries.Superseded(source=entry.source, text=self.summary(old.change))
                self.entries[number - 1] = old.model_copy(update={"change": stand_in})
            self.in_force[entry.source] = len(self.entries)
        match change := entry.change:
            case entries.SiteApplied(site=site):
                self.sites[site.site], self.zones[site.site] = site, site.timezone
                self.registries[entry.source] = site.registry
                self.past_categories.update(dict.fromkeys(site.categories))
            case entries.ZoneAssumed():
                self.zones[change.site] = change.timezone
            case entries.RegistryLoaded():
                self.registries[entry.source] = change.registry
            case entries.Refunded(window=(_, _)):
                self.outages.update({key: (*self.outages.get(key, ()), entry) for key in change.runs})
            case entries.Refunded():
                self.refunds.update(dict.fromkeys(change.runs, (Fraction(change.percent) / 100, entry)))
            case entries.Moved():
                self.moves.update(dict.fromkeys(change.runs, (change.project, entry)))
            case entries.Voided(undo=True):
                for key in change.runs:
                    self.voids.pop(key, None)
            case entries.Voided() | entries.Dismissed():
                self.voids.update(dict.fromkeys(change.runs, entry))
            case entries.ImportVoided():
                self.void_imports[change.import_id] = entry
            case entries.Erased():
                self.erasures.append((change, entry.time))

    def _grant(self, terms: Grant, site: str | None, entry: Entry, millis: int | None = None) -> None:
        known = self.grants.get(terms.id)
        site = known.site if known else site
        self.grants[terms.id] = BookedGrant(
            terms,
            age=known.age if known else len(self.grants),
            site=site,
            ceiling=terms.ceiling or self._default_ceiling(site, terms.project),
            recorded_time=known.recorded_time if known else entry.time,
            face_millis=hours_to_millis(terms.hours) if millis is None else millis,
            transfers=known.transfers if known else (),
            carry_over=known.carry_over if known else None,
        )

    def _default_ceiling(self, site: str | None, project: str) -> Decimal:
        if site:
            return self.sites[site].ceiling
        sites = [file for file in self.sites.values() if project in file.projects] or self.sites.values()
        return min((file.ceiling for file in sites), default=Decimal(100))
