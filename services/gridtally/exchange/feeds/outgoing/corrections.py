"""Decides what to send of a run, given what its receiver already has.

APEL replaces a job of the same site, id and end, but keeps the summary row that the job has left. GRACC knows
a record by a hash of nearly all its content, so it adds a changed one beside the old. AUDITOR refuses an id
that it has. None of them lets a sender delete anything.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import product
from typing import NamedTuple

from gridtally.exchange.feeds.outgoing import apel
from gridtally.exchange.feeds.outgoing.formats import JOB_RECORDS
from gridtally.exchange.feeds.rules import Style, digest, feed_id, utc
from gridtally_probe.wire.feeds_pb2 import FeedJob, FeedRun, SentRecord, SentRun, SummaryRow

_NOT_IN_GRACCS_HASH = re.compile(
    rb"<(?:RecordIdentity|UserIdentity) [^>]*/>|<UserIdentity>.*?</UserIdentity>|<SiteName>.*?</SiteName>"
)
_NOT_KEPT = ("user", "account", "name", "hosts", "charged_millis", "refunded_millis")
UNKNOWN = "unknown"
"""This is the identity of a record that lost books may have sent, with any values."""


class Plan(NamedTuple):
    before: SentRun
    """The receiver has this now. Its `difference` is set if the receiver has to delete something."""
    after: SentRun
    texts: list[bytes]
    rows_to_restate: list[SummaryRow]


def plan(kind: str, style: Style, run: FeedRun, *, repeat: bool) -> Plan:
    """With `repeat`, records that the receiver has are sent too, which does no harm."""
    old = [record for sent in run.sent for record in sent.records] or _sent_by_lost_books(kind, style, run)
    new = list(_records(kind, style, run.jobs, old))
    by_digest = {record.digest: record for record, _ in new}
    old = [record if record.identity else by_digest.get(record.digest, record) for record in old]
    identities = {record.identity for record, _ in new}
    outdated = [record for record in old if record.identity not in identities]
    before, rows = _sent_run(run, old), []
    if kind == "apel-jobs":
        new += [_withdrawn(record) for record in outdated if record.row]
        if not all(record.row for record in outdated):
            remark = (
                "corrected that an earlier Gridtally had sent: APEL may still count each in its old summary"
            )
            style.notes[remark] += 1
        staying = {(record.identity, record.row) for record, _ in new if not record.is_uncounted}
        wrong = [
            one for one in (*old, *(record for record, _ in new)) if (one.identity, one.row) not in staying
        ]
        rows = [SummaryRow(month=utc(one.job.end_time)[:7], identity=one.row) for one in wrong if one.row]
    elif outdated:
        before.difference = _difference(old, [record for record, _ in new])
        # AUDITOR says whether it has an id, so a record that may never have arrived can be tried again.
        can_try = kind == "auditor" and bool(new)
        if not all(record.is_deleted or (record.is_unconfirmed and can_try) for record in outdated):
            return Plan(before, before, [], [])
    arrived = {record.digest for record in old if not (repeat or record.is_unconfirmed or record.is_deleted)}
    texts = [text for record, text in new if record.digest not in arrived]
    return Plan(before, _sent_run(run, [record for record, _ in new]), texts, rows)


def rows_of_lost_books(run: SentRun, restore_time: int) -> list[SummaryRow]:
    """The lost books may have restated any row, and APEL then no longer adds that row up by itself."""
    rows = (SummaryRow(month=utc(one.job.end_time)[:7], identity=one.row) for one in run.records)
    return [row for row in rows if row.month <= utc(restore_time)[:7]]


def _sent_by_lost_books(kind: str, style: Style, run: FeedRun) -> list[SentRecord]:
    """Returns what the receiver may have got between a backup and its restore.

    APEL and AUDITOR know a job by its id, and can be sent it again. GRACC would count it twice if a lost
    report or decision had given it any other value.
    """
    is_unknown = kind == "gratia" and any(
        job.end_time <= run.restore_time for job in run.restored_jobs or run.jobs
    )
    jobs = run.restored_jobs or (run.jobs if is_unknown else ())
    records = [record for record, _ in _records(kind, style.silent(), jobs, ())]
    for record in records:
        record.is_unconfirmed = record.is_presumed = True
        record.identity = UNKNOWN if is_unknown else record.identity
    return records


def _sent_run(run: FeedRun, records: Sequence[SentRecord]) -> SentRun:
    place = (run.jobs or run.restored_jobs or run.sent)[0]
    return SentRun(
        keys=run.keys, cluster=place.cluster, project=place.project, end_time=place.end_time, records=records
    )


def _records(
    kind: str, style: Style, jobs: Sequence[FeedJob], old: Sequence[SentRecord]
) -> Iterator[tuple[SentRecord, bytes]]:
    """A run keeps the ids that it was first sent under, even if a later report has changed its key."""
    pieces = [
        (piece, number > 0)
        for job in jobs
        for number, piece in enumerate(apel.pieces(job, style) if kind == "apel-jobs" else [deepcopy(job)])
    ]
    sent_ids = {record.job.id for record in old}
    free_ids = sorted(sent_ids - {piece.id for piece, _ in pieces})
    for job, is_uncounted in reversed(pieces):
        if job.id not in sent_ids and free_ids:
            job.id = free_ids.pop(0)
        text = JOB_RECORDS[kind](job, style)
        record = SentRecord(job=job, digest=digest(text)[:16], is_uncounted=is_uncounted)
        if kind == "apel-jobs":
            record.row, record.identity = (
                apel.row_of(text),
                digest(style.site(job), job.id, job.end_time)[:16],
            )
        else:
            record.identity = digest(_NOT_IN_GRACCS_HASH.sub(b"", text) if kind == "gratia" else text)[:16]
        for name in _NOT_KEPT:
            record.job.ClearField(name)
        record.job.score_millis = style.score_millis(job)
        yield record, text


def _withdrawn(old: SentRecord) -> tuple[SentRecord, bytes]:
    text = apel.withdrawal(old.job, old.row)
    job = FeedJob(id=old.job.id, start_time=old.job.start_time, end_time=old.job.end_time)
    record = SentRecord(job=job, digest=digest(text)[:16], identity=old.identity, row=old.row)
    record.is_uncounted = True
    return record, text


def _difference(old: Sequence[SentRecord], new: Sequence[SentRecord]) -> str:
    if not new:
        return "the job is no longer in this feed"
    if any(record.identity == UNKNOWN for record in old):
        return "the job may have been sent between a backup and its restore, with any values"
    if not all(record.identity for record in old):
        return "the job has changed since an earlier Gridtally sent it, which kept no values"
    theirs, ours = _facts(old), _facts(new)
    changes = [
        f"{name} {theirs[name]} there, {ours[name]} here" for name in ours if theirs[name] != ours[name]
    ]
    return "; ".join(changes) or "the job's user or account, or the feed's settings, have changed"


def _facts(records: Sequence[SentRecord]) -> dict[str, str]:
    each_job = [
        {
            "project": job.project,
            "cluster": job.cluster,
            "job id": job.job_id,
            "partition": job.partition,
            "QOS": job.qos,
            "state": job.state,
            "exit status": job.exit_status,
            "start": utc(job.start_time),
            "end": utc(job.end_time),
            "elapsed seconds": job.wall_seconds,
            "CPU seconds used": job.used_cpu_seconds,
            "CPUs": job.allocated.cpus,
            "GPUs": job.allocated.gpus,
            "nodes": job.allocated.nodes,
            "MiB of memory": job.allocated.memory_mib,
            "score": job.score_millis / 1000,
        }
        for job in (record.job for record in records)
    ]
    return {"records": str(len(records))} | {
        name: " and ".join(sorted({str(facts[name] or "none") for facts in each_job})) for name in each_job[0]
    }


def sent_in_format_1(run: FeedRun, digests: Mapping[str, str]) -> list[SentRecord]:
    """Finds a run's records in what format 1 kept: a digest of each record, under a digest of its id."""
    keys = [key.split("/") for key in run.keys]
    job_id, stem = run.jobs[0].job_id, run.jobs[0].job_id.removesuffix(".0")
    ids = {
        feed_id(site, cluster, name, int(submit_time), part)
        for site, cluster, local_id, submit_time in keys
        for name, part in product(
            {job_id, stem, f"{stem}.0", keys[0][2], local_id},
            ("", digest(local_id)[:8], *map(str, range(1, len(run.jobs) + 1))),
        )
    }
    known = {name: digests.get(digest(name)[:20]) for name in sorted(ids)}
    return [SentRecord(job={"id": name}, digest=text) for name, text in known.items() if text]
