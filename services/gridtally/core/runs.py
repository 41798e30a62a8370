"""How a held run changes with a new report or a new policy, and what it sums up to."""

from collections import Counter
from collections.abc import Sequence

from gridtally.core.attempts import held
from gridtally.core.merge import merge
from gridtally.core.pricing import Pricer
from gridtally.core.totals import priced_days
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import ProjectDay, Run
from gridtally_probe.wire.query_pb2 import Job
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_IMPORTS = 64
RERUN_STATES = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING", "BOOT_FAIL")
RERUN_SECONDS = 600
"""The new submit time is that of the requeue, which waits for the epilog."""


def new_run(pricer: Pricer, record: UsageRecord, imports: Sequence[int]) -> Run:
    record = pricer.admitted(record)
    price = pricer.price(record, imports)
    return Run(record=record, price=price, journal_number=pricer.policy.number, imports=imports)


def revised(pricer: Pricer, run: Run, report: Run | None = None) -> Run:
    """The run under this policy, with the report merged in. The very same object if nothing changes."""
    record, imports = pricer.admitted(run.record), list(run.imports)
    if report is not None and pricer.is_retracted(report.imports) and not pricer.is_retracted(imports):
        report = None
    if report is not None:
        if pricer.is_retracted(imports) and not pricer.is_retracted(report.imports):
            # What only a void import said must not outrank its correction.
            record = pricer.admitted(report.record)
        elif report.record != record:
            record = merge(record, pricer.admitted(report.record))
        imports = _reporters(pricer, imports, report.imports)
    same = record == run.record and imports == list(run.imports)
    if same and report is not None and run.journal_number == pricer.policy.number:
        return run
    fresh = new_run(pricer, record, imports)
    if same and fresh.price == run.price:
        return run
    kept = priced_days(fresh) if fresh.record.user == run.record.user else set()
    left = {(each.project, each.day) for each in run.left} | (priced_days(run) - kept)
    fresh.left.extend(ProjectDay(project=project, day=day) for project, day in sorted(left))
    return fresh


def _reporters(pricer: Pricer, one: Sequence[int], other: Sequence[int]) -> list[int]:
    """Voiding an import must not take out a job that something else has reported too."""
    if not one or not other:
        return []
    both = {*one, *other}
    standing = sorted(both - pricer.policy.void_imports.keys()) or sorted(both)[:1]
    return standing if len(standing) <= MAX_IMPORTS else []


def job_of(run: Run) -> Job:
    stretches = held(run.record)
    charged: Counter[str] = Counter()
    refunded: Counter[str] = Counter()
    for part in run.price.slices:
        charged[part.category] += part.charged_millis
        refunded[part.category] += part.refunded_millis
    return Job(
        key=run_key(run.record),
        record=run.record,
        price=run.price,
        start_time=stretches[0].start_time,
        end_time=stretches[-1].end_time,
        wall_seconds=sum(each.wall_seconds for each in stretches),
        cpu_seconds=sum(each.allocated.cpus * each.wall_seconds for each in stretches),
        gpu_seconds=sum(each.allocated.gpus * each.wall_seconds for each in stretches),
        charged_millis=charged,
        refunded_millis=+refunded,
    )


def is_twin(record: UsageRecord, other: UsageRecord) -> bool:
    """Whether two records with different identities look like one job, read with different options."""
    shift = abs(record.submit_time - other.submit_time)
    if run_key(record) == run_key(other) or record.user != other.user or shift % 900 or shift > 26 * 3600:
        return False
    one, two = record.attempts[-1], other.attempts[-1]
    if record.scheduler != other.scheduler or record.account != other.account:
        return False
    if not shift:
        return len(record.attempts) > 1 or len(other.attempts) > 1 or one.start_time == two.start_time
    # A requeued job can also come back some whole quarters of an hour later.
    if is_rerun(record, other) or is_rerun(other, record):
        return False
    waited_alike = one.start_time - record.submit_time == two.start_time - other.submit_time
    return waited_alike and (one.wall_seconds == two.wall_seconds or not (record.finished and other.finished))


def likeness(record: UsageRecord, twin: UsageRecord, where: str) -> str:
    shift = twin.submit_time - record.submit_time
    direction = "later" if shift > 0 else "earlier"
    ways = (
        f"under site {twin.site}, not {record.site}" if twin.site != record.site else "",
        f"under cluster {twin.cluster}, not {record.cluster}" if twin.cluster != record.cluster else "",
        f"with times {abs(shift) / 3600:g} h {direction} (another time zone?)" if shift else "",
    )
    return f"job {record.job_id} of {record.user} {where} {' and '.join(filter(None, ways))}"


def is_rerun(earlier: UsageRecord, later: UsageRecord) -> bool:
    """Whether Slurm went on with the same job under a new submit time, as after a requeue or a resize."""
    return (
        (earlier.site, earlier.cluster, earlier.user) == (later.site, later.cluster, later.user)
        and earlier.state in RERUN_STATES
        and -60 <= later.submit_time - earlier.attempts[-1].end_time <= RERUN_SECONDS
    )
