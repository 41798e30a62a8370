"""Writes small sacct exports, and adds up the usage that is read from them."""

import io
from pathlib import Path
from zoneinfo import ZoneInfo

from gridtally.ledger.joining.join import join
from gridtally.ledger.joining.reported_values import Report
from gridtally_probe.reading import ReadOptions, run_key, unpacked
from gridtally_probe.slurm import files
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

DATA = Path(__file__).parents[2] / "data"
JOB = {
    "JobID": "7",
    "JobIDRaw": "7",
    "Cluster": "alpha",
    "User": "ada",
    "Account": "astro",
    "Partition": "gpu",
    "JobName": "sim",
    "Submit": "2025-02-10T08:59:00",
    "Start": "2025-02-10T09:00:00",
    "End": "2025-02-10T09:10:00",
    "ElapsedRaw": "600",
    "State": "COMPLETED",
    "NNodes": "1",
    "NCPUS": "4",
    "AllocTRES": "billing=4,cpu=4,gres/gpu=1,mem=8G,node=1",
    "NodeList": "n1",
}


def export(*jobs, without="", last=None, delimiter="|"):
    """Writes `sacct -P` output. Each job gives only what differs from JOB, and they are numbered from 1."""
    rows = [JOB | {"JobID": str(n), "JobIDRaw": str(n)} | job for n, job in enumerate(jobs, 1)]
    names = [name for name in dict.fromkeys(k for row in rows for k in row) if name not in without.split()]
    names.sort(key=lambda name: name == last)
    lines = [names, *([row.get(name, "") for name in names] for row in rows)]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def capture(name):
    return (DATA / "slurm" / name).read_bytes()


def read(content, timezone="UTC", **options):
    content = content.encode() if isinstance(content, str) else content
    options = ReadOptions("site", ZoneInfo(timezone), **options)
    assert files.recognises(content[:65536], options)
    return list(unpacked(files.read(io.BytesIO(content), "jobs", options)))


def records(readings):
    return [reading for reading in readings if isinstance(reading, UsageRecord)]


def rejects(readings):
    return [reading for reading in readings if isinstance(reading, Reject)]


def only(content, **options):
    (record,) = read(content, **options)
    assert isinstance(record, UsageRecord), record
    return record


def runs(readings):
    reports = {}
    for record in records(readings):
        reports.setdefault(run_key(record), []).append(record)
    return [join(map(Report, group)) for group in reports.values()]


def totals(readings):
    """Returns the runs, CPU seconds and GPU seconds, after checking that nothing was rejected."""
    assert not rejects(readings)
    attempts = [run.attempts[0] for run in runs(readings)]
    cpu = sum(attempt.allocated.cpus * attempt.wall_seconds for attempt in attempts)
    return len(attempts), cpu, sum(attempt.allocated.gpus * attempt.wall_seconds for attempt in attempts)


def charged(record):
    """Returns every value of a record that decides who pays how much."""
    attempt = record.attempts[0]
    allocated = attempt.allocated
    owner = record.job_id, record.local_id, record.submit_time, record.user, record.account, record.partition
    times = attempt.start_time, attempt.end_time, attempt.wall_seconds
    return (
        *owner,
        *times,
        allocated.cpus,
        allocated.gpus,
        sorted(allocated.gpus_by_type.items()),
        allocated.nodes,
        attempt.hosts,
    )
