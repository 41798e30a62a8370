"""Applying a site file, and seeing first what it would do."""

from gridtally.books.books import Call
from gridtally.books.grants import check_change
from gridtally.books.journal import decide
from gridtally.books.site_names import check_site_name
from gridtally.core.entries import SiteApplied
from gridtally.core.erasure import admitted_registry
from gridtally.core.forms import parse_yaml
from gridtally.core.policy import Policy
from gridtally.core.registry_losses import refuse_losses, site_losses
from gridtally.core.site import Site
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ListSitesRequest, ListSitesResponse, SiteInfo


def apply_site(call: Call, request: admin.ApplySiteRequest) -> admin.ApplySiteResponse:
    given = parse_yaml(Site, request.file.content, request.file.name)
    warnings: list[str] = []

    def plan(policy: Policy) -> SiteApplied | str:
        site, warnings[:] = admitted_registry(policy.erased, given)
        check_site_name(call.books, policy, site.site)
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
        if site.site in policy.sites and not request.force:
            refuse_losses(site_losses(policy.sites[site.site], site), "`gridtally apply`")
        return SiteApplied(site=site)

    outcome = decide(call, request.decision, plan)
    return admin.ApplySiteResponse(outcome=outcome, warnings=warnings)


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
