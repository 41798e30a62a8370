import csv
import io
from datetime import date, timedelta
from random import Random

import pytest
from more_itertools import map_reduce

from tests.centre import Centre, at, job, set_clock, site
from tests.exchange.federation.conftest import grid  # noqa: F401
from tests.exchange.federation.rig import as_user
from tests.reports.usage import year

JOBS = year.jobs(150)
FACTS = list(year.facts(JOBS))
FILTERS = ("project", "user", "cluster", "account", "partition", "qos", "state", "group", "experiment")
DIMENSIONS = (*FILTERS, "label.funder", "site", "category", "day", "week", "month", "quarter", "year")
EVERY_MEASURE = ("--measure", "cost,users,wait,utilisation")
ADDITIVE = ("runs", "cpu_seconds", "gpu_seconds", "cost_EUR")


def random_cut(chance):
    """Returns the dimensions, the filters, the days, and the options that ask for the last two."""
    by = chance.sample(DIMENSIONS, chance.randint(1, 3))
    filters = {
        name: {chance.choice([fact[name] for fact in FACTS if fact[name]]) for _ in range(2)}
        for name in chance.sample((*FILTERS, "label.funder"), chance.randint(0, 2))
    }
    first = year.FIRST + timedelta(chance.randrange(60))
    days = [first + timedelta(number) for number in range(chance.randint(1, 130))]
    options = ["--from", first, "--to", days[-1]]
    for name, values in filters.items():
        for value in sorted(values):
            options += ["--label", f"funder={value}"] if name == "label.funder" else [f"--{name}", value]
    return by, filters, days, options


def expected_row(facts, row, filters, days):
    once = facts if "category" in row else [fact for fact in facts if fact["category"] == "CPU"]
    figures = {name: sum(fact[name] for fact in once) for name in ("runs", "cpu_seconds", "gpu_seconds")}
    own_days = [
        day for day in days if all(row.get(name, text) == text for name, text in year.calendar(day).items())
    ]
    has_alpha = row.get("cluster", "alpha") == "alpha" and "alpha" in filters.get("cluster", ["alpha"])
    offered = has_alpha * 86_400 * sum(map(year.cpus_of_alpha, own_days))
    used = sum(f["cpu_seconds"] for f in once if f["cluster"] == "alpha" and year.cpus_of_alpha(f["date"]))
    figures |= {
        "cost_EUR": sum(fact["hours"] * fact["price"] for fact in facts),
        "active_users": len({fact["user"] for fact in once}),
        "mean_wait_seconds": sum(f["waited"] for f in once) / figures["runs"] if figures["runs"] else None,
        "cpu_utilisation_percent": 100 * used / offered if offered else None,
    }
    return figures | ({"charged_seconds": 3600 * sum(f["hours"] for f in facts)} if "category" in row else {})


def test_random_cuts_agree_with_a_sum_over_the_jobs_and_their_parts_add_up(centre):
    year.fill(centre, JOBS)
    chance, compared = Random(5), 0
    for _ in range(23 if centre.settings.kafka else 60):
        by, filters, days, options = random_cut(chance)
        chosen = [f for f in FACTS if f["date"] in days and all(f[k] in v for k, v in filters.items())]
        expected = map_reduce(chosen, lambda fact, by=by: tuple(fact[name] for name in by))
        if (
            {*by} <= {*year.calendar(days[0]), "site", "cluster"}
            and {*filters} <= {"cluster"}
            and "alpha" in filters.get("cluster", ["alpha"])
        ):
            for day in filter(year.cpus_of_alpha, days):  # An idle day has a row too.
                idle = year.calendar(day) | {"site": "north", "cluster": "alpha"}
                expected.setdefault(tuple(idle[name] for name in by), [])
        rows = centre.rows("usage", "--by", ",".join(by), *options, *EVERY_MEASURE)

        assert [tuple(row[name] for name in by) for row in rows] == sorted(expected), (by, options)
        for row, key in zip(rows, sorted(expected), strict=True):
            figures = expected_row(expected[key], dict(zip(by, key, strict=True)), filters, days)
            assert {name: row[name] for name in figures} == pytest.approx(figures, abs=1e-5), (by, options)
            compared += 1

        if rows:
            [whole] = centre.rows("usage", *options, "--measure", "cost")
            top = centre.rows("usage", "--by", ",".join(by), *options, "--measure", "cost", "--top", 2)
            for name in ["cost_EUR"] if "category" in by else ADDITIVE:
                assert sum(row[name] for row in rows) == sum(row[name] for row in top) == whole[name]
    assert compared > 300


@pytest.fixture
def small(embedded):
    embedded.apply(year.SITE)
    embedded.load(
        job(1, "2026-01-05T00:00", 8, account="astro", user="ann"),
        job(2, "2026-02-05T00:00", 2, account="astro", user="ann"),
        job(3, "2026-01-05T00:00", 1, account="bio", user="cyd", gpus=4),
        job(4, "2026-02-05T00:00", 4, account="bio", user="bob"),
        job(5, "2026-02-06T00:00", 3, account="chem", user="bob", gpus=1),
    )
    return embedded


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_the_top_is_ranked_over_the_whole_period_and_others_count_a_user_once(small):
    rows = small.rows("usage", "--by", "project,month", "--top", 1, "--measure", "users")
    assert cells(rows, "project", "month", "cpu_seconds", "active_users") == [
        ("astro", "2026-01", 8 * 3600, 1),
        ("astro", "2026-02", 2 * 3600, 1),
        ("(others)", "2026-01", 3600, 1),
        ("(others)", "2026-02", 7 * 3600, 1),
    ]
    assert cells(small.rows("usage", "--by", "project", "--sort=cost"), "project", "cost_EUR") == [
        ("astro", 12),
        ("chem", 31.5),
        ("bio", 49),
    ]


def test_each_category_has_its_own_top_and_a_refund_lowers_a_rank(small):
    small.run("refund", "--job", 1, "--reason", "a node failed")
    rows = small.rows("usage", "--by", "project,category", "--top", 1)
    assert cells(rows, "category", "project", "charged_seconds") == [
        ("CPU", "bio", 5 * 3600),
        ("CPU", "(others)", 13 * 3600),
        ("GPU", "bio", 4 * 3600),
        ("GPU", "(others)", 3 * 3600),
    ]


def test_a_month_is_compared_with_the_month_before_and_days_with_as_many_days(small):
    february = ("usage", "--compare", "--from", "2026-02-01", "--to", "2026-02-28")
    rows = small.rows(*february, "--by", "user,month")
    assert cells(
        rows, "user", "month", "cpu_seconds", "previous_cpu_seconds", "cpu_seconds_change_percent"
    ) == [
        ("ann", "2026-02", 7200, 28_800, -75),
        ("bob", "2026-02", 25_200, 0, None),
        ("cyd", "2026-02", 0, 3600, -100),
    ]
    table = small.run(*february)
    assert "PREVIOUS CPU HOURS" in table.stdout
    assert "2026-01-01 to 2026-01-31" in table.stderr
    rows = small.rows("usage", "--compare", "--from", "2026-02-06", "--to", "2026-02-07", "--by", "day")
    assert cells(rows, "day", "runs", "previous_runs") == [("2026-02-06", 1, 0), ("2026-02-07", 0, 2)]


def test_the_period_before_keeps_its_own_groups_and_prices(embedded):
    year.fill(embedded, JOBS)
    asked = ("usage", "--by", "group", *EVERY_MEASURE)
    before = embedded.rows(*asked, "--from", "2026-01-01", "--to", "2026-02-28")
    compared = embedded.rows(*asked, "--from", "2026-03-01", "--to", "2026-04-30", "--compare")
    names = [name for name in before[0] if name != "group"]
    assert cells(compared, "group", *(f"previous_{name}" for name in names)) == cells(before, "group", *names)


def test_cost_is_what_the_invoices_bill_even_after_the_prices_have_left_the_site_file(small):
    small.run("refund", "--job", 3, "--reason", "a node failed")
    small.run("close", "2026-01", "--force", "--reason", "no probes")
    small.apply(year.SITE | {"categories": {"CPU": {}, "GPU": {"prices": [{"per_hour": 10}]}}})
    asked = ("usage", "--measure", "cost", "--by", "month")
    assert cells(small.rows(*asked), "month", "cost_EUR") == [("2026-01", 8), ("2026-02", 30)]
    assert sum(float(row["amount"]) for row in small.rows("invoice", "2026-01")) == 8
    assert "no price here: CPU at north" in small.run(*asked).stderr


def test_a_mistyped_filter_does_not_pass_for_no_usage(small):
    assert "no usage matches" in small.run("usage", "--group", "strs").stderr
    assert not small.run("usage", "--group", "stars").stderr


def test_currencies_are_never_added(small):
    small.apply(site(site="south", currency="CHF", categories={"CPU": {"prices": [{"per_hour": 3}]}}))
    small.load(job(9, "2026-01-05T00:00", 2), options=["--site", "south"])
    text = small.run("usage", "--measure", "cost", "--project", "astro", "--output", "csv").stdout
    assert cells(csv.DictReader(io.StringIO(text)), "cost_CHF", "cost_EUR") == [("6.0", "12.0")]
    assert (
        "sort by one of cost_CHF, cost_EUR"
        in small.run("usage", "--by", "user", "--sort=-cost", status=1).stderr
    )
    assert small.rows("usage", "--by", "site", "--sort=-cost_CHF")[0]["site"] == "south"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "colour"], "cannot group by 'colour'"),
        (["--by", "label."], "cannot group by 'label.'"),
        (["--measure", "joy"], "cannot measure 'joy'"),
        (["--by", "user", "--sort=-charge"], "unlike units"),
        (["--sort", "size"], "cannot sort by 'size'"),
        (["--top", "3"], "Group by something"),
        (["--compare"], "needs --from"),
        (["--label", "ERC"], "NAME=VALUE"),
    ],
)
def test_a_cut_that_makes_no_sense_is_wrong_usage(embedded, options, message):
    assert message in embedded.run("usage", *options, status=2).stderr


def test_a_member_gets_the_same_answers_whatever_other_projects_do(embedded, tmp_path):
    """Ann is a member of astro, and has also run jobs in the other projects."""
    visible = [
        one for one in JOBS if one.columns["account"].startswith("astro") or one.columns["user"] == "ann"
    ]
    centre, alone = embedded, Centre(tmp_path / "alone")
    year.fill(alone, visible)
    alone.apply(year.SITE | {"projects": year.SITE["projects"] | {"bio": {"labels": {"funder": "secret"}}}})
    year.fill(centre, JOBS)
    centre.load(job(999, "2026-02-02T00:00", 500, account="bio", user="cyd", cluster="gamma"))
    tokens = {}
    for place in (alone, centre):
        place.serve()
        tokens[place] = as_user(place, "ann")
    chance = Random(8)
    try:
        for _ in range(15):
            by, _, _, options = random_cut(chance)
            asked = ["usage", "--by", ",".join(by), *options, *EVERY_MEASURE, "--compare", "--top", 2]
            asked += [
                "--sort",
                chance.choice(("-users", "-cost", "runs", "-utilisation")),
                "--output",
                "json",
            ]
            ours, theirs = (place.run(*asked, env=tokens[place]) for place in (alone, centre))
            assert ours.stdout == theirs.stdout
            assert "gamma" not in theirs.stderr
        rows = centre.rows("usage", "--by", "project,label.funder", "--measure", "cost", env=tokens[centre])
    finally:
        alone.close()
    assert cells(rows, "project", "label.funder") == [("astro", "ERC"), ("bio", ""), ("chem", "")]
    assert [row["cost_EUR"] is None for row in rows] == [False, True, True]


@pytest.mark.parametrize("how", [{}, {"follow": "summaries", "query": False}], ids=["asked", "copied"])
def test_cuts_over_peers_equal_those_of_one_centre_with_all_the_jobs(grid, embedded, how):  # noqa: F811
    year.fill(embedded, JOBS)
    north, south = (
        grid.bare("north"),
        grid.centre("south", rules=year.SITE["rules"], categories={"CPU": {}, "GPU": {}}),
    )
    year.fill(north, JOBS[::2])
    south.load(*(one.row() for one in JOBS[1::2]))
    grid.link(north, "south", south, **how)
    if how:
        north.run("peers", "sync", "south")
    chance = Random(3)
    for _ in range(12):
        by, _, _, options = random_cut(chance)
        by = ",".join(name for name in by if name != "site") or "week"
        asked = ("usage", "--by", by, *options, "--measure", "users,wait", "--top", 3, "--compare")
        pooled, whole = north.rows(*asked), embedded.rows(*asked)
        assert [{name: row[name] for name in whole[0]} for row in pooled] == whole
        assert all(sum(part["runs"] for part in row["sites"]) == row["runs"] for row in pooled)
    warnings = north.run("usage", "--from", date(2026, 2, 1), *EVERY_MEASURE).stderr
    assert "no price here: CPU at south, GPU at south" in warnings
    assert "north/beta, south/alpha, south/beta" in warnings


def test_weeks_across_new_year_keep_each_sites_days_and_count_a_refund_on_its_own(centre):
    set_clock(at("2027-02-01T00:00"))
    centre.apply(site(timezone="Asia/Tokyo"))
    centre.apply(site(site="south", timezone="America/Lima"))
    sunday_evening = "2027-01-03T20:00"  # In Tokyo it is Monday, and 2026 has 53 weeks.
    centre.load(
        job(1, sunday_evening, 1), job(2, "2026-12-30T00:00", 2, user="bob"), options=["--site", "north"]
    )
    centre.load(job(3, sunday_evening, 4, user="cyd"), options=["--site", "south"])
    centre.run("refund", "--job", "2", "--site", "north", "--reason", "a node failed")

    asked = ("usage", "--category", "CPU", "--measure", "users", "--from", "2026-01-01", "--by")
    names = ("week", "active_users", "charged_seconds", "refunded_seconds")
    weeks = [("2026-W53", 2, 6 * 3600, 2 * 3600), ("2027-W01", 1, 3600, 0)]
    assert cells(centre.rows(*asked, "week"), *names) == weeks
    assert cells(centre.rows(*asked, "project,week"), *names) == weeks
    assert cells(centre.rows(*asked, "year,week"), "year", "week", "runs") == [
        ("2026", "2026-W53", 1),
        ("2027", "2026-W53", 1),
        ("2027", "2027-W01", 1),
    ]


def test_the_last_day_of_the_calendar_is_no_crash(small):
    assert small.rows("usage", "--from", "9999-12-01", "--to", "9999-12-31", "--compare")[0]["runs"] == 0


def test_a_job_counts_once_in_any_choice_of_categories_or_the_choice_is_refused(centre):
    both = {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}
    rules = [
        {"name": "fat", "match": {"partition": "fat"}, "charge": {"FAT": {"cpus": 1}}},
        {"name": "all", "charge": both | {"NODE": {"nodes": 1}}},
    ]
    centre.apply(site(categories={name: {} for name in ("CPU", "GPU", "FAT", "NODE")}, rules=rules))
    day = "2026-01-05T00:00"
    centre.load(job(1, day, 1, gpus=1), job(2, day, 2), job(3, day, 4, partition="fat"))

    def counted(*categories):
        [row] = centre.rows("usage", *(f"--category={name}" for name in categories))
        return row["runs"], row["cpu_seconds"] / 3600

    assert counted("GPU", "FAT") == (2, 5)
    assert counted("GPU", "CPU") == (2, 3)
    assert counted("NODE", "FAT") == counted("CPU", "GPU", "NODE", "FAT") == (3, 7)
    assert "group by category" in centre.run("usage", "--category=GPU", "--category=NODE", status=1).stderr
