"""A seeded winter at a small centre, and what its jobs add up to, worked out without the ledger."""

from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from gridtally_probe.wire.usage_pb2 import NodeGroup, Snapshot
from tests.centre import at, job, set_clock, site

FIRST, DAYS = date(2025, 12, 1), 135
NOW = at("2026-04-20T00:00")
MOVED, DEARER, MEASURED = date(2026, 2, 11), date(2026, 1, 21), date(2026, 1, 8)
SNAPSHOTS = {"2026-01-08": 100, "2026-02-01": 100, "2026-03-01": 200, "2026-03-28": 200}
SITE = site(
    currency="EUR",
    categories={
        "CPU": {
            "prices": [
                {"per_hour": 1, "to": DEARER - timedelta(1)},
                {"per_hour": 2, "from": DEARER},
                {"per_hour": 0.5, "group": "life"},
            ]
        },
        "GPU": {"prices": [{"per_hour": 10}]},
    },
    rules=[{"name": "all", "charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}}],
    experiments={"sky": {}},
    groups={"stars": {"experiment": "sky"}, "life": {}},
    users={"bob": {"group": "life"}},
    projects={
        "astro": {"group": "stars", "labels": {"funder": "ERC"}, "members": ["ann", "bob"]},
        "bio": {
            "group": "life",
            "labels": {"funder": "NSF"},
            "members": ["cyd"],
            "history": [{"to": MOVED - timedelta(1), "group": "stars", "labels": {"funder": "ERC"}}],
        },
        "chem": {"members": ["bob", "dan"]},
    },
)


class Job(NamedTuple):
    number: int
    start: int
    hours: int
    cpus: int
    gpus: int
    wait: int
    columns: dict

    def row(self):
        size = {"gpus": self.gpus, "submit": self.start - self.wait}
        return job(self.number, self.start, self.hours, self.cpus, **size, **self.columns)


def jobs(count, seed=1):
    chance = Random(seed)
    return [
        Job(
            number,
            at(f"{FIRST}T00:00") + 3600 * chance.randrange(DAYS * 24),
            chance.choice((1, 2, 5, 30, 100)),
            chance.randint(1, 40),
            chance.choice((0, 0, 1, 4)),
            chance.randrange(9000),
            {
                "cluster": chance.choice(("alpha", "beta")),
                "user": chance.choice(("ann", "bob", "cyd", "dan")),
                "account": chance.choice(("astro", "astro@gpu", "bio", "chem")),
                "partition": chance.choice(("cpu", "long")),
                "qos": chance.choice(("normal", "high")),
                "state": chance.choice(("COMPLETED", "COMPLETED", "FAILED", "TIMEOUT")),
            },
        )
        for number in range(1, count + 1)
    ]


def fill(centre, some_jobs):
    """Only the cluster alpha has a probe."""
    set_clock(NOW)
    centre.apply(SITE)
    centre.load(*map(Job.row, some_jobs))
    for day, cpus in SNAPSHOTS.items():
        nodes = [NodeGroup(partition="cpu", cpus=cpus, gpus=8)]
        centre.send(snapshot=Snapshot(site="north", cluster="alpha", time=at(f"{day}T00:00"), nodes=nodes))


def cpus_of_alpha(day):
    return 0 if not MEASURED <= day < date(2026, 4, 20) else 100 if day.month < 3 else 200


def calendar(day):
    return {
        "day": str(day),
        "week": f"{day:%G-W%V}",
        "month": f"{day:%Y-%m}",
        "quarter": f"{day.year}-Q{(day.month - 1) // 3 + 1}",
        "year": str(day.year),
    }


def facts(some_jobs):
    """Yields what each job used of each category on each day."""
    for one in some_jobs:
        project = one.columns["account"].partition("@")[0]
        days = [date(1970, 1, 1) + timedelta((one.start // 3600 + hour) // 24) for hour in range(one.hours)]
        for day in sorted(set(days)):
            moved = project == "bio" and day >= MOVED
            group = (
                "life" if moved else "stars" if project != "chem" else "life" * (one.columns["user"] == "bob")
            )
            hours, is_last = days.count(day), day == days[-1]
            common = one.columns | calendar(day) | {"site": "north", "project": project, "date": day}
            common |= {"group": group, "experiment": "sky" * (group == "stars")}
            common |= {"label.funder": "NSF" if moved else "" if project == "chem" else "ERC"}
            common |= {"runs": int(is_last), "waited": one.wait * is_last}
            common |= {"cpu_seconds": one.cpus * hours * 3600, "gpu_seconds": one.gpus * hours * 3600}
            price = 0.5 if group == "life" else 2 if day >= DEARER else 1
            yield common | {"category": "CPU", "hours": one.cpus * hours, "price": price}
            if one.gpus:
                yield common | {"category": "GPU", "hours": one.gpus * hours, "price": 10}
