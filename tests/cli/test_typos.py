"""What is mistyped on the command line is never taken for an answer."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.api.rig import token
from tests.centre import grant, job, site
from tests.exchange.feeds.scenes import condor_job

WINDOW = "--from 2026-01-01 --to 2026-01-31 --reason outage --dry-run"
FILTERING = [
    *("usage", "jobs", "alerts", "statement", "invoice 2026-01", "grant list", "campaign status"),
    *("export csv", "export apel-sync", f"refund {WINDOW}", "token create --role peer"),
]


@pytest.fixture
def north(embedded):
    embedded.apply(site(grants=[grant("g", 100)]))
    embedded.load(job(1, "2026-01-05T00:00", 2), job(2, "2026-01-05T00:00", 3, account="ungranted"))
    return embedded


@pytest.mark.parametrize("command", FILTERING)
def test_a_mistyped_project_is_named_with_the_likely_one(north, command):
    wrong = north.run(*command.split(), "--project", "astor")
    assert "Warning: there is no project astor; did you mean astro?\n" in wrong.stderr
    assert "no project" not in north.run(*command.split(), "--project", "ungranted").stderr


def test_each_unknown_name_is_told_and_the_figures_stand(north):
    north.serve()
    filters = (
        "--project astor --project astro --project zzz --category cpu --category GPX --site north --site nort"
    )
    result = north.run("usage", *filters.split(), "--output", "json")

    assert json.loads(result.stdout) == [{"runs": 1, "cpu_seconds": 7200, "gpu_seconds": 0}]
    assert result.stderr.splitlines() == [
        "Warning: there is no project astor; did you mean astro?",
        "Warning: there is no project zzz",
        "Warning: there is no category GPX; there are CPU, STORAGE, GPU",
        "Warning: no site nort has reported usage; did you mean north?",
    ]


def test_a_site_that_only_a_probe_has_reported_is_no_typo(embedded):
    record = condor_job(9, ("2026-01-02T00:00", 1, 1, 0))
    embedded.send(records=[record])

    assert embedded.run("usage", "--site", record.site).stderr == ""


def test_fairshare_suggests_too_and_a_user_learns_no_other_projects_name(north):
    assert "did you mean astro?" in north.run("fairshare", "--project", "astor", status=1).stderr
    north.load(job(3, "2026-01-05T00:00", 1, user="bo", account="secret"))
    env = {"GRIDTALLY_TOKEN": token(north, "user", "--login", "ann")}
    north.serve()

    assert "secret" not in north.run("usage", "--project", "secre", env=env, status=1).output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("balence", "did you mean balance?"),
        ("serve --listen foo", "an address is HOST:PORT"),
        ("serve --listen 127.0.0.1:70000", "an address is HOST:PORT"),
        ("serve --local foo", "an address is HOST:PORT"),
        ("serve --local example.org:1", "is not a loopback address"),
        ("refund --from x --to 2026-01-01 --reason r", "'x' is not a date"),
        ("refund --job 1 --percent 200 --reason r", "100"),
        ("campaign create a/b --project astro --events 1 --work-per-event 1", "is not 1 to 64 letters"),
        ("campaign create a --project astro --events 0 --work-per-event 1", "not a whole number from 1"),
        ("elastic --seconds 1 --power 0 --work-per-event 1", "must be above 0"),
        ("export gratia --url foo", "a collector's URL has the form"),
        ("export apel-jobs --ssm=", "--file, --ssm and --url-file must not be empty"),
        ("export csv --file=", "--file, --ssm and --url-file must not be empty"),
        ("usage --server foo", "should be HOST:PORT, not 'foo'"),
        ("dashboards install foo", "is not a URL"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_why(embedded, arguments, cause):
    assert cause in embedded.run(*arguments.split(), status=2).stderr


def test_a_file_for_another_command_is_sent_there(embedded):
    for text, suffix, command in (
        ("site: north\n", ".yaml", "gridtally apply"),
        ("project,category,hours\nastro,CPU,1\n", ".csv", "gridtally grant import"),
    ):
        assert command in embedded.run("import", embedded.write(text, suffix), status=1).stderr


def test_the_help_cuts_no_sentence_short(embedded):
    for group in ((), ("peers",)):
        assert "..." not in embedded.run(*group, "--help").stdout.partition("Options:")[2]


def test_a_person_is_told_once_that_a_mistyped_home_is_new(tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "gridtally", "--home", tmp_path / "hoem", "balance"]
    for _ in range(2):
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.write(terminal, b"end")
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert shown.count(b"Starting new, empty books in " + bytes(tmp_path / "hoem")) == 1
