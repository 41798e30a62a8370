"""Writes APEL messages: jobs, summaries, normalised summaries and sync."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass

from gridtally.exchange.feeds.rules import Style, digest, escaped, feed_id, utc
from gridtally.values.days import apportion
from gridtally_probe.wire.feeds_pb2 import FeedJob, RestatedRow, SummaryRow

HEADERS = {
    "apel-jobs": "APEL-individual-job-message: v0.3",
    "apel-summary": "APEL-summary-job-message: v0.2",
    "apel-normalised": "APEL-normalised-summary-message: v0.4",
    "apel-sync": "APEL-sync-message: v0.1",
}
BENCHMARKS = {"hepscore23": "HEPscore23", "hepspec": "HEPSPEC", "si2k": "Si2k"}
SI2K_PER_HEPSPEC = 250
MAX_JOB_SECONDS = 2**31 - 1
"""APEL's loader refuses a whole message if one job has more CPU time."""
MAX_QUEUE = 100
"""It does the same if the name of a queue is longer."""
_ROW_KEYS = (
    *("Site:", "SubmitHost:", "GlobalUserName:", "VO:", "Processors:", "NodeCount:", "InfrastructureType:"),
    *("ServiceLevelType:", "ServiceLevel:"),
)
_SCORE_ADVICE = "give their hosts `scores` in the site file, or give --default-score (`feeds.default_score`)"


def _lines(**fields: str | int | None) -> str:
    return "".join(
        f"{key}: {escaped(value, ascii_only=True) if isinstance(value, str) else value}\n"
        for key, value in fields.items()
        if value not in (None, "")
    )


def _level(style: Style, millis: int) -> str:
    return _lines(ServiceLevelType=BENCHMARKS[style.settings.benchmark], ServiceLevel=f"{millis / 1000:.3f}")


def _score_millis(job: FeedJob, style: Style) -> int:
    """Returns the job's score, or 1 if it has none, because APEL's loader would refuse the whole message."""
    if score := style.score_millis(job):
        return score
    style.notes[f"without a benchmark score, counted with a score of 1: {_SCORE_ADVICE}"] += 1
    return 1000


def _cpu_seconds(job: FeedJob, style: Style) -> int:
    if job.HasField("used_cpu_seconds"):
        return job.used_cpu_seconds
    if style.settings.unknown_cpu_time == "allocated":
        return job.wall_seconds * job.allocated.cpus
    style.notes["without a CPU time, sent with 0: import TotalCPU too, or see `feeds.unknown_cpu_time`"] += 1
    return 0


def pieces(job: FeedJob, style: Style) -> Iterator[FeedJob]:
    """Yields the job with its CPU time filled in. One that is too large for APEL comes in pieces."""
    cpu = _cpu_seconds(job, style)
    shares = [1] * max(1, -(-cpu // MAX_JOB_SECONDS))
    amounts = zip(apportion(job.wall_seconds, shares), apportion(cpu, shares), strict=True)
    for number, (wall, used) in enumerate(amounts):
        piece = deepcopy(job)
        piece.wall_seconds, piece.used_cpu_seconds = wall, used
        if number:
            piece.id = feed_id(job.site, job.cluster, job.job_id, job.submit_time, digest(job.id, number)[:8])
        yield piece


def job_record(job: FeedJob, style: Style) -> bytes:
    text = _lines(
        Site=style.site(job),
        SubmitHost=job.cluster,
        MachineName=job.cluster,
        Queue=job.partition if len(escaped(job.partition, ascii_only=True)) <= MAX_QUEUE else None,
        LocalJobId=job.id,
        LocalUserId=style.user(job),
        GlobalUserName="withheld" if style.withhold_users else None,
        VO=style.vo(job),
        WallDuration=job.wall_seconds,
        CpuDuration=_cpu_seconds(job, style),
        Processors=job.allocated.cpus,
        NodeCount=job.allocated.nodes or 1,
        StartTime=job.start_time,
        EndTime=job.end_time,
        InfrastructureType=style.settings.infrastructure,
    )
    return f"{text}{_level(style, _score_millis(job, style))}%%\n".encode()


def row_of(job_text: bytes) -> str:
    """Returns those lines of a job record by which APEL groups jobs into the summary rows of a month."""
    return "".join(line for line in job_text.decode().splitlines(True) if line.startswith(_ROW_KEYS))


def withdrawal(job: FeedJob, row: str) -> bytes:
    """Returns a record without any time, to take the place of a job. APEL cannot delete one."""
    times = _lines(WallDuration=0, CpuDuration=0, StartTime=job.start_time, EndTime=job.end_time)
    return f"{row}{_lines(LocalJobId=job.id)}{times}%%\n".encode()


def restatement(month: str, row: RestatedRow) -> bytes:
    """Returns a summary, which takes the place of the one that APEL makes from the row's jobs."""
    text = _lines(
        Month=int(month[5:]),
        Year=int(month[:4]),
        EarliestEndTime=row.earliest_end_time or None,
        LatestEndTime=row.latest_end_time or None,
        WallDuration=row.wall_seconds,
        CpuDuration=row.used_cpu_seconds,
        NumberOfJobs=row.jobs,
    )
    return f"{row.identity}{text}%%\n".encode()


@dataclass
class _SummaryTotals:
    jobs: int = 0
    wall: int = 0
    cpu: int = 0
    scored_wall: int = 0
    """This and `scored_cpu` are seconds multiplied by thousandths of the score."""
    scored_cpu: int = 0
    earliest: int = 2**62
    latest: int = 0


class Summary:
    """Adds jobs up into monthly rows, none of which names a person."""

    def __init__(self, kind: str, style: Style) -> None:
        self._kind, self._style = kind, style
        self._sums: dict[str, _SummaryTotals] = {}
        self.rows: list[SummaryRow] = []

    def add(self, jobs: Iterable[FeedJob]) -> None:
        for job in jobs:
            self._add(job)

    def _add(self, job: FeedJob) -> None:
        style, month, counting = self._style, utc(job.end_time)[:7], self._kind == "apel-sync"
        score = 0 if counting else _score_millis(job, style)
        identity = self._identity(job, month, score)
        if identity not in self._sums:
            self._sums[identity] = _SummaryTotals()
            row = SummaryRow(month=month, identity=identity, site=job.site, cluster=job.cluster)
            row.project = "" if counting else job.project
            self.rows.append(row)
        sums, cpu = self._sums[identity], 0 if counting else _cpu_seconds(job, style)
        sums.jobs += 1
        sums.wall += job.wall_seconds
        sums.cpu += cpu
        sums.scored_wall += job.wall_seconds * score
        sums.scored_cpu += cpu * score
        sums.earliest, sums.latest = min(sums.earliest, job.end_time), max(sums.latest, job.end_time)

    def _identity(self, job: FeedJob, month: str, score: int) -> str:
        style = self._style
        text = _lines(Site=style.site(job), Month=int(month[5:]), Year=int(month[:4]), SubmitHost=job.cluster)
        if self._kind == "apel-sync":
            return text
        text += _lines(VO=style.vo(job), NodeCount=job.allocated.nodes or 1, Processors=job.allocated.cpus)
        if self._kind == "apel-summary":
            return text + _lines(InfrastructureType=style.settings.infrastructure) + _level(style, score)
        # The benchmark is part of the row's identity, though the message has it only within two amounts.
        benchmark = "HEPscore23" if style.settings.benchmark == "hepscore23" else "HEPSPEC"
        return text + _lines(Infrastructure=style.settings.infrastructure) + benchmark

    def records(self, earlier: Iterable[SummaryRow]) -> Iterator[tuple[str, bytes]]:
        """Yields the identity and text of every row. An earlier row that now has no jobs is all zeroes."""
        for row in sorted([*self.rows, *earlier], key=lambda row: (row.month, row.identity)):
            sums = self._sums.get(row.identity, _SummaryTotals())
            text, _, benchmark = row.identity.rpartition("\n")
            text += "\n"
            if self._kind != "apel-sync":
                if sums.jobs:
                    text += _lines(EarliestEndTime=sums.earliest, LatestEndTime=sums.latest)
                text += _lines(WallDuration=sums.wall, CpuDuration=sums.cpu)
            if benchmark:
                per = 1000 * (SI2K_PER_HEPSPEC if self._style.settings.benchmark == "si2k" else 1)
                text += _lines(
                    NormalisedWallDuration=f"{{{benchmark}: {(sums.scored_wall + per // 2) // per}}}",
                    NormalisedCpuDuration=f"{{{benchmark}: {(sums.scored_cpu + per // 2) // per}}}",
                )
            yield row.identity, f"{text}NumberOfJobs: {sums.jobs}\n%%\n".encode()
