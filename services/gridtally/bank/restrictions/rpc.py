"""Routes the RPCs that suspend projects and cap members."""

from gridtally.api.routing import OPERATORS, Route
from gridtally.bank.restrictions.service import cap_member, suspend_project

ROUTES = {
    "SuspendProject": Route(suspend_project, OPERATORS),
    "CapMember": Route(cap_member, OPERATORS | {"leader"}),
}
