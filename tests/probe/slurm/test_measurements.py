"""What jobs really used, as Slurm spreads it over a job's row and those of its steps."""

import io
import json
from datetime import UTC

import pytest

from gridtally_probe.reading import NotARun, ReadOptions, unpacked
from gridtally_probe.slurm import files
from gridtally_probe.wire.usage_pb2 import UsageRecord

HEADER = "JobID|User|State|Start|ElapsedRaw|AllocTRES"
START = 1_780_000_000


def readings(text):
    return list(unpacked(files.read(io.BytesIO(text.encode()), "jobs", ReadOptions("north", UTC))))


def used(record):
    cpu, gpu = (
        getattr(record, name) if record.HasField(name) else None
        for name in ("used_cpu_millis", "used_gpu_millis")
    )
    return cpu, gpu, record.peak_memory_mib, record.energy_joules


def row(job, rest, seconds=1000, tres="cpu=4,node=1", state="COMPLETED"):
    return f"{job}|{'' if '.' in job else 'ann'}|{state}|{START}|{seconds}|{tres}|{rest}"


def table(columns, *rows):
    return "\n".join([f"{HEADER}|{columns}", *rows, ""])


def uses(text):
    return [used(reading) for reading in readings(text) if isinstance(reading, UsageRecord)]


def test_steps_go_to_their_own_job_and_every_row_is_counted():
    text = table(
        "TotalCPU|TRESUsageInTot",
        row("1", "50:00|", tres="cpu=4,gres/gpu=2,node=1"),
        row("1.batch", "10:00|cpu=00:10:00,gres/gpuutil=0,mem=300M"),
        row("1.0", "40:00|cpu=00:40:00,gres/gpuutil=150,mem=1.50G,vmem=9G", seconds=400),
        row("2", "00:00:00|"),
        row("7.batch", "10:00|mem=9G"),
        row("3", "00:00:00|"),
        row("3.batch", "00:00:00|cpu=00:00:00,mem=2048K"),
        row("4", "00:01|", state="RUNNING"),
        row("4.0", "00:01|mem=1G"),
    ) + table("NTasks|MaxRSS", row("5_1", "|"), row("5_1.0", "4|104857600"), row("6", "|"), row("6.0", "1|?"))
    assert uses(text) == [
        (3_000_000, 600_000, 1536, 0),
        (None, None, 0, 0),
        (0, None, 2, 0),
        (None, None, 0, 0),
        (None, None, 400, 0),
        (None, None, 0, 0),
    ]
    assert sum(isinstance(reading, NotARun) for reading in readings(text)) == 7


def test_a_slice_of_a_gpu_is_not_taken_for_idle():
    job = row("1", "", tres="cpu=4,gres/gpu:1g.5gb=1,gres/gpu=1,node=1")
    text = table("TRESUsageInTot", job, row("1.batch", "cpu=00:00:05,gres/gpuutil=0,mem=1M"))
    assert uses(text) == [(5000, None, 1, 0)]


@pytest.mark.parametrize(
    ("nodes", "of_job", "steps", "joules"),
    [
        pytest.param(1, 500, [("batch", 1, 1000, 499), ("extern", 1, 1000, 500)], 500, id="extern"),
        pytest.param(1, 950, [("batch", 1, 1000, 500), ("0", 1, 900, 450)], 500, id="batch-and-srun"),
        pytest.param(2, 1500, [("batch", 1, 1000, 500), ("0", 2, 1000, 1000)], 1000, id="two-nodes"),
        pytest.param(1, 450, [("0", 1, 500, 200), ("1", 1, 500, 250)], 450, id="one-after-another"),
        pytest.param(1, "", [("batch", 1, 1000, 500), ("extern", 1, 1000, 501)], 501, id="only-steps"),
        pytest.param(1, 2**64 - 2, [("batch", 1, 1000, 0)], 0, id="no-meter"),
    ],
)
def test_steps_do_not_count_energy_twice(nodes, of_job, steps, joules):
    rows = [row(f"1.{name}", used, seconds, f"cpu=4,node={count}") for name, count, seconds, used in steps]
    [use] = uses(table("ConsumedEnergyRaw", row("1", of_job, tres=f"cpu=4,node={nodes}"), *rows))
    assert use[3] == joules


def test_the_json_gives_what_the_table_does():
    def tres(**counts):
        return [
            {"type": "gres" if "gpu" in name else name, "name": name if "gpu" in name else "", "count": count}
            for name, count in counts.items()
        ]

    def step(seconds, cpu, joules, **counts):
        return {
            "nodes": {"count": 1},
            "time": {"elapsed": seconds, "total": {"seconds": cpu, "microseconds": 0}},
            "statistics": {"energy": {"consumed": {"set": True, "number": joules}}},
            "tres": {"requested": {"total": tres(**counts)}},
        }

    job = {
        "account": "astro",
        "user": "ann",
        "job_id": 1,
        "nodes": "n1",
        "state": {"current": ["FAILED"]},
        "time": {"submission": START, "start": START, "end": START + 1000, "elapsed": 1000},
        "tres": {"allocated": tres(cpu=4, node=1, gpu=2, energy=700)},
        "steps": [step(1000, 600, 500, mem=2**20), step(400, 2400, 200, mem=2**30, gpuutil=150)],
    }
    text = table(
        "TRESUsageInTot|ConsumedEnergyRaw",
        row("1", "|", tres="cpu=4,energy=700,gres/gpu=2,node=1"),
        row("1.batch", "cpu=00:10:00,mem=1M|500"),
        row("1.0", "cpu=00:40:00,gres/gpuutil=150,mem=1G|200", seconds=400),
    )
    assert uses(json.dumps({"jobs": [job]})) == uses(text) == [(3_000_000, 600_000, 1024, 500)]
