import contextlib
import random
import socket

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from gridtally.settings.servers import KafkaSettings
from gridtally.streams import retention, topics
from gridtally.streams.group import group_id, is_next, lag
from gridtally.streams.topics import MAX_MESSAGE_BYTES, client_config, ensure_topics, full_name, publish
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.kafka import KafkaSender
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.servers import read_topic, wait_for

pytestmark = pytest.mark.servers


@pytest.fixture
def settings(kafka, prefix):
    settings = KafkaSettings(bootstrap=kafka, prefix=prefix, partitions=1)
    ensure_topics(settings)
    wait_for(lambda: lag(settings))
    return settings


def commit(settings, offset, topic="usage"):
    with contextlib.closing(Consumer(client_config(settings) | {"group.id": group_id(settings)})) as consumer:
        consumer.commit(offsets=[TopicPartition(full_name(settings, topic), 0, offset)], asynchronous=False)


def send_as(settings, site, *numbers):
    sender = KafkaSender(settings.access(), settings.prefix, site=site)
    sender.send(UsageBatch(number=number) for number in numbers)


def test_no_time_limit_takes_unread_usage_even_from_the_topics_of_the_last_release(kafka, prefix):
    settings = KafkaSettings(bootstrap=kafka, prefix=prefix, partitions=1)
    admin, day = AdminClient(client_config(settings)), 86_400_000
    names = [f"{prefix}.{topic}" for topic in ("usage", "usage.north", "charges", "rejects", "alerts")]
    released = {"retention.ms": str(400 * day), "retention.bytes": "1000000"}
    for created in admin.create_topics([NewTopic(name, 1, config=released) for name in names]).values():
        created.result()

    def limits():
        retention.set_retention(settings)
        answers = admin.describe_configs([ConfigResource("topic", name) for name in names]).values()
        keys = ("retention.ms", "retention.bytes")
        return [tuple(int(answer.result()[key].value) for key in keys) for answer in answers]

    wait_for(lambda: limits() == [(-1, -1)] * 3 + [(7 * day, -1), (400 * day, 1_000_000)], 20)


def test_booked_messages_go_and_unread_ones_stay(settings):
    def kept():
        return [
            len(read_topic(settings, topic)) for topic in ("usage", "usage.north", "usage.south", "charges")
        ]

    publish(settings, "usage", [b"1", b"2", b"3"])
    send_as(settings, "north", 1, 2, 3)
    send_as(settings, "south", 1, 2, 3)
    publish(settings, "charges", [b"1", b"2", b"3"])
    retention.delete_booked(settings, replay_seconds=0)
    assert kept() == [3, 3, 3, 3]
    for topic, offset in (("usage", 1), ("usage.north", 3), ("charges", 2)):
        commit(settings, offset, topic)
    assert lag(settings) == {"usage": 5, "charges": 1}
    retention.delete_booked(settings, replay_seconds=3600)
    assert kept() == [2, 0, 3, 3]
    retention.delete_booked(settings, replay_seconds=0.001)
    assert read_topic(settings, "charges") == [b"3"]
    assert lag(settings) == {"usage": 5, "charges": 1}


def test_a_purge_waits_for_every_site_and_deletes_nothing_unread(settings, monkeypatch):
    monkeypatch.setattr(retention, "DRAIN_SECONDS", 0)
    send_as(settings, "north", 1, 2)
    for topic in ("rejects", "alerts"):
        publish(settings, topic, [b"1"])
    with pytest.raises(UnavailableError, match="the workers have not caught up"):
        retention.purge(settings)
    assert len(read_topic(settings, "usage.north")) == 2
    commit(settings, 2, "usage.north")
    retention.purge(settings)
    assert [read_topic(settings, topic) for topic in ("usage.north", "rejects", "alerts")] == [[], [], [b"1"]]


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
