"""Keeps the docs in the index `state`, and reads those that every request needs in one round trip."""

import hashlib
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from gridtally.ledger.books import JOURNAL
from gridtally.ledger.progress import PROGRESS
from gridtally.ledger.store import SOURCE, Doc
from gridtally.stores.opensearch.cluster import Cluster, Found, Json, conditional

ROSTER = "sources"
"""This document lists the ids of the sources, so that they can be read without a search. It has no kind."""
MAX_READ_AHEAD = 500
READ_AHEAD_SECONDS = 0.1


class _ReadAhead(threading.local):
    is_due = False
    documents: dict[str, Found | None] | None = None
    requests_sent = 0
    until = 0.0


class State:
    def __init__(self, cluster: Cluster, index: str) -> None:
        self._cluster, self._index = cluster, index
        self._ahead = _ReadAhead()
        self._usual: frozenset[str] = frozenset()
        """Earlier requests began by reading these documents."""

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        self._ahead.is_due = True
        try:
            yield
        finally:
            self._ahead.is_due, self._ahead.documents = False, None

    def _read(self, names: list[str], kind: str) -> list[Found | None]:
        """What was read ahead counts only until this thread asks OpenSearch for anything else."""
        ahead, cluster = self._ahead, self._cluster
        if ahead.is_due:
            ahead.is_due, ahead.documents, extra = False, {}, self._usual
        elif ahead.requests_sent == cluster.requests_sent and time.monotonic() < ahead.until:
            extra = frozenset()
        else:
            ahead.documents = None
        known = ahead.documents
        if known is None or len(names) > MAX_READ_AHEAD:
            return cluster.get([(self._index, name) for name in names])
        if missing := list({*names, *extra}.difference(known)):
            known.update(zip(missing, cluster.get([(self._index, name) for name in missing]), strict=True))
            ahead.requests_sent, ahead.until = cluster.requests_sent, time.monotonic() + READ_AHEAD_SECONDS
        if kind in (JOURNAL, PROGRESS, SOURCE):
            # Of the journal, only the place of the next entry is read again and again.
            booked = {name for name in names if kind == JOURNAL and known[name]}
            usual = self._usual.union(names) - booked
            self._usual = usual if len(usual) <= MAX_READ_AHEAD else frozenset()
        return [known[name] for name in names]

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]:
        documents = self._read([_doc_id(kind, name) for name in ids], kind)
        return {source["id"]: _doc(source, version) for source, version in filter(None, documents)}

    def put(self, kind: str, docs: Sequence[Doc]) -> set[str]:
        if kind == SOURCE:
            self._roster([doc.id for doc in docs])
        writes = [
            (
                conditional(self._index, _doc_id(kind, doc.id), doc.version),
                {"kind": kind, "id": doc.id, "tag": doc.tag, "body": b64encode(doc.body).decode()},
            )
            for doc in docs
        ]
        return {doc.id for doc, done in zip(docs, self._cluster.bulk(writes), strict=True) if not done}

    def scan(self, kind: str, tags: Collection[str] | None, after: str) -> Iterator[Doc]:
        if kind != SOURCE:
            return self._search(kind, tags, after)
        docs = self.get(kind, [name for name in self._roster() if name > after]).values()
        return (doc for doc in docs if tags is None or doc.tag in tags)

    def _search(self, kind: str, tags: Collection[str] | None, after: str) -> Iterator[Doc]:
        filters: list[Json] = [{"term": {"kind": kind}}, {"range": {"id": {"gt": after}}}]
        if tags is not None:
            filters.append({"terms": {"tag": list(tags)}})
        self._cluster.refresh(self._index)
        for hit in self._cluster.hits(self._index, filters, ["id"], seq_no_primary_term=True):
            yield _doc(hit["_source"], (hit["_seq_no"], hit["_primary_term"]))

    def _roster(self, joining: Collection[str] = ()) -> list[str]:
        """A source joins before it is written, so a crash cannot hide one."""
        while True:
            [roster] = self._read([ROSTER], SOURCE)
            names = roster.source["tag"] if roster else [doc.id for doc in self._search(SOURCE, None, "")]
            if roster and set(names).issuperset(joining):
                return sorted(names)
            action = conditional(self._index, ROSTER, roster and roster.version)
            self._cluster.bulk([(action, {"tag": list({*names, *joining})})])

    def delete(self, kind: str, ids: Collection[str]) -> None:
        self._cluster.bulk(
            [({"delete": {"_index": self._index, "_id": _doc_id(kind, name)}}, None) for name in ids]
        )


def _doc_id(kind: str, name: str) -> str:
    """The name is hashed, because OpenSearch limits an id to 512 bytes."""
    return f"{kind}/{hashlib.blake2b(name.encode(), digest_size=20).hexdigest()}"


def _doc(source: Json, version: tuple[int, int]) -> Doc:
    return Doc(source["id"], b64decode(source["body"]), source["tag"], version)
