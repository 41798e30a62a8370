"""One installation for many sites, and the units that compare them."""

from tests.centre import grant, job, site
from tests.exchange.federation.rig import AT

PARIS = site(
    site="paris",
    timezone="Europe/Paris",
    categories={"CPU": {}, "A100": {"normalised": {"V100": 2}}, "V100": {"normalised": {"V100": 1}}},
    hardware={"node": {"cores": 20, "cpus_per_core": 2}},
    rules=[
        {"name": "new", "match": {"partition": "a100"}, "charge": {"A100": {"gpus": 1}}},
        {"name": "old", "match": {"partition": "v100"}, "charge": {"V100": {"gpus": 1}}},
        {"name": "cores", "hardware": "node", "charge": {"CPU": {"cores": 1}}},
    ],
    grants=[grant("shared", 100), grant("gpus", 50, category="A100")],
)
TOKYO = site(
    site="tokyo",
    timezone="Asia/Tokyo",
    categories={"CPU": {"normalised": {"HS23": 10}}, "A100": {"normalised": {"V100": "2.5"}}},
    hosts=[{"names": "fast", "scores": [{"score": 15}]}, {"names": "slow", "scores": [{"score": 8}]}],
    rules=[
        {"name": "gpus", "match": {"partition": "a100"}, "charge": {"A100": {"gpus": 1}}},
        {"name": "scored", "speed": {"reference": 10}, "charge": {"CPU": {"cpus": 1}}},
    ],
    grants=[grant("shared", 100)],
)
JOBS = {
    "paris": [
        job(1, "2026-03-01T20:00", 2, 8),
        job(2, "2026-03-02T08:00", 3, gpus=2, partition="a100"),
        job(3, "2026-03-02T08:00", 5, gpus=1, partition="v100"),
    ],
    "tokyo": [
        job(11, "2026-03-01T20:00", 2, 4, hosts="fast"),
        job(12, "2026-03-02T08:00", 1, 5, hosts="slow"),
        job(13, "2026-03-02T08:00", 4, gpus=1, partition="a100", hosts="fast"),
    ],
}
# 2 h x 4 cores x 15 + 1 h x 5 cores x 8; and 6 A100 h x 2 + 5 V100 h + 4 A100 h x 2.5.
WORTH = {"normalised_HS23_hours": 160, "normalised_V100_hours": 27}


def test_sites_with_their_own_rules_and_zones_charge_one_grant(centre):
    for content in (PARIS, TOKYO):
        centre.apply(content)
        centre.load(*JOBS[content["site"]], options=["--site", content["site"]])

    days = centre.rows("usage", "--by", "site,day", "--category", "CPU")
    assert [(row["site"], row["day"], row["charged_seconds"] / 3600) for row in days] == [
        ("paris", "2026-03-01", 8),
        ("tokyo", "2026-03-02", 16),
    ]
    assert (centre.balance()["granted_hours"], centre.balance()["remaining_hours"]) == (100, 76)

    [plain], [normalised] = centre.rows("usage"), centre.rows("usage", "--normalised")
    assert normalised == plain | WORTH
    assert "paris gives CPU no factor for HS23" in centre.run("usage", "--normalised").stderr
    balances = centre.rows("balance", *AT, "--normalised")
    assert [{key: row[key] for key in row if "normalised" not in key} for row in balances] == centre.rows(
        "balance", *AT
    )
    [a100] = [row for row in balances if row["category"] == "A100"]
    # What an A100 hour that is left is worth depends on where it will be spent.
    assert (a100["normalised_V100_used_hours"], a100["normalised_V100_remaining_hours"]) == (22, None)

    centre.apply(TOKYO | {"categories": TOKYO["categories"] | {"A100": {"normalised": {"V100": 2}}}})
    [a100] = centre.rows("balance", *AT, "--normalised", "--category", "a100")
    assert (a100["normalised_V100_used_hours"], a100["normalised_V100_remaining_hours"]) == (20, 80)


def test_each_peer_s_own_factors_count(grid):
    paris, tokyo = (
        grid.centre("paris", *JOBS["paris"], **PARIS),
        grid.centre("tokyo", *JOBS["tokyo"], **TOKYO),
    )
    grid.link(paris, "tokyo", tokyo)

    [row] = paris.rows("usage", "--normalised")
    assert row.items() >= WORTH.items()
    assert [each["normalised_V100_hours"] for each in row["sites"]] == [17, 10]
    assert paris.rows("usage", "--normalised", "--local")[0]["normalised_V100_hours"] == 17
    assert "CPU is added up" not in paris.run("balance", *AT).stderr


def test_without_factors_it_says_so(embedded):
    embedded.load(job(1, "2026-03-01T00:00", 1))
    assert "no category has `normalised` factors" in embedded.run("usage", "--normalised").stderr
    assert "installation" not in embedded.books.store.kinds()
