"""A short, seeded form of `make lab-fuzz`. The properties are in `labs/fuzz`."""

import random
import re
from itertools import product

import pytest

from gridtally.exchange.feeds.incoming import apel, parquet
from gridtally_probe.errors import UnavailableError
from labs.fuzz import job_files
from labs.fuzz.targets import TARGETS
from labs.fuzz.trials import damaged, run_trial

ROUNDS = 60


def unpack_in_this_process(command):
    """Starting the Parquet reader for each round would take a quarter of a minute."""
    source, target, max_cell_bytes, *columns = command[3:]
    if cause := parquet._convert(source, target, int(max_cell_bytes), columns):
        raise UnavailableError(cause)


def run_rounds(name):
    target, dice = TARGETS[name](), random.Random(name)
    for _ in range(ROUNDS):
        run_trial(target, damaged(dice.choice(target.seeds), dice))


@pytest.mark.parametrize("name", TARGETS)
def test_damage_costs_only_what_is_damaged(name, monkeypatch):
    monkeypatch.setattr(parquet.runner, "run", unpack_in_this_process)
    monkeypatch.setattr(job_files, "IMPORT_EVERY", 100)
    run_rounds(name)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda readings: [one for one in readings if not hasattr(one, "reason")], "a record vanished"),
        (lambda readings: readings[:-1] if hasattr(readings[1], "reason") else readings, "changed another"),
    ],
    ids=["drops-rejects", "loses-a-neighbour"],
)
def test_a_careless_reader_is_caught(monkeypatch, change, complaint):
    read = apel.read

    def careless(*arguments):
        readings = list(read(*arguments))
        return change(readings) if len(readings) > 2 else readings

    monkeypatch.setattr(apel, "read", careless)
    with pytest.raises(AssertionError, match=complaint):
        run_rounds("apel")


def test_one_wrong_byte_in_a_spool_is_at_worst_a_clear_error():
    """Most of a spool is empty, so this aims at its schema, its cursor and the heads of its batches."""
    target = TARGETS["spool"]()
    content = target.seeds[0]
    heads = [match.start() for match in re.finditer(b"x\x01", content)][:5]
    for place in (content.index(b"TABLE outbox"), content.index(b'{"poll": 4}'), *heads):
        for at, byte in product(range(place - 12, place + 2), (b"\0", b"\xfd")):
            run_trial(target, content[:at] + byte + content[at + 1 :])
