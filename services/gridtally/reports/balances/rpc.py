"""The RPCs that return balances and statements."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.reports.balances.service import get_balances, get_statement

ROUTES = {
    "GetBalances": Route(get_balances, MEMBERS, reads_charges=True),
    "GetStatement": Route(get_statement, MEMBERS, reads_charges=True),
}
