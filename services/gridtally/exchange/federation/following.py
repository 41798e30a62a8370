"""Follows a peer's feed. An interruption at any point loses only the day that was being written."""

from collections.abc import Iterable, Iterator

from gridtally.exchange.federation import catalogues, copies, feed, gathering
from gridtally.exchange.federation.identity import identity
from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.books import Books
from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.wire import federation_pb2 as wire

MAX_DAY_BYTES = 2**29


def sync(
    books: Books, settings: FederationSettings, name: str, *, full: bool = False
) -> wire.SyncPeerResponse:
    """Brings a peer's copy up to date.

    It reconnects after a broken stream if that stream brought new days.
    """
    counts, received = wire.SyncPeerResponse(), set[int]()
    try:
        # Asking who the peer is first shows within seconds if it hangs.
        greeting = gathering.ask_identity(settings.peers[name], settings.deadline_seconds)
        if isinstance(greeting, GridtallyError):
            raise greeting
        copies.update_peer(books.store, name, installation=greeting.installation)
        while True:
            before = len(received)
            try:
                _round(books, settings, name, full, counts, received)
                break
            except UnavailableError:
                if len(received) == before:
                    raise
    except GridtallyError as error:
        copies.update_peer(books.store, name, sync_fault=str(error))
        raise GridtallyError(f"peer {name}: {error}") from error
    copies.update_peer(books.store, name, sync_fault="")
    counts.days_received = len(received)
    return counts


def _round(
    books: Books,
    settings: FederationSettings,
    name: str,
    full: bool,
    counts: wire.SyncPeerResponse,
    received: set[int],
) -> None:
    peer, copy, began = settings.peers[name], copies.PeerCopy(books.store, name), books.now()
    head = copy.head()
    request = wire.FollowChangesRequest(
        projects=peer.projects,
        jobs=peer.follow == "jobs",
        pseudonyms=peer.pseudonyms,
        cursor=b"" if full else head.cursor,
        held=[wire.DayDigest(day=d.day) if full and d.day not in received else d for d in copy.digests()],
    )
    with gathering.connect_to_peer(peer) as connection:
        changes = connection.stream(request, wire.FollowChangesResponse, settings.stream_seconds)
        catalogue = _catalogue(books, name, head, next(changes, wire.FollowChangesResponse()).start)
        if _terms(catalogue) != _terms(head.catalogue):
            # Until the round is complete, the copy matches neither the old catalogue nor the new one.
            copy.set_head(wire.StoredCopy(catalogue=catalogue))
        for change in _whole_days(changes):
            if isinstance(change, wire.RoundEnd):
                if change.after_erasure:
                    books.store.expunge()
                copy.set_head(wire.StoredCopy(catalogue=catalogue, cursor=change.cursor, copied_time=began))
                counts.days_compared = change.days_compared
                return
            copy.replace_day(change)
            received.add(change[0].day)
            counts.lines += sum(len(piece.lines) for piece in change)
            counts.jobs += sum(len(piece.jobs) for piece in change)
    raise UnavailableError("its feed ended before the round was whole")


def _terms(catalogue: wire.PeerCatalogue) -> tuple[object, ...]:
    return catalogue.installation, catalogues.covered(catalogue), catalogue.pseudonyms


def _catalogue(books: Books, name: str, head: wire.StoredCopy, start: wire.RoundStart) -> wire.PeerCatalogue:
    if start.format_version != feed.FORMAT_VERSION:
        raise GridtallyError(
            f"its feed has format {start.format_version}; this Gridtally reads {feed.FORMAT_VERSION}"
        )
    try:
        catalogues.check_catalogue(start.catalogue)
    except ValueError as error:
        raise GridtallyError(f"its feed cannot be used: {error}") from None
    peer_id = start.catalogue.installation
    if peer_id == identity(books).id:
        raise GridtallyError("it is this very installation, or was restored from a backup of it")
    if head.catalogue.installation not in ("", peer_id):
        # Following it would replace the whole copy, and a wrong address is the likelier cause.
        raise GridtallyError(
            f"it is now installation {peer_id}, and the copy is of {head.catalogue.installation}; "
            f"if that is right, run `gridtally peers forget {name}`"
        )
    return start.catalogue


def _whole_days(
    changes: Iterable[wire.FollowChangesResponse],
) -> Iterator[list[wire.DayPiece] | wire.RoundEnd]:
    pieces: list[wire.DayPiece] = []
    size = 0
    for change in changes:
        if change.HasField("end") and not pieces:
            yield change.end
            return
        piece = change.piece
        pieces.append(piece)
        size += piece.ByteSize()
        last = piece.HasField("digest")
        in_order = pieces[0].day == piece.day == (piece.digest.day if last else piece.day)
        if not (change.HasField("piece") and in_order and FIRST_DAY <= piece.day <= LAST_DAY):
            raise GridtallyError("its feed cannot be used: the pieces of a day are out of order")
        if size > MAX_DAY_BYTES:
            raise GridtallyError(f"one day of its feed is over {MAX_DAY_BYTES >> 20} MiB; follow `summaries`")
        if last:
            yield pieces
            pieces, size = [], 0
