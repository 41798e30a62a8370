"""Routes the RPCs that peers call, and those that manage peers."""

from collections.abc import Callable
from typing import Any

from gridtally.api.routing import AUDITORS, OPERATORS, PEERS, Route
from gridtally.exchange.federation import feed, gathering, peers
from gridtally.exchange.federation.service import settings_of
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.context import RequestContext


def _route(
    answer: Callable[[RequestContext, FederationSettings, Any], Any],
    roles: frozenset[str],
    *,
    reads_charges: bool = False,
) -> Route:
    return Route(
        lambda context, request: answer(context, settings_of(context), request), roles, reads_charges
    )


ROUTES = {
    "GetParts": _route(gathering.get_parts, PEERS, reads_charges=True),
    "FollowChanges": _route(feed.follow_changes, PEERS, reads_charges=True),
    "ListPeers": _route(peers.list_peers, AUDITORS),
    "SyncPeer": _route(peers.sync_peer, OPERATORS),
    "ForgetPeer": _route(peers.forget_peer, OPERATORS),
    "ListPeerJobs": _route(peers.list_peer_jobs, AUDITORS),
}
