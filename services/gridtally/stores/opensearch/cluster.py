"""Calls OpenSearch. A call either succeeds whole or raises, so no failed shard or bulk item goes unseen."""

import functools
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from opensearchpy import JSONSerializer, OpenSearch, TransportError, Urllib3HttpConnection
from urllib3.connection import HTTPConnection

from gridtally.waiting import retrying
from gridtally_probe.errors import GridtallyError, UnavailableError

Json = dict[str, Any]
Version = tuple[int, int]
"""A version is a sequence number and a primary term."""

TIMEOUT_SECONDS = 120
SILENT_HOST_SECONDS = 8
"""A host that has lost its power or its link closes no connection. It is given up after this long."""
CHUNK = 5000
_encode_into = msgspec.json.Encoder().encode_into


class StoredDocument(NamedTuple):
    source: Json
    version: Version


class _Counts(threading.local):
    requests = 0
    writes = 0
    node = 0
    """The thread's last request went to this node."""


class _Serializer(JSONSerializer):
    def loads(self, s: str) -> Any:
        return msgspec.json.decode(s)

    def dumps(self, data: Any) -> Any:
        return data if isinstance(data, str | bytes) else msgspec.json.encode(data)


class _StartingError(UnavailableError):
    """A shard does not answer, as for a moment after any writer has created an index."""


_Method = TypeVar("_Method", bound=Callable[..., Any])


def _patient(method: _Method) -> _Method:
    """Repeats a call while a shard does not answer. If it never does, the node may be cut off from it."""
    repeated = retrying(15, pause=0.05, max_pause=1, on=_StartingError).wraps(method)

    @functools.wraps(method)
    def call(cluster: "Cluster", *arguments: Any, **options: Any) -> Any:
        try:
            return repeated(cluster, *arguments, **options)
        except _StartingError:
            cluster.leave_node()
            raise

    return cast(_Method, call)


def conditional(index: str, doc_id: str, version: Any) -> Json:
    """Returns a bulk action that succeeds only if the document still has this version, or none."""
    target = {"_index": index, "_id": doc_id}
    if version is None:
        return {"create": target}
    return {"index": target | {"if_seq_no": version[0], "if_primary_term": version[1]}}


def terms(**wanted: Sequence[str]) -> list[Json]:
    """Returns a filter for each field that is limited to some names."""
    return [{"terms": {field: names}} for field, names in wanted.items() if names]


class Cluster:
    """Stays with one node until that fails, and then lets the caller start again on the next.

    Taking turns would be unsafe: what was read from a node that is cut off could be written through another.
    """

    def __init__(self, url: str, **access: Any) -> None:
        """`url` names one node, or several with commas between them."""
        urls = [node.strip() for node in url.split(",")]
        socket_file = access.get("socket_file")
        self._names = [f"OpenSearch at {socket_file or node.rpartition('@')[2]}" for node in urls]
        access["connection_class"] = UnixSocketConnection if socket_file else _WatchedConnection
        access.setdefault("timeout", TIMEOUT_SECONDS)
        self._clients = [
            OpenSearch(node, max_retries=0, pool_maxsize=32, serializer=_Serializer(), **access)
            for node in urls
        ]
        self.counts = _Counts()
        self._node, self._untried_nodes = 0, len(urls) - 1

    @property
    def _name(self) -> str:
        return self._names[self.counts.node]

    def leave_node(self) -> None:
        if self._node == self.counts.node:  # Else another thread has left it already.
            self._node = (self.counts.node + 1) % len(self._clients)

    def request(
        self, method: str, path: str, body: Any = None, ignore: tuple[int, ...] = (), **params: str
    ) -> Json:
        self.counts.requests += 1
        node = self.counts.node = self._node
        try:
            transport = self._clients[node].transport
            answer: Json = transport.perform_request(method, path, dict(params), body, ignore=ignore)
        except TransportError as error:
            failure = self._failure(error.status_code, str(error))
            if self._untried_nodes > 0 and self._node != node:  # A new process looks for a node that answers.
                self._untried_nodes -= 1
                return self.request(method, path, body, ignore, **params)
            raise failure from error
        self._untried_nodes = 0
        if answer.get("timed_out") or answer.get("_shards", {}).get("failed"):
            raise _StartingError(f"{self._name} gave a partial answer to {path}")
        return answer

    def _failure(self, status: int | str, cause: str) -> GridtallyError:
        """Only a request that is wrong in itself, or that the account may not make, is worth no retry."""
        message = f"{self._name}: {cause[:500]}"
        if status == 401 or "security_exception" in cause:
            return GridtallyError(
                f"{message}. Check the account's password, and its rights in docs/how-to/access.md"
            )
        if isinstance(status, str) or "no cluster-manager" in cause or "not_discovered_exception" in cause:
            self.leave_node()
            return UnavailableError(message)
        kinds = {400: GridtallyError, 413: GridtallyError, 503: _StartingError}
        return kinds.get(status, UnavailableError)(message)

    @_patient
    def refresh(self, index: str) -> None:
        """A shard that is away, as in a failover, is left out without counting as failed."""
        shards = self.request("POST", f"/{index}/_refresh")["_shards"]
        if shards["successful"] < shards["total"]:
            self.request("GET", f"/_cluster/health/{index}", wait_for_status="yellow")
            self.request("POST", f"/{index}/_refresh")

    @_patient
    def search(self, index: str, body: Json) -> Json:
        """Reads primaries, since a refresh reaches no other copy in a cluster that replicates segments."""
        return self.request(
            "POST",
            f"/{index}/_search",
            {"track_total_hits": False, **body},
            allow_partial_search_results="false",
            preference="_primary",
        )

    def hits(
        self, index: str, filters: list[Json], sort: Sequence[object], size: int = 500, **options: object
    ) -> Iterator[Json]:
        body = {"query": {"bool": {"filter": filters}}, "sort": sort, "size": size, **options}
        after: Json = {}
        while page := self.search(index, body | after)["hits"]["hits"]:
            yield from page
            if len(page) < size:
                return
            after = {"search_after": page[-1]["sort"]}

    @_patient
    def get(self, places: Sequence[tuple[str, str]], **params: str) -> list[StoredDocument | None]:
        """Reads documents by index and id, which needs no refresh."""
        documents: list[StoredDocument | None] = []
        for start in range(0, len(places), CHUNK):
            chunk = places[start : start + CHUNK]
            body = {"docs": [{"_index": index, "_id": doc_id} for index, doc_id in chunk]}
            for doc in self.request("POST", "/_mget", body, (), preference="_primary", **params)["docs"]:
                if doc.get("found"):
                    documents.append(StoredDocument(doc["_source"], (doc["_seq_no"], doc["_primary_term"])))
                elif "error" in doc and not _lacks_index(doc):
                    raise self._failure(503, f"{doc['error']['type']}: {doc['error'].get('reason')}")
                else:
                    documents.append(None)
        return documents

    def bulk(self, writes: Sequence[tuple[Json, Json | None]], *, refresh: bool = False) -> list[bool]:
        """Takes pairs of an action and a document. Returns False for each pair that met a conflict."""
        results = self._results(writes, refresh)
        # A cluster may forbid that a write creates its index.
        if homeless := [place for place, result in enumerate(results) if _lacks_index(result)]:
            for index in {results[place]["error"]["index"] for place in homeless}:
                self.create_index(index)
            again = self._results([writes[place] for place in homeless], refresh)
            for place, result in zip(homeless, again, strict=True):
                results[place] = result
        for result in results:
            if "error" in result and result["status"] != 409:
                raise self._failure(result["status"], str(result["error"]))
        return [result["status"] != 409 for result in results]

    def _results(self, writes: Sequence[tuple[Json, Json | None]], refresh: bool) -> list[Json]:
        results: list[Json] = []
        options = {"filter_path": "items.*.status,items.*.error", "refresh": str(refresh).lower()}
        for body in _bodies(writes):
            self.counts.writes += 1
            items = self.request("POST", "/_bulk", body, (), **options)["items"]
            results += [result for item in items for result in item.values()]
        return results

    def create_index(self, index: str) -> None:
        """Creates an index from its template, unless it exists."""
        refusal = self.request("PUT", f"/{index}", ignore=(400,)).get("error")
        if refusal and refusal["type"] != "resource_already_exists_exception":
            raise UnavailableError(f"OpenSearch cannot create {index}: {refusal['reason']}")

    def close(self) -> None:
        for client in self._clients:
            client.close()


def _lacks_index(result: Json) -> bool:
    return "error" in result and result["error"]["type"] == "index_not_found_exception"


def _bodies(writes: Sequence[tuple[Json, Json | None]]) -> Iterator[bytes]:
    body = bytearray()
    for action, document in writes:
        _encode_into(action, body, -1)
        body += b"\n"
        if document is not None:
            _encode_into(document, body, -1)
            body += b"\n"
        if len(body) > 4 * 2**20:
            yield bytes(body)
            body.clear()
    if body:
        yield bytes(body)


class _WatchedConnection(Urllib3HttpConnection):
    """Has the kernel check on the other host while an answer is awaited, which may rightly take minutes."""

    def _create_urllib3_pool(self) -> None:
        super()._create_urllib3_pool()
        tcp = {"NODELAY": 1, "KEEPIDLE": 2, "KEEPINTVL": 2, "USER_TIMEOUT": SILENT_HOST_SECONDS * 1000}
        pool: Any = self.pool
        pool.conn_kw["socket_options"] = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
            (socket.IPPROTO_TCP, option, value)
            for name, value in tcp.items()
            if (option := getattr(socket, f"TCP_{name}", None))  # macOS lacks some.
        ]


class _Connection(HTTPConnection):
    def __init__(self, *arguments: Any, socket_file: Path, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._socket_file = socket_file

    def connect(self) -> None:
        # A socket's path has at most 107 bytes, so its folder is named by a descriptor.
        folder = os.open(self._socket_file.parent, os.O_PATH)
        try:
            self.sock = socket.socket(socket.AF_UNIX)
            self.sock.settimeout(self.timeout)
            self.sock.connect(f"/proc/self/fd/{folder}/{self._socket_file.name}")
        finally:
            os.close(folder)


class UnixSocketConnection(Urllib3HttpConnection):
    def __init__(self, *, socket_file: str, **options: Any) -> None:
        self._socket_file = Path(socket_file)
        super().__init__(**options)

    def _create_urllib3_pool(self) -> None:
        super()._create_urllib3_pool()
        pool: Any = self.pool
        pool.ConnectionCls, pool.conn_kw = _Connection, {"socket_file": self._socket_file}
