import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AdminClient

from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.kafka import KafkaAccess, KafkaSender
from gridtally_probe.senders import salvage
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.probe.broker import PARTITIONS, PASSWORD, create_topic, topic_contents, topic_records
from tests.probe.rig import record

pytestmark = pytest.mark.servers


def numbers(records):
    return sorted(int(record.local_id) for record in records)


def test_threads_share_a_sender_and_batches_spread_over_the_partitions(broker, prefix):
    create_topic(broker.address, prefix)
    sender = KafkaSender(KafkaAccess(broker.address), prefix)

    def send(first):  # together far more than the producer's queue holds
        sender.send(UsageBatch(records=[record(n, name="x" * 800_000)]) for n in range(first, first + 10))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(send, range(0, 60, 10)))
    contents = topic_contents(broker.address, prefix)
    assert numbers(batch.records[0] for _, batch in contents) == list(range(60))
    assert len({partition for partition, _ in contents}) == PARTITIONS


def test_a_missing_topic_is_an_error_and_is_not_created(broker, prefix):
    with pytest.raises(UnavailableError, match=f"{prefix}.usage.*does not exist"):
        KafkaSender(KafkaAccess(broker.address), prefix).send([UsageBatch(format_version=1)])
    assert f"{prefix}.usage" not in AdminClient({"bootstrap.servers": broker.address}).list_topics().topics


def test_a_batch_too_large_for_the_topic_gets_through_in_parts(broker, prefix):
    create_topic(broker.address, prefix, {"max.message.bytes": "20000"})
    sender, rng = KafkaSender(KafkaAccess(broker.address), prefix), random.Random(1)
    batch = UsageBatch(
        format_version=1, records=[record(n, name=rng.randbytes(500).hex()) for n in range(60)]
    )
    with pytest.raises(InputError, match="too large"):
        sender.send([batch])
    assert salvage(sender, batch) is None
    assert numbers(topic_records(broker.address, prefix)) == list(range(60))


def test_mutual_tls_and_sasl(broker, prefix, certificates, tmp_path):
    create_topic(broker.address, prefix)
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
        KafkaSender(access, prefix).send([UsageBatch(records=[record(number)])])
    assert numbers(topic_records(broker.address, prefix)) == [0, 1]

    password.write_text("mistyped")
    with pytest.raises(UnavailableError, match="Invalid username or password") as caught:
        KafkaSender(sasl, prefix, timeout=1.5).check()
    assert "mistyped" not in str(caught.value)
    with pytest.raises(UnavailableError, match="certificate verify failed"):
        KafkaSender(KafkaAccess(broker.mutual_tls, ca_file=cert), prefix, timeout=1).check()
