import csv
import io
from random import Random

from gridtally.reports.jobs import commands
from gridtally.stores.sqlite import sorting
from tests.centre import DATA, HEADER, grant, job
from tests.exchange.federation.rig import as_user
from tests.reports.usage import year

JOBS = year.jobs(120)


def figure_of(row, figure, categories):
    if figure in ("charge", "refund"):
        amounts = {
            name: row["refunds"].get(name, 0) if figure == "refund" else charge - row["refunds"].get(name, 0)
            for name, charge in row["charges"].items()
        }
        return max(amount for name, amount in amounts.items() if not categories or name in categories)
    return row.get(f"{figure}_seconds", row.get(figure))


def ids(rows):
    return [row["job_id"] for row in rows]


def test_any_sort_of_any_filter_covers_all_jobs_page_after_page(centre, monkeypatch):
    centre.apply(year.SITE)
    centre.load(*(one.row() for one in JOBS))
    for row in centre.rows("jobs", "--sort=-charge", "--limit", 2):
        centre.run("refund", "--job", row["job_id"], "--reason", "a node failed")
    everything, chance = centre.rows("jobs"), Random(2)
    monkeypatch.setattr(commands, "PAGE", 17)
    monkeypatch.setattr(sorting, "EXPORT_PAGE", 17)
    monkeypatch.setattr(sorting, "LOOK_AHEAD", 40)
    for figure in ("charge", "refund", "cpu", "gpu", "wall", "wait", "submit", "start", "end", "charge"):
        for sign in ("-", ""):
            name, category = (
                chance.choice(("state", "partition", "qos", "account")),
                chance.choice(("", "GPU")),
            )
            value, limit = chance.choice(everything)[name], chance.choice((3, 1000))
            rows = [row for row in everything if row[name] == value and category in ("", *row["charges"])]
            rows.sort(key=lambda row: figure_of(row, figure, category and [category]), reverse=bool(sign))
            options = [f"--{name}", value, "--limit", limit, *(["--category", category] if category else [])]
            assert centre.rows("jobs", f"--sort={sign}{figure}", *options) == rows[:limit], (
                sign,
                figure,
                options,
            )
    dearest = sorted(everything, key=lambda row: -figure_of(row, "charge", ()))
    assert centre.rows("jobs", "--sort=-charge") == dearest
    last_days = [fact for fact in year.facts(JOBS) if fact["runs"] and fact["category"] == "CPU"]
    of_life = {str(one.number) for one, fact in zip(JOBS, last_days, strict=True) if fact["group"] == "life"}
    assert ids(centre.rows("jobs", "--sort=-charge", "--group", "life")) == [
        n for n in ids(dearest) if n in of_life
    ]


def test_a_jobs_own_number_finds_its_parts_and_unknown_waste_comes_last(centre):
    used = {
        "28_1": "00:10:00",
        "28_2": "",
        "44+0": "00:50:00",
        "44+1": "01:00:00",
        "281": "",
        "4": "00:30:00",
    }
    lines = [
        f"{name}|{job(100 + number, f'2026-01-05T0{number}:00', 1).partition('|')[2]}|{cpu}"
        for number, (name, cpu) in enumerate(used.items())
    ]
    centre.run("import", centre.write("\n".join([f"{HEADER}|TotalCPU", *lines]), ".sacct"))
    assert ids(centre.rows("jobs", "--job", 28, "--job", 44)) == ["44+1", "44+0", "28_2", "28_1"]
    assert ids(centre.rows("jobs", "--job", 4, "--sort=-charge")) == ["4"]
    assert ids(centre.rows("explain", 28)) == ["28_1", "28_2"]
    assert ids(centre.rows("jobs", "--sort=-wasted_cpu")) == ["28_1", "4", "44+0", "44+1", "281", "28_2"]
    assert ids(centre.rows("jobs", "--sort=wasted_cpu")) == ["44+1", "44+0", "4", "28_1", "281", "28_2"]


def test_htcondor_jobs_sort_by_the_time_of_all_their_attempts(embedded):
    embedded.run("import", *sorted((DATA / "htcondor").glob("*history*")), "--cluster", "ap01")
    everything = embedded.rows("jobs")
    for figure in ("wall", "start", "cpu", "wait"):
        expected = sorted(everything, key=lambda row, figure=figure: figure_of(row, figure, ()), reverse=True)
        assert ids(embedded.rows("jobs", f"--sort=-{figure}")) == ids(expected)
    number = everything[0]["job_id"].partition(".")[0]
    assert ids(embedded.rows("jobs", "--job", number)) == [
        n for n in ids(everything) if n.startswith(f"{number}.")
    ]


def test_a_user_sorts_only_their_own_jobs_and_learns_no_other_projects_labels(embedded):
    embedded.apply(year.SITE)
    embedded.load(*(one.row() for one in JOBS))
    embedded.serve()
    ann = as_user(embedded, "ann")
    own = embedded.rows("jobs", "--sort=-charge", "--user", "ann")
    assert embedded.rows("jobs", "--sort=-charge", "--limit", 5, env=ann) == own[:5]
    assert embedded.rows("jobs", "--label", "funder=NSF", "--user", "ann")
    assert embedded.rows("jobs", "--label", "funder=NSF", env=ann) == []


def test_refunds_show_csv_has_numbers_names_stay_and_times_are_the_sites(embedded):
    embedded.apply(year.SITE | {"timezone": "Asia/Tokyo"})
    line = job(1, "2026-01-05T00:00", 2, 3, gpus=1)
    embedded.run("import", embedded.write(f"{HEADER}|JobName\n{line}|Zoë\u00a0№\u202e1\n", ".sacct"))
    embedded.run("refund", "--job", 1, "--reason", "a node failed")
    [row] = csv.DictReader(io.StringIO(embedded.run("jobs", "--output", "csv").stdout))
    assert [row[name] for name in ("charges_CPU", "charges_GPU", "refunds_GPU")] == ["21600", "7200", "7200"]
    assert row["name"] == "Zoë\u00a0№\\u202e1"
    assert "REFUNDED HOURS" in embedded.run("jobs").stdout
    assert row["start"] == "2026-01-05T09:00:00+09:00"
    assert "2026-01-05 09:00:00" in embedded.run("explain", 1).stdout
    assert {entry["time"][-6:] for entry in embedded.rows("journal")} == {"+09:00"}
    assert "cannot sort by 'joy'" in embedded.run("jobs", "--sort", "joy", status=2).stderr


def test_balances_are_filtered_by_status_and_by_the_group_of_the_day(embedded):
    embedded.apply(year.SITE | {"grants": [grant("a", 100), grant("b", 1, project="bio")]})
    embedded.load(
        *(
            job(number, "2026-01-05T00:00", 2, account=name)
            for number, name in enumerate(("astro", "bio", "chem"), 1)
        )
    )

    def projects(*options, at="2026-06-01"):
        return [row["project"] for row in embedded.rows("balance", "--at", at, *options)]

    assert projects("--status", "ok") == ["astro"]
    assert projects("--status", "overdrawn,over-ceiling", "--status", "No grant") == ["bio", "chem"]
    assert projects("--group", "stars") == ["astro"]
    assert projects("--group", "stars", at="2026-01-31") == ["astro", "bio"]
    assert "there is no status 'fine'" in embedded.run("balance", "--status", "fine", status=1).stderr
