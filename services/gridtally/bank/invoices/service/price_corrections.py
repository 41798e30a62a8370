"""Bills closed months again at the prices that the site files now give them."""

from gridtally.bank.grants.service import known_category
from gridtally.bank.invoices.rules.periods import closed_months, months_of
from gridtally.bank.invoices.rules.prices import Prices
from gridtally.bank.invoices.service.invoices import period_from
from gridtally.bank.invoices.service.previews import month_effects
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.closed_month import PriceList, PricesCorrected
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.effects import Effects
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire.invoices_pb2 import CorrectPricesRequest, CorrectPricesResponse


def correct_prices(context: RequestContext, request: CorrectPricesRequest) -> CorrectPricesResponse:
    books, period, effects = context.books, period_from(request.period), Effects()

    def plan(policy: Policy) -> PricesCorrected | str:
        nonlocal effects
        effects, corrected = Effects(), {}
        if not (months := sorted(closed_months(policy).keys() & months_of(period))):
            raise InputError(f"{period} is not closed, so it has the prices of the site file already")
        for month in months:
            prices = _prices_today(policy, month, request)
            draft = Entry(
                number=policy.number + 1,
                time=books.now(),
                who="",
                change=PricesCorrected(prices={month: prices}),
            )
            if changes := list(month_effects(books, policy, policy.after([draft]), month)):
                effects.add(changes)
                corrected[month] = prices
        if not corrected:
            return f"the site file's prices change no amount of {period}; `apply` the right ones first"
        return PricesCorrected(
            prices=corrected, projects=tuple(sorted({effect.project for effect in effects.listed()}))
        )

    outcome = append_entry(context, request.decision, plan, needs_reason=True)
    outcome.effects.extend(effects.listed())
    return CorrectPricesResponse(outcome=outcome)


def _prices_today(policy: Policy, month: str, request: CorrectPricesRequest) -> tuple[PriceList, ...]:
    if request.site and request.site not in policy.sites:
        name = request.site[:300]
        raise NotFoundError(f"there is no site file of {name}{suggestion(name, list(policy.sites))}")
    wanted = request.category and known_category(policy, request.category, "")
    return tuple(
        prices.stored(site.site, category)
        for site in policy.sites.values()
        for category in site.all_categories
        if request.site in ("", site.site)
        and wanted in ("", category)
        and (prices := Prices.of(site, category, month)).rates
    )
