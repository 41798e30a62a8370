"""A probe's token speaks for its own site only, through whatever field."""

import pytest

from gridtally_probe.errors import AccessError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire.ingest_pb2 import SubmitRequest, SubmitResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.centre import at
from tests.ledger.records import record

START = at("2026-03-01T00:00")


@pytest.fixture
def submit_as_south(embedded):
    token = embedded.run("token", "create", "--role", "probe", "--site", "south").stdout.strip()
    with Connection(embedded.serve(), token) as probe:
        yield lambda **batch: probe.call(SubmitRequest(batch={"format_version": 2} | batch), SubmitResponse)


def test_a_probe_cannot_send_as_an_import_or_as_the_rater(embedded, submit_as_south):
    with pytest.raises(AccessError, match="may not send an import's id"):
        submit_as_south(records=[record(1, START, 60, site="south")], import_id=7, number=1)
    with pytest.raises(AccessError, match="may not send the id of a record"):
        submit_as_south(rejects=[{"site": "south", "context": {"original_id": "61da6379e8753755"}}])
    assert embedded.rows("jobs") == []


def test_retrying_a_probes_rejects_books_only_its_own_site(embedded, submit_as_south):
    contents = [
        record(1, START, 60, site="south"),
        record(2, START, 60, site="north"),
        UsageBatch(format_version=2, records=[record(3, START, 60, site="north")]),
        UsageBatch(format_version=2, records=[record(4, START, 60, site="south")], import_id=7),
    ]
    submit_as_south(
        rejects=[
            {
                "site": "south",
                "content": content.SerializeToString(),
                "content_format": type(content).__name__,
            }
            for content in contents
        ]
    )
    embedded.run("rejects", "retry", status=1)
    assert [row["job_id"] for row in embedded.rows("jobs")] == ["1"]
    assert len(embedded.rows("rejects", "list")) == 3
