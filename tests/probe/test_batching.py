import random

import pytest

from gridtally_probe.batching import ReadCounts, pack_batches
from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun
from gridtally_probe.wire.usage_pb2 import Reject
from tests.probe.rig import record


@pytest.mark.parametrize("seed", range(5))
def test_batches_keep_their_limits_and_every_reading(seed):
    rng = random.Random(seed)

    def reading(number):
        size = rng.randrange(1_200_000) if rng.random() < 0.002 * seed else 10
        reject = Reject(
            local_id=str(number), content=b"x" * size, reason="é" * size, context={"k": "v" * size}
        )
        return rng.choice([record(number, name="x" * size), reject, NotARun("step")])

    readings, counts = [reading(number) for number in range(5000)], ReadCounts()
    packed = list(pack_batches(readings, counts))
    for batch in packed:
        batch.import_id, batch.number = 2**64 - 1, 2**32 - 1
        assert batch.format_version == 2
        assert batch.ByteSize() <= 900_000
        assert 0 < len(batch.records) + len(batch.rejects) <= 2000
    runs = [number for number, item in enumerate(readings) if not isinstance(item, NotARun)]
    assert sorted(int(item.local_id) for batch in packed for item in (*batch.records, *batch.rejects)) == runs
    assert counts == ReadCounts(read=5000, not_a_run=5000 - len(runs))


def test_a_record_too_large_is_set_aside_and_says_where_it_was_cut():
    [batch] = pack_batches([record(1, name="x" * 1_000_000), record(2)], ReadCounts())
    [reject] = batch.rejects
    assert list(batch.records) == [record(2)]
    assert (reject.local_id, len(reject.content)) == ("1", 262_144)
    assert "too large" in reject.reason
    assert "cut to the first 262,144" in reject.reason


def test_what_was_read_before_a_fault_is_not_lost():
    def readings():
        yield record(1)
        raise InputError("cut short")

    packed = pack_batches(readings(), ReadCounts())
    assert list(next(packed).records) == [record(1)]
    with pytest.raises(InputError):
        next(packed)


def test_runaway_jobs_of_years_fill_a_batch_sooner_than_short_ones():
    jobs = [record(number) for number in range(1, 2001)]
    assert len(list(pack_batches(jobs, ReadCounts()))) == 1
    for job in jobs:
        job.attempts[0].end_time = job.attempts[0].start_time + 1000 * 86_400
    sizes = [len(batch.records) for batch in pack_batches(jobs, ReadCounts())]
    assert sum(sizes) == 2000
    assert max(sizes) * 1000 <= 30_000
