"""Routes the list of projects. The report's figures come from the RPCs of other features."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.yearly.service.projects import list_projects

ROUTES = {"ListProjects": Route(list_projects, MEMBERS)}
