"""Applying a site file, and seeing first what it would do."""

from gridtally.books.books import Call
from gridtally.books.effects import Effects
from gridtally.books.grants import check_change
from gridtally.books.journal import decide, draft
from gridtally.books.requests import position_from, position_token
from gridtally.books.store import position_of
from gridtally.core.entries import SiteApplied
from gridtally.core.forms import parse_yaml
from gridtally.core.outdating import outdated
from gridtally.core.policy import Policy
from gridtally.core.pricing import Pricer
from gridtally.core.scope import Scope
from gridtally.core.site import Site
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ListSitesRequest, ListSitesResponse, SiteInfo

PREVIEW_PAGE = 10_000


def apply_site(call: Call, request: admin.ApplySiteRequest) -> admin.ApplySiteResponse:
    site = parse_yaml(Site, request.file.content, request.file.name)

    def plan(policy: Policy) -> SiteApplied | str:
        # As text, because the order of categories and of a rule's charges counts.
        if site.site in policy.sites and policy.sites[site.site].model_dump_json() == site.model_dump_json():
            return f"site {site.site} is unchanged"
        for index, grant in enumerate(site.grants):
            place = f"{request.file.name}: grants[{index}]"
            known = policy.grants.get(grant.id)
            if known and known.site != site.site and known.terms != grant:
                maker = f"site {known.site}" if known.site else "a command"
                raise InputError(f"{place}.id: {grant.id} is a different grant, made by {maker}")
            check_change(policy, grant, place)
        return SiteApplied(site=site)

    return admin.ApplySiteResponse(outcome=decide(call, request.decision, plan))


def preview_site(call: Call, request: admin.PreviewSiteRequest) -> admin.PreviewSiteResponse:
    site = parse_yaml(Site, request.file.content, request.file.name)
    policy = call.books.policy()
    entry = draft(call, admin.Decision(), policy, SiteApplied(site=site))
    scopes, _ = outdated(policy, entry)
    response, effects, pricer = admin.PreviewSiteResponse(), Effects(), Pricer(policy.after([entry]))
    if not scopes:
        return response
    # Scopes may overlap, and no run may count twice.
    scope = scopes[0] if len(scopes) == 1 else Scope()
    runs = call.books.store.find_runs(scope, PREVIEW_PAGE, position_from(request.page_token))
    for run in runs:
        price = pricer.price(run.record, run.imports)
        effects.add_price(run.price, price)
        response.runs_set_aside += bool(price.set_aside)
    response.runs_checked = len(runs)
    response.effects.extend(effects.listed())
    if len(runs) == PREVIEW_PAGE:
        response.next_page_token = position_token(position_of(runs[-1]))
    return response


def list_sites(call: Call, request: ListSitesRequest) -> ListSitesResponse:
    policy = call.books.policy()
    return ListSitesResponse(
        sites=[
            SiteInfo(
                name=site.site,
                title=site.title,
                timezone=site.timezone,
                attributes=sorted({name for rule in site.rules for name in rule.match.attributes}),
                has_site_file=site.site in policy.sites,
            )
            for site in map(policy.site, policy.zones)
        ]
    )
