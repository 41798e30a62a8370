"""FairShareService."""

from gridtally.api.routes import AUDITORS, MEMBERS, Route
from gridtally.books import fairshare

ROUTES = {
    "GetFairShare": Route(fairshare.get_fair_share, MEMBERS, reads_charges=True),
    "ListShares": Route(fairshare.list_shares, AUDITORS, reads_charges=True),
}
