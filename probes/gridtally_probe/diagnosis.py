"""Gathers what the probe's commands `check`, `status` and `reconcile` print."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gridtally_probe.batching import PROBE_BATCH_BYTES, ReadCounts, pack_batches
from gridtally_probe.errors import AccessError, GridtallyError
from gridtally_probe.iso_time import iso_time
from gridtally_probe.reading import CheckResult, Reading, run_key
from gridtally_probe.rpc import Connection
from gridtally_probe.senders import Sender, ServerSender
from gridtally_probe.settings import Settings
from gridtally_probe.spool import FILE_NAME, RESERVE_BYTES, Spool, in_use
from gridtally_probe.wire.ingest_pb2 import CompareRequest, CompareResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch


def run_checks(settings: Settings) -> Iterator[CheckResult]:
    try:
        yield from settings.source().check()
    except GridtallyError as error:
        yield CheckResult(
            "scheduler", False, str(error), "Fix this and check again: later checks were not run"
        )
    yield _check_spool(settings)
    yield from _check_secrets(settings)
    if settings.kafka:
        remedy = "Check kafka.bootstrap, kafka.prefix, the TLS and SASL settings, and the firewall"
        yield _check_connection("kafka", settings.sender, remedy)
    if settings.server:
        remedy = "Check server.address, server.tls, server.token_file and the firewall"
        yield _check_connection("server", lambda: ServerSender(settings.connection()), remedy)
    if not (settings.kafka or settings.server):
        yield CheckResult("destination", False, "none is set", "Add a `kafka:` or a `server:` section")


def status(settings: Settings) -> dict[str, object]:
    zone = settings.zone()
    with Spool(settings.spool.directory) as spool:
        backlog = spool.backlog()
        return {
            "source": spool.recall("owner"),
            "running": in_use(settings.spool.directory),
            "collected_until": iso_time(backlog.collected_until, zone),
            "complete_until": iso_time(backlog.complete_until, zone),
            "last_heartbeat": iso_time(spool.recall("heartbeat_time"), zone),
            "waiting_batches": backlog.batches,
            "waiting_records": backlog.records,
            "refused_batches": backlog.refused_batches,
            "spool_bytes": backlog.size_bytes,
            "spool_limit_bytes": settings.spool.limit_bytes,
            "problems": spool.recall("problems") or [],
        }


def _check_connection(subject: str, connect: Callable[[], Sender], remedy: str) -> CheckResult:
    try:
        with closing(connect()) as sender:
            sender.check()
            return CheckResult(subject, True, f"{sender.destination} answers")
    except AccessError as error:
        remedy = (
            "Make a token that may send usage (`gridtally token create`), and put it in server.token_file"
        )
        return CheckResult(subject, False, str(error), remedy)
    except GridtallyError as error:
        return CheckResult(subject, False, str(error), remedy)


def _check_spool(settings: Settings) -> CheckResult:
    directory = Path(settings.spool.directory).absolute()
    file = directory / FILE_NAME
    nearest_existing = next(path for path in (file, *file.parents) if os.access(path, os.F_OK))
    if not os.access(nearest_existing, os.W_OK) or not (
        nearest_existing == file or nearest_existing.is_dir()
    ):
        remedy = f"Make {directory} a folder that the probe's user owns, and run this check as that user"
        return CheckResult("spool", False, f"{nearest_existing} cannot be written", remedy)
    spool_bytes = 0
    if nearest_existing == file:
        try:
            with Spool(str(directory)) as spool:
                spool.require_owner(settings.source_name())
                spool_bytes = spool.backlog().size_bytes
        except GridtallyError as error:
            return CheckResult("spool", False, str(error), "The probe does not start until this is fixed")
    free_bytes = shutil.disk_usage(nearest_existing).free
    detail = f"{directory} has {free_bytes >> 20:,} MiB free, for a limit of {settings.spool.limit_mib:g} MiB"
    if free_bytes + spool_bytes < settings.spool.limit_bytes + RESERVE_BYTES:
        return CheckResult("spool", False, detail, "Free some space, or lower spool.limit_mib")
    return CheckResult("spool", True, detail)


def _check_secrets(settings: Settings) -> Iterator[CheckResult]:
    kafka, server = settings.kafka, settings.server
    files = [kafka.key_file, kafka.sasl_password_file] if kafka else []
    if server:
        files += [server.token_file, server.tls.key_file if server.tls else None]
    for file in filter(None, files):
        if os.access(file, os.R_OK) and Path(file).stat().st_mode & 0o007:
            yield CheckResult("secrets", False, f"{file} is open to every user", f"Run: chmod o= {file}")
    if kafka and kafka.sasl_mechanism == "PLAIN" and kafka.security_protocol == "SASL_PLAINTEXT":
        yield CheckResult("secrets", False, "the Kafka password travels in clear text", "Set kafka.tls: true")


class Mismatch(NamedTuple):
    job_id: str
    submit_time: int
    kind: str
    """The kind is "missing", "different" or "unreadable"."""
    detail: str


@dataclass
class ReconcileCounts:
    compared: int = 0
    resent: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    """This gives the kind of mismatch for each job that has one."""


def find_mismatches(
    readings: Iterable[Reading], connection: Connection, resend_to: Sender | None, counts: ReconcileCounts
) -> Iterator[Mismatch]:
    """Yields at most one mismatch for each job, although HTCondor gives several records of some jobs."""
    for batch in pack_batches(readings, ReadCounts(), PROBE_BATCH_BYTES):
        counts.compared += len(batch.records)
        differences = connection.call(CompareRequest(records=batch.records), CompareResponse).differences
        records = [batch.records[difference.index] for difference in differences]
        if resend_to and (records or batch.rejects):
            resend_to.send(
                [UsageBatch(format_version=batch.format_version, records=records, rejects=batch.rejects)]
            )
            counts.resent += len(records)
        for record, difference in zip(records, differences, strict=True):
            if run_key(record) not in counts.kinds:
                kind = counts.kinds[run_key(record)] = "missing" if difference.missing else "different"
                yield Mismatch(record.job_id, record.submit_time, kind, difference.detail)
        for reject in batch.rejects:
            detail = f"{reject.place}: {reject.reason}"
            counts.kinds[f"{run_key(reject)} {detail}"] = "unreadable"
            yield Mismatch(reject.local_id, reject.submit_time, "unreadable", detail)
