"""The books work on clusters whose settings are not the defaults."""

from contextlib import closing

import pytest

from gridtally.stores.opensearch.cluster import Cluster
from tests.centre import at, job, site

pytestmark = pytest.mark.servers

START = at("2026-03-10T08:00")


@pytest.fixture
def cluster(opensearch):
    with closing(Cluster(opensearch)) as connection:
        yield connection


def test_indices_are_created_where_a_write_may_not_create_them(streaming, cluster):
    prefix = streaming.settings.opensearch.prefix

    def allow(pattern):
        cluster.request("PUT", "/_cluster/settings", {"transient": {"action.auto_create_index": pattern}})

    streaming.apply(site())
    allow(f"-{prefix}-*,+*")
    try:
        assert cluster.request("PUT", f"/{prefix}-other/_doc/1", {}, ignore=(404,))["status"] == 404
        streaming.load(job(1, START, 1))
        cluster.request("DELETE", f"/{prefix}-totals")
        # One write now goes to an index that exists, and to one that does not.
        streaming.load(job(2, START, 2), job(3, "2024-01-05T00:00", 4))
    finally:
        allow(None)

    by_year = {row["year"]: row["cpu_seconds"] / 3600 for row in streaming.rows("usage", "--by", "year")}
    assert by_year == {"2024": 4, "2026": 3}
    assert cluster.request("GET", f"/{prefix}-runs-2024/_mapping")[f"{prefix}-runs-2024"]["mappings"]["_meta"]


def test_every_read_asks_for_primaries_since_copied_segments_may_lag(streaming, monkeypatch):
    request, preferences = Cluster.request, set()

    def noting(self, method, path, *arguments, **params):
        if path.endswith(("_search", "_mget")):
            preferences.add((path.rpartition("/")[2], params.get("preference")))
        return request(self, method, path, *arguments, **params)

    monkeypatch.setattr(Cluster, "request", noting)
    streaming.apply(site())
    streaming.load(job(1, START, 1))

    assert [row["cpu_seconds"] for row in streaming.rows("usage") + streaming.rows("jobs")] == [3600, 3600]
    assert preferences == {("_search", "_primary"), ("_mget", "_primary")}
