"""Collects the projects, members and charging rules that the submit checks need."""

from collections.abc import Iterator, Mapping
from gridtally.ledger.restrictions import suspensions
from gridtally.ledger.context import RequestContext
from gridtally.ledger.site.registry import Project, User
from gridtally.scheduling.enforcement import service as enforcement
from gridtally.values.days import day_of
from gridtally_probe.wire import enforcement_pb2 as wire


def get_submit_rules(
    context: RequestContext, request: wire.GetSubmitRulesRequest
) -> wire.GetSubmitRulesResponse:
    policy = context.books.policy()
    site = enforcement.site_of(policy, request.place)
    registry, membership = policy.registry, policy.membership
    day = day_of(context.books.now(), policy.zone(site.site))
    aliases = enforcement.project_aliases(policy, day)
    response = wire.GetSubmitRulesResponse(
        rules=enforcement.submit_rules(site, site.rules, request.place, day), categories=site.all_categories
    )
    projects = enforcement.current_projects(policy, aliases)
    for name in projects:
        project = registry.projects.get(name) or Project()
        response.projects.add(
            name=name,
            aliases=aliases.get(name, []),
            members=sorted(project.logins),
            group=project.group,
            job_defaults=project.job_defaults,
            suspended=name in suspensions(policy),
            reached_caps=_reached_caps(enforcement.caps_left(context, policy, name)),
        )
    current = frozenset(projects)
    for login in sorted({*registry.users, *membership.projects}):
        response.users.add(
            login=login,
            projects=sorted(membership.projects.get(login, frozenset()) & current),
            default_project=enforcement.default_project(policy, login, day),
            group=(registry.users.get(login) or User()).group,
        )
    for name, group in sorted(registry.groups.items()):
        response.groups.add(name=name, job_defaults=group.job_defaults)
    return response


def _reached_caps(left: Mapping[str, Mapping[str, int]]) -> Iterator[wire.ReachedCap]:
    for login in sorted({login for members in left.values() for login in members}):
        if reached := [category for category, members in left.items() if members.get(login, 1) <= 0]:
            yield wire.ReachedCap(login=login, categories=reached, everywhere=len(reached) == len(left))
