"""A command must use the right one of a home's two books. A plain server stands in for the stack."""

import os
import socket

import pytest

from gridtally.operations.stack import control
from gridtally_probe.errors import GridtallyError
from tests.centre import Centre, job, site

MARCH = "2026-03-01T00:00"
either_content = pytest.mark.parametrize(
    "fill",
    [lambda centre: centre.apply(site()), lambda centre: centre.load(job(1, MARCH, 2))],
    ids=["site file", "job"],
)


@pytest.fixture
def stack(embedded, tmp_path, monkeypatch):
    """Yields a stand-in for a running stack in the home of `embedded`."""
    stack = Centre(tmp_path / "stack")
    monkeypatch.setattr(control, "up", lambda *_: None)
    monkeypatch.setattr(control, "status", lambda _: [])
    (embedded.home / "stack").mkdir()
    (embedded.home / "stack/address").write_text(stack.serve())
    (embedded.home / "admin.token").write_text(stack.env["GRIDTALLY_TOKEN"])
    yield stack
    stack.close()


@either_content
def test_up_advises_a_restore_only_while_the_stacks_books_are_empty(embedded, stack, fill):
    assert "gridtally restore" in embedded.run("stack", "up").stderr
    fill(embedded)
    assert not embedded.run("stack", "up").stderr


@either_content
def test_nothing_lands_in_the_embedded_books_while_a_used_stack_is_down(embedded, stack, fill):
    fill(embedded)
    embedded.run("stack", "down")
    embedded.run("stack", "down")

    for refused in (embedded.apply(site(), status=1), embedded.run("usage", status=1)):
        assert "gridtally stack down --embedded" in refused.stderr

    embedded.run("stack", "down", "--embedded")
    assert embedded.rows("jobs") == embedded.rows("journal") == []


def test_an_empty_stack_gives_way_to_the_embedded_books(embedded, stack):
    embedded.run("stack", "down")
    assert embedded.load(job(1, MARCH, 2))["accepted"] == 1


def test_a_stack_that_does_not_answer_is_taken_to_hold_books(embedded, stack):
    stack.server.stop(0)
    embedded.run("stack", "down")
    assert "are in its stack" in embedded.run("usage", status=1).stderr


def test_a_failed_restart_does_not_give_way_to_the_embedded_books(embedded, stack, monkeypatch):
    def fail(installation, _, console, *__):
        control.down(installation.home, console)
        raise GridtallyError("kafka ended")

    embedded.apply(site())
    monkeypatch.setattr(control, "up", fail)
    embedded.run("stack", "up", "--workers", 2, status=1)
    assert "are in its stack" in embedded.run("usage", status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_user_who_takes_the_servers_port_is_sent_no_token(embedded, stack):
    os.seteuid(54321)
    try:
        taken = socket.create_server(("127.0.0.1", 0))
    finally:
        os.seteuid(0)
    with taken:
        (embedded.home / "stack/address").write_text(f"127.0.0.1:{taken.getsockname()[1]}")
        assert "is not running" in embedded.run("usage", status=1).stderr
        embedded.run("stack", "down")
        taken.setblocking(False)
        with pytest.raises(BlockingIOError):
            taken.accept()
