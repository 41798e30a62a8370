"""Streaming mode behind locks: a real broker with TLS, SASL and the shipped ACLs, and OpenSearch behind TLS.

The OpenSearch build has no security plugin, so a small proxy ends TLS and checks the password.
"""

import base64
import contextlib
import http.client
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from gridtally.api.http import HttpServer, Listener
from gridtally.service import open_service
from gridtally.settings import KafkaSettings, Settings
from gridtally.settings.servers import ServerSettings
from gridtally.stack.processes import free_ports
from gridtally.streams import topics
from gridtally.streams.group import assignments
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.kafka import KafkaSender
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.centre import Centre, at, drop_indices, job, site
from tests.servers import Kafka, wait_for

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
            for name in ("gridtally", "probe-north", "outsider")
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
def login(broker, authority, prefix, password_file, tmp_path):
    """Applies the ACLs, and gives the settings of any principal."""
    settings = tmp_path / "admin.yaml"
    settings.write_text(yaml.safe_dump({"kafka": {"bootstrap": broker.address, "prefix": prefix}}))
    arguments = [str(settings), "--service", "User:gridtally", "--probe", "User:probe-north"]
    for _ in range(2):
        result = CliRunner().invoke(runpy.run_path(str(ACLS))["main"], arguments)
        assert result.exit_code == 0, result.output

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


def batch(number):
    start = at("2026-03-01T00:00")
    attempt = {"start_time": start, "end_time": start + 3600, "wall_seconds": 3600, "allocated": {"cpus": 2}}
    record = {"site": "north", "cluster": "alpha", "local_id": str(number), "job_id": str(number)}
    record |= {
        "user": "ann",
        "account": "astro",
        "submit_time": start,
        "finished": True,
        "attempts": [attempt],
    }
    return UsageBatch(format_version=1, records=[record | {"scheduler": "SCHEDULER_SLURM"}])


@pytest.mark.parametrize("how", ["sasl", "certificate"])
def test_usage_flows_from_a_probe_through_a_worker(login, how, guarded_opensearch, tmp_path):
    kafka = login("gridtally", how)
    centre = Centre(tmp_path, Settings(kafka=kafka, opensearch=guarded_opensearch))
    (centre.home / "settings.yaml").write_text(yaml.safe_dump(centre.settings.model_dump(mode="json")))
    log = tmp_path / "worker.log"
    command = [sys.executable, "-m", "gridtally", "--home", centre.home, "worker"]
    with contextlib.closing(centre), log.open("w") as out, subprocess.Popen(command, stderr=out) as worker:
        try:
            centre.apply(site())
            wait_for(lambda: worker.poll() is not None or any(assignments(kafka).values()))
            assert worker.poll() is None, log.read_text()
            KafkaSender(login("probe-north", how).access(), kafka.prefix).send([batch(1)])
            centre.load(job(2, "2026-03-02T00:00", 1))
            topics.publish(kafka, "usage", [b"\xff junk"])
            topics.publish(kafka, "alerts", [b""])
            wait_for(lambda: not centre.service.backlog())
            assert centre.rows("usage") == [{"runs": 2, "cpu_seconds": 3 * 3600, "gpu_seconds": 0}]
            assert len(centre.rows("rejects", "list")) == 1
            assert worker.poll() is None, log.read_text()
        finally:
            worker.kill()
    assert PASSWORD not in log.read_text()


def test_a_probe_may_write_usage_and_nothing_else(login):
    service, probe = login("gridtally"), login("probe-north")
    wait_for(lambda: topics.ensure_topics(service) or True)
    wait_for(lambda: KafkaSender(probe.access(), probe.prefix).send([batch(1)]) or True)
    for name in ("charges", "rejects", "alerts"):
        faults, producer = [], Producer(topics.client_config(probe))
        producer.produce(
            f"{probe.prefix}.{name}", b"", on_delivery=lambda error, _, to=faults: to.append(error)
        )
        producer.flush(60)
        assert [each.code() for each in faults] == [KafkaError.TOPIC_AUTHORIZATION_FAILED]
    with contextlib.closing(Consumer(topics.client_config(probe) | {"group.id": "any"})) as consumer:
        consumer.assign([TopicPartition(f"{probe.prefix}.usage", 0, 0)])
        assert "authorization failed" in consumer.poll(60).error().str().lower()
    with pytest.raises(InputError, match=r"(?i)authorization failed"):
        assignments(probe)
    with pytest.raises(GridtallyError, match=r"(?i)authorization failed"):
        KafkaSender(login("outsider").access(), probe.prefix).send([batch(2)])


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
            contextlib.closing(open_service(tmp_path, settings)) as service,
            pytest.raises(UnavailableError, match=cause),
        ):
            service.books.policy()
