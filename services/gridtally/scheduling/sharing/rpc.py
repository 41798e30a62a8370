"""The RPCs that report on shared slots and manage bad nodes."""

from gridtally.api.routing import AUDITORS, OPERATORS, Route
from gridtally.scheduling.sharing.service import bad_nodes, lending

ROUTES = {
    "GetSharing": Route(lending.get_sharing, AUDITORS, reads_charges=True),
    "ListBadNodes": Route(bad_nodes.list_bad_nodes, AUDITORS),
    "CheckNodes": Route(bad_nodes.check_nodes, OPERATORS),
    "ReleaseNode": Route(bad_nodes.release_node, OPERATORS),
}
