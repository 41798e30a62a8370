"""Builds a usage record from a job ad. The record has one attempt: the run that the ad shows."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import parallel, run_times
from gridtally_probe.htcondor.attribute_order import AdParser
from gridtally_probe.htcondor.classad import Ad, BadAdError, attribute_pattern
from gridtally_probe.htcondor.run_times import EPOCH, HISTORY, QUEUE, STARTD, AdKind, Run
from gridtally_probe.htcondor.slot_sizes import SIZE_ATTRIBUTES, machine_of, set_total, slot_size
from gridtally_probe.reading import NotARun, ReadOptions, add_guesses
from gridtally_probe.wire import usage_pb2 as wire
from gridtally_probe.wire.usage_pb2 import GUESS_GPUS, GUESS_RUN_TIMES, GUESS_SIZE, Guess

MAX_CACHED_PARTS = 1024
MAX_TEXT_LENGTH = 1024
ABSURD_CPU_SECONDS = 2e9
ABSURD_MEMORY_KIB = 2**40
VANILLA, MPI, GRID, PARALLEL = 5, 8, 9, 11
_UNIVERSES = {1: "standard", MPI: "mpi", GRID: "grid", 10: "java", PARALLEL: "parallel", 13: "vm"}
_ON_THE_ACCESS_POINT = {7: NotARun("scheduler universe"), 12: NotARun("local universe")}
_LATER_PROC = NotARun("charged with the first proc of its parallel job")
_QUEUE_STATES = {run_times.IDLE: "REQUEUED", run_times.HELD: "REQUEUE_HOLD", run_times.SUSPENDED: "SUSPENDED"}
_EVIDENCE = {
    EPOCH: wire.EVIDENCE_EPOCH,
    HISTORY: wire.EVIDENCE_HISTORY,
    QUEUE: wire.EVIDENCE_QUEUE,
    STARTD: wire.EVIDENCE_QUEUE,
}
_parse_record = wire.UsageRecord.FromString
_cached_record = lru_cache(maxsize=MAX_CACHED_PARTS)(_parse_record)
"""Copying a cached record with `__deepcopy__` is quicker than parsing it again."""
_TO_SLURM = re.compile(r"\s*(batch\s+)?slurm\b", re.IGNORECASE)
_JOB_ATTRIBUTES = """ClusterId ProcId QDate GlobalJobId Owner User JobBatchName RoutedToJobId GridResource
    ExitCode ExitSignal ExitBySignal NumJobStarts RemoteHost LastRemoteHost RemoteUserCpu RemoteSysCpu
    CumulativeRemoteUserCpu CumulativeRemoteSysCpu AllowedExecuteDuration AllowedJobDuration
    ResidentSetSize_RAW ResidentSetSize MemoryUsage GPUsAverageUsage"""


@dataclass(frozen=True)
class SlotAttributes:
    """Names the site's attributes for a slot's benchmark score, owning group and shared flag."""

    score: str = "HS23PerCore"
    owner: str = "OwnerGroup"
    shared: str = "SharedSlot"


class RecordBuilder:
    """Builds the records for the ads of one file or one schedd."""

    def __init__(self, options: ReadOptions, slot_attributes: SlotAttributes, origin: wire.Origin) -> None:
        for name in (*vars(slot_attributes).values(), *options.machine_attributes, *options.job_attributes):
            if not re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII):
                raise InputError(f"{name!r} is not the name of a ClassAd attribute")
        self.options, self.slot_attributes, self.origin = options, slot_attributes, origin
        self.schedd = options.cluster or ""
        machine = {name.lower(): name for name in options.machine_attributes} | vars(slot_attributes)
        self._machine_attributes = {key: f"machineattr{name.lower()}0" for key, name in machine.items()}
        self._job_attributes = [name.lower() for name in options.job_attributes]
        self._text_names = [
            "acctgroup",
            "accountinggroup",
            *self._machine_attributes.values(),
            *self._job_attributes,
        ]
        self._shared_names = (*SIZE_ATTRIBUTES, *self._text_names)
        self._shared_parts: dict[tuple[object, ...], bytes] = {}
        fixed_names = f"JobUniverse {_JOB_ATTRIBUTES} {run_times.TIME_ATTRIBUTES} {parallel.ATTRIBUTES}"
        self.attribute_names = [*fixed_names.split(), *self._shared_names]
        self.attribute_pattern = attribute_pattern(*self.attribute_names)
        self.parser = AdParser(self.attribute_names)
        self.parallel_jobs = parallel.ParallelJobs()

    def record(self, ad: Ad, kind: AdKind, write_time: int = 0) -> wire.UsageRecord | NotARun:
        local_id, submit_time = job_identity(ad)
        status = ad.seconds("jobstatus")
        if not local_id or not submit_time or (not status and kind is not EPOCH):
            raise BadAdError("the ad lacks a readable ClusterId, ProcId, QDate or JobStatus")
        if not self.options.cluster:
            self.learn_schedd(ad.string("globaljobid"), local_id)
        universe = ad.seconds("jobuniverse") or VANILLA
        if universe in _ON_THE_ACCESS_POINT:
            return _ON_THE_ACCESS_POINT[universe]
        # Only a run in a slot here writes an epoch, whatever else the ad claims.
        if "routedtojobid" in ad.names and kind is not EPOCH and ad.string("routedtojobid"):
            return NotARun("routed to another job")
        if universe == GRID and _TO_SLURM.match(ad.string("gridresource")):
            return NotARun("sent to Slurm")
        nodes = None
        if is_parallel := is_parallel_job(ad, universe):
            is_later_proc = not local_id.endswith(".0")
            has_start_date = ad.seconds("jobcurrentstartdate") > 0
            # Only the first proc gets a start date. A later one with its own date is a separate job,
            # unless it lists the hosts of a parallel universe job.
            alone = (
                is_later_proc
                and has_start_date
                and not (universe in (MPI, PARALLEL) and "allremotehosts" in ad.names)
            )
            if nodes := parallel.job_nodes(ad, self.schedd, local_id, submit_time, alone):
                self.parallel_jobs.remember(nodes)
            if is_later_proc and not has_start_date and "allremotehosts" in ad.names:
                return _LATER_PROC
            if is_later_proc and has_start_date and not alone:
                local_id = local_id.partition(".")[0] + ".0"
        run = run_times.last_run(ad, kind, status, write_time)
        if run is None:
            return NotARun("never started")
        if not self.schedd:
            raise BadAdError("GlobalJobId is missing or edited, so the schedd is unknown: give --cluster")

        # A failed start can share its second with the next run, and must not outrank it.
        evidence = _EVIDENCE[kind] if run.wall or kind is not EPOCH else wire.EVIDENCE_UNSPECIFIED
        shared_part = self._shared_part(ad, universe, kind, evidence)
        user = ad.string("owner") or ad.string("user").partition("@")[0]
        if not user:
            raise BadAdError("the ad has no Owner")
        # Protobuf merges concatenated parts, which is quicker than setting their fields.
        parts = shared_part + _outcome_part(ad, kind, status, run)
        record = (
            _cached_record(parts).__deepcopy__() if len(parts) < MAX_TEXT_LENGTH else _parse_record(parts)
        )
        record.local_id = record.job_id = local_id
        record.submit_time = submit_time
        record.user = user
        if "jobbatchname" in ad.names:
            record.name = ad.string("jobbatchname")[:MAX_TEXT_LENGTH]
        if "remoteusercpu" in ad.names and 0 <= (used_seconds := _cpu_seconds(ad)) < ABSURD_CPU_SECONDS:
            record.used_cpu_millis = round(used_seconds * 1000)
        if "allowedexecuteduration" in ad.names or "allowedjobduration" in ad.names:
            limits = (ad.seconds("allowedexecuteduration"), ad.seconds("allowedjobduration"))
            record.time_limit_seconds = min((limit for limit in limits if 0 < limit < 10**9), default=0)

        attempt = record.attempts[0]
        attempt.hosts = machine_of(ad.string("remotehost") or ad.string("lastremotehost"))
        attempt.start_time = run.start
        attempt.end_time = observed = run.start + run.wall
        attempt.wall_seconds = run.wall
        if run.earlier:
            attempt.earlier_wall_seconds = run.earlier
        if run.running:
            attempt.running = True
        if kind is HISTORY or kind is QUEUE:
            changed = ad.seconds("servertime" if kind is QUEUE else "enteredcurrentstatus")
            if observed < changed < run_times.LATEST_TIME:
                observed = changed
        record.observed_time = observed
        if run.guessed:
            add_guesses(record, [wire.GUESS_RUN_TIMES])
        if ad.exported:
            add_guesses(record, _guesses_for_missing_attributes(ad, ad.exported, kind, run, is_parallel))
        if is_parallel:
            self.parallel_jobs.set_size(record, nodes)
        else:  # The ad of a parallel job has these figures of one node only.
            _add_memory_and_gpu_use(record, ad, run)
        return record

    def learn_schedd(self, global_id: str, local_id: str) -> None:
        """Takes the schedd's name from a GlobalJobId, unless an edit has made that id wrong."""
        name, separator, _ = global_id.partition(f"#{local_id}#")
        if name and separator and "/" not in name:
            self.schedd = name

    def _shared_part(self, ad: Ad, universe: int, kind: AdKind, evidence: wire.Evidence) -> bytes:
        """Returns the serialised part of a record that many jobs share: account, size and attributes."""
        texts = ad.raw_values(self._shared_names)
        key = (texts, self.schedd, universe, kind, evidence)
        if (shared_part := self._shared_parts.get(key)) is None:
            references = ad.reference_count
            shared_part = self._build_shared_part(ad, universe, kind, evidence).SerializeToString()
            # A part that depends on other attributes, through an expression, cannot be reused.
            if ad.reference_count == references and len(self.schedd) + sum(map(len, texts)) < 2048:
                if len(self._shared_parts) >= MAX_CACHED_PARTS:
                    self._shared_parts.clear()
                self._shared_parts[key] = shared_part
        return shared_part

    def _build_shared_part(
        self, ad: Ad, universe: int, kind: AdKind, evidence: wire.Evidence
    ) -> wire.UsageRecord:
        """Builds the shared part. It may read only the attributes in `_shared_names`, the cache's key."""
        record = wire.UsageRecord(
            site=self.options.site,
            cluster=self.schedd,
            scheduler=wire.SCHEDULER_HTCONDOR,
            origin=self.origin,
            account=account_of(ad),
            guesses=() if self.options.cluster else (wire.GUESS_CLUSTER,),
        )
        attempt = record.attempts.add(evidence=evidence, account=record.account if kind is EPOCH else "")
        requested, allocated = slot_size(ad)
        set_total(record.requested, [requested])
        set_total(attempt.allocated, [allocated])
        for name in self._job_attributes:
            if value := ad.string(name):
                record.attributes[name] = value[:MAX_TEXT_LENGTH]
        if universe != VANILLA:
            record.attributes["universe"] = _UNIVERSES.get(universe, str(universe))
        for key, name in self._machine_attributes.items():
            if value := ad.string(name):
                attempt.attributes[key] = (
                    str(is_true(value)).lower() if key == "shared" else value[:MAX_TEXT_LENGTH]
                )
        return record


def is_parallel_job(ad: Ad, universe: float | None) -> bool:
    """Tells whether the job is parallel. WantParallelScheduling makes a vanilla job parallel too."""
    return (
        universe in (MPI, PARALLEL)
        or "allremotehosts" in ad.names
        or ("wantparallelscheduling" in ad.names and is_true(ad.string("wantparallelscheduling")))
    )


def is_true(text: str) -> bool:
    return text.lower() in ("true", "1", "yes")


def job_identity(ad: Ad) -> tuple[str, int]:
    """Returns the local id and the submit time. Either is empty if it cannot be read."""
    cluster, proc, submitted = ad.number("clusterid"), ad.number("procid"), ad.number("qdate")
    return (
        f"{int(cluster)}.{int(proc)}" if cluster is not None and proc is not None else "",
        int(submitted) if submitted and 0 < submitted < run_times.LATEST_TIME else 0,
    )


def account_of(ad: Ad) -> str:
    """Returns the accounting group. Jobs that set +AccountingGroup = "group.user" have no AcctGroup."""
    return ad.string("acctgroup") or ad.string("accountinggroup").rsplit(".", 1)[0]


def _outcome_part(ad: Ad, kind: AdKind, status: int, run: Run) -> bytes:
    """Returns the serialised part of a record that holds the job's state and exit status."""
    if kind is EPOCH or kind is STARTD:
        # JobStatus and ExitCode are not final here.
        return _state_part("REQUEUED" if ad.seconds("lastvacatetime") >= run.start else "COMPLETING", False)
    if status == run_times.COMPLETED or (
        status == run_times.REMOVED and ad.seconds("completiondate") >= run.start
    ):
        if ad.raw_value("exitbysignal").rstrip().lower() == "true":
            signal = f"signal {ad.string('exitsignal')}".strip()
            return _state_part.__wrapped__("FAILED", True, signal)  # It may be long, so it is not cached.
        code = ad.number("exitcode")
        if code is None and ad.exported and not ad.exported.issuperset(("exitcode", "exitbysignal")):
            return _state_part("UNKNOWN", True)  # JobStatus does not tell success from failure.
        return _state_part("FAILED", True, str(code)) if code else _COMPLETED
    if status == run_times.REMOVED or kind is HISTORY:
        return _state_part("CANCELLED", kind is HISTORY)
    return _state_part(_QUEUE_STATES.get(status, "RUNNING"), False)


@lru_cache(maxsize=512)
def _state_part(state: str, finished: bool, exit_status: str = "") -> bytes:
    return wire.UsageRecord(state=state, finished=finished, exit_status=exit_status).SerializeToString()


_COMPLETED = _state_part("COMPLETED", True)


def _cpu_seconds(ad: Ad) -> float:
    used_seconds = (ad.number("remoteusercpu") or 0) + (ad.number("remotesyscpu") or 0)
    # The cumulative figures count a run twice after a reconnect, and one node of a parallel job.
    if ad.number("numjobstarts") != 1:
        every_run = (ad.number("cumulativeremoteusercpu") or 0) + (ad.number("cumulativeremotesyscpu") or 0)
        used_seconds = max(used_seconds, every_run)
    return used_seconds


def _add_memory_and_gpu_use(record: wire.UsageRecord, ad: Ad, run: Run) -> None:
    # The schedd rounds ResidentSetSize up, and MemoryUsage is mostly an expression that converts it.
    kib = ad.number("residentsetsize_raw")
    if kib is None and (kib := ad.number("residentsetsize")) is None:
        kib = (ad.number("memoryusage") or 0) * 1024
    if 0 < kib < ABSURD_MEMORY_KIB:
        record.peak_memory_mib = math.ceil(kib / 1024)
    # This is how many GPUs were busy on average in the last run, which stands for the earlier ones too.
    busy_gpus = ad.number("gpusaverageusage")
    if busy_gpus is not None and 0 <= (seconds := busy_gpus * (run.wall + run.earlier)) < ABSURD_CPU_SECONDS:
        record.used_gpu_millis = round(seconds * 1000)


_TIME_ATTRIBUTES = frozenset(
    """jobstartdate jobcurrentstartdate joblaststartdate completiondate enteredcurrentstatus lastvacatetime
    remotewallclocktime lastremotewallclocktime committedtime""".split()  # noqa: SIM905
)


def _guesses_for_missing_attributes(
    ad: Ad, exported: frozenset[str], kind: AdKind, run: Run, parallel: bool
) -> Iterator[Guess]:
    """Yields the values that had to be guessed because an export held only some attributes."""
    if "gpusprovisioned" not in exported:
        yield GUESS_GPUS
    if (
        ("cpusprovisioned" not in exported and "machineattrcpus0" not in ad.names)
        or ("cpusprovisioned" not in ad.names and "machineattrcpus0" not in exported)
        or ("requestmemory" in exported and "memoryprovisioned" not in exported)
        or (parallel and "allremotehosts" not in exported)
    ):
        yield GUESS_SIZE
    # Where the dates and the total agree on one run, no other attribute could change it.
    dates_match_total = (
        run.wall == ad.seconds("remotewallclocktime") == ad.seconds("completiondate") - run.start
    )
    if kind is HISTORY and not dates_match_total and not _TIME_ATTRIBUTES.issubset(exported):
        yield GUESS_RUN_TIMES
