"""Routes the RPCs that add and remove members."""

from gridtally.api.routing import OPERATORS, Route
from gridtally.people.members.service import add_members, remove_members

ROUTES = {
    "AddMembers": Route(add_members, OPERATORS | {"leader"}),
    "RemoveMembers": Route(remove_members, OPERATORS | {"leader"}),
}
