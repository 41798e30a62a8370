"""FederationService."""

from collections.abc import Callable
from typing import Any

from gridtally.api.routes import AUDITORS, OPERATORS, PEERS, Route
from gridtally.books.books import Call
from gridtally.federation import feed, gathering, peers
from gridtally.federation.reports import settings_of
from gridtally.settings.federation import FederationSettings


def _route(answer: Callable[[Call, FederationSettings, Any], Any], roles: frozenset[str]) -> Route:
    return Route(lambda call, request: answer(call, settings_of(call), request), roles)


ROUTES = {
    "GetParts": _route(gathering.get_parts, PEERS),
    "FollowChanges": _route(feed.follow_changes, PEERS),
    "ListPeers": _route(peers.list_peers, AUDITORS),
    "SyncPeer": _route(peers.sync_peer, OPERATORS),
    "ForgetPeer": _route(peers.forget_peer, OPERATORS),
    "ListPeerJobs": _route(peers.list_peer_jobs, AUDITORS),
}
