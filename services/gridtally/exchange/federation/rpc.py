"""Routes the RPCs that peers call, and those that manage peers."""

from gridtally.api.routing import AUDITORS, OPERATORS, PEERS, Route
from gridtally.exchange.federation import feed, gathering, peers

ROUTES = {
    "GetParts": Route(gathering.get_parts, PEERS, reads_charges=True),
    "FollowChanges": Route(feed.follow_changes, PEERS, reads_charges=True),
    "ListPeers": Route(peers.list_peers, AUDITORS),
    "SyncPeer": Route(peers.sync_peer, OPERATORS),
    "ForgetPeer": Route(peers.forget_peer, OPERATORS),
    "ListPeerJobs": Route(peers.list_peer_jobs, AUDITORS),
}
