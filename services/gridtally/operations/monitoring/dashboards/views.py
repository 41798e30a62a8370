"""Writes the indices that Dashboards reads. Each round repairs what a crash or another server left."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from more_itertools import chunked

from gridtally.operations.monitoring.dashboards.documents import Group, digest
from gridtally.stores.opensearch.cluster import CHUNK, Cluster, Json
from gridtally.stores.opensearch.templates import VIEWS, template


class Views:
    def __init__(self, url: str, prefix: str, replicas: int = 0, **access: Any) -> None:
        self._cluster = Cluster(url, **access)
        self._prefix, self._replicas = prefix, replicas
        self._declared: set[str] = set()

    def _index(self, view: str) -> str:
        """Returns the view's index, and creates it if it is missing, since anyone may delete a view."""
        assert view in VIEWS
        index, request = f"{self._prefix}-{view}", self._cluster.request
        missing = "error" in request("GET", f"/{index}/_alias", ignore=(404,))
        if missing or view not in self._declared:
            request("PUT", f"/_index_template/{index}", template(view, self._prefix, replicas=self._replicas))
            # An index of an earlier release lacks the newer fields.
            request("PUT", f"/{index}/_mapping", {"properties": VIEWS[view]}, ignore=(404,))
            self._declared.add(view)
        if missing:
            self._cluster.create_index(index)
        return index

    def mirror(self, view: str, groups: Iterable[Group], gives_way: Callable[[], bool] = bool) -> int:
        """Makes the view hold these documents and no others. Returns how many had to be written.

        Each document carries its group's edition, so that counts by edition tell what is there already.
        Once it `gives_way` to other work, it leaves the rest to the next round.
        """
        index = self._index(view)
        stored = dict(self._editions(index))
        writes: list[tuple[Json, Json | None]] = []
        written = 0
        for edition, size, documents in groups:
            if stored.pop(edition, 0) != size:
                for key, document in documents().items():
                    target = {"_index": index, "_id": digest(key)}
                    writes.append(({"index": target}, document | {"edition": edition}))
            if len(writes) >= CHUNK:
                written += len(self._cluster.bulk(writes))
                writes.clear()
                if gives_way():
                    return written
        written += len(self._cluster.bulk(writes))
        if written:
            self._cluster.refresh(index)
        for outdated in chunked(stored, CHUNK):
            self._delete(index, {"terms": {"edition": outdated}})
        return written

    def _editions(self, index: str) -> Iterator[tuple[str, int]]:
        composite: Json = {"size": CHUNK, "sources": [{"edition": {"terms": {"field": "edition"}}}]}
        while True:
            answer = self._cluster.search(index, {"size": 0, "aggs": {"all": {"composite": composite}}})
            page = answer["aggregations"]["all"]
            yield from ((bucket["key"]["edition"], bucket["doc_count"]) for bucket in page["buckets"])
            if len(page["buckets"]) < CHUNK:
                return
            composite["after"] = page["after_key"]

    def add_sample(self, slot: int, document: Json) -> None:
        """Stores a sample under its time slot, so that several servers leave only one document."""
        self._cluster.bulk([({"index": {"_index": self._index("health"), "_id": str(slot)}}, document)])

    def drop_samples(self, before: str) -> None:
        self._delete(self._index("health"), {"range": {"time": {"lt": before}}})

    def _delete(self, index: str, query: Json) -> None:
        path = f"/{index}/_delete_by_query"
        self._cluster.request("POST", path, {"query": query}, conflicts="proceed", refresh="true")

    def close(self) -> None:
        self._cluster.close()
