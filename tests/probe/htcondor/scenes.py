"""Provides the HTCondor tests with captured files, ads made to order, and the usage charged for them."""

import csv
import io
import re
from datetime import UTC
from pathlib import Path

from gridtally.ledger.joining.join import join
from gridtally.ledger.joining.reported_values import Report
from gridtally.ledger.pricing.intervals import billable_intervals
from gridtally_probe.htcondor import files
from gridtally_probe.reading import ReadOptions, run_key
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

DATA = Path(__file__).parents[2] / "data" / "htcondor"
OPTIONS = ReadOptions(site="ihep", timezone=UTC, cluster="ap01")
T = 1_750_000_000


def family(name, folder=DATA):
    return [*sorted(folder.glob(f"{name}.2*")), folder / name]


def split_ads(content):
    return re.findall(rb"(?s).*?\n\*\*\* [^\n]*\n", content)


def read(source, options=OPTIONS):
    content = source.read_bytes() if isinstance(source, Path) else source
    assert files.recognises(content[:65536], options)
    return list(files.read(io.BytesIO(content), "input", options))


def read_all(paths, options=OPTIONS):
    return [reading for path in paths for reading in read(path, options)]


def records(readings):
    return [reading for reading in readings if isinstance(reading, UsageRecord)]


def rejects(readings):
    return [reading for reading in readings if isinstance(reading, Reject)]


def merged(readings):
    """Joins the reports of each job as the server does, and returns the records by job id."""
    jobs = {}
    for record in records(readings):
        jobs.setdefault(run_key(record), []).append(record)
    by_id = {reports[0].job_id: join(map(Report, reports)) for reports in jobs.values()}
    assert len(by_id) == len(jobs), "one job has two identities"
    return by_id


def seconds(record, resource="cpus"):
    return sum(
        getattr(stretch.allocated, resource) * stretch.wall_seconds for stretch in billable_intervals(record)
    )


def cpu_seconds(readings):
    return {job: seconds(record) for job, record in merged(readings).items()}


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def assert_right_usage(readings, expected=DATA / "expected.tsv"):
    jobs = merged(readings)
    for row in table(expected):
        record = jobs.get(row["job_id"])
        for column, resource in (("cpu_seconds", "cpus"), ("gpu_seconds", "gpus")):
            charged = seconds(record, resource) if record else 0
            assert abs(charged - int(row[column])) <= int(row["tolerance"]), (row, charged)


def long_ad(**changes):
    """Writes the ad of a job that held 2 cores for 100 s.

    Values are ClassAd text; None omits an attribute.
    """
    ad = {
        "AcctGroup": '"group_juno"',
        "ClusterId": 1,
        "CompletionDate": T + 100,
        "CpusProvisioned": 2,
        "EnteredCurrentStatus": T + 100,
        "JobCurrentStartDate": T,
        "JobStartDate": T,
        "JobStatus": 4,
        "JobUniverse": 5,
        "Owner": '"alice"',
        "ProcId": 0,
        "QDate": T - 60,
        "RemoteWallClockTime": "100.0",
    } | changes
    return "".join(f"{name} = {value}\n" for name, value in ad.items() if value is not None).encode()


def history_ad(written=T + 100, **changes):
    banner = f"*** Offset = 0 ClusterId = {changes.get('ClusterId', 1)} ProcId = 0 CompletionDate = -1"
    return long_ad(**changes) + f"{banner} CurrentTime = {written}\n".encode()


def epoch_ad(end=T + 100, **changes):
    changes = {
        "CompletionDate": None,
        "JobStatus": 2,
        "RemoteWallClockTime": 0,
        "EpochWriteDate": end,
    } | changes
    return long_ad(**changes) + f"*** EPOCH ClusterId=1 ProcId=0 RunInstanceId=0 CurrentTime={end}\n".encode()


def queue_ad(now, **changes):
    changes = {"CompletionDate": None, "JobStatus": 2, "RemoteWallClockTime": 0, "ServerTime": now} | changes
    return long_ad(**changes) + b"\n"
