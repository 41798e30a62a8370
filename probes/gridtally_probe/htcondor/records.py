"""A job ad becomes a usage record with the one attempt that the ad shows."""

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
"""A copy is quicker than parsing, without the checks of `copy.deepcopy`."""
_TO_SLURM = re.compile(r"\s*(batch\s+)?slurm\b", re.IGNORECASE)
_JOB_ATTRIBUTES = """ClusterId ProcId QDate GlobalJobId Owner User JobBatchName RoutedToJobId GridResource
    ExitCode ExitSignal ExitBySignal NumJobStarts RemoteHost LastRemoteHost RemoteUserCpu RemoteSysCpu
    CumulativeRemoteUserCpu CumulativeRemoteSysCpu"""


@dataclass(frozen=True)
class SlotAttributes:
    """What the site calls a slot's benchmark score, owning group and shared flag."""

    score: str = "HS23PerCore"
    owner: str = "OwnerGroup"
    shared: str = "SharedSlot"


class RecordBuilder:
    """Reads the ads of one file or one schedd."""

    def __init__(self, options: ReadOptions, slot: SlotAttributes, origin: wire.Origin) -> None:
        for name in (*vars(slot).values(), *options.machine_attributes, *options.job_attributes):
            if not re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII):
                raise InputError(f"{name!r} is not the name of a ClassAd attribute")
        self.options, self.slot, self.origin = options, slot, origin
        self.schedd = options.cluster or ""
        machine = {name.lower(): name for name in options.machine_attributes} | vars(slot)
        self._machine = {key: f"machineattr{name.lower()}0" for key, name in machine.items()}
        self._job = [name.lower() for name in options.job_attributes]
        self._text_names = ["acctgroup", "accountinggroup", *self._machine.values(), *self._job]
        self._shape_names = (*SIZE_ATTRIBUTES, *self._text_names)
        self._shapes: dict[tuple[object, ...], bytes] = {}
        fixed_names = f"JobUniverse {_JOB_ATTRIBUTES} {run_times.TIME_ATTRIBUTES} {parallel.ATTRIBUTES}"
        self.names = [*fixed_names.split(), *self._shape_names]
        self.pick = attribute_pattern(*self.names)
        self.layouts = AdParser(self.names)
        self.parallel_jobs = parallel.ParallelJobs()

    def record(self, ad: Ad, kind: AdKind, written: int = 0) -> wire.UsageRecord | NotARun:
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
            later = not local_id.endswith(".0")
            dated = ad.seconds("jobcurrentstartdate") > 0
            # HTCondor dates the first proc alone. Any other with a start, that nothing ties to it, is a job.
            alone = later and dated and not (universe in (MPI, PARALLEL) and "allremotehosts" in ad.names)
            if nodes := parallel.job_nodes(ad, self.schedd, local_id, submit_time, alone):
                self.parallel_jobs.note(nodes)
            if later and not dated and "allremotehosts" in ad.names:
                return _LATER_PROC
            if later and dated and not alone:
                local_id = local_id.partition(".")[0] + ".0"
        run = run_times.last_run(ad, kind, status, written)
        if run is None:
            return NotARun("never started")
        if not self.schedd:
            raise BadAdError("GlobalJobId is missing or edited, so the schedd is unknown: give --cluster")

        # A failed start can share its second with the next run, and must not outrank it.
        evidence = _EVIDENCE[kind] if run.wall or kind is not EPOCH else wire.EVIDENCE_UNSPECIFIED
        shape = self._shape(ad, universe, kind, evidence)
        user = ad.string("owner") or ad.string("user").partition("@")[0]
        if not user:
            raise BadAdError("the ad has no Owner")
        # Protobuf merges pieces that follow one another, which is quicker than setting their fields.
        pieces = shape + _outcome_part(ad, kind, status, run)
        record = (
            _cached_record(pieces).__deepcopy__() if len(pieces) < MAX_TEXT_LENGTH else _parse_record(pieces)
        )
        record.local_id = record.job_id = local_id
        record.submit_time = submit_time
        record.user = user
        if "jobbatchname" in ad.names:
            record.name = ad.string("jobbatchname")[:MAX_TEXT_LENGTH]
        if "remoteusercpu" in ad.names and 0 <= (used := _cpu_seconds(ad)) < ABSURD_CPU_SECONDS:
            record.used_cpu_millis = round(used * 1000)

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
        if ad.columns:
            add_guesses(record, _guesses_for_missing_attributes(ad, ad.columns, kind, run, is_parallel))
        if is_parallel:
            self.parallel_jobs.size(record, nodes)
        return record

    def learn_schedd(self, global_id: str, local_id: str) -> None:
        """An edited GlobalJobId would make a second job of the same run, so the last sound one holds."""
        name, found, _ = global_id.partition(f"#{local_id}#")
        if name and found and "/" not in name:
            self.schedd = name

    def _shape(self, ad: Ad, universe: int, kind: AdKind, evidence: wire.Evidence) -> bytes:
        """The serialised part of a record that jobs share by the thousand."""
        texts = ad.all_written(self._shape_names)
        key = (texts, self.schedd, universe, kind, evidence)
        if (shape := self._shapes.get(key)) is None:
            references = ad.references
            shape = self._describe(ad, universe, kind, evidence).SerializeToString()
            # One that rests on other attributes cannot be reused.
            if ad.references == references and len(self.schedd) + sum(map(len, texts)) < 2048:
                if len(self._shapes) >= MAX_CACHED_PARTS:
                    self._shapes.clear()
                self._shapes[key] = shape
        return shape

    def _describe(self, ad: Ad, universe: int, kind: AdKind, evidence: wire.Evidence) -> wire.UsageRecord:
        """Of the ad, this may read the sizes and `_text_names` alone."""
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
        for name in self._job:
            if value := ad.string(name):
                record.attributes[name] = value[:MAX_TEXT_LENGTH]
        if universe != VANILLA:
            record.attributes["universe"] = _UNIVERSES.get(universe, str(universe))
        for key, name in self._machine.items():
            if value := ad.string(name):
                attempt.attributes[key] = (
                    str(is_true(value)).lower() if key == "shared" else value[:MAX_TEXT_LENGTH]
                )
        return record


def is_parallel_job(ad: Ad, universe: float | None) -> bool:
    """Whether the job is parallel. WantParallelScheduling makes one of a vanilla job."""
    return (
        universe in (MPI, PARALLEL)
        or "allremotehosts" in ad.names
        or ("wantparallelscheduling" in ad.names and is_true(ad.string("wantparallelscheduling")))
    )


def is_true(text: str) -> bool:
    return text.lower() in ("true", "1", "yes")


def job_identity(ad: Ad) -> tuple[str, int]:
    """The local id and the submit time, each where readable."""
    cluster, proc, submitted = ad.number("clusterid"), ad.number("procid"), ad.number("qdate")
    return (
        f"{int(cluster)}.{int(proc)}" if cluster is not None and proc is not None else "",
        int(submitted) if submitted and 0 < submitted < run_times.LATEST_TIME else 0,
    )


def account_of(ad: Ad) -> str:
    """Jobs that set +AccountingGroup = "group.user" themselves have no AcctGroup."""
    return ad.string("acctgroup") or ad.string("accountinggroup").rsplit(".", 1)[0]


def _outcome_part(ad: Ad, kind: AdKind, status: int, run: Run) -> bytes:
    """The serialised part of a record that says how the job stands."""
    if kind is EPOCH or kind is STARTD:
        # JobStatus and ExitCode are not final here.
        return _state_part("REQUEUED" if ad.seconds("lastvacatetime") >= run.start else "COMPLETING", False)
    if status == run_times.COMPLETED or (
        status == run_times.REMOVED and ad.seconds("completiondate") >= run.start
    ):
        if ad.written("exitbysignal").rstrip().lower() == "true":
            signal = f"signal {ad.string('exitsignal')}".strip()
            return _state_part.__wrapped__("FAILED", True, signal)  # Text of any length is not kept.
        code = ad.number("exitcode")
        if code is None and ad.columns and not ad.columns.issuperset(("exitcode", "exitbysignal")):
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
    used = (ad.number("remoteusercpu") or 0) + (ad.number("remotesyscpu") or 0)
    # The cumulative figures count a run twice after a reconnect, and one node of a parallel job.
    if ad.number("numjobstarts") != 1:
        every_run = (ad.number("cumulativeremoteusercpu") or 0) + (ad.number("cumulativeremotesyscpu") or 0)
        used = max(used, every_run)
    return used


_TIME_ATTRIBUTES = frozenset(
    """jobstartdate jobcurrentstartdate joblaststartdate completiondate enteredcurrentstatus lastvacatetime
    remotewallclocktime lastremotewallclocktime committedtime""".split()  # noqa: SIM905
)


def _guesses_for_missing_attributes(
    ad: Ad, columns: frozenset[str], kind: AdKind, run: Run, parallel: bool
) -> Iterator[Guess]:
    if "gpusprovisioned" not in columns:
        yield GUESS_GPUS
    if (
        ("cpusprovisioned" not in columns and "machineattrcpus0" not in ad.names)
        or ("cpusprovisioned" not in ad.names and "machineattrcpus0" not in columns)
        or ("requestmemory" in columns and "memoryprovisioned" not in columns)
        or (parallel and "allremotehosts" not in columns)
    ):
        yield GUESS_SIZE
    # Where the dates and the total agree on one run, no other attribute could change it.
    agreed = run.wall == ad.seconds("remotewallclocktime") == ad.seconds("completiondate") - run.start
    if kind is HISTORY and not agreed and not _TIME_ATTRIBUTES.issubset(columns):
        yield GUESS_RUN_TIMES
