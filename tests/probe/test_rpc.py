import socket
import time

import grpc
import pytest

from gridtally_probe import errors
from gridtally_probe.rpc import Connection, Tls, is_loopback, method_for
from gridtally_probe.wire.ingest_pb2 import CompareRequest, SubmitRequest, SubmitResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.probe.rig import Inbox, record


def submit(address, *args, timeout=30, batch=None):
    with Connection(address, *args) as connection:
        return connection.call(SubmitRequest(batch=batch), SubmitResponse, timeout)


def test_a_request_finds_its_rpc():
    assert method_for(CompareRequest.DESCRIPTOR).full_name == "gridtally.v1.IngestService.Compare"


def test_a_large_call_carries_its_token_and_passes_by_any_proxy(inbox, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "nothing.invalid")
        submit(inbox.address, "secret\n", batch=UsageBatch(records=[record(1, name="x" * 5_000_000)]))
    submit(inbox.address)
    assert inbox.numbers() == [1]
    assert [metadata.get("authorization") for metadata in inbox.metadata] == ["Bearer secret", None]


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("INVALID_ARGUMENT", errors.InputError),
        ("NOT_FOUND", errors.NotFoundError),
        ("PERMISSION_DENIED", errors.AccessError),
        ("UNAUTHENTICATED", errors.UnknownCallerError),
        ("UNAVAILABLE", errors.UnavailableError),
        ("INTERNAL", errors.GridtallyError),
    ],
)
def test_statuses_become_errors(inbox, status, expected):
    inbox.fault = lambda batch: status
    with pytest.raises(errors.GridtallyError, match="not this one") as caught:
        submit(inbox.address)
    assert caught.type is expected


def test_a_missed_deadline_names_the_server(inbox):
    inbox.fault = lambda batch: time.sleep(0.3)
    with pytest.raises(errors.UnavailableError, match=f"{inbox.address} did not answer"):
        submit(inbox.address, timeout=0.05)


def test_a_token_does_not_leave_the_host_in_clear_text():
    assert all(map(is_loopback, ["localhost:1", "127.0.0.2:1", "[::1]:1", "unix:/run/x"]))
    assert not any(
        map(is_loopback, ["127.0.0.1.invalid:1", "localhost.invalid:1", "ipv4:192.0.2.1:1,127.0.0.1:1"])
    )
    with pytest.raises(errors.InputError, match="clear text"):
        Connection("books.invalid:1", "secret")  # refused before any channel exists


def test_mutual_tls_needs_both_certificates(certificates):
    server_key, server, probe_key, probe = (
        certificates / name for name in ("server.key", "server.crt", "probe.key", "probe.crt")
    )
    pair = (server_key.read_bytes(), server.read_bytes())
    with Inbox(grpc.ssl_server_credentials([pair], probe.read_bytes(), require_client_auth=True)) as inbox:
        submit(inbox.address, "secret", Tls(str(server), str(probe), str(probe_key)))
        for tls in (None, Tls(str(server)), Tls(str(probe), str(probe), str(probe_key))):
            with pytest.raises(errors.UnavailableError):
                submit(inbox.address, "secret", tls)
    assert len(inbox.batches) == 1
