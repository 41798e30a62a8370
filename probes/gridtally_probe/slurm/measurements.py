"""Works out what a job really used. Slurm measures that for each step, and prints the steps after their job.

CPU time and memory follow `seff`. A value that cannot be read is unknown, and never costs a job its charge.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from gridtally_probe.packing import PackedRecord, pack, unpack
from gridtally_probe.reading import BulkReading, NotARun
from gridtally_probe.slurm import values
from gridtally_probe.wire.usage_pb2 import UsageRecord

COLUMNS = (
    *("totalcpu", "maxrss", "tresusageintot", "tresusageinave/tresusageinmax"),
    "consumedenergyraw/consumedenergy",
)
"""These hold measurements. "a/b" means column a, or else b."""
STEP_COLUMNS = (*COLUMNS, "elapsedraw/elapsed", "ntasks", "nnodes/allocnodes", "alloctres")
"""`read_use` takes the texts of these."""

_KNOWS_USED_CPU = UsageRecord(used_cpu_millis=0).SerializeToString()
_KNOWS_USED_GPU = UsageRecord(used_gpu_millis=0).SerializeToString()
_GPU_SLICE = re.compile(r"\dg\.\d+gb")
_TRES = re.compile(r"(?:^|,)(cpu|mem|node|gres/gpuutil)=([^,]*)")
_NO_VALUE = 2**48
"""Slurm marks a missing value with a number near 2**64."""


class Use(NamedTuple):
    """This is what one row says. Memory and energy are 0 where they are unknown."""

    cpu_millis: int | None
    gpu_millis: int | None
    memory_bytes: int
    energy_joules: int
    node_seconds: int


class MeasuredStep(NotARun):
    job: str
    use: Use


def measured_step(job: str, texts: Sequence[str]) -> MeasuredStep:
    step = MeasuredStep("a step of a job")
    step.job, step.use = job, read_use(texts)
    return step


def read_use(texts: Sequence[str]) -> Use:
    total_cpu, max_rss, of_all_tasks, of_one_task, energy, elapsed, tasks, nodes, alloc_tres = texts
    seconds = _amount(values.seconds, elapsed) or 0
    node_count, task_count = _nodes_and_tasks(nodes, tasks, alloc_tres)
    used, factor = (_tres(of_all_tasks), 1) if of_all_tasks else (_tres(of_one_task), task_count)
    memory = (_amount(values.scaled, used.get("mem")) or 0) * factor
    memory = memory or (_amount(values.scaled, max_rss) or 0) * task_count
    busy_percent = _amount(values.scaled, used.get("gres/gpuutil"))
    cpu = _amount(values.milliseconds, total_cpu or used.get("cpu"))
    return Use(
        # Where nothing was measured, as with sacct -X, the CPU time is zero and the memory is missing.
        cpu * (1 if total_cpu else factor) if cpu is not None and (cpu or memory) else None,
        busy_percent and busy_percent * factor * seconds * 10,
        memory,
        _amount(values.scaled, energy) or 0,
        node_count * seconds,
    )


@lru_cache(maxsize=256)
def _nodes_and_tasks(nodes: str, tasks: str, alloc_tres: str) -> tuple[int, int]:
    node_count = _amount(values.count, nodes or _tres(alloc_tres).get("node")) or 1
    return node_count, _amount(values.count, tasks) or node_count


def read_job_use(texts: Sequence[str], energy_in_alloc_tres: int) -> Use:
    """Reads a job's own row, which mostly has only the CPU time and the energy, and is then quick to read."""
    total_cpu, max_rss, of_all_tasks, of_one_task, energy = texts[: len(COLUMNS)]
    joules = _amount(values.scaled, energy) or energy_in_alloc_tres
    if max_rss or of_all_tasks or of_one_task:
        return read_use(texts)._replace(energy_joules=joules)
    return Use(_amount(values.milliseconds, total_cpu) or None, None, 0, joules, 0)


def with_use(job: PackedRecord, own: Use, steps: Sequence[Use] = ()) -> PackedRecord:
    """Returns the job with the measurements of its own row and of its steps."""
    shape, row = job.shape, job.row
    cpu, gpu = own.cpu_millis, own.gpu_millis
    memory, energy = own.memory_bytes, own.energy_joules or row.energy_joules
    if steps:
        nodes, has_whole_gpus = _allocation(shape)
        cpu = cpu or _total([step.cpu_millis for step in steps])
        gpu = _total([step.gpu_millis for step in steps]) if has_whole_gpus else None
        memory = max(memory, *[step.memory_bytes for step in steps])
        energy = _energy_once(energy, steps, nodes * row.wall_seconds)
    for amount, mark in ((cpu, _KNOWS_USED_CPU), (gpu, _KNOWS_USED_GPU)):
        if amount is not None and not shape.endswith(mark):
            shape += mark
    return PackedRecord(
        shape,
        replace(
            row,
            used_cpu_millis=min(cpu or row.used_cpu_millis, _NO_VALUE),
            used_gpu_millis=min(gpu or row.used_gpu_millis, _NO_VALUE),
            peak_memory_mib=max(min(-(-memory // 2**20), _NO_VALUE), row.peak_memory_mib),
            energy_joules=min(energy, _NO_VALUE),
        ),
    )


def record_with_use(record: UsageRecord, own: Use, steps: Sequence[Use]) -> UsageRecord:
    measured = with_use(pack(record), own, steps)
    return unpack(measured.shape, measured.row)


def with_steps(readings: Iterable[BulkReading]) -> Iterator[BulkReading]:
    """Yields the same readings, but each finished job only once its steps have been added to it."""
    job: PackedRecord | UsageRecord | None = None
    local_id, steps = "", list[MeasuredStep]()
    for reading in readings:
        if isinstance(reading, MeasuredStep) and reading.job == local_id:
            steps.append(reading)
            continue
        if job is not None:
            yield _job_with_steps(job, steps)
            yield from steps
            job, local_id, steps = None, "", []
        if isinstance(reading, PackedRecord):
            job, local_id = reading, reading.row.local_id
        elif isinstance(reading, UsageRecord) and reading.finished:
            job, local_id = reading, reading.local_id
        else:
            yield reading
    if job is not None:
        yield _job_with_steps(job, steps)
        yield from steps


def _job_with_steps(job: PackedRecord | UsageRecord, steps: list[MeasuredStep]) -> BulkReading:
    if not steps:
        return job
    row = job.row if isinstance(job, PackedRecord) else job
    own, uses = Use(row.used_cpu_millis or None, None, 0, 0, 0), [step.use for step in steps]
    return with_use(job, own, uses) if isinstance(job, PackedRecord) else record_with_use(job, own, uses)


def _energy_once(of_job: int, steps: Sequence[Use], node_seconds: int) -> int:
    """Returns the energy of the job's nodes, in which no moment counts twice.

    Each step reads the meters of its whole nodes. With PrologFlags=Contain, the job's figure is that of the
    extern step, and is right. Otherwise it is the sum of all steps, although the batch step runs alongside
    the others. The step that covers most of the job then stands for all of it.
    """
    metered = [step for step in steps if step.energy_joules]
    if not metered:
        return of_job
    of_steps = sum(step.energy_joules for step in metered)
    if of_job and abs(of_job - of_steps) * 100 > of_job:
        return of_job
    covered, joules = max((step.node_seconds, step.energy_joules) for step in metered)
    if covered and sum(step.node_seconds for step in metered) <= node_seconds:
        return of_job or of_steps
    return min(joules * node_seconds // covered, of_steps) if 0 < covered < node_seconds else joules


@lru_cache(maxsize=4096)
def _allocation(shape: bytes) -> tuple[int, bool]:
    """Returns the nodes, and whether the job has whole GPUs. Slurm reports a MIG slice as always idle."""
    size = UsageRecord.FromString(shape).attempts[0].allocated
    return size.nodes or 1, size.gpus > 0 and not any(map(_GPU_SLICE.search, size.gpus_by_type))


def _total(amounts: list[int | None]) -> int | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def _tres(text: str) -> dict[str, str]:
    return dict(_TRES.findall(text.strip().lower())) if text else {}


def _amount(parse: Callable[[str], int | None], text: str | None) -> int | None:
    if not text or text == "0":
        return 0 if text else None
    try:
        amount = parse(text)
    except ValueError:
        return None
    return amount if amount is not None and amount < _NO_VALUE else None


def energy_in(alloc_tres: str) -> int:
    """Returns the energy that Slurm adds to a job's AllocTRES when the job ends."""
    return _amount(values.scaled, alloc_tres.partition("energy=")[2].partition(",")[0]) or 0
