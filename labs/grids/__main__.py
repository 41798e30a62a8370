"""Sends a month of jobs to APEL and AUDITOR, changes it in several ways, and compares totals each time."""

import json
import logging
import os
import random
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import click

from benchmarks.auditor import running_auditor
from labs.grids.apel import running_apel
from labs.grids.gratia import check_gratia_probe
from tests.centre import Centre, at, job, site
from tests.exchange.feeds.scenes import condor_job, other_centre
from tests.exchange.feeds.test_corrections import load_without_submit
from tests.exchange.feeds.test_serving import round_at

APEL_FEEDS = {"apel-jobs": "dirq", "apel-summary": "directory", "apel-normalised": "dirq"}
HOSTS = {"alpha": "n1", "beta": "n3", "ap01": "n2"}
LARGE_JOB_CPU_SECONDS = 5_000_000_000
WHY = ("--reason", "the lab")


class Story:
    """Each step changes the books. Totals are by project and cluster."""

    def __init__(self, centre):
        self.centre, self.scores = centre, {"n1": 10, "n2": 11, "n3": 12.5}

    def steps(self):
        centre, dice = self.centre, random.Random(1)
        self._apply_scores()
        jobs = []
        for number in range(1, 1201):
            cluster, start = (
                dice.choice(["alpha", "beta"]),
                at("2026-01-01T00:00") + dice.randrange(2_000_000),
            )
            columns = {"cluster": cluster, "hosts": HOSTS[cluster], "account": dice.choice(["astro", "bio"])}
            jobs.append(job(number, start, dice.randint(1, 40) / 4, dice.choice([1, 8, 64]), **columns))
        centre.load(*jobs, job(2001, "2026-01-09T00:00", 3, 7), job(2002, "2026-01-31T20:00", 1, 5))
        load_without_submit(centre, 2003, "2026-01-10T00:00")
        large = condor_job(
            9, ("2026-01-02T00:00", 100_000, 60_000, 0), used_cpu_millis=LARGE_JOB_CPU_SECONDS * 1000
        )
        centre.send(records=[large])
        yield "1,204 jobs, one with 1.4 million CPU hours"
        for number in (1, 2001):
            centre.run("move", "--job", number, "--to-project", "chem", *WHY)
        yield "two jobs moved"
        self.scores["n1"] = 14.5
        self._apply_scores()
        yield "a score changed"
        centre.load(job(2003, "2026-01-10T00:00", 1))
        yield "a run's key changed"
        centre.load(job(2002, "2026-01-31T20:00", 9, 5))
        yield "a job's end moved to the next month"
        centre.run("void", "--job", 2, *WHY)
        centre.run("move", "--job", 2001, "--to-project", "astro", *WHY)
        yield "a job voided, and one moved back"

    def _apply_scores(self):
        hosts = [{"names": name, "scores": [{"score": score}]} for name, score in self.scores.items()]
        self.centre.apply(site(hosts=hosts))

    def totals(self):
        """Returns the jobs, their allocated CPU seconds, those times the score, and the CPU seconds used."""
        return {
            (row["project"], row["cluster"]): (
                row["runs"],
                row["cpu_seconds"],
                round(row["cpu_seconds"] * self.scores[HOSTS[row["cluster"]]]),
                LARGE_JOB_CPU_SECONDS if row["cluster"] == "ap01" else 0,
            )
            for row in self.centre.rows("usage", "--by", "project,cluster")
        }


def auditor_totals(auditor):
    listing = auditor.request("GET", "/records")  # It has nothing between two records.
    sums = [Counter() for _ in range(4)]
    for record in json.loads(b"[%s]" % listing.replace(b'}{"record_id"', b'},{"record_id"')):
        components = {component["name"]: component for component in record["components"]}
        key = record["meta"]["group_id"][0], record["meta"]["cluster"][0]
        seconds = record["runtime"] * components["Cores"]["amount"]
        used = components.get("TotalCPU", {}).get("amount", 0)
        amounts = 1, seconds, round(seconds * components["Cores"]["scores"][0]["value"]), used
        for total, amount in zip(sums, amounts, strict=True):
            total[key] += amount
    return {key: tuple(total[key] for total in sums) for key in sums[0]}


def mend_auditor(centre, auditor):
    """Does what `gridtally feeds differences` tells an operator to do. Returns the number of records."""
    rows = centre.rows("feeds", "differences")
    if ids := [row["record_id"] for row in rows]:
        auditor._sql("-c", f"DELETE FROM auditor_accounting WHERE record_id IN ({', '.join(map(repr, ids))})")
        centre.run("feeds", "resend", "--receiver", rows[0]["receiver"], *ids)
    return len(ids)


def compare(subject, theirs, ours):
    if theirs != ours:
        raise click.ClickException(
            f"{subject} has\n{sorted(theirs.items())}\nbut we have\n{sorted(ours.items())}"
        )
    click.echo(f"  {subject}: equal")


SOURCE = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=f"{__doc__} It needs root, MariaDB, PostgreSQL and openssl.")
@click.option("--apel", type=SOURCE, required=True, help="A checkout of github.com/apel/apel.")
@click.option("--ssm", type=SOURCE, required=True, help="A checkout of github.com/apel/ssm.")
@click.option("--auditor", type=SOURCE, required=True, help="AUDITOR, built as benchmarks/auditor.py says.")
@click.option("--gratia", type=SOURCE, help="A checkout of github.com/opensciencegrid/gratia-probe.")
@click.option(
    "--folder", type=Path, default="/var/cache/gridtally-labs", help="Where APEL's libraries are kept."
)
def main(apel, ssm, auditor, gratia, folder):
    if os.geteuid():
        raise click.ClickException("this lab needs root, to run SSM as another user")
    with ExitStack() as stack:
        apel = stack.enter_context(running_apel(apel, ssm, folder))
        auditor = stack.enter_context(running_auditor(auditor))
        centre = stack.enter_context(closing(Centre(stack.enter_context(tempfile.TemporaryDirectory()))))
        outgoing = {kind: str(apel.add_feed(kind)) for kind in APEL_FEEDS}
        logging.disable()  # The jobs have no CPU time, of which every round warns.
        os.umask(0o077)  # The server's systemd unit has this one.
        story, hours = Story(centre), count(at("2026-03-01T00:00"), 3600)

        def send(kind, **place):
            moment = f"{datetime.fromtimestamp(next(hours), UTC):%Y-%m-%dT%H:%M}"
            round_at(centre, moment, format=kind, since="2026-01-01", **place)

        before = {}
        for step in story.steps():
            click.echo(step)
            ours = story.totals()
            for kind, layout in APEL_FEEDS.items():
                send(kind, folder=outgoing[kind], layout=layout)
                compare(f"APEL, from {kind}", apel.totals(kind, layout), ours)
            send("auditor", url=auditor._url)
            theirs = auditor_totals(auditor)
            if deleted := mend_auditor(centre, auditor):
                if theirs != before:
                    raise click.ClickException("AUDITOR was sent a job that it already had")
                send("auditor", url=auditor._url)
            before = auditor_totals(auditor)
            compare(f"AUDITOR, with {deleted} records deleted there and resent", before, ours)
        with other_centre(centre) as other:
            other.run("import", other.write(auditor.request("GET", "/records")))
            compare(
                "AUDITOR's own listing, imported",
                *({"all": books.rows("usage")} for books in (other, centre)),
            )
        if gratia:
            check_gratia_probe(gratia, apel.python, centre)


main()
