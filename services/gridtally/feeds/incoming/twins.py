"""Jobs that a feed and another source would both charge."""

from gridtally.books.books import Call
from gridtally.books.imports import MAX_RECORDS
from gridtally.books.store import all_runs
from gridtally.core.attempts import SLACK_SECONDS
from gridtally.core.scope import Scope
from gridtally.core.soundness import fault
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.feeds_pb2 import FindFeedTwinsRequest, FindFeedTwinsResponse
from gridtally_probe.wire.usage_pb2 import SCHEDULER_OTHER, UsageRecord


def find_feed_twins(call: Call, request: FindFeedTwinsRequest) -> FindFeedTwinsResponse:
    if len(request.records) > MAX_RECORDS:
        raise InputError(f"more than {MAX_RECORDS:,} records in one request")
    records = [record for record in request.records if not fault(record)]
    response = FindFeedTwinsResponse()
    if not records:
        return response
    ids = {job_stem(record) + ending for record in records for ending in ("", ".0")}
    namesakes: dict[str, dict[str, UsageRecord]] = {}
    for run in all_runs(call.books.store, Scope(job_ids=tuple(ids))):
        if not run.price.void:
            namesakes.setdefault(job_stem(run.record), {})[run_key(run.record)] = run.record
    pricer = call.books.pricer()
    for record in records:
        others = namesakes.get(job_stem(record), {})
        twin = next((other for other in others.values() if is_feed_twin(record, other)), None)
        # A cut-over date leaves the job to one of the two.
        if twin and run_key(record) not in others and not pricer.price(record).void:
            response.twins += 1
            response.example = response.example or (
                f"job {record.job_id} of cluster {record.cluster} is held under "
                f"site {twin.site}, cluster {twin.cluster}"
            )
    return response


def job_stem(record: UsageRecord) -> str:
    """Gratia writes HTCondor's 8.0 as 8."""
    return record.job_id.removesuffix(".0")


def is_feed_twin(record: UsageRecord, other: UsageRecord) -> bool:
    """For two records with one job id. Feeds have no submit time, and may withhold the user."""
    if SCHEDULER_OTHER not in (record.scheduler, other.scheduler):
        return False
    if (record.site, record.cluster) == (other.site, other.cluster) or len(
        {record.user, other.user} - {""}
    ) > 1:
        return False
    if record.finished and other.finished:
        return abs(record.attempts[-1].end_time - other.attempts[-1].end_time) <= SLACK_SECONDS
    ended, running = (record, other) if record.finished else (other, record)
    return any(
        each.start_time <= ended.attempts[-1].end_time and ended.attempts[0].start_time <= each.end_time
        for each in running.attempts
    )
