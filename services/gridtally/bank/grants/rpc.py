"""Operators may add, transfer and renew grants, and members of a project may list its grants."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.bank.grants.renewal import renew_grants
from gridtally.bank.grants.service import add_grants, list_grants, transfer_hours

ROUTES = {
    "AddGrants": Route(add_grants, OPERATORS),
    "TransferHours": Route(transfer_hours, OPERATORS, reads_charges=True),
    "RenewGrants": Route(renew_grants, OPERATORS, reads_charges=True),
    "ListGrants": Route(list_grants, MEMBERS, reads_charges=True),
}
