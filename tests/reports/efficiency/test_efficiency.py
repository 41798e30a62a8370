"""Who wastes what, and at what energy."""

import itertools
import random

import pytest

from tests.centre import HEADER, at, job, set_clock, site

COLUMNS = f"{HEADER}|TimelimitRaw|TotalCPU|TRESUsageInTot|ConsumedEnergyRaw"
DAY = "2026-03-02T08:00"
KWH = 3_600_000
SITE = site(
    currency="EUR",
    categories={"CPU": {"prices": [{"per_hour": 0.1}]}, "GPU": {"prices": [{"per_hour": 2}]}},
    hardware={
        "plain": {"cores": 40, "watts": 500},
        "fast": {"cores": 40, "gpus": 4, "watts": 2000, "gpu_watts": 400},
    },
    rules=[
        {"name": "gpu", "match": {"partition": "gpu"}, "hardware": "fast", "charge": {"GPU": {"gpus": 1}}},
        {"name": "cpu", "hardware": "plain", "charge": {"CPU": {"cpus": 1}}},
    ],
    energy=[
        {"pue": 1.5, "co2e_grams_per_kwh": 100},
        {"from": "2026-03-15", "co2e_grams_per_kwh": 40},
    ],
    users={"ann": {"email": "ann@example.org"}, "bob": {}, "cy": {}, "dee": {}},
    projects={"astro": {"members": ["ann", "bob"], "leaders": ["ann"]}, "bio": {"members": ["cy", "dee"]}},
)


def measured(number, hours, cpus, cpu_hours=None, *, use="", joules="", start=DAY, **columns):
    """A job with 100 GiB and a limit of 20 hours, and its batch step."""
    minutes = f"{round((cpu_hours or 0) * 60)}:00"
    step = job(f"{number}.batch", start, hours, cpus, user="")
    whole = job(number, start, hours, cpus, tres="mem=100G", **columns)
    return f"{whole}|1200|{minutes}||{joules}\n{step}||{minutes}|{use}|{joules}"


def load(centre, *jobs):
    centre.run("import", centre.write("\n".join([COLUMNS, *jobs, ""]), ".sacct"))


JOBS = (
    measured(1, 10, 20, 190, use="mem=80G"),
    measured(2, 10, 40, 12, use="mem=5G", user="bob"),
    measured(3, 20, 10, 180, use="mem=50G", user="cy", account="bio", state="TIMEOUT"),
    measured(4, 10, 10, 10, use="mem=1G,gres/gpuutil=50", user="cy", account="bio", partition="gpu", gpus=4),
    measured(5, 5, 4, user="dee", account="bio"),
    measured(6, 3, 40, 1, use="mem=1G", state="RUNNING"),
)


def picked(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_waste_is_ranked_by_hours_and_by_money(centre):
    centre.apply(SITE)
    load(centre, *JOBS)
    rows = centre.rows("efficiency", "--by", "user")
    assert picked(rows, "user", "wasted_cpu_hours", "cpu_efficiency_percent", "wasted_cost_EUR") == [
        ("bob", 388, 3, 38.8),
        ("cy", 110, 63.333333, 90),
        ("ann", 10, 95, 1),
        ("dee", None, None, None),
    ]
    names = ("gpu_efficiency_percent", "memory_efficiency_percent", "time_limit_used_percent")
    assert picked(rows[:2], *names, "failed_cpu_hours") == [(None, 5, 50, 0), (12.5, 33.666667, 75, 200)]
    assert picked(centre.rows("efficiency", "--by", "project", "--sort", "cost"), "project") == [
        ("bio",),
        ("astro",),
    ]
    centre.run("refund", "--job", "3", "--reason", "our fault")
    assert centre.rows("efficiency", "--user", "cy")[0]["wasted_cost_EUR"] == 70
    centre.run("verify")


def test_jobs_are_ranked_by_each_kind_of_waste(centre):
    centre.apply(SITE)
    load(centre, *JOBS)
    orders = {"cpu": "24315", "cost": "42315", "memory": "34215", "gpu": "4", "failed": "3"}
    for sort, order in orders.items():
        rows = centre.rows("efficiency", "--by", "job", "--sort", sort)
        assert "".join(row["job"] for row in rows)[: len(order)] == order, sort
    [worst] = centre.rows("efficiency", "--by", "job", "--limit", 1)
    assert picked([worst], "job_id", "wasted_cpu_hours", "wasted_cost_EUR") == [("2", 388, 38.8)]


def test_unknown_is_not_zero_and_the_report_names_the_column(embedded):
    embedded.load(job(1, DAY, 2, 8, gpus=1))
    [row] = embedded.rows("efficiency")
    assert picked([row], "wasted_cpu_hours", "cpu_efficiency_percent", "wasted_gpu_hours") == [(None,) * 3]
    table = embedded.run("efficiency")
    assert table.stdout.splitlines()[1].split()[2:8] == ["?"] * 6
    assert all(name in table.stderr for name in ("TotalCPU", "MaxRSS", "gres/gpuutil", "TimelimitRaw"))
    assert "unknown for CPU, GPU, memory (export TotalCPU" in embedded.run("explain", 1).stdout
    assert "energy_kwh" not in embedded.rows("usage")[0]


def test_a_member_learns_nothing_of_another_project(embedded):
    embedded.apply(SITE)
    load(embedded, *JOBS)
    embedded.serve()
    token = embedded.run("token", "create", "--role", "user", "--login", "bob").stdout.strip()
    as_bob = {"env": {"GRIDTALLY_TOKEN": token}}
    assert picked(embedded.rows("efficiency", **as_bob), "user") == [("bob",), ("ann",)]
    assert picked(embedded.rows("efficiency", "--by", "job", "--sort", "cost", **as_bob), "job") == [("2",)]
    assert "unknown" not in embedded.run("efficiency", **as_bob).stderr
    embedded.run("efficiency", "--project", "bio", status=1, **as_bob)


def test_explain_prices_a_smaller_request(embedded):
    embedded.apply(SITE)
    load(embedded, *JOBS)

    def steps(number):
        return "\n".join(embedded.rows("explain", number)[0]["steps"])

    assert "12.00 of 400.00 CPU hours (3.0%); at most 5,120 of 102,400 MiB (5.0%); 50.0% of its" in steps(2)
    assert "2 CPUs, 6,144 MiB on 1 node would have cost 20.00 instead of 400.00 h of CPU" in steps(2)
    assert "1 GPU, 1,280 MiB on 1 node would have cost 10.00 instead of 40.00 h of GPU" in steps(4)
    assert "for the same charge" in steps(1)
    assert "all of its charge counts as wasted" in steps(3)
    assert "Smaller" not in steps(5) + steps(6)


def test_exports_with_some_of_the_steps_join_in_any_order(embedded):
    for number, order in enumerate(itertools.permutations(range(3)), 1):
        whole = measured(number, 10, 40, 100, use="mem=50G", joules=KWH)
        exports = (
            whole,
            measured(number, 10, 40, 30, use="mem=1G"),
            f"{job(number, DAY, 10, 40)}||00:00||{2 * KWH}",
        )
        for place in order:
            load(embedded, exports[place])
    [row] = embedded.rows("usage", "--measure", "efficiency")
    names = ("cpu_efficiency_percent", "memory_efficiency_percent", "whole_node_energy_kwh")
    assert picked([row], *names) == [(25, 50, 6)]


def test_energy_is_measured_or_estimated_and_a_shared_node_counts_once(centre):
    centre.apply(SITE)
    load(
        centre,
        measured(1, 10, 30, joules=4 * KWH),
        measured(2, 10, 10, joules=4 * KWH, user="bob"),
        measured(3, 10, 20, user="cy", start="2026-03-20T08:00"),
        measured(4, 10, 10, user="dee", partition="gpu", gpus=2),
    )
    rows = centre.rows("usage", "--by", "user", "--measure", "carbon")
    assert picked(rows, "energy_kwh", "estimated_energy_kwh", "facility_energy_kwh", "co2e_kg") == [
        (3, 0, 4.5, 0.45),
        (1, 0, 1.5, 0.15),
        (2.5, 2.5, 3.75, 0.15),
        (9, 9, 13.5, 1.35),
    ]
    assert "its 25.0% share of the 4.000 kWh measured" in centre.run("explain", 2).stdout
    assert "whole_node_energy_kwh" not in rows[0]


def test_a_reading_of_a_node_of_unknown_size_is_no_energy_until_the_size_is_known(embedded):
    def figures():
        [row] = embedded.rows("usage", "--measure", "carbon")
        return tuple(map(row.get, ("energy_kwh", "co2e_kg", "whole_node_energy_kwh")))

    embedded.apply(site(energy=SITE["energy"]))
    load(embedded, measured(1, 10, 30, joules=4 * KWH), measured(2, 10, 10, joules=4 * KWH))
    assert figures() == (None, None, 8)
    warnings = embedded.run("usage", "--measure", "carbon").stderr
    assert "leaves out 8.00 kWh" in warnings
    assert "ConsumedEnergyRaw" not in warnings
    assert "4.000 kWh measured for its whole nodes" in embedded.run("explain", 2).stdout

    alone = f"{job(3, DAY, 10, 40)}|{KWH}|NODE"
    embedded.run("import", embedded.write(f"{HEADER}|ConsumedEnergyRaw|Exclusive\n{alone}\n", ".sacct"))
    assert figures() == (1, 0.15, 8)
    load(embedded, measured(4, 1, 1, start="2026-04-01T00:00"))
    assert "only 3 of 4 runs" in embedded.run("usage").stderr
    embedded.run("void", "--job", 4, "--reason", "a test job")
    embedded.apply(SITE, "--force")
    assert figures() == (5, 0.75, None)
    embedded.apply(SITE | {"energy": []}, "--force")
    assert "`pue`" in embedded.run("usage", "--measure", "carbon").stderr


def test_readings_of_nodes_that_no_jobs_shared_are_energy_without_a_site_file(centre):
    def figures():
        [row] = centre.rows("usage")
        return row.get("energy_kwh"), row.get("whole_node_energy_kwh")

    next_day = at(DAY) + 86_400
    load(centre, measured(1, 24, 4, joules=KWH, hosts="n[1-2]"), measured(2, 24, 4, joules=KWH, hosts="n3"))
    load(centre, measured(3, 1, 4, joules=KWH, start=next_day, hosts="n2"))
    assert figures() == (3, None)
    load(centre, measured(4, 1, 4, joules=KWH, start=next_day + 60, hosts="n[2-3]", account="bio"))
    assert figures() == (None, 4)


def test_planted_wasters_head_the_list_and_jobs_add_up_to_users(embedded):
    chance, jobs = random.Random(3), []
    for number in range(1, 301):
        user, hours, cpus = f"u{number % 20}", chance.randint(1, 40), chance.randint(8, 40)
        share = 0.03 if user in ("u4", "u11") else chance.uniform(0.7, 1.05)
        jobs.append(measured(number, hours, cpus, hours * cpus * share, use="mem=1G", user=user))
    embedded.apply(SITE)
    load(embedded, *jobs)
    users, by_job = embedded.rows("efficiency"), embedded.rows("efficiency", "--by", "job")
    assert {row["user"] for row in users[:2]} == {"u4", "u11"}
    for user, name in itertools.product(users, ("wasted_cpu_hours", "wasted_cost_EUR")):
        assert user[name] == pytest.approx(
            sum(row[name] for row in by_job if row["user"] == user["user"]), abs=1e-4
        )


def test_each_project_gets_one_digest_a_month(embedded):
    embedded.apply(SITE)
    load(embedded, *JOBS[:5])
    set_clock(at("2026-04-04T00:00"))
    assert "efficiency_digest: true" in embedded.run("digests").stdout
    embedded.apply(SITE | {"alerts": {"efficiency_digest": True}})
    for _ in range(2):
        embedded.run("digests")
    astro, bio = (row for row in embedded.rows("alerts") if row["kind"] == "efficiency")
    assert "astro at north in 2026-03: 0 of 2 runs failed" in astro["message"]
    assert "34% of their CPU time (398 hours idle)" in astro["message"]
    assert "cost 90.00 EUR" in bio["message"]


def test_a_job_wastes_money_at_the_price_of_its_own_project_or_group(embedded):
    prices = [{"per_hour": 1}, {"per_hour": 3, "project": "bio"}, {"per_hour": 5, "group": "life"}]
    embedded.apply(
        site(
            currency="EUR",
            categories={"CPU": {"prices": prices}},
            rules=[{"name": "all", "charge": {"CPU": {"cpus": 1}}}],
            groups={"life": {}},
            users={"bob": {"group": "life"}},
        )
    )
    owners = ({}, {"account": "bio", "user": "cy"}, {"user": "bob"})
    embedded.load(*(job(number, DAY, 2, state="FAILED", **owner) for number, owner in enumerate(owners, 1)))

    for by in ("job", "user"):
        rows = embedded.rows("efficiency", "--by", by, "--sort", "cost")
        assert [(row["user"], row["wasted_cost_EUR"]) for row in rows] == [("bob", 10), ("cy", 6), ("ann", 2)]
