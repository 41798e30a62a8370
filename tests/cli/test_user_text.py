"""What users typed stays plain text in a report."""

from tests.centre import at
from tests.ledger.records import record

START = at("2026-03-10T08:00")


def test_users_text_neither_runs_in_a_spreadsheet_nor_steers_a_terminal(embedded):
    embedded.send(records=[record(1, START, 3600, user="=cmd()", account="\x1b[2J", name="@SUM(A1)")])

    assert "'=cmd(),\\x1b[2J" in embedded.run("usage", "--by", "user,project", "--output", "csv").stdout
    assert ",'@SUM(A1)," in embedded.run("jobs", "--output", "csv").stdout
    assert ",-1.0," in embedded.run("balance", "--output", "csv").stdout
    for command in (["jobs"], ["explain", 1], ["balance"]):
        assert "\\x1b[2J" in embedded.run(*command).stdout
