"""Creates the indices of the books, and reads and raises their format."""

from typing import Any

from gridtally.ledger.store import BOOKS_FORMAT
from gridtally.stores.opensearch.cluster import Cluster, Json
from gridtally.stores.opensearch.templates import PROPERTIES, VIEWS, template
from gridtally.waiting import wait_until
from gridtally_probe.errors import GridtallyError, UnavailableError


class Indices:
    def __init__(self, cluster: Cluster, prefix: str, shards: int, replicas: int) -> None:
        self._request, self._create_index = cluster.request, cluster.create_index
        self._prefix, self._shards, self._replicas = prefix, shards, replicas

    def stored_format(self) -> int:
        """Returns the format of the index `state`, which an upgrade marks last."""
        formats = self._formats()
        for index, version in formats.items():
            if version not in range(1, BOOKS_FORMAT + 1):
                raise GridtallyError(
                    f"index {index} has format {version}; this Gridtally reads up to {BOOKS_FORMAT}"
                )
        return int(formats.get(f"{self._prefix}-state", BOOKS_FORMAT))

    def create(self) -> None:
        """Creates the missing indices. An index of runs appears with the first run of its year."""
        prefix, existing = self._prefix, self._formats()
        for name in PROPERTIES:
            self._request("PUT", f"/_index_template/{prefix}-{name}", self._template(name))
            if name != "runs" and f"{prefix}-{name}" not in existing:
                self._create_index(f"{prefix}-{name}")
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


PATIENCE_SECONDS = 120


def expunge(cluster: Cluster, indices: str) -> None:
    """Clears the files of replaced documents.

    OpenSearch keeps those while a replica might need them to catch up, and checks that every 30 s.
    """
    cluster.request("POST", f"/{indices}/_flush", wait_if_ongoing="true")
    last_writes = {
        name: shard["seq_no"]["max_seq_no"] for name, shard in _primaries(cluster, indices).items()
    }

    def replicas_caught_up() -> bool:
        return all(
            lease["retaining_seq_no"] > last_writes.get(name, -1)
            for name, shard in _primaries(cluster, indices).items()
            for lease in shard["retention_leases"]["leases"]
        )

    if not wait_until(replicas_caught_up, PATIENCE_SECONDS, pause=1):
        raise UnavailableError(
            "OpenSearch keeps replaced documents for a replica that is behind; "
            "run the command again once the cluster is green"
        )
    # By default, a segment stays as it is unless a tenth of it is deleted.
    cluster.request("PUT", f"/{indices}/_settings", {"merge.policy.expunge_deletes_allowed": 0})
    cluster.request("POST", f"/{indices}/_flush", force="true", wait_if_ongoing="true")
    cluster.request("POST", f"/{indices}/_forcemerge", only_expunge_deletes="true")
    # The old files stay while the last commit or the open reader uses them.
    cluster.refresh(indices)
    cluster.request("POST", f"/{indices}/_flush", force="true", wait_if_ongoing="true")


def _primaries(cluster: Cluster, indices: str) -> dict[tuple[str, str], Json]:
    statistics = cluster.request("GET", f"/{indices}/_stats/docs", level="shards")
    return {
        (index, number): copy
        for index, of_index in statistics["indices"].items()
        for number, copies in of_index["shards"].items()
        for copy in copies
        if copy["routing"]["primary"]
    }
