"""The RPCs that rank waste and raise the digests."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.reports.efficiency.service import get_efficiency, raise_digests

ROUTES = {
    "GetEfficiency": Route(get_efficiency, MEMBERS, reads_charges=True),
    "RaiseDigests": Route(raise_digests, OPERATORS, reads_charges=True),
}
