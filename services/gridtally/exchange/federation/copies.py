"""Stores the copy of a followed peer. It is kept apart from local runs, so it keeps the peer's prices."""

import secrets
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

from more_itertools import map_reduce

from gridtally.ledger.documents import DocKind
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc, Store, TotalKey
from gridtally.ledger.totals.daily import DailyTotalKey, Spend, Sums, added, spending_of
from gridtally.ledger.totals.messages import key_in, sums_in
from gridtally.values.days import month_text
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire import federation_pb2 as wire

PEER, COPY, DAY, LINES, JOBS = KINDS = ("peer", "peer-copy", "peer-day", "peer-lines", "peer-jobs")
"""These are a copy's kinds of document. An id has the peer's name and, for the last three, then the day."""
FORMAT_VERSION = 1
FEW_PROJECTS = 20

Stored = wire.StoredPeer | wire.StoredCopy | wire.StoredDay | wire.StoredPiece
S = TypeVar("S", wire.StoredPeer, wire.StoredCopy, wire.StoredDay, wire.StoredPiece)


def _decode(message_type: type[S], doc: Doc | None) -> S:
    stored = message_type.FromString(doc.body if doc else b"")
    if stored.format_version > FORMAT_VERSION:
        raise GridtallyError(
            f"a peer's copy has format {stored.format_version}; this Gridtally reads {FORMAT_VERSION}"
        )
    return stored


def _doc(name: str, content: Stored, tag: str = "") -> Doc:
    content.format_version = FORMAT_VERSION
    return Doc(name, content.SerializeToString(deterministic=True), tag)


def _overwrite(store: Store, kind: str, docs: Sequence[Doc]) -> None:
    while docs:
        stored = store.get(kind, [doc.id for doc in docs])
        changed = [
            doc._replace(version=stored[doc.id].version) if doc.id in stored else doc._replace(version=None)
            for doc in docs
            if doc.id not in stored or stored[doc.id].body != doc.body
        ]
        conflicts = store.put(kind, changed)
        docs = [doc for doc in changed if doc.id in conflicts]


_PEERS = DocKind(PEER, lambda body: _decode(wire.StoredPeer, Doc("", body)), lambda peer: _doc("", peer).body)


def known_peers(store: Store, names: Sequence[str]) -> dict[str, wire.StoredPeer]:
    return {name: wire.StoredPeer() for name in names} | _PEERS.get_many(store, names)


def update_peer(store: Store, name: str, **fields: str) -> None:
    def updated(peer: wire.StoredPeer | None) -> wire.StoredPeer:
        peer = peer or wire.StoredPeer()
        for field, value in fields.items():
            setattr(peer, field, value)
        return peer

    _PEERS.update(store, name, updated)


class PeerCopy:
    """Reads and writes the stored totals and jobs of one peer."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name

    def head(self) -> wire.StoredCopy:
        return _decode(wire.StoredCopy, self._store.get(COPY, [self._name]).get(self._name))

    def set_head(self, head: wire.StoredCopy) -> None:
        _overwrite(self._store, COPY, [_doc(self._name, head)])

    def digests(self) -> list[wire.DayDigest]:
        return [_decode(wire.StoredDay, doc).digest for doc in self._docs(DAY, Scope())]

    def replace_day(self, pieces: Sequence[wire.DayPiece]) -> None:
        with self._store.transaction():
            self._write_day(pieces)

    def _write_day(self, pieces: Sequence[wire.DayPiece]) -> None:
        """Writes a day.

        Its digest is cleared meanwhile, so that the peer sends the day again after a crash.
        """
        store, day = self._store, pieces[-1].day
        lines, jobs = self._split(pieces)
        complete = wire.StoredDay(
            digest=pieces[-1].digest, line_docs=[doc.id for doc in lines], job_docs=[doc.id for doc in jobs]
        )
        opened, doc = self._open_day(day, complete)
        _overwrite(store, LINES, lines)
        _overwrite(store, JOBS, jobs)
        store.delete(LINES, set(opened.line_docs) - set(complete.line_docs))
        store.delete(JOBS, set(opened.job_docs) - set(complete.job_docs))
        if store.put(DAY, [_doc(doc.id, complete)._replace(version=doc.version)]):
            # Another server has written the day meanwhile, so it may now be a mixture.
            self._open_day(day, opened)
        elif not (lines or jobs):
            store.delete(DAY, [doc.id])

    def _open_day(self, day: int, incoming: wire.StoredDay) -> tuple[wire.StoredDay, Doc]:
        """Clears the day's digest, and lists both its old and its new documents so that none is orphaned."""
        name = self._day_id(day)
        while True:
            doc = self._store.get(DAY, [name]).get(name)
            stored = _decode(wire.StoredDay, doc)
            opened = wire.StoredDay(
                digest=wire.DayDigest(day=day),
                line_docs=sorted({*stored.line_docs, *incoming.line_docs}),
                job_docs=sorted({*stored.job_docs, *incoming.job_docs}),
            )
            # The random tag tells this write from another server's write of the same content.
            claim = _doc(name, opened, secrets.token_hex(8))._replace(version=doc and doc.version)
            self._store.put(DAY, [claim])
            written = self._store.get(DAY, [name]).get(name)
            if written and written.tag == claim.tag:
                return opened, written

    def _split(self, pieces: Sequence[wire.DayPiece]) -> tuple[list[Doc], list[Doc]]:
        """Returns the day's totals as one document for every project, and its jobs as one for every piece."""
        day, prefix = pieces[-1].day, self._day_id(pieces[-1].day)
        projects = map_reduce((line for piece in pieces for line in piece.lines), lambda line: line.project)
        lines = [
            _doc(
                f"{prefix}/{project}",
                wire.StoredPiece(piece=wire.DayPiece(day=day, lines=project_lines)),
                f"{self._name}/{project}",
            )
            for project, project_lines in projects.items()
        ]
        jobs = [
            _doc(f"{prefix}/{number:06}", wire.StoredPiece(piece=wire.DayPiece(day=day, jobs=piece_jobs)))
            for number, piece_jobs in enumerate(piece.jobs for piece in pieces if piece.jobs)
        ]
        return lines, jobs

    def forget(self) -> None:
        """Deletes the copy.

        Its head goes first, so that a partly deleted copy is never taken for a whole one.
        """
        self._store.delete(COPY, [self._name])
        for digest in self.digests():
            self.replace_day([wire.DayPiece(day=digest.day)])
        self._store.delete(PEER, [self._name])

    def totals(self, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
        totals: dict[TotalKey, Sums] = {}
        for line, sums in self._lines(scope):
            key = tuple(month_text(line.day) if name == "month" else getattr(line, name) for name in by)
            totals[key] = added(totals[key], sums) if key in totals else sums
        return totals

    def spending(self, scope: Scope) -> dict[str, list[Spend]]:
        return spending_of(self._lines(scope))

    def jobs(self, scope: Scope, after: str) -> Iterator[tuple[str, list[wire.PeerJob]]]:
        """Yields the jobs in groups, with the `after` value that continues behind the group."""
        filters = [(name, set(wanted)) for name, wanted in scope.owners.items() if wanted]
        for doc in self._docs(JOBS, scope, after=after):
            jobs = _decode(wire.StoredPiece, doc).piece.jobs
            yield doc.id, [job for job in jobs if all(getattr(job, key) in wanted for key, wanted in filters)]

    def _lines(self, scope: Scope) -> Iterator[tuple[DailyTotalKey, Sums]]:
        chosen = scope.owners | {"category": scope.categories}
        filters = [(name, set(wanted)) for name, wanted in chosen.items() if wanted]
        few = 0 < len(scope.projects) <= FEW_PROJECTS
        tags = [f"{self._name}/{project}" for project in scope.projects] if few else None
        for doc in self._docs(LINES, scope, tags):
            piece = _decode(wire.StoredPiece, doc).piece
            for entry in piece.lines:
                if all(getattr(entry, name) in wanted for name, wanted in filters):
                    yield key_in(entry, piece.day), sums_in(entry)

    def _docs(self, kind: str, scope: Scope, tags: list[str] | None = None, after: str = "") -> Iterator[Doc]:
        start, end = self._day_id(scope.first_day), self._day_id(scope.last_day + 1)
        # A day's own id is `start`, and a scan leaves out the id that it starts after.
        docs = self._store.scan(kind, tags, after=max(after, start[:-1]))
        return (doc for doc in takewhile(lambda doc: doc.id < end, docs) if doc.id >= start)

    def _day_id(self, day: int) -> str:
        return f"{self._name}/{day:07}"
