"""Merging replaced and deleted documents out of OpenSearch's files."""

from gridtally.stores.opensearch.cluster import Cluster, Json
from gridtally.waiting import wait_until
from gridtally_probe.errors import UnavailableError

PATIENCE_SECONDS = 120


def expunge(cluster: Cluster, indices: str) -> None:
    """No merge drops a document while a replica might need it to catch up. That is reviewed every 30 s."""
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
