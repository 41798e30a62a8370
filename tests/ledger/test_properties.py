"""What must hold for any jobs, in any order. Each case is seeded."""

import random
from datetime import date, timedelta

import pytest

from tests.centre import Centre, at, grant, job, site

WEIGHTED = [
    {"name": "odd", "charge": {"CPU": {"cpus": "0.333", "memory_gib": "0.07"}, "GPU": {"gpus": "1.7"}}}
]
CATEGORIES = {"CPU": {}, "GPU": {}}


def reports(chance, jobs=40):
    """Finished rows, with running snapshots of some."""
    rows = []
    for number in range(jobs):
        start, hours = at("2026-03-20T00:00") + chance.randrange(20 * 86_400), chance.expovariate(1 / 30)
        shape = {"cpus": chance.randint(1, 64), "gpus": chance.choice([0, 0, 3]), "tres": "mem=3500M"}
        shape |= {"user": chance.choice(["ann", "bo"]), "account": chance.choice(["astro", "bio"])}
        rows.append(job(number, start, hours, **shape))
        # A snapshot may show more than the job's end does.
        rows += [
            job(number, start, hours * chance.uniform(0, 1.2), **shape, state="RUNNING")
        ] * chance.randrange(3)
    return rows


def overlapping_grants(chance):
    grants = []
    for number in range(6):
        start = date(2026, 3, 15) + timedelta(chance.randrange(25))
        end = start + timedelta(chance.randrange(20))
        grants.append(
            grant(f"g{number}", chance.randrange(9000), str(start), str(end), priority=chance.randrange(2))
        )
    return grants


@pytest.mark.parametrize("seed", range(4))
def test_order_and_repetition_change_no_figure(tmp_path, seed):
    chance = random.Random(seed)
    rows = reports(chance)
    policy = site(
        timezone="Europe/Paris", categories=CATEGORIES, rules=WEIGHTED, grants=overlapping_grants(chance)
    )
    plain, muddled = Centre(tmp_path / "plain"), Centre(tmp_path / "muddled")
    plain.apply(policy)
    plain.load(*(row for row in rows if "RUNNING" not in row))

    rows += chance.sample(rows, 20)
    chance.shuffle(rows)
    for part in range(4):
        if part == seed:
            muddled.apply(policy)
        counts = muddled.load(*rows[part::4], options=["--site", "north"])
        assert counts["read"] == counts["accepted"] + counts["repeated"]

    assert muddled.everything() == plain.everything()
    for day in ("2026-03-22", "2026-04-01", "2026-04-10"):
        assert muddled.rows("balance", "--at", day) == plain.rows("balance", "--at", day)
    assert muddled.load(*rows)["accepted"] == 0
    muddled.run("verify")


@pytest.mark.parametrize("seed", range(4))
def test_a_statement_adds_up_and_carries_over(embedded, seed):
    chance = random.Random(seed)
    embedded.apply(site(grants=overlapping_grants(chance)))
    embedded.load(*reports(chance))
    for number in chance.sample(range(40), 10):
        embedded.run("refund", "--job", number, "--percent", chance.randint(1, 100), "--reason", "test")

    closing = 0
    for first, last in (("03-01", "03-24"), ("03-25", "03-31"), ("04-01", "04-07"), ("04-08", "06-30")):
        [row] = embedded.rows(
            "statement", "--project", "astro", "--from", f"2026-{first}", "--to", f"2026-{last}"
        )
        opening, granted, expired, charged, refunded = (
            row[f"{name}_hours"] for name in ("opening", "granted", "expired", "charged", "refunded")
        )
        assert opening == closing
        closing = row["closing_hours"]
        assert opening + granted - expired - charged + refunded == pytest.approx(closing, abs=1e-5)
        [shown] = embedded.rows("--project", "astro", "--at", f"2026-{first}", program="idracct") or [None]
        if shown:
            assert sum(user["used_hours"] for user in shown["users"]) == pytest.approx(
                shown["used_hours"], abs=1e-5
            )


@pytest.mark.parametrize(
    ("zone", "start", "hours", "expected"),
    [
        ("Europe/Paris", "2026-01-31T22:00+01:00", 5, {"2026-01-31": 2, "2026-02-01": 3}),
        ("Europe/Paris", "2026-03-28T23:00+01:00", 25, {"2026-03-28": 1, "2026-03-29": 23, "2026-03-30": 1}),
        ("Europe/Paris", "2026-10-24T23:00+02:00", 27, {"2026-10-24": 1, "2026-10-25": 25, "2026-10-26": 1}),
        ("Europe/Paris", "2026-01-31T22:00+01:00", 2, {"2026-01-31": 2}),
        # Here the clocks jump at midnight, so the day starts at 01:00.
        ("Asia/Beirut", "2026-03-28T23:00+02:00", 25, {"2026-03-28": 1, "2026-03-29": 23, "2026-03-30": 1}),
        ("Asia/Kathmandu", "2026-01-01T23:00+05:45", 2, {"2026-01-01": 1, "2026-01-02": 1}),
    ],
)
def test_a_job_is_cut_at_its_sites_midnights_and_counted_on_its_last_day(
    embedded, zone, start, hours, expected
):
    embedded.apply(site(timezone=zone))
    embedded.load(job(1, start, hours))

    days = embedded.rows("usage", "--by", "day,category")
    assert {row["day"]: row["charged_seconds"] / 3600 for row in days} == expected
    assert [row["runs"] for row in days] == [0] * (len(days) - 1) + [1]


def test_slices_add_up_to_the_whole_charge_to_the_thousandth(embedded):
    embedded.apply(site(timezone="Europe/Paris", categories=CATEGORIES, rules=WEIGHTED))
    chance = random.Random(7)
    seconds = [chance.randrange(40 * 86_400) for _ in range(30)]
    embedded.load(
        *(job(n, at("2026-03-01T00:00") + n * 7919, each / 3600, 7) for n, each in enumerate(seconds))
    )

    months = embedded.rows("usage", "--by", "month,category")
    assert sum(round(row["charged_seconds"] * 1000) for row in months) == 7 * 333 * sum(seconds)
    assert sum(row["cpu_seconds"] for row in months) == 7 * sum(seconds)
