"""Two sites, a day apart, with more projects than a page has rows. Of two probes, one falls silent."""

import csv
import io
import shlex
from random import Random

from gridtally_probe.wire.usage_pb2 import Heartbeat, Snapshot
from tests.centre import HEADER, at, grant, job, set_clock, site

NOW = at("2026-11-10T14:00")
"""In Auckland it is already 11 November."""
LONG = "計算科学_Ελληνικά_" + "a_very_long_name_" * 4
PROJECTS = ["astro", LONG, *(f"p{number}" for number in range(53))]
CPUS = {"alpha": 400, "beta": 100}


def _sites():
    projects = {
        name: {
            "members": [f"u{place}"],
            "group": f"g{place % 12}",
            "labels": {"funder": ("ERC", "NSF")[place % 2]},
        }
        for place, name in enumerate(PROJECTS[1:-1])
    }
    projects["astro"] = {"members": ["ann", "bob"], "leaders": ["ann"], "group": "stars"}
    charges = {
        "rules": [{"name": "all", "charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}}],
        "currency": "EUR",
    }
    yield site(
        timezone="Europe/Paris",
        categories={"CPU": {"prices": [{"per_hour": 0.02}]}, "GPU": {}},
        groups={name: {} for name in ("stars", *(f"g{number}" for number in range(12)))},
        projects=projects,
        grants=[
            grant(f"grant{place}", 500 * (place + 1), project=name)
            for place, name in enumerate(PROJECTS[:-1])
        ],
        invoicing={"tax_percent": 20, "due_days": 30},
        **charges,
    )
    categories = {"CPU": {"prices": [{"per_hour": 0.05}]}, "GPU": {"prices": [{"per_hour": 1}]}}
    yield site(
        site="kiwi", timezone="Pacific/Auckland", categories=categories, **charges | {"currency": "NZD"}
    )


def _jobs(count):
    chance = Random(3)
    for number in range(1, count + 1):
        place = number % len(PROJECTS) if number % 4 else chance.randrange(2)
        hours, cpus = chance.choice((1, 5, 30)), chance.randint(1, 60)
        row = job(
            number,
            at("2026-09-20T00:00") + 3600 * chance.randrange(49 * 24),
            hours,
            cpus,
            gpus=chance.choice((0, 0, 2)),
            cluster=chance.choice(("alpha", "alpha", "beta", "old")),
            account=PROJECTS[place],
            user=f"u{place - 1}" if place else chance.choice(("ann", "bob")),
            partition=chance.choice(("cpu", "long")),
            state=chance.choice(("COMPLETED", "COMPLETED", "FAILED")),
        )
        yield f"{row}|{int(hours * cpus * chance.random())}:00:00"


def fill(centre):
    set_clock(NOW)
    centre.serve()
    for content in _sites():
        centre.apply(content)
    centre.run("import", centre.write("\n".join([f"{HEADER}|TotalCPU", *_jobs(240), ""])), "--site", "north")
    centre.load(job(900, "2026-11-10T12:00", 1, 7, cluster="kea"), options=("--site", "kiwi"))
    for cluster, heard in (("alpha", NOW), ("beta", NOW - 3600)):
        times = {"sent_time": heard, "complete_until": heard, "interval_seconds": 60}
        nodes = [
            {"partition": "cpu", "state": "busy", "nodes": 4, "cpus": CPUS[cluster], "allocated_cpus": 40}
        ]
        for time in (at("2026-10-15T10:00"), heard):
            snapshot = Snapshot(site="north", cluster=cluster, time=time, nodes=nodes)
            centre.send(snapshot=snapshot, heartbeat=Heartbeat(site="north", cluster=cluster, **times))
    return centre


def downloaded(visitor, url, parameter="download"):
    """The rows of a listing's CSV, with numbers as numbers and None for an empty cell."""

    def value(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    response = visitor.client.get(f"{url}{'&' if '?' in url else '?'}{parameter}=csv")
    assert response.mimetype == "text/csv", response.text[-800:]
    rows = csv.DictReader(io.StringIO(response.data.decode("utf-8-sig")))
    return [{name: value(text) for name, text in row.items()} for row in rows]


def command_of(page):
    """The arguments of the command that a page says gives its figures."""
    [text] = [code.text for code in page.html.select("p.note code") if code.text.startswith("gridtally ")][
        -1:
    ]
    return shlex.split(text)[1:]


def number(text):
    return float(text.rstrip("%").replace(",", ""))
