"""Damage to a feed costs records or is refused; it never raises anything else, or gives an unsound record."""

import random
from contextlib import suppress
from datetime import UTC

import pytest

from gridtally.exchange.feeds.incoming import parquet
from gridtally.exchange.feeds.service.readers import feed_readers
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.intake.validation import record_fault
from gridtally_probe.batching import ReadCounts, pack_batches
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.files import read_file
from gridtally_probe.reading import ReadOptions
from tests.exchange.feeds.scenes import FIXTURES, january

JUNK = [
    b"",
    b"\n",
    b"\xff",
    b"\x00",
    b'"',
    b"<",
    b"%%",
    b"-",
    b"9" * 30,
    b"\\ud800",
    b"1e999",
    b"%ED%A0%80",
    b",",
]
ROUNDS = 100


def unpack_in_this_process(command):
    """Starting the Parquet reader a hundred times would take half a minute."""
    source, target, max_cell_bytes, *columns = command[3:]
    if cause := parquet._convert(source, target, int(max_cell_bytes), columns):
        raise UnavailableError(cause)


@pytest.mark.parametrize("source", ["foreign.apel", "foreign.xml", "foreign.auditor.json", "csv", "parquet"])
def test_damaged_feeds(request, tmp_path, monkeypatch, source):
    monkeypatch.setattr(parquet.runner, "run", unpack_in_this_process)
    if "." in source:
        sample = (FIXTURES / source).read_bytes()
    else:
        january(centre := request.getfixturevalue("embedded"))
        sample = centre.run("export", source).stdout_bytes
    dice, path, sound = random.Random(source), tmp_path / "damaged", 0
    for _ in range(ROUNDS):
        content = bytearray(sample)
        for _ in range(dice.randint(1, 3)):
            at, junk = dice.randrange(len(content)), dice.choice(JUNK)
            content[at : at + dice.choice([0, len(junk), 5])] = junk
        path.write_bytes(content)
        readings = read_file(str(path), ReadOptions("north", UTC), further=feed_readers(FeedSettings()))
        with suppress(InputError):
            for batch in pack_batches(readings, ReadCounts()):
                assert not any(map(record_fault, batch.records))
                sound += len(batch.records)
    assert sound
