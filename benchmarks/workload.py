"""A seeded year at a large centre: 2,000 users, 300 projects with half of the jobs in one.

A tenth of the jobs cross midnight, and a few run for weeks. At its end, 16,000 are running.
As a script: workload.py FOLDER JOBS writes site.yaml and jobs.sacct there.
"""

import sys
from pathlib import Path
from random import Random
from typing import NamedTuple

import yaml

PROJECTS = 300
RUNNING = 16_000
NEW_YEAR = 1_767_222_000  # 2026 in Paris
YEAR = 356 * 86_400
NOW = NEW_YEAR + YEAR + 20 * 3600
HEADER = (
    "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|AllocTRES|NodeList"
)
# Partition, nodes, CPUs (threads), GPUs; and how common each is.
SHAPES = [
    ("cpu", 1, 2, 0),
    ("cpu", 1, 16, 0),
    ("cpu", 1, 80, 0),
    ("cpu", 4, 300, 0),
    ("gpu", 1, 20, 1),
    ("gpu", 1, 40, 1),
]
WEIGHTS = [60, 20, 6, 2, 8, 4]


class Job(NamedTuple):
    number: int
    user: str
    project: str
    partition: str
    state: str
    submit: int
    start: int
    end: int
    nodes: int
    cpus: int
    gpus: int

    @property
    def hosts(self):
        first = self.number % 900
        return f"n{first}" if self.nodes == 1 else f"n[{first}-{first + self.nodes - 1}]"

    def row(self):
        end = "Unknown" if self.state == "RUNNING" else self.end
        held = f"cpu={self.cpus},mem={self.cpus * 2}G,node={self.nodes}" + f",gres/gpu={self.gpus}" * bool(
            self.gpus
        )
        return (
            f"{self.number}|{self.number}|big|{self.user}|{self.project}|{self.partition}|normal|{self.state}|"
            f"{self.submit}|{self.start}|{end}|{self.end - self.start}|{held}|{self.hosts}"
        )


def members(project):
    return range(200) if project == 0 else range(200 + (project - 1) * 6, 206 + (project - 1) * 6)


def jobs(count, seed=1, first_number=1, start=NEW_YEAR, seconds=YEAR):
    """In order of submission, as sacct prints them. Users submit in bursts of like jobs."""
    chance = Random(seed)
    burst = 0
    for index in range(count):
        if not burst:
            burst = chance.choice((1, 1, 1, 2, 5, 20))
            project = 0 if chance.random() < 0.5 else chance.randrange(1, PROJECTS)
            user = chance.choice(members(project))
            [(partition, nodes, cpus, gpus)] = chance.choices(SHAPES, WEIGHTS)
        burst -= 1
        submit = start + index * seconds // count
        began = submit + int(chance.expovariate(1 / 900))
        length = (
            chance.randrange(7, 22) * 86_400 if chance.random() < 0.001 else int(chance.expovariate(1 / 8600))
        )
        state = "COMPLETED" if chance.random() < 0.9 else chance.choice(("FAILED", "TIMEOUT", "CANCELLED"))
        names = (f"u{user:04}", f"p{project:03}", partition, state)
        yield Job(first_number + index, *names, submit, began, began + length, nodes, cpus, gpus)


def _until(job, moment):
    shift = moment - job.end
    return job._replace(submit=job.submit + shift, start=job.start + shift, end=moment)


def running(first_number):
    """At the year's end, with their time so far."""
    return [_until(job, NOW)._replace(state="RUNNING") for job in jobs(RUNNING, 7, first_number)]


def ending(first_number, seconds, rate):
    """What ends next, in order: a third are jobs of `running`, and the rest were never seen running."""
    known = iter(running(first_number))
    unseen = jobs(seconds * rate, 8, first_number + RUNNING)
    return [
        _until(job, NOW + 1 + index // rate)
        if index % 3
        else next(known)._replace(state="COMPLETED", end=NOW + 1 + index // rate)
        for index, job in enumerate(unseen)
    ]


def site_file(count, cpu_weight=1, years=(2026,)):
    """Grants are sized so that a good part of the projects cross thresholds."""
    node = {"cores": 40, "cpus_per_core": 2}
    rule = {"whole_nodes": "multi_node"}
    site = {
        "site": "big",
        "timezone": "Europe/Paris",
        "categories": {"CPU": {"unit": "h.cpu"}, "GPU": {"unit": "h.gpu"}},
        "hardware": {"cpu": node, "gpu": node | {"gpus": 4}},
        "rules": [
            rule
            | {
                "name": "cpu",
                "match": {"partition": "cpu"},
                "hardware": "cpu",
                "charge": {"CPU": {"cores": cpu_weight}},
            },
            rule
            | {"name": "gpu", "hardware": "gpu", "gpus_follow_cores": True, "charge": {"GPU": {"gpus": 1}}},
        ],
        "projects": {
            f"p{each:03}": {"members": [f"u{user:04}" for user in members(each)]} for each in range(PROJECTS)
        },
        "grants": [
            {"id": f"p{each:03}-{category}-{year}", "project": f"p{each:03}", "category": category}
            | {"hours": round(per_job * count / (2 if each == 0 else 2 * PROJECTS)) + 1}
            | {"from": f"{year}-01-01", "to": f"{year}-12-31"}
            for year in years
            for each in range(PROJECTS)
            for category, per_job in (("CPU", 26), ("GPU", 0.55))
        ],
    }
    return yaml.safe_dump(site, sort_keys=False)


def write_sacct(path, some_jobs):
    with Path(path).open("w") as file:
        print(HEADER, file=file)
        file.writelines(f"{job.row()}\n" for job in some_jobs)


if __name__ == "__main__":
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "site.yaml").write_text(site_file(count))
    write_sacct(folder / "jobs.sacct", jobs(count))
