"""A seeded year at a large centre: 2,000 users, 300 projects with half of the jobs in one.

Each user has eight job scripts, with a name, size, memory and time limit, and changes the memory in one
submission of ten. A tenth of the jobs cross midnight, and a few run for weeks. At the end, 16,000 still run.
As a script: workload.py FOLDER JOBS writes site.yaml and jobs.sacct there.
"""

import sys
from functools import cache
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
    "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|TimelimitRaw|"
    "AllocTRES|NodeList|JobName"
)
# Partition, nodes, CPUs (threads), GPUs; and how common project is.
SIZES = [
    ("cpu", 1, 2, 0),
    ("cpu", 1, 16, 0),
    ("cpu", 1, 80, 0),
    ("cpu", 4, 300, 0),
    ("gpu", 1, 20, 1),
    ("gpu", 1, 40, 1),
]
WEIGHTS = [60, 20, 6, 2, 8, 4]
SCRIPTS_A_USER = 8
MIB_A_CPU = (500, 1000, 1024, 2000, 2048, 3000, 4000, 4096)
LIMIT_HOURS = (1, 2, 4, 8, 12, 20, 24, 48, 72, 100, 720)
NAMES = ("run.sh", "bash", "relax", "train_resnet", "md_production", "align-reads", "snakejob.call_variants")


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
    memory_mib: int
    limit_minutes: int
    name: str

    @property
    def hosts(self):
        first = self.number % 900
        return f"n{first}" if self.nodes == 1 else f"n[{first}-{first + self.nodes - 1}]"

    def row(self):
        end = "Unknown" if self.state == "RUNNING" else self.end
        size = f"cpu={self.cpus},mem={self.memory_mib}M,node={self.nodes}"
        size += f",gres/gpu={self.gpus}" * bool(self.gpus)
        return (
            f"{self.number}|{self.number}|big|{self.user}|{self.project}|{self.partition}|normal|{self.state}|"
            f"{self.submit}|{self.start}|{end}|{self.end - self.start}|{self.limit_minutes}|{size}|"
            f"{self.hosts}|{self.name}"
        )


@cache
def script(user, number):
    """Returns the partition, nodes, CPUs, GPUs, memory, time limit and name of one of a user's scripts."""
    chance = Random(user * SCRIPTS_A_USER + number)
    [(partition, nodes, cpus, gpus)] = chance.choices(SIZES, WEIGHTS)
    name = f"{chance.choice(NAMES)}_{chance.randrange(100)}"
    return partition, nodes, cpus, gpus, cpus * chance.choice(MIB_A_CPU), chance.choice(LIMIT_HOURS), name


def members(project):
    return range(200) if project == 0 else range(200 + (project - 1) * 6, 206 + (project - 1) * 6)


def jobs(count, seed=1, first_number=1, start=NEW_YEAR, seconds=YEAR):
    """Yields jobs in order of submission, as sacct prints them. Users submit in bursts of like jobs."""
    chance = Random(seed)
    burst = 0
    for index in range(count):
        if not burst:
            burst = chance.choice((1, 1, 1, 2, 5, 20))
            project = 0 if chance.random() < 0.5 else chance.randrange(1, PROJECTS)
            user = chance.choice(members(project))
            partition, nodes, cpus, gpus, memory, hours, name = script(user, chance.randrange(SCRIPTS_A_USER))
            if chance.random() < 0.1:
                memory = 1024 * chance.randint(1, 4 * cpus)
        burst -= 1
        submit = start + index * seconds // count
        began = submit + int(chance.expovariate(1 / 900))
        length = (
            chance.randrange(7, 22) * 86_400 if chance.random() < 0.001 else int(chance.expovariate(1 / 8600))
        )
        state = "COMPLETED" if chance.random() < 0.9 else chance.choice(("FAILED", "TIMEOUT", "CANCELLED"))
        names = (f"u{user:04}", f"p{project:03}", partition, state)
        limit = 60 * next(limit for limit in LIMIT_HOURS if limit >= hours and limit * 3600 >= length)
        times = (submit, began, began + length)
        yield Job(first_number + index, *names, *times, nodes, cpus, gpus, memory, limit, name)


def with_own_shapes(some_jobs):
    """Gives every job a size that no other has."""
    return (job._replace(memory_mib=job.number) for job in some_jobs)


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
            f"p{project:03}": {"members": [f"u{user:04}" for user in members(project)]}
            for project in range(PROJECTS)
        },
        "grants": [
            {"id": f"p{project:03}-{category}-{year}", "project": f"p{project:03}", "category": category}
            | {"hours": round(per_job * count / (2 if project == 0 else 2 * PROJECTS)) + 1}
            | {"from": f"{year}-01-01", "to": f"{year}-12-31"}
            for year in years
            for project in range(PROJECTS)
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
