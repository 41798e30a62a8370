"""The books outlive a node, a write that OpenSearch repeats, and an account that lacks a right."""

import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from gridtally.ledger.books import JOURNAL
from gridtally.settings.servers import OpenSearchSettings
from gridtally.stores.opensearch.cluster import Cluster
from gridtally_probe.errors import GridtallyError, UnavailableError
from tests.centre import grant, site

# These are shortened answers of OpenSearch 3.5 and of its security plugin 3.4.
CUT_OFF = {
    "type": "cluster_block_exception",
    "reason": "blocked by: [SERVICE_UNAVAILABLE/2/no cluster-manager];",
}
READ_ONLY = {
    "type": "cluster_block_exception",
    "reason": "index [a] blocked by: [FORBIDDEN/8/index write (api)];",
}
NO_RIGHT = {
    "type": "security_exception",
    "reason": "no permissions for [indices:data/read/mget] and User [..]",
}


@contextmanager
def node(*answers):
    """Yields the URL of a node that gives these answers in turn. An answer of None drops the connection."""
    waiting = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            if answer := waiting.pop(0):
                self.send_response(answer[0])
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer[1]).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
    assert not waiting


def refusal(status, error):
    return status, {"error": {"root_cause": [error]} | error}


@pytest.mark.parametrize("failure", [None, refusal(503, CUT_OFF)], ids=["dead", "cut off"])
def test_a_client_finds_a_node_stays_with_it_and_starts_again_on_the_next(failure):
    second, third = (200, {"node": 2}), (200, {"node": 3})
    with (
        node(failure) as one,
        node(second, second, failure) as two,
        node(third) as three,
        closing(Cluster(f"{one}, {two},{three}")) as cluster,
    ):
        assert [cluster.request("POST", "/")["node"] for _ in range(2)] == [2, 2]
        with pytest.raises(UnavailableError, match=two):
            cluster.get([("a", "1")])
        assert cluster.request("POST", "/")["node"] == 3


def test_a_client_that_finds_no_node_gives_up():
    with node(None) as one, node(None) as two, pytest.raises(UnavailableError, match=two):
        Cluster(f"{one},{two}").request("POST", "/")


@pytest.mark.parametrize(
    ("answer", "call"),
    [
        ((401, {}), "get"),
        (refusal(403, NO_RIGHT), "get"),
        ((200, {"docs": [{"error": NO_RIGHT}]}), "get"),
        ((200, {"items": [{"index": {"status": 403, "error": NO_RIGHT}}]}), "bulk"),
    ],
    ids=["password", "request", "document", "write"],
)
def test_a_missing_right_is_named_and_not_retried(answer, call):
    with node(answer) as url, pytest.raises(GridtallyError, match="password, and its rights") as refused:
        getattr(Cluster(url), call)([("a", "1") if call == "get" else ({"index": {"_index": "a"}}, {})])
    assert not isinstance(refused.value, UnavailableError)


def test_a_blocked_index_is_waited_for_although_its_status_is_403_too():
    answer = (200, {"items": [{"index": {"status": 403, "error": READ_ONLY}}]})
    with node(answer) as url, pytest.raises(UnavailableError):
        Cluster(url).bulk([({"index": {"_index": "a"}}, {})])


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://one:9200,http://two:9200", "all start with"),
        ("https://one:9200,", "all start with"),
        ("http://localhost:9200,http://two:9200", "clear text"),
    ],
)
def test_no_node_of_a_list_gets_the_password_in_clear_text(url, cause):
    with pytest.raises(ValidationError, match=cause):
        OpenSearchSettings(url=url, user="gridtally", password_file="password")


def test_a_decision_whose_write_is_repeated_is_booked_once(embedded, monkeypatch):
    embedded.apply(site(projects={"astro": {}}, grants=[grant("year", 100)]))
    store, repeats = type(embedded.books.store), [JOURNAL]
    put = store.put

    def as_after_a_lost_primary(self, kind, docs):
        if kind in repeats:
            repeats.clear()
            put(self, kind, docs)
        return put(self, kind, docs)

    monkeypatch.setattr(store, "put", as_after_a_lost_primary)
    terms = ("--project", "astro", "--category", "CPU", "--from", "2026-01-01", "--to", "2026-12-31")
    embedded.run("grant", "add", *terms, "--hours", "50", "--reason", "more work")

    assert not repeats
    assert embedded.balance()["granted_hours"] == 150
