"""Factors multiply whichever rule applies."""

from tests.centre import job, site

CATEGORIES = {"CPU": {}, "GPU": {}}
RULES = [
    {"name": "gpu", "match": {"partition": "gpu"}, "charge": {"GPU": {"gpus": 1}, "CPU": {"cpus": 0.5}}},
    {"name": "cpu", "charge": {"CPU": {"cpus": 1}}},
]
URGENT = {"name": "urgent", "match": {"qos": "high"}, "times": 2}
SUMMER = {"name": "summer", "from": "2026-08-01", "to": "2026-08-31", "times": 0.25, "categories": "GPU"}


def hours_by_job(centre):
    return {
        row["job_id"]: {category: seconds / 3600 for category, seconds in row["charges"].items()}
        for row in centre.rows("jobs")
    }


def test_factors_multiply_every_rule_and_follow_the_site_file(centre):
    centre.apply(site(categories=CATEGORIES, rules=RULES, factors=[URGENT, SUMMER]))
    gpu_job = {"gpus": 4, "partition": "gpu", "qos": "high"}
    centre.load(
        job(1, "2026-07-01T10:00", 1, 8),
        job(2, "2026-07-01T10:00", 1, 8, qos="high"),
        job(3, "2026-07-31T10:00", 1, 8, **gpu_job),
        job(4, "2026-08-01T10:00", 1, 8, **gpu_job),
        job(5, "2026-09-01T10:00", 1, 8, **gpu_job),
    )
    full_price = {"GPU": 8, "CPU": 8}
    expected = {
        "1": {"CPU": 8},
        "2": {"CPU": 16},
        "3": full_price,
        "4": {"GPU": 2, "CPU": 8},
        "5": full_price,
    }
    assert hours_by_job(centre) == expected
    explained = centre.run("explain", "4").stdout
    assert "x 2, by urgent (qos high)" in explained
    assert "x 0.25 on GPU, by summer (from 2026-08-01, to 2026-08-31)" in explained
    assert "GPU: 4 gpus x 2 x 0.25 x 3600 s = 7200 s" in explained
    assert "CPU: 8 cpus x 0.5 x 2 x 3600 s = 28800 s" in explained

    centre.apply(site(categories=CATEGORIES, rules=RULES, factors=[URGENT, SUMMER | {"to": "2026-09-01"}]))
    assert hours_by_job(centre) == expected | {"5": expected["4"]}


def test_a_free_job_stays_in_its_category_and_factors_need_no_rules(embedded):
    embedded.load(job(1, "2026-07-01T10:00", 1, 8, gpus=1, qos="free"), options=["--site", "north"])
    embedded.apply(
        {"site": "north", "factors": [URGENT, {"name": "free", "match": {"qos": "free"}, "times": 0}]}
    )
    assert hours_by_job(embedded) == {"1": {"CPU": 0, "GPU": 0}}
    [quoted] = embedded.rows("quote", "--time", "1h", "--cpus", 3, "--qos", "high", "-A", "astro")
    assert quoted["charged_hours"] == 6


def test_a_factor_on_an_unknown_category_is_refused(embedded):
    assert (
        "factors[0].categories: GPU is not under" in embedded.apply(site(factors=[SUMMER]), status=1).stderr
    )
