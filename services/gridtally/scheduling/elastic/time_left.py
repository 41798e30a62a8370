"""Asks Slurm or HTCondor which job this process runs in, and how much time it has left."""

import os
import re
import time
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.htcondor.classad import Ad, BadAdError
from gridtally_probe.htcondor.records import RecordBuilder, SlotAttributes
from gridtally_probe.htcondor.run_times import AdKind
from gridtally_probe.reading import NotARun, ReadOptions
from gridtally_probe.slurm import values
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.wire import usage_pb2 as usage
from gridtally_probe.wire.elastic_pb2 import ElasticJob

TIMEOUT_SECONDS = 30
MAX_AD_CHARACTERS = 2**24
NO_LIMIT = 2**31 - 1
"""A startd without a time limit gives this as its TimeToLive."""

_JOB_COLUMNS = (
    *("JobID", "JobArrayID", "SubmitTime", "StartTime", "TimeLeft", "RestartCnt", "tres-alloc"),
    *("NodeList", "OverSubscribe", "UserName", "Partition", "QOS", "Account"),
)
_RUN_LIMITS = ("maxruntime", "allowedjobduration", "allowedexecuteduration")


class ThisJob(NamedTuple):
    job: ElasticJob
    seconds_left: int | None
    """This is None for a job without a time limit."""


def this_job(*, with_node: bool = False) -> ThisJob | None:
    """Returns the enclosing job, or None. HTCondor is tried first, as its pilots run inside Slurm jobs."""
    if path := os.environ.get("_CONDOR_JOB_AD"):
        return _htcondor_job(path, os.environ.get("_CONDOR_MACHINE_AD"))
    if job_id := os.environ.get("SLURM_JOB_ID"):
        return _slurm_job(job_id, with_node)
    return None


def seconds_left_at_start() -> int | None:
    """Reads SLURM_JOB_END_TIME, which Slurm sets from 23.02 on and does not update if the limit changes."""
    end = os.environ.get("SLURM_JOB_END_TIME", "")
    return max(int(end) - int(time.time()), 0) if re.fullmatch(r"[0-9]{1,10}", end) else None


def _slurm_job(job_id: str, with_node: bool) -> ThisJob:
    if not re.fullmatch(r"[0-9]{1,12}", job_id):
        raise InputError(f"SLURM_JOB_ID is {job_id[:40]!r}, which is no job's number")
    commands = SlurmCommands(SlurmSettings(timeout_seconds=TIMEOUT_SECONDS))
    columns = ",".join(f"{name}:|" for name in _JOB_COLUMNS)
    rows = commands.table(len(_JOB_COLUMNS), "squeue", "-a", "-h", "-j", job_id, "-O", columns)
    # One task of an array has the array's own number, which lists all of them.
    row = next((row for row in rows if row[0] == job_id), None)
    if row is None:
        raise UnavailableError(f"squeue does not list job {job_id}")
    _, shown, submitted, started, left, restarts, tres, hosts, sharing, user, partition, qos, account = row
    now = int(time.time())
    try:
        attempt = usage.Attempt(start_time=int(started), allocated=values.resources(tres), hosts=hosts)
        job = ElasticJob(restarts=int(restarts), record=usage.UsageRecord(submit_time=int(submitted)))
        # Past its limit, a job's time left is INVALID.
        seconds = (
            None if left in ("UNLIMITED", "NOT_SET") else 0 if left == "INVALID" else values.duration(left)
        )
    except ValueError:
        raise UnavailableError(f"squeue printed a job that cannot be read: {'|'.join(row)[:300]}") from None
    attempt.end_time = max(now, attempt.start_time)
    attempt.exclusive = sharing in ("NO", "EXCLUSIVE")
    if with_node and (shape := _node_shape(commands, hosts)):
        attempt.node_shape.CopyFrom(shape)
    record = job.record
    record.scheduler, record.local_id, record.job_id, record.user = usage.SCHEDULER_SLURM, job_id, shown, user
    record.cluster = os.environ.get("SLURM_CLUSTER_NAME") or commands.configuration("scontrol")["ClusterName"]
    record.partition, record.qos, record.account = (
        name.removeprefix("(null)") for name in (partition, qos, account)
    )
    record.attempts.append(attempt)
    return ThisJob(job, seconds)


def _node_shape(commands: SlurmCommands, hosts: str) -> usage.NodeShape | None:
    """Returns the shape of the job's nodes if they are all alike. A node's CPUs may be cores or threads."""
    rows = commands.table(5, "sinfo", "-a", "-N", "-h", f"--nodes={hosts}", "-o", "%c|%X|%Y|%m|%G")
    try:
        [(cpus, cores, memory, gpus)] = {
            (int(cpus), int(sockets) * int(per_socket), int(memory), values.gres(gres).gpus)
            for cpus, sockets, per_socket, memory, gres in rows
        }
    except ValueError:
        return None
    return usage.NodeShape(
        cores=cores, cpus_per_core=max(cpus // max(cores, 1), 1), gpus=gpus, memory_mib=memory
    )


def _htcondor_job(job_path: str, machine_path: str | None) -> ThisJob:
    ad, machine = _read_ad(job_path), _read_ad(machine_path) if machine_path else Ad("\n")
    now, names = int(time.time()), SlotAttributes()
    try:
        record = RecordBuilder(ReadOptions("", UTC), names, usage.ORIGIN_FILE).record(ad, AdKind.QUEUE, now)
    except BadAdError as error:
        raise InputError(f"{job_path}: {error}") from None
    if isinstance(record, NotARun):
        raise InputError(f"{job_path}: not a job in a slot ({record.reason})")
    attempt = record.attempts[0]
    attempt.hosts = machine.string("machine") or attempt.hosts
    if score := machine.string(names.score.lower()):
        attempt.attributes["score"] = score
    ends = [attempt.start_time + limit for name in _RUN_LIMITS if (limit := ad.number(name) or 0) > 0]
    if (end := machine.number("glidein_todie") or 0) > 0:
        ends.append(end)
    if 0 < (life := machine.number("timetolive") or 0) < NO_LIMIT:
        ends.append((machine.number("mycurrenttime") or attempt.start_time) + life)
    restarts = min(max(int(ad.number("numshadowstarts") or 1) - 1, 0), NO_LIMIT)
    return ThisJob(
        ElasticJob(record=record, restarts=restarts), max(int(min(ends)) - now, 0) if ends else None
    )


def _read_ad(path: str) -> Ad:
    with Path(path).open(encoding="utf-8", errors="replace") as file:
        text = file.read(MAX_AD_CHARACTERS + 1)
    if len(text) > MAX_AD_CHARACTERS:
        raise InputError(f"{path}: larger than the limit of {MAX_AD_CHARACTERS >> 20} MiB")
    return Ad(f"\n{text}")
