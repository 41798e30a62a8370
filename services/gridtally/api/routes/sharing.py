"""SharingService."""

from gridtally.api.routes import AUDITORS, OPERATORS, Route
from gridtally.books import bad_nodes, sharing

ROUTES = {
    "GetSharing": Route(sharing.get_sharing, AUDITORS, reads_charges=True),
    "ListBadNodes": Route(bad_nodes.list_bad_nodes, AUDITORS),
    "CheckNodes": Route(bad_nodes.check_nodes, OPERATORS),
    "ReleaseNode": Route(bad_nodes.release_node, OPERATORS),
}
