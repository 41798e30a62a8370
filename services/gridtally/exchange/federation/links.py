"""Reaching one peer."""

from gridtally.exchange.federation.answers import check_part
from gridtally.exchange.federation.settings import Peer
from gridtally_probe.errors import GridtallyError
from gridtally_probe.private_files import read_secret
from gridtally_probe.rpc import Connection, Tls
from gridtally_probe.wire.federation_pb2 import GetPartsRequest, GetPartsResponse


def connect(peer: Peer) -> Connection:
    """Reads the files anew each time, so that a new token or certificate needs no restart."""
    tls = Tls(peer.ca_file, peer.cert_file, peer.key_file, peer.server_name) if peer.uses_tls else None
    token = read_secret(peer.token_file, "peer's token")
    return Connection(peer.address, token, tls, allow_cleartext_token=peer.allow_cleartext_token)


def ask(peer: Peer, request: GetPartsRequest, seconds: float) -> GetPartsResponse | GridtallyError:
    """A fault is returned: one peer's must not end a report."""
    try:
        with connect(peer) as connection:
            response = connection.call(request, GetPartsResponse, seconds)
    except GridtallyError as error:
        return error
    try:
        for part in response.parts:
            check_part(part, request.questions)
    except ValueError as error:
        return GridtallyError(f"the answer of {peer.address} cannot be used: {error}")
    return response


def greet(peer: Peer, seconds: float) -> GetPartsResponse | GridtallyError:
    """Asks only who it is."""
    return ask(peer, GetPartsRequest(projects=peer.projects, pseudonyms=peer.pseudonyms), seconds)
