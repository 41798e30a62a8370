"""Collects the projects, members and charging rules that the submit checks need."""

from collections.abc import Iterator, Mapping, Sequence

from more_itertools import map_reduce

from gridtally.bank.restrictions.service import caps_of
from gridtally.ledger.context import RequestContext
from gridtally.ledger.restrictions import member_caps, suspensions
from gridtally.ledger.site.registry import Project, User
from gridtally.scheduling.enforcement import service as enforcement
from gridtally.values.days import day_of
from gridtally_probe.wire import enforcement_pb2 as wire
from gridtally_probe.wire.query_pb2 import MemberCap

NOBODY = "(nobody)"
"""This is the member of a project that everybody has left, since one without members takes all jobs."""


def get_submit_rules(
    context: RequestContext, request: wire.GetSubmitRulesRequest
) -> wire.GetSubmitRulesResponse:
    policy = context.books.policy()
    site = enforcement.site_of(policy, request.place)
    day = day_of(context.books.now(), policy.zone(site.site))
    registry, membership = policy.registry_on(day), policy.membership
    aliases = enforcement.project_aliases(policy, day)
    response = wire.GetSubmitRulesResponse(
        rules=enforcement.submit_rules(site, site.rules, request.place, day), categories=site.all_categories
    )
    response.erased_logins.extend(filter(policy.erased.stand_in, request.remembered_logins))
    projects = enforcement.current_projects(policy, aliases)
    for name in projects:
        project = registry.projects.get(name) or Project()
        response.projects.add(
            name=name,
            aliases=aliases.get(name, []),
            members=sorted(project.logins or [NOBODY]) if name in membership.members else [],
            group=project.group,
            job_defaults=project.job_defaults,
            suspended=name in suspensions(policy, day),
            reached_caps=_reached_caps(caps_of(context, name, day))
            if name in member_caps(policy, day)
            else (),
        )
    current = frozenset(projects)
    for login in sorted({*registry.users, *membership.projects}):
        response.users.add(
            login=login,
            projects=sorted(membership.projects_at(login, context.books.now()) & current),
            default_project=enforcement.default_project(policy, login, day),
            group=(registry.users.get(login) or User()).group,
        )
    for name, group in sorted(registry.groups.items()):
        response.groups.add(name=name, job_defaults=group.job_defaults)
    return response


def _reached_caps(caps: Mapping[str, Sequence[MemberCap]]) -> Iterator[wire.ReachedCap]:
    reached = ((cap.login, name) for name in caps for cap in caps[name] if cap.used_millis >= cap.cap_millis)
    for login, categories in map_reduce(reached, lambda pair: pair[0], lambda pair: pair[1]).items():
        yield wire.ReachedCap(login=login, categories=categories, everywhere=len(categories) == len(caps))
