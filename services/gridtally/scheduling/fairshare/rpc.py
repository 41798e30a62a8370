"""The RPCs that return fair-share factors and the shares of projects."""

from gridtally.api.routing import AUDITORS, MEMBERS, Route
from gridtally.scheduling.fairshare.service import get_fair_share, list_shares

ROUTES = {
    "GetFairShare": Route(get_fair_share, MEMBERS, reads_charges=True),
    "ListShares": Route(list_shares, AUDITORS, reads_charges=True),
}
