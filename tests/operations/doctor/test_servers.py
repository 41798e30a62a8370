"""The doctor on a real Kafka and a real OpenSearch."""

import http.client
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
import yaml
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from opensearchpy import OpenSearch

from gridtally.api.http import HttpServer, Listener
from gridtally.operations.doctor.service import kafka as kafka_checks
from gridtally.operations.doctor.service import opensearch as opensearch_checks
from gridtally.operations.stack.processes import free_ports
from gridtally.settings.servers import KafkaSettings, ServerSettings
from gridtally.streams import topics
from tests.centre import site
from tests.operations.doctor.test_doctor import examined, problems
from tests.servers import wait_for

pytestmark = pytest.mark.servers


def examined_locally(folder, kafka, url, prefix):
    settings = {"kafka": kafka.model_dump(mode="json"), "opensearch": {"url": url, "prefix": prefix}}
    (folder / "settings.yaml").write_text(yaml.safe_dump(settings))
    return examined("--home", folder)


def test_a_sound_installation_is_left_as_it_is(streaming, opensearch, prefix, tmp_path):
    streaming.apply(site())
    with OpenSearch(opensearch, timeout=120) as client:

        def state():
            shards = client.indices.stats(index=f"{prefix}-*", level="shards")["indices"]
            writes = {name: index["shards"]["0"][0]["seq_no"]["max_seq_no"] for name, index in shards.items()}
            return writes, client.indices.get_index_template(name=f"{prefix}-*")

        client.indices.delete_index_template(name=f"{prefix}-daily")
        before = state()
        for rows in (
            examined(env=streaming.env),
            examined_locally(tmp_path, streaming.settings.kafka, opensearch, prefix),
        ):
            assert problems(rows).keys() - {"disk"} == {"backup", "Kafka ACLs", "Kafka version"}
            assert problems(rows)["Kafka version"].startswith("unchecked")
            assert "__consumer_offsets has 1 replica" in [row["detail"] for row in rows]
        assert state() == before


def test_topics_that_are_missing_unsafe_or_unread(
    streaming, kafka, opensearch, prefix, tmp_path, monkeypatch
):
    streaming.apply(site())
    own = KafkaSettings(bootstrap=kafka, prefix=prefix, partitions=1)

    def texts():
        return problems(examined_locally(tmp_path, own, opensearch, prefix))

    assert f"{prefix}.usage is missing" in texts()["Kafka topics"]
    topics.ensure_topics(own)
    wait_for(lambda: topics.publish(own, "usage", [b"unread"]) or True)
    changes = {"retention.ms": "60000", "min.insync.replicas": "2", "unclean.leader.election.enable": "true"}
    entries = [
        ConfigEntry(*change, incremental_operation=AlterConfigOpType.SET) for change in changes.items()
    ]
    admin = AdminClient({"bootstrap.servers": kafka})
    [done] = admin.incremental_alter_configs(
        [ConfigResource("topic", f"{prefix}.usage", incremental_configs=entries)]
    ).values()
    done.result()
    monkeypatch.setattr(kafka_checks, "LONG_BACKLOG_BATCHES", 1)

    found = wait_for(lambda: "Kafka settings" in (latest := texts()) and latest)
    assert "Set retention.ms=-1, unclean.leader.election.enable=false" in found["Kafka settings"]
    assert found["Kafka replication"].startswith(
        f"fault: {prefix}.usage has 1 replica, 1 in sync and 2 needed"
    )
    assert found["workers"].startswith("fault: 0 workers")
    assert "wait: 1 " in found["backlog"]


def test_indices_that_lack_a_copy_or_are_blocked_or_unsafe(streaming, opensearch, prefix, monkeypatch):
    streaming.apply(site())
    settings = {"number_of_replicas": 1, "translog.durability": "async", "blocks.write": True}
    with OpenSearch(opensearch, timeout=120) as client:
        client.indices.put_settings(index=f"{prefix}-state", body=settings)
    monkeypatch.setattr(opensearch_checks, "time", SimpleNamespace(time=lambda: 0))
    texts = problems(examined(env=streaming.env))
    assert texts["OpenSearch health"].startswith("warning: the indices are yellow")
    assert "index.translog.durability=request, index.blocks.write=false" in texts["OpenSearch settings"]
    assert "cluster_block_exception" in texts["OpenSearch rights"]
    assert "the clock of OpenSearch is" in texts["clock"]


@contextmanager
def guard(opensearch, refused, rewrite=lambda body: body):
    """Refuses some paths as the security plugin does, which this build of OpenSearch lacks."""

    def proxy(environ, start):
        if environ["PATH_INFO"] in refused:
            start("403 Forbidden", [("Content-Type", "application/json")])
            return [
                b'{"error": {"root_cause": [{"reason": "no permissions"}], "type": "security_exception"}}'
            ]
        with closing(http.client.HTTPConnection(opensearch.removeprefix("http://"))) as node:
            body, headers = environ["wsgi.input"].read(), {"Content-Type": environ["CONTENT_TYPE"]}
            node.request(environ["REQUEST_METHOD"], environ["REQUEST_URI"], body, headers)
            answer = node.getresponse()
            start(f"{answer.status} {answer.reason}", [("Content-Type", "application/json")])
            return [rewrite(answer.read())]

    server = HttpServer(Listener("guard", "127.0.0.1:0", proxy), ServerSettings())
    server.start()
    try:
        yield server.url
    finally:
        server.stop()


def test_an_account_that_lacks_rights_on_three_nodes(streaming, opensearch, prefix, tmp_path):
    streaming.apply(site())

    def as_three_nodes(body):
        return body.replace(b'"number_of_data_nodes":1', b'"number_of_data_nodes":3')

    with guard(opensearch, ("/", "/_bulk"), as_three_nodes) as url:
        texts = problems(examined_locally(tmp_path, streaming.settings.kafka, url, prefix))
    assert {
        subject: text.partition(":")[0] for subject, text in texts.items() if "OpenSearch" in subject
    } == {
        "OpenSearch rights": "fault",
        "OpenSearch version": "unchecked",
        **dict.fromkeys(("OpenSearch", "OpenSearch replication", "OpenSearch cluster"), "warning"),
    }


def test_servers_that_are_down_or_have_no_books(opensearch, prefix, tmp_path, monkeypatch):
    monkeypatch.setattr(kafka_checks, "TIMEOUT_SECONDS", 0.3)
    nowhere = f"127.0.0.1:{free_ports([0])[0]}"
    for url, cause in ((f"http://{nowhere}", "refused"), (opensearch, "has no index")):
        texts = problems(examined_locally(tmp_path, KafkaSettings(bootstrap=nowhere), url, prefix))
        assert texts["Kafka"].startswith(f"fault: Kafka at {nowhere}")
        assert cause in texts["OpenSearch"]
        assert texts["books"].startswith("unchecked")
