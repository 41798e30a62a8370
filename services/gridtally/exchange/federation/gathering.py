"""Collects the parts of a report from this installation and its peers, who in turn ask theirs."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from gridtally.exchange.federation.answers import answer, check_part, check_questions, logins_in, pseudonymise
from gridtally.exchange.federation.catalogues import catalogue_of, covered, narrowed
from gridtally.exchange.federation.copies import PeerCopy, known_peers, update_peer
from gridtally.exchange.federation.identity import (
    Projects,
    gets_pseudonyms,
    identity,
    shared_projects,
    within,
)
from gridtally.exchange.federation.service import settings_of
from gridtally.exchange.federation.settings import FederationSettings, Peer
from gridtally.ledger.balances.queries import complete_until, stale_source_warnings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.pricing.repricing import STILL_REPRICING
from gridtally.ledger.requests import limited_names
from gridtally_probe.errors import AccessError, GridtallyError, UnavailableError
from gridtally_probe.private_files import read_secret
from gridtally_probe.rpc import Connection, Tls
from gridtally_probe.wire.federation_pb2 import GetPartsRequest, GetPartsResponse, PeerPart

MAX_HOPS = 4
ONWARD_SHARE = 0.7
"""A peer gets this share of the remaining time to ask its own peers, so it can still report who failed."""
STALE_ROUNDS = 12
NO_LOGINS = "tells no logins, so it cannot be asked about a user"

log = logging.getLogger(__name__)


def get_parts(context: RequestContext, request: GetPartsRequest) -> GetPartsResponse:
    settings = settings_of(context)
    check_questions(request.questions)
    limited_names([*request.heard, *request.failed])  # This raises if there are too many names.
    installation, pseudonyms = identity(context.books), gets_pseudonyms(context, settings, request.pseudonyms)
    if pseudonyms and _names_users(request):
        # The answer would show whose pseudonym is whose.
        response = GetPartsResponse(installation=installation.id)
        response.absences.add(installation=installation.id, cause=NO_LOGINS)
        return response
    relayed = {name: peer for name, peer in settings.peers.items() if peer.relay and request.seconds > 0}
    response = gather(
        context.books,
        settings.model_copy(update={"peers": relayed}),
        shared_projects(context, request.projects),
        request,
        min(request.seconds, settings.deadline_seconds),
        installation.id,
    )
    for part in response.parts if pseudonyms else ():
        pseudonymise(part, request.questions, installation.pseudonym)
    return response


def gather_for_report(
    books: Books,
    settings: FederationSettings,
    projects: Projects,
    request: GetPartsRequest,
    seconds: float,
) -> GetPartsResponse:
    """Collects the parts for a local report. Without peers, it creates no installation id."""
    return gather(books, settings, projects, request, seconds, identity(books).id if settings.peers else "-")


def gather(
    books: Books,
    settings: FederationSettings,
    projects: Projects,
    request: GetPartsRequest,
    seconds: float,
    installation_id: str,
) -> GetPartsResponse:
    ids = {name: known.installation for name, known in known_peers(books.store, list(settings.peers)).items()}
    peers = {
        name: peer
        for name, peer in settings.peers.items()
        if ids[name] not in request.heard and within(projects, peer.projects) != frozenset()
    }
    # A directly listed peer is asked with this installation's token, and never through another peer.
    heard = {*request.heard, installation_id, *filter(None, (ids[name] for name in peers))}
    response = GetPartsResponse(installation=installation_id)
    with ThreadPoolExecutor(len(peers) or 1) as pool:
        futures = {
            name: pool.submit(
                _parts_or_cause,
                peer,
                _request_for_peer(request, name, peer, projects, heard, seconds),
                seconds,
            )
            for name, peer in peers.items()
            if peer.query and name not in request.failed and request.hops < MAX_HOPS
        }
        response.parts.append(_local_part(books, installation_id, projects, request))
        outcomes = {name: future.result() for name, future in futures.items()}
    for name, outcome in outcomes.items():
        if not isinstance(outcome, str) and outcome.installation != ids[name]:
            ids[name] = outcome.installation
            update_peer(books.store, name, installation=outcome.installation)
    heard |= {ids[name] for name in peers} - {""}
    for name, peer in peers.items():
        too_far = f"is more than {MAX_HOPS} installations away" if request.hops >= MAX_HOPS else "has failed"
        outcome = outcomes.get(name, too_far if peer.query else "")
        allowed = within(projects, peer.projects)
        if isinstance(outcome, str):
            copy = _copied_part(books, name, allowed, request) if peer.follow else None
            response.parts.extend([copy] if copy else [])
            if cause := outcome or _copy_problem(books, settings, copy, request):
                response.absences.add(route=name, installation=ids[name], cause=cause)
        elif outcome.installation not in request.heard:
            _add_peer_parts(response, name, outcome, heard, allowed, request.with_grants)
    return response


def _request_for_peer(
    request: GetPartsRequest, name: str, peer: Peer, projects: Projects, heard: set[str], seconds: float
) -> GetPartsRequest:
    return GetPartsRequest(
        projects=sorted(within(projects, peer.projects) or ()),
        with_grants=request.with_grants,
        questions=request.questions,
        pseudonyms=peer.pseudonyms,
        seconds=seconds * ONWARD_SHARE,
        hops=request.hops + 1,
        heard=sorted(heard),
        failed=[route.partition("/")[2] for route in request.failed if route.startswith(f"{name}/")],
    )


def _parts_or_cause(peer: Peer, request: GetPartsRequest, seconds: float) -> GetPartsResponse | str:
    """Returns the peer's parts, or why it gave none. Users read the cause, so it names no address or file."""
    start = time.monotonic()
    outcome = request_parts(peer, request, seconds)
    if isinstance(outcome, UnavailableError):
        if STILL_REPRICING in str(outcome):
            return "is pricing its jobs again after a change"
        slow = time.monotonic() - start >= 0.9 * seconds
        return f"did not answer within {seconds:.2g} s" if slow else "is down"
    if isinstance(outcome, AccessError):
        return "refuses the token that it was shown"
    if isinstance(outcome, GridtallyError):
        log.warning("%s", outcome)
        return "gave no usable answer"
    return outcome


def _add_peer_parts(
    response: GetPartsResponse,
    name: str,
    outcome: GetPartsResponse,
    heard: set[str],
    allowed: Projects,
    with_grants: bool,
) -> None:
    for part in outcome.parts:
        if not (part.route and part.catalogue.installation in heard):
            part.route = f"{name}/{part.route}".removesuffix("/")
            # A peer counts only for the projects that it was asked about, whatever it sent.
            part.catalogue.CopyFrom(narrowed(part.catalogue, allowed, with_grants))
            response.parts.append(part)
    for absence in outcome.absences:
        if not (absence.route and absence.installation in heard):
            absence.route = f"{name}/{absence.route}".removesuffix("/")
            response.absences.append(absence)


def _local_part(books: Books, installation_id: str, projects: Projects, request: GetPartsRequest) -> PeerPart:
    live, users = source_states(books), books.policy().registry.users
    part = PeerPart(
        catalogue=catalogue_of(books, installation_id, projects, request.with_grants),
        answers=[answer(books.store, question, projects) for question in request.questions],
        warnings=stale_source_warnings(books, live),
        updated_time=complete_until(books, live) if request.questions else 0,
    )
    for login in logins_in(part, request.questions):
        if login in users and users[login].name:
            part.user_names[login] = users[login].name
    return part


def _copied_part(books: Books, name: str, projects: Projects, request: GetPartsRequest) -> PeerPart | None:
    copy = PeerCopy(books.store, name)
    head = copy.head()
    if not head.copied_time or (head.catalogue.pseudonyms and _names_users(request)):
        return None
    catalogue = narrowed(head.catalogue, projects, request.with_grants)
    return PeerPart(
        catalogue=catalogue,
        route=name,
        copied_time=head.copied_time,
        updated_time=head.copied_time,
        answers=[answer(copy, question, covered(catalogue)) for question in request.questions],
    )


def _copy_problem(
    books: Books, settings: FederationSettings, copy: PeerPart | None, request: GetPartsRequest
) -> str:
    """Says what is wrong with the copy of a peer that is followed but not queried, if anything."""
    if not copy:
        return "has no copy here that tells logins" if _names_users(request) else "has not been copied yet"
    stale = books.now() - copy.copied_time > max(STALE_ROUNDS * settings.sync_seconds, 3600)
    return "has not been copied of late" if stale else ""


def _names_users(request: GetPartsRequest) -> bool:
    return any(question.selection.users for question in request.questions)


def connect_to_peer(peer: Peer) -> Connection:
    """Connects to a peer. It reads the files every time, so a new token or certificate needs no restart."""
    tls = Tls(peer.ca_file, peer.cert_file, peer.key_file, peer.server_name) if peer.uses_tls else None
    token = read_secret(peer.token_file, "peer's token")
    return Connection(peer.address, token, tls, allow_cleartext_token=peer.allow_cleartext_token)


def request_parts(peer: Peer, request: GetPartsRequest, seconds: float) -> GetPartsResponse | GridtallyError:
    """Returns the peer's checked answer. An error is returned, so that one peer cannot end a report."""
    try:
        with connect_to_peer(peer) as connection:
            response = connection.call(request, GetPartsResponse, seconds)
    except GridtallyError as error:
        return error
    try:
        for part in response.parts:
            check_part(part, request.questions)
    except ValueError as error:
        return GridtallyError(f"the answer of {peer.address} cannot be used: {error}")
    return response


def ask_identity(peer: Peer, seconds: float) -> GetPartsResponse | GridtallyError:
    """Asks the peer only who it is."""
    return request_parts(peer, GetPartsRequest(projects=peer.projects, pseudonyms=peer.pseudonyms), seconds)


def ask_identities(peers: Mapping[str, Peer], seconds: float) -> dict[str, GetPartsResponse | GridtallyError]:
    with ThreadPoolExecutor(len(peers) or 1) as pool:
        return dict(
            zip(peers, pool.map(lambda peer: ask_identity(peer, seconds), peers.values()), strict=True)
        )
