"""Routes the RPCs that load, drop and show the registry."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.people.registry.service import describe_projects, drop_registry, load_registry, show_registry

ROUTES = {
    "LoadRegistry": Route(load_registry, OPERATORS),
    "DescribeProjects": Route(describe_projects, OPERATORS),
    "DropRegistry": Route(drop_registry, OPERATORS),
    "ShowRegistry": Route(show_registry, AUDITORS),
}
