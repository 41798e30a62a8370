"""Records grants, top-ups, transfers and carry-overs in the journal, and lists the grants."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal

from pydantic import ValidationError

from gridtally.bank.grants.rules import (
    RenewalTerms,
    grant_balances,
    left_at_end,
    renewals,
    settled_carry_overs,
    transferable_millis,
)
from gridtally.exchange.federation.service import read_allocations
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Granted, Transferred
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import day_from, limited_names
from gridtally.ledger.site.site_file import Grant
from gridtally.ledger.visibility import narrow_projects
from gridtally.values.amounts import MAX_GRANT_HOURS, MILLIS_PER_HOUR, hours_text, hours_to_millis
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_date, day_number, day_text
from gridtally.values.models import describe_errors, suggestion
from gridtally.values.parsing import parse_number, parse_percent
from gridtally_probe.errors import InputError, NotFoundError, UnavailableError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import GrantInfo, ListGrantsRequest, ListGrantsResponse

MAX_GRANTS = 50_000


def add_grants(context: RequestContext, request: admin.AddGrantsRequest) -> admin.AddGrantsResponse:
    if len(request.grants) > MAX_GRANTS:
        raise InputError(f"one `grant import` takes at most {MAX_GRANTS:,} grants; split the file")

    def plan(policy: Policy) -> Granted | str:
        grants: dict[str, Grant] = {}
        for row in request.grants:
            fields = _with_defaults(policy, row, context.books.now())
            # Dates that default to today are left out of the id, so a repeat tomorrow is still a repeat.
            grant = _with_id(_parse_grant(policy, fields, row.place), row.fields, request.decision.reason)
            known = policy.grants.get(grant.id)
            if grant.id in grants:
                raise InputError(f"{_prefix(row.place)}the same grant twice; give each its own `id`")
            if known and not row.fields.get("id"):
                grant = known.terms
            elif known and known.site and known.terms != grant:
                raise InputError(
                    f"{_prefix(row.place)}{grant.id} is in the site file of {known.site}; change it there"
                )
            check_covers_transfers(policy, grant, row.place)
            grants[grant.id] = grant
        if not grants:
            return "no grants"
        booked = {name: policy.grants[name].terms for name in grants if name in policy.grants}
        if changed := tuple(grant for name, grant in grants.items() if booked.get(name) != grant):
            return Granted(grants=changed)
        return "already granted; to grant the same again, give another --reason or --id"

    return admin.AddGrantsResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))


def check_covers_transfers(policy: Policy, grant: Grant, place: str) -> None:
    known = policy.grants.get(grant.id)
    transferred = known.face_millis - known.millis if known else 0
    if hours_to_millis(grant.hours) < transferred:
        raise InputError(
            f"{_prefix(place)}{hours_text(transferred)} h have been transferred out of {grant.id}, "
            "so it cannot have fewer"
        )


def _with_defaults(policy: Policy, row: admin.GrantFields, now: int) -> dict[str, str]:
    """Fills in the terms that were left out. A top-up, which has no end, ends with the grants it joins."""
    fields = {key: value.strip() for key, value in row.fields.items() if value.strip()}
    if known := policy.grants.get(fields.get("id", "")):
        # A correction keeps the terms that it does not name.
        terms = known.terms.model_dump(exclude_none=True, mode="json")
        terms["sites"] = ",".join(known.terms.sites)
        fields = {key: str(value) for key, value in terms.items()} | fields
    if "category" in fields:
        fields["category"] = _category(policy, fields["category"], row.place)
    project = fields.get("project", "")
    grants = policy.allocations.get(project, {}).get(fields.get("category", ""), [])
    today = policy.today_for(now, project, grants)
    fields.setdefault("from", day_text(today))
    if "to" not in fields and {"project", "category"} <= fields.keys():
        try:
            day = day_from(fields["from"], today)
        except InputError as error:
            raise InputError(f"{_prefix(row.place)}from: {error}") from None
        valid = [grant for grant in grants if grant.first_day <= day <= grant.last_day]
        if not valid:
            raise InputError(
                f"{_prefix(row.place)}{fields['project']} has no {fields['category']} grant "
                f"on {day_text(day)} to top up; give the new grant's last day (`to`)"
            )
        joined = max(valid, key=lambda grant: grant.last_day)
        fields["to"] = str(joined.terms.end)
    return fields


def _category(policy: Policy, name: str, place: str) -> str:
    spellings = {category.lower(): category for category in policy.units}
    if name.lower() not in spellings:
        raise InputError(f"{_prefix(place)}category: {name} is not one of {', '.join(policy.units)}")
    return name if name in policy.units else spellings[name.lower()]


def _parse_grant(policy: Policy, fields: Mapping[str, object], place: str) -> Grant:
    try:
        grant = Grant.model_validate({"id": "-", **fields})
    except ValidationError as error:
        raise InputError(f"{_prefix(place)}{describe_errors(error)}") from None
    for site in grant.sites:
        if site not in policy.zones:
            hint = suggestion(site, list(policy.zones))
            raise InputError(f"{_prefix(place)}sites: {site} is not a known site{hint}")
    check_project(policy, grant.project, place)
    return grant


def check_project(policy: Policy, project: str, place: str = "") -> None:
    """Refuses a project that is not registered, if the centre registers any: it is probably mistyped."""
    known = [*policy.registry.projects, *policy.allocations]
    if policy.registry.projects and project not in known:
        hint = suggestion(project, known) or "; add it to the site file or the registry first"
        raise InputError(f"{_prefix(place)}project: {project} is not registered{hint}")


def _with_id(grant: Grant, typed: Mapping[str, str], *circumstances: str) -> Grant:
    if grant.id != "-":
        return grant
    left_out = {name for name, key in (("start", "from"), ("end", "to")) if not typed.get(key, "").strip()}
    terms = grant.model_copy(update={"hours": grant.hours.normalize()}).model_dump_json(exclude=left_out)
    digest = hashlib.sha256("\n".join([terms, *circumstances]).encode()).hexdigest()[:8]
    return grant.model_copy(update={"id": f"{grant.project[:50]}-{grant.category.lower()[:30]}-{digest}"})


def _prefix(place: str) -> str:
    return f"{place}: " if place else ""


def transfer_hours(
    context: RequestContext, request: admin.TransferHoursRequest
) -> admin.TransferHoursResponse:
    typed = {key: value for key, value in request.target.fields.items() if value.strip()}
    notes: list[str] = []

    def plan(policy: Policy) -> Transferred | Granted | str:
        source = policy.grants.get(request.grant_id)
        if not source:
            hint = suggestion(request.grant_id, list(policy.grants))
            raise NotFoundError(f"there is no grant {request.grant_id}{hint}")
        if typed.keys() & {"category", "hours"} or not typed.keys() & {"project", "from", "to"}:
            raise InputError("a transfer goes to another project or other dates, in the same category")
        project = policy.membership.renamed(source.terms.project, source.terms.start)
        kept = source.terms.model_dump(exclude={"id"}) | {"ceiling": source.ceiling, "hours": 0}
        target = _with_id(
            _parse_grant(policy, kept | typed, ""),
            typed,
            source.terms.id,
            request.hours,
            request.decision.reason,
        )
        if known := policy.grants.get(target.id):
            sources = [
                move.source for _, move in policy.entries_of(Transferred) if move.target.id == target.id
            ]
            if source.terms.id not in (known.carry_over.sources if known.carry_over else sources):
                raise InputError(f"{target.id} is the id of another grant")
            return f"already transferred, as grant {target.id}"
        [allocation] = _whole_allocations(context, [project], [source.terms.category])
        shared = next(grant for grant in allocation.grants if grant.terms.id == source.terms.id)
        is_carry_over = target.start > source.terms.end and typed.get("project", project) == project
        left = left_at_end(allocation, [shared]) if is_carry_over else transferable_millis(allocation, shared)
        millis = _asked_millis(request.hours) if request.hours else left
        if not 0 < millis <= left:
            raise InputError(f"grant {source.terms.id} has {hours_text(max(left, 0))} h left to transfer")
        if is_carry_over:
            notes[:] = [f"; so far that is {hours_text(millis)} h"]
            terms = CarryOver(sources=(source.terms.id,), cap_millis=millis if request.hours else None)
            return Granted(
                grants=(target.model_copy(update={"project": project}),),
                carry_overs=_settled(policy, allocation) | {target.id: terms},
            )
        hours = (Decimal(millis) / MILLIS_PER_HOUR).quantize(Decimal("1e-9"))
        target = target.model_copy(update={"hours": hours})
        # The hours move on the new grant's first day, so that no day has them twice, or not at all.
        return Transferred(source=source.terms.id, millis=millis, on=target.start, target=target)

    outcome = append_entry(context, request.decision, plan, needs_reason=True)
    outcome.summary += "".join(notes)
    return admin.TransferHoursResponse(outcome=outcome)


def _asked_millis(text: str, name: str = "hours") -> int:
    try:
        hours = parse_number(text)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if not 0 <= hours <= MAX_GRANT_HOURS:
        raise InputError(f"{name}: give from 0 to {MAX_GRANT_HOURS:,} hours")
    return hours_to_millis(hours)


def _all_days(_: Allocation) -> Period:
    return Period(FIRST_DAY, LAST_DAY)


def _whole_allocations(
    context: RequestContext, projects: Sequence[str] | None, categories: Sequence[str]
) -> list[Allocation]:
    """Returns allocations with all their history, for a decision that needs every peer's use."""
    allocations, missing = read_allocations(context, projects, _all_days)
    if missing:
        raise UnavailableError(f"the hours left are not known without an answer from {', '.join(missing)}")
    return [allocation for allocation in allocations if not categories or allocation.category in categories]


def _settled(policy: Policy, allocation: Allocation) -> dict[str, CarryOver]:
    return {name: terms for name, terms in settled_carry_overs(allocation).items() if name in policy.grants}


def renew_grants(context: RequestContext, request: admin.RenewGrantsRequest) -> admin.RenewGrantsResponse:
    terms, response = _renewal_terms(request), admin.RenewGrantsResponse()

    def plan(policy: Policy) -> Granted | str:
        del response.renewals[:]
        for project in limited_names(request.projects):
            if project not in policy.allocations:
                raise NotFoundError(f"{project} has no grant{suggestion(project, list(policy.allocations))}")
        categories = [_category(policy, name, "") for name in limited_names(request.categories)]
        transferred_in = {move.target.id for _, move in policy.entries_of(Transferred)}
        grants: list[Grant] = []
        carry_overs: dict[str, CarryOver] = {}
        for allocation in _whole_allocations(context, list(request.projects) or None, categories):
            own = policy.allocations.get(allocation.project, {}).get(allocation.category, [])
            for renewal in renewals(allocation.project, own, terms, transferred_in):
                new, known = renewal.grant, policy.grants.get(renewal.grant.id)
                if known and known.terms != new:
                    raise InputError(f"{new.id} is the id of another grant")
                if new.hours > MAX_GRANT_HOURS:
                    raise InputError(f"{new.project} would get more than {MAX_GRANT_HOURS:,} hours")
                is_new = not known or _unsettled(known.carry_over) != _unsettled(renewal.carry_over)
                if is_new:
                    grants.append(new)
                    if renewal.carry_over:
                        carry_overs |= _settled(policy, allocation) | {new.id: renewal.carry_over}
                left, carried = renewal.forecast(allocation)
                response.renewals.add(
                    project=allocation.project,
                    category=allocation.category,
                    grant_id=new.id,
                    ending_millis=sum(grant.millis for grant in renewal.ending),
                    left_millis=left,
                    granted_millis=hours_to_millis(new.hours),
                    carried_millis=carried,
                    change="renewed" if not known else "carry-over" if is_new else "none",
                )
        if not response.renewals:
            raise InputError(_nothing_ends(policy, terms.start))
        if not grants:
            return f"the grants from {terms.start} are booked already"
        return Granted(grants=tuple(grants), carry_overs=carry_overs or None)

    response.outcome.CopyFrom(append_entry(context, request.decision, plan, needs_reason=True))
    return response


def _unsettled(terms: CarryOver | None) -> CarryOver | None:
    return terms and terms.model_copy(update={"settled_millis": None})


def _nothing_ends(policy: Policy, start: date) -> str:
    ends = sorted({grant.terms.end for grant in policy.grants.values()}, key=lambda end: abs(end - start))
    hint = f"; grants end on {', '.join(map(str, sorted(ends[:3])))}" if ends else ""
    return f"no grant with hours to renew ends on the day before {start}{hint}"


def _renewal_terms(request: admin.RenewGrantsRequest) -> RenewalTerms:
    def percent(text: str, name: str, most: int) -> Decimal | None:
        try:
            number = parse_percent(text.strip()) if text.strip() else None
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        if number is not None and not 0 <= number <= most:
            raise InputError(f"{name}: give a percentage from 0 to {most:,}")
        return number

    if not request.from_date:
        raise InputError("give the first day of the new period")
    start = day_date(day_from(request.from_date, 0))
    a_year_on = date(min(start.year + 1, date.max.year), start.month, 1) + timedelta(start.day - 2)
    end = day_date(day_from(request.to_date, day_number(a_year_on)))
    if end < start:
        raise InputError(f"the new period would end on {end}, before it starts on {start}")
    hours, cap = percent(request.hours_percent, "the new hours", 10_000), request.cap.strip()
    carry = percent(request.carry_percent, "the carry-over", 100)
    if cap and carry is None:
        raise InputError("a cap needs the share that is carried over, such as --carry-over 100")
    return RenewalTerms(
        start,
        end,
        hours_percent=Decimal(100) if hours is None else hours,
        carry_percent=carry,
        cap_millis=_asked_millis(cap, "the cap") if cap and not cap.endswith("%") else None,
        cap_percent=percent(cap, "the cap", 100) if cap.endswith("%") else None,
        with_debt=request.carry_debt,
    )


def list_grants(context: RequestContext, request: ListGrantsRequest) -> ListGrantsResponse:
    projects = limited_names(narrow_projects(context, request.projects)) or None
    allocations, missing = read_allocations(context, projects, _all_days, federated=request.federated)
    response = ListGrantsResponse(missing_peers=missing)
    for allocation in allocations:
        balances = grant_balances(allocation)
        response.grants.extend(
            GrantInfo(
                id=grant.terms.id,
                project=allocation.project,
                category=allocation.category,
                from_date=str(grant.terms.start),
                to_date=str(grant.terms.end),
                priority=grant.terms.priority,
                sites=filter(None, grant.terms.sites),
                ceiling_percent=float(grant.ceiling),
                granted_millis=grant.millis,
                transferred_millis=grant.face_millis - grant.millis,
                **balances[grant.terms.id]._asdict(),
            )
            for grant in allocation.grants
        )
    return response
