"""What `stack up` says of a home's embedded books, with a plain server in place of the stack."""

import pytest

from gridtally.stack import control
from tests.centre import job, site


@pytest.mark.parametrize(
    "fill",
    [lambda centre: centre.apply(site()), lambda centre: centre.load(job(1, "2026-01-05T00:00", 2))],
    ids=["site file", "job"],
)
def test_up_advises_a_restore_only_while_the_stacks_books_are_empty(embedded, monkeypatch, fill):
    monkeypatch.setattr(control, "up", lambda *_: None)
    monkeypatch.setattr(control, "status", lambda _: [])
    (embedded.home / "stack").mkdir()
    (embedded.home / "stack/address").write_text(embedded.serve())
    (embedded.home / "admin.token").write_text(embedded.env["GRIDTALLY_TOKEN"])

    assert "gridtally restore" in embedded.run("stack", "up").stderr
    fill(embedded)
    assert not embedded.run("stack", "up").stderr
