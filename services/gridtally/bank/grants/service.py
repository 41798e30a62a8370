"""Records grants, top-ups, transfers and carry-overs in the journal, and lists the grants."""

import hashlib
from collections.abc import Container, Mapping, Sequence
from decimal import Decimal

from gridtally.bank.grants.rules import grant_balances, left_at_end, settled_carry_overs, transferable_millis
from gridtally.exchange.federation.service import read_allocations
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Granted, Transferred
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import limited_names
from gridtally.ledger.site.site_file import Grant
from gridtally.ledger.visibility import narrow_projects
from gridtally.values.amounts import MAX_GRANT_HOURS, MILLIS_PER_HOUR, amount_text, hours_to_millis
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_number, day_text
from gridtally.values.models import suggestion
from gridtally.values.parsing import parse_date, parse_hours, parse_or_refuse
from gridtally_probe.errors import InputError, NotFoundError, UnavailableError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import GrantInfo, ListGrantsRequest, ListGrantsResponse

MAX_GRANTS = 50_000


def add_grants(context: RequestContext, request: admin.AddGrantsRequest) -> admin.AddGrantsResponse:
    if len(request.grants) > MAX_GRANTS:
        raise InputError(f"one `grant import` takes at most {MAX_GRANTS:,} grants; split the file")

    def plan(policy: Policy) -> Granted | str:
        grants: dict[str, Grant] = {}
        # Another spelling of a known project, or its account abc@cpu, is no new project.
        taken = {_spelling(name) for name in (*policy.registry.projects, *policy.membership.aliases)}
        described = {name for name in request.described_projects if _spelling(name) not in taken}
        for row in request.grants:
            if (project := row.fields.get("project", "").strip()) and project not in described:
                check_project(policy, project, row.place)  # A mistyped one has no grant to top up either.
            fields = _with_defaults(policy, row, context.books.now())
            # Dates that default to today are left out of the id, so a repeat tomorrow is still a repeat.
            grant = _parse_grant(policy, fields, row.place, described)
            grant = _with_id(grant, row.fields, request.decision.reason)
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
        amount = amount_text(transferred, policy.units.get(grant.category, "h"))
        raise InputError(
            f"{_prefix(place)}{amount} have been transferred out of {grant.id}, so it cannot have fewer"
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
        fields["category"] = known_category(policy, fields["category"], row.place)
    project = fields.get("project", "")
    grants = policy.allocations.get(project, {}).get(fields.get("category", ""), [])
    today = policy.today_for(now, project, grants)
    fields.setdefault("from", day_text(today))
    if "to" not in fields and {"project", "category"} <= fields.keys():
        day = day_number(parse_or_refuse(parse_date, fields["from"], f"{_prefix(row.place)}from"))
        valid = [grant for grant in grants if grant.first_day <= day <= grant.last_day]
        if not valid:
            raise InputError(
                f"{_prefix(row.place)}{fields['project']} has no {fields['category']} grant "
                f"on {day_text(day)} to top up; give the new grant's last day (`to`)"
            )
        joined = max(valid, key=lambda grant: grant.last_day)
        fields["to"] = str(joined.terms.end)
    return fields


def known_category(policy: Policy, name: str, place: str) -> str:
    spellings = {category.lower(): category for category in policy.units}
    if name.lower() not in spellings:
        raise InputError(f"{_prefix(place)}category: {name} is not one of {', '.join(policy.units)}")
    return name if name in policy.units else spellings[name.lower()]


def _parse_grant(
    policy: Policy, fields: Mapping[str, object], place: str, new_projects: Container[str] = ()
) -> Grant:
    grant = parse_or_refuse(Grant.model_validate, {"id": "-", **fields}, place)
    for site in grant.sites:
        if site not in policy.zones:
            hint = suggestion(site, list(policy.zones))
            raise InputError(f"{_prefix(place)}sites: {site} is not a known site{hint}")
    if grant.project not in new_projects:
        check_project(policy, grant.project, place)
    return grant


def _spelling(project: str) -> str:
    return "".join(filter(str.isalnum, project.partition("@")[0].casefold()))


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
        [allocation] = whole_allocations(context, [project], [source.terms.category])
        shared = next(grant for grant in allocation.grants if grant.terms.id == source.terms.id)
        is_carry_over = target.start > source.terms.end and typed.get("project", project) == project
        left = left_at_end(allocation, [shared]) if is_carry_over else transferable_millis(allocation, shared)
        millis = asked_millis(request.hours) if request.hours else left
        unit = policy.units.get(source.terms.category, "h")
        if not 0 < millis <= left:
            raise InputError(
                f"grant {source.terms.id} has {amount_text(max(left, 0), unit)} left to transfer"
            )
        if is_carry_over:
            notes[:] = [f"; so far that is {amount_text(millis, unit)}"]
            terms = CarryOver(sources=(source.terms.id,), cap_millis=millis if request.hours else None)
            return Granted(
                grants=(target.model_copy(update={"project": project}),),
                carry_overs=settled_here(policy, allocation) | {target.id: terms},
            )
        hours = (Decimal(millis) / MILLIS_PER_HOUR).quantize(Decimal("1e-9"))
        target = target.model_copy(update={"hours": hours})
        # The hours move on the new grant's first day, so that no day has them twice, or not at all.
        return Transferred(source=source.terms.id, millis=millis, on=target.start, target=target)

    outcome = append_entry(context, request.decision, plan, needs_reason=True)
    outcome.summary += "".join(notes)
    return admin.TransferHoursResponse(outcome=outcome)


def asked_millis(text: str, name: str = "hours") -> int:
    hours = parse_or_refuse(parse_hours, text, name)
    if not 0 <= hours <= MAX_GRANT_HOURS:
        raise InputError(f"{name}: give from 0 to {MAX_GRANT_HOURS:,} hours")
    return hours_to_millis(hours)


def all_days(_: Allocation) -> Period:
    return Period(FIRST_DAY, LAST_DAY)


def whole_allocations(
    context: RequestContext, projects: Sequence[str] | None, categories: Sequence[str]
) -> list[Allocation]:
    """Returns allocations with all their history, for a decision that needs every peer's use."""
    allocations, missing = read_allocations(context, projects, all_days)
    if missing:
        raise UnavailableError(f"the hours left are not known without an answer from {', '.join(missing)}")
    return [allocation for allocation in allocations if not categories or allocation.category in categories]


def settled_here(policy: Policy, allocation: Allocation) -> dict[str, CarryOver]:
    return {name: terms for name, terms in settled_carry_overs(allocation).items() if name in policy.grants}


def list_grants(context: RequestContext, request: ListGrantsRequest) -> ListGrantsResponse:
    projects = limited_names(narrow_projects(context, request.projects)) or None
    allocations, missing = read_allocations(context, projects, all_days, federated=request.federated)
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
