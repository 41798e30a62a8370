"""Whatever happens to the workers, the streamed books end up as the embedded mode's."""

import contextlib
import random
import signal
import subprocess
import sys
from datetime import UTC
from pathlib import Path

import pytest
from opensearchpy import OpenSearch

from gridtally.app.startup import open_books
from gridtally.bank.site_files.service import apply_site
from gridtally.ledger.alerts import ALERT
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.ledger.intake.stages import take_in
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import all_runs
from gridtally.settings.servers import KafkaSettings
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.stores.sqlite.store import SqliteStore
from gridtally.streams import stages
from gridtally.streams.group import assignments, lag
from gridtally.streams.topics import ensure_topics, publish
from gridtally_probe.batching import ReadCounts, pack_batches, records_in
from gridtally_probe.files import read_file
from gridtally_probe.kafka import KafkaSender
from gridtally_probe.reading import ReadOptions
from gridtally_probe.wire.admin_pb2 import ApplySiteRequest
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch
from tests.servers import read_topic, wait_for

pytestmark = pytest.mark.servers

SITE = b"""
site: north
timezone: UTC
categories: {CPU: {unit: h.cpu}}
rules: [{name: all, charge: {CPU: {cores: 1}}}]
projects: {p0: {}, p1: {}, p2: {}}
grants:
  - {id: g0, project: p0, category: CPU, hours: 1000, from: 2024-01-01, to: 2024-12-31}
  - {id: g1, project: p1, category: CPU, hours: 12000, from: 2024-01-01, to: 2024-12-31}
alerts: {thresholds: [50, 100]}
"""
COLUMNS = "JobID|JobIDRaw|Cluster|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|NNodes|AllocCPUS"


class Centre:
    """The same usage goes to Kafka and straight into SQLite."""

    def __init__(self, folder, bootstrap, url, prefix):
        self.folder, self.url = folder, url
        self.kafka = KafkaSettings(bootstrap=bootstrap, prefix=prefix, partitions=2)
        self.streamed = open_books(OpenSearchStore(url, prefix=prefix))
        self.embedded = open_books(SqliteStore(folder / "books.sqlite"))
        self.workers = []
        self.jobs = 0
        self.log = folder / "workers.log"
        self.working_folder = folder / "empty"
        self.working_folder.mkdir()
        wait_for(lambda: ensure_topics(self.kafka) or lag(self.kafka))
        for books in (self.streamed, self.embedded):
            request = ApplySiteRequest(file={"name": "site.yaml", "content": SITE})
            apply_site(RequestContext(books, Caller("olga", "operator"), print), request)

    def start_worker(self, fault="none"):
        script = Path(__file__).with_name("worker_process.py")
        command = [sys.executable, script, self.kafka.bootstrap, self.url, self.kafka.prefix, fault]
        with self.log.open("a") as log:
            self.workers.append(subprocess.Popen(command, cwd=self.working_folder, stderr=log))
        return self.workers[-1]

    def batch(self, jobs):
        rows = [COLUMNS]
        for job in range(self.jobs + 1, self.jobs + jobs + 1):
            draw = random.Random(job)
            start, seconds = 1_710_000_000 + draw.randrange(5 * 86_400), draw.randrange(30_000)
            who = f"c|u{job % 7}|p{job % 3}|cpu|COMPLETED"
            rows.append(
                f"{job}|{job}|{who}|{start}|{start}|{start + seconds}|{seconds}|1|{draw.randint(1, 16)}"
            )
        self.jobs += jobs
        (self.folder / "jobs.sacct").write_text("\n".join(rows) + "\n")
        (batch,) = pack_batches(
            read_file(str(self.folder / "jobs.sacct"), ReadOptions("north", UTC)), ReadCounts()
        )
        take_in(self.embedded, batch)
        return batch.SerializeToString()

    def send(self, messages, jobs_each=50):
        publish(self.kafka, "usage", [self.batch(jobs_each) for _ in range(messages)])

    def check(self):
        wait_for(lambda: not any(lag(self.kafka).values()), what=f"the workers of {self.log}")
        runs, totals, alerts = figures(self.embedded)
        assert len(runs) == self.jobs
        assert figures(self.streamed) == (runs, totals, alerts)
        return alerts

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.embedded.store.close()
        self.streamed.store.close()


def figures(books):
    alerts = [Alert.FromString(doc.body) for doc in books.store.scan(ALERT)]
    return (
        list(all_runs(books.store, Scope())),
        books.store.totals(Scope(), ["project", "user", "category", "day"]),
        sorted((alert.project, alert.threshold, alert.id) for alert in alerts),
    )


@pytest.fixture
def centre(tmp_path, kafka, opensearch, prefix):
    with contextlib.closing(Centre(tmp_path, kafka, opensearch, prefix)) as centre:
        yield centre


def test_a_worker_killed_during_a_load_loses_no_job_and_doubles_no_alert(centre):
    doomed = centre.start_worker("killed after an alert")
    centre.send(15)
    assert doomed.wait(120) == -signal.SIGKILL
    assert lag(centre.kafka)["charges"] > 0
    centre.start_worker()
    centre.send(15)
    alerts = centre.check()
    assert [alert[:2] for alert in alerts] == [("p0", 50), ("p0", 100), ("p1", 50), ("p1", 100)]


def test_a_backfill_that_is_killed_before_its_totals_is_finished_by_the_next_worker(centre):
    centre.send(3, jobs_each=stages.BACKFILL_RECORDS)
    assert centre.start_worker("killed before the totals").wait(120) == -signal.SIGKILL
    assert figures(centre.streamed)[0]
    assert lag(centre.kafka)["charges"] == len(read_topic(centre.kafka, "charges"))
    centre.start_worker()
    centre.check()


def test_two_workers_share_the_partitions_and_one_carries_on_alone(centre):
    first, _ = centre.start_worker(), centre.start_worker()
    one, other = wait_for(lambda: len(workers := assignments(centre.kafka)) == 2 and workers).values()
    assert (len(one), len(other), len({*one, *other})) == (2, 2, 4)
    centre.send(8)
    centre.check()
    # The site's topic is new, and has its first messages before the workers know of it.
    probe = KafkaSender(centre.kafka.access(), centre.kafka.prefix, site="north")
    probe.send(UsageBatch.FromString(centre.batch(50)) for _ in range(8))
    centre.check()
    centre.send(8)
    first.terminate()
    centre.send(8)
    assert first.wait(60) == 0
    centre.check()
    assert list(centre.working_folder.iterdir()) == []


def test_undecodable_messages_are_set_aside_and_block_nothing(centre):
    later = UsageBatch(format_version=99).SerializeToString()
    publish(centre.kafka, "usage", [b"\xff not protobuf", b"", None, later])
    publish(centre.kafka, "charges", [b"\xff nor this"])
    centre.send(8)
    centre.start_worker()
    centre.check()
    rejects = [Reject.FromString(value) for value in read_topic(centre.kafka, "rejects")]
    assert sorted(reject.content for reject in rejects) == [
        b"",
        b"",
        later,
        b"\xff nor this",
        b"\xff not protobuf",
    ]
    assert all(reject.place.startswith(f"{centre.kafka.prefix}.") for reject in rejects)
    assert {stored.reject.content for stored in open_rejects(centre.streamed)} == {
        reject.content for reject in rejects
    }


def test_refused_writes_are_tried_again_and_do_not_hold_up_a_stop(centre):
    def refuse(refused):
        settings = {"index.blocks.write": refused}
        with contextlib.closing(OpenSearch(centre.url)) as client:
            client.indices.put_settings(index=f"{centre.kafka.prefix}*", body=settings)

    stopped = centre.start_worker()
    centre.send(1)
    centre.check()
    refuse(True)
    centre.send(4)
    wait_for(lambda: "trying again" in centre.log.read_text())
    stopped.terminate()
    assert stopped.wait(60) == 0
    centre.log.write_text("")
    patient = centre.start_worker()
    wait_for(lambda: centre.log.read_text().count("trying again") >= 2)
    assert lag(centre.kafka)["charges"] >= 4
    refuse(False)
    centre.check()
    assert patient.poll() is None


def test_a_bug_stops_the_worker_and_acknowledges_nothing(centre):
    centre.send(4)
    assert centre.start_worker("bug").wait(120) == 1
    assert "ZeroDivisionError: a bug" in centre.log.read_text()
    assert lag(centre.kafka)["charges"] == len(read_topic(centre.kafka, "charges")) > 0


def test_a_message_that_faust_drops_is_fetched_again(centre):
    centre.send(12)
    worker = centre.start_worker("drops a message")
    centre.check()
    assert "dropped messages before" in centre.log.read_text()
    assert worker.poll() is None


def test_charges_that_fit_no_message_go_in_parts_unless_they_are_an_imports(centre, monkeypatch):
    raw = centre.batch(50)
    limit = len(raw) // 3
    monkeypatch.setattr(stages, "MAX_MESSAGE_BYTES", limit)
    imported = raw + UsageBatch(import_id=7, number=1).SerializeToString()
    for value in (raw, imported):
        message = stages.ReceivedMessage(value, "offset 7")
        assert stages.check_messages(centre.streamed, centre.kafka, [message]).messages == 1
    batches = list(map(UsageBatch.FromString, read_topic(centre.kafka, "charges")))
    parts = [batch for batch in batches if not batch.import_id]
    assert max(part.ByteSize() for part in parts) <= limit
    assert sorted(int(record.job_id) for part in parts for record in records_in(part)) == list(range(1, 51))
    [whole] = [batch for batch in batches if batch.import_id]
    [reject] = whole.rejects
    assert (reject.place, UsageBatch.FromString(reject.content)) == (
        "offset 7",
        UsageBatch.FromString(imported),
    )
    assert records_in(whole) == []
