"""Writes Gratia and AUDITOR records, and frames the records of every format as messages."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec

from gridtally.exchange.feeds.outgoing import apel, tables
from gridtally.exchange.feeds.rules import Style, escaped, utc
from gridtally_probe.wire.feeds_pb2 import FeedJob

NAMESPACE = "http://www.gridforum.org/2003/ur-wg"


def gratia_record(job: FeedJob, style: Style) -> bytes:
    """Returns the job as usage-record XML. It has no current time in it, so a resent job is identical."""
    root = Element("JobUsageRecord", {"xmlns": NAMESPACE, "xmlns:urwg": NAMESPACE})

    def add(name: str, value: object, parent: Element = root, **attributes: str) -> None:
        if value != "":
            named = {f"urwg:{key}": text for key, text in attributes.items()}
            SubElement(parent, name, named).text = escaped(str(value))

    SubElement(
        root, "RecordIdentity", {"urwg:recordId": escaped(job.id), "urwg:createTime": utc(job.end_time)}
    )
    identity, person = SubElement(root, "JobIdentity"), SubElement(root, "UserIdentity")
    add("GlobalJobId", job.id, identity)
    add("LocalJobId", job.job_id, identity)
    add("LocalUserId", style.user(job), person)
    add("CommonName", "withheld" if style.withhold_users else job.user, person)
    add("VOName", style.vo(job), person)
    add("ReportableVOName", style.vo(job), person)
    code = job.exit_status or "0"
    add("Status", code)
    add("WallDuration", f"PT{job.wall_seconds}S")
    if job.HasField("used_cpu_seconds"):  # User and system time are stored as one sum.
        add("CpuDuration", f"PT{job.used_cpu_seconds}S", usageType="user")
    add("StartTime", utc(job.start_time))
    add("EndTime", utc(job.end_time))
    add("MachineName", job.cluster)
    add("Queue", job.partition)
    add("ProjectName", job.project if style.vo(job) else "")
    add("NodeCount", job.allocated.nodes or 1, metric="total")
    add("Processors", job.allocated.cpus, metric="total")
    add("GPUs", job.allocated.gpus or "", metric="total")
    if score := style.score_millis(job):
        add("ServiceLevel", score / 1000, type=apel.BENCHMARKS[style.settings.benchmark])
    add("SiteName", style.site(job))
    add("ProbeName", style.probe_name)
    add("Njobs", 1)
    add("Resource", code if code.isdecimal() else "", description="ExitCode")
    add("Resource", "Batch", description="ResourceType")
    for name, value in style.details(job).items():
        add("Resource", value, description=f"gridtally_{name}")
    return tostring(root, encoding="unicode").encode()


def auditor_record(job: FeedJob, style: Style) -> bytes:
    """Returns the job as AUDITOR's JSON."""
    names, size, score = style.settings.auditor, job.allocated, style.score_millis(job)
    meta = {
        names.site[0]: style.site(job),
        names.cluster[0]: job.cluster,
        names.user[0]: style.user(job),
        names.project[0]: style.vo(job),
        names.partition[0]: job.partition,
    } | {f"gridtally_{name}": value for name, value in style.details(job).items()}
    amounts = {
        names.nodes[0]: size.nodes or 1,
        names.gpus[0]: size.gpus,
        names.memory_mib[0]: size.memory_mib,
    }
    amounts = {name: amount for name, amount in amounts.items() if amount}
    if job.HasField("used_cpu_seconds"):
        amounts[names.cpu_time[0]] = job.used_cpu_seconds * (1 if names.cpu_time_unit == "seconds" else 1000)
    scores = [{"name": style.settings.benchmark, "value": score / 1000}] if score else []
    return msgspec.json.encode(
        {
            "record_id": escaped(job.id),
            "meta": {name: [escaped(value)] for name, value in meta.items() if value},
            "components": [
                {"name": names.cpus[0], "amount": size.cpus, "scores": scores},
                *({"name": name, "amount": amount, "scores": []} for name, amount in amounts.items()),
            ],
            # AUDITOR counts from start to stop, so suspensions and waits between attempts are left out here.
            "start_time": utc(job.end_time - job.wall_seconds),
            "stop_time": utc(job.end_time),
            "runtime": job.wall_seconds,
        }
    )


class MessageFormat(NamedTuple):
    opening: bytes
    between: bytes = b""
    closing: bytes = b""
    suffix: str = ".apel"
    message_records: int = 1000

    def framed(self, records: Iterable[bytes]) -> Iterator[bytes]:
        yield self.opening
        for number, record in enumerate(records):
            yield self.between + record if number else record
        yield self.closing


FORMATS = {
    **{kind: MessageFormat(f"{header}\n".encode()) for kind, header in apel.HEADERS.items()},
    "gratia": MessageFormat(b"<RecordEnvelope>\n", b"\n", b"\n</RecordEnvelope>\n", ".xml", 200),
    "auditor": MessageFormat(b"[\n", b",\n", b"\n]\n", ".json", 200),
}
JOB_RECORDS = {"apel-jobs": apel.job_record, "gratia": gratia_record, "auditor": auditor_record}
TABLES = {"csv": tables.write_csv, "parquet": tables.write_parquet}
SUMMARIES = frozenset(FORMATS.keys() - JOB_RECORDS.keys())
