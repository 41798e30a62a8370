"""The journal's entries: everything that a person decides.

Entries are stored as the JSON of these models and read for ever. A change here may add a key with a
default or a new kind; it may not rename a key or refuse a value that was once accepted.
"""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.closed_month import Closed, PricesCorrected
from gridtally.ledger.journal.project_requests import MayApprove, RequestClosed, Requested
from gridtally.ledger.site.registry import Dated, Registry, Role
from gridtally.ledger.site.site_file import Grant, Site
from gridtally.values.amounts import amount_text, count, granted_text, hours_text
from gridtally.values.days import day_number
from gridtally.values.models import StrictModel, describe_errors
from gridtally.values.parsing import Date, number_text
from gridtally_probe.errors import GridtallyError


class SiteApplied(StrictModel):
    kind: Literal["site"] = "site"
    site: Site

    def summary(self) -> str:
        site = self.site
        sizes = (count(len(site.rules), "rule"), count(len(site.projects), "project"))
        return f"site {site.site}: {', '.join(sizes)}, {count(len(site.grants), 'grant')}"


class ZoneAssumed(StrictModel):
    """The days of a site that has no site file are those of its first import."""

    kind: Literal["zone"] = "zone"
    site: str
    timezone: str

    def summary(self) -> str:
        return f"site {self.site} has no site file: its days are those of {self.timezone}"


class RegistryLoaded(StrictModel):
    """This entry replaces what the same source of the registry said before."""

    kind: Literal["registry"] = "registry"
    source: str
    registry: Registry

    def summary(self) -> str:
        sizes = [f"{len(part):,} {name.replace('_', ' ')}" for name, part in self.registry if part]
        return f"registry {self.source}: {', '.join(sizes) or 'empty'}"


class MembersChanged(Dated):
    """Within the dates, these logins have the role in the project. Without a role they are not in it."""

    kind: Literal["members"] = "members"
    project: str
    logins: tuple[str, ...]
    role: Role | None = None

    def summary(self) -> str:
        names = ", ".join(self.logins[:10]) + (
            f" and {len(self.logins) - 10:,} more" if self.logins[10:] else ""
        )
        action = f"added to {self.project} as {self.role}" if self.role else f"removed from {self.project}"
        return f"{names} {action} from {self.start}" + (f" to {self.end}" if self.end < date.max else "")


class Granted(MayApprove):
    kind: Literal["grant"] = "grant"
    grants: tuple[Grant, ...]
    carry_overs: dict[str, CarryOver] | None = None
    """Each is listed under the id of the grant that it adds to."""

    def summary(self, units: Mapping[str, str]) -> str:
        return self.with_approval(self._grants_text(units))

    def _grants_text(self, units: Mapping[str, str]) -> str:
        carried = [terms for grant in self.grants if (terms := (self.carry_overs or {}).get(grant.id))]
        if len(self.grants) != 1:
            return count(len(self.grants), "grant") + (
                f", {len(carried):,} with a carry-over" if carried else ""
            )
        grant = self.grants[0]
        unit = units.get(grant.category, "h")
        amounts = [granted_text(grant.hours, unit)] if grant.hours or not carried else []
        return (
            f"grant {grant.id}: {' and '.join([*amounts, *(terms.summary(unit) for terms in carried)])} "
            f"of {grant.category} to {grant.project}, {grant.start} to {grant.end}"
        )


class Transferred(StrictModel):
    """Hours leave one grant and make a new one."""

    kind: Literal["transfer"] = "transfer"
    source: str
    millis: int
    on: Date
    target: Grant

    def summary(self, units: Mapping[str, str]) -> str:
        amount = amount_text(self.millis, units.get(self.target.category, "h"))
        return (
            f"{amount} from grant {self.source} to grant {self.target.id} of "
            f"{self.target.project}, {self.target.start} to {self.target.end}"
        )


class OnRuns(StrictModel):
    """This is the base of the entries that change single runs, which `runs` names by their keys."""

    runs: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    """The entry changed the hours of these projects when it was booked."""


class Refunded(OnRuns, MayApprove):
    kind: Literal["refund"] = "refund"
    percent: Decimal
    """This much of each run's charge is refunded in all. It replaces a smaller refund, and is not added."""
    window: tuple[int, int] | None = None
    """If this is set, only the time between these two moments is refunded, and only on these `hosts`."""
    hosts: str | None = None

    def summary(self) -> str:
        return self.with_approval(f"refund of {self._part} of {count(len(self.runs), 'run')}")

    @property
    def _part(self) -> str:
        outage = (
            f" of an outage's {hours_text((self.window[1] - self.window[0]) * 1000)} h" if self.window else ""
        )
        return f"{number_text(self.percent)}%{outage}"

    def summary_for(self, project: str) -> str:
        """Returns the summary that one project sees, which does not count other projects' runs."""
        if set(self.projects) == {project}:
            return self.summary()
        return f"refund of {self._part} of runs of this and other projects"


class ManualCharge(StrictModel):
    """An operator charges hours or money that no job stands behind. A credit is negative."""

    kind: Literal["charge"] = "charge"
    site: str
    project: str
    category: str
    on: Date
    millis: int = 0
    amount: Decimal = Decimal(0)
    currency: str = ""

    @property
    def day(self) -> int:
        return day_number(self.on)

    def summary(self, units: Mapping[str, str]) -> str:
        size = (
            f"{amount_text(abs(self.millis), units.get(self.category, 'h'))} of {self.category}"
            if self.millis
            else f"{abs(self.amount):f} {self.currency}"
        )
        word = "credit" if self.millis + self.amount < 0 else "charge"
        return f"{word} of {size} to {self.project} on {self.on}"


class Moved(OnRuns):
    kind: Literal["move"] = "move"
    project: str

    def summary(self) -> str:
        return f"move of {count(len(self.runs), 'run')} to {self.project}"


class Voided(OnRuns):
    kind: Literal["void"] = "void"
    undo: bool = False

    def summary(self) -> str:
        return f"{'return' if self.undo else 'void'} of {count(len(self.runs), 'run')}"


class ImportVoided(StrictModel):
    kind: Literal["void-import"] = "void-import"
    import_id: int
    site: str
    projects: tuple[str, ...] = ()

    def summary(self) -> str:
        return f"void of import {self.import_id:x}"


class Dismissed(OnRuns):
    """These set-aside records will never be charged. Those that are runs become void."""

    kind: Literal["dismiss"] = "dismiss"
    rejects: tuple[str, ...] = ()

    def summary(self) -> str:
        return f"dismissal of {count(len(self.runs) + len(self.rejects), 'record')} set aside"


class Retried(StrictModel):
    kind: Literal["retry"] = "retry"
    rejects: tuple[str, ...]

    def summary(self) -> str:
        return f"retry of {count(len(self.rejects), 'record')} set aside"


class SourceRetired(StrictModel):
    """Closing a month ignores this probe until its next heartbeat, and nothing warns of its silence."""

    kind: Literal["retire"] = "retire"
    site: str
    cluster: str

    def summary(self) -> str:
        return f"retirement of the source {self.site}/{self.cluster}"


class Erased(StrictModel):
    """Jobs of a login that were submitted until now go under a pseudonym. The login itself is not kept."""

    kind: Literal["erase"] = "erase"
    pseudonym: str
    salt: str
    digest: str

    def summary(self) -> str:
        return f"erasure of a login, now {self.pseudonym}"


class Admitted(StrictModel):
    """The login that this pseudonym stood in for is in use again, and the registry may name it."""

    kind: Literal["admit"] = "admit"
    pseudonym: str

    def summary(self) -> str:
        return f"admission of the login that was erased as {self.pseudonym}"


class NodeReleased(StrictModel):
    kind: Literal["release"] = "release"
    site: str
    node: str
    found_time: int

    def summary(self) -> str:
        return f"release of the bad node {self.site}/{self.node}"


class Campaign(StrictModel):
    """This entry defines a campaign of elastic jobs, and replaces the earlier entries with its name."""

    kind: Literal["campaign"] = "campaign"
    name: str
    project: str
    target_events: int
    work_per_event: Decimal
    """This is a first guess, which is used until the campaign's jobs have been accounted."""
    cap: int = 0
    """One job gets at most this many events. With 0 there is no limit."""
    closed: bool = False

    def summary(self) -> str:
        cap = f", at most {self.cap:,} a job" if self.cap else ""
        return (
            f"{'close of ' if self.closed else ''}campaign {self.name} of {self.project}: "
            f"{count(self.target_events, 'event')} "
            f"at a guessed work of {number_text(self.work_per_event)}{cap}"
        )


class Suspended(StrictModel):
    kind: Literal["suspend"] = "suspend"
    project: str
    undo: bool = False

    def summary(self) -> str:
        return f"{'resumption' if self.undo else 'suspension'} of {self.project}"


class MemberCapped(StrictModel):
    """This entry caps what one member may use of a project's hours. Without a size, it removes the cap."""

    kind: Literal["cap"] = "cap"
    project: str
    login: str
    category: str = ""
    """An empty category means each of them."""
    percent: Decimal | None = None
    hours: Decimal | None = None

    def summary(self) -> str:
        whose = f"{self.login} in {self.project} {self.category}".rstrip()
        for size, unit in ((self.percent, "%"), (self.hours, " h")):
            if size is not None:
                return f"cap of {number_text(size)}{unit} for {whose}"
        return f"removal of the cap for {whose}"


class Superseded(StrictModel):
    """This stands in memory for a site file or registry that a later one replaced. It is never booked."""

    kind: Literal["superseded"] = "superseded"
    source: str
    text: str

    def summary(self) -> str:
        return self.text


Change = (
    SiteApplied
    | ZoneAssumed
    | RegistryLoaded
    | MembersChanged
    | Granted
    | Transferred
    | Refunded
    | ManualCharge
    | Moved
    | Voided
    | ImportVoided
    | Dismissed
    | Retried
    | SourceRetired
    | Closed
    | PricesCorrected
    | Erased
    | Admitted
    | NodeReleased
    | Suspended
    | MemberCapped
    | Superseded
    | Campaign
    | Requested
    | RequestClosed
)


class Entry(StrictModel):
    format_version: Literal[1, 2] = 2
    """An entry keeps the format that it was booked with."""
    number: int
    time: int
    who: str
    reason: str = ""
    idempotency_key: str = ""
    request_digest: str | None = None
    """This identifies the request that came with the idempotency key."""
    change: Annotated[Change, Field(discriminator="kind")]

    @property
    def source(self) -> str:
        """This names what the entry replaces in the registry, if anything: `site:NAME` for a site file."""
        if self.change.kind == "site":
            return f"site:{self.change.site.site}"
        return self.change.source if isinstance(self.change, RegistryLoaded | Superseded) else ""

    def stored(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()

    def cite(self) -> str:
        return f"journal entry {self.number} by {self.who}" + (f": {self.reason}" if self.reason else "")


def read_entry(content: bytes) -> Entry:
    try:
        return Entry.model_validate_json(content)
    except ValidationError as error:
        raise GridtallyError(
            f"the journal has an entry that this Gridtally cannot read; upgrade it "
            f"({describe_errors(error)[:200]})"
        ) from error
