"""Lists projects with their dated groups and labels, by which the report sorts their awards."""

from itertools import groupby, pairwise

from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import scope_of, take_page
from gridtally.ledger.site.registry import Project
from gridtally.ledger.visibility import administration_of, own_projects, visible_projects
from gridtally.values.days import day_text
from gridtally_probe.wire import projects_pb2 as wire


def list_projects(context: RequestContext, request: wire.ListProjectsRequest) -> wire.ListProjectsResponse:
    """A project that the caller may not see is left out, as one that does not exist is."""
    policy, scope = context.books.policy(), scope_of(request.selection)
    visible, own, administration = (
        visible_projects(context),
        own_projects(context),
        administration_of(context),
    )
    known = {*policy.registry.projects, *policy.allocations} if visible is None else visible
    chosen = known & set(scope.projects) if scope.projects else known
    names, token = take_page(sorted(chosen), request)
    label_names = {
        label for name, entry in policy.registry.projects.items() if name in chosen for label in entry.labels
    }
    response = wire.ListProjectsResponse(next_page_token=token, label_names=sorted(label_names))
    for name in names:
        registered = policy.registry.projects.get(name) or Project()
        project = response.projects.add(name=name, title=registered.title, number=registered.number)
        changes = [
            day for day in policy.affiliations.first_days(name) if scope.first_day < day <= scope.last_day
        ]
        alike = groupby([scope.first_day, *changes], lambda day: policy.affiliations.on(name, day))  # noqa: B023
        for first, following in pairwise([*(next(days) for _, days in alike), scope.last_day + 1]):
            if own is None or name in own or administration.has(name, first):
                group, experiment, labels = policy.affiliations.on(name, first)
                dates = {"from_date": day_text(first), "to_date": day_text(following - 1)}
                project.affiliations.add(**dates, group=group, experiment=experiment, labels=labels)
    return response
