"""Checks OpenSearch: its version and clocks, the account's rights, and the indices' health and settings."""

import time
from collections.abc import Iterator
from contextlib import closing

from gridtally.operations.doctor import rules
from gridtally.operations.doctor.rules import guarded, judged
from gridtally.settings.servers import OpenSearchSettings
from gridtally.stores.opensearch.cluster import Cluster, conditional
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.values.amounts import count
from gridtally_probe.wire.doctor_pb2 import Finding

TIMEOUT_SECONDS = 15
_SAFE_INDEX = {"index.translog.durability": "request"} | {
    f"index.blocks.{name}": "false" for name in ("read_only_allow_delete", "read_only", "write", "read")
}


class UnpreparedStore(OpenSearchStore):
    """Reads the indices as they are. The usual store first creates what is missing."""

    def _prepare(self) -> None:
        pass


def open_unprepared(settings: OpenSearchSettings) -> UnpreparedStore:
    return UnpreparedStore(settings.url, settings.prefix, timeout=TIMEOUT_SECONDS, **settings.access())


def check_opensearch(settings: OpenSearchSettings) -> Iterator[Finding]:
    prefix = settings.prefix
    with closing(Cluster(settings.url, timeout=TIMEOUT_SECONDS, **settings.access())) as cluster:
        indices = cluster.request("GET", f"/{prefix}-*/_settings", flat_settings="true")
        if f"{prefix}-state" not in indices:
            remedy = "Check `opensearch.prefix`. For new books, `gridtally serve` creates the indices."
            yield judged("OpenSearch", False, f"it has no index {prefix}-state", remedy)
            return
        health = cluster.request("GET", f"/_cluster/health/{prefix}-*")
        nodes, named = health["number_of_data_nodes"], len(settings.url.split(","))
        detail = f"{count(nodes, 'data node')} up, and {named} in `opensearch.url`"
        remedy = "Name several, unless this is a load balancer that stays with one node."
        yield judged("OpenSearch", named > 1 or nodes == 1, detail, remedy, "warning")
        unassigned = count(health["unassigned_shards"], "shard")
        detail = f"the indices are {health['status']}, with {unassigned} unassigned"
        remedy = "Start the missing nodes. `GET /_cluster/allocation/explain` says what a shard waits for."
        status: rules.Status = "fault" if health["status"] == "red" else "warning"
        yield judged("OpenSearch health", health["status"] == "green", detail, remedy, status)
        copies = 1 + min(int(index["settings"]["index.number_of_replicas"]) for index in indices.values())
        remedy = f'Set `opensearch.replicas`, and `PUT /{prefix}-*/_settings {{"number_of_replicas": 1}}`.'
        detail = f"copies of each shard: at least {copies}"
        yield judged("OpenSearch replication", copies >= min(nodes, 2), detail, remedy, "warning")
        unsafe = {
            name: value
            for index in indices.values()
            for name, value in index["settings"].items()
            if name in _SAFE_INDEX and value.lower() != _SAFE_INDEX[name]
        }
        yield rules.settings_finding("OpenSearch settings", f"{prefix}-*", unsafe, _SAFE_INDEX)
        remedy = "Give the account the rights in docs/how-to/access.md, and lift any block on the indices."
        yield from guarded("OpenSearch rights", _check_rights(cluster, prefix), remedy)
        remedy = (
            "Gridtally works without this right. To have this checked, give the account `cluster_monitor`."
        )
        for subject, checks in (
            ("OpenSearch version", _check_nodes(cluster)),
            ("OpenSearch cluster", _check_cluster(cluster, nodes)),
        ):
            yield from guarded(subject, checks, remedy, "unchecked")


def _check_rights(cluster: Cluster, prefix: str) -> Iterator[Finding]:
    state = f"{prefix}-state"
    cluster.request("GET", f"/_index_template/{state}")
    cluster.get([(state, "doctor")])
    # No document has this version, so the write is refused after the rights have been checked.
    cluster.bulk([(conditional(state, "doctor", (2**62, 1)), {})])
    yield judged("OpenSearch rights", True, "the account may read and write the books", "")


def _check_nodes(cluster: Cluster) -> Iterator[Finding]:
    yield rules.version_finding("OpenSearch", cluster.request("GET", "/")["version"]["number"])
    asked = time.time()
    nodes = cluster.request("GET", "/_nodes/stats/process", filter_path="nodes.*.timestamp")["nodes"]
    times = [node["timestamp"] / 1000 for node in nodes.values()]
    yield rules.clock_finding("OpenSearch", min(times), max(times), asked, time.time())


def _check_cluster(cluster: Cluster, nodes: int) -> Iterator[Finding]:
    layers = cluster.request("GET", "/_cluster/settings", include_defaults="true", flat_settings="true")
    settings = layers["defaults"] | layers["persistent"] | layers["transient"]
    block = settings["cluster.no_cluster_manager_block"]
    # Gridtally creates an index itself if a write may not, so any value of the second setting will do.
    detail = (
        f"no_cluster_manager_block is {block}, and auto_create_index {settings['action.auto_create_index']}"
    )
    remedy = "Set cluster.no_cluster_manager_block to all, or a node that is cut off gives old balances."
    yield judged("OpenSearch cluster", nodes == 1 or block == "all", detail, remedy, "warning")
