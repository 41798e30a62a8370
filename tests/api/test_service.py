"""Paging, deadlines, streams, health and faults, as a client sees them."""

import itertools
import threading

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gridtally.api import routing, server
from gridtally.api.client import pages
from gridtally.ledger.context import Caller
from gridtally.people.access.service import revoke_token
from gridtally.telemetry.metrics import REGISTRY
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError, UnknownCallerError
from gridtally_probe.rpc import MAX_MESSAGE_BYTES, Connection
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.access_pb2 import RevokeTokenRequest
from tests.api.rig import ADMIN, call, token
from tests.servers import wait_for

NO_PROXY = [("grpc.enable_http_proxy", 0)]


@pytest.mark.parametrize(
    ("name", "fields", "items"),
    [
        ("GetUsage", {"by": ["project", "user"]}, "rows"),
        ("ListJobs", {}, "jobs"),
        ("GetBalances", {"at": "2026-06-01"}, "balances"),
        ("ListAlerts", {}, "alerts"),
    ],
)
def test_pages_add_up_to_the_whole(busy, name, fields, items):
    request, response = (getattr(query, name + part) for part in ("Request", "Response"))
    with Connection(busy.serve(), ADMIN) as client:
        whole = list(getattr(client.call(request(**fields), response), items))
        parts = [getattr(page, items) for page in pages(client, request(page_size=2, **fields), response)]
        assert len(parts) > 1
        assert [item for part in parts for item in part] == whole
        with pytest.raises(InputError, match="page token"):
            client.call(request(page_token="[[", **fields), response)


def test_a_deadline_ends_the_wait_and_a_bug_tells_nothing(embedded, monkeypatch):
    embedded.serve()
    release = threading.Event()

    def stuck_then_broken():
        release.wait(60)
        raise KeyError("/a/private/path")

    monkeypatch.setattr(embedded.books, "policy", stuck_then_broken)
    with pytest.raises(UnavailableError, match=r"did not answer within 0\.1 s"):
        call(embedded, ADMIN, query.ListSitesRequest(), query.ListSitesResponse, 0.1)
    release.set()
    with pytest.raises(GridtallyError, match=r"\(INTERNAL\): a bug; the server's log has the details$"):
        call(embedded, ADMIN, query.ListSitesRequest(), query.ListSitesResponse)


def test_calls_are_timed_by_method_and_status(busy):
    def counts():
        labels = ({"method": "ListSites", "status": status} for status in ("OK", "UNAUTHENTICATED"))
        return [REGISTRY.get_sample_value("gridtally_rpc_seconds_count", each) or 0 for each in labels]

    before = counts()
    call(busy, ADMIN, query.ListSitesRequest(), query.ListSitesResponse)
    with pytest.raises(UnknownCallerError):
        call(busy, None, query.ListSitesRequest(), query.ListSitesResponse)
    assert counts() == [each + 1 for each in before]


def test_health_follows_the_store(embedded, monkeypatch):
    def away():
        raise UnavailableError("the disk is away")

    with grpc.insecure_channel(embedded.serve(), NO_PROXY) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        with monkeypatch.context() as patch:
            patch.setattr(embedded.books, "policy", away)
            with pytest.raises(UnavailableError):
                embedded.server.check_health()
        assert check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.NOT_SERVING
        embedded.server.check_health()
        assert check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING


def test_junk_and_oversized_requests_are_refused(busy):
    with grpc.insecure_channel(busy.serve(), NO_PROXY) as channel:
        rpc = channel.unary_unary("/gridtally.v1.QueryService/GetUsage")
        for raw, how, status in [
            (b"\xff\xff", None, "INVALID_ARGUMENT"),
            (bytes(MAX_MESSAGE_BYTES + 1), None, "RESOURCE_EXHAUSTED"),
            (bytes(MAX_MESSAGE_BYTES + 1), grpc.Compression.Gzip, "RESOURCE_EXHAUSTED"),
        ]:
            with pytest.raises(grpc.RpcError) as caught:
                rpc(raw, metadata=[("authorization", f"Bearer {ADMIN}")], compression=how, timeout=60)
            assert caught.value.code().name == status


@pytest.fixture
def tick(monkeypatch):
    """Serves one RPC of the test's own, which streams this message for ever."""
    method = {"name": "Follow", "input_type": "Tick", "output_type": "Tick", "server_streaming": True}
    file = descriptor_pb2.FileDescriptorProto(
        name="clock.proto", message_type=[{"name": "Tick"}], service=[{"name": "Clock", "method": [method]}]
    )
    clock = (
        descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString()).services_by_name["Clock"]
    )

    def follow(call, request):
        while not threading.Event().wait(0.005):
            yield request

    monkeypatch.setattr(routing, "services", lambda: [clock])
    monkeypatch.setattr(routing, "route_of", lambda *_: routing.Route(follow, routing.PEERS))
    monkeypatch.setattr(server, "MAX_STREAMS", 1)
    return GetMessageClass(clock.methods[0].input_type)


def test_streams_are_limited_and_end_with_their_token(request, embedded):
    secret, [row] = token(embedded, "peer", "--all-projects"), embedded.rows("token", "list")
    tick = request.getfixturevalue("tick")
    with Connection(embedded.serve(), secret) as client:
        first = client.stream(tick(), tick)
        assert len(list(itertools.islice(first, 3))) == 3
        with pytest.raises(UnavailableError, match="already sends 1 streams"):
            next(client.stream(tick(), tick))
        first.close()
        [second] = wait_for(lambda: next(stream := client.stream(tick(), tick)) is not None and [stream])
        revoke_token(
            embedded.service.context_for(Caller("admin", "operator")), RevokeTokenRequest(id=row["id"])
        )
        with pytest.raises(UnknownCallerError, match="revoked"):
            list(second)
