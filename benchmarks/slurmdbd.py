"""The workload in a real slurmdbd, so that a real sacct can be timed printing it."""

import csv
import os
import subprocess
from contextlib import contextmanager

from benchmarks import workload
from benchmarks.timing import measuring
from gridtally_probe.slurm.columns import BILLING_COLUMNS
from tests.probe.slurm.lab import SCRIPT, running_lab

STATES = {"COMPLETED": 3, "CANCELLED": 4, "FAILED": 5, "TIMEOUT": 6}
LAB_GROUP = 5000
NO_VALUE = 2**32 - 2


class Slurmdbd:
    def __init__(self, lab):
        self._lab = lab

    def run(self, output, *command):
        """Runs a command with sacct's options for the whole year of the cluster."""
        inside = [SCRIPT, "exec", self._lab.folder]
        year = ["-M", "big", "-a", "-D", "-S", "2025-12-31", "-E", "2027-02-01"]
        with output.open("w") as file, measuring() as cost:
            subprocess.run([*inside, *command, *year], stdout=file, check=True)
        return cost

    def sacct(self, output, *choice):
        """Prints the columns that Gridtally recommends, and the jobs' names."""
        command = ["env", "SLURM_TIME_FORMAT=%s", "sacct", "-X", "-P", "--noconvert"]
        return self.run(output, *command, "-o", f"{BILLING_COLUMNS},JobName", *choice)


@contextmanager
def slurmdbd_with(jobs):
    os.environ["BUFFER_POOL"] = "2G"  # As Slurm's guide to accounting asks; the whole table then fits.
    with running_lab() as lab:
        _load(lab, jobs)
        yield Slurmdbd(lab)


def _load(lab, jobs):
    lab.run("sacctmgr -i add cluster big")
    pairs = [
        (f"u{user:04}", f"p{project:03}")
        for project in range(workload.PROJECTS)
        for user in workload.members(project)
    ]
    associations = {pair: number for number, pair in enumerate(pairs, 1000)}
    gpu = lab.sql("SELECT id FROM tres_table WHERE type = 'gres' AND name = 'gpu'").strip()
    _insert(
        lab,
        "big_assoc_table",
        (
            {"id_assoc": number, "user": user, "acct": project, "lft": number, "rgt": number}
            for (user, project), number in associations.items()
        ),
    )
    _insert(lab, "big_job_table", (_job_row(job, associations[job.user, job.project], gpu) for job in jobs))


def _job_row(job, association, gpu):
    resources = f"1={job.cpus},2={job.memory_mib},4={job.nodes}" + f",{gpu}={job.gpus}" * bool(job.gpus)
    return {
        "id_job": job.number,
        "id_assoc": association,
        "id_user": 10_000 + int(job.user[1:]),
        "id_group": LAB_GROUP,
        "id_qos": 1,
        "het_job_offset": NO_VALUE,
        "account": job.project,
        "partition": job.partition,
        "state": STATES[job.state],
        "timelimit": job.limit_minutes,
        "job_name": job.name,
        "time_submit": job.submit,
        "time_eligible": job.submit,
        "time_start": job.start,
        "time_end": job.end,
        "cpus_req": job.cpus,
        "nodes_alloc": job.nodes,
        "nodelist": job.hosts,
        "tres_alloc": resources,
        "tres_req": resources,
    }


def _insert(lab, table, rows):
    path = lab.folder / "rows.tsv"
    with path.open("w") as file:
        first = next(rows)
        writer = csv.DictWriter(file, list(first), delimiter="\t", lineterminator="\n")
        writer.writerow(first)
        writer.writerows(rows)
    columns = ", ".join(f"`{name}`" for name in first)
    lab.sql(
        f"SET sql_mode = ''; LOAD DATA INFILE '{path}' INTO TABLE {table} ({columns}); ANALYZE TABLE {table}"
    )
