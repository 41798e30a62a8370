"""Renews all the grants that end on one day, in one journal entry."""

from datetime import date, timedelta
from decimal import Decimal

from gridtally.bank.grants.rules import RenewalTerms, renewals
from gridtally.bank.grants.service import (
    asked_millis,
    check_covers_transfers,
    known_category,
    settled_here,
    whole_allocations,
)
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Granted, Transferred
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import day_from, limited_names
from gridtally.ledger.site.site_file import Grant
from gridtally.values.amounts import MAX_GRANT_HOURS, TIB_HOURS, hours_to_millis
from gridtally.values.days import day_date, day_number
from gridtally.values.models import suggestion
from gridtally.values.parsing import number_text, parse_or_refuse, parse_percent
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import admin_pb2 as admin


def renew_grants(context: RequestContext, request: admin.RenewGrantsRequest) -> admin.RenewGrantsResponse:
    terms, response = _renewal_terms(request), admin.RenewGrantsResponse()

    def plan(policy: Policy) -> Granted | str:
        del response.renewals[:]
        for project in limited_names(request.projects):
            if project not in policy.allocations:
                raise NotFoundError(f"{project} has no grant{suggestion(project, list(policy.allocations))}")
        categories = [known_category(policy, name, "") for name in limited_names(request.categories)]
        transferred_in = {move.target.id for _, move in policy.entries_of(Transferred)}
        grants: list[Grant] = []
        carry_overs: dict[str, CarryOver] = {}
        for allocation in whole_allocations(context, list(request.projects) or None, categories):
            own = policy.allocations.get(allocation.project, {}).get(allocation.category, [])
            for renewal in renewals(allocation.project, own, terms, transferred_in):
                new, known = renewal.grant, policy.grants.get(renewal.grant.id)
                is_corrected = known is not None and known.terms != new
                if known and is_corrected:
                    _check_correction(policy, known.terms, new, is_wanted=request.correct)
                if new.hours > MAX_GRANT_HOURS:
                    raise InputError(f"{new.project} would get more than {MAX_GRANT_HOURS:,} hours")
                is_new = (
                    is_corrected
                    or not known
                    or _unsettled(known.carry_over) != _unsettled(renewal.carry_over)
                )
                if is_new:
                    grants.append(new)
                    if renewal.carry_over:
                        carry_overs |= settled_here(policy, allocation) | {new.id: renewal.carry_over}
                change = "renewed" if not known else "carry-over" if is_new else "none"
                left, carried = renewal.forecast(allocation)
                response.renewals.add(
                    project=allocation.project,
                    category=allocation.category,
                    unit=policy.units.get(allocation.category, "h"),
                    grant_id=new.id,
                    ending_millis=sum(grant.millis for grant in renewal.ending),
                    left_millis=left,
                    granted_millis=hours_to_millis(new.hours),
                    carried_millis=carried,
                    change="corrected" if is_corrected else change,
                )
        if not response.renewals:
            raise InputError(_nothing_ends(policy, terms.start))
        if terms.cap_millis is not None and len({row.unit == TIB_HOURS for row in response.renewals}) > 1:
            raise InputError(
                "one amount cannot cap both hours and storage. Give a share such as --cap 10%, "
                "or renew them apart with --category"
            )
        if not grants:
            return (
                f"the grants from {terms.start} are booked already. "
                "--carry-over 0 drops a carry-over or a carried debt"
            )
        return Granted(grants=tuple(grants), carry_overs=carry_overs or None)

    response.outcome.CopyFrom(append_entry(context, request.decision, plan, needs_reason=True))
    return response


def _check_correction(policy: Policy, booked: Grant, new: Grant, *, is_wanted: bool) -> None:
    if (booked.project, booked.category, booked.start) != (new.project, new.category, new.start):
        raise InputError(f"{new.id} is the id of another grant")
    if not is_wanted:
        was, wanted = (f"{number_text(grant.hours)} h until {grant.end}" for grant in (booked, new))
        raise InputError(
            f"{new.id} is renewed already, with {was}, and not {wanted}. "
            "Give --correct to change such grants, or leave out --percent and --to to keep them"
        )
    check_covers_transfers(policy, new, "")


def _unsettled(terms: CarryOver | None) -> CarryOver | None:
    return terms and terms.model_copy(update={"settled_millis": None})


def _nothing_ends(policy: Policy, start: date) -> str:
    ends = sorted({grant.terms.end for grant in policy.grants.values()}, key=lambda end: abs(end - start))
    hint = f"; grants end on {', '.join(map(str, sorted(ends[:3])))}" if ends else ""
    return f"no grant with hours to renew ends on the day before {start}{hint}"


def _renewal_terms(request: admin.RenewGrantsRequest) -> RenewalTerms:
    def percent(text: str, name: str, most: int) -> Decimal | None:
        number = parse_or_refuse(parse_percent, text.strip(), name) if text.strip() else None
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
        stated=(*(["hours"] if hours is not None else []), *(["end"] if request.to_date else [])),
        carry_percent=carry,
        cap_millis=asked_millis(cap, "the cap") if cap and not cap.endswith("%") else None,
        cap_percent=percent(cap, "the cap", 100) if cap.endswith("%") else None,
        with_debt=request.carry_debt,
    )
