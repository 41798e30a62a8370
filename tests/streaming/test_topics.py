import contextlib
import random
import socket

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource

from gridtally.settings import KafkaSettings
from gridtally.streams import topics
from gridtally.streams.group import group_id, is_next, lag
from gridtally.streams.topics import MAX_MESSAGE_BYTES, client_config, ensure_topics, full_name, publish
from gridtally_probe.errors import InputError, UnavailableError
from tests.servers import read_topic, wait_for

pytestmark = pytest.mark.servers


@pytest.fixture
def settings(kafka, prefix):
    settings = KafkaSettings(bootstrap=kafka, prefix=prefix, partitions=1)
    ensure_topics(settings)
    wait_for(lambda: lag(settings))
    return settings


def commit(settings, offset):
    with contextlib.closing(Consumer(client_config(settings) | {"group.id": group_id(settings)})) as consumer:
        consumer.commit(offsets=[TopicPartition(full_name(settings, "usage"), 0, offset)], asynchronous=False)


def test_topics_keep_messages_for_more_than_a_year(settings):
    ensure_topics(settings)
    admin = AdminClient(client_config(settings))
    names = [f"{settings.prefix}.{topic}" for topic in ("usage", "charges", "rejects", "alerts")]
    answers = admin.describe_configs([ConfigResource("topic", name) for name in names]).values()
    assert [int(each.result()["retention.ms"].value) // 86_400_000 for each in answers] == [400] * 4


def test_the_largest_charge_batch_fits_even_if_it_does_not_compress(settings):
    values = [random.Random(1).randbytes(MAX_MESSAGE_BYTES), b"x" * 2**21]
    publish(settings, "charges", values)
    assert read_topic(settings, "charges") == values


def test_one_refused_delivery_fails_the_publication(settings):
    with pytest.raises(InputError, match=rf"cannot publish to {settings.prefix}.alerts.*too large"):
        publish(settings, "alerts", [b"small", random.Random(1).randbytes(2**21), b"small"])


def test_a_lost_broker_is_a_passing_fault(monkeypatch):
    monkeypatch.setattr(topics, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = KafkaSettings(bootstrap=f"127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(UnavailableError, match=settings.bootstrap):
            ensure_topics(settings)
        with pytest.raises(UnavailableError, match="cannot publish"):
            publish(settings, "alerts", [b"alert"])


def test_lag_counts_what_is_not_committed(settings):
    publish(settings, "usage", [b"1", b"2", b"3"])
    assert lag(settings) == {"usage": 3, "charges": 0}
    commit(settings, 2)
    assert lag(settings) == {"usage": 1, "charges": 0}


def test_a_skipped_message_is_told_from_an_offset_without_one(settings):
    name = full_name(settings, "usage")
    publish(settings, "usage", [b"0", b"1", b"2", b"3"])
    assert not is_next(settings, name, 0, offset=1, done_until=0)
    commit(settings, 1)
    assert is_next(settings, name, 0, offset=1, done_until=0)
    assert not is_next(settings, name, 0, offset=3, done_until=2)

    admin = AdminClient(client_config(settings))
    (expired,) = admin.delete_records([TopicPartition(name, 0, 3)]).values()
    expired.result()
    assert is_next(settings, name, 0, offset=3, done_until=2)
