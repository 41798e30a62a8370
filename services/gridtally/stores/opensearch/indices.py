"""Creating the indices of the books, and reading and raising their format."""

from typing import Any

from gridtally.books.store import BOOKS_FORMAT
from gridtally.stores.opensearch.cluster import Cluster
from gridtally.stores.opensearch.templates import PROPERTIES, VIEWS, template
from gridtally_probe.errors import GridtallyError, UnavailableError


class Indices:
    def __init__(self, cluster: Cluster, prefix: str, shards: int, replicas: int) -> None:
        self._request = cluster.request
        self._prefix, self._shards, self._replicas = prefix, shards, replicas

    def stored_format(self) -> int:
        """That of the index `state`, which an upgrade marks last."""
        formats = self._formats()
        for index, version in formats.items():
            if version not in range(1, BOOKS_FORMAT + 1):
                raise GridtallyError(
                    f"index {index} has format {version}; this Gridtally reads up to {BOOKS_FORMAT}"
                )
        return int(formats.get(f"{self._prefix}-state", BOOKS_FORMAT))

    def create(self) -> None:
        """Those that are missing. An index of runs comes with the first run of its year."""
        prefix, existing = self._prefix, self._formats()
        for name in PROPERTIES:
            self._request("PUT", f"/_index_template/{prefix}-{name}", self._template(name))
            if name != "runs" and f"{prefix}-{name}" not in existing:
                refusal = self._request("PUT", f"/{prefix}-{name}", ignore=(400,)).get("error")
                if refusal and refusal["type"] != "resource_already_exists_exception":
                    raise UnavailableError(f"OpenSearch cannot create {prefix}-{name}: {refusal['reason']}")
        self._request("GET", f"/_cluster/health/{prefix}-*", wait_for_status="yellow")

    def upgrade_layout(self) -> None:
        self.create()
        for index in self._formats():
            name = index.removeprefix(f"{self._prefix}-")
            name = "runs" if name.startswith("runs-") else name
            if name in PROPERTIES | VIEWS:
                mappings = self._template(name)["template"]["mappings"]
                parts = ["properties"] if name == "state" else ["properties", "_meta"]
                self._request("PUT", f"/{index}/_mapping", {part: mappings[part] for part in parts})

    def finish_upgrade(self) -> None:
        self._request("PUT", f"/{self._prefix}-state/_mapping", {"_meta": {"format_version": BOOKS_FORMAT}})

    def _template(self, name: str) -> dict[str, Any]:
        return template(name, self._prefix, self._shards, self._replicas)

    def _formats(self) -> dict[str, Any]:
        existing = self._request("GET", f"/{self._prefix}-*/_mapping", filter_path="*.mappings._meta")
        return {index: body["mappings"]["_meta"].get("format_version") for index, body in existing.items()}
