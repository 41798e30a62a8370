"""The topics keep enough to bring a backup up to date, and nothing of an erased login."""

from contextlib import closing

import pytest
import yaml

from gridtally.operations.servers.tasks import tasks
from gridtally.streams import retention
from gridtally.streams.replay import erase_from_topics
from gridtally_probe.errors import UnavailableError
from tests.centre import Centre, at, drop_indices, job, site
from tests.ledger.records import record
from tests.servers import read_topic, unique_prefix
from tests.settings import Settings

pytestmark = pytest.mark.servers

START = at("2026-03-01T00:00")


def delete_booked(centre):
    assert centre.service.drain(60)
    [task] = [task for task in tasks(centre.service) if task.name == "booked messages"]
    task.work()


def topics_with(centre, text):
    topics = ("usage", "charges", "rejects", "alerts")
    kafka = centre.settings.kafka
    return [
        name for name in topics if any(text.encode() in (value or b"") for value in read_topic(kafka, name))
    ]


def empty_the_topics(centre):
    """Other tests share these topics, and may have left messages."""
    retention.purge(centre.settings.kafka)
    retention.delete_booked(centre.settings.kafka, replay_seconds=0)


def test_a_replay_brings_restored_books_up_to_date_even_after_an_erasure(
    streaming, opensearch, tmp_path, monkeypatch
):
    def killed_before_deleting(kafka, offsets):
        if any(offset.topic.endswith("charges") for offset in offsets):
            raise UnavailableError("killed")

    empty_the_topics(streaming)
    streaming.apply(site())
    streaming.send(records=[record(1, START, 60)])
    streaming.run("backup", tmp_path / "books.zip")
    streaming.send(records=[record(2, START, 60, user="zqxjkw"), record(3, START, 60, user="bob")])
    with monkeypatch.context() as patch:
        patch.setattr(retention, "delete_before", killed_before_deleting)
        streaming.run("person", "erase", "zqxjkw", "--reason", "on request", status=1)
    streaming.run("person", "erase", "zqxjkw", "--reason", "on request")
    assert topics_with(streaming, "zqxjkw") == []
    expected = streaming.everything(), streaming.rows("usage", "--by", "user")
    streaming.load(job(9, "2026-03-02T00:00", 1))
    delete_booked(streaming)
    assert read_topic(streaming.settings.kafka, "usage") == []

    prefix, in_the_home = unique_prefix(), {"GRIDTALLY_SERVER": None, "GRIDTALLY_TOKEN": None}
    settings = Settings(kafka=streaming.settings.kafka, opensearch={"url": opensearch, "prefix": prefix})
    with closing(Centre(tmp_path / "restored", settings)) as restored:
        (restored.home / "settings.yaml").write_text(yaml.safe_dump(settings.model_dump(mode="json")))
        restored.run("restore", tmp_path / "books.zip")
        counts = restored.rows("replay", env=in_the_home)
        assert counts == [{"accepted": 2, "repeated": 1, "set_aside": 0, "left_out": 1}]
        assert (restored.everything(), restored.rows("usage", "--by", "user")) == expected

        # An erasure copies only what is still within the window.
        erase_from_topics(streaming.books, settings.kafka.model_copy(update={"replay_days": 0}))
        assert "Kafka holds nothing" in restored.run("replay", env=in_the_home, status=1).stderr
    drop_indices(opensearch, prefix)


def test_an_erased_login_leaves_the_topics_and_a_late_report_of_it_goes_too(streaming):
    report = {
        "records": [record(1, START, 60, user="zqxjkw"), record(2, START, 60, user="bob")],
        "rejects": [{"site": "north", "content": b"3|zqxjkw|cut short", "content_format": "sacct"}],
    }
    streaming.apply(site())
    streaming.send(**report)
    assert topics_with(streaming, "zqxjkw") == ["usage", "charges", "rejects"]
    streaming.run("person", "erase", "zqxjkw", "--reason", "on request")
    assert (topics_with(streaming, "zqxjkw"), topics_with(streaming, "bob")) == ([], ["charges"])

    streaming.send(**report)
    delete_booked(streaming)
    assert (topics_with(streaming, "zqxjkw"), topics_with(streaming, "bob")) == ([], ["charges"])
    assert len(streaming.rows("rejects", "list")) == 1
