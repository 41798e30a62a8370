"""Routes the RPCs that add, remove and list members."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.people.members.listing import list_members
from gridtally.people.members.service import add_members, remove_members

ROUTES = {
    "AddMembers": Route(add_members, OPERATORS | {"leader"}),
    "RemoveMembers": Route(remove_members, OPERATORS | {"leader"}),
    "ListMembers": Route(list_members, AUDITORS | {"leader"}),
}
