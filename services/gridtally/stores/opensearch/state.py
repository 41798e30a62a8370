"""Keeps the docs in the index `state`, and reads those that every request needs in one round trip."""

import hashlib
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from gridtally.ledger.progress import PROGRESS
from gridtally.ledger.store import SOURCE, Doc
from gridtally.stores.opensearch.cluster import Cluster, Json, StoredDocument, conditional

MAX_READ_AHEAD = 200
MAX_READ_AHEAD_BYTES = 20_000
READ_AHEAD_SECONDS = 0.1
_ROSTER = "roster"
_NEVER_READ_AGAIN = (SOURCE, PROGRESS, _ROSTER)
"""A request may use a slightly old doc of these kinds, which at worst adds a warning or a wait. It reads
others again, such as the journal's next entry, to learn what has happened meanwhile.
"""


class _Request(threading.local):
    documents: dict[str, StoredDocument | None] | None = None
    asked: set[str]
    read_at: tuple[float, int, int]
    """This is the time of the last read, with the thread's counts of requests and of writes."""


class State:
    def __init__(self, cluster: Cluster, index: str) -> None:
        self._cluster, self._index = cluster, index
        self._request = _Request()
        self._usual: tuple[frozenset[str], ...] = ()
        """The last few kinds of request began by reading these documents."""

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        request = self._request
        request.documents, request.asked = {}, set()
        try:
            yield
        finally:
            request.documents = None
            if 0 < len(request.asked) <= MAX_READ_AHEAD and request.asked not in self._usual:
                self._usual = (frozenset(request.asked), *self._usual[:3])

    def _read(self, names: list[str], kind: str) -> list[StoredDocument | None]:
        request, cluster = self._request, self._cluster
        known = request.documents
        if known:
            read_time, requests, writes = request.read_at
            if writes != cluster.counts.writes or time.monotonic() > read_time + READ_AHEAD_SECONDS:
                known = request.documents = None
            elif requests != cluster.counts.requests and kind not in _NEVER_READ_AGAIN:
                known = None
        if known is None or not 0 < len(names) <= MAX_READ_AHEAD:
            return cluster.get([(self._index, name) for name in names])
        is_first = not known  # That read is of the caller's token, which the next caller does not need.
        if missing := list(set(names).union(*(self._usual if is_first else ())).difference(known)):
            # A later read does not make the earlier ones new again.
            was_current = is_first or request.read_at[1] == cluster.counts.requests
            known.update(zip(missing, cluster.get([(self._index, name) for name in missing]), strict=True))
            if was_current:
                request.read_at = time.monotonic(), cluster.counts.requests, cluster.counts.writes
        for name in () if is_first else names:
            if not (document := known[name]) or len(document.source.get("body", "")) < MAX_READ_AHEAD_BYTES:
                request.asked.add(name)
        return [known[name] for name in names]

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]:
        documents = self._read([_doc_id(kind, name) for name in ids], kind)
        return {source["id"]: _doc(source, version) for source, version in filter(None, documents)}

    def put(self, kind: str, docs: Sequence[Doc]) -> set[str]:
        if kind == SOURCE:
            self._sources([doc.id for doc in docs])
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
        docs = self.get(kind, [name for name in self._sources() if name > after]).values()
        return (doc for doc in docs if tags is None or doc.tag in tags)

    def _search(self, kind: str, tags: Collection[str] | None, after: str) -> Iterator[Doc]:
        filters: list[Json] = [{"term": {"kind": kind}}, {"range": {"id": {"gt": after}}}]
        if tags is not None:
            filters.append({"terms": {"tag": list(tags)}})
        self._cluster.refresh(self._index)
        for hit in self._cluster.hits(self._index, filters, ["id"], seq_no_primary_term=True):
            yield _doc(hit["_source"], (hit["_seq_no"], hit["_primary_term"]))

    def _sources(self, joining: Collection[str] = ()) -> list[str]:
        return self.roster("sources", lambda: [doc.id for doc in self._search(SOURCE, None, "")], joining)

    def roster(self, name: str, search: Callable[[], list[str]], joining: Collection[str] = ()) -> list[str]:
        """Lists things, so that they can be read by id. `search` finds them if there is no list yet.

        A thing must join before it is written, so that a crash cannot hide it. The document has no kind.
        """
        while True:
            [roster] = self._read([name], _ROSTER)
            members = roster.source["tag"] if roster else search()
            if roster and set(members).issuperset(joining):
                return sorted(members)
            action = conditional(self._index, name, roster and roster.version)
            self._cluster.bulk([(action, {"tag": list({*members, *joining})})])

    def delete(self, kind: str, ids: Collection[str]) -> None:
        self._cluster.bulk(
            [({"delete": {"_index": self._index, "_id": _doc_id(kind, name)}}, None) for name in ids]
        )


def _doc_id(kind: str, name: str) -> str:
    """The name is hashed, because OpenSearch limits an id to 512 bytes."""
    return f"{kind}/{hashlib.blake2b(name.encode(), digest_size=20).hexdigest()}"


def _doc(source: Json, version: tuple[int, int]) -> Doc:
    return Doc(source["id"], b64decode(source["body"]), source["tag"], version)
