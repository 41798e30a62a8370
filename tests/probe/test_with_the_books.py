"""The probe against Gridtally's own gRPC service."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner

from gridtally.api.server import Server
from gridtally.app.startup import open_service
from gridtally_probe.cli import main
from tests.probe.rig import Schedd
from tests.settings import Settings


@pytest.fixture
def schedd(tmp_path):
    service = open_service(tmp_path, Settings())
    server = Server(service, "127.0.0.1:0", "secret")
    server.start()
    (tmp_path / "token").write_text("secret\n")
    yield Schedd(tmp_path, server={"address": server.address, "token_file": str(tmp_path / "token")})
    server.stop(0)
    service.close()


def test_reconcile_names_the_missing_and_different_jobs_and_sends_them_again(schedd):
    def run(*arguments):
        result = CliRunner().invoke(main, [*arguments, "--settings", str(schedd.settings)])
        return result.exit_code, json.loads(result.stdout)

    def reconcile(*flags, day="2023-11-14"):
        status, rows = run("reconcile", "--from", day, "--to", day, "--output", "json", *flags)
        return status, {row["job_id"]: row["kind"] for row in rows}

    schedd.finish(5)
    subprocess.run(schedd.command("run", "--once"), check=True)
    [status] = run("status", "--output", "json")[1]
    assert (status["running"], status["waiting_batches"]) == (False, 0)
    assert status["last_heartbeat"]

    schedd.finish(1)
    schedd.history.write_text(
        schedd.history.read_text().replace("CpusProvisioned = 2", "CpusProvisioned = 4", 1)
    )
    assert reconcile(day="2023-11-13") == (0, {})
    assert reconcile() == (1, {"1.0": "different", "6.0": "missing"})
    assert reconcile("--resend") == (0, {"1.0": "different", "6.0": "missing"})
    assert reconcile() == (0, {})


def test_tables_show_times_as_dates(schedd):
    def lines(*arguments):
        return CliRunner().invoke(main, [*arguments, "--settings", str(schedd.settings)]).stdout.splitlines()

    schedd.finish(1)
    subprocess.run(schedd.command("run", "--once"), check=True)
    header, *items = lines("status")
    assert all(item[header.index("VALUE")] != " " for item in items if item != "problems")

    later = re.sub(
        r"CompletionDate = (\d+)",
        lambda end: f"CompletionDate = {int(end[1]) + 5}",
        schedd.history.read_text(),
    )
    schedd.history.write_text(later.replace("WallClockTime = 60", "WallClockTime = 65"))
    _, row = lines("reconcile", "--from", "2023-11-14", "--to", "2023-11-15")
    assert re.search(r"^1.0 +2023-11-\S+ +different +end 2023-11-\S+ in the books, 2023-11-", row)
