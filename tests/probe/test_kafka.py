import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from gridtally.settings.servers import KafkaSettings
from gridtally.streams.topics import ensure_topics
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.kafka import KafkaAccess, KafkaSender, site_of_topic, site_topic
from gridtally_probe.senders import send_accepted_part
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.probe.broker import PARTITIONS, PASSWORD, create_topic, topic_contents, topic_records
from tests.probe.rig import record

pytestmark = pytest.mark.servers


def numbers(records):
    return sorted(int(record.local_id) for record in records)


def test_threads_share_a_sender_and_batches_spread_over_the_partitions(broker, prefix):
    create_topic(broker.address, prefix, "idris")
    sender = KafkaSender(KafkaAccess(broker.address), prefix, site="idris")

    def send(first):  # together far more than the producer's queue holds
        sender.send(UsageBatch(records=[record(n, name="x" * 800_000)]) for n in range(first, first + 10))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(send, range(0, 60, 10)))
    contents = topic_contents(broker.address, prefix, "idris")
    assert numbers(batch.records[0] for _, batch in contents) == list(range(60))
    assert len({partition for partition, _ in contents}) == PARTITIONS


def test_a_probe_creates_its_topic_only_beside_the_services_own(broker, prefix):
    admin = AdminClient({"bootstrap.servers": broker.address})
    sender = KafkaSender(KafkaAccess(broker.address), prefix, site="idris")
    with pytest.raises(UnavailableError, match=f"{prefix}.usage.idris.*does not exist"):
        sender.send([UsageBatch(records=[record(1)])])
    assert not [name for name in admin.list_topics().topics if name.startswith(prefix)]

    ensure_topics(KafkaSettings(bootstrap=broker.address, prefix=prefix, partitions=PARTITIONS))
    sender.send([UsageBatch(records=[record(1)])])
    assert numbers(topic_records(broker.address, prefix, "idris")) == [1]
    (config,) = admin.describe_configs([ConfigResource("topic", sender.topic)]).values()
    assert config.result()["retention.ms"].value == "-1"


def test_sites_whose_names_kafka_confuses_have_topics_apart(broker, prefix):
    ensure_topics(KafkaSettings(bootstrap=broker.address, prefix=prefix, partitions=PARTITIONS))
    sites = ["in2p3.cc", "in2p3_cc", "IN2P3_CC", site_topic(prefix, "in2p3.cc").split(".", 2)[2]]
    for number, site in enumerate(sites):
        KafkaSender(KafkaAccess(broker.address), prefix, site=site).send(
            [UsageBatch(records=[record(number)])]
        )
    assert [numbers(topic_records(broker.address, prefix, site)) for site in sites] == [[0], [1], [2], [3]]
    topics = [site_topic(prefix, site) for site in sites]
    assert len({topic.lower().replace(".", "_") for topic in topics}) == len(sites)
    assert [site_of_topic(prefix, topic) for topic in topics] == sites
    for foreign_topic in ("usage", "charges", "usage.", "usage.in2p3.cc", "usage.North"):
        assert site_of_topic(prefix, f"{prefix}.{foreign_topic}") is None


def test_a_batch_too_large_for_the_topic_gets_through_in_parts(broker, prefix):
    create_topic(broker.address, prefix, "idris", {"max.message.bytes": "20000"})
    sender, rng = KafkaSender(KafkaAccess(broker.address), prefix, site="idris"), random.Random(1)
    batch = UsageBatch(
        format_version=1, records=[record(n, name=rng.randbytes(500).hex()) for n in range(60)]
    )
    with pytest.raises(InputError, match="too large"):
        sender.send([batch])
    assert send_accepted_part(sender, batch) is None
    assert numbers(topic_records(broker.address, prefix, "idris")) == list(range(60))


def test_mutual_tls_and_sasl(broker, prefix, certificates, tmp_path):
    create_topic(broker.address, prefix, "idris")
    ca, cert, key = (str(certificates / name) for name in ("server.crt", "probe.crt", "probe.key"))
    password = tmp_path / "password"
    password.write_text(f"{PASSWORD}\n")
    sasl = KafkaAccess(
        broker.sasl_tls,
        ca_file=ca,
        sasl_mechanism="PLAIN",
        sasl_user="probe",
        sasl_password_file=str(password),
    )
    for number, access in enumerate(
        [KafkaAccess(broker.mutual_tls, ca_file=ca, cert_file=cert, key_file=key), sasl]
    ):
        KafkaSender(access, prefix, site="idris").send([UsageBatch(records=[record(number)])])
    assert numbers(topic_records(broker.address, prefix, "idris")) == [0, 1]

    password.write_text("mistyped")
    with pytest.raises(UnavailableError, match="Invalid username or password") as caught:
        KafkaSender(sasl, prefix, timeout=1.5, site="idris").check()
    assert "mistyped" not in str(caught.value)
    with pytest.raises(UnavailableError, match="certificate verify failed"):
        KafkaSender(KafkaAccess(broker.mutual_tls, ca_file=cert), prefix, timeout=1, site="idris").check()
