"""Records charges and credits that no job stands behind, in hours or in money."""

import re
from collections.abc import Callable
from decimal import Decimal

from gridtally.bank.grants.service import check_project
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.validation import EARLIEST_TIME, MAX_NAME
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import ManualCharge
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import day_from
from gridtally.ledger.site.site_file import Site
from gridtally.values.amounts import TIB_HOURS, hours_to_millis
from gridtally.values.days import day_date, day_of
from gridtally.values.money import decimals_of, rounded
from gridtally.values.parsing import parse_hours, parse_number, parse_or_refuse
from gridtally_probe.errors import InputError
from gridtally_probe.wire.invoices_pb2 import AddManualChargeRequest, AddManualChargeResponse

MAX_HOURS = 10**9
MAX_AMOUNT = 10**12
NO_CATEGORY = "other"
"""Money that belongs to no category is listed under this one."""


def add_manual_charge(context: RequestContext, request: AddManualChargeRequest) -> AddManualChargeResponse:
    books, project, sign = context.books, request.project.strip(), -1 if request.is_credit else 1
    if not 0 < len(project) <= MAX_NAME or not project.isprintable():
        raise InputError(f"name the project, in at most {MAX_NAME} characters")
    if bool(request.hours) == bool(request.amount):
        raise InputError("give either hours or an amount of money")

    def plan(policy: Policy) -> ManualCharge:
        check_project(policy, project)
        site = _site(policy, request.site)
        today = day_of(books.now(), policy.zone(site.site))
        day = day_from(request.on, today)
        if not EARLIEST_TIME // 86_400 <= day <= today:
            raise InputError(f"{day_date(day)} is not between 1980 and today")
        category = _category(site, request.category) if request.hours or request.category else NO_CATEGORY
        charge = ManualCharge(site=site.site, project=project, category=category, on=day_date(day))
        if request.hours:
            parse = parse_hours if site.all_categories[category].unit == TIB_HOURS else parse_number
            millis = hours_to_millis(_positive(request.hours, "hours", MAX_HOURS, parse))
            if not millis:
                raise InputError(f"hours: {request.hours} is too little to book")
            return charge.model_copy(update={"millis": sign * millis})
        return charge.model_copy(
            update={"amount": sign * _money(site, request.amount), "currency": site.currency}
        )

    return AddManualChargeResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))


def _site(policy: Policy, name: str) -> Site:
    known = list(policy.sites or policy.zones)
    if name in policy.zones or (not name and len(known) == 1):
        return policy.site(name or known[0])
    raise InputError(f"name the site that bills this: {', '.join(known) or 'there is none yet'}")


def _category(site: Site, name: str) -> str:
    known = {category.lower(): category for category in site.all_categories}
    if name not in site.all_categories and name.lower() not in known:
        raise InputError(f"name one of the categories of {site.site}: {', '.join(site.all_categories)}")
    return name if name in site.all_categories else known[name.lower()]


def _money(site: Site, text: str) -> Decimal:
    if not site.currency:
        raise InputError(f"an amount of money needs a `currency` in the site file of {site.site}")
    decimals = decimals_of(site.currency)
    amount = _positive(re.sub(re.escape(site.currency), "", text, flags=re.IGNORECASE), "amount", MAX_AMOUNT)
    if amount != rounded(amount, decimals):
        raise InputError(f"amount: {site.currency} has {decimals} decimals, and {amount} has more")
    return rounded(amount, decimals)


def _positive(text: str, name: str, most: int, parse: Callable[[str], Decimal] = parse_number) -> Decimal:
    number = parse_or_refuse(parse, text, name)
    if not 0 < number <= most:
        raise InputError(
            f"{name}: should be more than 0 and at most {most:,}. To give some back, use `credit`"
        )
    return number
