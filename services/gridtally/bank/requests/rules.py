"""Reads the requests from the journal, and works out the grants that would meet one."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.entries import Entry, Granted, Refunded
from gridtally.ledger.journal.policy import BookedGrant, Policy
from gridtally.ledger.journal.project_requests import RequestClosed, Requested
from gridtally.ledger.site.site_file import Grant
from gridtally.values.days import day_date, day_of
from gridtally.values.parsing import parse_or_refuse
from gridtally_probe.errors import InputError

STATES = ("open", "approved", "declined", "withdrawn")
MAX_OPEN = 20
MAX_A_DAY = 50


class Request(NamedTuple):
    entry: Entry
    asked: Requested
    project: str
    """This is the project's present name."""
    state: str = "open"
    answer: Entry | None = None

    @classmethod
    def of(cls, policy: Policy, entry: Entry, asked: Requested) -> "Request":
        day = day_date(day_of(entry.time, policy.zone()))
        return cls(entry, asked, policy.membership.renamed(asked.project, day))


@lru_cache(maxsize=4)
def requests_in(policy: Policy) -> dict[int, Request]:
    """Returns every request under its number, oldest first."""
    requests = {
        entry.number: Request.of(policy, entry, asked) for entry, asked in policy.entries_of(Requested)
    }
    answers: list[tuple[Entry, int | None, str]] = [
        *((entry, change.request, change.state) for entry, change in policy.entries_of(RequestClosed)),
        *((entry, change.request, "approved") for entry, change in policy.entries_of(Granted)),
        *((entry, change.request, "approved") for entry, change in policy.entries_of(Refunded)),
    ]
    for entry, number, state in answers:
        if number:
            requests[number] = requests[number]._replace(state=state, answer=entry)
    return requests


def check_limits(earlier: Sequence[Request], project: str, now: int) -> None:
    if sum(request.state == "open" for request in earlier) >= MAX_OPEN:
        raise InputError(f"{project} has {MAX_OPEN} open requests; wait for an answer, or withdraw one")
    if sum(request.entry.time > now - 86_400 for request in earlier) >= MAX_A_DAY:
        raise InputError(f"{project} has made {MAX_A_DAY} requests within a day; ask again tomorrow")


def grants_for(request: Request, grants: Sequence[BookedGrant], today: int) -> Granted:
    """Returns the entry that meets a request for hours or time, given the grants of its category."""
    until = request.asked.until
    if until and until < day_date(today):
        raise InputError(f"until: {until} has passed; give a later day")
    if request.asked.topic == "time" and until:
        return _more_time(request, grants, today, until)
    ends = [grant.terms.end for grant in grants if grant.first_day <= today <= grant.last_day]
    if not (until or ends):
        raise InputError(
            f"{request.project} has no {request.asked.category} grant today; say until when the hours last"
        )
    terms = {"hours": request.asked.hours, "from": day_date(today), "to": until or max(ends)}
    return Granted(grants=(_grant(request, 0, terms),), request=request.entry.number)


def _more_time(request: Request, grants: Sequence[BookedGrant], today: int, until: date) -> Granted:
    """What the grants leave is carried into new ones, since a site file would undo a change of their end."""
    carried = {name for grant in grants if grant.carry_over for name in grant.carry_over.sources}
    begun = [
        grant
        for grant in grants
        if (grant.first_day <= today or grant.carry_over) and grant.terms.id not in carried
    ]
    if not begun:
        raise InputError(
            f"{request.project} has had no {request.asked.category} grant; ask for hours instead"
        )
    since = min(today, max(grant.last_day for grant in begun))
    present = [grant for grant in begun if grant.last_day >= since]
    if not (ending := [grant for grant in present if grant.terms.end < until]):
        end = min(grant.terms.end for grant in present)
        raise InputError(
            f"until: the {request.asked.category} hours last until {end} already; give a later day"
        )
    new_grants, carry_overs = list[Grant](), {}
    for (last_day, sites), old in map_reduce(
        ending, lambda grant: (grant.last_day, grant.terms.sites)
    ).items():
        terms = {"hours": 0, "from": day_date(last_day + 1), "to": until, "sites": sites}
        kept = {"ceiling": old[0].ceiling, "priority": old[0].terms.priority}
        new_grants.append(_grant(request, len(new_grants), terms | kept))
        carry_overs[new_grants[-1].id] = CarryOver(sources=tuple(grant.terms.id for grant in old))
    return Granted(grants=tuple(new_grants), carry_overs=carry_overs, request=request.entry.number)


def _grant(request: Request, place: int, terms: Mapping[str, object]) -> Grant:
    """Peers take grants with one id for one grant, so the id depends on more than the request's number."""
    entry, project, category = request.entry, request.project, request.asked.category
    digest = hashlib.sha256(f"{entry.number}/{entry.time}/{place}".encode()).hexdigest()[:8]
    name = f"{project[:50]}-{category.lower()[:30]}-{digest}"
    return parse_or_refuse(
        Grant.model_validate, {"id": name, "project": project, "category": category, **terms}
    )
