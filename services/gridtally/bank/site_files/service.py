"""Applies a site file, previews what it would change, and lists the sites."""

from collections.abc import Iterator

from pydantic import ValidationError

from gridtally.bank.grants.service import check_covers_transfers
from gridtally.bank.invoices.rules.periods import closed_months
from gridtally.bank.invoices.rules.prices import Prices
from gridtally.bank.invoices.service.previews import hour_effects, price_effects
from gridtally.bank.site_files.rules import (
    dead_entries,
    price_changes,
    prices_in_the_wrong_unit,
    unknown_customers,
)
from gridtally.ledger.context import RequestContext
from gridtally.ledger.erasure.records import apply_erasures_to_registry
from gridtally.ledger.intake.site_names import check_site_name
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.effects import Effects
from gridtally.ledger.journal.entries import Entry, SiteApplied
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.affected_runs import affected_runs
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.requests import position_from, position_token
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.site_file import Site
from gridtally.ledger.store import position_of
from gridtally.people.registry.rules.losses import refuse_losses, site_losses
from gridtally.values.amounts import count
from gridtally.values.models import MAX_ERRORS_SHOWN, parse_yaml
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ListSitesRequest, ListSitesResponse, SiteInfo

PREVIEW_RUNS = 10_000


def apply_site(context: RequestContext, request: admin.ApplySiteRequest) -> admin.ApplySiteResponse:
    parsed = parse_yaml(Site, request.file.content, request.file.name)
    for fault in prices_in_the_wrong_unit(parsed):
        raise InputError(f"{request.file.name}: {fault}")
    warnings: list[str] = []
    changes: list[str] = []

    def plan(policy: Policy) -> SiteApplied | str:
        site, warnings[:] = apply_erasures_to_registry(policy.erased, parsed)
        check_site_name(context.books, policy, site.site)
        # The sites are compared as text, because the order of categories and of a rule's charges counts.
        if site.site in policy.sites and policy.sites[site.site].model_dump_json() == site.model_dump_json():
            return f"site {site.site} is unchanged"
        for index, grant in enumerate(site.grants):
            place = f"{request.file.name}: grants[{index}]"
            known = policy.grants.get(grant.id)
            if known and known.site != site.site and known.terms != grant:
                maker = f"site {known.site}" if known.site else "a command"
                raise InputError(f"{place}.id: {grant.id} is a different grant, made by {maker}")
            check_covers_transfers(policy, grant, place)
        if site.site in policy.sites and not request.force:
            refuse_losses(site_losses(policy.sites[site.site], site), "`gridtally apply`")
        old, change = policy.site(site.site), SiteApplied(site=site)
        after = policy.after(
            [Entry(number=policy.number + 1, time=context.books.now(), who="", change=change)]
        )
        warnings.extend(_check_dead_entries(old, site, request.file.name))
        warnings.extend(
            [*unknown_customers(site, after.registry), *_closed_months_reached(policy, old, site)]
        )
        warnings.extend(policy.affiliations.notes_on_moves(after.affiliations, context.books.today(after)))
        changes[:] = price_changes(old, site)
        return change

    outcome = append_entry(context, request.decision, plan)
    return admin.ApplySiteResponse(outcome=outcome, warnings=warnings, price_changes=changes)


def _check_dead_entries(old: Site, new: Site, file_name: str) -> list[str]:
    """Refuses a rule or a price that can never apply. One that was so already gets only a warning."""
    dead = dead_entries(new)
    known = [before.entry for before in dead_entries(old)] if dead else []
    if refused := [f"{file_name}: {place}: {cause}" for entry, place, cause in dead if entry not in known]:
        raise InputError("\n".join(refused[:MAX_ERRORS_SHOWN]))
    return [f"{file_name}: {place}: {cause}" for _, place, cause in dead]


def _closed_months_reached(policy: Policy, old: Site, new: Site) -> Iterator[str]:
    months = sorted(
        month
        for month in closed_months(policy)
        if any(
            (prices := Prices.of(new, category, month)).rates and prices != Prices.of(old, category, month)
            for category in new.all_categories
        )
    )
    if months:
        span = " to ".join(dict.fromkeys([months[0], months[-1]]))
        yield (
            f"this leaves the prices of {count(len(months), 'closed month')} ({span}) as they were. "
            "If they were wrong, `gridtally correct-prices PERIOD` bills the difference"
        )


def list_sites(context: RequestContext, request: ListSitesRequest) -> ListSitesResponse:
    policy = context.books.policy()
    return ListSitesResponse(
        sites=[
            SiteInfo(
                name=site.site,
                title=site.title,
                timezone=site.timezone,
                attributes=sorted(
                    {name for rule in site.rules_and_factors for name in rule.match.attributes}
                ),
                has_site_file=site.site in policy.sites,
            )
            for site in map(policy.site, policy.zones)
        ]
    )


def preview_change(
    context: RequestContext, request: admin.PreviewChangeRequest
) -> admin.PreviewChangeResponse:
    try:
        entry = Entry.model_validate_json(request.draft)
    except ValidationError:
        entry = None
    if entry is None or entry.change.kind not in ("site", "registry"):
        raise InputError("the draft is not one that a dry run gave")
    policy = context.books.policy()
    scopes, _ = affected_runs(policy, entry)
    response, effects, pricer = admin.PreviewChangeResponse(), Effects(), Pricer(policy.after([entry]))
    if not request.page_token:
        effects.add(price_effects(context.books, policy, pricer.policy))
    # Scopes may overlap, and no run may count twice.
    scope = scopes[0] if len(scopes) == 1 else Scope()
    runs = (
        context.books.store.find_runs(scope, PREVIEW_RUNS, position_from(request.page_token))
        if scopes
        else []
    )
    repriced = [(run, pricer.price(run)) for run in runs]
    for run, price in repriced:
        effects.add_price(run.price, price)
        response.runs_set_aside += bool(price.set_aside)
    effects.add(hour_effects(context.books, pricer.policy, repriced))
    response.runs_checked = len(runs)
    response.effects.extend(effects.listed())
    if len(runs) == PREVIEW_RUNS:
        response.next_page_token = position_token(position_of(runs[-1]))
    return response
