"""An operator asks what is wrong, mends it as told, and asks again."""

import json
import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
import yaml
from click.testing import CliRunner

from gridtally.app.main import main
from gridtally.exchange.feeds.service import ssm
from gridtally.ledger.progress import RepricingCursor, read_cursor, write_cursor
from gridtally.ledger.store import SOURCE, Doc
from gridtally.operations.doctor import rules
from gridtally.operations.doctor.rules import Partition
from gridtally.operations.doctor.service import examination, files
from gridtally.operations.stack.processes import free_ports
from gridtally_probe import __version__
from gridtally_probe.errors import UnavailableError
from tests.api.rig import token
from tests.centre import grant, job, set_clock, site
from tests.exchange.feeds.receivers import Auditor
from tests.exchange.feeds.scenes import receiver, set_feeds
from tests.exchange.feeds.test_serving import round_at
from tests.operations.upgrades.released import put_books


def examined(*options, env=None):
    """Returns the findings, after checking the exit status and that each problem has a remedy."""
    arguments = ["doctor", "--output", "json", *map(str, options)]
    result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
    rows = json.loads(result.stdout)
    assert result.exit_code == any(row["status"] == "fault" for row in rows)
    assert all(bool(row["remedy"]) == (row["status"] != "ok") for row in rows)
    return rows


def problems(rows, *subjects):
    """Returns the text of what is not ok, by subject. Each of the `subjects` must have been checked."""
    assert set(subjects) <= {row["subject"] for row in rows}
    texts = {}
    for row in rows:
        if row["status"] != "ok" and (not subjects or row["subject"] in subjects):
            texts[row["subject"]] = (
                f"{texts.get(row['subject'], '')}{row['status']}: {row['detail']} {row['remedy']}"
            )
    return texts


def problem(centre, subject, *options):
    return problems(examined(*options, env=centre.env), subject).get(subject)


def heartbeat(centre, cluster, age=0, **fields):
    now = int(time.time()) - age
    beat = {"site": "north", "cluster": cluster, "host": "login1", "probe_version": __version__}
    centre.send(heartbeat=beat | {"sent_time": now, "complete_until": now, "interval_seconds": 600} | fields)


def test_new_books_are_mended_step_by_step(centre):
    centre.load(
        job(1, "2026-01-05T00:00", 1), job(2, "2026-01-05T00:00", 1).replace("cpu=1", "cpu=x"), status=1
    )
    subjects = ("site files", "set aside", "backup", "prices", "books")
    assert problems(examined(env=centre.env), *subjects).keys() == {"site files", "set aside", "backup"}

    centre.apply(site())
    centre.run("rejects", "dismiss", "--all", "--reason", "a test")
    centre.run("backup", centre.folder / "books.zip")
    assert problems(examined(env=centre.env), *subjects) == {}
    assert "0 faults" in centre.run("doctor").stdout

    set_clock(time.time() + 8 * 86_400)
    assert problem(centre, "backup").startswith("fault: the last is 8.0 days old")
    assert not problem(centre, "backup", "--backup-days", 9)
    assert "-> Run `gridtally backup FILE`" in centre.run("doctor", status=1).stdout
    centre.run("backup", centre.folder / "books.zip")
    assert not problem(centre, "backup")
    write_cursor(centre.books.store, RepricingCursor(0), read_cursor(centre.books.store)[1])
    assert "gridtally sweep" in problem(centre, "prices")


def test_probes_that_are_silent_old_troubled_or_ahead(embedded):
    heartbeat(embedded, "alpha")
    assert not {"sources", "clock", "probe version"} & problems(examined(env=embedded.env)).keys()

    heartbeat(embedded, "beta", age=7200, probe_version="0.0.1")
    heartbeat(embedded, "gamma", age=-900, problems=["PrivateData has jobs"])
    texts = problems(examined(env=embedded.env))
    assert texts["sources"].startswith("fault: source north/beta is stale, silent")
    assert "warning: north/gamma on login1 reports PrivateData has jobs" in texts["sources"]
    assert "north/beta is 0.0.1" in texts["probe version"]
    assert texts["clock"].startswith("fault: the clock of the probe of north/gamma")
    embedded.run("sources", "retire", "north/beta", "--reason", "scrapped")
    assert "beta" not in str(problems(examined(env=embedded.env)))


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def test_secrets_and_certificates(embedded, public_folder):
    secret, certificate = public_folder / "url", public_folder / "cert.pem"
    set_feeds(
        embedded, send={"osg": {"format": "gratia", "url_file": str(secret), "cert_file": str(certificate)}}
    )
    assert "Correct `feeds.send.osg.url_file`" in problem(embedded, "secrets")
    secret.write_text("https://example.org/hush")
    secret.chmod(0o644)
    assert f"chmod o= {secret}" in problem(embedded, "secrets")
    secret.chmod(0o640)
    assert not problem(embedded, "secrets")

    certificate.write_text("nonsense")
    assert "not a PEM certificate" in problem(embedded, "certificates")
    for days, verdict in ((-1, "fault"), (5, "warning"), (50, None)):
        issued = trustme.CA().issue_cert("a.example.org", not_after=datetime.now(UTC) + timedelta(days))
        issued.private_key_and_cert_chain_pem.write_to_path(certificate)
        text = problem(embedded, "certificates")
        assert (text and text.partition(":")[0]) == verdict


def test_an_open_token_and_a_full_disk(public_folder, monkeypatch):
    (public_folder / "admin.token").write_text("secret")
    monkeypatch.setattr(files, "LOW_DISK_BYTES", 2**62)
    assert problems(examined("--home", public_folder)).keys() == {"secrets", "disk", "books"}
    assert (public_folder / "admin.token").stat().st_mode & 0o004


def test_feeds_that_fail_stall_or_differ(embedded, tmp_path, monkeypatch):
    target = {"format": "apel-jobs", "folder": str(tmp_path / "outgoing")}
    set_feeds(embedded, send={"grid": target})
    embedded.load(job(1, "2026-01-05T00:00", 1))
    assert "never run" in problem(embedded, "feeds")
    assert "No such file" in problem(embedded, "SSM folder")
    (tmp_path / "outgoing").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(ssm, "folder_fault", lambda folder: "SSM could not take messages. Run chmod")
        assert problem(embedded, "SSM folder").endswith("could not take messages Run chmod.")
    with monkeypatch.context() as patch, pytest.raises(UnavailableError):  # noqa: PT012
        patch.setattr(ssm, "add_to_queue", lambda *_: os.stat("/no/room"))  # noqa: PTH116
        round_at(embedded, "2026-01-10T00:00", **target)
    assert "grid failed: /no/room" in problem(embedded, "feeds")
    round_at(embedded, "2026-01-10T01:00", **target)
    assert "grid is overdue" in problem(embedded, "feeds")
    round_at(embedded, f"{datetime.now(UTC):%Y-%m-%dT%H:%M}", **target)
    assert problems(examined(env=embedded.env), "feeds", "SSM folder") == {}

    os.utime(next((tmp_path / "outgoing").glob("*/*")), (0, time.time() - 3 * 86_400))
    assert "a message has waited 3 days" in problem(embedded, "SSM folder")
    with receiver(Auditor()) as url:
        embedded.run("export", "auditor", "--url", url)
        embedded.run("void", "--job", 1, "--reason", "a test")
        embedded.run("export", "auditor", "--url", url)
    assert "feeds differences" in problem(embedded, "feeds")


def test_a_feed_that_meets_a_bug_is_not_on_time(embedded, tmp_path, monkeypatch):
    target = {"format": "apel-jobs", "folder": str(tmp_path), "since": "2026-01-01"}
    set_feeds(embedded, send={"grid": target})
    embedded.load(job(1, "2026-01-05T00:00", 1))
    monkeypatch.setattr(ssm, "add_to_queue", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        round_at(embedded, f"{datetime.now(UTC):%Y-%m-%dT%H:%M}", **target)
    assert problem(embedded, "feeds").startswith("fault: grid failed")


def test_records_that_were_lately_lost(embedded):
    def gap(days_ago):
        end = int(time.time()) - days_ago * 86_400
        return {"start_time": end - 60, "end_time": end, "cause": "the history was rotated"}

    heartbeat(embedded, "alpha", gaps=[gap(90)])
    assert not problem(embedded, "sources")
    heartbeat(embedded, "alpha", gaps=[gap(1)])
    assert "the history was rotated" in problem(embedded, "sources")


def test_alerts_that_nobody_has_been_sent(embedded):
    embedded.apply(site(grants=[grant("small", 1)]))
    embedded.load(job(1, "2026-01-05T00:00", 2))
    email = {"from": "books@example.org", "operators": ["ops@example.org"]}
    (embedded.home / "settings.yaml").write_text(yaml.safe_dump({"notifications": {"email": email}}))
    assert not problem(embedded, "alerts")
    set_clock(time.time() + 7200)
    assert "gridtally notifications list" in problem(embedded, "alerts")


def test_a_damaged_document_is_a_finding(embedded):
    embedded.books.store.put(SOURCE, [Doc("north/alpha", b"\xff")])
    assert problem(embedded, "books").startswith("fault: the check failed with DecodeError")


def test_it_creates_and_upgrades_nothing(tmp_path):
    assert problems(examined("--home", tmp_path / "typo")).keys() == {"home", "books"}
    assert not (tmp_path / "typo").exists()

    home = put_books(tmp_path / "old")
    before = (home / "books.sqlite").read_bytes()
    assert "they have format 1" in problems(examined("--home", home))["books"]
    assert {path.name: path.read_bytes() for path in home.iterdir()} == {"books.sqlite": before}

    (home / "books.sqlite").write_bytes(b"rubbish" * 1000)
    assert "gridtally restore" in problems(examined("--home", home))["books"]
    (home / "stack").mkdir()
    (home / "stack/in-use").touch()
    assert "gridtally stack up" in problems(examined("--home", home))["server"]
    (home / "settings.yaml").write_text("kafak: {}")
    assert "kafak" in problems(examined("--home", home))["settings"]


def test_a_server_that_is_fine_skewed_closed_to_us_or_down(embedded, monkeypatch):
    embedded.serve()
    assert problems(examined(env=embedded.env), "server", "clock", "books") == {}
    monkeypatch.setattr(examination, "time", SimpleNamespace(time=lambda: time.time() - 3600))
    monkeypatch.setattr(examination, "__version__", "0.0.1")
    texts = problems(examined(env=embedded.env))
    assert "s behind ours" in texts["clock"]
    assert texts["server"].startswith("warning: the server is 0.0.1")

    auditor = {"GRIDTALLY_TOKEN": token(embedded, "auditor")}
    assert "needs the role operator" in problems(examined(env=embedded.env | auditor))["server"]
    down = {"GRIDTALLY_SERVER": f"127.0.0.1:{free_ports([0])[0]}"}
    assert "is unavailable" in problems(examined(env=embedded.env | down))["server"]


@pytest.mark.parametrize(
    ("partition", "minimum", "brokers", "status"),
    [
        ((True, 3, 3), 2, 3, "ok"),
        ((True, 3, 2), 2, 2, "warning"),
        ((True, 3, 1), 2, 1, "fault"),
        ((False, 3, 2), 2, 3, "fault"),
        ((True, 1, 1), 1, 3, "warning"),
        ((True, 3, 3), 1, 3, "warning"),
    ],
)
def test_replicas_on_several_brokers(partition, minimum, brokers, status):
    partitions = [Partition(True, partition[1], partition[1]), Partition(*partition)]
    assert rules.replication_finding("usage", partitions, minimum, brokers).status == status


def test_the_workers_positions_need_replicas_too():
    statuses = [rules.offsets_finding(copies, brokers=3).status for copies in (3, 1, 0)]
    assert statuses == ["ok", "warning", "unchecked"]


def test_versions_limits_and_a_slow_answer():
    versions = [("Slurm", "24.11.5"), ("Slurm", "21.08.8"), ("Kafka", "3.7-IV4"), ("OpenSearch", "2.19.1")]
    versions += [("OpenSearch", "3.0.0"), ("OpenSearch", "3.6.0")]
    assert [rules.version_finding(*version).status for version in versions] == ["ok", *["warning"] * 5]
    assert rules.enforcement_finding("associations,limits,safe").status == "ok"
    assert rules.enforcement_finding("associations,limits").status == "warning"
    assert rules.clock_finding("a server", 100, 190, asked=99, answered=200).status == "ok"
    assert "100 s ahead of" in rules.clock_finding("a server", 200, 201, asked=99, answered=101).detail


@pytest.mark.servers
def test_a_real_slurm(embedded, slurm_lab):
    slurm = {"bin_directory": str(slurm_lab.bin_directory())}
    probe = embedded.write(yaml.safe_dump({"site": "north", "cluster": "jz", "slurm": slurm}))
    subjects = ("jz slurmdbd", "jz job storage", "Slurm version", "sources")
    assert problems(examined("--probe-settings", probe, env=embedded.env), *subjects).keys() == {"sources"}
    heartbeat(embedded, "jz")
    with slurm_lab.configured(AccountingStorageEnforce="nojobs"):
        texts = problems(examined("--probe-settings", probe, env=embedded.env), *subjects, "Slurm limits")
    assert texts.keys() == {"jz job storage", "Slurm limits"}


def test_a_scheduler_that_does_not_answer_stops_no_other_check(embedded, tmp_path):
    probes = [
        embedded.write(
            yaml.safe_dump({"site": "north", "cluster": name, name: {"bin_directory": str(tmp_path)}})
        )
        for name in ("slurm", "htcondor")
    ]
    options = [word for path in (*probes, tmp_path / "missing.yaml") for word in ("--probe-settings", path)]
    texts = problems(examined(*options, env=embedded.env))
    assert {"slurm slurmdbd", "probe", "sources", "backup"} <= texts.keys()
    assert "missing.yaml" in texts["probe"]
