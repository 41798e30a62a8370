"""Streaming mode behind locks: a real broker with TLS, SASL and the shipped ACLs, and OpenSearch behind TLS.

The OpenSearch build has no security plugin, so a small proxy ends TLS and checks the password.
"""

import base64
import contextlib
import http.client
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from gridtally.api.http import HttpServer, Listener
from gridtally.app.startup import open_service
from gridtally.ledger.intake.heartbeats import SNAPSHOT
from gridtally.ledger.intake.receipts import RECEIPTS
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.operations.doctor.service.kafka import check_kafka
from gridtally.operations.stack.processes import free_ports
from gridtally.settings.servers import KafkaSettings, ServerSettings
from gridtally.streams import retention, topics
from gridtally.streams.group import assignments, group_id
from gridtally.streams.worker import run_worker
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.kafka import KafkaSender
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.wire.usage_pb2 import Associations, Heartbeat, Snapshot, UsageBatch
from tests.centre import Centre, at, drop_indices, job, site
from tests.servers import Kafka, read_topic, wait_for
from tests.settings import Settings

pytestmark = pytest.mark.servers

PASSWORD = "s3cret wörd"
ACLS = Path(__file__).parents[2] / "deploy/kafka/acls.py"


@pytest.fixture(scope="module")
def broker(tmp_path_factory, authority):
    """Its plain listener stands for the administrator's way in."""
    broker = Kafka(tmp_path_factory.mktemp("broker"))
    broker.mutual_tls, broker.sasl_tls = (f"127.0.0.1:{port}" for port in free_ports([0, 0]))
    listeners = f"PLAINTEXT://{broker.address},SSL://{broker.mutual_tls},SASL_SSL://{broker.sasl_tls}"
    files = authority.issue("broker") | {"ca_file": authority.ca_file}
    pem = {key: Path(path).read_text().replace("\n", r"\n") for key, path in files.items()}
    broker.properties = {
        "listeners": f"{listeners},CONTROLLER://127.0.0.1:{broker.inner_port}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "log.initial.task.delay.ms": 0,
        "log.retention.check.interval.ms": 300,
        "log.segment.delete.delay.ms": 0,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": pem["key_file"],
        "ssl.keystore.certificate.chain": pem["cert_file"],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": pem["ca_file"],
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    with broker:
        admin, scram = AdminClient({"bootstrap.servers": broker.address}), ScramMechanism.SCRAM_SHA_512
        users = [
            UserScramCredentialUpsertion(name, ScramCredentialInfo(scram, 4096), PASSWORD.encode())
            for name in ("gridtally", "probe-north", "probe-south", "outsider")
        ]
        for done in admin.alter_user_scram_credentials(users).values():
            done.result()
        del admin
        yield broker


@pytest.fixture
def password_file(tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    return str(tmp_path / "password")


@pytest.fixture
def acls(broker, prefix, tmp_path):
    """Runs the script as Kafka's administrator."""
    settings = tmp_path / "admin.yaml"
    settings.write_text(yaml.safe_dump({"kafka": {"bootstrap": broker.address, "prefix": prefix}}))

    def acls(*arguments, status=0):
        result = CliRunner().invoke(runpy.run_path(str(ACLS))["main"], [str(settings), *arguments])
        assert result.exit_code == status, result.output
        return result.output

    return acls


@pytest.fixture
def login(unadmitted, acls):
    """Applies the ACLs, and gives the settings of any principal."""
    for _ in range(2):
        acls("--service", "User:gridtally")
        eventually(lambda: topics.ensure_topics(unadmitted("gridtally")))
        acls("--probe", "north=User:probe-north", "--probe", "south=User:probe-south")
    return unadmitted


@pytest.fixture
def unadmitted(broker, authority, prefix, password_file):
    def login(name, how="sasl"):
        keys = {"prefix": prefix, "partitions": 1, "ca_file": authority.ca_file}
        if how == "certificate":
            return KafkaSettings(bootstrap=broker.mutual_tls, **keys, **authority.issue(name))
        sasl = {"sasl_mechanism": "scram-sha-512", "sasl_user": name, "sasl_password_file": password_file}
        return KafkaSettings(bootstrap=broker.sasl_tls, **keys, **sasl)

    return login


@pytest.fixture
def guarded_opensearch(opensearch, authority, prefix, password_file):
    def proxy(environ, start):
        if (
            environ.get("HTTP_AUTHORIZATION")
            != "Basic " + base64.b64encode(f"books:{PASSWORD}".encode()).decode()
        ):
            start("401 Unauthorized", [])
            return [b"Unauthorized"]
        with contextlib.closing(http.client.HTTPConnection(opensearch.removeprefix("http://"))) as node:
            headers = {"Content-Type": environ["CONTENT_TYPE"]}
            node.request(
                environ["REQUEST_METHOD"], environ["REQUEST_URI"], environ["wsgi.input"].read(), headers
            )
            answer = node.getresponse()
            start(f"{answer.status} {answer.reason}", [("Content-Type", "application/json")])
            return [answer.read()]

    tls = authority.issue("search") | {"client_ca_file": authority.ca_file}
    server = HttpServer(Listener("search", "127.0.0.1:0", proxy), ServerSettings(tls=tls))
    server.start()
    keys = {"url": server.url, "prefix": prefix, "user": "books", "password_file": password_file}
    yield keys | {"ca_file": authority.ca_file, **authority.issue("books")}
    server.stop()
    drop_indices(opensearch, prefix)


def batch(number, site="north", user="ann", cpus=2, **more):
    start = at("2026-03-01T00:00")
    attempt = {
        "start_time": start,
        "end_time": start + 3600,
        "wall_seconds": 3600,
        "allocated": {"cpus": cpus},
    }
    record = {"site": site, "cluster": "alpha", "local_id": str(number), "job_id": str(number)}
    record |= {
        "user": user,
        "account": "astro",
        "submit_time": start,
        "finished": True,
        "attempts": [attempt],
    }
    return UsageBatch(format_version=1, records=[record | {"scheduler": "SCHEDULER_SLURM"}], **more)


def eventually(work):
    """A new ACL takes a moment to hold."""
    wait_for(lambda: work() or True, 30, passing=GridtallyError)


def send(kafka, site, *batches):
    KafkaSender(kafka.access(), kafka.prefix, site=site).send(batches)


def is_refused(kafka, topic):
    faults, producer = [], Producer(topics.client_config(kafka))
    producer.produce(f"{kafka.prefix}.{topic}", b"", on_delivery=lambda error, _: faults.append(error))
    producer.flush(60)
    return [fault and fault.code() for fault in faults] == [KafkaError.TOPIC_AUTHORIZATION_FAILED]


@contextlib.contextmanager
def with_a_worker(folder, kafka, opensearch):
    centre = Centre(folder, Settings(kafka=kafka, opensearch=opensearch))
    (centre.home / "settings.yaml").write_text(yaml.safe_dump(centre.settings.model_dump(mode="json")))
    log = folder / "worker.log"
    command = [sys.executable, "-m", "gridtally", "--home", centre.home, "worker"]
    with contextlib.closing(centre), log.open("w") as out, subprocess.Popen(command, stderr=out) as worker:
        try:
            centre.apply(site())
            wait_for(lambda: worker.poll() is not None or any(assignments(kafka).values()))
            assert worker.poll() is None, log.read_text()
            yield centre
            assert worker.poll() is None, log.read_text()
        finally:
            worker.kill()
    assert PASSWORD not in log.read_text()


def test_usage_flows_from_a_probe_with_a_certificate(login, guarded_opensearch, tmp_path):
    kafka = login("gridtally", "certificate")
    with with_a_worker(tmp_path, kafka, guarded_opensearch) as centre:
        send(login("probe-north", "certificate"), "north", batch(1))
        centre.load(job(2, "2026-03-02T00:00", 1))
        topics.publish(kafka, "usage", [b"\xff junk"])
        topics.publish(kafka, "alerts", [b""])
        wait_for(lambda: not centre.service.backlog())
        assert centre.rows("usage") == [{"runs": 2, "cpu_seconds": 3 * 3600, "gpu_seconds": 0}]
        assert len(centre.rows("rejects", "list")) == 1


def test_a_probe_cannot_change_another_sites_books(login, guarded_opensearch, tmp_path):
    with with_a_worker(tmp_path, login("gridtally"), guarded_opensearch) as centre:
        send(login("probe-north"), "north", batch(1))
        forged = batch(1, cpus=1000, import_id=7)
        forged.records[0].observed_time = at("2026-04-01T00:00")
        forged.records.extend([*batch(2).records, *batch(3, "south").records])
        forged.rejects.add(site="north", content=b"junk")
        forged.heartbeat.MergeFrom(Heartbeat(site="north", cluster="alpha", sent_time=at("2026-04-01T00:00")))
        forged.snapshot.MergeFrom(Snapshot(site="north", cluster="alpha", time=at("2026-04-01T00:00")))
        forged.associations.MergeFrom(
            Associations(site="north", cluster="alpha", time=at("2026-04-01T00:00"))
        )
        later = batch(4)
        later.format_version = 99
        send(login("probe-south"), "south", forged, later)
        assert centre.service.drain(60)
        centre.run("rejects", "retry", status=1)
        usage = centre.rows("usage", "--by", "site")
        assert [(row["site"], row["runs"], row["cpu_seconds"]) for row in usage] == [
            ("north", 1, 7200),
            ("south", 1, 7200),
        ]
        assert centre.rows("sources") == []
        assert [list(centre.service.books.store.scan(kind)) for kind in (SNAPSHOT, RECEIPTS.name)] == [[], []]
        rejects = [held.reject for held in open_rejects(centre.service.books)]
        assert {reject.site for reject in rejects} == {"south"}
        assert Counter(
            reject.reason.removeprefix("a probe of site south may not send ") for reject in rejects
        ) == {
            "data of site 'north'": 6,
            "an import's id": 1,
            f"format 99; this Gridtally reads up to {FORMAT_VERSION}": 1,
        }


def test_a_probe_may_write_its_sites_topic_and_nothing_else(login, acls):
    probe = login("probe-north")
    eventually(lambda: send(probe, "north", batch(1)))
    for topic in ("usage", "usage.south", "usage.north2", "charges", "rejects", "alerts"):
        assert is_refused(probe, topic), topic
    with contextlib.closing(Consumer(topics.client_config(probe) | {"group.id": "any"})) as consumer:
        consumer.assign([TopicPartition(f"{probe.prefix}.usage.north", 0, 0)])
        assert "authorization failed" in consumer.poll(60).error().str().lower()
    with pytest.raises(InputError, match=r"(?i)authorization failed"):
        assignments(probe)
    # An error of this kind keeps the batch in the spool.
    with pytest.raises(UnavailableError, match="must admit this login as a probe of site east"):
        send(login("outsider"), "east", batch(2, "east"))

    assert "not a probe of site south" in acls("--revoke", "south=User:probe-north", status=1)
    acls("--revoke", "north=User:probe-north")
    wait_for(lambda: is_refused(probe, "usage.north"), 30)
    assert batch(1).SerializeToString() in read_topic(login("gridtally"), "usage.north")
    assert "name the probe's site too" in acls("--probe", "User:CN=north", status=2)


def test_the_doctor_names_the_rights_that_a_login_lacks(login, broker, prefix):
    def statuses(name):
        findings = check_kafka(login(name))
        return {finding.subject: finding for finding in findings if finding.status != "ok"}

    wait_for(lambda: statuses("gridtally").keys() == {"Kafka version", "workers"}, 30)
    assert "missing or hidden" in statuses("outsider")["Kafka topics"].detail
    assert "authorization failed" in statuses("outsider")["workers"].detail.lower()
    right = AclBinding("topic", f"{prefix}.usage", "literal", "User:gridtally", "*", "delete", "deny")
    admin = AdminClient({"bootstrap.servers": broker.address})
    admin.create_acls([right])[right].result()
    finding = wait_for(lambda: statuses("gridtally").get("Kafka rights"), 30)
    assert finding.detail == f"{prefix}.usage: DELETE is missing"


def test_workers_wait_until_the_acls_of_the_last_release_are_replaced(broker, unadmitted, acls, prefix):
    service, probe = unadmitted("gridtally"), unadmitted("probe-north")
    rights = [("probe-north", "usage", "WRITE")] + [
        ("gridtally", topic, operation)
        for topic in ("usage", "charges", "rejects", "alerts")
        for operation in ("CREATE", "READ", "WRITE")
    ]
    admin = AdminClient({"bootstrap.servers": broker.address})
    released = [
        AclBinding("TOPIC", f"{prefix}.{topic}", "LITERAL", f"User:{name}", "*", operation, "ALLOW")
        for name, topic, operation in rights
    ]
    for created in admin.create_acls(released).values():
        created.result()
    assert "Start a worker" in acls("--probe", "north=User:probe-north", status=1)
    eventually(lambda: topics.ensure_topics(service))
    eventually(lambda: send(probe, "", batch(1)))
    with pytest.raises(InputError, match=r"acls.py ADMIN.yaml --service"):
        run_worker(None, service)

    assert acls("--service", "User:gridtally").startswith("User:probe-north may no longer write")
    eventually(lambda: retention.set_retention(service))
    assert is_refused(probe, "usage")
    assert read_topic(service, "usage") == [batch(1).SerializeToString()]


def test_deleted_messages_leave_the_brokers_disk(broker, login, monkeypatch):
    service, name = login("gridtally"), "usage.north"

    def is_on_disk():
        with contextlib.suppress(FileNotFoundError):
            files = (broker.folder / "kafka/data").glob(f"{service.prefix}.*/*.log*")
            return any(b"zqxjkw" in path.read_bytes() for path in files)
        return True

    monkeypatch.setitem(topics.RETENTION["usage"], "segment.ms", "1")
    retention.set_retention(service)
    eventually(lambda: send(login("probe-north"), "north", batch(1, user="zqxjkw")))
    with contextlib.closing(
        Consumer(topics.client_config(service) | {"group.id": group_id(service)})
    ) as group:
        group.commit(offsets=[TopicPartition(f"{service.prefix}.{name}", 0, 1)], asynchronous=False)
    retention.purge(service)
    assert read_topic(service, name) == []
    assert is_on_disk()
    retention.close_segments(service)
    wait_for(lambda: not is_on_disk(), 60)


def test_a_wrong_password_or_authority_is_named(login, stranger, guarded_opensearch, tmp_path, monkeypatch):
    monkeypatch.setattr(topics, "TIMEOUT_SECONDS", 1)
    wrong = tmp_path / "wrong"
    wrong.write_text("guess")

    def fault(change):
        with pytest.raises(UnavailableError) as caught:
            topics.ensure_topics(login("gridtally").model_copy(update=change))
        return str(caught.value)

    wait_for(lambda: "Authentication failed" in fault({"sasl_password_file": str(wrong)}), 60)
    wait_for(lambda: "certificate verify failed" in fault({"ca_file": stranger.ca_file}), 60)
    for change, cause in [
        ({"password_file": str(wrong)}, "401"),
        ({"ca_file": stranger.ca_file}, "CERTIFICATE_VERIFY_FAILED"),
        ({"url": guarded_opensearch["url"].replace("127.0.0.1", "localhost")}, "Hostname mismatch"),
    ]:
        settings = Settings(kafka=login("gridtally"), opensearch=guarded_opensearch | change)
        with (
            pytest.raises(GridtallyError, match=cause) as caught,
            contextlib.closing(open_service(tmp_path, settings)) as service,
        ):
            service.books.policy()
        assert isinstance(caught.value, UnavailableError) == (cause != "401")  # No retry mends a password.
