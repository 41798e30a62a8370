"""Lists, syncs and forgets peers, and lists the jobs that were copied from them."""

from collections.abc import Mapping

from gridtally.exchange.federation import catalogues, copies, following, gathering
from gridtally.exchange.federation.identity import identity
from gridtally.exchange.federation.service import settings_of
from gridtally.exchange.federation.settings import FederationSettings, Peer
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import scope_of
from gridtally.values.models import suggestion
from gridtally_probe.errors import GridtallyError, InputError, NotFoundError
from gridtally_probe.wire import federation_pb2 as wire

PAGE_JOBS = 2000


def list_peers(context: RequestContext, request: wire.ListPeersRequest) -> wire.ListPeersResponse:
    settings = settings_of(context)
    books = context.books
    response = wire.ListPeersResponse(installation=identity(books).id)
    if request.id_only:
        return response
    greetings = _ask_identities(books, settings.peers, settings.deadline_seconds)
    for name, known in copies.known_peers(books.store, _all_names(books, settings)).items():
        head, peer, greeting = (
            copies.PeerCopy(books.store, name).head(),
            settings.peers.get(name),
            greetings.get(name),
        )
        info = response.peers.add(
            name=name,
            state="removed",
            installation=known.installation,
            catalogue=catalogues.narrowed(head.catalogue, None, with_grants=False),
            copied_time=head.copied_time,
            sync_fault=known.sync_fault,
        )
        if peer:
            info.address, info.queried, info.follow = peer.address, peer.query, peer.follow or ""
        if isinstance(greeting, GridtallyError):
            info.state, info.fault = "down", str(greeting)
        elif greeting:
            info.state = "up"
            for part in greeting.parts[:1]:
                info.catalogue.CopyFrom(part.catalogue)
    return response


def identify_new_peers(books: Books, settings: FederationSettings) -> None:
    """Learns the ids of new peers, so that a report asks a peer only once even if others list it too."""
    known = copies.known_peers(books.store, list(settings.peers))
    new_peers = {name: peer for name, peer in settings.peers.items() if not known[name].installation}
    _ask_identities(books, new_peers, settings.deadline_seconds)


def _ask_identities(
    books: Books, peers: Mapping[str, Peer], seconds: float
) -> dict[str, wire.GetPartsResponse | GridtallyError]:
    greetings = gathering.ask_identities(peers, seconds)
    for name, greeting in greetings.items():
        if not isinstance(greeting, GridtallyError):
            copies.update_peer(books.store, name, installation=greeting.installation)
    return greetings


def _all_names(books: Books, settings: FederationSettings) -> list[str]:
    return list(dict.fromkeys([*settings.peers, *(doc.id for doc in books.store.scan(copies.PEER))]))


def _copy(context: RequestContext, name: str) -> copies.PeerCopy:
    if name not in (known := _all_names(context.books, settings_of(context))):
        raise NotFoundError(f"there is no peer {name[:100]}{suggestion(name[:100], known)}")
    return copies.PeerCopy(context.books.store, name)


def sync_peer(context: RequestContext, request: wire.SyncPeerRequest) -> wire.SyncPeerResponse:
    settings = settings_of(context)
    _copy(context, request.name)
    if request.name not in settings.peers or not settings.peers[request.name].follow:
        raise InputError(f"peer {request.name} is not followed; give it `follow: summaries` in the settings")
    return following.sync(context.books, settings, request.name, full=request.full)


def forget_peer(context: RequestContext, request: wire.ForgetPeerRequest) -> wire.ForgetPeerResponse:
    _copy(context, request.name).forget()
    context.books.store.expunge()
    return wire.ForgetPeerResponse()


def list_peer_jobs(context: RequestContext, request: wire.ListPeerJobsRequest) -> wire.ListPeerJobsResponse:
    response = wire.ListPeerJobsResponse()
    copy = _copy(context, request.name)
    for token, jobs in copy.jobs(scope_of(request.selection), request.page_token):
        response.jobs.extend(jobs)
        if len(response.jobs) >= PAGE_JOBS:
            response.next_page_token = token
            break
    return response
