import csv
import io
import json
import subprocess
import sys
from datetime import UTC

import pytest
from click.testing import CliRunner

from gridtally_probe.cli import main
from gridtally_probe.iso_time import iso_time
from gridtally_probe.output import show
from tests.probe.rig import DATA, Schedd

ROOT = DATA.parents[1]
SACCT = DATA / "acceptance/idracct/jobs.sacct"
HEADER, *ROWS = SACCT.read_text().splitlines()


def probe(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_send_takes_standard_input_with_the_names_and_columns_given(inbox):
    flags = ["--site", "idris", "--cluster", "old", "--delimiter", ";", "--fields", HEADER.replace("|", ",")]
    text = "\n".join(ROWS[:3]).replace("|", ";") + "\n"
    result = probe("send", "-", "--server", inbox.address, *flags, input=text, env={"GRIDTALLY_TOKEN": "t"})
    assert (result.exit_code, inbox.numbers()) == (0, [1001, 1002, 1003])
    assert "Read 3: 3 sent, 0 not a run, 0 set aside" in result.stdout
    assert {(record.site, record.cluster) for record in inbox.records()} == {("idris", "old")}
    assert inbox.metadata[0]["authorization"] == "Bearer t"


def test_a_bad_file_or_row_fails_the_command_and_holds_up_nothing(inbox, tmp_path):
    (tmp_path / "a-letter").write_text("Dear colleague,\n")
    (tmp_path / "jobs").write_text(f"{HEADER}\n{ROWS[0].replace('|77057|', '|soon|')}\n{ROWS[1]}\n")
    result = probe("send", tmp_path, "--server", inbox.address)
    assert (result.exit_code, inbox.numbers(), len(inbox.batches[0].rejects)) == (1, [1002], 1)
    assert "a-letter: the format is not recognised" in result.stderr
    assert "Read 2: 1 sent, 0 not a run, 1 set aside" in result.stdout


def test_exit_statuses(inbox):
    assert probe("send", SACCT).exit_code == 2
    assert probe("send", SACCT, "--server", "foo").exit_code == 2
    assert probe("send", SACCT, "--server", inbox.address, "--timezone", "Mars").exit_code == 2
    assert probe("reconcile", "--from", "2026-02-01", "--to", "2026-01-01").exit_code == 2
    inbox.fault = lambda batch: "UNAVAILABLE"
    result = probe("send", SACCT, "--server", inbox.address)
    assert (result.exit_code, result.stdout) == (1, "")
    assert inbox.address in result.stderr


def test_check_names_what_to_mend_and_creates_nothing(inbox, tmp_path):
    (tmp_path / "token").write_text("t\n")
    (tmp_path / "token").chmod(0o644)
    schedd = Schedd(tmp_path, server={"address": inbox.address, "token_file": str(tmp_path / "token")})
    inbox.fault = lambda batch: "UNAUTHENTICATED"
    result = probe("check", "--settings", schedd.settings, "--output", "json")
    remedies = {row["subject"]: row["remedy"] for row in json.loads(result.stdout) if not row["ok"]}
    assert result.exit_code == 1
    assert "gridtally token create" in remedies["server"]
    assert "chmod" in remedies["secrets"]
    assert not (tmp_path / "spool").exists()


def test_users_text_stays_text(capsys):
    show([{"job": "=1+1\x1b[2J"}], ["job"], "csv")
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [["job"], [r"'=1+1\x1b[2J"]]


def test_the_command_loads_no_client_until_it_needs_one():
    code = (
        "import sys, gridtally_probe.cli; print({'grpc', 'confluent_kafka', 'gridtally'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.servers  # it needs a package index
def test_the_wheel_installs_alone_and_sends(inbox, tmp_path):
    def run(*command):
        return subprocess.run(command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True).stdout

    uv = (sys.executable, "-m", "uv", "--native-tls", "--quiet")
    run(*uv, "build", "--wheel", "--python", sys.executable, "--out-dir", "dist", ROOT / "probes")
    run(*uv, "venv", "--python", sys.executable, "alone")
    run(*uv, "pip", "install", "--python", "alone", *tmp_path.glob("dist/gridtally_probe-*.whl"))
    installed = " ".join(path.name for path in tmp_path.glob("alone/lib/*/site-packages/*"))
    assert not any(name in installed for name in ("faust", "opensearch", "pydantic", "gridtally-"))
    run(tmp_path / "alone/bin/gridtally-probe", "send", SACCT, "--server", inbox.address)
    assert len(inbox.records()) == len(ROWS)


def test_a_time_that_is_no_date_stays_a_number():
    assert [iso_time(seconds, UTC) for seconds in (0, 60, 2**62)] == [
        None,
        "1970-01-01T00:01:00+00:00",
        str(2**62),
    ]


def test_without_settings_it_says_how_to_name_them(tmp_path, monkeypatch):
    for module in ("cli", "settings"):
        monkeypatch.setattr(f"gridtally_probe.{module}.DEFAULT_PATH", str(tmp_path / "probe.yaml"))
    assert "--settings" in probe("check", env={"GRIDTALLY_PROBE_SETTINGS": None}).stderr
    assert "--settings" not in probe("check", "--settings", tmp_path / "other.yaml").stderr


def test_a_table_has_no_negative_zero(capsys):
    show([{"left": -0.001}, {"left": -0.01}], ["left"], "table")
    assert capsys.readouterr().out.split() == ["LEFT", "0.00", "-0.01"]
