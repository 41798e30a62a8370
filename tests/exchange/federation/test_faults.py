"""Settings, requests and answers that cannot be used."""

import pytest
import trustme
import yaml

from gridtally.exchange.federation import gathering
from gridtally.ledger.progress import PROGRESS
from gridtally_probe.errors import InputError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import federation_pb2 as wire
from tests.centre import Centre, grant, job
from tests.exchange.federation.rig import AT, cpu_hours
from tests.settings import Settings

MARCH = "2026-03-01T00:00"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"address": "south"}, "federation.peers.south.address: should be HOST:PORT"),
        ({"address": "south.invalid:7443"}, "the token would travel in clear text"),
        ({"query": False}, "needs `follow`"),
        ({"follow": "all"}, "should be 'summaries' or 'jobs'"),
        ({"cert_file": "a.pem"}, "cert_file and key_file go together"),
    ],
)
def test_a_bad_peer_is_refused_with_its_place(embedded, keys, cause):
    peer = {"address": "127.0.0.1:1", "token_file": "south.token"} | keys
    (embedded.home / "settings.yaml").write_text(yaml.safe_dump({"federation": {"peers": {"south": peer}}}))
    assert cause in embedded.run("token", "list", status=1).stderr


def test_a_lost_token_file_costs_only_that_peer(grid):
    north = grid.centre("north", job(1, MARCH, 1))
    grid.peer(north, "south", address=grid.dead_address(), token_file=str(north.folder / "lost"))
    assert north.rows("usage", status=1)[0]["missing"] == ["south"]
    assert "lost: cannot read the peer's token" in north.rows("peers", "list")[0]["fault"]
    assert "did you mean south?" in north.run("peers", "sync", "suoth", status=1).stderr
    assert "is not followed" in north.run("peers", "sync", "south", status=1).stderr


def test_a_peer_in_a_long_repricing_is_missing_rather_than_half_right(grid, monkeypatch):
    north, south = grid.centre("north", job(1, MARCH, 1)), grid.centre("south", job(2, MARCH, 2))
    grid.link(north, "south", south)
    south.books.store.delete(PROGRESS, ["rerating"])
    monkeypatch.setattr("gridtally.ledger.pricing.repricing.PATIENCE_SECONDS", -1)
    assert north.rows("usage", status=1)[0]["missing"] == ["south"]
    assert "is pricing its jobs again" in north.run("usage", status=1).stderr


def test_peers_speak_tls(grid):
    north, authority = grid.centre("north"), trustme.CA()
    pair = str(north.write(authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()))
    south = Centre(grid.folder / "south", Settings(server={"tls": {"cert_file": pair, "key_file": pair}}))
    grid.ending.callback(south.close)
    south.load(job(1, MARCH, 2))
    grid.link(north, "south", south, ca_file=str(north.write(authority.cert_pem.bytes())), follow="summaries")
    assert cpu_hours(north) == {"local": 2}
    assert north.rows("peers", "sync")[0]["days_received"] == 1

    grid.peer(north, "south", ca_file=str(north.write(trustme.CA().cert_pem.bytes())))
    assert north.rows("usage", status=1)[0]["missing"] == ["south"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda part: part.ClearField("answers"),
        lambda part: [series.days.append(-1) for given in part.answers for series in given.spending],
        lambda part: [row.keys.pop() for given in part.answers for row in given.totals],
        lambda part: [setattr(each, "last_day", 2**31 - 1) for each in part.catalogue.grants],
        lambda part: part.catalogue.sites[0].categories[0].normalised.update({"X": "1e999999999"}),
    ],
)
def test_an_answer_that_makes_no_sense_counts_as_none(grid, monkeypatch, spoil):
    north, south = (
        grid.centre(name, job(1, MARCH, 1), grants=[grant("g", 9)]) for name in ("north", "south")
    )
    grid.link(north, "south", south)
    own_part = gathering._local_part

    def spoiled(books, *rest):
        part = own_part(books, *rest)
        if books is south.books:
            spoil(part)
        return part

    monkeypatch.setattr(gathering, "_local_part", spoiled)
    [row] = north.rows(*AT, program="idracct", status=1)
    assert (row["used_hours"], row["missing"]) == (1, ["south"])


def test_bad_requests_are_refused_and_a_bad_cursor_only_starts_over(grid):
    south = grid.centre("south", job(1, MARCH, 1))
    with Connection(south.serve(), "admin-secret") as connection:
        for by in (["site"], ["user", "user"], ["password"]):
            with pytest.raises(InputError, match="cannot group by"):
                connection.call(wire.GetPartsRequest(questions=[{"by": by}]), wire.GetPartsResponse)
        with pytest.raises(InputError, match="before 1970"):
            list(connection.stream(wire.FollowChangesRequest(held=[{"day": -1}]), wire.FollowChangesResponse))
        for cursor in (b"\xff", b"7", b'[1,"",99,0,0,0]', b'[1,"",0,0,"x",1e99]'):
            changes = connection.stream(wire.FollowChangesRequest(cursor=cursor), wire.FollowChangesResponse)
            assert [each.WhichOneof("change") for each in changes] == ["start", "piece", "end"]


def test_the_doctor_names_the_peer_that_does_not_answer(grid):
    north = grid.centre("north")
    grid.link(north, "south", grid.centre("south"))
    grid.peer(north, "west", address=grid.dead_address(), token_file=str(north.write("a token")))
    findings = [row for row in north.rows("doctor", status=1) if row["subject"] == "peers"]
    assert [(row["status"], row["detail"].split()[0]) for row in findings] == [
        ("ok", "south"),
        ("fault", "west:"),
    ]
