"""Jobs that are priced from an earlier job of their shape get the price that they would get alone."""

import random

import pytest

from gridtally.ledger.packed_runs import history_of_report, pack_run, unpack_run
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.shape_pricer import ShapePricer
from gridtally.ledger.runs import new_run
from gridtally_probe.packing import pack, read_table, unpack, write_table
from gridtally_probe.wire.usage_pb2 import RecordTable
from tests.centre import at, job, set_clock, site
from tests.ledger.records import record

START = at("2026-03-20T00:00")
CHANGING_SITE = site(
    timezone="Europe/Paris",
    categories={"CPU": {}, "GPU": {}},
    hosts=[
        {
            "names": "fast[1-2]",
            "owner": "astro",
            "scores": [{"score": 20, "to": "2026-03-27"}, {"score": 30, "from": "2026-03-28"}],
        },
        {"names": "slow1", "owner": "bio", "scores": [{"score": 5}]},
    ],
    rules=[
        {"name": "old", "to": "2026-03-24", "charge": {"CPU": {"cpus": "0.333"}, "GPU": {"gpus": "1.7"}}},
        {
            "name": "by speed",
            "match": {"partition": "mixed"},
            "speed": {"reference": 10, "default": 10},
            "charge": {"CPU": {"cpus": 1}},
        },
        {"name": "new", "to": "2026-04-05", "charge": {"CPU": {"cpus": 2}}},
    ],
    factors=[{"name": "urgent", "match": {"qos": "high"}, "times": 3, "from": "2026-03-30"}],
    projects={
        "astro": {"members": ["ann"], "aliases": [{"name": "stars", "to": "2026-03-26"}]},
        "bio": {"members": ["bo"]},
    },
)


def random_record(chance, number):
    made = record(
        number,
        START + chance.randrange(20 * 86_400),
        chance.choice([0, 59, 7200, chance.randrange(4 * 86_400)]),
        gpus=chance.choice([0, 2]),
        user=chance.choice(["ann", "bo"]),
        account=chance.choice(["astro", "stars", ""]),
        partition=chance.choice(["cpu", "mixed"]),
        qos=chance.choice(["normal", "high"]),
        finished=chance.random() < 0.8,
        time_limit_seconds=chance.choice([0, 3600, 5 * 86_400]),
        used_cpu_millis=chance.choice([None, 0, 12_345]),
    )
    made.attempts[0].hosts = chance.choice(["fast1", "fast[1-2]", "slow1", "other"])
    return made


@pytest.mark.parametrize("seed", range(2))
def test_a_price_by_shape_is_the_price_alone(embedded, seed):
    chance = random.Random(seed)
    set_clock(START - 86_400)
    embedded.apply(CHANGING_SITE)
    set_clock(START + 9 * 86_400 + 5000)
    embedded.apply(CHANGING_SITE | {"projects": CHANGING_SITE["projects"] | {"bio": {"members": ["cy"]}}})
    embedded.load(job(7, "2026-03-21T00:00", 1))
    embedded.run("refund", "--job", 7, "--reason", "a bad node")
    policy = embedded.books.policy()
    records = [random_record(chance, number) for number in range(100, 3100)]
    records += [run.record for run in embedded.books.store.runs_by_key("", 1)]
    chance.shuffle(records)
    table, by_shape, alone = RecordTable(), ShapePricer(Pricer(policy)), Pricer(policy)
    write_table(table, list(map(pack, records)))

    for given, packed in zip(
        records, read_table(RecordTable.FromString(table.SerializeToString())), strict=True
    ):
        assert unpack(packed.shape, packed.row) == given
        run = by_shape.price(packed.shape, packed.row, history_of_report(policy.number, 0, 0))
        assert unpack_run(run) == new_run(alone, given)
        assert pack_run(unpack_run(run)) == run
